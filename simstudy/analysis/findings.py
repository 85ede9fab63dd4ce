"""This module makes every table of a study in one pass over the store, cell by cell."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from simstudy.analysis import claims, convergence, failed_fits, summary
from simstudy.analysis.cells import samples_of
from simstudy.analysis.measured import Z
from simstudy.analysis.measures import Measure
from simstudy.analysis.passes import Passes, intersection
from simstudy.analysis.series_data import SeriesData
from simstudy.analysis.user_measures import measures_with
from simstudy.caching import cached_property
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
FEWEST_FOR_THREADS = 50_000  # With fewer replications in every cell, the analysis uses one thread.


@dataclass(frozen=True)
class Findings:
    """The findings are all the tables that the analysis makes of a study.

    `failures` has a row for each series and message; its `kind` is "failure" or "warning", and
    `first` is the first replication that has it. `done` has the replications analysed in each cell.
    """

    index: Index
    store: Store
    summary: pd.DataFrame
    failures: pd.DataFrame
    done: list[int]
    claims: pd.DataFrame
    claim_cells: pd.DataFrame
    convergence: pd.DataFrame
    """This has the 0.9 quantile `q` of each series' |error|, and the `rate` at which it falls."""
    contrasts: pd.DataFrame
    failed_fits: pd.DataFrame
    """This has the failures and warnings of each estimator in each cell, over all targets."""

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """Return the built-in measures and the study's own, by name."""
        return measures_with(self.index.measures)

    @property
    def partial(self) -> str:
        """Return a sentence that says that the run did not finish, or "" if it did."""
        wanted = sum(cell.replications for cell in self.index.cells)
        if (done := sum(self.done)) == wanted:
            return ""
        return f"Partial results: {done:,} of {wanted:,} replications are done."


def param_column(name: str) -> str:
    """Return a param's column in the summary, which must not take the name of another."""
    taken = ("scenario", "n", "reference", *SERIES_COLUMNS, *summary.COLUMNS)
    return f"param_{name}" if name in taken else name


class _CellFindings(NamedTuple):
    """This holds one cell's rows of each table.

    `tables` and `contrasts` have the rows of each series in turn.
    """

    done: int
    tables: list[list[summary.Row]]
    contrasts: list[list[summary.Row]]
    failures: list[tuple]
    sizes: list[tuple]
    failed_fits: list[tuple]


def analyse(index: Index, store: Store, jobs: int | None = None) -> Findings:
    """Return the findings of the replications that are stored, computed on `jobs` threads."""
    # Threads only get in each other's way when the arrays are short.
    long = max(cell.replications for cell in index.cells) >= FEWEST_FOR_THREADS
    checker = claims.ClaimChecker(index, index.claims)
    threads = effective_n_jobs(jobs or -1) if long else 1
    # The threads of the pool do the passes over long cells, while those of the cells wait.
    pool = ThreadPoolExecutor(threads) if threads > 1 else None
    # A long cell holds little, and its steps outside the pool should overlap others' passes.
    are_long = all(Passes(cell.replications).is_long for cell in index.cells)
    at_once = 2 * threads if pool and are_long else threads
    try:
        cells = Parallel(min(at_once, len(index.cells)), "threading", batch_size=1)(
            delayed(_analyse_cell)(index, store, at, checker, pool)
            for at in range(len(index.cells))
        )
    finally:
        if pool:
            pool.shutdown(wait=False, cancel_futures=True)
    verdicts, evidence = checker.tables()
    sizes = convergence.with_rates(index.cells, [row for each in cells for row in each.sizes])
    return Findings(
        index,
        store,
        _long_table(index.cells, [each.tables for each in cells]),
        _frame([row for each in cells for row in each.failures], FAILURE_COLUMNS),
        [each.done for each in cells],
        _frame(verdicts, claims.COLUMNS),
        _frame(evidence, claims.CELL_COLUMNS),
        _frame(sizes, convergence.COLUMNS),
        _contrast_table(index, [each.contrasts for each in cells]),
        _frame([row for each in cells for row in each.failed_fits], failed_fits.COLUMNS),
    )


def _frame(rows: list[Any], columns: Sequence[str]) -> pd.DataFrame:
    """Return rows as a DataFrame. An empty one is copied, which is far quicker than making it."""
    return pd.DataFrame(rows, columns=columns) if rows else _empty_frame(*columns).copy()


@cache
def _empty_frame(*columns: str) -> pd.DataFrame:
    return pd.DataFrame([], columns=columns)


def _analyse_cell(
    index: Index, store: Store, at: int, checker: claims.ClaimChecker, pool: Executor | None
) -> _CellFindings:
    cell, measures = index.cells[at], measures_with(index.measures)
    contrasted = [measures[name] for name in index.contrasts]
    samples = samples_of(index, store, cell, pool=pool)
    tables, contrasts, failures, sizes = {}, {}, [], []
    tally = failed_fits.FailedFits(cell)
    if samples.passes.is_long:
        tally.add([samples[series.estimator, series.target] for series in samples.in_order])
    for group, due in zip(samples.series_groups, checker.claim_schedule(at, samples), strict=True):
        for series in group:
            data = samples[series.estimator, series.target]
            tables[id(series)] = _noted(summary.rows(measures.values(), data), index, cell, data)
            differences = summary.contrast_rows(contrasted, data) if contrasted else []
            contrasts[id(series)] = _noted(differences, index, cell, data)
            place = (at, cell.scenario, cell.n, series.estimator, series.target)
            if not samples.passes.is_long:
                tally.add([data])
            failures += [(*place, *row) for row in tally.of_series(series)]
            sample = data.sample(intersection([data.having("signed estimate"), data.scope]))
            if cell.n and sample.count and not math.isnan(sample.truth):
                sizes.append(
                    (at, series.estimator, series.target, *convergence.error_size(sample, Z))
                )
        checker.examine(due, samples)
    return _CellFindings(
        samples.count,
        [tables[id(series)] for series in cell.series],
        [contrasts[id(series)] for series in cell.series],
        failures,
        sizes,
        [(at, *row) for row in tally.rows(samples.in_order)],
    )


def _noted(
    table: list[summary.Row], index: Index, cell: CellRecord, data: SeriesData
) -> list[summary.Row]:
    """Return the rows of a series, with the run's remarks on it and its cell added to the notes."""
    remarks = list(filter(None, (data.series.unreliable_reason, data.series.remark)))
    if partial := data.total < cell.replications:
        remarks.append(f"partial: {data.total} of {cell.replications} replications")
    if not (remarks or cell.capped):
        return table
    noted = []
    for row in table:
        notes = [row.note, *remarks]
        if cell.capped and not partial and row.measure in index.precision:
            notes.append(f"the cell reached the cap of {cell.replications} replications")
        noted.append(row._replace(note="; ".join(filter(None, notes))))
    return noted


def _contrast_table(index: Index, tables: list[list[list[summary.Row]]]) -> pd.DataFrame:
    """Return the contrasts, in the summary's columns with `reference` after `estimator`."""
    if not index.contrasts:
        return _frame(
            [], ["scenario", "n", "estimator", "reference", "target", "truth", *summary.COLUMNS]
        )
    table = _long_table(index.cells, tables)
    references = [
        series.reference
        for cell, own in zip(index.cells, tables, strict=True)
        for series, rows in zip(cell.series, own, strict=True)
        for _ in rows
    ]
    table.insert(list(table.columns).index("estimator") + 1, "reference", references)
    return table


def _long_table(cells: list[CellRecord], tables: list[list[list[summary.Row]]]) -> pd.DataFrame:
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
