"""More that an expert writes by hand: batched Newton on derivatives worked out for each model.

Usage: python numpy_fits.py WORKLOAD [REPLICATIONS]
Prints compute seconds, then bias and variance of each estimate per sample size.
"""

import sys

import numpy as np
import numpy_batch


def newton(derivatives, theta):
    """Plain Newton from a good start, with standard errors; no check of the peak."""
    for _ in range(50):
        gradient, information = derivatives(theta)
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        theta += step
        if np.abs(step).max() < 1e-8:
            break
    np.sqrt(np.linalg.inv(information).diagonal(0, 1, 2))
    return theta


def matrix(rows):
    return np.array(rows).transpose(2, 0, 1)


def dot(a, b):
    return np.einsum("ij,ij->i", a, b)


def loglogistic(rng, reps, n):
    """Concave in a = shape and b = shape * log(scale), with z = a * log(x) - b."""
    u = rng.random((reps, n))
    y = np.log(2 * (u / (1 - u)) ** (1 / 3))

    def derivatives(theta):
        a, b = theta.T
        p = 1 / (1 + np.exp(b[:, None] - a[:, None] * y))
        score, weight = 1 - 2 * p, 2 * p * (1 - p)
        wy = weight * y
        gradient = np.column_stack([n / a + dot(score, y), -score.sum(1)])
        cross = -wy.sum(1)
        return gradient, matrix([[n / a**2 + dot(wy, y), cross], [cross, weight.sum(1)]])

    a = np.pi / np.sqrt(3) / y.std(1)
    a, b = newton(derivatives, np.column_stack([a, a * y.mean(1)])).T
    return np.column_stack([a - 3, np.exp(b / a) - 2])


def gumbel(rng, reps, n):
    """The location is profiled out, which leaves one equation in a = 1 / scale."""
    x = 10 - 2 * np.log(rng.standard_exponential((reps, n)))
    mean = x.mean(1)
    x -= mean[:, None]

    def derivatives(theta):
        a = theta[:, 0]
        w = np.exp(-a[:, None] * x)
        total, wx = w.sum(1), w * x
        first = wx.sum(1) / total
        return (1 / a + first)[:, None], (1 / a**2 + dot(wx, x) / total - first**2)[:, None, None]

    a = newton(derivatives, (np.pi / np.sqrt(6) / x.std(1))[:, None])[:, 0]
    loc = mean - np.log(np.exp(-a[:, None] * x).mean(1)) / a
    return np.column_stack([loc - 10, 1 / a - 2])


def kumaraswamy(rng, reps, n):
    """b is profiled out, which leaves one equation in log(a)."""
    y = np.log1p(-np.cbrt(rng.random((reps, n)))) / 2  # the logs of the data
    total = y.sum(1)

    def derivatives(theta):
        a = np.exp(theta[:, 0])
        power = np.exp(a[:, None] * y)
        rest = 1 - power
        ratio = y * power / rest
        t, t1, t2 = -np.log(rest).sum(1), ratio.sum(1), dot(ratio, y / rest)
        first = n / a + total - (n / t - 1) * t1
        second = -n / a**2 - (n / t - 1) * t2 + n * (t1 / t) ** 2
        return (a * first)[:, None], (-a * a * second - a * first)[:, None, None]

    a = np.exp(newton(derivatives, np.log(1.1 / y.std(1))[:, None])[:, 0])
    b = -n / np.log1p(-np.exp(a[:, None] * y)).sum(1)
    return np.column_stack([a - 2, b - 3])


def gompertz(rng, reps, n):
    """a is profiled out, which leaves one equation in b."""
    x = 2 * np.log1p(50 * rng.standard_exponential((reps, n)))
    mean = x.mean(1)

    def derivatives(theta):
        b = theta[:, 0]
        w = np.exp(b[:, None] * x)
        total, wx = w.sum(1) - n, w * x
        first = wx.sum(1) / total
        information = 1 / b**2 + dot(wx, x) / total - first**2
        return (1 / b + mean - first)[:, None], information[:, None, None]

    b = newton(derivatives, (1.1 / x.std(1))[:, None])[:, 0]
    a = b / (np.exp(b[:, None] * x).mean(1) - 1)
    return np.column_stack([a - 0.01, b - 0.5])


def hypsecant(rng, reps, n):
    """Concave in a = 1 / scale and b = loc / scale, with z = a * x - b."""
    x = 1 + 2 * np.log(np.tan(np.pi / 2 * rng.random((reps, n))))

    def derivatives(theta):
        a, b = theta.T
        score = np.tanh(a[:, None] * x - b[:, None])
        weight = 1 - score * score
        wx = weight * x
        gradient = np.column_stack([n / a - dot(score, x), score.sum(1)])
        cross = -wx.sum(1)
        return gradient, matrix([[n / a**2 + dot(wx, x), cross], [cross, weight.sum(1)]])

    a = np.pi / 2 / x.std(1)
    a, b = newton(derivatives, np.column_stack([a, a * x.mean(1)])).T
    return np.column_stack([b / a - 1, 1 / a - 2])


def frechet(rng, reps, n):
    """The scale is profiled out, which leaves one equation in alpha."""
    y = np.log(3) - np.log(rng.standard_exponential((reps, n))) / 2.5  # the logs of the data
    mean = y.mean(1)
    y -= mean[:, None]

    def derivatives(theta):
        alpha = theta[:, 0]
        w = np.exp(-alpha[:, None] * y)
        total, wy = w.sum(1), w * y
        first = wy.sum(1) / total
        information = 1 / alpha**2 + dot(wy, y) / total - first**2
        return (1 / alpha + first)[:, None], information[:, None, None]

    alpha = newton(derivatives, (np.pi / np.sqrt(6) / y.std(1))[:, None])[:, 0]
    s = np.exp(mean) * np.exp(-alpha[:, None] * y).mean(1) ** (-1 / alpha)
    return np.column_stack([alpha - 2.5, s - 3])


