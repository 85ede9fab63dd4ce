"""Coordinates in which each place where the likelihood breaks is a param of its own.

An end of the support, such as loc + scale, becomes a param that the extreme observation bounds. A
kink of the density becomes a param that can be held at each observation in turn. Between those
places the likelihood is smooth, and Newton's method serves.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.formula.derivatives import COMPARISONS, derivative
from simstudy.formula.equations import solved, solved_if_linear
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Range, Ranges
from simstudy.formula.terms import (
    ZERO,
    Term,
    apply,
    constant_in,
    number,
    ordered,
    param,
    substituted,
)
from simstudy.likelihood.densities import Density
from simstudy.likelihood.space import Space

EXTREME = param("`extreme`")


@dataclass(frozen=True)
class Kink:
    """The density breaks where the coordinate at `position` equals `data`, such as x or log x."""

    position: int
    data: Term
    can_jump: bool
    is_threshold: bool
    """This is True if the density is level between observations, as at a change point."""


@dataclass(frozen=True)
class TiedEnd:
    """A tied end is an end of the support that one coordinate decides without being that end.

    In [θ, 2θ] the upper end is tied to the lower. It meets the `EXTREME` observation where the
    coordinate at `position` equals `limit`, which bounds the coordinate from above or from below.
    The limit is NaN where that end cannot meet the observation.
    """

    position: int
    limit: Term
    is_upper_bound: bool


@dataclass
class Coordinates:
    """This is a change of variables from the model's params to the coordinates of the search.

    A new coordinate takes the position of the model's param that it replaces.
    """

    model_space: Space
    space: Space
    replaced: dict[Term, Term] = field(default_factory=dict)
    """This maps each param that is gone to its term in the coordinates."""
    added: dict[int, Term] = field(default_factory=dict)
    """This maps the position of each new coordinate to its term in the model's params."""
    edges: list[int | None] = field(default_factory=list)
    """These are the positions of the support's lower and upper end, where they are coordinates."""
    tied_ends: dict[int, TiedEnd] = field(default_factory=dict)
    """These ends follow a coordinate. The key is 0 for the lower end, and 1 for the upper."""
    ratios: dict[int, tuple[str, str]] = field(default_factory=dict)
    """These coordinates are a param over its limit in `Likelihood.size_limits`."""
    kinks: list[Kink] = field(default_factory=list)
    has_other_kinks: bool = False
    """This says whether the objective has kinks that no coordinate stands for."""

    def from_model(self, theta: ndarray) -> ndarray:
        return _with_columns(theta, self.added, self.model_space)

    def to_model(self, points: ndarray) -> ndarray:
        return _with_columns(points, self.replaced_by_position, self.space)

    @property
    def replaced_by_position(self) -> dict[int, Term]:
        return {self.model_space.free.index(p.label): term for p, term in self.replaced.items()}

    def jacobian(self, points: ndarray) -> ndarray:
        """Return the derivatives of the model's params, points × params × coordinates."""
        found = np.tile(np.eye(points.shape[1]), (len(points), 1, 1))
        for j, term in self.replaced_by_position.items():
            slopes = {at: derivative(term, param(name)) for at, name in enumerate(self.space.free)}
            found[:, j] = _with_columns(points, slopes, self.space)
        return found

    def make_coordinate(self, place: Term, name: str, is_end: bool = False) -> int | None:
        """Replace a param so that `place`, a term in the model's params, is a coordinate.

        Returns its position, or None if no param can be solved for. Params without bounds are
        replaced first, since a replaced param's bounds are no longer those of a coordinate.

        If the place `is_end` of the support, the param may occur in it twice, as h does in m + h
        once m − h is a coordinate.
        """
        current, free = substituted(place, self.replaced), self.space.free
        if current.op == "param":
            return free.index(current.label)
        model_ranges = self.model_space.ranges
        replaced_ranges = {term: model_ranges[gone] for gone, term in self.replaced.items()}
        ranges = Ranges(self.space.ranges | replaced_ranges)
        divisors = [term.args[1] for term in ordered([current]) if term.op == "/"]
        if not all(map(ranges.has_one_sign, divisors)):
            return None
        taken = {*self.added, *self.edges, *(kink.position for kink in self.kinks)}
        bounded = self.space.bounds().bounded[0]
        positions = sorted(set(range(len(free))) - taken, key=lambda at: (bounded[at], at))
        for solve, j in product([solved, solved_if_linear] if is_end else [solved], positions):
            if solution := solve(current, param(name), param(free[j]), ranges):
                change = {param(free[j]): solution}
                self.replaced = {
                    k: substituted(v, change) for k, v in self.replaced.items()
                } | change
                self.added[j] = place
                self.set_coordinate(j, name, *Ranges(model_ranges)[place])
                return j
        return None

    def make_ratio(self, name: str, limit: str) -> None:
        """Replace a free param by its ratio to its limit, which lies between −1 and 1."""
        j, ratio = self.space.free.index(name), f"`{name} / {limit}`"
        self.replaced[param(name)] = apply("*", param(ratio), param(limit))
        self.added[j], self.ratios[j] = apply("/", param(name), param(limit)), (name, limit)
        self.set_coordinate(j, ratio, -1.0, 1.0)

    def set_coordinate(self, position: int, name: str, lower: float, upper: float) -> None:
        self.space = replace(
            self.space,
            free=_with_entry(self.space.free, position, name),
            lower=_with_entry(self.space.lower, position, lower),
            upper=_with_entry(self.space.upper, position, upper),
        )

    def tied_end(self, end: Term, side: int) -> TiedEnd | None:
        """Return the `end`, a term in the model's params, as tied to one coordinate.

        Returns None unless it is monotone in exactly one, wherever it is finite.
        """
        current, ranges = substituted(end, self.replaced), Ranges(self.space.ranges)
        movers = [name for name in self.space.free if name in current.params]
        if len(movers) != 1:
            return None
        condition: Term | None = None
        if current.op == "where" and _is_infinite(current.args[2]):
            condition, current, _ = current.args
            ranges = Ranges(_narrowed(self.space.ranges, condition))
        limit = solved(current, EXTREME, param(movers[0]), ranges)
        slope = derivative(current, param(movers[0]))
        if limit is None or not ranges.has_one_sign(slope):
            return None
        if condition is not None:
            is_reached = substituted(condition, {param(movers[0]): limit})
            limit = apply("where", is_reached, limit, number(math.nan))
        rises = ranges.is_non_negative(slope)
        return TiedEnd(self.space.free.index(movers[0]), limit, rises == (side == 0))


