"""This module takes a measure as a claim sees it: over all replications, the failed included."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.analysis.evaluation import evaluate, rows_for
from simstudy.analysis.measures import Measure
from simstudy.analysis.passes import Rows
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.series_data import SeriesData
from simstudy.store.spans import Span

MOST_FAILED = 0.01
"""With a larger share of the replications failed, no claim on a moment is decided."""


class Criteria(NamedTuple):
    """The criteria say how a claim is judged."""

    z: float
    """This is the normal quantile of the claim's intervals."""
    given_success: bool = False
    """If True, the claim is only about replications in which all its estimators succeeded."""
    allows_infinite: bool = False
    """If True, an infinite estimate is a failure like any other.

    If not, one is enough to leave a moment undecided, since that moment is then infinite or
    undefined.
    """


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.3g}%"


def measure_for_claim(
    measure: Measure, data: SeriesData, criteria: Criteria, among: Rows = None
) -> Quantity:
    """Return a measure, with an interval that allows for whatever failed fits might have given.

    With `criteria.given_success`, it is over the replications `among` alone.
    """
    (measured,) = evaluate([measure], data, among)
    used, name = measured.quantity.used, data.series.estimator
    failed = 0 if criteria.given_success or not used else data.total - used
    found = measured.at(criteria.z, failed)
    if not found.unreliable_reason and not math.isfinite(sum(measured.slack(criteria.z, 0))):
        found.unreliable_reason = f"{used:,} replications are too few to judge the {measure.name}"
        found.fewest = 4 * used
    if not failed:
        return found
    lacks = (
        f"{percent(failed, data.total)} of the replications failed for the {measure.name} of {name}"
    )
    infinite = _infinite(measure, data) if measure.is_moment else 0
    found.infinite = infinite > 0
    if infinite and not criteria.allows_infinite:
        unreliable_reason = f"{lacks}, and {infinite:,} of those gave an infinite result"
    elif measure.is_moment and failed > MOST_FAILED * data.total:
        unreliable_reason = f"{lacks}, too many to judge a moment"
    elif found.unreliable_reason:
        return found
    elif not math.isfinite(found.below + found.above):
        unreliable_reason = f"{lacks}, which could move it anywhere"
    elif measure.is_moment and not any(found.selection):
        unreliable_reason = f"{lacks}, and the others do not vary"
    else:
        return found
    found.unreliable_reason, found.fewest, found.failures_make_unreliable = (
        unreliable_reason,
        0,
        True,
    )
    return found


def _infinite(measure: Measure, data: SeriesData) -> int:
    """Count the replications that a measure leaves out because one of its inputs is infinite."""
    if (rows := rows_for(measure, data)) is None:
        return 0

    def is_infinite(span: Span) -> np.ndarray:
        infinite = np.isinf(data.values(span))
        if "se" in measure.needs and data.stored.has("se"):
            infinite |= np.isinf(data.stored.field("se", span))
        if "reference" in measure.needs and data.reference:
            infinite |= np.isinf(data.reference.values(span))
        return infinite & ~rows.mask(span)

    return data.passes.count(is_infinite)
