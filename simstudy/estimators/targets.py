"""This module reads a target, such as `sd / mean`, as a function of the estimated params."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Cell, target_names
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.formula import CONSTANTS, Formula, Name, Operation, Subscript
from simstudy.formula.interpreter import interpret
from simstudy.formula.ranges import EVERYTHING, NON_NEGATIVE, Range
from simstudy.formula.syntax import conjuncts, unparse
from simstudy.formula.terms import Term, number, param
from simstudy.formula.translation import translate
from simstudy.likelihood.common_nodes import Typical, has_common_nodes, population_value
from simstudy.likelihood.densities import Density, density_of
from simstudy.likelihood.expectations import panels_of
from simstudy.likelihood.functions import NumericalFunction, ParamFunction, SymbolicFunction
from simstudy.likelihood.hypotheses import Hypothesis
from simstudy.likelihood.space import Space, space_of

OF_THE_POPULATION = ("mean", "variance", "sd", "median")
TYPICAL_TAIL = 0.01  # the probability beyond each of two values that are typical of a distribution


def as_formula(target: str) -> Formula | None:
    """Return a target as a formula, or None if it is a name or an entry such as `coefs[0]`."""
    try:
        formula = Formula(target)
    except Invalid:
        return None
    tree = formula.tree
    is_name = isinstance(tree.args[0] if isinstance(tree, Subscript) else tree, Name)
    return None if is_name else formula


@dataclass(frozen=True)
class TargetReader:
    """This reads the targets of an estimator of the params, and knows all that they may name.

    `columns` are the estimator's names for the free params of `space`. `cell` has the model that it
    fits, and `definitions` the config's `truth` as it was written.
    """

    cell: Cell
    columns: tuple[str, ...]
    space: Space
    definitions: Mapping[str, Any] = field(default_factory=dict)

    def functions(self, target: str) -> dict[str, ParamFunction]:
        """Return a function of the params for each entry of the target, by name.

        Raises `Invalid`.
        """
        if target in self.columns:
            return {target: SymbolicFunction(self.space, self._term_of(target))}
        if target in self._other_truths:
            found, shape = self._read(f"`{target}`", target)
        else:
            found, shape = self._read(self._checked(target), target)
        named = dict(zip(target_names(target, shape), found, strict=True))
        if not any(each.used for each in found):
            raise self._not_a_function(target)
        return {name: each for name, each in named.items() if each.used}

    def hypothesis(self, equations: tuple[Formula, ...]) -> Hypothesis:
        """Return the hypothesis that all the equations hold.

        Raises `Invalid`. An equation between vectors is one for each entry.
        """
        functions: list[ParamFunction] = []
        values: list[float] = []
        for node in (each for formula in equations for each in conjuncts(formula.tree)):
            if not isinstance(node, Operation) or node.operator != "==":
                raise Invalid(
                    f"the hypothesis {shown(unparse(node))} must be an equation, such as a == b; "
                    "a one-sided test has `alternative: less` or `greater`"
                )
            Formula(unparse(node)).check(self._names)
            difference, shape = self._read(unparse(Operation("-", node.args)), unparse(node))
            left, right = (self._read(unparse(side), unparse(node))[0] for side in node.args)
            if not all(each.used for each in difference):
                raise Invalid(f"{shown(unparse(node))} says nothing of {listed(self.columns, 8)}")
            if len(left) == len(difference) and not any(each.used for each in right):
                functions += left
                values += np.resize([_constant(each) for each in right], len(left)).tolist()
            else:
                functions += difference
                values += [0.0] * math.prod(shape)
        return Hypothesis(tuple(functions), tuple(values))

    def names_only(self, target: str, params: Collection[str]) -> bool:
        """Return whether a target is a formula in nothing but these params and constants."""
        formula = as_formula(target)
        if formula is None or formula.names & {*self._formulas, *self._other_truths}:
            return False
        return set(self.columns) <= set(params)

    def _checked(self, target: str) -> str:
        try:
            return Formula(target).check(self._names).text
        except Invalid:
            if as_formula(target):
                raise
            choices = [*self.columns, *self._formulas, *self._other_truths]
            problem = unknown("target of this estimator", target, dict.fromkeys(choices))
            raise Invalid(problem) from None

    def _not_a_function(self, target: str) -> Invalid:
        """Return the error for a target that does not change with the estimated params."""
        if target in self.cell.own_params:
            return Invalid(
                f"{target} is a param of your own, which this estimator does not estimate; write "
                f"the target as a formula in {listed(self.columns, 8)}"
            )
        return Invalid(
            f"{target} is not a function of {listed(self.columns, 8)}, which this estimator "
            f"estimates; to judge one of them against it, write "
            f'target: {{"{self.columns[0]}": {target}}}'
        )

    def _term_of(self, column: str) -> Term:
        return param(self.space.free[self.columns.index(column)])

    @cached_property
    def _leaves(self) -> dict[str, ndarray]:
        """Return the terms for each param and constant.

        An unestimated param has a term of its own.
        """
        cell, known, leaves = self.cell, dict(self.space.known), {}
        for name, value in cell.variables.items():
            if isinstance(value, bool) or not isinstance(value, int | float | ndarray):
                continue
            if name in cell.own_params and name in cell.truths:  # the model's target is meant
                continue
            is_constant = name not in cell.model.params or np.asarray(value).dtype.kind == "i"
            terms = []
            for entry, own in zip(
                target_names(name, np.shape(value)), np.ravel(value), strict=True
            ):
                if entry in self.columns:
                    terms.append(self._term_of(entry))
                elif entry in known or is_constant:
                    terms.append(number(known.get(entry, own)))
                else:
                    terms.append(param(f"`{entry}`"))
            leaves[name] = np.array(terms).reshape(np.shape(value))
        return leaves | {c: np.asarray(self._term_of(c)) for c in self.columns if "[" not in c}

    @cached_property
    def _other_truths(self) -> list[str]:
        """Return the model's truths that are not params and have no formula."""
        names = [*(OF_THE_POPULATION if self.cell.population else ()), *self.cell.truths]
        taken = {*self._leaves, *self.cell.model.formulas}
        return [name for name in dict.fromkeys(names) if name.partition("[")[0] not in taken]

    @cached_property
    def _formulas(self) -> dict[str, str]:
        """Return the formula of each truth that has one: the model's own, or else the config's."""
        taken = {*self._leaves, *self._other_truths}
        stated = {name: _text(each) for name, each in self.definitions.items()}
        every = stated | dict(self.cell.model.formulas)
        return {name: text for name, text in every.items() if name not in taken}

    @property
    def _names(self) -> list[str]:
        return [*self._leaves, *self._formulas, *self._other_truths]

    def _read(self, text: str, target: str) -> tuple[list[ParamFunction], tuple[int, ...]]:
        """Return a function for each entry of a formula, and its shape."""
        try:
            terms = self._terms(text)
        except Invalid:  # it has no derivatives, or a fault that evaluating it will report
            return self._numerical(text, target)
        for term in terms.ravel():
            self._require_estimates(term.params, target)
        return [SymbolicFunction(self.space, term) for term in terms.ravel()], terms.shape

    def _terms(self, text: str) -> ndarray:
        names = Formula(text).names & self._formulas.keys()
        return translate(text, self._leaves | {n: self._terms(self._formulas[n]) for n in names})

    def _require_estimates(self, params: frozenset[str], target: str) -> None:
        if lacking := sorted(name.strip("`") for name in params.difference(self.space.free)):
            raise Invalid(
                f"{target} depends on {listed(lacking, 4)}, which this estimator does not "
                f"estimate; it estimates {listed(self.columns, 8)}"
            )

    def _reached(self, text: str) -> set[str]:
        """Return the names that a formula reaches through others' formulas."""
        names = Formula(text).names - (CONSTANTS.keys() - self._leaves.keys())
        through = (self._reached(self._formulas[n]) for n in names & self._formulas.keys())
        return names.union(*through)

    def _numerical(self, text: str, target: str) -> tuple[list[ParamFunction], tuple[int, ...]]:
        """Do as `_read` does, for a formula that can be evaluated but not differentiated."""
        names = self._reached(text)
        if not names <= set(self._names):
            raise self._not_a_function(target)
        of_the_model = names.intersection(self._other_truths)
        names |= self.cell.model.params.keys() if of_the_model else set()
        terms = [term for name in names & self._leaves.keys() for term in self._leaves[name].flat]
        params = frozenset().union(*(term.params for term in terms))
        self._require_estimates(params, target)
        positions = tuple(at for at, name in enumerate(self.space.free) if name in params)
        likelihood = self.cell.model.likelihood
        has_steps = "median" in of_the_model and bool(likelihood and likelihood.discrete)
        ends = self._range_of(text.strip("`"))
        with np.errstate(all="ignore"):
            shape = self._values(text, np.full((1, len(self.columns)), np.nan)).shape[1:]
        entries = (partial(self._entry, text, at) for at in range(math.prod(shape)))
        return [
            NumericalFunction(self.space, e, positions, ends, has_steps) for e in entries
        ], shape

    def _range_of(self, name: str) -> Range:
        """Return two numbers between which a target without a formula lies."""
        if name in ("sd", "variance"):
            return NON_NEGATIVE
        if name not in OF_THE_POPULATION or (density := self._density) is None:
            return EVERYTHING
        low, high = density.support(density.space.point(self.cell.params))[0].tolist()
        return low, high

    @cached_property
    def _density(self) -> Density | None:
        """Return the model's density, if one quadrature rule can serve all its params."""
        model = self.cell.model
        if model.likelihood is None:
            return None
        density = density_of(model.likelihood, space_of(model, self.cell.params))
        return density if has_common_nodes(density) else None

    @cached_property
    def _typical(self) -> Typical:
        """Return where to place the nodes of a quadrature.

        The cell's params decide that, which changes the time that it takes and not the result.
        """
        density = self._density
        assert density
        panels = panels_of(density, tuple(density.space.point(self.cell.params)[0].tolist()))
        return panels.quantile(TYPICAL_TAIL), panels.quantile(1 - TYPICAL_TAIL)

    def _entry(self, text: str, at: int, theta: ndarray) -> ndarray:
        return self._values(text, theta).reshape(len(theta), -1)[:, at]

    def _values(self, text: str, theta: ndarray) -> ndarray:
        """Return a formula's value at each row of params."""
        formula, data = Formula(text), {}
        for name in formula.names.intersection(self._names):
            if name in self._leaves:
                data[name] = self._param_values(name, theta)
            elif name in self._formulas:
                data[name] = self._values(self._formulas[name], theta)
            else:
                data[name] = self._truth_values(name, theta)
        found = formula.batch({}, data)
        return np.broadcast_to(found, (len(theta), *found.shape[1:]))

    def _param_values(self, name: str, theta: ndarray) -> ndarray:
        leaves = {param(each): theta[:, at] for at, each in enumerate(self.space.free)}
        entries = interpret(self._leaves[name].ravel(), leaves)
        stacked = np.column_stack([np.broadcast_to(each, len(theta)) for each in entries])
        return stacked.reshape(len(theta), *self._leaves[name].shape)

    def _truth_values(self, name: str, theta: ndarray) -> ndarray:
        """Return a truth of the model at each row of params.

        Quadrature finds them all at once. Where that fails, the model computes each in turn.
        """
        found, model = np.full(len(theta), np.nan), self.cell.model
        rows = np.flatnonzero(np.isfinite(theta).all(1))
        if not rows.size:
            return found
        values = {n: self._param_values(n, theta) for n in model.params if n in self._leaves}
        if name in OF_THE_POPULATION and (density := self._density):
            columns: dict[str, ndarray] = {}
            for own, array in values.items():
                entries = array.reshape(len(theta), -1).T
                columns |= zip(target_names(own, array.shape[1:]), entries, strict=True)
            points = np.column_stack([columns[entry] for entry in density.space.free])
            found = population_value(density, self._typical, name, points)
        rows = rows[np.isnan(found[rows])]
        _, first, inverse = np.unique(theta[rows], axis=0, return_index=True, return_inverse=True)
        each = [self._truth(name, {k: v[row] for k, v in values.items()}) for row in rows[first]]
        found[rows] = np.array(each)[inverse.ravel()]
        return found

    def _truth(self, name: str, values: Mapping[str, ndarray]) -> float:
        """Return a truth of the model at other `values` of its params, or else NaN."""
        model, params = self.cell.model, dict(self.cell.params)
        for each, value in values.items():
            params[each] = value if value.ndim else type(params[each])(value)
        try:
            if name not in OF_THE_POPULATION or not model.population:
                return Cell(model, params, self.cell.n).truths.get(name, math.nan)
            population = model.population(params)
        except (Invalid, ArithmeticError, ValueError):  # these params give no distribution
            return math.nan
        assert population
        return population.sd**2 if name == "variance" else getattr(population, name)


def _text(written_value: Any) -> str:
    if isinstance(written_value, list | tuple | ndarray):
        return f"[{', '.join(map(_text, written_value))}]"
    return str(written_value)


def _constant(function: ParamFunction) -> float:
    if isinstance(function, SymbolicFunction):
        return float(interpret([function.term], {})[0])
    return float(function(np.zeros((1, len(function.space.free))))[0])
