"""The exponential distribution has the density λ·exp(−λx) for x ≥ 0. It may also be shifted."""

import math
from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._shared import ALL_EQUAL, same_value, shifted, shifted_population
from simstudy.distributions.numerical.statistics import row_extremes, row_moments


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    x = kernels.draws.exponential(rng, rows, n, 1 / params["rate"])
    return x if params.get("shift") is None else shifted(x, params["shift"], 1)


def population(params: Params) -> Population:
    rate = params["rate"]
    unshifted = Population(1 / rate, 1 / rate, math.log(2) / rate, 6, density_at_median=rate / 2)
    return shifted_population(unshifted, params.get("shift") or 0.0, 1)


def mle_from_mean(means: ndarray, n: int) -> Estimate:
    """Return λ̂ = 1/x̄, with standard error λ̂/√n."""
    return Estimate(1 / means, 1 / (means * math.sqrt(n)))


def closed_form(block: Block) -> Estimate:
    return mle_from_mean(row_moments(block)[0], block.data.shape[1])


def shifted_closed_form(block: Block) -> Estimate:
    """Return the MLE of the rate and the shift.

    The shift is the least observation, and has no information to give a standard error.
    """
    least, most = row_extremes(block)
    rate = mle_from_mean(row_moments(block)[0] - least, block.data.shape[1])
    return Estimate(
        np.column_stack([rate.value, least]),
        np.column_stack([rate.se, np.full(block.rows, np.nan)]),
        failures={ALL_EQUAL: least == most},
    )


def shifted_start(block: Block) -> dict[str, ndarray]:
    """Return the unbiased estimates, which leave every observation inside the support."""
    rate, least = shifted_closed_form(block).value.T
    return {"rate": rate, "shift": least - 1 / (rate * block.data.shape[1])}


def shifted_from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    return {"rate": 1 / np.sqrt(variance), "shift": mean - np.sqrt(variance)}


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds. That of a multiple of λᵏ is (k · truth)² / n."""
    rate, mean = params["rate"], 1 / params["rate"]
    slopes = {"rate": rate, "mean": mean, "sd": mean, "median": math.log(2) * mean}
    slopes["variance"] = 2 * mean * mean
    return {target: slope * slope / n for target, slope in slopes.items()}


def score(block: Block, params: Params) -> ndarray:
    """Return the score n·(1/λ − x̄)."""
    return block.data.shape[1] * (1 / params["rate"] - row_moments(block)[0][:, None])


MOMENTS = MomentEquations(1, lambda mean: {"rate": 1 / mean})

DISTRIBUTION = Distribution(
    name="exponential",
    about="independent waiting times with a constant rate",
    params={
        "rate": Param("events per unit of time; the mean is 1 / rate, beyond any shift", POSITIVE),
        "shift": Param("the least possible time; if it is given, it is estimated", default=None),
    },
    example={"rate": 2},
    likelihood=Likelihood(
        "log(rate) - rate * x", (0, math.inf), start=MOMENTS, closed_form=closed_form, unimodal=True
    ),
    distribution_function="-expm1(-rate * x)",
    sample=sample,
    population=population,
    information={"rate": "1 / rate^2"},
    formulas={"mean": "1 / rate", "sd": "1 / rate", "median": "log(2) / rate"},
    moments=MOMENTS,
    bound=bound,
    score=score,
    name_hints={
        "scale": "use rate, which is 1 / scale",
        "mean": "use rate, which is 1 / mean",
        **same_value("rate", "lambda", "λ"),
        **same_value("shift", "loc", "location", "threshold"),
    },
)

SHIFTED = replace(
    DISTRIBUTION,
    about="independent waiting times with a constant rate, after a delay",
    example={"rate": 2, "shift": 1},
    likelihood=Likelihood(
        "log(rate) - rate * (x - shift)",
        ("shift", math.inf),
        start=shifted_start,
        closed_form=shifted_closed_form,
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="-expm1(-rate * (x - shift))",
    formulas={"mean": "shift + 1 / rate", "sd": "1 / rate", "median": "shift + log(2) / rate"},
    moments=MomentEquations(2, shifted_from_moments),
    bound=None,
    score=None,
    scales=lambda params: {"shift": 1 / params["rate"]},
)
VARIANTS = {"shift": SHIFTED}
