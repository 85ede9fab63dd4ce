"""This package has the built-in models, and finds the one that a config names.

Every distribution is a model, and so is every file here, which holds one `MODEL`. A file that has
a distribution's name gives that distribution more estimators, such as those under a conjugate
prior. A file may also have `VARIANTS`, which map an optional param to the model that is used when a
config gives it.

A folder holds a family with its estimators and theory, and names in `MODELS` those of its files
that are models. A file whose name starts with `_` has code that several models share.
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
    """Return the name of the module of each model that has a file here."""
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
    """Return the names of all the built-in models."""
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
    """Return the message for a `name` that is no model's. `key` is its canonical spelling."""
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
    """Return a built-in model, completed with the estimators that its likelihood implies."""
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
    """Return whether a `model` is statements: a list, text with a ~, or {statements: [...]}."""
    if isinstance(written, Mapping):
        return "statements" in written
    return isinstance(written, list | tuple) or (isinstance(written, str) and "~" in written)


def resolve(written: Any, params: Mapping[str, Any] | None, scope: Scope) -> Model:
    """Return the model that a config's `model` key stands for. Raises `Invalid`.

    `params` are the config's, as they were written. They are None for a model that is only fitted,
    which then has every param that a fit can identify, and an example of each.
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
