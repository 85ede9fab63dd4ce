"""A formula as a graph of operations on single numbers, with each subexpression held once."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any
from zlib import crc32

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula import CONSTANTS, FUNCTIONS, Call, Formula, Index, Name, Node, Slice
from simstudy.formula import Number as Literal
from simstudy.model import target_names


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """Equal terms are one object. `label` is a number's value or an input's name.

    A term `varies` if it differs between observations. `inputs` are the names that it depends on.
    """

    op: str
    args: tuple["Term", ...]
    label: Any
    inputs: frozenset[str]
    varies: bool
    digest: int
    """Orders the arguments of + and *, and so the rounding of sums, alike in every process."""


OBSERVATION = "`x`"  # which no name in a formula can spell
_TERMS: dict[Any, Term] = {}


def make(op: str, *args: Term, label: Any = None) -> Term:
    if op in ("+", "*"):
        args = tuple(sorted(args, key=lambda arg: arg.digest))
    if known := _TERMS.get(key := (op, args, label)):
        return known
    digest = crc32(repr((op, [arg.digest for arg in args], label)).encode())
    inputs = frozenset([label] * (op == "input")).union(*[arg.inputs for arg in args])
    varies = op != "total" and (label == OBSERVATION or any(arg.varies for arg in args))
    return _TERMS.setdefault(key, Term(op, args, label, inputs, varies, digest))


def number(value: float) -> Term:
    return make("number", label=float(value) + 0.0)


def named(name: str) -> Term:
    return make("input", label=name)


ZERO, ONE, MINUS_ONE, X = number(0), number(1), number(-1), named(OBSERVATION)


def ordered(outputs: Iterable[Term], leaf: Callable[[Term], bool] = lambda _: False) -> list[Term]:
    """Every term that the outputs need, each after its arguments, going no deeper than a `leaf`."""
    done: dict[Term, None] = {}
    waiting = list(outputs)[::-1]
    while waiting:
        term = waiting[-1]
        if missing := [] if leaf(term) else [arg for arg in term.args if arg not in done]:
            waiting += missing
        else:
            done[waiting.pop()] = None
    return list(done)


def apply(op: str, *args: Term) -> Term:
    """An operation of the formula language, simplified where that loses no precision."""
    a, b = args[0], args[-1]
    if op in _FOLDED and a.op == b.op == "number" and math.isfinite(a.label + b.label):
        return number(_FOLDED[op](a.label, b.label))
    match op:
        case "+" | "-" if b is ZERO:
            return a
        case "+" if a is ZERO:
            return b
        case "*" | "/" | "^" if b is ONE:
            return a
        case "*" if a is ONE:
            return b
        case "neg":
            return apply("*", MINUS_ONE, a)
        case "^" if b is ZERO:
            return ONE
        case "^" if b is number(2):
            return make("*", a, a)
        case "^" if b is number(0.5):
            return make("sqrt", a)
        case "log" if a.op == "exp":
            return a.args[0]
        case "log" if a.op == "+" and ONE in a.args:
            return make("log1p", a.args[a.args[0] is ONE])
        case "log" if a.op == "-" and a.args[0] is ONE:
            return make("log1p", apply("neg", a.args[1]))
        # A density inside log( ) would underflow in its tails.
        case "log" if a.op in ("*", "/") and any(arg.op == "exp" for arg in a.args):
            return apply("+" if a.op == "*" else "-", *[apply("log", arg) for arg in a.args])
    return make(op, *args)


_FOLDED = {"+": float.__add__, "-": float.__sub__, "*": float.__mul__}
_JOINED = {"sum": "+", "mean": "+", "prod": "*", "min": "minimum", "max": "maximum"}


def variables(shapes: Iterable[tuple[str, tuple[int, ...]]]) -> dict[str, ndarray]:
    """For each param, an array of the inputs that stand for its entries."""
    return {
        name: np.array([named(each) for each in target_names(name, shape)]).reshape(shape)
        for name, shape in shapes
    }


def translate(text: str, known: Mapping[str, Any], node: Node | None = None) -> ndarray:
    """The terms of a formula, or of a `node` of it, as an array. Raises `Invalid`."""
    formula = Formula(text).check(known)
    try:
        return _array(node or formula.tree, known)
    except Invalid as error:
        raise Invalid(f"in {shown(text)}: {error}") from None
    except (ValueError, IndexError):
        raise Invalid(f"in {shown(text)}: a vector's size or index does not fit") from None


def single(text: str, known: Mapping[str, Any]) -> Term:
    terms = translate(text, known)
    if terms.size != 1:
        raise Invalid(f"{shown(text)} gives {terms.size} numbers, not one; use sum or an index")
    return terms.item()


def _each(op: str, args: list[ndarray]) -> ndarray:
    return np.asarray(np.frompyfunc(lambda *terms: apply(op, *terms), len(args), 1)(*args))


def _array(node: Node, known: Mapping[str, Any]) -> ndarray:
    match node:
        case Literal(value):
            return np.asarray(number(value))
        case Name(name):
            return np.asarray(known[name] if name in known else number(CONSTANTS[name]))
        case Index((vector, *subscripts)):
            array = _array(vector, known)
            for axis, subscript in reversed(list(enumerate(subscripts))):
                array = _index(array, subscript, axis, known)
            return array
        case Slice():
            raise Invalid("a slice belongs inside [ ]")
    assert not isinstance(node, Index)
    args = [_array(arg, known) for arg in node.args]
    return _call(node.function, args) if isinstance(node, Call) else _each(node.operator, args)


def _call(name: str, args: list[ndarray]) -> ndarray:
    if (counts := FUNCTIONS[name][1]) and len(args) not in counts:
        raise Invalid(f"{name} takes {' or '.join(map(str, counts))} argument(s), not {len(args)}")
    first = args[0].ravel()
    if name in _JOINED and len(args) > 1:
        return reduce(lambda a, b: _each(_JOINED[name], [a, b]), args)
    if name in (*_JOINED, "len") and args[0].ndim == 0 and first[0].varies:
        raise Invalid(f"x is one observation here, not the sample, so leave out {name}( )")
    match name:
        case _ if name in _JOINED:
            joined = reduce(lambda a, b: apply(_JOINED[name], a, b), first)
            return np.asarray(apply("/", joined, number(first.size if name == "mean" else 1)))
        case "len":
            return np.asarray(number(len(np.atleast_1d(args[0]))))
        case "list":
            return np.stack(args)
        case "concat":
            return np.concatenate([arg.ravel() for arg in args])
        case "repeat" if 0 <= (times := _whole(args[1])) * first.size <= 10_000:
            return np.tile(first, times)
        case "median" | "quantile" | "sort" | "diag" | "repeat":
            raise Invalid(f"this use of {name} cannot be differentiated")
    return _each(name, args)


def _whole(array: ndarray) -> int:
    if (term := array.item()).op != "number" or term.label % 1:
        raise Invalid("an index, a slice or a count must be a whole number")
    return int(term.label)


def _index(array: ndarray, subscript: Node, axis: int, known: Mapping[str, Any]) -> ndarray:
    if axis >= array.ndim:
        raise Invalid("a single number has no entries; a vector is a list in `params`")
    if isinstance(subscript, Slice):
        ends = [part and _whole(_array(part, known)) for part in subscript.parts]
        return array[(*[slice(None)] * axis, slice(*ends))]
    if (position := _array(subscript, known)).item().op == "number":
        return np.asarray(array.take(_whole(position), axis))
    choices = np.moveaxis(array, axis, -1)
    picked = [make("pick", position.item(), *row) for row in choices.reshape(-1, array.shape[axis])]
    return np.array(picked).reshape(choices.shape[:-1])
