"""This module has `export`, which writes every stored estimate to one file."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.datafiles import exports
from simstudy.errors import InputError, SimstudyError, listed
from simstudy.store.files import UNFINISHED

if TYPE_CHECKING:
    from simstudy.api.results import Results


def export(results: "Results | str | os.PathLike[str]", file: str | os.PathLike[str]) -> str:
    """Write a row for each replication, estimator and target, with the params that vary.

    `summarize(file)` reads it back, and needs no other argument.

    Parameters
    ----------
    results : Results or path
        What `run` returned, or a results folder.
    file : path
        A name that ends in .csv, .csv.gz, .parquet or .dta. A file that is already there is
        replaced only if it is an export too.

    Returns
    -------
    str
        A sentence that says what was written, and whether the run was unfinished.

    Raises
    ------
    InputError
        If there are no estimates, or the file is of another kind or must not be replaced.
    SimstudyError
        If the file cannot be written.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [5, 50]}
    >>> simstudy.export(simstudy.run(config, replications=100), "estimates.csv")
    'Wrote 200 rows to estimates.csv.'
    """
    path = Path(file).expanduser()
    if (kind := exports.kind_of(path)) is None:
        raise InputError(f"{path}: the name of an export must end in {listed(exports.WRITERS)}")
    if path.exists() and not exports.is_export(path):
        raise InputError(f"{path} is already there, and is no export; remove it, or name another")

    from simstudy.api.estimate_rows import estimate_rows
    from simstudy.store.folder import Folder

    if isinstance(results, str | os.PathLike):
        folder = Folder(Path(results))
        index, store = folder.read_index(), folder.store()
    else:
        index, store = results.findings.index, results.findings.store
    rows = sum(store.done(cell) * len(cell.series) for cell in index.cells)
    if not rows:
        raise InputError("there are no finished replications to export yet; run the config")
    frames = estimate_rows(index, store)
    if len({(cell.scenario, cell.n) for cell in index.cells}) < len(index.cells):
        # These are outside estimates that were not paired, and a number would seem to pair them.
        frames = (frame.assign(replication=math.nan) for frame in frames)
    draft = path.with_name(path.name + UNFINISHED)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            exports.WRITERS[kind](frames, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SimstudyError(f"cannot write {path}: {error.strerror or error}") from None
    planned = sum(cell.replications * len(cell.series) for cell in index.cells)
    if rows < planned:
        return (
            f"Wrote {rows:,} rows to {path}. The results are partial: whole, they have {planned:,}."
        )
    return f"Wrote {rows:,} rows to {path}."
