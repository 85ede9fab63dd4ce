"""This module has simulated numbers with all that is known of their errors, and sums of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from simstudy.analysis.influence import Influence, combined


@dataclass(slots=True)
class Quantity:
    """A quantity is a simulated number, with all that is known of its Monte Carlo error.

    At the normal quantile z, the true value may be z·mcse + `below` lower, or z·mcse + `above`
    higher.
    """

    value: float = math.nan
    mcse: float = 0.0
    influence: Influence | None = None
    """This has each replication's share of the error. None if no such shares describe it."""
    skewness: float = 0.0
    """This is the skewness of the value over runs: that of the influence, over √R."""
    understated: float = 1.0
    """A run that lacks its share of outliers may understate the skewness by this factor."""
    below: float = 0.0
    above: float = 0.0
    selection: tuple[float, float] = (0.0, 0.0)
    """These parts of `below` and `above` allow for the replications that failed."""
    rounding: float = 0.0
    drift: float = 0.0
    """This is what the divisor R, in place of R − 1, would add to the value."""
    unseen: float = 0.0
    """This is the least error to reckon with, because of events too rare to have come up."""
    from_curvature: float = 0.0
    """A formula that turns near this value, as `abs` does at 0, has about this standard error.

    The delta method's `mcse` misses it. Intervals allow for it in `below` and `above`.
    """
    gain: float = 1.0
    """Control variates cut the mcse by this factor."""
    theory: float = math.nan
    """This is the value by exact theory."""
    used: int = 0
    failed: int = 0
    """The quantity is meant to describe this many more replications, which it lacks."""
    infinite: bool = False
    """This is True if the quantity is a moment, and some failed replications are infinite."""
    unreliable_reason: str = ""
    """This says why the error cannot be trusted, and is empty if it can."""
    fewest: int = 0
    """This many replications would make the error reliable; it is 0 if none would."""
    failures_make_unreliable: bool = False

    @property
    def error(self) -> float:
        """Return the standard error that intervals use."""
        return max(self.mcse, self.unseen)

    @property
    def reported_mcse(self) -> float:
        """Return the standard error that is shown beside the value."""
        return max(self.mcse, self.from_curvature)

    def limits(self, z: float) -> tuple[float, float]:
        """Return the interval at the normal quantile z, extended on its skewed side.

        Where a few replications carry the error, a run that lacks them has too small a value, mcse
        and skewness λ all at once. The extension, z²λ(1 + 2zλ) mcse, is calibrated for that.
        """
        half = z * self.error + self.rounding + 2 * abs(self.drift)
        skewed = z * z * self.skewness * (1 + 2 * z * abs(self.skewness)) * self.mcse
        return (
            self.value - half - self.below + min(skewed, 0),
            self.value + half + self.above + max(skewed, 0),
        )

    def caution(self, z: float) -> float:
        """Return how far beyond its skewed limit a number must lie to be ruled out.

        A run that missed a heavy tail looks merely skewed.
        """
        return 3 * z**3 * self.skewness**2 * self.mcse


def t_quantile(z: float, count: int) -> float:
    """Return, nearly, the quantile of t for `count` replications that matches the normal z."""
    return z + (z**3 + z) / (4 * max(count - 1, 1))


def weighted_sum(quantities: Sequence[Quantity], weights: Sequence[float]) -> Quantity:
    """Return a weighted sum of quantities from one cell.

    Its error uses their pairing by replication.
    """
    parts = [_scaled(each, weight) for each, weight in zip(quantities, weights, strict=True)]
    if len(parts) == 1:
        return parts[0]
    # The reason to give is one that more replications would not remove.
    least_reliable = min(
        parts,
        key=lambda q: (not q.unreliable_reason, not q.failures_make_unreliable, bool(q.fewest)),
    )
    total = Quantity(
        value=sum(q.value for q in parts),
        below=sum(max(q.below, q.selection[0]) for q in parts),
        above=sum(max(q.above, q.selection[1]) for q in parts),
        selection=(sum(q.selection[0] for q in parts), sum(q.selection[1] for q in parts)),
        rounding=sum(q.rounding for q in parts),
        drift=sum(q.drift for q in parts),
        unseen=max(q.unseen for q in parts),
        from_curvature=max(q.from_curvature for q in parts),
        understated=max(q.understated for q in parts),
        gain=min(q.gain for q in parts),
        theory=sum(q.theory for q in parts),
        used=min(q.used for q in parts),
        failed=max(q.failed for q in parts),
        infinite=any(q.infinite for q in parts),
        unreliable_reason=least_reliable.unreliable_reason,
        fewest=least_reliable.fewest,
        failures_make_unreliable=least_reliable.failures_make_unreliable,
    )
    paired = [
        (weight * q.mcse, q.influence)
        for q, weight in zip(quantities, weights, strict=True)
        if abs(weight * q.mcse) > 0 and q.influence
    ]
    if paired:
        size = max(abs(weight) for weight, _ in paired)
        total.influence = combined([(weight / size, each) for weight, each in paired])
        norm, total.skewness = total.influence.measure()
        total.mcse = norm * size
        total.rounding += 1e-6 * size  # influences have single precision
    # An error that cannot be paired with the others is taken to move with them.
    total.mcse += sum(q.mcse for q in parts if not q.influence)
    return total


def _scaled(q: Quantity, weight: float) -> Quantity:
    if weight == 1:
        return replace(q)
    size = abs(weight)
    scaled = replace(
        q,
        value=weight * q.value,
        mcse=size * q.mcse,
        below=size * q.below,
        above=size * q.above,
        selection=(size * q.selection[0], size * q.selection[1]),
        rounding=size * q.rounding,
        drift=weight * q.drift,
        unseen=size * q.unseen,
        from_curvature=size * q.from_curvature,
        theory=weight * q.theory,
    )
    if weight < 0:
        scaled.skewness, scaled.selection = -q.skewness, scaled.selection[::-1]
        scaled.below, scaled.above = scaled.above, scaled.below
        if influence := q.influence:
            scaled.influence = -influence
    return scaled
