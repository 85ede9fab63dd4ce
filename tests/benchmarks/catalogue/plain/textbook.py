"""The MLE of the other distributions of single numbers, with derivatives worked out by hand."""

from functools import cache

import numpy as np
import scipy

from .batch import RNG, Fit, Model, average, dot, errors, newton, of_mean, squares, total
from .closed_forms import TAILS, extremes, logs
from .iterated import gumbel_mle, logistic_terms, on_own_scale, settle, trigamma


def tally(x, size):
    """How often each of 0 to size − 1 occurs in each data set."""
    places = x.astype(np.intp) + size * np.arange(len(x))[:, None]
    return np.bincount(places.ravel(), minlength=len(x) * size).reshape(-1, size)


def categorical_mle(x):
    shares = tally(x, 3).T / x.shape[1]
    return Fit(shares, np.sqrt(shares * (1 - shares) / x.shape[1]))


@cache
def urn_table():
    """The log-chance of each count under each number of successes, from the largest down."""
    found = scipy.stats.hypergeom.logpmf(np.arange(21)[:, None], 100, np.arange(100, -1, -1), 20)
    return np.maximum(found, -1e100)


def hypergeometric_mle(x):
    return Fit([100.0 - (tally(x, 21) @ urn_table()).argmax(1)])


def negative_binomial_mle(x):
    """Given the size k, p is k / (k + mean). The digammas' differences are sums of 1 / (k + j)."""
    n, mean, j = x.shape[1], average(x), np.arange(int(x.max()) + 1)
    above = n - tally(x, j.size).cumsum(1)

    def derive(theta, above, mean):
        k = np.exp(theta[0])
        terms, p = above / (k[:, None] + j), k / (k + mean)
        height = dot(above, np.log(k[:, None] + j)) + n * (k * np.log(p) + mean * np.log1p(-p))
        slope = k * (total(terms) + n * np.log(p))
        curvature = k * k * total(terms / (k[:, None] + j)) - n * k * (1 - p) - slope
        return height, np.array([slope]), [[curvature]]

    excess = squares(x) / n - mean
    start = np.log(np.where(excess > 0, mean * mean / excess, np.nan))
    theta, covariance = newton(derive, [start], above, mean)
    k, of_log = np.exp(theta[0]), covariance[0, 0]
    p = k / (k + mean)
    return Fit([k, p], [k * np.sqrt(of_log), p * (1 - p) * np.sqrt(of_log + 1 / (n * p * mean))])


def chi2_mle(x):
    level = average(logs(x)) - np.log(2)
    half = settle(lambda k: (level - scipy.special.digamma(k)) / trigamma(k), np.exp(level) + 0.5)
    return Fit([2 * half], [2 / np.sqrt(x.shape[1] * trigamma(half))])


def f_terms(theta, x, log_x):
    """The height, gradient and information, in the logs of half the degrees of freedom."""
    (a, b), n, special = np.exp(theta), x.shape[1], scipy.special
    odds = x * (a / b)[:, None]
    w = odds / (1 + odds)
    log_odds, log_rest = theta[0] - theta[1] + log_x, total(np.log1p(odds)) / n
    mean_w, both = total(w) / n, special.digamma(a + b) - log_rest
    spread, shared = (a + b) * (mean_w - dot(w, w) / n), trigamma(a + b)
    of_a, of_b = a * (log_odds + both - special.digamma(a)), b * (both - special.digamma(b))
    pull = a - (a + b) * mean_w
    aa = of_a + a * (2 - 2 * mean_w + a * (shared - trigamma(a))) - spread
    bb = of_b + b * (2 * mean_w + b * (shared - trigamma(b))) - spread
    ab = a * (b * shared + mean_w - 1) - b * mean_w + spread
    height = a * log_odds - special.betaln(a, b) - (a + b) * log_rest
    return n * height, n * np.array([of_a + pull, of_b - pull]), -n * np.array([[aa, ab], [ab, bb]])


def f_mle(x):
    y = logs(x)
    quarter, half = squares(y) / x.shape[1] / 4, average(y) / 2
    start = -np.log(2 * np.maximum([quarter - half, quarter + half], quarter / 10))
    theta, covariance = newton(f_terms, start, x, 2 * half)
    value = np.where(theta < 12, 2 * np.exp(theta), np.nan)
    return Fit(value, value * errors(covariance))


def extreme_terms(theta, x, is_maximum=True):
    """In loc, log scale and shape. With g = log(1 + shape·z) / shape, the GEV's log-density is
    −log scale − (1 + shape)·g − exp(−g), and the GPD's lacks the last term."""
    n, unit, shape = x.shape[1], np.exp(-theta[1])[:, None], theta[2][:, None]
    z = (x - theta[0][:, None]) * unit
    g, r = np.log1p(shape * z) / shape, 1 / (1 + shape * z)
    e, zr = np.exp(-g) if is_maximum else np.zeros((len(x), 1)), z * r
    first = [-unit * r, -zr, (zr - g) / shape]
    second = {(0, 0): -shape * first[0] ** 2, (0, 1): unit * r * r, (0, 2): unit * zr * r}
    second |= {(1, 1): zr * r, (1, 2): zr * zr, (2, 2): -(zr * zr + 2 * first[2]) / shape}
    slope, information = e - 1 - shape, np.empty((3, 3, len(x)))
    for (i, j), each in second.items():
        own = total(e * first[i] * first[j] - slope * each) + (j == 2) * (1 + (i == 2)) * total(
            first[i]
        )
        information[i, j] = information[j, i] = own
    gradient = np.array([total(slope * each) for each in first])
    gradient[1:] -= [np.full(len(x), n), total(g)]
    return -n * theta[1] - (1 + theta[2]) * total(g) - total(e), gradient, information


