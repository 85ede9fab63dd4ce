"""What the MLE of a wrong model tends to, and how it varies about that.

Its limit, the pseudo-true value, maximises the expected log-density under the real distribution.
It gives the member of the assumed family that is closest in Kullback–Leibler divergence.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy.likelihood.densities import Density, density_of
from simstudy.likelihood.estimates import estimate_of
from simstudy.likelihood.fitter import Fit
from simstudy.likelihood.information import Information, Values, information, nodes_of
from simstudy.likelihood.newton import Outcome
from simstudy.likelihood.objective import Sample
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.space import space_of
from simstudy.model import Cell, Likelihood, Theory

# Of the models that have a density and do not fit it with the fitter.
DENSITIES = {
    "uniform": Likelihood("-log(high - low)", ("low", "high")),
    "gaussian_mixture": Likelihood(
        "log(sum(weights / sigmas * exp(-((x - means) / sigmas)^2 / 2))) - log(2 * pi) / 2"
    ),
}


@dataclass(frozen=True)
class Closest:
    """The pseudo-true params, NaN where there are none, and the theory about them."""

    theta: ndarray
    information: Information | None = None

    def theory(self, cell: Cell, sandwich: bool) -> Theory:
        """An interval that trusts the model has the wrong width, by the factor √(A / V)."""
        if (found := self.information) is None:
            return Theory(bound=math.nan)
        variance = found.variance[0].diagonal()
        stated = variance if sandwich else found.inverse[0].diagonal()
        normal = NormalDist()
        reach = normal.inv_cdf((1 + cell.level) / 2) * np.sqrt(stated / variance)
        bias = np.where(np.abs(found.bias[0]) < 1e-9 * np.sqrt(variance), 0, found.bias[0])
        limits = {"bias": bias / cell.n, "variance": variance / cell.n}
        limits["model_se"] = np.sqrt(stated / cell.n)
        limits["coverage"] = np.array([2 * normal.cdf(each) - 1 for each in reach])
        return Theory({}, limits, math.nan)


def closest(cell: Cell, problem: Problem) -> Closest | None:
    """None if the real distribution is not known, as that of the user's function is not."""
    model, median = cell.model, cell.population.median if cell.population else math.nan
    if model.name == "empirical":
        return _among_rows(problem, cell.params["values"].tobytes(), median)
    if (likelihood := model.likelihood or DENSITIES.get(model.name)) is None:
        return None
    space = space_of(model, cell.params)
    real = density_of(replace(model, likelihood=likelihood), space)
    return _under(problem, real, tuple(space.point(cell.params)[0].tolist()), median)


@lru_cache(maxsize=16)
def _among_rows(problem: Problem, values: bytes, median: float) -> Closest:
    x, counts = np.unique(np.frombuffer(values), return_counts=True)
    return _closest(problem, Sample(x[None], counts[None] / counts.sum()), median, True, True)


@lru_cache(maxsize=1024)
def _under(problem: Problem, real: Density, values: Values, median: float) -> Closest:
    if (nodes := nodes_of(real, values)) is None:
        return Closest(np.full(len(problem.density.space.free), np.nan))
    discrete, ends = real.likelihood.discrete, real.support(np.array([values]))
    return _closest(problem, nodes, median, discrete, bool(np.isfinite(ends).all() and discrete))


@np.errstate(all="ignore")
def _closest(problem: Problem, nodes: Sample, median: float, atoms: bool, whole: bool) -> Closest:
    """The nodes are the distribution's own `atoms`, or even the `whole` of it, or only a rule."""
    density, x = problem.density, nodes.x[0]
    assert nodes.weights is not None
    weights, start = nodes.weights[0], np.full((1, len(density.space.free)), np.nan)
    none = Closest(start[0].copy())
    start[:, density.locations[:1]] = median
    fit = Fit(problem, Sample(nodes.x, 1000 * nodes.weights), [start])
    found, outcome = estimate_of(fit, None), fit.peak.outcome[0]
    theta = found.value
    if any(np.any(mask) for mask in found.failures.values()):
        return none
    if not np.isfinite(density.at(x, theta)[weights > 1e-100]).all():
        return none
    # A kink or an edge would settle on a node, unless it is at the median, where the rule is cut.
    if on_node := outcome == Outcome.CORNER:
        centred = np.where(np.isnan(start), theta, start)
        height = fit.objective(centred, np.arange(1), 0).value[0]
        if density.locations and height > fit.peak.value[0] - 1e-8:
            theta, on_node = centred, False
    if not whole and ((on_node and not atoms) or problem.support_slopes[0].any()):
        return none
    beyond = np.minimum(weights.cumsum(), weights[::-1].cumsum()[::-1])
    tails = (beyond < max(1e-30, min(3 * beyond[[0, -1]].max(), 1e-12))) & (not whole)
    scores = np.nan_to_num(np.abs(density.pointwise(nodes.x, theta, 1)[1][0]), posinf=0)

    def exists(order: int) -> bool:
        """Whether that moment of the score owes next to nothing to the far tails."""
        terms = np.exp(np.log(weights)[:, None] + order * np.log(scores))
        return bool((terms[tails].sum(0) <= 1e-5 * terms.sum(0)).all() & np.isfinite(terms).all())

    if not exists(1):
        return none
    rounding = 1e-10 * np.sqrt(1000 * fit.peak.inverse[0].diagonal())
    limit = np.where(np.abs(theta[0]) < rounding, 0.0, theta[0])
    if outcome != Outcome.MAXIMUM or not exists(2):
        return Closest(limit)
    return Closest(limit, information(density, problem.constraints, theta, nodes, right=False))
