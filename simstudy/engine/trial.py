"""This module times a few replications of a few cells, and estimates the pace of all from them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.config.jobs import Job
from simstudy.engine.pacing import USUAL_BYTES, Queue
from simstudy.engine.plan import Task, bytes_per_row
from simstudy.engine.scheduler import Scheduler
from simstudy.store.parts import Part

CELLS, LEAST_CELLS = 12, 3  # that are timed in all; and of each kind, if it has as many
FITTING_SECONDS, LONGEST_TRIAL = 3.0, 0.4  # for all the cells; for one
DEADLINE = 7.0  # seconds, by which the last trial should have ended
LARGEST_SHARE = 1 / 8  # of a cell's replications
GROWTH = 16  # of the rows, from one trial of a cell to the next
GRACE_SECONDS = 2  # The repeat of a first trial may end so many seconds after the deadline.
# A trial that is this many times slower than the one before has probably included warming up.
WARM_UP_SLOWDOWN = 4
# One iterative fit may take ten times as long as the next, so a pace should rest on this many.
STEADY_ROWS = 16


@dataclass
class Timing:
    """A timing records the latest trial run of one task."""

    task: Task
    rows: int = 0
    seconds: float = 0.0
    """These are the seconds that those `rows` took."""
    is_warm: bool = False
    """This is False after a trial that may have included importing and compiling."""

    @property
    def pace(self) -> float:
        return max(self.seconds / self.rows, 1e-10)

    def note(self, rows: int, seconds: float) -> None:
        # A longer trial may be the first to reach code that has yet to be imported or compiled.
        self.is_warm = self.rows > 0 and seconds / rows < WARM_UP_SLOWDOWN * self.pace
        self.rows, self.seconds = rows, seconds

    def next_trial(self, seconds: float) -> Task | None:
        """Return a longer trial of the task, or None once a trial takes about `seconds`."""
        task = self.task
        most = min(LARGEST_SHARE * (task.stop - task.start), USUAL_BYTES / bytes_per_row(task.job))
        rows = int(min(GROWTH * self.rows, seconds / self.pace, most)) if self.rows else 1
        if self.is_warm and rows < 2 * self.rows:
            return None
        rows = max(rows, self.rows)
        step = 1 if task.has_user_code else rows
        stop = task.end_after(task.start + rows - 1)
        return replace(task, stop=stop, step=step, rehearses=True)


class _UncutQueue(Queue):
    """This queue hands out each task as it is, without cutting it."""

    def warm_ups(self, warmed_up: Iterable[tuple[str, ...]]) -> list[Task]:
        firsts = {each.kind: each for each in self.waiting[False] if each.kind not in warmed_up}
        for each in firsts.values():
            self.waiting[False].remove(each)
        return list(firsts.values())

    def take(self, supervised: bool) -> Task | None:
        with self.lock:
            return self.waiting[supervised].popleft() if self.waiting[supervised] else None


def _size(task: Task) -> int:
    cell = task.job.cell
    return cell.model.execution.size(cell.params, cell.n)


class TimingTrial:
    """A timing trial runs parts of some of a study's tasks, to predict the time of all.

    `prepare` does what a run does before a cell's fits.

    Each kind of task is timed at its smallest data sets first, and then at a spread of others, as
    far as the time allows.
    """

    def __init__(
        self, tasks: Iterable[Task], scheduler: Scheduler, prepare: Callable[[Job], None]
    ) -> None:
        self.scheduler, self.prepare, self.began = scheduler, prepare, time.perf_counter()
        self.timings: dict[tuple[str, ...], list[Timing]] = defaultdict(list)
        self.preparing: dict[tuple[str, ...], list[float]] = defaultdict(list)
        kinds: dict[tuple[str, ...], list[Task]] = defaultdict(list)
        for task in sorted({each.group: each for each in tasks}.values(), key=_size):
            kinds[task.kind].append(task)
        cells = max(CELLS // max(len(kinds), 1), LEAST_CELLS)
        others = [
            own[at]
            for own in kinds.values()
            for at in np.unique(np.linspace(0, len(own) - 1, cells).round().astype(int))[1:]
        ]
        count = max(len(kinds) + len(others), 1)
        self.seconds = min(FITTING_SECONDS / count, LONGEST_TRIAL)
        with scheduler.watched_processes():
            self._time([own[0] for own in kinds.values()])
            self._time(self._affordable(sorted(others, key=_size)))
            self._time_more_rows()

    @property
    def time_left(self) -> float:
        return DEADLINE - (time.perf_counter() - self.began)

    def pace(self, task: Task) -> float:
        """Return the predicted seconds for each replication of a task.

        They are interpolated by the size of a data set, and are proportional to that size beyond
        the largest that was timed.
        """
        by_size = defaultdict(list)
        for each in self.timings[task.kind]:
            by_size[_size(each.task)].append(each.pace)
        sizes, size = sorted(by_size), _size(task)
        paces = [sum(by_size[each]) / len(by_size[each]) for each in sizes]
        if size >= sizes[-1]:
            return paces[-1] * size / sizes[-1]
        return float(np.exp(np.interp(np.log(size), np.log(sizes), np.log(paces))))

    def preparation(self, task: Task) -> float:
        """Return the seconds that come before a task's fits. The first cell's include compiling."""
        first, *later = self.preparing[task.kind]
        return sum(later) / len(later) if later else first

    def _affordable(self, tasks: Iterable[Task]) -> list[Task]:
        """Return the first of the tasks, as far as two trials of each should end in time."""
        chosen, left = [], self.time_left - FITTING_SECONDS
        for task in tasks:
            rows = task.end_after(task.start) - task.start
            if (left := left - 2 * rows * self.pace(task) - self.preparing[task.kind][0] / 2) > 0:
                chosen.append(task)
        return chosen

    def _time_more_rows(self) -> None:
        """Spend the time that is left on further replications of the fits that had only a few."""
        few = {
            each.task.group: each
            for timings in self.timings.values()
            for each in timings
            if each.task.rowwise and each.is_warm and each.rows < STEADY_ROWS
        }
        share = min(self.scheduler.workers / max(len(few), 1), 1)
        seconds = share * min(self.time_left - GRACE_SECONDS, FITTING_SECONDS)
        trials = []
        for each in few.values():
            task = each.task
            rows = min(STEADY_ROWS, (task.stop - task.start) // 2)
            if each.rows < rows and each.pace < seconds:
                start, stop = task.start + each.rows, task.start + rows
                trials.append(replace(task, start=start, stop=stop, seconds=seconds - each.pace))

        def add(task: Task, part: Part, seconds: float) -> None:
            few[task.group].rows += part.rows
            few[task.group].seconds += seconds

        self.scheduler.drain(_UncutQueue(trials, self.scheduler.workers), lambda *_: None, add)

    def _time(self, tasks: Sequence[Task]) -> None:
        """Time ever longer parts of some tasks, until each is long enough or time is up."""
        timings = {}
        for task in tasks:
            if self.timings[task.kind] and self.time_left < FITTING_SECONDS:
                continue
            began = time.perf_counter()
            self.prepare(task.job)
            self.preparing[task.kind].append(time.perf_counter() - began)
            timings[task.group] = Timing(task)

        def note(task: Task, part: Part, seconds: float) -> None:
            timings[task.group].note(part.rows, seconds)

        going = list(timings.values())
        while trials := list(filter(None, (each.next_trial(self.seconds) for each in going))):
            self.scheduler.drain(_UncutQueue(trials, self.scheduler.workers), lambda *_: None, note)
            # A first trial says so little that it is repeated even if that ends a little late.
            going = [
                e for e in going if e.seconds < self.time_left + (0 if e.is_warm else GRACE_SECONDS)
            ]
        for each in timings.values():
            self.timings[each.task.kind].append(each)
