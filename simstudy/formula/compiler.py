"""Terms that hold totals over a data set are compiled to machine code, which runs without the GIL.

The code evaluates the terms at many points, each with its own params and data set, in three stages:

1. What the observations of a data set share, for `LANES` points at once.
2. Each point's totals, for `LANES` observations at once.
3. The outputs from those totals, for `LANES` points at once.

No lane affects another, and a total is always added up in the same order. So a point's result does
not depend on the other points. Only operations and numbers reach the compiler, never a name.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock

import numpy as np
from llvmlite import ir
from numpy import ndarray

from simstudy.formula.derivatives import COMPARISONS
from simstudy.formula.interpreter import SCIPY_NAMES
from simstudy.formula.primitives import in_primitives, is_logarithm
from simstudy.formula.terms import MINUS_ONE, ONE, ZERO, Term, apply, ordered, rebuilt
from simstudy.kernels import machine_code, transcendental
from simstudy.kernels.llvm import (
    BOOLEAN,
    DOUBLE,
    INTEGER,
    LANE_INDEX,
    SINGLE,
    Array,
    Value,
    lane_by_lane,
    loop,
)

LANES = 8  # the floats in the widest vector registers; narrower ones take two or four turns


@dataclass(frozen=True)
class TermSignature:
    """A signature says what compiled code computes, and from which terms.

    Any term may be an input.
    """

    outputs: tuple[Term, ...]
    params: tuple[Term, ...]
    """These have a value for each point."""
    statistics: tuple[Term, ...] = ()
    """These have a value for each data set."""
    columns: tuple[Term, ...] = ()
    """These have a value for each observation."""
    weighted: bool = False
    stored: tuple[Term, ...] = ()
    """These are outputs too, with a value for each observation."""
    single_precision: bool = False
    """If True, the observations' terms are computed in single precision, at twice the speed."""


class CompiledTerms:
    """This is compiled code that is bound to some data sets.

    `statistics` is data sets × statistics. Each of `columns`, and `weights` if the signature has
    them, is data sets × observations. An observation of weight 0 adds nothing, even if it is NaN.
    `stored` has the same shape for each stored term, once each data set has been evaluated in turn.
    """

    def __init__(
        self,
        signature: TermSignature,
        statistics: ndarray,
        columns: Sequence[ndarray],
        weights: ndarray | None,
        observations: int,
    ) -> None:
        with _COMPILING:
            self.function, self.workspace = _compiled(signature)
        self.signature = signature
        self.observations = observations
        self.statistics = np.ascontiguousarray(statistics, float)
        every = [*columns, weights] if signature.weighted else columns
        self.columns = [np.ascontiguousarray(each, float) for each in every]
        # Whole vectors are stored, so the last may reach beyond the end of its data set.
        size = len(statistics) * observations
        self.stored = [
            np.empty(size + LANES)[:size].reshape(-1, observations) for _ in signature.stored
        ]
        self.addresses = np.array([a.ctypes.data for a in self.columns + self.stored], np.int64)
        self.data_addresses = self.statistics.ctypes.data, self.addresses.ctypes.data
        assert all(each.shape == (len(statistics), observations) for each in self.columns)

    def __call__(self, params: ndarray, rows: ndarray) -> ndarray:
        """Return the outputs, points × outputs, at `params` on the data sets `rows`."""
        params, rows = np.ascontiguousarray(params, float), np.ascontiguousarray(rows, np.int64)
        assert params.shape == (len(rows), len(self.signature.params))
        shape = len(rows), len(self.signature.outputs)
        memory = np.empty(self.workspace + shape[0] * shape[1])  # the workspace, then the outputs
        addresses = rows.ctypes.data, params.ctypes.data, *self.data_addresses, memory.ctypes.data
        self.function(len(rows), self.observations, *addresses)
        return memory[self.workspace :].reshape(shape)


_COMPILING = Lock()


