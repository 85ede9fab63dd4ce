"""Every measure of one series, as rows of the summary."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from simstudy.analysis import measures
from simstudy.analysis.measures import MEASURES, MEDIANS, RATES, SMOOTH, delta, stepped
from simstudy.analysis.sample import Chunk, Sample, moments
from simstudy.analysis.theory import theory

Z = 1.959963984540054
"""The summary's `lower` and `upper` are 95% Monte Carlo limits, whatever the config's `level`."""

COLUMNS = (
    *("measure", "value", "mcse", "lower", "upper", "theory", "theory_kind"),
    *("used", "failed", "warned", "note"),
)
UNREPRESENTABLE = "too large or too small to represent"


class Measured(NamedTuple):
    value: float = math.nan
    mcse: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    used: int = 0
    note: str = ""


def rows(sample: Sample, reference: Sample | None) -> list[tuple]:
    """One row of `COLUMNS` for each measure that the series has."""
    lacking = measures.lacking(sample.series)
    wanted = [name for name in MEASURES if name not in lacking]
    found = measure(sample, reference, wanted)
    known = theory(sample.series, reference.series if reference else None)
    warnings = sample.stored.warning
    warned = 0 if warnings is None else int(np.count_nonzero(warnings))
    table = []
    for name in wanted:
        value, mcse, lower, upper, used, note = found[name]
        expected = known.get(name) if note != UNREPRESENTABLE else None
        failed = sample.total - (sample.count if name == "failure_rate" else used)
        theory_value, kind = expected or (math.nan, "")
        table.append(
            (name, value, mcse, lower, upper, theory_value, kind, used, failed, warned, note)
        )
    return table


def measure(sample: Sample, reference: Sample | None, wanted: list[str]) -> dict[str, Measured]:
    found = {"failure_rate": _rate(sample.total - sample.count, sample.total)}
    if sample.count == 0:
        reasons = () if sample.stored.reason is None else filter(None, sample.stored.reason)
        why = Counter(reasons).most_common(1)
        note = f"no estimates: {why[0][0]}" if why else "no estimates"
        return dict.fromkeys(wanted, Measured(note=note)) | found
    with np.errstate(all="ignore"):
        found |= _smooth(sample, [name for name in wanted if name in SMOOTH])
        found |= _rates(sample, [name for name in wanted if name in RATES])
        found |= {name: _median(sample, name) for name in wanted if name in MEDIANS}
        if reference and "relative_efficiency" in wanted:
            found["relative_efficiency"] = _relative_efficiency(sample, reference)
        if heavy := sample.heavy_for_spread:
            _remark(found, measures.MOMENTS if sample.heavy else measures.HIGHER_MOMENTS, heavy)
        elif reference and reference.count and reference.heavy_for_spread:
            _remark(found, ["relative_efficiency"], "heavy tails in the reference")
    return found


def _remark(found: dict[str, Measured], names: Iterable[str], remark: str) -> None:
    for name in found.keys() & names:
        if (note := found[name].note) != UNREPRESENTABLE:
            found[name] = found[name]._replace(note=f"{remark}; {note}" if note else remark)


def _normal(value: float, mcse: float, used: int, note: str = "") -> Measured:
    return Measured(value, mcse, value - Z * mcse, value + Z * mcse, used, note)


@cache
def _features(names: tuple[str, ...], location: str) -> dict[str, None]:
    used = (each for name in names for each in SMOOTH[name].features)
    return dict.fromkeys(location if each == "location" else each for each in used)


def _smooth(sample: Sample, names: list[str]) -> dict[str, Measured]:
    if not names:
        return {}
    features = list(_features(tuple(names), sample.location))
    means, covariance = moments([(sample, each) for each in features])
    sample.known_means.update(zip(features, means.tolist(), strict=True))
    m = dict(zip(features, stepped(means), strict=True))
    results = np.array([SMOOTH[name].function(m, sample) for name in names])
    values, errors = delta(results, covariance)
    constant, found = sample.constant, {}
    for name, value, mcse in zip(names, values.tolist(), errors.tolist(), strict=True):
        power, last = SMOOTH[name].power, SMOOTH[name].features[-1]
        among = last if last.startswith("has_") else None
        used = round(means[features.index(among)] * sample.count) if among else sample.count
        note = _left_out(sample.count - used, among)
        if constant and name in ("skewness", "kurtosis", "efficiency", "se_error"):
            found[name] = Measured(used=used, note="the estimates do not vary")
            continue
        if name in ("skewness", "kurtosis"):
            note = "the mcse is a lower bound"
        elif sample.controls and name in measures.LOCATIONS:
            note = sample.control_note
            if sample.location != "z":  # an estimate that is linear in the score leaves no error
                unit = abs(sample.scale / sample.truth) if name == "relative_bias" else 1
                mcse = max(mcse, sample.resolution * unit)
        was = value
        for _ in range(power):
            value, mcse = value * sample.scale, mcse * sample.scale
        if not math.isfinite(was):
            note = note or ("an interval is unbounded" if among else "too few estimates")
            found[name] = Measured(used=used, note=note)
        elif math.isinf(value) or (abs(value) < 1e-305 and abs(was) > 1e-30):
            found[name] = Measured(used=used, note=UNREPRESENTABLE)
        else:
            found[name] = _normal(
                value, 0.0 if constant and not among and used > 1 else mcse, used, note
            )
    return found


def _left_out(count: int, among: str | None) -> str:
    what = {"has_se": "standard error", "has_interval": "interval", "tested": "test"}
    return f"{count} estimates have no {what[among]}" if count and among else ""


def _rate(hits: int, count: int, note: str = "") -> Measured:
    if count == 0:
        return Measured(note=note)
    rate = hits / count
    mcse = math.sqrt(rate * (1 - rate) / count)
    return Measured(rate, mcse, *measures.wilson(hits, count, Z), count, note)


def _rates(sample: Sample, names: list[str]) -> dict[str, Measured]:
    rates = {name: RATES[name] for name in names}
    counts = dict.fromkeys({each for r in rates.values() for each in (r.hit, r.among) if each}, 0)
    first: list[Chunk] = []
    for chunk in sample.chunks():
        first += [chunk] * (len(first) < 8)
        for feature in counts:
            counts[feature] += int(np.count_nonzero(chunk[feature]))
    found = {}
    for name, rate in rates.items():
        count = counts[rate.among] if rate.among else sample.count
        note = _left_out(sample.count - count, rate.among)
        if name == "miss_rate":
            note = f"epsilon = {sample.series.epsilon:g}"
        found[name] = _rate(counts[rate.hit], count, note)
    if (plain := found.get("bias_eliminated_coverage")) and 0 < plain.value < 1:
        factor = measures.moving_mean(sample, plain.value, first)
        lower, upper = measures.wilson(counts["covers_mean"], plain.used, Z * factor)
        found["bias_eliminated_coverage"] = plain._replace(
            mcse=plain.mcse * factor, lower=lower, upper=upper
        )
    return found


def _median(sample: Sample, name: str) -> Measured:
    value, lower, upper = measures.quantile(partial(MEDIANS[name], sample), sample.count, 0.5, Z)
    if math.isinf(upper - lower):
        return Measured(value, used=sample.count, note="too few estimates for an interval")
    return Measured(value, (upper - lower) / (2 * Z), lower, upper, sample.count)


def _relative_efficiency(sample: Sample, reference: Sample) -> Measured:
    note = f"against {reference.series.estimator}"
    if sample.series is reference.series:
        return _normal(1.0, 0.0, sample.count, "the reference")
    pair = sample.beside(reference), reference.beside(sample)
    if pair[0].count == 0:
        return Measured(note=f"{note}: they never both succeeded")
    means, covariance = moments([(each, name) for each in pair for name in ("z", "z2")])
    z, z2, their_z, their_z2 = stepped(means)
    ratio = measures.relative_efficiency(
        {"z": z, "z2": z2}, pair[0], {"z": their_z, "z2": their_z2}, pair[1]
    )
    if pair[0].constant and pair[0].centre == pair[0].truth:
        return Measured(used=pair[0].count, note=f"{note}: this estimator made no error")
    (value,), (mcse,) = delta(ratio[None], covariance)
    return _normal(float(value), float(mcse), pair[0].count, note)
