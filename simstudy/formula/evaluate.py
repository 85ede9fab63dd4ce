"""The value of a formula, for one data set or for a block of them at once.

A formula is written as if for one data set. Every value in here is a float array with one more
axis in front, along replications, of length 1 where the value is the same in all of them.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy import limits
from simstudy.errors import Invalid, shown, unknown
from simstudy.formula.syntax import Call, Index, Name, Node, Number, Operation, Slice, parse, walk


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Raises `Invalid` for bad syntax, and for a misuse when it is evaluated."""

    text: str

    def __post_init__(self) -> None:
        parse(self.text)

    @property
    def tree(self) -> Node:
        return parse(self.text)

    @property
    def names(self) -> set[str]:
        """The variables that it mentions."""
        return {node.name for node in walk(self.tree) if isinstance(node, Name)}

    def check(self, variables: Iterable[str]) -> "Formula":
        """Refuse unknown variables and functions, without evaluating anything."""
        known = [*variables, *CONSTANTS]
        for node in walk(self.tree):
            if isinstance(node, Name) and (node.member or node.name not in known):
                name = f"{node.name}.{node.member}" if node.member else node.name
                raise Invalid(f"in {shown(self.text)}: {unknown('name', name, known)}")
            if isinstance(node, Call) and node.function not in FUNCTIONS:
                problem = unknown("function", node.function, FUNCTIONS)
                raise Invalid(f"in {shown(self.text)}: {problem}")
        return self

    def __call__(self, variables: Mapping[str, Any]) -> ndarray:
        """Its value, with no axis of replications: 0-dimensional for a single number."""
        return self.batch(variables, {})[0, ...]

    def batch(self, variables: Mapping[str, Any], data: Mapping[str, ndarray]) -> ndarray:
        """Its value in each replication; the arrays in `data` have replications first."""
        self.check([*variables, *data])
        try:
            values = {
                name: np.asarray(data[name], float)
                if name in data
                else _numeric(name, variables[name] if name in variables else CONSTANTS[name])
                for name in self.names
            }
            with np.errstate(all="ignore"):
                return _evaluate(self.tree, values)
        except Invalid as error:
            raise Invalid(f"in {shown(self.text)}: {error}") from None


def _numeric(name: str, value: Any) -> ndarray:
    if not isinstance(value, int | float | np.number | ndarray | list | tuple):
        raise Invalid(f"{name} is {shown(value)}, not a number")
    try:
        return np.asarray(value, float)[None]
    except (TypeError, ValueError, OverflowError):
        raise Invalid(f"{name} is {shown(value)}, not numbers") from None


def _evaluate(node: Node, values: Mapping[str, ndarray]) -> ndarray:
    match node:
        case Number(value):
            return np.array([value])
        case Name(name):
            return values[name]
        case Operation("^", (base, Number(2.0))):  # a tenth of the time of np.power
            return np.square(_evaluate(base, values))
        case Operation(operator, args):
            return _OPERATORS[operator](*[_evaluate(arg, values) for arg in args])
        case Call(name, args):
            function, counts = FUNCTIONS[name]
            if counts and len(args) not in counts:
                wanted = " or ".join(map(str, counts))
                raise Invalid(f"{name} takes {wanted} argument(s), not {len(args)}")
            return function(*[_evaluate(arg, values) for arg in args])
        case Index((array, *subscripts)):
            return _index(_evaluate(array, values), subscripts, values)
    raise Invalid("a slice belongs inside [ ]")


def _aligned(*args: ndarray) -> list[ndarray]:
    """Arrays that broadcast as they would without their axis of replications."""
    most = max(arg.ndim for arg in args)
    aligned = [a.reshape(len(a), *[1] * (most - a.ndim), *a.shape[1:]) for a in args]
    try:
        rows, *shape = np.broadcast_shapes(*[a.shape for a in aligned])
    except ValueError:
        sizes = " and ".join("×".join(map(str, a.shape[1:])) for a in args if a.ndim > 1)
        raise Invalid(f"vectors of different sizes ({sizes}) cannot be combined") from None
    if rows * math.prod(shape) > max(arg.size for arg in args):
        _check_length(math.prod(shape), rows)
    return aligned


