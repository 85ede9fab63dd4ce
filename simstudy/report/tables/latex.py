"""This module writes a table as LaTeX floats that need only booktabs and fit any standard page.

A table is cut into as few blocks of columns as its width allows, and set at the largest size at
which they fit one page. If there is none, they run over as many pages as they need.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from simstudy.report.markup import Text
from simstudy.report.tables.text_table import TableCell, TextTable

LINE_WIDTH = 32.5
"""The text is this many ems wide in the article class at 12 pt, which has the fewest."""
PAGE_HEIGHT = 31.0
"""In that class, a float has room for this many lines of the body font below its caption."""
WAITING_FLOATS = 8  # LaTeX fails once too many floats wait for a place, so pages are cleared
WIDEST_KEY, WIDEST_HEADING = 14.0, 9.0  # ems; longer ones are wrapped
# These heights are in lines.
RULES_HEIGHT = 1.2  # the top, middle and bottom rules together
SPANNER_RULE_HEIGHT = 0.4  # the rule under a heading that spans columns
SECTION_HEIGHT = 1.4  # a section's heading, with the space above it
FEWEST_BEFORE_BREAK = 5.0  # A section that must be cut starts on this page only if these fit.
RAGGEDNESS = 1.2  # Wrapped text takes this much more room, since its lines are not full.
CODE_EMS = 4.5  # the width of a character that is printed as its code, such as [U+65B9]
MARKS = {"†": r"\dagger", "‡": r"\ddagger", "§": r"\S"}


class TypeSize(NamedTuple):
    """A type size has the `command` that selects it.

    `letter` and `line` are the width of its letters and the height of its lines, relative to the
    body font's.
    """

    command: str
    letter: float
    line: float
    padding: float
    """Each side of a column has this much space, in ems of the body font."""


SIZES = (
    TypeSize("", 1.0, 1.0, 0.6),
    TypeSize(r"\small\setlength{\tabcolsep}{5pt}", 0.93, 0.94, 0.5),
    TypeSize(r"\footnotesize\setlength{\tabcolsep}{4pt}", 0.86, 0.83, 0.4),
)
SMALLEST = TypeSize(r"\scriptsize\setlength{\tabcolsep}{3pt}", 0.8, 0.67, 0.3)


class LatexLine(NamedTuple):
    """A line holds some LaTeX of a table, and the number of printed lines that it takes."""

    source: str
    height: float = 1.0


LINE_SPACE = LatexLine(r"\addlinespace", 0.5)


def as_latex(table: TextTable, name: str) -> str:
    """Return the table as LaTeX, with the label `tab:NAME`.

    Its later floats have the same number as the first.
    """
    size, widths = _size_and_widths(table)
    blocks = widths.blocks(size)
    pages: list[list[str]] = [[]]
    room = PAGE_HEIGHT / size.line
    for block in blocks:
        head = _head(table, block, widths)
        for body in _pages(table, block, widths, size, room - head.height, head.height):
            if body is None:
                pages.append([])
                room = PAGE_HEIGHT / size.line
                continue
            sides = "".join(map(widths.key_type, range(len(table.key_titles))))
            sides += "".join("l" if table.is_text(at) else "r" for at in block)
            if pages[-1]:
                pages[-1].append(r"\par\medskip")
            pages[-1] += [rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\toprule", head.source]
            pages[-1] += [*(line.source for line in body), r"\bottomrule", r"\end{tabular}"]
            room -= head.height + sum(line.height for line in body) + 1
    text = [r"% Needs \usepackage{booktabs}"]
    for at, lines in enumerate(filter(None, pages)):
        if at and at % WAITING_FLOATS == 0:
            text.append(r"\clearpage")
        caption = [rf"\caption{{{table.caption.latex}}}", rf"\label{{tab:{name}}}"]
        if at:
            caption = [rf"\par Table~\ref{{tab:{name}}}, continued.\par"]
        text += [r"\begin{table}[htbp]", r"\centering", *caption, rf"\smallskip{size.command}"]
        text += [*lines, r"\end{table}"]
    return "\n".join(text) + "\n"


class _Widths:
    """This estimates the widths of a table's columns, in ems of its own type."""

    def __init__(self, table: TextTable, wraps_headings: bool) -> None:
        self.table = table
        keys = zip(
            table.key_titles, *(row.keys[table.in_sections :] for row in table.rows), strict=True
        )
        self.natural_keys = [max(_ems(key.plain) for key in {*column}) for column in keys]
        self.keys = [min(width, WIDEST_KEY) for width in self.natural_keys]
        self.columns = []
        for at, column in enumerate(table.columns):
            cells = max((_cell_ems(table, row.cells[at]) for row in table.rows), default=0)
            heading = column.headings[-1].plain
            words = heading.split() if wraps_headings and " = " not in heading else [heading]
            self.columns.append(max(cells, min(max(map(_ems, words), default=0), WIDEST_HEADING)))

    def key_type(self, at: int) -> str:
        """Return the LaTeX column type of a key: `l`, or a paragraph if it must wrap."""
        return "l" if self.natural_keys[at] <= WIDEST_KEY else f"p{{{WIDEST_KEY:g}em}}"

    def total(self, columns: Iterable[int], size: TypeSize) -> float:
        """Return the width of a block with these columns, in ems of the body font."""
        widths = [*self.keys, *(self.columns[at] for at in columns)]
        return size.letter * sum(widths) + 2 * size.padding * (len(widths) - 1)

    def blocks(self, size: TypeSize) -> list[range]:
        """Cut the columns into as few equal blocks as fit the line.

        Columns under one outer heading stay together if they can.
        """
        count = len(self.columns)
        group = self.table.spans(range(count), 0)[0][1]
        for runs in range(1, count + 1):
            step = math.ceil(count / runs)
            if step > group:
                step -= step % group
            blocks = [range(at, min(at + step, count)) for at in range(0, count, step)]
            if all(self.total(block, size) <= LINE_WIDTH for block in blocks):
                break
        return blocks


