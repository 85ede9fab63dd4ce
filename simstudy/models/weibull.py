"""The large-sample theory of the Weibull's MLE, and Cox and Snell's correction."""

import numpy as np
from numpy import ndarray

from simstudy.core.model import Cell, Theory
from simstudy.distributions import weibull
from simstudy.models._first_order import cox_snell_method
from simstudy.models._of_distribution import closed_form_mle, model_of

ZETA_2, ZETA_3, DIGAMMA_2 = weibull.ZETA_2, 1.2020569031595943, 1 - np.euler_gamma


def first_order_bias(k: ndarray, scale: ndarray) -> ndarray:
    """Return n times the MLE's bias, by Cox and Snell's formula."""
    by_shape = (3 * ZETA_2 - ZETA_3) / ZETA_2**2
    by_log_scale = (DIGAMMA_2 * (2 - ZETA_3 / ZETA_2) + 1 / 2) / ZETA_2 - 1
    spread = 1 + DIGAMMA_2**2 / ZETA_2
    return np.array([by_shape * k, scale * (by_log_scale + spread / (2 * k)) / k]).T


def theory(cell: Cell) -> Theory:
    k, scale = np.array(cell.params["shape"]), np.array(cell.params["scale"])
    variance = weibull.variances(k, scale, np.array(DIGAMMA_2), np.array(ZETA_2 - 1)) / cell.n
    bias = first_order_bias(k, scale) / cell.n
    return Theory({}, {"bias": bias, "variance": variance, "coverage": cell.level})


MLE = closed_form_mle(weibull.DISTRIBUTION, theory)

MODEL = model_of(
    weibull.DISTRIBUTION, {"mle": MLE, "cox_snell": cox_snell_method(MLE, first_order_bias)}
)
