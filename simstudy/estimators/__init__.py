"""Estimators that serve many models."""

from simstudy.estimators import moments, robust
from simstudy.model import Cell, Method

FOR_SINGLE_NUMBERS = moments.METHODS | robust.METHODS


def available(cell: Cell) -> dict[str, Method]:
    """Every built-in estimator that a config may name in this cell, the model's own first."""
    general = FOR_SINGLE_NUMBERS if cell.population else {}
    return {**cell.model.estimators, **general, **cell.model.estimators}
