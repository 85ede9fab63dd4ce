"""The terminal's tables: measures beside their theory, and contrasts, each in a screenful."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy.analysis.measured import Flag
from simstudy.rounding import plus_minus, rounded

MOST_ROWS = 30
PLURALS = {"scenario": "scenarios", "target": "targets", "n": "sizes", "estimator": "estimators"}
# What gives way when there are too many rows, in order, and the least that each step leaves.
THINNING = [
    ("scenario", 3),
    ("target", 6),
    ("n", 3),
    ("scenario", 1),
    ("n", 2),
    ("target", 1),
    ("estimator", 1),
]
# The columns that give way when the terminal is too narrow, in order.
SPARE = [(), ("variance", "variance theory"), ("coverage theory",), ("mse theory",)]


LEGEND = {
    "~": "~ marks theory that holds as n grows.",
    "!": "! marks heavy tails: the value and its ± cannot be trusted.",
    "?": "? marks a value that cannot be trusted; its note in summary.csv says why.",
}

Columns = dict[str, list[str]]
"""Cells by column. A column's title is the last word of its key."""
NAME, SIZE, FAILED = "the estimator", "the n", "how many failed"

SeriesKey = tuple[str, str, str, Any]
"""A scenario, an estimator, a target and n."""


def table(summary: pd.DataFrame, width: int, tests: bool, own: Sequence[str]) -> list[str]:
    """Bias, variance, MSE and coverage; with `tests`, rejection; then the `own` measures."""
    series, left_out = _excerpt(summary, "summary.csv")
    estimating = [each for each in series.values() if "mean" in each]
    location = "bias" if all("bias" in each for each in estimating) else "mean"
    usual = [location, "variance", "mse", "coverage", *(["rejection"] if tests else [])]
    heads, columns = _heads(summary, series), _measure_columns(series, usual)
    failed = [each["failure_rate"]["failed"] for each in series.values()]
    columns[FAILED] = [f"{count:,}" if count else "" for count in failed]
    for spare in SPARE:
        columns = {name: cells for name, cells in columns.items() if name not in spare}
        if _width(heads | columns) <= width:
            break
    theirs = _measure_columns(series, own)
    if _width(heads | columns | theirs) <= width:
        blocks = [columns | theirs]
    else:
        blocks = [columns, *_wrapped(heads, theirs, width)]
    return [*_lines(summary, list(series), heads, blocks), left_out]


def contrast_table(contrasts: pd.DataFrame, width: int) -> list[str]:
    if contrasts.empty:
        return []
    series, left_out = _excerpt(contrasts, "contrasts.csv")
    heads = _heads(contrasts, series)
    references = [next(iter(each.values()))["reference"] for each in series.values()]
    heads[NAME] = [f"{a} - {b}" for a, b in zip(heads[NAME], references, strict=True)]
    columns = _measure_columns(series, list(contrasts.measure.unique()))
    blocks = _wrapped(heads, {k: v for k, v in columns.items() if " " not in k}, width)
    title = "Differences from the reference, on the same data sets:"
    return [title, *_lines(contrasts, list(series), heads, blocks), left_out]


def _heads(rows: pd.DataFrame, keys: Iterable[SeriesKey]) -> Columns:
    targets = rows.groupby("estimator").target.nunique()
    names, sizes = [], []
    for _, estimator, target, n in keys:
        names.append(f"{estimator}.{target}" if targets[estimator] > 1 else estimator)
        sizes.append("" if pd.isna(n) else f"{n:.0f}")
    return {NAME: names, SIZE: sizes}


def _measure_columns(series: dict[SeriesKey, dict[str, Any]], names: Sequence[str]) -> Columns:
    columns = {}
    for name in names:
        found = [each.get(name) for each in series.values()]
        columns[name] = [_value(row) if row else "" for row in found]
        columns[f"{name} theory"] = [_theory(row) if row else "" for row in found]
    return {name: cells for name, cells in columns.items() if any(cells)}


def _width(columns: Columns) -> int:
    return max(map(len, _aligned(columns)))


