"""This module writes what a run prints: the verdicts, the main numbers and the cautions."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from simstudy.analysis.findings import Findings
from simstudy.analysis.measured import Flag
from simstudy.errors import listed
from simstudy.report.encoding import printable
from simstudy.report.failures import MessageCount, message_counts
from simstudy.report.labels import Labels
from simstudy.report.markup import Text
from simstudy.report.overview_table import contrast_table, has_tests, overview_table
from simstudy.report.phrases import counted, span
from simstudy.report.tables.terminal import WIDTH, as_terminal, wrapped

MOST_MESSAGES = 5  # of each kind, so that the answer stays on the screen


def overview(findings: Findings, width: int = WIDTH, folder: Path | None = None) -> str:
    """Return the verdicts, then the main numbers, then any cautions and failures.

    No line is wider than `width`, except a command that is meant to be copied. Characters that
    standard output cannot encode are replaced.
    """

    def paragraphs(texts: Iterable[str], hang: str = "  ") -> list[str]:
        return [line for text in texts for line in wrapped(text, width, hang=hang)]

    table, notes = overview_table(findings, width)
    parts = [
        paragraphs(_heading(findings), hang=""),
        _verdicts(findings, width),
        [as_terminal(table, width), *paragraphs([*notes, *_names_of_labels(findings)])],
    ]
    if len(findings.contrasts):
        table, notes = contrast_table(findings)
        title = paragraphs(["Differences from the reference, on the same data sets:"])
        parts.append([*title, as_terminal(table, width), *paragraphs(notes)])
    counts = message_counts(findings)
    parts.append(paragraphs(cautions(findings)))
    parts.append(
        [*paragraphs(problems(findings, counts)), *_replay_command(findings, counts, folder)]
    )
    return printable("\n\n".join("\n".join(part) for part in parts if part), sys.stdout)


def cautions(findings: Findings) -> list[str]:
    """Return sentences on what a reader of the main numbers should beware of."""
    return [*_remarks(findings), *_heavy_errors(findings), *_missing_values(findings)]


def _names_of_labels(findings: Findings) -> list[str]:
    """Return a sentence with the name behind each label, which commands and CSV files use."""
    labels = Labels(findings)
    pairs = [(labels.estimator(name).plain, name) for name in findings.index.estimators]
    cells = findings.index.cells
    targets = (each.target.partition("[")[0] for cell in cells for each in cell.series)
    params = (name for cell in cells for name in cell.varying)
    pairs += [(labels.quantity(name).plain, name) for name in dict.fromkeys([*params, *targets])]
    told = [f"{label} is {name}" for label, name in pairs if label != name]
    more = [f"and {len(told) - MOST_MESSAGES} more"] if len(told) > MOST_MESSAGES else []
    return [f"In the config, {'; '.join([*told[:MOST_MESSAGES], *more])}."] if told else []


def _heading(findings: Findings) -> list[str]:
    """Return the title, the size of the study, and how its replications were used."""
    cells = findings.index.cells
    size = f"{counted(len(cells), 'cell')} × {span(c.replications for c in cells)} replications"
    lines = [
        Text.with_maths(findings.index.title).plain,
        f"{size}; ± is one Monte Carlo standard error",
        findings.partial,
    ]
    if findings.index.failures == "common":
        lines.append("Measures use the replications in which every estimator succeeded.")
    labels = Labels(findings)
    if capped := [labels.place(cell).plain for cell in cells if cell.capped]:
        named = capped[:MOST_MESSAGES]
        if len(capped) > MOST_MESSAGES:
            named.append(f"and {len(capped) - MOST_MESSAGES} more")
        lines.append(f"At the cap before reaching the precision: {'; '.join(named)}.")
    elif findings.index.precision and not findings.partial:
        lines.append("Every cell reached the precision.")
    return lines


def _remarks(findings: Findings) -> list[str]:
    """Return the remarks on each estimator's series, each once, with the cells that it concerns."""
    cells, labels = findings.index.cells, Labels(findings)
    places: dict[tuple[str, str], dict[str, None]] = {}
    for cell in cells:
        place = labels.place(cell).plain
        for series in cell.series:
            for remark in filter(None, (series.unreliable_reason, series.remark)):
                places.setdefault((series.estimator, remark), {})[place] = None
    lines = []
    for (estimator, remark), where in list(places.items())[:MOST_MESSAGES]:
        scope = f" (in {next(iter(where))})" if len(cells) > 1 else ""
        if len(where) > 1:
            scope = f" (in {len(where):,} of {len(cells):,} cells)"
        lines.append(f"{labels.estimator(estimator)}{scope}: {remark}")
    if len(places) > MOST_MESSAGES:
        lines.append(f"The notes in summary.csv have {len(places) - MOST_MESSAGES:,} more remarks.")
    return lines


