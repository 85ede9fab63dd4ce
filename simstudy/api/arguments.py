"""This module checks the types of the API's arguments, so that a wrong one is an `InputError`.

An argument's name means the same in every function, so each has one rule here. Whether a value of
the right type is in range, or names something that exists, is for the code that uses it to say.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from simstudy.errors import InputError, shown, unknown

Checked = TypeVar("Checked", bound=Callable[..., Any])


class Rule(NamedTuple):
    """A rule tests an argument. Its `words` follow "it must be" in the message."""

    accepts: Callable[[Any], bool]
    words: str


def _is_path(value: Any) -> bool:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    return isinstance(path, str) and path != "" and "\0" not in path


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_flag(value: Any) -> bool:
    return isinstance(value, Integral | np.bool_) and value in (0, 1)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_map(value: Any) -> bool:
    return isinstance(value, Mapping) and all(map(_is_text, value))


def _is_texts(value: Any) -> bool:
    return _is_text(value) or (isinstance(value, list | tuple) and all(map(_is_text, value)))


def _is_columns(value: Any) -> bool:
    return _is_texts(value) or (_is_map(value) and _is_texts(list(value.values())))


def _is_entries(value: Any) -> bool:
    """Return whether a value is like what a config has under `claims` or `figures`."""
    return isinstance(value, str | list | tuple | Mapping)


PATH = Rule(_is_path, "a path")
TEXT = Rule(_is_text, "text")
FLAG = Rule(_is_flag, "True or False")
WHOLE = Rule(_is_whole, "a whole number")
NUMBER = Rule(lambda value: _is_number(value) or _is_text(value), "a number")
MAP = Rule(_is_map, "a dict whose keys are names")
TEXTS = Rule(_is_texts, "text, or a list of texts")
COLUMNS = Rule(_is_columns, "the name of a column, or a list or a dict of such names")

RULES = {
    "config": Rule(
        lambda value: _is_path(value) or isinstance(value, Mapping),
        "the path of a YAML file, or a dict",
    ),
    "results": Rule(
        lambda value: _is_path(value) or hasattr(value, "findings"),
        "Results, or the path of a results folder",
    ),
    "data": Rule(
        lambda value: _is_path(value) or hasattr(value, "__len__"),
        "a path, a DataFrame or an array",
    ),
    "patience": Rule(lambda value: _is_number(value) and value > 0, "a number above 0"),
    "n": Rule(_is_number, "a whole number"),
    "jobs": WHOLE,
    "model": Rule(
        lambda value: _is_entries(value) or callable(value) or hasattr(value, "dist"),
        "a model's name, what a config has under `model`, or a SciPy distribution",
    ),
    "claims": Rule(_is_entries, "a claim, or a list of claims"),
    "kinds": Rule(lambda value: isinstance(value, Iterable), "a kind of figure, or a list of them"),
    **dict.fromkeys(("out", "folder", "file"), PATH),
    **dict.fromkeys(("replications", "seed", "level", "null_value"), NUMBER),
    **dict.fromkeys(("figures", "fresh", "prune", "drop_missing"), FLAG),
    **dict.fromkeys(("progress", "notify"), Rule(callable, "a function")),
    **dict.fromkeys(("params", "fixed", "start", "bounds", "measures", "labels"), MAP),
    **dict.fromkeys(("by", "contrasts", "constraints"), TEXTS),
    **dict.fromkeys(("estimate", "se", "lower", "upper", "p_value", "df"), COLUMNS),
    **dict.fromkeys(("converged", "reason"), COLUMNS),
    **dict.fromkeys(("scheduler", "condition", "formula", "column", "scenario", "name"), TEXT),
    **dict.fromkeys(("estimator", "target", "replication"), TEXT),
}
RULES_BY_FUNCTION = {
    ("replay", "replication"): WHOLE,
    ("estimate", "estimator"): Rule(
        lambda value: _is_text(value) or callable(value), "the name of an estimator"
    ),
    ("summarize", "figures"): Rule(
        lambda value: isinstance(value, bool) or _is_entries(value),
        "True or False, or the figures as a config has them",
    ),
}
"""These rules, by function and argument, are for the few names that mean something else."""


def checked(function: Checked) -> Checked:
    """Wrap a function to raise `InputError` for an unknown, missing or mistyped argument."""
    signature, own_name = inspect.signature(function), function.__name__
    parameters = signature.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if not takes_any and (
            unknown_names := [name for name in keywords if name not in parameters]
        ):
            known = [name for name in parameters if name != "self"]
            raise InputError(f"{own_name}: {unknown('argument', unknown_names[0], known)}")
        try:
            given = signature.bind(*args, **keywords).arguments
        except TypeError as error:
            raise InputError(f"{own_name}: {error}") from None
        for name, value in given.items():
            rule = RULES_BY_FUNCTION.get((own_name, name)) or RULES.get(name)
            # None stands for "not given" where the default is empty too.
            is_left_out = value is None and parameters[name].default in (None, ())
            if rule and not is_left_out and not rule.accepts(value):
                raise InputError(
                    f"{own_name}: {name} is {_described(value)}; it must be {rule.words}"
                )
        return function(*args, **keywords)

    return cast(Checked, call)


def _described(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, str | Real | list | tuple | dict):
        return shown(value)
    return f"of the type {type(value).__name__}"
