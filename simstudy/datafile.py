"""The one reader of data files: delimited text, Parquet and Stata's .dta.

A file gives what its clean copy would, or raises `Invalid` with the file, the line, the value and
the cause. Nothing is dropped but blank rows and whatever stands above the column names.
"""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy import ndarray

from simstudy import numerals
from simstudy.errors import Invalid, shown, unknown

DELIMITERS = ";\t,| "
FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", *numerals.MISSING), 0),
}
TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}


@dataclass(frozen=True)
class Table:
    """Some columns of a file, each as numbers or as the text of its cells.

    `lines` has each row's line in a text file, or else its count from 1. `dropped` counts the rows
    that were left out on request.
    """

    source: str
    columns: Mapping[str, ndarray | list[str]]
    lines: Sequence[int]
    delimiter: str | None = None
    dropped: int = 0

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.source}{', row ' if self.delimiter is None else ':'}{self.lines[row]}"

    def only(self, rows: ndarray) -> "Table":
        """The numbers in the rows of a mask."""
        columns = {name: self.numbers(name)[rows] for name in self.columns}
        lines = np.array(self.lines)[rows].tolist()
        return replace(self, columns=columns, lines=lines, dropped=len(self) - len(lines))

    def fault(self, name: str, row: int, cause: str) -> Invalid:
        cell = self.columns[name][row]
        value = shown(cell or None) if isinstance(cell, str) else shown(float(cell))
        return Invalid(f"{self.place(row)}: {name} is {value}; {cause}")

    def numbers(self, name: str) -> ndarray:
        """A column as floats, with NaN for a cell that is marked as missing."""
        cells = self.columns[name]
        if isinstance(cells, ndarray):
            return cells
        beside = [each for each in self.columns.values() if isinstance(each, list)]
        try:
            return numerals.read(cells, beside, self.delimiter or "")
        except Invalid as error:
            raise self.fault(name, int(error.place[0]), str(error)) from None

    def finite(self, name: str, advice: str = "fill it in, or remove the row") -> ndarray:
        """A column in which every cell must be a finite number."""
        values = self.numbers(name)
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            cause = f"a value is missing: {advice}" if np.isnan(values[bad[0]]) else ""
            raise self.fault(name, bad[0], cause or "it must be a finite number")
        return values

    def flags(self, name: str) -> ndarray:
        """A column of true and false, as booleans. A missing cell is false."""
        cells = self.columns[name]
        if isinstance(cells, list):
            codes = np.array([FLAGS.get(cell.lower(), -1) for cell in cells])
        else:
            codes = np.nan_to_num(cells)
        if (wrong := np.flatnonzero((codes != 0) & (codes != 1))).size:
            cause = "it must be true or false, as TRUE, yes or 1, and FALSE, no or 0"
            raise self.fault(name, wrong[0], cause)
        return codes == 1

    def labels(self, name: str) -> tuple[ndarray, list[Any]]:
        """Each row's position among a column's distinct values, and those values.

        They are rising numbers if every cell is one, and else text in the order of the file. Two
        that differ only in case are more likely a slip than two groups, and are refused.
        """
        cells = self.columns[name]
        if isinstance(cells, ndarray):
            blanks = np.flatnonzero(np.isnan(cells)).tolist()
        else:
            blanks = [cells.index("")] if "" in cells else []
        if blanks:
            raise self.fault(name, blanks[0], "it says where this row belongs, so fill it in")
        with suppress(Invalid):
            distinct, codes = np.unique(self.finite(name), return_inverse=True)
            return codes, [_as_written(each) for each in distinct.tolist()]
        spellings: dict[str, str] = {}
        labels: dict[str, int] = {}
        positions = {}
        for cell in dict.fromkeys(cells):
            label = " ".join(normalize("NFC", cell).split())
            first = spellings.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
            if first != label:
                cause = f"an earlier row has {shown(first)}; spell them alike, or further apart"
                raise self.fault(name, list(cells).index(cell), cause)
            positions[cell] = labels.setdefault(label, len(labels))
        return np.array([positions[cell] for cell in cells]), list(labels)


def _as_written(number: float) -> float:
    """Stata's single precision would otherwise turn 0.1 into 0.10000000149."""
    if number.is_integer():
        return int(number) if abs(number) < 2**53 else number
    return float(str(np.float32(number))) if float(np.float32(number)) == number else number


def read_sample(source: Any, column: str, drop_missing: bool, option: str) -> tuple[ndarray, Table]:
    """One column as observations. `option` is how the user asks for missing ones to be dropped."""
    table = read_table(source, [column])
    if drop_missing:
        table = table.only(~np.isnan(table.numbers(column)))
        if not len(table):
            raise Invalid(f"{table.source}: every value of {column} is missing")
    return table.finite(column, f"fill it in, or leave such rows out with {option}"), table


