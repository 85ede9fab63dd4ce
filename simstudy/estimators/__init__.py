"""Estimators that serve many models."""

from simstudy.estimators import moments, robust
from simstudy.model import Method, Model

FOR_SINGLE_NUMBERS = moments.METHODS | robust.METHODS


def available(model: Model) -> dict[str, Method]:
    """Every built-in estimator that a config may name for this model, its own first."""
    general = FOR_SINGLE_NUMBERS if model.population else {}
    return {**model.estimators, **general, **model.estimators}
