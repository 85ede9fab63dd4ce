"""This module makes the short tables of the main numbers, for the terminal and a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.analysis.findings import Findings
from simstudy.analysis.measured import Flag
from simstudy.analysis.rounding import rounded
from simstudy.report.labels import Labels
from simstudy.report.markup import Text
from simstudy.report.tables.terminal import fits
from simstudy.report.tables.text_table import NumberCell, TableColumn, TableRow, TextTable

MOST_ROWS = 30  # about one screen
LONGEST_LABEL = 24  # beside a longer one there is no room for numbers, and the name is used
PLURALS = {"scenario": "scenarios", "target": "targets", "n": "sizes", "estimator": "estimators"}
# While there are too many rows, these dimensions are thinned in turn, each to this many levels.
THINNING = [
    ("scenario", 3),
    ("target", 6),
    ("n", 3),
    ("scenario", 1),
    ("n", 2),
    ("target", 1),
    ("estimator", 1),
]
# While the terminal is too narrow, these columns are dropped in turn.
SPARE_COLUMNS = [("variance", "variance theory"), ("coverage theory",), ("mse theory",)]

LEGEND = {
    "~": "~ marks theory that holds as n grows.",
    "!": "! marks heavy tails: the value and its ± cannot be trusted.",
    "?": "? marks a value that cannot be trusted; its note in summary.csv says why.",
}

RowKey = tuple[str, str, str, Any]
"""A row of the table is known by its scenario, estimator, target and n."""
Excerpt = dict[RowKey, dict[str, Any]]
"""An excerpt holds rows of a summary, by series and then by measure."""
Cells = dict[str, list[NumberCell]]
"""This holds the cells of each column, by a name whose last word is the column's heading."""


def has_tests(findings: Findings) -> bool:
    cells = findings.index.cells
    return any("p_value" in series.gives for cell in cells for series in cell.series)


def overview_table(findings: Findings, width: int) -> tuple[TextTable, list[str]]:
    """Return the table of the main measures beside their theory, and notes to go below it.

    They are bias, variance, MSE and coverage, any rejection rate, and the user's own measures.
    """
    summary = findings.summary
    series, left_out = _excerpt(summary, "summary.csv")
    estimating = [each for each in series.values() if "mean" in each]
    measures = ["bias"] if all("bias" in each for each in estimating) else ["mean"]
    measures += ["variance", "mse", "coverage"]
    if has_tests(findings):
        # In a study about tests, their rejection is the answer, and must not go to a later block.
        is_claimed = "rejection" in findings.index.called_in_claims()
        measures.insert(0 if is_claimed else len(measures), "rejection")
    cells = _measure_cells(series, measures)
    failed = [each["failure_rate"]["failed"] for each in series.values()]
    if any(failed):
        cells["how many failed"] = [NumberCell(f"{count:,}" if count else "") for count in failed]
    heads = _row_headings(Labels(findings), summary, series)
    for spare in SPARE_COLUMNS:
        if fits(_with_columns(heads, cells), width) or cells.keys() <= {*spare}:
            break
        cells = {name: column for name, column in cells.items() if name not in spare}
    cells |= _measure_cells(series, [*findings.index.measures])
    return _with_columns(heads, cells), [*_legend(cells), *left_out]


def contrast_table(findings: Findings) -> tuple[TextTable, list[str]]:
    """Return each estimator's differences from its reference, and notes."""
    contrasts = findings.contrasts
    series, left_out = _excerpt(contrasts, "contrasts.csv")
    cells = _measure_cells(series, [*contrasts.measure.unique()], theory=False)
    table = _with_columns(_row_headings(Labels(findings), contrasts, series), cells)
    return table, [*_legend(cells), *left_out]


def short_label(labels: Labels, estimator: str) -> Text:
    """Return an estimator's label, or its name if the label is too long for a table."""
    label = labels.estimator(estimator)
    return label if len(label.plain) <= LONGEST_LABEL else Text.of(estimator)


