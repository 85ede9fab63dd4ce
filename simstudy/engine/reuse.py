"""Stored estimates of the user's code are reused only after they have been checked."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from simstudy.engine.plan import Queue, Task
from simstudy.engine.scheduler import Scheduler
from simstudy.errors import SimstudyError, listed
from simstudy.store.estimates import Store
from simstudy.store.parts import NUMBERS, Part
from simstudy.study.jobs import Job, Source
from simstudy.user.inputs import digest_of


def drop_stale(scheduler: Scheduler, jobs: Mapping[str, Job], folder: Path) -> list[str]:
    """Forget estimates whose inputs have changed, or that cannot be made again. Returns remarks.

    Digests cannot see everything (an environment variable, a database), so one stored replication
    in each cell is recomputed. A difference in any cell condemns that estimator in all of them.
    """
    store, present = scheduler.store, cache(lambda name: digest_of(name, folder))
    stale: dict[str, str] = {}
    samples = []
    for job in jobs.values():
        for source in filter(job.user_code, job.sources):
            parts = _parts(store, job, source)
            inputs = [
                each for p in parts for each in p.sources[source.fingerprint]["inputs"].items()
            ]
            if changed := [name for name, digest in inputs if digest != present(name)]:
                stale.setdefault(source.name, f"{changed[0]} has changed")
            elif parts:
                at = _a_success(parts[0], source)
                alone = replace(job, sources=(source,))
                samples.append(Task(alone, at, at + 1, supervised=source.timeout is not None))

    def compare(task: Task, part: Part, seconds: float) -> None:
        (source,) = task.job.sources
        stored = _parts(store, task.job, source)[0]
        if not np.array_equal(
            _row(part, source, 0), _row(stored, source, part.start - stored.start), equal_nan=True
        ):
            stale.setdefault(source.name, "a stored replication came out differently")

    waiting = [task for task in samples if task.job.sources[0].name not in stale]
    scheduler.drain(Queue(waiting, scheduler.workers), compare)
    for job in jobs.values():
        if doomed := {each.fingerprint for each in job.sources if each.name in stale}:
            store.forget(job.key, doomed)
    return [f"Recomputed {name}: {why}." for name, why in stale.items()]


def check_unedited(store: Store, jobs: Mapping[str, Job]) -> None:
    """Refuse to mix estimates from before and after an edit that was made during the run."""
    seen = defaultdict(set)
    for job in jobs.values():
        for source in filter(job.user_code, job.sources):
            for part in _parts(store, job, source):
                for name, digest in part.sources[source.fingerprint]["inputs"].items():
                    seen[name].add(digest)
    if edited := [name for name, digests in seen.items() if len(digests) > 1]:
        raise SimstudyError(f"{listed(edited)} changed during the run; run the same command again")


def _parts(store: Store, job: Job, source: Source) -> list[Part]:
    found = [part for part in store.parts(job.key) if source.fingerprint in part.sources]
    return sorted(found, key=lambda part: part.start)


def _a_success(part: Part, source: Source) -> int:
    """A replication with an estimate, if it has one: a failure shows less, and may be a hang."""
    name = (source.fingerprint, "value", source.estimator.targets[0])
    return part.start + int(np.argmax(~np.isnan(part.read([name])[name])))


def _row(part: Part, source: Source, at: int) -> list[float]:
    fields = [name for name in NUMBERS if name != "df"]
    names = [(source.fingerprint, f, t) for t in source.estimator.targets for f in fields]
    arrays = part.read(names)
    return [arrays[name][at] if name in arrays else np.nan for name in names]
