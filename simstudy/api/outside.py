"""This module arranges estimates that were made elsewhere as the cells and series of a study."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.api.roles import EstimateColumns, Roles
from simstudy.config.comparisons import set_comparisons
from simstudy.datafiles import Table, numerals
from simstudy.datafiles.table import TextColumn, narrowed
from simstudy.errors import Invalid, limits, shown, unknown
from simstudy.provenance.identity import digest
from simstudy.store.arrays import NUMBERS, ArrayName, Messages
from simstudy.store.index import KEPT, CellRecord, Series, gives
from simstudy.store.parts import Part

RULES = {
    "se": (lambda x: x < 0, "a standard error cannot be negative"),
    "p_value": (lambda x: (x < 0) | (x > 1), "a p-value must be from 0 to 1"),
    "df": (lambda x: x <= 0, "degrees of freedom must be above 0"),
}

Arrays = dict[ArrayName, ndarray | TextColumn]
"""These are the arrays of a `Part`, with messages still in a byte or two a replication."""
Factor = tuple[ndarray, list[Any]]
"""This pair has each row's position among a column's distinct values, and those values."""


class Outside:
    """This arranges a table of estimates that were made elsewhere.

    `keys` has the checked config keys that `summarize` was given, and its `null_value`. Raises
    `Invalid`.

    Estimators that cannot be paired get a cell each, so that nothing downstream can pair them.
    """

    most_names: float = limits.ESTIMATORS

    def __init__(self, table: Table, roles: Roles, keys: Mapping[str, Any]) -> None:
        self.table, self.roles, self.keys = table, roles, keys
        self.remarks: list[str] = []
        self.numbers: dict[str, ndarray] = {}
        self.flags: dict[str, ndarray] = {}
        self.messages: dict[str, TextColumn] = {}
        for role, column in roles.uses():
            if role in ("estimate", "truth", *NUMBERS):
                self.numbers[column] = table.numbers(column)
            elif role == "converged":
                self.flags[column] = table.flags(column)
            elif role in ("reason", "warning"):
                self.messages[column] = self.text(column)
        self.size = next((name for name in roles.by if name.lower() == "n"), None)
        self.check()
        by_size_last = sorted(roles.by, key=lambda name: name == self.size)
        self.factors = {name: self.labels(name) for name in by_size_last}
        self.estimators = self._names("estimator", roles.estimator)
        self.targets = self._names("target", roles.target)
        self.replications = table.sort_keys(roles.replication) if roles.replication else None
        if isinstance(roles.truth, Mapping):
            self._check_targets(roles.truth)

    def text(self, column: str) -> TextColumn:
        """Return a column of messages, in which a cell that is marked as missing is empty."""
        codes, texts = self.table.text(column)
        return TextColumn(
            codes, ["" if each.lower() in numerals.MISSING else each for each in texts]
        )

    def labels(self, column: str) -> Factor:
        """Return the values of a column that says where each row belongs."""
        if column == self.size:  # whose numbers count, whatever Stata labels them
            return replace(self.table, value_labels={}).labels(column)
        return self.table.labels(column)

    def _names(self, role: str, column: str | None) -> Factor | None:
        """Return the column that names each row's estimator or target, if there is one."""
        if column is None:
            return None
        codes, labels = self.labels(column)
        if len(labels) > self.most_names:
            raise Invalid(
                f"{self.table.source}: {column} has {len(labels):,} distinct values, too many to "
                f"be the names of {role}s"
            )
        return codes, list(map(str, labels))

    @property
    def sources(self) -> dict[str, str]:
        """Return each estimator, in order, with the columns that hold its estimates."""
        columns: dict[str, list[str]] = {}
        for each in self.roles.estimates:
            for name in self.estimators[1] if self.estimators else [each.estimator]:
                columns.setdefault(name, []).append(each.fields["value"])
        return {name: " and ".join(own) for name, own in columns.items()}

    def _refuse(self, column: str, wrong: ndarray, cause: str) -> None:
        if wrong.any():
            raise self.table.fault(column, int(wrong.argmax()), cause)

    def check(self) -> None:
        """Refuse numbers that cannot be what their columns are said to hold."""
        for each in self.roles.estimates:
            for role, column in each.fields.items():
                if role in RULES:
                    is_wrong, cause = RULES[role]
                    self._refuse(column, is_wrong(self.numbers[column]), cause)
            if "lower" in each.fields and "upper" in each.fields:
                self._check_limits(each.fields["lower"], each.fields["upper"])
        if self.size:
            sizes = self.table.finite(self.size)
            cause = "a column named n is the sample size, a whole number of at least 1"
            self._refuse(self.size, (sizes < 1) | (sizes % 1 != 0), cause)

    def _check_limits(self, lower: str, upper: str) -> None:
        """Refuse limits that are crossed in most rows, as they are if the columns are swapped."""
        crossed = self.numbers[lower] > self.numbers[upper]
        if crossed.sum() > (self.numbers[lower] <= self.numbers[upper]).sum():
            self._refuse(lower, crossed, f"it is above {upper} in most rows; are the two swapped?")
        if crossed.any():
            self.remarks.append(
                f"{lower} is above {upper} in {crossed.sum():,} rows, which count as empty "
                "intervals."
            )

    def _check_targets(self, truths: Mapping[str, Any]) -> None:
        targets = self.targets[1] if self.targets else [e.target for e in self.roles.estimates]
        if unknown_names := [name for name in truths if name not in targets]:
            raise Invalid(f"`truth` is given for an {unknown('target', unknown_names[0], targets)}")
        if lacking := [name for name in targets if name not in truths]:
            raise Invalid(f"the target {shown(lacking[0])} has no `truth`")

    def cells(self) -> tuple[list[CellRecord], dict[str, Iterator[Part]]]:
        """Return the cells, by scenario and then by n, and the estimates of each under its key."""
        parting = [codes for codes, _ in self.factors.values()]
        names = [each[0] for each in (self.estimators, self.targets) if each]
        groups = _groups(len(self.table), parting + names)
        if self.estimators and not self.roles.is_paired:
            parting.append(self.estimators[0])
        by_cell = [
            list(own) for _, own in groupby(groups, lambda rows: [c[rows[0]] for c in parting])
        ]
        self.check_sizes(len(by_cell), len(groups))
        cells, parts = [], {}
        for number, own in enumerate(by_cell):
            series, count, arrays = self._cell(own)
            scenario, n, params = self.describe(int(own[0][0]))
            key = str(number)
            cells.append(CellRecord(key, scenario, n, count, series, "", params, dict(params)))
            parts[key] = _as_parts(count, arrays)
        return cells, parts

    def check_sizes(self, cells: int, series: int) -> None:
        """Refuse groups so small that `by` must name a column that is no factor."""
        rows = len(self.table)
        if self.roles.by and (cells > limits.CELLS or series > rows / 2):
            raise Invalid(
                f"{self.table.source}: {', '.join(self.roles.by)} make {cells:,} cells of "
                f"{rows:,} rows; `by` is for the factors of the design"
            )
        if series == rows:
            raise Invalid(f"{self.table.source}: each estimator has one row; measures need more")

    def describe(self, row: int) -> tuple[str, int | None, dict[str, Any]]:
        """Return the scenario, the sample size and the params of the cell that a row is in."""
        params = {name: labels[codes[row]] for name, (codes, labels) in self.factors.items()}
        n = params.pop(self.size) if self.size else None
        return ", ".join(f"{name}={value}" for name, value in params.items()) or "all", n, params

    def compare(self, series: list[Series], first_rows: list[int]) -> None:
        """Give the series of one cell their references, null values and distances."""
        set_comparisons(series, {}, self.keys)
        for each in series:
            each.null_value = self.keys["null_value"] or 0.0

    def _cell(self, groups: list[ndarray]) -> tuple[list[Series], int, Arrays]:
        """Return a cell's series, its number of replications, and its arrays.

        Each group has the rows of one estimator and target.
        """
        if self.replications is None:
            count = len(groups[0])
            if any(len(rows) != count for rows in groups):
                raise Invalid(
                    f"{self.table.source}: an estimator has more rows for one target than for "
                    "another; name the `replication` column, so that the gaps count as failures"
                )
            places = [narrowed(np.arange(count))] * len(groups)
        else:
            known = _distinct(np.concatenate([self.replications[rows] for rows in groups]))
            places = [narrowed(known.searchsorted(self.replications[rows])) for rows in groups]
            count = len(known)
            self._check_pairing(groups, places, count)
        series, first_rows, arrays = [], [], Arrays()
        for columns in self.roles.estimates:
            for rows, at in zip(groups, places, strict=True):
                series.append(self._series(columns, rows, at, count, arrays))
                first_rows.append(int(rows[0]))
        self.compare(series, first_rows)
        return series, count, arrays

    def _check_pairing(self, groups: list[ndarray], places: list[ndarray], count: int) -> None:
        """Refuse a `replication` column that repeats within a series, or that pairs no rows."""
        column = self.roles.replication
        assert column
        for rows, at in zip(groups, places, strict=True):
            if (repeats := np.bincount(at) > 1).any():
                first, second = rows[at == at[repeats[at].argmax()]][:2]
                raise self.table.fault(
                    column,
                    second,
                    f"that repeats {self.table.place(first)} for one estimator in one cell; name "
                    "the column that tells them apart as `estimator`, `target` or `by`",
                )
        if len(groups) > 1 and sum(map(len, groups)) == count:
            cause = "no two rows of its cell share a value, so this column cannot pair them"
            raise self.table.fault(column, groups[0][0], cause)

    def _series(
        self,
        columns: EstimateColumns,
        rows: ndarray,
        at: ndarray,
        count: int,
        arrays: Arrays,
    ) -> Series:
        """Return the series in some rows, which are the replications `at`, and add to `arrays`."""

        def spread(values: ndarray, elsewhere: Any = math.nan) -> ndarray:
            full = np.full(count, elsewhere, values.dtype)
            full[at] = values
            return full

        def spread_text(codes: ndarray, texts: list[str], elsewhere: str) -> TextColumn:
            return TextColumn(
                narrowed(spread(codes.astype(np.int32), len(texts))), [*texts, elsewhere]
            )

        estimator = _name_in(self.estimators, rows[0]) or columns.estimator
        target = _name_in(self.targets, rows[0]) or columns.target
        source, fields = digest(estimator), columns.fields
        finite = np.isfinite(self.numbers[fields["value"]][rows])
        reasons, trusted = self._failures(fields, rows, finite)
        failed = _is_written(reasons)
        given = []
        for name in filter(fields.__contains__, NUMBERS):
            numbers = self.numbers[fields[name]][rows]
            numbers[~trusted if name == "value" or name in KEPT else failed] = math.nan
            # An estimator that never has limits falls back on its standard error.
            if name == "value" or failed.all() or not np.isnan(numbers).all():
                arrays[source, name, target] = spread(numbers)
                given.append(name)
        if failed.any() or len(rows) < count:
            arrays[source, "reason", target] = spread_text(*reasons, "the replication has no row")
        if "warning" in fields:
            codes, texts = self.messages[fields["warning"]]
            if _is_written(TextColumn(codes[rows], texts)).any():
                arrays[source, "warning", target] = spread_text(codes[rows], texts, "")
        series = Series(estimator, target, source, target, gives=gives(given))
        truth = self.roles.truth
        truth = truth[target] if isinstance(truth, Mapping) else truth
        if not isinstance(truth, str):
            series.truth = truth
            return series
        truths = self.numbers[truth][rows]
        known = np.isfinite(truths)
        self.check_truths(truth, rows[~known & ~failed])
        if known.any() and np.ptp(truths[known]) > 0:
            series.truth_source = digest(estimator, "truth")
            arrays[series.truth_source, "value", target] = spread(truths)
        elif known.any():
            series.truth = float(truths[known.argmax()])
        return series

    def check_truths(self, column: str, rows_without: ndarray) -> None:
        if rows_without.size:
            raise self.table.fault(column, rows_without[0], "every estimate needs a finite truth")

    def _failures(
        self, fields: Mapping[str, str], rows: ndarray, finite: ndarray
    ) -> tuple[TextColumn, ndarray]:
        """Return why each row failed, and whether its estimate, limits and p-value are kept.

        They are kept beside an estimate that is missing or infinite, as in a run. Where a column
        gives the reasons, a p-value or an interval with no estimate and no reason is a test.
        """
        texts = ["", "the estimate is infinite", "the estimate is missing"]
        missing = np.isnan(self.numbers[fields["value"]][rows])
        infinite = ~finite & ~missing
        codes, trusted = (~finite).astype(np.int32) + missing, np.ones(len(rows), bool)
        if "converged" in fields:
            converged = self.flags[fields["converged"]][rows]
            codes[~converged] = len(texts)
            # A fit that ran off to infinity did not converge, and its estimate says where it went.
            trusted = converged | infinite
            texts.append("the fit did not converge")
        if "reason" in fields:
            for name in fields.keys() & KEPT:
                codes[trusted & missing & ~np.isnan(self.numbers[fields[name]][rows])] = 0
            written = self.messages[fields["reason"]]
            own = written.codes[rows].astype(np.int32)
            has_reason = _is_written(TextColumn(own, written.texts))
            codes[has_reason] = len(texts) + own[has_reason]
            texts += written.texts
            trusted &= ~(has_reason & finite)
        return TextColumn(codes, texts), trusted


