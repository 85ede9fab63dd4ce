"""These kernels draw from a table of panels, by inverting its distribution function.

`below[j]` is the probability before panel j. A row of `panels` is its left edge, its width and a
tilt a: across it, the density is proportional to 1 + a·(2s − 1). `guide[g]` is the panel that holds
g / len(guide).
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.draws import BATCH, fill_bits, unit
from simstudy.kernels.elementary import inlined

ONE = np.uint64(1)


@inlined
def _quantile(u: float, guide: ndarray, below: ndarray, panels: ndarray) -> float:
    j = np.uint64(guide[np.int64(u * guide.size)])
    while below[j + ONE] <= u:
        j += ONE
    t, a = (u - below[j]) / (below[j + ONE] - below[j]), panels[j, 2]
    return panels[j, 0] + panels[j, 1] * 2 * t / (1 - a + math.sqrt((1 - a) ** 2 + 4 * a * t))


@kernel(fastmath={"contract"})
def invert(u: ndarray, guide: ndarray, below: ndarray, panels: ndarray) -> None:
    """Turn probabilities below 1 into quantiles, in place."""
    for i in range(u.size):
        u[i] = _quantile(u[i], guide, below, panels)


@kernel(fastmath={"contract"})
def fill(
    state: ndarray, out: ndarray, slices: ndarray, guide: ndarray, below: ndarray, panels: ndarray
) -> None:
    """Fill `out` with draws from the tabulated distribution.

    A row of `slices` has the six coefficients of the quantile function on one of as many equal
    slices of probability, or NaN where the panels must be searched. The rows number a power of 2.
    """
    words, places, within = np.empty(BATCH, np.uint64), np.empty(BATCH, np.uint64), np.empty(BATCH)
    flat, count = slices.ravel(), np.uint64(len(slices))
    for first in range(0, out.size, BATCH):
        fill_bits(state, words)
        batch = out[first : first + BATCH]
        for i in range(BATCH):
            position = unit(words[i]) * count
            places[i] = ((words[i] >> np.uint64(32)) * count) >> np.uint64(32)
            within[i] = position - np.floor(position)
        for i in range(batch.size):
            at, t = np.uint64(6) * places[i], within[i]
            x = flat[at + np.uint64(5)]
            for power in range(4, -1, -1):
                x = x * t + flat[at + np.uint64(power)]
            batch[i] = x
        for i in range(batch.size):
            if math.isnan(batch[i]):
                batch[i] = _quantile(unit(words[i]), guide, below, panels)
