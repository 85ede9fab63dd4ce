"""This module draws from any distribution, by inverting its distribution function.

The unit interval is cut into equal slices, on most of which the quantile function is as good as a
polynomial: a draw is then one look-up. In the tails, and wherever else the polynomial misses, a
search finds the draw among panels so narrow that the density is a straight line on each.
"""

import numpy as np
from numpy import ndarray
from numpy.polynomial import polynomial

from simstudy import kernels
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.quadrature import QuadraturePanels

SLICES, DEGREE = 512, 5  # their 24 kB of coefficients stay in the processor's first cache
PANEL_TOLERANCE = 1e-9  # of probability that a straight line may misplace within one panel
STEEPEST_TILT = 0.999  # at a tilt of ±1, the straight line would reach 0 at an end of its panel
SLICE_TOLERANCE = 2e-10  # of the probability below a draw, which is about the panels' own error


def guide(cumulative: ndarray) -> ndarray:
    """Return a guide table, which says where the search for each uniform draw starts.

    It counts the `cumulative` probabilities that are at most each of some even steps from 0.
    """
    size = 1 << (8 * len(cumulative)).bit_length()
    return np.searchsorted(cumulative, np.arange(size) / size, "right")


def _chebyshev_points(count: int) -> ndarray:
    """Return points from 0 to 1, with both ends, so that no jump hides beside one."""
    return (1 - np.cos(np.linspace(0, np.pi, count))) / 2


class Inversion:
    """An inversion samples the density of some `QuadraturePanels`. It takes 20 ms to build."""

    @np.errstate(all="ignore")
    def __init__(self, panels: QuadraturePanels) -> None:
        self.discrete = panels.discrete
        fine = panels.refined(1, PANEL_TOLERANCE)
        mass, moment = fine.series[:, :2].T
        tilt = np.clip(moment / mass, -STEEPEST_TILT, STEEPEST_TILT)
        below = np.append(0, np.cumsum(mass[mass > 0]))
        below /= below[-1]
        lines = np.column_stack([fine.left, fine.right - fine.left, tilt])[mass > 0]
        self.table = (guide(below) - 1).astype(np.uint32), below, lines
        self.coefficients = self._polynomials(fine)

    def draw(self, rng: Stream, rows: int, n: int) -> ndarray:
        x = np.empty((rows, n))
        lanes = kernels.draws.lanes(rng)
        kernels.inversion.fill(lanes, x.reshape(-1), self.coefficients, *self.table)
        if self.discrete:
            x += 0.5
            np.floor(x, out=x)
        return x

    def _polynomials(self, fine: QuadraturePanels) -> ndarray:
        """Return each slice's coefficients, from the constant up, or NaN if none will do."""
        nodes, checks = _chebyshev_points(DEGREE + 1), _chebyshev_points(3 * DEGREE + 1)
        starts = np.arange(SLICES)[:, None]
        x = np.minimum((starts + nodes) / SLICES, np.nextafter(1, 0))
        kernels.inversion.invert(x.reshape(-1), *self.table)
        coefficients = np.linalg.solve(polynomial.polyvander(nodes, DEGREE), (x - x[:, :1]).T)
        coefficients[0] = x[:, 0]
        tried = polynomial.polyval(checks, coefficients)
        reached = fine.probability_below(tried.ravel()).reshape(tried.shape)
        good = np.abs(reached - (starts + checks) / SLICES).max(1) < SLICE_TOLERANCE
        good[[0, -1]] = False  # only the search keeps the far tails in shape
        return np.ascontiguousarray(np.where(good, coefficients, np.nan).T)
