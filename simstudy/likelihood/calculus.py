"""Exact derivatives of terms, and their sums over the observations."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement

from simstudy.likelihood.terms import (
    MINUS_ONE,
    ONE,
    ZERO,
    Term,
    X,
    apply,
    make,
    number,
    ordered,
    single,
)

# The slope of f(u), where f stands for its value.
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
    "erf": "2 / sqrt(pi) * exp(-u^2)",
    "erfc": "-2 / sqrt(pi) * exp(-u^2)",
    "expit": "f * expit(-u)",
    "logit": "1 / (u * (1 - u))",
    "normal_cdf": "exp(-u^2 / 2) / sqrt(2 * pi)",
    "normal_quantile": "sqrt(2 * pi) * exp(f^2 / 2)",
}
STEPS = {"sign", "floor", "ceil", "round", "==", "!=", "<", "<=", ">", ">=", "and", "or", "not"}
KINKS = STEPS | {"abs", "minimum", "maximum"}


def _split(term: Term) -> tuple[Term, Term]:
    """A factor that all observations share, and the rest."""
    if term.op == "scaled":
        return term.args[0], term.args[1]
    return (ONE, term) if term.varies else (term, ONE)


def times(a: Term, b: Term) -> Term:
    """A product with its shared factors kept outside, where they cost nothing per observation."""
    if ZERO in (a, b):
        return ZERO
    factor, rest = (apply("*", *pair) for pair in zip(_split(a), _split(b), strict=True))
    return apply("*", factor, rest) if ONE in (factor, rest) else make("scaled", factor, rest)


def plus(a: Term, b: Term) -> Term:
    (one, rest), (other, same) = _split(a), _split(b)
    return times(apply("+", one, other), rest) if rest is same else apply("+", a, b)


def derivative(term: Term, name: str) -> Term:
    slopes: dict[Term, Term] = {}
    for each in ordered([term], lambda below: name not in below.inputs):
        if name not in each.inputs or each.op in STEPS:
            slopes[each] = ZERO
        else:
            slopes[each] = _chain(each, *[slopes[arg] for arg in each.args]) if each.args else ONE
    return slopes[term]


@cache
def _chain(term: Term, *slopes: Term) -> Term:
    """A term's derivative from those of its arguments."""
    if all(slope is ZERO for slope in slopes):
        return ZERO
    a, b = term.args[0], term.args[-1]
    match term.op:
        case "total":
            return total(slopes[0])
        case "where" | "pick":
            steady = all(slope is ZERO for slope in slopes[1:])
            return ZERO if steady else make(term.op, a, *slopes[1:])
        case "minimum" | "maximum":
            return make("where", make("<=" if term.op == "minimum" else ">=", a, b), *slopes)
        case "+" | "-":
            partials = [ONE, ONE if term.op == "+" else MINUS_ONE]
        case "*" | "scaled":
            partials = [b, a]
        case "/":
            partials = [apply("/", ONE, b), times(times(MINUS_ONE, term), apply("/", ONE, b))]
        case "^":
            lower = apply("^", a, apply("-", b, ONE))
            partials = [times(b, lower), times(term, apply("log", a))]
        case "lbeta":
            both = make("digamma", apply("+", a, b))
            partials = [apply("-", make("digamma", arg), both) for arg in (a, b)]
        case "digamma":
            partials = [make("zeta", number(2), a)]
        case "zeta":
            partials = [ZERO, times(number(-a.label), make("zeta", number(a.label + 1), b))]
        case function:
            partials = [single(SLOPES[function], {"u": a, "f": term})]
    return reduce(plus, map(times, partials, slopes))


def derivatives(term: Term, names: Sequence[str], order: int) -> dict[tuple[int, ...], Term]:
    """All up to that order, by the positions in `names` that each is taken by, in rising order."""
    found: dict[tuple[int, ...], Term] = {(): term}
    for count in range(1, order + 1):
        for by in combinations_with_replacement(range(len(names)), count):
            found[by] = derivative(found[by[:-1]], names[by[-1]])
    return found


def summands(term: Term) -> list[tuple[Term, Term]]:
    """Pairs (c, t) with term = Σ c·t, where c is the same for all observations.

    `x − mu` stays whole, since its two sums would cancel for data far from 0.
    """
    found, waiting = [], [(ONE, term)]
    while waiting:
        factor, each = waiting.pop()
        steady = [arg for arg in each.args if not arg.varies]
        if not each.varies and each.op not in ("+", "-"):
            found.append((apply("*", factor, each), ONE))
        elif each.op in ("+", "-") and not (X in each.args and steady):
            signed = factor if each.op == "+" else apply("neg", factor)
            waiting += [(factor, each.args[0]), (signed, each.args[1])]
        elif each.op in ("*", "scaled") and steady:
            waiting.append((apply("*", factor, steady[0]), each.args[each.args[0] is steady[0]]))
        elif each.op == "/" and not each.args[1].varies:
            waiting.append((apply("/", factor, each.args[1]), each.args[0]))
        else:
            found.append((factor, each))
    return found


def totals(term: Term) -> list[Term]:
    """The parts of a term's sum over the observations. This finds any sufficient statistics."""
    return [apply("*", factor, make("total", rest)) for factor, rest in summands(term)]


def total(term: Term) -> Term:
    return added(totals(term))


def added(terms: Iterable[Term]) -> Term:
    return reduce(lambda a, b: apply("+", a, b), terms, ZERO)
