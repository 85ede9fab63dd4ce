"""Runs tasks on joblib and stores their results as they come."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, cpu_count, delayed

from simstudy.engine.plan import Queue, Task, missing
from simstudy.engine.worker import compute
from simstudy.store.estimates import Store
from simstudy.store.parts import Part
from simstudy.streams import Stream
from simstudy.study.jobs import Job

ROUND_BYTES = 2**28

Progress = Callable[[float, float], None]
"""Called with the share of the work that is done, and the seconds that should remain."""


@dataclass
class Scheduler:
    store: Store
    jobs: int | None = None
    progress: Progress | None = None
    computed: int = 0
    """Fits made, counting one for each estimator in each replication."""

    def complete(self, jobs: Mapping[str, Job], wanted: Mapping[str, int]) -> None:
        """Compute whatever the store lacks of the first `wanted[key]` replications of each job."""
        tasks = missing(jobs, wanted, self.store)
        _rehearse(tasks)
        queue = Queue(tasks, self.jobs or cpu_count())
        began = time.perf_counter()
        while any(queue.waiting.values()):
            for task, part, seconds in self._round(queue):
                self.store.add(task.job.key, part)
                queue.finished(task, part.stop, seconds)
                self.computed += (part.stop - part.start) * len(part.sources)
                if self.progress:
                    spent, left = time.perf_counter() - began, queue.seconds_left / queue.workers
                    self.progress(spent / (spent + max(left, 0)), max(left, 0))

    def _round(self, queue: Queue) -> Iterator[tuple[Task, Part, float]]:
        """joblib has no back-pressure, so a round ends when too much is waiting to be stored."""
        out: dict[int, Task] = {}

        def calls() -> Iterator[object]:
            while sum(each.size for each in list(out.values())) < ROUND_BYTES and len(out) < 256:
                if (task := queue.take(False)) is None:
                    return
                out[id(task)] = task
                yield delayed(_numbered)(id(task), task)

        pool = Parallel(queue.workers, "threading", return_as="generator_unordered", batch_size=1)
        for number, part, seconds in pool(calls()):
            yield out.pop(number), part, seconds


def _numbered(number: int, task: Task) -> tuple[int, Part, float]:
    return number, *compute(task)


def _rehearse(tasks: list[Task]) -> None:
    """Fit one data set of each model here, so that threads do not race to import and compile."""
    smallest = {}
    for task in sorted(tasks, key=lambda task: -task.job.cell.n):
        smallest[task.job.cell.model.name, *(each.name for each in task.job.sources)] = task.job
    for job in smallest.values():
        with np.errstate(all="ignore"):
            block = job.cell.draw(Stream(""), 1)
            for source in job.sources:
                source.estimator.fit(block, Stream(""))
