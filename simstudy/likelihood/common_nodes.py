"""This module takes expectations at many params at once, by quadrature rules that they all share.

Each rule is tried on the params that the smaller ones did not serve. The result is NaN where none
serves, as at a kink of the density or for a moment that is infinite.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

import numpy as np
from numpy import ndarray

from simstudy.formula.derivatives import derivative
from simstudy.formula.terms import ZERO, Term, apply, make, number, param
from simstudy.likelihood.compiled_sums import compiled_sums
from simstudy.likelihood.densities import Density, SymbolicDensity
from simstudy.likelihood.observations import CHUNK, Observations
from simstudy.likelihood.real_line import IntervalGrid, RealLine

# The numbers of nodes of the rules, in the order in which they are tried.
SIZES = (64, 128, 512, 2048, 16384)
REACH = 5.0  # the nodes leave the centre as sinh does, and stop at sinh(REACH) spreads
LINE_DAMPING = 1.4  # on the whole line they leave it as sinh of sinh does, so t is divided by this
TOTAL_TOLERANCE = 1e-6  # of a rule's total probability
# A small rule's error in the information can be a hundred times that in its total probability.
SMALL_RULE, SMALL_RULE_TOLERANCE = 128, 1e-8
MOMENT_TOLERANCE = 1e-6  # the gap to a rule with half the nodes, whose error is far the larger
NEGLIGIBLE_LOG_DENSITY = -200.0  # below it a node adds nothing, and its derivatives may overflow
LARGEST_WEIGHT = 0.08  # of a node, for a median; a normal density then has five nodes to its sd
RANGES = IntervalGrid(steps_per_doubling=1, steps_per_width=2)  # data sets that share their nodes
MEDIAN_STEPS = 4  # of Newton's method, from the nearest node
_OFFSETS = np.arange(-4, 5)  # of the nodes through which a median is interpolated

Typical = tuple[float, float]
"""This pair holds two values of x between which most of the probability lies."""


def has_common_nodes(density: Density) -> bool:
    """Return whether one rule can serve all params, which needs a fixed support on the line."""
    likelihood = density.likelihood
    return len(likelihood.columns) == 1 and not (density.has_moving_support or likelihood.circular)


def _nodes_and_slopes(density: Density, typical: Typical, t: ndarray) -> tuple[ndarray, ndarray]:
    """Return the node x at each t, and dx/dt. The support is first mapped to the whole line."""
    low, high = density.fixed_support
    below, above, ends = np.isfinite(low), np.isfinite(high), np.array(typical)
    if not (below or above):
        spread, y = np.ptp(ends) / 2 or 1.0, np.sinh(t / LINE_DAMPING)
        slopes = spread * np.cosh(y) * np.cosh(t / LINE_DAMPING) / LINE_DAMPING
        return ends.mean() + spread * np.sinh(y), slopes
    zeros = np.zeros_like(ends)
    ends = (np.log(ends - low) if below else zeros) - (np.log(high - ends) if above else zeros)
    ends = ends if np.isfinite(ends).all() else np.array([-1.0, 1.0])
    spread = np.ptp(ends) / 4 or 1.0
    odds, stretch = np.exp(ends.mean() + spread * np.sinh(t)), spread * np.cosh(t)
    if below and above:
        gap = (high - low) / (1 + 1 / odds)
        return low + gap, gap / (1 + odds) * stretch
    return (low + odds, odds * stretch) if below else (high - 1 / odds, stretch / odds)


def _rule(density: Density, typical: Typical, count: int) -> Observations:
    """Return a rule of `count` nodes as one data set, whose weights are the nodes' widths."""
    low, high = density.fixed_support
    if density.likelihood.discrete:
        x = max(np.ceil(low), np.rint(np.mean(typical)) - count // 2) + np.arange(count)
        x = x[x <= high]
        return Observations.of(x[None], np.ones((1, len(x))))
    t, step = np.linspace(-REACH, REACH, count, retstep=True)
    x, slopes = _nodes_and_slopes(density, typical, t)
    inside = (low < x) & (x < high)
    return Observations.of(x[None, inside], slopes[None, inside] * step)


def _by_growing_rules(
    density: Density,
    typical: Typical,
    theta: ndarray,
    compute: Callable[[Observations, ndarray], ndarray],
    columns: int,
) -> ndarray:
    """Return `compute(rule, theta)` by the smallest rule that is accurate at each point.

    `compute` gives points × `columns`, with NaN where the rule is not accurate.
    """
    found = np.full((len(theta), columns), np.nan)
    rows = np.flatnonzero(np.isfinite(theta).all(1))
    for count in SIZES:
        if not rows.size:
            break
        found[rows] = compute(_rule(density, typical, count), theta[rows])
        rows = rows[np.isnan(found[rows]).any(1)]
    return found


def expected_information(
    density: SymbolicDensity, observations: Observations, theta: ndarray
) -> ndarray:
    """Return the information E ℓ′ℓ′ᵀ of one observation, points × params × params.

    Each point has a data set among the `observations`, around which its nodes are placed.
    """
    free, k = density.space.free, theta.shape[1]

    def compute(rule: Observations, points: ndarray) -> ndarray:
        terms = _weighted_score_products(density.term, free)
        sums = compiled_sums(terms, free, dict(density.space.known), rule)
        found = sums(points, np.zeros(len(points), int))
        tolerance = SMALL_RULE_TOLERANCE if rule.width <= SMALL_RULE else TOTAL_TOLERANCE
        found[~(np.abs(found[:, 0] - 1) < tolerance)] = np.nan
        return found[:, 1:]

    found = np.empty((len(theta), k * k))
    for rows, typical in _groups_by_range(density, observations):
        points = theta[rows]
        if (points == points[0]).all():  # as under a hypothesis that gives every param
            points = points[:1]
        found[rows] = _by_growing_rules(density, typical, points, compute, k * k)
    return found.reshape(-1, k, k)


def _groups_by_range(
    density: Density, observations: Observations
) -> Iterator[tuple[ndarray, Typical]]:
    """Yield the positions of the data sets that have about the same range, with that range."""
    least, largest = observations.extremes
    if density.likelihood.discrete:
        line, least, largest = RealLine(-np.inf, np.inf), least - 0.5, largest + 0.5
    else:
        line = RealLine(*density.fixed_support)
    low, high = line.to_line(least), line.to_line(largest)
    margin = np.where(low == high, 0.5, 0.0)
    keys, _ = RANGES.keys(low - margin, high + margin)
    for key in np.unique(keys):
        centre, width = RANGES.intervals(key)
        first, last = line.from_line(centre + width * np.array([-0.5, 0.5]))
        yield np.flatnonzero(keys == key), (first, last)


@cache
def _weighted_score_products(log_density: Term, free: tuple[str, ...]) -> tuple[Term, ...]:
    """Return the totals of the density, and of the density times each product of two scores."""
    counts = apply(">", log_density, number(NEGLIGIBLE_LOG_DENSITY))
    density = apply("exp", log_density)
    scores = [derivative(log_density, param(name)) for name in free]
    products = [apply("*", density, apply("*", a, b)) for a, b in product(scores, scores)]
    return tuple(make("total", make("where", counts, each, ZERO)) for each in (density, *products))


def population_value(density: Density, typical: Typical, name: str, theta: ndarray) -> ndarray:
    """Return the "mean", "variance", "sd" or "median" of the density at each row of params."""
    of_weights: Callable[[ndarray, ndarray], ndarray] = partial(_moment, name, density)
    if name == "median":
        of_weights = _median_of_counts if density.likelihood.discrete else _median

    def compute(rule: Observations, points: ndarray) -> ndarray:
        step, pieces = max(CHUNK // rule.width, 1), []
        for first in range(0, len(points), step):
            log_density = density.pointwise(rule, points[first : first + step], 0)[0]
            weights = np.nan_to_num(np.exp(log_density) * rule.weights, posinf=0)
            serves = np.abs(weights.sum(1) - 1) < TOTAL_TOLERANCE
            pieces.append(np.where(serves, of_weights(rule.outcome[0], weights), np.nan))
        return np.concatenate(pieces)[:, None]

    return _by_growing_rules(density, typical, theta, compute, 1)[:, 0]


def _moment(name: str, density: Density, x: ndarray, weights: ndarray) -> ndarray:
    """Return the mean, variance or sd of `x` under each row of `weights`.

    It is NaN unless the outermost nodes add next to nothing, and the odd and even ones agree.
    """
    weights = weights / weights.sum(1, keepdims=True)
    mean = (weights * x).sum(1)  # a matrix product would round by how many rows there are
    deviations = np.where(weights > 0, x - mean[:, None], 0)
    parts = weights * deviations * (1 if name == "mean" else deviations)
    value, size = mean if name == "mean" else parts.sum(1), np.abs(parts).sum(1)
    if density.likelihood.discrete:
        is_cut_off = x[-1] < density.fixed_support[1]
        error = np.abs(parts[:, -1]) * len(x) * is_cut_off
    else:
        error = np.abs(parts[:, ::2].sum(1) - parts[:, 1::2].sum(1))
        error += np.abs(parts[:, [0, -1]]).sum(1) * len(x)
    value = np.where(error <= MOMENT_TOLERANCE * size, value, np.nan)
    return np.sqrt(value) if name == "sd" else value


def _median_of_counts(x: ndarray, weights: ndarray) -> ndarray:
    """Return the least `x` up to which each row of `weights` adds up to a half or more."""
    return x[(weights.cumsum(1) < 0.5).sum(1).clip(max=len(x) - 1)]


def _median(x: ndarray, weights: ndarray) -> ndarray:
    """Return the median of `x` under each row of `weights`.

    It is interpolated by polynomials through the nine nodes around it, whose variable is a node's
    position. It is NaN unless those nodes are close enough for the polynomials to be accurate.
    """
    weights = weights / weights.sum(1, keepdims=True)
    reach, rows = len(_OFFSETS) // 2, np.arange(len(weights))[:, None]
    through = weights.cumsum(1)
    middle = (through < 0.5).sum(1).clip(reach, len(x) - reach - 1)
    near = middle[:, None] + _OFFSETS
    to_probability, to_density, to_x = _interpolation_matrices()
    sums, at = through[rows, near], np.zeros(len(weights))
    # The constant is taken out first, so that rounding in it does not reach the other coefficients.
    excess, density = (np.einsum("ri,ij->rj", sums - 0.5, m) for m in (to_probability, to_density))
    for _ in range(MEDIAN_STEPS):
        powers = np.vander(at, len(_OFFSETS), increasing=True)
        at -= (excess * powers).sum(1) / (density * powers).sum(1)
    powers = np.vander(at, len(_OFFSETS), increasing=True)
    shifts = np.einsum("ri,ij->rj", x[near] - x[middle, None], to_x)
    is_resolved = weights.max(1) < LARGEST_WEIGHT
    return np.where(is_resolved, x[middle] + (shifts * powers).sum(1), np.nan)


@cache
def _interpolation_matrices() -> tuple[ndarray, ndarray, ndarray]:
    """Return the matrices that turn values at the `_OFFSETS` into a polynomial's coefficients.

    The first two turn the running sums of the weights into the distribution function and into its
    derivative. The third interpolates the values themselves.
    """
    size = len(_OFFSETS)
    differentiate = np.diag(np.arange(1.0, size), -1)
    # The running sum up to a node is the integral up to half a step beyond it, less corrections
    # in the density's odd derivatives (Euler and Maclaurin).
    corrections = sum(
        factor * np.linalg.matrix_power(differentiate, order)
        for order, factor in ((0, 1), (2, 1 / 24), (4, 1 / 1920), (6, 1 / 322560))
    )
    through_sums, through_nodes = (
        np.linalg.inv(np.vander(_OFFSETS + shift, increasing=True)).T for shift in (0.5, 0.0)
    )
    to_probability = through_sums @ corrections
    return to_probability, to_probability @ differentiate, through_nodes
