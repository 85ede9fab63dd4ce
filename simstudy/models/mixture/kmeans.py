"""This file has k-means, which estimates a component by a cluster's share, mean and covariance."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method
from simstudy.core.params import Param, whole
from simstudy.core.streams import Stream
from simstudy.models.mixture import components
from simstudy.models.mixture.components import Mixture

STEPS = 10_000  # only a safeguard: Lloyd's algorithm always settles, and mostly within tens


def covariance(x: ndarray) -> ndarray:
    """Return the covariance of each data set (rows × d × n), whose mean must be 0."""
    return x @ x.mT / x.shape[2]


def principal_axis_centres(covs: ndarray, count: int) -> ndarray:
    """Return centres at normal quantiles along the direction in which the data spread most."""
    values, vectors = np.linalg.eigh(np.nan_to_num(covs))
    axis = vectors[..., -1] * np.sqrt(values[:, -1:])
    quantiles = np.array([NormalDist().inv_cdf((k + 0.5) / count) for k in range(count)])
    return quantiles[:, None] * axis[:, None]


def random_centres(x: ndarray, count: int, rng: Stream, start: int) -> ndarray:
    """Return centres by greedy k-means++, from the random numbers that belong to this start."""
    candidates = 2 + int(math.log(count))
    uniforms = rng.uniforms(len(x), count * candidates, f"start {start}")
    return kernels.clusters.kmeans_plus_plus(x, uniforms.reshape(len(x), count, candidates))


class Partition(NamedTuple):
    """A partition is where k-means ended from one start, for each data set."""

    loss: ndarray
    """This is the sum of squared distances to the centres, or infinite if a cluster is empty."""
    labels: ndarray
    sizes: ndarray
    settled: ndarray
    centres: ndarray


def run_kmeans(x: ndarray, count: int, rng: Stream, start: int) -> Partition:
    """Run Lloyd's algorithm from the start of this number. Only the first start is not random."""
    centres = (
        random_centres(x, count, rng, start)
        if start
        else principal_axis_centres(covariance(x), count)
    )
    labels, sizes, squares, settled = kernels.clusters.lloyd(x, centres, STEPS)
    return Partition(np.where(sizes.all(1), squares, np.inf), labels, sizes, settled, centres)


def kmeans(cell: Cell, starts: int) -> Estimator:
    """Bind k-means to a cell.

    Distances are Euclidean in the data's own units, and covariances have the divisor n_k.
    """
    truth, flatten = Mixture.of(cell.params), components.flattener(cell.params)
    count, d = truth.means.shape

    def fit(block: Block, rng: Stream) -> Estimate:
        unit, centre, scale = components.standardised(block)
        x = unit * scale[..., None]
        runs = (run_kmeans(x, count, rng, start) for start in range(starts))
        _, labels, sizes, settled, centres = components.best_runs(runs)
        covs = np.empty((len(x), count, d, d))
        for k in range(count):
            covs[:, k] = covariance((x - centres[:, k, :, None]) * (labels == k)[:, None])
        covs *= (cell.n / np.maximum(sizes, 1))[..., None, None]
        # Any square root serves, and a cluster of d points or fewer has no Cholesky factor.
        values, vectors = np.linalg.eigh(np.nan_to_num(covs))
        roots = vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
        found = Mixture(sizes / cell.n, centres + centre[:, None], roots)
        order, rows = components.matching(found, truth), np.arange(len(x))[:, None]
        wrong = components.misassigned(order.argsort(1).astype(np.int32)[rows, labels], block)
        return Estimate(
            np.column_stack([flatten(Mixture(*(part[rows, order] for part in found))), wrong]),
            failures={
                "a cluster is empty": ~sizes.all(1),
                f"k-means did not settle in {STEPS:,} steps": ~settled,
            },
        )

    estimator = Estimator((*components.targets(cell.params), "misassigned"), fit, rowwise=True)
    return components.where_defined(estimator, cell, least=count)


METHOD = Method(
    "Lloyd's k-means: each cluster's share, mean and spread (divisor n), from the start with the "
    "least sum of squares",
    kmeans,
    {"starts": Param("how many starts to try", whole(1, 1000), 10)},
)
