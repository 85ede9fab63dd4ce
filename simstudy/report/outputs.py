"""This module makes the tables, the figures and the page of a study.

matplotlib is imported only when figures are drawn.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from simstudy.analysis.findings import Findings
from simstudy.config.figures import read_figures, read_kinds
from simstudy.config.tables import read_table
from simstudy.errors import InputError, Invalid, unknown
from simstudy.report.grid import Grid
from simstudy.report.tables.layout import (
    NothingToTabulate,
    measure_table,
    table_options,
    usual_measures,
)
from simstudy.report.tables.result_table import ResultTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Output = dict[str, bytes] | str
"""An output is either files, by their paths in the results folder, or a remark for the user."""


def outputs(findings: Findings, figures: bool) -> Iterator[Output]:
    """Yield the files as soon as each batch is made, and a remark on any that could not be."""
    grid, tables, remarks = Grid(findings), [], []
    measures: list[str | None] = []
    for name, options in table_options(grid).items():
        try:
            tables.append(ResultTable(name, measure_table(grid, options)))
            measures += options.get("measures") or usual_measures(grid)
        except NothingToTabulate as error:
            remarks.append(f"The {name} table was not written: {error}.")
    yield {path: content for each in tables for path, content in each.files().items()}
    yield from remarks
    if not figures:
        return
    from simstudy.report.drawing import figure_files
    from simstudy.report.page import page

    drawn = []
    for each in figure_files(findings):
        if isinstance(each, str):
            remarks.append(each)
            yield each
        else:
            drawn.append(each)
            measures.append(each.measure)
            yield each.files
    text = page(grid, drawn, tables, {*filter(None, measures)}, remarks)
    yield {"report.html": text.encode(errors="replace")}


def figures(findings: Findings, kinds: Any = None, **options: Any) -> dict[str, "Figure"]:
    """Return figures by name; by default those that the config asks for. Each has a `caption`.

    `kinds` and `options` are as in the `figures` key, and take the place of the config's.
    """
    index = findings.index
    given = read_figures(_as_written(options), index, _refuse, True)
    settings = index.figures | given
    if kinds is not None:
        settings["kinds"] = read_kinds(_as_written(kinds), settings, index, _refuse, True)
    elif "kinds" in settings and "kinds" not in given:  # the call overrules a figure's own options
        settings["kinds"] = [k | given if isinstance(k, dict) else k for k in settings["kinds"]]

    from simstudy.report.drawing import drawn_figures

    chosen = replace(findings, index=replace(index, figures=settings))
    return {**drawn_figures(chosen, strict=kinds is not None or "kinds" in given)}


def table(findings: Findings, name: str | None = None, **options: Any) -> ResultTable:
    """Return a table with the options of a `tables` entry.

    `name` is one of the config's tables, or a measure, from which the options then start.
    """
    grid = Grid(findings)
    known = {measure: {"measures": [measure]} for measure in grid.measures} | table_options(grid)
    if name is not None and not (isinstance(name, str) and name in known):
        raise InputError(unknown("table or measure", name, known))
    written = (known[name] if name else {}) | _as_written(options)
    checked = read_table(written, findings.index, _refuse, True)
    try:
        return ResultTable(name or "table", measure_table(grid, checked))
    except NothingToTabulate as error:
        raise InputError(f"the table is empty: {error}") from None


def html(findings: Findings) -> str:
    """Return the answer and the main numbers as a fragment of HTML, for a notebook."""
    from simstudy.report.page import notebook_fragment  # Jinja is slow to import

    return notebook_fragment(findings)


def _refuse(error: Invalid) -> NoReturn:
    raise InputError(str(error)) from None


def _as_written(value: Any) -> Any:
    """Return a Python argument as a config would hold it. An option that is None is absent."""
    if isinstance(value, Mapping):
        return {name: _as_written(each) for name, each in value.items() if each is not None}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [*map(_as_written, value)]
    return value
