"""What the plain versions share. A fit takes a block of data sets and gives targets × rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

BLOCK = 2**16
Z = 1.959963984540054
RNG = np.random.Generator(np.random.SFC64(1))


class Fit(NamedTuple):
    """An `se` alone means a normal interval."""

    value: Any
    se: Any = None
    lower: Any = None
    upper: Any = None


class Model(NamedTuple):
    """`draw(rows, n)` holds `width` numbers for each observation, or with 0 only a few in all.

    `adopt` turns one of simstudy's blocks into what `draw` gives.
    """

    draw: Callable
    estimators: dict
    width: int = 1
    adopt: Callable = lambda block: np.array(block.data)


def once(compute):
    """Estimators of the same block share the work."""
    last = [None, None]

    def remembered(data):
        if last[0] is not data:
            last[:] = data, compute(data)
        return last[1]

    return remembered


def total(x):
    return np.einsum("...i->...", x)


def dot(x, y):
    return np.einsum("...i,...i->...", x, y)


@once
def average(x):
    return total(x) / x.shape[1]


@once
def squares(x):
    deviations = x - average(x)[:, None]
    return dot(deviations, deviations)


@once
def ordered(x):
    return np.sort(x, axis=1)


def middle(rows):
    n = rows.shape[1]
    return (rows[:, (n - 1) // 2] + rows[:, n // 2]) / 2


def of_moments(estimate, spread=True):
    """The fit for `estimate(means, squares, n)`, which the jackknife can downdate."""

    def fit(x):
        return estimate(average(x), squares(x) if spread else None, x.shape[1])

    fit.of_moments = estimate
    return fit


def of_mean(estimate):
    return of_moments(lambda means, _, n: estimate(means, n), spread=False)


def joined(fits):
    return Fit(*[None if f[0] is None else np.hstack(f) for f in zip(*fits, strict=True)])


def in_chunks(fit, x, size):
    """For a fit that makes `size` numbers of each data set."""
    step = max(BLOCK // size, 1)
    return joined([fit(x[first : first + step]) for first in range(0, len(x), step)])


def inverse(matrices):
    """Of k × k × rows, by sweeping; LAPACK is slow on many tiny ones. Pivots are made positive."""
    a = np.array(matrices, float)
    for j in range(len(a)):
        pivot = 1 / np.abs(a[j, j])
        column = a[j] * pivot
        a -= a[j][:, None] * column
        a[j], a[:, j], a[j, j] = column, column, -pivot
    return -a


def errors(covariance):
    return np.sqrt(np.einsum("jjr->jr", covariance))


def newton(derive, theta, *data, longest=1.0, steps=60):
    """The maxima and the covariances there; NaN where it is still moving.

    `derive(theta, *data)` gives the height, the gradient and the information. A step is halved
    if the height falls, and rows leave the batch as they settle.
    """
    theta = np.array(theta, float)
    k, rows = theta.shape
    found, covariances = np.full((k, rows), np.nan), np.full((k, k, rows), np.nan)
    live, best, step = np.arange(rows), np.full(rows, -np.inf), np.zeros((k, rows))
    for _ in range(steps):
        height, gradient, information = derive(theta + step, *data)
        rose, covariance = height >= best - 1e-9, inverse(information)
        theta, best = theta + step * rose, np.where(rose, height, best)
        full = np.einsum("jkr,kr->jr", covariance, gradient)
        done = rose & (np.einsum("jr,jr->r", full, gradient) < 1e-9)
        step = np.where(rose, full / np.maximum(np.abs(full).max(0) / longest, 1), step / 2)
        if done.any():
            found[:, live[done]] = (theta + step)[:, done]
            covariances[..., live[done]] = covariance[..., done]
            if done.all():
                break
            theta, step, best, live = (each[..., ~done] for each in (theta, step, best, live))
            data = [each[~done] for each in data]
    return found, covariances
