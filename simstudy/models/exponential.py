"""Estimators of an exponential rate, and of a shift, with their exact theory."""

import math
from dataclasses import replace

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.streams import Stream
from simstudy.distributions import exponential
from simstudy.distributions._mle import cox_snell_method
from simstudy.estimators.moments import OfMean
from simstudy.models import _thresholds
from simstudy.models._conjugate import (
    GAMMA_MEANING,
    GAMMA_PRIOR,
    UNDER_GAMMA,
    from_gamma,
    pair,
    posterior_methods,
)
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import moment_theory


def mle(cell: Cell) -> Estimator:
    """Bind the MLE 1/x̄, which has a mean from n = 2 and a variance from n = 3."""
    n = cell.n

    def theory() -> Theory:
        return Theory(_thresholds.rate_theory(cell.params["rate"], n, n), {"coverage": cell.level})

    fit = OfMean(lambda means, squares: exponential.mle_from_mean(means, n))
    return Estimator(("rate",), fit, ("se",), theory)


def shifted_mle(cell: Cell) -> Estimator:
    """Bind the MLE of the rate and the shift.

    The least observation exceeds the shift by an exponential of rate n·λ.
    """
    n = cell.n

    def fit(block: Block, rng: Stream) -> Estimate:
        return _thresholds.with_exact_intervals(
            exponential.shifted_closed_form(block), n, cell.level
        )

    def theory() -> Theory:
        rate = cell.params["rate"]
        of_rate, excess = _thresholds.rate_theory(rate, n, n - 1), 1 / (n * rate)
        exact = {
            "bias": [of_rate["bias"], excess],
            "variance": [of_rate["variance"], excess * excess],
        }
        return Theory({**exact, "coverage": cell.level})

    return Estimator(("rate", "shift"), fit, ("se", "interval"), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Bind the mean or the mode of the posterior, Gamma(a + n, b + Σx).

    The mean is (a + n)/(b + Σx), and the mode has a − 1 in place of a.
    """
    n, (a, b) = cell.n, pair(prior, GAMMA_MEANING)

    @OfMean
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        return from_gamma(a + n, b + n * means, mode, cell.level)

    def theory() -> Theory:
        # λΣx is Gamma(n, 1). In u = log(λx̄) the trapezoid rule is exact to rounding.
        rate, reach = cell.params["rate"], 9 / math.sqrt(n)
        u = np.linspace(-reach - (120 - 2 * min(math.log(b * rate), 0)) / n, reach, 4001)
        chances = np.exp(n * (u - np.expm1(u)))
        values = (a + n - mode) / (b + n * np.exp(u) / rate)
        unit = from_gamma(a + n, 1, mode, cell.level)
        ends = scipy.special.gammainc(
            n, np.maximum(np.array([unit.lower, unit.upper]) - b * rate, 0)
        )
        moments = moment_theory(values, chances / chances.sum(), rate)
        return Theory(moments | {"coverage": ends[1] - ends[0]})

    return Estimator(("rate",), fit, ("interval",), theory)


MLE = Method("maximum likelihood: with a Wald interval, or exact intervals beside a shift", mle)

MODEL = model_of(
    exponential.DISTRIBUTION,
    {
        "mle": MLE,
        **posterior_methods(posterior, GAMMA_PRIOR, UNDER_GAMMA),
        "cox_snell": cox_snell_method(MLE, lambda rate: rate[:, None]),
    },
)
VARIANTS = {
    "shift": model_of(exponential.SHIFTED, {"mle": replace(MLE, bind=shifted_mle, min_n=2)})
}
