"""The bootstrap finds an estimator's standard error, interval and bias from resampled data."""

from dataclasses import replace

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.params import FLAG, Choice, Param, whole
from simstudy.core.reasons import passed_on
from simstudy.core.streams import Stream
from simstudy.estimators.jackknife import EPSILON, JackknifeSums, left_out
from simstudy.estimators.refitting import OF, Recipe, Refits, bind_inner, wrapped
from simstudy.estimators.resamples import LeaveOneOut, WithReplacement

# These measures do not involve the interval, so the inner estimator's theory holds.
OF_THE_VALUE = ("mean", "bias", "variance", "mse", "failure_rate")
NO_BCA = (
    "the BCa interval is undefined: the estimates that leave one out fail or do not vary, or the "
    "resamples all lie on one side"
)
TIE_IN_ERRORS = 1e-10  # estimates within this share of a standard error differ only by rounding


def quantile(ordered: ndarray, used: ndarray, probability: ndarray | float) -> ndarray:
    """Return NumPy's default quantile of the first `used` values of each row. NaN gives NaN."""
    place = (used - 1) * probability
    below = np.where(place >= 0, place, 0).astype(np.intp)
    low, high = (
        np.take_along_axis(ordered, at[..., None], -1)[..., 0]
        for at in (below, np.minimum(below + 1, used - 1))
    )
    return low + (high - low) * (place - below)


def mean_and_sd(estimates: ndarray, used: ndarray) -> tuple[ndarray, ndarray]:
    """Return the mean and the sd of the `used` estimates that are not NaN, along the last axis."""
    if (used < estimates.shape[-1]).any():
        means = np.nansum(estimates, -1) / used
        estimates = np.where(np.isnan(estimates), means[..., None], estimates)
    means, squares = kernels.moments.mean_and_squares(estimates.reshape(used.size, -1))
    return means.reshape(used.shape), np.sqrt(squares.reshape(used.shape) / (used - 1))


def bca_probabilities(
    tails: list[float], below: ndarray, values: ndarray, others: ndarray, weights: ndarray
) -> list[ndarray]:
    """Return the probabilities at which the BCa interval takes the resamples' quantiles.

    For each of the `tails`, with normal quantile z, it is Φ(z₀ + (z₀ + z)/(1 − a(z₀ + z))), where
    Φ(z₀) is the share of resamples `below` the estimate. The acceleration a is Σu³ / (6·(Σu²)^1.5),
    for u = θ̄ − θᵢ of the `others` that leave one out.
    """
    sums = JackknifeSums.of(others, values, weights)
    acceleration = -sums.cubes / (6 * sums.squares**1.5)
    varies = sums.unit > 8 * EPSILON * np.abs(values)
    z0 = np.where(varies & (below > 0) & (below < 1), scipy.special.ndtri(below), np.nan)
    shifted = [z0 + scipy.special.ndtri(each) for each in tails]
    rising = (acceleration * shifted[0] < 1) & (acceleration * shifted[1] < 1)
    z0 = np.where(rising, z0, np.nan)
    return [scipy.special.ndtr(z0 + z / (1 - acceleration * z)) for z in shifted]


def share_below(estimates: ndarray, used: ndarray, values: ndarray, se: ndarray) -> ndarray:
    """Return the share of resamples whose estimate is below `values`.

    A tie counts half. The same data in another order tie, though their last bits differ.
    """
    slack = TIE_IN_ERRORS * se + 2 * EPSILON * np.abs(values)
    under, up_to = (values - slack)[..., None], (values + slack)[..., None]
    counts = np.count_nonzero(estimates < under, -1) + np.count_nonzero(estimates <= up_to, -1)
    return counts / (2 * used)


def bootstrap(cell: Cell, of: Recipe, resamples: int, interval: str, correct: bool) -> Estimator:
    """Bind the bootstrap of the estimator `of` to a cell.

    The estimate is the inner one's, θ̂; or, to `correct` it, 2θ̂ − the mean over resamples.

    Resamples whose fit fails are left out, with a warning. If over half fail there is no standard
    error, interval or correction.
    """
    inner = bind_inner(of, cell)
    refits = [Refits(cell, inner, WithReplacement(cell, resamples))]
    refits += [left_out(of, cell)] if interval == "bca" else []
    tails = [(1 - cell.level) / 2, (1 + cell.level) / 2]

    def improve(block: Block, values: ndarray, rng: Stream) -> Estimate:
        estimates, reasons = refits[0](block, rng)
        estimates = np.array(estimates.swapaxes(1, 2), order="C")
        estimates.sort()  # vectorised, it takes less time than selecting the two ends
        used = np.full(values.shape, resamples)
        if reasons:
            used -= np.count_nonzero(np.isnan(estimates), -1)
        enough = (2 * used >= resamples) & (used > 1)
        mean, se = (np.where(enough, each, np.nan) for each in mean_and_sd(estimates, used))
        lost = {
            passed_on("most resamples failed", why): at & ~enough for why, at in reasons.items()
        }
        warnings = {
            f"some resamples failed and were left out: {why}": at & enough
            for why, at in reasons.items()
        }
        probabilities = [np.where(enough, each, np.nan) for each in tails]
        if interval == "bca":
            below = share_below(estimates, used, values, se)
            others, weights = refits[1](block, rng)[0], LeaveOneOut(cell).weights(block)
            probabilities = bca_probabilities(tails, below, values, others, weights)
            warnings = {NO_BCA: np.isnan(probabilities[0]) & enough, **warnings}
        lower, upper = (quantile(estimates, used, each) for each in probabilities)
        if interval == "basic":
            lower, upper = 2 * values - upper, 2 * values - lower
        if correct:
            return Estimate(2 * values - mean, se, lower, upper, failures=lost, warnings=warnings)
        return Estimate(values, se, lower, upper, warnings=lost | warnings)

    def theory() -> Theory:
        known = inner.theory()
        exact, asymptotic = (
            {
                measure: stated[measure]
                for measure in OF_THE_VALUE
                if measure in stated and not correct
            }
            for stated in (known.exact, known.asymptotic)
        )
        return Theory(exact, asymptotic, known.bound)

    return replace(wrapped(inner, refits, improve), theory=theory)


METHOD = Method(
    "another estimator, with a standard error and an interval from resampling the observations",
    bootstrap,
    {
        "of": OF,
        "resamples": Param("how many are drawn from each data set", whole(2, 10**7), 999),
        "interval": Param(
            "the kind of interval", Choice(("percentile", "basic", "bca")), "percentile"
        ),
        "correct": Param("whether to subtract the bootstrap's estimate of bias", FLAG, False),
    },
    min_n=2,
)
