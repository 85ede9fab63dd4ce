"""This module computes least squares, its standard errors, and ridge regression."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, shared
from simstudy.core.params import NON_NEGATIVE, Choice, Param
from simstudy.core.streams import Stream
from simstudy.models.regression.design import SINGULAR, Design, Terms, conditioned, inflation

STANDARD_ERRORS = ("classical", "hc0", "hc1", "hc2", "hc3")
OLS_SE = Param(
    "classical, or a sandwich that allows for unequal variances",
    Choice(STANDARD_ERRORS),
    "classical",
)
PENALTY = Param("what multiplies the sum of squared coefs; the intercept is free", NON_NEGATIVE)
FULL_LEVERAGE_GAP = 1e-10  # a leverage this close to 1 is 1, but for rounding
EXACT_FIT = 1e-30  # a residual sum of squares below this share of Σy² is only rounding
MOST_INFLATION = 1e12  # a variance inflation factor beyond which the penalty is lost in rounding


class LeastSquaresFit(NamedTuple):
    """This holds the least-squares fits of a block. `squares` is each residual sum of squares."""

    design: Design
    coefs: ndarray
    squared_residuals: ndarray
    squares: ndarray


@shared
def solution(block: Block, terms: Terms) -> LeastSquaresFit:
    design = conditioned(block, terms, False)
    residuals = design.y - design.offset
    own = kernels.design.least_squares(design.z, design.inverse, residuals)
    np.square(residuals, out=residuals)
    return LeastSquaresFit(
        design, design.coefficients(own), residuals, np.einsum("ri->r", residuals)
    )


@shared
def _influences(block: Block, terms: Terms) -> ndarray:
    design = solution(block, terms).design
    return design.influences(design.inverse)


@shared
def _leverages(block: Block, terms: Terms) -> ndarray:
    design = solution(block, terms).design
    return leverages(design.z, design.inverse)


def leverages(z: ndarray, inverse: ndarray) -> ndarray:
    return np.einsum("...ji,...ji->...i", inverse @ z, z)


def correction(se: str, leverage: ndarray, p: int) -> ndarray | float:
    """Return what a sandwich multiplies each squared residual by, or NaN for a leverage of 1."""
    if se in ("hc0", "hc1"):
        return 1.0 if se == "hc0" else leverage.shape[-1] / (leverage.shape[-1] - p)
    factor = 1 / np.where(leverage < 1 - FULL_LEVERAGE_GAP, 1 - leverage, math.nan)
    return factor if se == "hc2" else factor * factor


def _sandwich(block: Block, terms: Terms, se: str) -> ndarray:
    squared = solution(block, terms).squared_residuals
    leverage = _leverages(block, terms) if se in ("hc2", "hc3") else squared
    weights = squared * correction(se, leverage, len(terms.free))
    return np.einsum("...ji,...i->...j", _influences(block, terms), weights)


def ols(terms: Terms, se: str, block: Block, rng: Stream) -> Estimate:
    """Return the least-squares estimate β̂ = (X'X)⁻¹X'y.

    Every kind of standard error gets a t interval with n − p df.
    """
    design, coefs, _, squares = solution(block, terms)
    failures = {SINGULAR: design.singular}
    if (df := design.y.shape[1] - len(terms.free)) < 1:
        reason = "no standard error: n is no more than the number of coefficients"
        return Estimate(coefs, math.nan, failures=failures, warnings={reason: ~design.singular})
    if se == "classical":
        variances = design.variances(design.inverse) * (squares / df)[:, None]
        return Estimate(coefs, np.sqrt(variances), df=df, failures=failures)
    errors = np.sqrt(_sandwich(block, terms, se))
    undefined = np.isnan(errors[:, 0]) & ~design.singular
    warnings = {f"no {se} standard error: an observation has leverage 1": undefined}
    return Estimate(coefs, errors, df=df, failures=failures, warnings=warnings)


def residual_variance(terms: Terms, unbiased: bool, block: Block, rng: Stream) -> Estimate:
    design, _, _, squares = solution(block, terms)
    divisor = design.y.shape[1] - unbiased * len(terms.free)
    return Estimate(squares / divisor, failures={SINGULAR: design.singular})


def mle(terms: Terms, sigma: float | None, block: Block) -> Estimate:
    """Return the MLE under normal noise: least squares, and σ̂² = Σe²/n unless `sigma` is given."""
    design, coefs, _, squares = solution(block, terms)
    n, failures = design.y.shape[1], {SINGULAR: design.singular}
    variance = (squares / n if sigma is None else np.full(len(coefs), sigma * sigma))[:, None]
    variances = design.variances(design.inverse) * variance
    if sigma is not None:
        return Estimate(coefs, np.sqrt(variances), failures=failures)
    exact = squares <= EXACT_FIT * np.einsum("ri,ri->r", design.y, design.y)
    return Estimate(
        np.hstack([coefs, np.sqrt(variance)]),
        np.sqrt(np.hstack([variances, variance / (2 * n)])),
        failures=failures | {"the maximum is on the bound sigma = 0": exact},
    )


def sandwich_errors(terms: Terms, sigma: float | None, block: Block, fit: Any) -> ndarray:
    """Return White's standard errors of the MLE."""
    _, _, squared, squares = solution(block, terms)
    variances = _sandwich(block, terms, "hc0")
    if sigma is None:
        variances = np.column_stack([variances, squared.var(1) / (4 * squares)])
    return np.sqrt(variances)


def ridge_weights(terms: Terms, penalty: float) -> ndarray:
    return np.array([penalty * (name != "intercept") for name in terms.targets])


@shared
def _cross_products(block: Block, terms: Terms) -> ndarray:
    design = conditioned(block, terms, True)
    return np.einsum("...ji,...i->...j", design.z, design.y - design.offset)


def ridge(terms: Terms, penalty: float, block: Block, rng: Stream) -> Estimate:
    """Return the coefficients that minimise Σe² + penalty·Σ coefs², in the covariates' units."""
    if not penalty:
        design, coefs, *_ = solution(block, terms)
        return Estimate(coefs, failures={SINGULAR: design.singular})
    design = conditioned(block, terms, True)
    penalised = design.gram + design.penalty(ridge_weights(terms, penalty))
    inverse = kernels.linalg.inverses(penalised)
    own = np.einsum("...jm,...m->...j", inverse, _cross_products(block, terms))
    lost = np.broadcast_to(~(inflation(penalised, inverse) < MOST_INFLATION), len(own))
    reason = "the design is singular, and the penalty is lost in rounding beside it"
    return Estimate(design.coefficients(own), failures={reason: lost})
