"""This module gives `firth` and `cox` on a table their tests and profile intervals.

They are those of a built-in regression that has as many coefficients. For `cox`, the partial
likelihood takes the place of that regression's own.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import models
from simstudy.core.model import Block, Cell, Estimator, Method
from simstudy.core.params import Scope, read_all
from simstudy.errors import Invalid
from simstudy.estimators.inference import InferenceRequest, of_params
from simstudy.estimators.inference_checks import HYPOTHESIS
from simstudy.estimators.likelihood_fits import LikelihoodFit
from simstudy.formula import Formula, Name, Node, NumberLiteral, Slice, parse, unparse
from simstudy.likelihood.effort import QUICK
from simstudy.likelihood.objective import ROUNDING, Evaluation, Objective
from simstudy.likelihood.result import FitResult
from simstudy.models.regression.cox import survival_data
from simstudy.models.regression.design import Terms


def is_asked(options: Mapping[str, Any]) -> bool:
    """Return whether an entry's options call for more than the Wald intervals of the plain fit."""
    wants_test = options["test"] or options[HYPOTHESIS] or options["alternative"] != "two_sided"
    return bool(wants_test or options["interval"] not in (None, "wald"))


def with_tests(
    family: str,
    terms: Terms,
    names: tuple[str, ...],
    cell: Cell,
    request: InferenceRequest,
    options: Mapping[str, Any],
) -> Estimator:
    """Return an estimator of a regression's data, whose coefficients have the `names`.

    `family` is "logistic" or "poisson" for Firth's estimator, or else "cox".
    """
    model = models.find("logistic_regression" if family == "logistic" else "poisson_regression")
    shapes = {"intercept": 0 if terms.intercept else None, "coefs": [0] * terms.covariates}
    assert model.prepare
    params = model.prepare(read_all(model.params, shapes, Scope()), cell.n)
    regression = Cell(model, params, cell.n, cell.level, has_truth=False)
    firth = model.estimators["firth"]
    method = Method("", partial(_cox, firth)) if family == "cox" else firth
    builtin_names = dict(zip(names, terms.targets, strict=True))
    equations = tuple(
        _in_builtin_names(each, builtin_names, cell) for each in options[HYPOTHESIS] or ()
    )
    try:
        found = of_params(method, True)(
            regression,
            request=_builtin_request(request, builtin_names),
            **{**options, HYPOTHESIS: equations},
        )
    except Invalid as error:
        message = str(error)
        for name, builtin_name in builtin_names.items():
            message = message.replace(builtin_name, name)
        raise Invalid(message, error.place) from None
    table_names = dict(zip(terms.targets, names, strict=True))
    targets = tuple(table_names.get(each, each) for each in found.targets)
    return Estimator(
        targets, found.fit, found.gives, rowwise=found.rowwise, statistics=found.statistics
    )


def _builtin_request(
    request: InferenceRequest, builtin_names: Mapping[str, str]
) -> InferenceRequest:
    """Return the request in the built-in regression's names for the coefficients.

    A `target` that names no coefficient renames them all, in order.
    """
    picks = set(request.targets) <= builtin_names.keys()
    renamed = {} if picks else dict(zip(request.targets, builtin_names.values(), strict=False))
    null_value = request.null_value
    if isinstance(null_value, Mapping):
        null_value = {{**renamed, **builtin_names}.get(k, k): v for k, v in null_value.items()}
    wanted = [builtin_names[each] for each in request.targets] if picks else builtin_names.values()
    return InferenceRequest(tuple(wanted), {}, null_value)


def _in_builtin_names(equation: Formula, builtin_names: Mapping[str, str], cell: Cell) -> Formula:
    """Return an equation in the built-in regression's names for the coefficients.

    In the given equation a coefficient goes by its covariate's name, and any other name is a
    constant.
    """

    def renamed(node: Node) -> Node:
        if isinstance(node, Name) and node.name in builtin_names:
            return parse(builtin_names[node.name])
        if isinstance(node, Name):
            return parse(str(Formula(unparse(node))(cell.variables).tolist()))
        if isinstance(node, NumberLiteral | Slice):
            return node
        return replace(node, args=tuple(map(renamed, node.args)))

    try:
        return Formula(unparse(renamed(equation.check([*builtin_names, *cell.variables]).tree)))
    except Invalid as error:
        raise Invalid(str(error), (HYPOTHESIS,)) from None


def _cox(firth: Method, cell: Cell) -> Estimator:
    """Bind Cox's estimator, with the params, and nothing else, of the Poisson `firth`."""
    borrowed = firth(cell)
    assert borrowed.likelihood
    fitter = replace(
        borrowed.likelihood().fitter,
        closed_form=lambda block: survival_data(block).maximum.estimate,
    )

    def result(block: Block) -> FitResult:
        covariance = survival_data(block).maximum.covariance
        return replace(fitter(block, QUICK), known_covariance=covariance)

    fit = LikelihoodFit(
        result, own_fitter=fitter, penalised=_partial_likelihood, expected_information=_information
    )
    return Estimator(borrowed.targets, fit, ("se",))


def _partial_likelihood(block: Block) -> Objective:
    """Return Cox's log partial likelihood, as an objective that can be profiled."""
    data = survival_data(block)

    def objective(theta: ndarray, rows: ndarray, order: int) -> Evaluation:
        at = data.maximise(rows, np.array(theta, order="C"), steps=0)
        value = np.where(np.isfinite(at.log_likelihood), at.log_likelihood, np.nan)
        noise = ROUNDING * data.times.shape[1] * (1 + np.abs(value))
        hessian = -at.information.reshape(-1, theta.shape[1] ** 2)
        return Evaluation(np.column_stack([value, noise, at.score, hessian]), theta.shape[1])

    return objective


def _information(block: Block, theta: ndarray) -> ndarray:
    return -_partial_likelihood(block)(theta, np.arange(block.rows), 2).hessian
