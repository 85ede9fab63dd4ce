"""This module evaluates measures that are arithmetic on means, rates and quantiles of formulas."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.intervals import limits
from simstudy.analysis.measured import Measured, Z, blank, with_limits
from simstudy.analysis.measures import MEASURES, Aggregate, Combination, Quantile, Rate, Smooth
from simstudy.analysis.passes import Rows
from simstudy.analysis.placeholders import SIMULATED, is_first_term
from simstudy.analysis.propagation import UNDEFINED, propagate
from simstudy.analysis.quantiles import quantile_measure
from simstudy.analysis.quantities import Quantity
from simstudy.analysis.rates import rate_measures
from simstudy.analysis.series_data import SeriesData, sample_of
from simstudy.analysis.smooth import smooth_measures
from simstudy.errors import Invalid, shown
from simstudy.formula import Formula
from simstudy.store.spans import Span

MOST_ROUNDING = 1e-3
"""A measure has no value if rounding may have moved it by more than its mcse and this share."""


class _Expression:
    """These `Fields` have a formula's value in each replication, and NaN where it has none.

    They do not hold the `SeriesData`, whose results hold them: the estimates would then stay in
    memory until Python next collects cycles.
    """

    def __init__(self, expression: Formula, data: SeriesData) -> None:
        self.expression, self.variables = expression, data.variables
        self.stored, self.level = data.stored, data.level
        self.truth, self.truths = data.series.truth, data.truths
        self.known: dict[Formula, ndarray] | None = (
            None if data.passes.is_long else data.memo.setdefault("values of formulas", {})
        )

    def _named(self, name: str, span: Span) -> Any:
        """Return what a name such as `value` or `upper` stands for, in a span's replications."""
        stored, truths = self.stored, self.truths
        if name == "truth":
            return np.array([self.truth]) if truths is None else truths.field("value", span)
        if name in ("lower", "upper"):
            value, se, lower, upper, df = (
                stored.field(each, span) for each in ("value", "se", "lower", "upper", "df")
            )
            return np.atleast_1d(limits(value, se, lower, upper, df, self.level)[name == "upper"])
        field = stored.field(name, span)
        return np.array([math.nan]) if field is None else field

    def field(self, name: str, span: Span) -> Any:
        """Return the formula's values in a span. Raises `Invalid` if it gives a vector."""
        if name != "value":
            return None
        expression, known = self.expression, self.known
        if known and expression in known:
            return known[expression]
        names = expression.names & {"value", "truth", "se", "lower", "upper", "p_value"}
        values = expression.batch(self.variables, {n: self._named(n, span) for n in names})
        if values.ndim > 1:
            raise Invalid(f"{shown(expression.text)} must be one number, not a vector")
        values = np.broadcast_to(values, span.stop - span.start)
        if known is not None:
            known[expression] = values
        return values

    def has(self, name: str) -> bool:
        return name == "value"

    def surely_finite(self, name: str) -> bool:
        return False


def defined_rows(combination: Combination, data: SeriesData) -> Rows:
    """Return the replications in which every aggregate has a value.

    An infinite value counts in a rate or a quantile. A mean leaves it out if the fit failed, as the
    built-in means leave out an infinite estimate.
    """
    succeeded = data.succeeded

    def is_defined(span: Span) -> ndarray:
        defined = np.ones(span.stop - span.start, bool)
        for aggregate in combination.aggregates:
            values = _Expression(aggregate.expression, data).field("value", span)
            defined &= ~np.isnan(values)
            if isinstance(aggregate.statistic, Smooth) and succeeded is not None:
                defined &= succeeded.mask(span) | ~np.isinf(values)
        return defined

    return data.passes.rows_where(is_defined)


def combination_measure(
    name: str, combination: Combination, data: SeriesData, rows: Rows
) -> Measured:
    """Return the measure `name` over some of the `defined_rows`, of which there is at least one."""
    terms = [_aggregate(name, each, data, rows) for each in combination.aggregates]
    if is_first_term(combination.formula):
        return terms[0]
    if valueless := [each for each in terms if math.isnan(each.quantity.value)]:
        return valueless[0]
    combined = partial(
        _combined, combination, {**data.variables, "truth": data.series.truth}, terms
    )
    quantity = combined(Z, 0)
    if not math.isfinite(quantity.value):
        unreliable_reason = f"the {name} of {data.series.estimator} is not a finite number"
        return blank(
            "the formula does not give a finite number", unreliable_reason, data.count(rows)
        )
    if _is_lost_in_rounding(quantity, combination, terms):
        note = "its means cancel to within rounding; write value - truth in place of value"
        return blank(note, f"for the {name} of {data.series.estimator}, {note}", data.count(rows))

    def slack(z: float, failed: int) -> tuple[float, float]:
        at_z = combined(z, failed)
        extra = z * (at_z.mcse - quantity.mcse)
        return at_z.below + extra, at_z.above + extra

    found = with_limits(quantity, slack)
    if quantity.unreliable_reason == UNDEFINED:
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
    """Return whether large means cancel, so that rounding decides the result.

    That happens to mean(value^2) - mean(value)^2 for values far from 0.
    """
    varying_means = sum(
        isinstance(aggregate.statistic, Smooth) and term.quantity.mcse > 0
        for aggregate, term in zip(combination.aggregates, terms, strict=True)
    )
    negligible = max(quantity.mcse, MOST_ROUNDING * abs(quantity.value))
    return varying_means > 1 and quantity.rounding > negligible


def _combined(
    combination: Combination, variables: Any, terms: Sequence[Measured], z: float, failed: int
) -> Quantity:
    """Return the formula of some aggregates, with their errors carried through it."""

    def formulas(points: ndarray) -> list[ndarray]:
        data = {f"{SIMULATED}{at}": column for at, column in enumerate(points[0].T)}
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
    """Return one mean, rate or quantile of a formula, with its error.

    The formula's values are treated as estimates, so they get all the checks that those do.
    """
    statistic, text = aggregate.statistic, aggregate.expression.text
    values = _Expression(aggregate.expression, data)
    series = replace(
        data.series,
        estimator=f"{text} for {data.series.estimator}",
        truth=0.0 if isinstance(statistic, Quantile) else math.nan,
        exact={},
    )
    sample = sample_of(series, values, data.level, data.passes, rows=rows)
    if isinstance(statistic, Rate):
        return rate_measures([statistic], sample)[0]
    if isinstance(statistic, Quantile):
        sample.main_quantile = statistic.probability
        return quantile_measure(name, statistic, sample)
    if math.isinf(sample.ordered[0]) or math.isinf(sample.ordered[-1]):
        infinite = sample.sum(lambda chunk: np.count_nonzero(np.isinf(chunk["x"])))
        note = f"{text} is infinite in {infinite:,} of the replications"
        return blank(note, f"for {data.series.estimator}, {note}", sample.count)
    (found,) = smooth_measures([MEASURES["mean"]], sample)
    if sample.constant and sample.count > 1:
        found.note = f"{text} does not vary, so there are no limits"
    return found
