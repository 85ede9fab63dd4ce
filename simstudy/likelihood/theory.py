"""This module gives a regular model's asymptotic theory, Cramér–Rao bound and score."""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Model, Params, Theory, flatten_params
from simstudy.errors import Invalid
from simstudy.likelihood.fitter import MOST_PARAMS, observations_of, problem_of
from simstudy.likelihood.information import Information, information_at, population_gradients
from simstudy.likelihood.problem import Problem

ZERO_BIAS = 1e-9  # a first-order bias, in standard deviations, that is only rounding
ZERO_MEAN = 1e-4  # the mean of a score, in standard deviations, that quadrature cannot tell from 0
# The information is finite above a power of 1, and the first-order bias above 2, with a margin.
FADING_POWER = 2.5
FADING_DISTANCES = (1e-12, 1e-9)  # from an end of the support, relative to the params' size
RANK_TOLERANCE = 1e-10  # a smaller share of the largest singular value marks a repeated constraint


def information_at_truth(problem: Problem, params: Params) -> Information | None:
    """Return the MLE's large-sample theory at the true params.

    Returns None unless they meet the problem's assumptions, lie inside the bounds, and have a
    support that does not move.
    """
    space = problem.density.space
    truths = flatten_params({name: params[name] for name, _ in space.shapes})
    theta = space.point(params)
    if not all(math.isclose(truths[name], value) for name, value in space.known):
        return None
    if not (problem.constraints.are_met(theta).all() and space.bounds().contain(theta).all()):
        return None
    if len(space.free) > MOST_PARAMS or _support_moves_at(problem, theta):
        return None
    return information_at(Problem(problem.density, problem.constraints), tuple(theta[0].tolist()))


def _support_moves_at(problem: Problem, theta: ndarray) -> bool:
    """Return whether an end of the support moves with the params in a way that matters.

    An end that is infinite at these params does not count, whatever its formula, and nor does one
    at which the density fades away, as the GEV's does.
    """
    density = problem.density
    if not density.has_moving_support:
        return False
    with np.errstate(all="ignore"):
        ends = zip(density.ends, density.support(theta)[0], (1, -1), strict=True)
        return any(
            math.isfinite(value)
            and not end.params.isdisjoint(problem.names)
            and not _fades_at(problem, theta, value, inward)
            for end, value, inward in ends
        )


def _fades_at(problem: Problem, theta: ndarray, end: float, inward: int) -> bool:
    """Return whether the density falls to 0 at that end faster than distance^`FADING_POWER`."""
    if problem.density.likelihood.discrete:
        return False
    distances = max(abs(end), np.abs(theta).max()) * np.array(FADING_DISTANCES)
    near, far = problem.density.at(end + inward * distances, theta)
    log_ratio = math.log(FADING_DISTANCES[1] / FADING_DISTANCES[0])
    return bool(near == -np.inf or far - near > FADING_POWER * log_ratio)


def regular_information(problem: Problem, params: Params) -> Information | None:
    """Return `information_at_truth` if the score has mean 0, as the theory needs; else None."""
    found = information_at_truth(problem, params)
    return found if found and (np.abs(found.mean_score) < ZERO_MEAN).all() else None


def theory(cell: Cell, problem: Problem, corrected: bool = False) -> Theory:
    """Return the limits of the MLE, or of the MLE `corrected` for its first-order bias."""
    if not cell.has_truth or (found := regular_information(problem, cell.params)) is None:
        return Theory(bound=math.nan)
    variance, bias = found.variance[0].diagonal(), found.bias[0]
    bias = np.where(np.abs(bias) < ZERO_BIAS * np.sqrt(variance), 0.0, bias)
    limits = {"bias": 0 * bias if corrected else bias / cell.n, "variance": variance / cell.n}
    if not corrected:
        limits["coverage"] = np.full(len(bias), cell.level)
    return Theory({}, limits, variance / cell.n, found.variance[0] / cell.n)


def bound(model: Model, params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bound ∇gᵀ·A·∇g / n of each target g.

    The targets are the params and, in a model of single numbers, the mean, variance, sd and median.
    """
    try:
        problem = problem_of(model, params)
    except Invalid:
        return {}
    if (found := regular_information(problem, params)) is None:
        return {}
    space, gradients = problem.density.space, {}
    if population := model.population and model.population(params):
        with np.errstate(all="ignore"):
            values = tuple(space.point(params)[0].tolist())
            gradients = population_gradients(problem.density, values, population.median)
    gradients |= dict(zip(space.free, np.eye(len(space.free)), strict=True))
    return {name: float(each @ found.variance[0] @ each) / n for name, each in gradients.items()}


def score(model: Model, block: Block, params: Params) -> ndarray:
    """Return the score at the true params. It has no columns where its mean would not be 0."""
    try:
        problem = problem_of(model, params)
    except Invalid:
        return np.empty((block.rows, 0))
    if problem.density.likelihood.black_box or regular_information(problem, params) is None:
        return np.empty((block.rows, 0))
    theta = np.repeat(problem.density.space.point(params), block.rows, 0)
    objective = problem.density.objective(observations_of(model, block))
    gradient = objective(theta, np.arange(block.rows), 2).gradient
    if not problem.constraints:
        return gradient
    _, sizes, axes = np.linalg.svd(problem.constraints(theta[:1]).gradient[0])
    return gradient @ axes[(sizes > RANK_TOLERANCE * sizes[0]).sum() :].T
