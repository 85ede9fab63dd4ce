"""A density cut into panels on which it is nearly a polynomial: its integral, moments and draws.

Nothing is assumed of its location or scale. Panels double in width away from each mode, end and
param, and are then halved wherever the density is not yet smooth across them. A discrete
distribution is a staircase, with a step of width 1 about each integer.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray
from numpy.polynomial import legendre

from simstudy.likelihood.objective import Sample
from simstudy.model import Population

# Lobatto's rule has nodes on the edges, so no jump can hide between an edge and a node.
NODES = np.concatenate([[-1], legendre.Legendre.basis(10).deriv().roots().real, [1]])
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, NODES.size - 1))
POWERS = 2.0 ** np.arange(-1020, 1020)
LARGEST_COUNT = 2.0**44  # beyond it, differences of lgamma are mostly rounding
MOST_PANELS = 400_000


@dataclass(frozen=True)
class Panels:
    """`log_density` maps a vector to a vector, with −∞ outside the support."""

    log_density: Callable[[ndarray], ndarray]
    discrete: bool
    left: ndarray
    right: ndarray

    def points(self, nodes: ndarray = NODES) -> ndarray:
        x = self.left[:, None] + (self.right - self.left)[:, None] * (nodes + 1) / 2
        if self.discrete:
            return np.rint(x).clip(self.left[:, None] + 0.5, self.right[:, None] - 0.5)
        return x

    @cached_property
    def log_masses(self) -> ndarray:
        """The log of density × width at each node. A pole, being a single point, counts as 0."""
        x = self.points()
        logs = self.log_density(x.ravel()).reshape(x.shape)
        return np.where(logs < np.inf, logs, -np.inf) + np.log(self.right - self.left)[:, None]

    @cached_property
    def series(self) -> ndarray:
        """Legendre coefficients of density × width on each panel. The first is its probability."""
        return np.exp(self.log_masses) @ TO_SERIES.T

    @property
    def total(self) -> float:
        return float(self.series[:, 0].sum())

    def refined(self, degree: int, tolerance: float) -> "Panels":
        """Halved until polynomials of that degree miss at most `tolerance` of probability on each,
        and a hundredth of the panel's own, which keeps the tails in shape."""
        panels, count, lefts, rights = self, 0, [], []
        while panels.left.size:
            error, mass = np.abs(panels.series[:, degree + 1 :]).sum(1), panels.series[:, 0]
            middle = panels.left / 2 + panels.right / 2
            middle = np.floor(middle) + 0.5 if self.discrete else middle
            narrowest = 1.5 if self.discrete else 4e-16 * np.abs(middle) + POWERS[0]
            rough = (error > tolerance) | ((error > 0.01 * mass) & (mass > 1e-19))
            rough &= panels.right - panels.left > narrowest
            rough &= (panels.left < middle) & (middle < panels.right)
            count += rough.sum()
            rough &= count < MOST_PANELS
            lefts.append(panels.left[~rough])
            rights.append(panels.right[~rough])
            left, middle, right = panels.left[rough], middle[rough], panels.right[rough]
            panels = self.between(np.append(left, middle), np.append(middle, right))
        return self.between(np.sort(np.hstack([[], *lefts])), np.sort(np.hstack([[], *rights])))

    def between(self, left: ndarray, right: ndarray) -> "Panels":
        return Panels(self.log_density, self.discrete, left, right)

    def quantile(self, probability: float) -> float:
        """Where a gap or a step leaves a choice, the middle of the choices."""
        below = np.cumsum(self.series[:, 0]) / self.total
        ends = []
        for level in (probability - 1e-13, probability + 1e-13):
            at = min(int(np.searchsorted(below, level)), below.size - 1)
            integral = legendre.legint(self.series[at] / self.total / 2, lbnd=1)
            low, high = -1.0, 1.0
            for _ in range(4):
                grid = np.linspace(low, high, 4097)
                first = (legendre.legval(grid[1:-1], integral) < level - below[at]).sum()
                low, high = grid[first], grid[first + 1]
            ends.append(self.between(self.left[[at]], self.right[[at]]).points(np.array([low])))
        return float(np.mean(ends))

    def nodes(self, cut: float = math.nan) -> Sample:
        """A rule for expectations, as one weighted row, with no panel across `cut`."""
        inner = (self.left < cut) & (cut < self.right) & (not self.discrete)
        cuts = np.full(inner.sum(), cut)
        panels = self.between(*(np.sort(np.append(e, cuts)) for e in (self.left, self.right)))
        x, weights = legendre.leggauss(NODES.size)
        x, weights = panels.points(x).ravel(), np.outer(panels.right - panels.left, weights).ravel()
        x, places = np.unique(x, return_inverse=True)
        weights = np.exp(np.log(np.bincount(places, weights)) + self.log_density(x))
        kept = (weights > 0) & (weights < np.inf)
        return Sample(x[kept][None], weights[kept][None] / weights[kept].sum())

    @cached_property
    def population(self) -> Population:
        """A moment does not exist if the far end of a long tail still adds to it."""
        median, spread = self.quantile(0.5), self.quantile(0.9) - self.quantile(0.1) or 1.0
        logs = self.log_masses + np.log(TO_SERIES[0] / self.total)

        def moment(centre: float, order: int) -> float:
            z = (self.points() - centre) / spread
            terms = np.exp(logs + order * np.log(np.abs(z)))
            shares, reach = terms.sum(1), np.abs(z).max(1)
            outer = reach > max(reach[shares > 0].max(initial=0) / 8, 1e6)
            if shares[outer].sum() > 1e-7 * shares.sum() or not np.isfinite(shares.sum()):
                return math.nan
            return float((terms * np.sign(z) ** order).sum())

        def rounded(value: float) -> float:
            """A truth of 0 must be 0, or a bias would be given relative to rounding error."""
            return 0.0 if abs(value) < 1e-10 * spread else value

        mean = median + spread * moment(median, 1)
        variance, fourth = (moment(mean, 2), moment(mean, 4)) if mean == mean else (mean, mean)
        peak = math.nan if self.discrete else np.exp(self.log_density(np.array([median])))[0]
        kurtosis = fourth / variance**2 - 3 if variance else math.nan
        sd = spread * math.sqrt(variance)
        return Population(rounded(mean), sd, rounded(median), kurtosis, float(peak))