def _size_and_widths(table: TextTable) -> tuple[TypeSize, _Widths]:
    """Return the size of type and the columns' widths. Headings wrap before the type shrinks."""
    roomy, tight = _Widths(table, wraps_headings=False), _Widths(table, wraps_headings=True)
    fewest = len(tight.blocks(SMALLEST))
    choices = [
        (size, widths)
        for size in SIZES
        for widths in (roomy, tight)
        if len(blocks := widths.blocks(size)) <= fewest
        and all(widths.total(block, size) <= LINE_WIDTH for block in blocks)
    ]
    lines = len(table.rows) + SECTION_HEIGHT * sum(bool(heading) for heading, _ in table.sections())
    for size, widths in choices:
        head = _head(table, range(len(table.columns)), widths)
        if (fewest * (lines + head.height + 1) - 1) * size.line <= PAGE_HEIGHT:
            return size, widths
    return choices[0] if choices else (SMALLEST, tight)


def _head(table: TextTable, block: Sequence[int], widths: _Widths) -> LatexLine:
    """Return the rows of headings above one block of columns."""
    depth, keys = len(table.columns[0].headings), len(table.key_titles)
    lines, height = [], RULES_HEIGHT
    for level in range(depth - 1):
        cells, rules, first, tallest = [""] * keys, "", 0, 1
        for heading, span in table.spans(block, level):
            room = sum(widths.columns[at] for at in block[first : first + span])
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_boxed(heading, room, 'centering')}}}")
            rules += rf"\cmidrule(l){{{keys + first + 1}-{keys + first + span}}}"
            first, tallest = first + span, max(tallest, _lines(heading, room))
        lines += [" & ".join(cells) + r" \\", rules]
        height += tallest + SPANNER_RULE_HEIGHT
    last = [(table.columns[at].headings[-1], widths.columns[at]) for at in block]
    cells = [*map(_text, table.key_titles), *(_boxed(*each, "raggedleft") for each in last)]
    lines += [" & ".join(cells) + r" \\", r"\midrule"]
    return LatexLine("\n".join(lines), height + max(_lines(*each) for each in last))


