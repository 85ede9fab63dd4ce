"""`summarize`: measures, claims and figures for estimates that were made elsewhere."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.datafiles import read_table
from simstudy.errors import InputError, Invalid, shown, unknown
from simstudy.params import REAL, Scope, read_all
from simstudy.store.index import Index
from simstudy.study.claims import read_claims
from simstudy.study.comparisons import set_comparisons
from simstudy.study.document import Document
from simstudy.study.figures import read_figures
from simstudy.study.keys import CONFIG
from simstudy.study.measures import read_measures

if TYPE_CHECKING:
    import pandas as pd

    from simstudy.results import Results
    from simstudy.store.parts import Part


def summarize(
    data: "str | os.PathLike[str] | pd.DataFrame",
    *,
    estimate: str = "estimate",
    truth: float | str,
    se: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    p_value: str | None = None,
    df: str | None = None,
    converged: str | None = None,
    estimator: str | None = None,
    target: str | None = None,
    by: str | Sequence[str] = (),
    replication: str | None = None,
    claims: str | Sequence[str | Mapping[str, Any]] = (),
    measures: Mapping[str, str] | None = None,
    contrasts: str | Sequence[str] = (),
    failures: str = "own",
    level: float = 0.95,
    null_value: float = 0.0,
    epsilon: float | None = None,
    reference: str | None = None,
    title: str | None = None,
    out: str | os.PathLike[str] | None = None,
    figures: bool | Sequence[str] | Mapping[str, Any] = True,
) -> "Results":
    """Analyse a CSV, Parquet or .dta file, or a DataFrame, that has a row for each estimate.

    The arguments from `estimate` to `replication` name its columns; `truth` may be a number. `by`
    names the cells, and a column among them named n is the sample size. Estimators are paired by
    `replication`, and without it not at all. A missing estimate is a counted failure, and so is
    one whose `converged` is false. The rest mean what they do in a config. Files are written only
    if `out` names a folder. Raises `InputError`.
    """
    by = list(dict.fromkeys([by] if isinstance(by, str) else by))
    given: dict[str, Any] = {
        "level": level,
        "epsilon": epsilon,
        "reference": reference,
        "title": title,
    }
    given |= {"claims": claims or None, "measures": measures, "contrasts": contrasts or None}
    keys = read_all(CONFIG, given | {"failures": failures}, Scope())
    if replication is None and estimator and (keys["contrasts"] or keys["failures"] == "common"):
        what = "contrasts take" if keys["contrasts"] else "`failures: common` takes"
        raise InputError(
            f"{what} knowing which rows share a data set; name the `replication` column"
        )
    null_value = REAL.read(null_value, "null_value", Scope())
    number = _as_number(truth)
    roles = _roles(
        by,
        value=estimate,
        se=se,
        lower=lower,
        upper=upper,
        p_value=p_value,
        df=df,
        converged=converged,
        truth=str(truth) if math.isnan(number) else None,
        estimator=estimator,
        target=target,
        replication=replication,
    )
    table = read_table(data, [*roles.values(), *by])

    from simstudy.identity import versions
    from simstudy.workflows.outside import Outside

    outside = Outside(table, roles, by, number)
    cells, parts = zip(*outside.cells(), strict=True)
    names, source = outside.estimators[1], Path(table.source).name
    about = f"the column {estimate} of {source}"
    index = Index(
        title=keys["title"] or f"Estimates in {source}",
        cells=list(cells),
        level=keys["level"],
        estimators={name: {"label": name, "about": about} for name in names},
        versions=versions(),
    )
    remarks = []
    if replication is None and len(names) > 1:
        remarks.append("No `replication` column was named, so estimators are not compared.")
    if any(each.truth_source for cell in cells for each in cell.series):
        remarks.append(
            f"{truth} differs within a cell, so the measures there are of estimate − truth; "
            "if it is a factor of the design, name it in `by` too."
        )
    if crossed := outside.empty_intervals:
        remarks.append(
            f"{lower} is above {upper} in {crossed:,} rows, which count as empty intervals."
        )
    if keys["reference"] and keys["reference"] not in names:
        raise InputError(unknown("reference estimator", keys["reference"], names))
    for cell in cells:
        set_comparisons(cell.series, {}, keys)
        for series in cell.series:
            series.null_value = null_value
    _read_requests(index, keys, figures, paired=replication is not None)
    return _analysed(index, parts, out, figures is not False, remarks)


def _as_number(truth: Any) -> float:
    """NaN if it names a column."""
    if isinstance(truth, str) and not truth.strip().lstrip("+-−.")[:1].isdigit():
        return math.nan
    return REAL.read(truth, "truth", Scope())


def _roles(by: Sequence[str], **columns: str | None) -> dict[str, str]:
    """The column for each role that has one. Only the truth may also be a factor."""
    roles = {role: name for role, name in columns.items() if name is not None}
    taken: dict[str, str] = {}
    for role, name in [*roles.items(), *(("by", name) for name in by)]:
        role = "estimate" if role == "value" else role
        if taken.get(name) and (taken[name], role) != ("truth", "by"):
            raise InputError(f"the column {shown(name)} is both `{taken[name]}` and `{role}`")
        taken[name] = role
    if "df" in roles and "se" not in roles:
        raise InputError("`df` makes t intervals from standard errors, so name the `se` column too")
    return roles


def _read_requests(index: Index, keys: Mapping[str, Any], figures: Any, paired: bool) -> None:
    """Check the measures, the claims and the figure options against the cells, and record them."""
    from simstudy.analysis.statements import read_statement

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
    index.figures = read_figures(document, None if isinstance(figures, bool) else figures, index)
    if document.problems:
        odd = [name for name in index.estimators if not name.isidentifier()] if claims else []
        hints = [f"In a claim, write a name such as {name} as `{name}`." for name in odd[:1]]
        raise InputError("\n".join([*document.problems.values(), *hints]))


def _analysed(
    index: Index, parts: Sequence["Part"], out: Any, figures: bool, remarks: list[str]
) -> "Results":
    from simstudy import api
    from simstudy.analysis.findings import analyse
    from simstudy.isolation import one_blas_thread
    from simstudy.report import data_files
    from simstudy.results import Results
    from simstudy.store.estimates import Store
    from simstudy.store.folder import Folder
    from simstudy.workflows.outside import KEY

    folder = None if out is None else Folder(Path(out))
    with folder.locked() if folder else nullcontext(), one_blas_thread():
        store = folder.store() if folder else Store(None)
        if folder:
            folder.check_free([*data_files.NAMES, "report.html"])
            for key in [key for key in store.keys() if key.startswith(KEY)]:  # noqa: SIM118
                store.forget(key)
            folder.write_index(index)
        for cell, part in zip(index.cells, parts, strict=True):
            store.add(cell.key, part)
        findings = analyse(index, store)
        remarks += api.publish(findings, folder, figures) if folder else []
    return Results(findings, folder.path if folder else None, remarks)
