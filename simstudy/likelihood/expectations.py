"""This module makes quadrature rules for a density, in the form of weighted observations."""

from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy.distributions.numerical import quadrature
from simstudy.likelihood.densities import Density
from simstudy.likelihood.observations import Observations

Values = tuple[float, ...]
"""This is one row of free params, in a form that can be the key of a cache."""

TOTAL_TOLERANCE = 1e-4  # of the total probability, which allows for a constant such as 0.9189
REACH = 7.0  # the nodes leave the data as sinh does, and stop at sinh(REACH) spreads
LINE_DAMPING = 1.5  # on the whole line they leave as sinh of sinh does, so t is divided by this
NEGLIGIBLE_WEIGHT = 1e-40  # a node that weighs less changes no expectation


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def panels_of(density: Density, values: Values) -> quadrature.QuadraturePanels:
    """Return the density at these params, cut into panels on which it is nearly a polynomial."""
    theta, likelihood = np.array([values]), density.likelihood
    hints = [*values, *(value for _, value in density.space.known)]
    low, high = density.support(theta)[0]
    return quadrature.panels(
        lambda x: density.at(x, theta), (low, high), likelihood.discrete, hints, likelihood.circular
    )


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def nodes_of(density: Density, values: Values) -> Observations | None:
    """Return a quadrature rule at these params, or None if the density cannot be integrated."""
    if (own := density.nodes(np.array([values]))) is not None:
        return own if own.width else None
    panels = panels_of(density, values)
    if not abs(panels.total - 1) < TOTAL_TOLERANCE:
        return None
    x, weights = panels.nodes(panels.quantile(0.5))
    return Observations.of(x[None], weights[None])


def rules_near_data(
    density: Density, theta: ndarray, observations: Observations, count: int
) -> Observations:
    """Return, for each data set, a rule of `count` nodes for the density at its `theta`.

    It is far cheaper than `nodes_of`, and is accurate if that density is smooth and fits the data.
    Where it is not, the weights do not sum to 1.
    """
    support = density.support(theta)
    x, widths = (_integer_nodes if density.likelihood.discrete else _sinh_nodes)(
        observations, support[:, :1], support[:, 1:], count
    )
    weights = widths * np.exp(density.pointwise(Observations.of(x), theta, 0)[0])
    weights[~np.isfinite(weights)] = 0
    # A node that weighs nothing may overflow, so it is moved to where the weight is.
    heaviest = np.take_along_axis(x, weights.argmax(1)[:, None], 1)
    return Observations.of(np.where(weights > NEGLIGIBLE_WEIGHT, x, heaviest), weights)


def _integer_nodes(
    observations: Observations, low: ndarray, high: ndarray, count: int
) -> tuple[ndarray, ndarray]:
    """Return `count` consecutive integers around each data set, and their weights of 1 or 0."""
    middle = np.rint(np.mean(observations.extremes, 0))[:, None]
    nodes = np.maximum(np.ceil(low), middle - count // 2) + np.arange(count)
    return np.minimum(nodes, high), 1.0 * (nodes <= high)


def _sinh_nodes(
    observations: Observations, low: ndarray, high: ndarray, count: int
) -> tuple[ndarray, ndarray]:
    """Return the nodes and their widths for a continuous density.

    The support is mapped to the whole line, where the nodes leave the data as sinh does.
    """
    x, (t, step) = observations.outcome, np.linspace(-REACH, REACH, count, retstep=True)
    below, above = np.isfinite(low), np.isfinite(high)
    if not (below | above).any():
        first, centre, third = np.quantile(x, [0.25, 0.5, 0.75], axis=1, keepdims=True)
        spread = np.where(third > first, third - first, np.ptp(x, axis=1, keepdims=True))
        y = np.sinh(t / LINE_DAMPING)
        widths = spread * np.cosh(y) * np.cosh(t / LINE_DAMPING) * step / LINE_DAMPING
        return centre + spread * np.sinh(y), widths
    y = np.where(below, np.log(x - low), 0) - np.where(above, np.log(high - x), 0)
    spread = y.std(1, keepdims=True)
    odds = np.exp(y.mean(1, keepdims=True) + spread * np.sinh(t))
    gap = np.where(below & above, (high - low) / (1 + 1 / odds), np.where(below, odds, 1 / odds))
    widths = np.where(below & above, gap / (1 + odds), gap) * spread * np.cosh(t) * step
    return np.where(below, low + gap, high - gap), widths
