"""This module computes a formula's value, for one data set or for a whole block at once.

A formula is written as if for one data set. Here every value is a float array with one more axis in
front, for the replications. That axis has length 1 where the value is the same in all of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula.checks import check, takes_distribution
from simstudy.formula.distributions import distribution_in
from simstudy.formula.functions import (
    CONSTANTS,
    FUNCTIONS,
    OPERATORS,
    TESTS,
    as_constant,
    as_whole,
    check_length,
    elementwise,
)
from simstudy.formula.selection import MaskedValues, Value, as_array, select
from simstudy.formula.syntax import (
    Call,
    Name,
    Node,
    NumberLiteral,
    Operation,
    Slice,
    Subscript,
    is_indicator,
    parse,
    walk,
)


@dataclass(frozen=True)
class Formula:
    """A formula is text that has been parsed.

    It raises `Invalid` for bad syntax, and for a misuse when it is evaluated.
    """

    text: str

    def __post_init__(self) -> None:
        parse(self.text)

    @property
    def tree(self) -> Node:
        return parse(self.text)

    @property
    def names(self) -> set[str]:
        """Return the variables that the formula mentions."""
        return {node.name for node in walk(self.tree) if isinstance(node, Name)}

    def check(self, variables: Iterable[str]) -> "Formula":
        """Return the formula, or raise `Invalid` if it has an unknown variable or function."""
        try:
            check(self.tree, [*variables, *CONSTANTS])
        except Invalid as error:
            raise Invalid(f"in {shown(self.text)}: {error}") from None
        return self

    def __call__(self, variables: Mapping[str, Any]) -> ndarray:
        """Return the formula's value, with no axis of replications.

        A single number is 0-dimensional.
        """
        return self.batch(variables, {})[0, ...]

    def batch(self, variables: Mapping[str, Any], data: Mapping[str, ndarray]) -> ndarray:
        """Return the value in each replication. The arrays in `data` have replications first."""
        self.check([*variables, *data])
        try:
            values = {
                name: np.asarray(data[name], float)
                if name in data
                else _numeric(name, variables[name] if name in variables else CONSTANTS[name])
                for name in self.names
            }
            with np.errstate(all="ignore"):
                return as_array(_Evaluator(values, frozenset(data)).of(self.tree))
        except Invalid as error:
            raise Invalid(f"in {shown(self.text)}: {error}") from None


def _numeric(name: str, value: Any) -> ndarray:
    """Return a variable as floats that are the same in all replications. Raises `Invalid`."""
    if not isinstance(value, int | float | np.number | ndarray | list | tuple):
        raise Invalid(f"{name} is {shown(value)}, not a number")
    try:
        return np.asarray(value, float)[None]
    except (TypeError, ValueError, OverflowError):
        raise Invalid(f"{name} is {shown(value)}, not numbers") from None


class _Evaluator:
    """An evaluator computes a formula's nodes. `data` names those of its `values` that are data."""

    def __init__(self, values: Mapping[str, Value], data: frozenset[str] = frozenset()) -> None:
        self.values, self.data = values, data
        self.remembered: dict[Node, Value] = {}

    def of(self, node: Node) -> Value:
        """Return a node's value. A summary or a selection that occurs twice is computed once."""
        match node:
            case NumberLiteral(value):
                return np.array([value])
            case Name(name):
                return self.values[name]
            case Operation("^", (base, NumberLiteral(2.0))):
                return _SQUARE(self.of(base))
            case Operation(operator, args):
                return OPERATORS[operator](*map(self.of, args))
            case Call() | Subscript():
                if node in self.remembered:
                    return self.remembered[node]
                found = self.call(node) if isinstance(node, Call) else self.index(node)
                if isinstance(found, MaskedValues) or found.ndim == 1:  # these take little memory
                    self.remembered[node] = found
                return found
        raise Invalid("a slice belongs inside [ ]")

    def call(self, call: Call) -> Value:
        if takes_distribution(call):
            return self.of_distribution(call)
        function, args = FUNCTIONS[call.function], [self.of(arg) for arg in call.args]
        if function.of_vectors and any(isinstance(a, ndarray) and a.ndim != 2 for a in args):
            raise Invalid(
                f"{call.function} takes a vector, such as the sample x, or the column x[:, 0] of "
                "a matrix"
            )
        if isinstance(function.compute, str):
            return _Evaluator({"u": args[0], "v": args[-1]}).of(parse(function.compute))
        return function.compute(*args)

    def of_distribution(self, call: Call) -> Value:
        """Return the value of `cdf(d, x)` or `quantile(d, p)`."""
        distribution = distribution_in(call)
        function = distribution.cdf if call.function == "cdf" else distribution.quantile
        numbers = {name: self.of(node) for name, node in distribution.arguments.items()}
        vectors = {name: as_array(numbers.pop(name)) for name in distribution.vectors}
        for name, vector in vectors.items():
            if vector.ndim != 2 or (vector != vector[0]).any():
                raise Invalid(f"{name} must be a vector that does not depend on the data")

        def at(point: ndarray, *values: ndarray) -> ndarray:
            fixed = {name: vector[0] for name, vector in vectors.items()}
            return function(point, dict(zip(numbers, values, strict=True)) | fixed)

        return elementwise(at)(self.of(call.args[1]), *numbers.values())

    def index(self, node: Subscript) -> Value:
        subject, *subscripts = node.args
        self.refuse_column_as_index(subject, subscripts)
        array = self.of(subject)
        dimensions = 1 if isinstance(array, MaskedValues) else array.ndim - 1
        if len(subscripts) > dimensions:
            raise Invalid("too many indices" if dimensions else "a single number has no entries")
        for axis, subscript in reversed(list(enumerate(subscripts, 1))):
            array = self.along(array, subscript, axis)
        return array

    def refuse_column_as_index(self, subject: Node, subscripts: Sequence[Node]) -> None:
        """Refuse one column as the index of another.

        `y[treated]` would pick y[0] and y[1] again and again, where a selection is meant.
        """
        match subject, *subscripts:
            case Name(name), Name(column) if name != column and {name, column} <= self.data:
                vector, positions = as_array(self.values[name]), as_array(self.values[column])
                if vector.shape[1:] == positions.shape[1:] and not is_indicator(subscripts[0]):
                    raise Invalid(f"select rows with a condition, as in {name}[{column} == 1]")

    def along(self, array: Value, subscript: Node, axis: int) -> Value:
        """Apply one subscript along an axis. It is a slice, a condition or some positions."""
        if isinstance(subscript, Slice):
            part = self.part(subscript)
            if isinstance(array, MaskedValues):
                return array.sliced(part)
            return array[(*[slice(None)] * axis, part)]
        is_test = isinstance(subscript, Operation) and subscript.operator in TESTS
        if is_test or is_indicator(subscript):
            return select(array, self.of(subscript))
        positions = as_whole(as_array(self.of(subscript)), "an index")
        if isinstance(array, MaskedValues) and positions.ndim == 1:
            return array.entry(positions)
        return _take(as_array(array), positions, axis)

    def part(self, node: Slice) -> slice:
        """Return a slice as Python has it. Its ends must be the same in all replications."""
        ends = [
            part and int(as_constant(as_whole(as_array(self.of(part)), "a slice"), "a slice"))
            for part in node.parts
        ]
        if ends[2:] == [0]:
            raise Invalid("the step of a slice cannot be 0")
        return slice(*ends)


_SQUARE = elementwise(np.square)  # a tenth of the time of np.power


def _take(array: ndarray, positions: ndarray, axis: int) -> ndarray:
    """Return the entries at `positions` along an axis, where each replication may have its own."""
    length = array.shape[axis]
    if (outside := (positions >= length) | (positions < -length)).any():
        raise Invalid(f"index {positions[outside][0]} is beyond {length} entries, counted from 0")
    if (entries := array[0].size // max(length, 1)) > 1:
        check_length(entries * positions[0].size, max(len(array), len(positions)))
    rows = np.arange(len(array)).reshape(-1, *[1] * (positions.ndim - 1))
    taken = np.moveaxis(array, axis, 1)[rows, positions]
    new = range(1, positions.ndim)
    return np.moveaxis(taken, list(new), [each + axis - 1 for each in new])
