"""This module finds what a claim covers: the cells that `when` admits, and the series in each."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.measures import Measure
from simstudy.analysis.placeholders import KNOWN, SIMULATED
from simstudy.analysis.statements import Arithmetic, MeasureTerm
from simstudy.analysis.user_measures import measures_with
from simstudy.caching import cached_property
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.formula import CONSTANTS, Formula, Name, Node, Operation, parse, unparse
from simstudy.store.index import CellRecord, Index, Series

Given = dict[tuple[str, str], set[str]]
"""This says, by estimator and target, which of "se", "interval" and "p_value" are given."""

SAME_TRUTH = 1e-12  # Truths with a smaller relative difference than this differ only by rounding.


class Absent(Invalid):
    """This error says that a cell lacks something that a claim names.

    It is a mistake only if every cell does.
    """


class ClaimCell:
    """A claim cell is a cell's `record`, with the look-ups that claims need.

    `at` is its position in the index, and `measures` are the study's. `gives` has what each
    estimator gives for each target in any cell of this one's model.
    """

    def __init__(
        self, at: int, record: CellRecord, measures: Mapping[str, Measure], gives: Given
    ) -> None:
        self.at, self.record, self.measures, self.gives = at, record, measures, gives
        self.variables = record.variables

    @cached_property
    def series(self) -> dict[str, dict[str, Series]]:
        found: dict[str, dict[str, Series]] = {}
        for each in self.record.series:
            found.setdefault(each.estimator, {})[each.target] = each
        return found

    def lacks(self, series: Series, term: str) -> str:
        """Return what a series lacks for a measure or another term, or "" if it lacks nothing."""
        if term == "truth":
            return "one truth for all replications" if math.isnan(series.truth) else ""
        measure = self.measures.get("bias" if term in ("rate", "consistent") else term)
        # Intervals that are missing from a whole cell have failed there, and a claim must say so.
        if len(gives := self.gives[series.estimator, series.target]) > len(series.gives):
            series = replace(series, gives=sorted(gives))
        return measure.lacks(series, self.variables) if measure else ""

    def targets(self, subject: Name) -> dict[str, Series]:
        """Return by target all of an estimator's series, the one named, or a vector's entries."""
        if subject.name not in self.series:
            raise Absent(unknown("estimator", subject.name, self.series))
        own = self.series[subject.name]
        if subject.member is None:
            return own
        wanted = subject.member.replace(" ", "")
        if wanted in own:
            return {wanted: own[wanted]}
        found = {
            target: series
            for target, series in own.items()
            if wanted in (target.replace(" ", ""), target.partition("[")[0])
        }
        if not found:
            raise Absent(unknown(f"target of {subject.name}", subject.member, own))
        return found

    def param(self, name: str, target: str) -> float:
        """Return a param's value; of a vector, the entry that is the target."""
        value = self.variables[name]
        if isinstance(value, list):
            if not (entry := re.fullmatch(rf"{re.escape(name)}\[([\d,]+)\]", target)):
                problem = f"{name} is a vector and {target or 'a sum'} is no entry of it; "
                raise Invalid(problem + f"write {name}[0], or truth(E) for an estimator's truth")
            return reduce(lambda rest, at: rest[int(at)], entry[1].split(","), value)  # type: ignore[return-value]
        if isinstance(value, str | Mapping):
            raise Invalid(f"{name} is {shown(value)}, not a number")
        return value


def claim_cells_of(index: Index) -> list[ClaimCell]:
    """Return every cell of a study, in the form that claims use."""
    measures = measures_with(index.measures)
    by_model: dict[str, Given] = {}
    for cell in index.cells:
        given = by_model.setdefault(cell.model, {})
        for series in cell.series:
            given.setdefault((series.estimator, series.target), set()).update(series.gives)
    return [
        ClaimCell(at, cell, measures, by_model[cell.model]) for at, cell in enumerate(index.cells)
    ]


