"""These are the standard measures of an estimator. None assumes that its estimates are normal.

In the functions here, `s` is the sample of estimates, and `m` has the means of its features. A
feature is a number for each replication. Features and results are in units of `s.scale`.

- "z" is estimate − `s.centre`, and "z2", "z3" and "z4" are its powers. Adding `s.offset`, which is
  `s.centre` − truth, turns "z" into the error.
- Where the truth differs by replication, the errors stand for the estimates and "shift" is the
  truth. Otherwise "shift" is 0.
- `s.location` names "z", or its counterpart with control variates.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.analysis.measures.record import Means, Measure, Quantile, Rate, Smooth
from simstudy.analysis.sample import Sample


def mean(m: Means, s: Sample) -> Any:
    return s.centre / s.scale + m[s.location] + m["shift"]


def bias(m: Means, s: Sample) -> Any:
    return s.offset + m[s.location]


def relative_bias(m: Means, s: Sample) -> Any:
    return bias(m, s) * (s.scale / s.truth)


def _second_central_moment(m: Means) -> Any:
    return m["z2"] - m["z"] * m["z"]


def variance(m: Means, s: Sample) -> Any:
    return _second_central_moment(m) * (s.count / (s.count - 1) if s.count > 1 else math.nan)


def empirical_se(m: Means, s: Sample) -> Any:
    return np.sqrt(variance(m, s))


def mse(m: Means, s: Sample) -> Any:
    return m["z2"] + 2 * s.offset * m["z"] + s.offset * s.offset


def rmse(m: Means, s: Sample) -> Any:
    return np.sqrt(mse(m, s))


def skewness(m: Means, s: Sample) -> Any:
    z, second = m["z"], _second_central_moment(m)
    return (m["z3"] - z * (3 * second + z * z)) / (second * np.sqrt(second))


def kurtosis(m: Means, s: Sample) -> Any:
    z, second = m["z"], _second_central_moment(m)
    return (m["z4"] - z * (4 * m["z3"] - z * (6 * m["z2"] - 3 * z * z))) / (second * second) - 3


def efficiency(m: Means, s: Sample) -> Any:
    return s.series.bound / s.scale / s.scale / variance(m, s)


def model_se(m: Means, s: Sample) -> Any:
    return np.sqrt(m["se2"])


def se_error(m: Means, s: Sample) -> Any:
    return model_se(m, s) / empirical_se(m, s) - 1


def _reference_over_own(spread: Callable[[Means, Sample], Any]) -> Smooth:
    """Return the statistic that divides the reference estimator's `spread` by this one's."""

    def ratio(m: Means, s: Sample) -> Any:
        if s.reference is None:  # the series is its own reference
            return 1 + 0 * m["z"]
        theirs = spread({"z": m["reference_z"], "z2": m["reference_z2"]}, s.reference)
        units = s.reference.scale / s.scale
        return theirs / spread(m, s) * units * units

    return Smooth(ratio, ("z", "z2", "reference_z", "reference_z2"))


# These are what a replication needs to count in a measure. A signed estimate may be infinite.
_OF_ERRORS = ("truth", "estimate")
_OF_SIGNED_ERRORS = ("truth", "signed estimate")
_OF_SES = ("se", "estimate")

_IN_ORDER = (
    Measure(
        "mean",
        "Mean estimate",
        "the mean of the estimates",
        Smooth(mean, ("location", "shift")),
        power=1,
    ),
    Measure(
        "bias",
        "Bias",
        "the mean of estimate − truth",
        Smooth(bias, ("location",)),
        _OF_ERRORS,
        power=1,
        ideal=0,
    ),
    Measure(
        "relative_bias",
        "Relative bias",
        "the bias divided by the truth",
        Smooth(relative_bias, ("location",)),
        (*_OF_ERRORS, "nonzero truth"),
        ideal=0,
    ),
    Measure(
        "median_bias",
        "Median bias",
        "the median of estimate − truth",
        Quantile(0.5),
        _OF_SIGNED_ERRORS,
        power=1,
        ideal=0,
    ),
    Measure(
        "variance",
        "Variance",
        "the variance of the estimates over replications",
        Smooth(variance, ("z", "z2"), divisor_drift=lambda value: -value),
        power=2,
        positive=True,
    ),
    Measure(
        "empirical_se",
        "Empirical SE",
        "the standard deviation of the estimates over replications",
        Smooth(empirical_se, ("z", "z2"), divisor_drift=lambda value: -value / 2),
        power=1,
        positive=True,
    ),
    Measure(
        "mse",
        "Mean squared error",
        "the mean of (estimate − truth)²",
        Smooth(mse, ("z", "z2")),
        _OF_ERRORS,
        power=2,
        positive=True,
    ),
    Measure(
        "rmse",
        "Root mean squared error",
        "the square root of the mean of (estimate − truth)²",
        Smooth(rmse, ("z", "z2")),
        _OF_ERRORS,
        power=1,
        positive=True,
    ),
    Measure(
        "mae",
        "Mean absolute error",
        "the mean of |estimate − truth|",
        Smooth(lambda m, s: m["abs_error"], ("abs_error",)),
        _OF_ERRORS,
        power=1,
        positive=True,
    ),
    Measure(
        "median_abs_error",
        "Median absolute error",
        "the median of |estimate − truth|",
        Quantile(0.5, absolute=True),
        _OF_SIGNED_ERRORS,
        power=1,
        positive=True,
    ),
    Measure(
        "miss_rate",
        "Miss rate",
        "the share of estimates further than ε from the truth",
        Rate("misses"),
        (*_OF_SIGNED_ERRORS, "epsilon"),
        ideal=0,
    ),
    Measure(
        "skewness",
        "Skewness",
        "the third standardised moment of the estimates",
        Smooth(skewness, ("z", "z2", "z3"), needs_variation=True),
        ideal=0,
    ),
    Measure(
        "kurtosis",
        "Excess kurtosis",
        "the fourth standardised moment of the estimates, less 3",
        Smooth(kurtosis, ("z", "z2", "z3", "z4"), needs_variation=True),
        ideal=0,
    ),
    Measure(
        "relative_efficiency",
        "Relative efficiency",
        "the reference estimator's mean squared error divided by this one's",
        _reference_over_own(mse),
        (*_OF_ERRORS, "reference"),
        ideal=1,
        positive=True,
    ),
    Measure(
        "relative_precision",
        "Relative precision",
        "the reference estimator's variance divided by this one's",
        _reference_over_own(variance),
        ("estimate", "reference"),
        ideal=1,
        positive=True,
    ),
    Measure(
        "efficiency",
        "Efficiency",
        "the Cramér–Rao bound divided by the variance",
        Smooth(efficiency, ("z", "z2"), divisor_drift=lambda value: value, needs_variation=True),
        ("estimate", "bound"),
        ideal=1,
        positive=True,
    ),
    Measure(
        "model_se",
        "Model SE",
        "the root mean square of the reported standard errors",
        Smooth(model_se, ("se", "se2")),
        _OF_SES,
        power=1,
        positive=True,
    ),
    Measure(
        "mean_se",
        "Mean SE",
        "the mean of the reported standard errors",
        Smooth(lambda m, s: m["se"], ("se",)),
        _OF_SES,
        power=1,
        positive=True,
    ),
    Measure(
        "se_error",
        "Relative error of the SE",
        "the model SE divided by the empirical SE, less 1",
        Smooth(
            se_error,
            ("z", "z2", "se", "se2"),
            divisor_drift=lambda value: (value + 1) / 2,
            needs_variation=True,
        ),
        _OF_SES,
        ideal=0,
    ),
    Measure(
        "coverage",
        "Coverage",
        "the share of intervals that contain the truth",
        Rate("covers"),
        ("truth", "interval"),
        ideal=lambda level: level,
    ),
    Measure(
        "bias_eliminated_coverage",
        "Bias-eliminated coverage",
        "the share of intervals that contain the mean estimate",
        Rate("covers_mean", about_the_mean=True),
        ("interval", "estimate"),
        ideal=lambda level: level,
    ),
    Measure(
        "interval_width",
        "Interval width",
        "the mean width of the intervals",
        Smooth(lambda m, s: m["width"], ("width",)),
        ("interval", "success"),
        power=1,
        positive=True,
    ),
    Measure(
        "rejection",
        "Rejection rate",
        "the share of tests that reject the null value",
        Rate("rejects"),
        ("test",),
        ideal=lambda level: 1 - level,
    ),
    Measure(
        "failure_rate",
        "Failure rate",
        "the share of replications that gave no finite estimate",
        Rate(None),
        (),
        ideal=0,
    ),
)

STANDARD = {measure.name: measure for measure in _IN_ORDER}
"""The measures are in the order of the summary."""