def _pages(
    table: TextTable,
    block: Sequence[int],
    widths: _Widths,
    size: TypeSize,
    room: float,
    head: float,
) -> Iterable[list[LatexLine] | None]:
    """Yield the body of a block in pieces, with None wherever a new page begins.

    `room` is the number of lines that are left on this page, and `head` those that a head takes.
    A section is cut only if it is longer than a page.
    """
    whole_page = PAGE_HEIGHT / size.line - head
    span = len(table.key_titles) + len(block)
    across = max(widths.total(block, size) - 1, LINE_WIDTH / 2) / size.letter
    body: list[LatexLine] = []
    for heading, rows in table.sections(block):
        title = _boxed(heading, across, "raggedright")
        opening = [
            LatexLine(
                rf"\multicolumn{{{span}}}{{@{{}}l}}{{\itshape {title}}} \\", _lines(heading, across)
            )
        ]
        opening = opening if heading else []
        heights = [
            max((_lines(key, WIDEST_KEY) for key in row.keys[table.in_sections :]), default=1)
            for row in rows
        ]
        if body:
            body.append(LINE_SPACE)
        for at, (keys, row) in enumerate(zip(table.new_keys(rows), rows, strict=True)):
            needed = float(heights[at])
            if at == 0:
                entire = sum(heights) + sum(line.height for line in opening)
                needed = entire if entire <= whole_page else min(FEWEST_BEFORE_BREAK, entire)
            elif len(keys) > 1 and keys[0]:
                body.append(LINE_SPACE)
            is_cut = needed > room - sum(line.height for line in body)
            if is_cut:
                if finished := _without_last_space(body):
                    yield finished
                yield None
                body, room, keys = [], whole_page, [*row.keys[table.in_sections :]]
            if is_cut or at == 0:
                body += opening
            cells = [*map(_key, keys), *(_cell(table, row.cells[i]) for i in block)]
            body.append(LatexLine(" & ".join(cells) + r" \\", heights[at]))
    yield body


def _without_last_space(body: list[LatexLine]) -> list[LatexLine]:
    return body[:-1] if body and body[-1] == LINE_SPACE else body


def _text(text: Text) -> str:
    """Return a heading as LaTeX, and one such as "n = 5" as maths."""
    return re.sub(r"^[a-z]( = [-\d./]+)?$", r"$\g<0>$", text.latex)


def _key(key: Text) -> str:
    if re.fullmatch(r"-[\d.]+", key.plain):
        return f"${key.plain}$"
    return rf"\raggedright {key.latex}" if _ems(key.plain) > WIDEST_KEY else key.latex


def _boxed(text: Text, room: float, alignment: str) -> str:
    """Return the text, as a paragraph if it is wider than `room` ems."""
    if _ems(text.plain) <= room:
        return _text(text)
    breakable = text.latex.replace(r"\_", r"\_\allowbreak{}")
    return rf"\parbox[b]{{{room:.1f}em}}{{\{alignment} {breakable}\strut}}"


def _lines(text: Text, room: float) -> int:
    """Return about how many lines a text takes in a box of `room` ems."""
    ems = _ems(text.plain)
    return 1 if ems <= room else math.ceil(RAGGEDNESS * ems / room)


def _cell(table: TextTable, cell: TableCell) -> str:
    """Return a cell as LaTeX.

    A value and its mcse share their power of ten, as in 1.2 (0.3) × 10⁻⁵. Footnote marks hang
    outside the column, so that the digits line up.
    """
    if isinstance(cell, Text):
        return cell.latex
    if cell.value in ("", "–"):
        return "--" if cell.value else ""
    numbers, power = table.printed(cell._replace(marks="")), r"\times 10^{%d}"
    if shared := re.fullmatch(r"(\S+)e(\S+) \((\S+)e\2\)", numbers):
        text = f"{shared[1]} ({shared[3]}){power % int(shared[2])}"
    else:
        text = re.sub(r"e([-+]?\d+)", lambda found: power % int(found[1]), numbers)
    text = text.replace(" (", r"\ (").replace("inf", r"\infty").replace("±", r"\pm")
    text = text.replace("<", "{<}")
    marks = "".join(MARKS[mark] for mark in cell.marks)
    return rf"${text}$\rlap{{$^{{{marks}}}$}}" if marks else f"${text}$"


def _cell_ems(table: TextTable, cell: TableCell) -> float:
    if isinstance(cell, Text):
        return _ems(cell.plain)
    text = table.printed(cell._replace(marks=""))
    powers = 1.5 if "e" in text else 0.0  # "×10" is wider than "e"
    return _ems(re.sub(r"\d", "0", text).replace("-", "−")) + powers


@lru_cache(maxsize=4096)
def _ems(text: str) -> float:
    """Return about the width of some text in Computer Modern."""

    def width(char: str) -> float:
        if unicodedata.combining(char):
            return 0.0
        if ord(char) > 0x2FFF or 0x400 <= ord(char) < 0x2000:  # it is printed as its code
            return CODE_EMS
        if char.isupper() or char in "mw−+=<>%&±":
            return 0.8
        narrow = {" ": 0.34, "(": 0.39, ")": 0.39, "f": 0.32, "r": 0.4, "s": 0.4, "t": 0.4}
        return 0.28 if char in ".,:;il[]" else narrow.get(char, 0.5 if char.isdigit() else 0.55)

    return sum(map(width, text))
