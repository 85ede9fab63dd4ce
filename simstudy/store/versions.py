"""A version of a source holds its estimates as they came out under one set of inputs.

A source in the store is named `<fingerprint>-<version>`. The fingerprint comes from the config.
Each part records the inputs that it was made with, and all the parts of a version agree on them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simstudy.store.estimates import Store
from simstudy.store.parts import Part


@dataclass
class Version:
    """A version consists of the stored parts of one source in one cell."""

    store: Store
    key: str
    source: str
    parts: list[Part] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        return self.source.partition("-")[0]

    @property
    def label(self) -> str:
        """Return the suffix that tells this version from others; one run gives all the same."""
        return self.source.partition("-")[2]

    @property
    def records(self) -> Iterator[dict[str, Any]]:
        """Yield each part's record of how it was made."""
        return (part.sources[self.source] for part in self.parts)

    def inputs(self) -> set[tuple[str, str]]:
        """Return the name and the digest of each input that any part was made with."""
        return {each for record in self.records for each in record.get("inputs", {}).items()}

    def stored(self, count: int) -> np.ndarray:
        """Return a mask of those of the first `count` replications that are stored."""
        found = np.zeros(count, bool)
        for part in self.parts:
            found[part.start : part.stop] = True
        return found

    def rows(self) -> int:
        """Return how many replications are stored."""
        return sum(part.rows for part in self.parts if part.attempt == 1)

    def end(self) -> int:
        """Return the replication after the last one that is stored."""
        return max(part.stop for part in self.parts)

    def seconds_per_row(self) -> float:
        """Return the best pace, since a worker's first task includes its warming up."""
        return min(part.sources[self.source].get("seconds", 0) / part.rows for part in self.parts)

    def transient_failures(self) -> dict[str, float | None]:
        """Return the reasons of transient failures, each with its limit if it is a timeout."""
        return {k: v for record in self.records for k, v in record.get("transient", {}).items()}

    def failed_for(self, reasons: set[str], count: int) -> np.ndarray:
        """Return a mask of the first `count` replications that last failed for one of `reasons`."""
        failed = np.zeros(count, bool)
        columns = {
            (source, column)
            for part in (self.parts if reasons else ())
            for source, name, column in part.names
            if (source, name) == (self.source, "reason")
        }
        for each in self.store.read(self.key, sorted(columns), count):
            for reason, replications in each.reason.by_text() if each.reason else ():
                failed[replications] |= reason in reasons
        return failed


def versions_in(store: Store, key: str) -> dict[str, list[Version]]:
    """Return all the versions that a cell has stored, by fingerprint."""
    by_source: dict[str, Version] = {}
    for part in store.parts(key):
        for source in part.sources:
            by_source.setdefault(source, Version(store, key, source)).parts.append(part)
    found = defaultdict(list)
    for each in by_source.values():
        found[each.fingerprint].append(each)
    return found


def stretches(rows: np.ndarray) -> list[tuple[int, int]]:
    """Return the ranges over which a mask of replications is true."""
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
