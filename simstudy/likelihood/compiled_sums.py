"""Terms that hold sums over the observations are prepared here for some data sets, and compiled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.formula.terms import Term, constant_in, ordered, param
from simstudy.likelihood.observations import Observations

Evaluator = Callable[[ndarray, ndarray], ndarray]
"""An evaluator maps (theta, rows) to points × terms: each point's values on its own data set."""


class PreparedData:
    """These are some data sets, with all that `terms` need of them and that no free param changes.

    That is computed once, here: columns such as log x, and statistics such as their sums. `known`
    has the other params, each one number or one for each data set.
    """

    def __init__(
        self,
        terms: tuple[Term, ...],
        free: tuple[str, ...],
        known: Mapping[str, Any],
        observations: Observations,
    ) -> None:
        from simstudy.formula.compiler import CompiledTerms, TermSignature

        self.free, self.observations = free, observations
        self.constants = constants = _constants(terms, free)
        columns = {each: observations.columns[each.label] for each in constants.data}
        derived = tuple(each for each in constants.columns if each not in columns)
        self.statistics = np.empty((observations.rows, 0))
        if constants.statistics or derived:
            known_values = np.empty((observations.rows, len(constants.known)))
            for at, each in enumerate(constants.known):
                known_values[:, at] = known[each.label]
            signature = TermSignature(
                outputs=constants.statistics,
                params=constants.known,
                columns=constants.data,
                weighted=observations.weights is not None,
                stored=derived,
            )
            prepare = CompiledTerms(
                signature,
                self.statistics,
                [*columns.values()],
                observations.weights,
                observations.width,
            )
            self.statistics = prepare(known_values, np.arange(observations.rows))
            columns |= zip(derived, prepare.stored, strict=True)
        self.columns = [columns[each] for each in constants.columns]

    def compiled(self, outputs: tuple[Term, ...], single_precision: bool = False) -> Evaluator:
        """Return machine code for `outputs`, which are among the terms that were prepared for."""
        from simstudy.formula.compiler import CompiledTerms, TermSignature

        weights = self.observations.weights
        signature = TermSignature(
            outputs=outputs,
            params=tuple(map(param, self.free)),
            statistics=self.constants.statistics,
            columns=self.constants.columns,
            weighted=weights is not None,
            single_precision=single_precision,
        )
        return CompiledTerms(
            signature, self.statistics, self.columns, weights, self.observations.width
        )


def compiled_sums(
    terms: tuple[Term, ...],
    free: tuple[str, ...],
    known: Mapping[str, Any],
    observations: Observations,
) -> Evaluator:
    """Return machine code that evaluates the `terms` on these data sets."""
    return PreparedData(terms, free, known, observations).compiled(terms)


@dataclass(frozen=True)
class _Constants:
    """These are the largest subterms that have no free param, and what they are made from."""

    columns: tuple[Term, ...]
    statistics: tuple[Term, ...]
    data: tuple[Term, ...]
    known: tuple[Term, ...]


@cache
def _constants(terms: tuple[Term, ...], free: tuple[str, ...]) -> _Constants:
    is_constant = constant_in(free)
    every = ordered(terms, is_constant)
    largest = [term for term in every if is_constant(term) and term.op != "number"]
    return _Constants(
        columns=tuple(term for term in largest if term.varies),
        statistics=tuple(term for term in largest if not term.varies),
        data=tuple(term for term in ordered(largest) if term.op == "column"),
        known=tuple(term for term in ordered(largest) if term.op == "param"),
    )
