"""This module reads the samples of one cell from the store, a few columns at a time."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import groupby

import numpy as np
from numpy import ndarray

from simstudy.analysis.controls import Controls
from simstudy.analysis.passes import Passes, Rows, intersection
from simstudy.analysis.series_data import SeriesData
from simstudy.caching import cached_property
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series
from simstudy.store.spans import Fields, Span

# About this many estimates, over all series, are read at one time, and this many stay in memory.
READ_TOGETHER, KEPT = 2**21, 2**23
KEPT_IF_LONG = 16
"""A long series holds no estimates, but some megabytes of order statistics."""


class CellSamples:
    """This gives `samples[estimator, target]`, over the replications that the whole cell has.

    Series are read in the order of `in_order`, which keeps those of one target together.
    """

    def __init__(
        self,
        store: Store,
        cell: CellRecord,
        level: float,
        count: int | None = None,
        controlled: bool = False,
        common: bool = False,
        pool: Executor | None = None,
    ) -> None:
        """Prepare to read a cell, or only its first `count` replications.

        `controlled` asks for control variates. `common` restricts every measure to the replications
        in which all the series succeeded. The threads of `pool` share the passes over a long cell.
        """
        self.store, self.cell, self.level = store, cell, level
        self.count = store.done(cell) if count is None else count
        self.passes = Passes(self.count, pool)
        self.together = 1 if self.passes.is_long else max(READ_TOGETHER // max(self.count, 1), 1)
        self._most = KEPT_IF_LONG if self.passes.is_long else max(KEPT // max(self.count, 1), 1)
        self.controls = None
        if controlled:
            scores = [(cell.score_source or "", str(at)) for at in range(cell.score_count)]
            read = partial(_scores, store, cell.key, scores, self.passes)
            self.controls = Controls(cell.score_count, self.passes, read)
        targets = {
            target: at for at, target in enumerate(dict.fromkeys(s.target for s in cell.series))
        }
        self.in_order = sorted(cell.series, key=lambda series: targets[series.target])
        self._places = {(s.estimator, s.target): at for at, s in enumerate(self.in_order)}
        self._all_fit = len(cell.series) <= self._most
        self._loaded: dict[tuple[str, str], SeriesData] = {}
        self._variables = cell.variables
        self._scope: Rows = None
        if common:
            self._scope = intersection(self._own(name).succeeded for name in self._places)

    @cached_property
    def series_groups(self) -> list[list[Series]]:
        """Return `in_order`, cut between targets into groups that are in memory together."""
        series_groups: list[list[Series]] = [[]]
        for _, group in groupby(self.in_order, lambda series: series.target):
            if len(series_groups[-1]) >= self.together:
                series_groups.append([])
            series_groups[-1] += group
        return series_groups

    def __contains__(self, name: tuple[str, str]) -> bool:
        return name in self._places

    def __getitem__(self, name: tuple[str, str]) -> SeriesData:
        data = self._own(name)
        data.scope, reference = self._scope, data.series.reference
        if data.reference is None and reference and reference != data.series.estimator:
            data.reference = self[reference, data.series.target]
        return data

    def _own(self, name: tuple[str, str]) -> SeriesData:
        """Return a series, reading it if need be and dropping those that were used longest ago."""
        if self._all_fit and name in self._loaded:
            return self._loaded[name]
        if name not in self._loaded:
            first = self._places[name]
            self._load(self.in_order[first : first + self.together])
        self._loaded[name] = sample = self._loaded.pop(name)
        while len(self._loaded) > self._most:
            del self._loaded[next(iter(self._loaded))]
        return sample

    def _load(self, wanted: list[Series]) -> None:
        wanted = [each for each in wanted if (each.estimator, each.target) not in self._loaded]
        columns = [(each.source, each.column) for each in wanted]
        columns += [(each.truth_source, each.target) for each in wanted if each.truth_source]
        stored = _fields(self.store, self.cell.key, columns, self.passes)
        truths = iter(stored[len(wanted) :])
        for series, replications in zip(wanted, stored, strict=False):
            own = next(truths) if series.truth_source else None
            self._loaded[series.estimator, series.target] = SeriesData(
                series, replications, self.level, self.passes, own, self.controls, self._variables
            )


def samples_of(
    index: Index,
    store: Store,
    cell: CellRecord,
    count: int | None = None,
    pool: Executor | None = None,
) -> CellSamples:
    """Return the samples of a cell, as the study's `control_variates` and `failures` ask."""
    controlled = bool(cell.score_source or index.config.get("control_variates"))
    return CellSamples(
        store, cell, index.level, count, controlled, index.failures == "common", pool
    )


def _fields(
    store: Store, key: str, columns: Sequence[tuple[str, str]], passes: Passes
) -> Sequence[Fields]:
    """Return some (source, column) pairs, read at once, or by span if the cell is long."""
    if passes.is_long:
        return [store.reader(key, source, column, passes.total) for source, column in columns]
    return store.read(key, columns, passes.total)


def _scores(
    store: Store, key: str, columns: Sequence[tuple[str, str]], passes: Passes, span: Span
) -> ndarray:
    return np.array([each.field("value", span) for each in _fields(store, key, columns, passes)])
