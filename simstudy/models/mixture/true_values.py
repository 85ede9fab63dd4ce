"""This module finds a normal mixture's moments, its median and its Bayes error."""

import itertools
import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy.core.model import Population
from simstudy.models.mixture.components import Mixture

_erfc = np.vectorize(math.erfc, otypes=[float])
FARTHEST = 40  # in sds along a line; no probability lies beyond
TIE = 1e-12  # log-odds this near 0 are a tie
BISECTIONS = 80  # these narrow the range of the means by a factor of 1e24


def normal_cdf(z: ndarray) -> ndarray:
    """Return Φ(z). This runs while a config is checked, and so does without SciPy."""
    return _erfc(-z / math.sqrt(2)) / 2


def population(weights: ndarray, means: ndarray, sigmas: ndarray) -> Population:
    """Return the population of a mixture in one dimension."""
    weights, means, sigmas = (each[weights > 0] for each in (weights, means, sigmas))
    mean = float(weights @ means) if np.ptp(means) else float(means[0])
    sd = math.hypot(*np.sqrt(weights) * (means - mean), *np.sqrt(weights) * sigmas)
    gaps, spreads = (means - mean) / sd, sigmas / sd
    fourth = weights @ (gaps**4 + 6 * gaps**2 * spreads**2 + 3 * spreads**4)
    # The mixture is symmetric if reflecting it about its mean gives the same components.
    original, mirrored = (
        sorted(np.column_stack([sign * gaps, spreads, weights]).round(12).tolist())
        for sign in (1, -1)
    )
    is_symmetric = original == mirrored
    median = mean if is_symmetric else _median(weights, means, sigmas)
    density = np.exp(-(((median - means) / sigmas) ** 2) / 2) @ (weights / sigmas)
    return Population(
        mean,
        sd,
        median,
        float(fourth) - 3,
        float(density) / math.sqrt(2 * math.pi),
        symmetric=is_symmetric,
        normal=not (np.ptp(means) or np.ptp(sigmas)),
    )


def _median(weights: ndarray, means: ndarray, sigmas: ndarray) -> float:
    """Return the mixture's median, by bisection.

    P(X ≤ x) is the weight of the components centred below x, corrected by every component's tail
    beyond x. The two are summed apart, since in a wide gap the tails would be lost in rounding.
    """
    low, high = float(means.min()), float(means.max())
    parts = list(zip(weights.tolist(), means.tolist(), sigmas.tolist(), strict=True))
    for _ in range(BISECTIONS):
        middle = low / 2 + high / 2
        excess = round(sum(w for w, mean, _ in parts if mean <= middle) - 0.5, 14)
        tails = sum(
            (w if mean > middle else -w) / 2 * math.erfc(abs(middle - mean) / sigma / math.sqrt(2))
            for w, mean, sigma in parts
        )
        low, high = (middle, high) if excess + tails < 0 else (low, middle)
    return low / 2 + high / 2


def bayes_error(truth: Mixture) -> float:
    """Return the share of points that the true params themselves would give the wrong label.

    Along a line, the log-odds of two components is a quadratic, so its roots give the error there
    exactly. That is all there is in one dimension. In more, parallel lines towards the nearest
    rival are averaged over quasi-random offsets, which leaves an error of the order of 1e-4.
    """
    weights, means, factors = (each[truth.weights > 0] for each in truth)
    count, d = means.shape
    if count == 1:
        return 0.0
    log_peaks = np.log(weights) - np.log(np.einsum("kii->ki", factors)).sum(1)
    offsets = _quasi_normal(max(2**19 // count**2, 2**13), d - 1) if d > 1 else np.zeros((1, 0))
    error = 0.0
    for k in range(count):
        rivals = np.arange(count) != k
        # A point of component k, at z in its own units, is at shift + stretch·z in a rival's.
        stretch = np.linalg.solve(factors[rivals], factors[k])
        shift = np.linalg.solve(factors[rivals], (means[k] - means[rivals])[..., None])[..., 0]
        nearest = (shift**2).sum(1).argmin()
        along = stretch[nearest].T @ shift[nearest] if shift[nearest].any() else np.eye(d)[0]
        along = along / math.hypot(*along)
        across = offsets @ np.linalg.svd(along[None])[2][1:]
        start, slope = shift[:, None] + across @ stretch.mT, stretch @ along
        # Twice the log-odds of k against each rival is a·t² + b·t + c along each line.
        a = (slope**2).sum(1)[:, None] - 1
        b = 2 * (start @ slope[..., None])[..., 0]
        c = (start**2).sum(2) - (across**2).sum(1) + 2 * (log_peaks[k] - log_peaks[rivals])[:, None]
        with np.errstate(all="ignore"):
            q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
            roots = np.nan_to_num(np.vstack([q / a, c / q]), nan=FARTHEST).clip(-FARTHEST, FARTHEST)
        edges = np.pad(
            np.sort(roots, 0), ((1, 1), (0, 0)), constant_values=((-FARTHEST, FARTHEST), (0, 0))
        )
        t = (edges[1:] + edges[:-1]) / 2
        loses = np.zeros(t.shape, bool)
        for j in range(count - 1):  # a tie goes to the component that is listed first
            odds = (a[j] * t + b[j]) * t + c[j]
            loses |= odds <= TIE if j < k else odds < -TIE
        low, high = edges[:-1][loses], edges[1:][loses]
        low, high = np.where(low > 0, [-high, -low], [low, high])  # upper tails keep their digits
        error += weights[k] * (normal_cdf(high) - normal_cdf(low)).sum() / len(offsets)
    return float(error)


@lru_cache(maxsize=4)
def _quasi_normal(count: int, d: int) -> ndarray:
    """Return evenly spread standard normal points, from a Halton sequence with permuted digits.

    SciPy's sequences would add most of a second to the checking of a config.
    """
    rng, u = np.random.default_rng(0), np.zeros((count, d))
    primes = (p for p in itertools.count(2) if all(p % q for q in range(2, p)))
    for column, base in zip(u.T, primes, strict=False):
        rest, place = np.arange(count), 1.0
        while place * count > 1:
            rest, digit = np.divmod(rest, base)
            place /= base
            column += place * rng.permutation(base)[digit]
        column += place * rng.random(count)
    return np.vectorize(NormalDist().inv_cdf, otypes=[float])(u)
