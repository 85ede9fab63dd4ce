"""This module computes one task: it draws blocks of data sets and fits them."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from simstudy.config.jobs import Source
from simstudy.engine.blocks import BlockRunner, Piece
from simstudy.engine.buffer import EstimateBuffer, SharedStatistic
from simstudy.engine.plan import Task, batch_at, block_at
from simstudy.store.parts import Part
from simstudy.user.functions import interpreter

# glibc hands a freed block back to the system, and the next one is faulted in afresh, at up to 40%
# of a run's time. Once something this large has been freed, it keeps what is smaller.
np.empty(31 * 2**20, np.uint8)

STEP_SECONDS = 0.05  # of one call of a `rowwise` fit, so that a task can end on time
MOST_REPEATS = 3  # of one task, while files keep changing under it


@dataclass
class ObservedCode:
    """This records what has been seen of the user's code behind a source."""

    inputs: dict[str, str] = field(default_factory=dict)
    transient: dict[str, float | None] = field(default_factory=dict)
    """This holds the reasons of transient failures, each with its time limit if it is a timeout."""


class TaskRunner(Protocol):
    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        """Yield estimates for a range of replications in one batch, or one block if `rowwise`."""

    def observed(self, source: Source) -> ObservedCode:
        """Return what has been seen of a source's user code, loading that code if need be."""

    def must_repeat(self) -> bool:
        """Return whether a file changed under the last fits, so that they must be done again."""


class LocalRunner(BlockRunner):
    """This `TaskRunner` works in the present process."""

    def observed(self, source: Source) -> ObservedCode:
        if not (functions := self.job.user_code(source)):
            return ObservedCode()
        inputs = {name: state for each in functions for name, state in each.inputs().items()}
        return ObservedCode(inputs, dict.fromkeys(interpreter().transient_failures))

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
    for buffer, own in zip(buffers, parts, strict=True):
        if job.user_code(buffer.source) or buffer.source.timeout:
            observed = runner.observed(buffer.source)
            buffer.about |= {"inputs": observed.inputs, "timeout": buffer.source.timeout}
            if transient := _transient_reasons(own, observed):
                buffer.about["passing"] = transient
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
        step = max(min(8 * step, in_a_step), task.step)
    for buffer, own in zip(buffers, seconds, strict=True):
        buffer.about |= {"seconds": round(sum(own), 6), "slowest": round(max(own), 6)}
    return buffers, start, clock - began


def _transient_reasons(part: Part, observed: ObservedCode) -> dict[str, float | None]:
    """Return those reasons of failure in `arrays` that are transient, with any time limits.

    An estimator that wraps another, as the bootstrap does, quotes that one's reason in its own.
    """
    if not observed.transient:
        return {}
    reasons = {
        text
        for name, array in part.read(part.names).items()
        if name[1] == "reason"
        for text, _ in array.by_text()
    }
    return {
        reason: limit
        for reason in reasons
        for cause, limit in observed.transient.items()
        if cause in reason
    }
