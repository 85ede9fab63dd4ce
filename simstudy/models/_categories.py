"""This module has the score of category counts, which dice and Bayes nets share."""

from numpy import ndarray


def category_score(counts: ndarray, probs: ndarray) -> ndarray:
    """Return the gradient of Σ counts · log probs with respect to the positive probabilities.

    `counts` is rows × categories. The last positive probability is 1 less the rest, and so has no
    column.
    """
    ratios = counts[:, probs > 0] / probs[probs > 0]
    return ratios[:, :-1] - ratios[:, -1:]
