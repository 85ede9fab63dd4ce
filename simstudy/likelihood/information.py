"""The large-sample theory of the MLE, from expectations of the log-density's derivatives.

With A = (−E ℓ″)⁻¹ and B = E ℓ′ℓ′ᵀ, n times the variance tends to V = A·B·A, and n times the bias to
A·(E[ℓ″·A·ℓ′] + ½·E ℓ‴ : V). If the model is right, V = A is the Cramér–Rao bound and the bias is
Cox and Snell's. Everything here is for one observation, and kept for each choice of params.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy.likelihood import quadrature
from simstudy.likelihood.calculus import derivatives
from simstudy.likelihood.constraints import Constraints, tangent
from simstudy.likelihood.densities import Density, Written
from simstudy.likelihood.objective import CHUNK, Sample
from simstudy.likelihood.program import summed

MOST_FOR_BIAS = 12  # params; there are k³ / 6 third derivatives

Values = tuple[float, ...]


@lru_cache(maxsize=256)
def panels_of(density: Density, values: Values) -> quadrature.Panels:
    theta = np.array([values])
    hints = [*values, *(value for _, value in density.space.known)]
    with np.errstate(all="ignore"):
        low, high = density.support(theta)[0]
        return quadrature.panels(
            lambda x: density.at(x, theta), (low, high), density.likelihood.discrete, hints
        )


@lru_cache(maxsize=256)
def nodes_of(density: Density, values: Values) -> Sample | None:
    """A rule for expectations under the density, or None if it cannot be integrated accurately."""
    with np.errstate(all="ignore"):
        if (own := density.nodes(np.array([values]))) is not None:
            return own if own.x.size else None
        panels = panels_of(density, values)
        return panels.nodes(panels.quantile(0.5)) if abs(panels.total - 1) < 1e-4 else None


@dataclass(frozen=True)
class Information:
    """Each has rows first. NaN marks what is not known. `drift` is E ℓ′ in units of its sd."""

    inverse: ndarray
    variance: ndarray
    bias: ndarray
    drift: ndarray


def has_bias(density: Density, constraints: Constraints) -> bool:
    small = len(density.space.free) <= MOST_FOR_BIAS
    return density.order >= 3 and small and not density.kinked and constraints.linear


def information(
    density: Density, constraints: Constraints, theta: ndarray, nodes: Sample, right: bool = True
) -> Information:
    """At each row of `theta`, under its `nodes`: the density's own if the model is `right`."""
    order = 3 if has_bias(density, constraints) else 1 if right else 2
    assert nodes.weights is not None
    _, first, *higher = density.pointwise(nodes.x, theta, order)
    # Far out in a tail a derivative can overflow, where there is next to no probability.
    finite = np.all(
        [np.isfinite(d).reshape(*nodes.x.shape, -1).all(2) for d in (first, *higher)], 0
    )
    weights = np.where(finite | (nodes.weights > 1e-12), nodes.weights, 0.0)
    pull = summed(first, weights)
    squares = summed(first[..., None] * first[..., None, :], weights)
    scale = 1 / np.sqrt(squares.diagonal(0, 1, 2))
    units, along = scale[:, :, None] * scale[:, None], np.eye(theta.shape[1])
    curvature = squares if right else -summed(higher[0], weights)
    if constraints:
        along = tangent(constraints(theta)[2] * scale[:, None])
        if not (right or constraints.linear):
            curvature = curvature * np.nan
    usable = np.isfinite(curvature * units).all((1, 2), keepdims=True)
    inner = np.where(usable, along @ (curvature * units) @ along + np.eye(len(units[0])) - along, 0)
    values, axes = np.linalg.eigh(inner)
    values[values < 1e-11] = np.nan
    inverse = along @ (axes / values[:, None]) @ axes.mT @ along * units
    if density.kinked and not right:  # a kink has curvature that its derivatives do not show
        inverse *= np.nan
    variance = inverse if right else inverse @ squares @ inverse
    bias = np.full(theta.shape, np.nan)
    if order == 3:
        steps = np.einsum("rkl,rml->rmk", inverse, first)
        mixed = summed(np.einsum("rmjk,rmk->rmj", higher[0], steps), weights)
        skew = np.einsum("rjkl,rkl->rj", summed(higher[1], weights), variance)
        bias = np.einsum("rjk,rk->rj", inverse, mixed + skew / 2)
    return Information(inverse, variance, bias, (along @ (pull * scale)[..., None])[..., 0])


