"""Fits in a watched process, so that a hang or a crash is the failure of one replication."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from simstudy.engine.plan import block_at
from simstudy.engine.worker import Bench, Piece
from simstudy.errors import SimstudyError
from simstudy.isolation import Died, Lost, Process
from simstudy.model import Estimate
from simstudy.streams import Stream
from simstudy.study.jobs import Job, Source

_bench: Bench  # in the watched process


def _set_up(job: Job) -> None:
    """Load and compile everything, which must not count against a timeout."""
    global _bench
    _bench = Bench(job)
    for source in job.sources:
        _bench.inputs(source)
        if not job.user_code(source) and job.cell.n <= 10_000:
            source.estimator.fit(job.cell.draw(Stream(""), 1), Stream(""))


def _draw(at: int, start: int, stop: int) -> None:
    _bench.draw(_bench.job.sources[at], start, stop)


def _fit(at: int, start: int, stop: int) -> Piece:
    return next(_bench.fit(_bench.job.sources[at], start, stop))


def _inputs(at: int) -> dict[str, str]:
    return _bench.inputs(_bench.job.sources[at])


class Supervisor:
    """A `Fitter` for one job. Only a fit that is lost on its own is blamed; and for a death, only
    the second time, since the first may have come from outside."""

    def __init__(self, job: Job, process: Process) -> None:
        self.job, self.process = job, process
        self.ready = False

    def call(self, function: Callable[..., Any], *args: Any, timeout: float | None = None) -> Any:
        try:
            if not self.ready:
                self.process.call(_set_up, self.job)
                self.ready = True
            return self.process.call(function, *args, timeout=timeout)
        except Lost:
            self.ready = False
            raise

    def prepare(self, function: Callable[..., Any], *args: Any) -> Any:
        """A step that no estimator can be blamed for."""
        for _ in range(3):
            try:
                return self.call(function, *args)
            except Died:
                continue
        cell = self.job.cell
        raise SimstudyError(
            f"workers keep dying while they load the code or draw data from {cell.model.name} "
            f"at n={cell.n}; they may be out of memory"
        )

    def inputs(self, source: Source) -> dict[str, str]:
        return self.prepare(_inputs, self.job.sources.index(source))

    def fit(self, source: Source, start: int, stop: int, died: bool = False) -> Iterator[Piece]:
        at = self.job.sources.index(source)
        self.prepare(_draw, at, start, stop)
        try:
            yield self.call(_fit, at, start, stop, timeout=source.timeout)
        except Lost as error:
            if source.estimator.rowwise and stop - start > 1:
                for row in range(start, stop):
                    yield from self.fit(source, row, row + 1)
            elif isinstance(error, Died) and not died:
                yield from self.fit(source, start, stop, died=True)
            else:
                first, last = block_at(self.job.cell, start)
                alone = source.estimator.rowwise or last - first == 1
                reason = f"{error}" if alone else f"{error} (somewhere in its block)"
                yield Estimate(math.nan, failures={reason: True}), start, start, stop
