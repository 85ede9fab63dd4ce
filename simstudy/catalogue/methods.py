"""This module finds a model's built-in estimators: its own, and those for its kind of data."""

from simstudy.catalogue.assumed import with_assume
from simstudy.core.model import DataKind, Method, Model
from simstudy.estimators.general import FOR_SINGLE_NUMBERS, RESAMPLING
from simstudy.estimators.inference import with_inference
from simstudy.models.regression.tables import FOR_TABLES


def methods_of(model: Model) -> dict[str, Method]:
    """Return every built-in estimator that a config may name for this model, its own first."""
    general = FOR_SINGLE_NUMBERS if model.population else {}
    if model.data_kind is DataKind.TABLE or model.seen_columns:
        general = general | FOR_TABLES
    # The model's own are given twice, so that they come first and also override a general one.
    methods = with_assume(model, {**model.estimators, **general, **RESAMPLING, **model.estimators})
    return with_inference(model, methods)
