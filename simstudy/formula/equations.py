"""This module solves an equation for an unknown that occurs in it once.

It undoes the left side's outermost operation on both sides, until only the unknown is left.
"""

from simstudy.formula.derivatives import derivative
from simstudy.formula.primitives import expanded
from simstudy.formula.ranges import Ranges
from simstudy.formula.terms import ZERO, Term, apply, ordered, substituted

# These give the argument of a function, from its value u.
INVERSES = {"exp": "log(u)", "log": "exp(u)", "log1p": "expm1(u)", "expm1": "log1p(u)"}
INVERSES |= {"sqrt": "u^2", "expit": "logit(u)", "normal_cdf": "normal_quantile(u)"}
# These give an operation's first and its second argument, from its value u and the other one, v.
BINARY_INVERSES = {
    "+": ("u - v", "u - v"),
    "-": ("u + v", "v - u"),
    "*": ("u / v", "u / v"),
    "/": ("u * v", "v / u"),
}


class AnySign(Ranges):
    """These ranges let `solved` undo any product, where the solution need not be continuous."""

    def has_one_sign(self, term: Term) -> bool:
        return True


def solved(left: Term, right: Term, unknown: Term, ranges: Ranges) -> Term | None:
    """Return the solution of left == right for `unknown`, or None if `left` cannot be undone.

    A product is undone only if its other factor keeps one sign, so that the solution is continuous.
    """
    while left is not unknown:
        with_unknown = [at for at, arg in enumerate(left.args) if unknown in ordered([arg])]
        if left.op == "*" and left.args[0] is left.args[1] and ranges.is_non_negative(left.args[0]):
            left, right = left.args[0], apply("sqrt", right)
        elif len(with_unknown) != 1:
            return None
        elif left.op in INVERSES:
            left, right = left.args[0], expanded(INVERSES[left.op], u=right)
        elif left.op in BINARY_INVERSES:
            (at,), other = with_unknown, left.args[1 - with_unknown[0]]
            if left.op in "*/" and right is ZERO and not (left.op == "/" and at == 1):
                left = left.args[at]  # a product is 0 where its factor or its numerator is
                continue
            if left.op in "*/" and not ranges.has_one_sign(other):
                return None
            left, right = left.args[at], expanded(BINARY_INVERSES[left.op][at], u=right, v=other)
        else:
            return None
    return right


def solved_if_linear(left: Term, right: Term, unknown: Term, ranges: Ranges) -> Term | None:
    """Return the solution of left == right, where `unknown` may occur in `left` more than once.

    Returns None unless `left` is linear in it, with a slope that keeps one sign.
    """
    own = [term for term in ordered([left]) if unknown.label in term.params and term is not unknown]
    if not all(term.op in ("+", "-", "*", "/", "neg") for term in own):
        return None
    slope = derivative(left, unknown)
    if slope is ZERO or unknown.label in slope.params or not ranges.has_one_sign(slope):
        return None
    return apply("/", apply("-", right, substituted(left, {unknown: ZERO})), slope)
