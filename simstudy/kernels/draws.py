"""These kernels draw random numbers in bulk, several times as fast as a NumPy generator does.

`lanes(rng)` seeds many copies of NumPy's SFC64 from a stream, and they step side by side in
vector registers. Each `fill_*` takes those lanes and a contiguous one-dimensional array, and may
be called from other kernels; a fill is quickest for a few hundred numbers or more.
"""

import math

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from simstudy.kernels import ziggurat
from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import bits_of, exp, from_bits, inlined, log_of_normal

Numbers = float | ndarray
"""This is one number for all the draws, or an array that broadcasts to rows × n."""

LANES = 64
"""This many generators step side by side, which is enough to keep any vector unit busy."""
BATCH = 8 * LANES
"""Words are made this many at a time, and are used while they are in the first cache."""
GROUP = 64
"""Normal draws are checked for the ziggurat's remainder in groups, most of which have none."""
BITS_OF_1, BITS_OF_2, BITS_OF_2_TO_52 = np.array([1.0, 2.0, 2.0**52]).view(np.int64).tolist()

WIDTHS, BOXES, CUMULATIVE_AREAS, TAIL_START = ziggurat.lay_out()
LAYER_BITS = np.uint64(ziggurat.LAYERS - 1)


def lanes(rng: Generator) -> ndarray:
    """Return the lanes' states, of four words each: all the first words, then the second, etc."""
    return rng.bit_generator.random_raw(4 * LANES)


def normal(rng: Generator, rows: int, n: int, mu: Numbers, sigma: Numbers) -> ndarray:
    """Return rows × n normal numbers with mean `mu` and standard deviation `sigma`."""
    if isinstance(sigma, ndarray):
        return normal(rng, rows, n, 0.0, 1.0) * sigma + mu
    if isinstance(mu, ndarray):
        return normal(rng, rows, n, 0.0, sigma) + mu
    x = np.empty((rows, n))
    fill_normal(lanes(rng), x.reshape(-1), float(mu), float(sigma))
    return x


def exponential(rng: Generator, rows: int, n: int, scale: Numbers) -> ndarray:
    """Return rows × n exponential numbers with mean `scale`."""
    if isinstance(scale, ndarray):
        return exponential(rng, rows, n, 1.0) * scale
    x = np.empty((rows, n))
    fill_exponential(lanes(rng), x.reshape(-1), float(scale))
    return x


def uniform(rng: Generator, rows: int, n: int, low: Numbers = 0.0, high: Numbers = 1.0) -> ndarray:
    """Return rows × n uniform numbers between `low` and `high`."""
    if isinstance(low, ndarray) or isinstance(high, ndarray):
        return uniform(rng, rows, n) * (high - low) + low
    x = np.empty((rows, n))
    fill_uniform(lanes(rng), x.reshape(-1), float(low), float(high))
    return x


@kernel(inline="always")
def _advance(state: ndarray, lane: int, steps: int, out: ndarray) -> None:
    """Take some steps of one lane's SFC64, and put its words in that lane's places in `out`."""
    a, b = state[lane], state[LANES + lane]
    c, counter = state[2 * LANES + lane], state[3 * LANES + lane]
    for step in range(steps):
        out[step * LANES + lane] = word = a + b + counter
        a, b = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
        c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
        counter += np.uint64(1)
    state[lane], state[LANES + lane] = a, b
    state[2 * LANES + lane], state[3 * LANES + lane] = c, counter


@kernel(_nrt=False)
def fill_bits(state: ndarray, out: ndarray) -> None:
    """Fill `out` with words of 64 random bits, from each lane in turn.

    The size is a multiple of `LANES`. Within a whole batch, a lane's state stays in registers.
    """
    in_batches = out.size - out.size % BATCH
    for first in range(0, in_batches, BATCH):
        words = out[first : first + BATCH]
        for lane in range(LANES):
            _advance(state, lane, BATCH // LANES, words)
    for first in range(in_batches, out.size, LANES):
        words = out[first : first + LANES]
        for lane in range(LANES):
            _advance(state, lane, 1, words)


@inlined
def _as_float(whole: np.uint64) -> float:
    """Convert a whole number below 2⁵² to a float.

    Most processors have no vector instruction that converts one.
    """
    return from_bits(np.int64(whole) | BITS_OF_2_TO_52) - 2.0**52


@inlined
def unit(word: np.uint64) -> float:
    """Turn the high 52 bits of a random word into a uniform number strictly between 0 and 1."""
    return from_bits(np.int64(word >> np.uint64(12)) | BITS_OF_1) - (1 - 2.0**-53)


@inlined
def _signed_unit(word: np.uint64) -> float:
    """Turn the high 52 bits of a random word into a uniform number from −1 up to 1."""
    return from_bits(np.int64(word >> np.uint64(12)) | BITS_OF_2) - 3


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
    """Fill `out` with normal numbers from the `ziggurat`.

    The low 11 bits of a word choose a layer, and the high 52 a place in it, on either side of 0.
    """
    words, spare_word = np.empty(BATCH, np.uint64), np.empty(1, np.uint64)
    for first in range(0, out.size, BATCH):
        fill_bits(state, words)
        _from_layers(state, words, spare_word, out[first : first + BATCH], mu, sigma)


@kernel(fastmath={"contract"}, _nrt=False)
def _from_layers(
    state: ndarray, words: ndarray, spare_word: ndarray, out: ndarray, mu: float, sigma: float
) -> None:
    """Turn a word into a normal number for each place in `out`."""
    for first in range(0, out.size, GROUP):
        group, own, signs = out[first : first + GROUP], words[first : first + GROUP], 0
        for i in range(group.size):
            width = WIDTHS[own[i] & LAYER_BITS]
            group[i] = mu + sigma * (_signed_unit(own[i]) * width)
            signs |= bits_of(width)
        if signs < 0:  # some width is `NO_RECTANGLE`, the only negative one
            for i in range(group.size):
                if WIDTHS[own[i] & LAYER_BITS] < 0:
                    size = _from_remainder(state, spare_word)
                    group[i] = mu + sigma * math.copysign(size, _signed_unit(own[i]))


@kernel(_nrt=False)
def _from_remainder(state: ndarray, spare_word: ndarray) -> float:
    """Return the x of a uniform point in the part of the ziggurat that is not its rectangles."""
    while True:
        piece = _piece_at(unit(_next_word(state, spare_word)) * CUMULATIVE_AREAS[-1])
        across, up = _next_word(state, spare_word), unit(_next_word(state, spare_word))
        if piece < len(BOXES):
            left, right, bottom, top = BOXES[piece]
            x, y = left + (right - left) * unit(across), bottom + (top - bottom) * up
        else:
            exponential = _minus_log_unit(across)
            x = TAIL_START + exponential / TAIL_START
            y = up * exp(-TAIL_START * TAIL_START / 2 - exponential)
        if y < exp(-x * x / 2):
            return x


@kernel(inline="always")
def _next_word(state: ndarray, spare_word: ndarray) -> np.uint64:
    """Return one more word from the first lane. `spare_word` is room for it."""
    _advance(state, 0, 1, spare_word)
    return spare_word[0]


@inlined
def _piece_at(area: float) -> int:
    """Return the piece of the remainder in which a cumulative area ends.

    The bisection has no branch to mispredict, which makes it faster than `np.searchsorted`.
    """
    piece, size = np.uint64(0), np.uint64(len(CUMULATIVE_AREAS))
    while size > 1:
        half = size >> np.uint64(1)
        piece += half * np.uint64(CUMULATIVE_AREAS[piece + half - np.uint64(1)] < area)
        size -= half
    return int(np.int64(piece))
