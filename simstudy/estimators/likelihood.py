"""This module gives `mle`, `map` and `cox_snell` to every model that declares a likelihood.

A model's own fit stays in use until an option asks for what only the general fitter can do.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.model import Cell, Estimator, Method, Model
from simstudy.core.params import (
    FLAG,
    FORMULA,
    REQUIRED,
    Choice,
    Custom,
    Param,
    Scope,
    evaluated,
    read_all,
    refuse,
)
from simstudy.errors import Invalid
from simstudy.estimators import likelihood_fits
from simstudy.formula import Formula
from simstudy.likelihood import theory


def _by_name(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not value:
        raise refuse(name, value, "a map by param, such as {scale: 1}")
    return {str(key).replace(" ", ""): each for key, each in value.items()}


def _fixed(value: Any, name: str, scope: Scope) -> dict[str, Any]:
    fixed = {}
    for key, each in _by_name(value, name).items():
        found = evaluated(each, key, scope) if isinstance(each, str) else each
        ndim = np.array(found, object).ndim
        fixed[key] = Param(key, ndim=ndim).read(found, key, scope, {})
    return fixed


def _start(value: Any, name: str, scope: Scope) -> dict[str, Formula]:
    def text(each: Any) -> Any:
        return f"[{', '.join(str(text(e)) for e in each)}]" if isinstance(each, list) else each

    return {k: FORMULA.read(text(each), k, scope) for k, each in _by_name(value, name).items()}


FITTER = {
    "fixed": Param(
        "params that are known and not estimated, such as {scale: 1}",
        Custom(_fixed, "a map from params to values", {"type": "object"}),
        None,
    ),
    "constraints": Param("equations that the estimates must meet", FORMULA, None, ndim=1),
    "start": Param(
        "where the search begins: for each param a number, or a formula in the sample x",
        Custom(_start, "a map from params to formulas", {"type": "object"}),
        None,
    ),
}
MLE = {
    **FITTER,
    "se": Param(
        "standard errors that trust the model, or that do not",
        Choice(("model", "sandwich")),
        "model",
    ),
    "numerical": Param("maximise numerically, even where a formula is known", FLAG, False),
}
LOG_PRIOR = Param("the log of the prior density, as a formula in the params", FORMULA)


def chosen(declared: Mapping[str, Param], options: Mapping[str, Any]) -> list[str]:
    """Return the names of the declared options that are not at their defaults."""
    given = {name: options[name] for name in declared if options.get(name) is not None}
    return [
        k for k, v in given.items() if not isinstance(v, str | bool) or v != declared[k].default
    ]


def own_fit(own: Method | None, cell: Cell, options: Mapping[str, Any]) -> Estimator | None:
    """Return the model's own estimator, or None if an option needs the general fitter."""
    if own is None:
        return None
    general = {**MLE, "log_prior": LOG_PRIOR}
    needed = [name for name in chosen(general, options) if name not in own.options]
    if not needed:
        mine = {name: options[name] for name in own.options}
        if own.options.get("fixed", FITTER["fixed"]) is not FITTER["fixed"]:  # it has its own rules
            mine |= read_all({"fixed": own.options["fixed"]}, {"fixed": mine["fixed"]}, Scope())
        return own(cell, **mine)
    if clashing := chosen({k: v for k, v in own.options.items() if k not in general}, options):
        raise Invalid(f"`{clashing[0]}` cannot be used with `{needed[0]}`", (clashing[0],))
    return None


def mle(own: Method | None, cell: Cell, **options: Any) -> Estimator:
    return own_fit(own, cell, options) or likelihood_fits.mle(cell, options)


def posterior_mode(own: Method | None, cell: Cell, **options: Any) -> Estimator:
    if own and options["prior"] is None and options["log_prior"] is None:
        raise Invalid(f"the option 'prior' is missing: {own.options['prior'].about}")
    if own and options["log_prior"] is None:
        others = chosen({k: v for k, v in FITTER.items() if k not in own.options}, options)
        if others:
            raise Invalid(f"`{others[0]}` goes with a `log_prior`, not with `prior`", (others[0],))
    return own_fit(own, cell, options) or likelihood_fits.posterior_mode(cell, options)


def cox_snell(own: Method | None, cell: Cell, **options: Any) -> Estimator:
    return own_fit(own, cell, options) or likelihood_fits.cox_snell(cell, options)


def completed(model: Model) -> Model:
    """Return the model with the estimators, bound and score that its likelihood implies."""
    if model.likelihood is None:
        return model

    def method(name: str, about: str, bind: Any, options: Mapping[str, Param]) -> Method:
        own = model.estimators.get(name)
        if own is None:
            return Method(about, partial(bind, None), options)
        merged = {**own.options, **options}
        optional = {k: replace(v, default=None) for k, v in merged.items() if v.default is REQUIRED}
        return Method(own.about, partial(bind, own), merged | optional)

    methods = {
        "mle": method("mle", "maximum likelihood, with Wald intervals", mle, MLE),
        "map": method(
            "map", "the mode of the posterior", posterior_mode, {"log_prior": LOG_PRIOR, **FITTER}
        ),
    }
    if model.likelihood.cox_snell:
        about = "the MLE less its estimated first-order bias"
        methods["cox_snell"] = method("cox_snell", about, cox_snell, FITTER)
    return replace(
        model,
        estimators={"mle": methods["mle"], **model.estimators, **methods},
        bound=model.bound or partial(theory.bound, model),
        score=model.score or partial(theory.score, model),
    )
