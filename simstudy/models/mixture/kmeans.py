"""k-means, with each cluster's share, mean and covariance as estimates of a component's."""

import math
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, from_size, undefined
from simstudy.core.params import Param, whole
from simstudy.core.streams import Stream
from simstudy.models.mixture import components
from simstudy.models.mixture.components import Mixture

STEPS = 10_000


def covariance(x: ndarray) -> ndarray:
    """Return the covariance of each data set (rows × d × n), whose mean must be 0."""
    return x @ x.mT / x.shape[2]


def along_the_axis(covs: ndarray, count: int) -> ndarray:
    """Return centres at normal quantiles along the direction in which the data spread most."""
    values, vectors = np.linalg.eigh(np.nan_to_num(covs))
    axis = vectors[..., -1] * np.sqrt(values[:, -1:])
    quantiles = np.array([NormalDist().inv_cdf((k + 0.5) / count) for k in range(count)])
    return quantiles[:, None] * axis[:, None]


def at_random(x: ndarray, count: int, rng: Stream, start: int) -> ndarray:
    """Return centres by k-means++, for the start of that number."""
    candidates = 2 + int(math.log(count))
    uniforms = rng.uniforms(len(x), count * candidates, f"start {start}")
    return kernels.clusters.kmeans_plus_plus(x, uniforms.reshape(len(x), count, candidates))


def partition(x: ndarray, count: int, starts: int, rng: Stream) -> tuple[ndarray, ...]:
    """Run k-means from several starts, and keep the one with the least sum of squares.

    Returns the labels, the clusters' sizes, whether it converged, and the centres.
    """
    kept: list[ndarray] = []
    for start in range(starts):
        centres = at_random(x, count, rng, start) if start else along_the_axis(covariance(x), count)
        labels, sizes, inertia, settled = kernels.clusters.lloyd(x, centres, STEPS)
        found = [np.where(sizes.all(1), inertia, np.inf), labels, sizes, settled, centres]
        kept = kept or found
        better = found[0] < kept[0]
        for best, new in zip(kept, found, strict=True):
            best[better] = new[better]
    return tuple(kept[1:])


def kmeans(cell: Cell, starts: int) -> Estimator:
    """Bind k-means to a cell.

    Distances are Euclidean in the data's own units, and covariances have the divisor n_k.
    """
    truth, flatten = Mixture.of(cell.params), components.flattener(cell.params)
    count, d = truth.means.shape

    def fit(block: Block, rng: Stream) -> Estimate:
        unit, centre, scale = components.standardised(block)
        x = unit * scale[..., None]
        labels, sizes, settled, centres = partition(x, count, starts, rng)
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
    return where_defined(estimator, cell, least=count)


def where_defined(estimator: Estimator, cell: Cell, least: int) -> Estimator:
    if not cell.params["weights"].all():
        return undefined(estimator, "undefined: a component has weight 0, so no point is from it")
    return from_size(least, estimator, cell)


METHOD = Method(
    "Lloyd's k-means: each cluster's share, mean and spread (divisor n), from the start with the "
    "least sum of squares",
    kmeans,
    {"starts": Param("how many starts to try", whole(1, 1000), 10)},
)
