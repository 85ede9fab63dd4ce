"""`maximize`: the likelihood fitter's optimiser, on a plain formula."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, SimstudyError, listed, shown, unknown
from simstudy.formula import CONSTANTS, Formula
from simstudy.likelihood.calculus import KINKS, summands
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.newton import Outcome, Peak, climb, multipliers
from simstudy.likelihood.objective import ROUNDING, Objective, Summed
from simstudy.likelihood.simplex import search
from simstudy.likelihood.space import Box, Space, read_range
from simstudy.likelihood.terms import apply, ordered, single, variables
from simstudy.model import spelled
from simstudy.params import Param, Scope

REFUSALS = {
    Outcome.FLAT: "has no single maximum: it is flat in some direction",
    Outcome.UNBOUNDED: "has no maximum: it grows without limit as {}. "
    "Any stationary point on the way is a minimum or a saddle",
    Outcome.LIMIT: "has no maximum: it only levels off as {}",
    Outcome.STUCK: "did not lead to a maximum; try another start",
    Outcome.NOWHERE: "has no finite value and slope at a start that meets the constraints",
}


@dataclass(frozen=True)
class Maximum:
    """`multipliers` has a λ for each constraint, with ∇formula = Σ λ·∇(left − right).

    So λ is what the maximum gains for each unit that the right side is raised by.
    """

    point: dict[str, Any]
    value: float
    multipliers: tuple[float, ...]


def maximize(
    formula: str,
    start: Mapping[str, Any] | None = None,
    constraints: str | Sequence[str] = (),
    bounds: Mapping[str, Sequence[float]] | None = None,
) -> Maximum:
    """The local maximum of a formula that is uphill of `start`, confirmed by second derivatives.

    Every name in the formula is a variable. One that `start` leaves out starts at 1, and one that
    it gives a list is a vector. `constraints` are equations, such as "x + y == 1", and `bounds`
    gives variables a range, such as {"x": [0, inf]}. Raises `InputError` for what cannot be read,
    and `SimstudyError` if there is no maximum.
    """
    texts = (constraints,) if isinstance(constraints, str) else tuple(constraints or ())
    given = _start(formula, texts, start or {}, bounds or {})
    ranges = {name: read_range(each, name) for name, each in (bounds or {}).items()}
    shapes, flat = tuple((name, np.shape(v)) for name, v in given.items()), spelled(given)
    ends = [ranges.get(n, (-math.inf, math.inf)) for n, v in given.items() for _ in np.ravel(v)]
    space = Space(shapes, tuple(flat), *zip(*ends, strict=True))
    term = single(formula, variables(shapes))
    objective = Summed([apply("*", *pair) for pair in summands(term)], space)
    equations, box, row = Constraints(space, texts), space.box(1), np.arange(1)
    with np.errstate(all="ignore"):
        first = box.inside(np.array([list(flat.values())]), 1.0)
        peak = _summit(objective, first, box, equations)
        kinked = any(each.op in KINKS for each in ordered([term]))
        if kinked and peak.outcome[0] not in (Outcome.MAXIMUM, Outcome.UNBOUNDED):
            peak = search(objective, first, box, equations, row, np.abs(first).clip(1) / 4)
        heading, outcome = peak.heading[0], Outcome(peak.outcome[0])
        theta = np.where(heading == 0, peak.theta, np.where(heading > 0, box.upper, box.lower))
        value = float(objective(theta, row, 0).value[0])
        on_bound = outcome == Outcome.LIMIT and np.isfinite([value, *theta[0]]).all()
        if outcome in REFUSALS and not on_bound:
            ways = [f"{n} → {t:g}" for n, t, h in zip(flat, *theta, heading, strict=True) if h]
            raise SimstudyError(f"{shown(formula)} {REFUSALS[outcome].format(listed(ways))}")
        pulls = []
        if equations:
            gradient = objective(peak.theta, row, 2).gradient
            slopes = box.slopes(peak.theta)[0]
            pulls = multipliers(gradient, equations(peak.theta)[2], slopes)[0].tolist()
    values = iter(theta[0].tolist())
    point = {
        n: np.reshape([next(values) for _ in np.ravel(v)], np.shape(v)) for n, v in given.items()
    }
    return Maximum({n: v if v.ndim else float(v) for n, v in point.items()}, value, tuple(pulls))


def _summit(objective: Objective, start: ndarray, box: Box, equations: Constraints) -> Peak:
    """Newton's method, with tolerances that suit a formula of any size.

    It also converges on a level point of inflection, so it goes on if a point beside is higher.
    """
    row = np.arange(1)

    def from_there(theta: ndarray) -> Peak:
        there = objective(theta, row, 2)
        size = there.noise[0] / ROUNDING + np.abs(there.gradient * theta).sum()
        unit = 1e-6 * (size if 0 < size < math.inf else 1.0)
        return climb(objective, theta, box, equations, row, 3000, unit)

    peak = from_there(start)
    for _ in range(10):
        if peak.outcome[0] != Outcome.MAXIMUM:
            break
        if (closer := from_there(peak.theta)).outcome[0] == Outcome.MAXIMUM:
            peak = closer
        axes = np.linalg.eigh(peak.inverse[0])[1].T
        steps = 1e-3 * np.abs(box.distance(start, peak.theta)).max() * np.vstack([axes, -axes])
        rows = np.zeros(len(steps), int)
        beside = equations.restored(box.moved(peak.theta, steps), box[rows], np.ones(steps.shape))
        top, heights = objective(peak.theta, row, 0), objective(beside, rows, 0).value
        if not (heights > top.value + top.noise).any():
            break
        peak = from_there(beside[[np.nanargmax(heights)]])
    return peak


def _start(
    formula: str, texts: Sequence[str], start: Mapping[str, Any], bounds: Mapping[str, Any]
) -> dict[str, Any]:
    """A first value for each variable."""
    if not all(isinstance(text, str) for text in (formula, *texts)):
        raise Invalid('the formula and its constraints must be text, such as "-x^2 + y"')
    if not isinstance(start, Mapping) or not isinstance(bounds, Mapping):
        raise Invalid('start and bounds must be dicts by variable, such as {"x": 1}')
    names = sorted(
        {name for text in (formula, *texts) for name in Formula(text).names} - {*CONSTANTS}
    )
    if not names:
        raise Invalid(f"{shown(formula)} has no variable")
    for stranger in {*start, *bounds} - {*names}:
        raise Invalid(unknown("variable", stranger, names))
    written = {name: start.get(name, 1.0) for name in dict.fromkeys([*start, *names])}
    return {
        name: Param(name, ndim=np.array(value, object).ndim).read(value, name, Scope(), {})
        for name, value in written.items()
    }
