"""This module fits Cox's regression. A monotone partial likelihood gives an infinite estimate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.caching import cached_property
from simstudy.core.model import Block, Estimate, shared
from simstudy.models.regression import glm
from simstudy.models.regression.design import Terms, conditioned, diagonals

if TYPE_CHECKING:
    from simstudy.kernels.cox import PartialFit
    from simstudy.kernels.risk_sets import RiskSets

NO_EVENTS = "there are no events"
SINGULAR = "some covariates are constant or collinear among those at risk"
MONOTONE = "the partial likelihood is monotone, so the maximum is at infinity"
FIRST_STEPS = 12  # of Newton's method, after which a fit is suspected of having no maximum
MOST_INFLATION = 1e6  # of a variance over that at 0, beyond which rounding could fake a maximum


class CoxFit(NamedTuple):
    """These are a block's estimates, with Wald standard errors, and their covariance matrices."""

    estimate: Estimate
    covariance: ndarray


@dataclass(frozen=True)
class SurvivalData:
    """These are the covariates, times and events of a block.

    `x` is rows × covariates × n. `observed` is 1 for an event, and 0 for a censored time. With
    `entries`, an observation is at risk only after its own.
    """

    x: ndarray
    times: ndarray
    observed: ndarray
    entries: ndarray | None = None

    @cached_property
    def risk_sets(self) -> RiskSets:
        """Return who is at risk of each event. The times are sorted once, for all the fits."""
        rows, n = self.times.shape
        if n > (positions := 2**kernels.risk_sets.POSITION_BITS):
            order = np.argsort(-self.times, axis=1).astype(np.uint32)
        else:
            order = kernels.risk_sets.sort_keys(self.times)
            order.sort(axis=1)
            order &= positions - 1
        entries = _for_kernels(np.empty((rows, 0))) if self.entries is None else self.entries
        return kernels.risk_sets.arrange(self.times, self.observed, entries, order)

    def maximise(self, rows: ndarray, starts: ndarray, steps: int) -> PartialFit:
        """Take up to so many of Newton's steps from the `starts`, in the data sets `rows`."""
        return kernels.cox.maximise(self.x, self.risk_sets, rows, starts, steps)

    def infinite_coefficients(self, rows: ndarray) -> tuple[ndarray, ndarray]:
        """Return which of the `rows` have a monotone likelihood, and their coefficients' limits.

        That is the question whether a Poisson regression on some differences is separated.
        """
        gaps, tied = kernels.cox.differences(self.x, self.risk_sets, rows)
        design = conditioned(Block((gaps.mT, tied)), Terms(False, gaps.shape[1]), False)
        is_monotone = kernels.separation.separated(design.z, design.y, True, design.rounding)
        is_monotone &= ~design.singular
        if not is_monotone.any():
            return is_monotone, np.empty((0, gaps.shape[1]))
        return is_monotone, glm.infinite_coefficients(design, np.flatnonzero(is_monotone), True)

    def fit_rows(self, rows: ndarray) -> tuple[ndarray, ndarray, dict[str, ndarray]]:
        """Return the coefficients, the information and the failures of some data sets."""
        codes = kernels.cox
        fit = self.maximise(rows, np.zeros((len(rows), self.x.shape[1])), FIRST_STEPS)
        variances = diagonals(kernels.linalg.inverses(fit.information))
        is_flat = ~(variances * fit.information_at_start < MOST_INFLATION).all(1)
        is_suspect = (fit.status == codes.UNFINISHED) | (is_flat & (fit.status == codes.CONVERGED))
        is_monotone = np.zeros(len(rows), bool)
        if (suspects := np.flatnonzero(is_suspect)).size:
            is_monotone[suspects], limits = self.infinite_coefficients(rows[suspects])
            fit.coefs[is_monotone] = limits
            slow = np.flatnonzero(is_suspect & ~is_monotone)
            further = self.maximise(rows[slow], fit.coefs[slow], glm.MOST_STEPS)
            further.status[further.status == codes.SINGULAR] = codes.UNFINISHED
            for whole, part in zip(fit, further, strict=True):
                whole[slow] = part
        failures = {
            NO_EVENTS: fit.status == codes.NO_EVENTS,
            SINGULAR: fit.status == codes.SINGULAR,
            MONOTONE: is_monotone,
            glm.TOO_FLAT: fit.status == codes.UNFINISHED,
        }
        return fit.coefs, fit.information, failures

    @cached_property
    def maximum(self) -> CoxFit:
        """Return the fit of every data set, by the quicker way where it compares two groups."""
        coefs, information = kernels.cox.maximise_two_groups(self.x, self.risk_sets)
        failures = {}
        if (rows := np.flatnonzero(np.isnan(coefs[:, 0]))).size:
            coefs[rows], information[rows], failed = self.fit_rows(rows)
            for reason, mask in failed.items():
                failures[reason] = np.zeros(len(coefs), bool)
                failures[reason][rows] = mask
        covariance = kernels.linalg.inverses(information)
        return CoxFit(
            Estimate(coefs, np.sqrt(diagonals(covariance)), failures=failures), covariance
        )


def _for_kernels(array: ndarray) -> ndarray:
    """Return the array contiguous and read-only, so that one compiled version serves them all."""
    found = np.ascontiguousarray(array).view()
    found.flags.writeable = False
    return found


@shared
def survival_data(block: Block) -> SurvivalData:
    """Return the survival data of a block (x, y, time) or (x, y, time, entry).

    `y` marks the events.
    """
    x, observed, times, *entries = block.data
    return SurvivalData(*map(_for_kernels, (x.mT, times, observed, *entries)))
