"""This module subtracts from the MLE its estimated first-order bias (Cox and Snell, 1968)."""

from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Estimate
from simstudy.formula.derivatives import derivatives
from simstudy.likelihood.densities import SymbolicDensity
from simstudy.likelihood.expectations import rules_near_data
from simstudy.likelihood.information import information
from simstudy.likelihood.observations import CHUNK, Observations
from simstudy.likelihood.optima import Status
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.result import FitResult, by_data_set

RULE_SIZES = (128, 512, 2048, 16384)  # each is tried on the data sets that the last did not serve
RULE_TOLERANCE = 1e-7  # of a rule's total probability


def corrected(fit: FitResult, bias: ndarray) -> Estimate:
    """Return the estimates less their `bias`.

    A limit, or a maximum on a bound, has no such bias and fails.
    """
    plain = fit.estimate(None)
    is_regular = fit.status == Status.MAXIMUM
    failures: dict[str, Any] = dict(plain.failures)
    for reason, mask in plain.warnings.items():
        failures[reason] = by_data_set(mask) & ~is_regular | by_data_set(
            failures.get(reason, False)
        )
    failures["the bias cannot be computed at this estimate"] = np.isnan(bias).any(1)
    value = np.where(is_regular[:, None], fit.params - bias, np.nan)
    outside = (value < fit.bounds.lower) | (value > fit.bounds.upper)
    warnings = {"the corrected estimate is outside the param's range": outside}
    warnings |= {reason: by_data_set(mask) & is_regular for reason, mask in plain.warnings.items()}
    return Estimate(value, failures=failures, warnings=warnings)


def first_order_bias(problem: Problem, fit: FitResult, observations: Observations) -> ndarray:
    """Return the bias at each data set's estimate, or NaN where no quadrature rule is accurate."""
    theta, sizes = fit.params, observations.counts[:, None]
    if not problem.constraints and _has_constant_hessian(problem):
        one = Observations.of(observations.outcome[:, :1])
        _, _, second, third = (each[:, 0] for each in problem.density.pointwise(one, theta, 3))
        inverse = kernels.linalg.inverses(np.ascontiguousarray(-second))
        return np.einsum("rij,rjkl,rkl->ri", inverse, third, inverse) / (2 * sizes)
    bias, rows = np.full(theta.shape, np.nan), np.flatnonzero(fit.status == Status.MAXIMUM)
    for count in RULE_SIZES:
        step, unserved = max(CHUNK // count // theta.shape[1], 1), [rows[:0]]
        for at in (rows[first : first + step] for first in range(0, rows.size, step)):
            rule = rules_near_data(problem.density, theta[at], observations[at], count)
            serves = np.abs(rule.counts - 1) < RULE_TOLERANCE
            if serves.any():
                bias[at[serves]] = information(problem, theta[at[serves]], rule[serves]).bias
            unserved.append(at[~serves])
        rows = np.concatenate(unserved)
    return bias / sizes


def _has_constant_hessian(problem: Problem) -> bool:
    """Return whether ℓ″ is free of x, as in a natural exponential family.

    Its expectation then needs no integral.
    """
    if not isinstance(problem.density, SymbolicDensity):
        return False
    found = derivatives(problem.density.term, problem.names, 2)
    return not any(term.varies for by, term in found.items() if len(by) == 2)
