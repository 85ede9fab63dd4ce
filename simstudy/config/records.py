"""This module makes the record of each cell for the store's index."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.config.binding import BoundEntry
from simstudy.config.comparisons import set_comparisons
from simstudy.config.scenarios import Setting
from simstudy.config.series import natural_scales
from simstudy.errors import as_text
from simstudy.provenance.identity import digest
from simstudy.store.index import CellRecord

LONGEST_TEXT = 200  # characters that describe a Python object, which could print at any length


def cell_records(
    settings: list[Setting], bound: list[list[BoundEntry]], keys: Mapping[str, Any]
) -> list[CellRecord]:
    """Return the record of each setting's cell, with its series.

    A cell's key seeds its data. It depends on the seed, the model, the params and n alone, so
    adding cells or estimators to a study leaves the data of the others as they were.
    """
    params = [as_json(each.given) for each in settings]
    names = dict.fromkeys(name for each in params for name in each)
    varying = [name for name in names if any(p.get(name) != params[0].get(name) for p in params)]
    scales: dict[str, dict[str, float]] = {}
    records = []
    for setting, fits, given in zip(settings, bound, params, strict=True):
        cell, series = setting.cell, [each for fit in fits for each in fit.series]
        if setting.scenario not in scales:
            scales[setting.scenario] = natural_scales(setting)
        set_comparisons(series, scales[setting.scenario], keys)
        # The user's model is named after its file too, which must not decide the data.
        own = (
            each.identity for each in cell.model.execution.user_code if each.text == cell.model.name
        )
        model = (next(own, cell.model.name), cell.model.execution.identity)
        set_params = sorted((k, v) for k, v in setting.given.items() if v is not None)
        records.append(
            CellRecord(
                key=f"n{cell.n}-{digest(keys.get('seed'), model, set_params, cell.n)}",
                scenario=setting.scenario,
                n=cell.n,
                replications=keys.get("replications", 2),
                series=series,
                model=cell.model.name,
                model_about=cell.model.about,
                params={name: value for name, value in given.items() if value is not None},
                varying={
                    name: _column_value(given.get(name), setting.written.get(name))
                    for name in varying
                },
            )
        )
    return records


def _column_value(value: Any, written: Any) -> Any:
    """Return a param's value as its column in the summary has it."""
    if value is None or isinstance(value, int | float):
        return value
    return as_text(value if written is None else written)


def as_json(value: Any) -> Any:
    """Return plain values as they are, and anything else as text."""
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "text", None) or as_text(value)[:LONGEST_TEXT]
