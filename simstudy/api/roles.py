"""This module finds what each column of a file of estimates holds, for `summarize`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from simstudy.core.params import REAL, Scope
from simstudy.errors import InputError, listed, shown

Columns = str | Sequence[str] | Mapping[str, str]
"""This names one column; or, in a wide file, one for each estimate, in order or by name."""
Truth = float | str
"""A truth is a number, or the name of a column."""

MAY_BE_SHARED = ("df", "converged")
HOLD_TEXT = ("converged", "reason", "warning")
UNNAMED = "estimate"  # the one target of a wide file's methods, or the one method of its targets


@dataclass(frozen=True)
class EstimateColumns:
    """This names a column of estimates, under "value" in `fields`, with its "se" and the rest.

    `estimator` and `target` are its names, unless the file has a column for them.
    """

    estimator: str
    target: str
    fields: Mapping[str, str]


@dataclass(frozen=True)
class Roles:
    """This says what each column of a file of estimates holds.

    A long file has one entry in `estimates`, and a wide one several.
    """

    estimates: Sequence[EstimateColumns]
    truth: Truth | Mapping[str, Truth]
    estimator: str | None
    target: str | None
    replication: str | None
    by: Sequence[str]

    @property
    def is_paired(self) -> bool:
        """Return whether it is known which estimates come from one data set. Those in a row do."""
        return self.replication is not None or self.estimator is None

    @property
    def truth_columns(self) -> list[str]:
        truths = self.truth.values() if isinstance(self.truth, Mapping) else [self.truth]
        return [each for each in truths if isinstance(each, str)]

    def uses(self) -> list[tuple[str, str]]:
        """Return each pair of a role and a column that has it."""
        found = [
            ("estimate" if role == "value" else role, column)
            for each in self.estimates
            for role, column in each.fields.items()
        ]
        found += [("truth", column) for column in self.truth_columns]
        for role in ("estimator", "target", "replication"):
            if getattr(self, role) is not None:
                found.append((role, getattr(self, role)))
        return found + [("by", column) for column in self.by]

    @property
    def text_columns(self) -> list[str]:
        roles = (*HOLD_TEXT, "estimator", "target", "by")
        return [column for role, column in self.uses() if role in roles]


def read_roles(
    estimate: Columns,
    beside: Mapping[str, Columns | None],
    truth: Any,
    estimator: str | None,
    target: str | None,
    replication: str | None,
    by: str | Sequence[str],
) -> Roles:
    """Read the columns' roles.

    `beside` has the argument for each field but the estimate. Raises `InputError`.
    """
    values = _named_estimates(estimate)
    if isinstance(truth, Mapping):
        truth = {str(name): _truth(each, f"the truth of {name}") for name, each in truth.items()}
    else:
        truth = _truth(truth, "truth")
    if len(values) > 1 and estimator and target:
        raise InputError(
            "several `estimate` columns leave no room for both `estimator` and `target`"
        )
    fields = {name: {"value": column} for name, column in values.items()}
    for role, given in beside.items():
        for name, column in _matched(role, given, values).items():
            fields[name][role] = column
    estimates = []
    for name, own in fields.items():
        if "df" in own and "se" not in own:
            raise InputError("`df` makes t intervals from standard errors, so name `se` too")
        if isinstance(truth, Mapping) and target is None:
            names = _estimator_and_target(name, list(truth), estimator)
        elif len(values) == 1:
            names = name, name
        else:
            names = (name, UNNAMED) if estimator is None else (UNNAMED, name)
        estimates.append(EstimateColumns(*names, own))
    factors = list(dict.fromkeys(_as_list(by or ())))
    roles = Roles(estimates, truth, estimator, target, replication, factors)
    taken: dict[str, str] = {}
    for role, column in roles.uses():
        if taken.setdefault(column, role) != role and (taken[column], role) != ("truth", "by"):
            raise InputError(f"the column {shown(column)} is both `{taken[column]}` and `{role}`")
    return roles


def _truth(written: Any, name: str) -> Truth:
    if isinstance(written, str) and not written.strip().lstrip("+-−.")[:1].isdigit():
        return written
    return REAL.read(written, name, Scope())


def _named_estimates(given: Columns) -> dict[str, str]:
    """Return each estimate's column by name. One that is given no name has that of its column."""
    columns = list(given.values()) if isinstance(given, Mapping) else _as_list(given)
    if not columns:
        raise InputError("`estimate` names no column")
    if repeated := [each for each in columns if columns.count(each) > 1]:
        raise InputError(f"`estimate` names the column {shown(repeated[0])} twice")
    return dict(given) if isinstance(given, Mapping) else {each: each for each in columns}


def _as_list(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _matched(role: str, given: Columns | None, values: Mapping[str, str]) -> Mapping[str, str]:
    """Return the column of one field, by the name of the estimate that it goes with."""
    if not given:
        return {}
    if isinstance(given, Mapping):
        if unknown_names := [name for name in given if name not in values]:
            raise InputError(
                f"`{role}` is given for {shown(unknown_names[0])}, but the estimates are named "
                f"{listed(values)}"
            )
        return given
    columns = _as_list(given)
    if len(columns) == 1 and role in MAY_BE_SHARED:
        return dict.fromkeys(values, columns[0])
    if len(columns) != len(values):
        raise InputError(
            f"`estimate` has {len(values)} column(s) and `{role}` has {len(columns)}; give one for "
            f"each, in the same order, or say whose it is: --{role.replace('_', '-')} "
            f"{next(iter(values))}={columns[0]} (in Python, a dict)"
        )
    own, theirs = _stems(columns), _stems(list(values.values()))
    if own != theirs and sorted(own) == sorted(theirs):
        raise InputError(
            f"`{role}` has {listed(columns)} and `estimate` has {listed(values.values())}; "
            "give them in the same order"
        )
    return dict(zip(values, columns, strict=True))


def _stems(columns: Sequence[str]) -> list[str]:
    """Return the parts that tell some names apart: ols and ridge, for b_ols and b_ridge."""
    backwards = [each[::-1] for each in _without_common_start(columns)]
    return [each[::-1] for each in _without_common_start(backwards)]


def _without_common_start(names: Sequence[str]) -> list[str]:
    common = list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False)))
    return [each[len(common) :] for each in names]


def _estimator_and_target(name: str, targets: list[str], estimator: str | None) -> tuple[str, str]:
    """Split an estimate's name, which is TARGET, or METHOD.TARGET if no column has methods."""
    if name in targets:
        return UNNAMED, name
    for target in sorted(targets, key=len, reverse=True):
        if estimator is None and name.endswith(f".{target}"):
            return name.removesuffix(f".{target}"), target
    raise InputError(
        f"there is a truth for {listed(targets)}, and nothing says which of them {shown(name)} "
        "estimates; name the `target` column, or give each `estimate` as TARGET=COLUMN or "
        "METHOD.TARGET=COLUMN"
    )
