"""This module gathers the columns of a text file block by block, in a few bytes for each cell."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from simstudy.datafiles import numerals
from simstudy.datafiles.table import TextColumn, narrowed
from simstudy.errors import Invalid

LARGEST_COUNT = 2**32 - 1  # A larger count would take as many bytes as a float.


class TextBuilder:
    """This builder gathers a column of text, and keeps each distinct text once."""

    def __init__(self) -> None:
        self._codes = array("I")
        self._code_of: dict[str, int] = {}

    @property
    def texts(self) -> list[str]:
        return list(self._code_of)

    def add(self, cells: Sequence[str]) -> None:
        known = self._code_of
        code_of = {
            cell: known.setdefault(cell.strip(), len(known)) for cell in dict.fromkeys(cells)
        }
        self._codes.extend(map(code_of.__getitem__, cells))

    def add_coded(self, texts: Sequence[str], codes: ndarray) -> None:
        """Add the cells `texts[codes]`."""
        own = [self._code_of.setdefault(text.strip(), len(self._code_of)) for text in texts]
        self._codes.frombytes(np.array(own, np.uintc)[codes].tobytes())

    def column(self) -> TextColumn:
        return TextColumn(narrowed(np.frombuffer(self._codes, np.uintc)), self.texts)


class NumberBuilder:
    """This builder gathers a column of numbers, and gives up at a block that has anything else.

    A cell such as 1.234 could have a decimal point or a thousands mark. It is read with
    `usual_mark` as the decimal mark, until a cell such as 1.5 proves which it is.
    """

    def __init__(self, usual_mark: str) -> None:
        self._usual_mark = usual_mark
        self._values: array | None = array("d")
        self._marks: set[str] = set()
        self._all_are_counts = True
        self.proved_mark = ""

    def add(self, cells: Sequence[str]) -> None:
        if self._values is None:
            return
        try:
            found = numerals.read(list(map(str.strip, cells)), self.proved_mark or self._usual_mark)
        except Invalid:
            self._values = None
        else:
            self.add_numbers(found)

    def add_numbers(self, found: numerals.ColumnNumbers) -> None:
        if self._values is None:
            return
        values = found.values
        self._values.frombytes(values.tobytes())
        if found.mark:
            self._marks.add(found.mark)
        if found.is_proved:
            self.proved_mark = found.mark
        if self._all_are_counts:
            self._all_are_counts = bool((values == values.clip(0, LARGEST_COUNT).round()).all())

    def is_sure(self, mark_of_file: str) -> bool:
        """Return whether every block was read, and with the decimal mark of the whole column.

        If not, the column must be read again, as text.
        """
        return self._values is not None and self._marks <= {self.proved_mark or mark_of_file}

    def column(self) -> ndarray:
        """Return the numbers. A column of counts is held in the smallest type that fits it."""
        assert self._values is not None
        values = np.frombuffer(self._values)
        return narrowed(values) if self._all_are_counts else values
