"""Student's t distribution, shifted and scaled. Its moments exist below order df."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.estimators.moments import log_c4, row_moments
from simstudy.likelihood.densities import Extended
from simstudy.model import Block, Model, Params, Population
from simstudy.models import cauchy, gamma
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """A normal over the root of an independent χ² / df."""
    x = kernels.draws.normal(rng, rows, n, 0, params["scale"])
    squares = gamma.draw(rng, rows, n, params["df"] / 2, 2 / params["df"])
    x /= np.sqrt(squares, out=squares)
    x += params["loc"]
    return x


def population(params: Params) -> Population:
    loc, scale, df = params["loc"], params["scale"], params["df"]
    peak = math.exp(log_c4(df + 1)) / math.sqrt(2 * math.pi)
    sd = scale * math.sqrt(df / (df - 2)) if df > 2 else math.inf if df > 1 else math.nan
    kurtosis = 6 / (df - 4) if df > 4 else math.inf if df > 2 else math.nan
    return Population(loc if df > 1 else math.nan, sd, loc, kurtosis, peak / scale, symmetric=True)


def heavy(block: Block) -> dict[str, ndarray]:
    start = cauchy.quartiles(block)
    return {"loc": start["loc"], "scale": 1.3 * start["scale"], "df": np.full(block.rows, 3.0)}


def light(block: Block) -> dict[str, ndarray]:
    """Nearly normal. The likelihood can have a hill at a small df and rise again beyond it."""
    means, squares = row_moments(block)
    scale = np.sqrt(squares / block.data.shape[1])
    return {"loc": means, "scale": scale, "df": np.full(block.rows, 100.0)}


MODEL = Model(
    name="student_t",
    about="independent draws from Student's t distribution, shifted and scaled",
    params={
        "loc": Param("the median", default=0.0),
        "scale": Param("the scale; the sd is scale · √(df / (df − 2))", POSITIVE, 1.0),
        "df": Param("degrees of freedom; a mean exists above 1, a variance above 2", POSITIVE),
    },
    example={"loc": 1, "scale": 2, "df": 5},
    sample=sample,
    population=population,
    likelihood=Extended(
        "lgamma((df + 1) / 2) - lgamma(df / 2) - log(pi * df) / 2 - log(scale)"
        " - (df + 1) / 2 * log1p(((x - loc) / scale)^2 / df)",
        start=heavy,
        more_starts=(light,),
    ),
    scales=lambda params: {"loc": params["scale"]},
    mistaken={
        **dict.fromkeys(("mu", "location", "median", "mean"), "use loc, with the same value"),
        **dict.fromkeys(("nu", "dof", "ν"), "use df, with the same value"),
        "sigma": "use scale, with the same value",
        "sd": "use scale, which is sd * sqrt((df - 2) / df)",
    },
)
