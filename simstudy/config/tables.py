"""This module reads the `tables` key: the tables to write, and the layout of each."""

from collections.abc import Iterator, Mapping
from typing import Any

from simstudy.analysis.measures import MEASURES
from simstudy.analysis.user_measures import measures_with
from simstudy.config.measures import unmet_need
from simstudy.config.selections import (
    FILE_NAME,
    SELECTION,
    SINGULARS,
    MeasureChoice,
    OnError,
    check_file_names,
    check_selection,
    params_of,
    read_options,
    reporting_under,
    unknown_names,
)
from simstudy.core.params import FLAG, TEXT, Param, Scope, whole
from simstudy.errors import Invalid, shown
from simstudy.store.index import Index

DIMENSIONS = ("estimator", "target", "measure", "n", "scenario")
"""Besides the params, these may go down a table's rows or across its columns."""

TABLE = {
    "name": Param("the name of its files, and of its LaTeX label", FILE_NAME, None),
    "rows": Param("what goes down the table, outermost first", TEXT, (), ndim=1),
    "columns": Param("what goes across the table, outermost first", TEXT, (), ndim=1),
    "measures": Param(
        "the measures to give, in order", MeasureChoice(tuple(MEASURES), "measure"), (), ndim=1
    ),
    "digits": Param("decimal places; by default, as the mcse supports", whole(0, 15), None),
    "mcse": Param("give each Monte Carlo standard error in parentheses", FLAG, True),
    "caption": Param("the caption's first sentence; may hold $maths$", TEXT, None),
    **SELECTION,
}

HINTS = {
    **SINGULARS,
    **dict.fromkeys(("measure", "kind"), "use measures"),
    **dict.fromkeys(("row", "index"), "use rows"),
    **dict.fromkeys(("col", "cols", "column"), "use columns"),
    **dict.fromkeys(("decimals", "round", "precision"), "use digits"),
    "title": "use caption",
    "labels": "write labels at the top of the config",
}


def read_tables(written: Any, index: Index, report: OnError, complete: bool) -> list[Any]:
    """Return a list of tables, each "default", a measure's name, or a map of options.

    Names are checked against the study only if its index is `complete`.
    """
    if written is None:
        return ["default"]
    is_list = isinstance(written, list | tuple)
    words = MeasureChoice(("default", *MEASURES, *index.measures), "measure")
    tables: dict[int, Any] = {}
    for at, each in enumerate(written if is_list else [written]):
        report_here = reporting_under((at,) if is_list else (), report)
        if isinstance(each, Mapping):
            tables[at] = read_table(each, index, report_here, complete)
            continue
        if not isinstance(each, str):
            advice = "give a measure's name, or a map such as {rows: measure, columns: estimator}"
            report_here(Invalid(f"the table is {shown(each)}; {advice}"))
            continue
        try:
            tables[at] = words.read(each, "measure", Scope())
        except Invalid as error:
            report_here(error)
    check_file_names(tables, "tables", report)
    return [*tables.values()]


def read_table(
    written: Mapping[str, Any], index: Index, report: OnError, complete: bool
) -> dict[str, Any]:
    """Return the options that were given for one table."""
    measures = MeasureChoice((*MEASURES, *index.measures), "measure")
    declared = TABLE | {"measures": Param(TABLE["measures"].about, measures, (), ndim=1)}
    table = read_options(declared, written, "table option", report, HINTS)
    for error in _check(table, index) if complete else ():
        report(error)
    return table


def _check(table: dict[str, Any], index: Index) -> Iterator[Invalid]:
    """Yield a fault for each option that does not fit the study, such as a name that it lacks."""
    yield from check_selection(table, index)
    dimensions, seen = (*DIMENSIONS, *params_of(index)), set()
    for key, kind in (("rows", "row"), ("columns", "column")):
        yield from unknown_names(table, key, kind, dimensions)
        for at, name in enumerate(table.get(key, ())):
            if name in seen:
                yield Invalid(f"{name} is already among the rows or columns", (key, at))
            seen.add(name)
    measures = measures_with(index.measures)
    for at, name in enumerate(table.get("measures", ())):
        # The user's own function may turn out to give more than its trial call did.
        if {"se", "interval", "p_value", "test"} & {*measures[name].needs}:
            continue
        if need := unmet_need(measures[name], index):
            yield Invalid(f"no estimator here has {name}, which needs {need}", ("measures", at))
