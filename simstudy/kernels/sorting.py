"""These kernels sort many short rows at once, and take statistics of rows that are sorted."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel

TILE = 128  # rows that are sorted side by side, in vector lanes


@kernel(_nrt=False)
def _exchange(low: ndarray, high: ndarray) -> None:
    """Put the lesser of each pair of entries in `low`, and the greater in `high`.

    Adding 0 keeps LLVM from storing only what changes, which takes three times as long.
    """
    for lane in range(len(low)):
        a, b = low[lane], high[lane]
        low[lane], high[lane] = min(a, b) + 0.0, max(a, b) + 0.0


@kernel(_nrt=False)
def _sort_tile(tile: ndarray) -> None:
    """Sort each column of n × `TILE` numbers, by Batcher's merge exchange.

    It is Algorithm 5.2.2M in Knuth's The Art of Computer Programming. Its comparisons do not depend
    on the data, so there is no branch to mispredict.
    """
    n, half = len(tile), 1
    while 2 * half < n:
        half *= 2
    p = half
    while p > 0:
        q, r, distance = half, 0, p
        while distance > 0:
            for i in range(n - distance):
                if i & p == r:
                    _exchange(tile[i], tile[i + distance])
            q, r, distance = q // 2, p, q - p
        p //= 2


@kernel
def sorted_rows(x: ndarray) -> ndarray:
    """Return each row in rising order. A row that has a NaN becomes all NaN."""
    rows, n = x.shape
    out, tile, unknown = np.empty((rows, n)), np.zeros((n, TILE)), np.zeros(TILE)
    for first in range(0, rows, TILE):
        given, found = x[first : first + TILE], out[first : first + TILE]
        for i in range(n):
            for lane in range(len(given)):
                tile[i, lane] = given[lane, i]
        unknown.fill(0.0)
        for i in range(n):
            for lane in range(tile.shape[-1]):
                unknown[lane] += tile[i, lane] != tile[i, lane]
        _sort_tile(tile)
        for i in range(n):
            for lane in range(len(given)):
                found[lane, i] = tile[i, lane]
        for lane in range(len(given)):
            if unknown[lane]:
                found[lane].fill(np.nan)
    return out


@kernel
def median_distances(ordered: ndarray, centres: ndarray) -> ndarray:
    """Return the median distance of each sorted row from its centre, or NaN if that is not finite.

    The k numbers nearest to the centre are neighbours, so the k-th least distance is the least
    reach of any run of k. The median averages those of two middle ranks.
    """
    rows, n = ordered.shape
    medians, short, long = np.empty(rows), np.uint64((n - 1) // 2), np.uint64(n // 2)
    for row in range(rows):
        centre, lower, upper = centres[row], np.inf, np.inf
        for i in range(np.uint64(n) - short):
            lower = min(lower, max(centre - ordered[row, i], ordered[row, i + short] - centre))
        for i in range(np.uint64(n) - long):
            upper = min(upper, max(centre - ordered[row, i], ordered[row, i + long] - centre))
        medians[row] = lower / 2 + upper / 2 if np.isfinite(centre) else np.nan
    return medians
