"""Student's t distribution is shifted and scaled here. Its moments exist below order df."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations, cauchy, gamma
from simstudy.distributions._shared import (
    LOC_AND_SCALE_HINTS,
    same_value,
    scale_of_loc,
    shifted,
    with_tail_index,
)
from simstudy.distributions.numerical.statistics import central_moments, log_c4


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw a normal over the root of an independent χ² / df."""
    x = kernels.draws.normal(rng, rows, n, 0, params["scale"])
    squares = gamma.draw(rng, rows, n, params["df"] / 2, 2 / params["df"])
    x /= np.sqrt(squares, out=squares)
    return shifted(x, params["loc"], 1)


@np.errstate(all="ignore")
def population(params: Params) -> Population:
    loc, scale, df = params["loc"], params["scale"], np.float64(params["df"])
    density = math.exp(log_c4(params["df"] + 1)) / math.sqrt(2 * math.pi) / scale
    sd = scale * np.sqrt(df / (df - 2))
    return with_tail_index(Population(loc, sd, loc, 6 / (df - 4), density, symmetric=True), df)


def heavy_tailed_start(block: Block) -> dict[str, ndarray]:
    """Return a start with heavy tails, from the quartiles."""
    start = cauchy.quartiles(block)
    return {"loc": start["loc"], "scale": 1.3 * start["scale"], "df": np.full(block.rows, 3.0)}


def light_tailed_start(block: Block) -> dict[str, ndarray]:
    """Return a start that is nearly normal.

    The likelihood can have a peak at a small df and rise again beyond it.
    """
    mean, variance = central_moments(block, 2)
    return {"loc": mean, "scale": np.sqrt(variance), "df": np.full(block.rows, 100.0)}


def from_moments(
    mean: ndarray, variance: ndarray, third: ndarray, fourth: ndarray
) -> dict[str, ndarray]:
    kurtosis = fourth / variance / variance - 3
    df = np.where(kurtosis > 0, 4 + 6 / kurtosis, np.nan)
    return {"loc": mean, "scale": np.sqrt(variance * (df - 2) / df), "df": df}


DISTRIBUTION = Distribution(
    name="student_t",
    about="independent draws from Student's t distribution, shifted and scaled",
    params={
        "loc": Param("the median", default=0.0),
        "scale": Param("the scale; the sd is scale · √(df / (df − 2))", POSITIVE, 1.0),
        "df": Param("degrees of freedom; a mean exists above 1, a variance above 2", POSITIVE),
    },
    example={"loc": 1, "scale": 2, "df": 5},
    likelihood=Likelihood(
        "-lbeta(df / 2, 1 / 2) - log(df) / 2 - log(scale)"
        " - (df + 1) / 2 * log1p(((x - loc) / scale)^2 / df)",
        start=heavy_tailed_start,
        more_starts=(light_tailed_start,),
    ),
    distribution_function=(
        "(x > loc) + (1 / 2 - (x > loc))"
        " * beta_cdf(df / 2, 1 / 2, df / (df + ((x - loc) / scale)^2))"
    ),
    sample=sample,
    population=population,
    formulas={
        "mean": "loc",
        "variance": "scale^2 * df / (df - 2) if df > 2 else inf",
        "median": "loc",
    },
    moments=MomentEquations(4, from_moments),
    scales=scale_of_loc,
    name_hints={
        **LOC_AND_SCALE_HINTS,
        **same_value("loc", "median", "mean"),
        **same_value("df", "nu", "dof", "ν"),
        "sd": "use scale, which is sd * sqrt((df - 2) / df)",
    },
)
