"""A `FitResult` is the outcome of a maximum-likelihood fit, by whatever route it was found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.caching import cached_property
from simstudy.core.model import Estimate
from simstudy.errors import listed
from simstudy.likelihood.objective import Evaluation
from simstudy.likelihood.optima import Status
from simstudy.likelihood.space import Bounds

REASONS = {
    Status.NOT_UNIQUE: "the maximum is not unique: other params have the same likelihood",
    Status.NOT_CONVERGED: "the fit did not converge; try a `start`",
    Status.LOST_IN_ROUNDING: "the params are so extreme that the likelihood is lost in rounding",
    Status.NO_START: "no start has a finite likelihood and meets the constraints; try a `start`",
}
POLE = "the likelihood has no maximum: the density can be infinite at an observation"
INTERIOR, TO_LOWER_BOUND, TO_UPPER_BOUND, TO_OBSERVATION = 0, -1, 1, 2


@dataclass
class FitResult:
    """A result holds the maximum-likelihood fits of a block of data sets.

    Each array has a row for each data set, and `names` are the free params.

    A closed form or a tuned kernel gives the params and their standard errors. It leaves the
    log-likelihood, the score and the information to be computed if they are asked for.
    """

    names: tuple[str, ...]
    bounds: Bounds
    params: ndarray
    """This is where the search ended, which is an estimate only if the `status` says so."""
    status: ndarray
    standard_errors: ndarray | None
    """These are the model-based standard errors.

    They are 0 on a bound, and NaN at an observation.
    """
    evaluate: Callable[[ndarray], Evaluation]
    """This gives each data set's log-likelihood, with its derivatives, at a row of params each."""
    bound_directions: ndarray | None = None
    """Each param that is on a bound, or on its way there, has one of the `TO_` constants here."""
    known_covariance: ndarray | None = None
    failures: Mapping[str, Any] = field(default_factory=dict)
    """These are the model's own reasons for having no fit, where the status is `UNDEFINED`."""
    warnings: Mapping[str, Any] = field(default_factory=dict)
    limit: Callable[[int], float] | None = None
    """This function gives the supremum of a row's log-likelihood, if that lies at infinity."""
    is_real: bool = False
    """This is True for the fit of one real data set, whose reason can give a limit's height."""

    @classmethod
    def from_closed_form(
        cls,
        names: tuple[str, ...],
        bounds: Bounds,
        found: Estimate,
        rows: int,
        evaluate: Callable[[ndarray], Evaluation],
    ) -> "FitResult":
        """Return the result for estimates that a closed form gave.

        `found` has a column for each of the `names`, and the closed form's own failures.
        """
        params = np.reshape(found.value, (rows, len(names)))
        errors = None if found.se is None else np.reshape(found.se, (rows, -1))
        status, bound_directions = np.full(rows, Status.MAXIMUM, np.int8), None
        on_lower, on_upper = params == bounds.lower, params == bounds.upper
        if (on_bound := (on_lower | on_upper) & np.isfinite(params)).any():
            bound_directions = np.where(
                on_bound, np.where(on_lower, TO_LOWER_BOUND, TO_UPPER_BOUND), INTERIOR
            )
            status[on_bound.any(1)] = Status.ON_BOUND
        for mask in found.failures.values():
            if np.any(mask):
                status[np.broadcast_to(by_data_set(mask), rows)] = Status.UNDEFINED
        messages = found.failures, found.warnings
        return cls(
            names, bounds, params, status, errors, evaluate, bound_directions, None, *messages
        )

    @cached_property
    def at_params(self) -> Evaluation:
        return self.evaluate(self.params)

    @property
    def log_likelihood(self) -> ndarray:
        """Return the log-likelihood at the params, without any prior.

        Where the maximum is at infinity, it is close to its limit.
        """
        return self.at_params.value

    @property
    def score(self) -> ndarray:
        return self.at_params.gradient

    @property
    def information(self) -> ndarray:
        """Return the observed information: minus the Hessian of the log-likelihood."""
        return -self.at_params.hessian

    @cached_property
    def covariance(self) -> ndarray:
        """Return the inverse of the information, with any prior and along any constraints."""
        if self.known_covariance is not None:
            return self.known_covariance
        return kernels.linalg.inverses(np.ascontiguousarray(self.information))

    @property
    def has_estimate(self) -> ndarray:
        return self.status <= Status.ON_BOUND

    def estimate(self, standard_errors: ndarray | None) -> Estimate:
        """Return the estimates, with a reason wherever there is none.

        A maximum on a bound is an estimate, with a warning. A param that goes to infinity fails
        and keeps its sign, and the others keep their limits.
        """
        value, failures, warnings = self.params, dict(self.failures), dict(self.warnings)
        if not self.status.any():
            return Estimate(value, standard_errors, failures=failures, warnings=warnings)
        failures |= {reason: self.status == status for status, reason in REASONS.items()}
        bound_directions = (
            np.zeros(value.shape, int) if self.bound_directions is None else self.bound_directions
        )
        is_leaving, is_limit = np.abs(bound_directions) == 1, self.status == Status.AT_INFINITY
        for rows, words, reaches_infinity in self._directions_in_words(bound_directions):
            is_unbounded = rows & (self.status == Status.UNBOUNDED)
            failures[f"the likelihood has no maximum: it keeps rising as {words}"] = is_unbounded
            limit = f"the likelihood has no maximum: it levels off as {words}"
            if reaches_infinity:
                limit = f"the maximum is at infinity: {words}"
            if self.is_real and self.limit and is_limit[0]:
                limit += f"; the log-likelihood rises to {self.limit(0):.7g}"
            failures[limit] = (rows & is_limit)[:, None] & is_leaving
            warnings[limit] = (rows & is_limit)[:, None] & ~is_leaving
            on_bound = rows & (self.status == Status.ON_BOUND) & is_leaving.any(1)
            warnings[f"the maximum is on a bound: {words}"] = on_bound
        failures[POLE] = (self.status == Status.UNBOUNDED) & ~bound_directions.any(1)
        value = np.where(is_limit[:, None] & is_leaving, self.bounds.ends(bound_directions), value)
        return Estimate(value, standard_errors, failures=failures, warnings=warnings)

    def _directions_in_words(self, bound_directions: ndarray) -> list[tuple[ndarray, str, bool]]:
        """Group the rows by the bounds that their params go to.

        Each group has its mask of rows, the bounds in words, and whether one of them is infinite.
        """
        groups = []
        for pattern in np.unique(bound_directions[bound_directions.any(1)], axis=0):
            ends = self.bounds.ends(pattern)[0]
            words = [
                f"{name} → " + ("an observation" if way == TO_OBSERVATION else f"{end:g}")
                for name, way, end in zip(self.names, pattern, ends, strict=True)
                if way != INTERIOR
            ]
            reaches_infinity = bool(np.isinf(ends[np.abs(pattern) == 1]).any())
            groups.append(
                ((bound_directions == pattern).all(1), listed(words, 6), reaches_infinity)
            )
        return groups


def by_data_set(mask: Any) -> Any:
    """Return an `Estimate`'s mask by data set, from one that may have a column for each param."""
    return np.any(mask, axis=1) if np.ndim(mask) == 2 else mask
