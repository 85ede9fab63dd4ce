"""One Parquet file: some sources' estimates over one range of a cell's replications."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy import ndarray

from simstudy.store.files import write_atomically

NUMBERS = ("value", "se", "lower", "upper", "p_value", "df")
MESSAGES = ("reason", "warning")
FILE_NAME = re.compile(r"(\d{10})-(\d{10})-([0-9a-f]{8})\.parquet")


def column_name(source: str, field: str, target: str) -> str:
    return f"{source}:{field}:{target}"


@dataclass
class Part:
    """Columns are numbers, or objects for `MESSAGES`. A field that no replication has is absent.

    `sources` has, by fingerprint, "df" if that is one number, and under "inputs" the digests of
    what the user's code loaded. The columns are in `arrays`, or on disk at `path`, or both.
    """

    start: int
    stop: int
    sources: dict[str, dict[str, Any]]
    arrays: dict[str, ndarray] | None = None
    path: Path | None = None
    names: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.names.update(self.arrays or ())

    def read(self, wanted: Iterable[str]) -> Mapping[str, ndarray]:
        """At least those of the wanted columns that it has."""
        if self.arrays is not None:
            return self.arrays
        # By position, because Parquet would take a dot in a target's name for nesting.
        with pq.ParquetFile(self.path) as file:
            positions = {name: at for at, name in enumerate(file.schema_arrow.names)}
            present = [positions[name] for name in wanted if name in positions]
            table = file.reader.read_all(column_indices=present, use_threads=False)
        return {name: table[name].to_numpy() for name in table.column_names}

    def save(self, folder: Path) -> None:
        """The name holds the range, and a CRC that covers the footer and page headers too."""
        arrays = self.arrays or {}
        texts = [name for name, array in arrays.items() if array.dtype == object]
        columns = [pa.array(a, pa.string() if a.dtype == object else None) for a in arrays.values()]
        fields = [
            pa.field(name, column.type, nullable=name in texts)
            for name, column in zip(arrays, columns, strict=True)
        ]
        schema = pa.schema(fields, metadata={"simstudy": json.dumps(self.sources)})
        sink = pa.BufferOutputStream()
        # Dictionaries and compression would cost more than simulating small samples does.
        pq.write_table(
            pa.Table.from_arrays(columns, schema=schema),
            sink,
            compression="none",
            use_dictionary=texts,
            write_statistics=False,
            write_page_checksum=True,
            write_batch_size=1 << 16,
            row_group_size=self.stop - self.start,
        )
        content = memoryview(sink.getvalue())
        self.path = folder / f"{self.start:010}-{self.stop:010}-{zlib.crc32(content):08x}.parquet"
        write_atomically(self.path, content)

    @classmethod
    def open(cls, path: Path) -> "Part | None":
        """The part in a file whose name fits `FILE_NAME`, or None if the file is damaged."""
        start, stop, crc = path.stem.split("-")
        content = path.read_bytes()
        if zlib.crc32(content) != int(crc, 16) or not content:
            return None
        schema = pq.read_schema(pa.BufferReader(content))
        sources = json.loads(schema.metadata[b"simstudy"])
        return cls(int(start), int(stop), sources, None, path, set(schema.names))

    def without(self, sources: set[str]) -> "Part":
        names = sorted(name for name in self.names if name.partition(":")[0] not in sources)
        arrays = self.read(names)
        kept = {key: about for key, about in self.sources.items() if key not in sources}
        return Part(self.start, self.stop, kept, {name: np.array(arrays[name]) for name in names})
