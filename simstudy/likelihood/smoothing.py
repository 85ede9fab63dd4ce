"""This module maximises likelihoods with kinks, by rounding the kinks off less and less.

Each |u| becomes √(u² + w²), which Newton's method can maximise. The width w then shrinks by stages,
and the maximum moves almost linearly with it, so each stage takes a few steps. A nonlinear
regression with Laplace errors is fitted in this way.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy import ndarray

from simstudy.formula.derivatives import totals
from simstudy.formula.interpreter import interpret
from simstudy.formula.primitives import expanded
from simstudy.formula.terms import Term, apply, param, rebuilt
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.coordinates import breaks
from simstudy.likelihood.densities import SymbolicDensity
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Objective, objective_values
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.problem import WorkingProblem
from simstudy.likelihood.space import Bounds

# These are the functions of u, or of u and v, with their kinks rounded off to the width w.
SMOOTHED = {
    "abs": "sqrt(u * u + w * w)",
    "maximum": "(u + v + sqrt((u - v)^2 + w * w)) / 2",
    "minimum": "(u + v - sqrt((u - v)^2 + w * w)) / 2",
}
WIDTHS = 0.1 ** np.arange(1, 9)  # at each stage, as a share of the mean distance from the kink
# Only so many stages must end at a plain maximum. At the later ones, the curvature across the kinks
# is so large that a maximum between them can look like a ridge.
CHECKED_STAGES = 3
ITERATIONS = 60  # at each stage
SETTLED = 1e-5  # the most that the last stage may change the log-likelihood


@dataclass(frozen=True)
class _SmoothedDensity:
    """This holds the totals of a smoothed log-density, and by each width the u that it smooths."""

    parts: tuple[Term, ...]
    distances: dict[str, Term]


@cache
def _smoothed_density(density: SymbolicDensity) -> _SmoothedDensity | None:
    """Return the smoothed form of a density, or None if it has breaks that cannot be smoothed."""
    distances: dict[str, Term] = {}

    def build(op: str, *args: Term) -> Term:
        if op not in SMOOTHED or all(arg.params.isdisjoint(density.space.free) for arg in args):
            return apply(op, *args)
        name = f"`width {len(distances)}`"
        distances[name] = args[0] if op == "abs" else apply("-", *args)
        return expanded(SMOOTHED[op], u=args[0], v=args[-1], w=param(name))

    (term,) = rebuilt([density.term], build)
    if breaks([term], density.space.free) or not distances:
        return None
    return _SmoothedDensity(tuple(totals(term)), distances)


def maximize_smoothed(
    working: WorkingProblem,
    observations: Observations,
    objective: Objective,
    start: ndarray,
    rows: ndarray,
    bounds: Bounds,
) -> Optima:
    """Return the maximum near each `start`, on the data set that `rows` gives it.

    `observations` and `bounds` are those of the data sets `rows`, and `objective` is the one with
    the kinks. Each status is `KINK`, or `NO_START` where this method found no maximum within the
    bounds.
    """
    found, density = Optima.unreached(start), working.density
    if not isinstance(density, SymbolicDensity) or breaks([*working.penalties], density.space.free):
        return found
    if (smoothed := _smoothed_density(density)) is None:
        return found
    leaves = density.space.leaves(start) | observations.leaves
    leaves |= {param(name): np.float64(0) for name in smoothed.distances}
    sizes = {}
    for name, distance in smoothed.distances.items():
        size = np.broadcast_to(np.abs(interpret([distance], leaves)[0]), observations.outcome.shape)
        sizes[name] = observations.total(size) / observations.counts
    going, theta, guess = np.arange(len(rows)), start, start
    for stage, width in enumerate(WIDTHS):
        known = dict(density.space.known) | {name: width * size for name, size in sizes.items()}
        likelihood = CompiledObjective(smoothed.parts, density.space.free, known, observations)
        setting = (going, bounds[going], working.constraints)
        there = newton(
            working.objective(observations, likelihood), guess, *setting, iterations=ITERATIONS
        )
        kept = there.status == Status.MAXIMUM if stage < CHECKED_STAGES else there.value > -np.inf
        going, before, theta = going[kept], theta[kept], there.params[kept]
        if not going.size:
            return found
        # Each stage moves a tenth as far as the last, but the first has come from anywhere.
        share = WIDTHS[1] / WIDTHS[0] if stage else 0.0
        guess = bounds[going].moved(theta, share * bounds[going].distance(before, theta))
    earlier, value = (objective_values(objective, each, rows[going]) for each in (before, theta))
    is_settled = np.abs(value - earlier) < SETTLED
    going = going[is_settled]
    found.params[going] = found.plateau_start[going] = theta[is_settled]
    found.value[going], found.status[going] = value[is_settled], Status.KINK
    return found