def _name_in(labels: Factor | None, row: int) -> str | None:
    return labels[1][labels[0][row]] if labels else None


def _is_written(messages: TextColumn) -> ndarray:
    return np.array([bool(text) for text in messages.texts])[messages.codes]


def _as_parts(count: int, arrays: Arrays) -> Iterator[Part]:
    """Yield a cell's one part, made when it is stored so that no two are in memory at once."""
    stored = {
        name: Messages.from_texts(each.texts, each.codes) if isinstance(each, TextColumn) else each
        for name, each in arrays.items()
    }
    yield Part(0, count, {source: {} for source, _, _ in stored}, stored)


def _distinct(keys: ndarray) -> ndarray:
    """Return the distinct `keys`, by sorting in place: `np.unique` takes far more memory."""
    keys.sort()
    return keys[np.append(True, keys[1:] != keys[:-1])]


def _groups(count: int, factors: list[ndarray]) -> list[ndarray]:
    """Return the rows of each combination of codes. The first factor varies slowest."""
    if not factors:
        return [narrowed(np.arange(count))]
    rows = narrowed(np.lexsort(factors[::-1]))
    changes = np.zeros(count - 1, bool)
    for codes in factors:
        changes |= np.diff(codes[rows]) != 0
    return np.split(rows, np.flatnonzero(changes) + 1)
