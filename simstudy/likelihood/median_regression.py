"""This module fits likelihoods whose params occur only in the size of a linear residual.

A Laplace column with a linear location is one. Those params then minimise the sum of the absolute
residuals whatever the others are, which is a linear program that the simplex method solves exactly.
"""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.formula.derivatives import derivative
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Ranges
from simstudy.formula.terms import Term, apply, ordered, param, substituted
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.coordinates import breaks
from simstudy.likelihood.densities import Density
from simstudy.likelihood.newton import newton
from simstudy.likelihood.objective import Objective
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status
from simstudy.likelihood.space import Bounds, Space

SIZE_OF_RESIDUAL = param("`size of the residual`")
COLLINEAR = 1e-10  # the share of a regressor's length that the earlier ones must leave unexplained
EXACT_FIT = 1e-13  # the size of the residuals beside that of the response, which is mere rounding
JITTER = 1e-10  # of the residuals' size; it parts tied observations, among which pivots can cycle
TILT = 1e-7  # a slope that decides between equal minima, and is far above the rounding in a slope
LEVEL = 1e-10  # a slope that is taken for 0
PIVOTS_PER_COEFFICIENT = 100  # about five are usual


@dataclass(frozen=True)
class MedianRegression:
    """The log-density is −`steepness` · |`residual`|, plus terms without the coefficients.

    The coefficients are at the `positions` of the `space`. `slopes` are the residual's derivatives
    by them, and the `steepness` is the same for all observations.
    """

    space: Space
    positions: tuple[int, ...]
    residual: Term
    slopes: tuple[Term, ...]
    steepness: Term

    def maximum(
        self, observations: Observations, objective: Objective, start: ndarray, bounds: Bounds
    ) -> Optima:
        """Find the coefficients by the simplex method, and then the other params by Newton's.

        The coefficients have no curvature, so their covariance is from the expected information.
        """
        rows, at = np.arange(observations.rows), np.array(self.positions)
        theta, status = start.copy(), np.zeros(len(rows), np.int8)
        theta[:, at] = 0
        inverses = np.empty((len(rows), len(at), len(at)))
        for chunk in observations.chunks(len(rows)):
            theta[chunk, at], inverses[chunk], status[chunk] = self._coefficients(
                observations[chunk], theta[chunk]
            )
        held = np.isin(np.arange(theta.shape[1]), at)
        found = newton(objective, theta, rows, bounds, Constraints(self.space, ()), held)
        (steepness,) = interpret([self.steepness], self.space.leaves(found.params))
        found.covariance[:, at, :] = found.covariance[:, :, at] = 0
        found.covariance[:, at[:, None], at] = inverses / np.reshape(steepness, (-1, 1, 1)) ** 2
        failed = status != Status.MAXIMUM
        found.status[failed], found.direction[failed] = status[failed], 0
        return found

    def _coefficients(self, part: Observations, origin: ndarray) -> tuple[ndarray, ...]:
        """Return the coefficients, the inverse of X′X and a status, for each data set.

        `origin` has the params with every coefficient set to 0.
        """
        leaves = self.space.leaves(origin) | part.leaves
        y, *slopes = (
            np.broadcast_to(each, (part.rows, part.width))
            for each in interpret([self.residual, *self.slopes], leaves)
        )
        x = -np.stack(slopes, -1).astype(float)
        is_finite = np.isfinite(y + x.sum(2)).all(1)
        weights = np.ones(y.shape) if part.weights is None else part.weights
        x = np.where(is_finite[:, None, None], x, 0.0)
        y = np.where(is_finite[:, None], y, 0.0) * weights
        weighted = x * weights[..., None]
        coefs, status = least_absolute_deviations(weighted, y)
        if not self.steepness.params.isdisjoint(self.space.free):
            residuals = y - np.einsum("rnk,rk->rn", weighted, coefs)
            sizes = np.einsum("rnk,rk->r", np.abs(weighted), np.abs(coefs))
            is_exact = np.abs(residuals).sum(1) <= EXACT_FIT * sizes
            status[is_exact & (status == Status.MAXIMUM)] = Status.UNBOUNDED
        status[~is_finite] = Status.NO_START
        return coefs, kernels.linalg.inverses(weighted.mT @ x), status


def median_regression_in(density: Density) -> MedianRegression | None:
    """Return the density as a median regression, or None if it is not one.

    The coefficients must have no bounds.
    """
    space, formula = density.space, density.formula
    if formula is None or density.has_moving_support or len(breaks([formula], space.free)) != 1:
        return None
    sizes = [t for t in ordered([formula]) if t.op == "abs" and not t.params.isdisjoint(space.free)]
    if len(sizes) != 1:
        return None
    (residual,), rest = sizes[0].args, substituted(formula, {sizes[0]: SIZE_OF_RESIDUAL})
    names = [name for name in space.free if name in residual.params]
    slopes = tuple(derivative(residual, param(name)) for name in names)
    steepness = apply("neg", derivative(rest, SIZE_OF_RESIDUAL))
    is_linear = all(each.params.isdisjoint(space.free) for each in slopes)
    is_shared = not steepness.varies and SIZE_OF_RESIDUAL.label not in steepness.params
    is_unbounded = all(space.ranges[param(name)] == (-np.inf, np.inf) for name in names)
    if not (is_linear and is_shared and is_unbounded and rest.params.isdisjoint(names)):
        return None
    if not Ranges(space.ranges).is_non_negative(steepness):
        return None
    positions = tuple(map(space.free.index, names))
    return MedianRegression(space, positions, residual, slopes, steepness)


