"""This module differentiates terms exactly, and sums them over the observations."""

from collections.abc import Sequence
from functools import cache, partial, reduce
from itertools import combinations_with_replacement

from simstudy.formula.primitives import expanded, is_logarithm
from simstudy.formula.terms import (
    MINUS_ONE,
    ONE,
    ZERO,
    Term,
    added,
    apply,
    make,
    number,
    ordered,
    other_argument,
    param,
)

# The derivative of f(u), where f stands for its value.
SLOPES = {
    "abs": "sign(u)",
    "sqrt": "0.5 / f",
    "exp": "f",
    "expm1": "exp(u)",
    "log": "1 / u",
    "log1p": "1 / (1 + u)",
    "log2": "1 / u / log(2)",
    "log10": "1 / u / log(10)",
    "sin": "cos(u)",
    "cos": "-sin(u)",
    "tan": "1 + f^2",
    "asin": "1 / sqrt(1 - u^2)",
    "acos": "-1 / sqrt(1 - u^2)",
    "atan": "1 / (1 + u^2)",
    "sinh": "cosh(u)",
    "cosh": "sinh(u)",
    "tanh": "1 - f^2",
    "asinh": "1 / sqrt(u^2 + 1)",
    "acosh": "1 / sqrt(u^2 - 1)",
    "atanh": "1 / (1 - u^2)",
    "lgamma": "digamma(u)",
    "gamma": "f * digamma(u)",
    "digamma": "polygamma(1, u)",
    "erf": "2 / sqrt(pi) * exp(-u^2)",
    "erfc": "-2 / sqrt(pi) * exp(-u^2)",
    "expit": "f * expit(-u)",
    "logit": "1 / (u * (1 - u))",
    "normal_cdf": "exp(-u^2 / 2) / sqrt(2 * pi)",
    "normal_quantile": "sqrt(2 * pi) * exp(f^2 / 2)",
    "log1pexp": "expit(u)",
    "log1mexp": "exp(u) / expm1(u)",
    "log_normal_cdf": "inverse_mills(u)",
    "inverse_mills": "-f * (u + f)",
}
# The derivatives of f(u, v) by u and by v. An order, which comes first, is never differentiated.
PARTIAL_SLOPES = {
    "^": ("v * u^(v - 1)", "f * log(u)"),
    "lbeta": ("digamma(u) - digamma(u + v)", "digamma(v) - digamma(u + v)"),
    "logaddexp": ("expit(u - v)", "expit(-(u - v))"),
    "polygamma": ("0", "polygamma(u + 1, v)"),
    "bessel_i": ("0", "(bessel_i(u - 1, v) + bessel_i(u + 1, v)) / 2"),
    "bessel_k": ("0", "-(bessel_k(u - 1, v) + bessel_k(u + 1, v)) / 2"),
    "scaled_bessel_i": ("0", "scaled_bessel_i(u - 1, v) - (u / v + 1) * f"),
    "scaled_bessel_k": ("0", "(1 - u / v) * f - scaled_bessel_k(u - 1, v)"),
}
# The derivatives of f(u, v) or f(u, v, w) by each argument. Those by a shape have no closed form,
# so they are central differences, which are good to eight digits and need double precision.
_BY_SHAPE = "({0}(u * 1.0001, v) - {0}(u * 0.9999, v)) / (0.0002 * u)"
_GAMMA_DENSITY = "exp((u - 1) * log(v) - v - lgamma(u))"
INCOMPLETE_INTEGRALS = {
    "gamma_cdf": (_BY_SHAPE.format("gamma_cdf"), _GAMMA_DENSITY),
    "gamma_survival": (_BY_SHAPE.format("gamma_survival"), f"-{_GAMMA_DENSITY}"),
    "beta_cdf": (
        "(beta_cdf(u * 1.0001, v, w) - beta_cdf(u * 0.9999, v, w)) / (0.0002 * u)",
        "(beta_cdf(u, v * 1.0001, w) - beta_cdf(u, v * 0.9999, w)) / (0.0002 * v)",
        "exp((u - 1) * log(w) + (v - 1) * log1p(-w) - lbeta(u, v))",
    ),
}
COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
STEPS = COMPARISONS | {"sign", "floor", "ceil", "round", "and", "or", "not"}
KINKS = STEPS | {"abs", "minimum", "maximum"}
"""These operations have no derivative at some points."""


@cache
def _split(term: Term) -> tuple[Term, Term]:
    """Split a term into a factor that all observations share, and the rest."""
    if not term.varies:
        return term, ONE
    if term.op in ("*", "scaled") and (shared := [arg for arg in term.args if not arg.varies]):
        factor, rest = _split(other_argument(term, shared[0]))
        return apply("*", shared[0], factor), rest
    if term.op == "/" and not term.args[1].varies:
        factor, rest = _split(term.args[0])
        return apply("/", factor, term.args[1]), rest
    return ONE, term


