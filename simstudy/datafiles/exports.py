"""This module defines the columns that `export` writes, and a writer for each format."""

import gzip
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.datafiles import delimited
from simstudy.datafiles.frames import STATA_INFINITY
from simstudy.datafiles.header import ColumnRequest

if TYPE_CHECKING:
    import pandas as pd

PLACE = ("scenario", "n", "estimator", "target", "replication")
ESTIMATE = ("truth", "value", "se", "lower", "upper", "p_value", "df", "reason", "warning")
SETTINGS = ("level", "null_value", "miss_distance", "reference", "failures", "gives")
"""These columns hold what the measures depend on besides the estimates."""
COLUMNS = (*PLACE, *ESTIMATE, *SETTINGS)
"""Every export has these columns. Each param that varies has one too, after `scenario`."""

FORMULA_START = re.compile(r" *[-=+@\t\r]")
GZIP_LEVEL = 1  # higher levels take several times as long, and save a tenth
STATA_VERSION = 118  # the first version of the format that holds Unicode, from Stata 14


def param_column(name: str) -> str:
    """Return the name of a param's column, which must not be that of another column."""
    return f"param_{name}" if name in COLUMNS else name


def param_name(column: str) -> str:
    """Return the param that a column holds, which undoes `param_column`."""
    name = column.removeprefix("param_")
    return name if name in COLUMNS else column


def protected(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA_START.match(text) else text


def unprotected(text: str) -> str:
    """Remove the apostrophe that `protected` added."""
    return text[1:] if text.startswith("'") and FORMULA_START.match(text, 1) else text


Writer = Callable[[Iterable["pd.DataFrame"], Path], None]


def _arrow_table(frame: "pd.DataFrame", escape: Callable[[str], str] = str) -> Any:
    """Convert a batch of rows, so that each column has one type in all batches, even if empty."""
    import pandas as pd
    import pyarrow as pa

    columns = {}
    for name, cells in frame.items():
        if pd.api.types.is_numeric_dtype(cells):
            columns[escape(name)] = pa.array(cells, from_pandas=True)
        else:
            codes, distinct = pd.factorize(cells)
            texts = [escape(str(each)).encode(errors="replace") for each in distinct]
            columns[escape(name)] = pa.array(texts, pa.string()).take(
                pa.array(codes, mask=codes < 0)
            )
    return pa.table(columns)


def _write_csv(frames: Iterable["pd.DataFrame"], path: Path, compressed: bool = False) -> None:
    from pyarrow import csv

    with gzip.open(path, "wb", GZIP_LEVEL) if compressed else path.open("wb") as file:
        for number, frame in enumerate(frames):
            options = csv.WriteOptions(include_header=number == 0)
            csv.write_csv(_arrow_table(frame, protected), file, options)


def _write_parquet(frames: Iterable["pd.DataFrame"], path: Path) -> None:
    import pyarrow.parquet as pq

    tables = map(_arrow_table, frames)
    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_stata(frames: Iterable["pd.DataFrame"], path: Path) -> None:
    import pandas as pd

    whole = pd.concat(frames, ignore_index=True)
    for name, cells in whole.items():
        if pd.api.types.is_float_dtype(cells):
            whole[name] = np.clip(cells, -STATA_INFINITY, STATA_INFINITY)
        elif not pd.api.types.is_numeric_dtype(cells):
            whole[name] = cells.astype(object).fillna("").map(str).astype(object)
    with warnings.catch_warnings(action="ignore"):  # on a param's name that Stata does not allow
        whole.to_stata(path, write_index=False, version=STATA_VERSION)


WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".csv.gz": lambda frames, path: _write_csv(frames, path, compressed=True),
    ".parquet": _write_parquet,
    ".dta": _write_stata,
}


def kind_of(path: Path) -> str | None:
    """Return the key of `WRITERS` that a file's name ends in."""
    return next((kind for kind in WRITERS if path.name.lower().endswith(kind)), None)


def is_export(path: Path) -> bool:
    """Return whether a file's last columns are those of an export, so that the user added none."""
    import pandas as pd
    import pyarrow.parquet as pq

    try:
        if kind_of(path) == ".parquet":
            names = pq.read_schema(path).names
        elif kind_of(path) == ".dta":
            with pd.read_stata(path, iterator=True) as reader:
                names = list(reader.variable_labels())
        else:
            names = delimited.opened(path, ColumnRequest(COLUMNS)).layout.header
    except Exception:  # whatever cannot be read is no export
        return False
    return tuple(names[1 - len(COLUMNS) :]) == COLUMNS[1:]
