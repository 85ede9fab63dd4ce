"""A part is one Parquet file, with some series over one range of a cell's replications.

The series lie one after another, and a row group holds a whole number of them. A column for each
would cost more than the simulation does, once a model has hundreds of targets.
"""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.store.files import drafted

NUMBERS = ("value", "se", "lower", "upper", "p_value", "df")
MESSAGES = ("reason", "warning")
FILE_NAME = re.compile(r"(\d{10})-(\d{10})-([0-9a-f]{16}|[0-9a-f]{8})\.parquet")
GROUP_ROWS = 2**14
PAGE_BYTES = 2**30
"""A column of a row group is one page, unless it is longer than this."""

Name = tuple[str, str, str]
"""An array is named by its source, its field and the source's name for the target."""


@dataclass
class Part:
    """A part holds the arrays of some sources for the replications from `start` to `stop`.

    The arrays hold numbers, or objects for `MESSAGES`. A field that no replication has is absent.

    `sources` has a record of how each was made, which docs/format.md describes. The arrays are in
    `arrays`, or on disk at `path`, or both.
    `places` has, for each, the position of its series in the file.
    """

    start: int
    stop: int
    sources: dict[str, dict[str, Any]]
    arrays: dict[Name, ndarray] | None = None
    path: Path | None = None
    places: dict[Name, int] = field(default_factory=dict)
    finite: set[Name] = field(default_factory=set)
    """These arrays are known to hold only finite numbers."""
    has_single_pages: bool = False
    """This is True if each column of each row group is one page of contiguous numbers."""

    def __post_init__(self) -> None:
        order: dict[tuple[str, str], int] = {}
        for name in self.arrays or ():
            self.places[name] = order.setdefault((name[0], name[2]), len(order))

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def attempt(self) -> int:
        """Return the number of the attempt: 1, unless these replications were tried again."""
        return max(each.get("attempt", 1) for each in self.sources.values())

    @property
    def series_in_a_group(self) -> int:
        return max(GROUP_ROWS // self.rows, 1)

    def note_finite(self) -> None:
        """Look at the arrays while they are in memory, which spares the analysis a pass."""
        for name, array in (self.arrays or {}).items():
            if self.rows >= GROUP_ROWS and name[1] in NUMBERS and np.isfinite(array).all():
                self.finite.add(name)

    def read(self, wanted: Iterable[Name]) -> Mapping[Name, ndarray]:
        """Return the wanted arrays that the part has, and perhaps others."""
        if self.arrays is not None:
            return self.arrays
        groups: dict[int, list[Name]] = {}
        for name in filter(self.places.__contains__, wanted):
            groups.setdefault(self.places[name] // self.series_in_a_group, []).append(name)
        found = {}
        with pq.ParquetFile(self.path, memory_map=True, pre_buffer=False) as file:
            for group, names in groups.items():
                fields = list({name[1] for name in names})
                table = file.read_row_group(group, fields, use_threads=False)
                columns = {each: table[each].to_numpy() for each in fields}
                for name in names:
                    first = self.places[name] % self.series_in_a_group * self.rows
                    found[name] = columns[name[1]][first : first + self.rows]
        return found

    def read_rows(self, name: Name, start: int, stop: int) -> ndarray | None:
        """Return some rows of one array, or None if that would take a `read` of all of it."""
        if self.arrays is not None:
            return self.arrays[name][start:stop]
        if self.path is None or (offset := self._offsets.get(name)) is None:
            return None
        numbers = np.empty(stop - start, "<f8")
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset + 8 * start)
            return numbers if file.readinto(numbers.data) == numbers.nbytes else None

    @cached_property
    def _offsets(self) -> dict[Name, int]:
        """Return the byte at which each array of plainly stored numbers starts in the file.

        Reading from there is four times as fast as decoding. A plain page ends with its numbers,
        and has none for a series that lacks the field.
        """
        if not self.has_single_pages:
            return {}
        metadata = pq.read_metadata(self.path)
        columns, ends, offsets = metadata.schema.names, dict[tuple[int, str], int](), {}
        for name in sorted(self.places, key=self.places.__getitem__, reverse=True):
            if name[1] in NUMBERS:
                group = self.places[name] // self.series_in_a_group
                if (group, name[1]) not in ends:
                    column = metadata.row_group(group).column(columns.index(name[1]))
                    ends[group, name[1]] = column.data_page_offset + column.total_compressed_size
                offsets[name] = ends[group, name[1]] = ends[group, name[1]] - 8 * self.rows
        return offsets

    def save(self, folder: Path) -> None:
        """Write the part to a file whose name holds its range and a checksum of the whole file."""
        stem = f"{self.start:010}-{self.stop:010}"
        self.has_single_pages = 8 * self.rows < PAGE_BYTES // 2
        with drafted(folder / f"{stem}-{os.urandom(4).hex()}.parquet") as draft:
            # Dictionaries and compression would cost more than simulating small samples does.
            with pa.OSFile(str(draft), "wb") as sink:
                pq.write_table(
                    self._table(),
                    sink,
                    compression="none",
                    use_dictionary=list(MESSAGES),
                    write_statistics=False,
                    write_batch_size=1 << 16,
                    data_page_size=PAGE_BYTES,
                    max_rows_per_page=PAGE_BYTES,
                    row_group_size=self.rows * self.series_in_a_group,
                )
            self.path = draft.replace(folder / f"{stem}-{_checksum(draft)}.parquet")

    def _table(self) -> pa.Table:
        series: dict[tuple[str, str], dict[str, ndarray]] = {}
        for (source, name, target), array in (self.arrays or {}).items():
            series.setdefault((source, target), {})[name] = array
        columns, fields = [], []
        for name in NUMBERS + MESSAGES:
            pieces = [each.get(name) for each in series.values()]
            if (absent := sum(each is None for each in pieces)) < len(pieces):
                kind = pa.string() if name in MESSAGES else pa.float64()
                blank = pa.nulls(self.rows, kind) if absent else None
                chunks = [blank if each is None else pa.array(each, kind) for each in pieces]
                columns.append(pa.chunked_array(chunks, kind))
                fields.append(pa.field(name, kind, nullable=absent > 0 or name in MESSAGES))
        about = {
            "sources": self.sources,
            "single_pages": self.has_single_pages,
            "series": [[*key, list(own)] for key, own in series.items()],
        }
        return pa.table(columns, schema=pa.schema(fields, metadata={"simstudy": json.dumps(about)}))

    @classmethod
    def open(cls, path: Path) -> "Part | None":
        """Return the part in a file whose name fits `FILE_NAME`, or None if it is damaged."""
        start, stop, stated = path.stem.split("-")
        found = _checksum(path) if len(stated) == 16 else _checksum_of_format_1(path)
        if found != stated or not path.stat().st_size:
            return None
        with pa.OSFile(str(path)) as file:
            about = json.loads(pq.read_metadata(file).metadata[b"simstudy"])
        places = {
            (source, name, target): at
            for at, (source, target, names) in enumerate(about["series"])
            for name in names
        }
        part = cls(int(start), int(stop), about["sources"], None, path, places)
        part.has_single_pages = about.get("single_pages", False)
        return part

    def without(self, sources: set[str]) -> "Part":
        names = [name for name in self.places if name[0] not in sources]
        arrays = self.read(names)
        kept = {key: about for key, about in self.sources.items() if key not in sources}
        return Part(self.start, self.stop, kept, {name: np.array(arrays[name]) for name in names})


def _checksum(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def _checksum_of_format_1(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"
