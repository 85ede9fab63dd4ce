"""One task: draw blocks, fit them, and gather the estimates into columns."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.engine.plan import Task, block_at
from simstudy.model import Block, Estimate
from simstudy.store.parts import NUMBERS, Part, column_name
from simstudy.streams import Stream
from simstudy.study.jobs import Job, Source

Fit = Callable[[Source, int, int], tuple[Estimate, int]]
"""(source, start, stop) → an estimate that covers those replications, and where it starts."""


class Bench:
    """Fits replications of one job, keeping the block that it drew last."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.data_stream = Stream(job.key)
        self.stream = Stream("")
        self.range = (0, 0)
        self.block: Block

    def draw(self, source: Source, start: int, stop: int) -> None:
        """Have the data that fitting these replications, all in one block, takes."""
        cell = self.job.cell
        if not (cell.model.rowwise and source.estimator.rowwise):
            start, stop = block_at(cell, start)
        if not self.range[0] <= start < stop <= self.range[1]:
            self.block = cell.draw(self.data_stream.seek(start), stop - start)
            self.range = (start, stop)

    def fit(self, source: Source, start: int, stop: int) -> tuple[Estimate, int]:
        self.draw(source, start, stop)
        first, block = self.range[0], self.block
        if source.estimator.rowwise:
            first, block = start, block[start - first : stop - first]
        self.stream.key = source.stream
        return source.estimator.fit(block, self.stream.seek(first)), first


def compute(task: Task, fit: Fit | None = None) -> tuple[Part, float]:
    """As much of the task as its time allows, and the seconds that took."""
    began, job = time.perf_counter(), task.job
    fit = fit or Bench(job).fit
    sheets = [Sheet(source, task.stop - task.start) for source in job.sources]
    start, step, spent = task.start, 1, 0.0
    with np.errstate(all="ignore"):
        while start < task.stop and spent <= task.seconds:
            stop = min(block_at(job.cell, start)[1], task.stop)
            stop = min(stop, start + step) if task.rowwise else stop
            for source, sheet in zip(job.sources, sheets, strict=True):
                estimate, first = fit(source, start, stop)
                sheet.enter(estimate, slice(start - first, stop - first), start - task.start)
            start, spent = stop, time.perf_counter() - began
            step = max(min(4 * step, int(0.05 * (start - task.start) / max(spent, 1e-9))), 1)
    arrays = {k: v for sheet in sheets for k, v in sheet.columns(start - task.start).items()}
    sources = {sheet.source.fingerprint: sheet.about for sheet in sheets}
    return Part(task.start, start, sources, arrays), time.perf_counter() - began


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
            if name == "df" and np.ndim(numbers) == 0:
                if (
                    name not in self.fields
                    and self.about.setdefault(name, float(numbers)) == numbers
                ):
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

    def columns(self, count: int) -> dict[str, ndarray]:
        """The first `count` replications. A failure has a reason, and no numbers."""
        failed = ~np.isfinite(self.fields["value"][:, :count])
        if "reason" in self.fields or failed.any():
            reasons = self.messages("reason")[:, :count]
            explained = reasons.astype(bool)
            reasons[failed & ~explained] = "the estimate is not a finite number"
            for name in self.fields.keys() & NUMBERS:
                self.fields[name][:, :count][failed | explained] = np.nan
        return {
            column_name(self.source.fingerprint, name, target): array[at, :count]
            for name, array in self.fields.items()
            for at, target in enumerate(self.source.estimator.targets)
            if array.dtype != object or array[at, :count].any()
        }


def _cut(field: Any, wanted: slice) -> ndarray:
    """Some rows of a field of an `Estimate`, in a shape that broadcasts to targets × rows."""
    array = np.asarray(field)
    return (array if array.ndim == 0 or len(array) == 1 else array[wanted]).T
