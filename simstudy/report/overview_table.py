"""The terminal's table: bias, variance, MSE and coverage beside their theory, in a screenful."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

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


def table(summary: pd.DataFrame, width: int) -> list[str]:
    rows, left_out = _excerpt(summary)
    targets = summary.groupby("estimator").target.nunique()
    series: dict[tuple, dict[str, Any]] = {}
    for row in rows.to_dict("records"):
        key = (row["scenario"], row["estimator"], row["target"], row["n"])
        series.setdefault(key, {})[row["measure"]] = row
    ranks = [list(dict.fromkeys(key[i] for key in series)) for i in range(3)]
    keys = sorted(series, key=lambda key: [ranks[i].index(key[i]) for i in range(3)])
    columns = {
        "estimator": [f"{key[1]}.{key[2]}" if targets[key[1]] > 1 else key[1] for key in keys],
        "n": ["" if pd.isna(key[3]) else f"{key[3]:.0f}" for key in keys],
    }
    location = "bias" if all("bias" in each for each in series.values()) else "mean"
    for name in (location, "variance", "mse", "coverage"):
        found = [series[key].get(name) for key in keys]
        columns[name] = [_value(row) if row else "" for row in found]
        columns[f"{name} theory"] = [_theory(row) if row else "" for row in found]
    failed = [series[key]["failure_rate"]["failed"] for key in keys]
    columns["failed"] = [f"{count:,}" if count else "" for count in failed]
    for spare in SPARE:
        columns = {
            name: cells for name, cells in columns.items() if name not in spare and any(cells)
        }
        if max(map(len, lines := _aligned(columns))) <= width:
            break
    text, several = lines[:1], summary.scenario.nunique() > 1
    for at, (key, line) in enumerate(zip(keys, lines[1:], strict=True)):
        if several and (at == 0 or keys[at - 1][0] != key[0]):
            text.append(f"{key[0]}:")
        text.append(line)
    numbers = "".join(
        cell for name, cells in columns.items() if name != "estimator" for cell in cells
    )
    legend = {
        "~": "~ marks theory that holds as n grows.",
        "!": "! marks heavy tails: the value and its ± cannot be trusted.",
    }
    return [*text, *(meaning for mark, meaning in legend.items() if mark in numbers), left_out]


def _spaced(values: Sequence[Any], count: int) -> list[Any]:
    """Some of the values, evenly spread, with the first among them and if possible the last."""
    return [values[round(at)] for at in np.linspace(0, len(values) - 1, count)]


def _excerpt(summary: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows that fit, and a sentence on what was left out."""
    heads = every = summary[summary.measure == "failure_rate"]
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
    rows = summary.merge(heads[list(PLURALS)])
    return rows, f"Shown: {', '.join(cuts)}; summary.csv has them all." if cuts else ""


def _value(row: dict[str, Any]) -> str:
    text = plus_minus(row["value"], row["mcse"])
    return f"{text}!" if text and "heavy tails" in row["note"] else text


def _theory(row: dict[str, Any]) -> str:
    text = "0" if row["theory"] == 0 else rounded(row["value"], row["mcse"], row["theory"])[2]
    return f"~{text}" if text and row["theory_kind"] == "asymptotic" else text


def _aligned(columns: dict[str, list[str]]) -> list[str]:
    """Names to the left, numbers to the right, and each ± below the last."""
    padded = []
    for at, (title, cells) in enumerate(columns.items()):
        errors = max((len(cell.partition(" ±")[2]) for cell in cells), default=0)
        cells = [
            cell + " " * (errors - len(cell.partition(" ±")[2])) if " ±" in cell else cell
            for cell in cells
        ]
        texts = [title.split()[-1], *cells]
        size = max(map(len, texts))
        padded.append([text.rjust(size) if at else text.ljust(size) for text in texts])
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
