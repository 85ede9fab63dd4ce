"""What a measure is read against, and how much of its axis to show."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from simstudy.analysis.measures import MEDIANS, SMOOTH
from simstudy.report.figures import scales
from simstudy.report.figures.view import View
from simstudy.report.glossary import GLOSSARY, percent
from simstudy.report.grid import Row, Selection

SPREADS = {"variance", "empirical_se", "mse", "rmse", "mae", "median_abs_error", "model_se"}
SPREADS |= {"mean_se", "interval_width"}
SHARES = {"coverage", "bias_eliminated_coverage", "rejection", "miss_rate", "failure_rate"}

Range = tuple[float, float, bool]
"""The least and the greatest value to show, and whether on a log scale."""


def ideal(view: View, measure: str) -> tuple[float | None, str]:
    """The value that a measure is read against, and its name in a legend if it needs one."""
    level = view.findings.index.level
    if measure.endswith("coverage"):
        return level, f"Nominal {percent(level)}"
    if measure == "rejection":
        return 1 - level, f"Nominal size {percent(1 - level)}"
    if measure.endswith("efficiency"):
        return 1.0, ""
    return None if measure in SPREADS or measure == "mean" else 0.0, ""


def numbers(rows: list[Row]) -> tuple[ndarray, ndarray, ndarray]:
    """The values, their limits (2 × rows), and whether each has heavy tails."""
    table = np.array([(row.value, row.lower, row.upper) for row in rows], float).T
    table[~np.isfinite(table)] = np.nan
    return table[0], table[1:], np.array([row.heavy for row in rows])


def value_ranges(view: View, measure: str, parts: Sequence[Selection]) -> list[Range]:
    """One for each panel. All are linear or all logarithmic.

    Panels of one target have the same range, unless that would flatten one of them.
    """
    tables = []
    for part in parts:
        rows = [view.grid.row(point, measure) for point in part.points]
        rows += [Row(point.series.truth) for point in part.points if measure == "mean"]
        tables.append([row for row in rows if np.isfinite(row.value)])
    if measure in SHARES:
        values, limits, _ = numbers([row for rows in tables for row in rows])
        # At least 0.04 round a nominal level, lest noise look like a fault.
        nominal = (ideal(view, measure)[0] or np.nan) + np.array([-0.02, 0.02])
        ends = np.clip([*values, *limits.ravel(), *nominal], 0, 1)
        low = np.nanmin(ends) if "coverage" in measure else 0.0
        return [(low, np.nanmax(ends), False)] * len(parts)
    each_values = [numbers(rows)[0] for rows in tables]
    positive = measure in SPREADS or measure.endswith("efficiency")
    ratio = np.inf if not positive else 8 if measure in SPREADS and view.x == "n" else 30
    log = all(each.min() > 0 for each in each_values)
    log &= any(scales.wants_log(each, ratio) for each in each_values)
    own = np.array([_range(view, measure, *each, log) for each in zip(parts, tables, strict=True)])
    targets = [part.levels("target") for part in parts]
    for target in targets:
        kin = np.array([each == target for each in targets])
        spans = np.log(own[kin]) if log else own[kin]
        if np.ptp(spans) <= 3 * np.ptp(spans, axis=1).min():
            own[kin] = own[kin].min(), own[kin].max()
    return [(low, high, log) for low, high in own]


def ordinary(measure: str, part: Selection) -> float:
    """A size at which the measure is no surprise. Epsilon is a tenth of the target's own scale."""
    power = SMOOTH[measure].power if measure in SMOOTH else int(measure in MEDIANS)
    scale = np.nanmax([0, *(10 * point.series.epsilon for point in part.points)])
    return float(scale**power)


def _range(
    view: View, measure: str, part: Selection, rows: list[Row], log: bool
) -> tuple[float, float]:
    """That of the values, stretched to any theory that lies near."""
    origin = 0.0 if measure in SPREADS else ideal(view, measure)[0]
    low, high = scales.reach(*numbers(rows), origin, log, ordinary(measure, part))
    room = (low / 3, high * 3) if log else (low - (high - low) / 2, high + (high - low) / 2)
    near = [row.theory for row in rows if room[0] < row.theory < room[1]]
    least = 0 if measure in SPREADS or measure.endswith("efficiency") else -np.inf
    low, high = max(min([low, *near]), least), max([high, *near])
    return low, 1.0 if high == least else high


def axis_label(measure: str, ranges: Sequence[Range]) -> str:
    return GLOSSARY[measure][0] + " (log\N{NO-BREAK SPACE}scale)" * ranges[0][2]
