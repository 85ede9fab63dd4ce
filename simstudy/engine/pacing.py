"""This module cuts the missing replications into tasks of about a second each."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from threading import Lock

from simstudy.config.jobs import Source
from simstudy.core.batches import LEAST_GROWING, power_of_two
from simstudy.engine.plan import Task, block_at
from simstudy.store.parts import Part

TASK_SECONDS, LEAST_SECONDS = 1.0, 0.03
SERIES_SECONDS, SERIES_BYTES = 2e-4, 2**15  # enough to outweigh what a series costs in a file
USUAL_BYTES = 2**23  # estimates that are still in the processor's cache when they are stored
TASK_BYTES, ROUND_BYTES = 2**25, 2**28  # the most in one task, and in all that are under way
STEP_GROWTH = 8  # a call takes at most so many times the rows that have been timed
WORTH_DOUBLING = 0.8  # a task is doubled if that brings the time of a row below this share
# A call of the user's Python code is taken to last this long until it has been timed.
GUESSED_USER_SECONDS = 1e-3
# A built-in fit is taken to cost this much for each replication until it has been timed.
GUESSED_ROW_SECONDS = 1e-7
GUESSED_VALUE_SECONDS = 4e-9  # It is taken to cost this much more for each number in the data set.
# A task takes at most one in so many of a worker's remaining seconds, so that all end together.
LAST_TASKS = 6
TASKS_PER_WORKER = 4  # With fewer tasks than this for each worker, some workers may be left idle.
ALLOWED_OVERRUN = 1.5  # A task is cut short once it has taken this multiple of its expected time.
# No task is cut short before so many seconds, since shorter timings are mostly noise.
LEAST_TIME_LIMIT = 0.25
LONG_BATCH_SECONDS = 5.0  # The user is told of a batch of their function that takes longer.


def long_batch_remark(source: Source, part: Part) -> str:
    """Return advice if a batch of the user's function kept its work from being stored for long.

    Only the user can shorten it, since the size of a batch may change the numbers.
    """
    about = part.sources[source.fingerprint]
    is_batched = source.is_users_function and source.estimator.batches is not None
    if not is_batched or about["slowest"] < LONG_BATCH_SECONDS or part.rows <= LEAST_GROWING:
        return ""
    rows = max(power_of_two(int(TASK_SECONDS * part.rows / about["seconds"])), LEAST_GROWING)
    return (
        f"A batch of {source.name} took {about['slowest']:,.0f} s, and its work is stored only "
        f"after each batch. With `batched: {rows}`, an interruption would lose less."
    )


@dataclass
class Pace:
    """A pace records the seconds per replication, in the latest task and by the size of task."""

    latest: float = 0.0
    by_size: dict[int, float] = field(default_factory=dict)
    """The keys are the numbers of binary digits of the tasks' rows."""
    most_rows: int = 0

    def note(self, rows: int, seconds: float) -> None:
        self.latest = self.by_size[rows.bit_length()] = max(seconds / rows, 1e-9)
        self.most_rows = max(self.most_rows, rows)

    def amortised(self, rows: int, most: int) -> int:
        """Return `rows`, doubled for as long as that pays, or once more if that is untried.

        Drawing a block, or a search that moves all rows in step, may take as long for one row as
        for hundreds. Tasks of a second would then pay that for every row.
        """
        while 2 * rows <= most and (known := self.by_size.get(rows.bit_length())):
            if self.by_size.get(rows.bit_length() + 1, 0) > WORTH_DOUBLING * known:
                break
            rows *= 2
        return rows


