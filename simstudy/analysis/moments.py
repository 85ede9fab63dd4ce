"""This module finds the means of a sample's features, and applies the delta method to them."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.analysis.features import POWERS, Chunk
from simstudy.analysis.long_sample import LongSample
from simstudy.analysis.long_scan import scan_long
from simstudy.analysis.sample import CHUNK, Sample

# This is the imaginary step of complex-step differentiation, which has no error of cancellation.
STEP = 1e-100
PILOT = 1024
"""About this many evenly spaced replications stand for the bulk of a large sample."""
PILOT_EXTREMES = 8
"""A replication is extreme if it lies beyond all but this many of the pilot's."""


class Moments(NamedTuple):
    """This holds the means of k features, and the covariance of those means.

    `probes` is k × m: the centred features of every extreme replication, and of a few of the
    others. `weights` says how many replications each stands for. That is enough to find the range
    and the skewness of any combination of the features, without a second pass over the sample.
    """

    means: ndarray
    covariance: ndarray
    probes: ndarray
    weights: ndarray


def moments(
    sample: Sample,
    features: Sequence[str],
    together: Collection[Sequence[str]],
    hits: Collection[str] = (),
) -> Moments:
    """Return the means of some features of a sample, with their covariance.

    Features are shifted by a pilot's mean, so that one which hardly varies keeps its digits. A long
    sample has covariances only of features that are `together` in some group. To save a pass, it
    also counts the true values of the features `hits`.
    """
    count, k = sample.count, len(features)
    if isinstance(sample, LongSample):
        shift, products, probes, weights = scan_long(sample, features, together, hits)
    else:
        stride = count // PILOT if count > 4 * PILOT else 1
        pilot = _table(Chunk(sample, slice(None, None, stride)), features, -(-count // stride))
        shift = pilot[:k].sum(1, keepdims=True) / pilot.shape[1]
        pilot[:k] -= shift
        if stride == 1:
            products, probes, weights = pilot @ pilot.T, pilot[:k], np.ones(count)
        else:
            products, probes, weights = _scan(sample, features, pilot[:k], shift)
    means = products[k, :k] / count
    covariance = products[:k, :k] / count - means[:, None] * means
    covariance /= count - 1 if count > 1 else math.nan
    return Moments(means + shift[:, 0], covariance, probes - means[:, None], weights)


def _table(chunk: Chunk, features: Sequence[str], length: int) -> ndarray:
    """Return a matrix with a row for each feature, and then rows of ones.

    BLAS is up to twice as fast on a multiple of 4 rows.
    """
    k = len(features)
    table = np.empty((k + 4 - k % 4, length))
    table[k:] = 1
    for at, name in enumerate(features):
        table[at] = chunk[name]
    return table


def _scan(
    sample: Sample, features: Sequence[str], pilot: ndarray, shift: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """Return the sums of products of the shifted features, the probes, and their weights."""
    k = len(features)
    watched = [at for at, name in enumerate(features) if POWERS[name].watched]
    sizes = np.abs(pilot[watched])
    cuts = np.partition(sizes, -PILOT_EXTREMES)[:, [-PILOT_EXTREMES]] * (1 + 1e-9)
    bulk = pilot[:, ~(sizes > cuts).any(0)]
    products, extremes = np.zeros((1, 1)), []
    for chunk in sample.chunks():
        table = _table(chunk, features, min(sample.count - chunk.place.start, CHUNK))
        table[:k] -= shift
        products = products + table @ table.T
        extremes.append(table[:k, np.flatnonzero((np.abs(table[watched]) > cuts).any(0))])
    probes = np.concatenate([bulk, *extremes], axis=1)
    weights = np.ones(probes.shape[1])
    weights[: bulk.shape[1]] += (sample.count - len(weights)) / bulk.shape[1]
    return products, probes, weights


def with_complex_steps(means: ndarray) -> ndarray:
    """Return a matrix whose row i is mean i, with a tiny imaginary part in column i + 1.

    An analytic function of the rows then has its value in column 0, and in the imaginary parts of
    the others its exact gradient, times `STEP`.
    """
    return means[:, None] + _steps(len(means))


@cache
def _steps(count: int) -> ndarray:
    return 1j * STEP * np.eye(count, count + 1, 1)


class Linearized(NamedTuple):
    """This holds some functions of the means, each replaced by its tangent.

    Every field has an entry for each.

    One replication's influence is the gradient times its centred features. `least` and `greatest`
    are the range of that, and `skewness` is the skewness of the function's value over runs.
    """

    values: ndarray
    errors: ndarray
    gradients: ndarray
    skewness: ndarray
    least: ndarray
    greatest: ndarray


def delta_method(results: ndarray, found: Moments) -> Linearized:
    """Return the values of some functions of the means, with errors by the delta method.

    `results` has a row for each function, computed from the `with_complex_steps` means.
    """
    gradients = results.imag[:, 1:] / STEP
    covariance, probes = found.covariance, found.probes
    # A feature that a function does not use must not pass on an infinity of its own.
    if (is_infinite := ~np.isfinite(covariance.diagonal())).any():
        covariance = np.where(is_infinite | is_infinite[:, None], 0, covariance)
        probes = np.where(is_infinite[:, None], 0, probes)
    size = np.abs(gradients).max(1) + 1e-300
    directions = gradients / size[:, None]
    variances = np.maximum((directions @ covariance * directions).sum(1), 0)
    errors = np.where((gradients[:, is_infinite] != 0).any(1), np.nan, np.sqrt(variances) * size)
    influences = directions @ probes
    least, greatest = influences.min(1), influences.max(1)
    squares = influences * influences
    sums = squares @ found.weights
    squares *= influences
    skewness = squares @ found.weights / sums**1.5
    skewness[~np.isfinite(skewness)] = 0
    return Linearized(
        results.real[:, 0], errors, gradients, skewness, least * size, greatest * size
    )
