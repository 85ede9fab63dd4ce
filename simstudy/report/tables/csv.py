"""This module writes a table as CSV or a DataFrame, with each value and mcse in its own column."""

import csv
import io
import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from simstudy.report.data_files import spreadsheet_text
from simstudy.report.markup import Text
from simstudy.report.tables.text_table import NumberCell, TextTable


def as_csv(table: TextTable) -> str:
    """Return the table as CSV, with the digits that it prints."""

    def numbers(cell: NumberCell) -> tuple[str, str]:
        value, mcse = cell.exact
        # An mcse that prints as "<0.001" has to be a number here.
        error = f"{mcse:.2g}" if cell.mcse.startswith("<") else cell.mcse
        return "" if math.isnan(value) else cell.value, error

    names, columns = zip(*_columns(table, numbers, spreadsheet_text), strict=True)
    writer = csv.writer(file := io.StringIO(), lineterminator="\n")
    writer.writerows([map(spreadsheet_text, names), *zip(*columns, strict=True)])
    return file.getvalue()


def as_frame(table: TextTable) -> pd.DataFrame:
    """Return the columns of the CSV file as a DataFrame, at full precision."""
    columns = _columns(table, lambda cell: cell.exact, str)
    return pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)


def _columns(
    table: TextTable, numbers: Callable[[NumberCell], tuple[Any, Any]], text: Callable[[str], str]
) -> list[tuple[str, list[Any]]]:
    """Return the name and the values of each column.

    `numbers` gives a cell's value and mcse, and `text` escapes a cell that is text.
    """

    def key(each: Text) -> Any:
        """Return a row's key. A number is not escaped, so that a spreadsheet reads -1 as one."""
        try:
            number = float(each.plain)
        except ValueError:
            return text(each.plain)
        return each.plain if math.isfinite(number) else text(each.plain)

    rows = table.rows
    columns = [(t.plain, [key(row.keys[at]) for row in rows]) for at, t in enumerate(table.titles)]
    for at, column in enumerate(table.columns):
        name, cells = column.heading.plain, [row.cells[at] for row in rows]
        if table.is_text(at):
            columns.append((name, [text(str(cell)) for cell in cells]))
            continue
        printed = [cell for cell in cells if isinstance(cell, NumberCell)]
        values, errors = zip(*map(numbers, printed), strict=True)
        columns.append((name, [*values]))
        if any(cell.mcse for cell in printed):
            columns.append((f"{name}, mcse", [*errors]))
        if any(cell.marks for cell in printed):
            columns.append((f"{name}, marks", [cell.marks for cell in printed]))
    return columns
