"""What holds at the true params of a regular model: theory, the bound and the score."""

import math

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, listed
from simstudy.likelihood import information
from simstudy.likelihood.estimation import problem_of, sample_of
from simstudy.likelihood.problem import Problem
from simstudy.model import Block, Cell, Model, Params, Theory, spelled


def at_truth(problem: Problem, params: Params) -> information.Information | None:
    """None unless the problem is regular: its assumptions hold, and no param moves the support."""
    space = problem.density.space
    truths = spelled({name: params[name] for name, _ in space.shapes})
    theta = space.point(params)
    with np.errstate(all="ignore"):
        met = not problem.constraints or (np.abs(problem.constraints(theta)[0]) < 1e-9).all()
    if not met or any(not math.isclose(truths[name], value) for name, value in space.known):
        return None
    if problem.support_slopes[0].any() or not space.box(1).holds(theta).all():
        return None
    return information.information_at(
        problem.density, problem.constraints, tuple(theta[0].tolist())
    )


def is_regular(found: information.Information | None) -> bool:
    """Whether the score has mean 0, as the theory needs."""
    return found is not None and bool((np.abs(found.drift) < 1e-4).all())


def theory(cell: Cell, problem: Problem, biased: bool = True) -> Theory:
    if not is_regular(found := at_truth(problem, cell.params)):
        return Theory(bound=math.nan)
    assert found is not None
    variance = found.variance[0].diagonal() / cell.n
    bias = found.bias[0] / cell.n * biased
    bias = np.where(np.abs(bias) * cell.n < 1e-9 * np.sqrt(variance * cell.n), 0.0, bias)
    limits = {"bias": bias, "variance": variance}
    return Theory({}, limits | ({"coverage": cell.level} if biased else {}), variance)


def bound(model: Model, params: Params, n: int) -> dict[str, float]:
    """∇gᵀ·A·∇g / n for each param and, in a model of single numbers, each of its other targets."""
    try:
        problem = problem_of(model, params)
    except Invalid:
        return {}
    if not is_regular(found := at_truth(problem, params)):
        return {}
    assert found is not None
    space, slopes = problem.density.space, {}
    if population := model.population and model.population(params):
        with np.errstate(all="ignore"):
            values = tuple(space.point(params)[0].tolist())
            slopes = information.population_slopes(problem.density, values, population.median)
    slopes |= dict(zip(space.free, np.eye(len(space.free)), strict=True))
    return {name: float(slope @ found.variance[0] @ slope) / n for name, slope in slopes.items()}


def score(model: Model, block: Block, params: Params) -> ndarray:
    """It has no columns where its mean would not be 0."""
    problem = problem_of(model, params)
    if problem.density.opaque or not is_regular(found := at_truth(problem, params)):
        return np.empty((block.rows, 0))
    assert found is not None
    theta = np.repeat(problem.density.space.point(params), block.rows, 0)
    objective = problem.density.objective(sample_of(model, block))
    gradient = objective(theta, np.arange(block.rows), 2).gradient
    if not problem.constraints:
        return gradient
    _, sizes, axes = np.linalg.svd(problem.constraints(theta[:1])[2][0])
    return gradient @ axes[(sizes > 1e-10 * sizes[0]).sum() :].T


def check_normalised(problem: Problem, params: Params) -> None:
    """Refuse a density that integrates to 1 at the truth alone, as if a term had been left out."""
    found, density = at_truth(problem, params), problem.density
    if found is None or is_regular(found):
        return
    theta, box = density.space.point(params), density.space.box(1)
    with np.errstate(all="ignore"):
        step = np.nan_to_num(found.drift)
        spread = np.sqrt(found.variance.diagonal(0, 1, 2)) / box.slopes(theta)[0]
        step *= np.nan_to_num(spread, nan=1.0).clip(max=np.where(box.bounded, 1, np.inf))
        nearby = box.moved(theta, 0.02 * step / np.nanmax(np.abs(found.drift), initial=1e-4))
        nearby = problem.constraints.restored(nearby, box, np.ones(theta.shape))
        totals = [
            information.panels_of(density, tuple(p[0].tolist())).total for p in (theta, nearby)
        ]
    if abs(totals[1] - totals[0]) > 1e-6:
        names = listed(np.array(density.space.free)[np.abs(found.drift[0]) >= 1e-4])
        raise Invalid(
            f"log_density has total probability 1 at the true params, but not when {names} "
            "changes, so its maximum would mean nothing; add the term that is missing, or "
            "`constraints` such as sum(theta) == 1, or hold the param `fixed`"
        )
