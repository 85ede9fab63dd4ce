"""This module evaluates measures that are smooth functions of means, in one pass over a sample."""

import math
from collections.abc import Collection, Sequence
from functools import cache, partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.analysis.features import POWERS
from simstudy.analysis.influence import Influence
from simstudy.analysis.measured import FEWEST, Flag, Measured, blank, with_limits
from simstudy.analysis.measures import Measure, Smooth
from simstudy.analysis.moments import delta_method, moments, with_complex_steps
from simstudy.analysis.passes import padded
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.sample import Sample
from simstudy.store.spans import Span

FEWEST_BY_ORDER = {1: FEWEST, 2: 2000, 3: 10_000, 4: 10_000}
"""A moment of each order needs this many replications to decide a claim."""

FEWEST_FOR_SHAPE = {3: 1000, 4: 5000}
"""The skewness and the kurtosis need this many replications to have limits."""


class LongTails(NamedTuple):
    """These thresholds say when tails are too long for a moment to have limits.

    That is so beyond this outer `shape` or `weight`, unless the skewness of the moment's value is
    below `skewness`, from at least `fewest` replications.
    """

    shape: float
    weight: float
    skewness: float
    fewest: int = 0


LONG_TAILS = {
    1: LongTails(0.38, math.inf, 0.07),
    2: LongTails(0.26, 7.6, 0.14),
    3: LongTails(-0.03, 2.85, 0.1, 100_000),
}
"""The thresholds depend on the order of the moment.

They come from the coverage that docs/calibration.md gives.
"""

MODERATE_WEIGHT = 3.5
"""Under tails of a greater weight than this, about that of Student's t with 5 degrees of freedom,
the skewness of a spread is taken to be understated in proportion. The weight hardly depends on
the outliers, so it tells of them in the very runs that lack them."""

FURTHER = 2
"""A fit often fails because its estimate is extreme. So a failed one is allowed to lie this many
times as far from the centre as any that was seen."""

MOST_STEPS = 10
"""A value that did not come up is taken to lie one step beyond those that did. A step is the gap
between distinct values, and at least one part in this many of their reach."""

_NOUNS = {"se": "standard errors", "width": "interval widths"}


@cache
def _features(
    statistics: tuple[Smooth, ...], location: str, has_reference: bool
) -> tuple[tuple[str, ...], list[list[str]]]:
    """Return all the features that some statistics need, and a list of those of each."""
    groups = [
        [location if name == "location" else name for name in each.features] for each in statistics
    ]
    names = [name for group in groups for name in group]
    if "controlled" in names:
        names.append("z")
    wanted = (name for name in names if has_reference or POWERS[name].variable != "reference")
    return tuple(dict.fromkeys(wanted)), groups


