"""This module names what stands in a formula for the terms that were taken out of it.

A simulated term, such as `bias(mle)`, leaves `#0`, `#1` and so on. A known one leaves `$0` etc.
"""

from simstudy.formula import Formula

SIMULATED, KNOWN = "#", "$"


def has_simulated_term(formula: Formula) -> bool:
    return any(name.startswith(SIMULATED) for name in formula.names)


def is_first_term(formula: Formula) -> bool:
    """Return whether a formula is its first simulated term, and nothing more."""
    return formula.text == f"`{SIMULATED}0`"
