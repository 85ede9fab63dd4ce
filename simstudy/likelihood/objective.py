"""This module defines the objective that the optimisers maximise, and makes one from a formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.formula.derivatives import INCOMPLETE_INTEGRALS, KINKS, derivatives
from simstudy.formula.terms import Term, added, apply, number, ordered, param
from simstudy.likelihood.observations import Observations

ROUNDING = 2e-14  # of a sum, as a share of the size of its terms, with a wide margin
ROUGH_ROUNDING = 3e-7  # `ROUNDING` in single precision, with little margin
ARITHMETIC = KINKS | {"+", "-", "*", "/", "scaled", "where", "pick"}


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds an objective's values, and perhaps its derivatives, at some points.

    Differences in `value` below `noise` are rounding.

    `packed` has a row for each point: the value and the noise, and then, if there are derivatives
    by `k` params, the gradient and the Hessian.
    """

    packed: ndarray
    k: int = 0

    @classmethod
    def of(cls, value: ndarray, noise: ndarray, *derivatives: ndarray) -> "Evaluation":
        flat = [each.reshape(len(value), -1) for each in derivatives]
        return cls(np.column_stack([value, noise, *flat]), flat[0].shape[1] if flat else 0)

    @property
    def value(self) -> ndarray:
        return self.packed[:, 0]

    @property
    def noise(self) -> ndarray:
        return self.packed[:, 1]

    @property
    def gradient(self) -> ndarray:
        return self.packed[:, 2 : 2 + self.k]

    @property
    def hessian(self) -> ndarray:
        return self.packed[:, 2 + self.k :].reshape(-1, self.k, self.k)

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(self.packed + other.packed, self.k)


Objective = Callable[[ndarray, ndarray, int], Evaluation]
"""An objective maps (theta, rows, order) to its value at each point, on that point's data set.

The order is 2 for a gradient and a Hessian too, or 0. A value of NaN counts as −∞.
"""


def objective_values(objective: Objective, theta: ndarray, rows: ndarray) -> ndarray:
    """Return the objective's values, with −∞ in place of NaN."""
    values = objective(theta, rows, 0).value
    return np.where(np.isnan(values), -np.inf, values)


def tensors(found: Mapping[tuple[int, ...], Any], shape: Sequence[int], k: int) -> list[ndarray]:
    """Return derivatives by position as one symmetric array for each order, with `shape` in
    front.
    """
    arrays = [np.empty((*[k] * order, *shape)) for order in range(max(map(len, found)) + 1)]
    for by, value in found.items():
        for place in set(permutations(by)):
            arrays[len(by)][place] = value
    return [a.transpose(*range(order, a.ndim), *range(order)) for order, a in enumerate(arrays)]


class CompiledSums:
    """These are lists of terms with totals in them, compiled for one set of observations.

    What no free param changes is computed once, here: columns such as log x, and statistics such
    as their sums. `known` has the other params, each one number or one for each data set.
    """

    def __init__(
        self,
        lists: tuple[tuple[Term, ...], ...],
        free: tuple[str, ...],
        known: Mapping[str, Any],
        observations: Observations,
    ) -> None:
        from simstudy.formula.compiler import CompiledTerms, TermSignature

        plan, rows = _plan(lists, free), observations.rows
        known_values = np.empty((rows, len(plan.known)))
        for at, each in enumerate(plan.known):
            known_values[:, at] = known[each.label]
        weighted = observations.weights is not None
        data = observations.weights, observations.width
        columns = {each: observations.columns[each.label] for each in plan.data}
        derived = tuple(each for each in plan.columns if each not in columns)
        statistics = np.empty((rows, 0))
        if plan.statistics or derived:
            preparing = TermSignature(plan.statistics, plan.known, (), plan.data, weighted, derived)
            prepare = CompiledTerms(preparing, statistics, [*columns.values()], *data)
            statistics = prepare(known_values, np.arange(rows))
            columns |= zip(derived, prepare.stored, strict=True)

        @cache
        def compiled_list(at: int, rough: bool) -> CompiledTerms:
            inputs = (tuple(map(param, free)), plan.statistics, plan.columns)
            signature = TermSignature(lists[at], *inputs, weighted, rough=rough)
            return CompiledTerms(signature, statistics, [columns[c] for c in plan.columns], *data)

        self.compiled_list = compiled_list
        self.is_costly = plan.is_costly

    def __call__(self, at: int, theta: ndarray, rows: ndarray, rough: bool = False) -> ndarray:
        """Return the values of the list `at`, points × terms; if `rough`, to about six digits."""
        return self.compiled_list(at, rough)(theta, rows)


