"""This module turns what the user's estimator returns into an `Estimate`."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Estimate, target_names
from simstudy.errors import Invalid, shown
from simstudy.store.index import KEPT, NOT_FINITE

NUMBERS = tuple(each.name for each in fields(Estimate) if not each.kw_only)
MARKS = ("failures", "warnings")
UNNAMED = "value"
PLAIN = {float, np.float64, np.float32, int, np.int64, bool, np.bool_}

ReturnedFields = dict[str, dict[str, Any]]
"""This maps target and then field to a number, or for a batch to one number for each row.

The fields in `MARKS` map each message to such a boolean, or to one for each row.
"""


def columns(returned: Any, rows: int | None = None) -> ReturnedFields:
    """Return a function's result by target and field.

    Raises `Invalid`, with what was returned, for anything that is not estimates.
    """
    labels = returned.columns if hasattr(returned, "columns") else getattr(returned, "index", None)
    labelled = hasattr(returned, "to_numpy") and all(isinstance(each, str) for each in labels)  # type: ignore[union-attr]
    by_name = returned if isinstance(returned, Mapping) or labelled else {UNNAMED: returned}
    found: ReturnedFields = {}
    for name, each in by_name.items():
        estimate = each if isinstance(each, Estimate) else Estimate(each)
        given = {f: v for f in NUMBERS if (v := getattr(estimate, f)) is not None}
        if "value" not in given and given.keys().isdisjoint(KEPT):
            raise Invalid(_not_estimates("None" if each is None else "an Estimate with no value"))
        has_marks = not (_is_empty(estimate.failures) and _is_empty(estimate.warnings))
        if not has_marks and _are_plain(given.values(), rows):
            found[str(name)] = given
            continue
        arrays = {f: _numbers(v) for f, v in given.items()}
        shape = (
            arrays["value"].shape
            if "value" in arrays
            else max((a.shape for a in arrays.values()), key=len)
        )
        if rows is not None and shape[:1] != (rows,):
            raise Invalid(
                f"returned the shape {shape} for {rows} data sets; it needs a row for each"
            )
        for f, array in arrays.items():
            if array.shape not in (shape, ()):
                raise Invalid(f"returned a value of shape {shape} with {f} of shape {array.shape}")
        own = shape[rows is not None :]
        flat = {f: np.broadcast_to(a, shape).reshape(rows or 1, -1) for f, a in arrays.items()}
        marks = {f: _masks(f, getattr(estimate, f), shape, rows) for f in MARKS if has_marks}
        for at, target in enumerate(
            target_names(str(name), own if np.prod(own) != 1 or name != UNNAMED else ())
        ):
            found[target] = {f: a[:, at] if rows else a[0, at] for f, a in flat.items()}
            for f, masks in marks.items():
                found[target][f] = {m: a[:, at] if rows else a[0, at] for m, a in masks.items()}
    if not found:
        raise Invalid("returned nothing")
    return found


def _is_empty(marks: Any) -> bool:
    return marks is None or (isinstance(marks, dict) and not marks)


def _masks(field: str, marks: Any, shape: tuple[int, ...], rows: int | None) -> dict[str, ndarray]:
    """Return where each failure or warning holds, as rows × targets, for values of this shape."""
    if _is_empty(marks):
        return {}
    if not isinstance(marks, Mapping) or not all(isinstance(m, str) and m for m in marks):
        raise Invalid(
            f"returned {field} that are not a dict from each message to where it holds, "
            'such as {"did not converge": True}'
        )
    masks = {}
    for message, where in marks.items():
        try:
            mask = np.asarray(where)
        except ValueError:  # a ragged list
            mask = np.asarray(None)
        if mask.dtype != bool:
            raise Invalid(f"returned {field} whose {shown(message)} is not True or False")
        if rows is not None and mask.shape == (rows,):
            mask = mask.reshape(rows, *[1] * (len(shape) - 1))
        elif mask.shape not in (shape, ()):
            raise Invalid(f"returned a value of shape {shape} with {field} of shape {mask.shape}")
        masks[message] = np.broadcast_to(mask, shape).reshape(rows or 1, -1)
    return masks


def _are_plain(values: Iterable[Any], rows: int | None) -> bool:
    """Return whether the values are one target's numbers as they stand, which saves time."""
    if rows is None:
        return set(map(type, values)) <= PLAIN
    return all(type(v) is ndarray and v.shape == (rows,) and v.dtype == float for v in values)


