"""This module makes the rows of the page's table of results, for page.js to filter and sort."""

import math
from typing import Any

from simstudy.analysis.rounding import plain, rounded
from simstudy.report.grid import Grid, Point
from simstudy.report.markup import shortened
from simstudy.report.tables.layout import usual_measures

MOST_ROWS = 6000
"""More rows than this would make the page slow to open on a phone."""
LONGEST_NAME, LONGEST_NOTE = 100, 200  # characters in one cell


def result_rows(grid: Grid) -> dict[str, Any]:
    """Return what page.js needs. A cell is its text, or its text and a number to sort by."""
    labels, total = grid.labels, len(grid.findings.summary)
    usual, series = usual_measures(grid), grid.having("failure_rate")
    measures = [each for each in grid.measures if any(grid.rows(each))]
    if total > MOST_ROWS:
        measures = usual or ["failure_rate"]
        most = max(MOST_ROWS // len(measures), 1)
        series = series.at_most([*grid.factors, "target", "estimator"], most)
    columns = ["measure", "scenario", "estimator", "target", "n"]
    if len({cell.scenario for cell in grid.findings.index.cells}) == 1:
        columns.remove("scenario")
    if "n" not in grid.numbers:
        columns.remove("n")
    filters, numbers = [*columns], ["value", "mcse", "theory", "truth", "failed"]
    columns += [*numbers, "note"]

    def cells(point: Point, measure: str) -> list[Any]:
        row, truth = grid.row(point, measure), point.series.truth
        value, mcse, theory = rounded(row.value, row.mcse, row.theory)
        theory = "0" if row.theory == 0 else theory
        by_column = {
            "measure": measure,
            "scenario": shortened(
                labels.level("scenario", point.cell.scenario).plain, LONGEST_NAME
            ),
            "estimator": shortened(
                labels.level("estimator", point.series.estimator).plain, LONGEST_NAME
            ),
            "target": shortened(labels.level("target", point.series.target).plain, LONGEST_NAME),
            "n": _number(point.of("n"), point.cell.n),
            "value": _number(value, row.value),
            "mcse": _number(mcse, row.mcse),
            "theory": _number(
                f"≈ {theory}" if row.theory_kind == "asymptotic" else theory, row.theory
            ),
            "truth": _number(plain(truth), truth),
            "failed": _number(f"{row.failed:,}", row.failed),
            "note": shortened(row.note, LONGEST_NOTE),
        }
        return [by_column[name] for name in columns]

    rows = [cells(p, m) for m in measures for p in series.points if grid.rows(m)[p.at]]
    left_out = (
        f"This table has {len(rows):,} of the {total:,} rows in summary.csv. {series.left_out}"
    )
    names = {
        labels.level(d, name).plain: name
        for d in ("estimator", "target")
        for name in grid.levels[d]
    }
    names |= {
        labels.level("scenario", p.cell.scenario).plain: p.cell.scenario for p in series.points
    }
    return {
        "columns": columns,
        "numbers": ["n", *numbers],
        "filters": filters,
        "first": "bias" if "bias" in usual else (usual or measures)[0],
        "definitions": {measure: labels.defined(measure).plain for measure in measures},
        "names": [[label, name] for label, name in names.items() if label != name],
        "rows": rows,
        "left_out": left_out if len(rows) < total else "",
    }


def _number(text: str, value: float | None) -> list[Any]:
    """Return a cell as its text and a finite number to sort by, since JSON has no infinity."""
    if value is None or math.isnan(value):
        return [text, None]
    return [text.replace("-", "−"), float(f"{min(max(value, -1e308), 1e308):.12g}")]
