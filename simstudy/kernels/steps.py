"""These kernels do the arithmetic of a step along a direction, without temporary arrays."""

from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import bits_of, from_bits


@kernel(_nrt=False)
def largest(values: ndarray) -> float:
    """Return max |value|, or NaN if there is one.

    The values are compared as integers, since a maximum of floats is not vectorised.
    """
    most = 0
    for i in range(len(values)):
        most = max(most, bits_of(abs(values[i])))
    return from_bits(most)


@kernel(forceinline=True)
def as_rising_integer(value: float) -> int:
    """Return an integer that rises with the value, whatever its sign."""
    bits = bits_of(value)
    return bits ^ ((bits >> 63) & (2**63 - 1))


@kernel(_nrt=False)
def highest(values: ndarray) -> float:
    """Return the largest of some values that are not NaN. They too are compared as integers."""
    most = -(2**63)
    for i in range(len(values)):
        most = max(most, as_rising_integer(values[i]))
    return from_bits(as_rising_integer(from_bits(most)))  # that map is its own inverse


@kernel(fastmath={"contract"}, _nrt=False)
def move(origin: ndarray, size: float, direction: ndarray, out: ndarray) -> None:
    """Fill `out` with origin + size·direction."""
    for i in range(len(out)):
        out[i] = origin[i] + size * direction[i]


@kernel(fastmath={"contract"}, _nrt=False)
def add(values: ndarray, size: float, direction: ndarray) -> None:
    """Add size·direction to `values`. `move` would not be vectorised with `out` as its origin."""
    for i in range(len(values)):
        values[i] += size * direction[i]


@kernel(_nrt=False)
def copy(values: ndarray, out: ndarray) -> None:
    """Copy `values` into `out`, since `out[:] = values` takes seconds to compile."""
    for i in range(len(out)):
        out[i] = values[i]