def smooth_measures(
    measures: Sequence[Measure], sample: Sample, hits: Collection[str] = ()
) -> list[Measured]:
    """Return each measure's value, with its error by the delta method. The sample is not empty.

    `hits` are features that rates will count next, and that a long sample counts in the same pass.
    """
    statistics = tuple(each.statistic for each in measures if isinstance(each.statistic, Smooth))
    location = sample.location if any(each.takes_control_variates for each in measures) else "z"
    features, groups = _features(statistics, location, sample.reference is not None)
    found = moments(sample, features, groups, hits)
    means = dict(zip(features, with_complex_steps(found.means), strict=True))
    linear = delta_method(np.array([each.function(means, sample) for each in statistics]), found)
    results = []
    norm_per_mcse = math.sqrt(sample.count * (sample.count - 1))
    sizes = np.abs(linear.gradients).max(1)
    sizes[sizes == 0] = 1
    columns = (linear.values, linear.errors, linear.skewness, linear.least, linear.greatest, sizes)
    for at, numbers in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        measure, statistic, gradient = measures[at], statistics[at], linear.gradients[at]
        value, mcse, skewness, least, greatest, size = numbers
        if problem := _without_value(measure, statistic, sample, value):
            results.append(problem)
            continue
        unscaled = partial(_influence, sample, features, gradient, size, found.means)
        influence = Influence(sample.passes, unscaled, mcse / size * norm_per_mcse)
        quantity = Quantity(value, mcse, influence, skewness, used=sample.count)
        quantity.rounding = (1 if sample.constant else size) * sample.resolution
        quantity.rounding += 1e-15 * abs(value)
        reach = max(-least, greatest)
        controlled = measure.takes_control_variates and sample.controlled
        if controlled:
            z = features.index("z")
            # An estimate that is linear in the score leaves only the error of rounding.
            quantity.mcse = max(mcse, size * sample.resolution)
            reach = size * float(np.abs(found.probes[z]).max())
        if "estimate" in statistic.orders and (controlled or sample.mostly_tied):
            # Up to about 7 in R may come up in no replication, and the limits span 3.3 errors.
            quantity.unseen = (
                2 * reach / min(max(sample.distinct - 1, 1), MOST_STEPS) / sample.count
            )
        if controlled and sample.distinct <= MOST_STEPS:
            # The score can fit a few distinct values exactly, which says nothing of the next one.
            quantity.mcse = quantity.error
        if controlled and quantity.error:
            quantity.gain = max(size * math.sqrt(found.covariance[z, z]) / quantity.error, 1)
        results.append(_in_units(measure, statistic, sample, quantity, least, greatest))
    return results


def _without_value(
    measure: Measure, statistic: Smooth, sample: Sample, value: float
) -> Measured | None:
    """Return a blank result with its reason, if the measure has no value, and otherwise None."""
    name = sample.series.estimator
    if statistic.needs_variation and sample.constant:
        unreliable_reason = f"the estimates of {name} did not vary, so their error is unknown"
        return blank("the estimates do not vary", unreliable_reason, sample.count)
    if math.isfinite(value):
        return None
    if "width" in statistic.orders:
        note = "an interval is unbounded"
    elif sample.constant and sample.count > 1:
        note = "the estimates do not vary"
    else:
        note = "too few estimates"
    return blank(note, f"the {measure.name} of {name} is not a finite number", sample.count)


def _in_units(
    measure: Measure,
    statistic: Smooth,
    sample: Sample,
    quantity: Quantity,
    least: float,
    greatest: float,
) -> Measured:
    """Return the result in the target's units, from one in units of the sample's scale."""
    scaled_value = quantity.value
    for _ in range(measure.power):  # the square of the scale might overflow
        quantity.value *= sample.scale
        quantity.mcse *= sample.scale
        quantity.rounding *= sample.scale
        quantity.unseen *= sample.scale
        least, greatest = least * sample.scale, greatest * sample.scale
    if math.isinf(quantity.value) or (abs(quantity.value) < 1e-305 and abs(scaled_value) > 1e-30):
        note = "too large or too small to represent"
        found = blank(note, f"the {measure.name} is {note}", sample.count)
        found.representable = False
        return found
    if statistic.divisor_drift:
        quantity.drift = statistic.divisor_drift(quantity.value) / sample.count
    if sample.constant and statistic.orders.keys() == {"estimate"} and sample.count > 1:
        quantity.mcse = 0.0
    elif sample.count == 2 and statistic.orders.get("estimate", 1) > 1:
        quantity.mcse = math.nan  # two estimates are always equally far from their mean
    stretch = FURTHER ** max(statistic.orders.values())
    quantity.understated = _understatement(statistic, sample)
    found = with_limits(quantity)
    found.slack = partial(_slack, sample.count, -least * stretch, greatest * stretch)
    if measure.takes_control_variates:
        found.add_note(sample.control_note)
    _judge_error(measure, statistic, sample, found)
    return found


