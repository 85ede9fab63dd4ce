"""This module simulates a run, deciding what to reuse and how many replications each cell gets."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock

from simstudy.analysis.precision import first_look, next_look
from simstudy.api import last_run, tidying
from simstudy.api.auditing import Auditor
from simstudy.api.likelihood_curves import add_likelihoods
from simstudy.config.figures import figure_entries
from simstudy.config.jobs import Job, Study
from simstudy.engine import cluster, forecast, reuse
from simstudy.engine.admission import Admission
from simstudy.engine.pacing import long_batch_remark
from simstudy.engine.plan import Task, missing
from simstudy.engine.scheduler import Progress, Scheduler
from simstudy.engine.trial import TimingTrial
from simstudy.errors import InputError
from simstudy.store.estimates import Store
from simstudy.store.folder import Folder, LastRun
from simstudy.store.index import gives
from simstudy.store.parts import Part


class Run:
    """A run simulates one study, and reuses what its folder already holds.

    Call `decide` if there is a folder, and then `complete`, while the folder is locked.

    Nothing on disk changes until the first new estimates have arrived, or the run is complete.
    `remarks` is for the user, and `notify` is given each of them that should not wait.
    """

    def __init__(
        self,
        study: Study,
        folder: Folder | None,
        jobs: int | None = None,
        address: str | None = None,
        patience: float = 0,
        progress: Progress | None = None,
        *,
        config: Path | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        if jobs is not None and (isinstance(jobs, float) or (jobs < 1 and jobs != -1)):
            raise InputError(f"jobs is {jobs}; it must be a whole number, at least 1")
        self.study, self.folder, self.config, self.notify = study, folder, config, notify
        self.cells = study.index.cells
        self.store = folder.store() if folder else Store(None)
        where = None
        if address:
            where = cluster.Cluster(address, patience, cluster.with_files(study.code))
        admission = Admission(study.code, remote=where is not None)
        workers = None if jobs == -1 else jobs
        self.scheduler = Scheduler(self.store, admission, workers, progress, where)
        self.decision = reuse.Decision(dict(study.jobs))
        self.auditor = Auditor(study.name)
        self.fresh = self.begun = False
        self._keeping = Lock()
        self._advised: set[str] = set()
        """The user has been told that the batches of these estimators take long."""
        self.computed = 0
        """This counts the fits made, one for each estimator in each replication."""
        self.remarks: list[str] = []
        self.counts = {
            at: first_look(study.index, cell) if study.index.precision else cell.replications
            for at, cell in enumerate(self.cells)
        }

    def connected(self) -> AbstractContextManager[None]:
        return self.scheduler.cluster.connected() if self.scheduler.cluster else nullcontext()

    def wanted(self, counts: dict[int, int]) -> dict[str, int]:
        """Return the replications by key. Scenarios with the same data share a key."""
        return {self.cells[at].key: counts[at] for at in sorted(counts, key=counts.__getitem__)}

    def missing(self, counts: dict[int, int]) -> list[Task]:
        return missing(self.decision.jobs, self.wanted(counts), self.store)

    def decide(self, fresh: bool) -> None:
        """Choose the stored estimates to reuse; with `fresh`, none. The index then names them."""
        assert self.folder
        self.fresh, earlier = fresh, self.folder.last_index()
        last = LastRun() if fresh else self.folder.read_last_run()
        self.auditor.outcomes = last.audits
        self.decision = reuse.decide(
            self.study,
            replace(self.scheduler, store=Store(None)) if fresh else self.scheduler,
            None if fresh else earlier,
            last.unrepeatable,
        )
        self.scheduler.admission.scratch |= self.decision.scratch
        for cell in self.cells:
            for record in (cell, *cell.series):
                for name, fingerprint in vars(record).items():
                    if name.endswith("source") and fingerprint:
                        setattr(record, name, self.decision.names[cell.key, fingerprint])

    def check_room(self) -> forecast.Forecast:
        tasks = self.missing(self.counts) + self.decision.retries
        sizes = forecast.sizes(self.scheduler, self.decision.jobs, self.wanted(self.counts), tasks)
        forecast.check_room(sizes, self.folder.path if self.folder else None)
        return sizes

    def audit(self) -> None:
        """Try the fitters against the truth. Raises `InputError` if one would mislead."""
        self.auditor.audit(self.cells, self.decision.jobs, self.store)

    def forecast(self) -> forecast.Forecast:
        """Forecast the run. With `precision`, it assumes that every cell reaches the cap."""
        self.counts = {at: cell.replications for at, cell in enumerate(self.cells)}
        sizes = replace(self.check_room(), remarks=tuple(self.decision.remarks))
        tasks = self.missing(self.counts) + self.decision.retries
        jobs, wanted = self.decision.jobs, self.wanted(self.counts)

        def audit(job: Job) -> None:
            self.auditor.audit([c for c in self.cells if c.key == job.key], jobs, self.store)

        return forecast.timed(sizes, TimingTrial(tasks, self.scheduler, audit), jobs, wanted, tasks)

    def complete(self) -> None:
        """Compute and store what is missing, until each cell has its count or its `precision`."""
        self.audit()
        self._say(self.decision.remarks)
        self.scheduler.compute(self.decision.retries, self._keep_retried)
        going = dict(self.counts)
        while going:
            self.scheduler.compute(self.missing(going), self._keep)
            self._note_what_was_given()
            going = self._next_looks(going) if self.study.index.precision else {}
            if going:
                self.counts |= going
                self.check_room()
        for at, count in self.counts.items():
            self.cells[at].replications = count
        wanted, jobs = self.wanted(self.counts), self.decision.jobs
        fits = sum(count * len(jobs[key].sources) for key, count in wanted.items())
        self._add_likelihoods()
        self._begin()
        self._record()
        if (reused := fits - self.computed) > 0:
            self.remarks.append(f"Reused {reused:,} of {fits:,} fits from earlier runs.")

    def tidy(self, prune: bool) -> None:
        """Remove the stored estimates that this run did not use, or say if they are many."""
        if self.folder:
            step = tidying.prune if prune else tidying.unused_remark
            self.remarks += step(self.store, self.decision.jobs)

    def _add_likelihoods(self) -> None:
        kinds = {each["kind"] for each in figure_entries(self.study.index.figures)}
        if kinds & {"likelihood", "all"}:
            self.remarks += add_likelihoods(self.study)

    def _say(self, remarks: Iterable[str]) -> None:
        for each in remarks:
            self.remarks.append(each)
            if self.notify:
                self.notify(each)

    def _begin(self) -> None:
        """Make the first change to the folder. By now every check has passed, the workers' too."""
        if self.begun or self.folder is None:
            return
        self.begun = True
        self._record()
        if self.fresh:
            self._say(tidying.discard(self.store, self.decision.jobs))
        if damaged := list(self.store.sweep()):
            self._say([f"Recomputing {len(damaged)} damaged file(s), such as {damaged[0]}."])

    def _record(self) -> None:
        if self.folder:
            self.study.index.config_folder = self.folder.relative(self.study.code.site.folder)
            self.folder.write_index(self.study.index)
            run = last_run.described(self.folder, self.config, self.study.code)
            run.unrepeatable, run.audits = self.decision.unrepeatable, self.auditor.outcomes
            self.folder.write_last_run(run)

    def _keep(self, task: Task, part: Part) -> None:
        """Store a task's estimates, with the inputs that they depend on."""
        with self._keeping:
            self.computed += part.rows * len(part.sources)
            self._begin()
        for source in task.job.sources if self.folder else ():
            about = part.sources[source.fingerprint]
            inputs = self.decision.inputs[task.job.key, source.fingerprint]
            about |= {"name": source.name, "inputs": about.get("inputs", {}) | inputs}
            if source.name not in self._advised and (advice := long_batch_remark(source, part)):
                self._advised.add(source.name)
                self._say([advice])
        self.store.add(task.job.key, part)

    def _keep_retried(self, task: Task, part: Part) -> None:
        """Store a new attempt over the old one, unless it failed in the same way."""
        key, (source,) = task.job.key, part.sources
        if self.store.repeats(key, part):
            self.computed += part.rows
            return
        earlier = (each.sources.get(source, {}) for each in self.store.parts(key))
        part.sources[source]["attempt"] = 1 + max(each.get("attempt", 1) for each in earlier)
        self._keep(task, part)

    def _next_looks(self, counts: dict[int, int]) -> dict[int, int]:
        """Return the new count of each cell that needs more replications and is allowed more."""
        looks = {}
        for at, count in counts.items():
            look = next_look(self.study.index, self.store, self.cells[at], count)
            self.cells[at].capped = look == count
            if look is not None and look > count:
                looks[at] = look
        return looks

    def _note_what_was_given(self) -> None:
        """Record which fields the user's functions returned, which a trial call cannot know."""
        for at, cell in enumerate(self.cells):
            sources = self.decision.jobs[cell.key].sources
            theirs = {each.fingerprint for each in sources if each.estimator.user_code}
            for series in cell.series:
                if series.source in theirs:
                    place = cell.key, series.source, series.column
                    series.gives = gives(self.store.fields(*place, self.counts[at]))
