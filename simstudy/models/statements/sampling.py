"""This module draws tables by the statements, a column at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Params
from simstudy.core.streams import Stream
from simstudy.core.table import DataTable, stored_names
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import Range
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import Term, column, ordered, param
from simstudy.formula.translation import Shapes
from simstudy.models.statements.arguments import check_arguments
from simstudy.models.statements.graph import (
    INFINITY,
    MINUS_INFINITY,
    Conditional,
    Leaves,
    graph_of,
    param_leaves,
)
from simstudy.models.statements.program import POSITION, SIZE, Program
from simstudy.models.statements.truncation import draw_truncated


@dataclass(frozen=True)
class TableSampler:
    """This draws tables by a program's statements.

    `declared` has each param's name, its dimensions in one replication, and its range.
    """

    program: Program
    declared: tuple[tuple[str, int, Range], ...]

    def __call__(self, rng: Stream, rows: int, n: int, params: Params) -> DataTable:
        """Draw `rows` tables of n rows. A param may have an axis of replications in front."""
        shapes = tuple(
            (name, np.shape(params[name])[np.ndim(params[name]) - ndim :])
            for name, ndim, _ in self.declared
        )
        graph, fast = graph_of(self.program, shapes), _fast_forms(self, shapes)
        leaves = param_leaves(graph, params, shapes)
        leaves |= {param(SIZE): np.float64(n), column(POSITION): np.arange(float(n))[None]}
        waiting: dict[Term, Term] = {}  # columns that are computed along with the next arguments

        def evaluate(terms: list[Term]) -> dict[Term, Any]:
            wanted = [*terms, *waiting.values()]
            found = _evaluated({term: fast.get(term, term) for term in wanted}, leaves, rows, n)
            leaves.update({name: found[term] for name, term in waiting.items()})
            waiting.clear()
            return found

        for step in graph.steps:
            if isinstance(step, Conditional):
                values = evaluate(step.terms)
                if any(isinstance(each, ndarray) and each.ndim for each in values.values()):
                    check_arguments(step, values)  # single numbers were checked with the params
                leaves[step.value] = _drawn(step, values, rng, rows, n)
                if step.draw.is_censored:
                    _censor(step, values, leaves)
            elif step.term is None or step.definition.is_data:
                leaves[step.value] = step.computed(leaves, params)
            else:
                waiting[step.value] = step.term
        evaluate([])
        names = stored_names(self.program.columns)
        return DataTable({name: _full(leaves[column(name)], rows, n) for name in names})


def _full(values: Any, rows: int, n: int) -> ndarray:
    return values if np.shape(values) == (rows, n) else np.broadcast_to(values, (rows, n))


def _drawn(
    conditional: Conditional, values: Mapping[Term, Any], rng: Stream, rows: int, n: int
) -> ndarray:
    """Draw one column, rows × n, given the `values` of its arguments and limits."""
    distribution, arguments = conditional.distribution, conditional.argument_values(values)
    for name, value in arguments.items():
        if not np.ndim(value):
            is_whole = getattr(distribution.params[name].domain, "whole", False)
            arguments[name] = int(value) if is_whole else float(value)
    if conditional.truncation == (MINUS_INFINITY, INFINITY):
        return distribution.draw(rng, rows, n, arguments)
    limits = [values[end] for end in conditional.truncation]
    return draw_truncated(conditional.draw, arguments, limits, rng, rows, n)


def _censor(conditional: Conditional, values: Mapping[Term, Any], leaves: Leaves) -> None:
    """Put the limit in place of each draw that reaches it, and add the indicator."""
    x, (lower, upper) = leaves[conditional.value], (values[end] for end in conditional.censoring)
    observed = np.less(x, upper) if conditional.draw.censored_above else np.True_
    if conditional.draw.censored_below:
        observed = observed & (x > lower)
    np.clip(x, lower, upper, out=x)
    leaves[conditional.indicator] = observed.astype(float)


@lru_cache(maxsize=256)
def _fast_forms(sampler: TableSampler, shapes: Shapes) -> dict[Term, Term]:
    """Return terms rewritten to need fewer logarithms, where no power has a negative base."""
    graph = graph_of(sampler.program, shapes)
    declared = {name: ends for name, _, ends in sampler.declared} | {SIZE: (1, np.inf)}
    entries = _inputs(tuple(graph.terms))[0]
    ranges = graph.ranges({each: declared[each.label.partition("[")[0]] for each in entries})
    found: dict[Term, Term] = {}
    for term in dict.fromkeys(graph.terms):
        powers = [each for each in ordered([term]) if each.op == "^"]
        if powers and all(ranges.is_non_negative(each.args[0]) for each in powers):
            found[term] = rewritten(term, ranges)
    return found


def _evaluated(forms: Mapping[Term, Term], leaves: Leaves, rows: int, n: int) -> dict[Term, Any]:
    """Return the value of each term, from the form in which it is computed.

    Those that need a pass over a whole column share one pass in compiled code.
    """
    from simstudy.formula.compiler import CompiledTerms, TermSignature

    stored = tuple(dict.fromkeys(f for f in forms.values() if f.args and f.varies))
    rest = tuple(form for form in forms.values() if form not in stored)
    with np.errstate(all="ignore"):
        found = dict(zip(rest, interpret(rest, leaves), strict=True))
    if stored:
        params, columns = _inputs(stored)
        points = np.empty((rows, len(params)))
        for at, each in enumerate(params):
            points[:, at : at + 1] = leaves[each]
        arrays = [_full(leaves[each], rows, n) for each in columns]
        signature = TermSignature((), params, (), columns, stored=stored)
        compiled = CompiledTerms(signature, np.empty((rows, 0)), arrays, None, n)
        compiled(points, np.arange(rows))
        found |= zip(stored, compiled.stored, strict=True)
    return {term: found[form] for term, form in forms.items()}


@lru_cache(maxsize=256)
def _inputs(terms: tuple[Term, ...]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """Return the params and the columns that some terms are made of."""
    every = ordered(terms)
    params, columns = (tuple(t for t in every if t.op == kind) for kind in ("param", "column"))
    return params, columns
