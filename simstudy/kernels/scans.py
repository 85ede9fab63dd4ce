"""These kernels are the inner loops of the passes over a long series."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.elementary import log

TILE = 512
"""The features of this many replications stay in the CPU's first cache."""

RECIPE = np.dtype(
    [(name, np.float64) for name in ("origin", "factor", "shift", "low_cut", "high_cut")]
    + [("order", np.int32), ("absolute", np.int32)]
)
"""A recipe defines the feature ((x − origin) × factor)^order − shift, of a column x.

A feature of order 1 may take the `absolute` value before the shift, and is extreme beyond its cuts.
"""


def frozen(values: ndarray) -> ndarray:
    """Return a read-only view, as stored estimates are, so that numba compiles a loop only once."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view


@kernel
def sift(x: ndarray, origin: float, lows: ndarray, highs: ndarray, below: ndarray) -> ndarray:
    """Return the values that lie in any of three windows, and add to the counts `below` each.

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


@kernel
def count_further(x: ndarray, origin: float, distance: float) -> int:
    """Return how many of some values lie more than a distance from an origin."""
    count = 0
    for i in range(len(x)):
        count += abs(x[i] - origin) > distance
    return count


@kernel(fastmath=REORDERED)
def mean_logs(slopes: ndarray, x: ndarray) -> ndarray:
    """Return the mean of log(1 + slope × x) over the values x, for each slope."""
    means = np.empty(len(slopes))
    for at, slope in enumerate(slopes):
        total = 0.0
        for i in range(len(x)):
            total += log(1 + slope * x[i])
        means[at] = total / len(x)
    return means


@kernel
def widths_and_coverage(
    first: ndarray, second: ndarray, critical: float, points: tuple[float, float, float]
) -> tuple[ndarray, tuple[int, int, int]]:
    """Return the widths of some intervals, and how many of them cover each of three points.

    The intervals are `first` ± `second` × `critical`, or from `first` to `second` if `critical` is
    NaN. One that is empty has a width of 0.
    """
    widths, are_limits = np.empty(len(first)), critical != critical
    point0, point1, point2 = points
    count0 = count1 = count2 = 0
    for i in range(len(first)):
        lower = first[i] if are_limits else first[i] - second[i] * critical
        upper = second[i] if are_limits else first[i] + second[i] * critical
        widths[i] = upper - lower if upper > lower else 0.0
        count0 += (lower <= point0) & (point0 <= upper)
        count1 += (lower <= point1) & (point1 <= upper)
        count2 += (lower <= point2) & (point2 <= upper)
    return widths, (count0, count1, count2)


@kernel(fastmath={"contract"})
def _shifted_power(
    x: float, origin: float, factor: float, order: int, absolute: bool, shift: float
) -> float:
    """Return the feature of one value, as `RECIPE` defines it.

    Its steps are never reordered, since that would lose the digits that they keep. The factor is a
    power of two, so multiplying by it first rounds nothing, and takes one fused instruction.
    """
    z = x * factor - origin * factor
    if order == 1:
        return (abs(z) if absolute else z) - shift
    return (z * z if order == 2 else z * z * z if order == 3 else (z * z) * (z * z)) - shift


@kernel(fastmath=REORDERED, inline="always")
def _fill(
    x: ndarray, recipe: np.void, order: int, absolute: bool, out: ndarray
) -> tuple[float, float, int]:
    """Fill `out` with a feature. Return its sum, its sum of squares and how many are extreme."""
    origin, factor, shift = recipe["origin"], recipe["factor"], recipe["shift"]
    low, high = recipe["low_cut"], recipe["high_cut"]
    total, squares, beyond = 0.0, 0.0, 0
    for i in range(len(x)):
        out[i] = value = _shifted_power(x[i], origin, factor, order, absolute, shift)
        total += value
        squares += value * value
        if order == 1:
            beyond += (value < low) | (value > high)
    return total, squares, beyond


@kernel(fastmath=REORDERED, _nrt=False)
def _fill_row(
    x: ndarray, start: int, size: int, recipes: ndarray, table: ndarray, j: int
) -> tuple[float, float, int]:
    """Fill row j of the table, by a loop that is compiled for the feature's order."""
    some, recipe, row = x[start : start + size], recipes[j], table[j]
    if recipe["absolute"]:
        return _fill(some, recipe, 1, True, row)
    if recipe["order"] == 1:
        return _fill(some, recipe, 1, False, row)
    if recipe["order"] == 2:
        return _fill(some, recipe, 2, False, row)
    if recipe["order"] == 3:
        return _fill(some, recipe, 3, False, row)
    return _fill(some, recipe, 4, False, row)


@kernel(fastmath=REORDERED, _nrt=False)
def _add_pairs(table: ndarray, size: int, fours: ndarray, sums: ndarray) -> None:
    """Add to `sums` the six products among each four features, which share their loads."""
    for at in range(len(fours)):
        a, b, c, d = fours[at, 0], fours[at, 1], fours[at, 2], fours[at, 3]
        row_a, row_b, row_c, row_d = table[a], table[b], table[c], table[d]
        ac = ad = bc = bd = ab = cd = 0.0
        for i in range(size):
            ab += row_a[i] * row_b[i]
            ac += row_a[i] * row_c[i]
            ad += row_a[i] * row_d[i]
            bc += row_b[i] * row_c[i]
            bd += row_b[i] * row_d[i]
            cd += row_c[i] * row_d[i]
        for place, product in enumerate((ab, ac, ad, bc, bd, cd)):
            sums[at, place] += product


@kernel
def sum_products(
    columns: tuple[ndarray, ...],
    sources: ndarray,
    recipes: ndarray,
    fours: ndarray,
    first: int,
    spacing: int,
) -> tuple[ndarray, ndarray, ndarray]:
    """Return the own sums of k features, k × 2, the sums of their products, and the probes.

    Feature j is made by `recipes[j]` from `columns[sources[j]]`. Its own sums are those of it and
    of its square. Each row of `fours` has six products. A probe is the features of a replication
    and then its number, counted from `first`. There is one if the number is a multiple of
    `spacing`, or if a feature is extreme.
    """
    k, count, written = len(sources), len(columns[0]), 0
    own, crossed, probes = np.zeros((k, 2)), np.zeros((len(fours), 6)), np.empty((TILE, k + 1))
    table, marked = np.empty((k, TILE)), np.zeros(TILE, np.bool_)
    for start in range(0, count, TILE):
        size = min(TILE, count - start)
        spaced = -(first + start) % spacing
        any_marked = spaced < size
        marked[spaced:size:spacing] = True
        for j in range(k):
            total, squares, beyond = _fill_row(columns[sources[j]], start, size, recipes, table, j)
            own[j, 0] += total
            own[j, 1] += squares
            if beyond:
                any_marked, row = True, table[j]
                low, high = recipes[j]["low_cut"], recipes[j]["high_cut"]
                for i in range(size):
                    marked[i] |= (row[i] < low) | (row[i] > high)
        _add_pairs(table, size, fours, crossed)
        if not any_marked:
            continue
        if written + size > len(probes):
            probes = np.concatenate((probes, probes))
        for i in range(size):
            if marked[i]:
                for j in range(k):
                    probes[written, j] = table[j, i]
                probes[written, k], marked[i] = first + start + i, False
                written += 1
    return own, crossed, probes[:written].copy()
