"""`Optima` records where some local searches ended, and what kind of point each end is."""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from numpy import ndarray


class Status(IntEnum):
    """A status says how a fit ended. The first three give an estimate."""

    MAXIMUM = 0
    """The fit is a stationary point whose second derivatives show it to be a maximum."""
    KINK = 1
    """The fit is a maximum at which there are no second derivatives."""
    ON_BOUND = 2
    """The maximum is on a bound of the params, or where the support meets an observation."""
    AT_INFINITY = 3
    """The objective levels off as some params go to infinity or degenerate."""
    NOT_UNIQUE = 4
    UNBOUNDED = 5
    """The objective rises without limit, as it does at a pole of the density."""
    NOT_CONVERGED = 6
    LOST_IN_ROUNDING = 7
    NO_START = 8
    """The objective was not finite at any start."""
    UNDEFINED = 9
    """These data have no fit, for a reason of the model's own."""


@dataclass
class Optima:
    """These are the end points of some local searches. Each field has a row for each."""

    params: ndarray
    value: ndarray
    status: ndarray
    direction: ndarray
    """This is ±1 for a param that is on its upper or lower bound, or on its way there; else 0."""
    on_edge: ndarray
    """This marks params at a jump of the density at an observation, or between two jumps."""
    covariance: ndarray
    """This is the inverse of minus the Hessian, along the constraints, given held params."""
    plateau_start: ndarray
    """This is where the params were when the objective all but stopped rising."""

    @classmethod
    def unreached(cls, start: ndarray) -> "Optima":
        """Return optima that stand for no result yet, with a value of −∞."""
        count, k = start.shape
        return cls(
            start.copy(),
            np.full(count, -np.inf),
            np.full(count, Status.NO_START, np.int8),
            np.zeros((count, k), np.int8),
            np.zeros((count, k), bool),
            np.full((count, k, k), np.nan),
            start.copy(),
        )

    @classmethod
    def joined(cls, parts: list["Optima"]) -> "Optima":
        return cls(
            *(np.concatenate([getattr(p, each.name) for p in parts]) for each in fields(cls))
        )

    def __getitem__(self, rows: ndarray) -> "Optima":
        return Optima(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __setitem__(self, rows: ndarray, other: "Optima") -> None:
        for each in fields(self):
            getattr(self, each.name)[rows] = getattr(other, each.name)

    @property
    def is_estimate(self) -> ndarray:
        return self.status <= Status.ON_BOUND

    @property
    def is_supremum(self) -> ndarray:
        """Return whether the objective has a finite local supremum there, attained or not."""
        return self.status <= Status.NOT_UNIQUE
