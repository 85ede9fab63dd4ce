"""Joins the stages: study → engine → store → analysis → report.

Each stage is imported when it is reached, so that a config's errors come at once.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.study.reader import Config, read_study

if TYPE_CHECKING:
    from simstudy.analysis.findings import Findings
    from simstudy.results import Results
    from simstudy.store.folder import Folder


def run(
    config: Config,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    figures: bool = True,
    fresh: bool = False,
    progress: Callable[[float, float], None] | None = None,
) -> "Results":
    """Run a study, given as the path of a YAML file or as a dict with the same keys."""
    study = read_study(config, replications=replications, seed=seed)

    from simstudy.analysis.findings import analyse
    from simstudy.engine.scheduler import Scheduler
    from simstudy.report import data_files
    from simstudy.results import Results
    from simstudy.store.estimates import Store
    from simstudy.store.folder import Folder

    folder = None if out is None else Folder(Path(out))
    with folder.locked() if folder else nullcontext(), one_blas_thread():
        store = folder.store() if folder else Store(None)
        if folder:
            folder.clear_outputs(*data_files.NAMES)
            folder.write_index(study.index)
        for key in study.jobs if fresh else ():
            store.forget(key)
        wanted = {cell.key: cell.replications for cell in study.index.cells}
        Scheduler(store, jobs, progress).complete(study.jobs, wanted)
        findings = analyse(study.index, store, jobs)
        remarks = publish(findings, folder, figures) if folder else []
    return Results(findings, folder and folder.path, remarks)


def load(folder: str | Path) -> "Results":
    """The results that a run stored in a folder. Nothing is simulated or written."""
    from simstudy.analysis.findings import analyse
    from simstudy.results import Results
    from simstudy.store.folder import Folder

    opened = Folder(Path(folder))
    with one_blas_thread():
        return Results(analyse(opened.read_index(), opened.store()), opened.path)


def publish(findings: "Findings", folder: "Folder", figures: bool) -> list[str]:
    """Write the outputs, the numbers first. Returns remarks on any that could not be made."""
    from simstudy.report.data_files import data_files

    folder.publish(data_files(findings))
    return []


def one_blas_thread() -> AbstractContextManager[Any]:
    """More threads would change the last bits of results, and compete with the workers."""
    import scipy.linalg  # noqa: F401 - its BLAS can be limited only once it is loaded
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
