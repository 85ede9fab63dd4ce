"""This module evaluates and differentiates a function of a fit's params, such as a quantile."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.formula.derivatives import derivatives
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import EVERYTHING, Range, Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import Term, number, ordered, param, substituted
from simstudy.likelihood.constraints import size_of_summands
from simstudy.likelihood.coordinates import Coordinates
from simstudy.likelihood.objective import ROUNDING, tensors
from simstudy.likelihood.space import Bounds, Space

STEP = 1e-4  # of a central difference, on a param's working scale
INNER = param("`inner function`")
GRID, ZOOMS = 33, 7  # the points of a grid on which an extreme is sought, and how often it shrinks
COARSE_GRID = 5  # the points at which a function is checked for being monotone
QUADRATURE_ERROR = 1e-9  # the relative error of a function that is known only by its values


@dataclass(frozen=True)
class ParamFunction:
    """A param function gives one number for each value of the free params of `space`.

    Its methods take `theta`, points × params.
    """

    space: Space

    @property
    def used(self) -> list[int]:
        """Return the positions of the params that it depends on."""
        raise NotImplementedError

    @property
    def position(self) -> int | None:
        """Return the position of a param if the function is just that param, and else None."""
        return None

    @property
    def range(self) -> Range:
        """Return two numbers between which all the function's values lie."""
        raise NotImplementedError

    @property
    def is_smooth(self) -> bool:
        """Return False for a function that moves in steps, such as the median of a count."""
        return True

    @property
    def precision(self) -> float:
        """Return the relative error of its values."""
        return ROUNDING

    @property
    def composition(self) -> "tuple[ParamFunction, ParamFunction] | None":
        """Return an outer function of one param, and the simpler function that it is applied to.

        For expit(a + 2·b), they are expit and a + 2·b. Returns None if there is no such pair, or if
        the outer function has a pole, so that it would not map an interval to an interval.
        """
        if len(self.used) > 1 or self.position is not None:
            return None
        return self, SymbolicFunction(self.space, param(self.space.free[self.used[0]]))

    def cancelled_size(self, theta: ndarray) -> ndarray | float:
        """Return the size of any terms whose sum is the value, which can be far the smaller."""
        return 0.0

    def __call__(self, theta: ndarray) -> ndarray:
        return self.derivatives(theta, 0)[0]

    def derivatives(self, theta: ndarray, order: int) -> list[ndarray]:
        """Return the values and then, up to `order`, the gradients and the Hessians."""
        found, used = self._by_used_params(theta, order), self.used
        arrays = tensors(found, [len(theta)], len(used))
        if len(used) == theta.shape[1]:
            return arrays
        for count in range(1, order + 1):
            whole = np.zeros((len(theta), *[theta.shape[1]] * count))
            whole[np.ix_(np.arange(len(theta)), *[np.array(used, int)] * count)] = arrays[count]
            arrays[count] = whole
        return arrays

    def _by_used_params(self, theta: ndarray, order: int) -> dict[tuple[int, ...], ndarray]:
        """Return the derivatives, keyed by the positions in `used` of the params they are by."""
        raise NotImplementedError

    def in_coordinates(self, coordinates: Coordinates) -> "ParamFunction":
        """Return this function in the coordinates in which a likelihood is searched."""
        raise NotImplementedError

    def image(self, lower: ndarray, upper: ndarray, inside: ndarray) -> tuple[ndarray, ndarray]:
        """Return the least and the greatest value of a function of one param, over intervals of it.

        `inside` is a finite point in each interval, whose ends may be infinite.
        """
        (j,), every = self.used, np.arange(len(lower))
        lower = np.maximum(lower, self.space.lower[j])
        upper = np.minimum(upper, self.space.upper[j])
        width = np.fmin(upper - lower, np.abs(inside).clip(1))
        width[width == 0] = 1

        def values(points: ndarray) -> ndarray:
            theta = np.zeros((points.size, len(self.space.free)))
            theta[:, j] = points.ravel()
            return self(theta).reshape(points.shape)

        def on_grid(rows: ndarray, ends: ndarray, count: int) -> tuple[ndarray, ndarray]:
            angles = np.linspace(ends[0], ends[1], count, axis=1)
            return angles, values(inside[rows, None] + width[rows, None] * np.tan(angles))

        at_ends = values(np.array([lower, upper]))
        least, greatest = np.fmin(*at_ends), np.fmax(*at_ends)
        # The angles of the tangent make an infinite interval finite.
        whole = np.arctan((np.array([lower, upper]) - inside) / width)
        is_known = ~np.isnan(whole).any(0)
        slopes = np.hstack(
            [np.diff(on_grid(every, whole, COARSE_GRID)[1]), self._end_slopes(lower, upper)]
        )
        turns = (slopes > 0).any(1) & (slopes < 0).any(1)
        rows = np.flatnonzero((turns | np.isnan(at_ends).any(0)) & is_known)
        least[~is_known] = greatest[~is_known] = np.nan
        if not rows.size:
            return least, greatest
        for sign, extreme in ((-1, least), (1, greatest)):
            ends, at = whole[:, rows], np.arange(len(rows))
            for _ in range(ZOOMS):
                angles, found = on_grid(rows, ends, GRID)
                best = np.where(np.isnan(found), -np.inf, sign * found).argmax(1)
                ends = angles[at, np.clip([best - 1, best + 1], 0, GRID - 1)]
            extreme[rows] = sign * np.fmax(sign * extreme[rows], sign * found[at, best])
        return least, greatest

    def _end_slopes(self, lower: ndarray, upper: ndarray) -> ndarray:
        """Return the slope of a function of one param at both ends of each interval of it."""
        theta = np.zeros((2 * len(lower), len(self.space.free)))
        theta[:, self.used[0]] = np.concatenate([lower, upper])
        return self.derivatives(theta, 1)[1][:, self.used[0]].reshape(2, -1).T


