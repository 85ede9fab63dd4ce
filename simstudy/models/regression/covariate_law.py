"""This module writes the covariates' distribution as a mixture of normals, for use in theory."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.core.model import Params
from simstudy.models.regression.covariates import Covariates, cut
from simstudy.models.regression.design import LOST_IN_ROUNDING, Terms, orthonormal
from simstudy.models.regression.specification import coefficients, predictor

MOST_COMPONENTS = 4096  # of the mixture, beyond which theory would take longer than a study
NODES = 32  # of the Gauss–Legendre rule on each side of a binary covariate's cut
FAR = 7.0  # the sds out to which those nodes reach


@dataclass(frozen=True)
class Law:
    """This is the joint distribution of one observation's covariates and linear predictor.

    The free terms are N(centres[g], cov) with probability weights[g]. The predictor is then
    N(etas[g], spread²), and `loadings` are the terms' covariances with it, divided by `spread`. A
    `fixed` design has a component for each observation, in orthonormal coordinates; the
    coefficients are `back` times those.
    """

    weights: ndarray
    centres: ndarray
    cov: ndarray
    etas: ndarray
    spread: float
    loadings: ndarray
    back: ndarray
    fixed: bool

    @property
    def second_moments(self) -> ndarray:
        return self.centres.T * self.weights @ self.centres + self.cov

    def variances(self, cov: ndarray) -> ndarray:
        return (self.back @ cov * self.back).sum(1)


def law_of(params: Params, n: int, terms: Terms) -> Law | None:
    """Return the distribution of the covariates, or None if theory cannot use it.

    That is so if the design is singular or needs too many components, or if `terms` holds a
    coefficient at a false value.
    """
    truths, covariates, k = coefficients(params), params["covariates"], terms.covariates
    if any(truths[name] != value for name, value in terms.fixed):
        return None
    if (design := covariates.fixed(k, n)) is not None:
        weights, centres, cov = np.full(n, 1 / n), design.T, np.zeros((k, k))
    elif mixture := _mixture(covariates, k, n):
        weights, centres, cov = mixture
    else:
        return None
    etas, loadings = predictor(params, centres.T), cov @ params["coefs"]
    spread = math.sqrt(max(params["coefs"] @ loadings, 0))
    first, free = (int(terms.intercept), 0), terms.free
    centres = np.pad(centres, ((0, 0), first), constant_values=1)[:, free]
    cov = np.pad(cov, first)[np.ix_(free, free)]
    loadings = np.pad(loadings / (spread or 1), first)[free]
    back = np.eye(len(free))
    if design is not None:
        (z,), (back,), (gain,) = orthonormal(centres.T[None], terms.fits_intercept)
        if not gain < LOST_IN_ROUNDING:
            return None
        centres = z.T
    return Law(weights, centres, cov, etas, spread, loadings, back, design is not None)


def _mixture(covariates: Covariates, k: int, n: int) -> tuple[ndarray, ndarray, ndarray] | None:
    """Return the weights, centres and common covariance of the mixture, or None if too large.

    Given the normals behind the binary covariates, the others are normal.

    Each of those is integrated on either side of its cut: by Gauss–Legendre if it is correlated
    with anything, and else as one point.
    """
    shares = covariates.shares(n)
    correlation = np.eye(k) if covariates.root is None else covariates.root @ covariates.root.T
    order = [*shares, *(at for at in range(k) if at not in shares)]
    root = np.empty((k, k))
    root[order] = np.linalg.cholesky(correlation[np.ix_(order, order)])
    weights, latent, ones = np.ones(1), np.zeros((1, k)), np.zeros((1, 0))
    for step, (at, share) in enumerate(shares.items()):
        if np.count_nonzero(correlation[at]) == 1:
            points, chances = np.zeros((len(weights), 2)), np.array([1 - share, share])
        else:
            nodes, sizes = np.polynomial.legendre.leggauss(NODES)
            edge = np.clip((cut(share) - latent[:, [at]]) / root[at, step], -FAR, FAR)
            halves = np.hstack([edge + FAR, FAR - edge]).repeat(NODES, 1) / 2
            points = edge + halves * np.concatenate([nodes - 1, nodes + 1])
            chances = halves * np.tile(sizes, 2) * np.exp(-points * points / 2)
            chances /= chances.sum(1, keepdims=True)
        if points.size > MOST_COMPONENTS:
            return None
        count = points.shape[1]
        sides = np.tile(np.arange(count) >= count // 2, len(weights))
        weights = (weights[:, None] * chances).ravel()
        latent = latent.repeat(count, 0) + np.outer(points, root[:, step])
        ones = np.column_stack([ones.repeat(count, 0), sides])
    latent[:, list(shares)] = ones
    rest = root[:, len(shares) :]
    return weights, latent, rest @ rest.T
