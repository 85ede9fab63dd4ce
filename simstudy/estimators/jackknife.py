"""The jackknife finds an estimator's bias and standard error by leaving out each observation."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.reasons import passed_on
from simstudy.core.streams import Stream
from simstudy.errors import Invalid
from simstudy.estimators.refitting import OF, Recipe, Refits, bind_inner, wrapped
from simstudy.estimators.resamples import LeaveOneOut

EPSILON = np.finfo(float).eps
ROUNDING_MARGIN = 20  # the rounding error must be this many times smaller than the standard error


def left_out(of: Recipe, cell: Cell) -> Refits:
    """Return the refits of an estimator with each observation left out in turn."""
    return Refits(cell, bind_inner(of, cell, fewer=1), LeaveOneOut(cell), purpose=1)


class JackknifeSums(NamedTuple):
    """These summarise the estimates θᵢ that leave one out. Each is rows × targets."""

    shift: ndarray
    """This is their mean θ̄ less the estimate from all the data."""
    unit: ndarray
    """This is their range. The sums are in this unit, so that they cannot overflow."""
    squares: ndarray
    """This is Σ(θᵢ − θ̄)²."""
    cubes: ndarray
    """This is Σ(θᵢ − θ̄)³."""

    @classmethod
    def of(cls, others: ndarray, values: ndarray, weights: ndarray) -> "JackknifeSums":
        """Summarise the `others` that `Refits` gives, beside the `values` from all the data."""
        found = kernels.resamples.jackknife_sums(others, np.array(values, order="C"), weights)
        return cls(*found.mT)


def jackknife(cell: Cell, of: Recipe) -> Estimator:
    """Bind the jackknife of the estimator `of` to a cell.

    The estimate is θ̂ − (n − 1)(θ̄ − θ̂), where θ̄ is the mean of the n estimates θᵢ that leave one
    out.

    The squared standard error is (n − 1)/n · Σ(θᵢ − θ̄)², and the t interval has n − 1 degrees of
    freedom. It fails where any θᵢ does.
    """
    n, inner, refits = cell.n, bind_inner(of, cell), left_out(of, cell)
    population = cell.population
    least_relative_sd = ROUNDING_MARGIN * n * math.sqrt(n) * EPSILON
    if population and 0 < population.sd < least_relative_sd * abs(population.mean):
        raise Invalid(
            f"the jackknife multiplies rounding errors by n ({n:,}), and these data's mean is too "
            "large beside their sd for that; move the mean towards 0"
        )

    def improve(block: Block, values: ndarray, rng: Stream) -> Estimate:
        others, reasons = refits(block, rng)
        sums = JackknifeSums.of(others, values, LeaveOneOut(cell).weights(block))
        value = values - (n - 1) * sums.shift
        se = sums.unit * np.sqrt((n - 1) / n * sums.squares)
        half = -scipy.special.stdtrit(n - 1, (1 - cell.level) / 2) * se
        failures = {
            passed_on("with one observation left out", why): at for why, at in reasons.items()
        }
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
