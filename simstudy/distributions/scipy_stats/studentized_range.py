"""The studentized range is the range of k normals over an independent estimate of their sd.

`k` need not be whole. SciPy takes a tenth of a second for each draw, and minutes for the moments.
"""

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Params, Population
from simstudy.core.streams import Stream
from simstudy.distributions._shared import with_tail_index

WIDEST_RANGE = 24.0  # in sds; even for k = 10¹⁵ the chance of a wider one is below 10⁻¹⁵


def sample(rng: Stream, rows: int, n: int, shapes: Params) -> ndarray:
    """Draw the largest of k uniforms and the least of the others, as normal quantiles."""
    k, df = shapes["k"], shapes["df"]
    log_top = -kernels.draws.exponential(rng, rows, n, 1 / k)
    share = -np.expm1(-kernels.draws.exponential(rng, rows, n, 1 / (k - 1)))
    width = scipy.special.ndtri_exp(log_top) - scipy.special.ndtri_exp(log_top + np.log(share))
    return width / np.sqrt(rng.chisquare(df, (rows, n)) / df)


def _range_moments(k: float, orders: ndarray) -> ndarray:
    """Return the moments E Wʳ = ∫ r·w^(r − 1)·P(W > w) dw of the range W of k normals.

    Here P(W ≤ w) = k·∫ φ(z)·(Φ(z) − Φ(z − w))^(k − 1) dz.
    """
    t, weights = np.polynomial.legendre.leggauss(200)
    w, steps = WIDEST_RANGE * (t + 1) ** 2 / 4, WIDEST_RANGE * (t + 1) / 2 * weights
    z = np.linspace(-WIDEST_RANGE / 2, WIDEST_RANGE / 2, 1001)
    top, bottom = scipy.special.ndtr(z), scipy.special.ndtr(z - w[:, None])
    beyond = (top ** (k - 1) - (top - bottom) ** (k - 1)) @ scipy.stats.norm.pdf(z)
    return orders * (w ** (orders[:, None] - 1) @ (k * (z[1] - z[0]) * beyond * steps))


@np.errstate(all="ignore")
def population(shapes: Params) -> Population:
    k, df, orders = shapes["k"], shapes["df"], np.arange(1, 5)
    of_inverse_sd = (df / 2) ** (orders / 2) * scipy.special.poch(df / 2, -orders / 2)
    mean, second, third, fourth = _range_moments(k, orders) * of_inverse_sd
    variance = second - mean**2
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    theirs = scipy.stats.studentized_range(k, df)
    median = float(theirs.median())
    found = Population(mean, np.sqrt(variance), median, kurtosis, float(theirs.pdf(median)))
    return with_tail_index(found, df)