@lru_cache(maxsize=1024)
def information_at(
    density: Density, constraints: Constraints, values: Values
) -> Information | None:
    if (nodes := nodes_of(density, values)) is None:
        return None
    with np.errstate(all="ignore"):
        return information(density, constraints, np.array([values]), nodes)


def estimated_bias(
    density: Density, constraints: Constraints, theta: ndarray, sample: Sample
) -> ndarray:
    """The first-order bias at each row's estimate; NaN where its density defies quadrature."""
    if not constraints and _fixed_curvature(density):
        _, _, second, third = (d[:, 0] for d in density.pointwise(sample.x[:, :1], theta, 3))
        usable = np.isfinite(second).all((1, 2)) & (np.linalg.det(np.nan_to_num(second)) != 0)
        inverse = np.full(second.shape, np.nan)
        inverse[usable] = np.linalg.inv(-second[usable])
        return np.einsum("rij,rjkl,rkl->ri", inverse, third, inverse) / 2
    bias, rows = np.full(theta.shape, np.nan), np.flatnonzero(np.isfinite(theta).all(1))
    for count in (128, 512, 2048, 16384):
        step, unsure = max(CHUNK // count // theta.shape[1], 1), [rows[:0]]
        for at in (rows[first : first + step] for first in range(0, rows.size, step)):
            ends = density.support(theta[at])
            rule = quadrature.around_rows(sample[at], ends, density.likelihood.discrete, count)
            weights = rule.weights * np.exp(density.pointwise(rule.x, theta[at], 0)[0])
            weights[~np.isfinite(weights)] = 0
            good = np.abs(weights.sum(1) - 1) < 1e-7
            if good.any():
                # A node that weighs nothing may overflow, which sends all down the careful path.
                heaviest = np.take_along_axis(rule.x, weights.argmax(1)[:, None], 1)
                rule = Sample(np.where(weights > 1e-40, rule.x, heaviest), weights)[good]
                bias[at[good]] = information(density, constraints, theta[at[good]], rule).bias
            unsure.append(at[~good])
        rows = np.concatenate(unsure)
    return bias


def _fixed_curvature(density: Density) -> bool:
    """Whether ℓ″ is free of x, as in a natural exponential family, so needs no integral."""
    if not isinstance(density, Written):
        return False
    found = derivatives(density.term, density.space.free, 2)
    return not any(term.varies for by, term in found.items() if len(by) == 2)


def population_slopes(density: Density, values: Values, median: float) -> dict[str, ndarray]:
    """The gradients of the mean, variance, sd and median: that of E g(x) is E g(x)·ℓ′."""
    nodes, theta = nodes_of(density, values), np.array([values])
    assert nodes is not None and nodes.weights is not None
    x, weights = nodes.x[0], nodes.weights[0]
    scores = weights[:, None] * density.pointwise(nodes.x, theta, 1)[1][0]
    scores[~np.isfinite(scores)] = 0
    centred = x - weights @ x
    variance = centred @ (centred[:, None] * scores)
    peak = (
        math.nan if density.likelihood.discrete else np.exp(density.at(np.array([median]), theta))
    )
    return {
        "mean": centred @ scores,
        "variance": variance,
        "sd": variance / (2 * np.sqrt(centred * weights @ centred)),
        "median": -scores[x < median].sum(0) / peak,
    }
