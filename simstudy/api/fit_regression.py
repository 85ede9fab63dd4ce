"""This module prepares the columns and the simulation for `fit` of a regression.

A regression says nothing of how its covariates arise, so the simulation resamples the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from numpy import ndarray

from simstudy.api.table_input import complete_rows, with_indicators
from simstudy.config.own_params import names_in
from simstudy.core.table import indicator_name
from simstudy.datafiles import Table, read_table
from simstudy.errors import InputError, unknown
from simstudy.formula import CONSTANTS, Name, unparse
from simstudy.models.regression.tables import FOR_TABLES

RESERVED = ("n", "i")  # statements cannot name a column so


@dataclass(frozen=True)
class RegressionInput:
    """This is an estimator's `entry`, with the complete rows of the `columns` that it names."""

    entry: Mapping[str, Any]
    columns: Mapping[str, ndarray]
    source: Table

    def resampling(self) -> dict[str, Any]:
        """Return the keys of a config whose data sets are these rows, drawn with replacement."""
        lookups = [
            f"{unparse(Name(name))} = column_{at}[drawn_row]"
            for at, name in enumerate(self.columns)
        ]
        return {
            "model": ["drawn_row ~ discrete_uniform(0, n - 1)", *lookups],
            "params": {f"column_{at}": v.tolist() for at, v in enumerate(self.columns.values())},
            "sample_sizes": len(self.source),
        }


def is_regression(model: Any) -> bool:
    """Return whether the `model` of `fit` names a regression, as an entry or by name alone."""
    name = model.get("use") if isinstance(model, Mapping) else model
    return isinstance(name, str) and name in FOR_TABLES


def read_regression(data: Any, model: Any, drop_missing: bool) -> RegressionInput:
    """Read the columns that a regression names.

    Times such as 5+ are censored. Raises `InputError`.
    """
    entry = dict(model) if isinstance(model, Mapping) else {"use": model}
    if not (isinstance(entry.get("response"), str) and entry.get("covariates")):
        raise InputError(
            f"{entry['use']} needs its columns; give the model as "
            f"{{use: {entry['use']}, response: y, covariates: [a, b]}}"
        )
    source = read_table(data, [], others=True)
    if entry["use"] == "cox" and entry["response"] in source.columns:
        source = with_indicators(source, [entry["response"]])
        if (indicator := source.columns.get(indicator_name(entry["response"]))) is not None:
            source = replace(source, columns={**source.columns, "is_event": indicator})
            entry.setdefault("event", "is_event")
    covariates = entry["covariates"]
    texts: list[Any] = [entry["response"], entry.get("event"), entry.get("entry")]
    texts += covariates if isinstance(covariates, list | tuple) else [covariates]
    names = sorted(
        {name for text in texts for name in ([text] if text in source.columns else names_in(text))}
        - CONSTANTS.keys()
    )
    for name in names:
        if name not in source.columns:
            raise InputError(f"{source.source}: {unknown('column', name, source.columns)}")
        if name in RESERVED:
            raise InputError(f"{source.source}: {name} cannot name a column here; rename it")
    source, columns = complete_rows(source, names, drop_missing)
    if "interval" in FOR_TABLES[entry["use"]].options:
        entry.setdefault("interval", "profile")
    return RegressionInput(entry, columns, source)