def _each(function: Callable[..., Any]) -> Callable[..., ndarray]:
    return lambda *args: np.asarray(function(*_aligned(*args)), float)


def _test(function: Callable[..., Any]) -> Callable[..., ndarray]:
    """A comparison or a connective. An undefined argument leaves it undefined, not false."""

    def tested(*args: ndarray) -> ndarray:
        return np.where(reduce(np.logical_or, map(np.isnan, args)), np.nan, function(*args))

    return _each(tested)


def _special(name: str) -> Callable[..., ndarray]:
    return _each(lambda *args: getattr(scipy.special, name)(*args))


def _flat(x: ndarray) -> ndarray:
    if x.size == 0:
        raise Invalid("a slice is empty")
    return x.reshape(len(x), -1)


def _over_all(function: Callable[..., Any], **keywords: Any) -> Callable[[ndarray], ndarray]:
    return lambda x: function(_flat(x), axis=1, **keywords)


def _extreme(pairwise: np.ufunc) -> Callable[..., ndarray]:
    """`min(x)` is over the entries of x; `min(a, b)` is entry by entry."""

    def extreme(*args: ndarray) -> ndarray:
        if len(args) == 1:
            return pairwise.reduce(_flat(args[0]), axis=1)
        return reduce(pairwise, _aligned(*args))

    return extreme


def _constant(x: ndarray, what: str) -> float:
    if x.ndim != 1 or (x != x[0]).any():
        raise Invalid(f"{what} must be one number that does not depend on the data")
    return float(x[0])


def _whole(x: ndarray, what: str) -> ndarray:
    nearest = np.rint(x)
    if not (fits := (np.abs(x - nearest) < 1e-9) & (np.abs(x) < 2**53)).all():
        raise Invalid(f"{what} is {x[~fits][0]:g}; it must be a whole number (see floor and ceil)")
    return nearest.astype(np.int64)


def _quantile(x: ndarray, probability: ndarray) -> ndarray:
    if not 0 <= (q := _constant(probability, "the probability of a quantile")) <= 1:
        raise Invalid(f"the probability of a quantile is {q:g}; it must be from 0 to 1")
    return np.quantile(_flat(x), q, axis=1)


def _check_length(length: float, rows: int) -> None:
    if not 0 <= length <= limits.VECTOR_LENGTH:
        raise Invalid(f"a vector of {length:g} entries; the limit is {limits.VECTOR_LENGTH:,}")
    if length * rows > limits.BLOCK_ENTRIES:
        raise Invalid(f"a vector of {length:g} entries is too long to build for each data set")


def _repeat(x: ndarray, times: ndarray) -> ndarray:
    _check_length(_constant(times, "the count in repeat") * x[0].size, len(x))
    return np.tile(_flat(x), int(_whole(times, "the count in repeat")[0]))


def _concat(*args: ndarray) -> ndarray:
    _check_length(sum(arg[0].size for arg in args), rows := max(map(len, args)))
    return np.hstack([np.broadcast_to(a.reshape(len(a), -1), (rows, a[0].size)) for a in args])


def _list(*args: ndarray) -> ndarray:
    if len({arg.shape[1:] for arg in args}) > 1:
        raise Invalid("the entries of a list must have one size; concat joins vectors")
    return _concat(*args).reshape(-1, len(args), *args[0].shape[1:])


def _diag(x: ndarray) -> ndarray:
    _check_length(x[0].size ** 2, len(x))
    return _flat(x)[:, None] * np.eye(x[0].size)


