"""exp and log as plain arithmetic, so that a loop which calls them is vectorised.

numba's own are calls into the C library, one number at a time, at several times the cost. These
are within two units in the last place, and treat zero, infinity and NaN as NumPy does.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from simstudy.kernels.compiler import kernel

# No reordering here, even inside a caller that allows it: the range reductions depend on the order.
inlined = kernel(forceinline=True, fastmath={"contract"})

LN2_HIGH = float.fromhex("0x1.62e42feep-1")  # short enough for its multiples to be exact
LN2_LOW = 1.9082149292705877e-10
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))


def _reinterpret(source: Any, target: Any) -> Any:
    def typer(context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(typer)


bits_of = _reinterpret(types.float64, types.int64)
from_bits = _reinterpret(types.int64, types.float64)


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule, from the highest power down."""
    total = coefficients[0]
    for at in range(1, len(coefficients)):
        total = total * x + coefficients[at]
    return total


@inlined
def exp(x: float) -> float:
    """2ᵏ·eʳ with |r| ≤ ln 2 / 2. The power is applied in two halves, so that neither overflows."""
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    shifted = x * (1 / math.log(2)) + ROUNDER
    k, power = shifted - ROUNDER, bits_of(shifted) - ROUNDER_BITS
    series = polynomial(EXP_SERIES, x - k * LN2_HIGH - k * LN2_LOW)
    half = power >> 1
    return series * from_bits((half + 1023) << 52) * from_bits((power - half + 1023) << 52)


@inlined
def log_of_normal(x: float) -> float:
    """For x that is positive, finite and not subnormal: k·ln 2 + 2·atanh((m − 1) / (m + 1))."""
    power = (bits_of(x) - ROOT_HALF_BITS) >> 52
    f = from_bits(bits_of(x) - (power << 52)) - 1
    k, s = from_bits(power + ROUNDER_BITS) - ROUNDER, f / (2 + f)
    return k * LN2_HIGH + (f - s * (f - s * s * polynomial(ATANH_SERIES, s * s)) + k * LN2_LOW)


@inlined
def log(x: float) -> float:
    tiny = x < 2.0**-1022
    value = log_of_normal(x * 2.0**54 if tiny else x) - (54 * math.log(2) if tiny else 0.0)
    value = value if x < np.inf else x
    value = -np.inf if x == 0 else value
    return np.nan if x < 0 else value
