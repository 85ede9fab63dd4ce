"""This module gives numba's kernels the exp and log of `transcendental`, and a float's bits.

A loop that calls these is vectorised, as one that calls the C library's is not.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from simstudy.kernels import transcendental
from simstudy.kernels.compiler import kernel
from simstudy.kernels.llvm import DOUBLE, INTEGER, Value

inlined = kernel(forceinline=True, fastmath={"contract"})


def _in_kernels(write: Callable[[Value], Value], source: Any, target: Any) -> Any:
    """Return a function for kernels, whose calls are replaced by the instructions of `write`."""

    def typer(context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return write(Value(builder, args[0])).code

        return target(source), emit

    return intrinsic(typer)


bits_of = _in_kernels(lambda x: x.reinterpreted(INTEGER), types.float64, types.int64)
from_bits = _in_kernels(lambda x: x.reinterpreted(DOUBLE), types.int64, types.float64)
exp = _in_kernels(transcendental.exp, types.float64, types.float64)
expm1 = _in_kernels(transcendental.expm1, types.float64, types.float64)
log = _in_kernels(transcendental.log, types.float64, types.float64)
log1p = _in_kernels(transcendental.log1p, types.float64, types.float64)
log_of_normal = _in_kernels(transcendental.log_of_normal, types.float64, types.float64)


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial by Horner's rule. The coefficients run from the highest power down."""
    total = coefficients[0]
    for at in range(1, len(coefficients)):
        total = total * x + coefficients[at]
    return total
