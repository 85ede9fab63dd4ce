"""Phrases that tables, captions and the methods section share."""

from collections.abc import Iterable

from simstudy.analysis.findings import Findings
from simstudy.analysis.measures import Measure


def defined(measure: Measure) -> str:
    """`Bias (the mean of estimate − truth)`."""
    return f"{measure.label} ({measure.definition})"


def replications(findings: Findings) -> str:
    """`10,000 replications in each cell`."""
    least, most = min(findings.done), max(findings.done)
    count = f"{least:,}" + f" to {most:,}" * (most > least)
    return f"{count} replications" + " in each cell" * (len(findings.done) > 1)


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def sentences(parts: Iterable[str]) -> str:
    return " ".join(filter(None, parts))