def times(a: Term, b: Term) -> Term:
    """Return a product whose shared factors stay outside, and so cost nothing per observation."""
    if ZERO in (a, b):
        return ZERO
    factor, rest = (apply("*", *pair) for pair in zip(_split(a), _split(b), strict=True))
    return apply("*", factor, rest) if ONE in (factor, rest) else make("scaled", factor, rest)


def plus(a: Term, b: Term) -> Term:
    """Return a sum, as one product if the two terms differ only in their shared factors."""
    (one, rest), (other, same) = _split(a), _split(b)
    return times(apply("+", one, other), rest) if rest is same else apply("+", a, b)


def derivative(term: Term, by: Term) -> Term:
    """Return the derivative by a param, or by any other term as if that were a variable."""

    def unaffected(each: Term) -> bool:
        return not by.params <= each.params or (by.op == "column" and not each.varies)

    slopes = {by: ONE}
    for each in ordered([term], lambda below: below is by or unaffected(below)):
        if each is by:
            continue
        if unaffected(each) or not each.args or each.op in STEPS:
            slopes[each] = ZERO
        else:
            slopes[each] = _chain_rule(each, *[slopes[arg] for arg in each.args])
    return slopes[term]


@cache
def _chain_rule(term: Term, *slopes: Term) -> Term:
    """Return a term's derivative, given the derivatives of its arguments."""
    if all(slope is ZERO for slope in slopes):
        return ZERO
    a, b = term.args[0], term.args[-1]
    match term.op:
        case "total":
            return total(slopes[0])
        case "where" | "pick":
            constant = all(slope is ZERO for slope in slopes[1:])
            return ZERO if constant else make(term.op, a, *slopes[1:])
        case "minimum" | "maximum":
            return make("where", make("<=" if term.op == "minimum" else ">=", a, b), *slopes)
        case "+" | "-":
            partials = [ONE, ONE if term.op == "+" else MINUS_ONE]
        case "*" | "scaled":
            partials = [b, a]
        case "/":
            reciprocal = apply("/", ONE, b)
            partials = [reciprocal, times(times(MINUS_ONE, term), reciprocal)]
        case "scaled_bessel_i" | "scaled_bessel_k" if a is ZERO:  # the orders −1 and 1 are alike
            sign = number(1 if term.op == "scaled_bessel_i" else -1)
            partials = [ZERO, apply("*", sign, apply("-", make(term.op, ONE, b), term))]
        case function if function in INCOMPLETE_INTEGRALS:
            arguments = dict(zip("uvw", term.args, strict=False))
            partials = [expanded(each, **arguments) for each in INCOMPLETE_INTEGRALS[function]]
        case function if function in PARTIAL_SLOPES:
            partials = [expanded(each, u=a, v=b, f=term) for each in PARTIAL_SLOPES[function]]
        case function:
            partials = [expanded(SLOPES[function], u=a, f=term)]
    return reduce(plus, map(times, partials, slopes))


def derivatives(term: Term, names: Sequence[str], order: int) -> dict[tuple[int, ...], Term]:
    """Return the term and all its derivatives up to `order`.

    Each key has the positions in `names` of the params that it is taken by, in rising order.
    """
    found: dict[tuple[int, ...], Term] = {(): term}
    for count in range(1, order + 1):
        for by in combinations_with_replacement(range(len(names)), count):
            found[by] = derivative(found[by[:-1]], param(names[by[-1]]))
    return found


def summands(term: Term) -> list[tuple[Term, Term]]:
    """Return pairs (c, t) with term = Σ c·t, where c is the same for all observations.

    `x − mu` stays whole, since its two sums would cancel for data far from 0.
    """
    found, waiting = [], [(ONE, term)]
    while waiting:
        factor, each = waiting.pop()
        ops = {arg.op if arg.varies else "shared" for arg in each.args}
        if each.op in ("+", "-") and ops != {"column", "shared"}:
            signed = factor if each.op == "+" else apply("neg", factor)
            waiting += [(factor, each.args[0]), (signed, each.args[1])]
            continue
        shared, rest = _split(each)
        if rest in (each, ONE):
            found.append((apply("*", factor, shared), rest))
        else:
            waiting.append((apply("*", factor, shared), rest))
    return found


def totals(term: Term) -> list[Term]:
    """Return the parts of a term's sum over the observations.

    This finds any sufficient statistics.
    """
    return [apply("*", factor, make("total", _regrouped(rest))) for factor, rest in summands(term)]


def _regrouped(term: Term) -> Term:
    """Return a product with its factors in a fixed order, the costliest first.

    It is then summed only once however the product rule arrived at it, and other products can share
    its first factors. A product with a logarithm stays as it is, since 0 · log 0 is 0 only for the
    two together.
    """
    factors, waiting = [], [term]
    while waiting:
        each = waiting.pop()
        if each.op == "*" and each.varies and not any(map(is_logarithm, each.args)):
            waiting += each.args
        else:
            factors.append(each)
    factors.sort(key=lambda each: (-len(ordered([each])), each.digest))
    return reduce(partial(apply, "*"), factors)


def total(term: Term) -> Term:
    """Return a term's sum over the observations."""
    return added(totals(term))
