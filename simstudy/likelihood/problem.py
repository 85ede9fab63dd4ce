"""A `Problem` is what a fit maximises, with what is known of its shape before any data are seen."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.formula.derivatives import derivative
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import (
    ZERO,
    Term,
    apply,
    column,
    number,
    ordered,
    param,
    substituted,
)
from simstudy.formula.translation import variables
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.coordinates import EXTREME, Coordinates, coordinates_for
from simstudy.likelihood.densities import Density, SymbolicDensity
from simstudy.likelihood.median_regression import MedianRegression, median_regression_in
from simstudy.likelihood.objective import Evaluation, Objective
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.space import Bounds

SAMPLE_SIZE, LEAST, LARGEST = param("`n`"), param("`min(x)`"), param("`max(x)`")
# A positive second derivative below this share of the largest is rounding.
CONVEXITY_TOLERANCE = 1e-6
# With numerical derivatives by more params than this, one data set's profiles take minutes.
MOST_PROFILED_WITHOUT_FORMULA = 3
WHOLE_TURN = 0.999  # the share of a period that counts as all of it, since people round π


@dataclass(frozen=True)
class Problem:
    """A problem is a log-likelihood, plus any `log_prior`, to be maximised under constraints.

    All three are in the model's params.
    """

    density: Density
    constraints: Constraints
    log_prior: Term | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.density.space.free

    @property
    def working(self) -> "WorkingProblem":
        return _working(self)

    @cached_property
    def stable_log_prior(self) -> Term:
        """Return the log-prior in the form in which it is computed."""
        return rewritten(self.log_prior or ZERO, Ranges(self.density.space.ranges))

    @property
    def has_kinks(self) -> bool:
        coordinates = self.working.coordinates
        return bool(coordinates.kinks) or coordinates.has_other_kinks

    @cached_property
    def median_regression(self) -> MedianRegression | None:
        """Return the problem as a median regression, which is solved exactly, or None."""
        if self.constraints or self.log_prior or not self.working.coordinates.has_other_kinks:
            return None
        return median_regression_in(self.density)

    @property
    def lacks_curvature(self) -> bool:
        """Return whether a param has no curvature but at kinks, as the Laplace's location."""
        if self.median_regression:
            return True
        if not (kinks := self.working.coordinates.kinks):
            return False
        second = self.second_derivatives
        return any(not second[:, kink.position].any() for kink in kinks)

    @cached_property
    def peaks_at_each_observation(self) -> bool:
        """Return whether each observation raises a bump of its own in the likelihood.

        It does where only locations are free, and the tails are as heavy as the Cauchy's.
        """
        if len(self.working.locations) < len(self.names) or self.working.coordinates.kinks:
            return False
        second = self.second_derivatives
        return bool((second > CONVEXITY_TOLERANCE * np.abs(second).max(0)).any())

    @property
    def second_derivatives(self) -> ndarray:
        """Return the log-density's second derivative by each coordinate, values of x × params.

        They are taken at ordinary params, and at x of every size.
        """
        bounds = self.working.density.space.bounds()
        theta, x = (
            bounds.inside(np.ones(bounds.lower.shape), 1.0),
            np.sinh(np.linspace(-20, 20, 600)),
        )
        *covariates, outcome = variables(self.density.likelihood.columns, column).values()
        columns = {leaf.label: np.ones((1, x.size)) for each in covariates for leaf in each.flat}
        columns[outcome.item().label] = x[None]
        with np.errstate(all="ignore"):
            second = self.working.density.pointwise(Observations(columns), theta, 2)[2][0]
        return np.nan_to_num(second.diagonal(0, 1, 2), posinf=0, neginf=0)

    @property
    def is_slow_to_profile(self) -> bool:
        """Return whether profile likelihoods take too long to compute unless they are asked for."""
        has_formula = self.density.likelihood.black_box is None
        return not has_formula and len(self.names) > MOST_PROFILED_WITHOUT_FORMULA

    @property
    def is_unimodal(self) -> bool:
        return self.density.likelihood.unimodal and self.constraints.linear and not self.log_prior

    @cached_property
    def periods(self) -> dict[int, float]:
        """Return, by position, the period of each param that is an angle.

        An angle occurs only inside sin, cos and tan, and its range, if it has one, goes all the way
        round.
        """
        space, formulas = self.density.space, [self.density.formula, self.log_prior]
        every = [*filter(None, formulas), *self.constraints.terms]
        if self.density.has_moving_support:
            every += self.density.ends
        waves = [term for term in ordered(every) if term.op in ("sin", "cos", "tan")]
        outside, found = ordered(every, waves.__contains__), {}
        for j, name in enumerate(space.free):
            slopes = [derivative(w.args[0], param(name)) for w in waves if name in w.params]
            if not slopes or param(name) in outside or any(s.params or s.varies for s in slopes):
                continue
            frequencies = np.abs(interpret(slopes, {}))
            multiples = frequencies / frequencies.min()
            period = 2 * math.pi / frequencies.min()
            if (
                np.allclose(multiples, multiples.round())
                and space.upper[j] - space.lower[j] > WHOLE_TURN * period
            ):
                found[j] = period
        return found

    def on_first_turn(self, theta: ndarray) -> ndarray:
        """Return the params with each angle within its range, or else within half a turn of 0."""
        for j, period in self.periods.items():
            low, high = self.density.space.lower[j], self.density.space.upper[j]
            first = low if low > -math.inf else high - period if high < math.inf else -period / 2
            theta[:, j] -= period * np.floor((theta[:, j] - first) / period)
        return theta


