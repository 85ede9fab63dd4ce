"""One pass over the store, cell by cell, that yields every table of a study."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from simstudy.analysis import summary
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.sample import Sample
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index

SERIES_COLUMNS = ("estimator", "target", "truth")
FAILURE_COLUMNS = (
    "cell",
    "scenario",
    "n",
    "estimator",
    "target",
    "kind",
    "message",
    "count",
    "first",
)


@dataclass(frozen=True)
class Findings:
    """`failures` has a row for each series and message; `kind` is "failure" or "warning", and
    `first` the first replication that has it. `done` has the replications analysed in each cell."""

    index: Index
    store: Store
    summary: pd.DataFrame
    failures: pd.DataFrame
    done: list[int]
    claims: pd.DataFrame
    claim_cells: pd.DataFrame

    @property
    def partial(self) -> str:
        """A sentence that says so, if the run did not finish."""
        wanted = sum(cell.replications for cell in self.index.cells)
        if (done := sum(self.done)) == wanted:
            return ""
        return f"Partial results: {done:,} of {wanted:,} replications are done."


def param_column(name: str) -> str:
    """A param's column in the summary, which must not take the name of another."""
    return f"param_{name}" if name in ("scenario", "n", *SERIES_COLUMNS, *summary.COLUMNS) else name


def analyse(index: Index, store: Store, jobs: int | None = None) -> Findings:
    # Threads only get in each other's way when the arrays are short.
    long = max(cell.replications for cell in index.cells) >= 50_000
    cells = Parallel((jobs or -1) if long else 1, "threading", batch_size=1)(
        delayed(_analyse_cell)(index, store, at) for at in range(len(index.cells))
    )
    return Findings(
        index,
        store,
        _long_table(index.cells, [tables for _, tables, _ in cells]),
        pd.DataFrame([row for *_, rows in cells for row in rows], columns=FAILURE_COLUMNS),
        [count for count, *_ in cells],
        pd.DataFrame(),
        pd.DataFrame(),
    )


def _analyse_cell(
    index: Index, store: Store, at: int
) -> tuple[int, list[list[tuple]], list[tuple]]:
    cell = index.cells[at]
    samples = CellSamples(store, cell, index.level)
    tables, failures = {}, []
    for series in samples.in_order:
        reference = samples[series.reference, series.target] if series.reference else None
        sample = samples[series.estimator, series.target]
        table = summary.rows(sample, reference)
        if samples.count < cell.replications:
            note = f"partial: {samples.count} of {cell.replications} replications"
            table = [(*row[:-1], "; ".join(filter(None, (note, row[-1])))) for row in table]
        tables[id(series)] = table
        place = (at, cell.scenario, cell.n, series.estimator, series.target)
        failures += [(*place, *row) for row in _messages(sample)]
    return samples.count, [tables[id(series)] for series in cell.series], failures


def _messages(sample: Sample) -> list[tuple[str, str, int, int]]:
    rows = []
    for kind, messages in (("failure", sample.stored.reason), ("warning", sample.stored.warning)):
        if messages is not None:
            at = np.flatnonzero(messages)
            first = dict(zip(messages[at[::-1]], at[::-1].tolist(), strict=True))
            rows += [(kind, m, count, first[m]) for m, count in Counter(messages[at]).most_common()]
    return rows


def _long_table(cells: list[CellRecord], tables: list[list[list[tuple]]]) -> pd.DataFrame:
    heads: list[dict[str, Any]] = [
        {
            "scenario": cell.scenario,
            **{param_column(name): value for name, value in cell.varying.items()},
            "n": cell.n,
            **{name: getattr(series, name) for name in SERIES_COLUMNS},
        }
        for cell in cells
        for series in cell.series
    ]
    lengths = [len(table) for cell in tables for table in cell]
    left = pd.DataFrame(heads).take(np.repeat(np.arange(len(heads)), lengths))
    rows = [row for cell in tables for table in cell for row in table]
    return pd.concat(
        [left.reset_index(drop=True), pd.DataFrame(rows, columns=summary.COLUMNS)], axis=1
    )
