"""This module draws from a distribution that is confined to an interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.streams import Stream
from simstudy.models.statements.syntax import DrawStatement

REDRAWS = 256  # which together cost about as much as inverting the distribution function
LEAST_CHANCE = 1e-9  # of an interval, as a share of P(X ≤ upper), for its draws to have 7 digits


def draw_truncated(
    draw: DrawStatement,
    arguments: Mapping[str, Any],
    limits: Sequence[Any],
    rng: Stream,
    rows: int,
    n: int,
) -> ndarray:
    """Draw within the limits, by drawing again those that fall outside.

    Any that are still outside come by inversion.
    """
    distribution, vectors = draw.call.distribution, draw.call.vectors
    x = distribution.draw(rng, rows, n, arguments)
    outside = np.nonzero((x < limits[0]) | (x > limits[1]))

    def in_rows_outside(value: Any, is_vector: bool = False) -> Any:
        if np.ndim(value) == is_vector:
            return value
        return np.broadcast_to(value, (rows, n, *value.shape[2:]))[outside][None]

    for attempt in range(REDRAWS + 1):
        if not (count := len(outside[0])):
            break
        own = {name: in_rows_outside(value, name in vectors) for name, value in arguments.items()}
        lower, upper = map(in_rows_outside, limits)
        if attempt == REDRAWS:
            x[outside] = _by_inversion(draw, own, lower, upper, rng, count)
            break
        x[outside] = again = distribution.draw(rng, 1, count, own)
        missed = ((again < lower) | (again > upper))[0]
        outside = outside[0][missed], outside[1][missed]
    return x


def _by_inversion(
    draw: DrawStatement,
    arguments: Mapping[str, Any],
    lower: Any,
    upper: Any,
    rng: Stream,
    count: int,
) -> ndarray:
    """Draw `count` values within their limits by the quantile function.

    Raises `Invalid` if the limits leave too little probability for that to be accurate.
    """
    call, values = draw.call, {name: np.asarray(v, float) for name, v in arguments.items()}
    too_rare = draw.source.fault(
        f"the limits leave too little of {call.distribution.name}'s probability to draw from"
    )
    if any(values[name].ndim > 1 for name in call.vectors):
        raise too_rare
    before = np.ceil(lower) - 1 if call.distribution.likelihood.discrete else lower
    first, last = (call.cdf(np.asarray(end, float), values) for end in (before, upper))
    if not np.all(last - first > LEAST_CHANCE * last):
        raise too_rare
    levels = kernels.draws.uniform(rng, 1, count) * (last - first) + first
    found = call.quantile(np.minimum(levels, np.nextafter(1, 0)), values)
    if call.distribution.likelihood.discrete:
        lower, upper = np.ceil(lower), np.floor(upper)
    return np.clip(found, lower, upper)
