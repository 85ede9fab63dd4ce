"""This module lets Python code give a SciPy distribution in place of a model's name."""

import sys
from collections.abc import Mapping
from typing import Any

from simstudy.errors import InputError


def model_name(model: Any) -> Any:
    """Return `scipy.NAME` for one of SciPy's distributions, frozen or not.

    Anything else is unchanged.
    """
    stats = sys.modules.get("scipy.stats")  # nobody has such an object before importing it
    family = getattr(model, "dist", model)
    if stats is None or not isinstance(family, (stats.rv_continuous, stats.rv_discrete)):
        return model
    name = getattr(family, "name", "")
    if type(getattr(stats, name, None)) is not type(family):
        raise InputError(
            f"the model is a {type(family).__name__}, which is none of SciPy's named "
            "distributions; give a function that draws from it, or a `log_density`"
        )
    return f"scipy.{name}"


def with_named_model(keys: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a config's or a scenario's keys, with a SciPy distribution as a name and params.

    The `params` beside a frozen distribution override those that it was frozen with.
    """
    model: Any = keys.get("model")
    if (name := model_name(model)) is model:
        return keys
    frozen: dict[str, Any] = {}
    if hasattr(model, "dist"):
        order = [*(model.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        frozen = dict(zip(order, model.args, strict=False)) | model.kwds
        frozen = {"n_" if key == "n" else key: value for key, value in frozen.items()}
    given = keys.get("params") or {}
    if not isinstance(given, Mapping):
        return {**keys, "model": name}
    scenarios = keys.get("scenarios")
    if not (scenarios and isinstance(scenarios, list | tuple)):
        return {**keys, "model": name, "params": {**frozen, **given}}
    # A scenario with a model of its own inherits `params`, but must not inherit these.
    frozen = {key: value for key, value in frozen.items() if key not in given}
    return {**keys, "model": name, "scenarios": [_inheriting(each, frozen) for each in scenarios]}


def _inheriting(scenario: Any, frozen: Mapping[str, Any]) -> Any:
    """Return a scenario with the `frozen` params under its own, unless it has its own model."""
    if not isinstance(scenario, Mapping) or scenario.get("model") is not None:
        return scenario
    own = scenario.get("params") or {}
    return {**scenario, "params": {**frozen, **own}} if isinstance(own, Mapping) else scenario
