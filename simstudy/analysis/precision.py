"""This module decides when a cell has enough replications for the mcse that `precision` asks.

The looks depend on the estimates alone, so a cell stops at the same replication however its work
was divided or interrupted.
"""

import math
from collections.abc import Iterator

import numpy as np

from simstudy.analysis.cells import samples_of
from simstudy.analysis.controls import fewest_replications
from simstudy.analysis.evaluation import evaluate
from simstudy.analysis.measured import Z
from simstudy.analysis.measures import Measure
from simstudy.analysis.series_data import SeriesData
from simstudy.analysis.summary import applicable
from simstudy.analysis.user_measures import measures_with
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index

# An mcse from fewer replications than these, of a mean or of a spread, is too rough to stop a run.
FEWEST, FEWEST_FOR_SPREAD = 1000, 5000
MOST_SKEWNESS = 0.1
"""An mcse may stop a run only if the measure's skewness over runs is at most this."""

# The next look aims a little beyond what seems needed, so that it is usually the last.
OVERSHOOT = 1.03
LEAST_GROWTH = 1.1  # Each look has at least this many times the replications of the one before.
MOST_GROWTH = 16  # Each look has at most this many times the replications of the one before.


def _targeted(index: Index) -> list[Measure]:
    measures = measures_with(index.measures)
    return [measures[name] for name in index.precision]


def first_look(index: Index, cell: CellRecord) -> int:
    """Return how many replications to start with, which is at most the cap."""
    return min(_minimum(index, cell), cell.replications)


def _minimum(index: Index, cell: CellRecord) -> int:
    measures = _targeted(index)
    fewest = FEWEST_FOR_SPREAD if any(each.order > 1 for each in measures) else FEWEST
    if any(each.takes_control_variates for each in measures):
        return max(fewest, fewest_replications(cell.score_count))
    return fewest


def next_look(index: Index, store: Store, cell: CellRecord, count: int) -> int | None:
    """Return how many replications to look at next, or None if `count` meet every target.

    That is never beyond the cap, so it is `count` itself for a cell that has reached it.
    """
    if count < _minimum(index, cell):
        return first_look(index, cell)
    samples = samples_of(index, store, cell, count)
    every = (samples[each.estimator, each.target] for each in samples.in_order)
    with np.errstate(all="ignore"):
        factor = max((f for data in every for f in _shortfalls(index, data)), default=0)
    if factor <= 1:
        return None
    # An mcse from few replications is rough, so a long way is gone in several steps.
    return min(
        math.ceil(count * min(max(OVERSHOOT * factor, LEAST_GROWTH), MOST_GROWTH) / 100) * 100,
        cell.replications,
    )


def _shortfalls(index: Index, data: SeriesData) -> Iterator[float]:
    """Yield factors by which the replications should grow to meet each target of precision."""
    measures = applicable(_targeted(index), data)
    for measure, measured in zip(measures, evaluate(measures, data), strict=True):
        found = measured.at(Z)
        if not found.used:  # nothing that more replications would sharpen
            continue
        # Under heavy tails, for example, no mcse means anything.
        if found.unreliable_reason and not found.fewest:
            yield math.inf
            continue
        # A rate of 0 has no mcse, but its interval says how little is known.
        error = found.mcse + ((found.below + found.above) / (2 * Z) if measure.is_rate else 0)
        if not math.isnan(error):
            yield (max(error, found.reported_mcse) / index.precision[measure.name]) ** 2
        if abs(found.skewness) > MOST_SKEWNESS and found.mcse > found.rounding:
            # Well past the limit: stopping as soon as it is met would favour runs without outliers.
            yield 4 * (found.skewness / MOST_SKEWNESS) ** 2
        yield max(found.fewest, FEWEST / 2) / found.used