@dataclass(frozen=True)
class SymbolicFunction(ParamFunction):
    """This function of the params is a term, and so has exact derivatives."""

    term: Term

    @cached_property
    def used(self) -> list[int]:
        return [at for at, name in enumerate(self.space.free) if name in self.term.params]

    @property
    def position(self) -> int | None:
        return self.used[0] if self.term.op == "param" else None

    @cached_property
    def range(self) -> Range:
        return Ranges(self.space.ranges)[self.term]

    @cached_property
    def composition(self) -> tuple[ParamFunction, ParamFunction] | None:
        if len(self.used) == 1:
            return None if self._may_have_pole else super().composition
        for term in ordered([self.term])[:-1]:  # the innermost come first
            if term.params != self.term.params:
                continue
            outer = substituted(self.term, {term: INNER})
            if outer.params == INNER.params:
                inner = SymbolicFunction(self.space, term)
                low, high = inner.range
                space = Space((), (INNER.label,), (low,), (high,))
                if not (found := SymbolicFunction(space, outer))._may_have_pole:
                    return found, inner
        return None

    @property
    def _may_have_pole(self) -> bool:
        """Return whether the function may be infinite strictly within its params' ranges."""
        ranges = Ranges(self.space.ranges)
        for term in (each for each in ordered([self.term]) if each.params):
            if term.op == "tan" or (term.op == "log1p" and ranges[term.args[0]][0] < -1):
                return True
            is_inverse = term.op == "^" and not ranges.is_non_negative(term.args[1])
            if term.op in ("/", "log") or is_inverse:
                vanishing = term.args[1 if term.op == "/" else 0]
                if vanishing.params and not ranges.has_one_sign(vanishing):
                    return True
        return False

    def cancelled_size(self, theta: ndarray) -> ndarray | float:
        return np.ravel(interpret([size_of_summands(self.term)], self.space.leaves(theta))[0])

    def _by_used_params(self, theta: ndarray, order: int) -> dict[tuple[int, ...], ndarray]:
        names = tuple(self.space.free[j] for j in self.used)
        leaves = {param(name): theta[:, j] for name, j in zip(names, self.used, strict=True)}
        wanted = _derivatives(self.term, names, order)
        return dict(zip(wanted, interpret(wanted.values(), leaves), strict=True))

    def in_coordinates(self, coordinates: Coordinates) -> ParamFunction:
        # A replaced param may be written in fixed ones, as an end of the support is in its scale.
        known = {param(name): number(value) for name, value in coordinates.space.known}
        term = substituted(substituted(self.term, coordinates.replaced), known)
        # As it is printed, a term such as 2^(1 / shape) − 1 is mere rounding on the way to a limit.
        precise = rewritten(term, Ranges(coordinates.space.ranges))
        return SymbolicFunction(coordinates.space, precise)


_derivatives = cache(derivatives)


@dataclass(frozen=True)
class NumericalFunction(ParamFunction):
    """This function is known only by its `values`, and is differentiated numerically."""

    values: Callable[[ndarray], ndarray]
    positions: tuple[int, ...]
    ends: Range = EVERYTHING
    has_steps: bool = False

    @property
    def used(self) -> list[int]:
        return list(self.positions)

    @property
    def range(self) -> Range:
        return self.ends

    @property
    def is_smooth(self) -> bool:
        return not self.has_steps

    @property
    def precision(self) -> float:
        return QUADRATURE_ERROR

    def _by_used_params(self, theta: ndarray, order: int) -> dict[tuple[int, ...], ndarray]:
        if order == 0:
            return {(): self.values(theta)}
        bounds = Bounds(np.array(self.space.lower), np.array(self.space.upper))
        steps = STEP * np.where(bounds.bounded, bounds.slopes(theta), np.abs(theta).clip(1))
        singles = [(at,) for at in range(len(self.positions))]
        pairs = list(combinations(range(len(self.positions)), 2)) if order == 2 else []
        shifts = [
            steps * np.isin(np.arange(theta.shape[1]), np.take(self.positions, moved))
            for moved in (*singles, *pairs)
        ]
        # One call takes all the points, since much of a quadrature's cost is per call.
        points = [theta, *(theta + each for each in shifts), *(theta - each for each in shifts)]
        values = self.values(np.vstack(points)).reshape(len(points), len(theta))
        up, down = np.split(values[1:], 2)
        first, second = up - down, up + down - 2 * values[0]
        found: dict[tuple[int, ...], ndarray] = {(): values[0]}
        widths = steps[:, self.used].T
        for (at,) in singles:
            found[(at,)] = first[at] / (2 * widths[at])
            if order == 2:
                found[at, at] = second[at] / widths[at] ** 2
        for (a, b), both in zip(pairs, second[len(singles) :], strict=True):
            found[a, b] = (both - second[a] - second[b]) / (2 * widths[a] * widths[b])
        return found

    def in_coordinates(self, coordinates: Coordinates) -> ParamFunction:
        if not coordinates.replaced:
            return replace(self, space=coordinates.space)
        return replace(
            self,
            space=coordinates.space,
            values=lambda points: self.values(coordinates.to_model(points)),
            positions=tuple(range(len(self.space.free))),
        )


def delta_method(gradients: ndarray, covariance: ndarray) -> ndarray:
    """Return the covariance G·V·Gᵀ, for gradients G that are points × functions × params.

    A param that a function does not depend on adds nothing, even if its variance is not a number.
    """
    used = np.flatnonzero((gradients != 0).any((0, 1)))
    gradients = gradients[:, :, used]
    return gradients @ covariance[:, used[:, None], used] @ gradients.mT
