"""This module puts design matrices in coordinates where the normal equations are safe."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.caching import cached_property
from simstudy.core.model import Block, shared, target_names

SINGULAR = "the design is singular: some covariates are constant or collinear, or n is too small"
WELL_CONDITIONED = 1e4  # the largest variance inflation factor that needs no change of coordinates
LOST_IN_ROUNDING = 1e12  # a design that magnifies its rounding errors this much is singular
RAW_ROUNDING = 1e-11  # the share of a well-conditioned design that could be rounding error
LARGEST_SQUARES = 1e100  # a sum of squares above it risks overflow, and below 1 over it underflow
UNIT_ROUNDING = 1e-15  # the relative error of a covariate, with a margin


@dataclass(frozen=True)
class Terms:
    """These are the coefficients of a regression, the intercept first.

    `fixed` holds some at given values.
    """

    intercept: bool
    covariates: int
    fixed: tuple[tuple[str, float], ...] = ()
    points: tuple[tuple[float, ...], ...] | None = None
    """These are rows of a design.

    If they are given, the predictions there replace the coefficients.
    """

    @cached_property
    def names(self) -> tuple[str, ...]:
        return ("intercept",) * self.intercept + target_names("coefs", [self.covariates])

    @cached_property
    def free(self) -> list[int]:
        held = dict(self.fixed)
        return [at for at, name in enumerate(self.names) if name not in held]

    @cached_property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.names[at] for at in self.free)

    @property
    def fits_intercept(self) -> bool:
        return self.targets[0] == "intercept"


@dataclass(frozen=True)
class Design:
    """A design holds a block's covariates in the coordinates in which they are fitted.

    `z` is rows × p × n, and the coefficients are `back` times those of `z`.

    A design that is the same in every replication has one row. `back` is None where `z` is still
    `raw`. `inverse` is that of `gram`, zz', and NaN for a singular design. `rounding` is the share
    of z that rounding error could be. `offset` is the fixed coefficients' part of the predictor.
    """

    raw: ndarray
    z: ndarray
    gram: ndarray
    inverse: ndarray
    back: ndarray | None
    rounding: ndarray
    offset: ndarray
    y: ndarray
    points: ndarray | None = None

    @property
    def to_targets(self) -> ndarray | None:
        """Return the map from the coefficients of `z` to the targets, or None for the identity.

        It is `back`, followed by the step to any predictions at the terms' `points`.
        """
        if self.points is None:
            return self.back
        return self.points[None] if self.back is None else self.points @ self.back

    @property
    def singular(self) -> ndarray:
        return np.isnan(self.inverse[:, 0, 0]).repeat(len(self.y) // len(self.inverse))

    def coefficients(self, own: ndarray) -> ndarray:
        back = self.to_targets
        return own if back is None else np.einsum("...jm,...m->...j", back, own)

    def variances(self, covs: ndarray) -> ndarray:
        """Return the coefficients' variances, from covariance matrices of those of `z`."""
        back = self.to_targets
        return diagonals(covs) if back is None else ((back @ covs) * back).sum(2)

    def influences(self, covs: ndarray) -> ndarray:
        """Return the square of how far each residual moves each coefficient.

        A sandwich variance is this times e².
        """
        back = self.to_targets
        return np.square((covs if back is None else back @ covs) @ self.z)

    def penalty(self, weights: ndarray) -> ndarray:
        """Return the matrix of Σ weight·β² in the coordinates of `z`."""
        if self.back is None:
            return np.diag(weights)[None]
        return self.back.transpose(0, 2, 1) * weights @ self.back


def diagonals(matrices: ndarray) -> ndarray:
    return matrices.diagonal(0, 1, 2)


def inflation(matrices: ndarray, inverses: ndarray) -> ndarray:
    """Return the largest variance inflation factor of each matrix, which is free of units."""
    return np.multiply(diagonals(matrices).T, diagonals(inverses).T, order="C").max(0)


@shared
def as_given(block: Block, terms: Terms) -> Design:
    """Return the design of a block (x, y) in the covariates' own coordinates."""
    x, y = block.data
    x = x[:1] if x.strides[0] == 0 else x
    z = np.empty((len(x), len(terms.names), x.shape[1]))
    z[:, : terms.intercept] = 1
    z[:, terms.intercept :] = x.transpose(0, 2, 1)
    offset = np.zeros((1, x.shape[1]))
    if held := dict(terms.fixed):
        offset = np.array([held.get(name, 0.0) for name in terms.names]) @ z
        z = np.ascontiguousarray(z[:, terms.free])
    gram = kernels.design.grams(z)
    inverse, rounding = kernels.linalg.inverses(gram), np.full(len(z), RAW_ROUNDING)
    y, points = np.array(y, float, order="C"), np.array(terms.points) if terms.points else None
    return Design(z, z, gram, inverse, None, rounding, offset, y, points)


