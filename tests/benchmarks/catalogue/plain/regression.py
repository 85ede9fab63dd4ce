"""Regressions. The data are a design, rows × 3 × n with ones first, and the responses."""

from functools import partial

import numpy as np

from .batch import RNG, Fit, Model, dot, errors, inverse, newton, once, total
from .single_numbers import with_t

SLOPES = np.diag([0.0, 1, 1])[..., None]


def design(rows, n, coefs):
    x = np.ones((rows, 3, n))
    x[:, 1:] = RNG.standard_normal((rows, 2, n))
    return x, np.array(coefs) @ x


def linear_draw(rows, n):
    x, eta = design(rows, n, [1, 2, -0.5])
    return x, eta + 1.5 * RNG.standard_normal((rows, n))


def logistic_draw(rows, n):
    x, eta = design(rows, n, [-0.5, 1, -0.5])
    return x, (RNG.random((rows, n)) * (1 + np.exp(-eta)) < 1).astype(float)


def poisson_draw(rows, n):
    x, eta = design(rows, n, [1, 0.5, -0.25])
    return x, RNG.poisson(np.exp(eta)).astype(float)


def adopt(block):
    x, y = block.data
    return np.concatenate([np.ones_like(y)[:, None], x.mT], 1), np.array(y, float)


def project(x, y):
    return np.einsum("rjn,rn->jr", x, y)


def predict(beta, x):
    return (beta.T[:, None] @ x)[:, 0]


@once
def normal_equations(data):
    return np.einsum("rjn,rkn->jkr", data[0], data[0]), project(*data)


@once
def least_squares(data):
    gram, cross = normal_equations(data)
    covariance = inverse(gram)
    beta = np.einsum("jkr,kr->jr", covariance, cross)
    return beta, errors(covariance), dot(data[1], data[1]) - (beta * cross).sum(0)


def ols(data):
    (beta, units, squares), df = least_squares(data), data[1].shape[1] - 3
    return with_t(beta, units * np.sqrt(squares / df), df)


def linear_mle(data):
    (beta, units, squares), n = least_squares(data), data[1].shape[1]
    sigma = np.sqrt(squares / n)
    return Fit([*beta, sigma], [*(units * sigma), sigma / (2 * n) ** 0.5])


def ridge(data):
    gram, cross = normal_equations(data)
    return Fit(np.einsum("jkr,kr->jr", inverse(gram + 2 * SLOPES), cross))


def residual_variance(data, lost):
    return Fit([least_squares(data)[2] / (data[1].shape[1] - lost)])


def responses(eta, poisson):
    """The means, their variances and the cumulant function."""
    e = np.exp(eta)
    if poisson:
        return e, e, e
    e += 1
    rest = 1 / e
    return 1 - rest, rest * (1 - rest), np.log(e)


def glm_terms(beta, x, y, poisson, penalty):
    eta = predict(beta, x)
    means, weights, cumulants = responses(eta, poisson)
    height, information = dot(y, eta) - total(cumulants), ((x * weights[:, None]) @ x.mT).T
    if penalty == "firth":
        covariance = np.ascontiguousarray(inverse(information).T)
        leverages = weights * np.einsum("rjn,rjn->rn", covariance @ x, x)
        y = y + leverages * (0.5 if poisson else 0.5 - means)
        (a, b, c), (_, d, e), (_, _, f) = information
        height += np.log(a * (d * f - e * e) - b * (b * f - c * e) + c * (b * e - c * d)) / 2
    slopes = project(x, y - means)
    if penalty == "normal":
        height -= ((beta[1:] - 3) ** 2).sum(0) / 8
        slopes[1:] -= (beta[1:] - 3) / 4
        information = information + SLOPES / 4
    return height, slopes, information


def glm(data, poisson, penalty=None):
    """A fit that is still moving after 15 steps, or ends flat, is taken for separated."""
    start = np.zeros((3, len(data[1])))
    if poisson:
        start[0] = np.log(total(data[1]) / data[1].shape[1] + 0.01)
    terms = partial(glm_terms, poisson=poisson, penalty=penalty)
    steps = 500 if penalty == "firth" else 15
    beta, covariance = newton(terms, start, *data, longest=50, steps=steps)
    se = errors(covariance)
    return Fit(np.where(se.max(0) < 1e3, beta, np.nan), se)


def gradient_ascent(data, poisson, maximum):
    """A step that passes the top of its line is halved; one that does not is lengthened."""
    found = np.full((3, len(data[1])), np.nan)
    live = np.flatnonzero(np.isfinite(maximum(data).value[0]))
    x, y = (part[live] for part in data)

    def gradient(beta):
        eta = predict(beta, x)
        return project(x, y - (np.exp(eta) if poisson else 1 / (1 + np.exp(-eta)))) / y.shape[1]

    beta, size = np.zeros((3, len(live))), np.ones(len(live))
    slope = gradient(beta)
    for _ in range(15_000):
        if not live.size:
            break
        new = gradient(beta + size * slope)
        agreement = (new * slope).sum(0)
        good = (agreement >= 0) & (agreement < np.inf)
        beta, slope = np.where(good, beta + size * slope, beta), np.where(good, new, slope)
        size *= np.where(good, 1.5, 0.5)
        moving = np.abs(slope).max(0) > 1e-9
        if moving.mean() < 0.8:
            found[:, live] = beta
            live, x, y, size = live[moving], x[moving], y[moving], size[moving]
            beta, slope = beta[:, moving], slope[:, moving]
    found[:, live] = beta
    return Fit(found)


def glm_model(draw, poisson):
    maximum = once(partial(glm, poisson=poisson))
    estimators = {
        "mle": maximum,
        "firth": partial(glm, poisson=poisson, penalty="firth"),
        "map": partial(glm, poisson=poisson, penalty="normal"),
        "gradient_ascent": partial(gradient_ascent, poisson=poisson, maximum=maximum),
    }
    return Model(draw, estimators, 3, adopt)


LINEAR = {
    "ols": ols,
    "mle": linear_mle,
    "ridge": ridge,
    "resid_var_mle": partial(residual_variance, lost=0),
    "resid_var_unbiased": partial(residual_variance, lost=3),
}
MODELS = {
    "linear_regression": Model(linear_draw, LINEAR, 3, adopt),
    "logistic_regression": glm_model(logistic_draw, False),
    "poisson_regression": glm_model(poisson_draw, True),
}
