"""This module keeps the estimates of every cell, on disk or in memory, as a run's checkpoint."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.store.arrays import MESSAGES, NUMBERS, Array, Messages
from simstudy.store.files import UNFINISHED
from simstudy.store.index import CellRecord
from simstudy.store.part_files import FILE_NAME
from simstudy.store.parts import Part
from simstudy.store.reader import SeriesReader
from simstudy.store.spans import Span

# Parts of up to the first number of bytes stay in memory too, up to the second in all, because
# opening a file costs more than analysing them.
SMALL_PART, KEPT_IN_MEMORY = 2**18, 2**28


@dataclass(frozen=True)
class Replications:
    """This holds one series in memory. A field that no replication has is None.

    `value` is NaN or infinite where the fit failed, and `reason` says why; such a replication keeps
    any interval and p-value that it gave. `df` may be one number.
    """

    value: ndarray
    se: ndarray | None = None
    lower: ndarray | None = None
    upper: ndarray | None = None
    p_value: ndarray | None = None
    df: ndarray | float | None = None
    reason: Messages | None = None
    warning: Messages | None = None

    def field(self, name: str, span: Span) -> Any:
        found = getattr(self, name)
        return found[span.start : span.stop] if isinstance(found, Array) else found

    def has(self, name: str) -> bool:
        return getattr(self, name) is not None

    def surely_finite(self, name: str) -> bool:
        return bool(np.isfinite(getattr(self, name)).all())


class Store:
    """The store keeps each cell's parts in a folder under `root`, or in memory if that is None."""

    def __init__(self, root: Path | None) -> None:
        self.root = root
        self.damaged: list[Path] = []
        self._parts: dict[str, list[Part]] = {}
        self._room = KEPT_IN_MEMORY

    def parts(self, key: str) -> list[Part]:
        """Return a cell's parts. A file is checked when first seen, and may join `damaged`."""
        if key not in self._parts:
            found = {path: Part.open(path) for path in self._files(key)}
            self.damaged += [path for path, part in found.items() if part is None]
            self._parts[key] = [part for part in found.values() if part]
        return self._parts[key]

    def _files(self, key: str) -> list[Path]:
        if self.root is None or not (folder := self.root / key).is_dir():
            return []
        return sorted(path for path in folder.iterdir() if FILE_NAME.fullmatch(path.name))

    def keys(self) -> list[str]:
        """Return the key of every cell that has a folder, even if the config no longer names it."""
        if self.root is None or not self.root.is_dir():
            return list(self._parts)
        return [path.name for path in self.root.iterdir() if path.is_dir()]

    def add(self, key: str, part: Part) -> None:
        """Store a part. Unless it is small, its arrays then leave memory."""
        parts = self.parts(key)
        part.note_finite()
        if self.root:
            part.save(self.root / key)
            size = sum(array.nbytes for array in (part.arrays or {}).values())
            if size <= min(SMALL_PART, self._room):
                self._room -= size
            else:
                part.arrays = None
        parts.append(part)

    def missing(self, key: str, source: str, stop: int) -> list[tuple[int, int]]:
        """Return the ranges below `stop` that are not stored."""
        gaps, reached = [], 0
        for first, last in sorted(
            (p.start, p.stop) for p in self.parts(key) if source in p.sources
        ):
            if reached < min(first, stop):
                gaps.append((reached, min(first, stop)))
            reached = max(reached, last)
        return [*gaps, (reached, stop)] if reached < stop else gaps

    def fields(self, key: str, source: str, column: str, count: int) -> set[str]:
        """Return the names in `NUMBERS` that `read` finds in the first replications of a series."""
        parts = [part for part in self.parts(key) if part.start < count]
        return {name for name in NUMBERS if any((source, name, column) in p.names for p in parts)}

    def done(self, cell: CellRecord) -> int:
        """Return how many replications, from the first on, are stored for all of a cell."""
        sources = {source for s in cell.series for source in (s.source, s.truth_source)}
        gaps = [
            gap
            for source in filter(None, {*sources, cell.score_source})
            for gap in self.missing(cell.key, source, cell.replications)
        ]
        return min((start for start, _ in gaps), default=cell.replications)

    def read(self, key: str, columns: Sequence[tuple[str, str]], count: int) -> list[Replications]:
        """Return the first `count` replications of some (source, column) pairs.

        Each file is read once. Where a replication was tried again, the last attempt counts.
        """
        fields: list[dict[str, Any]] = [{} for _ in columns]
        names = [{f: (s, f, column) for f in NUMBERS + MESSAGES} for s, column in columns]
        for part in sorted(self.parts(key), key=lambda part: part.attempt):
            present = [at for at, (source, _) in enumerate(columns) if source in part.sources]
            if part.start >= count or not present:
                continue
            arrays = part.read(name for at in present for name in names[at].values())
            rows = slice(part.start, min(part.stop, count))
            for at in present:
                piece = {f: arrays[name] for f, name in names[at].items() if name in arrays}
                if part.attempt > 1:
                    _clear(fields[at], rows)
                _place(fields[at], piece, part.sources[columns[at][0]].get("df"), rows, count)
        return [Replications(each.pop("value", np.empty(0)), **each) for each in fields]

    def reader(self, key: str, source: str, column: str, count: int) -> SeriesReader:
        """Return a reader that gives one series a span at a time."""
        return SeriesReader(self.parts(key), source, column, count)

    def repeats(self, key: str, part: Part) -> bool:
        """Return whether a new attempt, in memory, has just the failures that are stored."""
        columns = list({(source, column) for source, _, column in part.names})
        arrays, blank = part.arrays or {}, Messages.blank(part.rows)
        for (source, column), old in zip(columns, self.read(key, columns, part.stop), strict=True):
            before = blank if old.reason is None else old.reason[part.start :]
            if not np.array_equal(before, arrays.get((source, "reason", column), blank)):
                return False
        return True

    def size(self, key: str, sources: set[str] | None = None) -> int:
        """Return about how many bytes some sources of a cell take on disk, or all of them."""
        if sources is None:
            return sum(path.stat().st_size for path in self._files(key))
        return sum(
            part.file.path.stat().st_size
            * sum(name[0] in sources for name in part.names)
            // len(part.names)
            for part in self.parts(key)
            if part.file and sources & part.sources.keys()
        )

    def forget(self, key: str, sources: set[str] | None = None) -> None:
        """Remove some sources from a cell, or all of them."""
        if sources is None:
            doomed, self._parts[key] = self._files(key), []
        else:
            doomed = []
            for part in [each for each in self.parts(key) if sources & each.sources.keys()]:
                if part.sources.keys() - sources:
                    self.add(key, part.without(sources))
                self._parts[key] = [each for each in self._parts[key] if each is not part]
                doomed += [part.file.path] if part.file else []
        for path in doomed:
            path.unlink()
        if self.root and doomed:
            with suppress(OSError):
                (self.root / key).rmdir()

    def sweep(self) -> Iterator[Path]:
        """Remove half-written files and those found damaged, and yield the damaged ones' paths."""
        for path in self.root.glob(f"*/*{UNFINISHED}") if self.root else ():
            path.unlink()
        while self.damaged:
            (path := self.damaged.pop()).unlink(missing_ok=True)
            yield path


def _clear(fields: dict[str, Any], rows: slice) -> None:
    """Blank some replications in every field, before a later attempt takes their place."""
    for array in fields.values():
        if isinstance(array, Messages):
            array[rows] = None
        elif isinstance(array, ndarray):
            array[rows] = np.nan


def _place(
    fields: dict[str, Any], piece: dict[str, Array], df: float | None, rows: slice, count: int
) -> None:
    """Put one part's arrays into the `rows` of a series. `df` is any that the part states once."""
    for name, array in piece.items():
        if not isinstance(fields.get(name), Array):
            fields[name] = _blank(name, count, fields.get(name, np.nan))
        fields[name][rows] = array[: rows.stop - rows.start]
    if df is not None and (np.ndim(fields.setdefault("df", df)) or fields["df"] != df):
        _place(fields, {"df": np.full(rows.stop - rows.start, df)}, None, rows, count)


def _blank(name: str, count: int, number: float) -> Array:
    """Return the array of a field for replications that have no message, or this one number."""
    if name in MESSAGES:
        return Messages.blank(count)
    return np.empty(count) if name == "value" else np.full(count, number)
