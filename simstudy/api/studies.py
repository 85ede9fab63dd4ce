"""This module takes a study through its stages: config, engine, store, analysis and report.

Each stage is imported when it is reached, so that a config's errors come at once.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.config.reader import Config, read_study
from simstudy.errors import InputError
from simstudy.user.isolation import one_blas_thread

if TYPE_CHECKING:
    from simstudy.api.results import Results
    from simstudy.engine.forecast import Forecast

AnyPath = str | os.PathLike[str]
PATIENCE = 600.0


def run(
    config: Config,
    out: AnyPath | None = None,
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
    notify: Callable[[str], None] | None = None,
) -> "Results":
    """Run a study.

    Parameters
    ----------
    config : path or dict
        A YAML file, or a dict with the same keys.
    out : path, optional
        The results folder. What is stored there is reused. Without it, nothing is written.
    jobs : int, optional
        The number of workers; by default one for each core.
    replications, seed : int, optional
        These override the config's.
    figures : bool
        Whether to write figures and the report.
    fresh : bool
        Whether to delete the stored estimates of this config's cells, once new ones arrive.
    prune : bool
        Whether to delete, at the end, the stored estimates that this run did not use.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    patience : float
        The seconds without a result after which the cluster counts as stalled.
    progress : callable, optional
        Called with the share of the work that is done and the seconds that are left.
    notify : callable, optional
        Called at once with each remark on what is recomputed or deleted.

    Returns
    -------
    Results
        The measures, verdicts and estimates.

    Raises
    ------
    InputError
        For bad input. Nothing on disk has then changed.
    SimstudyError
        If the run cannot finish. The work so far is kept.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": 5}
    >>> len(simstudy.run(config, replications=100).estimates())
    100
    """
    study = read_study(config, replications=replications, seed=seed, remote=scheduler is not None)

    from simstudy.analysis.findings import analyse
    from simstudy.api.results import Results
    from simstudy.api.running import Run
    from simstudy.api.saving import publish
    from simstudy.report import data_files
    from simstudy.store.folder import Folder

    study.index.config_folder = str(study.code.site.folder)  # until there is a folder to start from
    folder = None if out is None else Folder(Path(out))
    work = Run(
        study, folder, jobs, scheduler, patience, progress, config=_file(config), notify=notify
    )
    if folder:
        folder.check_free([*data_files.NAMES, *(["report.html"] if figures else [])])
    has_stored_work = folder is not None and folder.estimates.exists()
    if not has_stored_work:  # These checks come first, since a refusal must not leave a new folder.
        work.check_room()
        with one_blas_thread():
            work.audit()
    with work.connected(), folder.locked() if folder else nullcontext(), one_blas_thread():
        if folder:
            work.decide(fresh)
        if has_stored_work:
            work.check_room()
        work.complete()
        findings = analyse(study.index, work.store, jobs)
        work.remarks += publish(findings, folder, figures) if folder else []
        work.tidy(prune)
    return Results(findings, folder.path if folder else None, work.remarks)


def dry_run(
    config: Config,
    out: AnyPath | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    fresh: bool = False,
) -> "Forecast":
    """Forecast the time, disk and memory that `run` would take here. Nothing is written.

    Parameters
    ----------
    config : path or dict
        A YAML file, or a dict with the same keys.
    out : path, optional
        The results folder. What `run` would reuse there is left out of the forecast.
    jobs : int, optional
        The number of workers; by default one for each core.
    replications, seed : int, optional
        These override the config's.
    fresh : bool
        Whether to forecast a run that reuses nothing.

    Returns
    -------
    Forecast
        Print it to read it. It has the numbers of `cells`, `fits` and `missing_fits`, the `seconds`
        without figures, the bytes of `disk` and `memory`, and `remarks` on what would be
        recomputed.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [5, 50]}
    >>> simstudy.dry_run(config, replications=100).fits
    200
    """
    study = read_study(config, replications=replications, seed=seed)

    from simstudy.api.running import Run
    from simstudy.report import data_files
    from simstudy.store.folder import Folder

    work = Run(study, None if out is None else Folder(Path(out)), jobs)
    with one_blas_thread():
        if work.folder:
            work.folder.check_free(list(data_files.NAMES))
            work.decide(fresh)
        return work.forecast()


def default_folder(config: Path) -> Path:
    """Return `results/<config name>`. Raises `InputError` if another config's results are there."""
    out = Path("results") / config.stem
    if out.exists():
        from simstudy.api.last_run import check_owner
        from simstudy.store.folder import Folder

        check_owner(Folder(out), config)
    return out


def _file(config: Config) -> Path | None:
    return None if isinstance(config, Mapping) else Path(config)


def load(folder: AnyPath) -> "Results":
    """Open the results of the last run in a folder, even partial ones. Nothing is written.

    Parameters
    ----------
    folder : path
        A results folder.

    Returns
    -------
    Results
        Their `remarks` say if the user's code or data files have changed since.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": 5}
    >>> ran = simstudy.run(config, "results", replications=100, figures=False)
    >>> simstudy.load("results").summary.equals(ran.summary)
    True
    """
    from simstudy.analysis.findings import analyse
    from simstudy.api.last_run import changes_since
    from simstudy.api.results import Results
    from simstudy.store.folder import Folder

    opened = Folder(Path(folder))
    index, store = opened.read_index(), opened.store()
    with one_blas_thread():
        findings = analyse(index, store)
    remarks = [
        f"{path} is damaged; running the config again replaces it." for path in store.damaged
    ]
    remarks += changes_since(opened) if index.config else []
    return Results(findings, opened.path, remarks)


def redraw(folder: AnyPath, *, figures: bool = True) -> "Results":
    """Write a folder's tables, figures and report again from its stored estimates.

    Parameters
    ----------
    folder : path
        A results folder.
    figures : bool
        Whether to write figures and the report.

    Returns
    -------
    Results
        Their `remarks` name any figure that could not be drawn.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": 5}
    >>> ran = simstudy.run(config, "results", replications=100, figures=False)
    >>> simstudy.redraw("results", figures=False).folder.name
    'results'
    """
    from simstudy.api.saving import publish
    from simstudy.store.folder import Folder

    opened = Folder(Path(folder))
    opened.read_index()
    with opened.locked():
        results = load(folder)
        if not any(results.findings.done):
            raise InputError(f"{folder} has no finished replications yet; run its config")
        results.remarks.extend(publish(results.findings, opened, figures))
    return results
