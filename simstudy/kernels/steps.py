"""The arithmetic of a step along a direction, without temporary arrays."""

from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import bits_of, from_bits


@kernel
def largest(values: ndarray) -> float:
    """Return max |value|, or NaN if there is one.

    The values are compared as integers, since a maximum of floats is not vectorised.
    """
    most = 0
    for i in range(len(values)):
        most = max(most, bits_of(abs(values[i])))
    return from_bits(most)


@kernel
def move(origin: ndarray, size: float, direction: ndarray, out: ndarray) -> None:
    for i in range(len(out)):
        out[i] = origin[i] + size * direction[i]


@kernel
def add(values: ndarray, size: float, direction: ndarray) -> None:
    """Add size·direction to `values`. `move` would not be vectorised with `out` as its origin."""
    for i in range(len(values)):
        values[i] += size * direction[i]


@kernel
def copy(values: ndarray, out: ndarray) -> None:
    """Copy `values` into `out`, since `out[:] = values` takes seconds to compile."""
    for i in range(len(out)):
        out[i] = values[i]
