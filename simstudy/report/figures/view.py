"""This module gives each figure its view of a study: its options, x axis and estimators."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from simstudy.analysis.cells import samples_of
from simstudy.analysis.findings import Findings, param_column
from simstudy.analysis.passes import Passes, intersection
from simstudy.analysis.sample import Sample
from simstudy.analysis.series_data import SeriesData
from simstudy.config.figures import OF_SINGLE_SERIES, OPTIONS, numeric_options
from simstudy.config.tables import DIMENSIONS
from simstudy.errors import listed
from simstudy.report.descriptions import assignments, params_of
from simstudy.report.figures.style import COLOURS, Theme, estimator_style
from simstudy.report.figures.text import figure_text
from simstudy.report.grid import LONGEST_NAME, Grid, Point, Selection
from simstudy.report.markup import Text, shortened
from simstudy.report.regrouping import along_option, averaged_over_targets

DRAWN = 10_000
"""Figures of raw estimates use no more than this many replications, from the first on."""
USUAL_PANELS, PANELS_ON_A_SLIDE = 12, 8  # the most in one figure, unless `panels` is given
# These are the most characters that a figure shows of each kind of text.
LONGEST_TEXT, LONGEST_AXIS_LABEL, LONGEST_SETTING, LONGEST_MODEL = 70, 40, 48, 160
# A dimension can be the x axis only if its lines have this many points on average. Sizes that
# differ only between scenarios would make lines of one point.
FEWEST_POINTS = 1.5


class NothingToDraw(Exception):
    """The study lacks what a kind of figure needs. The message says what."""


@dataclass
class FigureCache:
    """A cache keeps what a study's figures have in common, so that it is computed or said once."""

    grids: dict[tuple[str, ...], Grid] = field(default_factory=dict)
    samples: dict[tuple[int, str, str], Sample] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


