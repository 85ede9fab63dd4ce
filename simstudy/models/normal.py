"""The normal distribution with mean μ and standard deviation σ."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.estimators import moments
from simstudy.estimators.moments import row_moments
from simstudy.model import (
    Block,
    Cell,
    Estimate,
    Estimator,
    Likelihood,
    Method,
    Model,
    Params,
    Population,
    Theory,
)
from simstudy.params import POSITIVE, Param
from simstudy.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    return kernels.draws.normal(rng, rows, n, params["mu"], params["sigma"])


def population(params: Params) -> Population:
    mu, sigma = params["mu"], params["sigma"]
    peak = 1 / (sigma * math.sqrt(2 * math.pi))
    return Population(mu, sigma, mu, 0, peak, symmetric=True, normal=True)


def bound(params: Params, n: int) -> dict[str, float]:
    square = params["sigma"] * params["sigma"]
    return {
        **dict.fromkeys(("mu", "mean", "median"), square / n),
        **dict.fromkeys(("sigma", "sd"), square / (2 * n)),
        "variance": 2 * square * square / n,
    }


def score(block: Block, params: Params) -> ndarray:
    (means, squares), n, sigma = row_moments(block), block.data.shape[1], params["sigma"]
    z = (means - params["mu"]) / sigma
    return np.column_stack([n * z, squares / (sigma * sigma) + n * z * z - n]) / sigma


def closed_form(block: Block) -> dict[str, ndarray]:
    means, squares = row_moments(block)
    return {"mu": means, "sigma": np.sqrt(squares / block.data.shape[1])}


def mle(cell: Cell) -> Estimator:
    """μ̂ = x̄ and σ̂² = Σ(x − x̄)²/n, with standard errors σ̂/√n and σ̂/√(2n)."""
    n = cell.n

    def fit(block: Block, rng: Stream) -> Estimate:
        mu, sigma = closed_form(block).values()
        return Estimate(
            np.column_stack([mu, sigma]),
            sigma[:, None] / np.sqrt([n, 2 * n]),
            failures={"the maximum is on the bound sigma = 0": sigma == 0},
        )

    def theory() -> Theory:
        parts = moments.mean(cell).theory().exact, moments.sd(cell, lost=0).theory().exact
        exact = {measure: [part[measure] for part in parts] for measure in ("bias", "variance")}
        return Theory(exact, {"coverage": cell.level})

    return Estimator(("mu", "sigma"), fit, ("se",), theory)


MODEL = Model(
    name="normal",
    about="independent draws from the normal distribution",
    params={"mu": Param("the mean"), "sigma": Param("the standard deviation", POSITIVE)},
    example={"mu": 1, "sigma": 2},
    sample=sample,
    population=population,
    bound=bound,
    score=score,
    likelihood=Likelihood(
        "-log(sigma) - log(2 * pi) / 2 - ((x - mu) / sigma)^2 / 2", start=closed_form
    ),
    scales=lambda params: {"mu": params["sigma"]},
    estimators={"mle": Method("maximum likelihood, with Wald intervals", mle, min_n=2)},
    mistaken={
        **dict.fromkeys(
            ("variance", "var", "sigma2"), "use sigma, the square root of the variance"
        ),
        **dict.fromkeys(("sd", "std", "scale", "σ"), "use sigma, with the same value"),
        **dict.fromkeys(("mean", "loc", "μ", "µ"), "use mu, with the same value"),
        "precision": "use sigma, which is 1 / sqrt(precision)",
    },
)
