"""The record that defines a measure, and the built-in measures. None assumes normal estimates.

`evaluation.py` turns any such record into a value and its Monte Carlo error.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.analysis.sample import FEATURES, Sample
from simstudy.formula import Formula
from simstudy.store.index import Series

Means = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Smooth:
    """An analytic function of the means `m` of some features of a sample `s`.

    The features, and so the result, are in units of the sample's scale. "location" stands for the
    feature that has the estimates, with control variates if they are on.
    """

    function: Callable[[Means, Sample], Any]
    features: tuple[str, ...]
    divisor_drift: Callable[[float], float] | None = None
    """From the value: R times what the divisor R, in place of R − 1, would add to it."""
    needs_variation: bool = False
    """Whether it is undefined for estimates that never vary."""

    @cached_property
    def orders(self) -> dict[str, int]:
        """The highest moment that it takes of each variable."""
        found: dict[str, int] = {}
        for feature in (FEATURES["z" if name == "location" else name] for name in self.features):
            if feature.variable:
                found[feature.variable] = max(found.get(feature.variable, 0), feature.order)
        return found


@dataclass(frozen=True)
class Rate:
    """The share of replications in which the feature `hit` is true; with none, that failed."""

    hit: str | None
    about_the_mean: bool = False
    """Whether a hit depends on the mean estimate, which has an error of its own."""


@dataclass(frozen=True)
class Quantile:
    """A quantile of the errors, or of their absolute values."""

    probability: float
    absolute: bool = False


@dataclass(frozen=True)
class Aggregate:
    """The mean, rate or quantile of a formula that each replication has a value of."""

    statistic: Smooth | Rate | Quantile
    expression: Formula


@dataclass(frozen=True, eq=False)
class Combination:
    """Arithmetic on aggregates, which `formula` calls `#0`, `#1` and so on.

    `divisors` are the denominators in it that hold an aggregate.
    """

    formula: Formula
    aggregates: tuple[Aggregate, ...]
    divisors: tuple[Formula, ...] = ()
    params: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Measure:
    """One way to sum up a series. `label` heads tables and axes, and `definition` is in words."""

    name: str
    label: str
    definition: str
    statistic: Smooth | Rate | Quantile | Combination
    needs: tuple[str, ...] = ("estimate",)
    """What a series must have, from the keys of `NEEDS`. A replication that lacks one of them
    counts as failed for this measure."""
    power: int = 0
    """The measure is in the target's unit to this power."""
    ideal: float | Callable[[float], float] | None = None
    """The value that it is read against, or a function of the config's `level` that gives it."""
    positive: bool = False
    """Whether it can never be negative."""

    @cached_property
    def statistics(self) -> tuple[Smooth | Rate | Quantile, ...]:
        if isinstance(self.statistic, Combination):
            return tuple(each.statistic for each in self.statistic.aggregates)
        return (self.statistic,)

    @cached_property
    def is_rate(self) -> bool:
        if isinstance(self.statistic, Combination) and self.statistic.formula.text != "`#0`":
            return False
        return isinstance(self.statistics[0], Rate)

    @cached_property
    def counts_failures(self) -> bool:
        """Whether it is the failure rate, which every replication has a part in."""
        return self.statistic == Rate(None)

    @cached_property
    def needs_estimates(self) -> bool:
        """Whether a test alone lacks it."""
        return "estimate" in self.needs or "signed estimate" in self.needs

    @cached_property
    def is_moment(self) -> bool:
        """Whether it rests on a mean of numbers that have no bound."""
        return any(
            isinstance(each, Smooth) or (isinstance(each, Rate) and each.about_the_mean)
            for each in self.statistics
        )

    @cached_property
    def order(self) -> int:
        """The highest moment of the estimates that it takes; 1 if it takes none."""
        return self.statistic.orders.get("estimate", 1) if isinstance(self.statistic, Smooth) else 1

    @cached_property
    def takes_control_variates(self) -> bool:
        return isinstance(self.statistic, Smooth) and "location" in self.statistic.features

    def lacks(self, series: Series, variables: Mapping[str, Any] | None = None) -> str:
        """What a series would need to have this measure; empty if it has it.

        `variables` are the params of its cell, which a measure of the user's may name.
        """
        for need in self.needs:
            words, is_met = NEEDS[need]
            if not is_met(series):
                return words
        if isinstance(self.statistic, Combination) and variables is not None:
            for name in self.statistic.params:
                if name not in variables:
                    return f"the param {name}"
        return ""


