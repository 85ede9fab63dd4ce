"""This module fits logistic and Poisson regressions. A maximum at infinity is a failure."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Estimate, shared
from simstudy.core.streams import Stream
from simstudy.models.regression.design import (
    SINGULAR,
    Design,
    Terms,
    conditioned,
    graded,
    inflation,
)
from simstudy.models.regression.penalised_likelihood import highest_firth_peaks

SEPARATED = "the data are separated, so the maximum does not exist"
TOO_FLAT = "did not converge: the likelihood is too flat to locate its maximum"
FIRST_STEPS = 15  # of Newton's method, after which the data are suspected of being separated
MOST_STEPS = 1000  # for data that have been shown to have a maximum
MOST_SIGNED = 8  # coefficients; finding their signs under separation takes two programs for each

Start = tuple[float, ...] | None
MOST_INFLATION = 1e6  # of a variance; beyond it the curvature has all but vanished
SHORT_OF_MAXIMUM = 1e-6  # the square of a distance in standard errors


class GlmFit(NamedTuple):
    """This holds the fits of a block, with `coefs` and `covs` in the design's coordinates."""

    design: Design
    coefs: ndarray
    covs: ndarray
    separated: ndarray

    @property
    def unfinished(self) -> ndarray:
        return np.isnan(self.covs[:, 0, 0])

    @property
    def failures(self) -> dict[str, ndarray]:
        singular = self.design.singular
        return {SINGULAR: singular, SEPARATED: self.separated, TOO_FLAT: self.unfinished}

    def estimate(self) -> Estimate:
        errors = np.sqrt(self.design.variances(self.covs))
        return Estimate(self.design.coefficients(self.coefs), errors, failures=self.failures)


def _rows_of(array: ndarray, rows: ndarray) -> ndarray:
    return array if len(array) == 1 else array[rows]


def _newton(
    design: Design,
    poisson: bool,
    prior: tuple[ndarray, ndarray],
    starts: ndarray,
    separates: Callable[[ndarray], ndarray],
) -> GlmFit:
    """Maximise by Newton's method, and ask `separates` about the rows that it leaves in doubt.

    A Newton step that moves every predictor by less than 1 proves that the maximum exists. Rounding
    can fake that only where the curvature has all but vanished.
    """
    data = (design.z, design.inverse, design.y, design.offset)
    coefs, covs, status = kernels.glm.newton(*data, poisson, *prior, starts, FIRST_STEPS)
    separated = status == kernels.glm.SEPARATED
    flatness = inflation(design.gram, covs) * (np.maximum(design.y.mean(1), 1) if poisson else 1)
    if (rows := np.flatnonzero(~(flatness < MOST_INFLATION) & ~separated & ~design.singular)).size:
        separated[rows] = separates(rows)
        rows = rows[~separated[rows] & (status[rows] == kernels.glm.UNFINISHED)]
    if rows.size:
        z, inverse, y, offset, precisions, linear_terms = (
            _rows_of(each, rows) for each in (*data, *prior)
        )
        coefs[rows], covs[rows], _ = kernels.glm.newton(
            z, inverse, y, offset, poisson, precisions, linear_terms, coefs[rows], MOST_STEPS
        )
    return GlmFit(design, coefs, covs, separated)


def _starts(design: Design, start: Start) -> ndarray:
    if start is None:
        return np.full((1, design.z.shape[1]), math.nan)
    return np.array([start]) if design.back is None else np.linalg.solve(design.back, start)


@shared
def maximum(block: Block, terms: Terms, poisson: bool, start: Start) -> GlmFit:
    """Return the maximum-likelihood fits of a block.

    A fit that rounding has stalled is finished in `graded` coordinates.
    """
    design, p = conditioned(block, terms, False), len(terms.free)

    def separates(rows: ndarray) -> ndarray:
        z, ties = _rows_of(design.z, rows), _rows_of(design.rounding, rows)
        return kernels.separation.separated(z, design.y[rows], poisson, ties)

    flat = np.zeros((1, p, p)), np.zeros((1, p))
    found = _newton(design, poisson, flat, _starts(design, start), separates)
    if (rows := np.flatnonzero(found.unfinished & ~found.separated & ~design.singular)).size:
        z, offset, y = _rows_of(design.z, rows), _rows_of(design.offset, rows), design.y[rows]
        weights = _respond(found.coefs[rows], z, offset, y, poisson)[1]
        z, back = graded(z, weights, _rows_of(design.rounding, rows))
        inverse = kernels.linalg.inverses(kernels.design.grams(z))
        starts = np.linalg.solve(back, found.coefs[rows, :, None])[..., 0].copy()
        own, covs, _ = kernels.glm.newton(z, inverse, y, offset, poisson, *flat, starts, MOST_STEPS)
        found.coefs[rows] = np.einsum("rjm,rm->rj", back, own)
        found.covs[rows] = back @ covs @ back.transpose(0, 2, 1)
    return found


