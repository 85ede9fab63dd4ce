"""The large-sample theory of the gamma's MLE, and Cox and Snell's correction."""

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Block, Cell, Params, Theory
from simstudy.distributions import gamma
from simstudy.models._first_order import cox_snell_method
from simstudy.models._of_distribution import closed_form_mle, model_of

LARGE_SHAPE = 1e4  # beyond it, the polygamma terms cancel and their series are used


def score(block: Block, params: Params) -> ndarray:
    (means, gaps), k, scale = gamma.mean_and_gap(block), params["shape"], params["scale"]
    by_shape = np.log(means / scale) - gaps - scipy.special.digamma(k)
    return block.data.shape[1] * np.column_stack([by_shape, (means / scale - k) / scale])


def first_order_bias(k: ndarray, scale: ndarray) -> ndarray:
    """Return n times the MLE's bias, by Cox and Snell's formula.

    At large k its terms cancel to a series.
    """
    excess = k * scipy.special.zeta(2, k) - 1
    curvature = k * (scipy.special.zeta(2, k) - 2 * k * scipy.special.zeta(3, k))  # k·ψ′ + k²·ψ″
    by_shape = np.where(
        k < LARGE_SHAPE, (2 * excess - curvature) / (2 * excess * excess), 3 * k - 2 / 3
    )
    by_scale = np.where(k < LARGE_SHAPE, curvature / (2 * k * excess * excess), -1.0)
    return np.array([by_shape, scale * by_scale]).T


def theory(cell: Cell) -> Theory:
    k, scale = np.array(cell.params["shape"]), np.array(cell.params["scale"])
    excess = k * scipy.special.zeta(2, k) - 1 if k < LARGE_SHAPE else 1 / (2 * k) + 1 / (6 * k * k)
    bias, variance = first_order_bias(k, scale), gamma.variances(k, scale, excess)
    return Theory(
        {}, {"bias": bias / cell.n, "variance": variance / cell.n, "coverage": cell.level}
    )


MLE = closed_form_mle(gamma.DISTRIBUTION, theory)

MODEL = model_of(
    gamma.DISTRIBUTION,
    {"mle": MLE, "cox_snell": cox_snell_method(MLE, first_order_bias)},
    score=score,
)
