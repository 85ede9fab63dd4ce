"""This module finds the theory of a function of an estimate, by the delta method.

For estimates with first-order bias b and covariance V, g of them has the variance ∇gᵀ·V·∇g and the
bias ∇gᵀ·b + tr(∇²g·V) / 2.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Theory
from simstudy.likelihood.functions import ParamFunction

OF_INTERVALS = ("coverage", "interval_width", "bias_eliminated_coverage", "rejection")
ROUNDING = 1e-7  # a bias below this share of the variance of one observation's influence is 0
ATTAINS_BOUND = 1e-6  # the relative difference within which a variance equals its bound


@np.errstate(all="ignore")
def theory_of_functions(
    functions: Sequence[ParamFunction | None],
    truth: ndarray,
    own: Theory,
    limits: Theory,
    keeps_intervals: bool,
) -> Theory:
    """Return the theory with an entry for each function. None stands for a target without any.

    `own` is the theory of the estimator's own columns, whose true values are `truth`. `limits` has
    their large-sample theory, with a bound for each.
    """
    exact: dict[str, ndarray] = {}
    asymptotic: dict[str, ndarray] = {}
    bounds = np.full(len(functions), np.nan)

    def enter(found: dict[str, ndarray], at: int, values: Mapping[str, float]) -> None:
        for measure, value in values.items():
            found.setdefault(measure, np.full(len(functions), np.nan))[at] = value

    for at, function in enumerate(functions):
        if function is None:
            continue
        if (j := function.position) is None:
            stated, bounds[at] = _by_delta_method(function, truth, limits)
            enter(asymptotic, at, stated)
            continue
        for found, theirs in ((exact, own.exact), (asymptotic, own.asymptotic)):
            kept = [m for m in theirs if keeps_intervals or m not in OF_INTERVALS]
            enter(found, at, {measure: _entries(theirs[measure], truth)[j] for measure in kept})
        bounds[at] = _entries(limits.bound if own.bound is None else own.bound, truth)[j]
    return Theory(exact, asymptotic, bounds)


def _entries(values: Any, truth: ndarray) -> ndarray:
    return np.broadcast_to(np.array(math.nan if values is None else values, float), truth.shape)


def _by_delta_method(
    function: ParamFunction, truth: ndarray, limits: Theory
) -> tuple[dict[str, float], float]:
    """Return the large-sample theory of one function, and its Cramér–Rao bound."""
    used = function.used
    if not (function.is_smooth and np.isfinite(truth[used]).all()):
        return {}, math.nan
    _, gradient, hessian = (each[0] for each in function.derivatives(truth[None], 2))
    gradient, hessian = gradient[used], hessian[np.ix_(used, used)]
    least = np.full((len(used), len(used)), np.nan)
    if limits.covariance is not None:
        least = limits.covariance[np.ix_(used, used)]
    elif len(used) == 1:
        least[0] = _entries(limits.bound, truth)[used]
    variances = _entries(limits.asymptotic.get("variance"), truth)[used]
    # An estimator whose variances attain the bound has its covariances too.
    covariance = (
        least if np.allclose(variances, least.diagonal(), ATTAINS_BOUND, 0) else least * np.nan
    )
    if len(used) == 1:
        covariance = variances[None]
    biases = _entries(limits.asymptotic.get("bias"), truth)[used]
    parts = np.append(gradient * biases, hessian * covariance / 2)
    bias = 0.0 if abs(parts.sum()) <= ROUNDING * np.abs(parts).sum() else parts.sum()
    stated = {"bias": bias}
    # Where the function has no slope, its variance is of a higher order than these terms.
    if (variance := gradient @ covariance @ gradient) > 0:
        stated["variance"] = variance
    return stated, gradient @ least @ gradient