def _heavy_errors(findings: Findings) -> list[str]:
    """Return sentences on heavy tails in standard errors or intervals, which the table omits."""
    summary, labels = findings.summary, Labels(findings)
    flagged = summary[summary.flag == Flag.HEAVY_TAILS]
    flagged = flagged[flagged.measure.isin(("model_se", "mean_se", "interval_width"))]
    lines = [
        f"Heavy tails make the {listed(rows.measure.unique())} of {labels.estimator(name)} "
        "unreliable."
        for name, rows in flagged.groupby("estimator", sort=False)
    ]
    return lines[:MOST_MESSAGES]


def _missing_values(findings: Findings) -> list[str]:
    """Return a sentence for each measure that lacks replications besides those that failed.

    For example, a fit may give an estimate and no interval, and coverage then leaves it out.
    """
    index, summary, labels = findings.index, findings.summary, Labels(findings)
    # Every series ends with its failure rate.
    failures = summary.failed.where(summary.measure == "failure_rate").bfill()
    if index.failures == "common":
        of_means = summary.failed.where(summary.measure == "mean")
        failures = of_means.groupby([summary.scenario, summary.n], dropna=False).transform("min")
    lacking = {"coverage": "interval", **dict.fromkeys(index.measures, "value")}
    if has_tests(findings):
        lacking["rejection"] = "test"
    rows = summary[summary.measure.isin(lacking) & (summary.failed > failures) & (summary.used > 0)]
    shares = (rows.failed / (rows.failed + rows.used)).groupby([rows.estimator, rows.measure])
    most = "up to " if len(index.cells) > 1 else ""
    lines = [
        f"{labels.estimator(estimator)} gave no {lacking[name]} in {most}{100 * share:.3g}% of "
        f"the replications, which its {name} leaves out."
        for (estimator, name), share in shares.max().items()
    ]
    return lines[:MOST_MESSAGES]


def problems(findings: Findings, counts: list[MessageCount]) -> list[str]:
    """Return a sentence for each of the commonest failures and warnings."""
    lines, labels = [], Labels(findings)
    for each in counts[:MOST_MESSAGES]:
        verb = "failed" if each.kind == "failure" else "warned"
        times = "once" if each.fits == 1 else f"{each.fits:,} times"
        named = listed((labels.quantity(target).plain for target in each.targets), 4)
        targets = f" (for {named})" if named else ""
        lines.append(f"{labels.estimator(each.estimator)} {verb} {times}: {each.message}{targets}")
    if len(counts) > MOST_MESSAGES:
        lines.append(f"failures.csv has {len(counts) - MOST_MESSAGES:,} more messages.")
    return lines


def _replay_command(
    findings: Findings, counts: list[MessageCount], folder: Path | None
) -> list[str]:
    """Return the command that repeats the first fit with the commonest failure or warning."""
    if not (counts and folder and findings.index.config):
        return []
    commonest, cell = counts[0], counts[0].worst_cell
    words = ["simstudy", "replay", str(folder), f"--n={cell.n}"]
    if len({each.scenario for each in findings.index.cells}) > 1:
        words.append(f"--scenario={cell.scenario}")
    words += [f"--replication={commonest.first}", f"--estimator={commonest.estimator}"]
    quoted = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    return [f"To see the first: {quoted}"]


def _verdicts(findings: Findings, width: int) -> list[str]:
    lines, labels = [], Labels(findings)
    for each in findings.claims.itertuples():
        keys = {"within": each.within, "when": each.when, "given": each.given}
        words = [labels.in_claim(each.claim).plain]
        words += [f"{key} {value}" for key, value in keys.items() if value]
        if each.expected != "supported":
            words.append(f"(expected: {each.expected})")
        lines += wrapped(" ".join(words), width, hang="      ")
        lines += wrapped(labels.in_finding(each.finding).plain, width, "  ", "    ")
    return lines
