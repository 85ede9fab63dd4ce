"""exp, log and the gamma and error functions are written here as arithmetic for vector lanes.

The C library's versions take one number at a time, at several times the cost. These exp and log
are within two units in the last place, and treat zero, infinity and NaN as NumPy does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy
from llvmlite import ir

from simstudy.kernels.llvm import DOUBLE, INTEGER, SINGLE, Value

BERNOULLI_NUMBERS = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
BERNOULLI_NUMBERS |= {14: 7 / 6, 16: -3617 / 510}
GAMMA_SHIFT = 12  # from here on, Stirling's series and its derivatives are exact to rounding
LEAST_GAMMA_ARGUMENT = -4.0  # below it the shift is too short, and the result is NaN
ERFCX_CENTRE = 3.75  # the argument that is mapped to the middle of its polynomial's range


@dataclass(frozen=True)
class FloatFormat:
    """A format gives the layout of one kind of float, and exp's and log's constants for it."""

    integer: ir.IntType
    mantissa_bits: int
    bias: int
    exp_range: tuple[float, float]
    """Beyond these arguments, exp is 0 or infinite."""
    ln2_high: float
    """These are the first digits of ln 2, few enough for their multiples to be exact."""
    ln2_low: float
    expm1_series: tuple[float, ...]
    atanh_series: tuple[float, ...]

    @property
    def rounder(self) -> float:
        """Return the number that, added to a float, leaves the nearest integer in the low bits."""
        return 1.5 * 2.0**self.mantissa_bits

    def bits(self, number: float) -> int:
        size = self.integer.width // 8
        return int(np.array(number, f"f{size}").view(f"i{size}"))


FORMATS = {
    DOUBLE: FloatFormat(
        integer=INTEGER,
        mantissa_bits=52,
        bias=1023,
        exp_range=(-746.0, 710.0),
        ln2_high=float.fromhex("0x1.62e42feep-1"),
        ln2_low=1.9082149292705877e-10,
        expm1_series=tuple(1 / math.factorial(k) for k in range(13, 0, -1)),
        atanh_series=tuple(2 / k for k in range(21, 1, -2)),
    ),
    SINGLE: FloatFormat(
        integer=ir.IntType(32),
        mantissa_bits=23,
        bias=127,
        exp_range=(-105.0, 89.0),
        ln2_high=0.693359375,
        ln2_low=math.log(2) - 0.693359375,
        expm1_series=tuple(1 / math.factorial(k) for k in range(6, 0, -1)),
        atanh_series=tuple(2 / k for k in range(7, 1, -2)),
    ),
}


def polynomial(coefficients: Sequence[float], x: Value) -> Value:
    """Evaluate the polynomial with these coefficients, from the highest power down.

    Horner's rule would wait for each product in turn. Estrin's pairs the terms, so that a
    processor works on several at once. The last two steps are Horner's, which rounds less.
    """
    *higher, linear, constant = map(x.like, coefficients)
    terms, power = higher[::-1], x
    while len(terms) > 1:
        pairs = [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], power * power
    return (terms[0] * x + linear) * x + constant


def _exp_parts(x: Value) -> tuple[Value, Value, Value]:
    """Return eʳ − 1 and two halves of 2ᵏ, where x = k·ln 2 + r. Neither half overflows."""
    floats = FORMATS[x.kind]
    least, largest = floats.exp_range
    x = (x > largest).choose(largest, x)
    x = (x < least).choose(least, x)
    rounder = floats.rounder + 2 * floats.bias
    shifted = x * (1 / math.log(2)) + rounder
    k, exponents = shifted - rounder, shifted.reinterpreted(floats.integer)
    r = x - k * floats.ln2_high - k * floats.ln2_low
    first = (exponents >> 1) << floats.mantissa_bits
    second = (exponents << floats.mantissa_bits) - first
    series = r * polynomial(floats.expm1_series, r)
    return series, first.reinterpreted(x.kind), second.reinterpreted(x.kind)


def exp(x: Value) -> Value:
    series, first, second = _exp_parts(x)
    return (series * first + first) * second


def expm1(x: Value) -> Value:
    """Return eˣ − 1. LLVM computes the parts only once, for this and an `exp` of the same x."""
    return (abs(x) < 0.34).choose(_exp_parts(x)[0], exp(x) - 1)  # k is 0 up to ln 2 / 2


def log_of_normal(x: Value) -> Value:
    """Return log x, for x that is positive, finite and not subnormal.

    It is k·ln 2 + 2·atanh((m − 1) / (m + 1)), where x = 2ᵏ·m and m is between √½ and √2.
    """
    floats = FORMATS[x.kind]
    root_half = floats.bits(math.sqrt(0.5))
    bits = x.reinterpreted(floats.integer) + (floats.bits(1.0) - root_half)
    exponent = (bits >> floats.mantissa_bits) | floats.bits(floats.rounder)
    k = exponent.reinterpreted(x.kind) - (floats.rounder + floats.bias)
    f = ((bits & (2**floats.mantissa_bits - 1)) + root_half).reinterpreted(x.kind) - 1
    s = f / (2 + f)
    series = s * s * polynomial(floats.atanh_series, s * s)
    return k * floats.ln2_high + (f - s * (f - series) + k * floats.ln2_low)


def _with_special_cases(logarithm: Value, x: Value) -> Value:
    logarithm = (x < math.inf).choose(logarithm, x)
    logarithm = x.compare("==", 0).choose(-math.inf, logarithm)
    return (x < 0).choose(math.nan, logarithm)


def log(x: Value) -> Value:
    subnormal = x < 2.0 ** (1 - FORMATS[x.kind].bias)
    scaled = log_of_normal(subnormal.choose(x * 2.0**54, x))
    return _with_special_cases(scaled - subnormal.choose(54 * math.log(2), 0.0), x)


def log1p(x: Value) -> Value:
    """Return log(1 + x), corrected for what the sum rounds away."""
    rounded = 1 + x
    lost = x - (rounded - 1)
    return _with_special_cases(log_of_normal(rounded) + lost * (1 / rounded), rounded)


def power(base: Value, exponent: Value) -> Value:
    """Return base^exponent. A negative base has a power only if the exponent is a whole number."""
    size = exponent.compare("==", 0).choose(1.0, exp(exponent * log(abs(base))))
    whole, even = (each.compare("==", each.intrinsic("floor")) for each in (exponent, exponent / 2))
    return (base < 0).choose(whole.choose(even.choose(size, -size), math.nan), size)


def polygamma(order: int, x: Value) -> Value:
    """Return log|Γ(x)| for the order −1, digamma for 0, and its derivatives above that.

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
    """Return exp(x²)·erfc(x) for x ≥ 0. Times 1 + 2x it is nearly constant in (x − c) / (x + c)."""
    t = 1 - 2 * ERFCX_CENTRE / (x + ERFCX_CENTRE)
    return polynomial(_erfcx_series(), t) / (1 + 2 * x)


@cache
def _erfcx_series() -> list[float]:
    def flattened(t: Any) -> Any:
        x = ERFCX_CENTRE * (1 + t) / (1 - t)
        return (1 + 2 * x) * scipy.special.erfcx(x)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(flattened, 22))[::-1].tolist()
