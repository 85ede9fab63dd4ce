"""These checks see that a written density integrates to 1 wherever a fit can go."""

import numpy as np
from numpy import ndarray

from simstudy.core.model import Params
from simstudy.distributions.numerical.rounding import RoundingAtEnds
from simstudy.errors import Invalid, listed
from simstudy.likelihood.expectations import panels_of, rules_near_data
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Status
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.result import FitResult
from simstudy.likelihood.space import Bounds
from simstudy.likelihood.theory import ZERO_MEAN, information_at_truth

EXCESS = 1e-3  # a total probability that is so far above 1 is wrong
LACK = 1e-2  # so is one so far below 1; it is larger, since quadrature can miss some probability
REACH = 1.5  # how much further than the most extreme of some fits the fits of a long run may go
RUNAWAY_REACH = 2.0  # on the log or logit scale, or else as a multiple of the param's size
MOST_RUNAWAYS = 8  # unbounded fits that are followed; most go the same way
SCREENING_NODES = 512
BISECTIONS = 14
PROBE_STEP = 0.02  # in standard deviations of one observation's estimate
CHANGED_TOTAL = 1e-6  # a change in the total probability that quadrature cannot explain
SAME_TOTAL = 1e-8  # a change in the total probability that is only the error of quadrature


@np.errstate(all="ignore")
def check_beside_truth(problem: Problem, params: Params) -> None:
    """Refuse a density that integrates to 1 at the truth alone, as if a term had been left out."""
    found, density = information_at_truth(problem, params), problem.density
    if found is None or (np.abs(found.mean_score) < ZERO_MEAN).all():
        return
    theta, bounds = density.space.point(params), density.space.bounds()
    spread = np.sqrt(found.variance.diagonal(0, 1, 2)) / bounds.slopes(theta)
    spread = np.nan_to_num(spread, nan=1.0).clip(max=np.where(bounds.bounded, 1, np.inf))
    direction = np.nan_to_num(found.mean_score) / np.nanmax(np.abs(found.mean_score), initial=1e-4)
    nearby = bounds.moved(theta, PROBE_STEP * direction * spread)
    nearby = problem.constraints.restored(nearby, bounds, np.ones(theta.shape))
    if abs(_total(problem, nearby[0]) - _total(problem, theta[0])) > CHANGED_TOTAL:
        names = listed(np.array(problem.names)[np.abs(found.mean_score[0]) >= ZERO_MEAN])
        raise Invalid(
            f"log_density has total probability 1 at the true params, but not when {names} "
            "changes, so its maximum would mean nothing; add the term that is missing, or "
            "`constraints` such as sum(theta) == 1, or hold the param `fixed`"
        )


def check_where_fits_go(
    problem: Problem, fits: FitResult, observations: Observations, truth: ndarray | None
) -> None:
    """Ask for `bounds` if the formula is no density at the most extreme of these fits.

    With the `truth`, points somewhat further from it are tried too, unless the params are bound up
    with each other, as the corners of a triangle are. So are points on the way of fits that rise
    without limit. Raises `Invalid`.
    """
    rows, bounds = np.flatnonzero(fits.has_estimate), fits.bounds
    if rows.size:
        rows = np.unique(rows[[*fits.params[rows].argmin(0), *fits.params[rows].argmax(0)]])
    points = fits.params[rows]
    is_plain = not (problem.constraints or problem.has_kinks or problem.density.has_moving_support)
    if truth is not None and is_plain:
        further = bounds.moved(truth, REACH * bounds.distance(truth, points))
        runaways = np.flatnonzero(fits.status == Status.UNBOUNDED)[:MOST_RUNAWAYS]
        on_the_way = _on_the_way(truth, fits.params[runaways], bounds)
        points, rows = np.vstack([points, further, on_the_way]), np.r_[rows, rows, runaways]
    if not rows.size:
        return
    screened = rules_near_data(problem.density, points, observations[rows], SCREENING_NODES).counts
    for point in points[~(np.abs(screened - 1) < EXCESS) & np.isfinite(points).all(1)]:
        if not _is_improper(problem, point):
            continue
        verb = "sums" if problem.density.likelihood.discrete else "integrates"
        message = (
            f"exp(log_density) {verb} to {_total(problem, point):.4g}, not 1, at "
            f"{_in_words(problem, point)}, where a fit can end; give `bounds` that keep it out"
        )
        if truth is not None:
            limit = _last_proper(problem, truth[0], point)
            message += (
                f". On the way from the truth, it is a density up to {_in_words(problem, limit)}"
            )
        raise Invalid(message)


def _on_the_way(truth: ndarray, ends: ndarray, bounds: Bounds) -> ndarray:
    """Return points towards the `ends` of unbounded fits, near enough for quadrature to hold."""
    steps = bounds.distance(truth, ends)
    longest = RUNAWAY_REACH * np.where(bounds.bounded, 1, np.abs(truth).clip(1))
    return bounds.moved(truth, steps / np.abs(steps / longest).max(1, keepdims=True).clip(1))


def _total(problem: Problem, point: ndarray) -> float:
    """Return the total probability of the density at one point."""
    return panels_of(problem.density, tuple(point.tolist())).total


def _is_improper(problem: Problem, point: ndarray) -> bool:
    """Return whether the total probability at this point is clearly not 1.

    A formula that is nowhere a number does no harm, since no fit can end there.
    """
    total, density = _total(problem, point), problem.density
    if total > 1 + EXCESS or not 0 < total < 1 - LACK:
        return total > 1 + EXCESS
    if density.likelihood.discrete:
        return True
    low, high = density.support(point[None])[0]
    lost_in_rounding = RoundingAtEnds(lambda x: density.at(x, point[None]), (low, high)).shares
    return total + sum(lost_in_rounding) < 1 - LACK


def _last_proper(problem: Problem, proper: ndarray, improper: ndarray) -> ndarray:
    """Return, by bisection, the last point on the way to `improper` with a proper density."""
    at_start, step = _total(problem, proper), np.abs(improper - proper).max()
    for _ in range(BISECTIONS):
        middle = (proper + improper) / 2
        if abs(_total(problem, middle) - at_start) < SAME_TOTAL:
            proper = middle
        else:
            improper = middle
    return np.where(np.abs(proper) < 1e-3 * step, 0.0, proper)


def _in_words(problem: Problem, point: ndarray) -> str:
    return listed((f"{name} = {v:.3g}" for name, v in zip(problem.names, point, strict=True)), 6)
