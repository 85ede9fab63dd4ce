"""Faster forms of terms in a column that is 0 or 1, as the arm of a trial is."""

from collections.abc import Collection

from simstudy.formula.derivatives import summands
from simstudy.formula.terms import ONE, ZERO, Term, added, apply, ordered, rebuilt, substituted
from simstudy.models.statements.graph import Graph


def binary_columns(graph: Graph) -> set[Term]:
    """Return the drawn columns that can only be 0 or 1."""
    return {
        each.value
        for each in graph.conditionals
        if each.distribution.likelihood.discrete and each.support == (ZERO, ONE)
        if not each.draw.is_censored
    }


def by_arm(term: Term, binary: Collection[Term]) -> Term:
    """Return a term in one binary column alone, as a choice between its two values."""
    columns = [each for each in ordered([term]) if each.op == "column"]
    if not term.args or len(columns) != 1 or columns[0] not in binary:
        return term
    return apply("where", columns[0], *(substituted(term, {columns[0]: v}) for v in (ONE, ZERO)))


def with_totals_by_arm(term: Term, binary: Collection[Term], free: Collection[str]) -> Term:
    """Rewrite each exp(a + b · arm + data) as exp(a + b) or exp(a), times exp(data).

    Its sum over the rows then needs only each arm's total of exp(data), which is found once.
    """

    def build(op: str, *args: Term) -> Term:
        if op != "exp" or not args[0].varies:
            return apply(op, *args)
        parts = [(apply("*", factor, rest), rest) for factor, rest in summands(args[0])]
        data = [part for part, _ in parts if part.varies and part.params.isdisjoint(free)]
        others = [(part, rest) for part, rest in parts if part not in data]
        arms = {rest for part, rest in others if part.varies}
        if len(arms) != 1 or (arm := arms.pop()) not in binary:
            return apply(op, *args)
        exponent = added(part for part, _ in others)
        of_data = apply("exp", added(data)) if data else ONE
        treated, control = (apply("exp", substituted(exponent, {arm: v})) for v in (ONE, ZERO))
        return apply(
            "+",
            apply("*", treated, apply("where", arm, of_data, ZERO)),
            apply("*", control, apply("where", arm, ZERO, of_data)),
        )

    return rebuilt([term], build)[0]