@shared
def conditioned(block: Block, terms: Terms, penalised: bool) -> Design:
    """Return the design, with those of its rows that are ill-conditioned made orthonormal.

    The others stay as they are, since their exact zeros let Newton's method resolve likelihoods
    that are flatter than rounding. A `penalised` fit needs no full rank, so its rows are only
    centred.
    """
    design = as_given(block, terms)
    squares = np.ascontiguousarray(diagonals(design.gram).T)
    is_moderate = (squares.min(0) > 1 / LARGEST_SQUARES) & (squares.max(0) < LARGEST_SQUARES)
    poor = ~(is_moderate & (inflation(design.gram, design.inverse) < WELL_CONDITIONED))
    if not poor.any():
        return design
    z, gram, inverse = design.z.copy(), design.gram.copy(), design.inverse.copy()
    back, rounding = np.tile(np.eye(len(terms.free)), (len(z), 1, 1)), design.rounding.copy()
    if penalised:
        z[poor], back[poor] = centred(z[poor], terms.fits_intercept)
    else:
        z[poor], back[poor], gain = orthonormal(z[poor], terms.fits_intercept)
        rounding[poor] = np.maximum(rounding[poor], UNIT_ROUNDING * gain)
    gram[poor] = kernels.design.grams(z[poor])
    inverse[poor] = kernels.linalg.inverses(gram[poor])
    return replace(design, z=z, gram=gram, inverse=inverse, back=back, rounding=rounding)


def centred(z: ndarray, intercept: bool) -> tuple[ndarray, ndarray]:
    """Return the designs less their means, if an intercept can absorb those, and the map back."""
    back = np.tile(np.eye(z.shape[1]), (len(z), 1, 1))
    means = z.mean(2) * intercept
    means[:, 0] = 0
    back[:, 0] -= means
    return z - means[..., None], back


def orthonormal(z: ndarray, intercept: bool) -> tuple[ndarray, ndarray, ndarray]:
    """Return designs with zz' = I, the map back, and the factor that magnifies their rounding.

    A design is singular, and becomes zero, if that factor passes `LOST_IN_ROUNDING`. A covariate's
    unit cancels from it.
    """
    rows, p, n = z.shape
    if n < p:
        return np.zeros_like(z), np.tile(np.eye(p), (rows, 1, 1)), np.full(rows, np.inf)
    sizes = np.abs(z).max(2)
    sizes[sizes == 0] = 1
    z, back = centred(z, intercept)
    z, back = z / sizes[..., None], back / sizes[:, None]
    triangle = np.asarray(np.linalg.qr(z.transpose(0, 2, 1), "r"))
    broken = ~(np.abs(diagonals(triangle)) > 1 / LOST_IN_ROUNDING).all(1)
    triangle[broken] = np.eye(p)
    rotation = np.linalg.inv(triangle)
    gain = np.where(broken, np.inf, np.abs(rotation).sum(1).max(1) * np.sqrt(n))
    z = rotation.transpose(0, 2, 1) @ z
    z[~(gain < LOST_IN_ROUNDING)] = 0
    return z, back @ rotation, gain


def graded(z: ndarray, weights: ndarray, rounding: ndarray) -> tuple[ndarray, ndarray]:
    """Return designs in which the heaviest observations have exact zeros, and the map back.

    A direction that only weights of 1e-20 bear on is otherwise drowned by the rounding of the
    rest. This is Gaussian elimination that pivots on the heaviest entry and keeps ties as ties.
    """
    (rows, n), p = weights.shape, z.shape[1]
    both = np.concatenate([np.broadcast_to(z, (rows, p, n)), np.tile(np.eye(p), (rows, 1, 1))], 2)
    both /= np.abs(z).max(2, keepdims=True)
    every, roots = np.arange(rows), np.sqrt(weights + 1e-300)[:, None]
    for j in range(p):
        rest = both[:, j:, :n]
        rest[np.abs(rest) < rounding[:, None, None]] = 0
        term, at = np.divmod((np.abs(rest) * roots).reshape(rows, -1).argmax(1), n)
        both[:, j], both[every, j + term] = both[every, j + term], both[:, j].copy()
        ratios = both[every, j + 1 :, at] / both[every, j, at][:, None]
        both[:, j + 1 :] -= ratios[..., None] * both[:, [j]]
    return both[..., :n].copy(), both[..., n:].transpose(0, 2, 1)
