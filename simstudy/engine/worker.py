"""This module computes one task: it draws blocks of data sets and fits them."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from simstudy.config.jobs import Source
from simstudy.core.reasons import TransientReason
from simstudy.engine.blocks import BlockRunner, Piece
from simstudy.engine.buffer import EstimateBuffer, SharedStatistic
from simstudy.engine.pacing import STEP_GROWTH
from simstudy.engine.plan import Task, batch_at, block_at
from simstudy.store.parts import Part
from simstudy.user.functions import interpreter

# glibc hands a freed block back to the system, and the next one is faulted in afresh, at up to 40%
# of a run's time. Once something this large has been freed, it keeps what is smaller.
np.empty(31 * 2**20, np.uint8)

STEP_SECONDS = 0.05
"""One call of a `rowwise` fit should take about this long, so that a task can end on time."""
MOST_REPEATS = 3
"""A task is done again at most this often, while the user's files keep changing under it."""


class TaskRunner(Protocol):
    """A task runner draws and fits the replications of one job, in this process or another."""

    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        """Yield estimates for a range of replications in one batch, or one block if `rowwise`."""

    def observed(self, source: Source) -> dict[str, str]:
        """Return the state of each input of a source's user code, loading that code if need be."""

    def must_repeat(self) -> bool:
        """Return whether a file changed under the last fits, so that they must be done again."""


class LocalRunner(BlockRunner):
    """This `TaskRunner` works in the present process."""

    def observed(self, source: Source) -> dict[str, str]:
        functions = self.job.user_code(source)
        return {name: state for each in functions for name, state in each.inputs().items()}

    def must_repeat(self) -> bool:
        if not any(map(self.job.user_code, self.job.sources)):
            return False
        with (here := interpreter()).lock:
            if repeat := here.tracker.must_repeat():
                self.range = (0, 0)  # the model must draw again too
        return repeat


def compute(task: Task, runner: TaskRunner | None = None) -> tuple[Part, float]:
    """Compute as much of a task as its time allows, and return the part and the seconds taken."""
    job, runner = task.job, runner or LocalRunner(task.job)
    for source in filter(job.user_code, job.sources):
        runner.observed(source)  # loads the code, which is no part of the pace
    buffers, stop, spent = _fill(task, runner)
    for _ in range(MOST_REPEATS):
        if not runner.must_repeat():
            break
        buffers, stop, spent = _fill(replace(task, stop=stop, seconds=math.inf), runner)
    with np.errstate(all="ignore"):
        parts = [buffer.part(task.start, stop) for buffer in buffers]
    for buffer in buffers:
        if job.user_code(source := buffer.source) or source.timeout:
            buffer.about |= {"inputs": runner.observed(source), "timeout": source.timeout}
            if transient := _transient_reasons(buffer):
                buffer.about["transient"] = transient
    return Part.joined(parts), spent


def _fill(task: Task, runner: TaskRunner) -> tuple[list[EstimateBuffer], int, float]:
    """Return a filled buffer for each source, the replication reached, and the seconds taken."""
    job, statistics = task.job, dict[str, SharedStatistic]() if task.arrays_saved else None
    buffers = [EstimateBuffer(source, task.stop - task.start, statistics) for source in job.sources]
    seconds: list[list[float]] = [[] for _ in buffers]
    began = clock = time.perf_counter()
    start, step = task.start, task.step
    while start < task.stop and clock - began <= task.seconds:
        stop = task.end_after(start)
        if task.rowwise:
            stop = min(start + step, block_at(job.cell, start)[1], task.stop)
        for buffer, own in zip(buffers, seconds, strict=True):
            # A source with longer batches runs ahead, and then waits for the others.
            while (reached := task.start + buffer.filled) < stop:
                estimator, end = buffer.source.estimator, stop
                if not estimator.rowwise:
                    end = min(batch_at(job.cell, estimator, reached)[1], task.stop)
                for estimate, first, a, b in runner.fit(buffer.source, reached, end):
                    buffer.enter(estimate, slice(a - first, b - first))
                    own.append((now := time.perf_counter()) - clock)
                    clock = now
        start = stop
        in_a_step = int(STEP_SECONDS * (start - task.start) / max(clock - began, 1e-9))
        step = max(min(STEP_GROWTH * step, in_a_step), task.step)
    for buffer, own in zip(buffers, seconds, strict=True):
        buffer.about |= {"seconds": round(sum(own), 6), "slowest": round(max(own), 6)}
    return buffers, start, clock - began


def _transient_reasons(buffer: EstimateBuffer) -> dict[str, float | None]:
    """Return the reasons of a source's failures that are to be tried again, with any limits."""
    reasons = buffer.messages["reason"].occurring() if "reason" in buffer.messages else []
    return {each: each.limit for each in reasons if isinstance(each, TransientReason)}
