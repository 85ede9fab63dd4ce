"""This module finds a model's built-in estimators: its own, and those for its kind of data."""

from collections.abc import Mapping

from simstudy.catalogue.assumed import with_assume
from simstudy.core.model import DataKind, Method, Model
from simstudy.estimators import general
from simstudy.estimators.general import FOR_SINGLE_NUMBERS, RESAMPLING
from simstudy.estimators.inference import with_inference
from simstudy.models.regression import tables

FOR_TABLES = tables.FOR_TABLES | general.FOR_TABLES
"""Every table has the regressions, and whatever the files in `estimators/` offer for tables."""

_latest: tuple[Model | None, Mapping[str, Method]] = None, {}
"""This is the last model that was asked about, with its methods. A grid asks for each cell."""


def methods_of(model: Model) -> Mapping[str, Method]:
    """Return every built-in estimator that a config may name for this model, its own first."""
    global _latest
    known, methods = _latest
    if known is not model:
        methods = _gather_methods(model)
        _latest = model, methods
    return methods


def _gather_methods(model: Model) -> dict[str, Method]:
    shared = FOR_SINGLE_NUMBERS if model.population else {}
    if model.data_kind is DataKind.TABLE or model.seen_columns:
        shared = shared | FOR_TABLES
    # The model's own are given twice, so that they come first and also override a general one.
    methods = with_assume(model, {**model.estimators, **shared, **RESAMPLING, **model.estimators})
    return with_inference(model, methods)
