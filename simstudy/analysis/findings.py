"""One pass over the store, cell by cell, that yields every table of a study."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from simstudy.analysis import claims, convergence, summary
from simstudy.analysis.cells import CellSamples, samples_of
from simstudy.analysis.sample import Sample
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series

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
    convergence: pd.DataFrame
    """The 0.9 quantile `q` of each series' |error|, and the `rate` that claims would find."""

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


class _CellFindings(NamedTuple):
    done: int
    tables: list[list[tuple]]
    failures: list[tuple]
    sizes: list[tuple]


def analyse(index: Index, store: Store, jobs: int | None = None) -> Findings:
    # Threads only get in each other's way when the arrays are short.
    long = max(cell.replications for cell in index.cells) >= 50_000
    trial = claims.Trial(index, index.claims)
    cells = Parallel((jobs or -1) if long else 1, "threading", batch_size=1)(
        delayed(_analyse_cell)(index, store, at, trial) for at in range(len(index.cells))
    )
    verdicts, evidence = trial.tables()
    sizes = convergence.with_rates(index.cells, [row for each in cells for row in each.sizes])
    return Findings(
        index,
        store,
        _long_table(index.cells, [each.tables for each in cells]),
        pd.DataFrame([row for each in cells for row in each.failures], columns=FAILURE_COLUMNS),
        [each.done for each in cells],
        pd.DataFrame(verdicts, columns=claims.COLUMNS),
        pd.DataFrame(evidence, columns=claims.CELL_COLUMNS),
        pd.DataFrame(sizes, columns=convergence.COLUMNS),
    )


def _analyse_cell(index: Index, store: Store, at: int, trial: claims.Trial) -> _CellFindings:
    cell = index.cells[at]
    samples = samples_of(index, store, cell)
    tables, failures, sizes = {}, [], []
    for slab, due in zip(samples.slabs, trial.agenda(at, samples), strict=True):
        for series in slab:
            tables[id(series)] = _rows(index, samples, series)
            place = (at, cell.scenario, cell.n, series.estimator, series.target)
            sample = samples[series.estimator, series.target]
            failures += [(*place, *row) for row in _messages(sample)]
            if cell.n and sample.count and not math.isnan(sample.truth):
                size = convergence.error_size(sample, summary.Z)
                sizes.append((at, series.estimator, series.target, *size))
        trial.examine(due, samples)
    return _CellFindings(samples.count, [tables[id(s)] for s in cell.series], failures, sizes)


def _rows(index: Index, samples: CellSamples, series: Series) -> list[tuple]:
    reference = samples[series.reference, series.target] if series.reference else None
    table, cell = summary.rows(samples[series.estimator, series.target], reference), samples.cell

    def noted(row: tuple, note: str) -> tuple:
        return (*row[:-1], f"{row[-1]}; {note}" if row[-1] else note)

    for remark in filter(None, (series.unreliable_reason, series.remark)):
        table = [noted(row, remark) for row in table]
    if samples.count < cell.replications:
        note = f"partial: {samples.count} of {cell.replications} replications"
        return [noted(row, note) for row in table]
    if cell.capped:
        note = f"the cell reached the cap of {cell.replications} replications"
        return [noted(row, note) if row[0] in index.precision else row for row in table]
    return table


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
