"""This module finds where a text file has its column names, and what separates its cells."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from simstudy.datafiles.header import ColumnRequest
from simstudy.datafiles.numerals import is_number
from simstudy.errors import Invalid, shown

DELIMITERS = ";\t,| "
HEAD_CHARACTERS, HEAD_LINES = 2**20, 100  # how much of a file is looked at for its layout
QUOTED_FIRST_CELL = re.compile(rf'"[^"]*"([{DELIMITERS}])[^{DELIMITERS}]')
NUMBER_THEN_MORE = re.compile(r"(\d{1,9})[, ]+\S")
SPARSEST_ROW_NUMBERS = 10  # row numbers that rise faster than this, on average, are taken for data


class Layout(NamedTuple):
    """A layout is a text file's header and delimiter, and the line at which its rows begin.

    `header` has a name for each cell of a row; that of R's row names is empty.
    """

    header: list[str]
    delimiter: str
    lines_before_rows: int


def find(source: str, head: str, request: ColumnRequest, delimiters: str) -> Layout:
    """Return the layout of a file that begins with `head`.

    Raises `Invalid` where it is in doubt.
    """
    if not head.strip():
        raise Invalid(f"{source}: the file is empty")
    lines = list(islice(io.StringIO(head), 2 * HEAD_LINES))
    try:
        above, delimiter = _header_line(lines[:HEAD_LINES], request, delimiters)
        reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
        header = next(reader)
    except csv.Error as error:
        raise Invalid(f"{source}: this is not a table of text ({error})") from None
    while header and not header[-1].strip():
        header.pop()
    if _is_data(header, lines[above], request):
        raise Invalid(
            f"{source}:{above + 1}: there is no header: {shown(lines[above].strip())} looks like "
            "data; add a first line that names the columns, and put a name that is a number in "
            "quotes"
        )
    before = above + reader.line_num
    rows = [line.strip() for line in lines[before:] if line.strip()]
    if rows and (own := _delimiter_after_row_names(header, delimiter, rows[0])):
        return Layout(["", *header], own, before)
    if len(header) == 1 and _may_have_row_numbers(rows):
        raise Invalid(
            f"{source}:{before + 1}: {shown(rows[0])} could be one number, or a row number and a "
            "value; name both columns, or write the numbers with a decimal point and no spaces"
        )
    return Layout(header, delimiter, before)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _header_line(lines: Sequence[str], request: ColumnRequest, delimiters: str) -> tuple[int, str]:
    """Return how many lines stand above the column names, and the delimiter.

    The names are on the line that holds most of those asked for. A space is taken for the delimiter
    only on the first line or between quotes, because a title may well mention a column.
    """
    best, layout = (-1, False, False), (0, ",")
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    for above, line in enumerate(lines):
        may_be_data = re.search(r"[^\W\d]", line) is None or is_number(line.strip())
        for delimiter in delimiters:
            cells = _cells(line, delimiter)
            if not any(cell.strip() for cell in cells):
                continue
            found = request.count_in(cells)
            convincing = above == first and found >= min(len(request.columns), 2)
            if delimiter == " " and not convincing and '" "' not in line:
                continue
            # More names are best; then a delimiter that is not a space, words, and several cells.
            merit = (2 * found - (delimiter == " "), not may_be_data, len(cells) > 1)
            if merit > best:
                best, layout = merit, (above, delimiter)
            if found == len(request.columns) and delimiter != " " and len(cells) > 1:
                return above, delimiter
    return layout


def _is_data(header: Sequence[str], line: str, request: ColumnRequest) -> bool:
    """Return whether the line that was taken for the column names is a row of numbers instead."""
    numbers = sum(is_number(cell.strip()) for cell in header)
    if not header or '"' in line[:1]:
        return False
    if not request.count_in(header):
        return 2 * numbers > len(header) or all(map(is_number, line.split()))
    numbered_by_pandas = len(header) > 1 and header == list(map(str, range(len(header))))
    return numbers == len(header) and not numbered_by_pandas


def _delimiter_after_row_names(header: Sequence[str], delimiter: str, row: str) -> str:
    """Return the delimiter if the row starts with a name that the header lacks, and else "".

    R's `write.table` writes such quoted row names.
    """
    if not (start := QUOTED_FIRST_CELL.match(row)) or (len(header) > 1 and start[1] != delimiter):
        return ""
    cells = _cells(row, start[1])
    # R does not quote numbers. Where they are quoted, so is everything, and quotes tell nothing.
    values = cells[1:]
    all_quoted = all(f'"{cell}"' in row[start.end(1) :] for cell in values)
    if all_quoted and any(map(is_number, values)):
        return ""
    return start[1] if len(values) == len(header) and values[-1].strip() else ""


def _may_have_row_numbers(rows: Sequence[str]) -> bool:
    """Return whether rows under one name, such as 1,15 and 2,23, begin as row numbers would."""
    starts = [NUMBER_THEN_MORE.match(row) for row in rows]
    numbers = [int(start[1]) for start in starts if start]
    if len(numbers) < max(len(rows), 2):
        return False
    if sorted(numbers) == list(range(1, len(numbers) + 1)):
        return True
    rising = all(a < b for a, b in pairwise(numbers))
    return rising and len(numbers) > 2 and numbers[-1] <= SPARSEST_ROW_NUMBERS * len(numbers)