def _row_headings(labels: Labels, summary: pd.DataFrame, series: Excerpt) -> TextTable:
    """Return a table without columns: a row for each series, in a section for each scenario."""
    targets = summary.groupby("estimator").target.nunique()
    has_sections, has_sizes = summary.scenario.nunique() > 1, summary.n.notna().any()
    rows = []
    for (scenario, estimator, target, n), by_measure in series.items():
        name = short_label(labels, estimator)
        if targets[estimator] > 1:
            quantity = labels.quantity(target)
            is_as_in_claims = (name.plain, quantity.plain) == (estimator, target)
            name = Text.of(name, "." if is_as_in_claims else ": ", quantity)
        if reference := next(iter(by_measure.values())).get("reference"):
            name = Text.of(name, " - ", short_label(labels, reference))
        keys = (name, Text.of("" if pd.isna(n) else f"{n:.0f}")) if has_sizes else (name,)
        rows.append(TableRow(keys, [], labels.scenario(scenario if has_sections else "")))
    titles: list[str | Text] = ["estimator", labels.quantity("n")] if has_sizes else ["estimator"]
    return TextTable([*map(Text.of, titles)], [], rows, plus_minus=True)


def _with_columns(heads: TextTable, cells: Cells) -> TextTable:
    columns = [
        TableColumn((Text.of(name.split()[-1]),), name.endswith(" theory")) for name in cells
    ]
    rows = [
        row._replace(cells=[c[at] for c in cells.values()]) for at, row in enumerate(heads.rows)
    ]
    return replace(heads, columns=columns, rows=rows)


def _measure_cells(series: Excerpt, measures: Sequence[str], theory: bool = True) -> Cells:
    """Return a column for each measure and one for its theory, without those that are empty."""
    cells = {}
    for name in measures:
        found = [each.get(name) for each in series.values()]
        cells[name] = [_value(row) if row else NumberCell() for row in found]
        if theory:
            cells[f"{name} theory"] = [_theory(row) if row else NumberCell() for row in found]
    return {name: column for name, column in cells.items() if any(each.value for each in column)}


def _legend(cells: Cells) -> list[str]:
    """Return the meaning of each mark that the cells use."""
    used = {
        mark
        for column in cells.values()
        for each in column
        for mark in (each.marks, each.value[:1])
    }
    return [meaning for mark, meaning in LEGEND.items() if mark in used]


def _spaced(values: Sequence[Any], count: int) -> list[Any]:
    """Return `count` of the values, evenly spread from the first to the last."""
    return [values[round(at)] for at in np.linspace(0, len(values) - 1, count)]


def _excerpt(summary: pd.DataFrame, file: str) -> tuple[Excerpt, list[str]]:
    """Return the rows that fit, and any sentence on what was left out."""
    heads = every = summary[list(PLURALS)].drop_duplicates()
    for column, least in THINNING:
        values, before = list(heads[column].unique()), heads
        for count in range(min(len(values) - 1, MOST_ROWS), least - 1, -1):
            if len(heads) + heads.scenario.nunique() - 1 <= MOST_ROWS:
                break
            if column == "target":  # each estimator keeps its own first few
                ranks = before.groupby("estimator").target.transform(lambda t: pd.factorize(t)[0])
                heads = before[ranks < count]
            else:
                kept = values[:count] if column == "estimator" else _spaced(values, count)
                heads = before[before[column].isin(kept)]
    counts = {c: (heads[c].nunique(), every[c].nunique()) for c in PLURALS}
    cuts = [
        f"{some} of {total:,} {PLURALS[c]}" for c, (some, total) in counts.items() if some < total
    ]
    series: Excerpt = {}
    for row in summary.merge(heads).to_dict("records"):
        key = (row["scenario"], row["estimator"], row["target"], row["n"])
        series.setdefault(key, {})[row["measure"]] = row
    ranks = [list(dict.fromkeys(key[i] for key in series)) for i in range(3)]
    keys = sorted(series, key=lambda key: [ranks[i].index(key[i]) for i in range(3)])
    left_out = [f"Shown: {', '.join(cuts)}; {file} has them all."] if cuts else []
    return {key: series[key] for key in keys}, left_out


def _value(row: Mapping[str, Any]) -> NumberCell:
    value, mcse = rounded(row["value"], row["mcse"])
    if not value:
        return NumberCell()
    if not row["flag"]:
        return NumberCell(value, mcse)
    return NumberCell(value, mcse, "!" if row["flag"] == Flag.HEAVY_TAILS else "?")


def _theory(row: Mapping[str, Any]) -> NumberCell:
    text = "0" if row["theory"] == 0 else rounded(row["value"], row["mcse"], row["theory"])[2]
    return NumberCell(f"~{text}" if text and row["theory_kind"] == "asymptotic" else text)
