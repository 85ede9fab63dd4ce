"""This module makes constraints that hold some functions of the params at given values."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import Constraints, ConstraintValues
from simstudy.likelihood.functions import ParamFunction
from simstudy.likelihood.space import Bounds


@dataclass(frozen=True)
class FunctionConstraints(Constraints):
    """These are the problem's constraints, with one more equation for each function.

    Each function must equal a further column of the point, which lets its value differ by data set.
    """

    functions: tuple[ParamFunction, ...] = ()

    def __bool__(self) -> bool:
        return True

    @property
    def linear(self) -> bool:
        return False

    def __call__(self, theta: ndarray, hessian: bool = False) -> ConstraintValues:
        (points, size), k, own = theta.shape, len(self.space.free), len(self.terms)
        count = own + len(self.functions)
        value, noise = np.empty((2, points, count))
        gradient = np.zeros((points, count, size))
        second = np.zeros((points, count, size, size)) if hessian else None
        if own:
            found = Constraints(self.space, self.terms)(theta[:, :k], hessian)
            value[:, :own], noise[:, :own], gradient[:, :own, :k] = found[:3]
            if second is not None:
                second[:, :own, :k, :k] = found.hessian
        for at, function in enumerate(self.functions):
            residual = _residual(function, theta[:, :k], theta[:, k + at], hessian)
            value[:, own + at], noise[:, own + at], gradient[:, own + at, :k] = residual[:3]
            if second is not None:
                second[:, own + at, :k, :k] = residual.hessian
        return ConstraintValues(value, noise, gradient, second)


def _residual(
    function: ParamFunction, theta: ndarray, wanted: ndarray, hessian: bool
) -> ConstraintValues:
    """Return how far a function is from the `wanted` values, on the working scale of its range.

    A product of powers is then linear on the params' working scales, so that few steps restore it.
    """
    value, gradient, *second = function.derivatives(theta, 2 if hessian else 1)
    size_of_terms = (
        np.abs(wanted) + np.abs(gradient * theta).sum(1) + function.cancelled_size(theta)
    )
    noise = function.precision * np.nan_to_num(size_of_terms, posinf=0)
    ends = Bounds(*map(np.array, function.range))
    if not ends.bounded:
        return ConstraintValues(value - wanted, noise, gradient, second[0] if hessian else None)
    below, above = 1 / (value - ends.lower), 1 / (ends.upper - value)
    slope, curvature = below + above, None
    if hessian:
        squares = gradient[:, :, None] * gradient[:, None]
        curvature = slope[:, None, None] * (second[0] + (above - below)[:, None, None] * squares)
    residual = np.log1p((value - wanted) / (wanted - ends.lower))
    residual -= np.log1p((wanted - value) / (ends.upper - wanted))
    return ConstraintValues(residual, noise * slope, gradient * slope[:, None], curvature)