def panels(
    log_density: Callable[[ndarray], ndarray],
    support: tuple[float, float],
    discrete: bool,
    hints: Iterable[float],
) -> Panels:
    """`hints` are places where the density may have a peak or a kink, such as its params."""
    low, high = support
    if discrete:
        low, high = max(np.ceil(low), -LARGEST_COUNT), min(np.floor(high), LARGEST_COUNT)
    anchors = [each for each in (low, high, 0.0, *list(hints)[:12]) if low <= each <= high]
    anchors = [each for each in anchors if math.isfinite(each)]

    def around(centres: list[float]) -> ndarray:
        offsets = np.append(np.arange(512), POWERS[POWERS >= 512]) if discrete else POWERS
        x = np.add.outer(centres, np.concatenate([-offsets, [0], offsets])).ravel()
        x = np.unique(np.rint(x) if discrete else x)
        return x[(x >= low) & (x <= high) & np.isfinite(x)]

    def logs(x: ndarray) -> ndarray:
        found = log_density(np.rint(x.ravel()) if discrete else x.ravel()).reshape(x.shape)
        return np.where(np.isnan(found), -np.inf, found)

    modes = _modes(logs, around(anchors))
    edges = around([*anchors, *modes])
    heights = logs(edges)
    if discrete:
        left = np.unique(np.append(edges - 0.5, edges[:-1] + 0.5))
        edges = np.append(left, edges[-1:] + 0.5)
        heights = np.maximum(logs(edges - 0.5), logs(edges + 0.5))
    left, right = edges[:-1], edges[1:]
    heights[heights == np.inf] = -np.inf
    masses = np.maximum(heights[:-1], heights[1:]) + np.log(right - left)
    if not np.isfinite(masses).any():
        return Panels(logs, discrete, left[:0], right[:0])
    top = masses.argmax()
    reach = np.log(np.abs(right - right[top]) + right[top] - left[top]) - np.log(
        right[top] - left[top]
    )
    kept = masses + 4 * reach >= masses[top] - 50  # as far out as the fourth moment needs
    return Panels(logs, discrete, left[kept], right[kept]).refined(NODES.size - 3, 1e-12)


def _modes(log_density: Callable[[ndarray], ndarray], x: ndarray) -> list[float]:
    """The highest few peaks that the places x straddle, each closed in on."""
    heights = log_density(x)
    inner = heights[1:-1]
    tops = np.flatnonzero((inner > heights[:-2]) & (inner >= heights[2:]))
    tops = tops[np.argsort(-(inner[tops] + np.log(x[tops + 2] - x[tops])))[:6]]
    low, high, every = x[tops], x[tops + 2], np.arange(tops.size)
    for _ in range(9 * bool(tops.size)):
        grid = np.linspace(low, high, 129, axis=1)
        best = log_density(grid).argmax(1).clip(1, 127)
        low, high = grid[every, best - 1], grid[every, best + 1]
    return (low / 2 + high / 2).tolist()


def around_rows(sample: Sample, support: ndarray, discrete: bool, count: int) -> Sample:
    """For each data set, `count` nodes and their widths, which suit a density that fits it.

    The support is mapped to the whole line, where the nodes spread out from the data as sinh does.
    """
    x, low, high = sample.x, support[:, :1], support[:, 1:]
    least, most = x.min(1, keepdims=True), x.max(1, keepdims=True)
    if discrete:
        nodes = np.maximum(np.ceil(low), np.rint((least + most) / 2) - count // 2) + np.arange(
            count
        )
        return Sample(np.minimum(nodes, high), 1.0 * (nodes <= high))
    t, step = np.linspace(-7, 7, count, retstep=True)
    if np.isinf(support).all():
        first, centre, third = np.quantile(x, [0.25, 0.5, 0.75], axis=1, keepdims=True)
        y, spread = np.sinh(t / 1.5), np.where(third > first, third - first, most - least)
        return Sample(
            centre + spread * np.sinh(y), spread * np.cosh(y) * np.cosh(t / 1.5) * step / 1.5
        )
    below, above = np.isfinite(low), np.isfinite(high)
    y = np.where(below, np.log(x - low), 0) - np.where(above, np.log(high - x), 0)
    spread = y.std(1, keepdims=True)
    odds = np.exp(y.mean(1, keepdims=True) + spread * np.sinh(t))
    gap = np.where(below & above, (high - low) / (1 + 1 / odds), np.where(below, odds, 1 / odds))
    widths = np.where(below & above, gap / (1 + odds), gap) * spread * np.cosh(t) * step
    return Sample(np.where(below, low + gap, high - gap), widths)
