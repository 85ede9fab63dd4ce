"""This module decides which params `fit` estimates, and passes the others to the model's `mle`."""

from collections.abc import Mapping
from typing import Any

from simstudy.core.model import Model
from simstudy.core.params import Number, Scope, read_all
from simstudy.errors import InputError, Invalid, listed, shown, unknown


def whole_params(family: Model) -> dict[str, Number]:
    """Return the params that are whole numbers, with their domains."""
    domains = {name: param.domain for name, param in family.params.items()}
    return {name: each for name, each in domains.items() if isinstance(each, Number) and each.whole}


def never_estimated(family: Model) -> list[str]:
    """Return the whole numbers that are no target of the model, such as a binomial's trials."""
    whole = whole_params(family)
    targets = family.truths(family.example) if whole and family.truths else {}
    return [name for name in whole if name not in targets]


def read_known(family: Model, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of the `fixed` params. Raises `InputError` if one is wrong or missing."""
    numbers = [name for name, param in family.params.items() if isinstance(param.domain, Number)]
    if unknown_names := sorted(fixed.keys() - numbers):
        advice = family.name_hints.get(unknown_names[0]) or unknown(
            "param", unknown_names[0], numbers
        )
        raise InputError(f"{shown(unknown_names[0])} cannot be fixed in {family.name}: {advice}")
    if missing := [name for name in never_estimated(family) if name not in fixed]:
        raise InputError(
            f"{missing[0]} is a whole number and is not fitted; give --fixed {missing[0]}=VALUE"
        )
    return read_all({name: family.params[name] for name in fixed}, fixed, Scope())


def stand_ins(family: Model, known: Mapping[str, Any], n: int) -> dict[str, Any]:
    """Return params that the model allows, as stand-ins for the unknown true ones.

    An estimator reads them only for their shapes and for the known whole numbers. Other known
    values are left out, as they might clash with the example's.
    """
    whole = whole_params(family)
    example = {**known, **family.example, **{name: known[name] for name in whole.keys() & known}}
    free = {name: domain for name, domain in whole.items() if name not in known}
    if not (free and family.prepare):
        return example
    largest = {name: int(min(domain.high, 2**53)) for name, domain in free.items()}
    least = {name: int(max(domain.low, -(2**53))) for name, domain in free.items()}
    for values in ({}, largest):
        try:
            family.prepare(example | values, n)
        except Invalid:
            continue
        return example | values
    return example | least


def mle_options(family: Model, known: Mapping[str, Any], free: list[str]) -> dict[str, Any]:
    """Return the options that tell the model's `mle` which params are known.

    An `mle` with the option `unknown` estimates that param, and reads the rest in the cell.
    """
    if "unknown" in family.estimators["mle"].options:
        if len(free) > 1:
            raise InputError(
                f"only one of {listed(free)} can be fitted; give another as --fixed {free[0]}=VALUE"
            )
        return {"unknown": free[0]}
    held = {name: value for name, value in known.items() if name not in never_estimated(family)}
    return {"fixed": held} if held else {}
