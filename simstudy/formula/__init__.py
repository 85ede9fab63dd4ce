"""The one small language of formulas, claims, conditions and densities.

A formula is parsed into a tree and walked. It can reach the names that it is given, the functions
in `FUNCTIONS` and the distributions, and nothing else.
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
