"""This module makes the JSON Schema of a config, from the declarations that check one."""

from collections.abc import Mapping
from typing import Any

from simstudy import models
from simstudy.catalogue.methods import methods_of
from simstudy.config.claims import CLAIM
from simstudy.config.drawn_params import DRAW
from simstudy.config.figures import FIGURE, FIGURES
from simstudy.config.grids import RANGE
from simstudy.config.keys import CONFIG, ENTRY, SAMPLE_SIZE, SCENARIO
from simstudy.config.tables import TABLE
from simstudy.core.model import Model
from simstudy.core.params import ANY, REQUIRED, Param
from simstudy.models._density import KEYS as DENSITY
from simstudy.models.statements import KEYS as STATEMENTS
from simstudy.user.model import KEYS as FUNCTION

Schema = dict[str, Any]


def _one_or_list(item: Schema) -> Schema:
    """Return the schema of one item or a list of them."""
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _value(param: Param, grid: bool) -> Schema:
    """Return the schema of one declared value, which may be written as a grid if `grid` is true."""
    one = param.domain.schema()
    forms = [one, {"type": "array"}] if grid or param.ndim != 0 else [one]
    if param.ndim == 1 and not grid:
        forms[1]["items"] = one
    if grid:
        forms.append({"$ref": "#/definitions/grid"})
    schema = {"description": param.about, **({"anyOf": forms} if len(forms) > 1 else one)}
    if param.default is not REQUIRED and isinstance(param.default, str | int | float):
        schema["default"] = param.default
    return schema


def _map(declared: Mapping[str, Param], grid: bool = False, **own: Schema) -> Schema:
    """Return the schema of a map. `own` has those of keys whose values another reader checks."""
    properties = {
        name: {"description": param.about, **own[name]} if name in own else _value(param, grid)
        for name, param in declared.items()
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _words(words: Any) -> Schema:
    """Return the schema of any text, with some words for an editor to offer."""
    return {"anyOf": [{"enum": sorted(words)}, {"type": "string"}]}


def _for_model(model: Model, definitions: dict[str, Schema]) -> Schema:
    """Return the schema that applies to one model.

    Estimators go into `definitions`, because many models share them.
    """
    methods = methods_of(model)
    options = {name: each for method in methods.values() for name, each in method.options.items()}
    offered = {name: {"description": each.about} for name, each in options.items()}
    checks = []
    for name, method in methods.items():
        check: Schema = {
            "if": {"properties": {"use": {"const": name}}, "required": ["use"]},
            "then": _map(method.options, grid=True),
        }
        check["then"]["properties"] |= dict.fromkeys(ENTRY, True)  # checked for every entry
        key = name if definitions.setdefault(name, check) == check else f"{model.name}.{name}"
        definitions[key] = check
        checks.append({"$ref": f"#/definitions/{key}"})
    entry = {"properties": {**offered, "use": _words(methods)}, "allOf": checks}
    return {
        "if": {
            "properties": {"model": {"const": model.name}, "scenarios": False},
            "required": ["model"],
        },
        "then": {
            "properties": {
                # The user may add params of their own.
                "params": {**_map(model.params, grid=True), "additionalProperties": True},
                "estimators": _one_or_list(
                    {"anyOf": [_words(methods), {"type": "object", **entry}]}
                ),
            }
        },
    }


def config_schema() -> Schema:
    """Return the schema with which an editor can complete and check a config."""
    statements = {"type": "array"}, _map(STATEMENTS)
    cell: dict[str, Any] = {
        "model": {"anyOf": [_words(models.names()), *statements, _map(DENSITY), _map(FUNCTION)]},
        "sample_sizes": _value(SAMPLE_SIZE, grid=True),
    }
    entry = {**_map(ENTRY), "additionalProperties": True}
    whole = {"value": Param("a list to pass whole", ANY), "formula": Param("a formula", ANY)}
    kinds = _one_or_list({"anyOf": [_value(FIGURE["kind"], grid=False), _map(FIGURE)]})
    definitions = {"grid": _map(RANGE | whole | DRAW)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "simstudy config",
        **_map(
            CONFIG,
            **cell,
            scenarios=_one_or_list(_map(SCENARIO, **cell)),
            estimators=_one_or_list({"anyOf": [{"type": "string"}, entry]}),
            claims=_one_or_list({"anyOf": [{"type": "string"}, _map(CLAIM)]}),
            figures={"anyOf": [kinds, _map(FIGURES, kinds=kinds)]},
            tables=_one_or_list({"anyOf": [{"type": "string"}, _map(TABLE)]}),
        ),
        "allOf": [_for_model(models.find(name), definitions) for name in models.names()],
        "definitions": definitions,
    }
