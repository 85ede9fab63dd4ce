"""Models of single numbers whose estimates are formulas, or nearly."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import scipy

from .batch import RNG, Fit, Model, average, middle, of_mean, of_moments, once, ordered, total

TAILS = np.array([[0.025], [0.975]])
logs = once(np.log)


def normal_draw(rows, n, mu=1.0, sigma=2.0):
    x = RNG.standard_normal((rows, n))
    x *= sigma
    x += mu
    return x


@of_moments
def normal_mle(means, squares, n):
    sigma = np.sqrt(squares / n)
    return Fit([means, sigma], [sigma / n**0.5, sigma / (2 * n) ** 0.5])


@of_moments
def normal_cox_snell(means, squares, n):
    return Fit([means, np.sqrt(squares / n) * (1 + 0.75 / n)])


@of_moments
def normal_map(means, squares, n):
    mu, shape = n * means / (n + 1), 2 + n / 2
    scale = 3 + (squares + n / (n + 1) * means * means) / 2
    half = scipy.special.stdtrit(2 * shape, 0.975) * np.sqrt(scale / (shape * (n + 1)))
    upper, lower = scale / scipy.special.gammaincinv(shape, TAILS)
    return Fit([mu, scale / (shape + 1.5)], None, [mu - half, lower], [mu + half, upper])


@of_mean
def normal_posterior_mean(means, n):
    return Fit([means * n / (n + 4)], [np.full(len(means), (4 / (n + 4)) ** 0.5)])


@of_moments
def shrunk_normal(means, squares, n):
    """Under the log-prior −μ²/10, by turns in μ and σ²."""
    mu, last = means, np.inf
    while np.abs(mu - last).max() > 1e-8:
        variance = squares / n + (means - mu) ** 2
        mu, last = means / (1 + variance / (5 * n)), mu
    return Fit([mu, np.sqrt(variance)])


def on_logs(fit):
    return lambda x: fit(logs(x))


def exponential_posterior(a, b, mode):
    def estimate(means, n):
        rate = b + n * means
        ends = scipy.special.gammaincinv(a + n, TAILS) / rate
        return Fit([(a + n - mode) / rate], None, ends[:1], ends[1:])

    return of_mean(estimate)


def by_total(value, quantiles):
    """Quantiles are slow, so they are taken once for each distinct sum."""

    def estimate(means, n):
        distinct, at = np.unique(np.rint(means * n), return_inverse=True)
        ends = quantiles(distinct, n).take(at, 1)
        return Fit([value(means * n, n)], None, ends[:1], ends[1:])

    return of_mean(estimate)


def poisson_posterior(a, b, mode):
    return by_total(
        lambda k, n: (k + a - mode) / (b + n),
        lambda k, n: scipy.special.gammaincinv(k + a, TAILS) / (b + n),
    )


def bernoulli_posterior(a, b, mode):
    return by_total(
        lambda k, n: (k + a - mode) / (n + a + b - 2 * mode),
        lambda k, n: scipy.special.betaincinv(k + a, n - k + b, TAILS),
    )


@once
def extremes(x):
    """NumPy reduces short rows slowly."""
    return (x.min(1), x.max(1)) if x.shape[1] > 50 else ordered(x)[:, [0, -1]].T


def uniform_ends(x, unbiased):
    (low, high), n = extremes(x), x.shape[1]
    span, push = high - low, unbiased / (n - 1)
    se = span / (n - 1) * ((n + 2 * push * (n - 1) * (1 + push)) / (n + 2)) ** 0.5
    reach = span * (0.05 ** (-1 / (n - 1)) - 1)
    value = [low - push * span, high + push * span]
    return Fit(value, [se, se], [low - reach, high], [low, high + reach])


@of_moments
def uniform_moments(means, squares, n):
    half = np.sqrt(3 * squares / n)
    return Fit([means - half, means + half])


def distance(x, loc):
    gaps = x - loc[:, None]
    return total(np.abs(gaps, out=gaps)) / x.shape[1]


def laplace_mle(x):
    loc = middle(ordered(x))
    scale = distance(x, loc)
    return Fit([loc, scale], [scale / x.shape[1] ** 0.5] * 2)


def laplace_map(x):
    """By turns. With j observations below it, the location's slope is 0 at 5(n − 2j)/scale."""
    n, loc, last = x.shape[1], middle(ordered(x)), np.inf
    j = np.arange(max(n // 2 - 4, 0), min(n // 2 + 4, n))
    near = ordered(x).T[j]
    while np.abs(loc - last).max() > 1e-7:
        scale = distance(x, loc)
        loc, last = np.minimum(near, 5 * (n - 2 * j)[:, None] / scale).max(0), loc
    return Fit([loc, scale])


@cache
def waits():
    path = Path(__file__).parents[4] / "configs" / "clinic_waits.csv"
    return np.loadtxt(path, delimiter=",", skiprows=2, usecols=2)


MODELS = {
    "normal": Model(
        normal_draw,
        {
            "mle": normal_mle,
            "map": normal_map,
            "posterior_mean": normal_posterior_mean,
            "cox_snell": normal_cox_snell,
        },
    ),
    "lognormal": Model(
        lambda rows, n: np.exp(normal_draw(rows, n, 0.5, 0.4)),
        {
            "mle": on_logs(normal_mle),
            "map": on_logs(shrunk_normal),
            "cox_snell": on_logs(normal_cox_snell),
        },
    ),
    "exponential": Model(
        lambda rows, n: RNG.standard_exponential((rows, n)) * 0.5,
        {
            "mle": of_mean(lambda means, n: Fit([1 / means], [n**-0.5 / means])),
            "map": exponential_posterior(3, 2, True),
            "posterior_mean": exponential_posterior(0.5, 2, False),
            "cox_snell": lambda x: Fit([(1 - 1 / x.shape[1]) / average(x)]),
        },
    ),
    "poisson": Model(
        lambda rows, n: RNG.poisson(3.5, (rows, n)).astype(float),
        {
            "mle": of_mean(lambda means, n: Fit([means], [np.sqrt(means / n)])),
            "map": poisson_posterior(3, 2, True),
            "posterior_mean": poisson_posterior(0.5, 2, False),
        },
    ),
    "bernoulli": Model(
        lambda rows, n: (RNG.random((rows, n)) < 0.3).astype(float),
        {
            "mle": of_mean(lambda p, n: Fit([p], [np.sqrt(p * (1 - p) / n)])),
            "map": bernoulli_posterior(3, 2, True),
            "posterior_mean": bernoulli_posterior(0.5, 2, False),
        },
    ),
    "uniform": Model(
        lambda rows, n: RNG.uniform(1, 4, (rows, n)),
        {
            "mle": partial(uniform_ends, unbiased=False),
            "umvue": partial(uniform_ends, unbiased=True),
            "moments": uniform_moments,
        },
    ),
    "laplace": Model(
        lambda rows, n: RNG.laplace(1, 2, (rows, n)), {"mle": laplace_mle, "map": laplace_map}
    ),
    "empirical": Model(
        lambda rows, n: waits().take(RNG.integers(waits().size, size=(rows, n))),
        {"mle": normal_mle},
    ),
}
