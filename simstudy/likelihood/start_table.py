"""A table gives good starts for the price of a look-up, where many data sets are much alike.

A data set's centre and spread are rounded to a grid. For each point of the grid, the density is
fitted once to an artificial sample with that centre and spread, and the fit is the start of every
data set that rounds to it. So a start still depends on its own data set alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from simstudy.likelihood.observations import Observations
from simstudy.likelihood.real_line import IntervalGrid, RealLine

SUBSAMPLE = 64  # observations, beyond which the grid is coarser than the statistics' own error
GRID = IntervalGrid(steps_per_doubling=3, steps_per_width=6)
LARGEST_TABLE = 20_000

# The shape of the artificial samples: between the normal's and the logistic's.
_PROBABILITIES = (np.arange(24) + 0.5) / 24
SHAPE = _PROBABILITIES**0.07 - (1 - _PROBABILITIES) ** 0.07


@dataclass
class StartTable:
    """The table keeps a start for each rounded centre and spread that has been seen.

    `fit` gives the params of each of some data sets, or NaN.
    """

    fit: Callable[[Observations], ndarray]
    support: RealLine
    starts: dict[int, ndarray] = field(default_factory=dict)

    def __call__(self, x: ndarray) -> ndarray:
        """Return a start for each row of `x`, or NaN."""
        sample = np.sort(x[:, :: -(-x.shape[1] // SUBSAMPLE)], axis=1)
        keys, usable = GRID.keys(*map(self.support.to_line, _outer_means(sample)))
        distinct, positions = np.unique(keys, return_inverse=True)
        known = self.starts  # another thread may put a new dict in its place
        if new := [key for key in distinct.tolist() if key not in known]:
            known = known | dict(zip(new, self.fit(self.artificial(np.array(new))), strict=True))
            self.starts = known if len(known) < LARGEST_TABLE else {}
        found = np.array([known[key] for key in distinct.tolist()]).take(positions, 0)
        found[~usable] = np.nan
        return found

    def artificial(self, keys: ndarray) -> Observations:
        """Return, for each key, a sample with the centre and the spread that the key encodes."""
        centres, spreads = GRID.intervals(keys[:, None])
        low, high = _outer_means(SHAPE[None])
        return Observations.of(self.support.from_line(centres + spreads * SHAPE / (high - low)))


def _outer_means(ordered: ndarray) -> tuple[ndarray, ndarray]:
    """Return the means of the sorted rows around their two quartiles."""
    n = ordered.shape[1]
    first, stop = n // 10, max(4 * n // 10, n // 10 + 1)
    parts = ordered[:, first:stop], ordered[:, n - stop : n - first]
    low, high = (np.einsum("ij->i", part) / (stop - first) for part in parts)
    return low, high
