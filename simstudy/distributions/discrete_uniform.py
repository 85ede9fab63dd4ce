"""The discrete uniform distribution makes the integers from `low` to `high` equally likely."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Likelihood, Params, Population
from simstudy.core.params import FLAG, Number, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, FinitePopulation
from simstudy.distributions._shared import same_value, shifted
from simstudy.errors import Invalid


def size(params: Params) -> int:
    return params["high"] - params["low"] + 1


def is_replaced(params: Params) -> bool:
    return params.get("replace") is not False


def check_enough(members: int, params: Params, n: int) -> None:
    """Raise `Invalid` if a sample of n would need more members than there are to draw."""
    if n > members and not is_replaced(params):
        raise Invalid(
            f"a sample of {n:,} cannot be drawn without replacement from {members:,}; "
            "lower the sample size, or `skip` this cell",
            ("replace",),
        )


def places(rng: Stream, rows: int, n: int, members: int, params: Params) -> ndarray:
    """Return which of the members are drawn, counted from 0, as floats."""
    if is_replaced(params):
        x = kernels.draws.uniform(rng, rows, n, 0, members)
        return np.minimum(np.floor(x, out=x), members - 1, out=x)
    x = kernels.draws.uniform(rng, rows, n)
    kernels.discrete.without_replacement(x, members)
    return x


def as_drawn(population: Population, members: int, params: Params) -> Population:
    """Return the population, which is finite if its members are not replaced."""
    return population if is_replaced(params) else FinitePopulation(**vars(population), size=members)


def prepare(params: Params, n: int) -> Params:
    if params["high"] < params["low"]:
        message = f"high is {params['high']}; it must be at least low ({params['low']})"
        raise Invalid(message, ("high",))
    check_enough(size(params), params, n)
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return shifted(places(rng, rows, n, size(params), params), params["low"], 1)


def population(params: Params) -> Population:
    centre, square = (params["low"] + params["high"]) / 2, size(params) ** 2
    kurtosis = -1.2 * (square + 1) / (square - 1) if square > 1 else math.nan
    each = Population(centre, math.sqrt((square - 1) / 12), centre, kurtosis, symmetric=True)
    return as_drawn(each, size(params), params)


END = Number(-1e12, 1e12, (True, True), whole=True)  # a uniform draw has 52 bits to choose with
# With no default, leaving it out adds nothing to the key of a cell's random stream.
REPLACE = Param(
    "whether a member can be drawn twice in a data set, as it can unless this is false", FLAG, None
)

DISTRIBUTION = Distribution(
    name="discrete_uniform",
    about="whole numbers between two ends, all equally likely, such as serial numbers",
    params={
        "low": Param("the least value", END),
        "high": Param("the largest value", END),
        "replace": REPLACE,
    },
    example={"low": 1, "high": 250},
    likelihood=Likelihood("-log(high - low + 1)", ("low", "high"), discrete=True),
    distribution_function="(x - low + 1) / (high - low + 1)",
    sample=sample,
    population=population,
    prepare=prepare,
    scales=lambda params: dict.fromkeys(("low", "high"), size(params)),
    name_hints={
        **same_value("low", "a", "min"),
        **same_value("high", "b", "max", "N", "theta"),
        **same_value("replace", "replacement"),
    },
)
