"""Models of single numbers that Newton's method fits. A `map` has the log-prior −(first param)²/10.

Cox and Snell's bias is −½·K⁻¹·Σ K⁻¹ᵗᵘ·(E[l·lₜ·lᵤ] + E[l·lₜᵤ]) over n, for the scores l and the
information K of one observation.
"""

from functools import cache

import numpy as np
import scipy

from .batch import (
    RNG,
    Fit,
    Model,
    average,
    dot,
    errors,
    middle,
    newton,
    of_moments,
    once,
    ordered,
    squares,
    total,
)
from .closed_forms import logs


def trigamma(x):
    return scipy.special.zeta(2, x)


def settle(step, k):
    """Newton's method for one positive param; the last step leaves about its square."""
    for _ in range(50):
        change = step(k)
        k = np.maximum(k + change, k / 4)
        if not (np.abs(change) > 1e-5 * k).any():
            break
    return k


def gamma_shape(x, pull=0.0):
    s, pull = np.log(average(x)) - total(logs(x)) / x.shape[1], pull / x.shape[1]

    def step(k):
        return (np.log(k) - scipy.special.digamma(k) - s - pull * k) / (trigamma(k) - 1 / k + pull)

    k = settle(step, (3 - s + np.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s))
    return np.array([k, average(x) / k])


gamma_maximum = once(gamma_shape)


def gamma_mle(x):
    k, scale = gamma_maximum(x)
    bend = trigamma(k)
    unit = 1 / (x.shape[1] * (k * bend - 1))
    return Fit([k, scale], [np.sqrt(k * unit), scale * np.sqrt(bend * unit)])


def gamma_cox_snell(x):
    k, scale = gamma_maximum(x)
    first, second = trigamma(k), -2 * scipy.special.zeta(3, k)
    unit = 1 / (2 * x.shape[1] * (k * first - 1) ** 2)
    bias = (k * first - k * k * second - 2) * unit, scale * (k * second + first) * unit
    return Fit([k - bias[0], scale - bias[1]])


def beta_moments(means, squares, n):
    size = means * (1 - means) * n / squares - 1
    return Fit([means * size, (1 - means) * size])


def beta_fit(x, pull=0.0):
    n = x.shape[1]

    def derive(theta, left, right):
        a, b = theta
        both, shared = scipy.special.digamma(a + b), -n * trigamma(a + b)
        height = a * left + b * right - n * scipy.special.betaln(a, b) - pull * a * a / 2
        slopes = np.array([left - pull * a, right]) + n * (both - scipy.special.digamma(theta))
        own = n * trigamma(theta) + shared
        height = np.where((theta > 0).all(0), height, -np.inf)
        return height, slopes, [[own[0] + pull, shared], [shared, own[1]]]

    start = beta_moments(average(x), squares(x), n).value
    return newton(derive, start, total(logs(x)), total(np.log1p(-x)), longest=np.inf)


beta_maximum = once(beta_fit)


def beta_cox_snell(x):
    theta, covariance = beta_maximum(x)
    skews = scipy.special.zeta(3, theta) * np.einsum("jjr->jr", covariance)
    skews -= scipy.special.zeta(3, theta.sum(0)) * covariance.sum((0, 1))
    return Fit(theta - x.shape[1] * np.einsum("jkr,kr->jr", covariance, skews))


def weibull_fit(y, pull=0.0):
    """From y = log x: the shape, the log of the scale, and the moments of y weighted by xᵏ.

    `pull(k, log scale)` is a prior's slope in k.
    """
    n, centre = y.shape[1], average(y)
    gaps, found = y - centre[:, None], []
    second = gaps * gaps

    def step(k):
        weights = np.exp(k[:, None] * gaps)
        mass = total(weights)
        mean = dot(weights, gaps) / mass
        found[:] = k, np.log(mass / n), mean, dot(weights, second) / mass - mean * mean
        return (1 / k - mean - pull * k / n) / (1 / (k * k) + found[3] + pull / n)

    k = settle(step, np.pi / np.sqrt(6 * total(second) / n))
    last, log_mass, mean, variance = found
    shift = (log_mass + (k - last) * mean) / k
    return k, centre + shift, mean - shift, variance


weibull_maximum = once(weibull_fit)


def extreme_value(y):
    """The shape and the log of the scale, then the standard error of each."""
    k, log_scale, mean, variance = weibull_maximum(y)
    of_k = 1 / (y.shape[1] * (1 / (k * k) + variance))
    return k, log_scale, np.sqrt(of_k), np.sqrt(1 / y.shape[1] + mean * mean * of_k) / k


def weibull_mle(x):
    k, log_scale, *se = extreme_value(logs(x))
    scale = np.exp(log_scale)
    return Fit([k, scale], [se[0], scale * se[1]])


def weibull_map(x):
    k, log_scale, *_ = weibull_fit(logs(x), 0.2)
    return Fit([k, np.exp(log_scale)])


def weibull_cox_snell(x):
    (k, log_scale, *_), n = weibull_maximum(logs(x)), x.shape[1]
    scale = np.exp(log_scale) * (1 - (0.5543324 / k - 0.3698145) / (k * n))
    return Fit([k * (1 - 1.3795307 / n), scale])