class StudyView:
    """A view is a study as one figure sees it, with the options of all figures and its `own`.

    `x` is the dimension on the x axis, or None if no number varies. `styles` and `labels` have the
    estimators that are drawn, by name.
    """

    def __init__(
        self,
        findings: Findings,
        own: Mapping[str, Any] | None = None,
        shared: FigureCache | None = None,
    ) -> None:
        index = findings.index
        self.findings, self.shared = findings, shared or FigureCache()
        options = {name: param.default for name, param in OPTIONS.items()}
        self.options = options = options | index.figures | dict(own or {})
        self.theme = Theme.of(options)
        options["panels"] = options["panels"] or (
            PANELS_ON_A_SLIDE if self.theme.is_slide else USUAL_PANELS
        )
        self.facets = [d if d in DIMENSIONS else param_column(d) for d in options["facets"]]
        option = options["x"] if options["x"] in numeric_options(index) else None
        if options.get("kind") in OF_SINGLE_SERIES:
            options |= {"average": None, "x": None if option else options["x"]}
            option = None
        also = (*([options["x"]] if options["x"] and not option else []), *options["facets"])
        if also not in self.shared.grids:
            self.shared.grids[also] = Grid(findings, also)
        self.grid, self._selection = self.shared.grids[also], options
        order = self.grid.levels["estimator"]
        if options["average"]:
            self._regroup(averaged_over_targets)
        if option:
            self._regroup(lambda chosen: along_option(chosen, option))
            order = self.grid.levels["estimator"]
        present = self._chosen("failure_rate").levels("estimator")[: len(COLOURS)]
        # An estimator keeps its style when others are left out, as long as there are enough.
        order = order if len(order) <= len(COLOURS) else present
        self.styles = {name: estimator_style(order.index(name)) for name in present}
        self.labels = {
            name: self.text(self.grid.labels.estimator(name), LONGEST_NAME) for name in present
        }
        self.x = option or self._x()

    def for_figure(self, own: Mapping[str, Any]) -> "StudyView":
        """Return the view of one entry of `kinds`."""
        return StudyView(self.findings, own, self.shared)

    def _regroup(self, regroup: Callable[[Selection], Grid]) -> None:
        self.grid, self._selection = regroup(self._chosen("failure_rate")), {}

    def _chosen(self, measure: str) -> Selection:
        return self.grid.having(measure).chosen_by(self._selection)

    def remark(self, sentence: str) -> None:
        """Tell the user something once, however many figures meet it."""
        if sentence not in self.shared.remarks:
            self.shared.remarks.append(sentence)

    def text(self, text: Text, most: int = LONGEST_TEXT) -> str:
        """Return a text as matplotlib takes it."""
        typeset, invalid = figure_text(text, most)
        for label in invalid:
            place = (
                "a title" if label.fallback == label.source else f"the label of {label.fallback}"
            )
            self.remark(f"The maths in {place} is not valid; it is shown as typed.")
        return typeset

    def _x(self) -> str | None:
        """Return the dimension for the x axis: n, unless a param has twice as many values."""
        given, everything = self.options["x"], self.select("failure_rate", needed=False)
        counts = {d: len({*everything.levels(d)} - {""}) for d in self.grid.numbers}
        if given and (name := given if given == "n" else param_column(given)) in counts:
            return name
        cells, factors = len(everything.split(self.grid.factors)), self.grid.factors
        lines = {d: len(everything.split([f for f in factors if f != d])) for d in counts}
        counts = {
            d: k
            for d, k in counts.items()
            if cells >= FEWEST_POINTS * lines[d] and d not in self.facets
        }
        sizes = counts.pop("n", 0)
        complete = [d for d in counts if "" not in self.grid.levels[d]]
        best = max(complete, key=counts.__getitem__, default=None)
        if best and counts[best] >= max(2 * sizes, 3):
            return best
        return "n" if sizes else None

    def axis_label(self, dimension: str | None) -> str:
        return self.text(self.grid.labels.axis(dimension), LONGEST_AXIS_LABEL) if dimension else ""

    @property
    def x_label(self) -> str:
        return self.axis_label(self.x)

    def defined(self, measure: str) -> str:
        return self.grid.labels.defined(measure).plain

    def select(self, measure: str, needed: bool = True) -> Selection:
        """Return the points that a measure applies to and that the config wants drawn.

        If the measure is `needed` and none of them has a value, it raises `NothingToDraw`.
        """
        chosen = self._chosen(measure).where(lambda point: point.series.estimator in self.styles)
        if needed and not chosen.with_value(measure).points:
            if self.options["average"] and not self.grid.points:
                raise NothingToDraw("its estimators have no target in common to average over")
            raise NothingToDraw(f"no estimator has a value of {measure}")
        return chosen

    def with_value(self, measure: str) -> Selection:
        """Return the points of `select` that have a value of the measure."""
        return self.select(measure).with_value(measure)

    def sample(self, point: Point) -> Sample:
        """Return the finite estimates that a series' measures use, from its first replications."""
        key = point.cell_at, point.series.estimator, point.series.target
        samples = self.shared.samples
        if key not in samples:
            data = self._first_replications(point)
            rows = intersection([data.having("estimate"), data.scope])
            samples[key] = data.sample(rows)
        return samples[key]

    def _first_replications(self, point: Point) -> SeriesData:
        series, findings = point.series, self.findings
        count = min(findings.done[point.cell_at], DRAWN)
        if findings.index.failures == "common":  # which takes reading the whole cell
            samples = samples_of(findings.index, findings.store, point.cell, count)
            return samples[series.estimator, series.target]
        columns = [(series.source, series.column)]
        columns += [(series.truth_source, series.target)] if series.truth_source else []
        stored, *truths = findings.store.read(point.cell.key, columns, count)
        return SeriesData(
            series, stored, findings.index.level, Passes(count), truths[0] if truths else None
        )

    def others(self, *used: str | None) -> list[str]:
        """Return the dimensions that tell panels apart, given those `used` within a panel.

        The facets come last, in their order.
        """
        every = [*self.grid.factors, "target"]
        if "estimator" in self.facets:
            every.append("estimator")
        every = [d for d in every if d not in self.facets] + [d for d in self.facets if d in every]
        return [d for d in every if d not in used]

    def heading(self, dimensions: Sequence[str], levels: Sequence[str]) -> list[str]:
        """Return the parts of a panel's title."""
        given = dict(zip(dimensions, levels, strict=True))
        parts = [self.labels[given.pop("estimator")], "\n"] if "estimator" in given else []
        order = sorted(given, key=lambda dimension: dimension != "target")
        telling = [d for d in order if given[d] and (d in ("target", "n") or self.grid.varies(d))]
        for dimension in telling:
            if dimension == "target" and self.options["average"]:
                parts.append("Mean over targets")
            else:
                parts.append(self.text(self.grid.labels.headings([dimension], [given[dimension]])))
        return parts

    def setting(self, shown: Selection) -> list[str]:
        """Return sentences on the model and the truths, if the figure shows a single scenario."""
        cells = {point.cell.scenario: point.cell for point in shown.points}
        if len(cells) != 1:
            return []
        (cell,), labels = cells.values(), self.grid.labels
        params = _constant((k, v) for p in shown.points for k, v in params_of(p.cell).items())
        truths = _constant((p.series.target, p.series.truth) for p in shown.points)
        truths = {
            target: truth
            for target, truth in truths.items()
            if math.isfinite(truth) and target.partition("[")[0] not in params
        }

        def told(values: Mapping[str, Any]) -> str:
            """Return the values in words, leaving flags and long values to the methods section."""
            kept = {name: value for name, value in values.items() if not isinstance(value, bool)}
            texts = (each.plain for each in assignments(labels, kept))
            return listed((text for text in texts if len(text) <= LONGEST_SETTING), 6)

        index, said = self.findings.index, []
        if cell.model:
            # A model that the config writes out has no name, and is described by its text.
            places = [index.config, *(index.config.get("scenarios") or ())]
            is_written_out = any(isinstance(each.get("model"), list | dict) for each in places)
            model = f"{cell.model_about}," if is_written_out else cell.model
            words = (
                f"{shortened(model, LONGEST_MODEL)} with {told(params)}"
                if told(params)
                else model.rstrip(",")
            )
            said.append(f"Model: {words}.")
        if told(truths) and not self.options["average"]:
            said.append(f"Truth: {told(truths)}.")
        return said


def _constant(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the names that have the same value wherever they occur, with that value."""
    values: dict[str, Any] = {}
    differing = set()
    for name, value in pairs:
        first = values.setdefault(name, value)
        if first is not value and first != value:
            differing.add(name)
    return {name: value for name, value in values.items() if name not in differing}
