"""This module checks, in a large sample of rows, that a likelihood tells its params apart."""

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, listed
from simstudy.likelihood.coordinates import breaks
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.problem import Problem

DEPENDENT = 1e-10  # a singular value of the scaled scores that is only rounding
INVOLVED = 1e-3  # a param's part in a direction along which the likelihood is level
NUDGE = 0.03  # on the working scale: enough to leave a special point, such as a slope of 0


def require_identified(problem: Problem, theta: ndarray, sample: Observations) -> None:
    """Raise `Invalid` if some change in the params near `theta` changes no row's density.

    A prior can identify any param. So can a jump or an end of the support, which has no slope.
    """
    density, names = problem.density, problem.names
    if problem.log_prior or density.formula is None:
        return
    jumps = [term for term, can_jump in breaks([density.formula], names) if can_jump]
    not_smooth = set().union(*(term.params for term in (*jumps, *density.ends)))
    smooth = np.array([name not in not_smooth for name in names])
    bounds = density.space.bounds()
    units = np.where(bounds.bounded | (theta == 0), 1.0, np.abs(theta))
    inside = bounds.inside(theta, NUDGE)
    nudged = bounds.moved(inside, NUDGE * units * np.sin(np.arange(1, len(names) + 1)))
    is_involved = np.ones(smooth.sum(), bool)
    for point in (inside, nudged):
        if is_involved.any():
            is_involved &= _in_linear_dependence(problem, point, sample, smooth)
    if not (involved := np.array(names)[smooth][is_involved].tolist()):
        return
    cause = "the likelihood is the same whatever its value"
    if len(involved) > 1:
        cause = "a change in one can be undone by the others, whatever the data"
    raise Invalid(
        f"nothing identifies {listed(involved, 8)}: {cause}; take {involved[-1]} out of the model, "
        f"or make it known with fixed: {{{involved[-1]}: ...}}"
    )


def _in_linear_dependence(
    problem: Problem, point: ndarray, sample: Observations, smooth: ndarray
) -> ndarray:
    """Return whether each `smooth` param is in a linear dependence among the rows' scores."""
    scores = problem.density.pointwise(sample, point, 1)[1][0][:, smooth]
    if not np.isfinite(scores).all():
        return np.zeros(smooth.sum(), bool)
    sizes = np.sqrt(np.square(scores).sum(0))
    sizes[sizes == 0] = 1
    rows = [scores / sizes, np.zeros((len(sizes), len(sizes)))]
    for normal in problem.constraints(point).gradient[0] if problem.constraints else ():
        direction = normal[smooth] / sizes
        rows.append(direction[None] / (np.linalg.norm(direction) or 1))
    _, values, axes = np.linalg.svd(np.vstack(rows), full_matrices=False)
    return (np.abs(axes[values < DEPENDENT]) > INVOLVED).any(0)
