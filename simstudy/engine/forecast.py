"""What a study will take: memory and disk from its sizes, and time from a short trial."""

import shutil
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

from simstudy.engine.pacing import Queue
from simstudy.engine.plan import Task, block_at, bytes_per_row
from simstudy.engine.scheduler import Scheduler
from simstudy.errors import InputError
from simstudy.store.parts import Part
from simstudy.study.jobs import Job

COPIES_OF_A_BLOCK = 3  # the data, and what an estimator derives from them
ANALYSIS_BYTES = 100  # for each replication of the series at hand, and of its reference
ANALYSIS_SECONDS, SERIES_SECONDS = 6e-8, 6e-4  # for each stored number; for each series


@dataclass(frozen=True)
class Forecast:
    cells: int
    fits: int
    missing_fits: int
    disk: int
    memory: int
    seconds: float = 0.0
    remarks: tuple[str, ...] = ()
    """What the run would compute again, and why."""

    def __str__(self) -> str:
        fits = f"{self.fits:,}"
        if self.missing_fits < self.fits:
            fits += f", of which {self.fits - self.missing_fits:,} are stored"
        lines = [
            f"cells   {self.cells:,}",
            f"fits    {fits}",
            f"time    about {_duration(self.seconds)}, without figures",
            f"disk    {size_in_words(self.disk)}",
            f"memory  about {size_in_words(self.memory)}",
        ]
        return "\n".join([*lines, *self.remarks])


def size_in_words(count: float) -> str:
    unit, name = next(
        u
        for u in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
        if count >= u[0] or u[0] == 1e3
    )
    return f"{count / unit:,.1f} {name}"


def _duration(seconds: float) -> str:
    units = ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "s"))
    unit, name = next((each for each in units if seconds >= 2 * each[0]), units[-1])
    return f"{max(seconds / unit, 1):,.0f} {name}"


def _values(job: Job) -> int:
    return job.cell.model.size(job.cell.params, job.cell.n)


def sizes(
    scheduler: Scheduler, jobs: Mapping[str, Job], wanted: Mapping[str, int], tasks: list[Task]
) -> Forecast:
    """`tasks` is the work that remains for the `wanted` replications of each job."""
    disk = sum(task.size + 4096 for task in tasks)
    block = max(8 * max(_values(jobs[key]), 2**18) for key in wanted)
    drawing = 0 if scheduler.cluster else COPIES_OF_A_BLOCK * block * scheduler.workers
    analysing = ANALYSIS_BYTES * max(wanted.values()) * min(scheduler.workers, len(wanted))
    return Forecast(
        cells=len(wanted),
        fits=sum(count * len(jobs[key].sources) for key, count in wanted.items()),
        missing_fits=sum((task.stop - task.start) * len(task.job.sources) for task in tasks),
        disk=disk,
        memory=2**28 + max(drawing, analysing) + (0 if scheduler.store.root else disk),
    )


def check_room(forecast: Forecast, out: Path | None) -> None:
    if out is not None:
        nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
        if forecast.disk > (free := shutil.disk_usage(nearest).free):
            raise InputError(
                f"this study needs {size_in_words(forecast.disk)} of disk, and {out} has "
                f"{size_in_words(free)} free; lower `replications`, or choose another --out"
            )
    if forecast.memory > (memory := psutil.virtual_memory().total):
        advice = "" if out else "; or give `out`, to keep the estimates on disk"
        raise InputError(
            f"this study needs about {size_in_words(forecast.memory)} of memory, and this machine "
            f"has {size_in_words(memory)}; lower the largest n, `replications` or --jobs{advice}"
        )


def timed(
    forecast: Forecast,
    scheduler: Scheduler,
    jobs: Mapping[str, Job],
    wanted: Mapping[str, int],
    remaining: list[Task],
) -> Forecast:
    """Times up to three cells of each kind, and interpolates by the size of a data set."""
    kinds = defaultdict(list)
    for task in remaining:
        kinds[task.job.cell.model.name, *(each.name for each in task.job.sources)].append(task)
    trials = {}
    for tasks in kinds.values():
        tasks.sort(key=lambda task: task.job.cell.n)
        for task in (tasks[0], tasks[len(tasks) // 2], tasks[-1]):
            stop = min(task.stop, block_at(task.job.cell, task.start + 2**14)[1])
            trials[task.group] = replace(task, stop=stop)
    paces: dict[tuple[str, ...], float] = {}

    def note(task: Task, part: Part, seconds: float) -> None:
        pace = seconds / (part.stop - part.start)
        paces[task.group] = min(paces.get(task.group, pace), pace)

    scheduler.drain(Trial(trials.values(), scheduler.workers), lambda task, part: None, note)
    seconds = 0.0
    for tasks in kinds.values():
        known = np.log([(t.job.cell.n, paces[t.group] + 1e-12) for t in tasks if t.group in paces])
        for task in tasks:
            pace = np.exp(np.interp(np.log(task.job.cell.n), *known.T))
            seconds += float(pace) * (task.stop - task.start) / scheduler.workers
    for key, count in wanted.items():
        series = sum(len(each.estimator.targets) for each in jobs[key].sources)
        numbers = count * bytes_per_row(jobs[key]) / 8
        seconds += series * SERIES_SECONDS + numbers * ANALYSIS_SECONDS / scheduler.workers
    return replace(forecast, seconds=seconds + 1)


class Trial(Queue):
    """Hands out each task once, for a fifth of a second."""

    def take(self, supervised: bool) -> Task | None:
        with self.lock:
            waiting = self.waiting[supervised]
            return replace(waiting.popleft(), seconds=0.2) if waiting else None
