"""A spot check computes a few stored replications again, to catch changes that no digest sees."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simstudy.config.jobs import Job, Source
from simstudy.engine.plan import Task, batch_at, batches_of
from simstudy.engine.scheduler import Scheduler
from simstudy.errors import listed
from simstudy.store.arrays import NUMBERS
from simstudy.store.estimates import Store
from simstudy.store.parts import Part
from simstudy.store.versions import Version, stretches, versions_in
from simstudy.user import isolation

USUAL_SHARE, LARGEST_SHARE = 0.01, 0.02  # of a cell's replications; of an estimator's seconds
FREE_SECONDS = 0.05  # what any estimator may spend, since no one notices it
REPEATS = 6  # a result that is only ever 0 or 1 may agree with itself a few times by chance
TOLERANCE = 1e-9  # another processor may change the last digits

FieldOfTarget = tuple[str, str]
"""A column is named by a field, such as "se", and a target."""

FieldArrays = dict[FieldOfTarget, np.ndarray]


@dataclass(eq=False)
class CheckedRange:
    """This is a range of one source's replications in one cell, with the versions to compare."""

    job: Job
    source: Source
    versions: Sequence[Version]
    start: int
    stop: int

    def read(self, version: Version) -> tuple[FieldArrays, np.ndarray]:
        """Return a version's numbers, and a mask of the replications that can be compared."""
        targets = self.source.estimator.targets
        stored = version.store.read(version.key, [(version.source, t) for t in targets], self.stop)
        numbers = {
            (name, target): np.broadcast_to(array, self.stop)[self.start :]
            for target, each in zip(targets, stored, strict=True)
            for name in NUMBERS
            if (array := getattr(each, name)) is not None and np.size(array)
        }
        return numbers, _comparable(version, self.stop)[self.start :]

    def differences(self, one: Version, other: Version) -> set[FieldOfTarget] | None:
        """Return the columns in which two versions differ, or None if they share no replication."""
        (ours, usable), (theirs, also_usable) = self.read(one), self.read(other)
        if not (both := usable & also_usable).any():
            return None
        blank = np.full(len(both), np.nan)
        return {
            column
            for column in ours.keys() | theirs.keys()
            if not np.allclose(
                ours.get(column, blank)[both], theirs.get(column, blank)[both], TOLERANCE, 0, True
            )
        }