@dataclass(slots=True, eq=False)
class Case:
    """A case is a claim's `Arithmetic` in one cell, for one target.

    `bound` has an entry for each of the terms: the series of a measure, or for a sum a case for
    each of its targets. `knowns` has the values of the known terms.
    """

    claim_cell: ClaimCell
    target: str
    bound: list[Any]
    knowns: list[float]

    def all_series(self) -> Iterator[Series]:
        """Yield each series that the case takes a measure of, those inside sums included."""
        for each in self.bound:
            if isinstance(each, Series):
                yield each
            else:
                yield from (series for inner in each for series in inner.bound)

    @property
    def unreliable_reason(self) -> str:
        """Return why one of the case's series cannot decide a claim, or "" if all can."""
        for series in self.all_series():
            if series.unreliable_reason:
                return f"{series.estimator} is unreliable: {series.unreliable_reason}"
        return ""


def cases(arithmetic: Arithmetic, claim_cell: ClaimCell, left_out: Counter[str]) -> list[Case]:
    """Return a case for each target that the claim's estimators share in a cell.

    What the cell lacks is counted in `left_out`. Raises `Invalid` if the estimators cannot be
    paired.
    """
    subjects = list(dict.fromkeys(each.subject for each in arithmetic.own))
    try:
        _check_names(arithmetic, claim_cell)
        pairings = _pairings(subjects, claim_cell)
    except Absent as error:
        left_out[str(error)] += 1
        return []
    sums = {each: cases(each, claim_cell, left_out) for each in list(arithmetic.nested())[1:]}
    if not all(sums.values()):
        return []
    own = [(subjects.index(each.subject), each.measure) for each in arithmetic.own]
    terms = [
        subjects.index(t.subject) if isinstance(t, MeasureTerm) else sums[t]
        for t in arithmetic.terms
    ]
    knowns = [
        subjects.index(k.subject) if isinstance(k, MeasureTerm) else k for k in arithmetic.knowns
    ]
    found = []
    for target, series in pairings:
        for at, measure in own:
            if need := claim_cell.lacks(series[at], measure):
                left_out[f"{measure}({unparse(subjects[at])}) needs {need}"] += 1
                break
        else:
            bound = [series[each] if isinstance(each, int) else each for each in terms]
            known = [
                series[k].truth if isinstance(k, int) else claim_cell.param(k, target)
                for k in knowns
            ]
            found.append(Case(claim_cell, target, bound, known))
    return found


def _check_names(arithmetic: Arithmetic, claim_cell: ClaimCell) -> None:
    for name in arithmetic.knowns:
        if isinstance(name, str) and name not in claim_cell.variables:
            if name in claim_cell.series:
                raise Invalid(f"{name} is an estimator; name a measure of it, as in bias({name})")
            raise Absent(unknown("name", name, [*claim_cell.variables, *CONSTANTS]))


def _pairings(subjects: list[Name], claim_cell: ClaimCell) -> list[tuple[str, list[Series]]]:
    """Return each target, with the series of each subject."""
    if not subjects:
        return [("", [])]
    targets = {subject: claim_cell.targets(subject) for subject in subjects}
    first, *others = targets.values()
    shared = reduce(and_, (each.keys() for each in others), first.keys())
    if shared:
        return [(t, [first[t], *[each[t] for each in others]]) for t in first if t in shared]
    single = {subject: next(iter(own.values())) for subject, own in targets.items()}
    described = " and ".join(f"{s.name} estimates {listed(own, 4)}" for s, own in targets.items())
    example = " and ".join(f"{each.estimator}.{each.target}" for each in single.values())
    if any(len(own) > 1 for own in targets.values()):
        raise Invalid(f"{described}, so they share no target; name one of each, as in {example}")
    truths = [each.truth for each in single.values()]
    agree = all(math.isclose(truth, truths[0], rel_tol=SAME_TRUTH) for truth in truths)
    if not agree and not all(subject.member for subject in subjects):
        raise Invalid(
            f"{described}, whose truths differ in {claim_cell.record.scenario}; give them one "
            f"`target`, or write {example} to compare them all the same"
        )
    return [(next(iter(first)), list(single.values()))]


