"""A screenful that answers the question at a glance."""

import os
import shlex
import subprocess
import textwrap
from pathlib import Path

from simstudy.analysis.findings import Findings
from simstudy.report.overview_table import table

MOST_MESSAGES = 5


def overview(findings: Findings, width: int = 100, folder: Path | None = None) -> str:
    parts = [
        _heading(findings),
        table(findings.summary, width),
        _remarks(findings, width),
        _problems(findings, folder),
        _verdicts(findings, width),
    ]
    return "\n\n".join("\n".join(filter(None, part)) for part in parts if part)


def _heading(findings: Findings) -> list[str]:
    cells = findings.index.cells
    counts = sorted({cell.replications for cell in cells})
    each = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    size = f"{len(cells):,} cell{'s' * (len(cells) > 1)} × {each} replications"
    lines = [findings.index.title, f"{size}; ± is one Monte Carlo standard error", findings.partial]
    if capped := [f"{cell.scenario}, n={cell.n}" for cell in cells if cell.capped]:
        more = f"; and {len(capped) - 5} more" * (len(capped) > 5)
        lines.append(f"At the cap before reaching the precision: {'; '.join(capped[:5])}{more}.")
    elif findings.index.precision and not findings.partial:
        lines.append("Every cell reached the precision.")
    return lines


def _remarks(findings: Findings, width: int) -> list[str]:
    """The remarks on each estimator's series, each once, with the cells that it concerns."""
    cells = findings.index.cells
    places: dict[tuple[str, str], dict[str, None]] = {}
    for cell in cells:
        place = cell.scenario if cell.n is None else f"{cell.scenario}, n={cell.n}"
        for series in cell.series:
            for remark in filter(None, (series.unreliable_reason, series.remark)):
                places.setdefault((series.estimator, remark), {})[place] = None
    lines = []
    for (estimator, remark), where in list(places.items())[:MOST_MESSAGES]:
        scope = f" (in {next(iter(where))})" if len(cells) > 1 else ""
        if len(where) > 1:
            scope = f" (in {len(where):,} of {len(cells):,} cells)"
        lines.append(textwrap.fill(f"{estimator}{scope}: {remark}", width, subsequent_indent="  "))
    if len(places) > MOST_MESSAGES:
        lines.append(f"The notes in summary.csv have {len(places) - MOST_MESSAGES:,} more remarks.")
    return lines


def _problems(findings: Findings, folder: Path | None) -> list[str]:
    """The commonest failures and warnings. A fit that fails for all its targets counts once."""
    if (failures := findings.failures).empty:
        return []
    by_cell = failures.groupby(["kind", "estimator", "message", "cell"], sort=False)["count"].max()
    totals = by_cell.groupby(level=[0, 1, 2], sort=False).sum().reset_index()
    totals = totals.sort_values(["kind", "count"], ascending=[True, False], kind="stable")
    verbs = {"failure": "failed", "warning": "warned"}
    lines = [
        f"{estimator} {verbs[kind]} {'once' if count == 1 else f'{count:,} times'}: {message}"
        for kind, estimator, message, count in totals.head(MOST_MESSAGES).to_numpy()
    ]
    if len(totals) > MOST_MESSAGES:
        lines.append(f"failures.csv has {len(totals) - MOST_MESSAGES:,} more messages.")
    if folder and findings.index.config:
        first = failures.merge(totals.head(1)[["kind", "estimator", "message"]]).iloc[0]
        words = ["simstudy", "replay", str(folder), f"--n={first.n}"]
        if len({cell.scenario for cell in findings.index.cells}) > 1:
            words.append(f"--scenario={first.scenario}")
        words += [f"--replication={first['first']}", f"--estimator={first.estimator}"]
        quoted = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        lines.append(f"To see the first: {quoted}")
    return lines


def _verdicts(findings: Findings, width: int) -> list[str]:
    lines = []
    for each in findings.claims.itertuples():
        expected = f" (expected: {each.expected})" * (each.expected != "supported")
        scope = f" within {each.within}" * bool(each.within) + f" when {each.when}" * bool(
            each.when
        )
        lines.append(f"{each.claim}{scope}{expected}")
        lines.append(
            textwrap.fill(each.finding, width, initial_indent="  ", subsequent_indent="    ")
        )
    return lines