def coordinates_for(density: Density, log_prior: Term | None) -> Coordinates:
    """Choose coordinates for the moving ends and the kinks of a density and its prior."""
    space = density.space
    found = Coordinates(space, space)
    for name, limit in density.likelihood.size_limits:
        if name in space.free:
            found.make_ratio(name, limit)
    for end, name in zip(density.ends, ("`least`", "`largest`"), strict=True):
        moves = density.has_moving_support and not end.params.isdisjoint(space.free)
        branch = _known_branch(end, space)
        found.edges.append(found.make_coordinate(branch, name, is_end=True) if moves else None)
    formulas = [each for each in (density.formula, log_prior) if each is not None]
    places: dict[tuple[Term, Term], bool] = {}
    for difference, can_jump in breaks(formulas, space.free):
        data = [t for t in ordered([difference], constant_in(space.free)) if t.varies]
        data = list(filter(constant_in(space.free), data))
        place = solved(difference, ZERO, data[0], Ranges(space.ranges)) if len(data) == 1 else None
        if place is None:
            found.has_other_kinks = True
        elif not place.params.isdisjoint(space.free):
            places[place, data[0]] = can_jump or places.get((place, data[0]), False)
    for count, ((place, data_term), can_jump) in enumerate(places.items()):
        if place in density.ends:
            continue
        position = found.make_coordinate(place, f"`kink {count}`")
        if position is None:
            found.has_other_kinks = True
        elif position not in found.edges:
            movers = [param(name) for name in space.free if name in place.params]
            is_level = all(derivative(f, each) is ZERO for f in formulas for each in movers)
            found.kinks.append(Kink(position, data_term, can_jump, is_level))
    for side, end in enumerate(density.ends if density.has_moving_support else ()):
        if found.edges[side] is None and (tied := found.tied_end(end, side)):
            found.tied_ends[side] = tied
    return found


def breaks(formulas: list[Term], free: tuple[str, ...]) -> list[tuple[Term, bool]]:
    """Return the terms at whose zeros the formulas have no derivative, and whether they can jump
    there.

    A condition on the params alone is taken to choose between forms that join smoothly, as a
    series and its closed form do.
    """

    def is_smooth(term: Term) -> bool:
        return term.params.isdisjoint(free) or (term.op in COMPARISONS and not term.varies)

    found = []
    for term in ordered(formulas, is_smooth):
        if is_smooth(term):
            continue
        if term.op in COMPARISONS or term.op in ("minimum", "maximum"):
            found.append((apply("-", *term.args), term.op in COMPARISONS))
        elif term.op in ("abs", "sign"):
            found.append((term.args[0], term.op == "sign"))
        elif term.op in ("floor", "ceil", "round"):
            found.append((term, True))
    return found


def _is_infinite(term: Term) -> bool:
    return not term.params and bool(np.isinf(interpret([term], {})[0]))


def _narrowed(ranges: dict[Term, Range], condition: Term) -> dict[Term, Range]:
    """Return the params' ranges, given a condition that may compare one of them with a number."""
    if condition.op not in ("<", "<=", ">", ">="):
        return ranges
    less, more = condition.args if condition.op in ("<", "<=") else condition.args[::-1]
    if less.op == "number" and more in ranges:
        return ranges | {more: (max(ranges[more][0], less.label), ranges[more][1])}
    if more.op == "number" and less in ranges:
        return ranges | {less: (ranges[less][0], min(ranges[less][1], more.label))}
    return ranges


def _known_branch(end: Term, space: Space) -> Term:
    """Return the branch of an end `where(condition, a, b)` that the known params choose, if any."""
    if end.op != "where" or not end.args[0].params.isdisjoint(space.free):
        return end
    (holds,) = interpret([end.args[0]], space.leaves(np.zeros((1, len(space.free)))))
    return end.args[1] if holds else end.args[2]


def _with_entry(entries: tuple[Any, ...], position: int, entry: Any) -> tuple[Any, ...]:
    return (*entries[:position], entry, *entries[position + 1 :])


def _with_columns(points: ndarray, terms: dict[int, Term], space: Space) -> ndarray:
    """Return the points, with the values of the terms at them in place of some columns."""
    if not terms:
        return points
    changed = points.copy()
    for j, values in zip(terms, interpret(terms.values(), space.leaves(points)), strict=True):
        changed[:, j] = np.ravel(values)
    return changed
