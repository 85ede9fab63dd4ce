"""The Poisson mixture behind the noncentral chi-squared and F densities, and Skellam's.

Each term is written as a deviance (Loader, 2000), so nothing cancels at large params, where a
search for the maximum of a likelihood often goes.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import exp, inlined, log, log1p, polynomial

STIRLING_FROM = 15.0  # from here on, the five terms below are exact to rounding
STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
NEGLIGIBLE = 1e-17  # the share of a sum that no longer changes it
# If the largest term comes after this many, the terms follow so smooth a curve that their sum is
# its integral. The trapezoidal rule then needs only a few, spaced and centred in units of its sd.
MOST_SUMMED = 100.0
NODES, SPACING, CENTRAL_NODE = 24, 0.8, 11


@inlined
def _stirling_error(x: float) -> float:
    """Return what Stirling's formula lacks of log Γ(x), for an x of `STIRLING_FROM` or more."""
    inverse = 1 / x
    return inverse * polynomial(STIRLING_SERIES, inverse * inverse)


@kernel
def _log_gamma_term(shape: float, y: float) -> float:
    """Return log(y^shape · e⁻ʸ / Γ(shape))."""
    if shape < STIRLING_FROM:
        return shape * math.log(y) - y - math.lgamma(shape)
    ratio = y / shape
    deviance = shape * (ratio - 1 - math.log(ratio))
    return math.log(shape / (2 * math.pi)) / 2 - _stirling_error(shape) - deviance


@kernel
def log_gamma_peaks(shapes: ndarray) -> ndarray:
    """Return log(a^a · e⁻ᵃ / Γ(a)) for each a in a vector."""
    found = np.empty(shapes.size)
    for i in range(shapes.size):
        found[i] = _log_gamma_term(shapes[i], shapes[i])
    return found


@inlined
def _log_gamma_rise(x: float, distance: float) -> float:
    """Return log Γ(x + distance) − log Γ(x) − distance · log x, for large arguments."""
    leading = (x + distance - 0.5) * log1p(distance / x) - distance
    return leading + _stirling_error(x + distance) - _stirling_error(x)


@kernel(fastmath={"contract"})
def _integrated(peak: float, shape: float, other_shape: float, exponents: ndarray) -> float:
    """Return the sum of the terms over the one at `peak`. `exponents` is room for `NODES`."""
    count, own, both = peak + 1, peak + shape, peak + shape + other_shape
    step = SPACING / math.sqrt(1 / count + (1 / own - 1 / both))
    for k in range(exponents.size):
        distance = step * (k - CENTRAL_NODE)
        exponents[k] = -_log_gamma_rise(count, distance) - _log_gamma_rise(own, distance)
    if other_shape < np.inf:
        for k in range(exponents.size):
            exponents[k] += _log_gamma_rise(both, step * (k - CENTRAL_NODE))
    for k in range(exponents.size):
        exponents[k] = exp(exponents[k])
    return step * exponents.sum()


@kernel
def _summed(shape: float, constant: float, slope: float) -> float:
    """Return the sum of the terms over the first."""
    total = term = 1.0
    j = 0.0
    while term > NEGLIGIBLE * total:
        term *= (constant + slope * j) / ((j + 1) * (shape + j))
        total += term
        j += 1
    return total


@kernel
def _log_term(j: float, y: float, rate: float, shape: float, other_shape: float) -> float:
    """Return the log of the chance of the count j, times the density of log Y given that count."""
    chance = _log_gamma_term(j + 1, rate) - math.log(rate) if j else -rate
    if other_shape == np.inf:
        return chance + _log_gamma_term(shape + j, y)
    both = shape + j + other_shape
    factor = both / (y + other_shape)
    own, other = (
        _log_gamma_term(shape + j, factor * y),
        _log_gamma_term(other_shape, factor * other_shape),
    )
    return chance + own + other - _log_gamma_term(both, both)


@kernel
def log_densities(ys: ndarray, rates: ndarray, shapes: ndarray, other_shapes: ndarray) -> ndarray:
    """Return the log-density of Y = Gamma(shape + J) / V, where J is Poisson with this rate.

    V is gamma with a mean of 1 and the other shape, which may be infinite. The arguments are
    vectors of one length. The result is NaN where one of them is outside its range.
    """
    found, exponents = np.full(ys.size, np.nan), np.empty(NODES)
    for i in range(ys.size):
        y, rate, shape, other_shape = ys[i], rates[i], shapes[i], other_shapes[i]
        if not (y >= 0 and rate >= 0 and shape > 0 and other_shape > 0):
            continue
        if y == 0:
            found[i] = -rate if shape == 1 else math.copysign(np.inf, 1 - shape)
            continue
        # Term j + 1 is term j times (constant + slope·j) / ((j + 1)·(shape + j)).
        slope = rate * y / (y + other_shape)
        constant = slope * shape + rate * y / (1 + y / other_shape)
        peak, most = 0.0, MOST_SUMMED
        if constant + slope * most < (most + 1) * (shape + most):
            total = _summed(shape, constant, slope)
        else:
            half = (shape + 1 - slope) / 2
            root = math.sqrt(half * half + constant - shape)
            peak = root - half if half < 0 else (constant - shape) / (root + half)
            total = _integrated(peak, shape, other_shape, exponents)
        found[i] = _log_term(peak, y, rate, shape, other_shape) + log(total / y)
    return found
