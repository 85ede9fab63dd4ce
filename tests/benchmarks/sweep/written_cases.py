"""Densities written as a user would copy them from a textbook.

simstudy gets the printed formula, which often overflows or is not a number outside the support.
The reference uses a form of the same density that keeps its accuracy at extreme params.
"""

import numpy as np
from numpy import expm1, inf, log, log1p, logaddexp, pi
from scipy import stats
from scipy.special import betaln, exprel, gammaln, log_ndtr

from tests.benchmarks.sweep.case import ABOVE_DATA, BELOW_DATA, POSITIVE, REAL, UNIT, Case, moving
from tests.benchmarks.sweep.stable_densities import burr, burr12, exponweib, log1m_exp
from tests.benchmarks.sweep.tabulated import Tabulated

LINE = (-inf, inf)
HALF_LINE = (0, inf)


def written(name, formula, support, bounds, params, log_density, search=None, **keys):
    """A case. `search` replaces the range of any param that the data or other params confine."""
    discrete = keys.get("discrete", False)
    model = {"log_density": formula, "support": list(support), "discrete": discrete}
    if bounds:
        model["bounds"] = {param: list(ends) for param, ends in bounds.items()}
    ends = [params.get(end, end) for end in support]
    distribution = Tabulated(lambda x: log_density(x, **params), ends, discrete)
    return Case(
        name=name,
        model=model,
        params=params,
        log_density=lambda x, params: log_density(x, **params),
        distribution=distribution,
        draw=distribution.draw,
        ranges={param: bounds.get(param, REAL) for param in params} | (search or {}),
        **keys,
    )


def positive(*names):
    return dict.fromkeys(names, POSITIVE)


def normal(x, mu, sigma):
    return -log(sigma) - log(2 * pi) / 2 - ((x - mu) / sigma) ** 2 / 2


def poisson(x, rate):
    return x * log(rate) - rate - gammaln(x + 1)


def mixture(weight, first, second):
    return logaddexp(log(weight) + first, log1p(-weight) + second)


EXTREMES = [
    written(
        "gpd",
        "log(1 / sigma * (1 + xi * x / sigma)^(-1 / xi - 1))",
        HALF_LINE,
        positive("sigma"),
        {"xi": 0.2, "sigma": 2.0},
        lambda x, xi, sigma: stats.genpareto.logpdf(x, xi, 0, sigma),
    ),
    written(
        "gev",
        "log(1 / sigma * (1 + xi * (x - mu) / sigma)^(-1 / xi - 1)"
        " * exp(-(1 + xi * (x - mu) / sigma)^(-1 / xi)))",
        LINE,
        positive("sigma"),
        {"xi": 0.15, "mu": 3.0, "sigma": 1.5},
        lambda x, xi, mu, sigma: stats.genextreme.logpdf(x, -xi, mu, sigma),
    ),
    written(
        "frechet",
        "log(alpha / s * (x / s)^(-1 - alpha) * exp(-(x / s)^(-alpha)))",
        HALF_LINE,
        positive("alpha", "s"),
        {"alpha": 3.0, "s": 2.0},
        lambda x, alpha, s: log(alpha / s) - (1 + alpha) * log(x / s) - (x / s) ** -alpha,
    ),
    written(
        "pareto",
        "log(alpha * m^alpha / x^(alpha + 1))",
        ("m", inf),
        positive("alpha", "m"),
        {"alpha": 2.5, "m": 1.5},
        lambda x, alpha, m: np.where(x >= m, log(alpha / x) + alpha * log(m / x), -inf),
        search={"m": (0, "min")},
    ),
    written(
        "lomax",
        "log(alpha / s * (1 + x / s)^(-(alpha + 1)))",
        HALF_LINE,
        positive("alpha", "s"),
        {"alpha": 3.0, "s": 2.0},
        lambda x, alpha, s: log(alpha / s) - (alpha + 1) * log1p(x / s),
    ),
    written(
        "burr_xii",
        "log(c * k / s * (x / s)^(c - 1) / (1 + (x / s)^c)^(k + 1))",
        HALF_LINE,
        positive("c", "k", "s"),
        {"c": 2.5, "k": 1.5, "s": 2.0},
        lambda x, c, k, s: burr12(x / s, c, k) - log(s),
    ),
    written(
        "dagum",
        "log(a * p / x * (x / b)^(a * p) / ((x / b)^a + 1)^(p + 1))",
        HALF_LINE,
        positive("a", "p", "b"),
        {"a": 3.5, "p": 0.7, "b": 2.0},
        lambda x, a, p, b: burr(x / b, a, p) - log(b),
    ),
]

