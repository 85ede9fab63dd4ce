"""The fitter takes each data set as a table of observations, with weights."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.formula.terms import Term, column

CHUNK = 2**15  # observations at a time, so that the arrays of a formula stay in the cache


@dataclass(frozen=True)
class Observations:
    """These are named columns, each an array of data sets × observations. The last is the outcome.

    With `weights`, each observation stands for that many, which may be 0. Weighted data sets of a
    single column are in rising order.
    """

    columns: Mapping[str, ndarray]
    weights: ndarray | None = None

    @classmethod
    def of(cls, x: ndarray, weights: ndarray | None = None) -> "Observations":
        """Return data sets of single numbers, with one column that is called x."""
        return cls({"x": x}, weights)

    @property
    def outcome(self) -> ndarray:
        return [*self.columns.values()][-1]

    @property
    def rows(self) -> int:
        """Return the number of data sets."""
        return len(self.outcome)

    @property
    def width(self) -> int:
        """Return the number of observations that are listed for each data set."""
        return self.outcome.shape[1]

    @property
    def counts(self) -> ndarray:
        """Return the sample size of each data set."""
        if self.weights is None:
            return np.full(self.rows, float(self.width))
        return self.total(np.ones((1, 1)))

    @property
    def leaves(self) -> dict[Term, ndarray]:
        """Return the columns, as `formula.interpreter` takes them."""
        return {column(name): values for name, values in self.columns.items()}

    @cached_property
    def extremes(self) -> tuple[ndarray, ndarray]:
        """Return the least and the largest outcome of each data set."""
        return self.outcome.min(1), self.outcome.max(1)

    def __getitem__(self, rows: Any) -> "Observations":
        """Return the data sets at these positions."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Observations(columns, None if self.weights is None else self.weights[rows])

    def chunks(self, count: int) -> Iterator[slice]:
        """Return slices that cut `count` such data sets into about `CHUNK` observations each."""
        step = max(CHUNK // self.width, 1)
        return (slice(first, first + step) for first in range(0, count, step))

    def total(self, values: ndarray) -> ndarray:
        """Return each data set's weighted sum of `values`, which are data sets × observations × ...

        An observation of weight 0 adds nothing, even if it is infinite. A running sum is used with
        weights, so that the number of such observations cannot change the rounding.
        """
        if self.weights is None:
            return np.einsum("ij...->i...", np.ascontiguousarray(values))
        weights = self.weights.reshape(*self.weights.shape, *[1] * (values.ndim - 2))
        return np.where(weights > 0, weights * values, 0.0).cumsum(1)[:, -1]


def tallied(x: ndarray, weights: ndarray | None = None) -> Observations:
    """Return each data set's distinct values, with their counts.

    Weights of 0 pad the shorter ones.
    """
    ordered = np.sort(x, axis=1) if weights is None else x
    places = np.zeros(x.shape, int)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=places[:, 1:])
    width = places[:, -1].max() + 1
    places += width * np.arange(len(x))[:, None]
    values = np.repeat(ordered[:, -1], width)
    values[places] = ordered
    each = None if weights is None else weights.ravel()
    counts = np.bincount(places.ravel(), each, minlength=values.size).astype(float)
    return Observations.of(values.reshape(-1, width), counts.reshape(-1, width))
