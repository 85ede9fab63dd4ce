"""This module finds a mixture's score and information, and the variances that follow from them.

The coordinates are local: relative changes in each weight, and changes in each mean and Cholesky
factor in that component's own units. The information is then well scaled for any data. Weights
move freely, and the log-likelihood gains the term −n·Σw, which leaves every variance as it was.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.models.mixture.components import Mixture

STEP = 1e-6  # of a forward difference, in local coordinates, whose natural size is 1


def score(x: ndarray, triangles: ndarray) -> ndarray:
    """Return the score of each data set (rows × d × n), as rows × coordinates."""
    sums = kernels.em.weighted_sums(x, triangles)
    diagonal = np.arange(1, sums.shape[-1])
    sums[..., diagonal, diagonal] -= sums[..., :1, 0]
    sums[..., 0, 0] -= x.shape[2] * triangles[..., 0, 0]
    return sums[..., np.tri(sums.shape[-1], dtype=bool)].reshape(len(x), -1)


def one_step_away(triangles: ndarray) -> Iterator[ndarray]:
    """Yield the mixtures after one small step along each coordinate in turn."""
    for k, i, j in np.ndindex(triangles.shape[1:]):
        if j <= i:
            moved, rows = triangles.copy(), slice(1, None) if i else slice(1)
            moved[:, k, rows, j] += STEP * triangles[:, k, rows, i]
            yield moved


def observed(x: ndarray, triangles: ndarray) -> ndarray:
    """Return the observed information at a maximum, by differences of the exact score."""
    at_maximum = score(x, triangles)
    slopes = np.stack([at_maximum - score(x, each) for each in one_step_away(triangles)], 1)
    return (slopes + slopes.mT) / (2 * STEP)


def expected(truth: Mixture) -> ndarray:
    """Return the Fisher information of one observation in one dimension.

    It uses Gauss–Legendre quadrature, on panels that are no wider than a quarter of the sd of any
    component within reach.
    """
    weights, means, sigmas = (each.ravel() for each in truth)
    edges = np.unique(means[:, None] + sigmas[:, None] * np.linspace(-10, 10, 81))
    nodes, masses = np.polynomial.legendre.leggauss(8)
    halves = np.diff(edges)[:, None] / 2
    x = (edges[:-1, None] + halves * (1 + nodes)).ravel()
    density = np.exp(-(((x[:, None] - means) / sigmas) ** 2) / 2) @ (weights / sigmas)
    masses = (halves * masses).ravel() * density / np.sqrt(2 * np.pi)
    scores = score(x.reshape(-1, 1, 1), np.tile(truth.pack(), (x.size, 1, 1, 1)))
    scores[:, ::3] += weights  # this takes the term −n·Σw out of each weight's score
    return (scores.T * masses) @ scores


def variances(
    information: ndarray, triangles: ndarray, function: Callable[[Mixture], ndarray]
) -> ndarray:
    """Return the delta-method variance of each value of `function`, as rows × values.

    It is NaN where the information is not positive definite, as it is away from a maximum.
    """
    at = function(Mixture.unpack(triangles))
    slopes = np.stack([function(Mixture.unpack(each)) - at for each in one_step_away(triangles)], 1)
    slopes /= STEP
    return np.einsum("rpt,rpt->rt", kernels.linalg.inverses(information) @ slopes, slopes)
