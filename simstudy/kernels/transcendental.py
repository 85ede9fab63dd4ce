"""exp, log and the gamma and error functions as plain arithmetic, which can run in vector lanes.

The C library's versions take one number at a time, at several times the cost. These exp and log
are within two units in the last place, and treat zero, infinity and NaN as NumPy does.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy

from simstudy.kernels.llvm import DOUBLE, INTEGER, Value

LN2_HIGH = float.fromhex("0x1.62e42feep-1")  # short enough for its multiples to be exact
LN2_LOW = 1.9082149292705877e-10
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))
BERNOULLI_NUMBERS = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
BERNOULLI_NUMBERS |= {14: 7 / 6, 16: -3617 / 510}
GAMMA_SHIFT = 12  # from here on, Stirling's series and its derivatives are exact to rounding
LEAST_GAMMA_ARGUMENT = -4.0  # below it the shift is too short, and the result is NaN
ERFCX_CENTRE = 3.75  # the argument that is mapped to the middle of its polynomial's range


def polynomial(coefficients: Sequence[float], x: Value) -> Value:
    """Horner's rule, from the highest power down."""
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _power_of_two(power: Value) -> Value:
    return ((power + 1023) << 52).reinterpreted(DOUBLE)


def exp(x: Value) -> Value:
    """2ᵏ·eʳ with |r| ≤ ln 2 / 2. The power is applied in two halves, so that neither overflows."""
    x = (x > 710.0).choose(710.0, x)
    x = (x < -746.0).choose(-746.0, x)
    shifted = x * (1 / math.log(2)) + ROUNDER
    k, power = shifted - ROUNDER, shifted.reinterpreted(INTEGER) - ROUNDER_BITS
    series = polynomial(EXP_SERIES, x - k * LN2_HIGH - k * LN2_LOW)
    half = power >> 1
    return series * _power_of_two(half) * _power_of_two(power - half)


def expm1(x: Value) -> Value:
    return (abs(x) < math.log(2) / 2).choose(x * polynomial(EXP_SERIES[:-1], x), exp(x) - 1)


def log_of_normal(x: Value) -> Value:
    """For x that is positive, finite and not subnormal: k·ln 2 + 2·atanh((m − 1) / (m + 1))."""
    bits = x.reinterpreted(INTEGER)
    power = (bits - ROOT_HALF_BITS) >> 52
    f = (bits - (power << 52)).reinterpreted(DOUBLE) - 1
    k, s = (power + ROUNDER_BITS).reinterpreted(DOUBLE) - ROUNDER, f / (2 + f)
    return k * LN2_HIGH + (f - s * (f - s * s * polynomial(ATANH_SERIES, s * s)) + k * LN2_LOW)


def _with_special_cases(logarithm: Value, x: Value) -> Value:
    logarithm = (x < math.inf).choose(logarithm, x)
    logarithm = x.compare("==", 0).choose(-math.inf, logarithm)
    return (x < 0).choose(math.nan, logarithm)


def log(x: Value) -> Value:
    subnormal = x < 2.0**-1022
    scaled = log_of_normal(subnormal.choose(x * 2.0**54, x))
    return _with_special_cases(scaled - subnormal.choose(54 * math.log(2), 0.0), x)


def log1p(x: Value) -> Value:
    """log(1 + x), corrected for what the sum rounds away."""
    rounded = 1 + x
    lost = x - (rounded - 1)
    return _with_special_cases(log_of_normal(rounded) + lost * (1 / rounded), rounded)


def power(base: Value, exponent: Value) -> Value:
    """A negative base has a power only if the exponent is a whole number."""
    size = exponent.compare("==", 0).choose(1.0, exp(exponent * log(abs(base))))
    whole, even = (each.compare("==", each.intrinsic("floor")) for each in (exponent, exponent / 2))
    return (base < 0).choose(whole.choose(even.choose(size, -size), math.nan), size)


def polygamma(order: int, x: Value) -> Value:
    """log|Γ(x)| for the order −1, the digamma function for 0, and its derivatives above that.

    Γ(x + 1) = x·Γ(x) takes a small argument up to where Stirling's series holds.
    """
    small = x < GAMMA_SHIFT
    y = small.choose(x + GAMMA_SHIFT, x)
    inverse = 1 / y
    coefficients = [
        number * math.factorial(k + order - 1) / math.factorial(k)
        for k, number in reversed(BERNOULLI_NUMBERS.items())
    ]
    series = polynomial(coefficients, inverse * inverse) * _integer_power(inverse, order + 2)
    passed = [x + step for step in range(GAMMA_SHIFT)]
    if order == -1:
        found = (y - 0.5) * log(y) - y + math.log(2 * math.pi) / 2 + series
        found = found - small.choose(log(abs(math.prod(passed[1:], start=x))), 0.0)
    else:
        leading = -log(y)
        if order > 0:
            leading = math.factorial(order - 1) * _integer_power(inverse, order)
        skipped = sum(_integer_power(1 / each, order + 1) for each in reversed(passed))
        rest = _integer_power(inverse, order + 1) / 2 + small.choose(skipped, 0.0)
        found = (leading + series + math.factorial(order) * rest) * (-1) ** (order + 1)
    return (x < LEAST_GAMMA_ARGUMENT).choose(math.nan, found)


def _integer_power(x: Value, exponent: int) -> Value:
    return math.prod([x] * (exponent - 1), start=x)


def erfcx(x: Value) -> Value:
    """exp(x²)·erfc(x) for x ≥ 0. Times 1 + 2x it is nearly constant in (x − c) / (x + c)."""
    t = 1 - 2 * ERFCX_CENTRE / (x + ERFCX_CENTRE)
    return polynomial(_erfcx_series(), t) / (1 + 2 * x)


@cache
def _erfcx_series() -> list[float]:
    def flattened(t: Any) -> Any:
        x = ERFCX_CENTRE * (1 + t) / (1 - t)
        return (1 + 2 * x) * scipy.special.erfcx(x)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(flattened, 22))[::-1].tolist()
