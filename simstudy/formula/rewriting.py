"""A formula as it is printed is rewritten into one that neither overflows nor wastes work.

A textbook gives a density as a product of powers, which underflows in its tails. Its logarithm is
taken factor by factor here. That also lays bare the parts that depend on the data alone, such as
log x, which a fit then computes only once.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.formula.interpreter import interpret
from simstudy.formula.primitives import expanded
from simstudy.formula.ranges import NON_NEGATIVE, Ranges
from simstudy.formula.terms import (
    ONE,
    ZERO,
    Term,
    apply,
    column,
    make,
    number,
    other_argument,
    rebuilt,
)
from simstudy.formula.translation import Shapes, single_term, variables

# The logarithms of functions that overflow or underflow, of u or of an order u and an argument v.
LOGARITHMS = {
    "exp": "u",
    "gamma": "lgamma(u)",
    "expit": "-log1pexp(-u)",
    "cosh": "log1pexp(2 * u) - u - log(2)",
    "normal_cdf": "log_normal_cdf(u)",
    "erfc": "log_normal_cdf(-sqrt(2) * u) + log(2)",
    "bessel_i": "log(scaled_bessel_i(u, v)) + v",
    "bessel_k": "log(scaled_bessel_k(u, v)) - v",
}
ANGLE_SUMS = {
    ("cos", "+"): "cos(u) * cos(v) - sin(u) * sin(v)",
    ("cos", "-"): "cos(u) * cos(v) + sin(u) * sin(v)",
    ("sin", "+"): "sin(u) * cos(v) + cos(u) * sin(v)",
    ("sin", "-"): "sin(u) * cos(v) - cos(u) * sin(v)",
}
# For u ≥ v. At a large u, lgamma(u + v) − lgamma(u) would cancel, so Stirling's series gives it.
LOG_BETA = (
    "lgamma(v) - where(u < 1000, lgamma(u + v) - lgamma(u),"
    " (u - 1 / 2) * log1p(v / u) + v * log(u + v) - v - v / u / (u + v) / 12)"
)
LARGEST_MULTIPLIED_POWER = 8


def rewritten(term: Term, ranges: Ranges) -> Term:
    """Return a term that has the same value while its params and columns are within `ranges`."""
    return rebuilt([term], _Rewriter(ranges).apply)[0]


def function_of_x(text: str, params: Mapping[str, Any]) -> Callable[[ndarray], ndarray]:
    """Return a formula in `x` and these params as a function of an array, without overflow."""
    shapes = tuple((name, np.shape(value)) for name, value in params.items())
    entries = {
        leaf: np.float64(entry)
        for name, leaves in variables(shapes).items()
        for leaf, entry in zip(leaves.ravel(), np.ravel(params[name]), strict=True)
    }
    term = _in_x(text, shapes, frozenset(leaf for leaf, entry in entries.items() if entry >= 0))
    return lambda x: np.broadcast_to(interpret([term], entries | {column("x"): x})[0], np.shape(x))


@cache
def _in_x(text: str, shapes: Shapes, non_negative: frozenset[Term]) -> Term:
    term = single_term(text, variables(shapes) | {"x": column("x")})
    return rewritten(term, Ranges(dict.fromkeys(non_negative, NON_NEGATIVE)))


@cache
def _can_underflow(term: Term) -> bool:
    if term.op in ("*", "/", "+", "^", "sqrt"):
        return any(map(_can_underflow, term.args))
    return term.op in LOGARITHMS


class _Rewriter:
    """The rewriter builds each operation in its stable form, from arguments that already are."""

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges

    def apply(self, op: str, *args: Term) -> Term:
        a, b = args[0], args[-1]
        match op:
            case "log":
                return self.logarithm(a)
            case "log1p":
                return self.logarithm(apply("+", ONE, a))
            case "^":
                return self.power(a, b)
            case "lbeta":
                # One condition picks both, so that at a tie each is differentiated once.
                is_larger = apply(">=", a, b)
                larger, smaller = make("where", is_larger, a, b), make("where", is_larger, b, a)
                return expanded(LOG_BETA, u=larger, v=smaller)
            case "-" if a is ONE and b.op == "exp":
                return apply("neg", make("expm1", *b.args))
            case "-" if b is ONE and a.op == "exp":
                return make("expm1", *a.args)
            case "cos" | "sin" if (op, a.op) in ANGLE_SUMS and _is_shifted_data(a):
                return expanded(ANGLE_SUMS[op, a.op], u=a.args[0], v=a.args[1])
        return apply(op, *args)

    def power(self, base: Term, exponent: Term) -> Term:
        """Rewrite a^b as exp(b·log a), unless b may be a whole number and a negative."""
        if exponent.op == "number" and abs(exponent.label) <= LARGEST_MULTIPLIED_POWER:
            if exponent.label < 0:
                return apply("/", ONE, self.power(base, number(-exponent.label)))
            if exponent.label >= 2 and exponent.label % 1 == 0:
                half = self.power(base, number(exponent.label // 2))
                return apply("*", apply("*", half, half), base if exponent.label % 2 else ONE)
            if exponent.label in (0, 0.5, 1):
                return apply("^", base, exponent)
        fractional = exponent.op == "number" and exponent.label % 1 != 0
        if fractional or exponent.params or self.ranges.is_non_negative(base):
            return make("exp", apply("*", exponent, self.logarithm(base)))
        return apply("^", base, exponent)

    def logarithm(self, term: Term) -> Term:
        """Return log(term), taken factor by factor wherever the factors' signs allow."""
        if term is ONE:
            return ZERO
        if not term.args or not (term.params or _can_underflow(term)):
            return make("log", term)
        a, b = term.args[0], term.args[-1]
        non_negative = [self.ranges.is_non_negative(arg) for arg in term.args]
        match term.op:
            case "bessel_i" if not non_negative[1]:
                return make("log", term)
            case function if function in LOGARITHMS:
                return expanded(LOGARITHMS[function], u=a, v=b)
            case "sqrt":
                return apply("/", self.logarithm(a), number(2))
            case "*" if a is b:
                size = a if non_negative[0] else apply("abs", a)
                return apply("*", number(2), self.logarithm(size))
            case "*" | "/" if any(non_negative):
                sign = "+" if term.op == "*" else "-"
                return apply(sign, self.logarithm(a), self.logarithm(b))
            case "*" if number(-1) in term.args and other_argument(term, number(-1)).op == "expm1":
                return _log_of_one_minus_exp(*other_argument(term, number(-1)).args)
            case "expm1":
                return apply("+", a, _log_of_one_minus_exp(apply("neg", a)))
            case "+" if all(non_negative) and _can_underflow(term):
                if ONE in term.args:
                    return make("log1pexp", self.logarithm(other_argument(term, ONE)))
                return make("logaddexp", self.logarithm(a), self.logarithm(b))
            case "+" if ONE in term.args:
                return make("log1p", other_argument(term, ONE))
            case "-" if a is ONE and b.op == "normal_cdf":
                return expanded("log_normal_cdf(-u)", u=b.args[0])
            case "-" if a is ONE:
                return make("log1p", apply("neg", b))
            case "where":
                return apply("where", a, *map(self.logarithm, term.args[1:]))
        return make("log", term)


def _log_of_one_minus_exp(u: Term) -> Term:
    """Return log(1 − exp(u)).

    If u is −exp(v), as in the Weibull's distribution function, this is v where exp(v) underflows.
    """
    if (size := apply("neg", u)).op == "exp":
        return expanded("where(v < -40, v, log1mexp(u))", u=u, v=size.args[0])
    return make("log1mexp", u)


def _is_shifted_data(term: Term) -> bool:
    """Return whether one argument depends on the data alone, and the other on the params alone."""
    kinds = {(arg.varies, bool(arg.params)) for arg in term.args}
    return kinds == {(True, False), (False, True)}
