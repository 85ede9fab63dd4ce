"""The catalogue: a model for each distribution, and one for each file here.

A file holds one `MODEL`, and those that start with `_` serve several. A file with a distribution's
name adds estimators and exact theory to it. Its `VARIANTS` are other models that take its place
when a config gives some optional param. A folder holds a family with its estimators and theory, and
lists as its `MODELS` those of its files that are models.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from simstudy import distributions
from simstudy.core.model import Execution, Model
from simstudy.core.params import Scope
from simstudy.distributions import scipy_stats
from simstudy.errors import Invalid, listed, misspelt, shown, unknown
from simstudy.estimators.likelihood import completed
from simstudy.models import _density, statements
from simstudy.models._of_distribution import model_of, with_likelihood_fits

OTHERS = (
    'A model may also be statements, such as ["x ~ normal(mu, 1)", "y ~ poisson(exp(b * x))"]; '
    "scipy.NAME, for any distribution in scipy.stats; a `log_density` formula; or a Python "
    "function, as file.py:name."
)


@cache
def _modules() -> dict[str, str]:
    """The module of each model that has a file."""
    found: dict[str, str] = {}
    for each in iter_modules(__path__):
        module = f"{__name__}.{each.name}"
        if each.ispkg:
            family = getattr(import_module(module), "MODELS", ())
            found |= {name: f"{module}.{name}" for name in family}
        elif not each.name.startswith("_"):
            found[each.name] = module
    return found


def names() -> list[str]:
    return sorted({*_modules(), *distributions.names()})


def find(name: str, params: Mapping[str, Any] | None = None) -> Model:
    """Return the built-in model of that name, however it is capitalised. Raises `Invalid`.

    `params` are as they were written, and may choose one of the model's `VARIANTS`.
    """
    key = distributions.canonical(name)
    if key not in names():
        raise Invalid(_unknown_model(name, key))
    given = [name for name, value in (params or {}).items() if value is not None]
    return _built_in(key, next((name for name in given if name in _variants(key)), None))


def _unknown_model(name: str, key: str) -> str:
    family, bracket, _ = key.partition("(")
    if bracket and (family := distributions.canonical(family)) in names():
        return f'write `model: {family}` with its values under `params`, or model: ["x ~ {name}"]'
    if key in scipy_stats.FAMILIES:
        return f"unknown model {shown(name)}; SciPy's distribution of that name is scipy.{key}"
    if misspelt(key, names()):
        return unknown("model", key, names())
    related = [each for each in names() if key in each.split("_") or each.startswith(key)]
    listing = f" (such as {listed(related, 4)})" if related else ""
    return f"unknown model {shown(name)}; `simstudy list` shows those built in{listing}. {OTHERS}"


def _variants(key: str) -> Mapping[str, Model]:
    return getattr(import_module(_modules()[key]), "VARIANTS", {}) if key in _modules() else {}


@cache
def _built_in(key: str, variant: str | None) -> Model:
    if variant:
        model = _variants(key)[variant]
    elif key in _modules():
        model = import_module(_modules()[key]).MODEL
    else:
        model = model_of(distributions.find(key))
    return with_likelihood_fits(model) if key in distributions.names() else completed(model)


def _from_scipy(written: str, params: Mapping[str, Any] | None) -> Model:
    family = scipy_stats.find(written, params)
    execution = Execution(identity=family.name.removeprefix("scipy."))
    model = with_likelihood_fits(model_of(family, execution=execution))
    return model if "mle" in model.estimators else replace(model, usual=("mean",))


def are_statements(written: Any) -> bool:
    """Return whether a `model` is written as statements: a list, a text with ~ in it, or the long
    form.
    """
    if isinstance(written, Mapping):
        return "statements" in written
    return isinstance(written, list | tuple) or (isinstance(written, str) and "~" in written)


def resolve(written: Any, params: Mapping[str, Any] | None, scope: Scope) -> Model:
    """Return the model that a config's `model` key stands for, beside its written `params`.

    With None for the params, it has every param that a fit can tell apart, and an example of each.
    """
    if isinstance(written, Model):
        return written
    if are_statements(written):
        return statements.model(written, params)
    if isinstance(written, Mapping):
        return _density.model(written, params, scope)
    if not isinstance(written, str):
        raise Invalid(
            f"model is {shown(written)}; it must be a name, a list of statements or a map with a "
            "log_density"
        )
    if written.strip().lower().startswith("scipy."):
        return _from_scipy(written.strip(), params)
    return find(written, params)
