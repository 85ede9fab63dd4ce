"""This module decides which stored estimates a study reuses. It changes nothing on disk."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from simstudy.config.jobs import Job, Source, Study
from simstudy.engine import spot_check
from simstudy.engine.basis import ImplicitInputs
from simstudy.engine.plan import Task, batch_at
from simstudy.engine.scheduler import Scheduler
from simstudy.errors import listed
from simstudy.store.index import Index
from simstudy.store.versions import Version, stretches, versions_in
from simstudy.user.inputs import SCRATCH, Kind, in_words, split

SPOT_CHECK = "stored replications came out differently, for a cause that simstudy cannot see"

# A message names one of these if it can, since other inputs mostly change because they did.
CAUSES = set(Kind) - {Kind.VALUE}


@dataclass
class Decision:
    """A decision names the stored version that each source of a study reads and adds to."""

    jobs: dict[str, Job]
    """These are the study's jobs, with the full name of a version as each source's fingerprint."""
    names: dict[tuple[str, str], str] = field(default_factory=dict)
    """This holds the versions' names, by the cell's key and the config's fingerprint."""
    inputs: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    """This holds the inputs that workers do not report, by the cell's key and the version."""
    retries: list[Task] = field(default_factory=list)
    """These tasks repeat stored replications that failed for a cause outside the data."""
    scratch: set[str] = field(default_factory=set)
    """These inputs are files that the user's code itself writes, as stored estimates show."""
    unrepeatable: dict[str, list[list[str]]] = field(default_factory=dict)
    """This holds, by version, the fields and columns that differ with each computation."""
    remarks: list[str] = field(default_factory=list)


@dataclass
class _VersionChoice:
    """A choice holds the stored versions that could serve one source in one cell, best first."""

    job: Job
    source: Source
    inputs: dict[str, str]
    candidates: list[Version]
    stored: set[str]
    """These are the labels of all the source's stored versions."""
    why: str = ""
    """This says why there is no candidate, if estimates of this name had been stored."""


def decide(
    study: Study,
    scheduler: Scheduler,
    last_run: Index | None,
    unrepeatable: Mapping[str, list[list[str]]],
) -> Decision:
    """Choose a version for every source.

    A stored version serves if every input that it records is unchanged, and if a sample of it
    comes out the same again. Where none does, a new one is begun beside the others.
    """
    counts: dict[str, int] = defaultdict(int)
    for cell in study.index.cells:
        counts[cell.key] = max(counts[cell.key], cell.replications)
    choices = _choices(study, scheduler, last_run)
    scratch = _scratch_files(choices)
    for each in choices:
        _drop_changed(each, study, scratch)
    checked = [each for each in choices if each.candidates and each.job.user_code(each.source)]
    outcome = spot_check.check(
        [(each.job, each.source, each.candidates) for each in checked],
        counts,
        scheduler,
        unrepeatable,
    )
    for each in checked:
        each.candidates = [v for v in each.candidates if outcome.allows(each.job, each.source, v)]
        each.why = "" if each.candidates else SPOT_CHECK
    decision = _choose_versions(choices, counts)
    for each in checked:
        study.code.used.update(name for v in each.candidates[:1] for name, _ in v.inputs())
    decision.scratch = {
        name for each in choices for v in each.candidates[:1] for name in scratch[v.label]
    }
    decision.unrepeatable = {**unrepeatable, **outcome.unrepeatable}
    decision.remarks = [*_recomputation_remarks(choices), *outcome.remarks]
    if retried := sum(task.stop - task.start for task in decision.retries):
        names = listed(dict.fromkeys(task.job.sources[0].name for task in decision.retries), 5)
        decision.remarks.append(
            f"Trying {retried:,} failed fit(s) of {names} again: the cause lay outside the data."
        )
    return decision


def _choices(study: Study, scheduler: Scheduler, last_run: Index | None) -> list[_VersionChoice]:
    """Return the stored versions of each source in each cell, with its present inputs."""
    cells = last_run.cells if last_run else []
    in_use = {(cell.key, each.source) for cell in cells for each in cell.series}
    superseded = _superseded(study, last_run) if last_run and last_run.config else {}
    basis, choices = ImplicitInputs(), []
    for job in study.jobs.values():
        stored = versions_in(scheduler.store, job.key)
        for source in job.sources:
            inputs = basis(job, source)
            for function in job.user_code(source):
                inputs |= study.code.values(function)
            own = sorted(
                stored[source.fingerprint],
                key=lambda v: ((v.key, v.source) not in in_use, -v.rows(), v.label),
            )
            why = "" if own else superseded.get((job.key, source.name), "")
            choices.append(
                _VersionChoice(job, source, inputs, own, {each.label for each in own}, why)
            )
    return choices