LIFETIMES = [
    written(
        "gompertz",
        "log(b * eta * exp(eta + b * x - eta * exp(b * x)))",
        HALF_LINE,
        positive("eta", "b"),
        {"eta": 0.3, "b": 0.8},
        lambda x, eta, b: log(b * eta) + b * x - eta * expm1(b * x),
    ),
    written(
        "gompertz_makeham",
        "log((a * exp(b * x) + c) * exp(-c * x - a / b * (exp(b * x) - 1)))",
        HALF_LINE,
        positive("a", "b", "c"),
        {"a": 0.05, "b": 0.9, "c": 0.15},
        lambda x, a, b, c: logaddexp(log(a) + b * x, log(c)) - c * x - a * x * exprel(b * x),
        walls={"a": 60.0},
        pole_at_infinity=True,  # the hazard becomes a spike on the last observation
    ),
    written(
        "birnbaum_saunders",
        "log((sqrt(x / beta) + sqrt(beta / x)) / (2 * alpha * x * sqrt(2 * pi))"
        " * exp(-(x / beta + beta / x - 2) / (2 * alpha^2)))",
        HALF_LINE,
        positive("alpha", "beta"),
        {"alpha": 0.6, "beta": 2.0},
        lambda x, alpha, beta: stats.fatiguelife.logpdf(x, alpha, 0, beta),
    ),
    written(
        "lindley",
        "log(theta^2 / (1 + theta) * (1 + x) * exp(-theta * x))",
        HALF_LINE,
        positive("theta"),
        {"theta": 0.8},
        lambda x, theta: 2 * log(theta) - log1p(theta) + log1p(x) - theta * x,
    ),
    written(
        "exponentiated_weibull",
        "log(alpha * k / s * (x / s)^(k - 1) * (1 - exp(-(x / s)^k))^(alpha - 1)"
        " * exp(-(x / s)^k))",
        HALF_LINE,
        positive("alpha", "k", "s"),
        {"alpha": 2.0, "k": 1.5, "s": 2.0},
        lambda x, alpha, k, s: exponweib(x / s, alpha, k) - log(s),
        walls={"s": 25.0},
    ),
    written(
        "generalized_gamma",
        "log(p / a^d * x^(d - 1) * exp(-(x / a)^p) / gamma(d / p))",
        HALF_LINE,
        positive("d", "p", "a"),
        {"d": 3.0, "p": 1.5, "a": 2.0},
        lambda x, d, p, a: log(p / x) + d * log(x / a) - (x / a) ** p - gammaln(d / p),
        walls={"a": 25.0},
    ),
    written(
        "shifted_weibull",
        "log(k / s * ((x - t) / s)^(k - 1) * exp(-((x - t) / s)^k))",
        ("t", inf),
        positive("k", "s"),
        {"k": 2.5, "t": 1.0, "s": 2.0},
        lambda x, k, t, s: stats.weibull_min.logpdf(x, k, t, s),
        search={"t": BELOW_DATA},
    ),
    written(
        "shifted_lognormal",
        "log(1 / ((x - t) * sigma * sqrt(2 * pi)) * exp(-(log(x - t) - mu)^2 / (2 * sigma^2)))",
        ("t", inf),
        positive("sigma"),
        {"t": 1.0, "mu": 0.5, "sigma": 0.6},
        lambda x, t, mu, sigma: normal(log(x - t), mu, sigma) - log(x - t),
        search={"t": BELOW_DATA},
    ),
]

BOUNDED = [
    written(
        "kumaraswamy",
        "log(a * b * x^(a - 1) * (1 - x^a)^(b - 1))",
        UNIT,
        positive("a", "b"),
        {"a": 2.0, "b": 4.0},
        lambda x, a, b: log(a * b) + (a - 1) * log(x) + (b - 1) * log1p(-(x**a)),
    ),
    written(
        "triangular",
        "log(where(x < c, 2 * (x - a) / ((b - a) * (c - a)), 2 * (b - x) / ((b - a) * (b - c))))",
        ("a", "b"),
        {"a": REAL, "b": REAL, "c": REAL},
        {"a": 1.0, "b": 5.0, "c": 2.5},
        lambda x, a, b, c: stats.triang.logpdf(x, (c - a) / (b - a), a, b - a),
        search={"a": BELOW_DATA, "b": ABOVE_DATA, "c": (lambda v: v["a"], lambda v: v["b"])},
        kinks=[moving("c")],
    ),
    written(
        "cardioid",
        "log((1 + 2 * rho * cos(x - mu)) / (2 * pi))",
        (0, 2 * pi),
        {"rho": (0, 0.5), "mu": (0, 2 * pi)},
        {"rho": 0.3, "mu": 2.0},
        lambda x, rho, mu: log1p(2 * rho * np.cos(x - mu)) - log(2 * pi),
    ),
    written(
        "wrapped_cauchy",
        "log((1 - rho^2) / (2 * pi * (1 + rho^2 - 2 * rho * cos(x - mu))))",
        (-pi, pi),
        {"rho": UNIT},
        {"rho": 0.6, "mu": 1.0},
        lambda x, rho, mu: (
            log1p(-(rho**2)) - log(2 * pi * ((1 - rho) ** 2 + 4 * rho * np.sin((x - mu) / 2) ** 2))
        ),
    ),
]

