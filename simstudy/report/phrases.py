"""This module words the phrases that tables, captions and the methods section share."""

from collections.abc import Iterable

from simstudy.analysis.findings import Findings


def counted(count: int, noun: str) -> str:
    """Return a phrase such as "1 cell" or "1,200 cells"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def span(counts: Iterable[int]) -> str:
    """Return a phrase such as "100" or "100 to 2,000"."""
    ordered = sorted(counts)
    least, most = ordered[0], ordered[-1]
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def replications(findings: Findings) -> str:
    """Return a phrase such as "10,000 replications in each cell"."""
    phrase = f"{span(findings.done)} replications"
    return f"{phrase} in each cell" if len(findings.done) > 1 else phrase


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def sentences(parts: Iterable[str]) -> str:
    """Join the parts that are not empty."""
    return " ".join(filter(None, parts))
