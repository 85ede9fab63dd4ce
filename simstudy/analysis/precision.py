"""When a cell has replications enough for the mcse that `precision` asks for.

The looks depend on the estimates alone, so a cell stops at the same replication however its work
was divided or interrupted.
"""

import math
from collections.abc import Iterator

import numpy as np

from simstudy.analysis.cells import CellSamples, samples_of
from simstudy.analysis.controls import fewest_replications
from simstudy.analysis.measures import LOCATIONS, MEDIANS, lacking
from simstudy.analysis.quantities import OF_SPREAD, quantity
from simstudy.analysis.summary import Z, measure
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series

FEWEST, FEWEST_FOR_SPREAD = 1000, 5000
MOST_LEAN = 0.1
"""The skewness of a measure's own distribution up to which its 95% interval is trusted."""


def first_look(index: Index, cell: CellRecord) -> int:
    """How many replications to start with; at most the cap."""
    return min(_minimum(index, cell), cell.replications)


def _minimum(index: Index, cell: CellRecord) -> int:
    fewest = FEWEST_FOR_SPREAD if OF_SPREAD & index.precision.keys() else FEWEST
    sharpened = LOCATIONS & index.precision.keys()
    return max(fewest, fewest_replications(cell.score_count) if sharpened else 0)


def next_look(index: Index, store: Store, cell: CellRecord, count: int) -> int | None:
    """None if the first `count` replications meet every target, else how many to look at next.

    That is never beyond the cap, so it is `count` itself for a cell that has reached it.
    """
    if count < _minimum(index, cell):
        return first_look(index, cell)
    samples = samples_of(index, store, cell, count)
    with np.errstate(all="ignore"):
        factors = (f for each in samples.in_order for f in _shortfalls(index, samples, each))
        factor = max(factors, default=0)
    if factor <= 1:
        return None
    # An mcse from few replications is rough, so a long way is gone in several steps.
    return min(math.ceil(count * min(max(1.03 * factor, 1.1), 16) / 100) * 100, cell.replications)


def _shortfalls(index: Index, samples: CellSamples, series: Series) -> Iterator[float]:
    """For each target, how many times the present replications it should take."""
    sample, absent = samples[series.estimator, series.target], lacking(series)
    names = [name for name in index.precision if name not in absent]
    compared = "relative_efficiency" in names and series.reference
    reference = samples[series.reference, series.target] if compared else None  # type: ignore[index]
    reported = measure(sample, reference, names)
    for name in names:
        if not reported[name].used:  # nothing that more replications would sharpen
            continue
        if reference and name == "relative_efficiency":
            found = quantity(name, sample.beside(reference), Z, reference.beside(sample))
        else:
            found = quantity(name, sample, Z)
        if found.doubt and not found.fewest:  # such as heavy tails, where an mcse means nothing
            yield math.inf
            continue
        # A rate of 0 has no mcse, but its interval says how little is known.
        width = 0 if name in MEDIANS else found.mcse + (found.below + found.above) / (2 * Z)
        yield (float(np.fmax(reported[name].mcse, width)) / index.precision[name]) ** 2
        if abs(found.lean) > MOST_LEAN and found.mcse > found.rounding:
            # Well past the limit: stopping as soon as it is met would favour runs without outliers.
            yield 4 * (found.lean / MOST_LEAN) ** 2
        yield max(found.fewest, FEWEST / 2) / reported[name].used