@of_moments
def weibull_moments(means, squares, n):
    wanted, special = np.log1p(squares / n / (means * means)), scipy.special

    def step(t):
        gap = wanted - special.gammaln(1 + 2 * t) + 2 * special.gammaln(1 + t)
        return gap / (2 * (special.digamma(1 + 2 * t) - special.digamma(1 + t)))

    t = settle(step, (squares / n / (means * means)) ** 0.543)
    return Fit([1 / t, means / special.gamma(1 + t)])


def gumbel_mle(x):
    k, log_scale, *se = extreme_value(-x)
    return Fit([-log_scale, 1 / k], [se[1], se[0] / (k * k)])


def located(theta, x):
    unit = np.exp(-theta[1])
    z = x - theta[0][:, None]
    z *= unit[:, None]
    return z, unit


def gumbel_terms(theta, x):
    """The height, gradient and information, in the location and the log of the scale."""
    (z, unit), n = located(theta, x), x.shape[1]
    e = np.exp(-z)
    ez, sum_z, mass = e * z, total(z), total(e)
    first = total(ez)
    cross = unit * (n - mass + first)
    information = [[unit * unit * mass, cross], [cross, sum_z - first + dot(ez, z)]]
    return -n * theta[1] - sum_z - mass, [unit * (n - mass), sum_z - first - n], information


def logistic_terms(theta, x):
    (z, unit), n = located(theta, x), x.shape[1]
    e = np.exp(-z)
    e += 1
    t = 2 / e - 1
    w = (1 - t * t) / 2
    wz, pull, stretch = w * z, total(t), dot(t, z)
    cross = unit * (pull + total(wz))
    information = [[unit * unit * total(w), cross], [cross, stretch + dot(wz, z)]]
    height = -n * theta[1] - total(z) - 2 * total(np.log(e))
    return height, [unit * pull, stretch - n], information


def t_terms(theta, x):
    """With a third param, the log of the degrees of freedom; without, Cauchy's."""
    (z, unit), n = located(theta, x), x.shape[1]
    df = np.exp(theta[2]) if len(theta) > 2 else np.ones(1)
    w = z * z
    w += df[:, None]
    log = total(np.log(w)) - n * np.log(df)
    np.reciprocal(w, out=w)
    z *= w
    sum_w, zw, ww, zww = total(w), total(z), dot(w, w), dot(z, w)
    q, r, more = n - df * sum_w, sum_w - df * ww, df + 1
    height, slopes = -n * theta[1] - more / 2 * log, [unit * more * zw, more * q - n]
    cross = 2 * df * more * unit * zww
    rows = [[more * unit * unit * (2 * df * ww - sum_w), cross], [cross, 2 * df * more * r]]
    if len(theta) == 2:
        return height, slopes, rows
    special = scipy.special
    height -= n * (special.betaln(df / 2, 0.5) + theta[2] / 2)
    slope = n * df * (special.digamma(more / 2) - special.digamma(df / 2)) - n
    slope = (slope - df * log + more * q) / 2
    bend = n * (df * df * (trigamma(more / 2) - trigamma(df / 2)) / 4 + 0.5)
    last = [df * unit * (more * zww - zw), df * (more * r - q)]
    last += [df * more * r / 2 - bend - (df - 1) * q / 2 - slope]
    return height, [*slopes, slope], [[*rows[0], last[0]], [*rows[1], last[1]], last]


def with_prior(terms, at=0, power=1):
    """Adds −θ[at]²/10, or with another `power` −exp(power·θ[at])/10."""

    def derive(theta, x):
        height, slopes, information = map(np.array, terms(theta, x))
        cost = theta[at] ** 2 / 10 if power == 1 else np.exp(power * theta[at]) / 10
        slopes[at] -= theta[at] / 5 if power == 1 else power * cost
        information[at, at] += 0.2 if power == 1 else power * power * cost
        return height - cost, slopes, information

    return derive


def bias_at_unit_scale(terms, theta, z, weights):
    """n times the bias, in the params of `terms`, and the variances; by quadrature over z."""
    _, scores, bends = map(np.array, terms(np.outer(theta, np.ones(len(z))), z[:, None]))
    weights = weights / weights.sum()
    covariance = np.linalg.inv(bends @ weights)
    inner = np.einsum("tu,tui->i", covariance, scores[:, None] * scores - bends)
    return -covariance @ (scores @ (inner * weights)) / 2, covariance.diagonal()


def quartiles(x):
    rows, quarter = ordered(x), x.shape[1] // 4
    return middle(rows), np.log((rows[:, -1 - quarter] - rows[:, quarter]) / 2)


def on_own_scale(theta, covariance):
    value = np.vstack([theta[:1], np.exp(theta[1:])])
    return Fit(value, errors(covariance) * np.vstack([np.ones(len(value.T)), value[1:]]))


def cauchy_fit(x, terms=t_terms):
    return on_own_scale(*newton(terms, quartiles(x), x))


cauchy_mle = once(cauchy_fit)


