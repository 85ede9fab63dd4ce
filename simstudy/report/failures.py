"""This module counts a study's failures and warnings by message, for the terminal and the page."""

from collections import Counter
from typing import NamedTuple

from simstudy.analysis.findings import Findings
from simstudy.store.index import CellRecord


class MessageCount(NamedTuple):
    """This counts one message of one estimator, over all cells.

    `kind` is "failure" or "warning". `fits` and `cells` say how many have the message, and
    `worst_count` how many fits do in the `worst_cell`.
    """

    kind: str
    estimator: str
    message: str
    fits: int
    share: float
    """This is the share of all the estimator's fits that have the message."""
    targets: list[str]
    """These are the targets that the message concerns; it is empty if it always concerns all."""
    cells: int
    worst_cell: CellRecord
    worst_count: int
    first: int
    """This is the first replication that has the message in the worst cell."""


def message_counts(findings: Findings) -> list[MessageCount]:
    """Return the failures and then the warnings, the commonest of each first."""
    cells = findings.index.cells
    attempts: Counter[str] = Counter()
    for cell, done in zip(cells, findings.done, strict=True):
        attempts.update(dict.fromkeys({series.estimator for series in cell.series}, done))
    by_message: dict[tuple[str, str, str], list[dict]] = {}
    for row in findings.failed_fits.to_dict("records"):
        by_message.setdefault((row["kind"], row["estimator"], row["message"]), []).append(row)
    counts = []
    for key, rows in by_message.items():
        fits, worst = sum(row["count"] for row in rows), max(rows, key=lambda row: row["count"])
        targets = [*dict.fromkeys(target for row in rows for target in row["targets"])]
        kind, estimator, message = key
        counts.append(
            MessageCount(
                kind,
                estimator,
                message,
                fits,
                share=fits / attempts[estimator],
                targets=targets,
                cells=len(rows),
                worst_cell=cells[worst["cell"]],
                worst_count=worst["count"],
                first=worst["first"],
            )
        )
    return sorted(counts, key=lambda each: (each.kind, -each.fits))