@cache
def _compiled(signature: TermSignature) -> tuple[Callable[..., None], int]:
    """Return the code, and how many floats of workspace it needs."""
    writer = _Writer(signature)
    writer.write()
    return machine_code.load(writer.function), writer.workspace_size


def _divided_once(op: str, *args: Term) -> Term:
    """Apply an operation, with a division by or of data as a product with a reciprocal.

    Division is slow, and the reciprocal is found once and shared.
    """
    if op == "/" and (args[0].varies or args[1].varies):
        return apply("*", args[0], apply("/", ONE, args[1]))
    return apply(op, *args)


class _Writer:
    """The writer builds the LLVM instructions for one signature.

    Values pass between the stages through slots of the workspace, each with a lane for each point.
    """

    def __init__(self, signature: TermSignature) -> None:
        inputs = (*signature.params, *signature.statistics, *signature.columns)
        primitive = in_primitives([*inputs, *signature.stored, *signature.outputs])
        terms = rebuilt(primitive, _divided_once, {each: each for each in primitive[: len(inputs)]})
        self.signature = signature
        self.precision = SINGLE if signature.single_precision else DOUBLE
        self.stored = terms[len(inputs) : len(inputs) + len(signature.stored)]
        self.outputs = terms[len(inputs) + len(signature.stored) :]
        self.scalars = terms[: len(inputs) - len(signature.columns)]
        self.columns = terms[len(self.scalars) : len(inputs)]
        given = set(terms[: len(inputs)])
        self.totals = [
            term
            for term in ordered(self.outputs, lambda each: each in given or each.op == "total")
            if term.op == "total" and term not in given
        ]
        per_observation = ordered(
            [*self.stored, *(total.args[0] for total in self.totals)],
            lambda each: each in given or not each.varies,
        )
        self.shared = [each for each in per_observation if not each.varies and each.op != "number"]

        self.function = machine_code.new_function(7)
        self.builder = builder = ir.IRBuilder(self.function.append_basic_block())
        self.points, self.observations, *addresses = (Value(builder, a) for a in self.function.args)
        rows, params, statistics, columns, workspace = addresses
        self.rows, self.column_addresses = (Array(builder, a, INTEGER) for a in (rows, columns))
        self.params, self.statistics = Array(builder, params), Array(builder, statistics)
        self.workspace = Array(builder, ((workspace + 63) >> 6) << 6)  # aligned to a cache line
        self.slots_used = 0
        self.scalar_slots = self.reserve(len(self.scalars))
        self.shared_slots = self.reserve(len(self.shared))
        self.running_slots = self.reserve(len(self.totals))
        self.total_slots = self.reserve(len(self.totals))
        self.output_slots = self.reserve(len(self.outputs))
        self.remainder_slots = self.reserve(len(self.columns) + signature.weighted)
        self.mask_slots = self.reserve(2)
        self.workspace_size = (self.slots_used + 1) * LANES  # with room for the alignment
        self.found = Array(builder, Array(builder, workspace).address_of(self.workspace_size))
        self.zero = self.points.like(0, DOUBLE).in_every_lane(LANES)

        self.whole = self.observations & -LANES
        """This many observations fill whole vectors, and the rest are the remainder."""
        offsets = Value(builder, ir.Constant(ir.VectorType(INTEGER, LANES), [*range(LANES)]))
        self.in_remainder = offsets < (self.observations - self.whole).in_every_lane(LANES)
        self.mask_kind = transcendental.FORMATS[self.precision].integer

    def reserve(self, count: int) -> int:
        """Reserve `count` slots of the workspace, and return the position of the first."""
        self.slots_used += count
        return (self.slots_used - count) * LANES

    def read_slots(self, first: int, terms: Sequence[Term]) -> dict[Term, Value]:
        return {t: self.workspace.vector(first + at * LANES, LANES) for at, t in enumerate(terms)}

    def write_slots(self, first: int, values: Sequence[Value]) -> None:
        for at, value in enumerate(values):
            self.workspace[first + at * LANES] = value

    def write(self) -> None:
        """Write the whole function."""
        all_bits, no_bits = (self.zero.like(bits, self.mask_kind) for bits in (-1, 0))
        self.write_slots(self.mask_slots, [all_bits, self.in_remainder.choose(all_bits, no_bits)])
        with loop(self.builder, self.points, LANES) as first:
            left = self.points - first
            count = (left < LANES).choose(left, LANES)
            self.read_points(first)
            values = self.read_slots(self.scalar_slots, self.scalars)
            self.write_slots(self.shared_slots, self.evaluate(self.shared, values, self.zero))
            if self.totals or self.stored:
                with loop(self.builder, count) as lane:
                    self.add_up(lane, self.rows[first + lane])
            values |= self.read_slots(self.total_slots, self.totals)
            self.write_slots(self.output_slots, self.evaluate(self.outputs, values, self.zero))
            with loop(self.builder, count) as lane, loop(self.builder, len(self.outputs)) as at:
                output = self.workspace[at * LANES + lane + self.output_slots]
                self.found[(first + lane) * len(self.outputs) + at] = output
        self.builder.ret_void()

    def read_points(self, first: Value) -> None:
        """Put each point's params and statistics in its lane. The last point fills spare lanes."""
        params, statistics = len(self.signature.params), len(self.signature.statistics)
        with loop(self.builder, LANES) as lane:
            point = (first + lane < self.points).choose(first + lane, self.points - 1)
            inputs = [self.params[point * params + at] for at in range(params)]
            row = self.rows[point]
            inputs += [self.statistics[row * statistics + at] for at in range(statistics)]
            for at, value in enumerate(inputs):
                self.workspace[lane + self.scalar_slots + at * LANES] = value

    def add_up(self, lane: Value, row: Value) -> None:
        """Write stage 2, which finds the totals of the point in one lane, on the data set `row`."""
        precision, read = self.precision, len(self.columns) + self.signature.weighted
        values = {}
        for position, term in enumerate(self.shared):
            shared = self.workspace[lane + self.shared_slots + position * LANES]
            values[term] = shared.in_precision(precision).in_every_lane(LANES)
        arrays = [
            Array(self.builder, self.column_addresses[at] + row * self.observations * 8)
            for at in range(read + len(self.stored))
        ]
        zero = self.points.like(0, precision).in_every_lane(LANES)
        self.write_slots(self.running_slots, [zero] * len(self.totals))
        remainders = [each.masked_vector(self.whole, self.in_remainder) for each in arrays[:read]]
        self.write_slots(self.remainder_slots, remainders)
        with loop(self.builder, self.observations, LANES) as first:
            loaded, counted = self.read_observations(arrays[:read], first)
            values |= zip(self.columns, loaded, strict=False)
            for array, term in zip(arrays[read:], self.stored, strict=True):
                array[first] = self.evaluate([term], values, zero)[0]
            for position, total in enumerate(self.totals):
                (addend,) = self.evaluate(total.args, values, zero)
                if self.signature.weighted:
                    addend = (loaded[-1] > 0).choose(addend * loaded[-1], zero)
                addend = (addend.reinterpreted(counted.kind) & counted).reinterpreted(precision)
                slot = self.running_slots + position * LANES
                self.workspace[slot] = self.workspace.vector(slot, LANES, precision) + addend
        with loop(self.builder, len(self.totals)) as at:
            running = self.workspace.vector(at * LANES + self.running_slots, LANES, precision)
            found = running.sum_of_lanes().in_precision(DOUBLE)
            self.workspace[at * LANES + lane + self.total_slots] = found

    def read_observations(self, arrays: list[Array], first: Value) -> tuple[list[Value], Value]:
        """Return a vector of each column from `first` on, and a mask of the lanes that count.

        The remainder after the last whole vector is read from its padded copy in the workspace.
        Choosing between two addresses is cheaper than a masked load in every turn of the loop.
        """
        is_whole, loaded = first < self.whole, []
        for at, array in enumerate(arrays):
            padded = self.workspace.address_of(self.remainder_slots + at * LANES)
            source = Array(self.builder, is_whole.choose(array.address_of(first), padded))
            loaded.append(source.vector(0, LANES).in_precision(self.precision))
        mask_slot = is_whole.choose(first.like(0), first.like(LANES)) + self.mask_slots
        return loaded, self.workspace.vector(mask_slot, LANES, self.mask_kind)

    def evaluate(
        self, terms: Sequence[Term], values: dict[Term, Value], zero: Value
    ) -> list[Value]:
        """Write the instructions for the terms, and return them as floats like `zero`.

        `values` has those that are known, and gains more.
        """
        for term in ordered(terms, values.__contains__):
            if term.op == "number":
                values[term] = zero.like(term.label)
            elif term not in values:
                values[term] = _operation(term, [values[arg] for arg in term.args])
        return [_as_float(values[term]) for term in terms]


