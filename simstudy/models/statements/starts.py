"""This module finds starting points for the fit of statements, from the data alone.

Each drawn column is first fitted by its distribution's own rule, as if it had no covariates. The
slopes begin at 0, and the other params at the values that make the arguments match that fit. A
normal column with a linear mean has `least_squares` instead.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, shared
from simstudy.distributions.numerical.statistics import row_moments
from simstudy.formula.equations import AnySign, solved
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import ZERO, Term, ordered, param, rebuilt, substituted
from simstudy.likelihood.space import Space
from simstudy.models.statements.graph import Conditional, Graph, without_zeros
from simstudy.models.statements.least_squares import MEAN, SD, LeastSquares, least_squares_for

SUBSAMPLE = 64  # rows, beyond which a start gains less than it costs
MOST_BRANCHES = 64  # of an argument that picks its formula by a column

TableReader = Callable[[Block], Mapping[str, ndarray]]


@dataclass(frozen=True)
class MarginalStart:
    """This is a `model.Start` for these free params.

    It leaves out those that it cannot solve for.
    """

    graph: Graph
    space: Space
    table: TableReader

    @np.errstate(all="ignore")
    def __call__(self, block: Block) -> dict[str, ndarray]:
        """Return the start of each param that has one, for each data set."""
        solutions = _solutions(self.graph, self.space)
        leaves = self.space.leaves(np.zeros((1, len(self.space.free))))
        for term in _columns_needed(self.graph, self.space):
            leaves[term] = row_moments(_subsample(block, self.table, term.label))[0][:, None]
        for each in self.graph.informative:
            if regression := _regression(each, self.space):
                coefs, sd = regression(self.table(block), self.space)
                leaves |= zip(map(_coefficient, regression.names), coefs.T[..., None], strict=True)
                leaves[_estimate(each, (SD, 0))] = sd[:, None]
                continue
            known = {k: interpret([term], leaves)[0] for k, term in _whole_arguments(each).items()}
            column = _subsample(block, self.table, each.draw.name)
            for entry, values in _marginal_fit(each, column, known).items():
                leaves[_estimate(each, entry)] = np.reshape(values, (-1, 1))
        found = interpret(solutions.values(), leaves)
        return {
            name: np.broadcast_to(values, (block.rows, 1))[:, 0]
            for name, values in zip(solutions, found, strict=True)
        }


@shared
def _subsample(block: Block, table: TableReader, name: str) -> Block:
    """Return evenly spaced rows of one column. Fits of the same statements share its statistics."""
    column = table(block)[name]
    step = math.ceil(column.shape[1] / SUBSAMPLE)
    return Block(np.array(column[:, ::step], float, order="C"))


@lru_cache(maxsize=256)
def _regression(conditional: Conditional, space: Space) -> LeastSquares | None:
    return least_squares_for(conditional, space)


def _coefficient(name: str) -> Term:
    """Return the leaf that stands for a param's value by least squares."""
    return param(f"`least squares {name}`")


@lru_cache(maxsize=256)
def _columns_needed(graph: Graph, space: Space) -> list[Term]:
    """Return the columns whose means the starts are computed from."""
    whole = [term for each in graph.informative for term in _whole_arguments(each).values()]
    every = ordered([*_solutions(graph, space).values(), *whole])
    return [term for term in every if term.op == "column"]


def _whole_arguments(conditional: Conditional) -> dict[str, Term]:
    """Return the arguments that are whole numbers, which a fit takes as known."""
    declared = conditional.distribution.params
    return {
        name: terms.item()
        for name, terms in conditional.arguments.items()
        if getattr(declared[name].domain, "whole", False)
    }


def _entries(conditional: Conditional) -> dict[tuple[str, int], Term]:
    """Return the terms of the arguments that a marginal fit estimates, by name and entry."""
    distribution = conditional.distribution
    if not (distribution.likelihood.start or distribution.moments or conditional.draw.call.vectors):
        return {}
    return {
        (name, at): term
        for name, terms in conditional.arguments.items()
        if name not in _whole_arguments(conditional)
        for at, term in enumerate(terms.flat)
    }


