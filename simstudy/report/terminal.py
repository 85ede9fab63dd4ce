"""A screenful that answers the question at a glance."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy.analysis.findings import Findings
from simstudy.rounding import plus_minus, rounded

MOST_ROWS, MOST_MESSAGES = 28, 5


def printable(text: str) -> str:
    """Users' text must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def overview(findings: Findings, width: int = 100) -> str:
    index = findings.index
    counts = sorted({cell.replications for cell in index.cells})
    each = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    cells = f"{len(index.cells):,} cells" if len(index.cells) > 1 else "1 cell"
    heading = [index.title, f"{cells} × {each} replications; ± is one Monte Carlo standard error"]
    parts = [[*heading, findings.partial], _table(findings.summary, width), _problems(findings)]
    return printable("\n\n".join("\n".join(filter(None, part)) for part in parts if part))


def _spaced(values: Sequence[Any], count: int) -> list[Any]:
    """Some of the values, evenly spread, with the first and the last among them."""
    return [
        values[at]
        for at in dict.fromkeys(np.linspace(0, len(values) - 1, count).round().astype(int))
    ]


def _excerpt(summary: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows that fit, and a sentence on what was left out."""
    heads = summary[summary.measure == "failure_rate"]
    names = {
        "scenario": "scenarios",
        "target": "targets",
        "n": "sample sizes",
        "estimator": "estimators",
    }
    every = {column: list(heads[column].unique()) for column in names}
    kept = dict(every)
    for column, least in [
        ("scenario", 3),
        ("target", 6),
        ("n", 3),
        ("scenario", 1),
        ("n", 2),
        ("target", 2),
        ("estimator", 1),
        ("target", 1),
    ]:
        while len(heads) > MOST_ROWS and len(kept[column]) > least:
            present = list(heads[column].unique())
            count = max(min(len(present) - 1, MOST_ROWS), least)
            pool = [each for each in every[column] if column == "n" or each in present]
            kept[column] = _spaced(pool, count) if column in ("n", "scenario") else pool[:count]
            heads = summary[summary.measure == "failure_rate"]
            heads = heads[np.logical_and.reduce([heads[c].isin(kept[c]) for c in names])]
    shown = {column: heads[column].nunique(dropna=False) for column in names}
    cuts = [
        f"{shown[c]} of {len(every[c]):,} {names[c]}" for c in names if shown[c] < len(every[c])
    ]
    rows = summary[np.logical_and.reduce([summary[c].isin(kept[c]) for c in names])]
    return rows, f"Shown: {', '.join(cuts)}. summary.csv has them all." if cuts else ""


def _table(summary: pd.DataFrame, width: int) -> list[str]:
    rows, left_out = _excerpt(summary)
    several = rows.groupby("estimator").target.nunique().max() > 1
    series: dict[tuple, dict[str, Any]] = {}
    for row in rows.to_dict("records"):
        key = (row["scenario"], row["estimator"], row["target"], row["n"])
        series.setdefault(key, {})[row["measure"]] = row
    rank = [
        {each: at for at, each in enumerate(dict.fromkeys(k[i] for k in series))} for i in range(3)
    ]
    keys = sorted(series, key=lambda key: [rank[i][key[i]] for i in range(3)])
    columns = {
        "estimator": [f"{key[1]}.{key[2]}" if several else key[1] for key in keys],
        "n": ["" if pd.isna(key[3]) else f"{key[3]:.0f}" for key in keys],
    }
    groups = {
        name: _measure_columns(name, [series[key].get(name) for key in keys])
        for name in ("bias", "variance", "mse", "coverage")
    }
    if not groups["bias"]:
        groups = {
            "mean": _measure_columns("mean", [series[key].get("mean") for key in keys]),
            **groups,
        }
    failed = [series[key]["failure_rate"]["failed"] for key in keys]
    groups["failed"] = (
        {"failed": [f"{count:,}" if count else "" for count in failed]} if any(failed) else {}
    )
    for spare in (None, ("variance", "variance theory"), ("coverage theory",), ("mse theory",)):
        groups = {
            g: {k: v for k, v in cols.items() if k not in (spare or ())}
            for g, cols in groups.items()
        }
        lines = _aligned(columns | {k: v for cols in groups.values() for k, v in cols.items()})
        if max(map(len, lines)) <= width:
            break
    table = lines[:1]
    for at, (key, line) in enumerate(zip(keys, lines[1:], strict=True)):
        if summary.scenario.nunique() > 1 and (at == 0 or keys[at - 1][0] != key[0]):
            table.append(f"{key[0]}:")
        table.append(line)
    approximate = (
        "~ marks theory that holds as n grows." if any("~" in each for each in lines) else ""
    )
    return [*table, approximate, left_out]


def _measure_columns(name: str, rows: list[Any]) -> dict[str, list[str]]:
    values = [plus_minus(row["value"], row["mcse"]) if row else "" for row in rows]
    theory = [_theory(row) if row else "" for row in rows]
    return {
        title: cells for title, cells in ((name, values), (f"{name} theory", theory)) if any(cells)
    }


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


def _problems(findings: Findings) -> list[str]:
    """The commonest failures and warnings. A fit that fails for all its targets counts once."""
    if findings.failures.empty:
        return []
    by_cell = findings.failures.groupby(["kind", "estimator", "message", "cell"], sort=False)[
        "count"
    ].max()
    totals = (
        by_cell.groupby(level=[0, 1, 2], sort=False)
        .sum()
        .sort_values(ascending=False, kind="stable")
    )
    lines = [
        f"{estimator} {'failed' if kind == 'failure' else 'warned'} {count:,} times: {message[:200]}"
        for (kind, estimator, message), count in totals.head(MOST_MESSAGES).items()
    ]
    if len(totals) > MOST_MESSAGES:
        lines.append(f"failures.csv has {len(totals) - MOST_MESSAGES:,} more messages.")
    return lines
