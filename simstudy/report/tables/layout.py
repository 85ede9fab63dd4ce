"""This module arranges a study's measures as a table. Every value that is asked for has a cell."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.findings import param_column
from simstudy.analysis.measured import Flag
from simstudy.analysis.rounding import rounded
from simstudy.config.figures import figure_entries
from simstudy.config.tables import DIMENSIONS
from simstudy.report.grid import Grid, Point, SummaryRow
from simstudy.report.markup import Text
from simstudy.report.phrases import span
from simstudy.report.tables.text_table import NumberCell, TableColumn, TableRow, TextTable

MOST_COLUMNS = 12
"""With more levels than this, n or a param goes down the rows, unless `columns` names it."""
NO_VALUE = "–"
LARGEST_FIXED = 1e15  # From here on, a float has no decimals to show.
# Each mark that a table uses is explained by its sentence in the caption.
MARKS = {
    "†": "† Heavy tails: the value and its error may be unreliable.",
    "§": "§ Unreliable; summary.csv gives the reason.",
    "‡": "‡ Failed replications are left out.",
    NO_VALUE: "A dash marks no value; summary.csv gives the reason.",
}
ORDERED_BY_OPTION = {"estimator": "estimators", "target": "targets", "scenario": "scenarios"}


class NothingToTabulate(Exception):
    """No series has any of the measures that a table was asked for."""


class TableEntry(NamedTuple):
    """An entry is one number of a table: a measure of a series, with all of its levels."""

    point: Point
    measure: str
    levels: dict[str, str]

    def key(self, dimensions: Sequence[str]) -> tuple[str, ...]:
        """Return the entry's levels of some dimensions, which place it in a row or a column."""
        return tuple(self.levels.get(each, "") for each in dimensions)


def usual_measures(grid: Grid) -> list[str]:
    """Return the measures that get a table by default: the usual ones, and any that are named."""
    index = grid.findings.index
    named = {"bias", "variance", "mse", "coverage", "interval_width", *index.measures}
    named.update(index.called_in_claims())
    named |= {figure["kind"] for figure in figure_entries(index.figures)}
    has_tests = any("p_value" in point.series.gives for point in grid.points)
    if "power" in named or has_tests:
        named.add("rejection")
    if len(grid.having("bias").points) < len(grid.points):
        named.add("mean")
    if np.any(grid.values("failure_rate") > 0):
        named.add("failure_rate")
    return [m for m in grid.measures if m in named and np.isfinite(grid.values(m)).any()]


def table_options(grid: Grid) -> dict[str, dict[str, Any]]:
    """Return the options of each table that the config asks for, by the name of its files."""
    entries = grid.findings.index.tables
    taken = {each["name"].lower() for each in entries if isinstance(each, dict) and "name" in each}
    tables: dict[str, dict[str, Any]] = {}
    for each in entries:
        if isinstance(each, str):
            measures = usual_measures(grid) if each == "default" else [each]
            tables |= {m: {"measures": [m]} for m in measures if m.lower() not in taken}
            taken |= {measure.lower() for measure in measures}
        elif "name" in each:
            tables[each["name"]] = each
        else:
            measures = each.get("measures", ())
            tables[free_name(measures[0] if len(measures) == 1 else "table", taken)] = each
    return tables


def free_name(stem: str, taken: set[str]) -> str:
    """Return `stem`, or else `stem_2` and so on, and add it in lower case to those `taken`."""
    name, count = stem, 1
    while name.lower() in taken:
        count += 1
        name = f"{stem}_{count}"
    taken.add(name.lower())
    return name


