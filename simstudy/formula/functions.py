"""This module defines the operators and the functions that formulas can use.

Each works on all the replications at once, which lie along the first axis of its arguments.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy import ndarray

from simstudy.errors import Invalid, limits
from simstudy.formula.selection import MaskedValues, Value, as_array, entry_by_entry

WHOLE_TOLERANCE = 1e-9  # a number so close to a whole one is that number, but for rounding


class BuiltinFunction(NamedTuple):
    """A built-in function is one that formulas can call.

    `counts` are the numbers of arguments that it takes, and are empty if any number will do.
    """

    compute: Callable[..., Value] | str
    """This is a function of the arguments, or a formula in the first two, as `u` and `v`."""
    counts: tuple[int, ...] = (1,)
    of_vectors: bool = False
    """If True, each argument must be a vector, and neither a single number nor a matrix."""


def _aligned(*args: ndarray) -> list[ndarray]:
    """Reshape the arrays to broadcast as they would without their axis of replications."""
    most = max(arg.ndim for arg in args)
    aligned = [a.reshape(len(a), *[1] * (most - a.ndim), *a.shape[1:]) for a in args]
    try:
        rows, *shape = np.broadcast_shapes(*[a.shape for a in aligned])
    except ValueError:
        sizes = " and ".join("×".join(map(str, a.shape[1:])) for a in args if a.ndim > 1)
        raise Invalid(f"vectors of different sizes ({sizes}) cannot be combined") from None
    if rows * math.prod(shape) > max(arg.size for arg in args):
        check_length(math.prod(shape), rows)
    return aligned


def elementwise(function: Callable[..., Any]) -> Callable[..., Value]:
    """Wrap a NumPy function of single numbers so that it takes the values of formulas."""

    def of_arrays(*args: ndarray) -> ndarray:
        return np.asarray(function(*_aligned(*args)), float)

    return lambda *args: entry_by_entry(of_arrays, args)


def _test(function: Callable[..., Any]) -> Callable[..., Value]:
    """Wrap a comparison or a connective. An undefined argument leaves it undefined, not false."""

    def tested(*args: ndarray) -> ndarray:
        return np.where(reduce(np.logical_or, map(np.isnan, args)), np.nan, function(*args))

    return elementwise(tested)


def _special(name: str) -> Callable[..., Value]:
    """Wrap a function of `scipy.special`, which is imported only when the function is called."""
    return elementwise(lambda *args: getattr(scipy.special, name)(*args))


def _flat(x: ndarray) -> ndarray:
    """Return all of each replication's entries as one vector."""
    if x.size == 0:
        raise Invalid("a slice is empty")
    return x.reshape(len(x), -1)


def _reduced(pairwise: np.ufunc, neutral: float) -> Callable[[Value], ndarray]:
    """Build a sum or the like. `neutral` stands in for the entries that a selection leaves out."""

    def reduced(x: Value) -> ndarray:
        return pairwise.reduce(
            x.filled(neutral) if isinstance(x, MaskedValues) else _flat(x), axis=1
        )

    return reduced


def _extreme(pairwise: np.ufunc, neutral: float) -> Callable[..., Value]:
    """Build `min` or `max`, which reduces one argument, and compares several entry by entry."""

    def extreme(x: Value, *others: Value) -> Value:
        if others:
            return reduce(elementwise(pairwise), others, x)
        found = _reduced(pairwise, neutral)(x)
        return x.unless_empty(found) if isinstance(x, MaskedValues) else found

    return extreme


def _mean(x: Value) -> ndarray:
    return x.filled(0).sum(1) / x.count if isinstance(x, MaskedValues) else _flat(x).mean(1)


def _median(x: Value) -> ndarray:
    return x.quantile(0.5) if isinstance(x, MaskedValues) else np.median(_flat(x), axis=1)


def _sort(x: Value) -> Value:
    return x.sorted() if isinstance(x, MaskedValues) else np.sort(_flat(x), axis=1)


def _length(x: Value) -> ndarray:
    if isinstance(x, MaskedValues):
        return x.count.astype(float)
    return np.array([float(x.shape[1] if x.ndim > 1 else 1)])


