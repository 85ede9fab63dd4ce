"""A part holds some series over one range of a cell's replications, in memory or in a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.formula.rescaling import Rescaling
from simstudy.store.arrays import NUMBERS, Array, ArrayName, name_of_statistic
from simstudy.store.part_files import ArrowFile, PartFile, open_part_file

LONG_PART = 2**14
"""From this many rows on, a part records which of its arrays are finite, which spares a pass."""
ALL = slice(None)


@dataclass
class Part:
    """A part holds the arrays of some sources for the replications from `start` to `stop`.

    The arrays are in `arrays`, or in `file`, or both. A field that no replication has is absent.
    """

    start: int
    stop: int
    sources: dict[str, dict[str, Any]]
    """This has a record of how each source was made, which docs/format.md describes."""
    arrays: dict[ArrayName, Array] | None = None
    rescalings: dict[ArrayName, Rescaling] = field(default_factory=dict)
    """These arrays are not kept, but computed from a statistic that is."""
    finite: set[ArrayName] = field(default_factory=set)
    """These arrays are known to hold only finite numbers."""
    file: PartFile | None = None
    names: set[ArrayName] = field(init=False)
    """These are the names of all the sources' arrays."""

    def __post_init__(self) -> None:
        kept = self.file.names if self.file else self.arrays or {}
        self.names = {name for name in (*kept, *self.rescalings) if name[0] in self.sources}

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def attempt(self) -> int:
        """Return the number of the attempt: 1, unless these replications were tried again."""
        return max(each.get("attempt", 1) for each in self.sources.values())

    def note_finite(self) -> None:
        """Find out which arrays of a long part are finite, while they are in memory."""
        if self.rows < LONG_PART:
            self.finite.clear()
            return
        unknown = [name for name in self.names - self.finite if name[1] in NUMBERS]
        arrays = self.read(unknown)
        self.finite.update(name for name in unknown if np.isfinite(arrays[name]).all())

    def read(self, wanted: Iterable[ArrayName], rows: slice = ALL) -> dict[ArrayName, Any]:
        """Return some rows of the wanted arrays that the part has, and perhaps of others.

        They must not be changed.
        """
        if self.arrays is not None and rows is ALL and not self.rescalings:
            return self.arrays
        names = list(filter(self.names.__contains__, wanted))
        kept, found = self._kept(names, rows), {}
        for name in names:
            array = kept[self._kept_name(name)]
            found[name] = self.rescalings[name](array) if name in self.rescalings else array
        return found

    def _kept_name(self, name: ArrayName) -> ArrayName:
        """Return the name of what is kept for an array: its statistic's, or else its own."""
        rescaling = self.rescalings.get(name)
        return name_of_statistic(rescaling.statistic) if rescaling else name

    def _kept(self, names: Iterable[ArrayName], rows: slice = ALL) -> dict[ArrayName, Any]:
        """Return some rows of the arrays that are kept for some of the part's `names`."""
        kept_names = dict.fromkeys(map(self._kept_name, names))
        if self.arrays is not None:
            return {name: self.arrays[name][rows] for name in kept_names}
        assert self.file
        return self.file.read(kept_names, rows)

    def save(self, folder: Path) -> None:
        """Write the part to a new file in a folder."""
        metadata = {
            "sources": self.sources,
            "rescalings": [[*name, each._asdict()] for name, each in self.rescalings.items()],
            "finite": sorted(self.finite),
        }
        self.file = ArrowFile.write(folder, self.start, self.stop, self.arrays or {}, metadata)

    @classmethod
    def open(cls, path: Path) -> "Part | None":
        """Return the part in a file, or None if the file is damaged."""
        if (file := open_part_file(path)) is None:
            return None
        metadata = file.metadata
        rescalings = {
            (source, name, target): Rescaling(**each)
            for source, name, target, each in metadata.get("rescalings", ())
        }
        finite = set(map(tuple, metadata.get("finite", ())))
        return cls(file.start, file.stop, metadata["sources"], None, rescalings, finite, file)

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        """Return one part with the sources of several, which are in memory and have one range."""
        return cls(
            parts[0].start,
            parts[0].stop,
            {source: record for each in parts for source, record in each.sources.items()},
            {name: array for each in parts for name, array in (each.arrays or {}).items()},
            {name: rescaling for each in parts for name, rescaling in each.rescalings.items()},
            {name for each in parts for name in each.finite},
        )

    def without(self, sources: set[str]) -> "Part":
        """Return a copy in memory that lacks some sources."""
        names = sorted(name for name in self.names if name[0] not in sources)
        return Part(
            self.start,
            self.stop,
            {source: record for source, record in self.sources.items() if source not in sources},
            {name: array.copy() for name, array in self._kept(names).items()},
            {name: self.rescalings[name] for name in names if name in self.rescalings},
        )