@dataclass(frozen=True)
class _Plan:
    """A plan lists the largest subterms that have no free param, and what they are made from."""

    columns: tuple[Term, ...]
    statistics: tuple[Term, ...]
    data: tuple[Term, ...]
    known: tuple[Term, ...]
    is_costly: bool
    """This is True if each observation needs an exp or a log at every new value of the params."""


@cache
def _plan(lists: tuple[tuple[Term, ...], ...], free: tuple[str, ...]) -> _Plan:
    def is_constant(term: Term) -> bool:
        return term.params.isdisjoint(free)

    every = ordered([term for each in lists for term in each], is_constant)
    constants = [term for term in every if is_constant(term) and term.op != "number"]
    columns = tuple(term for term in constants if term.varies)
    statistics = tuple(term for term in constants if not term.varies)
    data = tuple(term for term in ordered(constants) if term.op == "column")
    known = tuple(term for term in ordered(constants) if term.op == "param")
    repeated = [term for term in every if term.varies and not is_constant(term)]
    is_costly = any(term.op not in ARITHMETIC for term in repeated)
    is_costly &= not any(term.op in INCOMPLETE_INTEGRALS for term in repeated)
    return _Plan(columns, statistics, data, known, is_costly)


NO_OBSERVATIONS = Observations.of(np.zeros((1, 1)))


def compiled_objective(
    parts: Sequence[Term],
    free: tuple[str, ...],
    known: Mapping[str, Any],
    observations: Observations = NO_OBSERVATIONS,
) -> Objective:
    """Return the objective that is the sum of `parts`, which may hold totals over the
    observations.
    """
    lists = _value_and_derivatives(tuple(parts), free)
    return CompiledObjective(CompiledSums(lists, free, known, observations))


@dataclass(frozen=True)
class CompiledObjective:
    """This is an `Objective` in machine code."""

    sums: CompiledSums

    def __call__(self, theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        if order == 0:
            return Evaluation(self.sums(0, theta, rows))
        return Evaluation(self.sums(1, theta, rows), theta.shape[1])

    def roughly(self, theta: ndarray, rows: ndarray) -> Evaluation:
        """Return the value and its derivatives in single precision, which serves to approach a
        peak.
        """
        return Evaluation(self.sums(2, theta, rows, rough=True), theta.shape[1])


@cache
def _value_and_derivatives(
    parts: tuple[Term, ...], free: tuple[str, ...]
) -> tuple[tuple[Term, ...], ...]:
    """Return the terms for the columns of `Evaluation.packed`, as three lists.

    The first has no derivatives, the second has them, and the third has them with the noise of
    single precision.
    """
    found, positions = derivatives(added(parts), free, 2), range(len(free))
    size = added(apply("abs", part) for part in parts)
    noise, rough_noise = (apply("*", number(each), size) for each in (ROUNDING, ROUGH_ROUNDING))
    gradient = [found[(j,)] for j in positions]
    hessian = [found[tuple(sorted(pair))] for pair in product(positions, positions)]
    value, slopes = found[()], (*gradient, *hessian)
    return (value, noise), (value, noise, *slopes), (value, rough_noise, *slopes)
