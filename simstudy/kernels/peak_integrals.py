"""The integral behind Bessel's K of any order, and behind the noncentral t density.

Both integrands have one smooth peak on the log scale, for which the trapezoidal rule converges
geometrically (Trefethen and Weideman, 2014).
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import exp, inlined, log, log1p, polynomial

TOGETHER = 32  # integrals that take their steps together, so that the loop over them is vectorised
NEGLIGIBLE = -37.0  # the log of a term that no longer changes a sum of 1 or more
MOST_STEPS = 3000  # at the longest step, eˢ overflows before this many
# With a curvature κ at the peak, a step of 1 / √(floor + 1.4·κ) gives eleven digits, and an error
# that is smooth in the arguments. A term in e²ˢ needs steps half as long as one in eˢ.
FLOOR, FLOOR_WITH_SQUARE, PER_CURVATURE = 9.0, 36.0, 1.4
SERIES_WITHIN = 0.01  # for a smaller s, eˢ − 1 − s would cancel
EXP_SERIES = (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2)


@inlined
def _exponent(s: float, above: float, below: float, a: float, b: float, c: float) -> float:
    """Return the log of the integrand, where `above` is eˢ − 1 and `below` is e⁻ˢ − 1."""
    excess = s * s * polynomial(EXP_SERIES, s) if abs(s) < SERIES_WITHIN else above - s
    return above * (b * below - c * above) - a * excess


@kernel(fastmath={"contract"})
def log_integrals(a: ndarray, b: ndarray, c: ndarray) -> ndarray:
    """Return log ∫ exp(−a·(eˢ − 1 − s) − 2b·(cosh s − 1) − c·(eˢ − 1)²) ds over the whole line.

    The arguments are vectors of one length, with no negative entry. The integrand peaks at s = 0.
    """
    found, work = np.empty(a.size), np.empty((9, TOGETHER))
    own_a, own_b, own_c, step = work[0], work[1], work[2], work[3]
    growth, decay, above, below, total = work[4], work[5], work[6], work[7], work[8]
    for first in range(0, a.size, TOGETHER):
        count = min(TOGETHER, a.size - first)
        for i in range(count):
            own_a[i], own_b[i], own_c[i] = a[first + i], b[first + i], c[first + i]
        for i in range(count):
            curvature = own_a[i] + 2 * (own_b[i] + own_c[i])
            floor = FLOOR_WITH_SQUARE if own_c[i] > 0 else FLOOR
            growth[i] = 1 / math.sqrt(floor + PER_CURVATURE * curvature)
            decay[i], step[i], total[i] = -growth[i] / (1 + growth[i]), log1p(growth[i]), 1.0
        for side in (1.0, -1.0):
            for i in range(count):
                above[i] = below[i] = 0.0
            for node in range(1, MOST_STEPS):
                unfinished = 0
                for i in range(count):
                    above[i] += growth[i] * (1 + above[i])
                    below[i] += decay[i] * (1 + below[i])
                    s = side * node * step[i]
                    exponent = _exponent(s, above[i], below[i], own_a[i], own_b[i], own_c[i])
                    counts = exponent > NEGLIGIBLE
                    term = exp(exponent if counts else 0.0)
                    total[i] += term if counts else 0.0
                    unfinished += counts
                if not unfinished:
                    break
            for i in range(count):
                growth[i], decay[i] = decay[i], growth[i]
        for i in range(count):
            found[first + i] = log(total[i] * step[i])
    return found
