"""A screenful that answers the question at a glance."""

import os
import shlex
import subprocess
import textwrap
from pathlib import Path

from simstudy.analysis.findings import Findings
from simstudy.analysis.measured import Flag
from simstudy.errors import listed
from simstudy.report.overview_table import contrast_table, table

MOST_MESSAGES = 5


def overview(findings: Findings, width: int = 100, folder: Path | None = None) -> str:
    index = findings.index
    tests = any("p_value" in series.gives for cell in index.cells for series in cell.series)
    parts = [
        _heading(findings),
        table(findings.summary, width, tests, list(index.measures)),
        contrast_table(findings.contrasts, width),
        [
            *_remarks(findings, width),
            *_heavy_errors(findings, width),
            *_gaps(findings, tests, width),
        ],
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
    if findings.index.failures == "common":
        lines.append("Measures use the replications in which every estimator succeeded.")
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


def _heavy_errors(findings: Findings, width: int) -> list[str]:
    """Heavy tails in the standard errors or intervals, whose measures the table does not show."""
    summary = findings.summary
    flagged = summary[summary.flag == Flag.HEAVY_TAILS]
    flagged = flagged[flagged.measure.isin(("model_se", "mean_se", "interval_width"))]
    lines = [
        f"Heavy tails make the {listed(rows.measure.unique())} of {estimator} unreliable."
        for estimator, rows in flagged.groupby("estimator", sort=False)
    ]
    return [textwrap.fill(line, width, subsequent_indent="  ") for line in lines[:MOST_MESSAGES]]


def _gaps(findings: Findings, tests: bool, width: int) -> list[str]:
    """Where a measure lacks more replications than failed, the largest share that it lacks."""
    index, summary = findings.index, findings.summary
    # Every series ends with its failure rate.
    failures = summary.failed.where(summary.measure == "failure_rate").bfill()
    if index.failures == "common":
        of_means = summary.failed.where(summary.measure == "mean")
        failures = of_means.groupby([summary.scenario, summary.n], dropna=False).transform("min")
    lacking = {"coverage": "interval", **dict.fromkeys(index.measures, "value")}
    if tests:
        lacking["rejection"] = "test"
    rows = summary[summary.measure.isin(lacking) & (summary.failed > failures) & (summary.used > 0)]
    shares = (rows.failed / (rows.failed + rows.used)).groupby([rows.estimator, rows.measure])
    most = "up to " if len(index.cells) > 1 else ""
    lines = [
        f"{estimator} gave no {lacking[name]} in {most}{100 * share:.3g}% of the replications, "
        f"which its {name} leaves out."
        for (estimator, name), share in shares.max().items()
    ]
    return [textwrap.fill(line, width, subsequent_indent="  ") for line in lines[:MOST_MESSAGES]]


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
        keys = {"within": each.within, "when": each.when, "given": each.given}
        words = [each.claim, *(f"{key} {value}" for key, value in keys.items() if value)]
        if each.expected != "supported":
            words.append(f"(expected: {each.expected})")
        lines.append(" ".join(words))
        lines.append(
            textwrap.fill(each.finding, width, initial_indent="  ", subsequent_indent="    ")
        )
    return lines
