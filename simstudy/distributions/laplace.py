"""The Laplace distribution has the density exp(−|x − loc| / scale) / (2·scale)."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Likelihood, Params, Population, Theory
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, MomentEquations
from simstudy.distributions._mle import closed_form_mle
from simstudy.distributions._shared import same_value, scale_of_loc, shifted
from simstudy.distributions.numerical.statistics import middle, ordered


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    signed = kernels.draws.uniform(rng, rows, n, -1, 1)  # never 0
    x = np.abs(signed)
    kernels.in_place.log(x)
    return shifted(np.copysign(x, signed, out=x), params["loc"], params["scale"])


def population(params: Params) -> Population:
    loc, scale = params["loc"], params["scale"]
    return Population(loc, math.sqrt(2) * scale, loc, 3, 1 / (2 * scale), symmetric=True)


def maximum(block: Block) -> dict[str, ndarray]:
    """Return the MLE, which is the median and the mean distance from it.

    At an even n, every point between the middle two is a maximum; this is their midpoint.
    """
    x = ordered(block)
    loc = middle(x)
    distances = x - loc[:, None]
    return {"loc": loc, "scale": np.einsum("ij->i", np.abs(distances, out=distances)) / x.shape[1]}


def closed_form(block: Block) -> Estimate:
    """Return the MLE, in which each param has the standard error scale / √n."""
    loc, scale = maximum(block).values()
    se = scale / math.sqrt(block.data.shape[1])
    failures = {"the maximum is on the bound scale = 0": scale == 0}
    return Estimate(np.array([loc, scale]).T, np.array([se, se]).T, failures=failures)


def from_moments(mean: ndarray, variance: ndarray) -> dict[str, ndarray]:
    return {"loc": mean, "scale": np.sqrt(variance / 2)}


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, which are scale² / n for both params."""
    unit = params["scale"] * params["scale"] / n
    moments = {"sd": 2 * unit, "variance": 16 * n * unit * unit}
    return dict.fromkeys(("loc", "scale", "mean", "median"), unit) | moments


def score(block: Block, params: Params) -> ndarray:
    """Return the score, Σ sign(z) / scale and (Σ|z| − n) / scale, for z = (x − loc) / scale."""
    z = (block.data - params["loc"]) / params["scale"]
    return np.column_stack([np.sign(z).sum(1), np.abs(z).sum(1) - z.shape[1]]) / params["scale"]


def mle_theory(cell: Cell) -> Theory:
    """Return the MLE's theory. The median is exactly unbiased, by symmetry."""
    asymptotic = {"variance": bound(cell.params, cell.n)["loc"], "coverage": cell.level}
    return Theory({"bias": [0, math.nan]}, asymptotic)


MLE = closed_form_mle(closed_form, mle_theory, "the median and the mean distance from it")

DISTRIBUTION = Distribution(
    name="laplace",
    about="independent draws from the Laplace, or double exponential, distribution",
    params={"loc": Param("the mean and median"), "scale": Param("the mean of |x − loc|", POSITIVE)},
    example={"loc": 1, "scale": 2},
    likelihood=Likelihood(
        "-log(2 * scale) - abs(x - loc) / scale",
        start=maximum,
        closed_form=closed_form,
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function="where(x < loc, exp((x - loc) / scale), 2 - exp((loc - x) / scale)) / 2",
    sample=sample,
    population=population,
    formulas={"mean": "loc", "sd": "sqrt(2) * scale", "median": "loc"},
    moments=MomentEquations(2, from_moments),
    scales=scale_of_loc,
    bound=bound,
    score=score,
    estimators={"mle": MLE},
    name_hints={
        **same_value("loc", "mu", "location", "median", "mean"),
        **same_value("scale", "b"),
        **dict.fromkeys(("sd", "sigma"), "use scale, which is the sd / sqrt(2)"),
        "rate": "use scale, which is 1 / rate",
    },
)
