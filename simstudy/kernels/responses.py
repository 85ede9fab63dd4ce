"""These kernels turn uniform numbers, in place, into responses that each have their own mean."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import exp

SMALL_MEAN = 20.0  # beyond it, inversion takes more steps than NumPy's rejection method costs
BATCH = 128  # counts that are searched for together, which takes as long as the largest of them
LEAST_CHANCE = 1e-18  # a smaller probability no longer changes a cumulative one


@kernel(fastmath={"contract"})
def labels(u: ndarray, log_odds: ndarray) -> None:
    """Turn uniform numbers, in place, into 0/1 labels with these log-odds."""
    for i in range(len(u)):
        u[i] = u[i] * (1 + exp(-log_odds[i])) < 1


@kernel(fastmath={"contract"})
def small_counts(u: ndarray, means: ndarray) -> None:
    """Turn uniform numbers, in place, into Poisson counts by inversion.

    A batch moves in step, so that the loop vectorises. A mean beyond `SMALL_MEAN` gives 0.
    """
    chances, left = np.empty(BATCH), np.empty(BATCH)
    for first in range(0, len(u), BATCH):
        counts, mean = u[first : first + BATCH], means[first : first + BATCH]
        for i in range(len(counts)):
            chances[i] = exp(-mean[i]) if mean[i] <= SMALL_MEAN else 1.0
            left[i], counts[i] = counts[i] - chances[i], 0.0
        count, searching = 0, 1
        while searching:
            count, searching = count + 1, 0
            share = 1 / count
            for i in range(len(counts)):
                # Rounding may leave the chances' sum just short of u; they then run out instead.
                further = (left[i] > 0) & (chances[i] > LEAST_CHANCE)
                searching += further
                counts[i] += further
                chances[i] = chances[i] * mean[i] * share if further else 0.0
                left[i] -= chances[i]
