"""This module deals with draws that a float cannot tell from an end of the support.

Beta(2, 0.1) has 2.6% of its probability so close to 1 that those draws round to 1, where the
log-density is infinite. Such draws are moved just inside the support. That biases a likelihood fit
by about their share, so the fit is refused unless they are too rare to matter.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.distributions.numerical.quadrature import LogDensity
from simstudy.errors import Invalid

NEVER_DRAWN = 1e-20  # a share of the draws that no study will meet
HARMLESS_BIAS = 1e-3  # in standard errors of one fit: it takes 10⁷ replications to see
SMALLEST, LARGEST = sys.float_info.min, sys.float_info.max
POLE_RISE = 0.1  # in log-density, between the two `_probes`


@dataclass(frozen=True)
class RoundingAtEnds:
    """This measures the probability that rounds onto each end of a continuous support."""

    log_density: LogDensity
    support: tuple[float, float]

    @cached_property
    def shares(self) -> tuple[float, float]:
        """Return the probability that is lost in rounding at the lower end, and at the upper."""
        low, high = self.support
        return self._share(low, inward=1), self._share(high, inward=-1)

    @np.errstate(all="ignore")
    def _share(self, end: float, inward: int) -> float:
        """Return the probability that rounds to this end.

        The density near an end is taken for a power of the distance, fitted at two points.
        """
        if math.isinf(end):
            limit, distances = LARGEST, np.array([1e300, 1e290])
            x = -inward * distances
        elif np.isfinite(self.log_density(np.array([end]))[0]) and not self._is_steep(end, inward):
            return 0.0
        else:
            limit, distances = _gap(end), _probes(end)
            x = end + inward * distances
        log_masses = self.log_density(x) + np.log(distances)
        power = (log_masses[1] - log_masses[0]) / math.log(distances[1] / distances[0])
        reach = math.log(limit) - math.log(distances[0])
        share = np.exp(log_masses[0] + power * reach) / abs(power)
        return 0.0 if np.isnan(share) else min(float(share), 1.0)

    def _is_steep(self, end: float, inward: int) -> bool:
        """Return whether the density has a pole at this end, which rounding may hide at the end."""
        near, far = self.log_density(end + inward * _probes(end))
        return bool(near - far > POLE_RISE)

    def keep_inside(self, x: ndarray) -> ndarray:
        """Move any draws that rounded onto an end just inside it, and return the same array."""
        low, high = self.support
        if math.isfinite(low) and self.shares[0] > NEVER_DRAWN:
            np.maximum(x, low + _gap(low), out=x)
        if math.isfinite(high) and self.shares[1] > NEVER_DRAWN:
            np.minimum(x, high - _gap(high), out=x)
        return x

    def check_fit(self, n: int) -> None:
        """Raise `Invalid` if rounding would bias a likelihood fit of n observations."""
        share, end = max(zip(self.shares, self.support, strict=True))
        if share * math.sqrt(n) <= HARMLESS_BIAS:
            return
        cause = f"are so close to {end:g} that a float cannot tell them from it"
        remedy = "choose params that put less probability there"
        if math.isinf(end):
            cause, remedy = "are too large for a float", "choose params with a lighter tail"
        elif end != 0:
            remedy += ", or model the distance from that end, since floats are far denser near 0"
        raise Invalid(
            f"about {100 * share:.2g}% of the draws {cause}, which would bias a likelihood fit; "
            f"{remedy}"
        )


def strictly_between(x: ndarray, low: float, high: float) -> ndarray:
    """Move any draws that are on a finite end just inside it, and return the same array."""
    if math.isfinite(low) and x.min() < low + _gap(low):
        np.maximum(x, low + _gap(low), out=x)
    if math.isfinite(high) and x.max() > high - _gap(high):
        np.minimum(x, high - _gap(high), out=x)
    return x


def _gap(end: float) -> float:
    """Return the least distance from the end that a float holds to full precision."""
    return max(abs(end) - math.nextafter(abs(end), 0), SMALLEST)


def _probes(end: float) -> ndarray:
    """Return two distances, far enough from the end to survive the rounding in a log-density."""
    return max(64 * math.ulp(end), 1e-290) * np.array([1.0, 4096.0])
