"""A hypergeometric variable counts the successes among members drawn without replacement."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy.core.model import Likelihood, Params, Population
from simstudy.core.params import Param, whole
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution
from simstudy.distributions._formulas import log_choose
from simstudy.distributions._shared import any_array, same_value
from simstudy.distributions.numerical import counts
from simstudy.errors import Invalid


def urn(params: Params) -> tuple[int, int, int]:
    """Return the numbers of members, of successes among them, and of draws."""
    return params["population"], params["successes"], params["draws"]


def prepare(params: Params, n: int) -> Params:
    for name in ("successes", "draws"):
        if params[name] > params["population"]:
            most = f"population ({params['population']:,})"
            raise Invalid(f"{name} is {params[name]:,}; it must be at most {most}", (name,))
    return params


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if any_array(*urn(params)):
        population, successes, draws = map(np.int64, urn(params))
        return rng.hypergeometric(successes, population - successes, draws, (rows, n)).astype(float)
    return counts.draw(rng, rows, n, counts.hypergeometric, *urn(params))


def population(params: Params) -> Population:
    total, successes, draws = urn(params)
    summed = counts.population(*counts.hypergeometric(total, successes, draws))
    symmetric = total in (2 * successes, 2 * draws)
    return replace(summed, mean=draws * successes / total, symmetric=symmetric)


DISTRIBUTION = Distribution(
    name="hypergeometric",
    about="independent counts of the successes among members drawn without replacement",
    params={
        "population": Param("the number of members", whole(1, 1e9)),
        "successes": Param("how many members are successes, such as marked animals", whole(0)),
        "draws": Param("the members drawn for each count", whole(1)),
    },
    example={"population": 100, "successes": 30, "draws": 20},
    likelihood=Likelihood(
        f"{log_choose('successes', 'x')} + {log_choose('population - successes', 'draws - x')}"
        f" - {log_choose('population', 'draws')}",
        ("max(0, draws + successes - population)", "min(successes, draws)"),
        discrete=True,
    ),
    distribution_function=None,
    sample=sample,
    population=population,
    prepare=prepare,
    name_hints={
        **dict.fromkeys(
            ("N", "M", "K", "m", "n", "k"),
            "books differ on its meaning, so use population, successes and draws",
        ),
        **same_value("population", "total"),
        **same_value("successes", "marked", "good", "ngood"),
        **same_value("draws", "sample", "nsample", "size", "trials"),
    },
)
