"""Draws from a table of panels, by inverting its distribution function."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel

BATCH, ONE = 512, np.uint64(1)


@kernel(fastmath={"contract"})
def invert(u: ndarray, guide: ndarray, below: ndarray, panels: ndarray) -> None:
    """Turn uniforms into draws, in place. `below[j]` is the probability before panel j.

    A row of `panels` is its left edge, its width and a tilt a: across it, the density is
    proportional to 1 + a·(2s − 1). `guide[g]` is the panel that holds g / len(guide).
    """
    found = np.empty((5, BATCH))
    start, end, left, width, tilt = found[0], found[1], found[2], found[3], found[4]
    for first in range(0, u.size, BATCH):
        batch = u[first : first + BATCH]
        for i in range(batch.size):
            j = np.uint64(guide[np.int64(batch[i] * guide.size)])
            j += np.uint64(below[j + ONE] <= batch[i])  # the usual step, without a branch
            while below[j + ONE] <= batch[i]:
                j += ONE
            start[i], end[i] = below[j], below[j + ONE]
            left[i], width[i], tilt[i] = panels[j, 0], panels[j, 1], panels[j, 2]
        _across(batch, start, end, left, width, tilt)


@kernel(fastmath={"contract"})
def _across(
    u: ndarray, start: ndarray, end: ndarray, left: ndarray, width: ndarray, tilt: ndarray
) -> None:
    """Apart from the search, this loop is vectorised."""
    for i in range(u.size):
        t, a = (u[i] - start[i]) / (end[i] - start[i]), tilt[i]
        u[i] = left[i] + width[i] * 2 * t / (1 - a + math.sqrt((1 - a) ** 2 + 4 * a * t))