def _as_float(value: Value) -> Value:
    return value.choose(1.0, 0.0) if value.kind == BOOLEAN else value


def _as_condition(value: Value) -> Value:
    return value if value.kind == BOOLEAN else value.compare("!=", 0)


_CONNECTIVES: dict[str, Callable[..., Value]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": transcendental.power,
    "abs": abs,
    "sign": lambda x: (x > 0).choose(1.0, (x < 0).choose(-1.0, x)),
    "minimum": lambda a, b: (a < b).choose(a, a.compare(">=", b).choose(b, a + b)),
    "maximum": lambda a, b: (a > b).choose(a, a.compare("<=", b).choose(b, a + b)),
    "round": lambda x: x.intrinsic("rint"),
    "gamma": partial(lane_by_lane, "tgamma"),
    **{name: partial(Value.intrinsic, name=name) for name in ("sqrt", "floor", "ceil")},
    **{name: getattr(transcendental, name) for name in ("exp", "expm1", "log", "log1p")},
    # Its long polynomial would cancel in single precision.
    "erfcx": lambda x: transcendental.erfcx(x.in_precision(DOUBLE)).in_precision(x.kind),
}
_C_LIBRARY = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc"
_FUNCTIONS |= {name: partial(lane_by_lane, name) for name in _C_LIBRARY.split()}


