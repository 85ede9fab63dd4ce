"""This module fits in a watched process, so that a hang or a crash fails only one replication."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from simstudy.config.jobs import Job, Source
from simstudy.core.model import Estimate
from simstudy.core.reasons import TransientReason
from simstudy.core.streams import Stream
from simstudy.engine.blocks import Piece
from simstudy.engine.plan import batch_at
from simstudy.engine.worker import LocalRunner
from simstudy.errors import SimstudyError
from simstudy.user.inputs import SCRATCH, UNSTEADY
from simstudy.user.isolation import Died, Lost, Process

_runner: LocalRunner  # in the watched process
# A built-in fit is run once to compile it, unless n is so large that the fit itself may be slow.
LARGEST_WARM_UP_N = 10_000
# A process may be killed from outside once or twice; more often than that, the step is the cause.
PREPARING_ATTEMPTS = 3


def _set_up(job: Job) -> None:
    """Load and compile everything, which must not count against a timeout."""
    global _runner
    _runner = LocalRunner(job)
    for source in job.sources:
        _runner.observed(source)
        if not job.user_code(source) and job.cell.n <= LARGEST_WARM_UP_N:
            source.estimator.fit(job.cell.draw(Stream(""), 1), Stream(""))


def _draw(at: int, start: int, stop: int) -> None:
    _runner.draw(*_runner.batch(_runner.job.sources[at], start, stop))


def _fit(at: int, start: int, stop: int) -> Piece:
    return next(_runner.fit(_runner.job.sources[at], start, stop))


def _observed(at: int) -> dict[str, str]:
    return _runner.observed(_runner.job.sources[at])


def _must_repeat() -> bool:
    return _runner.must_repeat()


class Supervisor:
    """A supervisor is a `TaskRunner` that fits one job in a watched process.

    A replication counts as failed only if it hangs or crashes when it is fitted alone. A crash must
    happen twice, since the first may have come from outside.
    """

    def __init__(self, job: Job, process: Process) -> None:
        self.job, self.process = job, process
        self.ready = False
        self.seen = {source.fingerprint: dict[str, str]() for source in job.sources}

    def call(self, function: Callable[..., Any], *args: Any, timeout: float | None = None) -> Any:
        """Call a function in the watched process, which is set up first if it is new."""
        try:
            if not self.ready:
                self.process.call(_set_up, self.job)
                self.ready = True
            return self.process.call(function, *args, timeout=timeout)
        except Lost:
            self.ready = False
            raise

    def prepare(self, function: Callable[..., Any], *args: Any) -> Any:
        """Run a step that is not a fit in the watched process, trying again if the process dies."""
        for _ in range(PREPARING_ATTEMPTS):
            try:
                return self.call(function, *args)
            except Died:
                continue
        cell = self.job.cell
        raise SimstudyError(
            f"workers keep dying while they load the code or draw data from {cell.model.name} "
            f"at n={cell.n}; they may be out of memory"
        )

    def observed(self, source: Source) -> dict[str, str]:
        """Return the state of each input that a source's user code has been seen to depend on.

        They are gathered here, since the watched process forgets them all when it is lost.
        """
        seen = self.seen[source.fingerprint]
        latest = self.prepare(_observed, self.job.sources.index(source))
        for name, state in latest.items():
            earlier = seen.setdefault(name, state)
            if earlier != state:
                seen[name] = SCRATCH if SCRATCH in (earlier, state) else UNSTEADY
        return seen

    def must_repeat(self) -> bool:
        return self.prepare(_must_repeat)

    def fit(self, source: Source, start: int, stop: int, died: bool = False) -> Iterator[Piece]:
        """Yield the estimates of a range. `died` says that fitting it has crashed once."""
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
                failed = Estimate(math.nan, failures={TransientReason(reason, limit): True})
                yield failed, start, start, stop
