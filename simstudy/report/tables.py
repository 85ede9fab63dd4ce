"""The paper's wide tables: estimators by n, as Markdown and as LaTeX.

Where there is one n, a param that varies takes its place.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from simstudy.analysis.measured import Flag
from simstudy.analysis.measures import Measure
from simstudy.report import markup
from simstudy.report.grid import Grid, SummaryRow
from simstudy.report.phrases import defined, replications, sentences
from simstudy.rounding import rounded

MOST_ROWS, MOST_COLUMNS = 72, 12
# What fits LaTeX's narrowest standard page in \footnotesize, and a line in \scriptsize.
LINE_CHARACTERS, PAGE_LINES, SMALL_CHARACTERS = 84, 48, 93
MARKS = {
    "†": "† Heavy tails: the value and its error may be unreliable.",
    "§": "§ Unreliable; summary.csv gives the reason.",
    "‡": "‡ Failed replications are left out.",
    "–": "A dash marks no value; summary.csv gives the reason.",
}


@dataclass(frozen=True)
class Table:
    """Each section has a heading and rows. A row has a label, in parts, and a cell per column."""

    caption: str
    columns: list[str]
    sections: list[tuple[str, list[tuple[list[str], list[str]]]]]

    @property
    def rows(self) -> list[tuple[list[str], list[str]]]:
        return [row for _, rows in self.sections for row in rows]


def tables(grid: Grid) -> dict[str, bytes]:
    files = {}
    for measure in tabled_measures(grid):
        table = wide_table(grid, measure)
        files[f"tables/{measure}.md"] = as_markdown(table).encode()
        files[f"tables/{measure}.tex"] = as_latex(table, grid.measures[measure]).encode()
    return files


def tabled_measures(grid: Grid) -> list[str]:
    """The usual ones, and the study's own, and any that the claims or the figures name."""
    index = grid.findings.index
    named = {word for each in index.claims for word in re.findall(r"(\w+)\s*\(", each["claim"])}
    named |= {
        "bias",
        "variance",
        "mse",
        "coverage",
        "interval_width",
        *index.measures,
        *index.figures.get("kinds", ()),
    }
    named |= {"rejection"} if "power" in named or not grid.having("coverage").points else set()
    named |= {"mean"} if len(grid.having("bias").points) < len(grid.points) else set()
    named |= {"failure_rate"} if np.any(grid.values("failure_rate") > 0) else set()
    return [
        each for each in grid.measures if each in named and np.isfinite(grid.values(each)).any()
    ]


