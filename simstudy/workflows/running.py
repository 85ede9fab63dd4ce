"""One run's simulation: what it reuses, and how many replications each cell gets."""

import os
from pathlib import Path

from simstudy.analysis.precision import first_look, next_look
from simstudy.engine import cluster, forecast, reuse
from simstudy.engine.scheduler import Cluster, Progress, Scheduler
from simstudy.errors import InputError
from simstudy.store.estimates import Store
from simstudy.store.folder import Folder
from simstudy.store.index import gives
from simstudy.study.jobs import Study


class Run:
    """`begin`, then `complete`, while the folder is locked. `remarks` is for the user."""

    def __init__(
        self,
        study: Study,
        folder: Folder | None,
        jobs: int | None = None,
        address: str | None = None,
        patience: float = 0,
        progress: Progress | None = None,
    ) -> None:
        if jobs is not None and (isinstance(jobs, float) or (jobs < 1 and jobs != -1)):
            raise InputError(f"jobs is {jobs}; it must be a whole number, at least 1")
        self.study, self.folder, self.cells = study, folder, study.index.cells
        self.store = folder.store() if folder else Store(None)
        where = Cluster(address, patience, cluster.with_files(study.code)) if address else None
        self.scheduler = Scheduler(self.store, None if jobs == -1 else jobs, progress, where)
        self.remarks: list[str] = []
        self.counts = {
            at: first_look(study.index, cell) if study.index.precision else cell.replications
            for at, cell in enumerate(self.cells)
        }

    def wanted(self, counts: dict[int, int]) -> dict[str, int]:
        """By key, which scenarios that differ only in name or truth have in common."""
        return {self.cells[at].key: counts[at] for at in sorted(counts, key=counts.__getitem__)}

    def check_room(self) -> forecast.Forecast:
        sizes = forecast.sizes(self.scheduler, self.study.jobs, self.wanted(self.counts))
        forecast.check_room(sizes, self.folder.path if self.folder else None)
        return sizes

    def forecast(self, fresh: bool) -> forecast.Forecast:
        """With `precision`, it is for a run in which every cell reaches the cap."""
        if fresh or self.folder is None:
            self.scheduler.store = Store(Path(os.devnull))
        self.counts = {at: cell.replications for at, cell in enumerate(self.cells)}
        return forecast.timed(
            self.check_room(), self.scheduler, self.study.jobs, self.wanted(self.counts)
        )

    def begin(self, fresh: bool, prune: bool) -> None:
        """Clear away what is outdated, damaged or unwanted."""
        if self.folder is None:
            return
        jobs, index, home = self.study.jobs, self.study.index, self.study.code.site.folder
        self.folder.check_free(self.folder.outputs())
        for key in self.store.keys() if prune else ():
            named = {source.fingerprint for source in jobs[key].sources} if key in jobs else set()
            stored = {source for part in self.store.parts(key) for source in part.sources}
            self.store.forget(key, stored - named if key in jobs else None)
        for key in jobs if fresh else ():
            self.store.forget(key)
        self.check_room()
        self.folder.clear_outputs()
        if damaged := list(self.store.sweep()):
            self.remarks.append(f"Recomputed {len(damaged)} damaged file(s), such as {damaged[0]}.")
        self.remarks += reuse.drop_stale(self.scheduler, jobs, home)
        inside = self.folder.path.resolve()
        index.config_folder = (
            os.path.relpath(home.resolve(), inside) if home.anchor == inside.anchor else str(home)
        )
        self.folder.write_index(index)

    def complete(self) -> None:
        jobs = self.study.jobs
        going = dict(self.counts)
        while going:
            self.scheduler.complete(jobs, self.wanted(going))
            reuse.check_unedited(self.store, jobs)
            self.note_what_was_given()
            going = self.next_looks(going) if self.study.index.precision else {}
            if going:
                self.counts |= going
                self.check_room()
        for at, count in self.counts.items():
            self.cells[at].replications = count
        fits = sum(
            count * len(jobs[key].sources) for key, count in self.wanted(self.counts).items()
        )
        if reused := fits - self.scheduler.computed:
            self.remarks.append(f"Reused {reused:,} of {fits:,} fits from earlier runs.")
        if self.folder:
            self.folder.write_index(self.study.index)

    def next_looks(self, counts: dict[int, int]) -> dict[int, int]:
        """The cells that need more replications for their precision, and are allowed more."""
        looks = {}
        for at, count in counts.items():
            look = next_look(self.study.index, self.store, self.cells[at], count)
            self.cells[at].capped = look == count
            if look is not None and look > count:
                looks[at] = look
        return looks

    def note_what_was_given(self) -> None:
        """A trial call cannot know what the user's function returns in every replication."""
        for cell in self.cells:
            theirs = {
                s.fingerprint for s in self.study.jobs[cell.key].sources if s.estimator.user_code
            }
            for series in cell.series:
                if series.source in theirs:
                    series.gives = gives(self.store.fields(cell.key, series.source, series.column))