def _index(array: ndarray, subscripts: list[Node], values: Mapping[str, ndarray]) -> ndarray:
    if len(subscripts) >= array.ndim:
        raise Invalid("too many indices" if array.ndim > 1 else "a single number has no entries")
    for axis, subscript in reversed(list(enumerate(subscripts, 1))):
        if isinstance(subscript, Slice):
            array = array[(*[slice(None)] * axis, _slice(subscript, values))]
        elif isinstance(subscript, Operation) and subscript.operator in TESTS:
            raise Invalid("a condition cannot be an index; write sum(where(x > 0, x, 0))")
        else:
            array = _take(array, _whole(_evaluate(subscript, values), "an index"), axis)
    return array


def _slice(node: Slice, values: Mapping[str, ndarray]) -> slice:
    ends = [
        part and int(_constant(_whole(_evaluate(part, values), "a slice"), "a slice"))
        for part in node.parts
    ]
    if ends[2:] == [0]:
        raise Invalid("the step of a slice cannot be 0")
    return slice(*ends)


def _take(array: ndarray, positions: ndarray, axis: int) -> ndarray:
    length = array.shape[axis]
    if (outside := (positions >= length) | (positions < -length)).any():
        raise Invalid(f"index {positions[outside][0]} is beyond {length} entries, counted from 0")
    if (entries := array[0].size // max(length, 1)) > 1:
        _check_length(entries * positions[0].size, max(len(array), len(positions)))
    rows = np.arange(len(array)).reshape(-1, *[1] * (positions.ndim - 1))
    taken = np.moveaxis(array, axis, 1)[rows, positions]
    new = range(1, positions.ndim)
    return np.moveaxis(taken, list(new), [each + axis - 1 for each in new])


TESTS: dict[str, Any] = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
TESTS |= {">": np.greater, ">=": np.greater_equal}
TESTS |= {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
_ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_ARITHMETIC |= {"^": np.power, "neg": np.negative}
_OPERATORS = {sign: _each(function) for sign, function in _ARITHMETIC.items()}
_OPERATORS |= {sign: _test(function) for sign, function in TESTS.items()}

_NUMPY = "abs sign sqrt exp expm1 log log1p log2 log10 floor ceil round"
_NUMPY += " sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_SCIPY = {"lgamma": "gammaln", "gamma": "gamma", "digamma": "digamma", "erf": "erf"}
_SCIPY |= {"erfc": "erfc", "expit": "expit", "logit": "logit"}
_SCIPY |= {"normal_cdf": "ndtr", "normal_quantile": "ndtri"}

CONSTANTS = {"pi": math.pi, "inf": math.inf}

# name: (function, the numbers of arguments that it takes; empty for any)
FUNCTIONS: dict[str, tuple[Callable[..., ndarray], tuple[int, ...]]] = {
    **{name: (_each(getattr(np, name)), (1,)) for name in _NUMPY.split()},
    **{name: (_special(theirs), (1,)) for name, theirs in _SCIPY.items()},
    "lbeta": (_special("betaln"), (2,)),
    "bessel_i": (_special("iv"), (2,)),
    "bessel_k": (_special("kv"), (2,)),
    "gamma_cdf": (_special("gammainc"), (2,)),
    "beta_cdf": (_special("betainc"), (3,)),
    "where": (_each(lambda c, a, b: np.where(np.isnan(c), c, np.where(c, a, b))), (3,)),
    "sum": (_over_all(np.sum), (1,)),
    "prod": (_over_all(np.prod), (1,)),
    "mean": (_over_all(np.mean), (1,)),
    "median": (_over_all(np.median), (1,)),
    "sort": (_over_all(np.sort), (1,)),
    "len": (lambda x: np.array([float(x.shape[1] if x.ndim > 1 else 1)]), (1,)),
    "quantile": (_quantile, (2,)),
    "min": (_extreme(np.minimum), ()),
    "max": (_extreme(np.maximum), ()),
    "repeat": (_repeat, (2,)),
    "concat": (_concat, ()),
    "list": (_list, ()),
    "diag": (_diag, (1,)),
}
