"""Estimators that serve many models."""

from dataclasses import replace
from functools import partial
from typing import Any

from simstudy.errors import Invalid
from simstudy.estimators import bootstrap, jackknife, moments, robust
from simstudy.estimators.assumed import with_assume
from simstudy.estimators.inference import with_inference
from simstudy.estimators.regression import tables
from simstudy.model import Cell, DataKind, Estimator, Method, Model


def _of_single_numbers(name: str, method: Method, cell: Cell, **options: Any) -> Estimator:
    if not cell.population:
        raise Invalid(f"{name} needs single numbers, and these data are vectors")
    return method.bind(cell, **options)


FOR_SINGLE_NUMBERS = {
    name: replace(method, bind=partial(_of_single_numbers, name, method))
    for name, method in (moments.METHODS | robust.METHODS).items()
}
FOR_TABLES = tables.METHODS
RESAMPLING = {"bootstrap": bootstrap.METHOD, "jackknife": jackknife.METHOD}


def available(model: Model) -> dict[str, Method]:
    """Every built-in estimator that a config may name for this model, its own first."""
    general = FOR_SINGLE_NUMBERS if model.population else {}
    if model.data_kind is DataKind.TABLE or model.seen_columns:
        general = general | FOR_TABLES
    methods = with_assume(model, {**model.estimators, **general, **RESAMPLING, **model.estimators})
    return with_inference(model, methods)