def version(path: Path) -> object:
    """What changes when a file does, to key a cache. None if it is absent; reading says why."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_columns(path: str | Path, columns: Sequence[str]) -> dict[str, ndarray]:
    """Columns of finite numbers, by name."""
    table = read_table(path, columns)
    return {name: table.finite(name) for name in columns}


def read_table(source: Any, columns: Sequence[str]) -> Table:
    """The named columns of a file or a DataFrame. A name's case matters only to tell two apart."""
    if hasattr(source, "columns"):
        table = _from_frame("the DataFrame", source, columns)
    else:
        path = Path(source).expanduser()
        try:
            table = _from_file(path, columns)
        except OSError as error:
            raise Invalid(f"{path}: cannot be read: {error.strerror or error}") from None
    if not len(table):
        raise Invalid(f"{table.source}: there are no rows of data")
    return table


def _from_file(path: Path, columns: Sequence[str]) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsx", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sav", ".gz"):
        raise Invalid(f"{path}: {suffix} files are not read; save it as CSV, Parquet or .dta")
    if suffix in (".parquet", ".pq", ".dta"):
        import pandas as pd

        path.stat()
        try:
            frame = pd.read_stata(path) if suffix == ".dta" else pd.read_parquet(path)
        except Exception as error:  # a damaged file fails in as many ways as it has parts
            raise Invalid(f"{path}: cannot be read as a {suffix} file: {error}") from None
        return _from_frame(str(path), frame, columns)
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    return _from_text(str(path), text, columns)


def _from_frame(source: str, frame: Any, columns: Sequence[str]) -> Table:
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    found: dict[str, ndarray | list[str]] = {}
    for name, position in _positions(source, list(map(str, frame.columns)), columns).items():
        cells = frame.iloc[:, position]
        if cells.dtype.kind in "iufb":
            found[name] = cells.to_numpy(float, na_value=np.nan, copy=True)
        else:
            found[name] = [str(cell).strip() for cell in cells.astype(object).fillna("").tolist()]
    return Table(source, found, range(1, len(frame) + 1))


def _matches(header: Sequence[str], name: str) -> list[int]:
    exact = [at for at, cell in enumerate(header) if cell.strip() == name]
    return exact or [at for at, cell in enumerate(header) if cell.strip().lower() == name.lower()]


def _positions(source: str, header: Sequence[str], columns: Sequence[str]) -> dict[str, int]:
    for name in columns:
        if not (found := _matches(header, name)):
            names = [cell.strip() for cell in header if cell.strip()]
            raise Invalid(f"{source}: {unknown('column', name, names)}")
        if len(found) > 1:
            raise Invalid(f"{source}: {len(found)} columns are named {shown(name)}; rename one")
    return {name: _matches(header, name)[0] for name in columns}


def _layout(text: str, columns: Sequence[str]) -> tuple[int, str]:
    """How many lines stand above the column names, and the delimiter.

    The names are on the line that holds most of those asked for. Spaces part the columns only
    where they do so on the first line, since a title may well mention a column.
    """
    best, layout = (-1, False), (0, ",")
    for above, line in enumerate(islice(io.StringIO(text[:100_000]), 100)):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            found = sum(bool(_matches(cells, name)) for name in columns)
            if not any(cell.strip() for cell in cells) or (
                delimiter == " " and (above or found < len(columns))
            ):
                continue
            merit = (2 * found - (delimiter == " "), len(cells) > 1)
            if merit > best:
                best, layout = merit, (above, delimiter)
    return layout


def _from_text(source: str, text: str, columns: Sequence[str]) -> Table:
    if not text.strip():
        raise Invalid(f"{source}: the file is empty")
    above, delimiter = _layout(text, columns)
    stream = islice(io.StringIO(re.sub(r"\n +(?=\n|$)", "\n", text)), above, None)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    lines: list[int] = []
    cells: list[str] = []
    try:
        header = next(reader)
        positions = _positions(source, header, columns)
        while not header[-1].strip():
            header.pop()
        width = len(header)
        for row in reader:
            # A lone "" is how a file of one column marks a missing value.
            if not "".join(row).strip() and (width > 1 or row != [""]):
                continue
            if len(row) != width:
                if len(row) < width or "".join(row[width:]).strip():
                    raise Invalid(f"{source}:{above + reader.line_num}: {_ragged(row, width)}")
                del row[width:]
            lines.append(above + reader.line_num)
            cells += row
    except csv.Error as error:
        line = lines[-1] + 1 if lines else above + reader.line_num
        raise Invalid(f"{source}:{line}: a quotation mark is out of place ({error})") from None
    for position in range(width):
        last = cells[position - width].strip() if cells else ""
        if last.lower().rstrip(":") in TOTALS and cells[position::width].count(last) == 1:
            message = f"the last row is marked {shown(last)}, so it is no observation; remove it"
            raise Invalid(f"{source}:{lines[-1]}: {message}")
    found = {name: list(map(str.strip, cells[at::width])) for name, at in positions.items()}
    return Table(source, found, lines, delimiter if width > 1 else "")


def _ragged(row: Sequence[str], width: int) -> str:
    counts = f"has {len(row)} cell{'s' * (len(row) > 1)}, and the column names have {width}"
    if len(row) > width:
        return f"this row {counts}; name every column, and quote a cell that holds the delimiter"
    return f"this row, which starts {shown(row[0])}, {counts}; complete it or remove it"
