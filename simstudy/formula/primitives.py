"""These functions are computed from simpler ones, by the interpreter and the compiler alike.

Some are not in the formula language, and only come from `formula.rewriting` or from derivatives.
Each is written so that it does not overflow, and so that a function shares its work with its
derivatives.
"""

from collections.abc import Iterable

from simstudy.formula import syntax
from simstudy.formula.functions import CONSTANTS
from simstudy.formula.terms import Term, apply, number, rebuilt

_UPPER_TAIL = "(erfcx(abs(u) / sqrt(2)) * exp(-abs(u)^2 / 2) / 2)"

DEFINITIONS = {
    "log2": "log(u) / log(2)",
    "log10": "log(u) / log(10)",
    "logit": "log(u) - log1p(-u)",
    "expit": "where(u > 0, 1, exp(-abs(u))) * (1 / (1 + exp(-abs(u))))",
    "log1pexp": "where(u > 0, u, 0) + log1p(exp(-abs(u)))",
    # The second part puts back what is rounded away where 1 − exp(u) is close to 1.
    "log1mexp": "log(-expm1(u)) - where(u > -1, 0, exp(u) - (expm1(u) + 1))",
    "logaddexp": "where(u > v, u, v) + log1p(exp(-abs(u - v)))",
    "lgamma": "polygamma(-1, u)",
    "digamma": "polygamma(0, u)",
    "lbeta": "lgamma(u) + lgamma(v) - lgamma(u + v)",
    "normal_cdf": f"where(u < 0, {_UPPER_TAIL}, 1 - {_UPPER_TAIL})",
    "log_normal_cdf": (
        f"where(u < 0, log(erfcx(abs(u) / sqrt(2)) / 2) - abs(u)^2 / 2, log1p(-{_UPPER_TAIL}))"
    ),
    "inverse_mills": (  # the normal density over the normal distribution function
        f"where(u < 0, 2, exp(-abs(u)^2 / 2)) / sqrt(2 * pi)"
        f" / where(u < 0, erfcx(abs(u) / sqrt(2)), 1 - {_UPPER_TAIL})"
    ),
    "bessel_i": "scaled_bessel_i(u, v) * exp(abs(v))",
    "bessel_k": "scaled_bessel_k(u, v) * exp(-v)",
}


def expanded(rule: str, **arguments: Term) -> Term:
    """Return the term of one of this package's own rules, such as "1 / u", at `arguments`."""

    def build(node: syntax.Node) -> Term:
        if isinstance(node, syntax.NumberLiteral):
            return number(node.value)
        if isinstance(node, syntax.Name):
            return arguments.get(node.name) or number(CONSTANTS[node.name])
        assert isinstance(node, syntax.Call | syntax.Operation)
        op = node.function if isinstance(node, syntax.Call) else node.operator
        return apply(op, *map(build, node.args))

    return build(syntax.parse(rule))


def in_primitives(outputs: Iterable[Term]) -> list[Term]:
    """Return the terms with each function of `DEFINITIONS` replaced by its definition."""

    def build(op: str, *args: Term) -> Term:
        if op not in DEFINITIONS:
            return apply("*" if op == "scaled" else op, *args)
        stand_ins = {"u": _FIRST, "v": _SECOND}
        definition = expanded(DEFINITIONS[op], **stand_ins)
        return rebuilt([definition], build, {_FIRST: args[0], _SECOND: args[-1]})[0]

    return rebuilt(outputs, build)


_FIRST, _SECOND = apply("argument", number(0)), apply("argument", number(1))


def is_logarithm(term: Term) -> bool:
    """Return whether 0 times this term is 0 even where it is infinite, as in 0 · log 0."""
    if term.op == "total":
        term = term.args[0]
    return term.op in ("log", "log1p")
