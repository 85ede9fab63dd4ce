"""This module writes and reads the Parquet file of one part, which docs/format.md describes.

The series lie one after another, and a row group holds a whole number of them. A column for each
would cost more than the simulation does, once a model has hundreds of targets.
"""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.store.arrays import MESSAGES, NUMBERS, Array, ArrayName, Messages
from simstudy.store.files import drafted

FILE_NAME = re.compile(r"(\d{10})-(\d{10})-([0-9a-f]{16}|[0-9a-f]{8})\.parquet")
GROUP_ROWS = 2**14
"""Short series share a row group of up to this many rows."""
PAGE_BYTES = 2**30
"""A column of a row group is one page, unless it is longer than this."""


@dataclass
class PartFile:
    """This is a file of arrays, each of which has the replications from `start` to `stop`."""

    path: Path
    start: int
    stop: int
    places: dict[ArrayName, int]
    """This has, for each array, the position of its series in the file."""
    has_single_pages: bool
    """This is True if each column of each row group is one page of contiguous numbers."""

    @classmethod
    def write(
        cls,
        folder: Path,
        start: int,
        stop: int,
        arrays: Mapping[ArrayName, Array],
        metadata: dict[str, Any],
    ) -> "PartFile":
        """Write a file whose name holds its range and a checksum of the whole file."""
        stem, rows = f"{start:010}-{stop:010}", stop - start
        by_series: dict[tuple[str, str], dict[str, Array]] = {}
        for (source, name, target), array in arrays.items():
            by_series.setdefault((source, target), {})[name] = array
        series = [[*key, list(own)] for key, own in by_series.items()]
        has_single_pages = 8 * rows < PAGE_BYTES // 2
        metadata = metadata | {"single_pages": has_single_pages, "series": series}
        table = _table(list(by_series.values()), rows, json.dumps(metadata))
        with drafted(folder / f"{stem}-{os.urandom(4).hex()}.parquet") as draft:
            # Dictionaries and compression would cost more than simulating small samples does.
            with pa.OSFile(str(draft), "wb") as sink:
                pq.write_table(
                    table,
                    sink,
                    compression="none",
                    use_dictionary=list(MESSAGES),
                    write_statistics=False,
                    write_batch_size=max(rows, GROUP_ROWS),
                    data_page_size=PAGE_BYTES,
                    max_rows_per_page=PAGE_BYTES,
                    row_group_size=rows * _series_in_a_group(rows),
                )
            path = draft.replace(folder / f"{stem}-{_checksum(draft)}.parquet")
        return cls(path, start, stop, _places(series), has_single_pages)

    @classmethod
    def open(cls, path: Path) -> "tuple[PartFile, dict[str, Any]] | None":
        """Return a file whose name fits `FILE_NAME` and its metadata, or None if it is damaged."""
        start, stop, stated = path.stem.split("-")
        found = _checksum(path) if len(stated) == 16 else _checksum_of_format_1(path)
        if found != stated or not path.stat().st_size:
            return None
        with pa.OSFile(str(path)) as file:
            metadata = json.loads(pq.read_metadata(file).metadata[b"simstudy"])
        places, has_single_pages = _places(metadata["series"]), metadata.get("single_pages", False)
        return cls(path, int(start), int(stop), places, has_single_pages), metadata

    def read(self, wanted: Iterable[ArrayName]) -> dict[ArrayName, Array]:
        """Decode some of the file's arrays."""
        rows = self.stop - self.start
        together, groups, found = _series_in_a_group(rows), dict[int, list[ArrayName]](), {}
        for name in wanted:
            groups.setdefault(self.places[name] // together, []).append(name)
        texts = list({name[1] for names in groups.values() for name in names} & {*MESSAGES})
        with pq.ParquetFile(
            self.path, memory_map=True, pre_buffer=False, read_dictionary=texts
        ) as file:
            for group, names in groups.items():
                fields = list({name[1] for name in names})
                table = file.read_row_group(group, fields, use_threads=False)
                columns = {
                    each: _messages(table[each]) if each in MESSAGES else table[each].to_numpy()
                    for each in fields
                }
                for name in names:
                    first = self.places[name] % together * rows
                    found[name] = columns[name[1]][first : first + rows]
        return found

    def read_into(self, name: ArrayName, first: int, out: ndarray) -> None:
        """Fill `out` with the numbers of an array from row `first` on, without decoding them.

        That is four times as fast as `read`, and needs `has_single_pages`.
        """
        with self.path.open("rb", buffering=0) as file:
            file.seek(self._offsets[name] + 8 * first)
            if file.readinto(out.data) != out.nbytes:
                raise OSError(f"{self.path} was cut short while it was being read")

    @cached_property
    def _offsets(self) -> dict[ArrayName, int]:
        """Return the byte at which each array of numbers starts in the file.

        A plain page ends with its numbers, and has none for a series that lacks the field.
        """
        metadata, rows = pq.read_metadata(self.path), self.stop - self.start
        columns, ends, offsets = metadata.schema.names, dict[tuple[int, str], int](), {}
        for name in sorted(self.places, key=self.places.__getitem__, reverse=True):
            if name[1] in NUMBERS:
                group = self.places[name] // _series_in_a_group(rows)
                if (group, name[1]) not in ends:
                    column = metadata.row_group(group).column(columns.index(name[1]))
                    ends[group, name[1]] = column.data_page_offset + column.total_compressed_size
                offsets[name] = ends[group, name[1]] = ends[group, name[1]] - 8 * rows
        return offsets


def _series_in_a_group(rows: int) -> int:
    return max(GROUP_ROWS // rows, 1)


def _places(series: Sequence[Sequence[Any]]) -> dict[ArrayName, int]:
    return {
        (source, name, target): at
        for at, (source, target, names) in enumerate(series)
        for name in names
    }


def _table(series: Sequence[Mapping[str, Any]], rows: int, metadata: str) -> pa.Table:
    """Return a table with a column for each field that any of some series has."""
    columns, fields = [], []
    for name in NUMBERS + MESSAGES:
        pieces = [each.get(name) for each in series]
        if (absent := sum(each is None for each in pieces)) == len(pieces):
            continue
        if name in MESSAGES:
            column = _text_column(pieces, rows)
        else:
            blank = pa.nulls(rows, pa.float64()) if absent else None
            chunks = [blank if each is None else pa.array(each, pa.float64()) for each in pieces]
            column = pa.chunked_array(chunks, pa.float64())
        columns.append(column)
        fields.append(pa.field(name, column.type, nullable=absent > 0 or name in MESSAGES))
    return pa.table(columns, schema=pa.schema(fields, metadata={"simstudy": metadata}))


def _text_column(pieces: Sequence[Messages | None], rows: int) -> pa.DictionaryArray:
    """Return the messages of some series, one after another, with one dictionary for all."""
    joined = Messages.blank((len(pieces), rows))
    for at, piece in enumerate(pieces):
        if piece is not None:
            joined[at] = piece
    indices = pa.array(joined.codes.ravel() - 1, mask=~joined.given.ravel())
    texts = pa.array(list(joined.numbering)[1:], pa.string())
    return pa.DictionaryArray.from_arrays(indices, texts, safe=False)


def _messages(column: pa.ChunkedArray) -> Messages:
    """Return the messages in a column of text that was read with its dictionary."""
    whole = column.combine_chunks()
    positions = whole.indices.fill_null(-1).to_numpy()
    return Messages.from_texts([*whole.dictionary.to_pylist(), None], positions)


def _checksum(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def _checksum_of_format_1(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"
