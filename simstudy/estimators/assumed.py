"""`{use: mle, assume: M}`: the likelihood of the model M, fitted to data that came from another."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy import models
from simstudy.errors import Invalid
from simstudy.estimators.likelihood import MLE, chosen, fitter_of, own_fit
from simstudy.estimators.single_numbers import as_single_numbers
from simstudy.model import Block, Cell, Estimate, Estimator, Method, Model, Theory
from simstudy.params import Custom, Param, Scope, read_all
from simstudy.streams import Stream


def _assumed(written: Any) -> Model:
    model = models.resolve(written, None, Scope())
    if model.likelihood is None or model.layout != "observations":
        raise Invalid(f"{model.name} cannot be assumed: it has no likelihood for single numbers")
    return model


def _read(written: Any, name: str, scope: Scope) -> Any:
    _assumed(written)
    return written


ASSUME = Param(
    "the model to fit in place of the true one; its params are judged against their limits",
    Custom(_read, "the name of a model, or a log_density", {"type": ["string", "object"]}),
)


def _bind(own: Method | None, cell: Cell, assume: Any, **options: Any) -> Estimator:
    model = None if assume is None else _assumed(assume)
    if own and (model is None or (model.name == cell.model.name and model.identity is None)):
        if estimator := own_fit(own, cell, options):
            return estimator
        name = chosen({k: v for k, v in MLE.items() if k not in own.options}, options)[0]
        raise Invalid(f"{cell.model.name}'s own mle has no `{name}`; it needs `assume`", (name,))
    for name in chosen(
        {k: v for k, v in own.options.items() if k not in MLE} if own else {}, options
    ):
        raise Invalid(f"`{name}` cannot be used with `assume`", (name,))
    if model is None or not cell.population:
        raise Invalid("`assume` needs single numbers, and these data are not", ("assume",))
    return _misfit(cell, model, {name: options[name] for name in MLE})


def _misfit(cell: Cell, model: Model, options: Mapping[str, Any]) -> Estimator:
    from simstudy.likelihood import estimation, misfit

    # The example only gives the params their shapes; a start or a fixed value can make a vector.
    params = read_all(model.params, model.example, Scope())
    for name, value in (options["fixed"] or {}).items():
        params |= {name: value} if name in params and model.identity is not None else {}
    pretend = Cell(model, params, cell.n, cell.level)
    fitter = fitter_of(pretend, options, options["se"])
    space = fitter.problem.density.space
    for name in dict(space.known).keys() - {*(options["fixed"] or {})} & set(model.params):
        raise Invalid(f"{name} is a whole number, which must be `fixed`", ("fixed",))
    plain = model.identity is None and not chosen(MLE, options)
    inner = model.estimators["mle"](pretend) if plain else Estimator(space.free, fitter, ("se",))

    def fit(block: Block, rng: Stream) -> Estimate:
        block, failures = as_single_numbers(block, cell.n)
        numbers = np.asarray(block.data, float)
        block = block if numbers is block.data else Block(numbers)
        failures |= estimation.impossible(model, fitter.problem, block)
        found = inner.fit(block, rng)
        return replace(found, failures={**failures, **found.failures})

    if (limit := misfit.closest(cell, fitter.problem)) is None:
        return Estimator(space.free, fit, inner.gives, lambda: Theory(bound=np.nan))
    theory = partial(limit.theory, cell, options["se"] == "sandwich")
    truths = dict(zip(space.free, limit.theta.tolist(), strict=True))
    return Estimator(space.free, fit, inner.gives, theory, truths=truths)


def with_assume(model: Model, methods: Mapping[str, Method]) -> dict[str, Method]:
    """The methods, with `assume` among the options of `mle` if the data may be single numbers."""
    if model.population is None:
        return dict(methods)
    own = methods.get("mle")
    about = own.about if own else "maximum likelihood under an assumed model"
    assume = replace(ASSUME, default=None) if own else ASSUME
    options = {**(own.options if own else {}), **MLE, "assume": assume}
    return {**methods, "mle": Method(about, partial(_bind, own), options)}
