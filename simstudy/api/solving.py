"""This module has `solve`, which finds the smallest n at which a condition holds."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.analysis.cases import claim_cells_of, is_named
from simstudy.analysis.statements import read_statement
from simstudy.config.claims import CLAIM, check_claim
from simstudy.config.document import Document, read_document
from simstudy.config.jobs import Study
from simstudy.config.outputs import OUTPUT_KEYS
from simstudy.config.reader import Config, read_study
from simstudy.core.params import Scope, read_all
from simstudy.errors import InputError, Invalid
from simstudy.store.index import Index
from simstudy.user.isolation import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

    from simstudy.analysis.search import SampleSizeSearch


NAME = "solution.csv"


def solve(
    config: Config,
    condition: str,
    out: str | os.PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    given: str | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> "pd.DataFrame":
    """Find the smallest n in each scenario at which a condition holds.

    Parameters
    ----------
    config : path or dict
        The study. The search stays within its range of sample sizes.
    condition : str
        A claim, such as "rejection(mean) >= 0.8".
    out : path, optional
        A folder to write the result into, as solution.csv.
    jobs, replications, seed : int, optional
        As in `run`.
    progress : callable, optional
        As in `run`, but it starts again with each round of the search.
    given : {"success"}, optional
        Ask about the fits that succeeded alone. Without it, a size will not do if its failed fits
        could change the answer.

    Returns
    -------
    DataFrame
        It has `scenario`, `n`, its 95% Monte Carlo limits `lower` and `upper`, and a `finding` that
        says why if `n` is blank.

    Raises
    ------
    InputError
        For bad input.

    Examples
    --------
    >>> config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": [2, 8]}
    >>> simstudy.solve(config | {"estimators": ["mean"]}, "mse(mean) < 0.29").n.tolist()
    [4]
    """
    given = read_all(CLAIM, {"claim": condition, "given": given}, Scope())["given"]
    document = read_document(config)
    index = read_study(document, replications=replications, seed=seed).index
    _check(condition, index)
    sizes: dict[str, list[int]] = {}
    for cell in index.cells:
        sizes.setdefault(cell.scenario, []).append(cell.n or 0)
    if all(len(each) == 1 for each in sizes.values()):
        raise InputError(
            f"{document.name}: solve searches between the smallest and the largest of "
            "sample_sizes; give two or more, such as [2, 1000]"
        )

    import pandas as pd

    from simstudy.analysis.search import SampleSizeSearch, SampleSizeSolution
    from simstudy.report.data_files import csv
    from simstudy.store.folder import Folder

    searches = {scenario: SampleSizeSearch(own) for scenario, own in sizes.items()}
    folder = None if out is None else Folder(Path(out))
    with folder.locked() if folder else nullcontext(), one_blas_thread():
        if folder:
            folder.check_free([NAME])
        while wanted := {name: n for name, each in searches.items() if (n := each.wanted())}:
            study = _study(document, wanted, sizes, replications=replications, seed=seed)
            _try(study, {"claim": condition, "given": given}, searches, jobs, progress)
        rows = [(scenario, *each.solution()) for scenario, each in searches.items()]
        table = pd.DataFrame(rows, columns=["scenario", *SampleSizeSolution._fields])
        table = table.astype(dict.fromkeys(("n", "lower", "upper"), "Int64"))
        if folder:
            folder.publish({NAME: csv(table)})
    return table


def _check(condition: str, index: Index) -> None:
    """Raise `InputError` unless the condition is an inequality that each cell can judge."""
    try:
        for part in read_statement(condition, None, index.estimators, index.measures):
            if part.kind != "comparison" or part.operator == "==":
                raise Invalid("it must be an inequality at one n, such as rejection(mean) >= 0.8")
        check_claim({"claim": condition}, claim_cells_of(index), index)
    except Invalid as error:
        raise InputError(f"solve cannot use this condition: {error}") from None


def _study(
    document: Document,
    wanted: Mapping[str, set[int]],
    sizes: Mapping[str, list[int]],
    **overrides: Any,
) -> Study:
    """Return the study with only the wanted cells.

    No scenario is read at a size outside its range.
    """

    def sized(entry: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
        own = {n for name in names for n in (sizes[name][0], *wanted.get(name, ()))}
        return {**entry, "sample_sizes": sorted(own)} if own else dict(entry)

    values = {
        k: v for k, v in document.values.items() if k not in ("claims", "contrasts", *OUTPUT_KEYS)
    }
    if entries := values.get("scenarios"):
        values["scenarios"] = [
            sized(entry, [name for name in sizes if is_named(name, str(entry["name"]))])
            for entry in (entries if isinstance(entries, list) else [entries])
        ]
    else:
        values = sized(values, list(sizes))
    try:
        study = read_study(replace(document, values=values), **overrides)
    except InputError as error:
        advice = "solve tries sizes between those in the config; leave out any that cannot work "
        raise InputError(f"{error}\n{advice}with `skip`") from None
    cells = study.index.cells
    cells[:] = [cell for cell in cells if cell.n in wanted.get(cell.scenario, ())]
    return replace(study, jobs={cell.key: study.jobs[cell.key] for cell in cells})


def _try(
    study: Study,
    entry: Mapping[str, Any],
    searches: Mapping[str, "SampleSizeSearch"],
    jobs: int | None,
    progress: Callable[[float, float], None] | None,
) -> None:
    """Simulate a study in memory, and enter what each of its cells says of the condition."""
    from simstudy.analysis.cells import samples_of
    from simstudy.analysis.claims import Claim
    from simstudy.analysis.evidence import compare
    from simstudy.analysis.search import criteria_for, degenerate_widths
    from simstudy.api.running import Run

    if not (index := study.index).cells:
        return
    run = Run(study, None, jobs, progress=progress)
    run.check_room()
    run.complete()
    for claim_cell in claim_cells_of(index):
        samples = samples_of(index, run.store, claim_cell.record)
        claim = Claim(entry, [claim_cell], index)
        criteria = criteria_for(claim.criteria.given_success)
        with np.errstate(all="ignore"):
            evidence = [compare(p, [case], samples, criteria)[0] for p, case, _ in claim.questions]
            degenerate = degenerate_widths(evidence, samples)
        searches[claim_cell.record.scenario].enter(claim_cell.record.n or 0, evidence, degenerate)
