"""This module maps a fixed support onto all the real numbers, and rounds data sets' places there.

Data sets that round to one place can share work, such as a start or a quadrature rule. What each
gets then still depends on that data set alone, and not on which others are fitted with it.
"""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

LEVELS = 2**13  # of the spread, which is more than floats have
FURTHEST_PLACE = 2**48  # so that a place and a level fit in one integer together


@dataclass(frozen=True)
class RealLine:
    """This is the support from `low` to `high`, stretched by a log or a logit where it ends."""

    low: float
    high: float

    def to_line(self, x: ndarray) -> ndarray:
        if self.low == -np.inf:
            return x if self.high == np.inf else -np.log(self.high - x)
        if self.high == np.inf:
            return np.log(x - self.low)
        return np.log((x - self.low) / (self.high - x))

    def from_line(self, y: ndarray) -> ndarray:
        if self.low == -np.inf:
            return y if self.high == np.inf else self.high - np.exp(-y)
        if self.high == np.inf:
            return self.low + np.exp(y)
        return self.low + (self.high - self.low) / (1 + np.exp(-y))


@dataclass(frozen=True)
class IntervalGrid:
    """The grid rounds an interval's width by its logarithm, and its centre by its width."""

    steps_per_doubling: int
    steps_per_width: int

    def keys(self, low: ndarray, high: ndarray) -> tuple[ndarray, ndarray]:
        """Return an integer for each rounded interval, and whether it could be rounded.

        One that is empty or infinite has the key of the interval of width 1 around 0.
        """
        level = np.rint(self.steps_per_doubling * np.log2(high - low))
        width = 2 ** (level / self.steps_per_doubling)
        place = np.rint((low + high) / 2 * self.steps_per_width / width)
        usable = np.isfinite(level) & (np.abs(place) < FURTHEST_PLACE)
        keys = np.where(usable, place, 0).astype(np.int64) * LEVELS
        keys += np.where(usable, level, 0).astype(np.int64) + LEVELS // 2
        return keys, usable

    def intervals(self, keys: ndarray) -> tuple[ndarray, ndarray]:
        """Return the centre and the width that each key stands for."""
        place, level = np.divmod(keys, LEVELS)
        width = 2 ** ((level - LEVELS // 2) / self.steps_per_doubling)
        return width * place / self.steps_per_width, width
