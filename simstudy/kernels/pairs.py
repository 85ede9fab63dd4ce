"""These kernels find the median of all pairwise averages, without forming the n² pairs."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel


@kernel
def _split(x: ndarray, cut: float) -> tuple[int, float, float]:
    """Count the sums x[i] + x[j], i ≤ j, that are at most `cut`.

    Returns that count, the largest of those sums, and the least of the others.
    """
    count, below, above, j = 0, -np.inf, np.inf, x.size - 1
    for i in range(x.size):
        while j >= i and x[i] + x[j] > cut:
            j -= 1
        if j < i:
            return count, below, min(above, x[i] + x[i])
        count += j - i + 1
        below = max(below, x[i] + x[j])
        if j + 1 < x.size:
            above = min(above, x[i] + x[j + 1])
    return count, below, above


@kernel
def median_of_averages(ordered: ndarray) -> ndarray:
    """Return the Hodges–Lehmann estimate of each sorted row, or NaN if it is not finite.

    It narrows a bracket whose ends are sums themselves, by interpolation and bisection in turn.
    """
    rows, n = ordered.shape
    pairs = n * (n + 1) // 2
    rank = (pairs + 1) // 2
    medians = np.full(rows, np.nan)
    for row in range(rows):
        x = ordered[row]
        low, high, under, within, step = 2 * x[0], 2 * x[-1], 0, pairs, 0
        if not np.isfinite(high - low):
            continue
        while low < high:
            share = 0.5 if step % 3 == 2 else (rank - under - 0.5) / (within - under)
            cut = low + (high - low) * share
            count, below, above = _split(x, cut if cut < high else low)
            if count == rank:
                low = high = below
            elif count > rank:
                high, within = below, count
            else:
                low, under = above, count
            step += 1
        count, _, above = _split(x, low)
        medians[row] = low / 4 + (above if pairs % 2 == 0 and count == rank else low) / 4
    return medians
