"""This module reads delimited text in blocks of rows, so that only its numbers stay in memory."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from simstudy.datafiles import layouts
from simstudy.datafiles.builders import NumberBuilder, TextBuilder
from simstudy.datafiles.header import ColumnRequest
from simstudy.datafiles.numerals import proved_mark
from simstudy.datafiles.table import Table, TextColumn
from simstudy.errors import Invalid, shown

ENCODING = "utf-8-sig"
BLOCK_ROWS = 2**11  # few enough that a block's strings stay in the processor's cache
LONG_FILE = 2**22  # the characters from which Arrow saves more time than importing it takes
TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}
"""One of these words in the last row marks it as a spreadsheet's summary of the others."""


def opened(path: Path, request: ColumnRequest) -> "DelimitedFile":
    """Open a text file, which may be compressed with gzip."""
    content = None if path.is_file() else path.read_bytes()  # a pipe can be read only once

    def open_text() -> TextIO:
        if path.suffix.lower() == ".gz":
            return gzip.open(
                path if content is None else io.BytesIO(content), "rt", encoding=ENCODING
            )
        if content is None:
            return path.open(encoding=ENCODING)
        return io.TextIOWrapper(io.BytesIO(content), ENCODING)

    return DelimitedFile(str(path), open_text, request)


class DelimitedFile:
    """A delimited file finds its header and columns when it is made, and `table` reads its rows.

    `open_text` must give a fresh stream at each call, because the file may be read several times.
    """

    def __init__(
        self,
        source: str,
        open_text: Callable[[], TextIO],
        request: ColumnRequest,
        delimiters: str = layouts.DELIMITERS,
    ) -> None:
        self.source, self._open_text, self.request = source, open_text, request
        with self._stream() as stream:
            head = stream.read(layouts.HEAD_CHARACTERS)
            self._is_long = len(head) + len(stream.read(LONG_FILE)) >= LONG_FILE
        self.layout = layouts.find(source, head, request, delimiters)
        self.width = len(self.layout.header)
        self.positions = request.positions(source, self.layout.header)

    @contextmanager
    def _stream(self) -> Iterator[TextIO]:
        try:
            with self._open_text() as stream:
                yield stream
        except UnicodeDecodeError:
            raise Invalid(f"{self.source}: it is not UTF-8 text; save it as CSV UTF-8") from None
        except (EOFError, zlib.error) as error:
            raise Invalid(f"{self.source}: the compressed file is damaged: {error}") from None

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        """Give a `csv.reader` of the lines below the header."""
        with self._stream() as stream:
            lines: Iterator[str] = islice(stream, self.layout.lines_before_rows, None)
            if self.width == 1:  # where a line of spaces would pass for a missing value
                lines = (re.sub(r"^ +$", "", line) if line[0] == " " else line for line in lines)
            yield csv.reader(
                lines, delimiter=self.layout.delimiter, skipinitialspace=True, strict=True
            )

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with its line number, and raise `Invalid` at a malformed one.

        This is slower than `_blocks`, and is used to find where something is.
        """
        above = line = self.layout.lines_before_rows
        with self._reader() as reader:
            try:
                for row in reader:
                    line = above + reader.line_num
                    if self._is_blank(row):
                        continue
                    if not self._fits(row):
                        raise Invalid(f"{self.source}:{line}: {self._describe_misfit(row)}")
                    yield line, row
            except csv.Error as error:
                message = f"a quotation mark is out of place ({error})"
                raise Invalid(f"{self.source}:{line + 1}: {message}") from None

    def _blocks(self) -> Iterator[list[list[str]]]:
        """Yield the rows many at a time, without their lines."""
        with self._reader() as reader:
            try:
                while rows := list(islice(reader, BLOCK_ROWS)):
                    if not all(map(str.strip, map("".join, rows))):
                        rows = [row for row in rows if not self._is_blank(row)]
                    if set(map(len, rows)) - {self.width} and not all(map(self._fits, rows)):
                        break
                    yield rows
                else:
                    return
            except csv.Error:
                pass
        for _ in self._numbered_rows():  # which raises when it reaches the fault
            pass
        raise Invalid(f"{self.source}: the file changed while it was being read")

    def _is_blank(self, row: list[str]) -> bool:
        # A lone "" is how a file of one column marks a missing value.
        return not "".join(row).strip() and (self.width > 1 or row != [""])

    def _fits(self, row: Sequence[str]) -> bool:
        """Return whether a row has a cell for each column, and nothing beyond them."""
        return len(row) >= self.width and not "".join(row[self.width :]).strip()

    def _describe_misfit(self, row: Sequence[str]) -> str:
        cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
        counts = f"has {cells}, and the column names have {self.width}"
        if len(row) < self.width:
            return f"this row, which starts {shown(row[0])}, {counts}; complete it or remove it"
        advice = "name every column, and quote a cell that holds the delimiter"
        if len(row) == self.width + 1:
            advice += ". If the first cell is R's row name, write with row.names = FALSE"
        return f"this row {counts}; {advice}"

    def locate(self, row: int) -> tuple[int, Mapping[str, str]]:
        """Return the line that a row is on, and its cells by column."""
        line, cells = next(islice(self._numbered_rows(), row, None))
        return line, {name: cells[at].strip() for name, at in self.positions.items()}

    def text(self, name: str) -> TextColumn:
        """Return a column as it is spelled in the file."""
        builder = TextBuilder()
        self._fill({name: builder})
        return builder.column()

    def _fill(self, builders: Mapping[str, NumberBuilder | TextBuilder]) -> list[str]:
        """Pass every row to the builders of some columns, and return the last row."""
        last: list[str] = []
        for rows in filter(None, self._blocks()):
            for name, builder in builders.items():
                builder.add(list(map(itemgetter(self.positions[name]), rows)))
            last = rows[-1]
        return last

    def _fill_in_bulk(
        self, builders: Mapping[str, NumberBuilder | TextBuilder]
    ) -> list[str] | None:
        """Do as `_fill` does, but with Arrow's faster reader.

        That takes only a long and plain file. For any other, this returns None, and the builders
        may be left partly filled.
        """
        by_position = {self.positions[name]: each for name, each in builders.items()}
        delimiter = self.layout.delimiter
        if not self._is_long or self.width == 1 or len(by_position) < len(builders):
            return None
        from simstudy.datafiles import bulk

        with self._stream() as stream:
            for _ in range(self.layout.lines_before_rows):
                stream.readline()
            return bulk.fill(stream, delimiter, self.width, by_position)

    def _builders(self, usual_mark: str) -> tuple[dict[str, NumberBuilder], dict[str, TextBuilder]]:
        textual = {name: TextBuilder() for name in self.positions if self.request.wants_text(name)}
        numeric = {
            name: NumberBuilder(usual_mark) for name in self.positions if name not in textual
        }
        return numeric, textual

    def table(self) -> Table:
        """Read the columns that were asked for.

        A column is kept as numbers if its cells and its decimal mark leave no doubt. Any other is
        kept as text, which `Table` converts or refuses when it is used.
        """
        # Spreadsheets write semicolons between cells where the comma is the decimal mark.
        usual = "," if self.layout.delimiter == ";" and self.width > 1 else "."
        numeric, textual = self._builders(usual)
        if (last := self._fill_in_bulk(numeric | textual)) is None:
            numeric, textual = self._builders(usual)
            last = self._fill(numeric | textual)
        self._refuse_a_total(last)
        # A cell such as 1,5 proves the file's decimal mark, which decides what 1,234 means.
        proofs = [each.proved_mark for each in numeric.values()]
        proofs += [proved_mark(each.texts[:BLOCK_ROWS]) for each in textual.values()]
        mark = next(filter(None, proofs), usual)
        if ambiguous := {
            name: TextBuilder() for name in numeric if not numeric[name].is_sure(mark)
        }:
            self._fill(ambiguous)
        builders = numeric | textual | ambiguous
        columns = {name: builders[name].column() for name in self.positions}
        table = Table(self.source, columns, self, mark)
        self._refuse_a_repeated_header(table)
        return table

    def _refuse_a_total(self, last: list[str]) -> None:
        """Refuse a last row that is marked by a word such as "mean", which no other row has."""
        for position, cell in enumerate(map(str.strip, last)):
            if cell.lower().rstrip(":") in TOTALS:
                lines = (at for at, row in self._numbered_rows() if row[position].strip() == cell)
                if len(found := list(islice(lines, 2))) == 1:
                    raise Invalid(
                        f"{self.source}:{found[0]}: the last row is marked {shown(cell)}, so it "
                        "is no observation; remove it"
                    )

    def _refuse_a_repeated_header(self, table: Table) -> None:
        """Refuse a row that repeats the column names.

        That happens when two files were joined, or when a column such as H, T, H has no header.
        """
        for name, column in table.columns.items():
            written = self.layout.header[self.positions[name]].strip()
            if not isinstance(column, TextColumn) or written not in column.texts:
                return
            row = column.first_row(column.texts.index(written))
        raise Invalid(
            f"{table.place(row)}: this row repeats the column names; remove it, or, if the file "
            "has no header, add a first line that names the columns"
        )
