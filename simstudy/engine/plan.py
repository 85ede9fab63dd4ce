"""Which replications are missing, cut into tasks of about a second."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from threading import Lock

from simstudy.model import Cell
from simstudy.store.estimates import Store
from simstudy.study.jobs import Job

BLOCK_VALUES, FIRST_BLOCK, LARGEST_BLOCK = 2**18, 256, 4096
TASK_SECONDS, TASK_BYTES, ROUND_BYTES = 1.0, 2**25, 2**28


def block_at(cell: Cell, position: int) -> tuple[int, int]:
    """The range of the block that holds a replication.

    It depends on nothing but the position and the size of a data set. Blocks start small and
    double, so that a short study wastes few rows and still spreads over the workers. Far
    into a long one they double once more, which halves the turns that threads take at the GIL.
    """
    size = cell.model.size(cell.params, cell.n)
    usual = min(BLOCK_VALUES // size, LARGEST_BLOCK, max(position, FIRST_BLOCK))
    late = min(2 * BLOCK_VALUES // size, 2 * LARGEST_BLOCK, position // 256)
    rows = 1 << (max(usual, late, 1).bit_length() - 1)
    start = position - position % rows
    return start, start + rows


def bytes_per_row(job: Job) -> int:
    fields = {"se": 1, "interval": 2, "p_value": 1}
    return sum(
        8 * len(each.estimator.targets) * (1 + sum(fields[name] for name in each.estimator.gives))
        for each in job.sources
    )


@dataclass(frozen=True)
class Task:
    """A range of replications. A worker stops early once it has spent `seconds`."""

    job: Job
    start: int
    stop: int
    seconds: float = math.inf
    supervised: bool = False

    @property
    def rowwise(self) -> bool:
        return all(each.estimator.rowwise for each in self.job.sources)

    @property
    def size(self) -> int:
        return (self.stop - self.start) * bytes_per_row(self.job)

    @property
    def series(self) -> int:
        return sum(len(each.estimator.targets) for each in self.job.sources)

    @property
    def group(self) -> tuple[str, ...]:
        return (self.job.key, *(each.fingerprint for each in self.job.sources))


def missing(jobs: Mapping[str, Job], wanted: Mapping[str, int], store: Store) -> list[Task]:
    """One task for each range that some sources lack together, so that they share its data."""
    tasks = []
    for key, count in wanted.items():
        job, groups = jobs[key], defaultdict(list)
        for source in job.sources:
            # Slow fits of single rows are kept apart from those that need whole blocks.
            apart = source.estimator.rowwise and not job.cell.model.rowwise
            for gap in store.missing(key, source.fingerprint, count):
                groups[gap, apart, source.timeout is not None].append(source)
        for (gap, _, timed), sources in groups.items():
            tasks.append(Task(replace(job, sources=tuple(sources)), *gap, supervised=timed))
    return tasks


class Queue:
    """Hands out tasks sized by the speed seen so far, and smaller as the end nears.

    joblib asks for tasks from its own threads, hence the lock.
    """

    def __init__(self, tasks: Iterable[Task], workers: int) -> None:
        self.workers, self.lock = workers, Lock()
        self.waiting: dict[bool, deque[Task]] = {False: deque(), True: deque()}
        self.pace: dict[tuple[str, ...], float] = {}
        self.rows_left: dict[tuple[str, ...], int] = defaultdict(int)
        self.seconds_left = 0.0
        self.paused = False
        """While it is paused, it hands out nothing."""
        for task in tasks:
            self.waiting[task.supervised].append(task)
            self.rows_left[task.group] += task.stop - task.start
            self.seconds_left += (task.stop - task.start) * self.seconds_per_row(task)

    def seconds_per_row(self, task: Task) -> float:
        if task.group in self.pace:
            return self.pace[task.group]
        cell = task.job.cell
        return 1e-3 if task.rowwise else 1e-7 + 4e-9 * cell.model.size(cell.params, cell.n)

    def take(self, supervised: bool) -> Task | None:
        with self.lock:
            if self.paused or not (waiting := self.waiting[supervised]):
                return None
            task = waiting.popleft()
            seconds = min(max(self.seconds_left / (6 * self.workers), 0.03), TASK_SECONDS)
            # Each series in a file has a fixed cost, which must stay a small part of the task.
            seconds = max(seconds, min(2e-4 * task.series, TASK_SECONDS))
            room = min(TASK_BYTES, ROUND_BYTES // (2 * self.workers))
            rows = min(seconds / self.seconds_per_row(task), room / bytes_per_row(task.job))
            if task.group not in self.pace and len(waiting) < 4 * self.workers:
                rows = min(rows, self.rows_left[task.group] / (4 * self.workers))
            stop = task.start + max(int(rows), 1)
            stop = min(stop if task.rowwise else block_at(task.job.cell, stop - 1)[1], task.stop)
            if stop < task.stop:
                waiting.appendleft(replace(task, start=stop))
            return replace(task, stop=stop, seconds=max(1.5 * seconds, 0.25))

    def give_back(self, task: Task) -> None:
        with self.lock:
            self.waiting[task.supervised].appendleft(task)

    def finished(self, task: Task, stop: int, seconds: float) -> None:
        """Learn from a task that got as far as `stop`, and queue the rest of it again."""
        with self.lock:
            self.seconds_left -= self.rows_left[task.group] * self.seconds_per_row(task)
            self.rows_left[task.group] -= stop - task.start
            self.pace[task.group] = max(seconds / (stop - task.start), 1e-9)
            self.seconds_left += self.rows_left[task.group] * self.pace[task.group]
        if stop < task.stop:
            self.give_back(replace(task, start=stop))
