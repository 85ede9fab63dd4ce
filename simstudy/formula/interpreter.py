"""The interpreter computes the values of terms with NumPy.

The interpreter needs no compiling, so it serves where a formula is evaluated once: in checking a
config, in quadrature, and for what depends on the data alone.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy.formula.functions import TESTS
from simstudy.formula.primitives import in_primitives
from simstudy.formula.terms import Term, ordered

LEAST_ZETA_ARGUMENT = -1000.0  # SciPy's zeta takes a step for each unit below 0, so it can hang


def interpret(outputs: Iterable[Term], leaves: Mapping[Term, Any]) -> list[Any]:
    """Return the value of each output, given arrays for its params and columns.

    The arrays must broadcast together.

    A product with a factor of 0 is 0 even if the other is infinite, as in 0 · log 0.
    """
    primitive, steps = _steps(tuple(outputs))
    values = dict(leaves)
    for term, last_uses in steps:
        if term.op == "number":
            values[term] = np.float64(term.label)
            continue
        values[term] = _operation(term.op)(*[values[arg] for arg in term.args])
        for arg in last_uses:
            del values[arg]
    return [values[term] for term in primitive]


@cache
def _steps(outputs: tuple[Term, ...]) -> tuple[list[Term], list[tuple[Term, set[Term]]]]:
    """Return the outputs in primitives, and the operations that compute them in order.

    Each operation comes with the values that nothing after it needs.
    """
    primitive = in_primitives(outputs)
    terms = [term for term in ordered(primitive) if term.args or term.op == "number"]
    last_use = {arg: term for term in terms for arg in term.args}
    kept = set(primitive)
    return primitive, [(t, {arg for arg in t.args if last_use[arg] is t} - kept) for t in terms]


def _multiply(a: Any, b: Any) -> Any:
    product = a * b
    if not np.isnan(np.sum(product)):
        return product
    return np.where(np.isnan(product) & ~np.isnan(a + b), 0.0, product)


def _pick(position: Any, *choices: Any) -> ndarray:
    """Return `choices[position]`, as in `theta[x]`, or NaN where there is no such entry."""
    picked = np.full(np.broadcast_shapes(*map(np.shape, (position, *choices))), np.nan)
    if all(np.ndim(choice) == 0 for choice in choices):
        inside = (position >= 0) & (position < len(choices)) & (position == np.floor(position))
        return np.where(inside, np.take(choices, np.where(inside, position, 0).astype(int)), picked)
    for at, choice in enumerate(choices):
        np.copyto(picked, choice, where=position == at)
    return picked


def _polygamma(order: float, x: Any) -> Any:
    if order <= 0:
        return scipy.special.gammaln(x) if order < 0 else scipy.special.digamma(x)
    x = np.where(x < LEAST_ZETA_ARGUMENT, np.nan, x)
    return (-1) ** (order + 1) * scipy.special.gamma(order + 1) * scipy.special.zeta(order + 1, x)


_OWN: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": _multiply, "/": np.divide}
_OWN |= {"^": np.power, "pick": _pick, "polygamma": _polygamma}
SCIPY_NAMES = {"normal_quantile": "ndtri", "scaled_bessel_i": "ive", "scaled_bessel_k": "kve"}
SCIPY_NAMES |= {"gamma_cdf": "gammainc", "gamma_survival": "gammaincc", "beta_cdf": "betainc"}


@cache
def _operation(op: str) -> Callable[..., Any]:
    if op in TESTS:
        return lambda *args: TESTS[op](*args).astype(float)
    return _OWN.get(op) or getattr(np, op, None) or getattr(scipy.special, SCIPY_NAMES.get(op, op))
