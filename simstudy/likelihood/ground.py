"""What a fit has stopped on, where second derivatives are noisy or absent."""

import numpy as np
from numpy import ndarray

from simstudy.likelihood.objective import Sample
from simstudy.likelihood.problem import Problem


def ground(problem: Problem, sample: Sample, theta: ndarray) -> tuple[ndarray, ndarray]:
    """Whether each point is on a kink or an edge, and whether it is on a ridge.

    Second differences across a kink dwarf the scores; between two kinks they are next to 0. Along
    a ridge they are all rounding, but the scores show that it leaves a param all but free.
    """
    density, k, box = problem.density, theta.shape[1], problem.density.space.box(1)
    _, scores, bends = density.pointwise(sample.x, theta, 2)
    ratios = np.abs(bends.diagonal(0, 2, 3)).max(1) / (scores * scores).max(1)
    kink, ridge = ~((ratios < 300) & (ratios > 1e-4)).all(1), np.zeros(len(theta), bool)
    # Few distinct observations make the scores collinear anywhere.
    few = sample.x.shape[1] <= 2 * k or density.likelihood.discrete
    if few or sample.weights is not None or problem.constraints:
        return kink, ridge
    at = np.flatnonzero(np.isfinite(scores).all((1, 2)))
    nearness = box.slopes(theta[at])[0]
    squares = (scores := scores[at] * nearness[:, None]).mT @ scores
    size = np.sqrt(squares.diagonal(0, 1, 2)).clip(1e-150)
    scaled = squares / size[:, None] / size[..., None] + 1e-14 * np.eye(k)
    inverse, pull = np.linalg.inv(scaled), scores.sum(1) / size
    # A standard error of 100, on the log or logit scale.
    free = box.bounded & (np.abs(inverse.diagonal(0, 1, 2)) > 1e4 * size * size)
    on_bound = (free.sum(1) == 1) & (free & (nearness < 0.05)).any(1)
    # The score test's statistic is 0 at a smooth peak of the likelihood.
    rising = np.einsum("rj,rjk,rk->r", pull, inverse, pull) > 0.01
    collinear = np.linalg.det(scaled) < 1e-10  # there, rounding can look like a kink
    stalled = np.where(kink[at], collinear, rising & (not problem.log_prior))
    ridge[at] = ~on_bound & (free.any(1) | stalled)
    return kink, ridge
