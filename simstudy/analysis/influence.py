"""An influence gives each replication's share of the error of a simulated number."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd

import numpy as np
from numpy import ndarray

from simstudy.analysis.passes import Passes
from simstudy.store.spans import Span


class Influence:
    """An influence has the replications' shares of an error, whose squares add to 1.

    They are the empirical influence function, scaled, and are computed only to pair two errors.

    `unscaled` gives the centred values of a span, to which the shares are proportional, and `norm`
    is the root of their sum of squares, if that is known. In a cell that is held in memory the
    shares are kept, in single precision. In a long one they are computed anew in each pass.
    """

    __slots__ = ("_kept", "_norm", "_unscaled", "passes")

    def __init__(
        self, passes: Passes, unscaled: Callable[[Span], ndarray], norm: float | None = None
    ) -> None:
        self.passes, self._norm = passes, norm
        self._unscaled: Callable[[Span], ndarray] | None = unscaled
        self._kept: ndarray | None = None

    def measure(self) -> tuple[float, float]:
        """Return the norm of the unscaled values, and their skewness over √R.

        Call it at most once.
        """
        squares, cubes = self.passes.sum(self._powers)
        self._norm = math.sqrt(squares)
        if self._kept is not None:
            self._kept *= self._factor
            self._unscaled = None  # which lets go of the estimates
        return self._norm, float(cubes / squares**1.5) if self._factor else 0.0

    def _powers(self, span: Span) -> ndarray:
        assert self._unscaled is not None
        values = self._unscaled(span)
        if not self.passes.is_long:
            self._kept = values.astype(np.float32)
        return np.array([values @ values, values * values @ values], np.float64)

    @property
    def _factor(self) -> float:
        """Return 1 over the norm, or 0 if single precision could not hold the scaled values."""
        return 1 / self._norm if self._norm and 1e-35 < self._norm < 1e35 else 0.0

    def prepared(self) -> "Influence":
        """Return this influence, after making any pass that it needs.

        That cannot be made from within another pass.
        """
        if self._norm is None or not (self.passes.is_long or self._kept is not None):
            self.measure()
        return self

    def shares(self, span: Span) -> ndarray:
        """Return the shares of the replications in a span. It must have been `prepared`."""
        if not self._factor:
            return np.zeros(span.stop - span.start, np.float32)
        if self._kept is not None:
            return self._kept
        assert self._unscaled is not None
        return self._unscaled(span) * self._factor

    def first(self, count: int) -> ndarray:
        """Return the shares of the first replications."""
        return self.prepared().shares(next(self.passes.spans()))[:count]

    def __neg__(self) -> "Influence":
        return _Negated(self)


class _Negated(Influence):
    __slots__ = ("_original",)

    def __init__(self, original: Influence) -> None:
        self.passes, self._original = original.passes, original

    def prepared(self) -> Influence:
        self._original.prepared()
        return self

    def shares(self, span: Span) -> ndarray:
        return -self._original.shares(span)


def combined(terms: Sequence[tuple[float, Influence]]) -> Influence:
    """Return the influence of a weighted sum."""
    ready = [(weight, each.prepared()) for weight, each in terms]

    def unscaled(span: Span) -> ndarray:
        return reduce(iadd, (weight * each.shares(span) for weight, each in ready))

    return Influence(ready[0][1].passes, unscaled)