def least_absolute_deviations(x: ndarray, y: ndarray) -> tuple[ndarray, ndarray]:
    """Return the b with the least Σ|y − x·b| in each data set, and a `Status`. `x` is rows × n × k.

    Where many b are as good, it is the midpoint of two opposite corners of their set, as the median
    of an even number of observations is. Any one corner would be biased.
    """
    count, n, k = x.shape
    coefs, status = np.zeros((count, k)), np.full(count, Status.NOT_UNIQUE, np.int8)
    if n < k:
        return coefs, status
    axes, factor = np.linalg.qr(x)
    is_regular = np.abs(factor.diagonal(0, 1, 2)) > COLLINEAR * np.linalg.norm(x, axis=1)
    if not (rows := np.flatnonzero(is_regular.all(1))).size:
        return coefs, status
    axes, factor, y = axes[rows], factor[rows], y[rows]
    least_squares = np.einsum("rnk,rn->rk", axes, y)
    centred = y - np.einsum("rnk,rk->rn", axes, least_squares)
    size = np.abs(centred).mean(1, keepdims=True)
    jittered = centred / np.where(size > 0, size, 1) + JITTER * np.sin(np.arange(1.0, n + 1) ** 2)
    tilt = TILT / np.sqrt(n) * np.sin(np.arange(1, k + 1))
    basis, is_done, corners = _independent_observations(axes), np.ones(len(rows), bool), []
    for side in (1, -1):
        is_done &= _pivot_to_minimum(axes, jittered, side * tilt, basis)
        on_basis = np.arange(len(rows))[:, None], basis
        corners.append(np.linalg.solve(axes[on_basis], centred[on_basis][..., None]))
    middle = least_squares[..., None] + (corners[0] + corners[1]) / 2
    coefs[rows] = np.linalg.solve(factor, middle)[..., 0]
    status[rows] = np.where(is_done, Status.MAXIMUM, Status.NOT_CONVERGED)
    return coefs, status


def _independent_observations(x: ndarray) -> ndarray:
    """Return the positions of k observations, each the furthest from the span of those before."""
    left, every, found = x.copy(), np.arange(len(x)), []
    for _ in range(x.shape[2]):
        squares = np.einsum("rnk,rnk->rn", left, left)
        found.append(furthest := squares.argmax(1))
        unit = left[every, furthest] / np.sqrt(squares[every, furthest])[:, None]
        left -= (left @ unit[..., None]) * unit[:, None]
    return np.column_stack(found)


def _pivot_to_minimum(x: ndarray, y: ndarray, tilt: ndarray, basis: ndarray) -> ndarray:
    """Minimise Σ|y − x·b| − tilt·b, and say in which data sets that was finished.

    `basis` has the k observations that the fit passes through, and is changed in place. Each pivot
    lets go of the one that gives the steepest descent, and moves on for as long as the sum falls,
    as in Barrodale and Roberts' method.
    """
    active, is_done = np.arange(len(x)), np.ones(len(x), bool)
    for _ in range(PIVOTS_PER_COEFFICIENT * x.shape[2]):
        on_basis = np.arange(len(active))[:, None], basis[active]
        edges = np.linalg.inv(x[on_basis])
        moves = x @ edges
        residuals = y - (moves @ y[on_basis][..., None])[..., 0]
        residuals[on_basis] = 0
        multipliers = (np.sign(residuals)[:, None] @ moves)[:, 0] + tilt @ edges
        leaving, slope = np.abs(multipliers).argmax(1), np.abs(multipliers).max(1) - 1
        if not (going := np.flatnonzero(slope > LEVEL)).size:
            return is_done
        active, x, y, leaving = active[going], x[going], y[going], leaving[going]
        move = moves[going, :, leaving] * np.sign(multipliers[going, leaving])[:, None]
        residuals, every = residuals[going], np.arange(len(going))
        is_ahead = residuals * move > 0
        order = np.divide(residuals, move, np.full(move.shape, np.inf), where=is_ahead).argsort(1)
        # Each observation that the fit crosses takes twice its move from the slope.
        losses = 2 * np.take_along_axis(np.abs(move), order, 1).cumsum(1)
        basis[active, leaving] = order[every, (losses >= slope[going, None] - LEVEL).argmax(1)]
    is_done[active] = False
    return is_done
