"""This module has `summarize`, which analyses estimates that were made elsewhere."""

import ctypes
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.analysis.statements import read_statement
from simstudy.api.roles import UNNAMED, Columns, Roles, Truth, read_roles
from simstudy.config.claims import read_claims
from simstudy.config.document import Document
from simstudy.config.keys import CONFIG
from simstudy.config.measures import read_measures
from simstudy.config.outputs import read_outputs
from simstudy.core.params import REAL, Scope, read_all
from simstudy.datafiles import read_table
from simstudy.errors import InputError, Invalid, shown, unknown
from simstudy.provenance.identity import versions
from simstudy.store.index import Index
from simstudy.user.isolation import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

    from simstudy.api.outside import Outside
    from simstudy.api.results import Results
    from simstudy.store.parts import Part

ANALYSIS_THREADS = 1  # each further one would hold another cell in memory
IN_AN_EXPORT = ("level", "failures")
"""An export's own columns take the place of these keys' defaults."""


def summarize(
    data: "str | os.PathLike[str] | pd.DataFrame",
    *,
    estimate: Columns = UNNAMED,
    truth: Truth | Mapping[str, Truth] | None = None,
    se: Columns | None = None,
    lower: Columns | None = None,
    upper: Columns | None = None,
    p_value: Columns | None = None,
    df: Columns | None = None,
    converged: Columns | None = None,
    reason: Columns | None = None,
    estimator: str | None = None,
    target: str | None = None,
    by: str | Sequence[str] = (),
    replication: str | None = None,
    claims: str | Sequence[str | Mapping[str, Any]] = (),
    measures: Mapping[str, str] | None = None,
    contrasts: str | Sequence[str] = (),
    failures: str | None = None,
    level: float | None = None,
    null_value: float | None = None,
    epsilon: float | None = None,
    reference: str | None = None,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
    tables: Sequence[Any] | Mapping[str, Any] | None = None,
    author: str | None = None,
    notes: str | None = None,
    out: str | os.PathLike[str] | None = None,
    figures: bool | Sequence[str] | Mapping[str, Any] = True,
) -> "Results":
    """Give the measures, claims and figures of estimates that were made elsewhere.

    Parameters
    ----------
    data : path or DataFrame
        The estimates. A file that `export` wrote needs no argument from `estimate` to
        `replication`.
    estimate : str, list or dict
        The column of estimates, in which a missing or infinite one is a counted failure. A wide
        file has several: list them, or name them as in ``{"ols": "b_ols", "ridge": "b_ridge"}``.
    truth : float, str or dict
        The true value or its column, or one of those for each target.
    se, lower, upper, p_value, df : str, list or dict, optional
        The columns of standard errors, interval limits, p-values and degrees of freedom. In a wide
        file, give one for each estimate, in the same order or by its name.
    converged : str, list or dict, optional
        A column that is true where the fit converged. The other rows are failures.
    reason : str, list or dict, optional
        A column that says why a fit failed, and is empty where it did not.
    estimator, target : str, optional
        The columns that name each row's method, and what it estimates.
    by : str or list
        The columns of the design's factors. One named n is the sample size.
    replication : str, optional
        The column that names each row's data set. Estimators in different rows are paired by it,
        and without it not at all.
    claims : str or list, optional
        The claims to judge, each a statement or a dict, as in a config.
    measures : dict, optional
        Your own measures, as formulas by name.
    contrasts : str or list, optional
        The measures to give as differences from the reference.
    reference : str, optional
        The estimator that contrasts and relative measures compare with.
    epsilon : float, optional
        The distance from the truth beyond which `miss_rate` counts an estimate.
    title, author, notes : str, optional
        Your own text for the report.
    labels : dict, optional
        What the outputs call factors, targets and measures.
    tables : list or dict, optional
        The tables to write, as in a config.
    failures : {"own", "common"}, optional
        Whether a measure uses the replications in which its own estimator succeeded, which is the
        default, or those in which all did.
    level : float, optional
        The level of intervals and tests; 0.95 by default.
    null_value : float, optional
        The value that `rejection` tests; 0 by default.
    out : path, optional
        The results folder. Without it, nothing is written.
    figures : bool, list or dict
        Whether to write figures and the report, or which, as in a config.

    Returns
    -------
    Results
        The same measures and verdicts as a run gives, without theory.

    Raises
    ------
    InputError
        For bad input. Nothing on disk has then changed.

    Examples
    --------
    >>> fits = {"ols": [0.25, 0.75, 0.5], "ridge": [0.25, 0.5, 0.0]}
    >>> results = simstudy.summarize(fits, estimate=["ols", "ridge"], truth=0.5)
    >>> results.summary.query("measure == 'bias'").value.tolist()
    [0.0, -0.25]
    """
    given = {
        "level": level,
        "epsilon": epsilon,
        "reference": reference,
        "title": title,
        "labels": labels,
        "tables": tables,
        "author": author,
        "notes": notes,
        "failures": failures,
        "claims": claims or None,
        "measures": measures,
        "contrasts": contrasts or None,
    }
    keys = read_all(CONFIG, {key: v for key, v in given.items() if v is not None}, Scope())
    keys["null_value"] = (
        None if null_value is None else REAL.read(null_value, "null_value", Scope())
    )
    beside = {"se": se, "lower": lower, "upper": upper, "p_value": p_value, "df": df}
    beside |= {"converged": converged, "reason": reason}
    roles = None
    if truth is not None:
        roles = read_roles(estimate, beside, truth, estimator, target, replication, by)
    elif estimate != UNNAMED or any([*beside.values(), estimator, target, replication, by]):
        raise InputError("give the `truth`, as a number or a column")
    else:
        keys |= {key: None for key in IN_AN_EXPORT if given[key] is None}
    # The table is let go here, before the analysis needs its memory.
    index, parts, remarks = _arranged(_opened(data, roles, keys), figures)
    return _analysed(index, parts, out, figures is not False, remarks)


