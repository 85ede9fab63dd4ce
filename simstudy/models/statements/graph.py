"""This module translates the statements into terms, for params of given shapes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.table import indicator_name
from simstudy.distributions import Distribution
from simstudy.formula import Node, unparse
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Range, Ranges
from simstudy.formula.syntax import entry_names
from simstudy.formula.terms import ZERO, Term, apply, column, number, param
from simstudy.formula.translation import Shapes, single_term, translate, variables
from simstudy.models.statements.program import POSITION, SIZE, Program, row_lookup
from simstudy.models.statements.syntax import Definition, DrawStatement, Limits, StatementText

Leaves = dict[Term, Any]
"""This maps each param and column to its value, as `formula.interpreter` takes them."""

MINUS_INFINITY, INFINITY = number(-math.inf), number(math.inf)


@dataclass(frozen=True, eq=False)
class Conditional:
    """This is the distribution of a drawn column, given the earlier ones.

    Absent limits are infinite.
    """

    draw: DrawStatement
    arguments: Mapping[str, ndarray]
    """This has an array of terms for each of the distribution's params."""
    truncation: tuple[Term, Term]
    censoring: tuple[Term, Term]
    is_drawn: bool
    """This is False for given data, whose censored values need not all be at the limit."""

    @property
    def distribution(self) -> Distribution:
        return self.draw.call.distribution

    @property
    def value(self) -> Term:
        return column(self.draw.name)

    @property
    def indicator(self) -> Term:
        return column(indicator_name(self.draw.name))

    @cached_property
    def support(self) -> tuple[Term, Term]:
        """Return the support of the distribution itself, before any truncation."""
        low, high = (
            single_term(end, self.arguments) if isinstance(end, str) else number(end)
            for end in self.distribution.likelihood.support
        )
        return low, high

    @property
    def terms(self) -> list[Term]:
        """Return all that a draw needs: the arguments' entries, the support and the limits."""
        entries = [term for each in self.arguments.values() for term in each.flat]
        return [*entries, *self.support, *self.truncation, *self.censoring]

    def argument_values(self, values: Mapping[Term, Any]) -> dict[str, Any]:
        """Return the arguments as a sampler takes them, from the values of the `terms`."""
        found = {}
        for name, terms in self.arguments.items():
            entries = [values[term] for term in terms.flat]
            found[name] = np.stack(np.broadcast_arrays(*entries), -1) if terms.ndim else entries[0]
        return found


