"""One task: draw blocks and fit them."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from simstudy.config.jobs import Source
from simstudy.engine.blocks import BlockRunner, Piece
from simstudy.engine.plan import Task, batch_at, block_at
from simstudy.engine.sheet import Sheet
from simstudy.store.parts import Name, Part
from simstudy.user.functions import interpreter

# glibc hands a freed block back to the system, and the next one is faulted in afresh, at up to 40%
# of a run's time. Once something this large has been freed, it keeps what is smaller.
np.empty(31 * 2**20, np.uint8)

STEP_SECONDS = 0.05  # of one call of a `rowwise` fit, so that a task can end on time
MOST_REPEATS = 3  # of one task, while files keep changing under it


@dataclass
class Observed:
    """What has been seen of the user's code behind a source."""

    inputs: dict[str, str] = field(default_factory=dict)
    passing: dict[str, float | None] = field(default_factory=dict)
    """The reasons of failures that the surroundings caused; for a timeout, with its limit."""


class Fitter(Protocol):
    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        """Estimates for a range of replications within one batch; if `rowwise`, one block."""

    def observed(self, source: Source) -> Observed:
        """This loads the user's code, if that has not been done."""

    def must_repeat(self) -> bool:
        """Whether a file changed under the last fits, and only doing them again can tell why."""


class LocalFitter(BlockRunner):
    """A `Fitter` that works in this process."""

    def observed(self, source: Source) -> Observed:
        if not (functions := self.job.user_code(source)):
            return Observed()
        inputs = {name: state for each in functions for name, state in each.inputs().items()}
        return Observed(inputs, dict.fromkeys(interpreter().passing_failures))

    def must_repeat(self) -> bool:
        if not any(map(self.job.user_code, self.job.sources)):
            return False
        with (here := interpreter()).lock:
            if repeat := here.tracker.must_repeat():
                self.range = (0, 0)  # the model must draw again too
        return repeat


def compute(task: Task, fitter: Fitter | None = None) -> tuple[Part, float]:
    """As much of the task as its time allows, and the seconds that took."""
    job, fitter = task.job, fitter or LocalFitter(task.job)
    for source in filter(job.user_code, job.sources):
        fitter.observed(source)  # loads the code, which is no part of the pace
    sheets, stop, spent = _fill(task, fitter)
    for _ in range(MOST_REPEATS):
        if not fitter.must_repeat():
            break
        sheets, stop, spent = _fill(replace(task, stop=stop, seconds=math.inf), fitter)
    arrays: dict[Name, np.ndarray] = {}
    for sheet in sheets:
        arrays |= (own := sheet.arrays(stop - task.start))
        if job.user_code(sheet.source) or sheet.source.timeout:
            observed = fitter.observed(sheet.source)
            sheet.about |= {"inputs": observed.inputs, "timeout": sheet.source.timeout}
            if passing := _passing_reasons(own, observed):
                sheet.about["passing"] = passing
    sources = {sheet.source.fingerprint: sheet.about for sheet in sheets}
    return Part(task.start, stop, sources, arrays), spent


def _fill(task: Task, fitter: Fitter) -> tuple[list[Sheet], int, float]:
    """A sheet for each source, the replication that they reach, and the seconds that took."""
    job = task.job
    sheets = [Sheet(source, task.stop - task.start) for source in job.sources]
    seconds: list[list[float]] = [[] for _ in sheets]
    began = clock = time.perf_counter()
    start, step = task.start, task.step
    while start < task.stop and clock - began <= task.seconds:
        stop = task.end_after(start)
        if task.rowwise:
            stop = min(start + step, block_at(job.cell, start)[1], task.stop)
        for sheet, own in zip(sheets, seconds, strict=True):
            # A source with longer batches runs ahead, and then waits for the others.
            while (reached := task.start + sheet.filled) < stop:
                estimator, end = sheet.source.estimator, stop
                if not estimator.rowwise:
                    end = min(batch_at(job.cell, estimator, reached)[1], task.stop)
                for estimate, first, a, b in fitter.fit(sheet.source, reached, end):
                    sheet.enter(estimate, slice(a - first, b - first))
                    own.append((now := time.perf_counter()) - clock)
                    clock = now
        start = stop
        in_a_step = int(STEP_SECONDS * (start - task.start) / max(clock - began, 1e-9))
        step = max(min(8 * step, in_a_step), task.step)
    for sheet, own in zip(sheets, seconds, strict=True):
        sheet.about |= {"seconds": round(sum(own), 6), "slowest": round(max(own), 6)}
    return sheets, start, clock - began


def _passing_reasons(arrays: dict[Name, np.ndarray], observed: Observed) -> dict[str, float | None]:
    """An estimator that wraps another, as the bootstrap does, quotes that one's reason."""
    if not observed.passing:
        return {}
    reasons = {each for name, array in arrays.items() if name[1] == "reason" for each in array}
    return {
        reason: limit
        for reason in reasons - {None}
        for cause, limit in observed.passing.items()
        if cause in reason
    }
