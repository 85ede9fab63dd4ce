"""This module gives the method of moments to any distribution that states its equations."""

import math
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.params import Number
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution
from simstudy.distributions.numerical.member import member_of
from simstudy.distributions.numerical.statistics import central_moments
from simstudy.estimators.moments import OfMean, OfMoments

STEP = 1e-4  # of a moment, in units of the sd to its order, for the delta method's derivatives
FARTHEST_MEAN = 1e6  # in sds from 0; beyond it, those derivatives are lost in rounding
TOTAL_TOLERANCE = 1e-6  # of the total probability of the quadrature rule


def method_of_moments(distribution: Distribution) -> Method:
    assert distribution.moments
    about = "the method of moments, with divisor n"
    return Method(about, partial(_bind, distribution), min_n=min(distribution.moments.order, 2))


def _bind(distribution: Distribution, cell: Cell) -> Estimator:
    """Bind the solution of the moment equations, with the delta method's variance as its theory."""
    equations = distribution.moments
    assert equations
    domains = {
        name: param.domain
        for name, param in distribution.params.items()
        if isinstance(param.domain, Number) and cell.params.get(name) is not None
    }
    known = {name: cell.params[name] for name, domain in domains.items() if domain.whole}
    targets = tuple(name for name in domains if name not in known)
    low, high = np.array([(domains[name].low, domains[name].high) for name in targets]).T

    def solve(*moments: ndarray) -> ndarray:
        solution = equations.solve(*moments[: equations.order], **known)
        return np.array([solution[name] for name in targets]).T

    def estimate(*moments: ndarray) -> Estimate:
        value = solve(*moments)
        failures = {"the observations are all equal": equations.order > 1 and moments[1] == 0}
        possible = ((low <= value) & (value <= high)).all(1)
        failures[f"no params of {distribution.name} have the sample's moments"] = ~possible
        return Estimate(value, failures=failures)

    def from_squares(means: ndarray, squares: ndarray) -> Estimate:
        return estimate(means, squares / cell.n)

    def from_data(block: Block, rng: Stream) -> Estimate:
        return estimate(*central_moments(block, equations.order))

    def theory() -> Theory:
        found = _influence(distribution, cell, equations.order)
        if found is None:
            return Theory()
        moments, steps, influence = found
        with np.errstate(all="ignore"):
            up, down = (solve(*(moments[:, None] + np.diag(side * steps))) for side in (1, -1))
        effects = ((up - down) / (2 * steps[:, None])).T @ influence
        return Theory({}, {"variance": (effects * effects).sum(1) / cell.n})

    fit = {1: OfMean(from_squares), 2: OfMoments(from_squares)}.get(equations.order, from_data)
    return Estimator(targets, fit, (), theory)


@np.errstate(all="ignore")
def _influence(
    distribution: Distribution, cell: Cell, order: int
) -> tuple[ndarray, ndarray, ndarray] | None:
    """Return the true moments, a small step in each, and their influence functions.

    The functions are given at the nodes of a quadrature rule, times the roots of its weights.
    Returns None if the sample moments have no variance.
    """
    panels = member_of(distribution.likelihood, cell.params).panels
    population = distribution.population(cell.params)
    if not (
        abs(panels.total - 1) < TOTAL_TOLERANCE
        and abs(population.mean) < FARTHEST_MEAN * population.sd
    ):
        return None
    if not math.isfinite(panels.moment(population.mean, 2 * order)):
        return None
    x, weights = panels.nodes()
    deviations = x - population.mean
    powers = deviations ** np.arange(order + 1)[:, None]
    central = powers @ weights
    influence = [deviations] + [
        powers[k] - central[k] - k * central[k - 1] * deviations for k in range(2, order + 1)
    ]
    steps = STEP * population.sd ** np.arange(1, order + 1)
    if distribution.likelihood.support[0] == 0:  # the mean must stay above 0
        steps[0] = min(steps[0], STEP * population.mean)
    return np.append(population.mean, central[2:]), steps, np.array(influence) * np.sqrt(weights)