def evaluated(formulas: Sequence[Formula], cases: Sequence[Case], points: ndarray) -> list[ndarray]:
    """Return each formula's values as cases × points, from terms as cases × points × terms."""
    shape, knowns = points.shape[:2], np.array([case.knowns for case in cases], float)
    data = {f"{SIMULATED}{at}": points[..., at].ravel() for at in range(points.shape[2])}
    data |= {f"{KNOWN}{at}": column.repeat(shape[1]) for at, column in enumerate(knowns.T)}
    found = []
    for formula in formulas:
        value = data.get(formula.text.strip("`"))
        value = formula.batch(cases[0].claim_cell.variables, data) if value is None else value
        if value.ndim > 1:
            raise Invalid("each side of a claim must be one number, not a vector")
        found.append(value.reshape(shape) if len(value) > 1 else np.full(shape, value[0]))
    return found


class Condition:
    """A condition is a claim's `when`: a formula in n and the params, which may test names.

    `scenario == heavy`, `model != normal` and the like compare text, with or without quotes. A
    cell that lacks a param which the condition needs does not meet it.
    """

    def __init__(self, text: str, claim_cells: list[ClaimCell]) -> None:
        self.text, self.tests = text, list[tuple[str, str, bool]]()
        self.choices = {"scenario": [claim_cell.record.scenario for claim_cell in claim_cells]}
        self.choices["model"] = [claim_cell.record.model for claim_cell in claim_cells]
        for claim_cell in claim_cells:
            for name, value in claim_cell.variables.items():
                if isinstance(value, str):
                    self.choices.setdefault(name, []).append(value)
        self.formula = Formula(
            unparse(self._with_text_tests_replaced(parse(re.sub("[\"'“”‘’]", "`", text))))
        )
        tests = [f"#{at}" for at in range(len(self.tests))]
        self.formula.check(
            {*(name for claim_cell in claim_cells for name in claim_cell.variables), *tests}
        )

    def _with_text_tests_replaced(self, node: Node) -> Node:
        """Return a formula with a name in place of each comparison of text, which joins `tests`."""
        match node:
            case Operation("==" | "!=", (Name(name), Name(text, None))) if name in self.choices:
                if not any(is_named(each, text) for each in self.choices[name]):
                    names = [each.partition(", ")[0] for each in self.choices[name]]
                    raise Invalid(unknown(name, text, dict.fromkeys(names)))
                self.tests.append((name, text, node.operator == "=="))
                return Name(f"#{len(self.tests) - 1}")
            case Operation(operator, args):
                return Operation(operator, tuple(map(self._with_text_tests_replaced, args)))
        return node

    def admits(self, claim_cell: ClaimCell) -> bool:
        """Return whether a cell meets the condition."""
        known = {
            "scenario": claim_cell.record.scenario,
            "model": claim_cell.record.model,
            **claim_cell.variables,
        }
        for at, (name, text, equal) in enumerate(self.tests):
            known[f"#{at}"] = is_named(str(known.get(name)), text) == equal
        return self._holds(self.formula.tree, known)

    def _holds(self, node: Node, known: Mapping[str, Any]) -> bool:
        if isinstance(node, Operation) and node.operator in ("and", "or"):
            join = all if node.operator == "and" else any
            return join(self._holds(each, known) for each in node.args)
        formula = Formula(unparse(node))
        if not formula.names <= {*known, *CONSTANTS}:
            return False
        met = formula(known)
        if met.ndim or not (met in (0, 1) or math.isnan(met)):
            raise Invalid(f"when is {shown(self.text)}; it must be a condition, such as n <= 30")
        return bool(met == 1)


def is_named(name: str, wanted: str) -> bool:
    """Return whether a scenario has the wanted name, or belongs to its grid.

    The name `heavy` stands for `heavy, df=2`, `heavy, df=3` and so on.
    """
    return name == wanted or name.startswith(f"{wanted}, ")