def _wrapped(heads: Columns, columns: Columns, width: int) -> list[Columns]:
    """The columns in as many blocks as it takes for each to fit beside the heads."""
    blocks: list[Columns] = []
    for name, cells in columns.items():
        if not blocks or _width(heads | blocks[-1] | {name: cells}) > width:
            blocks.append({})
        blocks[-1][name] = cells
    return blocks


def _lines(
    rows: pd.DataFrame, keys: list[SeriesKey], heads: Columns, blocks: list[Columns]
) -> list[str]:
    """Each block of columns under its titles, by scenario; then what its marks mean."""
    text, several = list[str](), rows.scenario.nunique() > 1
    for block in blocks:
        titles, *lines = _aligned(heads | block)
        text.append(f"\n{titles}" if text else titles)
        for at, (key, line) in enumerate(zip(keys, lines, strict=True)):
            if several and (at == 0 or keys[at - 1][0] != key[0]):
                text.append(f"{key[0]}:")
            text.append(line)
    numbers = "".join(cell for block in blocks for cells in block.values() for cell in cells)
    return [*text, *(meaning for mark, meaning in LEGEND.items() if mark in numbers)]


def _spaced(values: Sequence[Any], count: int) -> list[Any]:
    """Some of the values, evenly spread, with the first among them and if possible the last."""
    return [values[round(at)] for at in np.linspace(0, len(values) - 1, count)]


def _excerpt(summary: pd.DataFrame, file: str) -> tuple[dict[SeriesKey, dict[str, Any]], str]:
    """The rows that fit, by series and then by measure, and a sentence on what was left out."""
    heads = every = summary[list(PLURALS)].drop_duplicates()
    for column, least in THINNING:
        values, before = list(heads[column].unique()), heads
        for count in range(min(len(values) - 1, MOST_ROWS), least - 1, -1):
            if len(heads) + heads.scenario.nunique() - 1 <= MOST_ROWS:
                break
            if column == "target":  # each estimator keeps its own first few
                ranks = before.groupby("estimator").target.transform(lambda t: pd.factorize(t)[0])
                heads = before[ranks < count]
            else:
                kept = values[:count] if column == "estimator" else _spaced(values, count)
                heads = before[before[column].isin(kept)]
    counts = {c: (heads[c].nunique(), every[c].nunique()) for c in PLURALS}
    cuts = [
        f"{some} of {total:,} {PLURALS[c]}" for c, (some, total) in counts.items() if some < total
    ]
    series: dict[SeriesKey, dict[str, Any]] = {}
    for row in summary.merge(heads).to_dict("records"):
        key = (row["scenario"], row["estimator"], row["target"], row["n"])
        series.setdefault(key, {})[row["measure"]] = row
    ranks = [list(dict.fromkeys(key[i] for key in series)) for i in range(3)]
    keys = sorted(series, key=lambda key: [ranks[i].index(key[i]) for i in range(3)])
    left_out = f"Shown: {', '.join(cuts)}; {file} has them all." if cuts else ""
    return {key: series[key] for key in keys}, left_out


def _value(row: dict[str, Any]) -> str:
    text = plus_minus(row["value"], row["mcse"])
    if not (text and row["flag"]):
        return text
    return f"{text}!" if row["flag"] == Flag.HEAVY_TAILS else f"{text}?"


def _theory(row: dict[str, Any]) -> str:
    text = "0" if row["theory"] == 0 else rounded(row["value"], row["mcse"], row["theory"])[2]
    return f"~{text}" if text and row["theory_kind"] == "asymptotic" else text


def _aligned(columns: dict[str, list[str]]) -> list[str]:
    """Names to the left, numbers to the right, and each ± below the last."""
    padded = []
    for at, (title, cells) in enumerate(columns.items()):
        if not any(cells):
            continue
        errors = max((len(cell.partition(" ±")[2]) for cell in cells), default=0)
        cells = [
            cell + " " * (errors - len(cell.partition(" ±")[2])) if " ±" in cell else cell
            for cell in cells
        ]
        texts = [title.split()[-1], *cells]
        size = max(map(len, texts))
        padded.append([text.rjust(size) if at else text.ljust(size) for text in texts])
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