def measure_table(grid: Grid, options: Mapping[str, Any]) -> TextTable:
    """Lay out the measures as the options of a `tables` entry say. Raises `NothingToTabulate`."""
    asked = [*options.get("rows", ()), *options.get("columns", ())]
    if params := [name for name in asked if name not in DIMENSIONS]:
        grid = Grid(grid.findings, asked)
    measures = [*dict.fromkeys(options.get("measures") or usual_measures(grid))]
    # Where no param is asked for, a scenario is known by its whole name, params and all.
    whole_scenarios = "scenario" in asked and not params
    factors = ["scenario", "n"] if whole_scenarios else grid.factors
    entries = [*_entries(grid, measures, options, whole_scenarios)]
    if not entries:
        raise NothingToTabulate(f"no series that it selects has {' or '.join(measures)}")
    ranks = _ranks(grid, measures, options, whole_scenarios)
    varying = [d for d in (*factors, "target", "estimator", "measure") if _count(entries, d) > 1]
    sections, down, across = _arrangement(grid, entries, options, varying)

    def ordered(dimensions: list[str]) -> list[tuple[str, ...]]:
        orders = [ranks.get(each, {}) for each in dimensions]
        keys = {entry.key(dimensions) for entry in entries}
        return sorted(
            keys, key=lambda key: [o.get(k, -1) for o, k in zip(orders, key, strict=True)]
        )

    labels, outer, column_keys = grid.labels, [*sections, *down], ordered(across)
    cells = {
        (entry.key(outer), entry.key(across)): _cell(
            grid.row(entry.point, entry.measure), entry.measure, options
        )
        for entry in entries
    }
    rows = [
        TableRow(
            tuple(map(labels.level, outer, key)),
            [cells.get((key, column), NumberCell()) for column in column_keys],
            labels.headings(sections, key[: len(sections)]),
        )
        for key in ordered(outer)
    ]
    fixed = [d for d in (*factors, "target", "estimator") if d not in (*outer, *across)]
    return TextTable(
        [*map(labels.dimension, outer)],
        [TableColumn(tuple(map(labels.heading, across, key))) for key in column_keys],
        rows,
        len(sections),
        _caption(grid, entries, fixed, cells.values(), options),
    )


def _entries(
    grid: Grid, measures: list[str], options: Mapping[str, Any], whole_scenarios: bool
) -> Iterator[TableEntry]:
    """Yield each number that the options select."""
    for measure in measures:
        for point in grid.having(measure).chosen_by(options).points:
            series = point.series
            own = {"estimator": series.estimator, "target": series.target, "measure": measure}
            if whole_scenarios:
                own["scenario"] = point.cell.scenario
            yield TableEntry(point, measure, point.levels | own)


def _count(entries: list[TableEntry], dimension: str) -> int:
    """Return how many levels of a dimension the entries have."""
    return len({entry.levels.get(dimension, "") for entry in entries})


def _ranks(
    grid: Grid,
    measures: list[str],
    options: Mapping[str, Any],
    whole_scenarios: bool,
) -> dict[str, dict[str, int]]:
    """Return the position of each level. Levels that the options list are in the order given."""
    orders = {**grid.levels, "measure": measures}
    if whole_scenarios:
        orders["scenario"] = [cell.scenario for cell in grid.findings.index.cells]
    for dimension, option in ORDERED_BY_OPTION.items():
        orders[dimension] = [*options.get(option, ()), *orders.get(dimension, ())]
    return {d: {v: at for at, v in enumerate(dict.fromkeys(each))} for d, each in orders.items()}


def _arrangement(
    grid: Grid, entries: list[TableEntry], options: Mapping[str, Any], varying: list[str]
) -> tuple[list[str], list[str], list[str]]:
    """Return the dimensions of the sections, the rows and the columns.

    Every dimension that varies is placed, even if the options do not name it, so that no two
    numbers share a cell. By default the columns are the first of these that fits: the measures, n
    or a numeric param, and the estimators.
    """
    down, across = (
        [name if name in DIMENSIONS else param_column(name) for name in options.get(key, ())]
        for key in ("rows", "columns")
    )
    if not across:
        numeric = [d for d in ("n", *reversed(grid.numbers)) if d in varying]
        choices = ["measure"] if "measure" in varying else []
        choices += [d for d in numeric[:1] if _count(entries, d) <= MOST_COLUMNS]
        if numeric and _count(entries, "estimator") <= MOST_COLUMNS:
            choices.append("estimator")
        choices += ["n"] if "n" in grid.numbers and "n" not in varying else []
        across = [d for d in (*choices, "measure", "estimator", "target") if d not in down][:1]
        if not across:
            across = [down.pop()]
    rest = [d for d in varying if d not in (*down, *across)]
    if not options.get("rows") and "estimator" not in (*across, *rest):
        rest.append("estimator")
    sections = [d for d in rest if d not in ("estimator", "measure")]
    down += [d for d in rest if d not in sections]
    if not down:
        spare = [d for d in ("measure", "target", "n") if d not in across]
        down = [sections.pop()] if sections else spare[:1]
    return sections, down, across


