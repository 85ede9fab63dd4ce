"""This module computes Wald, likelihood-ratio and score tests of functions of the params.

Each statistic is chi-squared in large samples, with a degree of freedom for each independent
equation. With one equation, its signed root is standard normal.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.formula.derivatives import derivatives
from simstudy.formula.equations import solved
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Ranges
from simstudy.formula.terms import column, number, ordered, param
from simstudy.likelihood.common_nodes import expected_information, has_common_nodes
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.covariance import inverse_information
from simstudy.likelihood.densities import SymbolicDensity
from simstudy.likelihood.functions import ParamFunction, SymbolicFunction, delta_method
from simstudy.likelihood.optima import Optima
from simstudy.likelihood.restricted import Restriction
from simstudy.likelihood.surface import Surface

SINGULAR = 1e-10  # an eigenvalue of a correlation matrix that is only rounding
RANK_TOLERANCE = 1e-7  # a smaller singular value shows that an equation repeats the others


class Statistic(NamedTuple):
    """This holds each data set's chi-squared statistic, and its estimate's side of the null."""

    value: ndarray
    sign: ndarray

    def p_value(self, degrees_of_freedom: int, alternative: str) -> ndarray:
        """Return the p-values. One-sided ones come from the signed root of the statistic."""
        if degrees_of_freedom > 1:
            return scipy.special.chdtrc(degrees_of_freedom, self.value)
        root = np.sqrt(self.value)
        if alternative == "two_sided":
            return 2 * scipy.special.ndtr(-root)
        return scipy.special.ndtr(root * self.sign * (1 if alternative == "less" else -1))


@dataclass(frozen=True)
class Hypothesis:
    """A hypothesis says that each of the `functions` equals its entry of `values`."""

    functions: tuple[ParamFunction, ...]
    values: tuple[float, ...]

    def degrees_of_freedom(self, constraints: Constraints) -> int:
        """Count the equations that are independent of each other and of the `constraints`."""
        bounds = constraints.space.bounds()
        # The rank is taken at a point with no symmetry, where no gradient vanishes by accident.
        irregular = np.sin(np.arange(1, bounds.lower.shape[1] + 1))[None] / 2
        theta = bounds.moved(bounds.inside(np.ones(bounds.lower.shape), 1.0), irregular)
        own = np.vstack([each.derivatives(theta, 1)[1] for each in self.functions])
        if not np.isfinite(own).all():
            return len(self.functions)
        given = constraints(theta).gradient[0] if constraints else own[:0]
        return _rank(np.vstack([own, given])) - _rank(given)

    def wald(self, theta: ndarray, covariance: ndarray, degrees_of_freedom: int) -> Statistic:
        """Return the Wald statistic gᵀ·(G·V·Gᵀ)⁻¹·g.

        Here g is the functions less their values, G their gradients, and V the `covariance`.
        """
        levels, gradients = (
            np.stack(each, 1)
            for each in zip(*(f.derivatives(theta, 1) for f in self.functions), strict=True)
        )
        variances = delta_method(gradients, covariance)
        errors = np.sqrt(variances.diagonal(0, 1, 2))
        standardised = (levels - self.values) / errors
        correlations = variances / errors[:, None] / errors[..., None]
        usable = np.isfinite(standardised).all(1) & np.isfinite(correlations).all((1, 2))
        sizes, axes = np.linalg.eigh(np.where(usable[:, None, None], correlations, 0))
        sizes, axes = sizes[:, -degrees_of_freedom:], axes[..., -degrees_of_freedom:]
        value = (np.einsum("rm,rmd->rd", standardised, axes) ** 2 / sizes).sum(1)
        value[~(sizes[:, 0] > SINGULAR)] = np.nan
        return Statistic(value, np.sign(standardised[:, 0]))


def _rank(gradients: ndarray) -> int:
    """Return how many of the gradients are linearly independent, whatever their lengths."""
    lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
    if not lengths.any():
        return 0
    return int(np.linalg.matrix_rank(gradients / np.where(lengths > 0, lengths, 1), RANK_TOLERANCE))


def _simplified(function: ParamFunction, value: float) -> tuple[ParamFunction, float]:
    """Rewrite an equation such as exp(a + b) == 2 as a + b == log(2), where that can be done.

    Holding a param, or a linear function of several, is quicker and safer than following a curve.
    """
    outer, inner = function.composition or (None, function)
    if not isinstance(outer, SymbolicFunction):
        return function, value
    unknown = param(outer.space.free[outer.used[0]])
    solution = solved(outer.term, number(value), unknown, Ranges(outer.space.ranges))
    if solution is None or not np.isfinite(root := interpret([solution], {})[0]):
        return function, value
    point = np.full((1, len(outer.space.free)), root)
    return (inner, float(root)) if np.isclose(outer(point)[0], value) else (function, value)


class NullFit:
    """These are the fits under a hypothesis, which the likelihood-ratio and score tests share."""

    def __init__(self, surface: Surface, hypothesis: Hypothesis) -> None:
        simplest = map(_simplified, hypothesis.functions, hypothesis.values)
        functions, values = zip(*simplest, strict=True)
        self.surface, self.restriction = surface, Restriction(surface, functions)
        wanted = np.tile(values, (len(surface.supremum), 1))
        self.fit: Optima = self.restriction.reach(surface.every, wanted)
        self.first = hypothesis.functions[0].in_coordinates(surface.working.coordinates)
        self.null_value = hypothesis.values[0]

    @cached_property
    def sign(self) -> ndarray:
        """Return the side of its null value on which the first function's estimate lies."""
        return np.sign(self.first(self.surface.peak) - self.null_value)

    def likelihood_ratio(self) -> Statistic:
        """Return twice the log-likelihood that is lost by imposing the hypothesis."""
        return Statistic(2 * np.maximum(self.surface.supremum - self.fit.value, 0), self.sign)

    def score(self) -> Statistic:
        """Return the score statistic Uᵀ·I⁻¹·U, at the fit under the hypothesis.

        Here U is the score, and I the information.
        """
        surface, fit, restriction = self.surface, self.fit, self.restriction
        here = surface.objective(fit.params, surface.every, 2)
        pinned, score = fit.direction != 0, here.gradient
        if restriction.only_holds and not surface.working.constraints:
            score = np.where(restriction.held, score, 0.0)  # even at a kink of another param
        score = np.where(pinned, 0.0, score)
        information = self._information(fit.params, -here.hessian)
        inverse = inverse_information(information, surface.working.constraints, fit.params, pinned)
        step = np.einsum("rkl,rl->rk", inverse, score)
        value = np.einsum("rk,rk->r", score, step)
        # A hypothesis that the data rule out has a value of −∞, and so a statistic of +∞.
        value = np.where(fit.is_supremum, np.maximum(value, 0), -fit.value)
        gradient = self.first.derivatives(fit.params, 1)[1]
        sign = np.sign(np.einsum("rk,rk->r", gradient, step))
        return Statistic(value, np.where(fit.is_supremum, sign, self.sign))

    def _information(self, theta: ndarray, observed: ndarray) -> ndarray:
        """Return the expected information where it is known, and else the observed."""
        surface, density = self.surface, self.surface.working.density
        if surface.expected_information:
            return surface.expected_information(theta)
        if (given := density.expected_information(surface.observations, theta)) is not None:
            return given
        if not (isinstance(density, SymbolicDensity) and has_common_nodes(density)):
            return observed
        if not surface.problem.has_kinks and _is_hessian_free_of_data(density):
            return observed
        expected = expected_information(density, surface.observations, theta)
        expected = expected * surface.observations.counts[:, None, None]
        return np.where(np.isnan(expected), observed, expected)


@cache
def _is_hessian_free_of_data(density: SymbolicDensity) -> bool:
    """Return whether the observed information equals the expected, whatever the outcomes.

    It does in a natural exponential family.
    """
    found = derivatives(density.term, density.space.free, 2)
    second = [term for by, term in found.items() if len(by) == 2]
    return column(density.likelihood.columns[-1][0]) not in ordered(second)
