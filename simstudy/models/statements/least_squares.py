"""This module finds the start for a normal column whose mean is linear in the params.

With a constant variance it is the maximum itself, which Newton's method then only confirms.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.caching import cached_property
from simstudy.distributions import normal
from simstudy.formula.derivatives import derivative, times, total
from simstudy.formula.terms import ZERO, Term, apply, param, rebuilt
from simstudy.likelihood.compiled_sums import compiled_sums
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.space import Space
from simstudy.models.statements.graph import Conditional, without_zeros

MEAN, SD = "mu", "sigma"
ROUNDING = 1e-13  # of a sum of squares


@dataclass(frozen=True)
class LeastSquares:
    """This regresses `response` on what multiplies each of the params that have the `names`."""

    names: tuple[str, ...]
    regressors: tuple[Term, ...]
    response: Term

    @cached_property
    def products(self) -> tuple[Term, ...]:
        every = (*self.regressors, self.response)
        return tuple(total(times(a, b)) for a, b in product(every, every))

    def __call__(self, table: Mapping[str, ndarray], space: Space) -> tuple[ndarray, ndarray]:
        """Return the coefficients, rows × names, and the residuals' sd.

        NaN marks a singular design.
        """
        observations, k = Observations(table), len(self.names)
        sums = compiled_sums(self.products, (), dict(space.known), observations)
        found = sums(np.empty((observations.rows, 0)), np.arange(observations.rows))
        found = found.reshape(-1, k + 1, k + 1)
        inverses, across = kernels.linalg.inverses(found[:, :k, :k].copy()), found[:, k, :k]
        coefs = np.einsum("rjk,rk->rj", inverses, across)
        squares = found[:, k, k] - np.einsum("rj,rj->r", coefs, across)
        # Far from 0 the two cancel, and what is left is no less than their rounding.
        return coefs, np.sqrt(np.maximum(squares, ROUNDING * found[:, k, k]) / observations.width)


def least_squares_for(conditional: Conditional, space: Space) -> LeastSquares | None:
    """Return the regression that starts a column's fit, or None if it has none.

    The column must be a plain normal, with a mean that is linear in unbounded params.
    """
    draw = conditional.draw
    if (
        conditional.distribution is not normal.DISTRIBUTION
        or draw.is_censored
        or draw.truncation.nodes
    ):
        return None
    mean = conditional.arguments[MEAN].item()
    names = tuple(name for name in space.free if name in mean.params)
    if not names or any(space.ranges[param(name)] != (-np.inf, np.inf) for name in names):
        return None
    regressors = tuple(derivative(mean, param(name)) for name in names)
    if any(each is ZERO or each.params & {*space.free} for each in regressors):
        return None
    (offset,) = rebuilt([mean], without_zeros, dict.fromkeys(map(param, names), ZERO))
    return LeastSquares(names, regressors, apply("-", conditional.value, offset))