def _cell(row: SummaryRow, measure: str, options: Mapping[str, Any]) -> NumberCell:
    """Return a measure's value, mcse and footnote marks, rounded as the options ask."""
    if math.isnan(row.value):
        return NumberCell(NO_VALUE)
    if (digits := options.get("digits")) is None:
        value, mcse = rounded(row.value, row.mcse)
    else:
        value, mcse = _fixed(row.value, digits), _fixed(row.mcse, digits)
        if row.mcse > 0 and float(mcse) == 0:
            mcse = f"<{_fixed(10.0**-digits, digits)}"
    marks = ""
    if row.flagged:
        marks += "†" if row.flag == Flag.HEAVY_TAILS else "§"
    if row.failed and measure != "failure_rate":
        marks += "‡"
    return NumberCell(
        value, mcse if options.get("mcse", True) else "", marks, (row.value, row.mcse)
    )


def _fixed(number: float, digits: int) -> str:
    """Return a number with so many decimals, or with an exponent if it is too long to read."""
    if math.isnan(number):
        return ""
    if abs(number) >= LARGEST_FIXED:
        return f"{number:.{digits}e}"
    return f"{round(number, digits) + 0.0:.{digits}f}"


def _caption(
    grid: Grid,
    entries: list[TableEntry],
    fixed: list[str],
    cells: Iterable[NumberCell],
    options: Mapping[str, Any],
) -> Text:
    """Return the table's caption.

    It names the levels of the `fixed` dimensions, which are in neither rows nor columns.
    """
    labels, findings, first = grid.labels, grid.findings, entries[0]
    subject: list[str | Text] = ["Performance"]
    if _count(entries, "measure") == 1:
        subject = [labels.defined(first.measure)]
    if "estimator" in fixed:
        subject += [" of ", labels.estimator(first.levels["estimator"])]
    if "target" in fixed:
        subject += [" for the target “", labels.quantity(first.levels["target"]), "”"]
    # A level that all the entries share is stated if the study has others, and n always is.
    told = [d for d in fixed if d == "n" or (d in grid.factors and grid.varies(d))]
    if "scenario" in fixed and options.get("scenarios"):
        told = [*dict.fromkeys(["scenario", *told])]
    if setting := labels.headings(told, first.key(told)):
        subject += [" with " if "n" in findings.index.labels else " at ", setting]
    done = {entry.point.cell_at: findings.done[entry.point.cell_at] for entry in entries}
    counts = f"{span(done.values())} replications{' in each cell' if len(done) > 1 else ''}"
    opening = Text.of(*subject, f", from {counts}.")
    if own := options.get("caption", "").strip():
        stop = "" if own[-1] in ".?!" else "."
        opening = Text.of(Text.with_maths(own), f"{stop} ", opening)
    # A value's first character is a mark only if it is the dash of `NO_VALUE`.
    used = {mark for cell in cells for mark in (*cell.marks, cell.value[:1])}
    errors = "Monte Carlo standard errors are in parentheses." if options.get("mcse", True) else ""
    meanings = [meaning for mark, meaning in MARKS.items() if mark in used]
    return Text.joined(" ", [findings.partial, opening, errors, *meanings])
