"""This module profiles the log-likelihood along a function of the params, and finds its interval.

The interval holds the values around the estimate that the likelihood-ratio test accepts. It ends at
the edge of the function's range, which may be infinite, if the profile never falls far enough.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.bracketing import Bracketing, start_depth
from simstudy.likelihood.functions import ParamFunction
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.restricted import Restriction
from simstudy.likelihood.surface import Surface

DIRECT_STEPS = 12  # of Newton's method, after which a limit is sought by bracketing instead


def profile_log_likelihood(
    surface: Surface, functions: Sequence[ParamFunction], values: ndarray, row: int = 0
) -> ndarray:
    """Return one data set's profile less its supremum, at `values`, which are points × functions.

    It is −∞ at values that the data rule out, and NaN where the restricted fit fails.
    """
    found = Restriction(surface, functions).reach(np.full(len(values), row), values)
    return found.value - surface.supremum[row]


def profile_interval(
    surface: Surface, function: ParamFunction, level: float
) -> tuple[ndarray, ndarray]:
    """Return each data set's lower and upper limit, or NaN where a fit on the way failed."""
    z = NormalDist().inv_cdf(0.5 + level / 2)
    if composition := function.composition:
        # The interval is invariant. A linear predictor has limits even where the probability that
        # it gives has rounded to 1.
        outer, inner = composition
        inside = inner(surface.working.coordinates.to_model(surface.interior_start(start_depth(z))))
        return outer.image(*profile_interval(surface, inner, level), inside)
    restriction = Restriction(surface, [function])
    limits = np.array([_limits_by_newton(restriction, z, side) for side in (-1, 1)])
    sides, rows = np.nonzero(np.isnan(limits) & ~np.isnan(surface.supremum))
    if rows.size:
        limits[sides, rows] = Bracketing(restriction, z, rows, 2 * sides - 1).limits()
    return limits[0], limits[1]


def _limits_by_newton(restriction: Restriction, z: float, side: int) -> ndarray:
    """Return the limits on one side by Venzon and Moolgavkar's method, or NaN where it fails.

    It solves for each limit by Newton's method, and needs a plain maximum to start from.
    """
    surface, (function,), kernel = restriction.surface, restriction.functions, kernels.profile
    limits, k = np.full(len(surface.supremum), np.nan), restriction.k
    if surface.working.constraints or surface.has_several_peaks or surface.problem.periods:
        return limits
    rows = np.flatnonzero(surface.is_plain)
    theta, evaluations = surface.peak.take(rows, 0), surface.at_peak.packed.take(rows, 0)
    multipliers, cut_offs = np.zeros(len(rows)), surface.supremum - z * z / 2
    gradients, hessians = np.eye(k)[[function.position or 0]], np.zeros((1, k, k))
    ends, workspace = (
        np.full(surface.peak.shape, np.nan),
        (np.empty((kernel.VECTORS, k)), np.empty((kernel.MATRICES, k, k))),
    )
    if not rows.size:
        return limits
    for _ in range(DIRECT_STEPS):
        if function.position is None:
            gradients, hessians = map(np.ascontiguousarray, function.derivatives(theta, 2)[1:])
        states, bounds = np.empty(len(rows), np.int8), surface.bounds
        kernel.step(
            theta,
            rows,
            bounds.lower,
            bounds.upper,
            evaluations,
            gradients,
            hessians,
            cut_offs,
            float(side),
            multipliers,
            states,
            *workspace,
        )
        if states.any():
            arrived, going = (np.flatnonzero(states == s) for s in (kernel.ARRIVED, kernel.GOING))
            ends[rows[arrived]] = theta.take(arrived, 0)
            rows, theta, multipliers = rows[going], theta.take(going, 0), multipliers[going]
        if not rows.size:
            break
        evaluations = surface.objective(theta, rows, 2).packed
    limits = function(ends)
    limits = np.where(side * (limits - function(surface.peak)) > 0, limits, np.nan)
    if surface.rival_starts:  # where another peak is above the cut-off, the interval goes on
        rows = np.flatnonzero(~np.isnan(limits))
        fits = Optima.unreached(ends[rows])
        fits.value[:], fits.status[:] = cut_offs[rows], Status.MAXIMUM
        limits[rows[restriction.move_to_rival_peaks(rows, limits[rows, None], fits)]] = np.nan
    return limits
