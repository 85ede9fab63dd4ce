"""Truths that differ by replication, and the check that no fit is told one in their place."""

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

TRIAL_ROWS = 8
SAME_ESTIMATE = 1e-6  # the relative difference within which two fits agree


def truths_when_drawn(cell: Cell, variables: Params) -> dict[str, float]:
    """Return the truth of each of the model's targets, in a cell whose params are drawn.

    One that is a param, or a formula in some, is fixed if they are. Any other is taken to vary.
    """
    assert isinstance(cell.drawn, ParamDraws)
    extremes = [replace(cell, params=params).truths for params in cell.drawn.extremes]
    truths = {}
    for target, truth in cell.truths.items():
        name = target.partition("[")[0]
        if name in cell.model.params and variables.get(name) is not None:
            truths[target] = Drawn(target) if is_drawn(variables[name]) else truth
        elif target in cell.model.formulas and not _reached(target, cell) & cell.drawn.rules.keys():
            truths[target] = truth
        elif all(target in each for each in extremes):
            truths[target] = Drawn(f"`{target}`")
    return truths


def _reached(name: str, cell: Cell) -> set[str]:
    """Return the params that one of the model's `formulas` leads to."""
    if name in cell.model.params or name not in cell.model.formulas:
        return {name}
    names = Formula(cell.model.formulas[name]).names
    return {param for each in names for param in _reached(each, cell)}


@dataclass(frozen=True)
class DrawnTruth:
    """This fit computes a truth in each replication. The engine stores it as it would any estimate.

    Its `formula` may name params, which come first, and other `truths`.
    """

    formula: str
    cell: Cell
    variables: Params
    truths: Mapping[str, float]

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        return Estimate(self.evaluated(self.formula, block))

    def evaluated(self, text: str, block: Block) -> ndarray:
        formula, varying = Formula(text), dict(block.hidden.get("params", {}))
        for name in formula.names - self.variables.keys():
            if isinstance(truth := self.truths.get(name), Drawn):
                is_models = truth.formula == f"`{name}`"
                varying[name] = (
                    self.of_model(name, block)
                    if is_models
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
def check_is_not_told(bind: Callable[[Cell], Estimator], estimator: Estimator, cell: Cell) -> None:
    """Refuse an estimator that takes a drawn param as known, for it would be given a stand-in.

    Such an estimator gives other estimates of the same data when the stand-ins change.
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