def _superseded(study: Study, last_run: Index) -> dict[tuple[str, str], str]:
    """Return why the last run's estimates no longer serve, by cell and estimator."""
    earlier = {(cell.scenario, cell.n): cell for cell in last_run.cells}
    index, causes = study.index, {}
    files = listed([each.name for each in study.code.data_files], 3)
    or_data = f", or the data in {files}" if files else ""
    for cell in (each for each in index.cells if (each.scenario, each.n) in earlier):
        old, sources = earlier[cell.scenario, cell.n], {each.source for each in cell.series}
        for series in old.series:
            fingerprint, _, label = series.source.partition("-")
            if not label:
                why = "an earlier release of simstudy made the stored estimates"
            elif last_run.seed != index.seed:
                why = "the seed has changed"
            elif old.key != cell.key:
                why = f"the model or its params have changed{or_data}"
            elif fingerprint not in sources:
                why = f"its entry in the config, or `level`, has changed{or_data}"
            else:
                continue
            causes[cell.key, series.estimator] = why
    return causes


def _scratch_files(choices: list[_VersionChoice]) -> dict[str, set[str]]:
    """Return the files that the user's code writes, by the label of a version.

    A file that the code wrote in any cell is an input in none.
    """
    found: dict[str, set[str]] = defaultdict(set)
    for version in (version for each in choices for version in each.candidates):
        found[version.label] |= {name for name, state in version.inputs() if state == SCRATCH}
    return found


def _drop_changed(choice: _VersionChoice, study: Study, scratch: Mapping[str, set[str]]) -> None:
    causes = [
        next(_changes(choice, version, study, scratch[version.label]), "")
        for version in choice.candidates
    ]
    choice.candidates = [v for v, cause in zip(choice.candidates, causes, strict=True) if not cause]
    if causes and not choice.candidates:
        choice.why = causes[0]


def _changes(
    choice: _VersionChoice, version: Version, study: Study, scratch: Collection[str]
) -> Iterator[str]:
    """Yield a description of each thing that has changed since a version was made."""
    recorded, functions = version.inputs(), choice.job.user_code(choice.source)
    present = dict(choice.inputs)
    if functions:
        names = {name for name, _ in recorded if split(name)[0] in set(Kind)}
        present = {**study.code.present(functions[-1], names), **present}
    for name, state in sorted(recorded, key=lambda each: (split(each[0])[0] not in CAUSES, each)):
        if present.get(name) in (state, SCRATCH) or name in scratch:
            continue
        kind, subject = split(name)
        owners = (each for each in functions if subject.startswith(f"{each.label}|"))
        if kind == Kind.VALUE and any(
            study.code.differs_with_each_loading(f, name) for f in owners
        ):
            continue
        yield f"{in_words(name)} has changed"
    if limit := choice.source.timeout:
        for record in version.records:
            if record.get("slowest", 0) > limit and limit < (record.get("timeout") or float("inf")):
                yield "a stored fit took longer than its `timeout` now allows"


def _choose_versions(choices: list[_VersionChoice], counts: Mapping[str, int]) -> Decision:
    """Return the decision: each source's best remaining version, or else a new one.

    New work joins the version that its estimator has in other cells, so that a spot check of any of
    them speaks for all.
    """
    new_label = os.urandom(4).hex()
    usual = {each.source.name: each.candidates[0].label for each in choices if each.candidates}
    decision, sources = Decision({}), defaultdict(list)
    for each in choices:
        job, label = each.job, usual.get(each.source.name, new_label)
        if each.candidates:
            label = each.candidates[0].label
        elif label in each.stored:
            label = new_label
        source = replace(each.source, fingerprint=f"{each.source.fingerprint}-{label}")
        sources[job.key].append(source)
        decision.names[job.key, each.source.fingerprint] = source.fingerprint
        decision.inputs[job.key, source.fingerprint] = each.inputs
        if each.candidates:
            alone = replace(job, sources=(source,))
            decision.retries += _retries(alone, each.candidates[0], counts[job.key])
    for job in {each.job.key: each.job for each in choices}.values():
        decision.jobs[job.key] = replace(job, sources=tuple(sources[job.key]))
    return decision


def _retries(job: Job, version: Version, count: int) -> list[Task]:
    """Return tasks for the stored replications whose failure was transient.

    A fit that timed out is tried again only if it now has longer.
    """
    (source,) = job.sources
    reasons = {
        reason
        for reason, limit in version.transient_failures().items()
        if limit is None or source.timeout is None or limit < source.timeout
    }
    ranges: list[tuple[int, int]] = []
    for start, stop in (
        stretches(version.failed_for(reasons, min(count, version.end()))) if reasons else ()
    ):
        if ranges and batch_at(job.cell, source.estimator, start)[0] < ranges[-1][1]:
            start = ranges.pop()[0]  # a batch is fitted whole, so once is enough
        ranges.append((start, stop))
    return [Task(job, *each, supervised=source.timeout is not None) for each in ranges]


def _recomputation_remarks(choices: list[_VersionChoice]) -> list[str]:
    """Return a line for each cause for which stored estimates are computed again."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for each in choices:
        if each.why:
            names[each.why][each.source.name] = None
    return [f"Recomputing {listed(own, 5)}: {why}." for why, own in names.items()]
