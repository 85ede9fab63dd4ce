"""This module finds the highest peak of Firth's objective ℓ + ½·log det I, and lets it be profiled.

The objective need not be concave. By the Cauchy–Binet formula, det I is a sum over the sets of p
observations, and each set alone would give a concave objective. In a small sample, several sets can
each raise a peak. So other peaks are sought by exchange: an observation of high leverage is moved
to where it weighs nothing, or one that weighs nothing is brought back.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block
from simstudy.likelihood.objective import ROUNDING, Evaluation, Objective
from simstudy.models.regression.design import Design, Terms, as_given

ENTRIES_AT_ONCE = 2**18  # of an array of points × coefficients × observations
# An observation's leverage times the variance of its η is about twice the share of the curvature
# that its part of the penalty can undo. In simulations, only peaks with over 1.4 had higher ones.
SUSPECT_PENALTY = 1.25
MOST_EXCHANGED = 6  # observations that are each given starts of their own
# These shifts in η divide an observation's weight by about e to their power. A restricted fit is
# further out than the estimate, where peaks lie further apart.
SHIFTS, RESTRICTED_SHIFTS = (4.0,), (3.0, 8.0)
STRETCH = 3.0  # the multiple of the coefficients at which only the nearest observations weigh
HIGHER = 1e-7  # the difference in the objective by which another peak must win


def _weights(eta: ndarray, poisson: bool) -> ndarray:
    """Return the variance of y at each η."""
    if poisson:
        return np.exp(eta)
    odds = np.exp(-np.abs(eta))
    return odds / np.square(1 + odds)


@dataclass(frozen=True)
class _Predictors:
    """This holds η, the weights and the information at some points, each on its own data set.

    `theta` is points × coefficients, and the covariates `z` are points × coefficients ×
    observations. The other arrays are points × observations.
    """

    theta: ndarray
    z: ndarray
    eta: ndarray
    weights: ndarray
    outward: ndarray
    """This is ±1, for the side on which each observation weighs less and is fitted better."""

    @classmethod
    def in_chunks(
        cls, design: Design, poisson: bool, theta: ndarray, rows: ndarray
    ) -> Iterator[tuple[int, "_Predictors"]]:
        """Yield the predictors of a few points at a time, after the position of the first."""
        step = max(ENTRIES_AT_ONCE // design.z[0].size, 1)
        for first in range(0, max(len(rows), 1), step):
            some, points = rows[first : first + step], theta[first : first + step]
            # A fixed design has a single row, which the remainder picks for every data set.
            z, offset = (each[some % len(each)] for each in (design.z, design.offset))
            eta = np.einsum("rj,rji->ri", points, z) + offset
            outward = np.full(eta.shape, -1.0) if poisson else 2 * design.y[some] - 1
            yield first, cls(points, z, eta, _weights(eta, poisson), outward)

    @property
    def information(self) -> ndarray:
        return (self.z * self.weights[:, None]) @ self.z.mT

    def exchanges(self, covariance: ndarray, is_restricted: bool) -> ndarray:
        """Return starts from which other peaks may be reached, points × starts × coefficients.

        Most move one observation's η, in the direction that costs least under this `covariance`.
        The others scale all the coefficients. A fit that `is_restricted` has other peaks ten times
        as often, and gets more starts.
        """
        directions = covariance @ self.z
        variances = np.einsum("rji,rji->ri", directions, self.z)
        every, count = np.arange(len(self.z))[:, None], min(self.z.shape[1], MOST_EXCHANGED)

        def moved(priorities: ndarray, shifts: ndarray) -> ndarray:
            chosen = every, np.argsort(-priorities, axis=1, kind="stable")[:, :count]
            return (
                self.theta[:, None]
                + directions.mT[chosen] * (shifts / variances)[chosen][..., None]
            )

        sizes = RESTRICTED_SHIFTS if is_restricted else SHIFTS
        starts = [moved(self.weights * variances, each * self.outward) for each in sizes]
        if is_restricted:
            starts += [moved(variances, -self.eta), np.zeros_like(self.theta)[:, None]]
        return np.hstack([*starts, STRETCH * self.theta[:, None]])


def highest_firth_peaks(design: Design, poisson: bool) -> tuple[ndarray, ndarray]:
    """Return Firth's coefficients and the inverse information there, or NaN without convergence."""
    data = (design.z, design.inverse, design.y, design.offset, poisson)
    every, p = np.arange(len(design.y)), design.z.shape[1]
    coefs, covs, values, penalties = kernels.firth.fit(*data, every, np.empty((0, p)))
    suspects = every[penalties > SUSPECT_PENALTY]
    while suspects.size:
        improved = []
        for first, at_peak in _Predictors.in_chunks(design, poisson, coefs[suspects], suspects):
            rows = suspects[first : first + len(at_peak.theta)]
            starts = at_peak.exchanges(covs[rows], is_restricted=False)
            count = starts.shape[1]
            rival_coefs, rival_covs, heights, _ = kernels.firth.fit(
                *data, rows.repeat(count), starts.reshape(-1, p).copy()
            )
            heights = np.nan_to_num(heights, nan=-np.inf)
            best = heights.reshape(-1, count).argmax(1) + count * np.arange(len(rows))
            wins = heights[best] > values[rows] + HIGHER
            for own, other in ((coefs, rival_coefs), (covs, rival_covs), (values, heights)):
                own[rows[wins]] = other[best[wins]]
            improved.append(rows[wins])
        suspects = np.concatenate(improved)
    return coefs, covs


