"""This module integrates a density, by cutting it into panels on which it is nearly a polynomial.

Nothing is assumed of its location or scale. Panels double in width away from each mode, end and
param, and are then halved wherever the density is not yet smooth across them. A discrete
distribution is a staircase, with a step of width 1 about each integer. Where a log-density is
not a number, the density is 0.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from numpy.polynomial import legendre

from simstudy.caching import cached_property
from simstudy.core.model import Population

# Lobatto's rule has nodes on the edges, so no jump can hide between an edge and a node.
NODES = np.concatenate([[-1], legendre.Legendre.basis(10).deriv().roots().real, [1]])
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, NODES.size - 1))
POWERS = 2.0 ** np.arange(-1020, 1020)
LARGEST_COUNT = 2.0**44  # beyond it, differences of lgamma are mostly rounding
MOST_PANELS = 400_000
HOPELESS_TOTAL = 1e30  # of probability, which no coarseness of the panels can explain

LogDensity = Callable[[ndarray], ndarray]
"""Such a function gives the log-density at each entry of a vector, and −∞ off the support."""

NEGLIGIBLE_MASS = 1e-19  # a panel with less probability is not refined for its shape
ROUNDING = 1e-13  # of a cumulative probability
FAR_TAIL = 1e6  # in spreads from the centre
TAIL_SHARE = 1e-7  # a moment that owes more than this to the far tail has not converged
ZERO_IN_SPREADS = 1e-10  # a mean or a median this near 0 is 0
MOST_HINTS = 12  # each adds thousands of edges
NEGLIGIBLE_LOG_SHARE = 50  # a panel is dropped if it adds less than e⁻⁵⁰ to the fourth moment
PANEL_TOLERANCE = 1e-12  # of the probability that a polynomial may miss on one panel
MOST_MODES = 6  # each adds thousands of edges too
ZOOMS, ZOOM_POINTS = 9, 129  # each zoom narrows a mode's interval 64 times, so nine reach rounding
RELATIVE_TOLERANCE = 0.01  # of a panel's own probability, which keeps the tails in shape
NARROWEST = 4e-16  # relative to its place, a narrower panel has too few floats to be halved
SINGLE_COUNTS = 512  # the counts within this distance of an anchor each get a panel


@dataclass(frozen=True)
class QuadraturePanels:
    """Panels are intervals, from each `left` to its `right`, that hold all the probability.

    They are in rising order.
    """

    log_density: LogDensity
    discrete: bool
    left: ndarray
    right: ndarray

    def points(self, nodes: ndarray = NODES) -> ndarray:
        """Return where the nodes of a rule on [−1, 1] fall in each panel: panels × nodes."""
        x = self.left[:, None] + (self.right - self.left)[:, None] * (nodes + 1) / 2
        if self.discrete:
            return np.rint(x).clip(self.left[:, None] + 0.5, self.right[:, None] - 0.5)
        return x

    @cached_property
    @np.errstate(all="ignore")
    def log_masses(self) -> ndarray:
        """Return the log of density × width at each node.

        A pole, being a single point, counts as 0.
        """
        x = self.points()
        logs = self.log_density(x.ravel()).reshape(x.shape)
        return np.where(logs < np.inf, logs, -np.inf) + np.log(self.right - self.left)[:, None]

    @cached_property
    @np.errstate(all="ignore")
    def series(self) -> ndarray:
        """Return the Legendre coefficients of density × width on each panel.

        The first is its probability.
        """
        return np.exp(self.log_masses) @ TO_SERIES.T

    @property
    def total(self) -> float:
        return float(self.series[:, 0].sum())

    @np.errstate(all="ignore")
    def refined(self, degree: int, tolerance: float) -> "QuadraturePanels":
        """Return the panels, halved until polynomials of that degree fit the density on each.

        A polynomial may miss at most `tolerance` of probability, and `RELATIVE_TOLERANCE` of the
        panel's own.
        """
        panels, count, lefts, rights = self, 0, [], []
        if self.total > HOPELESS_TOTAL:
            return self
        while panels.left.size:
            error, mass = np.abs(panels.series[:, degree + 1 :]).sum(1), panels.series[:, 0]
            middle = panels.left / 2 + panels.right / 2
            middle = np.floor(middle) + 0.5 if self.discrete else middle
            narrowest = 1.5 if self.discrete else NARROWEST * np.abs(middle) + POWERS[0]
            misshapen = (error > RELATIVE_TOLERANCE * mass) & (mass > NEGLIGIBLE_MASS)
            rough = (error > tolerance) | misshapen
            rough &= panels.right - panels.left > narrowest
            rough &= (panels.left < middle) & (middle < panels.right)
            count += rough.sum()
            rough &= count < MOST_PANELS
            lefts.append(panels.left[~rough])
            rights.append(panels.right[~rough])
            left, middle, right = panels.left[rough], middle[rough], panels.right[rough]
            panels = self.between(np.append(left, middle), np.append(middle, right))
        return self.between(np.sort(np.hstack([[], *lefts])), np.sort(np.hstack([[], *rights])))

    def between(self, left: ndarray, right: ndarray) -> "QuadraturePanels":
        return QuadraturePanels(self.log_density, self.discrete, left, right)

    def quantile(self, probability: float) -> float:
        """Return a quantile. Where a gap or a step leaves a choice, it is the middle one."""
        below = np.cumsum(self.series[:, 0]) / self.total
        ends = []
        for level in (probability - ROUNDING, probability + ROUNDING):
            at = min(int(np.searchsorted(below, level)), below.size - 1)
            integral = legendre.legint(self.series[at] / self.total / 2, lbnd=1)
            low, high = -1.0, 1.0
            for _ in range(4):  # each round gains 12 bits
                grid = np.linspace(low, high, 4097)
                first = (legendre.legval(grid[1:-1], integral) < level - below[at]).sum()
                low, high = grid[first], grid[first + 1]
            ends.append(self.between(self.left[[at]], self.right[[at]]).points(np.array([low])))
        return float(np.mean(ends))

    def probability_below(self, x: ndarray) -> ndarray:
        """Return the distribution function at each entry of a vector."""
        at = (np.searchsorted(self.left, x, "right") - 1).clip(0)
        place = 2 * (x - self.left[at]) / (self.right - self.left)[at] - 1
        from_right = legendre.legint(self.series.T / 2, lbnd=1)[:, at]
        within = legendre.legval(place.clip(-1, 1), from_right, tensor=False)
        return (np.cumsum(self.series[:, 0])[at] + within) / self.total

    @np.errstate(all="ignore")
    def nodes(self, cut: float = math.nan) -> tuple[ndarray, ndarray]:
        """Return the points and weights of a rule for expectations. No panel straddles `cut`."""
        inner = (self.left < cut) & (cut < self.right) & (not self.discrete)
        cuts = np.full(inner.sum(), cut)
        panels = self.between(*(np.sort(np.append(e, cuts)) for e in (self.left, self.right)))
        x, weights = legendre.leggauss(NODES.size)
        x, weights = panels.points(x).ravel(), np.outer(panels.right - panels.left, weights).ravel()
        x, places = np.unique(x, return_inverse=True)
        weights = np.exp(np.log(np.bincount(places, weights)) + self.log_density(x))
        kept = (weights > 0) & (weights < np.inf)
        return x[kept], weights[kept] / weights[kept].sum()

    @cached_property
    def spread(self) -> float:
        """Return a unit of length that every distribution has."""
        return self.quantile(0.9) - self.quantile(0.1) or 1.0

    def moment(self, centre: float, order: int) -> float:
        """Return E[((X − centre) / spread)^order].

        If the far end of a long tail still adds to it, it is infinite where the order is even and
        the tail is seen to fall too slowly, and NaN otherwise.
        """
        x = self.points()
        z = (x - centre) / self.spread
        logs = self.log_masses + np.log(TO_SERIES[0] / self.total)
        terms = np.exp(logs + order * np.log(np.abs(z)))
        shares, reach = terms.sum(1), np.abs(z).max(1)
        converged = np.isfinite(shares.sum())
        for side in (z[:, 0] < 0, z[:, -1] > 0):
            outer = side & (reach > max(reach[side & (shares > 0)].max(initial=0) / 8, FAR_TAIL))
            if (
                outer.any()
                and not shares[outer].sum() <= TAIL_SHARE * shares[shares < np.inf].sum()
            ):
                converged = False
                farthest = x[outer][reach[outer].argmin(), 0]
                if order % 2 == 0 and self._tail_index(centre, farthest) <= order:
                    return math.inf
        return float((terms * np.sign(z) ** order).sum()) if converged else math.nan

    def _tail_index(self, centre: float, far: float) -> float:
        """Return the α of a tail whose density falls as 1 / |x|^(α + 1) out to `far`."""
        ratio = 1024
        inner, outer = self.log_density(centre + (far - centre) / np.array([ratio * 8, 8]))
        rounding = 0.05 if self.discrete else -1e-9  # large counts' lgammas keep few digits
        return (inner - outer) / math.log(ratio) - 1 + rounding

    @cached_property
    @np.errstate(all="ignore")
    def population(self) -> Population:
        median, spread = self.quantile(0.5), self.spread

        def rounded(value: float) -> float:
            """Return 0 for a value that is 0 but for rounding, so no bias is relative to it."""
            return 0.0 if abs(value) < ZERO_IN_SPREADS * spread else value

        mean = median + spread * self.moment(median, 1)
        variance = math.nan if math.isnan(mean) else self.moment(mean, 2)
        kurtosis = math.nan
        if 0 < variance < math.inf:
            kurtosis = self.moment(mean, 4) / variance / variance - 3
        density = math.nan if self.discrete else np.exp(self.log_density(np.array([median])))[0]
        sd = spread * math.sqrt(variance)
        return Population(rounded(mean), sd, rounded(median), kurtosis, float(density))


@np.errstate(all="ignore")
def panels(
    log_density: LogDensity,
    support: tuple[float, float],
    discrete: bool,
    hints: Iterable[float],
    circular: bool = False,
) -> QuadraturePanels:
    """Cut a density's support into panels.

    `hints` are places where the density may have a peak or a kink, such as its params.

    The support of a `circular` density is one turn, and a hint may lie on any other.
    """
    low, high = support
    if circular:
        hints = [each - (high - low) * ((each - low) // (high - low)) for each in hints]
    if discrete:
        low, high = max(np.ceil(low), -LARGEST_COUNT), min(np.floor(high), LARGEST_COUNT)
    anchors = [each for each in (low, high, 0.0, *list(hints)[:MOST_HINTS]) if low <= each <= high]
    anchors = [each for each in anchors if math.isfinite(each)]

    def around(centres: list[float]) -> ndarray:
        """Return the edges that lie at doubling distances on both sides of each centre."""
        offsets = POWERS
        if discrete:
            offsets = np.append(np.arange(SINGLE_COUNTS), POWERS[POWERS >= SINGLE_COUNTS])
        x = np.add.outer(centres, np.concatenate([-offsets, [0], offsets])).ravel()
        x = np.unique(np.rint(x) if discrete else x)
        return x[(x >= low) & (x <= high) & np.isfinite(x)]

    def logs(x: ndarray) -> ndarray:
        found = log_density(np.rint(x.ravel()) if discrete else x.ravel()).reshape(x.shape)
        return np.where(np.isnan(found), -np.inf, found)

    modes = _modes(logs, around(anchors))
    edges = around([*anchors, *modes])
    log_densities = logs(edges)
    if discrete:
        left = np.unique(np.append(edges - 0.5, edges[:-1] + 0.5))
        edges = np.append(left, edges[-1:] + 0.5)
        log_densities = np.maximum(logs(edges - 0.5), logs(edges + 0.5))
    left, right = edges[:-1], edges[1:]
    log_densities[log_densities == np.inf] = -np.inf
    masses = np.maximum(log_densities[:-1], log_densities[1:]) + np.log(right - left)
    if not np.isfinite(masses).any():
        return QuadraturePanels(logs, discrete, left[:0], right[:0])
    top = masses.argmax()
    log_distance = np.log(np.abs(right - right[top]) + right[top] - left[top])
    reach = log_distance - np.log(right[top] - left[top])
    # The panels go as far out as the fourth moment needs.
    kept = masses + 4 * reach >= masses[top] - NEGLIGIBLE_LOG_SHARE
    coarse = QuadraturePanels(logs, discrete, left[kept], right[kept])
    return coarse.refined(NODES.size - 3, PANEL_TOLERANCE)


def _modes(log_density: LogDensity, x: ndarray) -> list[float]:
    """Return the highest few modes that the places x straddle, each found by zooming in."""
    log_densities = log_density(x)
    inner = log_densities[1:-1]
    tops = np.flatnonzero((inner > log_densities[:-2]) & (inner >= log_densities[2:]))
    tops = tops[np.argsort(-(inner[tops] + np.log(x[tops + 2] - x[tops])))[:MOST_MODES]]
    if not tops.size:
        return []
    low, high, every = x[tops], x[tops + 2], np.arange(tops.size)
    for _ in range(ZOOMS):
        grid = np.linspace(low, high, ZOOM_POINTS, axis=1)
        best = log_density(grid).argmax(1).clip(1, ZOOM_POINTS - 2)
        low, high = grid[every, best - 1], grid[every, best + 1]
    return (low / 2 + high / 2).tolist()
