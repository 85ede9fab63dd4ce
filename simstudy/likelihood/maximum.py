"""From a problem and some data sets to their `FitResult`: the search, put in the model's params."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.likelihood.barrier import ON_BOUNDARY
from simstudy.likelihood.classification import DRIFT
from simstudy.likelihood.effort import Effort
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import NEGLIGIBLE, Evaluation, Objective
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.result import TO_OBSERVATION, FitResult
from simstudy.likelihood.search import Search

HIGHER_ELSEWHERE = "the likelihood is higher at params where the search did not converge"
UNDETERMINED = (
    "the likelihood has no maximum, and on the way to its limit this param ceases to matter"
)
UNDETERMINED_ON_BOUND = "the maximum is on a bound of another param, where this one does not matter"
FADED = (
    1e-3  # the share of a param's curvature that is left after a plateau, if it ceases to matter
)
COLLINEAR = 1e-10  # the determinant of a matrix with a unit diagonal, below which it has no inverse


def maximum_likelihood(
    problem: Problem,
    observations: Observations,
    effort: Effort,
    starts: Sequence[ndarray] = (),
    likelihood: Objective | None = None,
    start_breaks_ties: bool = False,
) -> FitResult:
    """Return the highest maximum that a search with this `effort` finds in each data set.

    `starts` have a row for each data set, with NaN where the data have to suggest a value.
    `likelihood` stands in for the density's own log-likelihood. Two equally high peaks leave no
    estimate, unless the `start_breaks_ties`.
    """
    search = Search(problem, observations, likelihood)
    search.run(effort, starts)
    return result_of(search, likelihood, start_breaks_ties)


def result_of(
    search: Search, likelihood: Objective | None = None, start_breaks_ties: bool = False
) -> FitResult:
    """Return the highest peaks of a finished search, in the model's params."""
    problem, observations, best = search.problem, search.observations, search.best
    if not start_breaks_ties:
        best.status[search.has_equal_peak] = Status.NOT_UNIQUE
    coordinates, space = problem.working.coordinates, problem.density.space
    params, covariance, directions = coordinates.to_model(best.params), best.covariance, None
    if best.status.any():
        covariance = _covariance_beside_bounds_and_kinks(search, best)
        directions = _bound_directions(search, best, params)
    if coordinates.replaced:
        jacobian = coordinates.jacobian(best.params)
        covariance = jacobian @ covariance @ jacobian.mT

    def evaluate(theta: ndarray) -> Evaluation:
        log_likelihood = likelihood or problem.density.objective(observations)
        return log_likelihood(theta, np.arange(len(theta)), 2)

    is_beaten = best.is_supremum & (search.unresolved.value > best.value + NEGLIGIBLE)
    warnings = {HIGHER_ELSEWHERE: is_beaten}
    for j, (name, limit) in coordinates.ratios.items():
        at_limit = (best.status == Status.ON_BOUND) & (best.direction[:, j] != 0)
        warnings[f"the maximum is on a bound: abs({name}) → {limit}"] = at_limit
    if problem.density.inequalities:
        warnings[ON_BOUNDARY] = (best.status == Status.ON_BOUND) & ~best.direction.any(1)
    return FitResult(
        problem.names,
        space.bounds(),
        problem.on_first_turn(params),
        best.status,
        standard_errors(covariance, directions),
        evaluate,
        directions,
        covariance,
        failures={} if directions is None else _undetermined(search, directions),
        warnings=warnings,
        limit=partial(_supremum_at_infinity, search),
    )


def _undetermined(search: Search, directions: ndarray) -> dict[str, ndarray]:
    """Return, by the reason, the params that cease to matter as others go to a bound or a limit.

    Once a slope has separated the classes at 0, any intercept serves, so its value is an accident.
    So are the params of a mixture's component whose weight is 0.
    """
    best, found = search.best, np.zeros(directions.shape, bool)
    is_limit = best.status == Status.AT_INFINITY
    is_on_bound = (best.status == Status.ON_BOUND) & (np.abs(directions) == 1).any(1)
    if (rows := np.flatnonzero((is_limit | is_on_bound) & (directions == 0).any(1))).size:
        before, after = (
            np.abs(search.objective(theta[rows], rows, 2).hessian.diagonal(0, 1, 2))
            for theta in (best.plateau_start, best.params)
        )
        found[rows] = (after < FADED * before) & (directions[rows] == 0)
        found[:, [*search.working.coordinates.added]] = False
    return {
        UNDETERMINED: found & is_limit[:, None],
        UNDETERMINED_ON_BOUND: found & is_on_bound[:, None],
    }