@dataclass(frozen=True, eq=False)
class Derived:
    """This is a column that is computed from others.

    It has no `term` if it is looked up in a param, as `se[i]` is.
    """

    definition: Definition
    term: Term | None

    @property
    def value(self) -> Term:
        return column(self.definition.name)

    def computed(self, leaves: Leaves, params: Mapping[str, Any]) -> Any:
        """Return the column by plain floating-point arithmetic, so that it rounds as written."""
        if self.term is not None:
            with np.errstate(all="ignore"):
                return interpret([self.term], leaves)[0]
        name, entries = row_lookup(self.definition.value) or ("", ())
        return np.asarray(params[name], float)[(leaves[column(POSITION)].astype(int), *entries)]


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph has the terms of each statement.

    They are in the params, the drawn columns and the derived ones that are data.
    """

    program: Program
    steps: list[Conditional | Derived]

    @property
    def conditionals(self) -> list[Conditional]:
        return [step for step in self.steps if isinstance(step, Conditional)]

    @property
    def informative(self) -> list[Conditional]:
        """Return the conditionals whose densities make up the likelihood."""
        names = {draw.name for draw in self.program.informative}
        return [each for each in self.conditionals if each.draw.name in names]

    @cached_property
    def terms(self) -> list[Term]:
        derived = [step.term for step in self.steps if isinstance(step, Derived) and step.term]
        return [*derived, *(term for each in self.conditionals for term in each.terms)]

    @cached_property
    def params(self) -> set[str]:
        """Return the params that are in the terms. One with an entry for each row is not."""
        return {entry.partition("[")[0] for term in self.terms for entry in term.params}

    def ranges(self, of_params: Mapping[Term, Range]) -> Ranges:
        """Return the range of every term, when each column lies within its support."""
        ranges = Ranges({**of_params, column(POSITION): (0, math.inf), param(SIZE): (1, math.inf)})
        for step in self.steps:
            if isinstance(step, Derived):
                if step.term is not None:
                    ranges.known[step.value] = ranges[step.term]
            elif not step.distribution.likelihood.circular:
                low, high = ranges[step.support[0]][0], ranges[step.support[1]][1]
                # A censored value is its limit, which may lie outside the support.
                at_limits = ranges[step.censoring[1]][0], ranges[step.censoring[0]][1]
                if all(end.op == "number" for end in step.censoring):
                    low, high = min(low, at_limits[0]), max(high, at_limits[1])
                ranges.known[step.value] = low, high
                ranges.known[step.indicator] = 0, 1
        return ranges


def shapes_of(program: Program, params: Mapping[str, Any]) -> Shapes:
    return tuple((name, np.shape(params[name])) for name in program.params)


@lru_cache(maxsize=256)
def graph_of(program: Program, shapes: Shapes) -> Graph:
    """Translate the statements into terms, for params of these shapes.

    Raises `Invalid`, with a statement's position as the place.
    """
    formulas = [node for step in program.steps for node in step.nodes if not row_lookup(node)]
    used = program.names_in(formulas)
    known: dict[str, Any] = variables(tuple(each for each in shapes if each[0] in used))
    known |= {name: column(name) for name in (POSITION, *program.inputs)} | {SIZE: param(SIZE)}
    columns = {each.name for each in program.columns}
    steps: list[Conditional | Derived] = []
    for step in program.steps:
        read = _reader(step.source, known)
        if isinstance(step, DrawStatement):
            steps.append(_conditional(step, read, program.given is None))
            known[step.name] = column(step.name)
            known[indicator_name(step.name)] = column(indicator_name(step.name))
        elif step.is_data:
            term = None if _is_lookup(step, shapes) else read(step.value, 0).item()
            steps.append(Derived(step, term))
            known[step.name] = column(step.name)
        else:
            known[step.name] = read(step.value, None)
            if step.name in columns:
                steps.append(Derived(step, read(step.value, 0).item()))
    return Graph(program, steps)


def _is_lookup(definition: Definition, shapes: Shapes) -> bool:
    found = row_lookup(definition.value)
    return found is not None and found[0] in dict(shapes)


Reader = Callable[[Node, int | None], ndarray]


def _reader(source: StatementText, known: Mapping[str, Any]) -> Reader:
    """Return a function that translates a statement's formulas, and checks their dimensions."""

    def read(node: Node, ndim: int | None) -> ndarray:
        with source.blamed():
            terms = translate(unparse(node), known)
        if ndim == 0 and terms.size != 1:
            raise source.fault(f"{unparse(node)} gives {terms.size} numbers for a row, not one")
        if ndim == 1 and (terms.ndim != 1 or terms.size < 2):
            raise source.fault(f"{unparse(node)} must be a list, such as [0.2, 0.3, 0.5]")
        return terms.reshape(()) if ndim == 0 else terms

    return read


def _conditional(draw: DrawStatement, read: Reader, is_drawn: bool) -> Conditional:
    """Return the terms of a draw's arguments and limits."""

    def ends(limits: Limits) -> tuple[Term, Term]:
        return (
            MINUS_INFINITY if limits.lower is None else read(limits.lower, 0).item(),
            INFINITY if limits.upper is None else read(limits.upper, 0).item(),
        )

    arguments = {
        name: read(node, 1 if name in draw.call.vectors else 0)
        for name, node in draw.call.arguments.items()
    }
    return Conditional(draw, arguments, ends(draw.truncation), ends(draw.censoring), is_drawn)


def param_leaves(graph: Graph, params: Mapping[str, Any], shapes: Shapes) -> Leaves:
    """Return the value of each entry of a param that the terms use.

    It is a number, or rows × 1 if the param has one more axis in front than its shape.
    """
    leaves: Leaves = {}
    for name, shape in shapes:
        if name in graph.params:
            values = np.asarray(params[name], float)
            is_drawn = values.ndim > len(shape)
            entries = values.reshape(len(values), -1).T[..., None] if is_drawn else values.flat
            leaves |= zip(map(param, entry_names(name, shape)), entries, strict=True)
    return leaves


def without_zeros(op: str, *args: Term) -> Term:
    """Do as `terms.apply` does, but make a product with a factor of 0 be 0 whatever the other."""
    vanishes = (op == "*" and ZERO in args) or (op == "/" and args[0] is ZERO)
    return ZERO if vanishes else apply(op, *args)
