"""One replication of a stored run, drawn and fitted again."""

import faulthandler
import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.api import Place
from simstudy.engine.plan import Task
from simstudy.engine.worker import LocalFitter, compute
from simstudy.errors import InputError, listed, unknown
from simstudy.isolation import Lost, Process, one_blas_thread
from simstudy.store.folder import Folder
from simstudy.store.index import CellRecord, Index
from simstudy.store.parts import MESSAGES, NUMBERS, Name
from simstudy.study.document import Document, parsed
from simstudy.study.jobs import Job
from simstudy.study.reader import read_study
from simstudy.user.functions import interpreter
from simstudy.user.inputs import is_users


@dataclass(frozen=True)
class Replay:
    """`fits` has, by estimator and target, the fields that came back, with the `stored` value."""

    scenario: str
    n: int
    replication: int
    data: Any
    fits: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    tracebacks: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        with np.printoptions(threshold=200, precision=17):
            lines = [
                f"{self.scenario}, n={self.n}, replication {self.replication}",
                f"data: {self.data!r}",
                "",
            ]
        for estimator, targets in self.fits.items():
            for target, fields in list(targets.items())[:20]:
                lines.append(
                    f"{estimator}.{target}: " + ", ".join(f"{k} {v}" for k, v in fields.items())
                )
            lines += [f"and {len(targets) - 20} more targets"] * (len(targets) > 20)
            lines += filter(None, [self.tracebacks.get(estimator)])
        return "\n".join(lines)


def replay(
    folder: Place,
    replication: int = 0,
    *,
    n: int | None = None,
    scenario: str | None = None,
    estimator: str | None = None,
) -> Replay:
    """Rebuild a replication's data and fit them again, in a process that may safely crash.

    It uses the config that was stored, and the user's code as it is now.

    Parameters
    ----------
    folder : path
        A results folder.
    replication : int
        Which data set, counted from 0.
    n : int, optional
        The cell's sample size, if there are several.
    scenario : str, optional
        The cell's scenario, if there are several.
    estimator : str, optional
        The one estimator to fit; by default all.

    Returns
    -------
    Replay
        It has the `data`, the `fits` and any `tracebacks`.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": 5}
    >>> ran = simstudy.run(config, "results", replications=100, figures=False)
    >>> len(simstudy.replay("results", 7).data)
    5
    """
    opened = Folder(Path(folder))
    index = opened.read_index()
    stored = _cell(index, n, scenario)
    if not 0 <= replication < stored.replications:
        raise InputError(
            f"replication is {replication}; it must be from 0 to {stored.replications - 1}"
        )
    if estimator is not None and estimator not in index.estimators:
        raise InputError(unknown("estimator", estimator, index.estimators))
    home = opened.resolve(index.config_folder)
    document = Document(f"the config of {folder}", home, index.config, index.config_text)
    study = read_study(parsed(document) if document.text else document, seed=index.seed)
    cell = _cell(study.index, stored.n, stored.scenario)
    job, store, process = study.jobs[cell.key], opened.store(), Process()
    try:
        result = Replay(
            cell.scenario, job.cell.n, replication, process.call(_data, job, replication)
        )
        for name in [estimator] if estimator else dict.fromkeys(s.estimator for s in cell.series):
            series = [each for each in cell.series if each.estimator == name]
            sources = tuple(
                s for s in job.sources if any(s.fingerprint == each.source for each in series)
            )
            alone, fits = replace(job, sources=sources), result.fits.setdefault(name, {})
            try:
                process.call(_data, alone, replication)
                limit = max((each.timeout + 0.5 for each in sources if each.timeout), default=None)
                arrays, result.tracebacks[name] = process.call(
                    _fit, alone, replication, timeout=limit
                )
            except Lost as error:
                arrays = {(s.source, "reason", s.column): [str(error)] for s in series}
            for each in series:
                names = {f: (each.source, f, each.column) for f in NUMBERS + MESSAGES}
                fits[each.target] = {f: arrays[c][0] for f, c in names.items() if c in arrays}
        for each in stored.series:
            fields = result.fits.get(each.estimator, {}).get(each.target)
            gaps = store.missing(stored.key, each.source, replication + 1)
            if fields is not None and not any(stop > replication for _, stop in gaps):
                (before,) = store.read(stored.key, [(each.source, each.column)], replication + 1)
                fields["stored"] = before.value[replication]
    except Lost as error:
        raise InputError(f"drawing the data {error}") from None
    finally:
        process.close()
    return result


def _cell(index: Index, n: int | None, scenario: str | None) -> CellRecord:
    if not index.config:
        raise InputError("these estimates were made elsewhere, so there is nothing to replay")
    cells = [c for c in index.cells if n in (None, c.n) and scenario in (None, c.scenario)]
    if len(cells) != 1:
        scenarios = listed(dict.fromkeys(repr(cell.scenario) for cell in index.cells))
        sizes = listed(dict.fromkeys(str(cell.n) for cell in index.cells))
        raise InputError(
            f"{len(cells)} cells match; choose --n from {sizes} and --scenario from {scenarios}"
        )
    return cells[0]


def _data(job: Job, replication: int) -> Any:
    fitter = LocalFitter(job)
    with np.errstate(all="ignore"), one_blas_thread():
        for source in job.sources:
            fitter.observed(source)
        fitter.draw(job.sources[0], replication, replication + 1)
    data, at = fitter.block.data, replication - fitter.range[0]
    if isinstance(data, tuple):
        return getattr(data, "_make", tuple)(part[at] for part in data)
    return data[at]


def _fit(job: Job, replication: int) -> tuple[dict[Name, Any], str]:
    """A crash or a hang prints the stack that it happened in."""
    faulthandler.enable()
    for source in job.sources:
        if source.timeout:
            faulthandler.dump_traceback_later(source.timeout)
    arrays = compute(Task(job, replication, replication + 1))[0].arrays or {}
    faulthandler.cancel_dump_traceback_later()
    reasons = [array[0] for array in arrays.values() if array.dtype == object]
    error = next(filter(None, map(interpreter().errors.get, reasons)), None)
    if error is None:
        return arrays, ""
    frames = error.__traceback__
    while frames and frames.tb_next and not is_users(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return arrays, "".join(traceback.format_exception(type(error), error, frames)).rstrip()