@dataclass
class SpotCheckResult:
    """This says which stored versions no longer hold, and which columns never repeat."""

    outdated: set[tuple[str, str]] = field(default_factory=set)
    """Each pair has the label of a function and that of a version which it no longer gives.

    A difference in one cell rules out every estimate that the function had a part in, since the
    others may differ in replications that were not seen.
    """
    unrepeatable: dict[str, list[list[str]]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def allows(self, job: Job, source: Source, version: Version) -> bool:
        return all((f.label, version.label) not in self.outdated for f in job.user_code(source))


def check(
    stored: Iterable[tuple[Job, Source, Sequence[Version]]],
    counts: Mapping[str, int],
    scheduler: Scheduler,
    unrepeatable: Mapping[str, list[list[str]]],
) -> SpotCheckResult:
    """Compare each source's versions, the likeliest first, with a sample that is computed now.

    Columns that differ even between two computations are ignored. `unrepeatable` has those that
    earlier runs found, by version.
    """
    stored = list(stored)
    noisy: dict[str, set[FieldOfTarget]] = defaultdict(set)
    for _, source, versions in stored:
        noisy[source.name] |= {(a, b) for a, b in unrepeatable.get(versions[0].source, ())}
    known = {name for name, columns in noisy.items() if columns}
    samples = _samples(stored, counts)
    fresh = _recompute(samples, scheduler)
    differing = {
        each: {v.label: each.differences(v, fresh[each]) for v in each.versions} for each in samples
    }
    for attempt in range(REPEATS):
        if not (unexplained := _unexplained(differing, noisy)):
            break
        if attempt == 0:
            isolation.replace_workers()  # what a module draws as it loads differs only so
        for each, again in _recompute(unexplained, scheduler).items():
            noisy[each.source.name] |= each.differences(fresh[each], again) or set()
    outcome = SpotCheckResult()
    for each, by_label in differing.items():
        for label, columns in by_label.items():
            if columns and columns - noisy[each.source.name]:
                outcome.outdated |= {(f.label, label) for f in each.job.user_code(each.source)}
    for _, source, versions in stored:
        if noisy[source.name]:
            outcome.unrepeatable[versions[0].source] = sorted(map(list, noisy[source.name]))
    if new := [name for name, columns in noisy.items() if columns and name not in known]:
        targets = sorted({target for name in new for _, target in noisy[name]})
        outcome.remarks.append(
            f"The same data gave {listed(new, 5)} other results for {listed(targets, 5)}, as when "
            "code times itself or seeds its own generator. The stored estimates are kept, but "
            "another run would not give them again; for random numbers, take `rng`."
        )
    return outcome


def _unexplained(
    differing: Mapping[CheckedRange, Mapping[str, set[FieldOfTarget] | None]],
    noisy: Mapping[str, set[FieldOfTarget]],
) -> list[CheckedRange]:
    """Return samples that agree with no version, as few as show each column that differs."""
    covered = {name: set(columns) for name, columns in noisy.items()}
    unexplained = []
    for each, by_label in differing.items():
        compared = [columns for columns in by_label.values() if columns is not None]
        if compared and all(columns - covered[each.source.name] for columns in compared):
            covered[each.source.name].update(*compared)
            unexplained.append(each)
    return unexplained


def _comparable(version: Version, count: int) -> np.ndarray:
    """Return a mask of the stored replications, without those whose failure was transient.

    Such a failure says nothing of the code, and may be a hang.
    """
    return version.stored(count) & ~version.failed_for(set(version.transient_failures()), count)


def _samples(
    stored: Sequence[tuple[Job, Source, Sequence[Version]]], counts: Mapping[str, int]
) -> list[CheckedRange]:
    """Return the first replications of each cell, as many as each estimator has time for."""
    allowance: dict[str, float] = defaultdict(float)
    costs = {}
    for job, source, versions in stored:
        rows, pace = min(versions[0].rows(), counts[job.key]), versions[0].seconds_per_row()
        allowance[source.name] += LARGEST_SHARE * rows * pace
        if found := stretches(_comparable(versions[0], min(counts[job.key], versions[0].end()))):
            start, stop = found[0]
            stop = min(stop, start + max(int(USUAL_SHARE * rows), 1))
            first = batch_at(job.cell, source.estimator, start)[0]
            last = batch_at(job.cell, source.estimator, stop - 1)[1]
            sample = CheckedRange(job, source, versions, start, min(last, found[0][1]))
            costs[sample] = (last - first) * pace
    samples = []
    spent: dict[str, float] = defaultdict(float)
    for each in sorted(costs, key=costs.__getitem__):
        spent[each.source.name] += costs[each]
        if spent[each.source.name] <= max(allowance[each.source.name], FREE_SECONDS):
            samples.append(each)
    return samples


def _recompute(
    samples: Sequence[CheckedRange], scheduler: Scheduler
) -> dict[CheckedRange, Version]:
    """Compute each sample again, and return it as a version in memory.

    Sources with the same sample share a task, and so its data.
    """
    together = defaultdict(list)
    for each in samples:
        kind = batches_of(each.job.cell, each.source.estimator), each.source.timeout is not None
        together[each.job.key, each.start, each.stop, *kind].append(each)
    tasks = [
        Task(
            replace(own[0].job, sources=tuple(s.source for s in own)), start, stop, supervised=timed
        )
        for (_, start, stop, _, timed), own in together.items()
    ]
    memory = Store(None)

    def keep(task: Task, part: Part) -> None:
        memory.add(task.job.key, part)

    scheduler.compute(tasks, keep, shows_progress=False)
    return {each: versions_in(memory, each.job.key)[each.source.fingerprint][0] for each in samples}
