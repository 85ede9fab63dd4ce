"""This module reads spreadsheets, by turning each sheet into CSV text with a line for each row."""

import csv
import io
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.datafiles.delimited import DelimitedFile
from simstudy.datafiles.header import ColumnRequest, MissingColumn
from simstudy.datafiles.table import Table
from simstudy.errors import Invalid, listed, shown
from simstudy.errors.limits import LARGEST_EXACT_INTEGER

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read(path: Path, request: ColumnRequest) -> Table:
    """Read the columns from the one visible sheet that has them all."""
    sheets = _sheets(path)
    if not sheets:
        raise Invalid(f"{path}: the file is empty")
    found, faults = {}, []
    for name, text in sheets.items():
        source = str(path) if len(sheets) == 1 else f"{path}[{name}]"
        try:
            found[name] = DelimitedFile(source, partial(io.StringIO, text), request, ",")
        except Invalid as error:
            faults.append(error)
    if len(found) > 1:
        raise Invalid(
            f"{path}: the sheets {listed(map(shown, found))} each have "
            f"{listed(request.columns)}; hide or remove all but one"
        )
    if not found:
        raise faults[0] if len(faults) == 1 else MissingColumn("\n".join(map(str, faults)))
    return found.popitem()[1].table()


def _sheets(path: Path) -> dict[str, str]:
    """Return the text of each visible sheet that is not empty, by name."""
    import python_calamine as calamine

    path.stat()  # for the system's own words on a file that is absent
    try:
        with calamine.load_workbook(path) as book:
            sheets = {
                each.name: book.get_sheet_by_name(each.name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for each in book.sheets_metadata
                if each.typ == calamine.SheetTypeEnum.WorkSheet
                and each.visible == calamine.SheetVisibleEnum.Visible
            }
    except calamine.CalamineError as error:
        raise Invalid(f"{path}: cannot be read as a {path.suffix} file: {error}") from None

    def plain(cell: Any) -> str | float:
        if isinstance(cell, calamine.CellError):
            return cell.value
        if type(cell) in (int, float):
            return int(cell) if cell % 1 == 0 and abs(cell) < LARGEST_EXACT_INTEGER else cell
        return " ".join(str(cell).splitlines())

    texts = {}
    for name, rows in sheets.items():
        if any(cell != "" for row in rows for cell in row):
            text = io.StringIO()
            writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            writer.writerows(map(plain, row) for row in rows)
            texts[name] = text.getvalue()
    return texts
