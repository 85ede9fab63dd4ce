"""This module holds the columns that have been read, and gives them as numbers, flags or labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol
from unicodedata import normalize

import numpy as np
from numpy import ndarray

from simstudy.datafiles import numerals
from simstudy.errors import Invalid, shown
from simstudy.errors.limits import LARGEST_EXACT_INTEGER

FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", *numerals.MISSING), 0),
}


class TextColumn(NamedTuple):
    """In a column of text, row i has `texts[codes[i]]`. The texts are in the order of the file."""

    codes: ndarray
    texts: list[str]

    def first_row(self, code: int) -> int:
        return int((self.codes == code).argmax())

    def only(self, rows: ndarray) -> "TextColumn":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return TextColumn(narrowed(codes), [self.texts[code] for code in used])


def narrowed(codes: ndarray) -> ndarray:
    """Return non-negative whole numbers in the smallest integer type that holds them."""
    return codes.astype(np.min_scalar_type(int(codes.max(initial=0))))


class Rereadable(Protocol):
    """A text file can be read again, for a row's line or the spelling of a number.

    So neither has to be kept in memory.
    """

    def locate(self, row: int) -> tuple[int, Mapping[str, str]]:
        """Return the line that a row is on, and its cells by column."""

    def text(self, name: str) -> TextColumn:
        """Return a column as it is spelled in the file."""


@dataclass(frozen=True)
class Table:
    """A table holds some columns of a file, each as numbers or as text.

    `source` is what messages call the file.
    """

    source: str
    columns: Mapping[str, ndarray | TextColumn]
    file: Rereadable | None = None
    decimal_mark: str = "."
    """This mark is assumed in a column whose own cells, such as 1,234, prove neither."""
    value_labels: Mapping[str, TextColumn] = field(default_factory=dict)
    """A Stata file gives these names to the numbers in some columns."""
    kept: ndarray | None = None
    """After `only`, this has the position in the file of each row that is left."""
    dropped: int = 0

    def __len__(self) -> int:
        column = next(iter(self.columns.values()))
        return len(column.codes if isinstance(column, TextColumn) else column)

    def only(self, rows: ndarray) -> "Table":
        """Return the table with the rows of a mask. The others are counted in `dropped`."""
        kept = np.flatnonzero(rows) if self.kept is None else self.kept[rows]
        return replace(
            self,
            columns={
                name: each.only(rows) if isinstance(each, TextColumn) else each[rows]
                for name, each in self.columns.items()
            },
            value_labels={name: each.only(rows) for name, each in self.value_labels.items()},
            kept=kept,
            dropped=self.dropped + len(self) - len(kept),
        )

    def _row_in_file(self, row: int) -> int:
        return int(row if self.kept is None else self.kept[row])

    def place(self, row: int) -> str:
        """Return the file with a row's line, or with its count from 1 if the file has no lines."""
        if self.file is None:
            return f"{self.source}, row {self._row_in_file(row) + 1}"
        return f"{self.source}:{self.file.locate(self._row_in_file(row))[0]}"

    def fault(self, name: str, row: int, cause: str) -> Invalid:
        """Return the error for one cell, with its place and its value."""
        column = self.columns[name]
        cell: str | float | None
        if isinstance(column, TextColumn):
            cell = column.texts[column.codes[row]] or None
        elif self.file:
            cell = self.file.locate(self._row_in_file(row))[1][name] or None
        else:
            cell = float(column[row])
        return Invalid(f"{self.place(row)}: {name} is {shown(cell)}; {cause}")

    def numbers(self, name: str) -> ndarray:
        """Return a column as floats, with NaN for a cell that is marked as missing."""
        column = self.columns[name]
        if not isinstance(column, TextColumn):
            return column.astype(float, copy=False)
        return self._numbers_of_texts(name, column)[column.codes]

    def _numbers_of_texts(self, name: str, column: TextColumn) -> ndarray:
        try:
            return numerals.read(column.texts, self.decimal_mark).values
        except Invalid as error:
            raise self.fault(name, column.first_row(int(error.place[0])), str(error)) from None

    def finite(self, name: str, advice: str = "fill it in, or remove the row") -> ndarray:
        """Return a column as floats. Raises `Invalid` unless every cell is a finite number."""
        values = self.numbers(name)
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            cause = f"a value is missing: {advice}" if np.isnan(values[bad[0]]) else ""
            raise self.fault(name, bad[0], cause or "it must be a finite number")
        return values

    def text(self, name: str) -> TextColumn:
        """Return a column as text. A missing number from a file that is not text becomes ""."""
        column = self.value_labels.get(name, self.columns[name])
        if isinstance(column, TextColumn):
            return column
        if self.file:
            as_text = self.file.text(name)
            return as_text if self.kept is None else as_text.only(self.kept)
        distinct, codes = np.unique(column, return_inverse=True)
        texts = ["" if np.isnan(each) else str(as_written(each)) for each in distinct.tolist()]
        return TextColumn(narrowed(codes), texts)

    def flags(self, name: str) -> ndarray:
        """Return a column of true and false, as booleans. A missing cell is false."""
        column = self.columns[name]
        if isinstance(column, TextColumn):
            meanings = [FLAGS.get(text.lower(), -1) for text in column.texts]
            codes = np.array(meanings, np.int8)[column.codes]
        else:
            codes = np.nan_to_num(column)
        if (wrong := np.flatnonzero((codes != 0) & (codes != 1))).size:
            cause = "it must be true or false, as TRUE, yes or 1, and FALSE, no or 0"
            raise self.fault(name, wrong[0], cause)
        return codes == 1

    def sort_keys(self, name: str) -> ndarray:
        """Return numbers that are equal, and in order, where the column's labels are."""
        column = self.columns[name]
        if isinstance(column, TextColumn) or not np.isfinite(column).all():
            return self.labels(name)[0]
        return column

    def labels(self, name: str) -> tuple[ndarray, list[Any]]:
        """Return each row's position among a column's distinct values, and those values.

        The values are ascending numbers if every cell is a number, and otherwise text in the order
        of the file. Two that differ only in case are more likely a typing error than two groups,
        and are refused.
        """
        column = self.value_labels.get(name, self.columns[name])
        if not isinstance(column, TextColumn) and np.isfinite(column).all():
            return _ranked(column)
        column = self.text(name)
        if "" in column.texts:
            cause = "it says where this row belongs, so fill it in"
            raise self.fault(name, column.first_row(column.texts.index("")), cause)
        with suppress(Invalid):
            numbers = numerals.read(column.texts, self.decimal_mark).values
            if np.isfinite(numbers).all():
                ranks, distinct = _ranked(numbers)
                return ranks[column.codes], distinct
        spellings: dict[str, str] = {}
        labels: dict[str, int] = {}
        positions = []
        for code, text in enumerate(column.texts):
            label = " ".join(normalize("NFC", text).split())
            visible = "".join(filter(str.isprintable, normalize("NFKC", label)))
            first = spellings.setdefault(visible.casefold().rstrip("."), label)
            if first != label:
                cause = f"an earlier row has {shown(first)}; spell them alike, or further apart"
                raise self.fault(name, column.first_row(code), cause)
            positions.append(labels.setdefault(label, len(labels)))
        return narrowed(np.array(positions))[column.codes], list(labels)


def _ranked(numbers: ndarray) -> tuple[ndarray, list[Any]]:
    distinct = np.unique(numbers)
    return narrowed(distinct.searchsorted(numbers)), list(map(as_written, distinct.tolist()))


def as_written(number: float) -> float:
    """Return a number as it was probably typed.

    A whole number becomes an int. A value of single precision, as Stata stores them, gets its short
    decimal form: 0.1 and not 0.10000000149.
    """
    if float(number).is_integer():
        return int(number) if abs(number) < LARGEST_EXACT_INTEGER else number
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return float(str(single)) if float(single) == number else number
