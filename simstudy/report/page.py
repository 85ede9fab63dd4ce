"""report.html: one file, which needs no network."""

import io
import json
from base64 import b64encode
from collections import Counter
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from simstudy.report.grid import Grid
from simstudy.report.markup import shortened
from simstudy.report.methods import methods
from simstudy.report.phrases import replications
from simstudy.report.tables import tabled_measures
from simstudy.rounding import plain, rounded

MOST_ROWS, MOST_MESSAGES, IMAGE_BYTES = 6000, 60, 2_400_000
MOST_CONTRASTS = 200


class PageFigure(NamedTuple):
    """A figure as a PNG file, with its size in inches."""

    kind: str
    caption: str
    png: bytes
    width: float
    height: float

    def source(self, among: int) -> str:
        """A data URL. An image that takes more than its share of the page is made smaller."""
        content, kind, pixels = self.png, "png", 2000
        while len(content) > IMAGE_BYTES / among:
            image = Image.open(io.BytesIO(self.png)).convert("RGB")
            image.thumbnail((pixels, 2 * pixels))
            image.save(file := io.BytesIO(), "webp", quality=85, method=1)
            content, kind, pixels = file.getvalue(), "webp", pixels * 3 // 4
        return f"data:image/{kind};base64,{b64encode(content).decode()}"


def page(grid: Grid, page_figures: list[PageFigure], remarks: list[str]) -> str:
    findings, index = grid.findings, grid.findings.index
    template, style, script = (
        files(__package__).joinpath(f"page.{ending}").read_text(encoding="utf-8")
        for ending in ("html", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    claims = [
        # A claim that states no expectation is a question, and no answer to it is a surprise.
        found | {"expected": entry.get("expect"), "finding": _finding(found)}
        for found, entry in zip(findings.claims.to_dict("records"), index.claims, strict=True)
    ]
    for claim in claims:
        claim["surprising"] = claim["expected"] not in (None, claim["verdict"])
    return environment.from_string(template).render(
        index=index,
        partial=findings.partial,
        replications=replications(findings),
        claims=claims,
        tally=Counter(claim["verdict"] for claim in claims),
        page_figures=page_figures,
        remarks=remarks,
        table=_table(grid),
        contrasts=_contrasts(grid),
        more_contrasts=max(len(findings.contrasts) - MOST_CONTRASTS, 0),
        failures=_failures(grid),
        most_messages=MOST_MESSAGES,
        methods=methods(grid),
        config=index.config_text or json.dumps(index.config, indent=2, ensure_ascii=False),
        style=style,
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _finding(claim: dict[str, Any]) -> str:
    """As a sentence, without the verdict that stands beside it. A name keeps its case."""
    text = claim["finding"].removeprefix(f"{claim['verdict']}: ").rstrip(".")
    plain_start = text.startswith(("a ", "at ", "it ", "in ", "the ", "from ", "no "))
    return f"{text[0].upper() + text[1:] if plain_start else text}."


def _table(grid: Grid) -> dict[str, Any]:
    """Rows of the summary. Each cell is its text, and a number to sort by where it is one."""
    first = tabled_measures(grid)
    measures = [each for each in grid.measures if grid.having(each).points]
    if len(grid.findings.summary) > MOST_ROWS:
        measures = first or ["failure_rate"]
    every = grid.having("failure_rate")
    most = max(MOST_ROWS // len(measures), 1)
    if len(grid.findings.summary) > MOST_ROWS:
        every = every.at_most([*grid.factors, "target", "estimator"], most)
    several = len({cell.scenario for cell in grid.findings.index.cells}) > 1
    sized = "n" in grid.numbers
    rows = []
    for measure in measures:
        applies = {point.at for point in grid.having(measure).points}
        for point in (point for point in every.points if point.at in applies):
            row, series = grid.row(point, measure), point.series
            value, mcse, theory = rounded(row.value, row.mcse, row.theory)
            theory = "≈ " * (row.theory_kind == "asymptotic") + ("0" if row.theory == 0 else theory)
            rows.append(
                [
                    measure,
                    *[shortened(point.cell.scenario, 100)] * several,
                    shortened(series.estimator, 100),
                    shortened(series.target, 100),
                    *[_number(point.of("n"), point.cell.n)] * sized,
                    _number(value, row.value),
                    _number(mcse, row.mcse),
                    _number(theory, row.theory),
                    _number(plain(series.truth), series.truth),
                    _number(f"{row.failed:,}", row.failed),
                    shortened(row.note, 200),
                ]
            )
    words = ["measure", *["scenario"] * several, "estimator", "target"]
    numbers = [*["n"] * sized, "value", "mcse", "theory", "truth", "failed"]
    left_out = len(rows) < len(grid.findings.summary)
    return {
        "columns": [*words, *numbers, "note"],
        "numbers": numbers,
        "filters": [*words, *["n"] * sized],
        "first": "bias" if "bias" in first else next(iter(first or measures)),
        "rows": rows,
        "left_out": left_out
        and f"This table has {len(rows):,} of the {len(grid.findings.summary):,} rows in "
        f"summary.csv. {every.left_out}",
    }


def _contrasts(grid: Grid) -> list[dict[str, Any]]:
    rows = grid.findings.contrasts.head(MOST_CONTRASTS).to_dict("records")
    for row in rows:
        texts = rounded(row["value"], row["mcse"], row["lower"], row["upper"])
        value, mcse, lower, upper = (text.replace("-", "−") for text in texts)
        size = "" if pd.isna(row["n"]) else f"{row['n']:.0f}"
        row |= {"value": value, "mcse": mcse, "limits": lower and f"{lower} to {upper}", "n": size}
    return rows


def _number(text: str, value: Any) -> list[Any]:
    known = value is not None and not np.isnan(value)
    return [
        text.replace("-", "−"),
        float(f"{np.clip(value, -1e308, 1e308):.12g}") if known else None,
    ]


def _failures(grid: Grid) -> list[dict[str, Any]]:
    """By estimator and message, commonest first. A fit that fails for all targets counts once."""
    failures, cells = grid.findings.failures, grid.findings.index.cells
    fits: Counter[str] = Counter()
    for cell, done in zip(cells, grid.findings.done, strict=True):
        fits.update(dict.fromkeys({series.estimator for series in cell.series}, done))
    keys = ["kind", "estimator", "message"]
    by_cell = failures.sort_values("count", ascending=False, kind="stable")
    by_cell = by_cell.drop_duplicates([*keys, "cell"])
    totals = by_cell.groupby(keys, sort=False)["count"].agg(total="sum", cells="size")
    worst = by_cell.drop_duplicates(keys).join(totals, on=keys)
    worst = worst.sort_values(["kind", "total"], ascending=[True, False], kind="stable")
    return [
        row
        | {
            "message": shortened(row["message"], 400),
            "share": f"{100 * row['total'] / fits[row['estimator']]:.3g}%",
            "n": cells[row["cell"]].n,
        }
        for row in worst.to_dict("records")
    ]
