"""Resamples: where their observations come from, and their moments without forming them."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.draws import LANES, fill_bits

TILE = 2048  # positions drawn at a time, so that they stay in the fastest cache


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
def jackknife_moments(x: ndarray) -> tuple[ndarray, ndarray]:
    """Return the mean and the sum of squared deviations with each observation left out.

    It adds the sums before and after that observation; subtracting an outlier would cancel.
    """
    rows, n = x.shape
    means, squares = np.empty((rows, n)), np.empty((rows, n))
    for row in range(rows):
        total, square = 0.0, 0.0
        for i in range(n - 1, 0, -1):
            means[row, i], squares[row, i] = total, square
            total += x[row, i] - x[row, 0]
            square += (x[row, i] - x[row, 0]) ** 2
        total, square, total_rest, square_rest = 0.0, 0.0, 0.0, 0.0
        for i in range(1, n):
            found = _moments(x[row, 0], total + means[row, i], square + squares[row, i], n - 1)
            means[row, i], squares[row, i] = found
            total += x[row, i] - x[row, 0]
            square += (x[row, i] - x[row, 0]) ** 2
            total_rest += x[row, i] - x[row, 1]
            square_rest += (x[row, i] - x[row, 1]) ** 2
        means[row, 0], squares[row, 0] = _moments(x[row, 1], total_rest, square_rest, n - 1)
    return means.ravel(), squares.ravel()