NEEDS: dict[str, tuple[str, Callable[[Series], Any]]] = {
    "estimate": ("a finite estimate", lambda s: True),
    "signed estimate": ("an estimate, which may be infinite", lambda s: True),
    "success": ("a fit that succeeded", lambda s: True),
    "truth": ("a truth", lambda s: s.truth_source or not math.isnan(s.truth)),
    "one truth": ("one truth for all replications", lambda s: not math.isnan(s.truth)),
    "nonzero truth": ("one truth that is not 0", lambda s: s.truth != 0 and not s.truth_source),
    "reference": ("a reference estimator of the same target", lambda s: s.reference is not None),
    "epsilon": ("an epsilon", lambda s: not math.isnan(s.epsilon)),
    "bound": ("a Cramér–Rao bound", lambda s: 0 < s.bound < math.inf),
    "se": ("a standard error", lambda s: "se" in s.gives),
    "interval": ("an interval", lambda s: "interval" in s.gives),
    "p_value": ("a p-value", lambda s: "p_value" in s.gives),
    "test": ("an interval or a p-value", lambda s: {"interval", "p_value"} & {*s.gives}),
}
"""Each need in words, and whether a series meets it."""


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


def skewness(m: Means, s: Sample) -> Any:
    z, second = m["z"], _second(m)
    return (m["z3"] - z * (3 * second + z * z)) / (second * np.sqrt(second))


def kurtosis(m: Means, s: Sample) -> Any:
    z, second = m["z"], _second(m)
    return (m["z4"] - z * (4 * m["z3"] - z * (6 * m["z2"] - 3 * z * z))) / (second * second) - 3


def efficiency(m: Means, s: Sample) -> Any:
    return s.series.bound / s.scale / s.scale / variance(m, s)


def model_se(m: Means, s: Sample) -> Any:
    return np.sqrt(m["se2"])


def se_error(m: Means, s: Sample) -> Any:
    return model_se(m, s) / empirical_se(m, s) - 1


def _reference_over_own(spread: Callable[[Means, Sample], Any]) -> Smooth:
    def ratio(m: Means, s: Sample) -> Any:
        if s.reference is None:  # the series is its own reference
            return 1 + 0 * m["z"]
        theirs = spread({"z": m["reference_z"], "z2": m["reference_z2"]}, s.reference)
        units = s.reference.scale / s.scale
        return theirs / spread(m, s) * units * units

    return Smooth(ratio, ("z", "z2", "reference_z", "reference_z2"))


_OF_ERRORS = ("truth", "estimate")
_OF_SIGNED_ERRORS = ("truth", "signed estimate")
_OF_SES = ("se", "estimate")

_BUILT_IN = (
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
        Smooth(variance, ("z", "z2"), lambda value: -value),
        power=2,
        positive=True,
    ),
    Measure(
        "empirical_se",
        "Empirical SE",
        "the standard deviation of the estimates over replications",
        Smooth(empirical_se, ("z", "z2"), lambda value: -value / 2),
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
        Smooth(efficiency, ("z", "z2"), lambda value: value, needs_variation=True),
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
            se_error, ("z", "z2", "se", "se2"), lambda value: (value + 1) / 2, needs_variation=True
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

MEASURES = {measure.name: measure for measure in _BUILT_IN}
"""The built-in measures, in the order of the summary."""
