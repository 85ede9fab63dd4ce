"""What the figures of a study share: its x axis, its panels, and the estimators that are drawn."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from simstudy.analysis.cells import samples_of
from simstudy.analysis.findings import Findings, param_column
from simstudy.analysis.sample import Sample
from simstudy.analysis.series_data import SeriesData, intersection
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.style import (
    COLOURS,
    EstimatorStyle,
    Theme,
    estimator_style,
    plain_text,
)
from simstudy.report.figures.text import maths_text
from simstudy.report.grid import Grid, Point, Selection
from simstudy.report.phrases import defined
from simstudy.study.figures import FIGURES

DRAWN = 10_000
"""Figures of raw estimates use the first so many replications, however many there are."""


class NothingToDraw(Exception):
    """The study lacks what a kind of figure needs. The message says what."""


class StudyView:
    """`x` is the dimension on the x axis, or None if no number varies."""

    def __init__(self, findings: Findings) -> None:
        index = findings.index
        self.findings = findings
        self.options = {name: param.default for name, param in FIGURES.items()} | index.figures
        options, own = self.options, ("n", "scenario", "target", "estimator")
        self.grid = grid = Grid(findings, [*filter(None, [options["x"]]), *options["facets"]])
        self.theme = Theme(**{each.name: options[each.name] for each in fields(Theme)})
        self.facets = [each if each in own else param_column(each) for each in options["facets"]]
        wanted = options["estimators"] or grid.levels["estimator"]
        present = [name for name in grid.levels["estimator"] if name in wanted][: len(COLOURS)]
        # An estimator keeps its mark when others are left out, as long as there are enough marks.
        order = (
            grid.levels["estimator"] if len(grid.levels["estimator"]) <= len(COLOURS) else present
        )
        self.styles: dict[str, EstimatorStyle] = {
            name: estimator_style(order.index(name)) for name in present
        }
        self.remarks: list[str] = []
        self.labels = {name: self._label(name) for name in present}
        self._samples: dict[int, Sample] = {}
        self.x = self._x()

    def _label(self, name: str) -> str:
        label = self.findings.index.estimators.get(name, {}).get("label") or name
        try:
            return maths_text(label) if label != name else plain_text(name, 48)
        except (ValueError, RecursionError):
            self.remarks.append(
                f"The maths in the label of {name} is not valid; it is shown as typed."
            )
            return plain_text(label, 48)

    def _x(self) -> str | None:
        """n, unless a param has twice as many values, and enough to make a curve."""
        given, everything = self.options["x"], self.select("failure_rate", needed=False)
        counts = {d: len({*everything.levels(d)} - {""}) for d in self.grid.numbers}
        if given and (name := given if given == "n" else param_column(given)) in counts:
            return name
        cells, factors = len(everything.split(self.grid.factors)), self.grid.factors
        # Sizes that differ only between scenarios would make lines of one point.
        lines = {d: len(everything.split([f for f in factors if f != d])) for d in counts}
        counts = {
            d: k for d, k in counts.items() if cells >= 1.5 * lines[d] and d not in self.facets
        }
        sizes = counts.pop("n", 0)
        complete = [d for d in counts if "" not in self.grid.levels[d]]
        best = max(complete, key=counts.__getitem__, default=None)
        if best and counts[best] >= max(2 * sizes, 3):
            return best
        return "n" if sizes else None

    @property
    def x_label(self) -> str:
        return "Sample size n" if self.x == "n" else plain_text(str(self.x), 40)

    def defined(self, measure: str) -> str:
        return defined(self.grid.measures[measure])

    def select(self, measure: str, needed: bool = True) -> Selection:
        """The points that a measure applies to and that the config wants drawn."""
        names = ("estimators", "targets", "scenarios", "sample_sizes")
        estimators, targets, scenarios, sizes = (set(self.options[name]) for name in names)

        def wanted(point: Point) -> bool:
            return (
                (not estimators or point.series.estimator in estimators)
                and (not targets or point.series.target in targets)
                and (not scenarios or point.cell.scenario in scenarios)
                and (not sizes or point.cell.n in sizes)
            )

        chosen = self.grid.having(measure).restricted_to(wanted)
        chosen = chosen.where(lambda point: point.series.estimator in self.styles)
        if needed and not chosen.with_value(measure).points:
            raise NothingToDraw(f"no estimator has a value of {measure}")
        return chosen

    def with_value(self, measure: str) -> Selection:
        """As `select`, without the points that have no value."""
        return self.select(measure).with_value(measure)

    def sample(self, point: Point) -> Sample:
        """The finite estimates of a series that its measures use, from its first replications."""
        if point.at not in self._samples:
            data = self._first_replications(point)
            rows = intersection([data.having("estimate"), data.scope])
            self._samples[point.at] = data.sample(rows)
        return self._samples[point.at]

    def _first_replications(self, point: Point) -> SeriesData:
        series, findings = point.series, self.findings
        count = min(findings.done[point.cell_at], DRAWN)
        if findings.index.failures == "common":  # which takes reading the whole cell
            samples = samples_of(findings.index, findings.store, point.cell, count)
            return samples[series.estimator, series.target]
        columns = [(series.source, series.column)]
        columns += [(series.truth_source, series.target)] if series.truth_source else []
        stored, *truths = findings.store.read(point.cell.key, columns, count)
        return SeriesData(series, stored, findings.index.level, truths[0].value if truths else None)

    def others(self, *used: str | None) -> list[str]:
        """The dimensions that make panels when these are used within one; facets go last."""
        every = [*self.grid.factors, "target", *["estimator"] * ("estimator" in self.facets)]
        every = [d for d in every if d not in self.facets] + [d for d in self.facets if d in every]
        return [d for d in every if d not in used]

    def heading(self, dimensions: Sequence[str], levels: Sequence[str]) -> list[str]:
        """The parts of a panel's title."""
        given = dict(zip(dimensions, levels, strict=True))
        parts = [self.labels[given.pop("estimator")], "\n"] if "estimator" in given else []
        order = sorted(given, key=lambda dimension: dimension != "target")
        telling = [d for d in order if given[d] and (d in ("target", "n") or self.grid.varies(d))]
        return parts + [plain_text(self.grid.named(d, given[d]), 70) for d in telling]