def _opened(data: Any, roles: Roles | None, keys: Mapping[str, Any]) -> "Outside":
    """Read the table of estimates. Without `roles`, it must be an export."""
    if roles is None:
        from simstudy.api.exported import Exported

        return Exported(data, keys)
    table = read_table(data, [column for _, column in roles.uses()], roles.text_columns)

    from simstudy.api.outside import Outside

    return Outside(table, roles, keys)


def _arranged(
    outside: "Outside", figures: Any
) -> tuple[Index, dict[str, Iterator["Part"]], list[str]]:
    """Return the index of a study that would have made these estimates, its parts and remarks."""
    keys, roles, sources = outside.keys, outside.roles, outside.sources
    if not roles.is_paired and (keys["contrasts"] or keys["failures"] == "common"):
        what = "contrasts take" if keys["contrasts"] else "`failures: common` takes"
        raise InputError(
            f"{what} knowing which rows share a data set; name the `replication` column"
        )
    if keys["reference"] and keys["reference"] not in sources:
        raise InputError(unknown("reference estimator", keys["reference"], sources))
    _release_memory()
    cells, parts = outside.cells()
    file = Path(outside.table.source).name
    index = Index(
        title=keys["title"] or f"Estimates in {file}",
        cells=cells,
        level=keys["level"],
        estimators={
            name: {"label": name, "about": f"the column {columns} of {file}"}
            for name, columns in sources.items()
        },
        versions=versions(),
    )
    remarks = list(outside.remarks)
    if not roles.is_paired and len(sources) > 1:
        remarks.append("No `replication` column was named, so estimators are not compared.")
    if any(each.truth_source for cell in cells for each in cell.series):
        remarks.append(
            "The truth differs within a cell, so the measures there are of estimate − truth; "
            "if it is a factor of the design, name it in `by` too."
        )
    _read_requests(index, keys, figures, roles.is_paired)
    return index, parts, remarks


def _read_requests(index: Index, keys: Mapping[str, Any], figures: Any, paired: bool) -> None:
    """Check the measures, the claims and the figure options against the cells, and record them."""
    document, claims = Document("summarize", Path()), keys["claims"] or ()
    read_measures(document, keys, index)
    for at, claim in enumerate(claims):
        checked = read_claims(own := Document(document.name, Path()), [claim], index)
        index.claims += checked
        with document.at("claims", at):
            for entry in () if paired else checked:
                for part in read_statement(
                    entry["claim"], entry["within"], index.estimators, index.measures
                ):
                    terms = (term for each in part.arithmetic.nested() for term in each.own)
                    if len({term.subject.name for term in terms} & index.estimators.keys()) > 1:
                        raise Invalid(
                            f"{shown(entry['claim'])} compares estimators, which takes knowing "
                            "which rows share a data set; name the `replication` column"
                        )
            for message in own.problems.values():
                document.report(("claims", at), message)
    read_outputs(
        document, {**keys, "figures": None if isinstance(figures, bool) else figures}, index
    )
    if document.problems:
        odd = [name for name in index.estimators if not name.isidentifier()] if claims else []
        hints = [f"In a claim, write a name such as {name} as `{name}`." for name in odd[:1]]
        raise InputError("\n".join([*document.problems.values(), *hints]))


def _analysed(
    index: Index, parts: Mapping[str, Iterator["Part"]], out: Any, figures: bool, remarks: list[str]
) -> "Results":
    """Store the estimates, in `out` or else in memory, and return their results."""
    from simstudy.analysis.findings import analyse
    from simstudy.api.results import Results
    from simstudy.api.saving import publish, store_in
    from simstudy.store.estimates import Store
    from simstudy.store.folder import Folder

    if out is None:
        store = Store(None)
        for key, (part,) in parts.items():
            store.add(key, part)
        with one_blas_thread():
            return Results(analyse(index, store, ANALYSIS_THREADS), None, remarks)
    folder = Folder(Path(out))
    with folder.locked(), one_blas_thread():
        _release_memory()
        index, store = store_in(folder, index, parts)
        _release_memory()
        findings = analyse(index, store, ANALYSIS_THREADS)
        _release_memory()
        return Results(findings, folder.path, remarks + publish(findings, folder, figures))


def _release_memory() -> None:
    """Hand back what the last stage freed, which the allocators would keep beside the next's."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
