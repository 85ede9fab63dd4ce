"""The samples of one cell, read from the store a few columns at a time."""

from simstudy.analysis.sample import Sample
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Series

READ_TOGETHER, KEPT = 2**21, 2**24  # replications × series


class CellSamples:
    """`samples[estimator, target]`, over the `count` replications that the whole cell has.

    Series are read in the order of `in_order`, which keeps those of one target together.
    """

    def __init__(self, store: Store, cell: CellRecord, level: float) -> None:
        self.store, self.cell, self.level = store, cell, level
        self.count = store.done(cell)
        targets = {
            target: at for at, target in enumerate(dict.fromkeys(s.target for s in cell.series))
        }
        self.in_order = sorted(cell.series, key=lambda series: targets[series.target])
        self._places = {(s.estimator, s.target): at for at, s in enumerate(self.in_order)}
        self._loaded: dict[tuple[str, str], Sample] = {}

    def __contains__(self, name: tuple[str, str]) -> bool:
        return name in self._places

    def __getitem__(self, name: tuple[str, str]) -> Sample:
        if name not in self._loaded:
            first, size = self._places[name], max(self.count, 1)
            self._load(self.in_order[first : first + max(READ_TOGETHER // size, 1)])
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
            self._loaded[series.estimator, series.target] = Sample(
                series, replications, self.level, own
            )