def _supremum_at_infinity(search: Search, row: int) -> float:
    """Return the supremum of one data set's log-likelihood, where that lies at infinity.

    Rounding stops a search a little short. On the way, the profile's rises shrink geometrically,
    so the rest is the sum of that series (Aitken's method).
    """
    rows, best = np.full(2, row), search.best[np.array([row])]
    bounds, last = search.bounds[rows], float(best.value[0])
    way = bounds.distance(best.plateau_start, best.params)
    starts = bounds.moved(best.params, -way * np.array([[0.5], [0.25]]))
    held = np.arange(way.shape[1]) == (np.abs(way[0]) * bounds.bounded[0]).argmax()
    profile = newton(search.objective, starts, rows, bounds, search.working.constraints, held)
    earlier, later = np.diff([*profile.value, last])
    return last + later * later / (earlier - later) if 0 < 2 * later < earlier else last


def standard_errors(covariance: ndarray, directions: ndarray | None) -> ndarray:
    """Return the roots of the variances: 0 on a bound, and NaN if there is none at a datum."""
    errors = np.sqrt(np.maximum(covariance.diagonal(0, 1, 2), 0))
    if directions is not None:
        errors[np.abs(directions) == 1] = 0.0
        errors[(directions == TO_OBSERVATION) & ~(errors > 0)] = np.nan
    return errors


def sandwich_middle(fit: FitResult, problem: Problem, observations: Observations) -> ndarray:
    """Return the sum of the outer products of the scores, rows × params × params.

    A param on a bound may have no score, so its entries are 0.
    """
    squares = problem.density.score_products(observations, fit.params)
    if fit.bound_directions is None:
        return squares
    is_interior = fit.bound_directions == 0
    return np.where(is_interior[:, None] & is_interior[..., None], squares, 0.0)


def sandwich_errors(fit: FitResult, problem: Problem, observations: Observations) -> ndarray:
    """Return White's standard errors, from A·B·A.

    A is the model-based covariance, and B sums the outer products of the scores.
    """
    middle = sandwich_middle(fit, problem, observations)
    return standard_errors(fit.covariance @ middle @ fit.covariance, fit.bound_directions)


def _bound_directions(search: Search, best: Optima, params: ndarray) -> ndarray:
    """Return `FitResult.bound_directions`, from the directions of the working coordinates."""
    coordinates, declared = search.working.coordinates, search.working.density.space.bounds()
    by_data = (best.direction != 0) & (
        search.bounds.ends(best.direction) != declared.ends(best.direction)
    )
    directions = np.where(by_data | best.on_edge, TO_OBSERVATION, best.direction)
    if coordinates.replaced:
        # A replaced param leaves if it has moved with the coordinates that do.
        bounds = search.problem.density.space.bounds()
        before = coordinates.to_model(best.plateau_start)
        drift = bounds.distance(before, params)
        data_range = np.ptp(search.observations.extremes, axis=0)[:, None]
        far = np.abs(drift) > np.where(bounds.bounded, DRIFT, np.abs(before) + data_range)
        is_limit = np.isin(best.status, (Status.AT_INFINITY, Status.UNBOUNDED))
        at_data = np.where(directions == TO_OBSERVATION, directions, 0)
        own = np.where(far & is_limit[:, None], np.sign(drift), at_data)
        others_leave = (np.abs(np.delete(directions, [*coordinates.added], 1)) == 1).any(1)
        unexplained = is_limit & ~others_leave
        for j in coordinates.added:
            directions[:, j] = np.where(unexplained & (own[:, j] == 0), directions[:, j], own[:, j])
    return directions


def _covariance_beside_bounds_and_kinks(search: Search, best: Optima) -> ndarray:
    """Return the covariance of fits of which some are on a bound or at a kink.

    A param on a bound has no variance. At a kink there is no Hessian, and the outer product of the
    scores stands for the information.
    """
    pinned = ((best.direction != 0) & (best.status == Status.ON_BOUND)[:, None]) | best.on_edge
    covariance = np.where(pinned[:, None] | pinned[..., None], 0.0, best.covariance)
    rows = np.flatnonzero((best.status == Status.KINK) & ~best.on_edge.any(1))
    if not rows.size:
        return covariance
    covariance[rows] = np.nan
    if search.working.constraints or not search.problem.density.formula:
        return covariance
    # On either side of the kink, the observation that makes it has a score too.
    part, density = search.observations[rows], search.working.density
    sides = (np.nextafter(best.params[rows], way) for way in (-np.inf, np.inf))
    squares = np.mean([density.score_products(part, theta) for theta in sides], 0)
    sizes = np.sqrt(squares.diagonal(0, 1, 2))
    sizes = sizes[:, :, None] * sizes[:, None]
    usable = np.linalg.det(np.nan_to_num(squares / sizes)) > COLLINEAR
    covariance[rows[usable]] = np.linalg.inv((squares / sizes)[usable]) / sizes[usable]
    return covariance
