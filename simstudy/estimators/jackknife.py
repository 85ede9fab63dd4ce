"""The jackknife: an estimator's bias and standard error from leaving out each observation."""

import math
from dataclasses import replace

import numpy as np
import scipy
from numpy import ndarray

from simstudy.errors import Invalid
from simstudy.estimators.refitting import OF, Recipe, Refits, bind_inner, wrapped
from simstudy.estimators.resamples import LeaveOneOut
from simstudy.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.streams import Stream

EPSILON = np.finfo(float).eps


def left_out(of: Recipe, cell: Cell) -> Refits:
    return Refits(cell, bind_inner(of, cell, fewer=1), LeaveOneOut(cell), purpose=1)


def deviations(changes: ndarray, weights: ndarray, n: int) -> tuple[ndarray, ndarray, ndarray]:
    """Along the last axis: the mean, the largest distance from it, and the distances over that.

    Scaled distances can be squared and cubed at any magnitude.
    """
    mean = (weights * changes).sum(-1) / n
    distances = changes - mean[..., None]
    unit = np.abs(distances).max(-1)
    return mean, unit, distances / np.where(unit, unit, 1)[..., None]


def jackknife(cell: Cell, of: Recipe) -> Estimator:
    """θ̂ − (n − 1)(θ̄ − θ̂), where θ̄ is the mean of the n estimates θᵢ that leave one out.

    The squared standard error is (n − 1)/n · Σ(θᵢ − θ̄)², and the t interval has n − 1 degrees of
    freedom. It fails where any θᵢ does.
    """
    n, inner, refits = cell.n, bind_inner(of, cell), left_out(of, cell)
    population = cell.population
    if population and 0 < population.sd < 20 * n * math.sqrt(n) * EPSILON * abs(population.mean):
        raise Invalid(
            f"the jackknife multiplies rounding errors by n ({n:,}), and these data's mean is too "
            "large beside their sd for that; move the mean towards 0"
        )

    def improve(block: Block, values: ndarray, rng: Stream) -> Estimate:
        others, reasons = refits(block, rng)
        weights = LeaveOneOut(cell).weights(block)
        drift, unit, scaled = deviations(others - values[..., None], weights, n)
        value = values - (n - 1) * drift
        se = unit * np.sqrt((n - 1) / n * (weights * scaled * scaled).sum(-1))
        half = -scipy.special.stdtrit(n - 1, (1 - cell.level) / 2) * se
        failures = {f"with one observation left out: {why}": at for why, at in reasons.items()}
        return Estimate(value, se, value - half, value + half, failures=failures)

    return replace(
        wrapped(inner, [refits], improve), theory=lambda: Theory(bound=inner.theory().bound)
    )


METHOD = Method(
    "another estimator less its jackknife estimate of bias, with the jackknife's standard error "
    "and a t interval",
    jackknife,
    {"of": OF},
    min_n=2,
)
