"""This module lists the stored estimates, with a row for each replication and series."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy import ndarray

from simstudy.analysis.cells import CellSamples
from simstudy.analysis.intervals import limits
from simstudy.analysis.series_data import SeriesData
from simstudy.datafiles import exports
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series
from simstudy.store.spans import Span

BATCH_ROWS = 2**17  # enough to make the cost of a DataFrame small, in some tens of megabytes


def estimate_rows(
    index: Index,
    store: Store,
    wanted: Callable[[CellRecord, Series], bool] = lambda cell, series: True,
) -> Iterator[pd.DataFrame]:
    """Yield the table of an export, in batches whose columns have the same types."""
    heads = _heads(index)
    positions: list[int] = []
    batch: list[dict[str, ndarray]] = []
    position = rows = 0
    for cell in index.cells:
        samples = CellSamples(store, cell, index.level)
        for series in cell.series:
            is_wanted = samples.count and wanted(cell, series)
            for span in samples.passes.spans() if is_wanted else ():
                positions.append(position)
                batch.append(_fields(samples[series.estimator, series.target], span))
                rows += span.stop - span.start
                if rows >= BATCH_ROWS:
                    yield from _frames(heads, positions, batch)
                    positions, batch, rows = [], [], 0
            position += 1
    if batch:
        yield from _frames(heads, positions, batch)


def _heads(index: Index) -> pd.DataFrame:
    """Return what is the same in every replication, with a row for each series of each cell."""
    return pd.DataFrame(
        {
            "scenario": cell.scenario,
            **{exports.param_column(name): value for name, value in cell.varying.items()},
            "n": np.nan if cell.n is None else cell.n,
            "estimator": series.estimator,
            "target": series.target,
            "level": index.level,
            "null_value": series.null_value,
            "miss_distance": series.epsilon,
            "reference": series.reference,
            "failures": index.failures,
            "gives": " ".join(series.gives) or None,
        }
        for cell in index.cells
        for series in cell.series
    )


def _fields(data: SeriesData, span: Span) -> dict[str, ndarray]:
    """Return the columns that differ by replication, for one span of one series."""
    names = ("value", "se", "lower", "upper", "df")
    numbers = {name: data.stored.field(name, span) for name in names}
    numbers["lower"], numbers["upper"] = limits(**numbers, level=data.level)
    numbers["p_value"] = data.stored.field("p_value", span)
    numbers["truth"] = data.truths.field("value", span) if data.truths else data.series.truth
    fields = {name: np.asarray(np.nan if v is None else v, float) for name, v in numbers.items()}
    fields["reason"] = np.asarray(data.reasons(span), object)
    fields["warning"] = np.asarray(data.stored.field("warning", span), object)
    fields["replication"] = np.arange(span.start, span.stop)
    return {name: np.broadcast_to(field, span.stop - span.start) for name, field in fields.items()}


def _frames(
    heads: pd.DataFrame, positions: list[int], batch: list[dict[str, ndarray]]
) -> Iterator[pd.DataFrame]:
    """Yield some series' fields as rows, each beside the row of `heads` at its position."""
    owners = np.repeat(positions, [len(each["value"]) for each in batch])
    fields = {name: np.concatenate([each[name] for each in batch]) for name in batch[0]}
    params = [name for name in heads if name not in exports.COLUMNS]
    order = [exports.COLUMNS[0], *params, *exports.COLUMNS[1:]]
    for first in range(0, len(owners), 2 * BATCH_ROWS):
        rows = slice(first, first + 2 * BATCH_ROWS)
        frame = heads.take(owners[rows]).reset_index(drop=True)
        yield frame.assign(**{name: field[rows] for name, field in fields.items()})[order]
