"""The inner loops of the passes over a long series."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel

TILE = 256
"""The features of this many replications stay in the CPU's first cache."""


def frozen(values: ndarray) -> ndarray:
    """A read-only view, as stored estimates are, so that numba compiles each loop only once."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view


@kernel
def sift(x: ndarray, origin: float, lows: ndarray, highs: ndarray, below: ndarray) -> ndarray:
    """The values that lie in any of three windows. It adds to the counts `below` each window.

    Unless `origin` is NaN, the values are the distances of `x` from it.
    """
    low0, low1, low2, high0, high1, high2 = lows[0], lows[1], lows[2], highs[0], highs[1], highs[2]
    signed, words = origin != origin, np.empty(len(x) // 8 + 1, np.uint64)
    words[-1] = 0
    flags = words.view(np.uint8)
    below0 = below1 = below2 = size = 0
    for i in range(len(x)):
        v = x[i] if signed else abs(x[i] - origin)
        under0, under1, under2 = v < low0, v < low1, v < low2
        below0, below1, below2 = below0 + under0, below1 + under1, below2 + under2
        inside = (under0 ^ (v <= high0)) | (under1 ^ (v <= high1)) | (under2 ^ (v <= high2))
        flags[i] = inside
        size += inside
    below[0], below[1], below[2] = below[0] + below0, below[1] + below1, below[2] + below2
    # Few values are inside, so first list the groups of eight that have any, without a branch.
    groups, count = np.empty(len(words) + 1, np.uint32), np.uint64(0)
    for group in range(len(words)):
        groups[count] = group
        count += np.uint64(words[group] != 0)
    found, count_found = np.empty(size + 1), np.uint64(0)
    for group in groups[:count]:
        for i in range(8 * group, min(8 * group + 8, len(x))):
            found[count_found] = x[np.uint64(i)]
            count_found += np.uint64(flags[np.uint64(i)])
    return found[:size] if signed else np.abs(found[:size] - origin)


@kernel(fastmath=REORDERED)
def _dot(a: ndarray, b: ndarray, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@kernel(fastmath=REORDERED)
def _sums(a: ndarray, size: int) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(size):
        total += a[i]
        squares += a[i] * a[i]
    return total, squares


@kernel
def _shifted_power(x: ndarray, recipe: ndarray, out: ndarray) -> int:
    """Fill `out` with a feature, and count its values that lie beyond the recipe's two cuts."""
    origin, factor, order, shift = recipe[0], recipe[1], recipe[2], recipe[3]
    low, high, beyond = recipe[4], recipe[5], 0
    if order == 1:
        for i in range(len(x)):
            out[i] = value = (x[i] - origin) * factor - shift
            beyond += (value < low) | (value > high)
    elif order == 2:
        for i in range(len(x)):
            z = (x[i] - origin) * factor
            out[i] = z * z - shift
    elif order == 3:
        for i in range(len(x)):
            z = (x[i] - origin) * factor
            out[i] = z * z * z - shift
    else:
        for i in range(len(x)):
            z = (x[i] - origin) * factor
            out[i] = (z * z) * (z * z) - shift
    return beyond


@kernel
def add_products(
    columns: tuple[ndarray, ...],
    sources: ndarray,
    recipes: ndarray,
    pairs: ndarray,
    products: ndarray,
    first: int,
    spacing: int,
    probes: ndarray,
) -> int:
    """Add to the sums of products of k features, and return how many `probes` it wrote.

    Feature j is ((x − origin) × factor)^order − shift, of x = `columns[sources[j]]`. Row j of
    `recipes` has those four numbers and two cuts. `products` gets the squares, the `pairs` of
    features, and in row k the plain sums. A probe is the features of a replication and then its
    number, counted from `first`. One is written if the number is a multiple of `spacing`, or if a
    feature of order 1 lies beyond its cuts.
    """
    k, count, written = len(sources), len(columns[0]), 0
    table, marked = np.empty((k, TILE)), np.zeros(TILE, np.bool_)
    sums = np.zeros_like(products)
    for start in range(0, count, TILE):
        size = min(TILE, count - start)
        spaced = -(first + start) % spacing
        any_marked = spaced < size
        marked[spaced:size:spacing] = True
        for j in range(k):
            row = table[j]
            if _shifted_power(columns[sources[j]][start : start + size], recipes[j], row):
                any_marked, low, high = True, recipes[j, 4], recipes[j, 5]
                for i in range(size):
                    marked[i] |= (row[i] < low) | (row[i] > high)
            total, squares = _sums(row, size)
            sums[k, j] += total
            sums[j, j] += squares
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            sums[a, b] += _dot(table[a], table[b], size)
        for i in range(size if any_marked else 0):
            if marked[i]:
                for j in range(k):
                    probes[written, j] = table[j, i]
                probes[written, k], marked[i] = first + start + i, False
                written += 1
    for a in range(k + 1):
        for b in range(k):
            products[a, b] += sums[a, b]
    return written
