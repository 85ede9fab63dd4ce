"""The measures. Each is one small function; none assumes that the estimates are normal.

A smooth measure is a function of the means `m` of a few features of a sample `s`, in units of the
sample's scale. Its mcse comes from their covariance by the delta method.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.analysis.sample import Chunk, Sample
from simstudy.store.index import Series

Means = Mapping[str, Any]


@dataclass(frozen=True)
class Smooth:
    """`function` × scale^`power`. It is analytic, so a complex step differentiates it exactly."""

    function: Callable[[Means, Sample], Any]
    features: tuple[str, ...]
    power: int = 0

    def features_of(self, sample: Sample) -> tuple[str, ...]:
        return tuple(sample.location if each == "location" else each for each in self.features)


@dataclass(frozen=True)
class Rate:
    """The share of replications with the feature `hit`, among those with the feature `among`."""

    hit: str
    among: str | None = None


def mean(m: Means, s: Sample) -> Any:
    return s.centre / s.scale + m[s.location] + m["shift"]


def bias(m: Means, s: Sample) -> Any:
    return s.offset + m[s.location]


def relative_bias(m: Means, s: Sample) -> Any:
    return bias(m, s) * (s.scale / s.truth)


def _second(m: Means) -> Any:
    return m["z2"] - m["z"] * m["z"]


def variance(m: Means, s: Sample) -> Any:
    return _second(m) * (s.count / (s.count - 1) if s.count > 1 else math.nan)


def empirical_se(m: Means, s: Sample) -> Any:
    return np.sqrt(variance(m, s))


def mse(m: Means, s: Sample) -> Any:
    return m["z2"] + 2 * s.offset * m["z"] + s.offset * s.offset


def rmse(m: Means, s: Sample) -> Any:
    return np.sqrt(mse(m, s))


def mae(m: Means, s: Sample) -> Any:
    return m["abs_error"]


def skewness(m: Means, s: Sample) -> Any:
    z, second = m["z"], _second(m)
    return (m["z3"] - z * (3 * second + z * z)) / (second * np.sqrt(second))


def kurtosis(m: Means, s: Sample) -> Any:
    z, second = m["z"], _second(m)
    return (m["z4"] - z * (4 * m["z3"] - z * (6 * m["z2"] - 3 * z * z))) / (second * second) - 3


def efficiency(m: Means, s: Sample) -> Any:
    return s.series.bound / s.scale / s.scale / variance(m, s)


def model_se(m: Means, s: Sample) -> Any:
    return np.sqrt(m["se2"] / m["has_se"])


def mean_se(m: Means, s: Sample) -> Any:
    return m["se"] / m["has_se"]


def se_error(m: Means, s: Sample) -> Any:
    return model_se(m, s) / empirical_se(m, s) - 1


def interval_width(m: Means, s: Sample) -> Any:
    return m["width"] / m["has_interval"]


def relative_efficiency(m: Means, s: Sample, reference_m: Means, reference: Sample) -> Any:
    ratio = reference.scale / s.scale
    return mse(reference_m, reference) / mse(m, s) * ratio * ratio


SMOOTH = {
    "mean": Smooth(mean, ("location", "shift"), 1),
    "bias": Smooth(bias, ("location",), 1),
    "relative_bias": Smooth(relative_bias, ("location",)),
    "variance": Smooth(variance, ("z", "z2"), 2),
    "empirical_se": Smooth(empirical_se, ("z", "z2"), 1),
    "mse": Smooth(mse, ("z", "z2"), 2),
    "rmse": Smooth(rmse, ("z", "z2"), 1),
    "mae": Smooth(mae, ("abs_error",), 1),
    "skewness": Smooth(skewness, ("z", "z2", "z3")),
    "kurtosis": Smooth(kurtosis, ("z", "z2", "z3", "z4")),
    "efficiency": Smooth(efficiency, ("z", "z2")),
    "model_se": Smooth(model_se, ("se2", "has_se"), 1),
    "mean_se": Smooth(mean_se, ("se", "has_se"), 1),
    "se_error": Smooth(se_error, ("z", "z2", "se2", "has_se")),
    "interval_width": Smooth(interval_width, ("width", "has_interval"), 1),
}

LOCATIONS = {"mean", "bias", "relative_bias"}
MOMENTS = {*SMOOTH, "relative_efficiency"} - {"model_se", "mean_se", "interval_width"}
"""The measures that rest on moments of the estimates."""
HIGHER_MOMENTS = MOMENTS - LOCATIONS - {"mae"}

RATES = {
    "miss_rate": Rate("misses"),
    "coverage": Rate("covers", "has_interval"),
    "bias_eliminated_coverage": Rate("covers_mean", "has_interval"),
    "rejection": Rate("rejects", "tested"),
}


def moving_mean(sample: Sample, coverage: float, chunks: list[Chunk]) -> float:
    """The factor on the binomial mcse of the coverage of the mean, which moves from run to run.

    The slope of coverage in the point to be covered is a central difference, from the first
    `chunks` of the sample: at most 2¹⁶ replications.
    """
    quartiles = sample.ordered[[sample.count // 4, 3 * sample.count // 4]]
    reach = float(quartiles[1] - quartiles[0]) * min(sample.count, 2**16) ** -0.2
    chunks = chunks[:8]
    z, covers, known = (
        np.concatenate([chunk[name] for chunk in chunks])
        for name in ("z", "covers_mean", "has_interval")
    )
    if not (reach and covers.any()):
        return 1.0
    rise = sum(
        np.count_nonzero(chunk.covers(sample.mean + reach + chunk["truth"]))
        - np.count_nonzero(chunk.covers(sample.mean - reach + chunk["truth"]))
        for chunk in chunks
    )
    slope = rise / len(z) / (2 * reach / sample.scale)
    own = covers - coverage * known
    own -= own.sum() / len(own)
    moved = own + slope * (z - z.sum() / len(z))
    return math.sqrt(moved @ moved / (own @ own)) if own.any() else 1.0


def ranked_error(s: Sample, rank: int) -> float:
    """The error that has `rank` smaller ones."""
    return float(s.ordered[rank] - s.truth)


def ranked_distance(s: Sample, rank: int) -> float:
    """The distance from the truth that has `rank` smaller ones.

    The nearest rank + 1 estimates are a window of the sorted ones, found by bisection.
    """
    x, truth = s.ordered.data, s.truth
    first, last = 0, s.count - rank - 1
    while first < last:
        middle = (first + last) // 2
        if truth - x[middle] <= x[middle + rank + 1] - truth:
            last = middle
        else:
            first = middle + 1
    return max(abs(x[first] - truth), abs(x[first + rank] - truth))


MEDIANS = {"median_bias": ranked_error, "median_abs_error": ranked_distance}

MEASURES = (
    *("mean", "bias", "relative_bias", "median_bias", "variance", "empirical_se", "mse", "rmse"),
    *("mae", "median_abs_error", "miss_rate", "skewness", "kurtosis", "relative_efficiency"),
    *("efficiency", "model_se", "mean_se", "se_error", "coverage", "bias_eliminated_coverage"),
    *("interval_width", "rejection", "failure_rate"),
)

_NEED_TRUTH = {"bias", "relative_bias", "median_bias", "mse", "rmse", "mae", "median_abs_error"}
_NEED_TRUTH |= {"miss_rate", "relative_efficiency", "coverage"}


def lacking(series: Series) -> dict[str, str]:
    """The measures that a series cannot have, each with what it would need."""
    needs = {}
    if series.truth == 0 or series.truth_source:
        needs["relative_bias"] = "one truth that is not 0"
    if series.reference is None:
        needs["relative_efficiency"] = "a reference estimator of the same target"
    if math.isnan(series.epsilon):
        needs["miss_rate"] = "an epsilon"
    if not 0 < series.bound < math.inf:
        needs["efficiency"] = "a Cramér–Rao bound"
    if "se" not in series.gives:
        needs |= dict.fromkeys(("model_se", "mean_se", "se_error"), "a standard error")
    if "interval" not in series.gives:
        of_intervals = ("coverage", "bias_eliminated_coverage", "interval_width")
        needs |= dict.fromkeys(of_intervals, "an interval")
        if "p_value" not in series.gives:
            needs["rejection"] = "an interval or a p-value"
    if math.isnan(series.truth) and not series.truth_source:
        needs |= dict.fromkeys(_NEED_TRUTH, "a truth")
    return needs


STEP = 1e-100


def stepped(means: ndarray) -> ndarray:
    """Row i is mean i, with a tiny imaginary part in column i + 1.

    A function of the rows then has its value in column 0, and its gradient in the others.
    """
    return means[:, None] + _steps(len(means))


@cache
def _steps(count: int) -> ndarray:
    return 1j * STEP * np.eye(count, count + 1, 1)


def delta(results: ndarray, covariance: ndarray) -> tuple[ndarray, ndarray]:
    """The value and the mcse of each row of results that were computed from `stepped` means."""
    gradients = results.imag[:, 1:] / STEP
    # A feature that a measure does not use must not pass on an infinity of its own.
    wild = ~np.isfinite(covariance.diagonal())
    covariance = np.where(wild | wild[:, None], 0, covariance)
    size = np.abs(gradients).max(1, keepdims=True) + 1e-300
    variances = ((gradients / size) @ covariance * (gradients / size)).sum(1)
    errors = np.sqrt(np.maximum(variances, 0)) * size[:, 0]
    return results.real[:, 0], np.where((gradients[:, wild] != 0).any(1), np.nan, errors)


def wilson(hits: int, count: int, z: float) -> tuple[float, float]:
    centre = (hits + z * z / 2) / (count + z * z)
    half = z * math.sqrt(hits * (count - hits) / count + z * z / 4) / (count + z * z)
    return (0.0 if hits == 0 else centre - half), (1.0 if hits == count else centre + half)


def quantile(
    ranked: Callable[[int], float], count: int, probability: float, z: float
) -> tuple[float, float, float]:
    """A quantile from order statistics, and its interval at the normal quantile `z`.

    A limit that lies beyond the replications is infinite.
    """
    position = probability * (count - 1)
    low, high = ranked(math.floor(position)), ranked(math.ceil(position))
    reach = z * math.sqrt(count * probability * (1 - probability))
    below, above = round(count * probability - reach) - 1, round(count * probability + reach)
    return (
        low + (high - low) * (position % 1),
        ranked(below) if below >= 0 else -math.inf,
        ranked(above) if above < count else math.inf,
    )