def restricted_firth_starts(
    terms: Terms, poisson: bool, block: Block, theta: ndarray, rows: ndarray, normals: ndarray
) -> tuple[ndarray, ndarray]:
    """Return starts that may lead to higher peaks than the restricted maxima `theta`.

    This is a `surface.RivalStarts`, once it is given its first three arguments. `normals` are the
    gradients of the restricted functions, along which the exchanges do not move.
    """
    positions, starts = [], []
    for first, at_peak in _Predictors.in_chunks(as_given(block, terms), poisson, theta, rows):
        inverse = kernels.linalg.inverses(at_peak.information)
        variances = np.einsum("rji,rji->ri", inverse @ at_peak.z, at_peak.z)
        is_suspect = (at_peak.weights * variances**2).max(1) > SUSPECT_PENALTY
        if not is_suspect.any():
            continue
        own = np.nan_to_num(normals[first : first + len(inverse)], posinf=0, neginf=0)
        across = np.nan_to_num(own @ inverse)
        restricted = inverse - across.mT @ np.linalg.pinv(across @ own.mT, hermitian=True) @ across
        found = at_peak.exchanges(restricted, is_restricted=True)[is_suspect]
        positions.append(first + np.flatnonzero(is_suspect).repeat(found.shape[1]))
        starts.append(found.reshape(-1, theta.shape[1]))
    return np.concatenate([rows[:0], *positions]), np.vstack([theta[:0], *starts])


def firth_objective(terms: Terms, poisson: bool, block: Block) -> Objective:
    """Return Firth's penalised log-likelihood of a block, without the likelihood's constants."""
    design = as_given(block, terms)

    def objective(theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        points = np.array(rows, np.int64), np.array(theta, order="C")
        packed = kernels.firth.evaluate(design.z, design.y, design.offset, poisson, *points)
        found = Evaluation(packed, theta.shape[1])
        found.noise[:] *= ROUNDING
        return found

    return objective


def glm_information(terms: Terms, poisson: bool, block: Block, theta: ndarray) -> ndarray:
    """Return the information Σ w·zzᵀ, at a row of coefficients for each data set."""
    chunks = _Predictors.in_chunks(as_given(block, terms), poisson, theta, np.arange(block.rows))
    return np.concatenate([each.information for _, each in chunks])
