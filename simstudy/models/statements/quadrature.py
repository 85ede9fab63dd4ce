"""This module makes a rule for expectations over one row, which gives the Cramér–Rao bound.

The rule is built a column at a time. Each node so far branches into the values of a count, or into
Gauss–Hermite nodes on the normal scores of a continuous column. The order rises until the
information stops changing. Where that would take too many nodes, as it does with many covariates,
those are filled in by a Halton sequence instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.table import indicator_name
from simstudy.formula.equations import AnySign, solved
from simstudy.formula.interpreter import interpret
from simstudy.formula.rewriting import rewritten
from simstudy.formula.syntax import entry_names
from simstudy.formula.terms import Term, column, param
from simstudy.likelihood.densities import Density
from simstudy.likelihood.observations import Observations
from simstudy.models.statements.graph import Conditional, Derived, Graph, Leaves
from simstudy.models.statements.log_densities import distribution_function, plain_log_density
from simstudy.models.statements.program import POSITION, SIZE

ORDERS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
HALTON_SIZES = (2**11, 2**13, 2**15)
EXTRA_ORDER = 20  # for a column that has params and is not normal, since its scores have logarithms
SETTLED = 1e-6  # the relative change in the bound at which no finer rule is tried
ACCEPTED = 2e-3  # the relative change beyond which there is no bound
MOST_NODES, MOST_ENTRIES = 2**17, 2**23  # the latter of all the derivatives at all the nodes
NEGLIGIBLE = 1e-15  # the weight of a node
LOST_MASS = 1e-10  # of the values of a count that are left out
LEVEL, POINT = column("`level`"), column("`point`")

NO_RULE = Observations.of(np.empty((1, 0)))
TOTAL_TOLERANCE = 1e-6  # of the total weight of a rule
BEFORE_PRUNING = 32  # how many times the most nodes may exist before negligible ones are dropped


class NoRuleError(Exception):
    """The rule would have too many nodes, or some distribution has none."""


@np.errstate(all="ignore")
def rule_for(density: Density, graph: Graph, theta: ndarray) -> Observations:
    """Return the rule at one row of params. It has no nodes if the information did not settle."""
    if graph.program.given is not None:  # the distribution of the covariates is not known
        return NO_RULE
    values = {name: float(np.ravel(v)[0]) for name, v in density.model_params(theta).items()}
    most = min(MOST_NODES, MOST_ENTRIES // theta.shape[1] ** density.order)
    for plans in ([(order, 0) for order in ORDERS], [(2, size) for size in HALTON_SIZES]):
        rule, previous, change = NO_RULE, np.full(theta.shape[1], np.nan), np.nan
        for order, points in plans:
            try:
                rule = _RuleBuilder(density, graph, values, order, points, most).build()
            except NoRuleError:
                break
            variances = _variances(density, rule, theta)
            previous, change = variances, np.abs(variances / previous - 1).max()
            if change < SETTLED:
                break
        if change < ACCEPTED:
            return rule
    return NO_RULE


def _variances(density: Density, rule: Observations, theta: ndarray) -> ndarray:
    """Return the diagonal of the inverse information."""
    assert rule.weights is not None
    scores = density.pointwise(rule, theta, 1)[1][0]
    scores = np.where(np.isfinite(scores), scores, 0.0)
    information = scores.T @ (rule.weights[0, :, None] * scores)
    units = information.diagonal() ** -0.5
    if not np.isfinite(units).all():
        return np.full(len(units), np.nan)
    return np.linalg.pinv(information * units * units[:, None]).diagonal() * units * units


@dataclass
class _RuleBuilder:
    """This builds one rule of a given `order`.

    With `points`, the columns without params come from that many points of a Halton sequence.
    """

    density: Density
    graph: Graph
    values: dict[str, float]
    order: int
    points: int
    most: int

    def build(self) -> Observations:
        """Return the nodes and their weights. Raises `NoRuleError`."""
        program, size = self.graph.program, self.points or 1
        self.params: Leaves = {param(name): np.float64(v) for name, v in self.values.items()}
        self.ranges = self.graph.ranges(self.density.space.ranges)
        self.bases = _primes()
        self.weights = np.full(size, 1 / size)
        self.columns: Leaves = {column(POSITION): np.zeros(size), POINT: np.arange(size)}
        if POSITION in program.mentioned:
            n = round(self.values[SIZE])
            self.add_values(
                column(POSITION), np.arange(float(n)), np.full(n, 1 / n), bool(self.points)
            )
        formulas = [node for draw in program.informative for node in draw.nodes]
        needed = program.names_in(formulas, True) | {draw.name for draw in program.informative}
        for draw in reversed(program.draws):
            if {draw.name, indicator_name(draw.name)} & needed:
                needed |= program.names_in(draw.nodes, True) | {draw.name}
        for step in self.graph.steps:
            if isinstance(step, Conditional) and step.draw.name in needed:
                self.add_draw(step)
            elif isinstance(step, Derived) and step.definition.name in needed:
                found = step.computed(self.leaves, self.arrays() if step.term is None else {})
                self.columns[step.value] = np.broadcast_to(found, self.weights.shape)
        names = [name for name, _ in self.density.likelihood.columns]
        columns = {name: self.columns[column(name)][None] for name in names}
        return Observations(columns, self.weights[None] / self.weights.sum())

    @property
    def leaves(self) -> Leaves:
        return self.params | self.columns

    def arrays(self) -> dict[str, ndarray]:
        """Return the params that are vectors or matrices."""
        return {
            name: np.reshape([self.values[each] for each in entry_names(name, shape)], shape)
            for name, shape in self.density.space.shapes
            if shape
        }

    def evaluate(self, terms: list[Term], extra: Leaves | None = None) -> list[Any]:
        """Return each term's value: a number, nodes × 1, or nodes × the branches of `extra`."""
        columns = {leaf: values[:, None] for leaf, values in self.columns.items()}
        return interpret(terms, self.params | columns | (extra or {}))

    def add_draw(self, conditional: Conditional) -> None:
        """Branch each node into the values of one more column, and censor them."""
        is_halton = bool(self.points) and conditional not in self.graph.informative
        likelihood, terms = conditional.distribution.likelihood, conditional.terms
        values = dict(zip(terms, self.evaluate(terms), strict=True))
        if likelihood.discrete:
            self.add_values(conditional.value, *self.counts(conditional, values), is_halton)
        else:
            self.branch(conditional.value, *self.continuous(conditional, values, is_halton))
        if conditional.draw.is_censored:
            x, (lower, upper) = self.columns[conditional.value], conditional.censoring
            lower, upper = interpret([lower, upper], self.leaves)
            self.columns[conditional.indicator] = ((x > lower) & (x < upper)).astype(float)
            self.columns[conditional.value] = np.clip(x, lower, upper)

    def add_values(self, leaf: Term, x: ndarray, chances: ndarray, is_halton: bool) -> None:
        """Branch into every value `x`, or choose one for each node."""
        if not is_halton:
            return self.branch(leaf, x, chances)
        levels, cumulative = self.halton_levels(), np.cumsum(chances, -1)
        if cumulative.ndim == 1:
            chosen = np.searchsorted(cumulative[:-1], levels)
        else:
            chosen = (levels > cumulative[:, :-1]).sum(1, keepdims=True)
        every = np.broadcast_to(x, (len(levels), cumulative.shape[-1]))
        return self.branch(leaf, np.take_along_axis(every, chosen, 1), np.ones(1))

    def branch(self, leaf: Term, x: ndarray, chances: ndarray) -> None:
        """Replace each node by one for each entry along the last axis of `x`."""
        if len(self.weights) * chances.shape[-1] > BEFORE_PRUNING * self.most:
            raise NoRuleError
        weights = self.weights[:, None] * chances
        parents, children = np.nonzero(weights > NEGLIGIBLE)
        if len(parents) > self.most or not abs(weights.sum() - 1) < TOTAL_TOLERANCE:
            raise NoRuleError
        self.columns = {each: values[parents] for each, values in self.columns.items()}
        self.columns[leaf] = np.broadcast_to(x, weights.shape)[parents, children]
        self.weights = weights[parents, children]

    def halton_levels(self) -> ndarray:
        """Return the next Halton coordinate of each node's point, nodes × 1.

        Each is replaced by its rank, so that the levels are evenly spread.
        """
        base, left, levels = next(self.bases), np.arange(self.points + 1), 0.0
        digits = np.random.default_rng(base).permutation(base)
        for place in range(1, int(np.log(self.points) / np.log(base)) + 2):
            left, digit = np.divmod(left, base)
            levels = levels + digits[digit] / base**place
        ranks = np.argsort(np.argsort(np.asarray(levels)[1:]))
        return ((ranks + 0.5) / self.points)[self.columns[POINT], None]

    def counts(self, conditional: Conditional, values: Leaves) -> tuple[ndarray, ndarray]:
        """Return the values of a discrete column and their chances, each nodes × values."""
        if conditional.distribution.likelihood.black_box:
            raise NoRuleError
        term = plain_log_density(conditional, self.ranges)
        least, most = (values[end] for end in conditional.support)
        width = int(min(np.max(most - least) + 1, 16))
        while True:
            x = np.atleast_2d(least + np.arange(float(width)))
            if len(self.weights) * width > BEFORE_PRUNING * self.most or not np.isfinite(x).all():
                raise NoRuleError
            (logs,) = self.evaluate([term], {conditional.value: np.minimum(x, most)})
            chances = np.where(x <= most, np.exp(logs), 0.0)
            if self.weights @ np.broadcast_to(1 - chances.sum(1), self.weights.shape) < LOST_MASS:
                break
            width *= 2
        lower, upper = (values[end] for end in conditional.truncation)
        chances = chances * ((x >= lower) & (x <= upper))
        totals = chances.sum(1, keepdims=True)
        return x, chances / np.where(totals > 0, totals, 1)

    def continuous(
        self, conditional: Conditional, values: Leaves, is_halton: bool
    ) -> tuple[ndarray, ndarray]:
        """Return the values of a continuous column and their weights.

        Each censored tail is one node.
        """
        call, arguments = conditional.draw.call, conditional.argument_values(values)

        def level_of(end: Term) -> ndarray:
            return np.atleast_2d(call.cdf(np.asarray(values[end]), arguments))

        first, last = map(level_of, conditional.truncation)
        if is_halton:
            levels = first + (last - first) * self.halton_levels()
            return self.quantiles(conditional, levels, arguments), np.ones(1)
        low, high = (np.clip(level_of(end), first, last) for end in conditional.censoring)
        scores, weights = np.polynomial.hermite_e.hermegauss(self.order_for(conditional))
        levels = np.clip(low + (high - low) * scipy.special.ndtr(scores), 1e-300, 1 - 2**-53)
        x = self.quantiles(conditional, levels, arguments)
        weights = (high - low) * weights / weights.sum()
        if conditional.draw.is_censored:
            ends = np.full((max(len(x), len(weights)), 1), np.inf)
            x = np.hstack([-ends, np.broadcast_to(x, (len(ends), len(scores))), ends])
            weights = np.hstack(
                [
                    np.broadcast_to(w, (len(ends), w.shape[1]))
                    for w in (low - first, weights, last - high)
                ]
            )
        return x, weights / (last - first)

    def order_for(self, conditional: Conditional) -> int:
        """Return the number of nodes for a column.

        The scores of a plain normal are polynomials, which a low order integrates exactly.
        """
        if conditional not in self.graph.informative:
            return self.order
        has_limits = conditional.draw.is_censored or conditional.draw.truncation.nodes
        is_normal = conditional.distribution.population(conditional.distribution.example).normal
        return self.order + (2 if is_normal and not has_limits else EXTRA_ORDER)

    def quantiles(self, conditional: Conditional, levels: ndarray, arguments: Any) -> ndarray:
        """Return quantiles by inverting the distribution function's formula, or by bisection."""
        if conditional.distribution.distribution_function:
            term = rewritten(distribution_function(conditional, conditional.value), self.ranges)
            if inverse := solved(term, LEVEL, conditional.value, AnySign(self.ranges.known)):
                return self.evaluate([inverse], {LEVEL: levels})[0]
        if np.broadcast(levels, *arguments.values()).size > self.most // 4:
            raise NoRuleError
        return conditional.draw.call.quantile(levels, arguments)


def _primes() -> Iterator[int]:
    return (p for p in count(2) if all(p % d for d in range(2, int(p**0.5) + 1)))
