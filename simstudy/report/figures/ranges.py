"""This module finds what a measure is read against, and how much of its axis to show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.analysis.measures import Measure
from simstudy.report.figures import scales
from simstudy.report.figures.view import StudyView
from simstudy.report.grid import Selection, SummaryRow
from simstudy.report.phrases import percent

# An axis is logarithmic if the values span this factor. A spread against n is expected to fall as a
# power, which a log axis makes straight, so it needs less.
LOG_RATIO, LOG_RATIO_AGAINST_N = 30, 8
AROUND_NOMINAL = 0.02  # At least this is shown on each side, so that noise does not look like bias.
MOST_WIDENING = 3  # how many times its own range a panel's axis may span, to be shared


class AxisRange(NamedTuple):
    """A range has the least and the greatest value to show, on a linear or a log scale."""

    low: float
    high: float
    log: bool


def ideal(view: StudyView, measure: str) -> tuple[float | None, str]:
    """Return the value that a measure is read against, and its name in a legend if it needs one."""
    value = view.grid.measures[measure].ideal
    if not callable(value):
        return value, ""
    nominal = value(view.findings.index.level)
    return nominal, f"Nominal {'size ' if measure == 'rejection' else ''}{percent(nominal)}"


def is_spread(measure: Measure) -> bool:
    """Return whether a measure is a size, which has no ideal value and may span decades."""
    return measure.positive and measure.ideal is None


def is_coverage(view: StudyView, measure: str) -> bool:
    """Return whether a measure is a rate that is read against the nominal level."""
    return callable(view.grid.measures[measure].ideal) and measure != "rejection"


def numbers(rows: list[SummaryRow]) -> tuple[ndarray, ndarray, ndarray]:
    """Return the rows' values, their limits (2 × rows), and whether each is flagged."""
    table = np.array([(row.value, row.lower, row.upper) for row in rows], float).T
    table[~np.isfinite(table)] = np.nan
    return table[0], table[1:], np.array([row.flagged for row in rows])


def value_ranges(view: StudyView, measure: str, parts: Sequence[Selection]) -> list[AxisRange]:
    """Return the range of the measure's axis for each panel. All are linear or all logarithmic.

    Panels of one target have the same range, unless that would flatten one of them.
    """
    tables, record = [], view.grid.measures[measure]
    for part in parts:
        rows = [view.grid.row(point, measure) for point in part.points]
        rows += [SummaryRow(point.series.truth) for point in part.points if measure == "mean"]
        tables.append([row for row in rows if np.isfinite(row.value)])
    if record.is_rate:
        values, limits, _ = numbers([row for rows in tables for row in rows])
        nominal = (ideal(view, measure)[0] or np.nan) + np.array([-AROUND_NOMINAL, AROUND_NOMINAL])
        ends = np.clip([*values, *limits.ravel(), *nominal], 0, 1)
        low = np.nanmin(ends) if is_coverage(view, measure) else 0.0
        return [AxisRange(low, np.nanmax(ends), False)] * len(parts)
    each_values = [numbers(rows)[0] for rows in tables]
    ratio = LOG_RATIO_AGAINST_N if is_spread(record) and view.x == "n" else LOG_RATIO
    log = record.positive and all(each.min() > 0 for each in each_values)
    log &= any(scales.wants_log(each, ratio) for each in each_values)
    own = np.array([_range(view, measure, *each, log) for each in zip(parts, tables, strict=True)])
    targets = [part.levels("target") for part in parts]
    for target in targets:
        same_target = np.array([each == target for each in targets])
        spans = np.log(own[same_target]) if log else own[same_target]
        if np.ptp(spans) <= MOST_WIDENING * np.ptp(spans, axis=1).min():
            own[same_target] = own[same_target].min(), own[same_target].max()
    return [AxisRange(low, high, log) for low, high in own]


def ordinary(measure: str, part: Selection) -> float:
    """Return a size below which a value of the measure is never taken for an outlier.

    It is the target's own scale, which is ten times its epsilon, in the measure's unit.
    """
    power = part.grid.measures[measure].power
    scale = np.nanmax([0, *(10 * point.series.epsilon for point in part.points)])
    return float(scale**power)


def _range(
    view: StudyView, measure: str, part: Selection, rows: list[SummaryRow], log: bool
) -> tuple[float, float]:
    """Return the range of the values, stretched to any theory that lies near."""
    record = view.grid.measures[measure]
    origin = 0.0 if is_spread(record) else ideal(view, measure)[0]
    low, high = scales.robust_range(*numbers(rows), origin, log, ordinary(measure, part))
    room = (low / 3, high * 3) if log else (low - (high - low) / 2, high + (high - low) / 2)
    near = [row.theory for row in rows if room[0] < row.theory < room[1]]
    least = 0 if record.positive else -np.inf
    low, high = max(min([low, *near]), least), max([high, *near])
    return low, 1.0 if high == least else high


def axis_label(view: StudyView, measure: str, ranges: Sequence[AxisRange]) -> str:
    """Return the measure's label for an axis, which says if the scale is logarithmic."""
    label = view.text(view.grid.labels.measure(measure))
    return f"{label} (log\N{NO-BREAK SPACE}scale)" if ranges[0].log else label
