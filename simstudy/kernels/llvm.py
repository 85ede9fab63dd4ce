"""The arithmetic and the loops here write LLVM instructions instead of computing.

A `Value` stands for a number, or a vector of numbers, in the code that is being built. Python's
operators on it append instructions, so a function of values reads like the formula it computes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

DOUBLE, INTEGER, BOOLEAN = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
SINGLE = ir.FloatType()
LANE_INDEX = ir.IntType(32)

# A product and a sum may be fused. Nothing is reordered, and NaN and infinity keep their meaning.
FUSED = ("contract",)


class Value:
    """A value is a float, an integer or a condition, alone or in each lane of a vector.

    `precision` is the kind of the floats that it came from, `DOUBLE` or `SINGLE`.
    """

    def __init__(self, builder: ir.IRBuilder, code: ir.Value, precision: ir.Type = DOUBLE) -> None:
        self.builder = builder
        self.code = code
        self.precision = self.kind if self.is_float else precision

    @property
    def lanes(self) -> int | None:
        """Return the length of the vector, or None for a single number."""
        return getattr(self.code.type, "count", None)

    @property
    def kind(self) -> ir.Type:
        return self.code.type.element if self.lanes else self.code.type

    @property
    def is_float(self) -> bool:
        return self.kind in (DOUBLE, SINGLE)

    def _of_kind(self, kind: ir.Type) -> ir.Type:
        return ir.VectorType(kind, self.lanes) if self.lanes else kind

    def _new(self, code: ir.Value) -> "Value":
        return Value(self.builder, code, self.precision)

    def like(self, other: "Value | float", kind: ir.Type | None = None) -> "Value":
        """Return `other` as a `Value`. A Python number becomes a constant of this value's shape."""
        if isinstance(other, Value):
            return other
        kind = kind or self.kind
        if kind == SINGLE:
            with np.errstate(over="ignore"):
                other = float(np.float32(other))
        number = ir.Constant(kind, float(other) if kind in (DOUBLE, SINGLE) else int(other))
        if not self.lanes:
            return self._new(number)
        return self._new(ir.Constant(self._of_kind(kind), [number] * self.lanes))

    def _arithmetic(self, name: str, other: "Value | float") -> "Value":
        right = self.like(other).code
        if self.is_float:
            return self._new(getattr(self.builder, f"f{name}")(self.code, right, flags=FUSED))
        return self._new(getattr(self.builder, name)(self.code, right))

    def __add__(self, other: "Value | float") -> "Value":
        return self._arithmetic("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._arithmetic("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._arithmetic("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._arithmetic("div", other)

    def __rshift__(self, places: int) -> "Value":
        return self._arithmetic("lshr", places)

    def __lshift__(self, places: int) -> "Value":
        return self._arithmetic("shl", places)

    def __and__(self, other: "Value | int") -> "Value":
        return self._arithmetic("and_", other)

    def __or__(self, other: "Value | int") -> "Value":
        return self._arithmetic("or_", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    def __neg__(self) -> "Value":
        return self._new(self.builder.fneg(self.code))

    def __invert__(self) -> "Value":
        return self._arithmetic("xor", 1)

    def __abs__(self) -> "Value":
        return self.intrinsic("fabs")

    def compare(self, sign: str, other: "Value | float") -> "Value":
        """Return a condition, such as `x.compare("==", 0)`. It is false if either side is NaN."""
        instruction = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self._new(instruction(sign, self.code, self.like(other).code))

    def __lt__(self, other: "Value | float") -> "Value":
        return self.compare("<", other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self.compare(">", other)

    def choose(self, if_true: "Value | float", if_false: "Value | float") -> "Value":
        """Return one of two values, by this condition. Both are computed, so there is no branch."""
        kinds = [each.kind for each in (if_true, if_false) if isinstance(each, Value)]
        kind = kinds[0] if kinds else self.precision
        first, second = self.like(if_true, kind), self.like(if_false, kind)
        return self._new(self.builder.select(self.code, first.code, second.code))

    def reinterpreted(self, kind: ir.Type) -> "Value":
        """Return this value's bits as an integer or as a float."""
        return self._new(self.builder.bitcast(self.code, self._of_kind(kind)))

    def in_precision(self, precision: ir.Type) -> "Value":
        """Return this float, rounded to `SINGLE` or widened to `DOUBLE`."""
        if precision == self.kind:
            return self
        convert = self.builder.fpext if precision == DOUBLE else self.builder.fptrunc
        return self._new(convert(self.code, self._of_kind(precision)))

    def intrinsic(self, name: str) -> "Value":
        """Apply one of LLVM's own functions of a float, such as `sqrt` or `floor`."""
        suffix = f"v{self.lanes}" if self.lanes else ""
        suffix += "f64" if self.kind == DOUBLE else "f32"
        return self._new(call(self.builder, f"llvm.{name}.{suffix}", self.code.type, [self.code]))

    def in_every_lane(self, lanes: int) -> "Value":
        empty = ir.Constant(ir.VectorType(self.kind, lanes), ir.Undefined)
        first = self.builder.insert_element(empty, self.code, LANE_INDEX(0))
        return self._new(first).shuffled([0] * lanes)

    def shuffled(self, lanes: list[int]) -> "Value":
        """Return the vector that has these lanes of this one."""
        mask = ir.Constant(ir.VectorType(LANE_INDEX, len(lanes)), lanes)
        return self._new(self.builder.shuffle_vector(self.code, self.code, mask))

    def lane(self, at: int) -> "Value":
        return self._new(self.builder.extract_element(self.code, LANE_INDEX(at)))

    def sum_of_lanes(self) -> "Value":
        """Return the sum of the lanes.

        The halves are added until one lane is left, so the order is the same on any machine.
        """
        rest = self
        while (half := (rest.lanes or 1) // 2) > 0:
            rest = rest.shuffled([*range(half)]) + rest.shuffled([*range(half, 2 * half)])
        return rest.lane(0)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, arguments: list[Any]) -> ir.Value:
    """Call a function that is defined elsewhere, and declare it if this is the first call."""
    function = builder.module.globals.get(name)
    if function is None:
        signature = ir.FunctionType(result, [each.type for each in arguments])
        function = ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


def lane_by_lane(name: str, *vectors: Value, extra: tuple[ir.Value, ...] = ()) -> Value:
    """Apply a C function of single numbers in each lane. `extra` are its last arguments."""
    doubles = [each.in_precision(DOUBLE) for each in vectors]
    builder, found = doubles[0].builder, doubles[0].code
    for at in range(doubles[0].lanes or 0):
        arguments = [*(each.lane(at).code for each in doubles), *extra]
        found = builder.insert_element(
            found, call(builder, name, DOUBLE, arguments), LANE_INDEX(at)
        )
    return Value(builder, found).in_precision(vectors[0].kind)


class Array:
    """An array is a pointer to floats or integers. Indexing it reads or writes one of them."""

    def __init__(self, builder: ir.IRBuilder, address: Value, kind: ir.Type = DOUBLE) -> None:
        self.builder = builder
        self.address = address
        self.kind = kind

    def address_of(self, at: Value | int) -> Value:
        return self.address + at * 8

    def _pointer(self, at: Value | int, kind: ir.Type) -> ir.Value:
        return self.builder.inttoptr(self.address_of(at).code, kind.as_pointer())

    def __getitem__(self, at: Value | int) -> Value:
        return Value(self.builder, self.builder.load(self._pointer(at, self.kind)))

    def __setitem__(self, at: Value | int, value: Value) -> None:
        """Write a value at the position `at`. A vector fills the places from there onwards."""
        self.builder.store(value.code, self._pointer(at, value.code.type), align=8)

    def vector(self, at: Value | int, lanes: int, kind: ir.Type | None = None) -> Value:
        """Return the vector that was put at `at`, whose `kind` may be narrower than the array's."""
        pointer = self._pointer(at, ir.VectorType(kind or self.kind, lanes))
        return Value(self.builder, self.builder.load(pointer, align=8))

    def masked_vector(self, at: Value, wanted: Value) -> Value:
        """Read the `wanted` lanes from memory, and set the others to 1."""
        ones = wanted.like(1, DOUBLE).code
        arguments = [self._pointer(at, ones.type), LANE_INDEX(8), wanted.code, ones]
        name = f"llvm.masked.load.v{wanted.lanes}f64.p0"
        return Value(self.builder, call(self.builder, name, ones.type, arguments))


@contextmanager
def loop(builder: ir.IRBuilder, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """What is written inside `with` runs for each index of `range(0, stop, step)`."""
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    counter = builder.phi(INTEGER)
    counter.add_incoming(INTEGER(0), before)
    index = Value(builder, counter)
    builder.cbranch((index < stop).code, body, after)
    builder.position_at_end(body)
    yield index
    counter.add_incoming((index + step).code, builder.block)
    builder.branch(test)
    builder.position_at_end(after)
