"""This module divides replications into blocks to draw, batches to fit and tasks to store."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from simstudy.caching import cached_property
from simstudy.config.jobs import Job, Source
from simstudy.core.batches import GROWING, Batches, ReplicationRange, power_of_two
from simstudy.core.model import Cell, Estimator
from simstudy.core.rescaled import RescalingFit
from simstudy.store.estimates import Store

BLOCK_VALUES, FIRST_BLOCK, LARGEST_BLOCK = 2**18, 256, 4096
LARGEST_LATE_BLOCK = 2**16  # rows of a few numbers each, which still fit in the processor's cache

ANY_ROWS = Batches(most=1)
"""These are the batches of a `rowwise` fit, of which a call may take any number."""

# A late block is at most one in so many of the replications before it, so that little is wasted.
LATE_BLOCK_DIVISOR = 256
# Python's cost for each block outweighs the work on data sets of up to this many numbers, so their
# blocks grow sooner, by this divisor.
SMALL_DATA_SET, SMALL_DATA_DIVISOR = 64, 16

PLAINLY_STORED = 100_000
"""Up to this many replications, files are small, and hold every field as it is."""


def block_at(cell: Cell, position: int) -> ReplicationRange:
    """Return the range of the block that holds a replication. A block's data are drawn together.

    It depends on nothing but the position and the size of a data set. Blocks start small and
    double, so that a short study wastes few rows and still spreads over the workers. Far
    into a long one they grow further, so that threads take fewer turns at the GIL.
    """
    execution = cell.model.execution
    size = execution.size(cell.params, cell.n)
    usual = min(
        execution.block_factor * BLOCK_VALUES // size, LARGEST_BLOCK, max(position, FIRST_BLOCK)
    )
    divisor = SMALL_DATA_DIVISOR if size <= SMALL_DATA_SET else LATE_BLOCK_DIVISOR
    late = min(2 * BLOCK_VALUES // size, LARGEST_LATE_BLOCK, position // divisor)
    rows = power_of_two(max(usual, late))
    start = position - position % rows
    return start, start + rows


def batches_of(cell: Cell, estimator: Estimator) -> Batches | None:
    """Return how an estimator's replications are batched, or None if it takes whole blocks.

    Only a quick fit of quickly drawn data takes whole blocks.
    """
    if estimator.rowwise:
        return ANY_ROWS
    return estimator.batches or (GROWING if cell.model.execution.rowwise else None)


def batch_at(cell: Cell, estimator: Estimator, position: int) -> ReplicationRange:
    """Return the least range that must be fitted to reproduce a replication bit for bit."""
    block, batches = block_at(cell, position), batches_of(cell, estimator)
    return batches.at(position, block) if batches else block


def series_count(job: Job) -> int:
    """Return the number of a job's series: one for each target of each source."""
    return sum(len(each.estimator.targets) for each in job.sources)


def bytes_per_row(job: Job) -> int:
    fields = {"se": 1, "interval": 2, "p_value": 1}
    return sum(
        8 * len(each.estimator.targets) * (1 + sum(fields[name] for name in each.estimator.gives))
        for each in job.sources
    )


@dataclass(frozen=True)
class Task:
    """A task is a range of replications of one job, for one worker.

    A worker stops early once it has spent `seconds`. If the task is `rowwise`, each call of a fit
    takes at least `step` rows. A warm-up task may have to import and compile, so its time says
    nothing of the pace. One that `rehearses` fits its first batch once more beforehand, untimed.
    """

    job: Job
    start: int
    stop: int
    seconds: float = math.inf
    supervised: bool = False
    step: int = 1
    is_warm_up: bool = False
    rehearses: bool = False

    @cached_property
    def batches(self) -> set[Batches]:
        """Return the batchings of those of the task's sources that do not take whole blocks."""
        found = (batches_of(self.job.cell, each.estimator) for each in self.job.sources)
        return set(filter(None, found))

    @property
    def rowwise(self) -> bool:
        """Return whether the task may end at any replication."""
        return self.batches == {ANY_ROWS}

    def end_after(self, position: int) -> int:
        """Return the first place after a replication at which the task may end without waste."""
        block = block_at(self.job.cell, position)
        end = max((each.at(position, block)[1] for each in self.batches), default=block[1])
        return min(end, self.stop)

    @property
    def has_user_code(self) -> bool:
        return any(map(self.job.user_code, self.job.sources))

    @property
    def arrays_saved(self) -> int:
        """Return how many arrays fewer the task stores by keeping each rescaled statistic once.

        If that is none, it stores every field as it is. So does a task whose fits may be lost or
        may not repeat, since its sources could then disagree about a statistic.
        """
        if self.stop <= PLAINLY_STORED or self.supervised or self.has_user_code:
            return 0
        fits = [each.estimator.fit for each in self.job.sources]
        statistics = [
            rescaling.statistic
            for fit in fits
            if isinstance(fit, RescalingFit)
            for rescaling in fit.rescalings.values()
        ]
        return len(statistics) - len(set(statistics))

    @property
    def row_size(self) -> int:
        """Return the bytes that the task stores for each replication."""
        return bytes_per_row(self.job) - 8 * self.arrays_saved

    @property
    def size(self) -> int:
        """Return the bytes of the task's estimates."""
        return (self.stop - self.start) * self.row_size

    @property
    def series(self) -> int:
        return series_count(self.job)

    @cached_property
    def group(self) -> tuple[str, ...]:
        """Return a key that is shared by the tasks of the same sources in the same cell."""
        return (self.job.key, *(each.fingerprint for each in self.job.sources))

    @cached_property
    def kind(self) -> tuple[str, ...]:
        """Return a key that is shared by the tasks that run the same code, in any cell."""
        return (self.job.cell.model.name, *(each.name for each in self.job.sources))


def missing(jobs: Mapping[str, Job], wanted: Mapping[str, int], store: Store) -> list[Task]:
    """Return a task for each range that some sources lack together, so that they share its data."""
    tasks = []
    for key, count in wanted.items():
        job, groups = jobs[key], defaultdict(list)
        for source in job.sources:
            for gap in store.missing(key, source.fingerprint, count):
                groups[gap, source.timeout is not None].append(source)
        for (gap, timed), sources in groups.items():
            for together in _fitted_together(job.cell, sources):
                tasks.append(Task(replace(job, sources=together), *gap, supervised=timed))
    return tasks


def _fitted_together(cell: Cell, sources: list[Source]) -> list[tuple[Source, ...]]:
    """Split a cell's sources into groups, each of which is fitted in the same tasks.

    Sources with different batches are kept apart, so that none waits for another's to end. Those
    that take whole blocks are quick, and join the first of the others. A `rowwise` model may be
    slow to draw from, and has short blocks, so all of its sources stay together.
    """
    own = [batches_of(cell, each.estimator) for each in sources]
    kinds = list(dict.fromkeys(filter(None, own)))
    if len(kinds) < 2 or cell.model.execution.rowwise:
        return [tuple(sources)]
    return [
        tuple(s for s, batches in zip(sources, own, strict=True) if (batches or kinds[0]) == kind)
        for kind in kinds
    ]
