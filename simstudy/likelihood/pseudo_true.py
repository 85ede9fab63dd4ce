"""This module finds the limit of a misspecified model's MLE, and its variance about that limit.

Its limit, the pseudo-true value, maximises the expected log-density under the real distribution.
It gives the member of the assumed family that is closest in Kullback–Leibler divergence.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy.core.model import Cell, Theory
from simstudy.distributions import FinitePopulation
from simstudy.likelihood.densities import Density, density_of
from simstudy.likelihood.effort import BROAD
from simstudy.likelihood.expectations import Values, nodes_of
from simstudy.likelihood.information import Information, information
from simstudy.likelihood.maximum import maximum_likelihood
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Status
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.space import space_of
from simstudy.likelihood.theory import ZERO_BIAS

NOMINAL_SIZE = 1000  # the sample size that a quadrature rule is fitted as, for the tolerances' sake
IMPOSSIBLE_WEIGHT = 1e-100  # the assumed density may be 0 at a node that weighs less
SAME_HEIGHT = 1e-8  # the difference within which two log-likelihoods are equal
TAIL_SHARE = 1e-5  # a moment that owes more than this to the far tails is taken to be infinite
# The far tails are the nodes with at most `TAIL_NODES` times the outermost one's probability beyond
# them, as long as that lies within `TAIL_PROBABILITIES`.
TAIL_NODES, TAIL_PROBABILITIES = 3, (1e-30, 1e-12)
ZERO_IN_SDS = 1e-10  # a param within so many standard deviations of 0 is 0


@dataclass(frozen=True)
class PseudoTruth:
    """This holds the pseudo-true params, NaN where there are none, and the theory about them."""

    params: ndarray
    information: Information | None = None

    def theory(self, cell: Cell, sandwich: bool) -> Theory:
        """Return the large-sample bias, variance, standard error and coverage.

        An interval that trusts the model has the wrong width, by the factor √(A / V).
        """
        if (found := self.information) is None:
            return Theory(bound=math.nan)
        variance = found.variance[0].diagonal()
        stated = variance if sandwich else found.inverse[0].diagonal()
        bias = np.where(np.abs(found.bias[0]) < ZERO_BIAS * np.sqrt(variance), 0, found.bias[0])
        if isinstance(population := cell.population, FinitePopulation):
            variance, bias = variance * population.correction(cell.n), bias * math.nan
        normal = NormalDist()
        with np.errstate(divide="ignore"):
            reach = normal.inv_cdf((1 + cell.level) / 2) * np.sqrt(stated / variance)
        limits = {"bias": bias / cell.n, "variance": variance / cell.n}
        limits["model_se"] = np.sqrt(stated / cell.n)
        limits["coverage"] = np.array([2 * normal.cdf(each) - 1 for each in reach])
        return Theory({}, limits, math.nan)


def pseudo_truth(cell: Cell, problem: Problem) -> PseudoTruth | None:
    """Return what the problem's MLE tends to under the distribution that the cell draws from.

    Returns None if that distribution is not known, as that of the user's function is not.
    """
    model, median = cell.model, cell.population.median if cell.population else math.nan
    if model.members:
        return _under_empirical(problem, model.members(cell.params).tobytes(), median)
    if (likelihood := model.likelihood or model.density) is None:
        return None
    space = space_of(model, cell.params)
    values = tuple(space.point(cell.params)[0].tolist())
    return _under_density(problem, density_of(likelihood, space), values, median)


@lru_cache(maxsize=16)
def _under_empirical(problem: Problem, values: bytes, median: float) -> PseudoTruth:
    x, counts = np.unique(np.frombuffer(values), return_counts=True)
    nodes = Observations.of(x[None], counts[None] / counts.sum())
    return _pseudo_true_params(problem, nodes, median, are_atoms=True, are_all=True)


@lru_cache(maxsize=1024)
def _under_density(problem: Problem, real: Density, values: Values, median: float) -> PseudoTruth:
    if (nodes := nodes_of(real, values)) is None:
        return PseudoTruth(np.full(len(problem.names), np.nan))
    discrete = real.likelihood.discrete
    is_bounded = np.isfinite(real.support(np.array([values]))).all()
    return _pseudo_true_params(problem, nodes, median, discrete, bool(discrete and is_bounded))


@np.errstate(all="ignore")
def _pseudo_true_params(
    problem: Problem, nodes: Observations, median: float, are_atoms: bool, are_all: bool
) -> PseudoTruth:
    """Maximise the expected log-density under `nodes`, and check that its theory holds.

    The nodes are a quadrature rule, or some of the distribution's atoms if they `are_atoms`, or
    every atom if they `are_all`.
    """
    assert nodes.weights is not None
    density, weights = problem.density, nodes.weights[0]
    no_limit = PseudoTruth(np.full(len(problem.names), np.nan))
    sample = Observations(nodes.columns, NOMINAL_SIZE * nodes.weights)
    fit = maximum_likelihood(problem, sample, BROAD)
    theta, is_possible = fit.params, np.isfinite(density.at(nodes.outcome[0], fit.params))
    if not (fit.has_estimate[0] and is_possible[weights > IMPOSSIBLE_WEIGHT].all()):
        return no_limit
    # A kink or an edge would settle on a node, unless it is at the median, where the rule is cut.
    if on_node := fit.status[0] == Status.KINK:
        centred = theta.copy()
        centred[:, [*problem.working.locations][:1]] = median
        height = fit.evaluate(centred).value[0]
        if problem.working.locations and height > fit.log_likelihood[0] - SAME_HEIGHT:
            theta, on_node = centred, False
    if not are_all and ((on_node and not are_atoms) or density.has_moving_support):
        return no_limit
    beyond = np.minimum(weights.cumsum(), weights[::-1].cumsum()[::-1])
    tail = np.clip(TAIL_NODES * beyond[[0, -1]].max(), *TAIL_PROBABILITIES)
    in_tails = (beyond < tail) & (not are_all)
    scores = np.nan_to_num(np.abs(density.pointwise(nodes, theta, 1)[1][0]), posinf=0)

    def has_moment(order: int) -> bool:
        """Return whether that moment of the score owes next to nothing to the far tails."""
        terms = np.exp(np.log(weights)[:, None] + order * np.log(scores))
        return bool(
            (terms[in_tails].sum(0) <= TAIL_SHARE * terms.sum(0)).all() & np.isfinite(terms).all()
        )

    if not has_moment(1):
        return no_limit
    rounding = ZERO_IN_SDS * np.sqrt(NOMINAL_SIZE * fit.covariance[0].diagonal())
    limit = np.where(np.abs(theta[0]) < rounding, 0.0, theta[0])
    if fit.status[0] != Status.MAXIMUM or not has_moment(2):
        return PseudoTruth(limit)
    return PseudoTruth(limit, information(problem, theta, nodes, model_is_right=False))
