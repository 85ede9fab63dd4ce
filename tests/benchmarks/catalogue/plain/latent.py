"""Models with a hidden variable for each observation."""

from functools import partial

import numpy as np

from .batch import (
    RNG,
    Fit,
    Model,
    average,
    dot,
    errors,
    in_chunks,
    inverse,
    newton,
    of_moments,
    squares,
    total,
)
from .closed_forms import normal_draw, normal_mle
from .iterated import with_prior

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


def lognormal_moments(means, squares, n):
    variance = np.fmax(np.log1p((squares / n / means - 1) / means), 0)
    return Fit([np.log(means) - variance / 2, np.sqrt(variance)])


def count_terms(theta, x, counts, z, prior):
    """An average over the nodes z, whose log-weights are `prior`."""
    eta = theta[0][:, None, None] + theta[1][:, None, None] * z
    rates = np.exp(eta)
    weights = x[..., None] * eta
    weights += prior - rates
    top = weights.max(2)
    weights -= top[..., None]
    np.exp(weights, out=weights)
    mass, residuals = total(weights), x[..., None] - rates
    bends = weights * (residuals * residuals - rates)
    weights *= residuals
    by_mu, by_sigma = total(weights) / mass, dot(weights, z) / mass
    cross = dot(counts, by_mu * by_sigma - dot(bends, z) / mass)
    information = [
        [dot(counts, by_mu * by_mu - total(bends) / mass), cross],
        [cross, dot(counts, by_sigma * by_sigma - dot(bends, z * z) / mass)],
    ]
    return dot(counts, top + np.log(mass)), [dot(counts, by_mu), dot(counts, by_sigma)], information


def count_start(x):
    mu, sigma = lognormal_moments(average(x), squares(x), x.shape[1]).value
    return mu, np.maximum(sigma, 0.1)


def by_quadrature(x, prior):
    def terms(theta, pairs):
        """Gauss and Hermite's nodes, moved to about where each count's integrand peaks."""
        (mu, sigma), x = theta[..., None, None], pairs[:, 0, :, None] + 0.5
        variance = 1 / (1 + sigma * sigma * x)
        z = variance * sigma * x * (np.log(x) - mu) + np.sqrt(variance) * NODES
        prior = np.log(WEIGHTS) + (NODES * NODES - z * z + np.log(variance)) / 2
        return count_terms(theta, pairs[:, 0], pairs[:, 1], z, prior)

    def fit(x):
        values, counts = x, np.ones(x.shape)
        if x.shape[1] > 50:
            width = int(x.max()) + 1
            places = x.astype(int) + width * np.arange(len(x))[:, None]
            counts = np.bincount(places.ravel(), minlength=width * len(x)).reshape(-1, width)
            seen = np.flatnonzero(counts.any(0))
            values, counts = np.broadcast_arrays(seen * 1.0, counts[:, seen])
        pairs = np.stack([values, counts], 1)
        theta, covariance = newton(with_prior(terms) if prior else terms, count_start(x), pairs)
        se = errors(covariance)
        se[1, np.abs(theta[1]) < 1e-4] = 0  # on the bound
        return Fit([theta[0], np.abs(theta[1])], None if prior else se)

    return in_chunks(fit, x, min(x.shape[1], 60) * len(NODES))


def simulated_mle(x):
    def terms(theta, x, z):
        """Long data sets are summed in pieces that fit the cache."""
        pieces = [slice(first, first + 500) for first in range(0, x.shape[1], 500)]
        parts = [count_terms(theta, x[:, at], np.ones(1), z[:, at], 0) for at in pieces]
        return [np.sum(each, axis=0) for each in zip(*parts, strict=True)]

    def fit(x):
        theta, covariance = newton(terms, count_start(x), x, RNG.standard_normal((*x.shape, 100)))
        on_bound = [np.log(average(x)), np.zeros(len(x))]
        return Fit(np.where(theta[1] < 0, on_bound, theta), errors(covariance))

    return in_chunks(fit, x, 100 * x.shape[1])


def mixture_draw(rows, n):
    """The true labels ride in each number's last bit, so that the data stay one array."""
    second, z = RNG.random((rows, n)) > 0.4, RNG.standard_normal((rows, n))
    return labelled(z + second * (6 + 0.5 * z), second)


def labelled(x, second):
    bits = x.view(np.int64)
    bits &= -2
    bits |= second
    return x


def two_points(x):
    """The midpoint of two centres by k-means++."""
    rows = np.arange(len(x))
    first = x[rows, RNG.integers(x.shape[1], size=len(x))]
    reach = np.square(x - first[:, None]).cumsum(1)
    at = (reach < reach[:, -1:] * RNG.random((len(x), 1))).sum(1)
    return (first + x[rows, at]) / 2


def components(shares, x, xx, sums):
    """The first's weight, the two means and the two sds, given the first's share of each point."""
    n, size, first, second = x.shape[1], total(shares), dot(shares, x), dot(shares, xx)
    sizes = np.array([size, n - size])
    means = np.array([first, sums[:, 0] - first]) / sizes
    variances = np.array([second, sums[:, 1] - second]) / sizes - means * means
    return np.vstack([size / n, means, np.sqrt(np.maximum(variances, 0))])


