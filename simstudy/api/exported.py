"""This module reads a file that `export` wrote, whose columns say all that `summarize` needs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy import ndarray

from simstudy.api.outside import Factor, Outside
from simstudy.api.roles import EstimateColumns, Roles
from simstudy.config.keys import CONFIG
from simstudy.core.params import Scope, read_all
from simstudy.datafiles import MissingColumn, exports, numerals, read_table
from simstudy.datafiles.table import TextColumn, as_written
from simstudy.errors import InputError
from simstudy.store.index import Series, gives

FIELDS = {name: name for name in exports.ESTIMATE if name != "truth"}
ROLES = Roles(
    [EstimateColumns("", "", FIELDS)],
    truth="truth",
    estimator="estimator",
    target="target",
    replication="replication",
    by=("scenario", "n"),
)


class Exported(Outside):
    """This is a table of estimates that `export` wrote.

    A run has already accepted them, so their names and numbers are taken as they are.

    Of the `keys`, those that are None come from the file.
    """

    most_names = math.inf

    def __init__(self, data: Any, keys: Mapping[str, Any]) -> None:
        as_text = [*ROLES.text_columns, *exports.SETTINGS]
        try:
            self.table = table = read_table(data, exports.COLUMNS, as_text, others=True)
        except MissingColumn:
            raise InputError(
                "give the `truth`, as a number or a column; only a file that `export` wrote needs "
                "none"
            ) from None
        names = list(table.columns)
        self.params = names[names.index("scenario") + 1 : names.index("n")]
        written = {name: self._value(name, 0) for name in ("level", "failures")}
        settings = read_all({name: CONFIG[name] for name in written}, written, Scope())
        keys = {**keys, **{name: value for name, value in settings.items() if keys[name] is None}}
        is_paired = self._value("replication", 0) is not None
        super().__init__(table, ROLES if is_paired else replace(ROLES, replication=None), keys)

    def _text_in(self, column: str, row: int) -> str:
        cells = self.table.columns[column]
        if isinstance(cells, TextColumn):
            return exports.unprotected(cells.texts[cells.codes[row]])
        return "" if math.isnan(cells[row]) else repr(float(cells[row]))

    def _value(self, column: str, row: int) -> Any:
        """Return a cell as a number if it is a finite one, as None if missing, and else as text."""
        text = self._text_in(column, row)
        if text in ("", "NA"):
            return None
        if not numerals.is_number(text) or "inf" in text.lower():
            return text
        number = float(text.replace(",", "."))
        return as_written(number) if number.is_integer() else number

    def text(self, column: str) -> TextColumn:
        codes, texts = super().text(column)
        return TextColumn(codes, list(map(exports.unprotected, texts)))

    def labels(self, column: str) -> Factor:
        if column == "n" and self._value("n", 0) is not None:
            return super().labels(column)
        codes, texts = self.table.text(column)
        return codes, list(map(exports.unprotected, texts))

    def check(self) -> None:
        pass

    def check_sizes(self, cells: int, series: int) -> None:
        pass

    def check_truths(self, column: str, rows_without: ndarray) -> None:
        pass

    def describe(self, row: int) -> tuple[str, int | None, dict[str, Any]]:
        params = {exports.param_name(column): self._value(column, row) for column in self.params}
        return self._text_in("scenario", row), self._value("n", row), params

    def compare(self, series: list[Series], first_rows: list[int]) -> None:
        """Give the series what the file records of them, unless `summarize` was told otherwise."""
        super().compare(series, first_rows)
        rows = dict(zip(map(id, series), first_rows, strict=True))
        present = {(each.estimator, each.target) for each in series}
        for each in series:
            row = rows[id(each)]
            # A cell in which every fit failed would not show it.
            each.gives = gives(self._text_in("gives", row).split())
            if self.keys["null_value"] is None:
                each.null_value = float(self._value("null_value", row) or 0)
            if self.keys["epsilon"] is None:
                each.epsilon = float(self._value("miss_distance", row) or math.nan)
            if self.keys["reference"] is None:
                reference = self._text_in("reference", row)
                each.reference = reference if (reference, each.target) in present else None
        series.sort(key=lambda each: rows[id(each)])
