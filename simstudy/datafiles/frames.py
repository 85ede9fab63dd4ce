"""This module reads data whose columns have types: DataFrames, arrays, Parquet, .dta and .rds."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.datafiles import numerals
from simstudy.datafiles.header import ColumnRequest
from simstudy.datafiles.table import Table, TextColumn, as_written, narrowed
from simstudy.errors import Invalid

STATA_INFINITY = 8.988465674311579e307
"""Stata has no infinity. Its largest number stands for it, in both directions."""


def read_object(data: Any, request: ColumnRequest, source: str = "") -> Table:
    """Read the columns of a DataFrame or a dict. An array is the one column that is asked for."""
    import pandas as pd

    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    is_table = isinstance(data, pd.DataFrame | Mapping)
    source = source or ("the DataFrame" if is_table else "the array")
    try:
        if is_table:
            frame = pd.DataFrame(data)
        elif np.ndim(data) == 1 and len(request.columns) == 1:
            frame = pd.Series(data).reset_index(drop=True).to_frame(request.columns[0])
        else:
            raise Invalid(
                f"{source} has the shape {np.shape(data)} and no column names; give a table with "
                "named columns, or for one variable an array of one dimension"
            )
    except (TypeError, ValueError) as error:
        raise Invalid(f"{source} is not a table: {error}") from None
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    positions = request.positions(source, list(map(str, frame.columns)))
    return Table(source, {name: _column(frame.iloc[:, at]) for name, at in positions.items()})


def _column(cells: Any) -> ndarray | TextColumn:
    if cells.dtype.kind in "iufb":
        return cells.to_numpy(float, na_value=np.nan)
    return _text(cells)


def _text(cells: Any) -> TextColumn:
    import pandas as pd

    if cells.dtype == object:
        cells = cells.map(str, na_action="ignore")
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = ["" if pd.isna(each) else str(each).strip() for each in distinct]
    return TextColumn(narrowed(codes), texts)


def read_file(path: Path, request: ColumnRequest) -> Table:
    """Read a file with the reader for its suffix. Any failure becomes an `Invalid`."""
    suffix = path.suffix.lower()
    path.stat()  # for the system's own words on a file that is absent
    try:
        with warnings.catch_warnings(action="ignore"):
            return READERS[suffix](path, request)
    except (Invalid, MemoryError):
        raise
    except Exception as error:  # a damaged file fails in as many ways as it has parts
        raise Invalid(f"{path}: cannot be read as a {suffix} file: {error}") from None


def _parquet(path: Path, request: ColumnRequest) -> Table:
    import pandas as pd
    import pyarrow.parquet as pq

    names, wanted = pq.ParquetDataset(path).schema.names, None
    if request.count_in(names) == len(request.columns):  # or else one may be the index
        wanted = list({names[at]: None for at in request.positions(str(path), names).values()})
    return read_object(pd.read_parquet(path, columns=wanted), request, str(path))


def _stata(path: Path, request: ColumnRequest) -> Table:
    """Read a Stata file. A column with value labels gives both its numbers and its labels."""
    import pandas as pd

    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame, has_labels = reader.read(), bool(reader.value_labels())
    table = read_object(frame, request, str(path))
    columns, value_labels = dict(table.columns), {}
    for name, at in request.positions(str(path), list(frame.columns)).items():
        if isinstance(numbers := columns[name], TextColumn):
            continue
        columns[name] = np.where(
            abs(numbers) == STATA_INFINITY, np.copysign(np.inf, numbers), numbers
        )
        if has_labels and (labels := _value_labels(path, frame.columns[at])):
            if _are_other_numbers(labels, numbers):
                columns[name] = labels
            else:
                value_labels[name] = labels
    return replace(table, columns=columns, value_labels=value_labels)


def _value_labels(path: Path, column: str) -> TextColumn | None:
    """Return a column's value labels, or None if it has none or two values share one."""
    import pandas as pd

    try:
        cells = pd.read_stata(path, columns=[column])[column]
    except ValueError:
        return None
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    return _text(cells.map(lambda each: as_written(each) if isinstance(each, float) else each))


def _are_other_numbers(labels: TextColumn, numbers: ndarray) -> bool:
    """Return whether the labels are the data, as when 50 and 100 are coded as 1 and 2."""
    codes, first_rows = np.unique(labels.codes, return_index=True)
    return any(
        numerals.is_number(text) and text not in (str(number), str(as_written(number)))
        for text, number in zip(
            (labels.texts[code] for code in codes), numbers[first_rows].tolist(), strict=True
        )
    )


def _rds(path: Path, request: ColumnRequest) -> Table:
    """Read R's data frame or tibble, matrix with column names, named list, or single vector."""
    import rdata

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "integer64": _integer64}
    found = rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")
    return read_object(found, request, str(path))


def _integer64(doubles: ndarray, attributes: Any) -> ndarray:
    """Convert R's long integers, which are kept in the bits of doubles. The lowest means NA."""
    integers = np.asarray(doubles, float).view(np.int64)
    return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)


READERS: dict[str, Callable[[Path, ColumnRequest], Table]] = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".rds": _rds,
}