def _operation(term: Term, args: list[Value]) -> Value:
    """Write the instructions for one term, given the values of its arguments."""
    if term.op in _CONNECTIVES:
        return _CONNECTIVES[term.op](*map(_as_condition, args))
    if term.op == "where":
        return _as_condition(args[0]).choose(_as_float(args[1]), _as_float(args[2]))
    args = list(map(_as_float, args))
    if term.op in COMPARISONS:
        return args[0].compare(term.op, args[1])
    if term.op == "pick":
        picked = args[0].like(np.nan)
        for position, choice in enumerate(args[1:]):
            picked = args[0].compare("==", position).choose(choice, picked)
        return picked
    if term.op == "polygamma":
        return transcendental.polygamma(int(term.args[0].label), args[1])
    if term.op in SCIPY_NAMES:
        return _from_scipy(term, args)
    if term.op == "*" and MINUS_ONE not in term.args and any(map(is_logarithm, term.args)):
        logarithm, factor = args if is_logarithm(term.args[0]) else args[::-1]
        vanishes = factor.compare("==", 0) & logarithm.compare("==", logarithm)
        return vanishes.choose(0.0, logarithm * factor)
    return _FUNCTIONS[term.op](*args)


def _from_scipy(term: Term, args: list[Value]) -> Value:
    name = SCIPY_NAMES[term.op]
    if name in ("ive", "kve") and term.args[0] in (ZERO, ONE):  # i0e and its like are far quicker
        name, args = f"{name[0]}{term.args[0].label:.0f}e", args[1:]
    # Each of these functions takes a last argument of Cython's own, which is 0.
    return lane_by_lane(machine_code.SCIPY_PREFIX + name, *args, extra=(LANE_INDEX(0),))
