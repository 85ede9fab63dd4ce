"""This module translates the text of a formula into terms."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula.checks import takes_distribution
from simstudy.formula.distributions import distribution_in
from simstudy.formula.evaluate import Formula
from simstudy.formula.functions import CONSTANTS, FUNCTIONS
from simstudy.formula.syntax import (
    Call,
    Name,
    Node,
    NumberLiteral,
    Operation,
    Slice,
    Subscript,
    entry_names,
    parse,
)
from simstudy.formula.terms import Term, apply, make, number, param

_JOINED = {"sum": "+", "mean": "+", "prod": "*", "min": "minimum", "max": "maximum"}
# As exponentials, so that their logarithms do not overflow.
_THROUGH_LOGARITHMS = {
    "factorial": "exp(lgamma(u + 1))",
    "choose": "exp(-log(u + 1) - lbeta(u - v + 1, v + 1))",
}

Shapes = tuple[tuple[str, tuple[int, ...]], ...]
"""This lists names, each with the shape of its value."""

LONGEST_VECTOR = 10_000  # each entry becomes a term of its own, to be differentiated


def variables(shapes: Shapes, leaf: Callable[[str], Term] = param) -> dict[str, ndarray]:
    """Return, for each name, an array of the params or columns that stand for its entries."""
    return {
        name: np.array([leaf(each) for each in entry_names(name, shape)]).reshape(shape)
        for name, shape in shapes
    }


def translate(text: str, known: Mapping[str, Any], node: Node | None = None) -> ndarray:
    """Return the terms of a formula, or of a `node` of it, as an array. Raises `Invalid`.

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
    """Return the term of a formula that gives one number. Raises `Invalid`."""
    terms = translate(text, known)
    if terms.size != 1:
        raise Invalid(f"{shown(text)} gives {terms.size} numbers, not one; use sum or an index")
    return terms.item()


def _each(op: str, args: list[ndarray]) -> ndarray:
    """Apply an operation entry by entry, with NumPy's broadcasting."""
    return np.asarray(np.frompyfunc(lambda *terms: apply(op, *terms), len(args), 1)(*args))


def _array(node: Node, known: Mapping[str, Any]) -> ndarray:
    """Return the terms of one node of a parsed formula, with an entry for each of its numbers."""
    match node:
        case NumberLiteral(value):
            return np.asarray(number(value))
        case Name(name):
            return np.asarray(known[name] if name in known else number(CONSTANTS[name]))
        case Subscript((vector, *subscripts)):
            array = _array(vector, known)
            for axis, subscript in reversed(list(enumerate(subscripts))):
                array = _index(array, subscript, axis, known)
            return array
        case Call() if takes_distribution(node):
            return _of_distribution(node, known)
        case Call(name, args):
            return _call(name, [_array(arg, known) for arg in args])
        case Operation(operator, args):
            return _each(operator, [_array(arg, known) for arg in args])
    raise Invalid("a slice belongs inside [ ]")


def _of_distribution(call: Call, known: Mapping[str, Any]) -> ndarray:
    """Return the terms of a call of `cdf` or `quantile`, which are numbers if all is known."""
    distribution = distribution_in(call)
    values = {name: _array(node, known) for name, node in distribution.arguments.items()}
    point = _array(call.args[1], known)
    if all(term.op == "number" for each in (point, *values.values()) for term in each.flat):
        function = distribution.cdf if call.function == "cdf" else distribution.quantile
        labels = np.vectorize(lambda term: term.label, otypes=[float])
        found = function(labels(point), {name: labels(each) for name, each in values.items()})
        return np.asarray(np.frompyfunc(number, 1, 1)(found))
    if call.function == "quantile" or not distribution.cdf_formula:
        raise Invalid(f"this use of {call.function} cannot be differentiated")
    return _array(parse(distribution.cdf_formula), values | {"x": point})


def _call(name: str, args: list[ndarray]) -> ndarray:
    """Return the terms of a function of arrays. Raises `Invalid` if it has no derivative."""
    first, function = args[0].ravel(), FUNCTIONS[name]
    if name in _JOINED and len(args) > 1:
        return reduce(lambda a, b: _each(_JOINED[name], [a, b]), args)
    over_entries = function.of_vectors or name in (*_JOINED, "len")
    if over_entries and args[0].ndim == 0 and first[0].varies:
        raise Invalid(f"x is one observation here, not the sample, so leave out {name}( )")
    if isinstance(definition := _THROUGH_LOGARITHMS.get(name, function.compute), str):
        return _array(parse(definition), {"u": args[0], "v": args[-1]})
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
        case "repeat" if 0 <= (times := _whole(args[1])) * first.size <= LONGEST_VECTOR:
            return np.tile(first, times)
        case "arange" if 0 <= (count := _whole(args[0])) <= LONGEST_VECTOR:
            return np.array([number(at) for at in range(count)])
        case (
            "median" | "quantile" | "sort" | "diag" | "repeat" | "arange" | "gamma_cdf" | "beta_cdf"
        ):
            raise Invalid(f"this use of {name} cannot be differentiated")
        case "bessel_i" | "bessel_k" if any(order.params for order in first):
            raise Invalid(f"the order of {name} cannot depend on a param")
    return _each(name, args)


def _whole(array: ndarray) -> int:
    if (term := array.item()).op != "number" or term.label % 1:
        raise Invalid("an index, a slice or a count must be a whole number")
    return int(term.label)


def _index(array: ndarray, subscript: Node, axis: int, known: Mapping[str, Any]) -> ndarray:
    """Return the entries that a subscript picks along one axis. It may be a column of the data."""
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
