"""The posterior modes and means under conjugate priors share this code."""

from collections.abc import Callable, Mapping
from functools import partial
from statistics import NormalDist

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Estimate, Estimator, Method
from simstudy.core.params import POSITIVE, Param
from simstudy.errors import Invalid


def posterior_methods(
    bind: Callable[..., Estimator], options: Mapping[str, Param], under: str
) -> dict[str, Method]:
    """Return the methods `map` and `posterior_mean`, from `bind(cell, mode, **options)`."""
    return {
        "map": Method(f"the posterior mode under {under}", partial(bind, mode=True), options),
        "posterior_mean": Method(
            f"the posterior mean under {under}", partial(bind, mode=False), options
        ),
    }


def pair(prior: ndarray, meaning: str) -> tuple[float, float]:
    if len(prior) != 2:
        raise Invalid(f"prior has {len(prior)} number(s); it must be {meaning}", ("prior",))
    return float(prior[0]), float(prior[1])


def tails(level: float) -> tuple[float, float]:
    """Return the probabilities below the two ends of an equal-tailed interval."""
    return (1 - level) / 2, (1 + level) / 2


def z_value(level: float) -> float:
    return -NormalDist().inv_cdf(tails(level)[0])


GAMMA_MEANING = "[a, b], for a density in proportion to rate^(a − 1) · exp(−b · rate)"
GAMMA_PRIOR = {"prior": Param(f"{GAMMA_MEANING}; b is a rate, not a scale", POSITIVE, ndim=1)}
UNDER_GAMMA = "a gamma prior, with the equal-tailed credible interval"


def from_gamma(shape: ndarray | float, rate: ndarray | float, mode: bool, level: float) -> Estimate:
    """Return the mode or the mean of a gamma posterior, with its credible interval."""
    lower, upper = (scipy.special.gammaincinv(shape, each) / rate for each in tails(level))
    return Estimate(np.maximum(shape - mode, 0) / rate, None, lower, upper)


def dirichlet_weights(counts: ndarray, prior: ndarray | float, mode: bool) -> ndarray:
    """Return the mean or the mode of Dirichlet(counts + prior), up to its sum.

    Where counts + prior is below 1 the density grows without bound as that share nears 0, and the
    mode puts the share at 0.
    """
    return np.maximum(counts + (prior - 1), 0) if mode else counts + prior
