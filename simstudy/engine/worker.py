"""One task: draw blocks and fit them."""

import time
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from simstudy.engine.plan import Task, block_at
from simstudy.engine.sheet import Sheet
from simstudy.model import Block, Estimate
from simstudy.store.parts import Part
from simstudy.streams import Stream
from simstudy.study.jobs import Job, Source

# glibc hands a freed block back to the system, and the next one is faulted in afresh, at up to 40%
# of a run's time. Once something this large has been freed, it keeps what is smaller.
np.empty(31 * 2**20, np.uint8)

Piece = tuple[Estimate, int, int, int]
"""An estimate, the replication of its first row, and the range of replications to take from it."""


class Fitter(Protocol):
    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        """Estimates for a range of replications within one block."""

    def inputs(self, source: Source) -> dict[str, str]:
        """The digests of what the user's code has loaded for this source."""


class Bench:
    """Fits replications of one job in this process, keeping the block that it drew last."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.stream = Stream("")
        self.range = (0, 0)
        self.block: Block

    def draw(self, source: Source, start: int, stop: int) -> None:
        cell = self.job.cell
        if not (cell.model.rowwise and source.estimator.rowwise):
            start, stop = block_at(cell, start)
        if not self.range[0] <= start < stop <= self.range[1]:
            self.block = Block(())  # frees the last one first
            self.block = cell.draw(self.seek(self.job.key, start), stop - start)
            self.range = (start, stop)

    def seek(self, key: str, position: int) -> Stream:
        self.stream.key = key
        return self.stream.seek(position)

    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        with np.errstate(all="ignore"):
            self.draw(source, start, stop)
            first, block = self.range[0], self.block
            if source.estimator.rowwise and self.range != (start, stop):
                first, block = start, block[start - first : stop - first]
            elif (stride := source.estimator.stride) and stop + stride <= self.range[1]:
                block = block[: -(-(stop - first) // stride) * stride]
            estimate = source.estimator.fit(block, self.seek(source.stream, first))
        yield estimate, first, start, stop

    def inputs(self, source: Source) -> dict[str, str]:
        return {k: v for each in self.job.user_code(source) for k, v in each.inputs().items()}


def compute(task: Task, fitter: Fitter | None = None) -> tuple[Part, float]:
    """As much of the task as its time allows, and the seconds that took."""
    job, fitter = task.job, fitter or Bench(task.job)
    sheets = [Sheet(source, task.stop - task.start) for source in job.sources]
    for source in filter(job.user_code, job.sources):
        fitter.inputs(source)  # loads the code, which is no part of the pace
    began, start, step, spent = time.perf_counter(), task.start, 1, 0.0
    while start < task.stop and spent <= task.seconds:
        stop = min(block_at(job.cell, start)[1], task.stop)
        stop = min(stop, start + step) if task.rowwise else stop
        for sheet in sheets:
            for estimate, first, a, b in fitter.fit(sheet.source, start, stop):
                sheet.enter(estimate, slice(a - first, b - first), a - task.start)
        start, spent = stop, time.perf_counter() - began
        step = max(min(8 * step, int(0.05 * (start - task.start) / max(spent, 1e-9))), 1)
    for sheet in sheets:
        if job.user_code(sheet.source):
            sheet.about["inputs"] = fitter.inputs(sheet.source)
    arrays = {k: v for sheet in sheets for k, v in sheet.arrays(start - task.start).items()}
    sources = {sheet.source.fingerprint: sheet.about for sheet in sheets}
    return Part(task.start, start, sources, arrays), spent
