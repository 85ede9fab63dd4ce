"""This module holds a mixture's K components as arrays, and matches fitted ones to the true ones.

A fit may find the components in any order, which is known as label switching. It is judged after
`matching` has put them in the order of the truth.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    Cell,
    Estimator,
    Params,
    from_size,
    shared,
    target_names,
    undefined,
)

RIDGE = 1e-9  # added to a fitted covariance, in the true one's units, in case it is singular
TIE_BREAK = 1e-9  # the weight of the Bhattacharyya distance beside the overlap


class Mixture(NamedTuple):
    """A mixture has weights (K), means (K × d) and its covariances' Cholesky factors (K × d × d).

    Each may have an axis of replications in front.
    """

    weights: ndarray
    means: ndarray
    factors: ndarray

    @classmethod
    def of(cls, params: Params) -> "Mixture":
        """Return the mixture that a model's params state."""
        weights, means = params["weights"], params["means"]
        if params["covs"] is None:
            return cls(weights, means[:, None], params["sigmas"][:, None, None])
        return cls(weights, means, np.linalg.cholesky(params["covs"]))

    @classmethod
    def unpack(cls, triangles: ndarray) -> "Mixture":
        """Undo `pack`, and scale the weights to sum to 1."""
        weights = triangles[..., 0, 0]
        weights = weights / weights.sum(-1, keepdims=True)
        return cls(weights, triangles[..., 1:, 0], triangles[..., 1:, 1:])

    def pack(self) -> ndarray:
        """Return the mixture as `kernels.em` takes it, with a lower triangle for each component.

        A triangle has the side d + 1. Its first column is the weight and then the mean, and the
        rest is the Cholesky factor.
        """
        side = self.means.shape[-1] + 1
        triangles = np.zeros((*self.means.shape[:-1], side, side))
        triangles[..., 0, 0], triangles[..., 1:, 0], triangles[..., 1:, 1:] = self
        return triangles

    @property
    def covs(self) -> ndarray:
        return self.factors @ self.factors.mT


def targets(params: Params) -> tuple[str, ...]:
    """Return the names of the entries of the weights, the means, and the sigmas or the covs."""
    names = "weights", "means", "sigmas" if params["covs"] is None else "covs"
    return tuple(each for name in names for each in target_names(name, params[name].shape))


def flattener(params: Params) -> Callable[[Mixture], ndarray]:
    """Return a function that flattens rows of mixtures into rows of their `targets`."""
    scalar = params["covs"] is None

    def flatten(mixture: Mixture) -> ndarray:
        parts = mixture.weights, mixture.means, mixture.factors if scalar else mixture.covs
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    return flatten


def points(block: Block) -> ndarray:
    """Return the data as rows × d × n."""
    return np.atleast_3d(block.data).mT


@shared
def standardised(block: Block) -> tuple[ndarray, ndarray, ndarray]:
    """Return the standardised points, and the means and sds that standardised them.

    Each coordinate of each data set then has mean 0 and sd 1. The means and sds are rows × d.
    """
    x = np.array(points(block), float, order="C")
    means, squares = kernels.moments.mean_and_squares(x.reshape(-1, x.shape[2]))
    centre = means.reshape(x.shape[:2])
    scale = np.sqrt(np.where(squares > 0, squares / x.shape[2], 1)).reshape(x.shape[:2])
    x -= centre[..., None]
    x *= 1 / scale[..., None]
    return x, centre, scale


class HasLoss(Protocol):
    """A run of a fit is a named tuple of arrays with the data sets first, among them its `loss`."""

    @property
    def loss(self) -> ndarray: ...

    def __iter__(self) -> Iterator[ndarray]: ...


Attempt = TypeVar("Attempt", bound=HasLoss)


def best_runs(runs: Iterator[Attempt]) -> Attempt:
    """Return, for each data set, the run with the least loss. Of equal runs, the first is kept."""
    best = next(runs)
    for run in runs:
        is_better = run.loss < best.loss
        for kept, new in zip(best, run, strict=True):
            kept[is_better] = new[is_better]
    return best


def where_defined(estimator: Estimator, cell: Cell, least: int) -> Estimator:
    """Return the estimator, which is undefined if a weight is 0 or n is below `least`."""
    if not cell.params["weights"].all():
        return undefined(estimator, "undefined: a component has weight 0, so no point is from it")
    return from_size(least, estimator, cell)


def matching(found: Mixture, truth: Mixture) -> ndarray:
    """Return which fitted component stands for each true one, rows × K.

    The pairing has the most overlap, Σ ∫ √(ŵf̂ · wf), which is the least Hellinger distance between
    the joint distributions of a point and its label. It weighs all of a component's params, in any
    units. Among components that overlap nothing, the Bhattacharyya distance decides.
    """
    to_unit = np.linalg.inv(truth.factors)
    gaps = np.einsum("kij,rfkj->rfki", to_unit, found.means[:, :, None] - truth.means)
    d = gaps.shape[-1]
    if d == 1:  # LAPACK's cost for each tiny matrix would rival that of the fit
        ratio = (found.factors[:, :, None, 0, 0] * to_unit[:, 0, 0]) ** 2 + RIDGE
        squares, log_volume_ratio = (
            gaps[..., 0] ** 2 / (ratio + 1),
            np.log((ratio + 1) / 2 / np.sqrt(ratio)),
        )
    else:
        ratio = to_unit @ found.covs[:, :, None] @ to_unit.mT
        ratio += np.eye(d) * RIDGE * (1 + np.einsum("...ii", ratio))[..., None, None]
        total = ratio + np.eye(d)
        squares = (gaps * np.linalg.solve(total, gaps[..., None])[..., 0]).sum(-1)
        log_volume_ratio = np.linalg.slogdet(total / 2)[1] - np.linalg.slogdet(ratio)[1] / 2
    distance = squares / 4 + log_volume_ratio / 2
    overlap = np.sqrt(found.weights[..., None] * truth.weights) * np.exp(-distance)
    return kernels.clusters.cheapest_pairing(
        np.nan_to_num(TIE_BREAK * np.log1p(distance) - overlap)
    )


def misassigned(labels: ndarray, block: Block) -> ndarray:
    """Return the share of each data set's points that have the wrong label, or NaN if unknown."""
    if "labels" not in block.hidden:
        return np.full(len(labels), np.nan)
    return (labels != block.hidden["labels"]).sum(1, np.int32) / labels.shape[1]
