"""These log-densities have no formula, because a param is the order of a special function.

SciPy's own are slow, or lose their digits at the extreme params that a search visits, and its
noncentral t can end the process there. Each function takes z, at loc 0 and scale 1, and then the
shapes under SciPy's names. All of them broadcast together.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy
from numpy import ndarray

from simstudy import kernels
from simstudy.distributions._shared import PerDraw

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
# Their sinh reaches 1,500 widths from a peak, which is enough for shapes down to 0.02.
EULER_NODES = np.linspace(-8, 8, 161)
TUKEY_ITERATIONS = 6  # of Newton's method, on a function whose slope is between 1 and 2


def _broadcast_call(kernel: Callable[..., ndarray], *args: PerDraw) -> ndarray:
    """Call a kernel of vectors on arrays that broadcast together."""
    table = np.empty((len(args), *np.broadcast_shapes(*map(np.shape, args))))
    for at, arg in enumerate(args):
        table[at] = arg
    return kernel(*table.reshape(len(args), -1)).reshape(table.shape[1:])


def _log_scaled_bessel_k(order: PerDraw, u: PerDraw) -> ndarray:
    """Return log(K(order, u) · eᵘ · u^|order|), which for an order other than 0 is finite at 0.

    K is the integral of exp(order·t − u·cosh t) / 2, whose peak is at sinh t = order / u.
    """
    size = np.abs(order)
    radius, log_integral = _bessel_k_peak(size, u)
    return size * (np.log(size + radius) - size / (radius + u)) + log_integral - math.log(2)


def _bessel_k_peak(size: PerDraw, u: PerDraw) -> tuple[ndarray, ndarray]:
    """Return u·cosh t at the peak of K's integrand, and the log of its integral over its height."""
    radius = np.sqrt(size * size + u * u)
    weight = u * u / (2 * (radius + size))
    return radius, _broadcast_call(kernels.peak_integrals.log_integrals, size, weight, 0.0)


def _log_bessel_k_over_power(order: PerDraw, u: PerDraw) -> ndarray:
    """Return log(K(order, u) · eᵘ / u^order), which for a negative order is finite at 0."""
    return _log_scaled_bessel_k(order, u) - np.where(order > 0, 2 * order * np.log(u), 0)


def generalised_hyperbolic(z: ndarray, /, p: PerDraw, a: PerDraw, b: PerDraw) -> ndarray:
    """Return the log-density, in whichever of two forms loses fewer digits at these shapes."""
    is_large = np.abs(p) > np.maximum(np.sqrt(1 + a), np.abs(b))
    if not np.any(is_large):
        return _hyperbolic_of_small_order(z, p, a, b)
    found = _hyperbolic_of_large_order(z, p, a, b)
    if np.all(is_large):
        return found
    return np.where(is_large, found, _hyperbolic_of_small_order(z, p, a, b))


def _hyperbolic_of_large_order(z: ndarray, p: PerDraw, a: PerDraw, b: PerDraw) -> ndarray:
    """Return the log-density for |p| > 1/2, with its two Bessel functions divided term by term.

    Each of their logarithms is near p·log p, whose rounding would hide the way to the normal limit.
    """
    size, shift = np.abs(p), -np.sign(p) / 2
    radius, log_integral = _bessel_k_peak(size, np.sqrt((a - b) * (a + b)))
    z_radius, z_log_integral = _bessel_k_peak(size + shift, a * np.sqrt(1 + z * z))
    growth = (0.25 - p + (a * z) ** 2 + b * b) / (radius + z_radius)  # z_radius − radius
    peaks = size * np.log1p((shift + growth) / (size + radius))
    peaks += shift * np.log(size + shift + z_radius)
    if_positive = p * np.log1p(-(np.divide(b, a) ** 2)) + np.log(a)
    powers = np.where(p > 0, if_positive, (p - 0.5) * np.log1p(z * z))
    return peaks + powers - growth + b * z + z_log_integral - log_integral - LOG_ROOT_2PI


def _hyperbolic_of_small_order(z: ndarray, p: PerDraw, a: PerDraw, b: PerDraw) -> ndarray:
    radius, gamma = np.sqrt(1 + z * z), np.sqrt((a - b) * (a + b))
    # The exponent is a·radius − b·z − gamma, in a form that does not cancel.
    size, decay = np.abs(z), np.where(z < 0, a + b, a - b)
    distance = (z * decay - b / (radius + size)) ** 2
    exponent = np.where(distance == 0, 0, distance / (size * decay + a / (radius + size) + gamma))
    constant = _log_bessel_k_over_power(p, gamma) + LOG_ROOT_2PI
    varying = _log_bessel_k_over_power(p - 0.5, a * radius) + (p - 0.5) * np.log1p(z * z)
    return varying - constant - exponent


def generalised_inverse_gaussian(z: ndarray, /, p: PerDraw, b: PerDraw) -> ndarray:
    constant = _log_scaled_bessel_k(p, b) - np.abs(p) * np.log(b) + math.log(2)
    return np.where(z == 0, -np.inf, (p - 1) * np.log(z) - b * (z - 1) ** 2 / (2 * z) - constant)


