"""These functions are those of `likelihood.space.Bounds`, for one param inside a kernel."""

import numpy as np

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import exp

SERIES_STEP = 1e-4  # below it, exp(step) − 1 comes from its series

# These functions allocate nothing, and counting references would be most of their time.
without_allocation = kernel(_nrt=False, forceinline=True)


@without_allocation
def is_bounded(lower: float, upper: float) -> bool:
    return lower > -np.inf or upper < np.inf


@without_allocation
def scale_derivatives(value: float, lower: float, upper: float) -> tuple[float, float]:
    """Return a param's derivative by its working scale, and the second over the first."""
    below, above = value - lower, upper - value
    if above == np.inf:
        return (1.0, 0.0) if below == np.inf else (below, 1.0)
    if below == np.inf:
        return above, -1.0
    return below * (above / (below + above)), (above - below) / (below + above)


@without_allocation
def grown(value: float, lower: float, upper: float, growth: float) -> float:
    """Return a bounded param after a step of log(1 + `growth`) on its working scale."""
    below, above = value - lower, upper - value
    if above == np.inf:
        return value + below * growth
    return value + growth / (1 / below + (1 + growth) / above)


@without_allocation
def moved(value: float, lower: float, upper: float, step: float) -> float:
    """Return one param after a step on its working scale."""
    if step == 0 or not is_bounded(lower, upper):
        return value + step
    growth = step * (1 + step / 2 * (1 + step / 3)) if abs(step) < SERIES_STEP else exp(step) - 1
    return grown(value, lower, upper, growth)
