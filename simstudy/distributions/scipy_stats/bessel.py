"""Log-densities in which the order of a Bessel function is a param.

The formula language cannot differentiate those, and SciPy computes them one observation at a time.
"""

import math

import numpy as np
import scipy
from numpy import ndarray


def _log_k_over_power(order: ndarray, u: ndarray) -> ndarray:
    """Return log(K(order, u) / u^order), which for a negative order has a limit at u = 0."""
    at_zero = np.where(order < 0, scipy.special.gammaln(-order) - (order + 1) * math.log(2), np.nan)
    return np.where(u == 0, at_zero, np.log(scipy.special.kve(order, u)) - u - order * np.log(u))


def generalised_hyperbolic(z: ndarray, p: ndarray, a: ndarray, b: ndarray) -> ndarray:
    radius = np.hypot(1, z)
    constant = _log_k_over_power(p, np.sqrt((a - b) * (a + b))) + math.log(2 * math.pi) / 2
    return _log_k_over_power(p - 0.5, a * radius) + (2 * p - 1) * np.log(radius) + b * z - constant


def generalised_inverse_gaussian(z: ndarray, p: ndarray, b: ndarray) -> ndarray:
    return (p - 1) * np.log(z) - b * (z - 1) ** 2 / (2 * z) - np.log(2 * scipy.special.kve(p, b))
