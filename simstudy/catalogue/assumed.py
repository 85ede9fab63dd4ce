"""This module fits an assumed model to data from another one, as in `{use: mle, assume: M}`.

The estimates are judged against the pseudo-true params: those to which the misspecified MLE
converges.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy import models
from simstudy.catalogue.assumed_statements import under_statements
from simstudy.core.model import Block, Cell, DataKind, Estimate, Estimator, Method, Model, Theory
from simstudy.core.params import Custom, Param, Scope, read_all
from simstudy.core.streams import Stream
from simstudy.errors import Invalid
from simstudy.estimators.likelihood import MLE, chosen, own_fit
from simstudy.estimators.likelihood_fits import LikelihoodFit, fitter_of, standard_errors_of
from simstudy.estimators.single_numbers import as_single_numbers
from simstudy.likelihood.audit import AuditedFitter
from simstudy.likelihood.pseudo_true import pseudo_truth


def _assumed(written: Any) -> Model:
    """Return the model that `assume` names. It must have a likelihood for single numbers."""
    model = models.resolve(written, None, Scope())
    if model.likelihood is None or model.data_kind is not DataKind.OBSERVATIONS:
        raise Invalid(f"{model.name} cannot be assumed: it has no likelihood for single numbers")
    return model


def _read(written: Any, name: str, scope: Scope) -> Any:
    if not models.are_statements(written):  # those are read beside the cell's columns
        _assumed(written)
    return written


class _Assumption(Param):
    """For `assume`, a list of statements is one model, whereas a list of names is a grid."""

    def dimensions(self, beside: Mapping[str, Any]) -> int:
        written = beside.get("assume")
        return int(isinstance(written, list) and _has_statement(written))

    def read(self, value: Any, name: str, scope: Scope, beside: Mapping[str, Any]) -> Any:
        return self.domain.read(value, name, scope)


def _has_statement(written: list[Any]) -> bool:
    return any(_has_statement(e) if isinstance(e, list) else _is_statement(e) for e in written)


def _is_statement(written: Any) -> bool:
    return isinstance(written, str) and "~" in written


ASSUME = _Assumption(
    "the model to fit in place of the true one: a name, a log_density or statements",
    Custom(_read, "the name of a model, a log_density or statements", {}),
)


def _bind(own: Method | None, cell: Cell, assume: Any, **options: Any) -> Estimator:
    """Return `mle` in one cell. `own` is the true model's `mle`, if it has one.

    That one is used if nothing is assumed, or if the assumed model is the true one.
    """
    is_statements = models.are_statements(assume)
    model = None if assume is None or is_statements else _assumed(assume)
    is_true_model = model and model.name == cell.model.name and not model.execution.identity
    if own and (assume is None or is_true_model):
        if estimator := own_fit(own, cell, options):
            return estimator
        name = chosen({k: v for k, v in MLE.items() if k not in own.options}, options)[0]
        raise Invalid(f"{cell.model.name}'s own mle has no `{name}`; it needs `assume`", (name,))
    own_options = {k: v for k, v in own.options.items() if k not in MLE} if own else {}
    if clashing := chosen(own_options, options):
        raise Invalid(f"`{clashing[0]}` cannot be used with `assume`", (clashing[0],))
    if is_statements:
        return under_statements(cell, assume, {name: options[name] for name in MLE})
    if cell.columns and not cell.population:
        example = f'["{cell.columns[-1].name} ~ normal(mu, sigma)"]'
        problem = f"the data are a table, so `assume` takes statements, such as {example}"
        raise Invalid(problem, ("assume",))
    if model is None or not cell.population:
        raise Invalid("`assume` needs single numbers, and these data are not", ("assume",))
    return _under_assumption(cell, model, {name: options[name] for name in MLE})


def _under_assumption(cell: Cell, model: Model, options: Mapping[str, Any]) -> Estimator:
    """Return the MLE of an assumed model of single numbers, with its truths and theory."""
    assert model.likelihood
    # A quasi-likelihood may be assumed, so a written density is not asked to integrate to 1.
    model = replace(model, likelihood=replace(model.likelihood, normalised=True))
    # The example only gives the params their shapes; a fixed value can make a vector.
    params, fixed = read_all(model.params, model.example, Scope()), options["fixed"] or {}
    if model.execution.identity is not None:
        params |= {name: value for name, value in fixed.items() if name in params}
    assumed_cell = Cell(model, params, cell.n, cell.level)
    fitter = fitter_of(assumed_cell, options)
    problem = fitter.problem
    for name, _ in problem.density.space.known:
        if name not in fixed and getattr(model.params.get(name, ASSUME).domain, "whole", False):
            raise Invalid(f"{name} is a whole number, which must be `fixed`", ("fixed",))
    pseudo_true = pseudo_truth(cell, problem) if cell.has_truth else None
    is_known = pseudo_true is not None and np.isfinite(pseudo_true.params).all()
    audited = AuditedFitter(
        fitter, cell, pseudo_true.params[None] if pseudo_true and is_known else None
    )
    errors = standard_errors_of(fitter, options["se"])
    is_sandwich, prepared = options["se"] == "sandwich", partial(_as_floats, cell.n)
    likelihood = LikelihoodFit(audited, errors, is_sandwich=is_sandwich, cell=assumed_cell)
    inner = Estimator(problem.names, likelihood, ("se",), audit=audited.audit)
    is_plain = model.execution.identity is None and not problem.periods and not chosen(MLE, options)
    if is_plain and fitter.closed_form:  # the model's own may have exact intervals
        inner = replace(model.estimators["mle"](assumed_cell), audit=None)

    def fit(block: Block, rng: Stream) -> Estimate:
        block, failures = as_single_numbers(block, cell.n)
        numbers = np.asarray(block.data, float)
        block = block if numbers is block.data else Block(numbers)
        failures |= fitter.impossible(block)
        found = inner.fit(block, rng)
        return replace(found, failures={**failures, **found.failures})

    estimator = Estimator(
        problem.names, fit, inner.gives, lambda: Theory(bound=np.nan), audit=inner.audit
    )
    # The targets are not the true model's params, whatever their names. The fitter has warnings.
    of_raw_data = replace(likelihood, prepared=prepared)
    estimator = replace(
        estimator, rowwise=fitter.searches, ranges={}, likelihood=of_raw_data.itself
    )
    if cell.drawn:  # the limits differ by replication, and are not found
        return replace(estimator, truths=dict.fromkeys(problem.names, np.nan))
    if pseudo_true is None:
        return estimator
    estimator = replace(
        estimator, truths=dict(zip(problem.names, pseudo_true.params.tolist(), strict=True))
    )
    return replace(estimator, theory=partial(pseudo_true.theory, cell, is_sandwich))


def _as_floats(n: int, block: Block) -> Block:
    """Return a block's data as a rows × n array of floats."""
    block = as_single_numbers(block, n)[0]
    numbers = np.asarray(block.data, float)
    return block if numbers is block.data else Block(numbers)


def with_assume(model: Model, methods: Mapping[str, Method]) -> dict[str, Method]:
    """Add `assume` to the options of `mle`, for a model of single numbers or of a table."""
    if model.population is None and model.data_kind is not DataKind.TABLE:
        return dict(methods)
    own = methods.get("mle")
    about = own.about if own else "maximum likelihood under an assumed model"
    assume = replace(ASSUME, default=None) if own else ASSUME
    options = {**(own.options if own else {}), **MLE, "assume": assume}
    return {**methods, "mle": Method(about, partial(_bind, own), options)}
