"""Cox's regression. Where the partial likelihood is monotone, the estimate is infinite."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.caching import cached_property
from simstudy.core.model import Block, Estimate, shared
from simstudy.models.regression import glm
from simstudy.models.regression.design import Terms, conditioned, diagonals

NO_EVENTS = "there are no events"
SINGULAR = "some covariates are constant or collinear among those at risk"
MONOTONE = "the partial likelihood is monotone, so the maximum is at infinity"
FIRST_STEPS = 12
MOST_INFLATION = 1e6  # of a variance over that at 0, beyond which rounding could fake a maximum
MOST_TAGGED = 2**10  # observations; with more, the bits that hold a position blur too many times


class PartialFit(NamedTuple):
    """This holds where Newton's method ended in each data set, with `kernels.cox`'s status."""

    coefs: ndarray
    log_likelihood: ndarray
    score: ndarray
    information: ndarray
    information_at_start: ndarray
    """Only its diagonal is kept."""
    status: ndarray


@dataclass(frozen=True)
class SurvivalData:
    """These are the covariates, times and events of a block.

    `x` is rows × covariates × n. `observed` is 1 for an event, and 0 for a censored time.
    """

    x: ndarray
    times: ndarray
    observed: ndarray

    @cached_property
    def _order(self) -> tuple[ndarray, int]:
        """Return integers, and a mask under which their bits are the positions in order of time.

        Sorting floats that carry their positions takes a third of the time of `argsort`.
        """
        if self.times.shape[1] > MOST_TAGGED:
            return np.argsort(self.times, axis=1), -1
        keys = kernels.cox.tagged(self.times, MOST_TAGGED - 1)
        keys.sort(axis=1)
        return keys.view(np.int64), MOST_TAGGED - 1

    def _arrays(self, rows: ndarray | slice) -> tuple[ndarray, ndarray, ndarray, ndarray, int]:
        rising, mask = self._order
        x, times, observed = self.x[rows], self.times[rows], self.observed[rows]
        for each in (x, times, observed):  # a block's are read-only, and the kernel compiles once
            each.flags.writeable = False
        return x, times, observed, rising[rows], mask

    def maximise(
        self, rows: ndarray | slice, starts: ndarray, free: ndarray, steps: int
    ) -> PartialFit:
        """Maximise the partial likelihood over the coefficients that are `free`.

        The others stay at their `starts`.
        """
        return PartialFit(*kernels.cox.maximise(*self._arrays(rows), starts, free, steps))

    def infinite_coefficients(self, rows: ndarray) -> tuple[ndarray, ndarray]:
        """Return which of the `rows` have a monotone likelihood, and the limits of their
        coefficients.

        That is the question whether a Poisson regression on some differences is separated.
        """
        gaps, tied = kernels.cox.differences(*self._arrays(rows))
        design = conditioned(Block((gaps.mT, tied)), Terms(False, gaps.shape[1]), False)
        is_monotone = kernels.separation.separated(design.z, design.y, True, design.rounding)
        is_monotone &= ~design.singular
        if not is_monotone.any():
            return is_monotone, np.empty((0, gaps.shape[1]))
        return is_monotone, glm.infinite_coefficients(design, np.flatnonzero(is_monotone), True)

    @cached_property
    def maximum(self) -> tuple[PartialFit, Estimate]:
        """Return the fit of every data set, and its estimates with their Wald standard errors."""
        count, p = self.x.shape[:2]
        free, codes = np.ones(p, bool), kernels.cox
        fit = self.maximise(slice(None), np.zeros((count, p)), free, FIRST_STEPS)
        variances = diagonals(kernels.linalg.inverses(fit.information))
        is_flat = ~(variances * fit.information_at_start < MOST_INFLATION).all(1)
        may_be_monotone = (fit.status == codes.UNFINISHED) | (
            is_flat & (fit.status == codes.CONVERGED)
        )
        monotone, value = np.zeros(count, bool), fit.coefs
        if (rows := np.flatnonzero(may_be_monotone)).size:
            monotone[rows], limits = self.infinite_coefficients(rows)
            rows = rows[~monotone[rows]]
            further = self.maximise(rows, fit.coefs[rows], free, glm.MOST_STEPS)
            further.status[further.status == codes.SINGULAR] = codes.UNFINISHED
            for whole, part in zip(fit, further, strict=True):
                whole[rows] = part
            variances, value = diagonals(kernels.linalg.inverses(fit.information)), fit.coefs.copy()
            value[monotone] = limits
        failures = {
            NO_EVENTS: fit.status == codes.NO_EVENTS,
            SINGULAR: fit.status == codes.SINGULAR,
            MONOTONE: monotone,
            glm.TOO_FLAT: fit.status == codes.UNFINISHED,
        }
        return fit, Estimate(value, np.sqrt(variances), failures=failures)


@shared
def survival_data(block: Block) -> SurvivalData:
    """Return the survival data of a block (x, y, time), in which `y` marks the events."""
    x, observed, times = block.data
    return SurvivalData(*map(np.ascontiguousarray, (x.mT, times, observed)))