def _understatement(statistic: Smooth, sample: Sample) -> float:
    """Return the factor by which, to judge by the tails, this run understates skewness."""
    weight = MODERATE_WEIGHT
    for variable, order in statistic.orders.items():
        if order == 2:
            weight = max(weight, sample.tails(variable).rough_weight)  # which passes over NaN
    return min(weight, LONG_TAILS[2].weight) / MODERATE_WEIGHT


def _slack(count: int, down: float, up: float, z: float, failed: int) -> tuple[float, float]:
    """Return how far failed replications could move a mean, downwards and upwards.

    Each may have the least influence or the greatest.
    """
    share = failed / (count + failed)
    return share * down, share * up


def _judge_error(measure: Measure, statistic: Smooth, sample: Sample, found: Measured) -> None:
    """Record any reason not to trust the mcse."""
    quantity, name = found.quantity, sample.series.estimator
    if "reference" in statistic.orders and sample.reference is None:
        return
    for variable, order in statistic.orders.items():
        if reason := sample.tails(variable).reason(order):
            if variable == "estimate":
                found.distrust(Flag.HEAVY_TAILS, reason, f"{name} has {reason}")
            elif variable == "reference":
                note = "heavy tails in the reference"
                found.distrust(Flag.HEAVY_TAILS, note, f"the reference of {name} has {reason}")
            else:
                unreliable_reason = f"the {_NOUNS[variable]} of {name} have {reason}"
                found.distrust(
                    Flag.HEAVY_TAILS, f"{reason} (of the {_NOUNS[variable]})", unreliable_reason
                )
            return
    if not math.isnan(found.lower) and (obstacle := _obstacle_to_limits(statistic, sample, found)):
        found.lower = found.upper = math.nan
        found.add_note(obstacle)
    if "estimate" in statistic.orders and sample.constant and sample.may_miss_events:
        quantity.unreliable_reason = (
            f"the estimates of {name} did not vary, so their error is unknown"
        )
        if sample.count > 1:
            found.lower = found.upper = math.nan
            found.note = "the estimates do not vary, so there are no limits"
    elif sample.count < (fewest := FEWEST_BY_ORDER[measure.order]):
        quantity.unreliable_reason = (
            f"{sample.count:,} replications are too few to judge the {measure.name}"
        )
        quantity.fewest = fewest
    elif any(k > 1 and sample.tails(v).may_lack_variance for v, k in statistic.orders.items()):
        quantity.unreliable_reason = (
            f"the tails are so long that {sample.count:,} replications do not show that the "
            f"{measure.name} of {name} exists"
        )
        quantity.fewest = 10 * sample.count
    elif not math.isfinite(quantity.mcse):
        quantity.unreliable_reason = (
            f"the error of the {measure.name} of {name} is not a finite number"
        )


def _obstacle_to_limits(statistic: Smooth, sample: Sample, found: Measured) -> str:
    """Return why 95% limits would cover too seldom though the tails are not flagged, or ""."""
    for variable, order in statistic.orders.items():
        if sample.count < FEWEST_FOR_SHAPE.get(order, 0):
            return "too few estimates for limits"
        most = LONG_TAILS[min(order, 3)]
        if abs(found.quantity.skewness) <= most.skewness and sample.count >= most.fewest:
            continue
        if sample.tails(variable).are_longer(most.weight, most.shape):
            return "the tails are too long for limits, and the mcse may be too small"
    return ""


def _influence(
    sample: Sample,
    features: Sequence[str],
    gradient: ndarray,
    size: float,
    means: ndarray,
    span: Span,
) -> ndarray:
    """Return the centred features times the gradient, whose largest entry has this `size`."""
    used, chunk = np.flatnonzero(gradient), sample.chunk(span)
    weights = [(features[at], gradient[at] / size) for at in used.tolist()]
    centre = float(gradient[used] @ means[used]) / size
    terms = (chunk[each] if w == 1 else w * chunk[each] for each, w in weights)
    return padded(reduce(iadd, terms, np.full(len(chunk["x"]), -centre)), sample.rows, span)