def lloyd(x, cut, steps):
    cut, live, whole = cut.copy(), np.arange(len(x)), total(x)
    for _ in range(steps):
        below = (x < cut[live, None]).astype(float)
        size, part = total(below), dot(below, x)
        new = (part / size + (whole - part) / (x.shape[1] - size)) / 2
        moving, cut[live] = np.abs(new - cut[live]) > 0, new
        if not moving.any():
            break
        if not moving.all():
            live, x, whole = live[moving], x[moving], whole[moving]
    return cut


def best_of(x, starts, improve):
    """`improve(x, xx, sums, start)` gives a height and params, whose lower mean is put first."""
    xx = x * x
    sums = np.column_stack([total(x), total(xx)])
    heights, found = zip(*[improve(x, xx, sums, start) for start in range(starts)], strict=True)
    best = np.nan_to_num(heights, nan=-np.inf).argmax(0)
    theta = np.array(found)[best, :, np.arange(len(x))].T
    return np.where(theta[1] > theta[2], [1 - theta[0], *theta[[2, 1, 4, 3]]], theta)


def spelled(theta, wrong):
    return np.vstack([theta[0], 1 - theta[0], theta[1:], wrong])


def share_wrong(x, first):
    return (first == x.view(np.int64) & 1).mean(1)


def kmeans(x):
    def improve(x, xx, sums, start):
        cut = lloyd(x, two_points(x) if start else sums[:, 0] / x.shape[1], 10_000)
        w, _, _, low, high = theta = components((x < cut[:, None]) * 1.0, x, xx, sums)
        return -w * low * low - (1 - w) * high * high, theta

    theta = best_of(x, 10, improve)
    return Fit(spelled(theta, share_wrong(x, x < (theta[1] + theta[2])[:, None] / 2)))


def odds(theta, x):
    """Of the second component, for each point."""
    w, m0, m1, s0, s1 = theta[..., None]
    a, b = 0.5 / s0**2 - 0.5 / s1**2, m1 / s1**2 - m0 / s0**2
    c = np.log((1 - w) * s0 / (w * s1)) + 0.5 * (m0 / s0) ** 2 - 0.5 * (m1 / s1) ** 2
    return np.exp(np.minimum((a * x + b) * x + c, 700))


def climb(x, xx, sums, start):
    """Plain EM from a partition, or from two components with one mean."""
    n, mean = x.shape[1], sums[:, 0] / x.shape[1]
    if start == 2:
        sd = np.sqrt(sums[:, 1] / n - mean * mean)
        theta = np.array([0.8 + 0 * sd, mean, mean, 0.7 * sd, 2 * sd])
    else:
        cut = lloyd(x, two_points(x) if start else mean, 5 if start < 4 else 1)
        theta = components((x < cut[:, None]) * 1.0, x, xx, sums)
        theta[3:] = np.sqrt(theta[0] * theta[3] ** 2 + (1 - theta[0]) * theta[4] ** 2)
    live, parts = np.arange(len(x)), (x, xx, sums)
    for _ in range(10_000):
        new = components(1 / (1 + odds(theta[:, live], parts[0])), *parts)
        moving = np.abs(new - theta[:, live]).max(0) > 1e-7
        theta[:, live] = new
        if not moving.any():
            break
        if not moving.all():
            live, parts = live[moving], [part[moving] for part in parts]
    w, m0, _, s0, _ = theta
    height = n * np.log(w / s0) - (sums[:, 1] - 2 * m0 * sums[:, 0] + n * m0 * m0) / (2 * s0 * s0)
    whole = (theta[3:].min(0) > 1e-6) & (n * np.minimum(w, 1 - w) > 1.5)
    return np.where(whole, height + total(np.log1p(odds(theta, x))), np.nan), theta


def em(x):
    """The information is that of labelled data, less what the labels would have told (Louis)."""
    theta = best_of(x, 5, climb)
    n, (w, m0, m1, s0, s1), shares = x.shape[1], theta[..., None], 1 / (1 + odds(theta, x))
    u, v = (x - m0) / s0, (x - m1) / s1
    gaps = [1 / (w * (1 - w)) + 0 * u, u / s0, -v / s1, (u * u - 1) / s0, (1 - v * v) / s1]
    gaps = np.stack(gaps, 1)
    information = -((gaps * (shares * (1 - shares))[:, None]) @ gaps.mT).T
    units = np.array([w / s0**2, (1 - w) / s1**2])[..., 0]
    information[range(5), range(5)] += n * np.vstack([1 / (w * (1 - w)).T, units, 2 * units])
    se = errors(inverse(information))
    value = spelled(theta, share_wrong(x, shares > 0.5))
    return Fit(value, np.vstack([se[0], se, np.full(len(x), np.nan)]))


MODELS = {
    "poisson_lognormal": Model(
        lambda rows, n: RNG.poisson(np.exp(normal_draw(rows, n, 1, 0.8))).astype(float),
        {
            "mle": partial(by_quadrature, prior=False),
            "map": partial(by_quadrature, prior=True),
            "simulated_mle": simulated_mle,
            "moments": of_moments(lognormal_moments),
        },
    ),
    "gaussian_mixture": Model(
        mixture_draw,
        {"em": em, "kmeans": kmeans, "mle": normal_mle},
        adopt=lambda block: labelled(np.array(block.data), block.hidden["labels"] == 1),
    ),
}
