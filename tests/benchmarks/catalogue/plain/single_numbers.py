"""Estimators for any model of single numbers."""

import math

import numpy as np
import scipy

from .batch import Fit, in_chunks, middle, of_moments, ordered, total


def with_t(value, se, df):
    half = scipy.special.stdtrit(df, 0.975) * se
    return Fit(value, se, value - half, value + half)


def sd_unbiased(means, squares, n):
    return Fit([np.sqrt(squares / 2) * math.exp(math.lgamma((n - 1) / 2) - math.lgamma(n / 2))])


def trimmed_mean(x):
    kept = ordered(x)[:, x.shape[1] // 10 : x.shape[1] - x.shape[1] // 10]
    return Fit([total(kept) / kept.shape[1]])


def mad(x):
    distances = np.abs(x - middle(ordered(x))[:, None])
    distances.sort(axis=1)
    return Fit([1.4826 * middle(distances)])


def middle_sum(x):
    """The median of x[i] + x[j] over i ≤ j: bisect until few sums are left, and list those."""
    n, first = len(x), np.arange(len(x))
    ranks = np.array([n * (n + 1) // 2 - 1, n * (n + 1) // 2]) // 2

    def ends(cut):
        return np.maximum(np.searchsorted(x, cut - x, "right"), first)

    low, high = 2 * x[n // 5] - 1e-6, 2 * x[-n // 5] + 1e-6
    starts, stops = ends(low), ends(high)
    while (stops - starts).sum() > 4 * n:
        at = ends(cut := (low + high) / 2)
        count = (at - first).sum()
        if high - low < 1e-7 or ranks[0] < count <= ranks[1]:
            inner, outer = at > first, at < n
            below, above = x[inner] + x[at[inner] - 1], x[outer] + x[at[outer]]
            return cut if high - low < 1e-7 else (below.max() + above.min()) / 2
        if count <= ranks[0]:
            low, starts = cut, at
        else:
            high, stops = cut, at
    counts = stops - starts
    partners = np.arange(counts.sum()) + np.repeat(stops - counts.cumsum(), counts)
    return np.sort(x.repeat(counts) + x[partners])[ranks - (starts - first).sum()].mean()


def hodges_lehmann(x):
    if x.shape[1] > 200:
        return Fit([np.array([middle_sum(row) for row in ordered(x)]) / 2])
    i, j = np.triu_indices(x.shape[1])

    def fit(part):
        sums = part.take(i, 1) + part.take(j, 1)
        sums.sort(axis=1)
        return Fit([middle(sums) / 2])

    return in_chunks(fit, x, len(i))


ESTIMATORS = {
    "mean": of_moments(lambda m, ss, n: with_t(m[None], np.sqrt(ss / (n * (n - 1)))[None], n - 1)),
    "var_mle": of_moments(lambda m, ss, n: Fit([ss / n])),
    "var_unbiased": of_moments(lambda m, ss, n: Fit([ss / (n - 1)])),
    "sd_mle": of_moments(lambda m, ss, n: Fit([np.sqrt(ss / n)])),
    "sd": of_moments(lambda m, ss, n: Fit([np.sqrt(ss / (n - 1))])),
    "sd_unbiased": of_moments(sd_unbiased),
    "median": lambda x: Fit([middle(ordered(x))]),
    "trimmed_mean": trimmed_mean,
    "hodges_lehmann": hodges_lehmann,
    "mad": mad,
}
