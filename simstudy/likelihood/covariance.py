"""This module gives the covariance of the MLE, by whatever route the fit was found."""

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.constraints import Constraints, tangent
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.result import FitResult


def inverse_information(
    information: ndarray, constraints: Constraints, theta: ndarray, pinned: ndarray
) -> ndarray:
    """Return the inverse information along the constraints, with `pinned` params known.

    It is NaN where the information is not positive definite.
    """
    if not (constraints or pinned.any()):
        return kernels.linalg.inverses(np.ascontiguousarray(information))
    scale = np.where(pinned, 0.0, np.abs(information.diagonal(0, 1, 2)) ** -0.5)
    scale[np.isinf(scale)] = 1
    units, identity = scale[:, :, None] * scale[:, None], np.eye(theta.shape[1])
    along = identity * ~pinned[:, None]
    if constraints:
        along = along @ tangent(constraints(theta).gradient * scale[:, None])
    scaled = along @ np.where(units == 0, 0.0, information * units) @ along + identity - along
    return along @ kernels.linalg.inverses(np.ascontiguousarray(scaled)) @ along * units


def covariance_of(fit: FitResult, problem: Problem) -> ndarray:
    """Return the model-based covariance of a fit. A param on a bound has no variance."""
    if fit.known_covariance is not None:
        return fit.known_covariance
    if problem.has_kinks or problem.density.has_moving_support:
        # There is no Hessian. In each closed form of this kind, the estimate at the kink or at the
        # end of the support is independent of the others in large samples.
        assert fit.standard_errors is not None
        variances = np.broadcast_to(fit.standard_errors, fit.params.shape) ** 2
        # An end converges faster than a param that has a standard error, so beside one it counts as
        # known. Where there are only ends, as in a uniform, there is no covariance.
        has_errors = ~np.isnan(variances).all(1, keepdims=True)
        variances = np.where(has_errors, np.nan_to_num(variances), np.nan)
        return variances[:, None] * np.eye(len(fit.names))
    pinned = (
        np.zeros(fit.params.shape, bool)
        if fit.bound_directions is None
        else fit.bound_directions != 0
    )
    return inverse_information(fit.information, problem.constraints, fit.params, pinned)
