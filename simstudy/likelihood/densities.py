"""A model's log-density as the fitter uses it: for each observation, or summed over a data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Likelihood, Model, Params
from simstudy.formula.derivatives import derivatives, times, total, totals
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import ONE, Term, apply, column, number, param, rebuilt, substituted
from simstudy.formula.translation import Shapes, single_term, variables
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.compiled_sums import compiled_sums
from simstudy.likelihood.differences import central_differences
from simstudy.likelihood.objective import (
    ROUNDING,
    Evaluation,
    Objective,
    tensors,
)
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.space import Space, space_of
from simstudy.likelihood.tables import TableLikelihood


@dataclass(frozen=True)
class Density:
    """A density is a log-density over a `space` of params, with derivatives up to `order`.

    A subclass gives `pointwise`. `substitution` has the model's params as terms in those of the
    space, where `likelihood.coordinates` has replaced some of them.
    """

    likelihood: Likelihood
    space: Space
    substitution: tuple[tuple[Term, Term], ...] = ()

    order = 2
    derivative_noise = ROUNDING
    """This is the relative error of the sums from which the derivatives come."""

    def pointwise(self, observations: Observations, theta: ndarray, order: int) -> list[ndarray]:
        """Return each observation's log-density and its derivatives up to `order`.

        Each array is data sets × observations, with one more axis of params for each order.
        """
        raise NotImplementedError

    @property
    def formula(self) -> Term | None:
        """Return the log-density as it was written, if it has a formula."""
        return None

    @cached_property
    def ends(self) -> list[Term]:
        """Return the least and the largest possible outcome."""
        return [
            substituted(_translated(end, self.space.shapes, ()), dict(self.substitution))
            if isinstance(end, str)
            else number(end)
            for end in self.likelihood.support
        ]

    @cached_property
    def inequalities(self) -> list[Term]:
        """Return terms in the params and the data that must not be negative in any observation."""
        return []

    @property
    def has_moving_support(self) -> bool:
        moving = any(not end.params.isdisjoint(self.space.free) for end in self.ends)
        return moving and not self.likelihood.circular

    def support(self, theta: ndarray) -> ndarray:
        """Return the values of the `ends`, points × 2."""
        found = interpret(self.ends, self.space.leaves(theta))
        return np.hstack([np.broadcast_to(end, (len(theta), 1)) for end in found])

    @cached_property
    def fixed_support(self) -> tuple[float, float]:
        """Return the least and the largest outcome. Ignore an end that a free param moves."""
        low, high = self.support(np.zeros((1, len(self.space.free))))[0]
        return low, high

    def model_params(self, theta: ndarray) -> dict[str, Any]:
        """Return the model's own params by name, each a number or a column."""
        replaced = interpret([term for _, term in self.substitution], self.space.leaves(theta))
        names = [each.label for each, _ in self.substitution]
        values = self.space.values(theta) | dict(zip(names, replaced, strict=True))
        return {name: value for name, value in values.items() if not name.startswith("`")}

    def nodes(self, theta: ndarray) -> Observations | None:
        """Return the density's own quadrature rule at one row of params, or None if it has none."""
        return None

    def expected_information(self, observations: Observations, theta: ndarray) -> ndarray | None:
        """Return each data set's expected information, or None if it has no formula."""
        return None

    def objective(self, observations: Observations) -> Objective:
        """Return the log-likelihood, whether or not the observations lie within the support."""

        def log_likelihood(theta: ndarray, rows: ndarray, order: int) -> Evaluation:
            pieces = []
            for chunk in observations.chunks(len(rows)):
                part = observations[rows[chunk]]
                value, *slopes = self.pointwise(part, theta[chunk], order)
                noise = np.abs(value) * (self.derivative_noise if order else ROUNDING)
                pieces.append([part.total(each) for each in (value, noise, *slopes)])
            return Evaluation.of(*map(np.concatenate, zip(*pieces, strict=True)))

        return log_likelihood

    def score_products(self, observations: Observations, theta: ndarray) -> ndarray:
        """Return the sum over each data set of the outer product of its observations' scores."""
        pieces = []
        for chunk in observations.chunks(len(theta)):
            scores = self.pointwise(observations[chunk], theta[chunk], 1)[1]
            pieces.append(observations[chunk].total(scores[..., None] * scores[..., None, :]))
        return np.concatenate(pieces)

    def at(self, x: ndarray, theta: ndarray) -> ndarray:
        """Return the log-density of a vector at one row of params; −∞ for what cannot occur."""
        with np.errstate(all="ignore"):
            low, high = (-np.inf, np.inf) if self.likelihood.circular else self.support(theta)[0]
            possible = (x >= low) & (x <= high) & np.isfinite(x)
            if self.likelihood.discrete:
                possible &= x == np.floor(x)
            found = np.full(x.shape, -np.inf)
            found[possible] = self.pointwise(Observations.of(x[possible][None]), theta, 0)[0][0]
        return np.where(np.isnan(found), -np.inf, found)

    def reparametrized(self, space: Space, substitution: dict[Term, Term]) -> "Density":
        return replace(self, space=space, substitution=tuple(substitution.items()))


