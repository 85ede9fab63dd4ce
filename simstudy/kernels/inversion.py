"""Draws from a table of panels, by inverting its distribution function."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel


@kernel(fastmath={"contract"})
def invert(u: ndarray, guide: ndarray, below: ndarray, panels: ndarray) -> None:
    """Turn uniforms into draws, in place. `below[j]` is the probability before panel j.

    A row of `panels` is its left edge, its width and a tilt a: across it, the density is
    proportional to 1 + a·(2s − 1). `guide[g]` is the panel that holds g / len(guide).
    """
    for i in range(u.size):
        j = np.uint64(guide[np.uint64(u[i] * guide.size)])
        while below[j + np.uint64(1)] <= u[i]:
            j += np.uint64(1)
        t, a = (u[i] - below[j]) / (below[j + np.uint64(1)] - below[j]), panels[j, 2]
        u[i] = panels[j, 0] + panels[j, 1] * 2 * t / (1 - a + math.sqrt((1 - a) ** 2 + 4 * a * t))
