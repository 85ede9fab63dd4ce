"""This module finds the params that a config adds to its model's.

An example is `rho` in `cov: [[1, rho], [rho, 1]]`. Such a param must be named in a formula. Any
other unknown param is refused as a misspelling, which would otherwise silently leave an optional
param at its default.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from simstudy.core.model import Model
from simstudy.core.params import REAL, Custom, Param, Scope, evaluated
from simstudy.errors import Invalid
from simstudy.formula import FUNCTIONS, Call, Name, parse, walk

# The text of these keys is a name or a caption, and never a formula.
_NOT_FORMULAS = ("name", "use", "label", "of", "assume", "expect", "given", "response")
_HOLD_FORMULAS = ("truth", "estimators", "claims", "skip", "measures")


def _read(value: Any, name: str, scope: Scope) -> Any:
    """Read a param of the user's own, which is a number or an array of any shape."""
    if isinstance(value, Mapping) and list(value) == ["formula"]:
        value = value["formula"]
    value = evaluated(value, name, scope) if isinstance(value, str) else value
    return Param(name, REAL, ndim=np.array(value, object).ndim).read(value, name, scope, {})


OWN = Param("a param of your own", Custom(_read, "a number, a formula or {value: [...]}"))


def names_in(written: Any) -> set[str]:
    """Return the variables of every formula within a written value."""
    return {name for text in _texts(written) for name in _variables(text)}


def _texts(written: Any) -> Iterator[str]:
    """Yield each text within a written value that may be a formula."""
    if isinstance(written, str):
        yield written
    elif isinstance(written, Mapping):
        for key, value in written.items():
            is_bare_target = key == "target" and isinstance(value, str) and value.isidentifier()
            if not (is_bare_target or (key in _NOT_FORMULAS and isinstance(value, str))):
                yield from _texts(value)
    elif isinstance(written, list):
        for each in written:
            yield from _texts(each)


def _variables(text: str) -> set[str]:
    """Return the names in a formula, or on both sides of a statement's `~`."""
    names: set[str] = set()
    for side in text.split("~"):
        with suppress(Invalid):  # it is reported where the formula is read
            names |= {node.name for node in walk(parse(side)) if isinstance(node, Name)}
    return names


def _subjects(claims: Any) -> set[str]:
    """Return the estimators that claims name, as `mean` in `unbiased(mean)`."""
    found = set()
    for text in _texts(claims):
        with suppress(Invalid):
            for node in walk(parse(text)):
                match node:
                    case Call(function, (Name(name),)) if function not in FUNCTIONS:
                        found.add(name)
    return found


def named_outside_params(config: Mapping[str, Any]) -> set[str]:
    """Return the variables of a config's truths, estimators, claims, conditions and measures."""
    written = {key: getattr(config.get(key), "text", config.get(key)) for key in _HOLD_FORMULAS}
    written["estimators"] = [e for e in written["estimators"] or () if isinstance(e, Mapping)]
    written["claims"] = list(written["claims"] or ())
    truths = [s.get("truth") for s in config.get("scenarios") or () if isinstance(s, Mapping)]
    return names_in([*written.values(), *truths]) - _subjects(written["claims"])


def needed_by(names: Collection[str], params: Mapping[str, Any]) -> set[str]:
    """Return the `names` that are params, with all the params that their formulas lead to."""
    found: set[str] = set()
    waiting = set(names) & params.keys()
    while waiting:
        found |= waiting
        waiting = names_in([params[name] for name in waiting]) & params.keys() - found
    return found


def own_names(model: Model, params: Mapping[str, Any], named_elsewhere: set[str]) -> list[str]:
    """Return the params that are not the model's, and that a formula uses.

    A name in the model's `name_hints` is probably meant as one of the model's params. It counts as
    the user's own only if the formula of another param uses it.
    """
    used = needed_by({*model.params, *(named_elsewhere - model.name_hints.keys())}, params)
    return [name for name in params if name in used and name not in model.params and name != "n"]