def gev_mle(x):
    scale = np.sqrt(6 * squares(x) / x.shape[1]) / np.pi
    start = average(x) - np.euler_gamma * scale, np.log(scale), np.full(len(x), 0.01)
    theta, covariance = newton(extreme_terms, start, x)
    scale, se = np.exp(theta[1]), errors(covariance)
    return Fit([theta[0], scale, theta[2]], [se[0], scale * se[1], se[2]])


def gpd_mle(x):
    def derive(theta, x):
        height, gradient, information = extreme_terms([np.zeros(len(x)), *theta], x, False)
        return height, gradient[1:], information[1:, 1:]

    theta, covariance = newton(derive, [np.log(average(x)), np.full(len(x), 0.01)], x)
    scale, se = np.exp(theta[0]), errors(covariance)
    return Fit([theta[1], scale], [se[1], scale * se[0]])


def logistic_mle(x):
    start = average(x), np.log(3 * squares(x) / (x.shape[1] * np.pi**2)) / 2
    return on_own_scale(*newton(logistic_terms, start, x))


def loglogistic_mle(x):
    (loc, scale), se = logistic_mle(logs(x))[:2]
    return Fit([1 / scale, np.exp(loc)], [se[1] / scale**2, np.exp(loc) * se[0]])


def inverse_gaussian_mle(x):
    mu, n = average(x), x.shape[1]
    shape = 1 / (total(1 / x) / n - 1 / mu)
    return Fit([mu, shape], [np.sqrt(mu**3 / shape / n), shape * (2 / n) ** 0.5])


def pareto_mle(x):
    least, n = extremes(x)[0], x.shape[1]
    shape = 1 / (average(logs(x)) - np.log(least))
    low, high = shape * scipy.special.gammaincinv(n - 1, TAILS) / n
    far = least * np.exp((1 - 0.05 ** (-1 / (n - 1))) / shape)
    return Fit([shape, least], [shape / n**0.5, least / (n * shape)], [low, far], [high, least])


def rayleigh_mle(x):
    scale = np.sqrt(dot(x, x) / (2 * x.shape[1]))
    return Fit([scale], [scale / (2 * x.shape[1] ** 0.5)])


def von_mises_mle(x):
    n, sine, cosine = x.shape[1], total(np.sin(x)), total(np.cos(x))
    length = np.hypot(sine, cosine) / n

    def step(k):
        ratio = scipy.special.i1e(k) / scipy.special.i0e(k)
        return (length - ratio) / (1 - ratio / k - ratio * ratio)

    k = settle(step, length * (2 - length**2) / (1 - length**2))
    information = n * np.array([k * length, 1 - length / k - length * length])
    return Fit([np.arctan2(sine, cosine), k], information**-0.5)


def of_generator(method, *arguments):
    return lambda rows, n: getattr(RNG, method)(*arguments, size=(rows, n)).astype(
        float, copy=False
    )


def apply_shape(draw):
    return lambda rows, n: 20 * np.expm1(0.1 * draw(rows, n))


FITS = {
    "binomial": (
        of_generator("binomial", 10, 0.3),
        of_mean(lambda m, n: Fit([m / 10], [np.sqrt(m / 10 * (1 - m / 10) / (10 * n))])),
    ),
    "categorical": (
        lambda rows, n: np.searchsorted([0.45, 0.8], RNG.random((rows, n))).astype(float),
        categorical_mle,
    ),
    "chi2": (of_generator("chisquare", 4), chi2_mle),
    "discrete_uniform": (of_generator("integers", 1, 251), lambda x: Fit(np.array(extremes(x)))),
    "f": (of_generator("f", 5, 20), f_mle),
    "geometric": (
        of_generator("geometric", 0.3),
        of_mean(lambda m, n: Fit([1 / m], [np.sqrt((1 - 1 / m) / n) / m])),
    ),
    "gev": (lambda rows, n: 10 + apply_shape(of_generator("gumbel"))(rows, n), gev_mle),
    "gpd": (apply_shape(of_generator("standard_exponential")), gpd_mle),
    "gumbel": (of_generator("gumbel", 10, 2), gumbel_mle),
    "hypergeometric": (of_generator("hypergeometric", 30, 70, 20), hypergeometric_mle),
    "inverse_gaussian": (of_generator("wald", 2, 6), inverse_gaussian_mle),
    "logistic": (of_generator("logistic", 1, 2), logistic_mle),
    "loglogistic": (lambda rows, n: 2 * np.exp(RNG.logistic(0, 0.1, (rows, n))), loglogistic_mle),
    "negative_binomial": (of_generator("negative_binomial", 2.5, 0.3), negative_binomial_mle),
    "pareto": (lambda rows, n: 2 * np.exp(RNG.exponential(0.1, (rows, n))), pareto_mle),
    "rayleigh": (of_generator("rayleigh", 2), rayleigh_mle),
    "von_mises": (of_generator("vonmises", 1, 3), von_mises_mle),
}
MODELS = {name: Model(draw, {"mle": fit}) for name, (draw, fit) in FITS.items()}
