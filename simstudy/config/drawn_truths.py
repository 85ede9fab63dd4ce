"""This module finds the truths that differ by replication, because params are drawn.

It also refuses estimators that would take a drawn param as known.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.config.drawn_params import ParamDraws
from simstudy.core.model import Block, Cell, Estimate, Estimator, Params, target_names
from simstudy.core.params import Drawn, is_drawn
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, listed
from simstudy.formula import Formula

TRIAL_ROWS = 8  # several data sets, since a fit may fail on one
SAME_ESTIMATE = 1e-6  # the relative difference within which two fits agree


def truths_when_drawn(cell: Cell, variables: Params) -> dict[str, float]:
    """Return the truth of each of the model's targets, in a cell whose params are drawn.

    A target that is a param, or a formula in params, keeps its truth if those params are fixed.
    Every other truth is taken to vary, and is returned as a `Drawn`.
    """
    assert isinstance(cell.drawn, ParamDraws)
    extremes = [replace(cell, params=params).truths for params in cell.drawn.extremes]
    truths = {}
    for target, truth in cell.truths.items():
        name = target.partition("[")[0]
        if name in cell.model.params and variables.get(name) is not None:
            truths[target] = Drawn(target) if is_drawn(variables[name]) else truth
        elif (
            target in cell.model.formulas
            and not _params_behind(target, cell) & cell.drawn.rules.keys()
        ):
            truths[target] = truth
        elif all(target in each for each in extremes):
            truths[target] = Drawn(f"`{target}`")
    return truths


def _params_behind(name: str, cell: Cell) -> set[str]:
    """Return the params that one of the model's `formulas` depends on, directly or not."""
    if name in cell.model.params or name not in cell.model.formulas:
        return {name}
    names = Formula(cell.model.formulas[name]).names
    return {param for each in names for param in _params_behind(each, cell)}


@dataclass(frozen=True)
class DrawnTruth:
    """A drawn truth is computed in each replication, and stored as if it were an estimate.

    Its `formula` may name `variables` and other `truths`. Where both have a name, it is the
    variable.
    """

    formula: str
    cell: Cell
    variables: Params
    truths: Mapping[str, float]

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        return Estimate(self.evaluated(self.formula, block))

    def evaluated(self, text: str, block: Block) -> ndarray:
        """Return the value of a formula in each replication of the block."""
        formula, varying = Formula(text), dict(block.hidden.get("params", {}))
        for name in formula.names - self.variables.keys():
            if isinstance(truth := self.truths.get(name), Drawn):
                comes_from_model = truth.formula == f"`{name}`"
                varying[name] = (
                    self.of_model(name, block)
                    if comes_from_model
                    else self.evaluated(truth.formula, block)
                )
        return formula.batch({**self.truths, **self.variables}, varying)

    def of_model(self, target: str, block: Block) -> ndarray:
        """Return a truth that the model returned with the data, or that follows from its params."""
        cell = self.cell
        if target in cell.drawn_truths or not isinstance(cell.drawn, ParamDraws):
            return block.hidden["truths"].get(target, np.full(block.rows, np.nan))
        if target in cell.model.formulas:
            formula = Formula(cell.model.formulas[target])
            others = formula.names & cell.model.formulas.keys() - cell.model.params.keys()
            inner = {name: self.of_model(name, block) for name in others}
            return formula.batch(cell.params, {**block.hidden["params"], **inner})
        params = (cell.drawn.prepared(block.hidden["params"], row) for row in range(block.rows))
        cells = (Cell(cell.model, each, cell.n) for each in params)
        return np.array([each.truths.get(target, np.nan) for each in cells])


@np.errstate(all="ignore")
def refuse_known_drawn_params(
    bind: Callable[[Cell], Estimator], estimator: Estimator, cell: Cell
) -> None:
    """Raise `Invalid` for an estimator that takes a drawn param as known.

    An estimator is bound once for a cell, with the prior's median in place of each drawn param, so
    it would use the wrong value. It is recognised by giving other estimates of the same data when
    it is bound at extreme quantiles instead.
    """
    assert isinstance(cell.drawn, ParamDraws)
    block = cell.draw(Stream("trial"), TRIAL_ROWS)

    def estimates(of: Estimator) -> Any:
        return np.asarray(of.fit(block[:], Stream("trial")).value, float)

    for params in cell.drawn.extremes:
        try:
            other = bind(replace(cell, params=params))
        except Invalid:  # such as for params at which rounding would bias it
            continue
        if not np.allclose(
            estimates(estimator), estimates(other), SAME_ESTIMATE, 0, equal_nan=True
        ):
            names = [name for name in cell.drawn.rules if name in cell.model.params]
            unestimated = [
                name
                for name in names
                if target_names(name, np.shape(cell.params[name]))[0] not in estimator.targets
            ]
            raise Invalid(
                f"this estimator is told {listed(unestimated or names)}, which must then be the "
                "same in every replication; a `formula` can use a param that is drawn"
            )
