"""This module writes a table as Markdown, in the pipe form that GitHub and Pandoc read."""

from simstudy.report.markup import Text
from simstudy.report.tables.text_table import TableCell, TextTable


def as_markdown(table: TextTable) -> str:
    def text(cell: TableCell) -> str:
        if isinstance(cell, Text):
            return cell.markdown
        return table.printed(cell).replace("<", "&lt;")

    head = [*table.key_titles, *(column.heading for column in table.columns)]
    lines = [[each.markdown for each in head]]
    for heading, rows in table.sections():
        if heading.plain.strip():
            lines.append([f"**{heading.markdown.strip()}**", *[""] * (len(head) - 1)])
        for keys, row in zip(table.new_keys(rows), rows, strict=True):
            lines.append([*map(text, [*keys, *row.cells])])
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    is_text = [True] * len(table.key_titles) + [*map(table.is_text, range(len(table.columns)))]
    pads = [str.ljust if left else str.rjust for left in is_text]
    lines.insert(1, [pad(":", width, "-") for pad, width in zip(pads, widths, strict=True)])
    body = ""
    for line in lines:
        cells = (pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True))
        body += f"| {' | '.join(cells)} |\n"
    return f"{table.caption.markdown}\n\n{body}" if table.caption else body
