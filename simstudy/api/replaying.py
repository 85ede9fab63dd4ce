"""This module draws and fits one replication of a stored run again."""

import faulthandler
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.api.studies import AnyPath
from simstudy.config.document import Document, parsed
from simstudy.config.jobs import Job
from simstudy.config.reader import read_study
from simstudy.core.model import Estimator
from simstudy.engine.plan import Task
from simstudy.engine.spot_check import TOLERANCE
from simstudy.engine.worker import LocalRunner, compute
from simstudy.errors import InputError, listed, unknown
from simstudy.store.arrays import MESSAGES, NUMBERS, ArrayName
from simstudy.store.estimates import Store
from simstudy.store.folder import Folder
from simstudy.store.index import CellRecord, Index, Series
from simstudy.store.spans import Span
from simstudy.user.functions import interpreter
from simstudy.user.inputs import is_users
from simstudy.user.isolation import Lost, Process, one_blas_thread

MOST_TARGETS = 20  # So many targets are printed for each estimator.
STACK_SECONDS = 0.5  # A fit that hangs gets so much longer than its `timeout`, to print its stack.


@dataclass(frozen=True)
class Replay:
    """This is one replication, drawn and fitted again.

    `fits` has, by estimator and target, the fields that came back, with the `stored` value.
    """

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
            for target, fields in list(targets.items())[:MOST_TARGETS]:
                lines.append(
                    f"{estimator}.{target}: " + ", ".join(f"{k} {v}" for k, v in fields.items())
                )
            if len(targets) > MOST_TARGETS:
                lines.append(f"and {len(targets) - MOST_TARGETS} more targets")
            lines += filter(None, [self.tracebacks.get(estimator)])
        return "\n".join(lines)


def replay(
    folder: AnyPath,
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
        Its `data` is the data set. Its `fits` has, by estimator and target, the fields that came
        back and the `stored` value. Its `tracebacks` has that of each estimator that raised.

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
            before = _stored_values(store, stored, name, replication)
            for attempt in _attempts(replace(job, sources=sources)):
                fits, result.tracebacks[name] = _fitted(process, attempt, series, replication)
                result.fits[name] = fits
                for target in fits.keys() & before.keys():
                    fits[target]["stored"] = before[target]
                if all(map(_is_as_stored, fits.values())):
                    break
    except Lost as error:
        raise InputError(f"drawing the data {error}") from None
    finally:
        process.close()
    return result


def _attempts(job: Job) -> Iterator[Job]:
    """Yield the jobs to try, until one gives what is stored.

    A fit that may be slow, and that a run gives many rows at once, is first tried on the one data
    set. Its whole batch is needed only if, for example, it draws random numbers.
    """
    if any(_is_slow_in_batches(each.estimator) for each in job.sources):
        singly = (replace(s, estimator=replace(s.estimator, rowwise=True)) for s in job.sources)
        yield replace(job, sources=tuple(singly))
    yield job


def _is_slow_in_batches(estimator: Estimator) -> bool:
    has_growing_batches = estimator.batches is not None and estimator.batches.grow
    return not estimator.rowwise and (has_growing_batches or bool(estimator.user_code))


def _fitted(
    process: Process, job: Job, series: list[Series], replication: int
) -> tuple[dict[str, dict[str, Any]], str]:
    """Return the fields of each target, and the traceback of any error."""
    limit = max(
        (each.timeout + STACK_SECONDS for each in job.sources if each.timeout), default=None
    )
    try:
        process.call(_data, job, replication)
        arrays, trace = process.call(_fit, job, replication, timeout=limit)
    except Lost as error:
        arrays, trace = {(s.source, "reason", s.column): [str(error)] for s in series}, ""
    fits = {}
    for each in series:
        names = {f: (each.source, f, each.column) for f in NUMBERS + MESSAGES}
        fits[each.target] = {f: arrays[c][0] for f, c in names.items() if c in arrays}
    return fits, trace


def _stored_values(
    store: Store, cell: CellRecord, estimator: str, replication: int
) -> dict[str, float]:
    """Return the stored estimate of each target, where the run got that far."""
    values = {}
    for each in (each for each in cell.series if each.estimator == estimator):
        gaps = store.missing(cell.key, each.source, replication + 1)
        if not any(stop > replication for _, stop in gaps):
            reader = store.reader(cell.key, each.source, each.column, replication + 1)
            values[each.target] = reader.field("value", Span(replication, replication + 1))[0]
    return values


def _is_as_stored(fields: dict[str, Any]) -> bool:
    value = fields.get("value", np.nan)
    return bool(np.isclose(value, fields.get("stored", np.inf), TOLERANCE, 0, equal_nan=True))


def _cell(index: Index, n: int | None, scenario: str | None) -> CellRecord:
    """Return the one cell with this n and scenario, or raise `InputError` with the choices."""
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
    """Return the data set of a replication, and load the user's code for fitting it."""
    runner = LocalRunner(job)
    with np.errstate(all="ignore"), one_blas_thread():
        for source in job.sources:
            runner.observed(source)
        data = runner.draw(replication, replication + 1).data
    if isinstance(data, tuple):
        return getattr(data, "_make", tuple)(part[0] for part in data)
    return data[0]


def _fit(job: Job, replication: int) -> tuple[Mapping[ArrayName, Any], str]:
    """Fit the replication, and return its arrays and any traceback.

    A crash or a hang prints the stack that it happened in.
    """
    faulthandler.enable()
    for source in job.sources:
        if source.timeout:
            faulthandler.dump_traceback_later(source.timeout)
    part, _ = compute(Task(job, replication, replication + 1))
    arrays = part.read(part.names)
    faulthandler.cancel_dump_traceback_later()
    reasons = [array[0] for (_, name, _), array in arrays.items() if name in MESSAGES]
    error = next(filter(None, map(interpreter().errors.get, reasons)), None)
    if error is None:
        return arrays, ""
    frames = error.__traceback__
    while frames and frames.tb_next and not is_users(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return arrays, "".join(traceback.format_exception(type(error), error, frames)).rstrip()
