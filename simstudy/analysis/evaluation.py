"""This module evaluates measures for the summary, contrasts, claims, `precision` and `solve`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy import ndarray

from simstudy.analysis.combinations import combination_measure, defined_rows
from simstudy.analysis.failed_fits import commonest_reason
from simstudy.analysis.features import Chunk
from simstudy.analysis.measured import FEWEST, Flag, Measured, blank
from simstudy.analysis.measures import Combination, Measure, Quantile, Rate, Smooth
from simstudy.analysis.passes import Rows, intersection
from simstudy.analysis.quantiles import quantile_measure
from simstudy.analysis.rates import failure_rate, rate_measures
from simstudy.analysis.rounding import plain
from simstudy.analysis.series_data import SeriesData
from simstudy.analysis.smooth import smooth_measures
from simstudy.analysis.theory import theory_of
from simstudy.errors import Invalid

Z_AGAINST_THEORY = 4.5
"""A right row is this far from its theory once in 150,000, so a large study has no false alarm."""
THEORY_ROUNDING = 1e-7
"""This is the relative error of exact theory from quadrature or from summing a series."""
MISSING_VARIANCE = 10
"""Estimates with this many times less variance than theory gives lack some rare, large values."""

_LACKS = {"se": "standard error", "interval": "interval", "test": "test"}


def usable_rows(measure: Measure, data: SeriesData) -> Rows:
    """Return the replications that have all that a measure needs."""
    combination = measure.statistic if isinstance(measure.statistic, Combination) else None
    if (key := combination or measure.needs) not in data.memo:
        if combination:
            try:
                data.memo[key] = defined_rows(combination, data)
            except Invalid:
                data.memo[key] = None  # evaluating it will give the reason
        else:
            data.memo[key] = intersection(map(data.having, measure.needs))
    return data.memo[key]


def rows_for(measure: Measure, data: SeriesData, among: Rows = None) -> Rows:
    """Return the replications over which `evaluate` takes a measure."""
    if measure.counts_failures:
        return None
    own = usable_rows(measure, data)
    return own if data.scope is None and among is None else intersection([own, data.scope, among])


def evaluate(measures: Sequence[Measure], data: SeriesData, among: Rows = None) -> list[Measured]:
    """Return some measures of one series, each over the replications that have what it needs.

    `among` narrows those further. Results are kept with the series, and must not be changed.
    """
    keys, waiting = [], dict[Rows, list[Measure]]()
    for measure in measures:
        rows = rows_for(measure, data, among)
        keys.append(key := (measure, rows))
        if key not in data.memo:
            waiting.setdefault(rows, []).append(measure)
    has_theory = bool(data.series.exact or data.series.asymptotic)
    for rows, some in waiting.items():
        for measure, found in _evaluate_together(some, data, rows):
            usable = usable_rows(measure, data)
            _add_notes(measure, data, found, usable)
            if has_theory and found.quantity.used == data.count(usable):
                _compare_with_theory(measure, data, found)
            _pass_on_unreliable(measure, data, found)
            data.memo[measure, rows] = found
    return [data.memo[key] for key in keys]


def _evaluate_together(
    measures: Sequence[Measure], data: SeriesData, rows: Rows
) -> Iterator[tuple[Measure, Measured]]:
    """Yield measures that are taken over the same replications, each with its result.

    Those of one kind share a pass over them.
    """
    if data.count(rows) == 0:
        yield from ((measure, _without_replications(measure, data)) for measure in measures)
        return
    smooth, rates = [], {}
    for measure in measures:
        match statistic := measure.statistic:
            case Smooth():
                smooth.append(measure)
            case Rate(hit=None):
                yield measure, failure_rate(data.succeeded, data.passes)
            case Rate():
                rates[measure] = statistic
            case Quantile():
                yield measure, quantile_measure(measure.name, statistic, data.sample(rows))
            case Combination():
                try:
                    yield measure, combination_measure(measure.name, statistic, data, rows)
                except Invalid as error:
                    yield measure, blank(str(error), str(error))
    if smooth:
        sample = data.sample(rows)
        if data.reference and any("reference" in measure.needs for measure in smooth):
            sample.reference = data.reference.sample(rows)
        hits = [str(rate.hit) for rate in rates.values()]
        yield from zip(smooth, smooth_measures(smooth, sample, hits), strict=True)
    if rates:
        yield from zip(rates, rate_measures([*rates.values()], data.sample(rows)), strict=True)


def _without_replications(measure: Measure, data: SeriesData) -> Measured:
    """Return a blank result, with the reason why no replication is left for a measure."""
    name = data.series.estimator
    if data.count(usable_rows(measure, data)):
        note = "the estimators never all succeeded in one replication"
        return blank(note, note)
    if data.is_test and measure.needs_estimates:
        return blank("a test gives no estimates", f"{name} is a test, and gives no estimates")
    if data.count(data.succeeded) == 0:
        if "commonest reason" not in data.memo:
            data.memo["commonest reason"] = commonest_reason(data)
        reason = data.memo["commonest reason"]
        note = f"no estimates: {reason}" if reason else "no estimates"
        return blank(note, f"{name} has no estimates")
    return blank("", f"no replication of {name} has what the {measure.name} needs")


def _add_notes(measure: Measure, data: SeriesData, found: Measured, usable: Rows) -> None:
    """Note what the measure is taken against, and how many successful fits it leaves out."""
    if "epsilon" in measure.needs and found.quantity.used:
        found.add_note(f"epsilon = {data.series.epsilon:g}")
    if "reference" in measure.needs:
        if data.reference is None:
            found.add_note("the reference" if found.quantity.used else "")
        else:
            found.add_note(f"against {data.series.reference}")
        return
    if usable is None:
        return
    if lacking := data.count(data.succeeded) - data.count(intersection([data.succeeded, usable])):
        if isinstance(measure.statistic, Combination):
            found.add_note(f"the formula is undefined for {lacking} of the fits that succeeded")
        elif need := next((each for each in measure.needs if each in _LACKS), None):
            found.add_note(f"{lacking} estimates have no {_LACKS[need]}")


def _compare_with_theory(measure: Measure, data: SeriesData, found: Measured) -> None:
    """Record the theory of a measure over its own replications. Flag a value that it rules out."""
    quantity, name = found.quantity, data.series.estimator
    if found.representable:
        found.theory, found.theory_kind = theory_of(data).get(measure.name, (math.nan, ""))
    if found.theory_kind == "exact":
        quantity.theory = found.theory
    if found.flag or quantity.used < FEWEST or not math.isfinite(quantity.value):
        return
    if not quantity.fewest and _is_ruled_out(found):
        note = f"exact theory gives {plain(found.theory)}, which these replications do not bear out"
        unreliable_reason = (
            f"the {measure.name} of {name} is {quantity.value:.4g}, which its exact theory "
            f"({plain(found.theory)}) rules out"
        )
        found.distrust(Flag.AGAINST_THEORY, note, unreliable_reason)
    elif measure.is_moment and _misses_variance(data):
        note = "far less variance than exact theory gives, so rare values are missing"
        found.distrust(Flag.AGAINST_THEORY, note, f"the estimates of {name} have {note}")


def _is_ruled_out(found: Measured) -> bool:
    """Return whether the exact theory lies beyond even very wide limits of the simulated value."""
    z, exact = Z_AGAINST_THEORY, found.quantity.theory
    if not abs(exact - found.quantity.value) > z * found.quantity.error:
        return False
    quantity = found.at(z)
    lower, upper = quantity.limits(z)
    margin = THEORY_ROUNDING * abs(exact) + quantity.caution(z)
    return exact < lower - margin or exact > upper + margin


def _misses_variance(data: SeriesData) -> bool:
    """Return whether the estimates vary far less than their exact theory says that they do."""
    if "misses variance" not in data.memo:
        sample, exact = data.successes, data.series.exact.get("variance", 0)
        missing = False
        if sample.count >= FEWEST and 0 < exact < math.inf:
            least = exact / sample.scale / sample.scale / MISSING_VARIANCE
            # A few of the estimates nearly always show enough variance, and spare a pass.
            first = _sums(sample.head(FEWEST)[0], FEWEST)
            missing = _variance(first) < least and _variance(sample.sum(_sums)) < least
        data.memo["misses variance"] = missing
    return data.memo["misses variance"]


def _sums(chunk: Chunk, most: int | None = None) -> ndarray:
    """Return the count, the sum and the sum of squares of a chunk's first scaled estimates."""
    z = chunk["z"][:most]
    return np.array([len(z), z.sum(), z @ z])


def _variance(sums: ndarray) -> float:
    count, total, squares = sums.tolist()
    return squares / count - (total / count) ** 2


def _pass_on_unreliable(measure: Measure, data: SeriesData, found: Measured) -> None:
    """Flag a measure of estimates that the run found unreliable, so that it decides nothing."""
    reference = data.reference if "reference" in measure.needs else None
    for each in (reference, data):
        if each and (reason := each.series.unreliable_reason):
            found.flag = found.flag or Flag.UNRELIABLE
            found.quantity.unreliable_reason = f"{each.series.estimator} is unreliable: {reason}"
            found.quantity.fewest = 0
