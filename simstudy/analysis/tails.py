"""Whether a distribution's tails are too heavy for its moments to be trusted."""

import math

import numpy as np
from numpy import ndarray


def heavy_shape(ordered: ndarray, for_spread: bool = False) -> float | None:
    """The tails' generalised Pareto shape ξ if it is too large, given sorted values.

    Moments from the order 1/ξ up do not exist. The fit is to the M = min(R/5, 3√R) largest
    distances from the median, and ξ is too large beyond max(0.4, 0.2 + 2.5/√M). The mcse of a
    spread needs a fourth moment, so `for_spread` it is also too large beyond 0.25 + 2.5/√M. There
    is no fit if over a tenth of the distances tie, as discrete values do.
    """
    count = len(ordered)
    size = int(min(count / 5, 3 * math.sqrt(count)))
    if size < 5:
        return None
    ends = np.concatenate([ordered[: size + 1], ordered[-size - 1 :]])
    distances = np.abs(ends - ordered[count // 2])
    distances.sort()
    excess = distances[-size:] - distances[-size - 1]
    if not 0 < excess[-1] < math.inf:
        return None
    excess /= excess[-1]
    # Excesses that vary little more than an exponential's (which has 2 here) need no fit.
    if size * (excess @ excess) < 2.5 * excess.sum() ** 2:
        return None
    tail = distances[-size - 1 :]
    if np.count_nonzero(tail[1:] - tail[:-1] <= 1e-9 * tail[1:]) > size / 10:
        return None
    shape, noise = pareto_shape(excess), 2.5 / math.sqrt(size)
    return shape if shape > max(0.4, 0.2 + noise) or (for_spread and shape > 0.25 + noise) else None


def pareto_shape(excess: ndarray) -> float:
    """Zhang and Stephens's estimate of ξ, from sorted excesses over a threshold.

    It averages θ = ξ/σ over a grid, weighted by the profile likelihood; ξ = mean log(1 + θx).
    """
    size = len(excess)
    points = 30 + int(math.sqrt(size))
    spread = np.sqrt(points / (np.arange(points) + 0.5)) - 1
    thetas = spread / (3 * excess[int(size / 4 + 0.5) - 1]) - 1 / excess[-1]
    shapes = np.log1p(thetas[:, None] * excess).mean(1)
    likelihoods = size * (np.log(thetas / shapes) - shapes)
    weights = np.exp(likelihoods - likelihoods.max())
    return float(np.log1p(thetas @ weights / weights.sum() * excess).mean())


def heavy_note(shape: float | None) -> str:
    if not shape:
        return ""
    missing = "mean" if shape >= 1 else "variance" if shape >= 0.5 else "fourth moment"
    return f"heavy tails (Pareto shape {shape:.2f}): the {missing} may not exist"
