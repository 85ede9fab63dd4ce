"""This module reads the keys that define or name measures: `measures`, `contrasts`, `precision`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.analysis.measures import Combination, Measure
from simstudy.analysis.measures.from_formula import FIELDS
from simstudy.analysis.user_measures import check_name, measures_with, user_measure
from simstudy.config.document import Document
from simstudy.core.params import TEXT, Scope
from simstudy.errors import Invalid, shown, unknown
from simstudy.formula import Formula
from simstudy.store.index import Index


def read_measures(document: Document, keys: Mapping[str, Any], index: Index) -> None:
    """Check `measures` and `contrasts`, and record them and `failures` in the index.

    Where the document already has problems, `index` may lack cells, and only wording is checked.
    """
    complete = not document.problems
    for name, written in (keys.get("measures") or {}).items():
        with document.at("measures", name):
            check_name(str(name))
            # A stand-in keeps a faulty measure from being reported again wherever it is named.
            index.measures[name] = "mean(value)"
            measure = user_measure(name, TEXT.read(written, name, Scope()))
            index.measures[name] = measure.definition
            _check_case(measure.name, index)
            if complete:
                _check_formulas(measure, index)
                _check_applies(measure, index)
    measures = measures_with(index.measures)
    for at, name in enumerate(keys.get("contrasts") or ()):
        with document.at("contrasts", at):
            if name not in measures:
                raise Invalid(unknown("measure", name, measures))
            if complete:
                _check_contrast(measures[name], index)
            if name not in index.contrasts:
                index.contrasts.append(name)
    index.failures = keys.get("failures") or "own"


def _check_case(name: str, index: Index) -> None:
    """Refuse names that differ only in case. Measures name files, and some systems ignore case."""
    for other in index.measures:
        if other != name and other.lower() == name.lower():
            raise Invalid(f"{name} and {other} differ only in case; rename one")


def _check_formulas(measure: Measure, index: Index) -> None:
    """Evaluate the formulas once in each scenario, with stand-ins for the replications."""
    combination = measure.statistic
    assert isinstance(combination, Combination)
    scenarios = {cell.scenario: cell.variables for cell in index.cells}.values()
    Formula(measure.definition).check([*FIELDS, *(name for each in scenarios for name in each)])
    terms = [f"#{at}" for at in range(len(combination.aggregates))]
    stand_ins = dict.fromkeys([*FIELDS, *terms], np.ones(2))
    for variables in scenarios:
        if not variables.keys() >= {*combination.params}:
            continue
        for formula in (*(each.expression for each in combination.aggregates), combination.formula):
            if formula.batch(variables, stand_ins).ndim > 1:
                raise Invalid(
                    f"{shown(measure.definition)} gives a vector; use truth for the target's own "
                    "true value, or name one entry, as in coefs[0]"
                )


def _check_applies(measure: Measure, index: Index) -> None:
    """Refuse a measure that no series can have, such as coverage in a study without intervals."""
    if need := unmet_need(measure, index):
        raise Invalid(f"no estimator here has {measure.name}, which needs {need}")


def unmet_need(measure: Measure, index: Index) -> str | None:
    """Return what a measure needs, in words, if no series of the study can have it."""
    needs = (measure.lacks(s, cell.variables) for cell in index.cells for s in cell.series)
    first = next(needs, None)
    return first if first and all(needs) else None


def _check_contrast(measure: Measure, index: Index) -> None:
    """Refuse a contrast unless some series and its reference both have the measure."""
    compared = False
    for cell in index.cells:
        by_name = {(each.estimator, each.target): each for each in cell.series}
        for series in cell.series:
            if series.reference and series.reference != series.estimator:
                compared, pair = True, (series, by_name[series.reference, series.target])
                if not any(measure.lacks(each, cell.variables) for each in pair):
                    return
    if not compared:
        raise Invalid("a contrast needs an estimator with the same target as its reference")
    _check_applies(measure, index)
    raise Invalid(f"no estimator here has {measure.name} together with its reference")


def check_precision(document: Document, index: Index) -> None:
    """Check the `precision` key. If the document already has problems, only names are checked."""
    complete, measures = not document.problems, measures_with(index.measures)
    # The mcse of a measure of higher order rests on moments that are poorly estimated.
    accepted = [name for name, measure in measures.items() if measure.order <= 2]
    for name in index.precision:
        with document.at("precision", name):
            if name not in measures:
                raise Invalid(unknown("measure", name, accepted))
            if name not in accepted:
                raise Invalid(f"the mcse of {name} is often a lower bound; it cannot stop a run")
            if complete:
                _check_applies(measures[name], index)
