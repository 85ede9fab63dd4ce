"""This module writes a table for the terminal, within its width and without cutting any cell."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from simstudy.report.markup import Text
from simstudy.report.tables.text_table import NumberCell, TableCell, TextTable

WIDTH = 80
"""Text has this width where there is no terminal to ask."""
GAP = "  "
UNLIMITED = 10_000  # a width at which no table is split
LONGEST_HEADING = 20  # a longer one is wrapped, unless its column is that wide anyway


def as_terminal(table: TextTable, width: int = WIDTH) -> str:
    """Return the table as plain text of at most this width.

    Columns that do not fit go into further blocks, which list only the rows that they fill.
    """
    count = len(table.columns)
    errors = [
        max((_error_width(row.cells[at]) for row in table.rows), default=0) for at in range(count)
    ]

    def text(cell: TableCell, column: int) -> str:
        if isinstance(cell, Text):
            return cell.plain
        # The padding lines up the ± signs of a column.
        padding = errors[column] - _error_width(cell) if cell.mcse else 0
        return table.printed(cell) + " " * padding

    sizes, headings = [], []
    for at, column in enumerate(table.columns):
        size = max((cell_len(text(row.cells[at], at)) for row in table.rows), default=0)
        room = max(size, LONGEST_HEADING)
        headings.append([line for each in column.headings for line in wrapped(each.plain, room)])
        sizes.append(max([size, *map(cell_len, headings[-1])]))
    key_sizes = _key_sizes(table, sizes, width)
    is_name = [
        not all(_is_number(r.keys[table.in_sections + at]) for r in table.rows)
        for at in range(len(key_sizes))
    ]

    def line(keys: Sequence[str], cells: Sequence[str], block: Sequence[int]) -> str:
        padded = [*map(_padded, keys, key_sizes, is_name)]
        padded += [
            _padded(c, sizes[at], table.is_text(at)) for c, at in zip(cells, block, strict=True)
        ]
        return GAP.join(padded).rstrip()

    parts = ["\n".join(wrapped(table.caption.plain, width))]
    for block in _blocks(table, sizes, width - sum(size + len(GAP) for size in key_sizes)):
        heads = [
            wrapped(title.plain, size)
            for title, size in zip(table.key_titles, key_sizes, strict=True)
        ]
        heads += [headings[at] for at in block]
        depth = max(map(len, heads))
        stacked = zip(*([""] * (depth - len(each)) + each for each in heads), strict=True)
        lines = [line(each[: len(key_sizes)], each[len(key_sizes) :], block) for each in stacked]
        for heading, rows in table.sections(block):
            lines += wrapped(f"{heading}:", width) if heading else []
            above: list[str] = []
            for row in rows:
                keys = [key.plain for key in row.keys[table.in_sections :]]
                long = [
                    key for key, size in zip(keys, key_sizes, strict=True) if cell_len(key) > size
                ]
                if long != above:  # such a key has a line of its own
                    lines += wrapped(", ".join(long), width)
                above, keys = long, ["" if key in long else key for key in keys]
                lines.append(line(keys, [text(row.cells[at], at) for at in block], block))
        parts.append("\n".join(lines))
    return "\n\n".join(filter(None, parts))


def fits(table: TextTable, width: int) -> bool:
    """Return whether all the columns fit side by side."""
    return all(cell_len(line) <= width for line in as_terminal(table, UNLIMITED).splitlines())


def wrapped(text: str, width: int, indent: str = "", hang: str = "") -> list[str]:
    """Return a paragraph's lines. The first starts with `indent`, and the others with `hang`."""
    # A number stays on one line with its error.
    joined = text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")
    lines = textwrap.wrap(
        joined, width, initial_indent=indent, subsequent_indent=hang, break_on_hyphens=False
    )
    pieces = (piece for line in lines for piece in chop_cells(line, width))
    return [piece.replace("\N{NO-BREAK SPACE}", " ") for piece in pieces]


def _error_width(cell: TableCell) -> int:
    return len(cell.mcse + cell.marks) if isinstance(cell, NumberCell) and cell.mcse else 0


def _is_number(key: Text) -> bool:
    return not key.plain.strip("0123456789.,-")


def _padded(text: str, size: int, to_the_left: bool) -> str:
    padding = " " * (size - cell_len(text))
    return text + padding if to_the_left else padding + text


def _key_sizes(table: TextTable, sizes: list[int], width: int) -> list[int]:
    """Return the widths of the keys' columns, which take at most half of a crowded line.

    The widest column shrinks to its next longest key until they fit. A key that no longer fits is
    printed on a line of its own.
    """
    keys = zip(
        table.key_titles, *(row.keys[table.in_sections :] for row in table.rows), strict=True
    )
    widths = [sorted({cell_len(key.plain) for key in column}) for column in keys]
    room = max(width - sum(size + len(GAP) for size in sizes), width // 2)
    while widths and sum(each[-1] + len(GAP) for each in widths) > room + len(GAP):
        widest = max(widths, key=lambda each: each[-1])
        if widest[-1] <= 1:
            break
        widest[-2:] = [widest[-2] if len(widest) > 1 else widest[-1] - 1]
    return [max(each[-1], 1) for each in widths]


def _blocks(table: TextTable, sizes: list[int], room: int) -> list[list[int]]:
    """Split the columns into blocks of at most `room` characters, with attached ones together."""
    groups: list[list[int]] = []
    for at, column in enumerate(table.columns):
        if groups and column.attached and _width([*groups[-1], at], sizes) <= room:
            groups[-1].append(at)
        else:
            groups.append([at])
    blocks: list[list[int]] = [[]]
    for group in groups:
        if blocks[-1] and _width(blocks[-1] + group, sizes) > room:
            blocks.append([])
        blocks[-1] += group
    return blocks


def _width(columns: list[int], sizes: list[int]) -> int:
    return sum(sizes[at] + len(GAP) for at in columns) - len(GAP)
