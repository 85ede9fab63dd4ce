"""The user's measures: arithmetic on means, rates and quantiles of formulas."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.measured import Measured, Z, blank, with_limits
from simstudy.analysis.measures import MEASURES, Aggregate, Combination, Quantile, Rate, Smooth
from simstudy.analysis.propagation import UNDEFINED, propagate
from simstudy.analysis.quantiles import quantile_measure
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.rates import share
from simstudy.analysis.sample import Sample, limits
from simstudy.analysis.series_data import Rows, SeriesData, intersection
from simstudy.analysis.smooth import smooth_measures
from simstudy.errors import Invalid, shown
from simstudy.formula import Formula

MOST_ROUNDING = 1e-3
"""A measure has no value if rounding may have moved it by more than its mcse and this share."""


def _field(data: SeriesData, name: str) -> Any:
    stored = data.stored
    if name == "truth":
        return np.array([data.series.truth]) if data.truths is None else data.truths
    if name in ("lower", "upper"):
        ends = limits(stored.value, stored.se, stored.lower, stored.upper, stored.df, data.level)
        return np.atleast_1d(ends[name == "upper"])
    field = getattr(stored, name)
    return np.array([math.nan]) if field is None else field


def expression_values(expression: Formula, data: SeriesData) -> ndarray:
    """A formula's value in every replication; NaN where it is undefined. Raises `Invalid`."""
    if expression not in data.memo:
        names = expression.names & {"value", "truth", "se", "lower", "upper", "p_value"}
        values = expression.batch(data.variables, {name: _field(data, name) for name in names})
        if values.ndim > 1:
            raise Invalid(f"{shown(expression.text)} must be one number, not a vector")
        data.memo[expression] = np.broadcast_to(values, data.total)
    return data.memo[expression]


def defined_rows(combination: Combination, data: SeriesData) -> Rows:
    """The replications in which every aggregate has a value.

    An infinite value counts in a rate or a quantile. A mean leaves it out if the fit failed, as the
    built-in means leave out an infinite estimate.
    """
    masks = []
    for aggregate in combination.aggregates:
        values = expression_values(aggregate.expression, data)
        masks.append(~np.isnan(values))
        if isinstance(aggregate.statistic, Smooth) and data.succeeded is not None:
            masks.append(data.succeeded | ~np.isinf(values))
    return intersection(masks)


def combination_measure(
    name: str, combination: Combination, data: SeriesData, rows: Rows
) -> Measured:
    """The measure `name` over some of the `defined_rows`, of which there is at least one."""
    terms = [_aggregate(name, each, data, rows) for each in combination.aggregates]
    if combination.formula.text == "`#0`":
        return terms[0]
    if valueless := [each for each in terms if math.isnan(each.quantity.value)]:
        return valueless[0]
    combined = partial(
        _combined, combination, {**data.variables, "truth": data.series.truth}, terms
    )
    quantity = combined(Z, 0)
    if not math.isfinite(quantity.value):
        doubt = f"the {name} of {data.series.estimator} is not a finite number"
        return blank("the formula does not give a finite number", doubt, data.count(rows))
    if _is_lost_in_rounding(quantity, combination, terms):
        note = "its means cancel to within rounding; write value - truth in place of value"
        return blank(note, f"for the {name} of {data.series.estimator}, {note}", data.count(rows))

    def slack(z: float, failed: int) -> tuple[float, float]:
        at_z = combined(z, failed)
        extra = z * (at_z.mcse - quantity.mcse)
        return at_z.below + extra, at_z.above + extra

    found = with_limits(quantity, slack)
    if quantity.doubt == UNDEFINED:
        found.lower, found.upper, found.note = math.nan, math.nan, UNDEFINED
    for term in terms:
        if math.isnan(term.lower):
            found.lower, found.upper, found.note = math.nan, math.nan, term.note
            if term.flag:
                found.flag = term.flag
                break
    return found


def _is_lost_in_rounding(
    quantity: Quantity, combination: Combination, terms: Sequence[Measured]
) -> bool:
    """Whether large means cancel, as mean(value^2) and mean(value)^2 do for values far from 0."""
    varying_means = sum(
        isinstance(aggregate.statistic, Smooth) and term.quantity.mcse > 0
        for aggregate, term in zip(combination.aggregates, terms, strict=True)
    )
    negligible = max(quantity.mcse, MOST_ROUNDING * abs(quantity.value))
    return varying_means > 1 and quantity.rounding > negligible


def _combined(
    combination: Combination, variables: Any, terms: Sequence[Measured], z: float, failed: int
) -> Quantity:
    def formulas(points: ndarray) -> list[ndarray]:
        data = {f"#{at}": column for at, column in enumerate(points[0].T)}
        value, *divisors = (
            each.batch(variables, data)[None]
            for each in (combination.formula, *combination.divisors)
        )
        if value.ndim > 2:
            raise Invalid("a measure must be one number, not a vector")
        return [value, np.zeros_like(value), *divisors]

    (difference,) = propagate(formulas, [[each.at(z, failed) for each in terms]], z)
    return difference.error


def _aggregate(name: str, aggregate: Aggregate, data: SeriesData, rows: Rows) -> Measured:
    """The formula's values are treated as estimates, so they get all the checks that those do."""
    statistic, text = aggregate.statistic, aggregate.expression.text
    values = expression_values(aggregate.expression, data)
    series = replace(
        data.series,
        estimator=f"{text} for {data.series.estimator}",
        truth=0.0 if isinstance(statistic, Quantile) else math.nan,
        exact={},
    )
    sample = Sample(series, replace(data.stored, value=values), data.level, rows=rows)
    if isinstance(statistic, Rate):
        return share(sample.value != 0, rows)
    if isinstance(statistic, Quantile):
        return quantile_measure(name, statistic, sample)
    if infinite := np.count_nonzero(np.isinf(sample.value)):
        note = f"{text} is infinite in {infinite:,} of the replications"
        return blank(note, f"for {data.series.estimator}, {note}", sample.count)
    (found,) = smooth_measures([MEASURES["mean"]], sample)
    if sample.constant and sample.count > 1:
        found.note = f"{text} does not vary, so there are no limits"
    return found