SKEWED = [
    written(
        "asymmetric_laplace",
        "log(tau * (1 - tau) / sigma * exp(-(x - mu) / sigma * (tau - (x < mu))))",
        LINE,
        {"tau": UNIT, "sigma": POSITIVE},
        {"tau": 0.35, "mu": 1.0, "sigma": 0.5},
        lambda x, tau, mu, sigma: (
            log(tau * (1 - tau) / sigma) - (x - mu) / sigma * (tau - (x < mu))
        ),
        kinks=[moving("mu")],
    ),
    written(
        "skew_normal",
        "log(2 / omega * exp(-((x - xi) / omega)^2 / 2) / sqrt(2 * pi)"
        " * normal_cdf(alpha * (x - xi) / omega))",
        LINE,
        positive("omega"),
        {"alpha": 2.0, "xi": 1.0, "omega": 2.0},
        lambda x, alpha, xi, omega: (
            log(2) + normal(x, xi, omega) + log_ndtr(alpha * (x - xi) / omega)
        ),
    ),
    written(
        "student_t",
        "log(gamma((nu + 1) / 2) / (gamma(nu / 2) * sqrt(nu * pi) * sigma)"
        " * (1 + ((x - mu) / sigma)^2 / nu)^(-(nu + 1) / 2))",
        LINE,
        positive("nu", "sigma"),
        {"nu": 5.0, "mu": 1.0, "sigma": 2.0},
        lambda x, nu, mu, sigma: (
            -betaln(nu / 2, 0.5)
            - log(nu * sigma**2) / 2
            - (nu + 1) / 2 * log1p(((x - mu) / sigma) ** 2 / nu)
        ),
    ),
]

MIXTURES = [
    written(
        "normal_mixture",
        "log(w / (sigma * sqrt(2 * pi)) * exp(-(x - mu1)^2 / (2 * sigma^2))"
        " + (1 - w) / (sigma * sqrt(2 * pi)) * exp(-(x - mu2)^2 / (2 * sigma^2)))",
        LINE,
        {"w": UNIT, "sigma": POSITIVE},
        {"w": 0.35, "mu1": -1.0, "mu2": 2.0, "sigma": 1.0},
        lambda x, w, mu1, mu2, sigma: mixture(w, normal(x, mu1, sigma), normal(x, mu2, sigma)),
    ),
    written(
        "exponential_mixture",
        "log(w * a * exp(-a * x) + (1 - w) * b * exp(-b * x))",
        HALF_LINE,
        {"w": UNIT, **positive("a", "b")},
        {"w": 0.4, "a": 3.0, "b": 0.4},
        lambda x, w, a, b: mixture(w, log(a) - a * x, log(b) - b * x),
    ),
    written(
        "poisson_mixture",
        "log(w * exp(-a) * a^x / gamma(x + 1) + (1 - w) * exp(-b) * b^x / gamma(x + 1))",
        HALF_LINE,
        {"w": UNIT, **positive("a", "b")},
        {"w": 0.4, "a": 1.5, "b": 6.0},
        lambda x, w, a, b: mixture(w, poisson(x, a), poisson(x, b)),
        discrete=True,
    ),
]

COUNTS = [
    written(
        "zero_inflated_poisson",
        "log(where(x == 0, w + (1 - w) * exp(-rate),"
        " (1 - w) * exp(-rate) * rate^x / gamma(x + 1)))",
        HALF_LINE,
        {"w": UNIT, "rate": POSITIVE},
        {"w": 0.2, "rate": 1.8},
        lambda x, w, rate: mixture(w, np.where(x == 0, 0, -inf), poisson(x, rate)),
        discrete=True,
    ),
    written(
        "zero_truncated_poisson",
        "log(rate^x / ((exp(rate) - 1) * gamma(x + 1)))",
        (1, inf),
        positive("rate"),
        {"rate": 1.2},
        lambda x, rate: poisson(x, rate) - log1m_exp(rate),
        discrete=True,
    ),
    written(
        "beta_binomial",
        "lgamma(13) - lgamma(x + 1) - lgamma(13 - x) + lbeta(x + a, 12 - x + b) - lbeta(a, b)",
        (0, 12),
        positive("a", "b"),
        {"a": 3.0, "b": 5.0},
        lambda x, a, b: stats.betabinom.logpmf(x, 12, a, b),
        discrete=True,
    ),
    written(
        "negative_binomial",
        "log(gamma(x + k) / (gamma(k) * gamma(x + 1)) * (k / (k + mu))^k * (mu / (k + mu))^x)",
        HALF_LINE,
        positive("k", "mu"),
        {"k": 3.0, "mu": 2.5},
        lambda x, k, mu: -betaln(k, x + 1) - log(k + x) - k * log1p(mu / k) - x * log1p(k / mu),
        discrete=True,
    ),
    written(
        "generalized_poisson",
        "log(theta * (theta + delta * x)^(x - 1) * exp(-theta - delta * x) / gamma(x + 1))",
        HALF_LINE,
        {"theta": POSITIVE, "delta": UNIT},
        {"theta": 2.0, "delta": 0.25},
        lambda x, theta, delta: poisson(x, theta + delta * x) - log1p(delta * x / theta),
        discrete=True,
    ),
]

WRITTEN_CASES = [*EXTREMES, *LIFETIMES, *BOUNDED, *SKEWED, *MIXTURES, *COUNTS]
