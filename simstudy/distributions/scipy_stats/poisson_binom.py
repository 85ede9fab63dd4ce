"""A Poisson binomial variable counts the successes in trials that each have their own chance.

Its param is a list, so it has no place in the tables of the other families.
"""

from functools import reduce

import numpy as np
from numpy import ndarray

from simstudy.core.model import Likelihood, Params
from simstudy.core.params import PROBABILITY, Param
from simstudy.distributions._distribution import Distribution
from simstudy.distributions.numerical import counts

NO_FIT = "a total does not tell the trials apart, so their chances are not identified"


def _table(p: bytes) -> counts.MassTable:
    chances = reduce(np.convolve, ([1 - each, each] for each in np.frombuffer(p)), np.ones(1))
    return np.arange(float(chances.size)), chances


@np.errstate(divide="ignore")
def _log_density(x: ndarray, params: Params) -> ndarray:
    """Return the log-probability of x. `params` has `p` whole, or its entries one by one."""
    values, chances = _table(np.hstack([np.ravel(each) for each in params.values()]).tobytes())
    return np.log(np.interp(x, values, chances, left=0, right=0))


DISTRIBUTION = Distribution(
    name="scipy.poisson_binom",
    about="independent draws from scipy.stats.poisson_binom",
    params={"p": Param("the chance of a success in each trial", PROBABILITY, ndim=1)},
    example={"p": [0.1, 0.6, 0.7]},
    likelihood=Likelihood(
        "scipy.stats.poisson_binom",
        (0, "len(p)"),
        discrete=True,
        black_box=_log_density,
        refusal=lambda free: NO_FIT,
        cox_snell=False,
    ),
    distribution_function=None,
    sample=lambda rng, rows, n, params: counts.draw(rng, rows, n, _table, params["p"].tobytes()),
    population=lambda params: counts.population(*_table(params["p"].tobytes())),
)