def wide_table(grid: Grid, measure: str) -> Table:
    findings = grid.findings
    across = "n" if grid.varies("n") else next(filter(grid.varies, reversed(grid.numbers)), "n")
    down = [each for each in (*grid.factors, "target") if grid.varies(each) and each != across]
    shown = grid.having(measure).at_most([across], MOST_COLUMNS)
    shown = shown.at_most(["estimator"], MOST_ROWS // 2)
    shown = shown.at_most(down, MOST_ROWS // shown.estimators_per_target)
    sizes, sections = shown.levels(across), []
    for key, section in shown.split(down).items():
        rows = []
        for (name,), line in section.split(["estimator"]).items():
            cells = {p.of(across): _cell(grid.row(p, measure), measure) for p in line.points}
            label = findings.index.estimators.get(name, {}).get("label", name)
            parts = (
                markup.label_parts(label, name) if label != name else [markup.shortened(name, 60)]
            )
            rows.append((parts, [cells.get(size, "") for size in sizes]))
        heading = ", ".join(filter(None, map(grid.named, down, key))).replace(
            ", Target", ", target"
        )
        sections.append((markup.shortened(heading, LINE_CHARACTERS - 10), rows))
    used = "".join(cell for _, rows in sections for _, cells in rows for cell in cells)
    target = "" if grid.varies("target") else f" for the target “{grid.levels['target'][0]}”"
    size = f" at n = {grid.levels['n'][0]}" if across != "n" and "n" in grid.numbers else ""
    caption = [
        findings.partial,
        f"{defined(grid.measures[measure])}{target}{size}, from {replications(findings)}.",
        "Monte Carlo standard errors are in parentheses.",
        *(meaning for mark, meaning in MARKS.items() if mark in used),
        shown.left_out and f"{shown.left_out} All are in summary.csv.",
    ]
    columns = [grid.named(across, size) or grid.measures[measure].label for size in sizes]
    return Table(sentences(caption), columns, sections)


def _cell(row: SummaryRow, measure: str) -> str:
    value, mcse = rounded(row.value, row.mcse)
    if not value:
        return "–"
    marks = ""
    if row.flagged:
        marks += "†" if row.flag == Flag.HEAVY_TAILS else "§"
    if row.failed and measure != "failure_rate":
        marks += "‡"
    return (f"{value} ({mcse})" if mcse else value) + marks


def _label(parts: list[str], escape: Callable[[str], str]) -> str:
    return "".join(f"${part}$" if at % 2 else escape(part) for at, part in enumerate(parts))


def as_markdown(table: Table) -> str:
    lines = [["Estimator", *map(markup.markdown, table.columns)]]
    for heading, rows in table.sections:
        if heading.strip():
            lines.append([f"**{markup.markdown(heading).strip()}**", *[""] * len(table.columns)])
        for parts, cells in rows:
            label = _label(parts, markup.markdown).replace("<", r"\lt ").replace(">", r"\gt ")
            lines.append([label, *cells])
    first, *others = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, [":".ljust(first, "-"), *(":".rjust(width, "-") for width in others)])
    body = [[line[0].ljust(first), *map(str.rjust, line[1:], others)] for line in lines]
    text = "".join(f"| {' | '.join(line)} |\n" for line in body)
    return f"{markup.markdown(table.caption)}\n\n{text}"


def as_latex(table: Table, measure: Measure) -> str:
    """Columns that do not fit go below the others, and rows that do not fit into a new float."""
    floats: list[list[str]] = [[]]
    name = measure.name
    blocks, size = [*_blocks(table, LINE_CHARACTERS)], r"\footnotesize\setlength{\tabcolsep}{4pt}"
    if len(blocks) > 1:
        short = _without_leading_zeros(table)
        if len(tight := [*_blocks(short, SMALL_CHARACTERS)]) < len(blocks):
            table, blocks, size = short, tight, r"\scriptsize\setlength{\tabcolsep}{3pt}"
    count = len(blocks[0])
    for block in blocks:
        heads = [
            re.sub(r"^[a-z] = [-\d./]+$", r"$\g<0>$", markup.latex(table.columns[at]))
            for at in block
        ]
        head = [" & ".join(["Estimator", *heads]) + r" \\", r"\midrule"]
        for at, lines in enumerate(_latex_sections(table, block, count)):
            if floats[-1] and len(floats[-1]) + len(lines) > PAGE_LINES:
                floats.append([])
            if not floats[-1] or at == 0:
                floats[-1] += [r"\midrule" if floats[-1] else r"\toprule", *head]
            else:
                floats[-1].append(r"\addlinespace")
            floats[-1] += lines
    text = [r"% Needs \usepackage{booktabs}"]
    for at, lines in enumerate(floats):
        caption = rf"{markup.latex(measure.label)}, continued from Table~\ref{{tab:{name}}}."
        text += [
            r"\begin{table}[htbp]",
            rf"\centering{size}",
            rf"\caption{{{caption if at else markup.latex(table.caption)}}}",
            *[rf"\label{{tab:{name}}}"] * (at == 0),
            r"\smallskip",
            rf"\begin{{tabular}}{{l{'r' * count}}}",
            *lines,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(text) + "\n"


def _without_leading_zeros(table: Table) -> Table:
    sections = [
        (heading, [(label, [re.sub(r"\b0\.", ".", c) for c in cells]) for label, cells in rows])
        for heading, rows in table.sections
    ]
    return replace(table, sections=sections)


def _blocks(table: Table, line: int) -> Iterator[range]:
    """The columns, in as few equal runs as fit a line."""
    label = max(9, *(len(re.sub(r"\\\w+", "x", "".join(parts))) for parts, _ in table.rows))
    cell = max(len(each) for _, cells in table.rows for each in (*cells, *table.columns)) + 1
    total = len(table.columns)
    runs = -(-total // max((line - label) // cell, 1))
    count = -(-total // runs)
    return (range(at, min(at + count, total)) for at in range(0, total, count))


def _latex_sections(table: Table, block: range, count: int) -> Iterator[list[str]]:
    for heading, rows in table.sections:
        title = rf"\multicolumn{{{count + 1}}}{{l}}{{\textit{{{markup.latex(heading)}}}}} \\"
        yield [title] * bool(heading) + [
            " & ".join([_label(parts, markup.latex), *(_latex_cell(cells[at]) for at in block)])
            + r" \\"
            for parts, cells in rows
        ]


def _latex_cell(cell: str) -> str:
    """`1.2e-5 (0.3e-5)` shares its power of ten. Marks hang outside the column."""
    numbers = cell.rstrip("†§‡")
    if numbers in ("", "–"):
        return "--" * bool(numbers)
    power = r"\times 10^{%d}"
    if shared := re.fullmatch(r"(\S+)e(\S+) \((\S+)e\2\)", numbers):
        text = f"{shared[1]} ({shared[3]}){power % int(shared[2])}"
    else:
        text = re.sub(r"e([-+]?\d+)", lambda found: power % int(found[1]), numbers)
    marks = (
        cell[len(numbers) :].replace("†", r"\dagger").replace("‡", r"\ddagger").replace("§", r"\S")
    )
    text = text.replace(" (", r"\ (").replace("inf", r"\infty")
    return f"${text}$" + rf"\rlap{{$^{{{marks}}}$}}" * bool(marks)
