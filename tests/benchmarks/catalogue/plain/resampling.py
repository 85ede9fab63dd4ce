"""The percentile bootstrap and the jackknife, around any plain fit."""

import numpy as np

from .batch import BLOCK, RNG, Fit, average, dot, joined, squares, total
from .single_numbers import with_t


def refitted(fit, data, count, places):
    """targets × rows × count. `places(numbers, n)` lists the observations of those resamples.

    Observations lie along the last axis of each array.
    """
    parts = data if isinstance(data, tuple) else (data,)
    rows, n = len(parts[0]), parts[0].shape[-1]
    flat = [np.moveaxis(part, 0, -2).reshape(*part.shape[1:-1], -1) for part in parts]
    step, fits = max(BLOCK // sum(part[0].size for part in parts), 1), []
    for first in range(0, rows * count, step):
        row, number = np.divmod(np.arange(first, min(first + step, rows * count)), count)
        at = places(number, n) + n * row[:, None]
        taken = tuple(np.moveaxis(part.take(at, -1), -2, 0) for part in flat)
        fits.append(Fit(fit(taken if isinstance(data, tuple) else taken[0]).value))
    return joined(fits).value.reshape(-1, rows, count)


def bootstrap(fit, resamples, counts):
    def resampled(data):
        value = np.array(fit(data).value)
        if counts:
            n = data[0].sum()
            drawn = RNG.multinomial(n, data[:, None] / n, (len(data), resamples))
            values = np.reshape(fit(drawn.reshape(-1, data.shape[1])).value, (*value.shape, -1))
        else:
            values = refitted(fit, data, resamples, lambda k, n: RNG.integers(n, size=(len(k), n)))
        values = np.sort(values)
        used = total(np.isfinite(values) * 1.0)
        filled = np.nan_to_num(values)
        se = np.sqrt((dot(filled, filled) - total(filled) ** 2 / used) / (used - 1))
        ends = []
        for share in (0.025, 0.975):
            below, part = np.divmod((used - 1) * share, 1)
            at = (below.astype(int)[..., None] + [0, 1]).clip(0)
            low, high = np.moveaxis(np.take_along_axis(values, at, -1), -1, 0)
            ends.append(np.where(2 * used >= resamples, low + part * (high - low), np.nan))
        return Fit(value, se, *ends)

    return resampled


def jackknife(fit, counts):
    def leaving(number, n):
        return np.arange(n - 1) + (np.arange(n - 1) >= number[:, None])

    def resampled(data):
        value, weights = np.array(fit(data).value), 1
        n = (data[0] if isinstance(data, tuple) else data).shape[-1]
        if counts:
            fewer = (data[:, None] - np.eye(n, dtype=int)).reshape(-1, n)
            values = np.reshape(fit(fewer).value, (*value.shape, n))
            weights, n = data, data[0].sum()
        elif hasattr(fit, "of_moments"):
            gaps = data - average(data)[:, None]
            means = average(data)[:, None] - gaps / (n - 1)
            rest = squares(data)[:, None] - gaps * gaps * (n / (n - 1))
            values = np.reshape(
                fit.of_moments(means.ravel(), rest.ravel(), n - 1).value, (*value.shape, n)
            )
        else:
            values = refitted(fit, data, n, leaving)
        mean = total(weights * values if counts else values) / n
        gaps = values - mean[..., None]
        se = np.sqrt((n - 1) / n * dot(weights * gaps if counts else gaps, gaps))
        return with_t(value - (n - 1) * (mean - value), se, n - 1)

    return resampled
