"""This module finds maxima on a boundary that depends on the data, by a logarithmic barrier.

The rate in `poisson(a + b * x)` must not be negative in any row. Where the count at the least x is
0, the likelihood may be highest just where that rate is 0, and Newton's method stalls against it.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.formula.derivatives import total
from simstudy.formula.primitives import expanded
from simstudy.formula.terms import number
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.densities import Density
from simstudy.likelihood.objective import Evaluation, Objective, objective_values
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.optima import Optima, Status

ON_BOUNDARY = "the maximum is on a bound: in some row, an argument is at the end of its range"
SHRINKAGE = 30  # of the barrier's weight, from each search to the next
WEIGHTS = [0.1 / SHRINKAGE**k for k in range(5)]  # the last is about the log-likelihood forgone
MARGIN = 1e-4  # a probability or a mean count by which a start is moved inside the boundary
SHORTFALL = "where(c < margin, -(c / margin - 1)^2, 0)"


def maximize_with_barrier(
    density: Density,
    observations: Observations,
    objective: Objective,
    local_search: Callable[[Objective, ndarray], Optima],
    start: ndarray,
    rows: ndarray,
) -> Optima:
    """Maximise the objective where none of the density's `inequalities` c is negative.

    Each start is first moved to where every c is positive. Then `local_search(objective, start)`
    maximises the objective + weight · Σ log c on the data sets `rows`, for ever smaller weights. A
    c that is 0 at the maximum shrinks with the weight. The status is then `ON_BOUND`, and the
    covariance is that along the boundary.

    A start may have further columns after the density's params, on which no c depends.
    """
    space = density.space
    names = (*space.free, *(f"`further {j}`" for j in range(len(space.free), start.shape[1])))

    def summed(formula: str) -> Objective:
        terms = [expanded(formula, c=c, margin=number(MARGIN)) for c in density.inequalities]
        return CompiledObjective([*map(total, terms)], names, dict(space.known), observations)

    barrier = summed("log(c)")

    def penalised(weight: float, theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        added = barrier(theta, rows, order)
        return objective(theta, rows, order) + Evaluation(weight * added.packed, added.k)

    theta = local_search(summed(SHORTFALL), start).params
    for weight in WEIGHTS:
        found = local_search(partial(penalised, weight), theta)
        previous, theta = theta, found.params
    fall = objective_values(barrier, previous, rows) - objective_values(barrier, theta, rows)
    found.status[found.is_estimate & (fall > math.log(SHRINKAGE) / 2)] = Status.ON_BOUND
    found.value = np.where(found.is_estimate, objective_values(objective, theta, rows), found.value)
    return found