def _respond(coefs: ndarray, z: ndarray, offset: ndarray, y: ndarray, poisson: bool) -> ndarray:
    """Return the residuals and the weights, as 2 × rows × n."""
    eta, both = np.einsum("...j,...ji->...i", coefs, z) + offset, np.empty((2, *y.shape))
    kernels.glm.respond(eta.ravel(), y.ravel(), poisson, *both.reshape(2, -1))
    return both


def mle(terms: Terms, poisson: bool, start: Start, block: Block) -> Estimate:
    """Return the maximum-likelihood estimates, with Wald standard errors.

    Where the data are separated, a coefficient is ±∞ if its sign is certain, and else NaN.
    """
    found = maximum(block, terms, poisson, start)
    estimate = found.estimate()
    if not (rows := np.flatnonzero(found.separated)).size:
        return estimate
    value = estimate.value.copy()
    value[rows] = infinite_coefficients(found.design, rows, poisson)
    return replace(estimate, value=value)


def infinite_coefficients(design: Design, rows: ndarray, poisson: bool) -> ndarray:
    """Return the limits of the coefficients in separated `rows`: ±∞, or NaN if not certain.

    A coefficient goes to +∞ if the data are no longer separated once it may not rise.

    One more observation, with y = 0 and that covariate alone, forbids it to rise.
    """
    p = design.z.shape[1]
    found = np.full((len(rows), p), math.nan)
    if p > MOST_SIGNED:
        return found
    z = np.broadcast_to(_rows_of(design.z, rows), (len(rows), *design.z.shape[1:]))
    axes = np.eye(p)[None] if design.back is None else _rows_of(design.back, rows)
    y, ties = np.pad(design.y[rows], ((0, 0), (0, 1))), _rows_of(design.rounding, rows)
    for j in range(p):
        axis = np.broadcast_to(axes[:, j], (len(rows), p))
        axis = axis / np.abs(axis / np.abs(z).max(2)).max(1, keepdims=True)
        for sign in (1, -1):
            extended = np.concatenate([z, sign * axis[..., None]], 2)
            designs_ties = np.broadcast_to(ties, len(rows)).copy()
            is_forced = ~kernels.separation.separated(extended, y, poisson, designs_ties)
            found[is_forced, j] = sign * math.inf
    return found


def sandwich_errors(terms: Terms, poisson: bool, start: Start, block: Block, fit: Any) -> ndarray:
    """Return White's standard errors of the MLE."""
    design, coefs, covs, _ = maximum(block, terms, poisson, start)
    residuals = _respond(coefs, design.z, design.offset, design.y, poisson)[0]
    return np.sqrt(np.einsum("rji,ri->rj", design.influences(covs), residuals * residuals))


def firth(terms: Terms, poisson: bool, block: Block, rng: Stream) -> Estimate:
    """Return Firth's estimate, the mode under Jeffreys' prior, which full rank makes finite.

    Where a small sample has several modes, it is the highest that is found.
    """
    design = conditioned(block, terms, False)
    coefs, covs = highest_firth_peaks(design, poisson)
    return GlmFit(design, coefs, covs, np.zeros(len(coefs), bool)).estimate()


def posterior_mode(
    terms: Terms, poisson: bool, means: ndarray, precisions: ndarray, block: Block, rng: Stream
) -> Estimate:
    """Return the posterior mode under independent normal priors.

    Only the intercept's precision may be 0, for a flat one.
    """
    design = conditioned(block, terms, True)
    precision, linear_term = design.penalty(precisions), precisions * means
    linear_terms = linear_term[None] if design.back is None else linear_term @ design.back
    # Logistic weights are at most 1/4, so this is the curvature at 0 in the units of zz'.
    inverse = kernels.linalg.inverses(design.gram + 4 * precision)
    design = replace(design, inverse=inverse)

    def separates(rows: ndarray) -> ndarray:
        y = design.y[rows]
        return (precisions[0] == 0) & (~y.any(1) | (y.all(1) & (not poisson)))

    return _newton(
        design, poisson, (precision, linear_terms), _starts(design, None), separates
    ).estimate()


def gradient_ascent(
    terms: Terms,
    poisson: bool,
    start: Start,
    steps: int,
    step_size: float | None,
    block: Block,
    rng: Stream,
) -> Estimate:
    """Return the coefficients at which `steps` of gradient ascent end.

    Newton's method says only whether there is a maximum, and how far.
    """
    best = maximum(block, terms, poisson, None)
    design, wanted = best.design, ~(best.design.singular | best.separated)
    first = np.array(start or [0.0] * len(terms.free))
    coefs, fell = kernels.glm.gradient_ascent(
        design.raw, design.y, design.offset, poisson, first, steps, step_size or math.nan, wanted
    )
    gaps = np.square(coefs - design.coefficients(best.coefs)) / design.variances(best.covs)
    short = (gaps > SHORT_OF_MAXIMUM).any(1) & ~fell
    return Estimate(
        coefs,
        failures={
            SINGULAR: design.singular,
            SEPARATED: best.separated,
            "diverged: the likelihood fell, so step_size is too large": fell,
        },
        warnings={"it stopped over 0.001 standard errors from the maximum": short},
    )
