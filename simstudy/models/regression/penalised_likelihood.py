"""Firth's penalised log-likelihood, ℓ + ½·log det I, as an objective that can be profiled."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block
from simstudy.likelihood.objective import ROUNDING, Evaluation, Objective
from simstudy.models.regression.design import Terms, as_given

ENTRIES_AT_ONCE = 2**18  # of an array of points × coefficients² × observations


def _cumulants(eta: ndarray, poisson: bool) -> tuple[ndarray, ...]:
    """Return the cumulant function at η, and its first four derivatives."""
    if poisson:
        return (np.exp(eta),) * 5
    odds = np.exp(-np.abs(eta))
    mean, weight = np.where(eta > 0, 1, odds) / (1 + odds), odds / np.square(1 + odds)
    slopes = weight * (1 - 2 * mean), weight * (1 - 6 * weight)
    return np.maximum(eta, 0) + np.log1p(odds), mean, weight, *slopes


def _in_chunks(
    block: Block, terms: Terms, evaluate: Callable[[ndarray, ndarray, ndarray], ndarray]
) -> Callable[[ndarray, ndarray], ndarray]:
    """Wrap `evaluate(z, η, y)` as a function of the coefficients and the data sets' rows."""
    design = as_given(block, terms)
    _, p, n = design.z.shape
    step = max(ENTRIES_AT_ONCE // (p * p * n), 1)

    def evaluated(theta: ndarray, rows: ndarray) -> ndarray:
        pieces = []
        for first in range(0, max(len(rows), 1), step):
            some = rows[first : first + step]
            z, offset = (each[some % len(each)] for each in (design.z, design.offset))
            eta = np.einsum("rj,rji->ri", theta[first : first + step], z) + offset
            pieces.append(evaluate(z, eta, design.y[some]))
        return np.concatenate(pieces)

    return evaluated


def firth_objective(terms: Terms, poisson: bool, block: Block) -> Objective:
    """Return Firth's penalised log-likelihood of a block, with its derivatives.

    With weights w and A = I⁻¹, the penalty's gradient is ½·Σ w′·zᵀAz·z, and its Hessian is ½·Σ
    w″·zᵀAz·zzᵀ − ½·tr(A·∂ⱼI·A·∂ₘI). Constants of the likelihood are left out.
    """

    def packed(z: ndarray, eta: ndarray, y: ndarray) -> ndarray:
        cumulant, mean, weight, slope, second_derivative = _cumulants(eta, poisson)
        information = (z * weight[:, None]) @ z.mT
        inverse = kernels.linalg.inverses(information)
        value = (y * eta - cumulant).sum(1) + np.linalg.slogdet(information)[1] / 2
        noise = ROUNDING * (np.abs(y * eta) + cumulant).sum(1)
        solved = inverse @ z
        spreads = np.einsum("rji,rji->ri", solved, z)
        gradient = np.einsum("rji,ri->rj", z, y - mean + slope * spreads / 2)
        changes = (solved[:, None] * (z * slope[:, None])[:, :, None]) @ z.mT[:, None]
        hessian = (z * (second_derivative * spreads / 2 - weight)[:, None]) @ z.mT
        hessian -= np.einsum("rjab,rmba->rjm", changes, changes) / 2
        value[np.isnan(inverse[:, 0, 0])] = np.nan
        return np.column_stack([value, noise, gradient, hessian.reshape(-1, z.shape[1] ** 2)])

    evaluated = _in_chunks(block, terms, packed)
    return lambda theta, rows, order: Evaluation(evaluated(theta, rows), theta.shape[1])


def glm_information(terms: Terms, poisson: bool, block: Block, theta: ndarray) -> ndarray:
    """Return the information Σ w·zzᵀ, at a row of coefficients for each data set."""

    def information(z: ndarray, eta: ndarray, y: ndarray) -> ndarray:
        return (z * _cumulants(eta, poisson)[2][:, None]) @ z.mT

    return _in_chunks(block, terms, information)(theta, np.arange(block.rows))