def noncentral_t(z: ndarray, /, df: PerDraw, nc: PerDraw) -> ndarray:
    """Return the log of the mean of S·φ(z·S − nc), where S² is chi-squared over its df.

    The integrand is highest at S = `peak`.
    """
    weight, tilt = df + z * z, z * nc
    root = np.sqrt(tilt * tilt + 4 * (df + 1) * weight) + np.abs(tilt)
    peak = np.where(tilt > 0, root / (2 * weight), 2 * (df + 1) / root)
    square, log_peak = peak * peak, np.log(peak)
    constant = _broadcast_call(kernels.poisson_mixtures.log_gamma_peaks, df / 2)
    height = log_peak - df / 2 * (square - 1 - np.log(square)) - (z * peak - nc) ** 2 / 2
    log_integral = _broadcast_call(
        kernels.peak_integrals.log_integrals, df + 1, 0.0, weight * square / 2
    )
    return constant + math.log(2) - LOG_ROOT_2PI + height + log_integral


def noncentral_chi2(z: ndarray, /, df: PerDraw, nc: PerDraw) -> ndarray:
    mixture = kernels.poisson_mixtures.log_densities
    return _broadcast_call(mixture, z / 2, nc / 2, df / 2, math.inf) - math.log(2)


def noncentral_f(z: ndarray, /, dfn: PerDraw, dfd: PerDraw, nc: PerDraw) -> ndarray:
    mixture = kernels.poisson_mixtures.log_densities
    return _broadcast_call(mixture, dfn / 2 * z, nc / 2, dfn / 2, dfd / 2) + np.log(dfn / 2)


def skellam(z: ndarray, /, mu1: PerDraw, mu2: PerDraw) -> ndarray:
    """Return the log of the chance that one Poisson count exceeds another by z.

    The chance of a count k at the rate y is the density at y of a gamma with the shape k + 1.
    """
    larger, smaller = np.where(z < 0, mu2, mu1), np.where(z < 0, mu1, mu2)
    mixture = kernels.poisson_mixtures.log_densities
    return _broadcast_call(mixture, larger, smaller, np.abs(z) + 1, math.inf)


def gauss_hypergeometric(x: ndarray, /, a: PerDraw, b: PerDraw, c: PerDraw, z: PerDraw) -> ndarray:
    """Return the log-density at x, since SciPy has given the name z to a shape."""
    beta = scipy.special.xlogy(a - 1, x) + scipy.special.xlog1py(b - 1, -x)
    return beta - c * np.log1p(z * x) - _log_euler_integral(a, b, c, z)


def _log_euler_integral(*shapes: PerDraw) -> ndarray:
    """Return log ∫ xᵃ⁻¹·(1 − x)ᵇ⁻¹·(1 + z·x)⁻ᶜ dx from 0 to 1, for the shapes a, b, c and z.

    That is B(a, b)·₂F₁(c, a; a + b; −z), but SciPy's `hyp2f1` is often wrong at shapes near 100.
    In the odds x / (1 − x), the integrand has one peak, at the root of a quadratic.
    """
    a, b, c, z = (np.asarray(each)[..., None] for each in shapes)
    linear = a * (1 + z) - b - c * z
    root = np.sqrt(linear * linear + 4 * a * b * (1 + z))
    peak = np.where(linear > 0, (root + linear) / (2 * b * (1 + z)), 2 * a / (root - linear))
    curvature = root * peak / ((1 + peak) * (1 + (1 + z) * peak))
    width = 1 / np.sqrt(1 + curvature)
    log_odds = np.log(peak) + width * np.sinh(EULER_NODES)
    log_x, log_rest = scipy.special.log_expit(log_odds), scipy.special.log_expit(-log_odds)
    terms = a * log_x + b * log_rest - c * np.log1p(z * np.exp(log_x))
    weights = width * np.cosh(EULER_NODES) * (EULER_NODES[1] - EULER_NODES[0])
    top = terms.max(-1)
    return top + np.log((weights * np.exp(terms - top[..., None])).sum(-1))


def tukey_lambda(z: ndarray, /, lam: PerDraw) -> ndarray:
    """Return −log Q′(u) at the u where Q(u) = (u^lam − (1 − u)^lam) / lam is ±z.

    Of the two signs, the one is taken that makes the term in u the steeper. Newton's method then
    solves for that term, as w = (u^lam − 1) / lam.
    """
    target = np.where(lam > 1, np.abs(z), -np.abs(z))
    at_median = _box_cox(np.full(np.shape(lam), -math.log(2)), lam)
    w = at_median + target / 2
    for _ in range(TUKEY_ITERATIONS):
        # A step may pass an end of the support, where u is 0 or 1.
        log_u = np.where(lam == 0, w, np.log1p(np.maximum(lam * w, -1)) / lam).clip(max=0)
        log_rest = np.log(-np.expm1(log_u))
        slope = 1 + np.where(lam == 1, 1, np.exp((lam - 1) * (log_rest - log_u)))
        w = w - (w - _box_cox(log_rest, lam) - target) / slope
    found = np.where(lam == 1, 0, (1 - lam) * log_u) - np.log(slope)
    return np.where(lam * np.abs(z) > 1, -np.inf, found)


def _box_cox(log_u: ndarray, lam: PerDraw) -> ndarray:
    return np.where(lam == 0, log_u, np.expm1(lam * log_u) / lam)


def irwin_hall(z: ndarray, /, n_: PerDraw) -> ndarray:
    """Return the log-density of a sum of n uniforms, which is a cardinal B-spline."""
    z, counts = np.broadcast_arrays(z, n_)
    found = np.empty(z.shape)
    for count in np.unique(n_):
        own = counts == count
        found[own] = _cardinal_spline(int(count))(np.minimum(z[own], count - z[own]))
    return np.log(found)


@lru_cache(maxsize=64)
def _cardinal_spline(count: int) -> Callable[[ndarray], ndarray]:
    return scipy.interpolate.BSpline.basis_element(np.arange(count + 1), extrapolate=False)
