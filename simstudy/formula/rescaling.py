"""This module defines the one formula by which a stored statistic gives back an estimate."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Rescaling(NamedTuple):
    """A rescaling is the function `factor` × (s / `divisor`) of a statistic s.

    With `root`, it is `factor` × √(s / `divisor`). The store keeps the statistic once, however
    many fields are rescalings of it. IEEE arithmetic rounds each of these steps correctly, so any
    machine reads back the same bits. Both numbers are positive, so the function never falls.
    """

    statistic: str
    """Within a cell, this name always stands for the same numbers."""
    divisor: float
    root: bool = False
    factor: float = 1.0

    def __call__(self, statistics: ndarray | float) -> ndarray:
        found = np.asarray(np.divide(statistics, self.divisor))
        if self.root:
            np.sqrt(found, out=found)
        if self.factor != 1:
            found *= self.factor
        return found