def _estimate(conditional: Conditional, entry: tuple[str, int]) -> Term:
    """Return the leaf that stands for the marginal fit of an argument."""
    return param(f"`{conditional.draw.name} {entry}`")


def _marginal_fit(
    conditional: Conditional, column: Block, known: dict[str, ndarray]
) -> dict[tuple[str, int], ndarray | float]:
    """Return the arguments that suit a column if it has no covariates, by name and entry."""
    distribution, entries = conditional.distribution, _entries(conditional)
    if conditional.draw.call.vectors:
        total = column.data.shape[1] + len(entries) / 2
        return {entry: ((column.data == entry[1]).sum(1) + 0.5) / total for entry in entries}
    found = {}
    if distribution.likelihood.start:
        found = dict(distribution.likelihood.start(column))
    elif distribution.moments:
        whole: dict[str, Any] = {name: np.ravel(values) for name, values in known.items()}
        found = dict(distribution.moments(column, **whole))
    return {entry: found.get(entry[0], np.nan) for entry in entries}


@lru_cache(maxsize=256)
def _solutions(graph: Graph, space: Space) -> dict[str, Term]:
    """Return the start of each param, as a term in the marginal fits and the columns' means."""
    ranges = AnySign(graph.ranges(space.ranges).known)
    found: dict[Term, Term] = {}
    for conditional in graph.informative:
        entries = _entries(conditional)
        if regression := _regression(conditional, space):
            found |= {param(name): _coefficient(name) for name in regression.names}
            del entries[MEAN, 0]
        equations = [
            (branch, _estimate(conditional, entry))
            for entry, term in entries.items()
            for branch in _branches(rewritten(term, ranges))
        ]
        slopes = _slopes([left for left, _ in equations], space)
        solutions = _solve(equations, dict.fromkeys(slopes, ZERO) | found, space, ranges)
        involved = {param(name) for left, _ in equations for name in left.params}
        if not involved.intersection(map(param, space.free)) <= solutions.keys():
            # A slope of 0 can hide another param, as b does k in b * x / (k + x).
            solutions = _solve(equations, dict(found), space, ranges)
        found = solutions
    return {leaf.label: term for leaf, term in found.items()}


def _branches(term: Term) -> list[Term]:
    """Return the term in each of the cases that a column chooses between, as in `mu[group]`."""
    found: list[Term] = []
    waiting = [term]
    while waiting and len(found) < MOST_BRANCHES:
        each = waiting.pop()
        choices = [t for t in ordered([each]) if t.op in ("pick", "where") and t.params]
        if choice := next((t for t in choices if t.args[0].varies), None):
            waiting += [substituted(each, {choice: option}) for option in choice.args[1:]]
        else:
            found.append(each)
    return found


def _slopes(terms: list[Term], space: Space) -> Iterator[Term]:
    """Yield the free params that multiply a function of the data alone, and that may be 0."""
    for product in (term for term in ordered(terms) if term.op == "*"):
        for one, other in (product.args, product.args[::-1]):
            if one.op == "param" and one.label in space.free:
                low, high = space.ranges[one]
                if other.varies and other.params.isdisjoint(space.free) and low < 0 < high:
                    yield one


def _solve(
    equations: list[tuple[Term, Term]], found: dict[Term, Term], space: Space, ranges: Ranges
) -> dict[Term, Term]:
    """Solve each equation that has one unknown left, for as long as that gets further."""
    for _ in space.free:
        for left, right in equations:
            (reduced,) = rebuilt([left], without_zeros, found)
            unknowns = [param(name) for name in space.free if name in reduced.params]
            if len(unknowns) == 1 and (solution := solved(reduced, right, unknowns[0], ranges)):
                found[unknowns[0]] = solution
    return found
