"""The catalogue. Each file here holds one `MODEL`; those that start with `_` serve several."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from simstudy.errors import Invalid, shown, unknown
from simstudy.model import Model
from simstudy.params import Scope

ALIASES = {"gaussian": "normal", "gauss": "normal", "coin": "bernoulli", "t": "student_t"}


@cache
def names() -> list[str]:
    return sorted(each.name for each in iter_modules(__path__) if not each.name.startswith("_"))


def find(name: str) -> Model:
    """The built-in model of that name, however it is capitalised. Raises `Invalid`."""
    key = name.strip().lower().replace("-", "_").replace(" ", "_")
    key = ALIASES.get(key, key)
    if key not in names():
        raise Invalid(unknown("model", name, names()))
    return _built_in(key)


@cache
def _built_in(key: str) -> Model:
    from simstudy.estimators.likelihood import completed

    return completed(import_module(f"{__name__}.{key}").MODEL)


def resolve(written: Any, params: Mapping[str, Any] | None, scope: Scope) -> Model:
    """The model that a config's `model` key stands for, beside the `params` as they were written.

    With None for the params, it has every param that it can have, and an example of each.
    """
    if isinstance(written, Mapping):
        return import_module(f"{__name__}._density").model(written, params, scope)
    if not isinstance(written, str):
        raise Invalid(f"model is {shown(written)}; it must be a name, or a map with a log_density")
    if written.strip().lower().startswith("scipy."):
        return import_module(f"{__name__}._scipy").model(written.strip(), params)
    return find(written)
