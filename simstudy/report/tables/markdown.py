"""This module writes a table as Markdown, in the pipe form that GitHub and Pandoc read."""

from collections.abc import Sequence

from simstudy.report.markup import Text
from simstudy.report.tables.text_table import TableCell, TextTable

LEAST_WIDTH = 3  # Some readers of Markdown need a rule of three characters under each heading.


def as_markdown(table: TextTable) -> str:
    """Return the table as Markdown, below its caption. A section's heading is a row in bold."""

    def text(cell: TableCell) -> str:
        if isinstance(cell, Text):
            return cell.markdown
        return table.printed(cell).replace("<", "&lt;")

    head = [*table.key_titles, *(column.heading for column in table.columns)]
    lines = []
    for heading, rows in table.sections():
        if heading.plain.strip():
            lines.append([f"**{heading.markdown.strip()}**", *[""] * (len(head) - 1)])
        for keys, row in zip(table.new_keys(rows), rows, strict=True):
            lines.append([*map(text, [*keys, *row.cells])])
    is_text = [True] * len(table.key_titles) + [*map(table.is_text, range(len(table.columns)))]
    body = pipe_table([each.markdown for each in head], lines, is_text)
    return f"{table.caption.markdown}\n\n{body}\n" if table.caption else f"{body}\n"


def pipe_table(
    head: Sequence[str], rows: Sequence[Sequence[str]], is_text: Sequence[bool] | None = None
) -> str:
    """Return the lines of a table whose cells are Markdown already.

    Given `is_text`, the columns are padded to line up, with text to the left and numbers to the
    right. Without it nothing is padded, which suits cells that hold whole sentences.
    """
    lines: list[Sequence[str]] = [head, *rows]
    rule = ["-" * LEAST_WIDTH] * len(head)
    if is_text is not None:
        widths = [max(LEAST_WIDTH, *map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.ljust if left else str.rjust for left in is_text]
        rule = [pad(":", width, "-") for pad, width in zip(pads, widths, strict=True)]
        lines = [
            [pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)]
            for line in lines
        ]
    return "\n".join(f"| {' | '.join(line)} |" for line in [lines[0], rule, *lines[1:]])
