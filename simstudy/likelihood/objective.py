"""What the optimisers climb, and how a formula becomes one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.likelihood.calculus import added, derivatives
from simstudy.likelihood.program import Program, Values, is_count
from simstudy.likelihood.space import Space
from simstudy.likelihood.terms import Term, X, make, named, ordered

CHUNK = 2**15  # observations at a time, so that the arrays of a formula stay in the cache
ROUNDING = 2e-14  # of a sum, as a share of the size of its terms, with a wide margin


class Point(NamedTuple):
    """An objective at one point in each row. Differences in `value` below `noise` are rounding."""

    value: ndarray
    noise: ndarray
    gradient: Any = None
    hessian: Any = None


Objective = Callable[[ndarray, ndarray, int], Point]
"""(theta, rows, order) → the objective of those rows at theta, with derivatives if order is 2."""


@dataclass(frozen=True)
class Sample:
    """Observations, rows × m. With `weights`, each stands for that many, which may be 0."""

    x: ndarray
    weights: ndarray | None = None

    def __getitem__(self, rows: Any) -> "Sample":
        return Sample(take(self.x, rows), take(self.weights, rows))

    @property
    def counts(self) -> ndarray:
        rows, n = self.x.shape
        return np.full(rows, float(n)) if self.weights is None else self.weights.sum(1)

    def chunks(self, count: int) -> list[slice]:
        """Ranges that cut `count` rows like these into pieces of about `CHUNK` observations."""
        step = max(CHUNK // self.x.shape[1], 1)
        return [slice(first, first + step) for first in range(0, count, step)]


def take(value: Any, rows: Any) -> Any:
    """Some rows of a value. NumPy is slow along short rows, so those are laid out by column."""
    if np.ndim(value) == 0:
        return value
    if not (isinstance(rows, ndarray) and _short(value)):
        return value[rows]
    if value.flags.f_contiguous:  # or else `take` would first copy the whole of it
        return value.T.take(rows, axis=1).T
    return np.asfortranarray(value[rows])


def _short(value: ndarray) -> bool:
    return value.shape[1] < 48


def tensors(found: Mapping[tuple[int, ...], Any], shape: Sequence[int], k: int) -> list[ndarray]:
    """Derivatives by position as one symmetric array for each order, with `shape` in front."""
    arrays = [np.empty((*[k] * order, *shape)) for order in range(max(map(len, found)) + 1)]
    for by, value in found.items():
        for place in set(permutations(by)):
            arrays[len(by)][place] = value
    return [a.transpose(*range(order, a.ndim), *range(order)) for order, a in enumerate(arrays)]


@cache
class _Plan:
    """A sum of `parts` in stages: what no free param changes, its totals, and what they lead to."""

    def __init__(self, parts: tuple[Term, ...], free: tuple[str, ...], order: int) -> None:
        def settled(term: Term) -> bool:
            return term.inputs.isdisjoint(free) and term.op != "number"

        self.wanted = derivatives(added(parts), free, order)
        self.size = added(make("abs", part) for part in parts)
        outputs = [*self.wanted.values(), self.size]
        totals = [t for t in ordered(outputs, settled) if t.op == "total" and not settled(t)]
        self.totals = Program(totals, lambda t: settled(t) or not (t.varies or t.op == "total"))
        self.shared = Program([t for t in self.totals.needs if not t.varies], settled)
        self.rest = Program(outputs, lambda t: settled(t) or t.op == "total")
        needs = [*self.totals.needs, *self.shared.needs, *self.rest.needs]
        self.settled = list(dict.fromkeys(filter(settled, needs)))


class Summed:
    """The objective that is a sum of `parts`, which may hold totals over a sample."""

    def __init__(self, parts: Sequence[Term], space: Space, sample: Sample | None = None) -> None:
        self.parts, self.space, self.sample = tuple(parts), space, sample
        self.settled: Values = {named(name): np.float64(value) for name, value in space.known}
        if sample is not None:
            self.settled[X] = np.asfortranarray(sample.x) if _short(sample.x) else sample.x

    def __call__(self, theta: ndarray, rows: ndarray, order: int) -> Point:
        point = self.evaluate(theta, rows, order, careful=False)
        if order == 0 and (again := np.flatnonzero(np.isnan(point.value))).size:
            point.value[again], point.noise[again] = self.evaluate(theta[again], rows[again], 0)[:2]
        return point

    def evaluate(self, theta: ndarray, rows: ndarray, order: int, careful: bool = True) -> Point:
        plan = _Plan(self.parts, self.space.free, order)
        if missing := [term for term in plan.settled if term not in self.settled]:
            self.settle(missing)
        values = {named(name): theta[:, at, None] for at, name in enumerate(self.space.free)}
        values |= {t: take(self.settled[t], rows) for t in plan.settled if not t.varies}
        if self.sample is not None and plan.totals.outputs:
            values |= plan.shared(values, careful=careful)
            pieces = []
            for chunk in self.sample.chunks(len(rows)):
                given = {
                    t: take(self.settled[t], rows[chunk]) if t.varies else take(values[t], chunk)
                    for t in plan.totals.needs
                }
                pieces.append(plan.totals(given, take(self.sample.weights, rows[chunk]), careful))
            values |= {t: np.concatenate([piece[t] for piece in pieces]) for t in pieces[0]}
        found = plan.rest(values, careful=careful)
        by_order = {by: np.ravel(found[term]) for by, term in plan.wanted.items()}
        value, *slopes = tensors(by_order, [len(rows)], theta.shape[1])
        return Point(value, np.ravel(found[plan.size]) * np.full(len(rows), ROUNDING), *slopes)

    def settle(self, terms: list[Term]) -> None:
        program = Program(terms, lambda term: term in self.settled or is_count(term))
        if self.sample is not None:
            self.settled |= dict.fromkeys(
                filter(is_count, program.needs), self.sample.counts[:, None]
            )
        self.settled |= program(self.settled, self.sample.weights if self.sample else None)
