"""The von Mises distribution of an angle in radians has a density ∝ exp(κ·cos(x − μ)).

Draws lie between −π and π. The mean, sd and median are those of these numbers, not circular ones.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimator, Likelihood, Method, Params
from simstudy.core.params import Number, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution
from simstudy.distributions._shared import any_array, same_value
from simstudy.distributions.numerical.member import member_of, population_of


def start(block: Block) -> dict[str, ndarray]:
    """Return the mean direction, which is the MLE, and Banerjee's approximation to that of κ."""
    sine, cosine = np.sin(block.data).mean(1), np.cos(block.data).mean(1)
    square = np.clip(sine * sine + cosine * cosine, 1e-12, 1 - 1e-15)
    return {"mu": np.arctan2(sine, cosine), "kappa": np.sqrt(square) * (2 - square) / (1 - square)}


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if any_array(params["mu"], params["kappa"]):
        return rng.vonmises(params["mu"], params["kappa"], (rows, n))
    return member_of(LIKELIHOOD, params).inversion.draw(rng, rows, n)


def from_moments(cell: Cell) -> Estimator:
    """Bind the method of moments for cos x and sin x. Those are sufficient, so it is the MLE."""
    return cell.model.estimators["mle"](cell)


MOMENTS = Method("the params that match the means of cos x and sin x: the MLE", from_moments)

LIKELIHOOD = Likelihood(
    "kappa * cos(x - mu) - log(2 * pi) - log(bessel_i(0, kappa))",
    (-math.pi, math.pi),
    start=start,
    circular=True,
    unimodal=True,
)

DISTRIBUTION = Distribution(
    name="von_mises",
    about="independent angles in radians, drawn between −π and π, from the von Mises distribution",
    params={
        "mu": Param("the mean direction"),
        # Beyond it, the log-density's two large terms leave too few digits to draw from.
        "kappa": Param("the concentration; 0 is uniform", Number(0, 1e6, (True, True))),
    },
    example={"mu": 1, "kappa": 3},
    likelihood=LIKELIHOOD,
    distribution_function=None,
    sample=sample,
    population=lambda params: population_of(LIKELIHOOD, params),
    scales=lambda params: {"mu": 1 / math.sqrt(1 + params["kappa"])},
    estimators={"moments": MOMENTS},
    name_hints=same_value("mu", "loc", "mean", "direction", "μ")
    | same_value("kappa", "k", "κ", "concentration"),
)
