"""This module defines `TextTable`, from which a table is written in any format."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from simstudy.report.markup import Text


class NumberCell(NamedTuple):
    """A number cell has a value as it is printed, its Monte Carlo error and any footnote marks."""

    value: str = ""
    mcse: str = ""
    marks: str = ""
    exact: tuple[float, float] = (math.nan, math.nan)
    """These are the value and the mcse before they were rounded."""


TableCell = NumberCell | Text
"""Numbers are set to the right, and text to the left."""


class TableColumn(NamedTuple):
    """A column has only its headings. Its cells are in the rows."""

    headings: tuple[Text, ...]
    """There is a heading for each row of the table's head, outermost first."""
    attached: bool = False
    """If True, the column stays beside the one before it when a wide table is cut."""

    @property
    def heading(self) -> Text:
        return Text.joined(", ", self.headings)


class TableRow(NamedTuple):
    """A row has keys, which say what it is about, and a cell for each column."""

    keys: tuple[Text, ...]
    """There is one key for each of the table's `titles`."""
    cells: Sequence[TableCell]
    section: Text = Text()
    """This is the heading of the run of rows that the row belongs to."""


@dataclass(frozen=True)
class TextTable:
    """A text table holds rounded numbers and labels, and knows no format.

    `titles` are the headings of the rows' keys, which stand to the left of the `columns`.
    """

    titles: Sequence[Text]
    columns: Sequence[TableColumn]
    rows: Sequence[TableRow]
    in_sections: int = 0
    """This many of the first keys are given by the sections' headings, and need no column."""
    caption: Text = field(default_factory=Text)
    plus_minus: bool = False
    """If True, an mcse follows a ±; otherwise it stands in parentheses."""

    @property
    def key_titles(self) -> Sequence[Text]:
        """Return the titles of the keys that have a column."""
        return self.titles[self.in_sections :]

    def is_text(self, column: int) -> bool:
        return bool(self.rows) and isinstance(self.rows[0].cells[column], Text)

    def printed(self, number: NumberCell) -> str:
        """Return a number with its mcse and marks, such as "0.95 ± 0.01†" or "0.95 (0.01)"."""
        if not number.mcse:
            return number.value + number.marks
        error = f"± {number.mcse}" if self.plus_minus else f"({number.mcse})"
        return f"{number.value} {error}{number.marks}"

    def sections(self, columns: Sequence[int] | None = None) -> list[tuple[Text, list[TableRow]]]:
        """Return the rows by section. With `columns`, only rows that have something in those."""
        rows = self.rows
        if columns is not None and len(columns) < len(self.columns):
            rows = [row for row in rows if not all(is_blank(row.cells[at]) for at in columns)]
        return [(heading, [*run]) for heading, run in groupby(rows, lambda row: row.section)]

    def new_keys(self, rows: Sequence[TableRow]) -> Iterator[list[Text]]:
        """Yield each row's keys, with blanks for the outer ones that the row above it has too."""
        above: Sequence[Text] = ()
        for row in rows:
            keys = row.keys[self.in_sections :]
            yield [
                Text() if at < len(keys) and keys[:at] == above[:at] else key
                for at, key in enumerate(keys, 1)
            ]
            above = keys

    def spans(self, columns: Sequence[int], depth: int) -> list[tuple[Text, int]]:
        """Return the headings in one row of the head, each with how many columns it stands over."""
        runs = groupby(self.columns[at].headings[: depth + 1] for at in columns)
        return [(headings[-1], len([*run])) for headings, run in runs]


def is_blank(cell: TableCell) -> bool:
    return not (cell.value if isinstance(cell, NumberCell) else cell)


def simple_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> TextTable:
    """Return a table in which each row is a name, and then numbers that are already text."""
    return TextTable(
        [Text.of(titles[0])],
        [TableColumn((Text.of(title),)) for title in titles[1:]],
        [TableRow((Text.of(name),), [*map(NumberCell, cells)]) for name, *cells in rows],
    )
