"""Estimates, block by block, gathered into the columns that are stored."""

from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.model import Estimate
from simstudy.store.parts import NUMBERS, Name
from simstudy.study.jobs import Source


class Sheet:
    """One source's results over a task, as targets × replications."""

    def __init__(self, source: Source, rows: int) -> None:
        self.source, self.shape = source, (len(source.estimator.targets), rows)
        self.fields = {"value": np.empty(self.shape)}
        self.about: dict[str, Any] = {}

    def enter(self, estimate: Estimate, wanted: slice, at: int) -> None:
        """Copy the `wanted` rows of an estimate to position `at`."""
        rows = np.s_[:, at : at + wanted.stop - wanted.start]
        for name in NUMBERS:
            if (numbers := getattr(estimate, name)) is None:
                continue
            constant = name == "df" and np.ndim(numbers) == 0 and name not in self.fields
            if constant and self.about.setdefault(name, float(numbers)) == numbers:
                continue
            if name not in self.fields:
                self.fields[name] = np.full(self.shape, self.about.pop(name, np.nan))
            self.fields[name][rows] = _cut(numbers, wanted)
        for name, masks in (("reason", estimate.failures), ("warning", estimate.warnings)):
            for message, mask in reversed(list(masks.items())):
                if (where := _cut(mask, wanted)).any():
                    np.copyto(self.messages(name)[rows], message, where=where.astype(bool))

    def messages(self, name: str) -> ndarray:
        if name not in self.fields:
            self.fields[name] = np.full(self.shape, None)
        return self.fields[name]

    def columns(self, count: int) -> dict[Name, ndarray]:
        """The first `count` replications. A failure has a reason, and no numbers."""
        failed = ~np.isfinite(self.fields["value"][:, :count])
        if "reason" in self.fields or failed.any():
            reasons = self.messages("reason")[:, :count]
            explained = reasons.astype(bool)
            reasons[failed & ~explained] = "the estimate is not a finite number"
            for name in self.fields.keys() & NUMBERS:
                self.fields[name][:, :count][failed | explained] = np.nan
        return {
            (self.source.fingerprint, name, target): array[at, :count]
            for name, array in self.fields.items()
            for at, target in enumerate(self.source.estimator.targets)
            if array.dtype != object or array[at, :count].any()
        }


def _cut(field: Any, wanted: slice) -> ndarray:
    """Some rows of a field of an `Estimate`, in a shape that broadcasts to targets × rows."""
    array = np.asarray(field)
    return (array if array.ndim == 0 or len(array) == 1 else array[wanted]).T
