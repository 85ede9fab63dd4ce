"""The probabilities of a few categories, as a die or a row of a Bayes net's table has them."""

from numpy import ndarray

from simstudy.distributions.numerical.inversion import guide

__all__ = ["category_score", "guide"]


def category_score(counts: ndarray, probs: ndarray) -> ndarray:
    """Return the gradient of Σ counts · log probs by the positive probabilities.

    The last of them is 1 less the rest, and has no column.
    """
    ratios = counts[:, probs > 0] / probs[probs > 0]
    return ratios[:, :-1] - ratios[:, -1:]
