"""Interval arithmetic gives the least and the greatest value that a term can have."""

import math
from collections.abc import Mapping

from simstudy.formula.terms import Term, ordered

Range = tuple[float, float]
"""A range is the least and the greatest value of a number. Either may be infinite."""

EVERYTHING: Range = (-math.inf, math.inf)
NON_NEGATIVE: Range = (0.0, math.inf)
# These functions have the same range whatever their arguments are.
_OF_FUNCTIONS = {
    **dict.fromkeys(("abs", "sqrt", "erfc", "log1pexp", "bessel_k"), NON_NEGATIVE),
    **dict.fromkeys(("expit", "normal_cdf", "and", "or", "not"), (0.0, 1.0)),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), (0.0, 1.0)),
    **dict.fromkeys(("sin", "cos", "tanh", "erf", "sign"), (-1.0, 1.0)),
    **dict.fromkeys(("gamma_cdf", "gamma_survival", "beta_cdf"), (0.0, 1.0)),
    "cosh": (1.0, math.inf),
}
# Each of these functions rises, and is 0 at this argument, so that gives its sign.
_ROOTS = {"log": 1.0, "log1p": 0.0, "expm1": 0.0, "sinh": 0.0, "asinh": 0.0, "atan": 0.0}


class Ranges:
    """`ranges[term]` is a range that holds all of its values that are numbers.

    `of_leaves` has the ranges of the params and columns that are bounded.
    """

    def __init__(self, of_leaves: Mapping[Term, Range]) -> None:
        self.known = dict(of_leaves)

    def __getitem__(self, term: Term) -> Range:
        for each in ordered([term], self.known.__contains__):
            if each not in self.known:
                self.known[each] = _range(each, [self.known[arg] for arg in each.args])
        return self.known[term]

    def is_non_negative(self, term: Term) -> bool:
        return self[term][0] >= 0

    def has_one_sign(self, term: Term) -> bool:
        low, high = self[term]
        return low >= 0 or high <= 0


def _range(term: Term, args: list[Range]) -> Range:
    """Return a term's range, given those of its arguments: [a, b] first and [c, d] last.

    "scaled" is a product, and "pick" chooses among its other arguments by its first.
    """
    if not args:
        return (term.label, term.label) if term.op == "number" else EVERYTHING
    (a, b), (c, d) = args[0], args[-1]
    match term.op:
        case "+":
            return a + c, b + d
        case "-":
            return a - d, b - c
        case "*" if term.args[0] is term.args[1]:
            return 0.0, max(a * a, b * b)
        case "*" | "scaled":
            return _product(args[0], args[1])
        case "/" if c >= 0 or d <= 0:
            return _product(args[0], (1 / d if d else -math.inf, 1 / c if c else math.inf))
        case "exp":
            return (1.0 if a >= 0 else 0.0), (1.0 if b <= 0 else math.inf)
        case "^" if a >= 0 or (c == d and c % 2 != 1):
            return NON_NEGATIVE
        case "gamma" | "bessel_i" if c >= 0:
            return NON_NEGATIVE
        case "where" | "pick":
            return min(low for low, _ in args[1:]), max(high for _, high in args[1:])
        case function if function in _ROOTS:
            root = _ROOTS[function]
            return (0.0 if a >= root else -math.inf), (0.0 if b <= root else math.inf)
    return _OF_FUNCTIONS.get(term.op, EVERYTHING)


def _product(first: Range, second: Range) -> Range:
    """Return the range of a product, in which 0 × ∞ counts as 0."""
    corners = [x * y if x and y else 0.0 for x in first for y in second]
    return min(corners), max(corners)