def _of_arrays(function: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """Wrap a function that takes only arrays, so that it takes selections too."""
    return lambda *args: function(*map(as_array, args))


def as_constant(x: Value, what: str) -> float:
    """Return the one number that x is in all replications, or raise `Invalid` about `what`."""
    if isinstance(x, MaskedValues) or x.ndim != 1 or (x != x[0]).any():
        raise Invalid(f"{what} must be one number that does not depend on the data")
    return float(x[0])


def as_whole(x: ndarray, what: str) -> ndarray:
    """Return x as integers, or raise `Invalid` about `what` if an entry is not whole."""
    nearest = np.rint(x)
    if not (fits := (np.abs(x - nearest) < WHOLE_TOLERANCE) & (np.abs(x) < 2**53)).all():
        raise Invalid(f"{what} is {x[~fits][0]:g}; it must be a whole number (see floor and ceil)")
    return nearest.astype(np.int64)


def _quantile(x: Value, probability: Value) -> ndarray:
    if not 0 <= (q := as_constant(probability, "the probability of a quantile")) <= 1:
        raise Invalid(f"the probability of a quantile is {q:g}; it must be from 0 to 1")
    return x.quantile(q) if isinstance(x, MaskedValues) else np.quantile(_flat(x), q, axis=1)


def check_length(length: float, rows: int) -> None:
    """Raise `Invalid` if a vector of this length in each of `rows` would take too much memory."""
    if not 0 <= length <= limits.VECTOR_LENGTH:
        raise Invalid(f"a vector of {length:g} entries; the limit is {limits.VECTOR_LENGTH:,}")
    if length * rows > limits.BLOCK_ENTRIES:
        raise Invalid(f"a vector of {length:g} entries is too long to build for each data set")


def _repeat(x: ndarray, times: ndarray) -> ndarray:
    check_length(as_constant(times, "the count in repeat") * x[0].size, len(x))
    return np.tile(_flat(x), int(as_whole(times, "the count in repeat")[0]))


def _arange(count: ndarray) -> ndarray:
    check_length(as_constant(count, "the count in arange"), 1)
    return np.arange(float(as_whole(count, "the count in arange")[0]))[None]


def _concat(*args: ndarray) -> ndarray:
    check_length(sum(arg[0].size for arg in args), rows := max(map(len, args)))
    return np.hstack([np.broadcast_to(a.reshape(len(a), -1), (rows, a[0].size)) for a in args])


def _list(*args: ndarray) -> ndarray:
    if len({arg.shape[1:] for arg in args}) > 1:
        raise Invalid("the entries of a list must have one size; concat joins vectors")
    return _concat(*args).reshape(-1, len(args), *args[0].shape[1:])


def _diag(x: ndarray) -> ndarray:
    check_length(x[0].size ** 2, len(x))
    return _flat(x)[:, None] * np.eye(x[0].size)


TESTS: dict[str, Any] = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
TESTS |= {">": np.greater, ">=": np.greater_equal}
TESTS |= {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
_ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_ARITHMETIC |= {"^": np.power, "neg": np.negative}
OPERATORS = {sign: elementwise(function) for sign, function in _ARITHMETIC.items()}
OPERATORS |= {sign: _test(function) for sign, function in TESTS.items()}

_NUMPY = "abs sign sqrt exp expm1 log log1p log2 log10 floor ceil round"
_NUMPY += " sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_SCIPY = {"lgamma": "gammaln", "gamma": "gamma", "digamma": "digamma", "erf": "erf"}
_SCIPY |= {"erfc": "erfc", "expit": "expit", "logit": "logit"}
_SCIPY |= {"normal_cdf": "ndtr", "normal_quantile": "ndtri"}

CONSTANTS = {"pi": math.pi, "inf": math.inf}

FUNCTIONS = {
    **{name: BuiltinFunction(elementwise(getattr(np, name))) for name in _NUMPY.split()},
    **{name: BuiltinFunction(_special(theirs)) for name, theirs in _SCIPY.items()},
    "factorial": BuiltinFunction("gamma(u + 1)"),
    "choose": BuiltinFunction(_special("binom"), (2,)),
    "mod": BuiltinFunction("u - v * floor(u / v)", (2,)),
    "lbeta": BuiltinFunction(_special("betaln"), (2,)),
    "bessel_i": BuiltinFunction(_special("iv"), (2,)),
    "bessel_k": BuiltinFunction(_special("kv"), (2,)),
    "gamma_cdf": BuiltinFunction(_special("gammainc"), (2,)),
    "beta_cdf": BuiltinFunction(_special("betainc"), (3,)),
    "where": BuiltinFunction(
        elementwise(lambda c, a, b: np.where(np.isnan(c), c, np.where(c, a, b))), (3,)
    ),
    "sum": BuiltinFunction(_reduced(np.add, 0)),
    "prod": BuiltinFunction(_reduced(np.multiply, 1)),
    "mean": BuiltinFunction(_mean),
    "median": BuiltinFunction(_median),
    "var": BuiltinFunction("sum((u - mean(u))^2) / max(len(u) - 1, 0)", of_vectors=True),
    "sd": BuiltinFunction("sqrt(var(u))", of_vectors=True),
    "cov": BuiltinFunction(
        "sum((u - mean(u)) * (v - mean(v))) / max(len(u) - 1, 0)", (2,), of_vectors=True
    ),
    "corr": BuiltinFunction("max(-1, min(cov(u, v) / sd(u) / sd(v), 1))", (2,), of_vectors=True),
    "sort": BuiltinFunction(_sort),
    "len": BuiltinFunction(_length),
    "quantile": BuiltinFunction(_quantile, (2,)),
    "min": BuiltinFunction(_extreme(np.minimum, math.inf), ()),
    "max": BuiltinFunction(_extreme(np.maximum, -math.inf), ()),
    "repeat": BuiltinFunction(_of_arrays(_repeat), (2,)),
    "arange": BuiltinFunction(_of_arrays(_arange)),
    "concat": BuiltinFunction(_of_arrays(_concat), ()),
    "list": BuiltinFunction(_of_arrays(_list), ()),
    "diag": BuiltinFunction(_of_arrays(_diag)),
}
"""These are all the functions but `cdf` and `quantile` of a distribution."""
