"""This module has what the estimators under conjugate priors share.

Each model binds its posterior mean and mode with one function, whose argument `mode` says which is
wanted. For a beta, gamma or Dirichlet posterior, the mode is the mean's formula with every shape
lowered by 1.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Estimate, Estimator, Method
from simstudy.core.params import POSITIVE, Param
from simstudy.errors import Invalid
from simstudy.models._intervals import tails

GAMMA_MEANING = "[a, b], for a density in proportion to rate^(a − 1) · exp(−b · rate)"
GAMMA_PRIOR = {"prior": Param(f"{GAMMA_MEANING}; b is a rate, not a scale", POSITIVE, ndim=1)}
UNDER_GAMMA = "a gamma prior, with the equal-tailed credible interval"


def posterior_methods(
    bind: Callable[..., Estimator], options: Mapping[str, Param], under: str
) -> dict[str, Method]:
    """Return the methods `map` and `posterior_mean`, from `bind(cell, mode, **options)`.

    `under` describes the prior, in words that can follow "the posterior mean under".
    """
    return {
        "map": Method(f"the posterior mode under {under}", partial(bind, mode=True), options),
        "posterior_mean": Method(
            f"the posterior mean under {under}", partial(bind, mode=False), options
        ),
    }


def prior_pair(prior: ndarray, meaning: str) -> tuple[float, float]:
    """Return the two numbers of the option `prior`. Raises `Invalid` if it has more or fewer."""
    if len(prior) != 2:
        raise Invalid(f"prior has {len(prior)} number(s); it must be {meaning}", ("prior",))
    return float(prior[0]), float(prior[1])


def pseudocount(shape: float, mode: bool) -> float:
    """Return what a prior of this shape adds to a count, in the posterior mode or else the mean."""
    return shape - 1 if mode else shape


def gamma_posterior(
    shape: ndarray | float, rate: ndarray | float, mode: bool, level: float
) -> Estimate:
    """Return the mode or the mean of a gamma posterior, with its equal-tailed credible interval."""
    lower, upper = (scipy.special.gammaincinv(shape, each) / rate for each in tails(level))
    value = np.maximum(shape - 1 if mode else shape, 0) / rate
    return Estimate(value, lower=lower, upper=upper)


def dirichlet_weights(counts: ndarray, prior: ndarray | float, mode: bool) -> ndarray:
    """Return weights in proportion to the mode or the mean of Dirichlet(counts + prior).

    Where counts + prior is below 1 the density grows without bound as that share nears 0, and the
    mode puts the share at 0.
    """
    return np.maximum(counts + (prior - 1), 0) if mode else counts + prior
