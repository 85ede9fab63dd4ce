"""This package is the one small language of a config's formulas, claims and densities.

`syntax.py` parses a formula into a tree, and `checks.py` finds the mistakes in it. `evaluate.py`
computes its value with NumPy. A log-density is instead translated into a `Term` (`terms.py`), which
can be differentiated, rewritten and compiled.

A formula is never run as Python. It can reach the names that it is given, the functions in
`FUNCTIONS` and the distributions, and nothing else.
"""

from simstudy.formula.checks import takes_distribution
from simstudy.formula.evaluate import Formula
from simstudy.formula.functions import CONSTANTS, FUNCTIONS, TESTS
from simstudy.formula.syntax import (
    Call,
    Keyword,
    Name,
    Node,
    NumberLiteral,
    Operation,
    Slice,
    Subscript,
    parse,
    unparse,
    walk,
)

__all__ = [
    "CONSTANTS",
    "FUNCTIONS",
    "TESTS",
    "Call",
    "Formula",
    "Keyword",
    "Name",
    "Node",
    "NumberLiteral",
    "Operation",
    "Slice",
    "Subscript",
    "parse",
    "takes_distribution",
    "unparse",
    "walk",
]
