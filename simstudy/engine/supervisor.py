"""Fits in a watched process, so that a hang or a crash is the failure of one replication."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from simstudy.config.jobs import Job, Source
from simstudy.core.model import Estimate
from simstudy.core.streams import Stream
from simstudy.engine.blocks import Piece
from simstudy.engine.plan import batch_at
from simstudy.engine.worker import LocalFitter, Observed
from simstudy.errors import SimstudyError
from simstudy.user.inputs import SCRATCH, UNSTEADY
from simstudy.user.isolation import Died, Lost, Process

_fitter: LocalFitter  # in the watched process


def _set_up(job: Job) -> None:
    """Load and compile everything, which must not count against a timeout."""
    global _fitter
    _fitter = LocalFitter(job)
    for source in job.sources:
        _fitter.observed(source)
        if not job.user_code(source) and job.cell.n <= 10_000:
            source.estimator.fit(job.cell.draw(Stream(""), 1), Stream(""))


def _draw(at: int, start: int, stop: int) -> None:
    _fitter.draw(*_fitter.batch(_fitter.job.sources[at], start, stop))


def _fit(at: int, start: int, stop: int) -> Piece:
    return next(_fitter.fit(_fitter.job.sources[at], start, stop))


def _observed(at: int) -> Observed:
    return _fitter.observed(_fitter.job.sources[at])


def _must_repeat() -> bool:
    return _fitter.must_repeat()


class Supervisor:
    """A `Fitter` for one job. Only a fit that is lost on its own is blamed; and for a death, only
    the second time, since the first may have come from outside."""

    def __init__(self, job: Job, process: Process) -> None:
        self.job, self.process = job, process
        self.ready = False
        self.seen = {source.fingerprint: Observed() for source in job.sources}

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

    def observed(self, source: Source) -> Observed:
        """It is gathered here, since the watched process forgets it all when it is lost."""
        seen = self.seen[source.fingerprint]
        latest = self.prepare(_observed, self.job.sources.index(source))
        for name, state in latest.inputs.items():
            earlier = seen.inputs.setdefault(name, state)
            if earlier != state:
                seen.inputs[name] = SCRATCH if SCRATCH in (earlier, state) else UNSTEADY
        seen.passing |= latest.passing
        return seen

    def must_repeat(self) -> bool:
        return self.prepare(_must_repeat)

    def fit(self, source: Source, start: int, stop: int, died: bool = False) -> Iterator[Piece]:
        at = self.job.sources.index(source)
        self.prepare(_draw, at, start, stop)
        try:
            yield self.call(_fit, at, start, stop, timeout=source.timeout)
            if self.job.user_code(source):
                self.observed(source)
        except Lost as error:
            if source.estimator.rowwise and stop - start > 1:
                for row in range(start, stop):
                    yield from self.fit(source, row, row + 1)
            elif isinstance(error, Died) and not died:
                yield from self.fit(source, start, stop, died=True)
            else:
                first, last = batch_at(self.job.cell, source.estimator, start)
                reason = f"{error}" if last - first == 1 else f"{error} (somewhere in its block)"
                limit = None if isinstance(error, Died) else source.timeout
                self.seen[source.fingerprint].passing[reason] = limit
                yield Estimate(math.nan, failures={reason: True}), start, start, stop
