"""This module makes one series' rows of the summary, and its contrasts with the reference."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simstudy.analysis.evaluation import evaluate, rows_for
from simstudy.analysis.measured import Measured, Z, with_limits
from simstudy.analysis.measures import Measure
from simstudy.analysis.passes import intersection
from simstudy.analysis.quantities import weighted_sum
from simstudy.analysis.series_data import SeriesData


class Row(NamedTuple):
    """A row has the columns of the summary after those that name the cell and the series."""

    measure: str
    value: float
    mcse: float
    lower: float
    upper: float
    theory: float
    theory_kind: str
    used: int
    failed: int
    warned: int
    note: str
    flag: str


COLUMNS = Row._fields


def applicable(measures: Iterable[Measure], data: SeriesData) -> list[Measure]:
    """Return those of the measures that a series has."""
    found = [each for each in measures if not each.lacks(data.series, data.variables)]
    return [each for each in found if not each.needs_estimates] if data.is_test else found


def rows(measures: Iterable[Measure], data: SeriesData) -> list[Row]:
    """Return one row for each of the measures that the series has."""
    wanted, warned = applicable(measures, data), _warned(data)
    with np.errstate(all="ignore"):
        found = evaluate(wanted, data)
    return [_row(measure, data, each, warned) for measure, each in zip(wanted, found, strict=True)]


def _warned(*series: SeriesData) -> int:
    if not (warning := [each.stored for each in series if each.stored.has("warning")]):
        return 0
    return series[0].passes.count(
        lambda span: np.any([each.field("warning", span).given for each in warning], axis=0)
    )


def _row(measure: Measure, data: SeriesData, found: Measured, warned: int) -> Row:
    quantity = found.quantity
    counted = data.count(data.succeeded) if measure.counts_failures else quantity.used
    return Row(
        measure.name,
        quantity.value,
        quantity.reported_mcse,
        found.lower,
        found.upper,
        found.theory,
        found.theory_kind,
        quantity.used,
        data.total - counted,
        warned,
        found.note,
        found.flag.value,
    )


def contrast_rows(measures: Iterable[Measure], data: SeriesData) -> list[Row]:
    """Return rows of the series minus its reference, where both have the measure."""
    if (reference := data.reference) is None:
        return []
    table, warned = [], _warned(data, reference)
    for measure in applicable(applicable(measures, data), reference):
        common = intersection(rows_for(measure, each) for each in (data, reference))
        with np.errstate(all="ignore"):
            found = _contrast(*(evaluate([measure], each, common)[0] for each in (data, reference)))
        row = _row(measure, data, found, warned)
        table.append(row._replace(failed=data.total - row.used))
    return table


def _contrast(own: Measured, theirs: Measured) -> Measured:
    difference = weighted_sum([own.at(Z), theirs.at(Z)], [1, -1])
    if abs(difference.value) <= own.quantity.rounding + theirs.quantity.rounding:
        difference.value = 0.0
    found = with_limits(difference)
    if math.isnan(own.quantity.mcse + theirs.quantity.mcse):
        difference.mcse = math.nan
    for whose, side in (("in the reference: ", theirs), ("", own)):
        if math.isnan(side.lower):
            found.lower, found.upper, found.note = math.nan, math.nan, whose + side.note
        found.flag = side.flag or found.flag
    if not math.isnan(theory := own.theory - theirs.theory):
        exact = own.theory_kind == theirs.theory_kind == "exact"
        found.theory, found.theory_kind = theory, "exact" if exact else "asymptotic"
    return found
