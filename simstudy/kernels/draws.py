"""NumPy's own draws, three times as fast as its methods make them."""

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from simstudy.kernels.compiler import kernel


@kernel
def normal(rng: Generator, rows: int, n: int, mu: float, sigma: float) -> ndarray:
    x = np.empty(rows * n)
    for i in range(x.size):
        x[i] = mu + sigma * rng.standard_normal()
    return x.reshape(rows, n)


@kernel
def exponential(rng: Generator, rows: int, n: int, scale: float) -> ndarray:
    x = np.empty(rows * n)
    for i in range(x.size):
        x[i] = scale * rng.standard_exponential()
    return x.reshape(rows, n)
