"""Solving an equation between terms for an unknown that occurs in it once."""

from simstudy.formula.primitives import expanded
from simstudy.formula.ranges import Ranges
from simstudy.formula.terms import ZERO, Term, apply, ordered

# The argument of a function, given its value u.
INVERSES = {"exp": "log(u)", "log": "exp(u)", "log1p": "expm1(u)", "expm1": "log1p(u)"}
INVERSES |= {"sqrt": "u^2", "expit": "logit(u)", "normal_cdf": "normal_quantile(u)"}
# The first and the second argument of an operation, given its value u and the other argument v.
BINARY_INVERSES = {
    "+": ("u - v", "u - v"),
    "-": ("u + v", "v - u"),
    "*": ("u / v", "u / v"),
    "/": ("u * v", "v / u"),
}


class AnySign(Ranges):
    """These ranges let `solved` undo any product, for a solution that need not be continuous."""

    def has_one_sign(self, term: Term) -> bool:
        return True


def solved(left: Term, right: Term, unknown: Term, ranges: Ranges) -> Term | None:
    """Solve left == right for `unknown`. Return None if a step of `left` cannot be undone.

    A product is undone only if its other factor keeps one sign, so that the solution is continuous.
    """
    while left is not unknown:
        holders = [at for at, arg in enumerate(left.args) if unknown in ordered([arg])]
        if left.op == "*" and left.args[0] is left.args[1] and ranges.is_non_negative(left.args[0]):
            left, right = left.args[0], apply("sqrt", right)
        elif len(holders) != 1:
            return None
        elif left.op in INVERSES:
            left, right = left.args[0], expanded(INVERSES[left.op], u=right)
        elif left.op in BINARY_INVERSES:
            (at,), other = holders, left.args[1 - holders[0]]
            if left.op in "*/" and right is ZERO and not (left.op == "/" and at == 1):
                left = left.args[at]
                continue
            if left.op in "*/" and not ranges.has_one_sign(other):
                return None
            left, right = left.args[at], expanded(BINARY_INVERSES[left.op][at], u=right, v=other)
        else:
            return None
    return right
