"""A model's log-density as the fitter uses it: per observation, or summed over a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.likelihood.calculus import KINKS, derivatives, totals
from simstudy.likelihood.objective import ROUNDING, Objective, Point, Sample, Summed, tensors
from simstudy.likelihood.program import Program, summed
from simstudy.likelihood.space import Shapes, Space, space_of
from simstudy.likelihood.terms import Term, X, named, number, ordered, single, variables
from simstudy.model import Likelihood, Model, Params


@dataclass(frozen=True)
class Density:
    """A log-density over a `space` of params. `theta` is always rows × free params.

    It has derivatives up to `order`. If it is `kinked` they mislead at some points, and if it is
    `opaque` nothing is known of that. `locations` are the free params that shift the data.
    """

    likelihood: Likelihood
    space: Space

    order = 2
    opaque = False
    noise = ROUNDING

    @property
    def kinked(self) -> bool:
        return False

    @property
    def locations(self) -> list[int]:
        return []

    def pointwise(self, x: ndarray, theta: ndarray, order: int) -> list[ndarray]:
        """Its value at x (rows × m) and its derivatives up to `order`, the params' axes last."""
        raise NotImplementedError

    def curvature(self, x: ndarray, theta: ndarray, j: int) -> ndarray:
        """Its second derivative by one param."""
        return self.pointwise(x, theta, 2)[2][..., j, j]

    def support(self, theta: ndarray) -> ndarray:
        """The least and the largest possible observation, rows × 2."""
        return np.tile(np.array(self.likelihood.support, float), (len(theta), 1))

    def nodes(self, theta: ndarray) -> Sample | None:
        """A rule for expectations at one row of params, if it has one of its own."""
        return None

    def objective(self, sample: Sample) -> Objective:
        def total(theta: ndarray, rows: ndarray, order: int) -> Point:
            pieces = []
            for chunk in sample.chunks(len(rows)):
                part = sample[rows[chunk]]
                value, *slopes = self.pointwise(part.x, theta[chunk], order)
                noise = np.abs(value) * (self.noise if order else ROUNDING)
                pieces.append([summed(each, part.weights) for each in (value, noise, *slopes)])
            return Point(*map(np.concatenate, zip(*pieces, strict=True)))

        return total

    def at(self, x: ndarray, theta: ndarray) -> ndarray:
        """The log-density of a vector at one row of params; −∞ for what cannot occur."""
        with np.errstate(all="ignore"):
            low, high = self.support(theta)[0]
            possible = (x >= low) & (x <= high) & np.isfinite(x)
            possible &= x == np.floor(x) if self.likelihood.discrete else True
            found = np.full(x.shape, -np.inf)
            found[possible] = self.pointwise(x[possible][None], theta, 0)[0][0]
        return found


@dataclass(frozen=True)
class Written(Density):
    """A log-density that is a formula, with exact derivatives."""

    order = 3

    @property
    def term(self) -> Term:
        return _term(self.likelihood.log_density, self.space.shapes)

    @property
    def ends(self) -> list[Term]:
        return [
            _term(end, self.space.shapes) if isinstance(end, str) else number(end)
            for end in self.likelihood.support
        ]

    @cached_property
    def kinked(self) -> bool:
        moving = [t for t in ordered([self.term]) if not t.inputs.isdisjoint(self.space.free)]
        return any(term.op in KINKS for term in moving)

    @cached_property
    def locations(self) -> list[int]:
        shifts = [t.args for t in ordered([self.term]) if t.op == "-" and X in t.args]
        found = {arg.label for args in shifts for arg in args}
        return [at for at, name in enumerate(self.space.free) if name in found]

    def inputs(self, theta: ndarray) -> dict[Term, Any]:
        return {named(name): value for name, value in self.space.values(theta).items()}

    def pointwise(self, x: ndarray, theta: ndarray, order: int) -> list[ndarray]:
        wanted, program = _compiled(self.term, self.space.free, order)
        given = self.inputs(theta) | {X: x}
        found = program(given)
        if any(np.isnan(value).any() for value in found.values()):
            found = program(given, careful=True)
        shape = (max(len(x), len(theta)), x.shape[1])
        return tensors({by: found[term] for by, term in wanted.items()}, shape, theta.shape[1])

    def curvature(self, x: ndarray, theta: ndarray, j: int) -> ndarray:
        term = _compiled(self.term, self.space.free, 2)[0][j, j]
        return np.broadcast_to(Program([term])(self.inputs(theta) | {X: x})[term], x.shape)

    def support(self, theta: ndarray) -> ndarray:
        found = Program(self.ends)(self.inputs(theta))
        return np.hstack([np.broadcast_to(found[end], (len(theta), 1)) for end in self.ends])

    def objective(self, sample: Sample) -> Objective:
        total = Summed(totals(self.term), self.space, sample)
        if all(end.inputs.isdisjoint(self.space.free) for end in self.ends):
            return total
        least, most = sample.x.min(1), sample.x.max(1)

        def within_support(theta: ndarray, rows: ndarray, order: int) -> Point:
            point, (low, high) = total(theta, rows, order), self.support(theta).T
            point.value[~((low <= least[rows]) & (most[rows] <= high))] = -np.inf
            return point

        return within_support


@cache
def _term(text: str, shapes: Shapes) -> Term:
    return single(text, {**variables(shapes), "x": X})


@cache
def _compiled(
    term: Term, free: tuple[str, ...], order: int
) -> tuple[dict[tuple[int, ...], Term], Program]:
    wanted = derivatives(term, free, order)
    return wanted, Program(wanted.values())


@dataclass(frozen=True)
class Extended(Likelihood):
    """A likelihood with more to say. With a `density` of its own, `log_density` only describes it.

    Its params always meet its `constraints`. `more_starts` are for a likelihood of several hills.
    """

    density: Callable[[Likelihood, Space], Density] = Written


def extended(model: Model) -> Extended:
    assert model.likelihood is not None
    own = model.likelihood
    return own if isinstance(own, Extended) else Extended(**vars(own))


def density_of(model: Model, space: Space) -> Density:
    likelihood = extended(model)
    if likelihood.black_box:
        from simstudy.likelihood.differences import BlackBox

        return BlackBox(likelihood, space)
    return likelihood.density(likelihood, space)


def log_density(model: Model, params: Params, x: Any) -> ndarray:
    """Of each value in the vector `x`, for any model that has a likelihood."""
    space = space_of(model, params)
    return density_of(model, space).at(np.asarray(x, float), space.point(params))