@dataclass(frozen=True)
class WorkingProblem:
    """A working problem is a `Problem` in the `coordinates` in which it is searched."""

    coordinates: Coordinates
    density: Density
    constraints: Constraints
    penalties: tuple[Term, ...]
    """These are added to the log-likelihood: the log-prior, and −∞ for impossible params."""
    locations: dict[int, Term]
    """This maps the position of each coordinate that shifts the data to the term that it shifts."""

    def objective(
        self, observations: Observations, likelihood: Objective | None = None
    ) -> Objective:
        """Return the log-likelihood plus the penalties.

        A `likelihood` that is given stands in for the density's own.
        """
        density, free = self.density, self.density.space.free
        if not self.penalties:
            return likelihood or density.objective(observations)
        known: dict[str, Any] = {SAMPLE_SIZE.label: observations.counts}
        known |= density.space.known
        if density.has_moving_support:
            known[LEAST.label], known[LARGEST.label] = observations.extremes
        if likelihood is None and isinstance(density, SymbolicDensity):
            parts = [*density.summed_parts, *self.penalties]
            return CompiledObjective(parts, free, known, observations)
        log_likelihood = likelihood or density.objective(observations)
        nothing = Observations.of(np.zeros((observations.rows, 1)))
        penalty = CompiledObjective(self.penalties, free, known, nothing)

        def penalised(theta: ndarray, rows: ndarray, order: int) -> Evaluation:
            return log_likelihood(theta, rows, order) + penalty(theta, rows, order)

        return penalised

    def bounds(self, observations: Observations) -> Bounds:
        """Return the coordinates' bounds, narrowed so that the support holds every observation."""
        bounds = self.density.space.bounds(observations.rows)
        low_edge, high_edge = self.coordinates.edges
        if low_edge is not None:
            bounds.upper[:, low_edge] = np.minimum(
                bounds.upper[:, low_edge], observations.extremes[0]
            )
        if high_edge is not None:
            bounds.lower[:, high_edge] = np.maximum(
                bounds.lower[:, high_edge], observations.extremes[1]
            )
        for side, tied in self.coordinates.tied_ends.items():
            leaves = self.density.space.leaves(bounds.lower) | {
                EXTREME: observations.extremes[side]
            }
            j, (limit,) = tied.position, interpret([tied.limit], leaves)
            if tied.is_upper_bound:
                bounds.upper[:, j] = np.fmin(bounds.upper[:, j], limit)
            else:
                bounds.lower[:, j] = np.fmax(bounds.lower[:, j], limit)
        return bounds


@cache
def _working(problem: Problem) -> WorkingProblem:
    """Return the problem in its working coordinates.

    An inequality that is no bound of a coordinate becomes a penalty. Angles have no bounds.
    """
    coordinates = coordinates_for(problem.density, problem.log_prior)
    space, replaced = coordinates.space, coordinates.replaced
    lower, upper = list(space.lower), list(space.upper)
    for j in problem.periods:
        lower[j], upper[j] = -math.inf, math.inf
    space = replace(space, lower=tuple(lower), upper=tuple(upper))
    density = problem.density.reparametrized(space, replaced)
    ranges = problem.density.space.ranges

    inequalities = []
    if density.has_moving_support:
        pairs = (density.ends[0], LEAST), (LARGEST, density.ends[1])
        for pair, end, edge in zip(pairs, density.ends, coordinates.edges, strict=True):
            # With a tied end, data that no support can hold leave bounds that have crossed.
            if (edge is None or coordinates.tied_ends) and not end.params.isdisjoint(space.free):
                inequalities.append(pair)
    for gone, term in replaced.items():
        low, high = ranges[gone]
        inequalities += [(number(low), term)] if low > -math.inf else []
        inequalities += [(term, number(high))] if high < math.inf else []
    penalties = [
        apply("where", apply("<=", *pair), ZERO, number(math.nan)) for pair in inequalities
    ]
    if problem.log_prior:
        penalties.append(substituted(problem.stable_log_prior, replaced))

    constraints = tuple(substituted(term, replaced) for term in problem.constraints.terms)
    locations = _locations(density) | {kink.position: kink.data for kink in coordinates.kinks}
    locations = {j: data for j, data in locations.items() if j not in coordinates.edges}
    return WorkingProblem(
        coordinates, density, Constraints(space, constraints), tuple(penalties), locations
    )


def _locations(density: Density) -> dict[int, Term]:
    """Return, by position, each param that is subtracted from a term in the data, with it."""
    free = density.space.free
    if density.formula is None:
        return {free.index("loc"): column("x")} if "loc" in free else {}
    found = {}
    for difference in (term for term in ordered([density.formula]) if term.op == "-"):
        for data, shift in (difference.args, difference.args[::-1]):
            if data.varies and data.params.isdisjoint(free) and shift.label in free:
                found[free.index(shift.label)] = data
    return found
