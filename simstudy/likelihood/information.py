"""This module finds the MLE's large-sample theory from expectations of the derivatives of ℓ.

With A = (−E ℓ″)⁻¹ and B = E ℓ′ℓ′ᵀ, n times the variance tends to V = A·B·A, and n times the bias to
A·(E[ℓ″·A·ℓ′] + ½·E ℓ‴ : V). If the model is right, V = A is the Cramér–Rao bound and the bias is
Cox and Snell's. Everything here is for one observation.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy.likelihood.constraints import tangent
from simstudy.likelihood.densities import Density
from simstudy.likelihood.expectations import Values, nodes_of
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.problem import Problem

MOST_FOR_BIAS = 12  # params; there are k³ / 6 third derivatives
SINGULAR = 1e-11  # an eigenvalue of the information, once that is scaled to a unit diagonal
NEGLIGIBLE_WEIGHT = 1e-12  # a node that weighs less is left out if a derivative overflows there


@dataclass(frozen=True)
class Information:
    """This holds A, V and the first-order bias, as the module defines them, at some points.

    Each array has a row for each point. NaN marks what is not known.
    """

    inverse: ndarray
    """This is A, the inverse of the information."""
    variance: ndarray
    """This is V, the sandwich."""
    bias: ndarray
    mean_score: ndarray
    """This is E ℓ′, in units of its standard deviation."""


def has_first_order_bias(problem: Problem) -> bool:
    """Return whether the formula for the bias applies, and can be computed."""
    is_smooth = problem.density.order >= 3 and not problem.has_kinks
    return is_smooth and len(problem.names) <= MOST_FOR_BIAS and problem.constraints.linear


def information(
    problem: Problem, theta: ndarray, nodes: Observations, model_is_right: bool = True
) -> Information:
    """Return the large-sample theory at each row of `theta`.

    Expectations are taken with the quadrature rule `nodes`, which is the density's own if the model
    is right.
    """
    order = 1 if model_is_right else 2  # if the model is right, −E ℓ″ is E ℓ′ℓ′ᵀ
    if has_first_order_bias(problem):
        order = 3
    assert nodes.weights is not None
    _, first, *higher = problem.density.pointwise(nodes, theta, order)
    # Far out in a tail a derivative can overflow, where there is next to no probability.
    flattened = [each.reshape(*nodes.weights.shape, -1) for each in (first, *higher)]
    is_finite = np.all([np.isfinite(each).all(2) for each in flattened], 0)
    weights = np.where(is_finite | (nodes.weights > NEGLIGIBLE_WEIGHT), nodes.weights, 0.0)
    expectation = Observations(nodes.columns, weights).total

    squares = expectation(first[..., None] * first[..., None, :])
    scale = 1 / np.sqrt(squares.diagonal(0, 1, 2))
    units, identity = scale[:, :, None] * scale[:, None], np.eye(theta.shape[1])
    curvature, along = squares if model_is_right else -expectation(higher[0]), identity
    if problem.constraints:
        along = tangent(problem.constraints(theta).gradient * scale[:, None])
    # A kink, or a curved constraint, has curvature that the density's derivatives do not show.
    if not model_is_right and (problem.has_kinks or not problem.constraints.linear):
        curvature = curvature * np.nan
    usable = np.isfinite(curvature * units).all((1, 2), keepdims=True)
    values, axes = np.linalg.eigh(
        np.where(usable, along @ (curvature * units) @ along + identity - along, 0)
    )
    values[values < SINGULAR] = np.nan
    inverse = along @ (axes / values[:, None]) @ axes.mT @ along * units
    variance = inverse if model_is_right else inverse @ squares @ inverse

    bias = np.full(theta.shape, np.nan)
    if order == 3:
        steps = np.einsum("rkl,rml->rmk", inverse, first)
        mixed = expectation(np.einsum("rmjk,rmk->rmj", higher[0], steps))
        skewness = np.einsum("rjkl,rkl->rj", expectation(higher[1]), variance)
        bias = np.einsum("rjk,rk->rj", inverse, mixed + skewness / 2)
    mean_score = (along @ (expectation(first) * scale)[..., None])[..., 0]
    return Information(inverse, variance, bias, mean_score)


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")
def information_at(problem: Problem, values: Values) -> Information | None:
    """Return the theory under the density itself, or None if that cannot be integrated."""
    nodes = nodes_of(problem.density, values)
    return None if nodes is None else information(problem, np.array([values]), nodes)


def population_gradients(density: Density, values: Values, median: float) -> dict[str, ndarray]:
    """Return the gradients of the mean, variance, sd and median by the params.

    They follow from ∇E g(x) = E g(x)·ℓ′.
    """
    nodes, theta = nodes_of(density, values), np.array([values])
    assert nodes is not None and nodes.weights is not None
    x, weights = nodes.outcome[0], nodes.weights[0]
    scores = weights[:, None] * density.pointwise(nodes, theta, 1)[1][0]
    scores[~np.isfinite(scores)] = 0
    centred = x - weights @ x
    variance = centred @ (centred[:, None] * scores)
    at_median = np.exp(density.at(np.array([median]), theta))
    return {
        "mean": centred @ scores,
        "variance": variance,
        "sd": variance / (2 * np.sqrt(centred * weights @ centred)),
        "median": -scores[x < median].sum(0)
        / (math.nan if density.likelihood.discrete else at_median),
    }
