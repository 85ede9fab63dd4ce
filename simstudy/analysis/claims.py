"""This module checks a study's claims on each cell, while the cell's samples are in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from statistics import NormalDist
from typing import Any

import numpy as np

from simstudy.analysis import convergence
from simstudy.analysis.cases import Case, ClaimCell, Condition, cases, claim_cells_of
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.evidence import INCONCLUSIVE, SUPPORTED, Evidence, compare, same
from simstudy.analysis.failures import Criteria
from simstudy.analysis.kolmogorov import compare_distributions
from simstudy.analysis.statements import ACROSS_SIZES, DISTRIBUTION, ClaimPart, read_statement
from simstudy.analysis.verdicts import require_precision, verdict
from simstudy.store.index import Index

RISK = 0.001
"""This is the chance that any of a claim's intervals misses the true value."""

COLUMNS = ("claim", "verdict", "expected", "bound", "finding", "when", "within", "given")
CELL_COLUMNS = (
    *("number", "claim", "scenario", "n", "target", "left", "right", "difference", "mcse"),
    *("lower", "upper", "tolerance", "used", "verdict", "note"),
)

_EXAMINERS: dict[str, Callable[[ClaimPart, Sequence[Case], CellSamples, Criteria], list[Any]]] = {
    **dict.fromkeys(("comparison", "efficient"), compare),
    **dict.fromkeys(("rate", "consistent", "asymptotically_normal"), convergence.observe),
    "same": same,
    DISTRIBUTION: compare_distributions,
}


class Claim:
    """A claim holds one entry of `Index.claims`, and the evidence that is gathered for it.

    Each of its `questions` has a part of the claim, the case to report, and the cases to examine.
    Those are the same case, or for a claim across sizes two or three, or none if all are too close.
    """

    def __init__(
        self, entry: Mapping[str, Any], claim_cells: list[ClaimCell], index: Index
    ) -> None:
        self.entry, self.left_out = entry, Counter[str]()
        if entry.get("when"):
            claim_cells = list(filter(Condition(entry["when"], claim_cells).admits, claim_cells))
        estimators = {
            *index.estimators,
            *(name for claim_cell in claim_cells for name in claim_cell.series),
        }
        self.questions: list[tuple[ClaimPart, Case, Sequence[Case]]] = []
        for part in read_statement(entry["claim"], entry.get("within"), estimators, index.measures):
            found = [
                each
                for claim_cell in claim_cells
                for each in cases(part.arithmetic, claim_cell, self.left_out)
            ]
            if part.kind not in ACROSS_SIZES:
                self.questions += [(part, case, (case,)) for case in found]
                continue
            groups: dict[tuple[str, str], list[Case]] = {}
            for case in found:
                groups.setdefault((case.claim_cell.record.scenario, case.target), []).append(case)
            for group in groups.values():
                by_size = {
                    case.claim_cell.record.n: case for case in group if case.claim_cell.record.n
                }
                sizes = convergence.sizes_for(part.kind, by_size)
                needs = [by_size[n] for n in sizes]
                self.questions.append((part, (needs or group)[-1], needs))
        z = -NormalDist().inv_cdf(RISK / 2 / max(len(self.questions), 1))
        self.criteria = Criteria(z, given_success=entry.get("given") == "success")
        self.seen: dict[Case, Any] = {}
        self.seen_among_successes: dict[Case, Any] = {}

    def examine(self, part: ClaimPart, some: Sequence[Case], samples: CellSamples) -> None:
        """Look at some cases of one cell; and again among the successes, where any fit failed."""
        examiner = _EXAMINERS[part.kind]
        self.seen.update(zip(some, examiner(part, some, samples, self.criteria), strict=True))
        if failing := [case for case in some if self.seen[case].failed]:
            found = examiner(part, failing, samples, self.criteria._replace(given_success=True))
            self.seen_among_successes.update(zip(failing, found, strict=True))

    def evidence(self) -> list[Evidence]:
        """Return the evidence on each question, once every cell has been examined."""
        found = self._evidence(self.seen)
        if self.seen_among_successes:
            conditional = self._evidence(self.seen | self.seen_among_successes)
            for each, among_successes in zip(found, conditional, strict=True):
                if each.failed and each.verdict == INCONCLUSIVE:
                    each.among_successes = among_successes
        return found

    def _evidence(self, seen: Mapping[Case, Any]) -> list[Evidence]:
        found = []
        for part, case, needs in self.questions:
            if reason := next(filter(None, (each.unreliable_reason for each in needs)), ""):
                found.append(Evidence(part, case, note=reason))
            elif len(needs) == 1:
                found.append(copy(seen[needs[0]]))
            elif needs:
                by_size = [seen[each] for each in needs]
                found.append(convergence.conclude(part, case, by_size, self.criteria.z))
            else:
                note = f"the sample sizes must span a factor of {convergence.SPAN} to show this"
                found.append(Evidence(part, case, note=note))
        require_precision(found)
        return found


class ClaimChecker:
    """The checker gathers the evidence for all of a study's claims.

    Call `examine` for every group of series of every cell, in any order and from any thread. Then
    `tables` gives the verdicts.
    """

    def __init__(self, index: Index, entries: Iterable[Mapping[str, Any]]) -> None:
        claim_cells = claim_cells_of(index)
        self.scenarios = len({cell.scenario for cell in index.cells})
        self.claims = [Claim(entry, claim_cells, index) for entry in entries]
        self.waiting: list[list[tuple[Claim, ClaimPart, Case]]] = [[] for _ in claim_cells]
        for claim in self.claims:
            for part, _, needs in claim.questions:
                for case in needs:
                    self.waiting[case.claim_cell.at].append((claim, part, case))

    def claim_schedule(
        self, at: int, samples: CellSamples
    ) -> list[dict[tuple[Claim, ClaimPart], list[Case]]]:
        """Return, for each group of a cell's series, the cases whose last series is in it."""
        due: list[dict[tuple[Claim, ClaimPart], list[Case]]] = [{} for _ in samples.series_groups]
        group_of = {
            id(series): at for at, each in enumerate(samples.series_groups) for series in each
        }
        for claim, part, case in self.waiting[at]:
            last = max(group_of[id(each)] for each in case.all_series()) if len(due) > 1 else 0
            due[last].setdefault((claim, part), []).append(case)
        return due

    @staticmethod
    def examine(due: Mapping[tuple[Claim, ClaimPart], list[Case]], samples: CellSamples) -> None:
        with np.errstate(all="ignore"):
            for (claim, part), some in due.items():
                claim.examine(part, some, samples)

    def tables(self) -> tuple[list[tuple], list[tuple]]:
        """Return the rows of `COLUMNS`, one for each claim, and those of `CELL_COLUMNS`."""
        rows, cell_rows = [], []
        for number, claim in enumerate(self.claims, 1):
            with np.errstate(all="ignore"):
                entry, evidence = claim.entry, claim.evidence()
            decided, bound, finding = verdict(evidence, claim.left_out, self.scenarios)
            options = [entry.get(key) or "" for key in ("when", "within", "given")]
            expected = entry.get("expect") or SUPPORTED
            rows.append((entry["claim"], decided, expected, bound, finding, *options))
            cell_rows += [
                (
                    *(
                        number,
                        entry["claim"],
                        e.case.claim_cell.record.scenario,
                        e.case.claim_cell.record.n,
                    ),
                    *(e.case.target, e.left, e.right, e.left - e.right, e.mcse, e.lower, e.upper),
                    *(e.tolerance, e.used, e.verdict, e.note),
                )
                for e in evidence
            ]
        return rows, cell_rows
