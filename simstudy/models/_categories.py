"""The chances of a few categories, as a die or a row of a Bayes net's table has them."""

from numpy import ndarray

from simstudy.distributions.numerical.inversion import guide

__all__ = ["category_score", "guide"]


def category_score(counts: ndarray, probs: ndarray) -> ndarray:
    """The gradient of Σ counts · log probs in the positive chances, the last being 1 − the rest."""
    ratios = counts[:, probs > 0] / probs[probs > 0]
    return ratios[:, :-1] - ratios[:, -1:]
