"""Estimates that were made elsewhere, arranged as the cells and series of a study."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy import ndarray

from simstudy import limits
from simstudy.datafiles import Table
from simstudy.errors import Invalid
from simstudy.identity import digest
from simstudy.store.index import KEPT, CellRecord, Series, gives
from simstudy.store.parts import NUMBERS, Name, Part

KEY = "outside-"
RULES = {
    "se": (lambda x: x < 0, "a standard error cannot be negative"),
    "p_value": (lambda x: (x < 0) | (x > 1), "a p-value must be from 0 to 1"),
    "df": (lambda x: x <= 0, "degrees of freedom must be above 0"),
}


class Outside:
    """`roles` maps the fields of an estimate, and "truth", "estimator", "target", "converged"
    and "replication", to the columns that hold them. Raises `Invalid`.

    Estimators that cannot be paired get a cell each, so that nothing downstream can pair them.
    """

    def __init__(
        self, table: Table, roles: Mapping[str, str], by: Sequence[str], truth: float
    ) -> None:
        self.table, self.roles, self.by = table, roles, by
        self.fields = {name: table.numbers(roles[name]) for name in NUMBERS if name in roles}
        self.truths = (
            table.numbers(roles["truth"]) if "truth" in roles else np.full(len(table), truth)
        )
        self.converged = (
            table.flags(roles["converged"]) if "converged" in roles else np.ones(len(table), bool)
        )
        self.size = next((name for name in by if name.lower() == "n"), None)
        self.empty_intervals = 0
        self._check()
        self.factors = [table.labels(name) for name in by]
        self.estimators, self.targets = self._names("estimator"), self._names("target")
        self.replications = (
            table.labels(roles["replication"])[0] if "replication" in roles else None
        )

    def _names(self, role: str) -> tuple[ndarray, list[str]]:
        if role not in self.roles:
            return np.zeros(len(self.table), int), [self.roles["value"]]
        codes, labels = self.table.labels(self.roles[role])
        if len(labels) > limits.ESTIMATORS:
            raise Invalid(
                f"{self.table.source}: {self.roles[role]} has {len(labels):,} distinct values, too "
                f"many to be the names of {role}s"
            )
        return codes, list(map(str, labels))

    def _refuse(self, column: str, wrong: ndarray, cause: str) -> None:
        if wrong.any():
            raise self.table.fault(column, int(wrong.argmax()), cause)

    def _check(self) -> None:
        fields, roles = self.fields, self.roles
        for name in RULES.keys() & fields.keys():
            self._refuse(roles[name], RULES[name][0](fields[name]), RULES[name][1])
        if "lower" in fields and "upper" in fields:
            crossed = fields["lower"] > fields["upper"]
            self.empty_intervals = int(crossed.sum())
            # An interval may be empty, but if most are, the two columns have been swapped.
            if self.empty_intervals > (fields["lower"] <= fields["upper"]).sum():
                cause = f"it is above {roles['upper']} in most rows; are the two swapped?"
                self._refuse(roles["lower"], crossed, cause)
        if "truth" in roles:
            lacking = ~np.isfinite(self.truths) & np.isfinite(fields["value"]) & self.converged
            self._refuse(roles["truth"], lacking, "every estimate needs a finite truth")
        if self.size:
            sizes = self.table.finite(self.size)
            cause = "a column named n is the sample size, a whole number of at least 1"
            self._refuse(self.size, (sizes < 1) | (sizes % 1 != 0), cause)

    def cells(self) -> Iterator[tuple[CellRecord, Part]]:
        """By scenario, then by n."""
        named = sorted(zip(self.by, self.factors, strict=True), key=lambda f: f[0] == self.size)
        factors, every = [codes for _, (codes, _) in named], np.arange(len(self.table))
        groups = _groups(every, factors + [self.estimators[0]] * (self.replications is None))
        series_count = len(_groups(every, [*factors, self.estimators[0], self.targets[0]]))
        if self.by and (len(groups) > limits.CELLS or series_count > len(every) / 2):
            raise Invalid(
                f"{self.table.source}: {', '.join(self.by)} make {len(groups):,} cells of "
                f"{len(self.table):,} rows; `by` is for the factors of the design"
            )
        if series_count == len(every):
            raise Invalid(f"{self.table.source}: each estimator has one row; measures need more")
        for number, rows in enumerate(groups):
            params = {name: labels[codes[rows[0]]] for name, (codes, labels) in named}
            n = params.pop(self.size) if self.size else None
            scenario = ", ".join(f"{name}={value}" for name, value in params.items()) or "all"
            series, part = self._cell(rows)
            key = f"{KEY}{number}"
            yield CellRecord(key, scenario, n, part.stop, series, "", params, dict(params)), part

    def _cell(self, rows: ndarray) -> tuple[list[Series], Part]:
        groups = _groups(rows, [self.estimators[0], self.targets[0]])
        if self.replications is None:
            places = [np.arange(len(each)) for each in groups]
            if len({len(each) for each in groups}) > 1:
                raise Invalid(
                    f"{self.table.source}: an estimator has more rows for one target than for "
                    "another; name the `replication` column, so that the gaps count as failures"
                )
        else:
            known = np.unique(self.replications[rows])
            places = [known.searchsorted(self.replications[each]) for each in groups]
            self._check_pairing(groups, places, len(known))
        count = 1 + max(int(each.max()) for each in places)
        series, arrays = [], dict[Name, ndarray]()
        for own, at in zip(groups, places, strict=True):
            series.append(self._series(own, at, count, arrays))
        sources: dict[str, dict] = {
            name: {} for s in series for name in (s.source, s.truth_source) if name
        }
        return series, Part(0, count, sources, arrays)

    def _check_pairing(self, groups: list[ndarray], places: list[ndarray], count: int) -> None:
        column = self.roles["replication"]
        for own, at in zip(groups, places, strict=True):
            if (repeats := np.bincount(at) > 1).any():
                first, second = own[at == at[repeats[at].argmax()]][:2]
                raise self.table.fault(
                    column,
                    second,
                    f"that repeats {self.table.place(first)} for one estimator in one cell; name "
                    "the column that tells them apart as `estimator`, `target` or `by`",
                )
        if len(groups) > 1 and sum(map(len, groups)) == count:
            cause = "no two rows of its cell share a value, so this column cannot pair them"
            raise self.table.fault(column, groups[0][0], cause)

    def _series(self, own: ndarray, at: ndarray, count: int, arrays: dict[Name, ndarray]) -> Series:
        """The series in the rows `own`, which are the replications `at`. It adds to `arrays`."""

        def spread(values: ndarray) -> ndarray:
            full = np.full(count, math.nan)
            full[at] = values
            return full

        estimator, target = (
            names[codes[own[0]]] for codes, names in (self.estimators, self.targets)
        )
        source, value = digest(estimator), self.fields["value"][own]
        converged, fields = self.converged[own], []
        succeeded = np.isfinite(value) & converged
        for name, column in self.fields.items():
            kept = converged if name == "value" or name in KEPT else succeeded
            numbers = np.where(kept, column[own], math.nan)
            # An estimator that never has limits falls back on its standard error.
            if name == "value" or not np.isnan(numbers).all():
                arrays[(source, name, target)] = spread(numbers)
                fields.append(name)
        if succeeded.sum() < count:
            reasons = np.full(count, "the replication has no row", object)
            reasons[at] = np.where(
                np.isnan(value), "the estimate is missing", "the estimate is infinite"
            )
            reasons[at[~converged]] = "the fit did not converge"
            reasons[at[succeeded]] = None
            arrays[(source, "reason", target)] = reasons
        series = Series(estimator, target, source, target, gives=gives(fields))
        truths = np.unique(self.truths[own][np.isfinite(self.truths[own])])
        if len(truths) > 1:
            series.truth_source = digest(estimator, "truth")
            arrays[(series.truth_source, "value", target)] = spread(self.truths[own])
        elif len(truths):
            series.truth = float(truths[0])
        return series


def _groups(rows: ndarray, factors: list[ndarray]) -> list[ndarray]:
    """The rows that share each combination of codes, with the first factor varying slowest."""
    if not factors:
        return [rows]
    rows = rows[np.lexsort([codes[rows] for codes in reversed(factors)])]
    changes = np.any([np.diff(codes[rows]) != 0 for codes in factors], axis=0)
    return np.split(rows, np.flatnonzero(changes) + 1)
