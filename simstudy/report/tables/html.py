"""This module writes a table as HTML, for the report and for a notebook."""

from html import escape

from simstudy.report.markup import Text
from simstudy.report.tables.text_table import TableCell, TextTable

# A notebook does not load page.css, so each cell carries its own alignment and padding.
LEFT = 'style="text-align: left; padding-inline: .5rem"'
RIGHT = 'class="number" style="text-align: right; padding-inline: .5rem; white-space: nowrap"'


def as_html(table: TextTable) -> str:
    """Return the table as HTML.

    Each cell has its heading in `data-label`, so that a narrow page can stack a row's cells.
    """
    every = range(len(table.columns))
    labels = [escape(column.heading.plain) for column in table.columns]
    titles = [escape(title.plain) for title in table.key_titles]
    depth = max((len(column.headings) for column in table.columns), default=1)

    def data(cell: TableCell, label: str) -> str:
        if isinstance(cell, Text):
            return f'<td {LEFT} data-label="{label}">{cell.__html__()}</td>'
        printed = escape(table.printed(cell).replace("-", "−"))
        return f'<td {RIGHT} data-label="{label}">{printed}</td>'

    lines = ["<table>"]
    if table.caption:
        lines.append(f'<caption style="text-align: left">{table.caption.__html__()}</caption>')
    lines.append("<thead>")
    for level in range(depth):
        if level < depth - 1:
            heads = ["<td></td>"] * len(table.key_titles)
            for heading, span in table.spans(every, level):
                heads.append(
                    f'<th colspan="{span}" style="text-align: center">{heading.__html__()}</th>'
                )
        else:
            heads = [
                f'<th scope="col" {LEFT}>{title.__html__()}</th>' for title in table.key_titles
            ]
            for at, column in enumerate(table.columns):
                side = LEFT if table.is_text(at) else RIGHT
                heads.append(f'<th scope="col" {side}>{column.headings[-1].__html__()}</th>')
        lines.append(f"<tr>{''.join(heads)}</tr>")
    lines.append("</thead><tbody>")
    span = len(table.key_titles) + len(table.columns)
    for heading, rows in table.sections():
        if heading:
            lines.append(
                f'<tr class="section"><th colspan="{span}" {LEFT}>{heading.__html__()}</th></tr>'
            )
        for keys, row in zip(table.new_keys(rows), rows, strict=True):
            cells = [
                f'<th scope="row" {LEFT} data-label="{title}">{key.__html__()}</th>'
                for key, title in zip(keys, titles, strict=True)
            ]
            lines.append(f"<tr>{''.join([*cells, *map(data, row.cells, labels)])}</tr>")
    return "\n".join([*lines, "</tbody></table>"])
