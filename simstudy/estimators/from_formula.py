"""An estimator that a config writes as a formula in the sample."""

import math
from collections.abc import Mapping
from typing import Any

from simstudy.errors import Invalid, shown
from simstudy.formula import Formula
from simstudy.model import Block, Cell, Estimate, Estimator, Theory
from simstudy.streams import Stream


def from_formula(
    cell: Cell, formula: Formula, targets: tuple[str, ...], constants: Mapping[str, float]
) -> Estimator:
    """A formula that cannot be evaluated in a cell, `x[5]` at n=3 say, fails there with why."""
    known = {**cell.variables, **constants}

    def fit(block: Block, rng: Stream) -> Estimate:
        try:
            return Estimate(evaluate(formula, known, block, len(targets)))
        except Invalid as error:
            return Estimate(math.nan, failures={str(error): True})

    constant = not formula.names & {"x", "y"}  # which a claim must tell from a rare event
    return Estimator(targets, fit, theory=lambda: Theory({"variance": 0} if constant else {}))


def evaluate(formula: Formula, known: Mapping[str, Any], block: Block, targets: int) -> Any:
    """The formula's value as rows × targets."""
    try:
        value = formula.batch(known, block.variables)
    except (TypeError, ValueError):
        raise Invalid("a formula needs data that are arrays of numbers, all of one size") from None
    if value[0].size != targets:
        raise Invalid(
            f"{shown(formula.text)} gives {value[0].size} numbers for a data set, and its target "
            f"needs {targets}; sum, mean or an index turns a sample into one"
        )
    return value.reshape(len(value), targets)
