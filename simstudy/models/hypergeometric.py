"""This file estimates a population's successes, or its size as in capture and recapture.

All three params are whole numbers, so an estimator names the one that is `unknown`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.params import Choice, Param
from simstudy.core.streams import Stream
from simstudy.distributions import hypergeometric
from simstudy.distributions.numerical import counts
from simstudy.distributions.numerical.statistics import row_extremes, row_moments
from simstudy.estimators import moments
from simstudy.estimators.moments import OfMean
from simstudy.models._of_distribution import model_of
from simstudy.models._totals import moment_theory

NO_RECAPTURE = "the maximum is at infinity: population → inf"
STEPS_FROM_GUESS = 4  # the MLE is seldom further than this from the moment estimate
LARGEST_POPULATION = 2.0**52  # beyond it, bisection cannot step by 1 in floats


def _integer_maximum(
    slope: Callable[[ndarray, ndarray], ndarray],
    x: ndarray,
    ends: tuple[ndarray, ndarray],
    guess: ndarray,
) -> ndarray:
    """Return the whole number between the `ends` with the highest likelihood, in each data set.

    `slope(k, x)` is log L(k) − log L(k − 1) for each observation, and must change sign at most once
    when summed. Of two equal maxima, the larger is returned. The search walks a few steps from the
    `guess`, and then bisects.
    """
    low, high, trial, steps = ends[0].copy(), ends[1].copy(), np.floor(guess), 0
    while (rows := np.flatnonzero(low < high)).size:
        least, most = low[rows], high[rows]
        k = (
            trial[rows].clip(least + 1, most)
            if steps < STEPS_FROM_GUESS
            else (least + most + 1) // 2
        )
        rises = np.einsum("ij->i", slope(k[:, None], x.take(rows, 0))) >= 0
        low[rows], high[rows] = np.where(rises, k, least), np.where(rises, most, k - 1)
        steps += 1
    return low


def mle(cell: Cell, unknown: str) -> Estimator:
    """Bind the MLE of the `unknown` param.

    From one count x, it is ⌊(population + 1)·x / draws⌋ or ⌊successes·draws / x⌋.
    """
    size, marked, draws = hypergeometric.urn(cell.params)

    def of_successes(block: Block, rng: Stream) -> Estimate:
        x, (least, most) = block.data, row_extremes(block)

        def slope(k: ndarray, x: ndarray) -> ndarray:
            return np.log1p((x * (size + 1) - k * draws) / ((k - x) * (size - k + 1)))

        high = size - draws + least
        failures = {"no number of successes can give all these counts": most > high}
        guess = (size + 1) / draws * row_moments(block)[0]
        found = _integer_maximum(slope, x, (np.minimum(most, high), high), guess)
        return Estimate(found, failures=failures)

    def of_population(block: Block, rng: Stream) -> Estimate:
        x, least = block.data, row_extremes(block)[0]

        def slope(k: ndarray, x: ndarray) -> ndarray:
            return np.log1p((marked * draws / k - x) / (k - marked - draws + x))

        low, means = marked + draws - least, row_moments(block)[0]
        # The likelihood falls beyond `high`, where the positive counts outweigh the zeros.
        high = np.minimum(
            np.ceil(2 * (marked * draws / means + marked + draws)), LARGEST_POPULATION
        )
        ends = low, np.where(means > 0, high, low)
        found = _integer_maximum(slope, x, ends, marked * draws / means)
        return Estimate(np.where(means > 0, found, np.inf), failures={NO_RECAPTURE: means == 0})

    fit = of_successes if unknown == "successes" else of_population
    return Estimator((unknown,), fit, (), partial(_one_count_theory, cell, fit, unknown))


def _one_count_theory(cell: Cell, fit: Callable[[Block, Stream], Estimate], unknown: str) -> Theory:
    """Return exact theory by summation, for a data set that is one count.

    A failed fit is left out, as in a study.
    """
    if cell.n > 1:
        return Theory()
    values, chances = counts.hypergeometric(*hypergeometric.urn(cell.params))
    with np.errstate(all="ignore"):
        found = fit(Block(values[:, None]), Stream("")).value
    failed = np.isinf(found)
    exact = {"failure_rate": float(chances[failed].sum())}
    if not failed.all():
        kept = chances[~failed] / chances[~failed].sum()
        exact |= moment_theory(found[~failed], kept, cell.params[unknown])
    return Theory(exact)


def from_mean(cell: Cell, unknown: str) -> Estimator:
    """Bind the estimator that solves mean count = draws · successes / population.

    For the population's size, that is the Lincoln–Petersen estimator.
    """
    size, marked, draws = hypergeometric.urn(cell.params)

    @OfMean
    def fit(means: ndarray, squares: ndarray) -> Estimate:
        if unknown == "successes":
            return Estimate(size / draws * means)
        return Estimate(marked * draws / means, failures={"no success was drawn": means == 0})

    def theory() -> Theory:
        if unknown == "population":
            return _one_count_theory(cell, fit, unknown)
        variance = moments.mean(cell).theory().exact["variance"]
        return Theory({"bias": 0, "variance": (size / draws) ** 2 * variance})

    return Estimator((unknown,), fit, (), theory)


UNKNOWN = {
    "unknown": Param(
        "the param to estimate; the other two are known",
        Choice(("successes", "population")),
        "successes",
    )
}

MODEL = model_of(
    hypergeometric.DISTRIBUTION,
    {
        "mle": Method("the whole number with the highest likelihood", mle, UNKNOWN),
        "moments": Method(
            "the value at which the expected count is the mean count", from_mean, UNKNOWN
        ),
    },
    truths=lambda params: {name: float(params[name]) for name in ("population", "successes")},
)
