"""The chances of a few categories, as a die or a row of a Bayes net's table has them."""

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, Place, shown


def normalised(probs: ndarray, name: str, place: Place) -> ndarray:
    """Chances that sum to 1 exactly, from those that do so to six decimals. Raises `Invalid`."""
    total = float(probs.sum())
    if abs(total - 1) > 1e-6:
        hint = "; a fraction may be written as 1/3" * (abs(total - 1) < 0.03)
        raise Invalid(f"{name} sums to {shown(round(total, 9))}; it must sum to 1{hint}", place)
    return probs / total if abs(total - 1) > 1e-15 else probs


def category_score(counts: ndarray, probs: ndarray) -> ndarray:
    """The gradient of Σ counts · log probs in the positive chances, the last being 1 − the rest."""
    ratios = counts[:, probs > 0] / probs[probs > 0]
    return ratios[:, :-1] - ratios[:, -1:]


def share_se(shares: ndarray, trials: ndarray | float) -> ndarray:
    return np.sqrt(shares * (1 - shares) / trials)


def guide(cumulative: ndarray) -> ndarray:
    """Where the search for a uniform draw starts: how many are ≤ each of some even steps from 0."""
    size = 1 << (8 * len(cumulative)).bit_length()
    return np.searchsorted(cumulative, np.arange(size) / size, "right")
