"""Random numbers in bulk, several times as fast as a NumPy generator makes them one by one.

`lanes(rng)` seeds many copies of NumPy's SFC64 from a stream, and they step side by side in
vector registers. Each `fill_*` takes those lanes and a contiguous one-dimensional array, and may
be called from other kernels; a fill is quickest for a few hundred numbers or more.
"""

import math

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import from_bits, inlined, log_of_normal, polynomial

Numbers = float | ndarray
"""This is one number for all the draws, or an array that broadcasts to rows × n."""

LANES, BATCH = 64, 512
BITS_OF_2_TO_52 = int(np.float64(2.0**52).view(np.int64))
SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


def lanes(rng: Generator) -> ndarray:
    """Return the four words of each lane's state: all the first words, all the second, and so
    on.
    """
    return rng.bit_generator.random_raw(4 * LANES)


def normal(rng: Generator, rows: int, n: int, mu: Numbers, sigma: Numbers) -> ndarray:
    if isinstance(sigma, ndarray):
        return normal(rng, rows, n, 0.0, 1.0) * sigma + mu
    if isinstance(mu, ndarray):
        return normal(rng, rows, n, 0.0, sigma) + mu
    x = np.empty((rows, n))
    fill_normal(lanes(rng), x.reshape(-1), float(mu), float(sigma))
    return x


def exponential(rng: Generator, rows: int, n: int, scale: Numbers) -> ndarray:
    if isinstance(scale, ndarray):
        return exponential(rng, rows, n, 1.0) * scale
    x = np.empty((rows, n))
    fill_exponential(lanes(rng), x.reshape(-1), float(scale))
    return x


def uniform(rng: Generator, rows: int, n: int, low: Numbers = 0.0, high: Numbers = 1.0) -> ndarray:
    if isinstance(low, ndarray) or isinstance(high, ndarray):
        return uniform(rng, rows, n) * (high - low) + low
    x = np.empty((rows, n))
    fill_uniform(lanes(rng), x.reshape(-1), float(low), float(high))
    return x


@kernel
def fill_bits(state: ndarray, out: ndarray) -> None:
    """Fill `out` with words of 64 random bits, from each lane in turn.

    The size is a multiple of `LANES`.
    """
    for first in range(0, out.size, LANES):
        words = out[first : first + LANES]
        for lane in range(words.size):
            a, b, c = state[lane], state[LANES + lane], state[2 * LANES + lane]
            word = a + b + state[3 * LANES + lane]
            state[lane] = b ^ (b >> np.uint64(11))
            state[LANES + lane] = c + (c << np.uint64(3))
            state[2 * LANES + lane] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
            state[3 * LANES + lane] += np.uint64(1)
            words[lane] = word


@inlined
def _as_float(whole: np.uint64) -> float:
    """Convert a whole number below 2⁵² to a float.

    Most processors have no vector instruction that converts one.
    """
    return from_bits(np.int64(whole) | BITS_OF_2_TO_52) - 2.0**52


@inlined
def unit(word: np.uint64) -> float:
    """Turn a random word into a uniform number strictly between 0 and 1."""
    return (_as_float(word >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def _minus_log_unit(word: np.uint64) -> float:
    """Turn a random word into a standard exponential number, which is at most 44.4.

    All 63 bits count near 0, where the tails come from.
    """
    high, low = word >> np.uint64(33), (word >> np.uint64(1)) & np.uint64(2**32 - 1)
    u = (_as_float(high) * 2.0**32 + _as_float(low) + 0.5) * 2.0**-63
    return -log_of_normal(min(u, 1 - 2.0**-53))


@kernel(fastmath={"contract"})
def fill_uniform(state: ndarray, out: ndarray, low: float = 0.0, high: float = 1.0) -> None:
    words = np.empty(BATCH, np.uint64)
    for first in range(0, out.size, BATCH):
        fill_bits(state, words)
        batch = out[first : first + BATCH]
        for i in range(batch.size):
            batch[i] = low + (high - low) * unit(words[i])


@kernel(fastmath={"contract"})
def fill_exponential(state: ndarray, out: ndarray, scale: float = 1.0) -> None:
    words = np.empty(BATCH, np.uint64)
    for first in range(0, out.size, BATCH):
        fill_bits(state, words)
        batch = out[first : first + BATCH]
        for i in range(batch.size):
            batch[i] = scale * _minus_log_unit(words[i])


@kernel(fastmath={"contract"})
def fill_normal(state: ndarray, out: ndarray, mu: float = 0.0, sigma: float = 1.0) -> None:
    """Fill `out` with normal numbers by the Box–Muller transform, which has no branch.

    Two spare bits turn an angle within ±π/4 into any.
    """
    words, draws, half = np.empty(BATCH, np.uint64), np.empty(BATCH), BATCH // 2
    for first in range(0, out.size, BATCH):
        fill_bits(state, words)
        for i in range(half):
            draws[i] = math.sqrt(2 * _minus_log_unit(words[i]))
        for i in range(half):
            word = words[half + i]
            radius = -draws[i] if word & np.uint64(1) else draws[i]
            angle = (unit(word) - 0.5) * (math.pi / 2)
            sine = angle * polynomial(SINE_SERIES, angle * angle)
            cosine = polynomial(COSINE_SERIES, angle * angle)
            draws[i] = radius * (sine if word & np.uint64(2) else cosine)
            draws[half + i] = radius * (cosine if word & np.uint64(2) else sine)
        batch = out[first : first + BATCH]
        for i in range(batch.size):
            batch[i] = mu + sigma * draws[i]
