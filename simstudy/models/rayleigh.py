"""The exact theory of the Rayleigh's MLE, whose square is scale² · χ²(2n) / 2n."""

import math

from simstudy.core.model import Cell, Theory
from simstudy.distributions import rayleigh
from simstudy.distributions.numerical.statistics import log_c4
from simstudy.models._of_distribution import closed_form_mle, model_of


def theory(cell: Cell) -> Theory:
    scale, log_mean = cell.params["scale"], log_c4(2 * cell.n + 1)
    exact = {
        "bias": scale * math.expm1(log_mean),
        "variance": -scale * scale * math.expm1(2 * log_mean),
    }
    return Theory(exact, {"coverage": cell.level})


MODEL = model_of(
    rayleigh.DISTRIBUTION, {"mle": closed_form_mle(rayleigh.DISTRIBUTION, theory, min_n=1)}
)
