"""This fit turns an estimate of the params into estimates, intervals and tests of functions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Block, Estimate, Estimator
from simstudy.core.streams import Stream
from simstudy.estimators.likelihood_fits import LikelihoodFit
from simstudy.estimators.pieces import full
from simstudy.likelihood.functions import ParamFunction, delta_method
from simstudy.likelihood.hypotheses import Hypothesis, NullFit, Statistic
from simstudy.likelihood.profile import profile_interval
from simstudy.likelihood.space import Bounds

NO_WALD_TEST = "there is no Wald test: the standard error is 0 or not a number"
NO_TRANSFORMED_INTERVAL = "there is no transformed interval: the estimate is at an end of its range"
NO_PROFILE = "a limit of the profile interval was not found: a restricted fit did not converge"
LARGEST_EXPONENT = 700  # beyond it, exp overflows
NO_TEST = {
    "wald": NO_WALD_TEST,
    "lr": "there is no test: the fit under the null hypothesis did not converge",
    "score": "there is no score test: the fit under the null hypothesis did not converge, or the "
    "information there is not positive definite",
}


@dataclass
class _TargetEstimate:
    """This holds what is reported of one target.

    Each field has an entry for each data set, or is None.
    """

    value: ndarray
    se: ndarray | None = None
    lower: ndarray | None = None
    upper: ndarray | None = None
    p_value: ndarray | None = None
    failures: dict[str, ndarray] = field(default_factory=dict)
    warnings: dict[str, ndarray] = field(default_factory=dict)

    @property
    def failed(self) -> ndarray:
        return np.any([np.zeros(len(self.value), bool), *self.failures.values()], 0)


@dataclass(frozen=True)
class PlugIn:
    """This fit estimates functions of the params by plugging in the `estimator`'s estimates.

    It has a column for each of the `functions`, and then one for any `hypothesis`.

    With no `interval`, the estimator's own is kept. `nulls` has the null value of each function
    that is to be tested.
    """

    estimator: Estimator
    likelihood: LikelihoodFit | None
    functions: Mapping[str, ParamFunction]
    level: float
    interval: str | None = None
    test: str | None = None
    nulls: Mapping[str, float] = field(default_factory=dict)
    hypothesis: Hypothesis | None = None
    alternative: str = "two_sided"

    @property
    def has_covariance(self) -> bool:
        return bool(self.likelihood or self.estimator.covariance)

    @property
    def has_errors(self) -> bool:
        """Return whether some function has a standard error."""
        return "se" in self.estimator.gives and any(
            each.is_smooth and (self.has_covariance or len(each.used) == 1)
            for each in self.functions.values()
        )

    @property
    def keeps_intervals(self) -> bool:
        """Return whether the intervals of the params themselves are the estimator's own."""
        return not self.interval or (self.interval == "wald" and not self._has_own_limits)

    @property
    def _has_own_limits(self) -> bool:
        return "interval" in self.estimator.gives

    @property
    def _maps_limits(self) -> bool:
        """Return whether a function of one param gets the image of that param's own interval."""
        is_single = any(len(each.used) == 1 for each in self.functions.values())
        return self._has_own_limits and not self.interval and is_single

    @property
    def needs_restricted_fits(self) -> bool:
        return self.interval == "profile" or self.test in ("lr", "score")

    @property
    def gives(self) -> tuple[str, ...]:
        has_limits = self._maps_limits or (self.interval in ("transformed", "profile"))
        found = {"se": self.has_errors, "interval": has_limits, "p_value": self.test}
        return tuple(name for name, is_given in found.items() if is_given)

    @cached_property
    def degrees_of_freedom(self) -> int:
        assert self.hypothesis and self.likelihood
        with np.errstate(all="ignore"):
            return self.hypothesis.degrees_of_freedom(self.likelihood.problem.constraints)

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        found = self.estimator.fit(block, rng)
        columns = [self._of_function(name, found, block) for name in self.functions]
        if self.hypothesis:
            columns.append(self._of_hypothesis(self.hypothesis, found, block))
        fields: dict[str, Any] = {}
        for name in ("value", "se", "lower", "upper", "p_value"):
            if any(getattr(each, name) is not None for each in columns):
                fields[name] = _side_by_side([getattr(each, name) for each in columns], np.nan)
        for kind in ("failures", "warnings"):
            masks = [getattr(each, kind) for each in columns]
            reasons = dict.fromkeys(reason for each in masks for reason in each)
            fields[kind] = {r: _side_by_side([m.get(r) for m in masks], False) for r in reasons}
        return Estimate(**fields, df=found.df)

    def covariance(self, block: Block) -> ndarray:
        """Return the covariance of the functions' estimates, by the delta method."""
        theta = self._whole(self.estimator.fit(block, Stream("")).value, block)
        gradients = np.stack([each.derivatives(theta, 1)[1] for each in self.functions.values()], 1)
        return delta_method(gradients, self._covariance_of_params(block))

    def _covariance_of_params(self, block: Block) -> ndarray:
        if self.likelihood:
            return self.likelihood.covariance(block)
        assert self.estimator.covariance
        return self.estimator.covariance(block)

    def _whole(self, numbers: Any, block: Block) -> ndarray:
        """Return a field or a mask of the estimator's `Estimate`, as data sets × params."""
        return full(numbers, block.rows, len(self.estimator.targets))

    def _inherited(self, masks: Mapping[str, Any], used: list[int], block: Block) -> dict:
        """Return a function's failures or warnings, which are those of the params it depends on."""
        present = {reason: mask for reason, mask in masks.items() if np.any(mask)}
        return {reason: self._whole(m, block)[:, used].any(1) for reason, m in present.items()}

    def _of_function(self, name: str, found: Estimate, block: Block) -> _TargetEstimate:
        """Return one function's estimate, with its standard error, interval and test."""
        function, theta = self.functions[name], self._whole(found.value, block)
        used = function.used
        wants_errors = found.se is not None and function.is_smooth
        value, *gradient = function.derivatives(theta, 1 if wants_errors else 0)
        column = _TargetEstimate(value)
        column.failures = self._inherited(found.failures, used, block)
        column.warnings = self._inherited(found.warnings, used, block)
        if wants_errors and len(used) == 1:
            column.se = np.abs(gradient[0][:, used[0]]) * self._whole(found.se, block)[:, used[0]]
        elif wants_errors and self.has_covariance:
            covariance = self._covariance_of_params(block)
            column.se = np.sqrt(delta_method(gradient[0][:, None], covariance)[:, 0, 0].clip(0))
        if column.failures:
            # A failed fit keeps its test and its interval only if its estimate is not finite.
            column.value = np.where(column.failed & np.isfinite(value), np.nan, value)
            column.se = None if column.se is None else np.where(column.failed, np.nan, column.se)
        self._add_interval(column, function, found, block)
        if name in self.nulls:
            self._add_test(column, Hypothesis((function,), (self.nulls[name],)), block)
        return column

    def _add_interval(
        self, column: _TargetEstimate, function: ParamFunction, found: Estimate, block: Block
    ) -> None:
        """Fill in the limits that `interval` names, or else the estimator's own."""
        z = NormalDist().inv_cdf(0.5 + self.level / 2)
        if self.interval == "profile":
            assert self.likelihood
            surface = self.likelihood.surface(block)
            column.lower, column.upper = profile_interval(surface, function, self.level)
            is_missing = np.isnan(column.lower) | np.isnan(column.upper)
            _warn(column, NO_PROFILE, is_missing & ~np.isnan(surface.supremum))
        elif self.interval == "transformed" and column.se is not None:
            ends = Bounds(*map(np.array, function.range))
            half = np.where(ends.contain(column.value), z * column.se, np.nan)
            half /= ends.slopes(column.value)
            half = np.minimum(half, LARGEST_EXPONENT) if ends.bounded else half
            column.lower, column.upper = (ends.moved(column.value, s * half) for s in (-1, 1))
            _warn(column, NO_TRANSFORMED_INTERVAL, ~ends.contain(column.value) & ~column.failed)
        elif self._maps_limits and len(function.used) == 1:
            own = (found.lower, found.upper, found.value)
            lower, upper, value = (self._whole(each, block)[:, function.used[0]] for each in own)
            if function.position is None:
                lower, upper = function.image(lower, upper, value)
            column.lower, column.upper = (
                np.where(column.failed, np.nan, e) for e in (lower, upper)
            )
        elif self._maps_limits and column.se is not None:
            column.lower, column.upper = column.value - z * column.se, column.value + z * column.se

    def _add_test(self, column: _TargetEstimate, hypothesis: Hypothesis, block: Block) -> None:
        """Fill in the p-value of a function against its null value."""
        assert self.test
        if self.test == "wald":
            errors = np.nan if column.se is None else np.where(column.se > 0, column.se, np.nan)
            z = (column.value - hypothesis.values[0]) / errors
            statistic = Statistic(z * z, np.sign(z))
        else:
            statistic = self._restricted_statistic(hypothesis, block)
        column.p_value = statistic.p_value(1, self.alternative)
        _warn(column, NO_TEST[self.test], np.isnan(column.p_value) & ~column.failed)

    def _restricted_statistic(self, hypothesis: Hypothesis, block: Block) -> Statistic:
        assert self.likelihood
        surface = self.likelihood.surface(block)
        if (key := (surface, hypothesis)) not in block.cache:
            block.cache[key] = NullFit(surface, hypothesis)
        null_fit: NullFit = block.cache[key]
        return null_fit.likelihood_ratio() if self.test == "lr" else null_fit.score()

    def _of_hypothesis(
        self, hypothesis: Hypothesis, found: Estimate, block: Block
    ) -> _TargetEstimate:
        """Return the joint test of some equations, whose statistic stands as the estimate."""
        assert self.test
        used = sorted({j for each in hypothesis.functions for j in each.used})
        failures, count = self._inherited(found.failures, used, block), self.degrees_of_freedom
        if self.test == "wald":
            failed = _TargetEstimate(np.empty(block.rows), failures=failures).failed
            theta = np.where(failed[:, None], np.nan, self._whole(found.value, block))
            statistic = hypothesis.wald(theta, self._covariance_of_params(block), count)
        else:
            statistic = self._restricted_statistic(hypothesis, block)
        is_missing = np.isnan(statistic.value)
        failures = {reason: mask & is_missing for reason, mask in failures.items()}
        failures[NO_TEST[self.test]] = is_missing
        p_value = statistic.p_value(count, self.alternative)
        return _TargetEstimate(statistic.value, p_value=p_value, failures=failures)


def _warn(column: _TargetEstimate, reason: str, mask: ndarray) -> None:
    if mask.any():
        column.warnings = {reason: mask, **column.warnings}


def _side_by_side(columns: list[ndarray | None], blank: Any) -> ndarray:
    rows = next(len(each) for each in columns if each is not None)
    return np.array([np.full(rows, blank) if each is None else each for each in columns]).T
