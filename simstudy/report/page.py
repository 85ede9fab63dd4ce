"""This module writes report.html, which needs no network, and its short form for a notebook."""

import io
import json
import re
from base64 import b64encode
from collections import Counter
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from simstudy.analysis.findings import Findings
from simstudy.analysis.rounding import rounded
from simstudy.errors import listed
from simstudy.report.data_files import data_frames
from simstudy.report.failures import message_counts
from simstudy.report.grid import Grid
from simstudy.report.labels import Labels
from simstudy.report.markup import Text, shortened
from simstudy.report.methods import estimator_terms, methods
from simstudy.report.overview_table import contrast_table, overview_table
from simstudy.report.page_rows import result_rows
from simstudy.report.phrases import counted, replications
from simstudy.report.tables.html import as_html
from simstudy.report.tables.layout import table_options
from simstudy.report.tables.result_table import ResultTable
from simstudy.report.tables.text_table import NumberCell, TableColumn, TableRow, TextTable
from simstudy.report.terminal import cautions, problems

IMAGE_BYTES = 2_400_000  # for all images together, so that the page can be sent by e-mail
SHRUNK_PIXELS = 2000  # the first width that is tried for an image that is too large
MOST_MESSAGES, MOST_CONTRASTS = 60, 200  # rows on the page; the CSV files have the rest
LONGEST_MESSAGE = 400  # characters of the reason for a failure
MOST_TABLE_CELLS = 2000
"""A table with more cells than this is only linked to."""
MOST_INTRODUCED = 12
"""With more estimators than this, only the methods section describes them."""
NOTEBOOK_WIDTH = 130  # about as many characters as fit across a notebook
FORMAT_NAMES = {
    "png": "PNG",
    "pdf": "PDF",
    "svg": "SVG",
    "md": "Markdown",
    "tex": "LaTeX",
    "csv": "CSV",
}


class PageFigure(NamedTuple):
    """A page figure has been drawn and rendered. Its width and height are in inches."""

    name: str
    caption: str
    png: bytes
    width: float
    height: float
    files: dict[str, bytes]
    """These are the figure's files, by their paths in the results folder."""
    measure: str | None = None

    def source(self, among: int) -> str:
        """Return the image as a data URL, for a page that has `among` images.

        An image that takes more than its share of `IMAGE_BYTES` is made smaller.
        """
        from PIL import Image  # a notebook's display needs no images

        content, kind, pixels = self.png, "png", SHRUNK_PIXELS
        while len(content) > IMAGE_BYTES / among:
            image = Image.open(io.BytesIO(self.png)).convert("RGB")
            image.thumbnail((pixels, 2 * pixels))
            image.save(file := io.BytesIO(), "webp", quality=85, method=1)
            content, kind, pixels = file.getvalue(), "webp", pixels * 3 // 4
        return f"data:image/{kind};base64,{b64encode(content).decode()}"


def page(
    grid: Grid,
    figures: list[PageFigure],
    tables: list[ResultTable],
    measures: set[str],
    remarks: list[str],
) -> str:
    """Return the HTML of the report. `measures` are those that the figures and the tables show."""
    findings, index = grid.findings, grid.findings.index
    style, script = _asset("page.css"), _asset("page.js")
    claimed = index.called_in_claims()
    laid_out = {
        name for name, options in table_options(grid).items() if options != {"measures": [name]}
    }
    estimators = estimator_terms(grid)
    failures = _failure_table(grid)
    return _template("page.html").render(
        **_answer(findings, grid.labels),
        index=index,
        notes=[Text.with_maths(each) for each in re.split(r"\n\s*\n", index.notes) if each.strip()],
        estimators=estimators if len(estimators) <= MOST_INTRODUCED else [],
        figures=figures,
        remarks=remarks,
        tables=tables,
        shown_tables=[each.name for each in tables if each.name in laid_out and _is_small(each)],
        format_names=FORMAT_NAMES,
        data_files=[*data_frames(findings)],
        results=result_rows(grid),
        contrasts=len(findings.contrasts) and as_html(_contrast_table(grid)),
        more_contrasts=max(len(findings.contrasts) - MOST_CONTRASTS, 0),
        failures=len(failures.rows)
        and as_html(replace(failures, rows=failures.rows[:MOST_MESSAGES])),
        more_failures=max(len(failures.rows) - MOST_MESSAGES, 0),
        methods=methods(grid, {*measures, *claimed, *index.contrasts}),
        config=index.config_text or json.dumps(index.config, indent=2, ensure_ascii=False),
        style=style,
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )


