"""The one small language of formulas, claims, conditions and densities.

A formula is parsed into a tree and walked. It can reach the names that it is given and the
functions in `FUNCTIONS`, and nothing else.
"""

from simstudy.formula.evaluate import CONSTANTS, FUNCTIONS, TESTS, Formula
from simstudy.formula.syntax import Call, Index, Name, Node, Number, Operation, Slice, parse, walk

__all__ = [
    "CONSTANTS",
    "FUNCTIONS",
    "TESTS",
    "Call",
    "Formula",
    "Index",
    "Name",
    "Node",
    "Number",
    "Operation",
    "Slice",
    "parse",
    "walk",
]
