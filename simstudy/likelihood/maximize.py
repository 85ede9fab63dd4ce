"""`maximize` applies the likelihood fitter's optimiser to a plain formula."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import flatten_params
from simstudy.core.params import Param, Scope
from simstudy.errors import Invalid, SimstudyError, listed, shown, unknown
from simstudy.formula import CONSTANTS, Call, Formula, Name, Subscript, walk
from simstudy.formula.derivatives import summands
from simstudy.formula.ranges import Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import apply
from simstudy.formula.translation import single_term
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.constraints import Constraints, multipliers
from simstudy.likelihood.coordinates import breaks
from simstudy.likelihood.implied_bounds import implied_bounds
from simstudy.likelihood.nelder_mead import nelder_mead
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import ROUNDING, Objective, objective_values
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.space import Bounds, Space, read_range

REMEDY = "give `bounds` or another `start`"
REFUSALS = {
    Status.AT_INFINITY: "has no maximum: it only levels off as {}",
    Status.NOT_UNIQUE: f"has no single maximum: it is flat in some direction; {REMEDY}",
    Status.UNBOUNDED: "has no maximum: it grows without limit as {}. Any stationary point on the "
    f"way is a minimum or a saddle; for a maximum elsewhere, {REMEDY}",
    Status.NOT_CONVERGED: f"did not lead to a maximum; {REMEDY}",
    Status.LOST_IN_ROUNDING: f"is lost in rounding where the search ended; {REMEDY}",
    Status.NO_START: f"is not finite at any start that meets the constraints; {REMEDY}",
}
DEFAULT_STARTS = (1.0, 0.5, 2.0, -1.0)  # the next is tried where the formula is level or undefined
ITERATIONS = 3000
ROW = np.zeros(1, int)
MOST_RESTARTS = 10  # from beside a point of inflection
UNIT_SHARE = 1e-6  # the unit of Newton's tolerances, as a share of the formula's size
PROBE_SHARE = 1e-3  # how far beside a maximum is looked, as a share of the way from the start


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
    """Find the local maximum of a formula that is uphill of a starting point.

    It uses the optimiser of the likelihood fits, and confirms the maximum by second derivatives.

    Parameters
    ----------
    formula : str
        What to maximise. Every name in it is a variable.
    start : dict, optional
        The first value of any variable. A list makes it a vector, so a vector needs one. A variable
        that is left out starts at 1, or near there if the formula has no slope at 1.
    constraints : str or list of str, optional
        Equations that the variables must meet, such as "x + y == 1".
    bounds : dict, optional
        The least and greatest value of any variable, such as `{"x": [0, 10]}`. Bounds are also
        implied as in a `log_density`, unless `start` lies beyond them.

    Returns
    -------
    Maximum
        Its `point` is a dict of the variables, and its `value` is the formula's there. Its
        `multipliers` has a Lagrange multiplier for each constraint, which is what the maximum gains
        for each unit that is added to the constraint's right side.

    Raises
    ------
    InputError
        If the formula or another argument cannot be read.
    SimstudyError
        If the search ends at a minimum, a saddle or a ridge, or the formula never stops rising.

    Examples
    --------
    >>> best = simstudy.maximize("x * y", constraints="x + 2 * y == 20")
    >>> round(best.point["x"], 6), round(best.point["y"], 6), round(best.multipliers[0], 6)
    (10.0, 5.0, 5.0)
    """
    texts = (constraints,) if isinstance(constraints, str) else tuple(constraints or ())
    given = _start(formula, texts, start or {}, bounds or {})
    ranges = {
        name: (low, high)
        for name, (low, high) in implied_bounds(list(walk(Formula(formula).tree))).items()
        # A start beyond them is meant, as one between the gamma function's poles is.
        if name in given and not np.any((given[name] < low) | (given[name] > high))
    }
    ranges |= {name: read_range(each, name) for name, each in (bounds or {}).items()}
    shapes, flat = tuple((name, np.shape(v)) for name, v in given.items()), flatten_params(given)
    ends = [ranges.get(n, (-math.inf, math.inf)) for n, v in given.items() for _ in np.ravel(v)]
    space = Space(shapes, tuple(flat), *zip(*ends, strict=True))
    written = single_term(formula, space.variables)
    parts = [apply("*", *pair) for pair in summands(rewritten(written, Ranges(space.ranges)))]
    objective = CompiledObjective(parts, space.free, {})
    equations, within = Constraints.read(space, texts), space.bounds()
    with np.errstate(all="ignore"):
        first = _first_point(objective, np.array([list(flat.values())]), within)
        optimum = _maximize_past_inflections(objective, first, within, equations)
        has_kinks = bool(breaks([written], space.free))
        if has_kinks and optimum.status[0] not in (Status.MAXIMUM, Status.UNBOUNDED):
            optimum = nelder_mead(
                objective, first, ROW, within, equations, np.abs(first).clip(1) / 4
            )
        if (status := Status(optimum.status[0])) in REFUSALS:
            leaving = zip(
                flat, optimum.direction[0], within.ends(optimum.direction)[0], strict=True
            )
            limits_in_words = listed(
                f"{name} → {end:g}" for name, direction, end in leaving if direction
            )
            raise SimstudyError(f"{shown(formula)} {REFUSALS[status].format(limits_in_words)}")
        found, weights = objective(optimum.params, ROW, 2), []
        if equations:
            normals, slopes = equations(optimum.params).gradient, within.slopes(optimum.params)
            weights = multipliers(found.gradient, normals, slopes)[0].tolist()
    entries, point = iter(optimum.params[0].tolist()), {}
    for name, shape in shapes:
        values = np.reshape([next(entries) for _ in range(math.prod(shape))], shape)
        point[name] = values if shape else float(values)
    return Maximum(
        point, float(np.nan_to_num(found.value, nan=optimum.value[0])[0]), tuple(weights)
    )


def _first_point(objective: Objective, given: ndarray, bounds: Bounds) -> ndarray:
    """Return the start, with each NaN replaced by the first default that gives a slope."""
    points = np.vstack([np.where(np.isnan(given), each, given) for each in DEFAULT_STARTS])
    points = bounds.inside(points, 1.0)
    found = objective(points, ROW.repeat(len(points)), 2)
    has_slope = np.isfinite(found.packed).all(1) & found.packed[:, 2:].any(1)
    return points[[has_slope.argmax()]]


def _maximize_past_inflections(
    objective: Objective, start: ndarray, bounds: Bounds, equations: Constraints
) -> Optima:
    """Run Newton's method, with tolerances that suit a formula of any size.

    Newton's method also converges on a level point of inflection, so it is started again if a point
    beside its result is higher.
    """

    def maximize_from(theta: ndarray) -> Optima:
        there = objective(theta, ROW, 2)
        size = there.noise[0] / ROUNDING + np.abs(there.gradient * theta).sum()
        unit = UNIT_SHARE * (size if 0 < size < math.inf else 1.0)
        return newton(objective, theta, ROW, bounds, equations, False, ITERATIONS, unit)

    optimum = maximize_from(start)
    for _ in range(MOST_RESTARTS):
        if optimum.status[0] != Status.MAXIMUM:
            break
        if (closer := maximize_from(optimum.params)).status[0] == Status.MAXIMUM:
            optimum = closer
        axes = np.linalg.eigh(optimum.covariance[0])[1].T
        steps = (
            PROBE_SHARE
            * np.abs(bounds.distance(start, optimum.params)).max()
            * np.vstack([axes, -axes])
        )
        rows = ROW.repeat(len(steps))
        beside = bounds.moved(optimum.params, steps)
        beside = equations.restored(beside, bounds[rows], np.ones(steps.shape))
        here, around = objective(optimum.params, ROW, 0), objective_values(objective, beside, rows)
        if not (around > here.value + here.noise).any():
            break
        optimum = maximize_from(beside[[around.argmax()]])
    return optimum


def _start(
    formula: str, texts: Sequence[str], start: Mapping[str, Any], bounds: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the first value of each variable, or NaN for one that `start` leaves out."""
    if not all(isinstance(text, str) for text in (formula, *texts)):
        raise Invalid('the formula and its constraints must be text, such as "-x^2 + y"')
    if not isinstance(start, Mapping) or not isinstance(bounds, Mapping):
        raise Invalid('start and bounds must be dicts by variable, such as {"x": 1}')
    names = sorted(
        {name for text in (formula, *texts) for name in Formula(text).names} - {*CONSTANTS}
    )
    if not names:
        raise Invalid(f"{shown(formula)} has no variable")
    if unknown_names := sorted({*start, *bounds} - {*names}):
        raise Invalid(unknown("variable", unknown_names[0], names))
    if vectors := sorted(_used_as_vectors([formula, *texts], start)):
        name = vectors[0]
        raise Invalid(
            f'{name} is used as a vector, so give it a `start`, such as {{"{name}": [1, 1]}}'
        )
    given = {
        name: Param(name, ndim=np.array(value, object).ndim).read(value, name, Scope(), {})
        for name, value in start.items()
    }
    return given | {name: math.nan for name in names if name not in start}


def _used_as_vectors(texts: Sequence[str], start: Mapping[str, Any]) -> set[str]:
    """Return the variables without a start that are indexed, or are all that a sum is over."""
    found = set()
    for node in (each for text in texts for each in walk(Formula(text).tree)):
        is_reduction = isinstance(node, Call) and node.function in ("sum", "prod", "mean")
        if isinstance(node, Call | Subscript) and (is_reduction or isinstance(node, Subscript)):
            inner = list(walk(node.args[0]))
            names = {each.name for each in inner if isinstance(each, Name)} - {*CONSTANTS}
            has_list = any(isinstance(each, Call) and each.function == "list" for each in inner)
            if not has_list and not any(np.ndim(start.get(name, 0)) for name in names):
                found |= names - {*start}
    return found
