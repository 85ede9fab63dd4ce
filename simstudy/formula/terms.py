"""A formula is held here as a graph of operations on single numbers, with no part repeated.

This is the form in which a formula is rewritten, differentiated and compiled. Vectors are written
out entry by entry, so the graph has no arrays.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any
from zlib import crc32


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """A term is an operation on other terms, or a leaf.

    Equal terms are one object, so `is` compares them.

    A leaf is a "number", a "param" or a "column" of the data. A "total" sums its argument over the
    observations of a data set.
    """

    op: str
    args: tuple["Term", ...]
    label: Any
    """This is the value of a number, or the name of a param or a column."""
    params: frozenset[str]
    """These are the names of the params that the term depends on."""
    varies: bool
    """This says whether it differs between the observations of a data set."""
    digest: int
    """This orders the arguments of + and *, and so the rounding of sums, alike in every process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(make, label=self.label), (self.op, *self.args)


_TERMS: dict[Any, Term] = {}


def make(op: str, *args: Term, label: Any = None) -> Term:
    """Return the term for exactly this operation. `apply` simplifies it too."""
    if op in ("+", "*"):
        args = tuple(sorted(args, key=lambda arg: arg.digest))
    if known := _TERMS.get(key := (op, args, label)):
        return known
    digest = crc32(repr((op, [arg.digest for arg in args], label)).encode())
    params = frozenset([label] if op == "param" else []).union(*[arg.params for arg in args])
    varies = op == "column" or (op != "total" and any(arg.varies for arg in args))
    return _TERMS.setdefault(key, Term(op, args, label, params, varies, digest))


def number(value: float) -> Term:
    return make("number", label=math.nan if math.isnan(value) else float(value) + 0.0)


def param(name: str) -> Term:
    return make("param", label=name)


def column(name: str) -> Term:
    return make("column", label=name)


ZERO, ONE, MINUS_ONE = number(0), number(1), number(-1)


def ordered(outputs: Iterable[Term], leaf: Callable[[Term], bool] = lambda _: False) -> list[Term]:
    """Return every term that the outputs need, each after its arguments.

    The arguments of a term that `leaf` accepts are left out.
    """
    done: dict[Term, None] = {}
    waiting = list(outputs)[::-1]
    while waiting:
        term = waiting[-1]
        if missing := [] if leaf(term) else [arg for arg in term.args if arg not in done]:
            waiting += missing
        else:
            done[waiting.pop()] = None
    return list(done)


def constant_in(names: Collection[str]) -> Callable[[Term], bool]:
    """Return a test of whether a term depends on none of these params."""
    return lambda term: term.params.isdisjoint(names)


def apply(op: str, *args: Term) -> Term:
    """Return the term for an operation, simplified where that loses no precision."""
    a, b = args[0], args[-1]
    if op in _FOLDED and a.op == b.op == "number" and math.isfinite(a.label + b.label):
        return number(_FOLDED[op](a.label, b.label))
    match op:
        case "/" if a.op == b.op == "number" and b is not ZERO:
            return number(a.label / b.label)
        case "+" | "-" if b is ZERO:
            return a
        case "+" if a is ZERO:
            return b
        case "*" | "/" | "^" if b is ONE:
            return a
        case "*" if a is ONE:
            return b
        case "neg" if a.op == "*" and MINUS_ONE in a.args:
            return other_argument(a, MINUS_ONE)
        case "neg":
            return apply("*", MINUS_ONE, a)
        case "abs" if a.op == "*" and MINUS_ONE in a.args:
            return apply("abs", other_argument(a, MINUS_ONE))
        case "^" if b is ZERO:
            return ONE
        case "^" if b is number(2):
            return make("*", a, a)
        case "^" if b is number(0.5):
            return make("sqrt", a)
        case "where" if a.op == "number":
            return args[1] if a.label else args[2]
    return make(op, *args)


_FOLDED = {"+": float.__add__, "-": float.__sub__, "*": float.__mul__}


def other_argument(term: Term, known: Term) -> Term:
    """Return the argument of a sum or a product that is not the `known` one."""
    return term.args[1] if term.args[0] is known else term.args[0]


def added(terms: Iterable[Term]) -> Term:
    return reduce(lambda a, b: apply("+", a, b), terms, ZERO)


def rebuilt(
    outputs: Iterable[Term],
    build: Callable[..., Term] = apply,
    replacements: Mapping[Term, Term] | None = None,
) -> list[Term]:
    """Rebuild the outputs from the leaves up by `build(op, *args)`, with some terms replaced."""
    outputs, new = list(outputs), dict(replacements or {})
    for term in ordered(outputs, (replacements or {}).__contains__):
        if term not in new:
            new[term] = build(term.op, *[new[arg] for arg in term.args]) if term.args else term
    return [new[term] for term in outputs]


def substituted(term: Term, replacements: Mapping[Term, Term]) -> Term:
    return rebuilt([term], apply, replacements)[0] if replacements else term
