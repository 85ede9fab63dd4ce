"""This module writes and reads the file of one part, which docs/format.md describes.

It is an Arrow file with a column for each array. Its numbers are written straight from memory, and
are read where they lie. Format 1 has Parquet files, which are only read.
"""

import hashlib
import json
import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from io import BufferedWriter, FileIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from simstudy.caching import cached_property
from simstudy.store.arrays import MESSAGES, Array, ArrayName, Messages
from simstudy.store.files import drafted
from simstudy.store.mappings import mapped

FILE_NAME = re.compile(r"\d{10}-\d{10}-([0-9a-f]{16}\.arrow|[0-9a-f]{8}\.parquet)")


class PartFile(ABC):
    """This is a file of arrays for the replications from `start` to `stop`, as its name says."""

    names: list[ArrayName]
    metadata: dict[str, Any]

    def __init__(self, path: Path) -> None:
        start, stop, self.checksum = path.stem.split("-")
        self.path, self.start, self.stop = path, int(start), int(stop)

    @abstractmethod
    def read(self, wanted: Iterable[ArrayName], rows: slice) -> dict[ArrayName, Array]:
        """Return some rows of some of the file's arrays, which must not be changed."""


def open_part_file(path: Path) -> PartFile | None:
    """Return a file whose name fits `FILE_NAME`, or None if its checksum shows it to be damaged."""
    if not path.stat().st_size:
        return None
    return ArrowFile.open(path) if path.suffix == ".arrow" else ParquetFile.open(path)


class _StoredArray(NamedTuple):
    """This says where an array lies in its file, and for messages what its codes stand for."""

    offset: int
    dtype: np.dtype
    numbering: dict[str | None, int] | None


class ArrowFile(PartFile):
    """This is a file of the present format."""

    @classmethod
    def write(
        cls,
        folder: Path,
        start: int,
        stop: int,
        arrays: Mapping[ArrayName, Array],
        metadata: dict[str, Any],
    ) -> "ArrowFile":
        """Write a file whose name holds its range and a checksum of the whole file."""
        stem = f"{start:010}-{stop:010}"
        batch = pa.RecordBatch.from_arrays(
            list(map(_as_column, arrays.values())),
            list(map("/".join, arrays)),
            metadata={"simstudy": json.dumps(metadata)},
        )
        with drafted(folder / f"{stem}-{os.urandom(4).hex()}.arrow") as draft:
            with _HashingWriter(draft) as sink, pa.ipc.new_file(sink, batch.schema) as writer:
                writer.write_batch(batch)
            file = cls(draft.replace(folder / f"{stem}-{sink.hash.hexdigest()}.arrow"))
        file.names, file.metadata = list(arrays), metadata
        return file

    @classmethod
    def open(cls, path: Path) -> "ArrowFile | None":
        file = cls(path)
        with path.open("rb", buffering=0) as content:
            if hashlib.file_digest(content, xxhash.xxh3_64).hexdigest() != file.checksum:
                return None
        schema = pa.ipc.open_file(pa.py_buffer(mapped(path))).schema
        file.names = [tuple(each.split("/", 2)) for each in schema.names]
        file.metadata = json.loads(schema.metadata[b"simstudy"])
        return file

    def read(self, wanted: Iterable[ArrayName], rows: slice) -> dict[ArrayName, Array]:
        content, found = mapped(self.path), dict[ArrayName, Array]()
        for name in wanted:
            offset, dtype, numbering = self._columns[name]
            numbers = np.frombuffer(content, dtype, self.stop - self.start, offset)[rows]
            found[name] = numbers if numbering is None else Messages(numbers, numbering)
        return found

    @cached_property
    def _columns(self) -> dict[ArrayName, _StoredArray]:
        """Return where each array lies. A model with many targets makes this slow to find out."""
        content, found = pa.py_buffer(mapped(self.path)), {}
        columns = pa.ipc.open_file(content).get_batch(0).columns
        for name, column in zip(self.names, columns, strict=True):
            kind, numbering = column.type, None
            if name[1] in MESSAGES:
                kind = column.type.index_type
                numbering = Messages.from_texts(column.dictionary.to_pylist()).numbering
            offset = column.buffers()[1].address - content.address
            found[name] = _StoredArray(offset, np.dtype(kind.to_pandas_dtype()), numbering)
        return found


def _as_column(array: Array) -> pa.Array:
    if not isinstance(array, Messages):
        return pa.array(array, pa.float64())
    texts = [text or "" for text in array.numbering]
    codes = array.codes.astype(np.int8 if len(texts) <= np.iinfo(np.int8).max else np.int32)
    return pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.string()), safe=False)


class _HashingWriter(BufferedWriter):
    """This is a new file that takes the checksum of its bytes while they are in the CPU's cache."""

    def __init__(self, path: Path) -> None:
        super().__init__(FileIO(path, "wb"))
        self.hash = xxhash.xxh3_64()

    def write(self, content: Any) -> int:
        self.hash.update(content)
        return super().write(content)


class ParquetFile(PartFile):
    """This is a file of format 1, in which the series lie one after another."""

    GROUP_ROWS = 2**14
    """A row group holds as many whole series as fit in this many rows, and at least one."""

    @classmethod
    def open(cls, path: Path) -> "ParquetFile | None":
        import pyarrow.parquet as pq  # only a folder of format 1 waits for it

        file, content = cls(path), path.read_bytes()
        if f"{zlib.crc32(content):08x}" != file.checksum:
            return None
        file.metadata = json.loads(pq.read_metadata(pa.py_buffer(content)).metadata[b"simstudy"])
        file.names = list(file._places)
        return file

    @cached_property
    def _places(self) -> dict[ArrayName, int]:
        """Return, for each array, the position of its series in the file."""
        return {
            (source, name, target): at
            for at, (source, target, names) in enumerate(self.metadata["series"])
            for name in names
        }

    def read(self, wanted: Iterable[ArrayName], rows: slice) -> dict[ArrayName, Array]:
        import pyarrow.parquet as pq  # only a folder of format 1 waits for it

        length, groups, found = self.stop - self.start, dict[int, list[ArrayName]](), {}
        together = max(self.GROUP_ROWS // length, 1)
        for name in wanted:
            groups.setdefault(self._places[name] // together, []).append(name)
        with pq.ParquetFile(self.path, memory_map=True, pre_buffer=False) as file:
            for group, names in groups.items():
                fields = list({name[1] for name in names})
                table = file.read_row_group(group, fields, use_threads=False)
                columns = {each: table[each].to_numpy() for each in fields}
                for name in names:
                    first = self._places[name] % together * length
                    array = columns[name[1]][first : first + length][rows]
                    found[name] = Messages.from_texts(array) if name[1] in MESSAGES else array
        return found
