"""An objective that is given as a formula is differentiated and compiled here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.formula.derivatives import INCOMPLETE_INTEGRALS, KINKS, derivatives
from simstudy.formula.equations import AnySign, solved
from simstudy.formula.terms import (
    ZERO,
    Term,
    added,
    apply,
    constant_in,
    number,
    ordered,
    param,
    rebuilt,
)
from simstudy.likelihood.compiled_sums import Evaluator, PreparedData
from simstudy.likelihood.objective import ROUNDING, Evaluation
from simstudy.likelihood.observations import Observations

ARITHMETIC = KINKS | {"+", "-", "*", "/", "scaled", "where", "pick"}
NO_OBSERVATIONS = Observations.of(np.zeros((1, 1)))


class CompiledObjective:
    """This `Objective` is the sum of `parts`, which may hold totals over the observations.

    `known` has the params that are not `free`, each one number or one for each data set.
    """

    def __init__(
        self,
        parts: Sequence[Term],
        free: tuple[str, ...],
        known: Mapping[str, Any],
        observations: Observations = NO_OBSERVATIONS,
    ) -> None:
        self.terms = _objective_terms(tuple(parts), free)
        self.data = PreparedData(self.terms.every, free, known, observations)

    def __call__(self, theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        if order == 0:
            return Evaluation(self._value(theta, rows))
        return Evaluation(self._with_derivatives(theta, rows), theta.shape[1])

    @cached_property
    def _value(self) -> Evaluator:
        return self.data.compiled(self.terms.value)

    @cached_property
    def _with_derivatives(self) -> Evaluator:
        return self.data.compiled(self.terms.value + self.terms.derivatives)

    def quick_derivatives(self, holds_params: bool) -> Evaluator | None:
        """Return a cheaper way to the derivatives, good to about six digits, or None if none is.

        It gives a point, the gradient there, and the Hessian. That is the point it was given,
        except that a param with a closed form is at its best given the others, unless the caller
        `holds_params`. It saves the value, whose logarithms the derivatives seldom need.
        """
        terms = self.terms
        if not terms.has_quick_derivatives:
            return None
        outputs = terms.point + terms.derivatives if holds_params else terms.concentrated
        return self.data.compiled(outputs, single_precision=True)


@dataclass(frozen=True)
class _ObjectiveTerms:
    """These are the terms that are compiled for an objective."""

    value: tuple[Term, Term]
    """These are the value and its rounding error, as the first columns of an `Evaluation`."""
    derivatives: tuple[Term, ...]
    """These are the gradient, and then the Hessian row by row."""
    point: tuple[Term, ...]
    """These are the free params themselves."""
    concentrated: tuple[Term, ...]
    """These are the point and the derivatives, with one param replaced by its closed form."""
    has_quick_derivatives: bool

    @cached_property
    def every(self) -> tuple[Term, ...]:
        return self.value + self.derivatives + self.concentrated


@cache
def _objective_terms(parts: tuple[Term, ...], free: tuple[str, ...]) -> _ObjectiveTerms:
    found, positions = derivatives(added(parts), free, 2), range(len(free))
    noise = apply("*", number(ROUNDING), added(apply("abs", part) for part in parts))
    gradient = [found[(j,)] for j in positions]
    hessian = [found[tuple(sorted(pair))] for pair in product(positions, positions)]
    point = tuple(map(param, free))
    is_quick = _has_quick_derivatives(found[()], free)
    closed_form = _closed_form(point, gradient, hessian) if is_quick else {}
    concentrated = [*point, *gradient, *hessian]
    if closed_form:
        concentrated = rebuilt(concentrated, apply, closed_form)
    return _ObjectiveTerms(
        (found[()], noise), (*gradient, *hessian), point, tuple(concentrated), is_quick
    )


def _has_quick_derivatives(value: Term, free: tuple[str, ...]) -> bool:
    """Return whether steps without the value, and in single precision, would save time.

    They do if each observation needs an exp or a log at every new point, or needs nothing since
    there are sufficient statistics. Sums of plain arithmetic, as in least squares, gain too little
    for the extra evaluation. Derivatives that are differences need double precision.
    """

    is_constant = constant_in(free)
    every = ordered([value], is_constant)
    repeated = {term.op for term in every if term.varies and not is_constant(term)}
    if not repeated:
        return True
    return not repeated <= ARITHMETIC and repeated.isdisjoint(INCOMPLETE_INTEGRALS)


def _closed_form(
    params: Sequence[Term], gradient: Sequence[Term], hessian: Sequence[Term]
) -> dict[Term, Term]:
    """Return the first param whose score equation can be solved, with the solution; else {}.

    A rate `a` in n·log(a) − a·T(b) is best at n / T(b), whatever b is. Newton's method with `a` put
    there maximises the concentrated likelihood of b, and need not follow the bent ridge of the two.
    """
    every = ordered([*gradient, *hessian], lambda term: term.op == "total")
    inside_sums = set().union(*(term.params for term in every if term.op == "total"))
    for unknown, score in zip(params, gradient, strict=True):
        if unknown.label in inside_sums or unknown.label not in score.params:
            continue
        if solution := solved(score, ZERO, unknown, AnySign({})):
            return {unknown: solution}
    return {}
