"""This module reads the `claims`, and checks them against the study's estimators and cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simstudy.analysis.cases import Case, ClaimCell, Condition, cases, claim_cells_of, evaluated
from simstudy.analysis.statements import Arithmetic, read_statement
from simstudy.config.document import Document
from simstudy.core.params import TEXT, Choice, Param, Scope, read_all
from simstudy.errors import Invalid, shown, unknown
from simstudy.store.index import Index

CLAIM = {
    "claim": Param("the statement, such as bias(var_mle) == -sigma^2 / n", TEXT),
    "when": Param("a condition on n, params or scenario; other cells are left out", TEXT, None),
    "within": Param(
        "the tolerance: a formula, or a share of the right side such as 5%", TEXT, None
    ),
    "given": Param(
        "success: judge only the replications in which the claim's estimators succeeded",
        Choice(("success",)),
        None,
    ),
    "expect": Param(
        "the verdict that --check wants; by default, supported",
        Choice(("supported", "refuted", "inconclusive")),
        None,
    ),
}
NAME_HINTS = {
    "scenario": "write `when: scenario == NAME`",
    **dict.fromkeys(("if", "where"), "use when"),
    **dict.fromkeys(("tolerance", "tol"), "use within"),
    **dict.fromkeys(("expected", "verdict"), "use expect"),
}


def read_claims(document: Document, written: Sequence[Any], index: Index) -> list[dict[str, Any]]:
    """Read and check the `claims`.

    Where the document already has problems, `index` may lack cells, series and theory.
    """
    complete, claims = not document.problems, []
    cells = claim_cells_of(index)
    for position, each in enumerate(written):
        with document.at("claims", position):
            claims.append(_read_claim(each))
            check_claim(claims[-1], cells, index, complete)
    return claims


def _read_claim(written: Any) -> dict[str, Any]:
    """Return the keys of one claim, which is written as a statement or as a map."""
    given = {"claim": written} if isinstance(written, str) else written
    if not isinstance(given, Mapping):
        raise Invalid(f"the claim is {shown(written)}; write one such as unbiased(mle)")
    return read_all(CLAIM, given, Scope(), name_hints=NAME_HINTS)


def check_claim(
    entry: Mapping[str, Any], cells: list[ClaimCell], index: Index, complete: bool = True
) -> None:
    """Raise `Invalid` for a claim that cannot be judged in this study.

    Unless the index is `complete`, only the wording and names are checked.
    """
    parts = read_statement(entry["claim"], entry.get("within"), index.estimators, index.measures)
    for arithmetic in (each for part in parts for each in part.arithmetic.nested()):
        for _, subject in arithmetic.own:
            if index.estimators and subject.name not in index.estimators:
                raise Invalid(unknown("estimator", subject.name, index.estimators))
    if not complete:
        return
    admitted = cells
    if entry.get("when"):
        try:
            admitted = list(filter(Condition(entry["when"], cells).admits, cells))
        except Invalid as error:
            raise Invalid(str(error), ("when",)) from None
    if not admitted:
        return
    for part in parts:
        left_out = Counter[str]()
        found = (cases(part.arithmetic, cell, left_out) for cell in admitted)
        examples = {each[0].claim_cell.record.model: each[0] for each in found if each}
        if not examples:
            raise Invalid(f"in {shown(entry['claim'])}: {next(iter(left_out))}")
        for case in examples.values():
            _try_arithmetic(part.arithmetic, case)


def _try_arithmetic(arithmetic: Arithmetic, case: Case) -> None:
    """Evaluate a claim's formulas once, with 1 for each measure, to raise any error in them now."""
    _, _, *within = evaluated(arithmetic.sides, [case], np.ones((1, 1, len(arithmetic.terms))))
    if within and within[0][0, 0] < 0:
        raise Invalid(f"within is {within[0][0, 0]:g}; it cannot be below 0", ("within",))
    for term, bound in zip(arithmetic.terms, case.bound, strict=True):
        if isinstance(term, Arithmetic):
            _try_arithmetic(term, bound[0])
