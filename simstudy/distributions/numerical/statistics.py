"""Estimators and starts share these statistics, which have an entry for each data set."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, shared

LONG_ROW = 100  # from this many observations, NumPy is quicker than the kernel
LONGEST_FOR_NETWORK = 40  # observations, beyond which NumPy sorts faster than a sorting network
SERIES_SIZE = 200  # above this sample size, the series for c4 is exact to rounding


@shared
def row_moments(block: Block) -> tuple[ndarray, ndarray]:
    """Return each data set's mean, and its sum of squared deviations from that mean."""
    return kernels.moments.mean_and_squares(np.ascontiguousarray(block.data, float))


@shared
def row_extremes(block: Block) -> tuple[ndarray, ndarray]:
    """Return each data set's least and largest observation."""
    x = np.ascontiguousarray(block.data, float)
    return kernels.moments.extremes(x) if x.shape[1] < LONG_ROW else (x.min(1), x.max(1))


def central_moments(block: Block, order: int) -> list[ndarray]:
    """Return each data set's mean, and then its central moments up to `order`, with divisor n."""
    means, squares = row_moments(block)
    moments = [means, squares / block.data.shape[1]]
    if order > 2:
        deviations = block.data - means[:, None]
        powers = deviations * deviations
        for _ in range(2, order):
            powers *= deviations
            moments.append(powers.mean(1))
    return moments[:order]


@shared
def logs(block: Block) -> Block:
    """Return the logarithms of the data."""
    return Block(np.log(np.ascontiguousarray(block.data, float)))


@shared
def ordered(block: Block) -> ndarray:
    """Return each data set in rising order. Sorting is vectorised, and beats selecting a median."""
    return sorted_rows(np.asarray(block.data, float))


def sorted_rows(x: ndarray) -> ndarray:
    """Return each row in rising order. A row that has a NaN becomes all NaN."""
    if x.shape[1] <= LONGEST_FOR_NETWORK:
        return kernels.sorting.sorted_rows(np.ascontiguousarray(x))
    rows = np.sort(x, axis=1)
    rows[np.isnan(rows[:, -1])] = np.nan
    return rows


def middle(rows: ndarray) -> ndarray:
    """Return the median of each of some sorted rows."""
    n = rows.shape[1]
    return rows[:, (n - 1) // 2] / 2 + rows[:, n // 2] / 2


def l_moments(block: Block) -> tuple[ndarray, ndarray, ndarray]:
    """Return Hosking's first three L-moments, with plotting positions so that any n will do."""
    x = ordered(block)
    p = (np.arange(x.shape[1]) + 0.5) / x.shape[1]
    means, centred = row_moments(block)[0], x - middle(x)[:, None]
    second, third = (
        np.einsum("ij,j->i", centred, weights / x.shape[1])
        for weights in (2 * p - 1, 6 * p * (p - 1) + 1)
    )
    return means, second, third


def log_c4(n: float) -> float:
    """Return log(E[s] / σ) for n normal observations. The series avoids cancellation at large n."""
    if n > SERIES_SIZE:
        return -1 / (4 * (n - 1)) + 1 / (24 * (n - 1) ** 3) - 1 / (20 * (n - 1) ** 5)
    return math.log(2 / (n - 1)) / 2 + math.lgamma(n / 2) - math.lgamma((n - 1) / 2)