def _numbers(value: Any) -> ndarray:
    try:
        if (array := np.asarray(value)).dtype.kind in "biuf":
            return array.astype(float, copy=False)
    except ValueError:
        pass
    raise Invalid(_not_estimates(shown(value).partition("\n")[0]))


def _not_estimates(what: str) -> str:
    return f"returned {what}, not a number, a simstudy.Estimate or a dict of those"


class EstimateBuilder:
    """This gathers what the calls on some rows return into one `Estimate`.

    Unnamed numbers fill the targets in order.
    """

    def __init__(self, targets: tuple[str, ...], rows: int) -> None:
        self.targets, self.shape = targets, (rows, len(targets))
        self.fields = {"value": np.full(self.shape, np.nan)}
        self.failures: dict[str, ndarray] = {}
        self.warnings: dict[str, ndarray] = {}
        self.tests = np.zeros(self.shape, bool)
        """This marks where the function gave a p-value or an interval, and no estimate."""

    def mark(self, marks: dict[str, ndarray], message: str, where: Any, mask: Any = True) -> None:
        if message not in marks:
            marks[message] = np.zeros(self.shape, bool)
        marks[message][where] |= mask

    def _mark_first(self, marks: dict[str, ndarray], masks: dict[str, Any], where: Any) -> None:
        """Mark only each estimate's first message, so that other rows cannot change the order."""
        taken = np.False_
        for message, mask in masks.items():
            if (first := mask & ~taken).any():
                self.mark(marks, message, where, first)
                taken = taken | first

    def enter(self, where: int | slice, returned: Any, rows: int | None) -> None:
        """Enter what one call returned. Anything that is not estimates becomes a failure."""
        try:
            found = columns(returned, rows)
            if all(name.partition("[")[0] == UNNAMED for name in found):
                if len(found) != len(self.targets):
                    raise Invalid(f"returned {len(found)} numbers for {len(self.targets)} targets")
                found = dict(zip(self.targets, found.values(), strict=True))
        except Invalid as error:
            self.mark(self.failures, str(error), where)
            return
        for at, target in enumerate(self.targets):
            if target not in found:
                self.mark(self.failures, f"returned no {shown(target)}", (where, at))
            elif "value" not in found[target]:
                self.tests[where, at] = True
            given = found.pop(target, {})
            if "failures" in given:
                self._mark_first(self.failures, given.pop("failures"), (where, at))
                self._mark_first(self.warnings, given.pop("warnings"), (where, at))
            for name, numbers in given.items():
                if name not in self.fields:
                    self.fields[name] = np.full(self.shape, np.nan)
                self.fields[name][where, at] = numbers
        if found:
            target = next(iter(found))
            message = f"returned {shown(target)}, which the trial call did not; it is not kept"
            self.mark(self.warnings, message, where)

    def estimate(self) -> Estimate:
        """Return all that was entered, with warnings of a negative se or of crossed limits."""
        if (se := self.fields.get("se")) is not None and (negative := se < 0).any():
            self.mark(self.warnings, "returned a negative se, which is not used", negative)
            se[negative] = np.nan
        crossed = np.greater(self.fields.get("lower", -np.inf), self.fields.get("upper", np.inf))
        if crossed.any():
            message = "returned lower above upper, which counts as an empty interval"
            self.mark(self.warnings, message, crossed)
        if (undefined := np.isnan(self.fields["value"]) & ~self.tests).any():
            self.mark(self.failures, NOT_FINITE, undefined)
        return Estimate(**self.fields, failures=self.failures, warnings=self.warnings)
