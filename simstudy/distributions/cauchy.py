"""The Cauchy distribution has the density 1 / (π·(1 + z²)) in standard units, and no mean."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Likelihood, Params, Population, Theory
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution
from simstudy.distributions._mle import closed_form_mle, cox_snell_method
from simstudy.distributions._shared import LOC_AND_SCALE_HINTS, same_value, scale_of_loc, shifted
from simstudy.distributions.numerical.statistics import middle, ordered


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw the ratio of two normal numbers, which takes a fraction of the time of a tangent."""
    x = kernels.draws.normal(rng, rows, n, 0.0, 1.0)
    x /= kernels.draws.normal(rng, rows, n, 0.0, 1.0)
    return shifted(x, params["loc"], params["scale"])


def population(params: Params) -> Population:
    density = 1 / (math.pi * params["scale"])
    return Population(median=params["loc"], density_at_median=density, symmetric=True)


def quartiles(block: Block) -> dict[str, ndarray]:
    """Return the median and half the interquartile range, as a start.

    With both params free the likelihood has one peak.
    """
    x, quarter = ordered(block), block.data.shape[1] // 4
    return {"loc": middle(x), "scale": x[:, -1 - quarter] / 2 - x[:, quarter] / 2}


def closed_form(block: Block) -> Estimate:
    """Return the MLE of both params.

    It needs three observations: with two, a whole semicircle of params shares the maximum.
    """
    found = kernels.cauchy.maximum(np.ascontiguousarray(ordered(block)))
    tied = "there is no single maximum: half the observations are equal, or all but equal"
    return Estimate(found[:2].T, found[2:].T, failures={tied: np.isnan(found[0])})


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, which are 2·scale² / n for both params."""
    return dict.fromkeys(("loc", "scale", "median"), 2 * params["scale"] * params["scale"] / n)


def mle_theory(cell: Cell) -> Theory:
    """Return the large-sample theory of the MLE, which has no bias of order 1 / n."""
    variance = bound(cell.params, cell.n)["loc"]
    return Theory(asymptotic={"bias": 0, "variance": variance, "coverage": cell.level})


MLE = closed_form_mle(closed_form, mle_theory, min_n=3)

DISTRIBUTION = Distribution(
    name="cauchy",
    about="independent draws from the Cauchy distribution, which has no mean",
    params={"loc": Param("the median"), "scale": Param("half the interquartile range", POSITIVE)},
    example={"loc": 1, "scale": 2},
    likelihood=Likelihood(
        "-log(pi * scale) - log(1 + ((x - loc) / scale)^2)",
        start=quartiles,
        closed_form=closed_form,
    ),
    distribution_function="1 / 2 + atan((x - loc) / scale) / pi",
    sample=sample,
    population=population,
    formulas={"median": "loc"},
    scales=scale_of_loc,
    bound=bound,
    estimators={"mle": MLE, "cox_snell": cox_snell_method(MLE, lambda loc, scale: 0)},
    name_hints=LOC_AND_SCALE_HINTS
    | same_value("loc", "median", "x0")
    | same_value("scale", "gamma"),
)
