"""From the text of a formula to its terms."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula.evaluate import CONSTANTS, FUNCTIONS, Formula
from simstudy.formula.syntax import Call, Index, Name, Node, Slice, entry_names
from simstudy.formula.syntax import Number as Literal
from simstudy.formula.terms import Term, apply, make, number, param

_JOINED = {"sum": "+", "mean": "+", "prod": "*", "min": "minimum", "max": "maximum"}

Shapes = tuple[tuple[str, tuple[int, ...]], ...]
"""Names, each with the shape of its value."""


def variables(shapes: Shapes, leaf: Callable[[str], Term] = param) -> dict[str, ndarray]:
    """For each name, an array of the params or the columns that stand for its entries."""
    return {
        name: np.array([leaf(each) for each in entry_names(name, shape)]).reshape(shape)
        for name, shape in shapes
    }


def translate(text: str, known: Mapping[str, Any], node: Node | None = None) -> ndarray:
    """The terms of a formula, or of a `node` of it, as an array. Raises `Invalid`.

    `known` has a term, or an array of terms, for each name that the formula may use.
    """
    formula = Formula(text).check(known)
    try:
        return _array(node or formula.tree, known)
    except Invalid as error:
        raise Invalid(f"in {shown(text)}: {error}") from None
    except (ValueError, IndexError):
        raise Invalid(f"in {shown(text)}: a vector's size or index does not fit") from None


def single_term(text: str, known: Mapping[str, Any]) -> Term:
    """The term of a formula that gives one number. Raises `Invalid`."""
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
        case "median" | "quantile" | "sort" | "diag" | "repeat" | "gamma_cdf" | "beta_cdf":
            raise Invalid(f"this use of {name} cannot be differentiated")
        case "bessel_i" | "bessel_k" if any(order.params for order in first):
            raise Invalid(f"the order of {name} cannot depend on a param")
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
