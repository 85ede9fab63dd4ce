"""Data sets that are tables: named columns, some of which may be censored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy import ndarray


@dataclass(frozen=True)
class Column:
    """A column that a model's tables have.

    A censored column holds the limit wherever its value lay beyond it. It comes with an indicator,
    which the table keeps under `indicator_name(name)`.
    """

    name: str
    censored_below: bool = False
    censored_above: bool = False

    @property
    def is_censored(self) -> bool:
        return self.censored_below or self.censored_above


def indicator_name(column: str) -> str:
    """The name of the column that is 1 where `column` was observed, and 0 where it was censored."""
    return f"observed({column})"


def stored_names(columns: Iterable[Column]) -> list[str]:
    """The names of a table's arrays: each column, followed by its indicator if it has one."""
    names = []
    for column in columns:
        names.append(column.name)
        if column.is_censored:
            names.append(indicator_name(column.name))
    return names


class DataTable(tuple[ndarray, ...]):
    """The tables of a block: for each column, an array of floats that is replications × n.

    It behaves as a named tuple does, so whatever cuts or resamples such data serves it too. Unlike
    those of a named tuple, its names may be any text.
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
        """The arrays by name, with the indicators of the censored columns."""
        return dict(zip(self.names, self, strict=True))

    def observed(self, column: str) -> ndarray | None:
        """The indicator of a column, or None if the column is not censored."""
        return self.columns.get(indicator_name(column))

    def _asdict(self) -> dict[str, ndarray]:
        return self.columns

    def _make(self, arrays: Iterable[ndarray]) -> "DataTable":
        return DataTable(dict(zip(self.names, arrays, strict=True)))
