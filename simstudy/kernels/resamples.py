"""These kernels pick the observations of resamples, and take moments without forming them."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.draws import LANES, fill_bits

TILE = 2048  # positions drawn at a time, so that they stay in the fastest cache
LEAST_LEFT = 1 / 16  # of a sum of squares; taking off more than the rest would cancel its digits
LEAST_UNIT = 1e-300  # a unit whose reciprocal is still finite


@kernel
def _tile(n: int) -> tuple[int, ndarray, ndarray]:
    """Return how many resamples make a tile, and room for its random words and its positions."""
    count = max(TILE // n, 1)
    words = np.empty(-(-count * n // (2 * LANES)) * LANES, np.uint64)
    return count, words, np.empty(count * n, np.uint32)


@kernel
def fill_positions(state: ndarray, words: ndarray, n: int, out: ndarray) -> None:
    """Fill `out` with whole numbers below n, all exactly as likely, two from each word.

    Lemire's method: the high half of 32 random bits times n is the position. The few products
    whose low half is under 2³² mod n would favour some positions, and are drawn again.
    """
    size, unfair, least = np.uint64(np.uint32(n)), np.uint32(2**32 % n), np.uint32(2**32 - 1)
    fill_bits(state, words)
    halves = words.view(np.uint32)
    for i in range(out.size):
        product = np.uint64(halves[i]) * size
        out[i] = product >> np.uint64(32)
        least = min(least, np.uint32(product))
    if least >= unfair:
        return
    spare, used = np.empty(LANES, np.uint64), LANES
    for i in range(out.size):
        product = np.uint64(halves[i]) * size
        while np.uint32(product) < unfair:
            if used == LANES:
                fill_bits(state, spare)
                used = 0
            product, used = (spare[used] >> np.uint64(32)) * size, used + 1
        out[i] = product >> np.uint64(32)


@kernel
def positions(state: ndarray, rows: int, count: int, n: int) -> ndarray:
    """Draw `count` resamples of each row, as (rows · count) × n places in all the data."""
    out = np.empty((rows, count * n), np.intp)
    _, words, drawn = _tile(n)
    for row in range(rows):
        for first in range(0, count * n, drawn.size):
            fill_positions(state, words, n, drawn)
            tile = out[row, first : first + drawn.size]
            for i in range(tile.size):
                tile[i] = row * n + drawn[i]
    return out.reshape(rows * count, n)


@kernel
def bootstrap_means(state: ndarray, x: ndarray, count: int) -> ndarray:
    """Return the means of the resamples that `positions` would give.

    Four plain sums outrun a vector gather.
    """
    rows, n = x.shape
    means = np.empty((rows, count))
    per_tile, words, drawn = _tile(n)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for row in range(rows):
        values = x[row]
        for first in range(0, count, per_tile):
            fill_positions(state, words, n, drawn)
            at = np.uint64(0)  # unsigned, so that numba does not test it for counting from the end
            for each in range(first, min(first + per_tile, count)):
                a = b = c = d = 0.0
                for _ in range(n // 4):
                    a, b = a + values[drawn[at]], b + values[drawn[at + one]]
                    c, d = c + values[drawn[at + two]], d + values[drawn[at + three]]
                    at += four
                for _ in range(n % 4):
                    a, at = a + values[drawn[at]], at + one
                means[row, each] = ((a + b) + (c + d)) / n
    return means.ravel()


@kernel(inline="always")
def _moments(origin: float, total: float, square: float, n: int) -> tuple[float, float]:
    """Return a mean and a sum of squared deviations, from sums taken about `origin`.

    The origin is one of the observations, so equal observations give exactly 0.
    """
    squares = square - total * total / n
    return (n * origin + total) / n, 0.0 if squares < 0 else squares


@kernel(fastmath=REORDERED)
def bootstrap_moments(state: ndarray, x: ndarray, count: int) -> tuple[ndarray, ndarray]:
    """Return the mean and the sum of squared deviations of each resample of `positions`."""
    rows, n = x.shape
    means, squares = np.empty((rows, count)), np.empty((rows, count))
    per_tile, words, drawn = _tile(n)
    for row in range(rows):
        values = x[row]
        for first in range(0, count, per_tile):
            fill_positions(state, words, n, drawn)
            for each in range(min(per_tile, count - first)):
                at = np.uint64(each * n)
                origin, total, square = values[drawn[at]], 0.0, 0.0
                for i in range(n):
                    deviation = values[drawn[at + np.uint64(i)]] - origin
                    total += deviation
                    square += deviation * deviation
                found = _moments(origin, total, square, n)
                means[row, first + each], squares[row, first + each] = found
    return means.ravel(), squares.ravel()


@kernel
def _moments_without(x: ndarray, left_out: int) -> tuple[float, float]:
    """Return the mean and the sum of squared deviations of all of x but one."""
    origin, total, square = x[0 if left_out else 1], 0.0, 0.0
    for i in range(len(x)):
        deviation = 0.0 if i == left_out else x[i] - origin
        total += deviation
        square += deviation * deviation
    return _moments(origin, total, square, len(x) - 1)


@kernel
def jackknife_moments(x: ndarray, means: ndarray, squares: ndarray) -> tuple[ndarray, ndarray]:
    """Return the mean and the sum of squared deviations with each observation left out.

    They come from each row's own `means` and `squares`, by taking off that observation's part.
    Where that would cancel, as it does for an outlier, they are summed afresh.
    """
    rows, n = x.shape
    other_means, other_squares, share = np.empty((rows, n)), np.empty((rows, n)), 1 / (n - 1)
    for row in range(rows):
        mean, square = means[row], squares[row]
        for i in range(n):
            deviation = x[row, i] - mean
            other_means[row, i] = mean - deviation * share
            other_squares[row, i] = square - deviation * deviation * (n * share)
            if other_squares[row, i] < LEAST_LEFT * square:
                other_means[row, i], other_squares[row, i] = _moments_without(x[row], i)
    return other_means.ravel(), other_squares.ravel()


@kernel(fastmath={"contract"})
def jackknife_sums(others: ndarray, values: ndarray, weights: ndarray) -> ndarray:
    """Return the fields of `estimators.jackknife.JackknifeSums`, as 4 × targets × rows.

    `others` is rows × count × targets, and `values` is rows × targets. `weights` is rows × count,
    or has one row for all.
    """
    rows, count, targets = others.shape
    found, per_weight = np.empty((4, targets, rows)), 1 / weights[0].sum()
    for row in range(rows):
        own = np.uint64(row if len(weights) > 1 else 0)
        for t in range(targets):
            value, total, low, high = values[row, t], 0.0, np.inf, -np.inf
            for i in range(count):
                gap = others[row, i, t] - value
                total += weights[own, i] * gap
                low, high = gap if gap < low else low, gap if gap > high else high
            shift, unit, squares, cubes = total * per_weight, high - low, 0.0, 0.0
            scale = 1 / max(unit, LEAST_UNIT)
            for i in range(count if unit > 0 else 0):
                u = (others[row, i, t] - value - shift) * scale
                squares += weights[own, i] * u * u
                cubes += weights[own, i] * u * u * u
            found[0, t, row], found[1, t, row] = shift, unit + 0 * shift
            found[2, t, row], found[3, t, row] = squares, cubes
    return found