def generalized_exponential(rng, reps, n):
    """alpha is profiled out, which leaves one equation in log(rate)."""
    x = -2 * np.log1p(-np.sqrt(rng.random((reps, n))))
    total = x.sum(1)

    def derivatives(theta):
        rate = np.exp(theta[:, 0])
        power = np.exp(-rate[:, None] * x)
        rest = 1 - power
        ratio = x * power / rest
        t, t1, t2 = -np.log(rest).sum(1), -ratio.sum(1), dot(ratio, x / rest)
        first = n / rate - total - (n / t - 1) * t1
        second = -n / rate**2 - (n / t - 1) * t2 + n * (t1 / t) ** 2
        return (rate * first)[:, None], (-rate * rate * second - rate * first)[:, None, None]

    rate = np.exp(newton(derivatives, np.log(1.15 / x.std(1))[:, None])[:, 0])
    alpha = -n / np.log1p(-np.exp(-rate[:, None] * x)).sum(1)
    return np.column_stack([alpha - 2, rate - 0.5])


def power_lindley(rng, reps, n):
    """b is the root of a quadratic, which leaves one equation in a."""
    first, second = rng.standard_exponential((2, reps, n))
    y = np.log((first + second * (rng.random((reps, n)) > 0.8 / 1.8)) / 0.8) / 1.5
    total = y.sum(1)

    def best_b(mean):
        return (1 - mean + np.sqrt((mean - 1) ** 2 + 8 * mean)) / (2 * mean)

    def derivatives(theta):
        a = theta[:, 0]
        w = np.exp(a[:, None] * y)
        b, wy, rest = best_b(w.mean(1)), w * y, 1 + w
        ratio, cross = wy / rest, wy.sum(1)
        gradient = n / a + total + ratio.sum(1) - b * cross
        information = n / a**2 - dot(ratio, y / rest) + b * dot(wy, y)
        information -= cross**2 / (2 * n / b**2 - n / (b + 1) ** 2)
        return gradient[:, None], information[:, None, None]

    a = newton(derivatives, (1.2 / y.std(1))[:, None])[:, 0]
    return np.column_stack([a - 1.5, best_b(np.exp(a[:, None] * y).mean(1)) - 0.8])


def survival(rng, reps, n):
    """Exponential, Weibull and Cox estimates of a log hazard ratio, on censored Weibull times."""
    arm = (rng.random((reps, n)) < 0.5) * 1.0
    t = (rng.standard_exponential((reps, n)) / (0.1 * np.exp(-0.5 * arm))) ** (1 / 1.5)
    event, t = (t < 5) * 1.0, np.minimum(t, 5)
    d, d1, y = event.sum(1), dot(event, arm), np.log(t)
    t1, dy = dot(t, arm), dot(event, y)
    exponential = np.log(d1 / t1 * (t.sum(1) - t1) / (d - d1))

    def sums(k):
        w = np.exp(k[:, None] * y)
        terms = [w, w * y, w * y * y]
        treated = np.array([dot(each, arm) for each in terms])
        return treated, np.array([each.sum(1) for each in terms]) - treated

    def shape(theta):
        k = theta[:, 0]
        gradient, information = d / k + dy, d / k**2
        for count, s in zip((d1, d - d1), sums(k), strict=True):
            gradient = gradient - count * s[1] / s[0]
            information = information + count * (s[2] / s[0] - (s[1] / s[0]) ** 2)
        return gradient[:, None], information[:, None, None]

    s1, s0 = sums(newton(shape, np.ones((reps, 1)))[:, 0])
    weibull = np.log(d1 / s1[0] * s0[0] / (d - d1))

    order = np.argsort(-t, axis=1)
    at_risk = np.take_along_axis(arm, order, 1).cumsum(1)
    others, events = np.arange(1, n + 1) - at_risk, np.take_along_axis(event, order, 1)

    def partial(theta):
        p = at_risk * np.exp(theta)
        p /= p + others
        ep = events * p
        return (d1 - ep.sum(1))[:, None], (ep.sum(1) - dot(ep, p))[:, None, None]

    cox = newton(partial, weibull[:, None].copy())[:, 0]
    return np.column_stack([exponential, weibull, cox]) + 0.5


numpy_batch.WORKLOADS |= {
    "survival": (survival, [100, 500], 200_000, 2**15),
    "kumaraswamy": (kumaraswamy, [20, 200], 1_000_000, 2**15),
    "gompertz": (gompertz, [20, 200], 1_000_000, 2**15),
    "frechet": (frechet, [20, 200], 2_000_000, 2**15),
    "generalized_exponential": (generalized_exponential, [20, 200], 1_500_000, 2**15),
    "power_lindley": (power_lindley, [20, 200], 1_500_000, 2**15),
    "hypsecant": (hypsecant, [20, 200], 1_000_000, 2**15),
    "loglogistic": (loglogistic, [20, 200], 1_500_000, 2**15),
    "gumbel": (gumbel, [20, 200], 3_000_000, 2**15),
    "tiny": (numpy_batch.gauss, [2, 5, 10], 30_000_000, 2**17),
}

if __name__ == "__main__":
    numpy_batch.main(*sys.argv[1:])
