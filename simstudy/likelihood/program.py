"""The values of terms, computed with NumPy.

A value is rows × observations if its term varies, rows × 1 if not, or a single number.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.formula import FUNCTIONS, TESTS
from simstudy.likelihood.terms import ONE, Term, ordered

Values = dict[Term, Any]


class Program:
    """The steps from the terms that it `needs`, which are inputs or `given`, to the outputs."""

    def __init__(self, outputs: Iterable[Term], given: Callable[[Term], bool] = lambda _: False):
        self.outputs = list(outputs)
        terms = ordered(self.outputs, given)
        self.needs = [term for term in terms if term.op == "input" or given(term)]
        self.numbers = {term: np.float64(term.label) for term in terms if term.op == "number"}
        steps = [term for term in terms if term.args and not given(term)]
        last_use = {arg: term for term in steps for arg in term.args}
        kept = set(self.outputs)
        self.steps = [
            (term, {arg for arg in term.args if last_use[arg] is term} - kept) for term in steps
        ]

    def __call__(
        self, known: Mapping[Term, Any], weights: ndarray | None = None, careful: bool = False
    ) -> Values:
        """Totals use the `weights`. If `careful`, 0 · ∞ is 0, as it is in 0 · log 0."""
        values = {**self.numbers, **known}
        for term, spent in self.steps:
            args = [values[arg] for arg in term.args]
            if term.op == "total":
                values[term] = summed(args[0], weights)[:, None]
            elif careful and term.op in ("*", "scaled"):
                values[term] = np.where((args[0] == 0) | (args[1] == 0), 0.0, args[0] * args[1])
            else:
                values[term] = _operation(term.op)(*args)
            for arg in spent:
                del values[arg]
        return {term: values[term] for term in self.outputs}


def summed(values: ndarray, weights: ndarray | None) -> ndarray:
    """Each row's weighted sum. An observation of weight 0 adds nothing, even if it is infinite."""
    if weights is None:
        return np.einsum("ij...->i...", values)
    weights = weights.reshape(*weights.shape, *[1] * (values.ndim - 2))
    return np.einsum("ij...->i...", np.where(weights > 0, weights * values, 0.0))


def _pick(position: Any, *choices: Any) -> ndarray:
    """`theta[x]`; NaN where there is no such entry."""
    picked = np.full(np.broadcast_shapes(*map(np.shape, (position, *choices))), np.nan)
    if all(np.ndim(choice) == 0 for choice in choices):
        inside = (position >= 0) & (position < len(choices)) & (position == np.floor(position))
        return np.where(inside, np.take(choices, np.where(inside, position, 0).astype(int)), picked)
    for at, choice in enumerate(choices):
        np.copyto(picked, choice, where=position == at)
    return picked


_PLAIN: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "scaled": np.multiply}
_PLAIN |= {"/": np.divide, "^": np.power, "pick": _pick, "where": np.where}


@cache
def _operation(op: str) -> Callable[..., Any]:
    if op in TESTS:
        return lambda *args: TESTS[op](*args).astype(float)
    if op == "zeta":
        return lambda s, x: kernels.zeta.hurwitz(int(s), np.array(x).ravel()).reshape(np.shape(x))
    if function := _PLAIN.get(op) or getattr(np, op, None):
        return function

    def special(*args: Any) -> ndarray:
        arrays = np.broadcast_arrays(*args) if len(args) > 1 else args
        return FUNCTIONS[op][0](*map(np.atleast_1d, arrays)).reshape(np.shape(arrays[0]))

    return special


def is_count(term: Term) -> bool:
    """Whether it is the number of observations, which only the caller knows."""
    return term.op == "total" and term.args[0] is ONE
