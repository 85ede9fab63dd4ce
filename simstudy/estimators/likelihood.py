"""`mle`, `map` and `cox_snell` for every model that declares a likelihood.

A model's own fit stays in use until an option asks for what only the general fitter can do.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.errors import Invalid
from simstudy.formula import Formula
from simstudy.model import Cell, Estimator, Method, Model, Theory
from simstudy.params import FLAG, FORMULA, REQUIRED, Choice, Custom, Param, Scope, read_all, refuse

# The functions below import the fitter when they are called: most studies never need it.


def _by_name(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not value:
        raise refuse(name, value, "a map by param, such as {scale: 1}")
    return {str(key).replace(" ", ""): each for key, each in value.items()}


def _fixed(value: Any, name: str, scope: Scope) -> dict[str, Any]:
    fixed = {}
    for key, each in _by_name(value, name).items():
        found = Formula(each)(scope.variables).tolist() if isinstance(each, str) else each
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
    """The declared options that are not at their defaults."""
    given = {name: options[name] for name in declared if options.get(name) is not None}
    return [
        k for k, v in given.items() if not isinstance(v, str | bool) or v != declared[k].default
    ]


def own_fit(own: Method | None, cell: Cell, options: Mapping[str, Any]) -> Estimator | None:
    """The model's own estimator, unless an option needs the fitter."""
    if own is None:
        return None
    general = {**MLE, "log_prior": LOG_PRIOR}
    needed = [name for name in chosen(general, options) if name not in own.options]
    if not needed:
        mine = {name: options[name] for name in own.options}
        if own.options.get("fixed", FITTER["fixed"]) is not FITTER["fixed"]:  # it has its own rules
            mine |= read_all({"fixed": own.options["fixed"]}, {"fixed": mine["fixed"]}, Scope())
        return own(cell, **mine)
    for name in chosen({k: v for k, v in own.options.items() if k not in general}, options):
        raise Invalid(f"`{name}` cannot be used with `{needed[0]}`", (name,))
    return None


def fitter_of(cell: Cell, options: Mapping[str, Any], se: str | None) -> Any:
    from simstudy.likelihood import estimation

    wanted = (options.get(name) for name in ("fixed", "constraints", "log_prior"))
    problem = estimation.problem_of(cell.model, cell.params, *wanted)
    if se == "sandwich" and problem.polygonal:
        message = "a sandwich needs second derivatives, and this log-density has a kink instead"
        raise Invalid(message, ("se",))
    guided = not options.get("numerical")
    return estimation.Fitter(cell.model, problem, se, options.get("start"), guided)


def _checked_fitter(cell: Cell, options: Mapping[str, Any], se: str | None) -> Any:
    from simstudy.likelihood import regular

    fitter = fitter_of(cell, options, se)
    if cell.model.identity is not None and not fitter.problem.density.opaque:
        regular.check_normalised(fitter.problem, cell.params)
    return fitter


def mle(own: Method | None, cell: Cell, **options: Any) -> Estimator:
    if estimator := own_fit(own, cell, options):
        return estimator
    from simstudy.likelihood import regular

    fitter = _checked_fitter(cell, options, options["se"])
    theory = partial(regular.theory, cell, fitter.problem)
    return Estimator(fitter.problem.density.space.free, fitter, ("se",), theory)


def posterior_mode(own: Method | None, cell: Cell, **options: Any) -> Estimator:
    if own and options["prior"] is None and options["log_prior"] is None:
        raise Invalid(f"the option 'prior' is missing: {own.options['prior'].about}")
    if own and options["log_prior"] is None:
        for name in chosen({k: v for k, v in FITTER.items() if k not in own.options}, options):
            raise Invalid(f"`{name}` goes with a `log_prior`, not with `prior`", (name,))
    if estimator := own_fit(own, cell, options):
        return estimator
    fitter = _checked_fitter(cell, options, None)
    from simstudy.likelihood import regular

    def theory() -> Theory:
        return Theory(bound=regular.theory(cell, fitter.problem).bound)

    return Estimator(fitter.problem.density.space.free, fitter, (), theory)


def cox_snell(own: Method | None, cell: Cell, **options: Any) -> Estimator:
    if estimator := own_fit(own, cell, options):
        return estimator
    from simstudy.likelihood import estimation, information, regular

    fitter = _checked_fitter(cell, options, None)
    problem = fitter.problem
    smooth = information.has_bias(problem.density, problem.constraints)
    if not smooth or problem.support_slopes[0].any():
        raise Invalid(
            "cox_snell does not apply here: it needs a smooth log-density, a support that no param "
            f"moves, linear constraints and at most {information.MOST_FOR_BIAS} params"
        )
    theory = partial(regular.theory, cell, problem, biased=False)
    return Estimator(problem.density.space.free, estimation.corrected(fitter, cell.n), (), theory)


def _bound(model: Model, params: Any, n: int) -> Mapping[str, float]:
    from simstudy.likelihood import regular

    return regular.bound(model, params, n)


def _score(model: Model, block: Any, params: Any) -> Any:
    from simstudy.likelihood import regular

    return regular.score(model, block, params)


def completed(model: Model) -> Model:
    """The model with all that follows from its likelihood."""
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
        bound=model.bound or partial(_bound, model),
        score=model.score or partial(_score, model),
    )
