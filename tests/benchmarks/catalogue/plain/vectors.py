"""Models whose data are counts, or vectors laid out as rows × coordinates × n."""

from functools import partial

import numpy as np

from .batch import RNG, Fit, Model, Z, dot, once, total
from .single_numbers import with_t

ROOT = np.linalg.cholesky([[2, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 1]])
UPPER, ABOVE = np.triu_indices(3), np.triu_indices(3, 1)


def by_coordinate(block):
    return np.array(block.data.mT, order="C")


def normal_draw(rows, n):
    x = ROOT @ RNG.standard_normal((rows, 3, n))
    x += np.array([[1.0], [0], [-1]])
    return x


@once
def means(x):
    return total(x).T / x.shape[2]


@once
def scatter(x):
    gaps = x - means(x).T[..., None]
    return np.einsum("rjn,rkn->jkr", gaps, gaps)


def mean(x):
    gaps, n = x - means(x).T[..., None], x.shape[2]
    return with_t(means(x), np.sqrt(dot(gaps, gaps).T / (n * (n - 1))), n - 1)


def correlation(x):
    norms, half = np.sqrt(np.einsum("jjr->jr", scatter(x))), Z / (x.shape[2] - 3) ** 0.5
    r = scatter(x)[ABOVE] / (norms[ABOVE[0]] * norms[ABOVE[1]])
    z = np.arctanh(r)
    return Fit(r, None, np.tanh(z - half), np.tanh(z + half))


def james_stein(x):
    return Fit(means(x) * (1 - 1 / (x.shape[2] * (means(x) ** 2).sum(0))))


def groups_draw(rows, n):
    x = RNG.standard_normal((rows, 2, n))
    x += np.arange(n)
    x *= 2
    return x


@once
def within(x):
    gaps = x[:, 0] - x[:, 1]
    return dot(gaps, gaps) / (2 * x.shape[2])


def shares(counts, added=0):
    return (counts + added).T / (counts[0] + added).sum()


def die_mle(counts):
    p = shares(counts)
    return Fit(p, np.sqrt(p * (1 - p) / counts[0].sum()))


def entropy(counts, corrected):
    p = shares(counts).T
    plugin = -dot(p, np.log(np.maximum(p, 1e-300)))
    if corrected:
        plugin += (total(np.sign(counts)) - 1) / (2 * counts[0].sum())
    return Fit([plugin])


def net_draw(rows, n):
    x = np.empty((rows, 2, n), bool)
    x[:, 0] = RNG.random((rows, n)) < 0.3
    x[:, 1] = RNG.random((rows, n)) < 0.2 + 0.7 * x[:, 0]
    return x


@once
def tallies(x):
    rain, wet, both = (
        np.einsum("ri->r", each, dtype=np.int32) for each in (x[:, 0], x[:, 1], x[:, 0] & x[:, 1])
    )
    return np.array([rain, both, wet - both]), np.array(
        [rain * 0 + x.shape[2], rain, x.shape[2] - rain]
    )


def tables(x, added):
    counts, seen = tallies(x)
    p = (counts + added) / (seen + 2 * added)
    return Fit(np.stack([p, 1 - p], 1).reshape(6, -1))


MODELS = {
    "multivariate_normal": Model(
        normal_draw,
        {
            "mle": lambda x: Fit(np.vstack([means(x), scatter(x)[UPPER] / x.shape[2]])),
            "mean": mean,
            "cov_unbiased": lambda x: Fit(scatter(x)[UPPER] / (x.shape[2] - 1)),
            "correlation": correlation,
            "james_stein": james_stein,
        },
        3,
        by_coordinate,
    ),
    "neyman_scott": Model(
        groups_draw,
        {"mle": lambda x: Fit([within(x) / 2]), "corrected": lambda x: Fit([within(x)])},
        2,
        by_coordinate,
    ),
    "multinomial": Model(
        lambda rows, n: RNG.multinomial(n, [0.5, 0.3, 0.2], rows),
        {
            "mle": die_mle,
            "map": lambda counts: Fit(shares(counts, np.array([2, 1, 0]))),
            "posterior_mean": lambda counts: Fit(shares(counts, 0.5)),
            "entropy_plugin": partial(entropy, corrected=False),
            "entropy_miller_madow": partial(entropy, corrected=True),
        },
        0,
        lambda block: block.data.astype(int),
    ),
    "bayes_net": Model(
        net_draw,
        {
            "mle": partial(tables, added=0),
            "map": partial(tables, added=1),
            "posterior_mean": partial(tables, added=0.5),
        },
        1,
        lambda block: by_coordinate(block) == 0,
    ),
}
