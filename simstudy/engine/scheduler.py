"""This module runs tasks on joblib or on a cluster, and hands on their results as they come."""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from queue import LifoQueue
from threading import Event, Semaphore
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import reusable_executor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from simstudy.caching import cached_property
from simstudy.engine.admission import Admission
from simstudy.engine.cluster import Cluster
from simstudy.engine.pacing import ROUND_BYTES, Queue
from simstudy.engine.plan import Task
from simstudy.engine.supervisor import Supervisor
from simstudy.engine.worker import TaskRunner, compute
from simstudy.store.estimates import Store
from simstudy.store.parts import Part
from simstudy.user.isolation import Process, children_allowed, end_with_this_process, follow, origin

Progress = Callable[[float, float], None]
"""This callback takes the share of the work that is done and the seconds that should remain."""

Keep = Callable[[Task, Part], None]
"""This callback stores the result of a task. Several threads may call it at once."""

Done = Callable[[Task, Part, float], None]
"""This callback takes a task, its result and its seconds, and is called in the main thread."""

# A round ends when so many tasks await collection, unless there are very many workers.
MOST_UNDER_WAY = 256
# A rehearsal that takes longer is mostly the fit itself, and is not worth making twice.
LONGEST_REHEARSAL_SECONDS = 2.0


@dataclass
class Scheduler:
    """The scheduler runs tasks: built-in code in threads, and the user's code in processes.

    If there is a `cluster`, it runs them there.
    """

    store: Store
    admission: Admission
    jobs: int | None = None
    progress: Progress | None = None
    cluster: Cluster | None = None
    warmed_up: set[tuple[str, ...]] = field(default_factory=set)
    _idle: LifoQueue[Process] | None = field(default=None, init=False)

    @cached_property
    def workers(self) -> int:
        return self.jobs or cpu_count()

    def compute(self, tasks: list[Task], keep: Keep, shows_progress: bool = True) -> None:
        """Compute the tasks, and pass on each part that was made with this run's inputs.

        After one that was not, the tasks under way are finished first: one of them may show that
        the file which differs is only the code's own scratch file.
        """
        queue, began = Queue(tasks, self.workers), time.perf_counter()
        held: list[tuple[Task, Part]] = []

        def admit(task: Task, part: Part) -> None:
            if self.admission.conflicts(task, part):
                queue.paused = True
                held.append((task, part))
            else:
                keep(task, part)

        def done(task: Task, part: Part, seconds: float) -> None:
            queue.finished(task, part.stop, seconds)
            if self.progress and shows_progress:
                spent = time.perf_counter() - began
                left = max(queue.seconds_left, 0) / queue.workers
                self.progress(spent / (spent + left), left)

        while any(queue.waiting.values()):
            queue.paused = False
            self.drain(queue, admit, done)
            self.admission.refuse([n for each in held for n in self.admission.conflicts(*each)])
            while held:
                keep(*held.pop())

    def drain(self, queue: Queue, keep: Keep, done: Done) -> None:
        """Compute the queue's tasks until it is empty or paused."""

        def arrived(task: Task, part: Part, seconds: float) -> None:
            keep(task, part)
            done(task, part, seconds)

        in_processes = any(task.has_user_code for task in queue.waiting[False])
        if not (self.cluster or in_processes):
            # The first batches are fitted here, so that threads do not race to import and compile.
            for task in queue.warm_ups(self.warmed_up):
                arrived(task, *compute(task))
                self.warmed_up.add(task.kind)
        while any(queue.waiting.values()) and not queue.paused:
            if queue.waiting[True]:
                self._supervised(queue, arrived)
            elif self.cluster:
                self.cluster.drain(queue, arrived)
            elif in_processes:
                self._in_processes(queue, arrived)
            else:
                self._in_threads(queue, keep, done)

    def _in_threads(self, queue: Queue, keep: Keep, done: Done) -> None:
        """Compute the queue's tasks in threads.

        Each thread stores its own estimates, since that can take longer than making them.
        """
        storing, ended = Semaphore(self.workers), Event()

        def kept(task: Task) -> tuple[Part, float]:
            part, seconds = compute(task)
            with storing:
                if not ended.is_set():
                    keep(task, part)
            return part, seconds

        try:
            _round(queue, done, delayed(kept), n_jobs=self.workers, backend="threading")
        finally:
            # Threads outlive an interruption, and must not write once the folder is unlocked.
            ended.set()
            for _ in range(self.workers):
                storing.acquire()
            storing.release(self.workers)

    def _in_processes(self, queue: Queue, done: Done) -> None:
        """Compute the queue's tasks in worker processes.

        With one job joblib would stay in this process, so it gets two workers, used one at a time.
        """
        out: dict[int, Task] = {}
        ahead = 1 if self.workers == 1 else 2 * self.workers
        end_with_this_process(_stop_loky)
        try:
            with (
                children_allowed(),
                parallel_config(
                    "loky", inner_max_num_threads=1, initializer=follow, initargs=origin()
                ),
            ):
                workers = max(self.workers, 2)
                _round(
                    queue,
                    done,
                    delayed(_compute_in_process),
                    out,
                    n_jobs=workers,
                    pre_dispatch=ahead,
                    max_nbytes=None,
                )
        except TerminatedWorkerError:
            for task in out.values():
                queue.give_back(replace(task, supervised=True))

    @contextmanager
    def watched_processes(self) -> Iterator[LifoQueue[Process]]:
        """Give the idle processes for supervised tasks, each of which starts with its first call.

        They are kept until the outermost such context ends, so that several queues can share them.
        """
        if self._idle is not None:
            yield self._idle
            return
        with ExitStack() as stack:
            self._idle = idle = LifoQueue[Process]()
            try:
                for _ in range(self.workers):
                    idle.put(stack.enter_context(closing(Process())))
                yield idle
            finally:
                self._idle = None

    def _supervised(self, queue: Queue, done: Done) -> None:
        """Compute the tasks that may hang or crash, each in a process that a thread watches."""

        def watched(task: Task) -> tuple[Part, float]:
            process = idle.get()
            try:
                return _compute_in_process(task, Supervisor(task.job, process))
            finally:
                idle.put(process)

        with children_allowed(), self.watched_processes() as idle:
            while queue.waiting[True] and not queue.paused:
                _round(
                    queue,
                    done,
                    delayed(watched),
                    supervised=True,
                    n_jobs=self.workers,
                    backend="threading",
                )


def _compute_in_process(task: Task, runner: TaskRunner | None = None) -> tuple[Part, float]:
    """Compute a task in a worker process, which may not yet have imported what the fit needs."""
    if task.rehearses:
        first = replace(task, stop=task.end_after(task.start))
        part, seconds = compute(first, runner)
        if first.stop == task.stop and seconds > LONGEST_REHEARSAL_SECONDS:
            return part, seconds
    return compute(task, runner)


def _stop_loky() -> None:
    if executor := reusable_executor._executor:
        executor.shutdown(wait=True, kill_workers=True)


def _forget_loky() -> None:
    """Drop the executor that a forked process inherits, whose workers do not answer to it."""
    reusable_executor._executor = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loky)


def _round(
    queue: Queue,
    done: Done,
    call: Callable[[Task], Any],
    out: dict[int, Task] | None = None,
    supervised: bool = False,
    **options: Any,
) -> None:
    """Run tasks from the queue in one call of joblib.

    joblib has no back-pressure, so a round ends when too much work is under way. `out`, if given,
    is kept up to date with the tasks that are under way.
    """
    under_way = {} if out is None else out
    most = max(MOST_UNDER_WAY, 4 * queue.workers)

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