class Panels:
    """A sheet with a panel for each combination of some dimensions, as far as there is room."""

    def __init__(
        self,
        view: StudyView,
        chosen: Selection,
        dimensions: Sequence[str],
        most: int | None = None,
        across: int = 3,
        **sizing: Any,
    ) -> None:
        self.view, most = view, most or int(view.options["panels"])
        if "estimator" in dimensions and len(chosen.split(dimensions)) > most:
            # Comparing the estimators is the point, so everything else gives way first.
            rest = [each for each in dimensions if each != "estimator"]
            tries = (chosen.at_most(rest, count) for count in range(most, 1, -1))
            fitting = (each for each in tries if len(each.split(dimensions)) <= most)
            chosen = next(fitting, None) or chosen.at_most(rest, 1)
        self.shown = chosen.at_most(dimensions, most)
        groups = self.shown.split(dimensions)
        if not groups:
            raise NothingToDraw("no series has what it needs")
        self.parts = [*groups.values()]
        titles = [view.heading(dimensions, key) for key in groups]
        self.layout = new_layout(view, titles, columns_for(view, [*groups], across), **sizing)
        self.layout.note(self.shown.left_out)

    def __iter__(self) -> Iterator[tuple[Axes, Selection]]:
        return zip(self.layout.axes, self.parts, strict=True)

    def legend(self, **style: Any) -> None:
        estimator_keys(self.view, self.layout, self.shown, **style)


def new_layout(
    view: StudyView, titles: Sequence[Sequence[str]], columns: int, **sizing: Any
) -> FigureLayout:
    layout = FigureLayout(view.theme, titles, columns, **sizing)
    layout.warning = view.findings.partial
    return layout


def estimator_keys(view: StudyView, layout: FigureLayout, shown: Selection, **style: Any) -> None:
    for name in shown.levels("estimator"):
        handle = Line2D([], [], label=f"={name}", **view.styles[name].style(view.theme) | style)
        layout.key(handle, view.labels[name])


def columns_for(view: StudyView, keys: Sequence[tuple[str, ...]], across: int) -> int:
    """Panels that share their first levels make a row, if that fits; else they wrap evenly."""
    count, fit = len(keys), view.theme.most_columns
    runs = [{*Counter(key[:at] for key in keys).values()} for at in range(len(keys[0]) + 1)]
    even = [min(run) for run in runs if len(run) == 1]
    if len(view.facets) == 2 and len(runs) > 1 and max(runs[-2]) == min(runs[-2]) <= fit:
        return max(runs[-2])
    widest = min(fit, 6 if across > 3 else 4)
    most_rows = count if view.facets else 4
    if rows := [size for size in even if 1 < size <= widest and 1 < count / size <= most_rows]:
        return max(rows)
    if across > 3 and count <= min(5, fit):
        return count
    most = min(max(across, 4 * (count > 9 or count in (7, 8) or bool(view.facets))), fit)
    return math.ceil(count / math.ceil(count / most))


def row_names(
    view: StudyView, layout: FigureLayout, down: Sequence[str], keys: Sequence[tuple]
) -> list[str]:
    if [*down] == ["estimator"]:
        return [layout.fitted(view.labels[name]) for (name,) in keys]
    named = [
        [view.grid.named(*pair).removeprefix("Target: ") for pair in zip(down, key, strict=True)]
        for key in keys
    ]
    return [layout.fitted(plain_text(", ".join(filter(None, each)), 80)) for each in named]
