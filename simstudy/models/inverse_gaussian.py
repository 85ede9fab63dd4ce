"""The exact theory of the inverse Gaussian's MLE: n·λ/λ̂ is χ² with n − 1 degrees of freedom."""

import math

from simstudy.core.model import Cell, Theory
from simstudy.distributions import inverse_gaussian
from simstudy.models._of_distribution import closed_form_mle, model_of


def theory(cell: Cell) -> Theory:
    n, mu, shape = cell.n, cell.params["mu"], cell.params["shape"]
    bias = 3 * shape / (n - 3) if n > 3 else math.inf
    variance = 2 * (shape + bias) * (shape + bias) / (n - 5) if n > 5 else math.inf
    exact = {"bias": [0, bias], "variance": [mu * mu * (mu / shape) / n, variance]}
    return Theory(exact, {"coverage": cell.level})


MODEL = model_of(
    inverse_gaussian.DISTRIBUTION, {"mle": closed_form_mle(inverse_gaussian.DISTRIBUTION, theory)}
)
