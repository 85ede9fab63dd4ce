"""The samples of one cell, read from the store a few columns at a time."""

from functools import cached_property, partial
from itertools import groupby

import numpy as np
from numpy import ndarray

from simstudy.analysis.controls import Controls
from simstudy.analysis.series_data import Rows, SeriesData, intersection
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series

READ_TOGETHER, KEPT = 2**21, 2**24  # replications × series


class CellSamples:
    """`samples[estimator, target]`, over the `count` replications that the whole cell has.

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
    ) -> None:
        """`count` takes only the first replications, and `controlled` asks for control variates.

        `common` restricts every measure to the replications in which all the series succeeded.
        """
        self.store, self.cell, self.level = store, cell, level
        self.count = store.done(cell) if count is None else count
        self.together = max(READ_TOGETHER // max(self.count, 1), 1)
        self.controls = None
        if controlled:
            read = partial(_scores, store, cell, self.count)
            self.controls = Controls(cell.score_count, self.count, read)
        targets = {
            target: at for at, target in enumerate(dict.fromkeys(s.target for s in cell.series))
        }
        self.in_order = sorted(cell.series, key=lambda series: targets[series.target])
        self._places = {(s.estimator, s.target): at for at, s in enumerate(self.in_order)}
        self._all_fit = len(cell.series) * self.count <= KEPT
        self._loaded: dict[tuple[str, str], SeriesData] = {}
        self._variables = cell.variables
        self._scope: Rows = None
        if common:
            self._scope = intersection(self._own(name).succeeded for name in self._places)

    @cached_property
    def slabs(self) -> list[list[Series]]:
        """`in_order`, cut between targets into stretches that are in memory together."""
        slabs: list[list[Series]] = [[]]
        for _, group in groupby(self.in_order, lambda series: series.target):
            if len(slabs[-1]) >= self.together:
                slabs.append([])
            slabs[-1] += group
        return slabs

    def __contains__(self, name: tuple[str, str]) -> bool:
        return name in self._places

    def __getitem__(self, name: tuple[str, str]) -> SeriesData:
        data = self._own(name)
        data.scope, reference = self._scope, data.series.reference
        if data.reference is None and reference and reference != data.series.estimator:
            data.reference = self[reference, data.series.target]
        return data

    def _own(self, name: tuple[str, str]) -> SeriesData:
        if self._all_fit and name in self._loaded:
            return self._loaded[name]
        if name not in self._loaded:
            first = self._places[name]
            self._load(self.in_order[first : first + self.together])
        self._loaded[name] = sample = self._loaded.pop(name)
        while len(self._loaded) > max(KEPT // max(self.count, 1), 1):
            del self._loaded[next(iter(self._loaded))]
        return sample

    def _load(self, wanted: list[Series]) -> None:
        wanted = [each for each in wanted if (each.estimator, each.target) not in self._loaded]
        columns = [(each.source, each.column) for each in wanted]
        columns += [(each.truth_source, each.target) for each in wanted if each.truth_source]
        stored = self.store.read(self.cell.key, columns, self.count)
        truths = iter(stored[len(wanted) :])
        for series, replications in zip(wanted, stored, strict=False):
            own = next(truths).value if series.truth_source else None
            self._loaded[series.estimator, series.target] = SeriesData(
                series, replications, self.level, own, self.controls, self._variables
            )


def samples_of(
    index: Index, store: Store, cell: CellRecord, count: int | None = None
) -> CellSamples:
    """The samples of a cell, as the study's `control_variates` and `failures` ask."""
    controlled = bool(cell.score_source or index.config.get("control_variates"))
    return CellSamples(store, cell, index.level, count, controlled, index.failures == "common")


def _scores(store: Store, cell: CellRecord, count: int) -> ndarray:
    columns = [(cell.score_source or "", str(at)) for at in range(cell.score_count)]
    return np.array([each.value for each in store.read(cell.key, columns, count)])
