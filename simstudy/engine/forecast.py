"""This module forecasts a study's memory and disk from its sizes, and its time from a trial."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from joblib import cpu_count

from simstudy.config.jobs import Job
from simstudy.core.model import Cell
from simstudy.engine.machine import memory_limit
from simstudy.engine.pacing import LEAST_SECONDS, ROUND_BYTES, TASK_BYTES, TASK_SECONDS
from simstudy.engine.plan import BLOCK_VALUES, Task, series_count
from simstudy.engine.scheduler import Scheduler
from simstudy.engine.trial import TimingTrial
from simstudy.errors import InputError
from simstudy.store.estimates import KEPT_IN_MEMORY, SMALL_PART

# These were measured on the machine of docs/performance.md.
PROCESS_BYTES, WORKER_BYTES = 250e6, 120e6  # with the libraries loaded; for the user's code
COPIES_OF_A_BLOCK = 3  # the data, and what an estimator derives from them
ANALYSIS_BYTES, MOST_ANALYSIS_BYTES = 30, 170e6  # for each estimate in a cell; for any cell
SERIES_BYTES = 15_000  # in memory, for its rows of the tables
SERIES_DISK = 4_000  # for its rows of the summary, the tables and the index
FILE_DISK, FILE_SERIES_DISK = 1_500, 450  # for what a file says of itself; and of each series in it
SHORT_FILES = 30  # are written as a run ends, since its tasks then shorten
START_SECONDS, WORKER_SECONDS = 1.1, 1.5  # for importing the libraries; in worker processes
BYTE_SECONDS = 1e-9  # for storing each
SERIES_SECONDS, ESTIMATE_SECONDS = 2.5e-3, 1.2e-8  # for analysing each
# The analysis sorts up to so many estimates of a series, which takes this much longer for each.
MOST_SORTED, SORTED_SECONDS = 2**19, 5e-8


@dataclass(frozen=True)
class Forecast:
    """A forecast says what a run would take. `disk` and `memory` are in bytes."""

    cells: int
    fits: int
    missing_fits: int
    disk: int
    memory: int
    seconds: float = 0.0
    fixed_seconds: float = 0.0
    """This is the part of `seconds` that does not grow with the replications."""
    remarks: tuple[str, ...] = ()
    """The remarks say what the run would compute again, and why."""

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
    """Return a number of bytes as, for example, "2.5 MB"."""
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if count >= unit:
            return f"{count / unit:,.1f} {name}"
    return f"{count / 1e3:,.1f} kB"


def _duration(seconds: float) -> str:
    """Return a time in the largest unit of which it has at least two."""
    for unit, name in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:,.0f} {name}"
    return f"{max(seconds, 1):,.0f} s"


def sizes(
    scheduler: Scheduler, jobs: Mapping[str, Job], wanted: Mapping[str, int], tasks: list[Task]
) -> Forecast:
    """Return the forecast of a study's fits, disk and memory, without its time.

    `tasks` is the work that remains for the `wanted` replications of each job.
    """
    series, estimates = sum(series_count(jobs[key]) for key in wanted), sum(t.size for t in tasks)
    if scheduler.store.root:
        kept = min(sum(t.size for t in tasks if t.size <= SMALL_PART), KEPT_IN_MEMORY)
    else:
        kept = estimates
    largest = max(count * series_count(jobs[key]) for key, count in wanted.items())
    analysing = min(ANALYSIS_BYTES * largest, MOST_ANALYSIS_BYTES)
    analysing *= min(scheduler.workers, len(wanted))
    held = PROCESS_BYTES + kept + SERIES_BYTES * series
    return Forecast(
        cells=len(wanted),
        fits=sum(count * len(jobs[key].sources) for key, count in wanted.items()),
        missing_fits=sum((task.stop - task.start) * len(task.job.sources) for task in tasks),
        disk=estimates + sum(map(_file_bytes, tasks)) + SERIES_DISK * series,
        memory=int(held + max(_simulating_bytes(scheduler, tasks), analysing)),
    )


def _file_bytes(task: Task) -> int:
    """Return the bytes that a file of the task takes beyond its estimates."""
    return FILE_DISK + FILE_SERIES_DISK * task.series


def _simulating_bytes(scheduler: Scheduler, tasks: list[Task]) -> float:
    """Return the bytes that local workers hold, with the estimates on their way to the store."""
    on_the_way = min(sum(task.size for task in tasks), TASK_BYTES * scheduler.workers, ROUND_BYTES)
    if scheduler.cluster or not tasks:
        return on_the_way
    for_each = COPIES_OF_A_BLOCK * 8.0 * max(_block_values(task.job.cell) for task in tasks)
    if any(task.has_user_code for task in tasks):
        for_each += WORKER_BYTES
    return on_the_way + for_each * scheduler.workers


def _block_values(cell: Cell) -> int:
    """Return about how many numbers a block of the cell's data holds."""
    execution = cell.model.execution
    return max(execution.size(cell.params, cell.n), execution.block_factor * BLOCK_VALUES)


def check_room(forecast: Forecast, out: Path | None) -> None:
    """Raise `InputError` if the disk that holds `out`, or the memory, is too small."""
    if out is not None:
        nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
        if forecast.disk > (free := shutil.disk_usage(nearest).free):
            raise InputError(
                f"this study needs {size_in_words(forecast.disk)} of disk, and {out} has "
                f"{size_in_words(free)} free; lower `replications`, or choose another --out"
            )
    if forecast.memory > (memory := memory_limit()):
        advice = "" if out else "; or give `out`, to keep the estimates on disk"
        raise InputError(
            f"this study needs about {size_in_words(forecast.memory)} of memory, and this machine "
            f"or container has {size_in_words(memory)}; lower the largest n, `replications` or "
            f"--jobs{advice}"
        )


def timed(
    forecast: Forecast,
    trial: TimingTrial,
    jobs: Mapping[str, Job],
    wanted: Mapping[str, int],
    remaining: list[Task],
) -> Forecast:
    """Return the forecast with its time, from a trial of the `remaining` tasks."""
    cores = min(trial.scheduler.workers, cpu_count())
    paces = [trial.pace(task) for task in remaining]
    fitting = sum(pace * (t.stop - t.start) for pace, t in zip(paces, remaining, strict=True))
    lengths = [count for key, count in wanted.items() for _ in range(series_count(jobs[key]))]
    storing = BYTE_SECONDS * sum(task.size for task in remaining)
    growing = max([fitting / cores, *paces]) + (storing + ESTIMATE_SECONDS * sum(lengths)) / cores
    growing += SORTED_SECONDS * sum(min(each, MOST_SORTED) for each in lengths)
    fixed = START_SECONDS + SERIES_SECONDS * len(lengths)
    fixed += sum(map(trial.preparation, remaining))
    if any(task.has_user_code for task in remaining):
        fixed += WORKER_SECONDS
    files = int(fitting / TASK_SECONDS + min(fitting / LEAST_SECONDS, SHORT_FILES))
    disk = forecast.disk + files * max(map(_file_bytes, remaining), default=0)
    return replace(forecast, seconds=fixed + growing, fixed_seconds=fixed, disk=disk)