def notebook_fragment(findings: Findings) -> str:
    """Return what the terminal shows, as HTML without scripts or a style sheet."""
    tables = [("", *overview_table(findings, NOTEBOOK_WIDTH))]
    if len(findings.contrasts):
        tables.append(("Differences from the reference", *contrast_table(findings)))
    return _template("notebook.html").render(
        **_answer(findings, Labels(findings)),
        tables=[(title, as_html(table), notes) for title, table, notes in tables],
        cautions=[*cautions(findings), *problems(findings, message_counts(findings))],
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(_asset(name))


def _answer(findings: Findings, labels: Labels) -> dict[str, Any]:
    """Return what both templates open with: the title, the size of the study and its verdicts."""
    index, claims = findings.index, []
    for found, entry in zip(findings.claims.to_dict("records"), index.claims, strict=True):
        # A claim that states no expectation is a question, and no answer to it is a surprise.
        expected = entry.get("expect")
        texts = {
            "claim": labels.in_claim(found["claim"]),
            "finding": labels.in_finding(_finding(found)),
        }
        surprising = expected not in (None, found["verdict"])
        claims.append(found | texts | {"expected": expected, "surprising": surprising})
    return {
        "title": Text.with_maths(index.title),
        "cells": counted(len(index.cells), "cell"),
        "replications": replications(findings),
        "partial": findings.partial,
        "claims": claims,
        "tally": Counter(claim["verdict"] for claim in claims),
    }


def _finding(claim: dict[str, Any]) -> str:
    """Return a claim's finding as a sentence, without the verdict that stands beside it.

    It gets a capital only if it starts with a plain word, because a name must keep its case.
    """
    text = claim["finding"].removeprefix(f"{claim['verdict']}: ").rstrip(".")
    plain_start = text.startswith(("a ", "at ", "it ", "in ", "the ", "from ", "no "))
    return f"{text[0].upper() + text[1:] if plain_start else text}."


def _is_small(table: ResultTable) -> bool:
    return len(table.content.rows) * len(table.content.columns) <= MOST_TABLE_CELLS


def _columns(*headings: str | Text) -> list[TableColumn]:
    return [TableColumn((Text.of(each),)) for each in headings]


def _contrast_table(grid: Grid) -> TextTable:
    labels, rows = grid.labels, []
    for row in grid.findings.contrasts.head(MOST_CONTRASTS).itertuples():
        value, mcse, lower, upper = rounded(row.value, row.mcse, row.lower, row.upper)
        size = "" if pd.isna(row.n) else f"{row.n:.0f}"
        setting = [labels.scenario(row.scenario), labels.heading("n", size)]
        cells: list[NumberCell | Text] = [
            labels.quantity(row.target),
            labels.measure(row.measure),
            NumberCell(value, mcse),
            NumberCell(f"{lower} to {upper}" if lower else ""),
            NumberCell(f"{row.failed:,}"),
            Text.of(row.note),
        ]
        pair = Text.of(labels.estimator(row.estimator), " − ", labels.estimator(row.reference))
        rows.append(TableRow((pair,), cells, Text.joined(", ", setting)))
    columns = _columns("target", "measure", "difference", "95% limits", "failed", "note")
    return TextTable([Text.of("estimators")], columns, rows, plus_minus=True)


def _failure_table(grid: Grid) -> TextTable:
    labels, rows = grid.labels, []
    for each in message_counts(grid.findings):
        targets = listed((labels.quantity(target).plain for target in each.targets), 12)
        cell = each.worst_cell
        size = labels.heading("n", str(cell.n or ""))
        place = Text.joined(", ", [labels.scenario(cell.scenario), size])
        cells: list[NumberCell | Text] = [
            Text.of(each.kind),
            Text.of(
                shortened(each.message, LONGEST_MESSAGE), f" (for {targets})" if targets else ""
            ),
            NumberCell(f"{each.fits:,}"),
            NumberCell(f"{100 * each.share:.3g}%"),
            NumberCell(f"{each.cells:,}"),
            Text.of(place, f": {each.worst_count:,}, first in replication {each.first}"),
        ]
        rows.append(TableRow((labels.estimator(each.estimator),), cells))
    columns = _columns("kind", "reason", "fits", "share", "cells", "most often in")
    return TextTable([Text.of("estimator")], columns, rows)
