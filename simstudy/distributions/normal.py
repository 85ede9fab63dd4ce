"""The normal distribution has the density exp(−(x − μ)² / 2σ²) / (σ·√(2π))."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, Likelihood, Params, Population
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._formulas import LOG_ROOT_2PI
from simstudy.distributions._shared import same_value
from simstudy.distributions.numerical.statistics import row_moments


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return kernels.draws.normal(rng, rows, n, params["mu"], params["sigma"])


def population(params: Params) -> Population:
    mu, sigma = params["mu"], params["sigma"]
    density = 1 / (sigma * math.sqrt(2 * math.pi))
    return Population(mu, sigma, mu, 0, density, symmetric=True, normal=True)


def mle_from_squares(means: ndarray, squares: ndarray, n: int) -> Estimate:
    """Return μ̂ = x̄ and σ̂² = Σ(x − x̄)²/n, with standard errors σ̂/√n and σ̂/√(2n)."""
    sigma = np.sqrt(squares / n)
    return Estimate(
        np.array([means, sigma]).T,
        (sigma / np.sqrt([[n], [2 * n]])).T,
        failures={"the maximum is on the bound sigma = 0": sigma == 0},
    )


def closed_form(block: Block) -> Estimate:
    return mle_from_squares(*row_moments(block), block.data.shape[1])


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, which are σ²/n for μ, σ²/2n for σ and 2σ⁴/n for σ²."""
    square = params["sigma"] * params["sigma"]
    return {
        **dict.fromkeys(("mu", "mean", "median"), square / n),
        **dict.fromkeys(("sigma", "sd"), square / (2 * n)),
        "variance": 2 * square * square / n,
    }


def score(block: Block, params: Params) -> ndarray:
    """Return the score, which is Σ(x − μ) / σ² for μ and (Σ(x − μ)²/σ² − n) / σ for σ."""
    (means, squares), n, sigma = row_moments(block), block.data.shape[1], params["sigma"]
    z = (means - params["mu"]) / sigma
    return np.column_stack([n * z, squares / (sigma * sigma) + n * z * z - n]) / sigma


MOMENTS = MomentEquations(2, lambda mean, variance: {"mu": mean, "sigma": np.sqrt(variance)})

DISTRIBUTION = Distribution(
    name="normal",
    about="independent draws from the normal distribution",
    params={"mu": Param("the mean"), "sigma": Param("the standard deviation", POSITIVE)},
    example={"mu": 1, "sigma": 2},
    likelihood=Likelihood(
        f"-log(sigma) - {LOG_ROOT_2PI} - ((x - mu) / sigma)^2 / 2",
        start=MOMENTS,
        closed_form=closed_form,
        unimodal=True,
    ),
    distribution_function="normal_cdf((x - mu) / sigma)",
    sample=sample,
    population=population,
    information={"mu": "1 / sigma^2", "sigma": "2 / sigma^2"},
    formulas={"mean": "mu", "sd": "sigma", "median": "mu"},
    moments=MOMENTS,
    scales=lambda params: {"mu": params["sigma"]},
    bound=bound,
    score=score,
    name_hints={
        **dict.fromkeys(
            ("variance", "var", "sigma2"), "use sigma, the square root of the variance"
        ),
        **same_value("sigma", "sd", "std", "scale", "σ"),
        **same_value("mu", "mean", "loc", "μ", "µ"),
        "precision": "use sigma, which is 1 / sqrt(precision)",
    },
)
