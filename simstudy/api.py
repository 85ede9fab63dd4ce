"""Joins the stages: study → engine → store → analysis → report.

Each stage is imported when it is reached, so that a config's errors come at once.
"""

import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.errors import InputError
from simstudy.isolation import one_blas_thread
from simstudy.study.reader import Config, read_study

if TYPE_CHECKING:
    from simstudy.analysis.findings import Findings
    from simstudy.engine.forecast import Forecast
    from simstudy.results import Results
    from simstudy.store.folder import Folder

Place = str | os.PathLike[str]
PATIENCE = 600.0


def run(
    config: Config,
    out: Place | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    figures: bool = True,
    fresh: bool = False,
    prune: bool = False,
    scheduler: str | None = None,
    patience: float = PATIENCE,
    progress: Callable[[float, float], None] | None = None,
) -> "Results":
    """Run a study, given as the path of a YAML file or as a dict with the same keys.

    Files are written only if `out` names a folder; what is already stored there is reused, unless
    `fresh`. `prune` removes stored estimates that the config does not name. `jobs` is the number
    of workers, by default one for each core. `scheduler` is the address of a Dask cluster, which
    counts as stalled after `patience` seconds without a result. `progress` is called with the
    share done and the seconds left. Raises `InputError` for bad input, and `SimstudyError` if the
    run cannot finish.
    """
    study = read_study(config, replications=replications, seed=seed, remote=scheduler is not None)

    from simstudy.analysis.findings import analyse
    from simstudy.report import data_files
    from simstudy.results import Results
    from simstudy.store.folder import Folder
    from simstudy.workflows.running import Run

    folder = None if out is None else Folder(Path(out))
    work = Run(study, folder, jobs, scheduler, patience, progress)
    if folder is None or not folder.estimates.exists():
        work.check_room()
    with folder.locked() if folder else nullcontext(), one_blas_thread():
        if folder:
            folder.check_free([*data_files.NAMES, *["report.html"] * figures])
        work.begin(fresh, prune)
        work.complete()
        findings = analyse(study.index, work.store, jobs)
        remarks = work.remarks + (publish(findings, folder, figures) if folder else [])
    return Results(findings, folder.path if folder else None, remarks)


def dry_run(
    config: Config,
    out: Place | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    fresh: bool = False,
) -> "Forecast":
    """The cells, time, disk and memory that `run` would take here. Nothing is written."""
    study = read_study(config, replications=replications, seed=seed)

    from simstudy.store.folder import Folder
    from simstudy.workflows.running import Run

    with one_blas_thread():
        return Run(study, None if out is None else Folder(Path(out)), jobs).forecast(fresh)


def load(folder: Place) -> "Results":
    """The results stored in a folder, even partial ones. Nothing is simulated or written."""
    from simstudy.analysis.findings import analyse
    from simstudy.results import Results
    from simstudy.store.folder import Folder

    opened = Folder(Path(folder))
    index, store = opened.read_index(), opened.store()
    with one_blas_thread():
        findings = analyse(index, store)
    remarks = [
        f"{path} is damaged; running the config again replaces it." for path in store.damaged
    ]
    return Results(findings, opened.path, remarks)


def redraw(folder: Place, *, figures: bool = True) -> "Results":
    """Write a folder's tables, figures and report again from its stored estimates."""
    from simstudy.store.folder import Folder

    opened = Folder(Path(folder))
    opened.read_index()
    with opened.locked():
        results = load(folder)
        if not any(results.findings.done):
            raise InputError(f"{folder} has no finished replications yet; run its config")
        opened.clear_outputs()
        results.remarks.extend(publish(results.findings, opened, figures))
    return results


def publish(findings: "Findings", folder: "Folder", figures: bool) -> list[str]:
    """Write the outputs, the numbers first. Returns remarks on any that could not be made."""
    from simstudy.report.data_files import data_files
    from simstudy.report.outputs import outputs

    folder.publish(data_files(findings))
    remarks = []
    for made in outputs(findings, figures):
        if isinstance(made, str):
            remarks.append(made)
        else:
            folder.publish(made)
    return remarks
