"""A symmetry leaves the likelihood unchanged: swapped labels, a sign, the turn of an angle.

It makes peaks that are equally high in every data set, so a fit may end at any of them. The one
nearest the truth is judged.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np
from numpy import ndarray

from simstudy.errors import listed
from simstudy.formula.interpreter import interpret
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.problem import SAMPLE_SIZE, Problem
from simstudy.likelihood.result import FitResult

MOST_CANDIDATES = 200_000  # enough for a mixture of three normals
JITTER = 0.01  # on the log or logit scale, or else in standard errors
SAME = 1e-9  # the relative difference within which two log-densities are equal


@dataclass(frozen=True)
class Symmetries:
    """The symmetries are the maps θ → sign · θ[source] + offset that leave the problem as it is.

    Each of those three is maps × params, and the identity comes first. Distances from the `truth`
    are measured in `units`.
    """

    source: ndarray
    sign: ndarray
    offset: ndarray
    periods: dict[int, float]
    truth: ndarray
    units: ndarray

    def __bool__(self) -> bool:
        return len(self.source) > 1 or bool(self.periods)

    def nearest(self, fit: FitResult) -> FitResult:
        """Return the fit at its equal peak that is nearest the truth."""
        images = self.sign * fit.params[:, self.source] + self.offset
        for j, period in self.periods.items():
            images[..., j] -= period * np.rint((images[..., j] - self.truth[j]) / period)
        distances = np.square((images - self.truth) / self.units).sum(2)
        best, rows = np.nan_to_num(distances, nan=np.inf).argmin(1), np.arange(len(images))
        source, sign, rows = self.source[best], self.sign[best], rows[:, None]
        changed = replace(fit, params=images[rows[:, 0], best])
        if fit.standard_errors is not None:
            changed.standard_errors = np.broadcast_to(fit.standard_errors, source.shape)[
                rows, source
            ]
        if fit.bound_directions is not None:
            bound_directions = fit.bound_directions[rows, source]
            changed.bound_directions = np.where(
                np.abs(bound_directions) == 1, bound_directions * sign, bound_directions
            ).astype(int)
        if fit.known_covariance is not None:
            moved = fit.known_covariance[rows[..., None], source[..., None], source[:, None]]
            changed.known_covariance = moved * sign[..., None] * sign[:, None]
        return changed

    def remark(self, names: tuple[str, ...]) -> str:
        """Return a sentence that tells the user how the symmetries affect the results."""
        sentences = []
        if self.periods:
            angles = listed(names[j] for j in self.periods)
            sentences.append(f"an angle ({angles}) is judged on the turn nearest the truth")
        is_moved = (self.source != self.source[0]) | (self.sign != 1) | (self.offset != 0)
        if is_moved.any():
            moved = listed(np.array(names)[is_moved.any(0)], 6)
            sentences.append(
                f"other values of {moved} give the same distribution, so each fit is judged at "
                "its equal peak nearest the truth"
            )
        return "; ".join(sentences)


def symmetries_of(problem: Problem, truth: ndarray, sample: Observations) -> Symmetries:
    """Return the symmetries that exchange or reflect params.

    They are found by trying each candidate on one data set, `sample`.
    """
    density, bounds = problem.density, problem.density.space.bounds()
    squares = density.score_products(sample, truth)[0].diagonal()
    units = np.where((squares > 0) & np.isfinite(squares), squares**-0.5, 1.0)
    # The truth itself may have symmetries that other points lack, as when two params are equal.
    jitter = np.sin(np.arange(1, len(units) + 1)) * np.where(bounds.bounded, JITTER, JITTER * units)
    point = problem.constraints.restored(bounds.moved(truth, jitter), bounds, np.ones(truth.shape))
    source, sign, offset = _candidates(problem)
    # Most fail on the first observation. In a table, a rare covariate may be all that tells.
    for width in (1, 16, 256, sample.width) if len(sample.columns) > 1 else (1, 16):
        step = max(sample.width // width, 1) if len(sample.columns) > 1 else 1
        few = Observations({k: v[:, ::step][:, :width] for k, v in sample.columns.items()})
        images = sign * point[0, source] + offset
        values = density.pointwise(few, images, 0)[0]
        if problem.log_prior:
            leaves = density.space.leaves(images) | {SAMPLE_SIZE: sample.counts[0]}
            values = values + interpret([problem.log_prior], leaves)[0]
        is_same = np.isclose(values, values[0], SAME, SAME).all(1) & np.isfinite(values[0]).all()
        is_same &= np.isclose(density.support(images), density.support(point)).all(1)
        is_same &= problem.constraints.are_met(images)
        is_same[0] = True
        source, sign, offset = source[is_same], sign[is_same], offset[is_same]
    return Symmetries(source, sign, offset, problem.periods, truth[0], units)


def _candidates(problem: Problem) -> list[ndarray]:
    """Return the source, sign and offset of each map that keeps the params within their bounds."""
    space, groups, changes = problem.density.space, defaultdict(list), []
    for j, (low, high) in enumerate(zip(space.lower, space.upper, strict=True)):
        groups[low, high].append(j)
        changes.append([(1.0, 0.0)])
        if math.isfinite(low) == math.isfinite(high):
            changes[j].append((-1.0, low + high if math.isfinite(low) else 0.0))
        if j in problem.periods:
            changes[j].append((1.0, problem.periods[j] / 2))
    orders = math.prod(math.factorial(len(each)) for each in groups.values())
    if orders * math.prod(map(len, changes)) > MOST_CANDIDATES:
        changes = [each[:1] for each in changes]
    if orders > MOST_CANDIDATES or problem.density.formula is None:
        groups = defaultdict(list, {(j, j): [j] for j in range(len(changes))})
    positions = np.argsort(np.concatenate(list(groups.values())))
    arrangements = product(*map(permutations, groups.values()))
    sources = np.array([sum(each, ()) for each in arrangements])[:, positions]
    signs_and_offsets = np.array(list(product(*changes)))
    tiled = np.tile(signs_and_offsets, (len(sources), 1, 1))
    return [sources.repeat(len(signs_and_offsets), 0), tiled[..., 0], tiled[..., 1]]