@dataclass(frozen=True)
class SymbolicDensity(Density):
    """This log-density is a formula. Its derivatives are exact, and its sums are compiled."""

    stable_term: Term | None = None
    """`reparametrized` sets it, since a formula is best rewritten in the model's own params."""

    order = 3

    @cached_property
    def formula(self) -> Term:
        written = _translated(
            self.likelihood.log_density, self.space.shapes, self.likelihood.columns
        )
        return substituted(written, dict(self.substitution))

    @cached_property
    def term(self) -> Term:
        """Return the formula in the form in which it is computed."""
        if self.stable_term is not None:
            return self.stable_term
        ranges = self.space.ranges
        low, high = (Ranges(ranges)[end] for end in self.ends)
        if not self.likelihood.circular:
            ranges[column(self.likelihood.columns[-1][0])] = (low[0], high[1])
        return _rewritten(self.formula, tuple(ranges.items()))

    def reparametrized(self, space: Space, substitution: dict[Term, Term]) -> Density:
        term = substituted(self.term, substitution)
        return SymbolicDensity(self.likelihood, space, tuple(substitution.items()), term)

    def pointwise(self, observations: Observations, theta: ndarray, order: int) -> list[ndarray]:
        wanted = _derivatives(self.term, self.space.free, order)
        found = interpret(wanted.values(), self.space.leaves(theta) | observations.leaves)
        shape = (max(observations.rows, len(theta)), observations.width)
        return tensors(dict(zip(wanted, found, strict=True)), shape, theta.shape[1])

    @cached_property
    def summed_parts(self) -> list[Term]:
        """The terms that add up to a data set's log-likelihood."""
        ones = tuple(name for name, value in self.space.known if value == 1)
        return _totals(_with_ones(self.term, ones))

    def objective(self, observations: Observations) -> Objective:
        known = dict(self.space.known)
        return CompiledObjective(self.summed_parts, self.space.free, known, observations)

    def score_products(self, observations: Observations, theta: ndarray) -> ndarray:
        free = self.space.free
        products = _score_products(self.term, free)
        sums = compiled_sums(products, free, dict(self.space.known), observations)
        return sums(theta, np.arange(len(theta))).reshape(-1, len(free), len(free))


@dataclass(frozen=True)
class NumericalLikelihood(Likelihood):
    """This likelihood brings a `Density` of its own. Its `log_density` only describes it."""

    density: Callable[[Likelihood, Space], Density] = Density


@cache
def _translated(text: str, shapes: Shapes, columns: Shapes) -> Term:
    return single_term(text, variables(shapes, param) | variables(columns, column))


@cache
def _rewritten(term: Term, ranges: tuple[Any, ...]) -> Term:
    return rewritten(term, Ranges(dict(ranges)))


@cache
def _with_ones(term: Term, names: tuple[str, ...]) -> Term:
    """Return the term with these params set to 1.

    A shape of 1 turns a power of the data into the data, which saves an exp and a log.
    """

    def build(op: str, *args: Term) -> Term:
        if op == "exp" and args[0].op == "log" and args[0].args[0].op == "column":
            return args[0].args[0]
        return apply(op, *args)

    return rebuilt([term], build, dict.fromkeys(map(param, names), ONE))[0] if names else term


@cache
def _score_products(term: Term, free: tuple[str, ...]) -> tuple[Term, ...]:
    _, *scores = _derivatives(term, free, 1).values()
    return tuple(total(times(a, b)) for a, b in product(scores, scores))


_derivatives = cache(derivatives)
_totals = cache(totals)


def density_of(likelihood: Likelihood, space: Space) -> Density:
    """Return the kind of `Density` that computes this likelihood."""
    if isinstance(likelihood, NumericalLikelihood | TableLikelihood):
        return likelihood.density(likelihood, space)
    return (BlackBoxDensity if likelihood.black_box else SymbolicDensity)(likelihood, space)


def log_density(model: Model, params: Params, x: Any) -> ndarray:
    """Return the log-density of each value in the vector `x`, for any model that has a
    likelihood.
    """
    assert model.likelihood
    space = space_of(model, params)
    return density_of(model.likelihood, space).at(np.asarray(x, float), space.point(params))


@dataclass(frozen=True)
class BlackBoxDensity(Density):
    """This log-density is known only by its values, and is differentiated numerically."""

    derivative_noise = 2e-8  # the rounding in a second difference

    def pointwise(self, observations: Observations, theta: ndarray, order: int) -> list[ndarray]:
        def values(x: ndarray, points: ndarray) -> ndarray:
            assert self.likelihood.black_box
            found = self.likelihood.black_box(x, self.model_params(points))
            return np.broadcast_to(found, (max(len(x), len(points)), x.shape[1]))

        if order == 0:
            return [values(observations.outcome, theta)]
        units = self._units(observations, theta)
        return central_differences(values, observations.outcome, theta, units, order)

    def _units(self, observations: Observations, theta: ndarray) -> ndarray:
        """Return a guess at the change in each param that would change the density markedly.

        A location or an end of the support is in the data's units. On the way to a limit, the
        scale can be far less than the data's spread.
        """
        spread = self.model_params(theta).get("scale", 1.0)
        if observations.weights is None:
            spread = np.maximum(spread, observations.outcome.std(1, keepdims=True))
        is_place = [name == "loc" or name.startswith("`") for name in self.space.free]
        unbounded, bounds = np.where(is_place, spread, np.abs(theta).clip(1)), self.space.bounds()
        return np.where(bounds.bounded, bounds.slopes(theta), unbounded)
