"""A measure is defined by a record of its statistic, its needs and its wording.

`analysis/evaluation.py` turns any such record into a value and its Monte Carlo error.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simstudy.analysis.features import POWERS
from simstudy.analysis.placeholders import is_first_term
from simstudy.analysis.sample import Sample
from simstudy.caching import cached_property
from simstudy.formula import Formula
from simstudy.store.index import Series

Means = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Smooth:
    """This statistic is an analytic function of the means `m` of some features of a sample `s`.

    The features, and so the result, are in units of the sample's scale. "location" stands for the
    feature that has the estimates, with control variates if they are on.
    """

    function: Callable[[Means, Sample], Any]
    features: tuple[str, ...]
    divisor_drift: Callable[[float], float] | None = None
    """This maps the value to R times the change that a divisor of R, not R − 1, would make."""
    needs_variation: bool = False
    """This is True if the statistic is undefined for estimates that never vary."""

    @cached_property
    def orders(self) -> dict[str, int]:
        """Return the highest moment that the statistic takes of each variable."""
        found: dict[str, int] = {}
        for feature in (POWERS["z" if name == "location" else name] for name in self.features):
            if feature.variable:
                found[feature.variable] = max(found.get(feature.variable, 0), feature.order)
        return found


@dataclass(frozen=True)
class Rate:
    """A rate is the share of replications in which the feature `hit` is true.

    If `hit` is None, it is the share that failed.
    """

    hit: str | None
    about_the_mean: bool = False
    """This is True if a hit depends on the mean estimate, which has an error of its own."""


@dataclass(frozen=True)
class Quantile:
    """This statistic is a quantile of the errors, or of their absolute values."""

    probability: float
    absolute: bool = False


@dataclass(frozen=True)
class Aggregate:
    """An aggregate is the mean, rate or quantile of a formula over the replications."""

    statistic: Smooth | Rate | Quantile
    expression: Formula


@dataclass(frozen=True, eq=False)
class Combination:
    """A combination is arithmetic on aggregates, which `formula` calls `#0`, `#1` and so on.

    `divisors` are the denominators in it that hold an aggregate.
    """

    formula: Formula
    aggregates: tuple[Aggregate, ...]
    divisors: tuple[Formula, ...] = ()
    params: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Measure:
    """A measure is one way to sum up a series of estimates, such as the bias.

    `label` heads tables and axes, and `definition` is in words.
    """

    name: str
    label: str
    definition: str
    statistic: Smooth | Rate | Quantile | Combination
    needs: tuple[str, ...] = ("estimate",)
    """These keys of `NEEDS` say what a series must have.

    A replication that lacks one of them counts as failed for this measure.
    """
    power: int = 0
    """The measure is in the target's unit to this power."""
    ideal: float | Callable[[float], float] | None = None
    """This is the value to read the measure against, or a function of `level` that gives it."""
    positive: bool = False
    """This is True if the measure can never be negative."""

    @cached_property
    def statistics(self) -> tuple[Smooth | Rate | Quantile, ...]:
        """Return the measure's statistic, or those that it combines."""
        if isinstance(self.statistic, Combination):
            return tuple(each.statistic for each in self.statistic.aggregates)
        return (self.statistic,)

    @cached_property
    def is_rate(self) -> bool:
        """Return whether the measure is a share of the replications, and nothing more."""
        if isinstance(self.statistic, Combination) and not is_first_term(self.statistic.formula):
            return False
        return isinstance(self.statistics[0], Rate)

    @cached_property
    def counts_failures(self) -> bool:
        """Return whether this is the failure rate, which every replication has a part in."""
        return self.statistic == Rate(None)

    @cached_property
    def needs_estimates(self) -> bool:
        """Return whether the measure needs estimates, so that a mere test lacks it."""
        return "estimate" in self.needs or "signed estimate" in self.needs

    @cached_property
    def is_moment(self) -> bool:
        """Return whether the measure rests on a mean of numbers that have no bound."""
        return any(
            isinstance(each, Smooth) or (isinstance(each, Rate) and each.about_the_mean)
            for each in self.statistics
        )

    @cached_property
    def order(self) -> int:
        """Return the highest moment of the estimates that the measure takes, or 1 if none."""
        return self.statistic.orders.get("estimate", 1) if isinstance(self.statistic, Smooth) else 1

    @cached_property
    def takes_control_variates(self) -> bool:
        return isinstance(self.statistic, Smooth) and "location" in self.statistic.features

    def lacks(self, series: Series, variables: Mapping[str, Any] | None = None) -> str:
        """Return what a series would need to have this measure, or "" if it has it.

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
"""Each need has its wording, and a test of whether a series meets it."""
