"""Student's t distribution, shifted and scaled. Its moments exist below order df."""

import math

from numpy import ndarray

from simstudy.model import Model, Params, Population
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return params["loc"] + params["scale"] * rng.standard_t(params["df"], (rows, n))


def population(params: Params) -> Population:
    loc, scale, df = params["loc"], params["scale"], params["df"]
    peak = math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(df * math.pi)
    sd = scale * math.sqrt(df / (df - 2)) if df > 2 else math.inf if df > 1 else math.nan
    kurtosis = 6 / (df - 4) if df > 4 else math.inf if df > 2 else math.nan
    return Population(loc if df > 1 else math.nan, sd, loc, kurtosis, peak / scale, symmetric=True)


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
    scales=lambda params: {"loc": params["scale"]},
)
