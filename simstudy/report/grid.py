"""This module arranges a study's series on a grid, from which tables and figures select.

The grid's dimensions are the estimator, the target, and the factors that tell cells apart. A level
is one value of a dimension, as text.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.findings import Findings, param_column
from simstudy.errors import as_text, listed
from simstudy.report.labels import Labels
from simstudy.report.markup import shortened
from simstudy.report.phrases import sentences
from simstudy.store.index import CellRecord, Series

LONGEST_NAME = 48  # characters of an estimator's label that a legend or a note shows


class Point(NamedTuple):
    """A point is one series in one cell.

    `at` is its position among all the study's series, `cell_at` is its cell's position, and
    `levels` has its level of each factor.
    """

    at: int
    cell_at: int
    cell: CellRecord
    series: Series
    levels: dict[str, str]

    def of(self, dimension: str) -> str:
        """Return the point's level of a dimension, or "" if it has none."""
        if dimension in ("estimator", "target"):
            return getattr(self.series, dimension)
        return self.levels.get(dimension, "")


class SummaryRow(NamedTuple):
    """A summary row holds one measure of one series. The fields are columns of summary.csv."""

    value: float = math.nan
    mcse: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    theory: float = math.nan
    theory_kind: str = ""
    failed: int = 0
    note: str = ""
    flag: str = ""

    @property
    def flagged(self) -> bool:
        """Return whether the value and its mcse are flagged as not to be trusted."""
        return bool(self.flag)


class Grid:
    """A grid arranges a study's series by "estimator", "target" and the `factors`.

    The factors tell the cells apart. They are "scenario", the params that scenarios' names give,
    any in `also`, and "n". `levels` has each dimension's levels in order, and `numbers` their
    values where they are numbers.
    """

    def __init__(self, findings: Findings, also: Sequence[str] = ()) -> None:
        self.findings, cells = findings, findings.index.cells
        self.measures, self.labels = findings.measures, Labels(findings)
        by_cell = _levels(cells, also)
        pairs = ((at, cell, series) for at, cell in enumerate(cells) for series in cell.series)
        self.points = [Point(i, *pair, by_cell[pair[0]]) for i, pair in enumerate(pairs)]
        self.levels: dict[str, list[str]] = {}
        self.numbers: dict[str, dict[str, float]] = {}
        names = dict.fromkeys(name for each in by_cell for name in each if name != "n")
        self.factors = [*names, "n"]
        for name in self.factors:
            self._order_levels(name, cells, by_cell)
        self.levels["target"] = [*dict.fromkeys(p.series.target for p in self.points)]
        present = dict.fromkeys(p.series.estimator for p in self.points)
        in_order = dict.fromkeys([*findings.index.estimators, *present])
        self.levels["estimator"] = [name for name in in_order if name in present]
        self._rank()
        self._rows: dict[str, list[SummaryRow | None]] = {}
        self.remarks: list[str] = []

    def _rank(self) -> None:
        """Set each level's position in `ranks`, and its priority for being shown in `preferred`."""
        self.ranks = {d: {v: at for at, v in enumerate(each)} for d, each in self.levels.items()}
        self.preferred = self.ranks | {"target": self._targets_by_interest()}

    def _order_levels(
        self, name: str, cells: list[CellRecord], by_cell: list[dict[str, str]]
    ) -> None:
        """Set a factor's levels. If each stands for one number, they are sorted by it."""
        values: dict[str, set[Any]] = defaultdict(set)
        own = next((k for k in cells[0].variables if param_column(k) == name), name)
        for cell, levels in zip(cells, by_cell, strict=True):
            value = cell.n if name == "n" else cell.varying.get(own, cell.params.get(own))
            values[levels.get(name, "")].add(value if _finite(value) else None)
        numbers = {level: each.pop() for level, each in values.items() if level and len(each) == 1}
        self.levels[name] = [*values]
        if len(numbers) == len(values.keys() - {""}) > 0 and all(map(_finite, numbers.values())):
            self.numbers[name] = numbers
            self.levels[name].sort(key=lambda level: numbers.get(level, math.inf))

    def _targets_by_interest(self) -> dict[str, int]:
        """Return each target's priority for being shown, where not all can be.

        Those that claims name come first, then the first entry of each vector, the second, and so
        on.
        """
        claims = " ".join(each["claim"] for each in self.findings.index.claims)
        seen: Counter[str] = Counter()
        keys = {}
        for target in self.levels["target"]:
            seen[family := target.partition("[")[0]] += 1
            keys[target] = (f".{target}" not in claims, seen[family])
        return {target: at for at, target in enumerate(sorted(keys, key=keys.__getitem__))}

    def rows(self, measure: str) -> list[SummaryRow | None]:
        """Return the measure's row for each `Point.at`, or None where it does not apply."""
        if measure not in self._rows:
            self._rows[measure] = self._read(measure)
        return self._rows[measure]

    def _read(self, measure: str) -> list[SummaryRow | None]:
        summary = self.findings.summary
        positions = np.flatnonzero(summary.measure == measure)
        # Every series ends with its failure rate.
        series = np.searchsorted(np.flatnonzero(summary.measure == "failure_rate"), positions)
        columns = (summary[name].take(positions).tolist() for name in SummaryRow._fields)
        rows: list[SummaryRow | None] = [None] * len(self.points)
        for at, *fields in zip(series.tolist(), *columns, strict=True):
            rows[at] = SummaryRow(*fields)
        return rows

    def row(self, point: Point, measure: str) -> SummaryRow:
        return self.rows(measure)[point.at] or SummaryRow()

    def squared_bias(self, point: Point) -> float:
        bias = self.row(point, "bias").value
        return bias * bias

    def values(self, measure: str) -> np.ndarray:
        """Return the measure's value for each `Point.at`, or NaN where there is none."""
        return np.array([row.value if row else math.nan for row in self.rows(measure)], float)

    def having(self, measure: str) -> "Selection":
        """Return the series that the measure applies to, whether or not it has a value."""
        points = [point for point, row in zip(self.points, self.rows(measure), strict=True) if row]
        return Selection(self, points, points)

    def varies(self, dimension: str) -> bool:
        return len(self.levels.get(dimension, ())) > 1

    def estimator_list(self, names: Iterable[str], most: int = 4) -> str:
        """Return the labels of some estimators as plain text, for a sentence about them."""
        labels = (self.labels.estimator(name).plain for name in dict.fromkeys(names))
        return listed((shortened(label, LONGEST_NAME) for label in labels), most)


