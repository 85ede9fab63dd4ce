"""This package reads data files: delimited text, workbooks, Parquet, Stata's .dta and R's .rds.

A file gives what its clean copy would, or raises `Invalid` with the file, the line, the value and
the cause. Nothing is dropped but blank rows and whatever stands above the column names. The library
that reads a kind of file is imported when such a file is met.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.datafiles import delimited, frames, workbooks
from simstudy.datafiles.header import ColumnRequest, MissingColumn
from simstudy.datafiles.table import Table
from simstudy.errors import Invalid

__all__ = [
    "MissingColumn",
    "Table",
    "is_path",
    "read_columns",
    "read_sample",
    "read_table",
    "short_name",
    "version",
]

NOT_READ = {
    **dict.fromkeys((".rda", ".rdata"), "write the one data frame with saveRDS(), as .rds"),
    **dict.fromkeys((".zip", ".bz2", ".xz", ".7z"), "unpack it, or compress it with gzip"),
    **dict.fromkeys(
        (".numbers", ".sav", ".sas7bdat", ".mat", ".npy", ".npz", ".feather", ".json", ".pkl"),
        "save it as CSV, .xlsx, Parquet, .dta or .rds",
    ),
}
"""These kinds of file are refused, each with advice on how to convert it."""


def read_table(
    source: Any, columns: Sequence[str], as_text: Sequence[str] = (), others: bool = False
) -> Table:
    """Read the named columns of a file, a DataFrame or a dict of columns. An array is one column.

    The case of a name is ignored, unless two columns differ only in it. The columns in `as_text`
    are known to hold labels, which saves reading them twice. With `others`, the rest of the columns
    come too, as text.
    """
    request = ColumnRequest(tuple(dict.fromkeys(columns)), frozenset(as_text), others)
    if is_path(source):
        path = Path(source).expanduser()
        try:
            table = _read_file(path, request)
        except OSError as error:
            raise Invalid(f"{path}: cannot be read: {error.strerror or error}") from None
    else:
        table = frames.read_object(source, request)
    if not len(table):
        raise Invalid(f"{table.source}: there are no rows of data")
    return table


def _read_file(path: Path, request: ColumnRequest) -> Table:
    suffix = path.suffix.lower()
    if suffix in NOT_READ:
        raise Invalid(f"{path}: {suffix} files are not read; {NOT_READ[suffix]}")
    if suffix in workbooks.SUFFIXES:
        return workbooks.read(path, request)
    if suffix in frames.READERS:
        return frames.read_file(path, request)
    return delimited.opened(path, request).table()


def read_sample(source: Any, column: str, drop_missing: bool, option: str) -> tuple[ndarray, Table]:
    """Return one column as finite observations, and the table that they came from.

    A missing value is an error unless `drop_missing` is true. `option` is the way to ask for that,
    which the message names.
    """
    table = read_table(source, [column])
    if drop_missing:
        table = table.only(~np.isnan(table.numbers(column)))
        if not len(table):
            raise Invalid(f"{table.source}: every value of {column} is missing")
    return table.finite(column, f"fill it in, or leave such rows out with {option}"), table


def read_columns(path: str | Path, columns: Sequence[str]) -> dict[str, ndarray]:
    """Read columns of finite numbers, by name."""
    table = read_table(path, columns)
    return {name: table.finite(name) for name in columns}


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def short_name(path: Path) -> str:
    """Return a file's name without its kind: "fits" for fits.csv and for fits.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def version(path: Path) -> object:
    """Return a value that changes when a file does, as the key of a cache.

    It is None if the file is absent, and reading it then says why.
    """
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
