"""Starts that are already near their peaks are moved onto them here, by cheap Newton steps.

These steps have no line search and use single precision, so they prove nothing. What they give is
only a better start for `likelihood.newton`, which then mostly needs a single evaluation.
"""

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.objective import Objective
from simstudy.likelihood.space import Bounds

MOST_STEPS = 10
# Newton's method about squares the decrement, so after a step from below this one it has converged.
LAST_DECREMENT = 2e-5


def refined_starts(
    objective: Objective, start: ndarray, rows: ndarray, bounds: Bounds, held: ndarray
) -> ndarray:
    """Return the starts, each moved to its peak if a few plain steps lead there.

    A start stays where it is if the objective is not concave all the way, or if a step does not
    lower the Newton decrement. Params that are `held`, a mask like `start`, keep their values.
    """
    if not isinstance(objective, CompiledObjective):
        return start
    if (derivatives := objective.quick_derivatives(holds_params=bool(held.any()))) is None:
        return start
    kernel, (count, k) = kernels.refinement, start.shape
    refined, trials = start.copy(), start.copy()
    active, decrements = np.arange(count), np.full(count, np.inf)
    work = np.empty((kernel.WORK_MATRICES, k, k))
    state = (bounds.lower, bounds.upper, held, decrements, refined, work)
    for _ in range(MOST_STEPS):
        found = derivatives(trials, rows[active])
        going_on = kernel.advance(active, trials, found, *state, LAST_DECREMENT)
        active, trials = active[:going_on], trials[:going_on]
        if not going_on:
            break
    return refined