def _finite(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _levels(cells: list[CellRecord], also: Sequence[str]) -> list[dict[str, str]]:
    """Return each cell's level of each factor.

    A scenario named "skewed, df=3" has the levels {"scenario": "skewed", "df": "3"}. If such levels
    do not tell all cells apart, the only factors are the scenario's whole name and n.
    """
    params = dict.fromkeys(name for cell in cells for name in cell.varying)
    param = re.compile(f"(?:^|, )({'|'.join(map(re.escape, params)) or '(?!)'})=")
    sizes = [{"n": "" if cell.n is None else str(cell.n)} for cell in cells]
    by_cell = []
    for cell, size in zip(cells, sizes, strict=True):
        name, *parts = param.split(cell.scenario)
        own = cell.params | cell.varying
        extra = {k: own[k] for k in also if own.get(k) is not None}
        given = {k: f"{v:.12g}" if _finite(v) else as_text(v) for k, v in extra.items()}
        given |= zip(parts[::2], parts[1::2], strict=True)
        by_cell.append({"scenario": name, **{param_column(k): v for k, v in given.items()}, **size})
    nameless = [{k: v for k, v in each.items() if k != "scenario"} for each in by_cell]
    whole = [{"scenario": c.scenario, **size} for c, size in zip(cells, sizes, strict=True)]
    # Named scenarios lie along a param that was asked for, if it is all that tells them apart.
    is_asked_for = params.keys() & also and "scenario" not in also
    for choice in [nameless, by_cell] if is_asked_for else [by_cell]:
        if len({tuple(each.items()) for each in choice}) == len(cells):
            return choice
    return whole


@dataclass(frozen=True)
class Selection:
    """A selection holds the `points` to show, out of those that are `eligible`.

    The difference is what was left out for lack of room, which a note reports. `blank` has the
    points that were dropped because they have no value.
    """

    grid: Grid
    eligible: list[Point]
    points: list[Point]
    blank: tuple[Point, ...] = ()

    def where(self, test: Callable[[Point], Any]) -> "Selection":
        """Keep the points that pass a test; the rest count as left out."""
        return replace(self, points=[*filter(test, self.points)])

    def restricted_to(self, test: Callable[[Point], Any]) -> "Selection":
        """Keep the points that pass a test; the rest do not count as left out."""
        return replace(self.where(test), eligible=[*filter(test, self.eligible)])

    def chosen_by(self, options: Mapping[str, Any]) -> "Selection":
        """Keep the estimators, targets, scenarios and sample sizes that the options list."""
        names = ("estimators", "targets", "scenarios", "sample_sizes")
        estimators, targets, scenarios, sizes = (set(options.get(name, ())) for name in names)

        def is_wanted(point: Point) -> bool:
            return (
                (not estimators or point.series.estimator in estimators)
                and (not targets or point.series.target in targets)
                and (not scenarios or point.cell.scenario in scenarios)
                and (not sizes or point.cell.n in sizes)
            )

        return self.restricted_to(is_wanted)

    def with_value(self, measure: str) -> "Selection":
        """Keep the points that have a finite value of the measure, and count the rest as blank."""
        known = np.isfinite(self.grid.values(measure))
        return self.without_blanks(lambda point: known[point.at])

    def without_blanks(self, test: Callable[[Point], Any]) -> "Selection":
        """Keep the points that pass a test, and count the rest as blank."""
        blank = {point.at: point for point in self.points if not test(point)}
        kept = self.restricted_to(lambda point: point.at not in blank)
        return replace(kept, blank=(*self.blank, *blank.values()))

    def varying(self, dimensions: Iterable[str]) -> list[str]:
        """Return those of the dimensions in which the points have several levels."""
        return [each for each in dimensions if len(self.levels(each)) > 1]

    def levels(self, dimension: str) -> list[str]:
        """Return the points' levels of a dimension, in the grid's order."""
        present = {point.of(dimension) for point in self.points}
        return sorted(present, key=self.grid.ranks[dimension].__getitem__)

    def split(self, dimensions: Sequence[str]) -> dict[tuple[str, ...], "Selection"]:
        """Return the points by their levels of some dimensions, in the order of those levels."""
        groups = defaultdict(list)
        for point in self.points:
            groups[tuple(map(point.of, dimensions))].append(point)
        ranks = [self.grid.ranks[each] for each in dimensions]
        keys = sorted(groups, key=lambda key: [*map(dict.__getitem__, ranks, key)])
        return {key: replace(self, points=groups[key]) for key in keys}

    @property
    def estimators_per_target(self) -> int:
        """Return the most estimators that one target has."""
        pairs = {(point.series.target, point.series.estimator) for point in self.points}
        return max(Counter(target for target, _ in pairs).values(), default=1)

    def at_most(self, dimensions: Sequence[str], most: int) -> "Selection":
        """Keep at most `most` combinations of levels, by thinning the longest dimension first."""
        keys = [tuple(map(point.of, dimensions)) for point in self.points]
        kept = every = set(keys)
        counts = [min(len({key[at] for key in every}), most) for at in range(len(dimensions))]
        while len(kept) > most:
            kept = every
            for at, dimension in enumerate(dimensions):
                levels = self._chosen(dimension, {key[at] for key in kept}, counts[at])
                kept = {key for key in kept if key[at] in levels}
            longest = max(range(len(counts)), key=lambda at: (counts[at], at))
            # Dropping a sixth at a time reaches the limit quickly, and does not go far below it.
            counts[longest] -= max(counts[longest] // 6, 1)
        pairs = zip(self.points, keys, strict=True)
        return replace(self, points=[point for point, key in pairs if key in kept])

    def _chosen(self, dimension: str, present: Iterable[str], count: int) -> set[str]:
        """Return `count` levels: evenly spread if they are numbers, and else the first."""
        levels = sorted(present, key=self.grid.preferred[dimension].__getitem__)
        if dimension not in self.grid.numbers or len(levels) <= count:
            return set(levels[:count])
        return {levels[round(at)] for at in np.linspace(0, len(levels) - 1, count)}

    @property
    def left_out(self) -> str:
        """Return a sentence or two on what is not shown."""
        nouns = {"n": "sample sizes"} | {d: f"{d}s" for d in ("scenario", "target", "estimator")}
        cuts, sets = [], (self.points, self.eligible)
        if len(self.points) < len(self.eligible):
            for dimension in self.grid.levels:
                shown, every = (len({p.of(dimension) for p in each} - {""}) for each in sets)
                if shown < every:
                    noun = nouns.get(dimension, f"values of {dimension}")
                    cuts.append(f"{shown:,} of {every:,} {noun}")
            cuts = cuts or [f"{len(self.points):,} of {len(self.eligible):,} series"]
        said = [f"Shown: {', '.join(cuts)}."] if cuts else []
        if self.blank:
            blank = self.grid.estimator_list(point.series.estimator for point in self.blank)
            said.append(f"Cells with no value for {blank} are left out.")
        return sentences(said)
