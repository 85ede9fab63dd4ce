"""A `Measured` is the result of evaluating one measure of one series."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

from simstudy.analysis.quantities import Quantity, t_quantile

Z = 1.959963984540054
"""The summary's `lower` and `upper` are 95% Monte Carlo limits, whatever the config's `level`."""

FEWEST = 100
"""With fewer replications than this, no mean decides a claim."""
FEWEST_FOR_LIMITS = 30
"""With fewer replications than this, an mcse is too rough to give limits."""
SLIGHT_SKEWNESS = 0.05
"""Up to this skewness of a value over runs, its 95% limits are symmetric."""


class Flag(StrEnum):
    """A flag says why a row's value and mcse cannot be trusted, in the summary's column `flag`."""

    NONE = ""
    HEAVY_TAILS = "heavy_tails"
    AGAINST_THEORY = "against_theory"
    UNRELIABLE = "unreliable"


Slack = Callable[[float, int], tuple[float, float]]
"""This function gives how much further than z·mcse the true value may lie, below and above.

It takes a normal quantile z, and the number of failed replications to allow for.
"""


def _no_slack(z: float, failed: int) -> tuple[float, float]:
    return 0.0, 0.0


@dataclass(slots=True)
class Measured:
    """This holds a measure's value and error, with the 95% limits and note for the summary."""

    quantity: Quantity
    lower: float = math.nan
    upper: float = math.nan
    note: str = ""
    flag: Flag = Flag.NONE
    slack: Slack = _no_slack
    theory: float = math.nan
    theory_kind: str = ""
    representable: bool = True

    def at(self, z: float, failed: int = 0) -> Quantity:
        """Return the quantity with its interval at z, widened for `failed` replications."""
        found = replace(self.quantity, failed=failed)
        found.below, found.above = self.slack(z, 0)
        if failed:
            below, above = self.slack(z, failed)
            found.selection = max(below - found.below, 0), max(above - found.above, 0)
            found.below, found.above = below, above
        return found

    def add_note(self, note: str) -> None:
        if note:
            self.note = f"{self.note}; {note}" if self.note else note

    def distrust(self, flag: Flag, note: str, unreliable_reason: str) -> None:
        """Blank the limits, put `note` first, and keep the value from deciding any claim."""
        self.flag, self.lower, self.upper = flag, math.nan, math.nan
        self.note = "; ".join(filter(None, (note, self.note)))
        self.quantity.unreliable_reason, self.quantity.fewest = unreliable_reason, 0


def blank(note: str, unreliable_reason: str, used: int = 0) -> Measured:
    """Return the result of a measure that has no value."""
    return Measured(
        Quantity(mcse=math.nan, used=used, unreliable_reason=unreliable_reason), note=note
    )


def with_limits(quantity: Quantity, slack: Slack = _no_slack) -> Measured:
    """Return a quantity from the delta method, with its 95% limits if they can be trusted.

    The limits are the value ± z·mcse, where z is Student's quantile in a short run. The one on the
    skewed side is extended by z²λ(1 + 6zλ) mcse. Here λ is the value's skewness over runs, less
    `SLIGHT_SKEWNESS`, times the factor by which this run may understate it.
    """
    found = Measured(quantity, slack=slack)
    excess = max(abs(quantity.skewness) - SLIGHT_SKEWNESS, 0) * quantity.understated
    if quantity.used < FEWEST_FOR_LIMITS:
        found.note = "too few estimates for limits"
    else:
        z = Z if quantity.used >= 10 * FEWEST else t_quantile(Z, quantity.used)
        half = z * quantity.error
        extension = z * z * excess * (1 + 6 * z * excess) * quantity.mcse
        found.lower = quantity.value - half - quantity.below
        found.upper = quantity.value + half + quantity.above
        if quantity.skewness > 0:
            found.upper += extension
        else:
            found.lower -= extension
    return found
