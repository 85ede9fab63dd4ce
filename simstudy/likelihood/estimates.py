"""What a fit's peaks mean: estimates, standard errors, and a reason wherever there is none."""

import numpy as np
from numpy import ndarray

from simstudy.errors import listed
from simstudy.likelihood.fitter import Fit
from simstudy.likelihood.newton import Outcome
from simstudy.likelihood.objective import Sample
from simstudy.model import Estimate

REASONS = {
    Outcome.FLAT: "the maximum is not unique: other params have the same likelihood",
    Outcome.POLE: "the likelihood has no maximum: the density can be infinite at an observation",
    Outcome.STUCK: "the fit did not converge; try a `start`",
    Outcome.ROUNDED: "the params are so extreme that the likelihood is lost in rounding",
    Outcome.NOWHERE: "no start has a finite likelihood and meets the constraints; try a `start`",
}


def estimate_of(fit: Fit, se: str | None) -> Estimate:
    """`se` is "model", "sandwich" or None.

    A maximum on a bound is an estimate, with a warning and a standard error of 0. A param that
    goes to infinity fails, and the others keep their limits.
    """
    peak, box, space = fit.peak, fit.box, fit.density.space
    value, heading = peak.theta.copy(), peak.heading
    end = np.where(heading > 0, box.upper, box.lower)
    declared = np.where(heading > 0, space.upper, space.lower)
    endless = (heading != 0) & np.isinf(end)
    unbounded = peak.outcome == Outcome.UNBOUNDED
    limit = (peak.outcome == Outcome.LIMIT) & ~endless.any(1)
    for nudge in (0, 1e-15):  # rounding can put an observation just outside the support's new end
        if (rows := np.flatnonzero(limit)).size:
            inward = (nudge * heading * np.abs(end) * (end != declared))[rows]
            value[rows] = np.where(heading[rows] != 0, end[rows] - inward, value[rows])
            height = fit.objective(value[rows], rows, 0).value
            limit[rows] = ~(np.isfinite(height) & (height > peak.value[rows] - 1e-3))
    unbounded |= limit
    by_data = (heading != 0) & (end != declared)

    failures = {reason: peak.outcome == outcome for outcome, reason in REASONS.items()}
    warnings = {}
    for rows, ways in _groups(fit, end, by_data):
        at_infinity = (rows & endless.any(1) & ~unbounded)[:, None]
        failures[f"the likelihood has no maximum: it keeps rising as {ways}"] = rows & unbounded
        failures[f"the maximum is at infinity: {ways}"] = at_infinity & (heading != 0)
        warnings[f"the maximum is at infinity: {ways}"] = at_infinity & (heading == 0)
        bound = rows & ~unbounded & ~endless.any(1) & ((heading != 0) & ~by_data).any(1)
        warnings[f"the maximum is on a bound: {ways}"] = bound
    if se is None:
        return Estimate(value, failures=failures, warnings=warnings)
    errors = np.sqrt(np.maximum(_covariance(fit, se).diagonal(0, 1, 2), 0))
    errors[heading != 0] = 0.0
    errors[by_data] = np.nan
    return Estimate(value, errors, failures=failures, warnings=warnings)


def _groups(fit: Fit, end: ndarray, by_data: ndarray) -> list[tuple[ndarray, str]]:
    """The rows that leave in each way, and that way in words."""
    heading, groups = fit.peak.heading, []
    code = heading * (1 + by_data)
    leaving = (heading != 0).any(1) | (fit.peak.outcome == Outcome.UNBOUNDED)
    for pattern in np.unique(code[leaving], axis=0):
        rows = leaving & (code == pattern).all(1)
        first = rows.argmax()
        ways = [
            f"{name} → " + ("an observation" if by_data[first, j] else f"{end[first, j]:g}")
            for j, name in enumerate(fit.density.space.free)
            if pattern[j]
        ]
        groups.append((rows, listed(ways, 6)))
    return groups


def _covariance(fit: Fit, se: str) -> ndarray:
    """The inverse observed information A, or A·B·A with B the sum of the scores' squares.

    At a kink there is no A, and B⁻¹ stands for it. At an edge of the support there is neither.
    """
    peak = fit.peak
    if se == "sandwich":
        return peak.inverse @ _score_squares(fit, fit.sample, peak.theta) @ peak.inverse
    covariance = peak.inverse.copy()
    rows = np.flatnonzero(peak.outcome == Outcome.CORNER)
    if rows.size and not fit.problem.constraints:
        theta, units = peak.theta[rows], fit.units(rows, peak.theta[rows])
        # On either side of the kink, the observation that makes it has a score too.
        sides = (np.nextafter(theta, side) for side in (-np.inf, np.inf))
        squares = np.mean([_score_squares(fit, fit.sample[rows], each) for each in sides], 0)
        inner = np.isfinite(squares).all((1, 2))
        for side in np.vstack([np.eye(theta.shape[1]), -np.eye(theta.shape[1])]):
            beside = fit.box[rows].moved(theta, 1e-5 * side * units)
            inner &= np.isfinite(fit.objective(beside, rows, 0).value)
        size = np.sqrt(squares.diagonal(0, 1, 2))
        size = size[:, :, None] * size[:, None]
        inner &= np.linalg.det(np.nan_to_num(squares / size)) > 1e-10
        covariance[rows[inner]] = np.linalg.inv((squares / size)[inner]) / size[inner]
    return covariance


def _score_squares(fit: Fit, sample: Sample, theta: ndarray) -> ndarray:
    pieces = []
    for chunk in sample.chunks(len(theta)):
        part = sample[chunk]
        scores = fit.density.pointwise(part.x, theta[chunk], 1)[1]
        if part.weights is not None:
            roots = np.sqrt(part.weights)[..., None]
            scores = np.where(roots > 0, roots * scores, 0)
        pieces.append(np.einsum("rmk,rml->rkl", scores, scores))
    return np.concatenate(pieces)