def t_fit(x, terms=t_terms):
    """Where the degrees of freedom run off to infinity, they alone fail."""
    loc, spread = quartiles(x)

    def derive(theta, x):
        height, slopes, information = map(np.array, terms(theta, x))
        stopped = (theta[2] > 12) & (slopes[2] > 0)
        slopes[2, stopped], information[2, 2, stopped] = 0, 1e9
        return height, slopes, information

    fit = on_own_scale(*newton(derive, [loc, spread + 0.3, np.full(len(x), 1.5)], x))
    fit.value[2, fit.value[2] > 1e5] = np.nan
    return fit


t_mle = once(t_fit)


@cache
def t_biases():
    """Relative to the scale and the degrees of freedom, as a spline in the log of the latter."""
    grid, u, table = np.linspace(-1, 7, 33), np.linspace(-40, 40, 801), []
    for df in np.exp(grid):
        weights = np.cosh(u) * (1 + np.sinh(u) ** 2 / df) ** (-(df + 1) / 2)
        bias, variance = bias_at_unit_scale(t_terms, [0, 0, np.log(df)], np.sinh(u), weights)
        table.append((bias + variance / 2)[1:] / [1, df * df])
    return scipy.interpolate.CubicSpline(grid, np.transpose(table), axis=1)


def t_cox_snell(x):
    loc, scale, df = t_mle(x).value
    bias = t_biases()(np.log(df).clip(max=7)) / x.shape[1]
    return Fit([loc + 0 * df, scale * (1 - bias[0]), df - bias[1] * df**3])


def log_logistic_fit(x, terms=logistic_terms):
    """log x is logistic, with the location −log λ and the scale 1/k."""
    y = logs(x)
    start = average(y), np.log(3 * squares(y) / (x.shape[1] * np.pi**2)) / 2
    theta, covariance = newton(terms, start, y)
    value = np.exp(-theta[::-1])
    return Fit(value, value * errors(covariance)[::-1])


log_logistic_mle = once(log_logistic_fit)


@cache
def logistic_bias():
    z = np.linspace(-30, 30, 301)
    return bias_at_unit_scale(logistic_terms, [0, 0], z, np.cosh(z / 2) ** -2)


def log_logistic_cox_snell(x):
    (k, rate), (bias, variance), n = log_logistic_mle(x).value, logistic_bias(), x.shape[1]
    by_rate = variance[0] / (2 * k * k)
    return Fit([k * (1 - (variance[1] / 2 - bias[1]) / n), rate * (1 - by_rate / n)])


def gumbel_map(x):
    scale = np.sqrt(6 * squares(x) / x.shape[1]) / np.pi
    start = average(x) - np.euler_gamma * scale, np.log(scale)
    return Fit(on_own_scale(*newton(with_prior(gumbel_terms), start, x)).value)


def log_logistic_draw(rows, n):
    u = RNG.random((rows, n))
    return 2 * np.cbrt(u / (1 - u))


MODELS = {
    "gamma": Model(
        lambda rows, n: RNG.gamma(2, 1.5, (rows, n)),
        {
            "mle": gamma_mle,
            "moments": of_moments(lambda m, ss, n: Fit([n * m * m / ss, ss / (n * m)])),
            "cox_snell": gamma_cox_snell,
            "map": lambda x: Fit(gamma_shape(x, 0.2)),
        },
    ),
    "beta": Model(
        lambda rows, n: RNG.beta(2, 5, (rows, n)),
        {
            "mle": lambda x: Fit(beta_maximum(x)[0], errors(beta_maximum(x)[1])),
            "moments": of_moments(beta_moments),
            "cox_snell": beta_cox_snell,
            "map": lambda x: Fit(beta_fit(x, 0.2)[0]),
        },
    ),
    "weibull": Model(
        lambda rows, n: 2 * RNG.standard_exponential((rows, n)) ** (1 / 1.5),
        {
            "mle": weibull_mle,
            "moments": weibull_moments,
            "cox_snell": weibull_cox_snell,
            "map": weibull_map,
        },
    ),
    "cauchy": Model(
        lambda rows, n: 1 + 2 * RNG.standard_cauchy((rows, n)),
        {
            "mle": cauchy_mle,
            "map": lambda x: Fit(cauchy_fit(x, with_prior(t_terms)).value),
            "cox_snell": lambda x: Fit(cauchy_mle(x).value),  # its MLE is unbiased
        },
    ),
    "student_t": Model(
        lambda rows, n: 1 + 2 * RNG.standard_t(5, (rows, n)),
        {
            "mle": t_mle,
            "map": lambda x: Fit(t_fit(x, with_prior(t_terms)).value),
            "cox_snell": t_cox_snell,
        },
    ),
    "log_density": Model(
        log_logistic_draw,
        {
            "mle": log_logistic_mle,
            "map": lambda x: Fit(log_logistic_fit(x, with_prior(logistic_terms, 1, -2)).value),
            "cox_snell": log_logistic_cox_snell,
        },
    ),
    "scipy.gumbel_r": Model(
        lambda rows, n: RNG.gumbel(10, 2, (rows, n)), {"mle": gumbel_mle, "map": gumbel_map}
    ),
}
