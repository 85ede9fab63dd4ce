"""A measure as a claim sees it: over all replications, those that failed included."""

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
    """How a claim is judged."""

    z: float
    """The normal quantile of its intervals."""
    given_success: bool = False
    """Whether it is about the replications in which its estimators all succeeded, and no others."""
    allows_infinite: bool = False
    """Whether an infinite estimate is a failure like any other. If not, one is enough to leave a
    moment undecided, since that moment is then infinite or undefined."""


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.3g}%"


def claimed(measure: Measure, data: SeriesData, criteria: Criteria, among: Rows = None) -> Quantity:
    """The measure, with an interval that allows for whatever the failed fits might have given.

    With `criteria.given_success`, it is over the replications `among` alone.
    """
    (measured,) = evaluate([measure], data, among)
    used, name = measured.quantity.used, data.series.estimator
    failed = 0 if criteria.given_success or not used else data.total - used
    found = measured.at(criteria.z, failed)
    if not found.doubt and not math.isfinite(sum(measured.slack(criteria.z, 0))):
        found.doubt = f"{used:,} replications are too few to judge the {measure.name}"
        found.fewest = 4 * used
    if not failed:
        return found
    lacks = (
        f"{percent(failed, data.total)} of the replications failed for the {measure.name} of {name}"
    )
    infinite = _infinite(measure, data) if measure.is_moment else 0
    found.infinite = infinite > 0
    if infinite and not criteria.allows_infinite:
        doubt = f"{lacks}, and {infinite:,} of those gave an infinite result"
    elif measure.is_moment and failed > MOST_FAILED * data.total:
        doubt = f"{lacks}, too many to judge a moment"
    elif found.doubt:
        return found
    elif not math.isfinite(found.below + found.above):
        doubt = f"{lacks}, which could move it anywhere"
    elif measure.is_moment and not any(found.selection):
        doubt = f"{lacks}, and the others do not vary"
    else:
        return found
    found.doubt, found.fewest, found.doubt_is_failures = doubt, 0, True
    return found


def _infinite(measure: Measure, data: SeriesData) -> int:
    """In how many of the replications that a measure lacks something that it needs is infinite."""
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