class Queue:
    """The queue hands out tasks sized by the speed seen so far, and smaller as the end nears.

    joblib asks for tasks from its own threads, hence the lock.
    """

    def __init__(self, tasks: Iterable[Task], workers: int) -> None:
        self.workers, self.lock = workers, Lock()
        self.waiting: dict[bool, deque[Task]] = {False: deque(), True: deque()}
        self.pace: dict[tuple[str, ...], Pace] = {}
        self.pace_elsewhere: dict[tuple[tuple[str, ...], int], Pace] = {}
        """This holds the pace of the cell that was timed last, by the kind of task and n."""
        self.rows_left: dict[tuple[str, ...], int] = defaultdict(int)
        self.seconds_left = 0.0
        self.paused = False
        """A paused queue hands out nothing."""
        for task in tasks:
            self.waiting[task.supervised].append(task)
            self.rows_left[task.group] += task.stop - task.start
            self.seconds_left += (task.stop - task.start) * self.seconds_per_row(task)

    def seconds_per_row(self, task: Task) -> float:
        """Return the seconds per replication that were last seen, or else a guess."""
        if task.group in self.pace:
            return self.pace[task.group].latest
        if task.rowwise and task.has_user_code:
            return GUESSED_USER_SECONDS
        cell = task.job.cell
        return GUESSED_ROW_SECONDS + GUESSED_VALUE_SECONDS * cell.model.execution.size(
            cell.params, cell.n
        )

    def warm_ups(self, warmed_up: Collection[tuple[str, ...]]) -> list[Task]:
        """Take out a warm-up task for each kind not yet run: its first batch at the smallest n."""
        waiting = list(self.waiting[False])
        chosen: dict[tuple[str, ...], int] = {}
        for at in sorted(range(len(waiting)), key=lambda at: waiting[at].job.cell.n):
            if waiting[at].kind not in warmed_up:
                chosen.setdefault(waiting[at].kind, at)
        firsts = []
        for at in chosen.values():
            stop = waiting[at].end_after(waiting[at].start)
            firsts.append(replace(waiting[at], stop=stop, is_warm_up=True))
            waiting[at] = replace(waiting[at], start=stop)
        self.waiting[False] = deque(each for each in waiting if each.start < each.stop)
        return firsts

    def take(self, supervised: bool) -> Task | None:
        """Return the next task, cut to about a second, or None if there is none or a pause."""
        with self.lock:
            if self.paused or not (waiting := self.waiting[supervised]):
                return None
            task = waiting.popleft()
            share = self.seconds_left / (LAST_TASKS * self.workers)
            seconds = min(max(share, LEAST_SECONDS, SERIES_SECONDS * task.series), TASK_SECONDS)
            rows = self._rows(
                task, seconds, is_scarce=len(waiting) < TASKS_PER_WORKER * self.workers
            )
            first, last = block_at(task.job.cell, task.start + rows - 1)
            stop = task.end_after(last - 1 if rows >= last - first else task.start + rows - 1)
            if stop < task.stop:
                waiting.appendleft(replace(task, start=stop))
            if task.group in self.pace:
                seconds = max(seconds, rows * self.seconds_per_row(task))
            limit = max(ALLOWED_OVERRUN * seconds, LEAST_TIME_LIMIT)
            return replace(task, stop=stop, seconds=limit, step=self._step(task, limit))

    def _rows(self, task: Task, seconds: float, is_scarce: bool) -> int:
        """Return how many replications a task of about `seconds` should have.

        `is_scarce` says that there are too few tasks to keep the workers busy.
        """
        usual = max(USUAL_BYTES, SERIES_BYTES * task.series)
        room = min(usual, TASK_BYTES, ROUND_BYTES // (2 * self.workers)) // task.row_size
        rows, left = (
            min(int(seconds / self.seconds_per_row(task)), room),
            self.rows_left[task.group],
        )
        if (pace := self.pace.get(task.group)) is None:
            return max(
                min(rows, left // (TASKS_PER_WORKER * self.workers)) if is_scarce else rows, 1
            )
        rows, model = max(rows, 1), task.job.cell.model
        # The user's estimator is called for each row, so only a block's draw could be shared.
        if (
            task.batches
            and not model.execution.rowwise
            and (model.execution.user_code or not task.has_user_code)
        ):
            first, last = block_at(task.job.cell, task.start)
            return pace.amortised(rows, min(last - first, left // self.workers, room))
        return rows

    def _step(self, task: Task, seconds: float) -> int:
        """Return the least number of replications that one call of a fit should take.

        A built-in fit is quickest on many rows at once. Where its pace is unknown it gets one.
        """
        pace = self.pace.get(task.group) or self.pace_elsewhere.get((task.kind, task.job.cell.n))
        if pace is None or task.supervised or task.has_user_code:
            return 1
        return max(min(int(seconds / pace.latest), STEP_GROWTH * pace.most_rows), 1)

    def give_back(self, task: Task) -> None:
        """Put an unfinished task back at the front of the queue.

        It goes after earlier replications of its own sources, since a partial report stops at a
        gap.
        """
        with self.lock:
            waiting = self.waiting[task.supervised]
            earlier = (
                at
                for at, each in enumerate(waiting, 1)
                if each.group == task.group and each.start < task.start
            )
            waiting.insert(max(earlier, default=0), task)

    def finished(self, task: Task, stop: int, seconds: float) -> None:
        """Learn from a task that got as far as `stop`, and queue the rest of it again."""
        with self.lock:
            self.seconds_left -= self.rows_left[task.group] * self.seconds_per_row(task)
            self.rows_left[task.group] -= stop - task.start
            if not task.is_warm_up:
                pace = self.pace.setdefault(task.group, Pace())
                pace.note(stop - task.start, seconds)
                self.pace_elsewhere[task.kind, task.job.cell.n] = pace
            self.seconds_left += self.rows_left[task.group] * self.seconds_per_row(task)
        if stop < task.stop:
            self.give_back(replace(task, start=stop))
