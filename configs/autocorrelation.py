"""A series whose observations depend on each other, and two intervals for its mean."""

import numpy as np

from simstudy import Estimate


def simulate(rng, n, mean, rho):
    """A stationary AR(1) series with variance 1, in which neighbours have correlation rho."""
    x = rng.normal(size=n)
    for t in range(1, n):
        x[t] = rho * x[t - 1] + np.sqrt(1 - rho**2) * x[t]
    return mean + x


def batch_means(x, batches=5):
    """The mean, with a standard error from the means of a few long stretches of the series."""
    means = x.reshape(batches, -1).mean(axis=1)
    return Estimate(x.mean(), se=means.std(ddof=1) / np.sqrt(batches), df=batches - 1)
