"""The uniform distribution has params that move its support, and so no Cramér–Rao bound."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._shared import same_value
from simstudy.distributions.numerical.statistics import row_extremes
from simstudy.errors import Invalid, shown


def prepare(params: Params, n: int) -> Params:
    if params["high"] <= params["low"]:
        message = f"high is {shown(params['high'])}; it must be above low ({shown(params['low'])})"
        raise Invalid(message, ("high",))
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return kernels.draws.uniform(rng, rows, n, params["low"], params["high"])


def population(params: Params) -> Population:
    width = params["high"] - params["low"]
    centre = params["low"] + width / 2
    return Population(centre, width / math.sqrt(12), centre, -1.2, 1 / width, symmetric=True)


def start(block: Block) -> dict[str, ndarray]:
    """Return the extremes, moved outward by about one gap."""
    least, most = row_extremes(block)
    gap = (most - least) / block.data.shape[1]
    return {"low": least - gap, "high": most + gap}


def closed_form(block: Block) -> Estimate:
    """Return the MLE, which is the least and the largest observation.

    There is no information to give standard errors.
    """
    least, most = row_extremes(block)
    failures = {"the observations are all equal, so the likelihood has no maximum": least == most}
    value = np.column_stack([least, most])
    return Estimate(value, np.full(value.shape, np.nan), failures=failures)


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    half = np.sqrt(3 * variance)
    return {"low": mean - half, "high": mean + half}


DISTRIBUTION = Distribution(
    name="uniform",
    about="independent draws, all equally likely between two ends",
    params={"low": Param("the lower end"), "high": Param("the upper end")},
    example={"low": 1, "high": 4},
    likelihood=Likelihood(
        "-log(high - low)",
        ("low", "high"),
        start=start,
        closed_form=closed_form,
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="(x - low) / (high - low)",
    sample=sample,
    population=population,
    formulas={"mean": "(low + high) / 2", "sd": "(high - low) / sqrt(12)", "median": "mean"},
    moments=MomentEquations(2, from_moments),
    prepare=prepare,
    scales=lambda params: dict.fromkeys(("low", "high"), params["high"] - params["low"]),
    name_hints={
        **same_value("low", "a", "min", "loc"),
        **same_value("high", "b", "max", "theta"),
        "scale": "use high, which is low + scale",
    },
)
