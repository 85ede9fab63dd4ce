"""This module holds data sets that are tables, whose named columns may be censored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray


@dataclass(frozen=True)
class Column:
    """A column is one named variable of a model's tables.

    A censored column holds the limit wherever its value lay beyond it. It comes with an indicator,
    which the table keeps under `indicator_name(name)`.
    """

    name: str
    censored_below: bool = False
    censored_above: bool = False
    is_sampled: bool = False
    """If True, a `~` statement draws the column, so whether it is censored is known for sure."""
    is_left_truncated: bool = False
    """If True, it comes from a draw whose lower limit of truncation differs by row."""
    entry: str | None = None
    """If it is that very draw, this is the formula of what each value is known to exceed."""

    @property
    def is_censored(self) -> bool:
        return self.censored_below or self.censored_above


def indicator_name(column: str) -> str:
    """Return the name of the column that is 1 where `column` was observed, and 0 if censored."""
    return f"observed({column})"


def stored_names(columns: Iterable[Column]) -> list[str]:
    """Return the names of a table's arrays: each column, and then any indicator that it has."""
    names = []
    for column in columns:
        names.append(column.name)
        if column.is_censored:
            names.append(indicator_name(column.name))
    return names


class DataTable(tuple[ndarray, ...]):
    """A data table holds all the tables of a block. Each column is floats, replications × n.

    It behaves as a named tuple does, so the code that slices or resamples named tuples serves it
    too. Unlike a named tuple's, its names may be any text.
    """

    names: tuple[str, ...]

    def __new__(cls, columns: Mapping[str, ndarray]) -> Self:
        table = super().__new__(cls, columns.values())
        table.names = tuple(columns)
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns,)

    def __repr__(self) -> str:
        return f"DataTable({self.columns!r})"

    @property
    def columns(self) -> dict[str, ndarray]:
        """Return the arrays by name, with the indicators of the censored columns."""
        return dict(zip(self.names, self, strict=True))

    def observed(self, column: str) -> ndarray | None:
        """Return the indicator of a column, or None if the column is not censored."""
        return self.columns.get(indicator_name(column))

    def frames(self) -> Iterator[Any]:
        """Yield each table as a pandas DataFrame of its own."""
        import pandas as pd

        names = pd.Index(self.names)
        for values in np.stack(np.broadcast_arrays(*self), axis=1):
            yield pd.DataFrame(values.T, columns=names, copy=False)

    def _asdict(self) -> dict[str, ndarray]:
        return self.columns

    def _make(self, arrays: Iterable[ndarray]) -> "DataTable":
        return DataTable(dict(zip(self.names, arrays, strict=True)))


def numeric_columns(data: Any) -> dict[str, ndarray]:
    """Return the numeric columns of a DataFrame or a dict, and none for other data."""
    found = {}
    for name in data if isinstance(data, Mapping) or hasattr(data, "columns") else ():
        with suppress(TypeError, ValueError):  # text, dates and the like
            if isinstance(name, str) and (values := np.asarray(data[name], float)).ndim == 1:
                found[name] = values
    return found


def stacked_columns(data_sets: Sequence[Any]) -> dict[str, Any]:
    """Return the numeric columns that all the data sets have.

    Each is an array of rows × n, or a list of arrays if the data sets differ in length.
    """
    first, *others = tables = [numeric_columns(each) for each in data_sets]
    found: dict[str, Any] = {}
    for name in (name for name in first if all(name in each for each in others)):
        columns = [each[name] for each in tables]
        found[name] = np.array(columns) if len(set(map(len, columns))) == 1 else columns
    return found
