"""Runs tasks on joblib, and stores their results as they come."""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from simstudy.engine import cluster
from simstudy.engine.plan import ROUND_BYTES, Queue, Task, missing
from simstudy.engine.supervisor import Supervisor
from simstudy.engine.worker import compute
from simstudy.errors import SimstudyError
from simstudy.isolation import Process, follow, origin
from simstudy.store.estimates import Store
from simstudy.store.parts import Part
from simstudy.streams import Stream
from simstudy.study.jobs import Job
from simstudy.user.functions import Site

Progress = Callable[[float, float], None]
"""Called with the share of the work that is done, and the seconds that should remain."""

Done = Callable[[Task, Part, float], None]


@dataclass(frozen=True)
class Cluster:
    """`patience` is the seconds without any result after which the run counts as stalled."""

    address: str
    patience: float
    site: Site


@dataclass
class Scheduler:
    """Threads serve built-in code and processes the user's, unless there is a `cluster`."""

    store: Store
    jobs: int | None = None
    progress: Progress | None = None
    cluster: Cluster | None = None
    computed: int = 0
    """Fits made, counting one for each estimator in each replication."""

    @property
    def workers(self) -> int:
        return self.jobs or cpu_count()

    def complete(self, jobs: Mapping[str, Job], wanted: Mapping[str, int]) -> None:
        """Compute whatever the store lacks of the first `wanted[key]` replications of each job."""
        queue, began = Queue(missing(jobs, wanted, self.store), self.workers), time.perf_counter()

        def done(task: Task, part: Part, seconds: float) -> None:
            self.store.add(task.job.key, part)
            queue.finished(task, part.stop, seconds)
            self.computed += (part.stop - part.start) * len(part.sources)
            if self.progress:
                spent, left = (
                    time.perf_counter() - began,
                    max(queue.seconds_left, 0) / queue.workers,
                )
                self.progress(spent / (spent + left), left)

        self.drain(queue, done)

    def drain(self, queue: Queue, done: Done) -> None:
        tasks = list(queue.waiting[False])
        in_processes = any(task.job.user_code(s) for task in tasks for s in task.job.sources)
        if not (tasks or queue.waiting[True]):
            return
        if not (self.cluster or in_processes):
            _rehearse(tasks)
        with self._connection():
            while any(queue.waiting.values()):
                if queue.waiting[True]:
                    self._supervised(queue, done)
                elif self.cluster:
                    self._on_cluster(queue, done, self.cluster)
                elif in_processes:
                    self._in_processes(queue, done)
                else:
                    _round(queue, done, delayed(compute), n_jobs=self.workers, backend="threading")

    def _connection(self) -> AbstractContextManager[None]:
        if self.cluster is None:
            return nullcontext()
        return cluster.connected(self.cluster.address, self.cluster.patience)

    def _in_processes(self, queue: Queue, done: Done) -> None:
        """joblib would run one job in this process, so it gets two workers, one at a time."""
        out: dict[int, Task] = {}
        ahead = 1 if self.workers == 1 else 2 * self.workers
        try:
            with parallel_config(
                "loky", inner_max_num_threads=1, initializer=follow, initargs=origin()
            ):
                workers = max(self.workers, 2)
                _round(
                    queue,
                    done,
                    delayed(compute),
                    out,
                    n_jobs=workers,
                    pre_dispatch=ahead,
                    max_nbytes=None,
                )
        except TerminatedWorkerError:
            for task in out.values():
                queue.give_back(replace(task, supervised=True))

    def _supervised(self, queue: Queue, done: Done) -> None:
        idle: SimpleQueue[Process] = SimpleQueue()

        def watched(task: Task) -> tuple[Part, float]:
            process = idle.get()
            try:
                return compute(task, Supervisor(task.job, process))
            finally:
                idle.put(process)

        with ExitStack() as stack:
            for _ in range(self.workers):
                idle.put(stack.enter_context(closing(Process())))
            while queue.waiting[True]:
                _round(
                    queue,
                    done,
                    delayed(watched),
                    supervised=True,
                    n_jobs=self.workers,
                    backend="threading",
                )

    def _on_cluster(self, queue: Queue, done: Done, where: Cluster) -> None:
        from distributed import KilledWorker

        def call(task: Task) -> Any:
            return delayed(cluster.compute_packed)(*cluster.packed(task, where.site))

        kept = "The work so far is kept."
        try:
            queue.workers = max(effective_n_jobs(-1), 2)  # with one, joblib would run it here
            _round(queue, done, call, n_jobs=queue.workers, timeout=where.patience)
        except (TimeoutError, multiprocessing.TimeoutError):
            raise SimstudyError(
                f"the cluster has stalled: no result in {where.patience:g} s. {kept}"
            ) from None
        except KilledWorker:
            message = "a task keeps killing workers; without --scheduler that is a counted failure"
            raise SimstudyError(f"{message}. {kept}") from None
        except (OSError, RuntimeError) as error:
            raise SimstudyError(f"the cluster failed: {error}. {kept}") from None


def _round(
    queue: Queue,
    done: Done,
    call: Callable[[Task], Any],
    out: dict[int, Task] | None = None,
    supervised: bool = False,
    **options: Any,
) -> None:
    """The one joblib call. joblib has no back-pressure, so a round ends when too much is `out`."""
    under_way = {} if out is None else out
    most = max(256, 4 * queue.workers)

    def calls() -> Iterator[Any]:
        sizes: dict[int, int] = {}
        while len(under_way) < most and sum(sizes.get(n, 0) for n in list(under_way)) < ROUND_BYTES:
            if (task := queue.take(supervised)) is None:
                return
            number = len(sizes)
            sizes[number], under_way[number] = task.size, task
            function, args, _ = call(task)
            yield delayed(_numbered)(number, function, *args)

    results = Parallel(return_as="generator_unordered", batch_size=1, **options)(calls())
    try:
        for number, part, seconds in results:
            done(under_way.pop(number), part, seconds)
    finally:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that tasks were cancelled, when an error says why
            results.close()


def _numbered(number: int, function: Callable[..., Any], *args: Any) -> tuple[int, Part, float]:
    part, seconds = function(*args)
    return number, part, seconds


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
