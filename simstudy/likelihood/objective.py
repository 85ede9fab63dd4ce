"""This module says what an objective is: the function that the optimisers maximise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy import ndarray

ROUNDING = 2e-14  # of a sum, as a share of the size of its terms, with a wide margin
NEGLIGIBLE = 1e-3  # a difference in log-likelihood that no inference would notice


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds an objective's values, and perhaps its derivatives, at some points.

    Differences in `value` below `noise` are rounding.

    `packed` has a row for each point: the value and the noise, and then, if there are derivatives
    by `k` params, the gradient and the Hessian.
    """

    packed: ndarray
    k: int = 0

    @classmethod
    def of(cls, value: ndarray, noise: ndarray, *derivatives: ndarray) -> "Evaluation":
        flat = [each.reshape(len(value), -1) for each in derivatives]
        return cls(np.column_stack([value, noise, *flat]), flat[0].shape[1] if flat else 0)

    @property
    def value(self) -> ndarray:
        return self.packed[:, 0]

    @property
    def noise(self) -> ndarray:
        return self.packed[:, 1]

    @property
    def gradient(self) -> ndarray:
        return self.packed[:, 2 : 2 + self.k]

    @property
    def hessian(self) -> ndarray:
        return self.packed[:, 2 + self.k :].reshape(-1, self.k, self.k)

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(self.packed + other.packed, self.k)


Objective = Callable[[ndarray, ndarray, int], Evaluation]
"""An objective maps (theta, rows, order) to its value at each point, on that point's data set.

The order is 2 for a gradient and a Hessian too, or 0. A value of NaN counts as −∞.
"""


def objective_values(objective: Objective, theta: ndarray, rows: ndarray) -> ndarray:
    """Return the objective's values, with −∞ in place of NaN."""
    values = objective(theta, rows, 0).value
    return np.where(np.isnan(values), -np.inf, values)


def tensors(found: Mapping[tuple[int, ...], Any], shape: Sequence[int], k: int) -> list[ndarray]:
    """Return one symmetric array for each order of derivative, with the axes `shape` in front.

    Each key of `found` has the positions of the params that its derivative is taken by.
    """
    arrays = [np.empty((*[k] * order, *shape)) for order in range(max(map(len, found)) + 1)]
    for by, value in found.items():
        for place in set(permutations(by)):
            arrays[len(by)][place] = value
    return [a.transpose(*range(order, a.ndim), *range(order)) for order, a in enumerate(arrays)]
