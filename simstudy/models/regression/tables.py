"""This module binds `ols`, `ridge`, `firth` and `cox` to the columns of a table.

Each entry's `response` and `covariates` are turned into the data of a built-in regression, and go
to the same code. A coefficient has its covariate's name.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import (
    Block,
    Cell,
    Estimate,
    Estimator,
    Method,
    target_names,
)
from simstudy.core.params import FLAG, TEXT, Choice, Param, whole
from simstudy.core.streams import Stream
from simstudy.core.table import indicator_name, stored_names
from simstudy.errors import Invalid, shown
from simstudy.estimators.inference import OPTIONS, InferenceRequest, MethodOfParams
from simstudy.formula import Formula, Name, NumberLiteral, Operation, unparse
from simstudy.models.regression import glm, linear
from simstudy.models.regression.cox import survival_data
from simstudy.models.regression.design import Terms
from simstudy.models.regression.table_columns import (
    ColumnFormulas,
    ColumnValues,
    TableFit,
    regression_block,
    survival_block,
)
from simstudy.models.regression.table_inference import is_asked, with_tests

MOST_DEGREE = 50
EVERY_TIME = "1"  # as `event`, where no time is censored
FROM_THE_START = "0"  # as `entry`, where no row enters late

COLUMNS = {
    "response": Param("the column to explain, or a formula in the columns", TEXT),
    "covariates": Param(
        "the columns that explain it, or formulas such as x^2 or a * b", TEXT, ndim=1
    ),
}
INTERCEPT = Param("whether to fit a constant term", FLAG, True)
CURVE = {
    "intercept": INTERCEPT,
    "degree": Param("each covariate enters with its powers up to this", whole(0, MOST_DEGREE), 1),
    "at": Param(
        "covariates at which to predict; the targets are then fitted[0], fitted[1], ...",
        default=None,
        ndim=lambda beside: 1 if np.size(beside.get("covariates", "")) == 1 else 2,
    ),
}


def _formula(cell: Cell, text: str, option: str) -> Formula:
    """Return the formula of a column, whose name need not be a word. Raises `Invalid`."""
    columns = stored_names(cell.columns)
    try:
        formula = Formula(unparse(Name(text)) if text in columns else text)
        formula.check([*columns, *cell.variables])
        if not formula.names & {*columns}:
            raise Invalid(f"{shown(text)} names no column; choose from {', '.join(columns)}")
        ones = dict.fromkeys(columns, np.ones((1, cell.n)))
        if formula.batch(cell.variables, ones).shape[1:] != (cell.n,):
            raise Invalid(f"{shown(text)} must give one number for each row")
    except Invalid as error:
        raise Invalid(str(error), (option,)) from None
    return formula


def _formulas(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    degree: int = 1,
) -> tuple[ColumnFormulas, tuple[str, ...]]:
    """Return the formulas of the columns, and the name of each covariate's coefficient."""
    if not cell.columns:
        raise Invalid(f"this estimator needs a table, which {cell.model.name} does not return")
    terms: dict[str, Formula] = {}
    for text in covariates:
        formula = _formula(cell, text, "covariates")
        for power in range(1, degree + 1):
            raised = unparse(Operation("^", (formula.tree, NumberLiteral(power))))
            name = text if power == 1 else raised
            if name in (*terms, response, "intercept"):
                raise Invalid(f"{name} is already in this regression", ("covariates",))
            terms[name] = formula if power == 1 else Formula(raised)
    formulas = ColumnFormulas(_formula(cell, response, "response"), tuple(terms.values()))
    return formulas.bound(cell), tuple(terms)


def _linear(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    intercept: bool,
    degree: int,
    at: ndarray | None,
) -> tuple[ColumnFormulas, Terms, tuple[str, ...]]:
    """Return the formulas, the terms and the targets of a least-squares fit."""
    formulas, names = _formulas(cell, response, covariates, degree)
    if not (names or intercept):
        raise Invalid("degree 0 without an intercept leaves nothing to fit", ("degree",))
    if at is None:
        return (
            formulas,
            Terms(intercept, len(names)),
            ("intercept", *names) if intercept else names,
        )
    points = at.reshape(len(at), -1)
    if points.shape[1] != len(covariates):
        raise Invalid(f"each row of `at` needs {len(covariates)} numbers, one a covariate", ("at",))
    powers = (points[..., None] ** np.arange(1, degree + 1)).reshape(len(at), len(names))
    rows = np.hstack([np.ones((len(at), int(intercept))), powers])
    terms = Terms(intercept, len(names), points=tuple(map(tuple, rows.tolist())))
    return formulas, terms, target_names("fitted", [len(at)])


def ols(cell: Cell, se: str, **options: Any) -> Estimator:
    formulas, terms, targets = _linear(cell, **options)
    fit = TableFit(formulas, regression_block, partial(linear.ols, terms, se))
    return Estimator(targets, fit, ("se",))


def ridge(cell: Cell, penalty: float, **options: Any) -> Estimator:
    formulas, terms, targets = _linear(cell, **options)
    fit = TableFit(formulas, regression_block, partial(linear.ridge, terms, penalty))
    return Estimator(targets, fit)


def _is_indicator(column: ndarray) -> ndarray:
    return ((column == 0) | (column == 1)).all(1)


def _check_response(poisson: bool, columns: ColumnValues) -> dict[str, ndarray]:
    y = columns.response
    if poisson:
        return {"the response is not a count": ~((y >= 0) & (y % 1 == 0)).all(1)}
    return {"the response is not 0 or 1; for counts, give `family: poisson`": ~_is_indicator(y)}


def firth(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    intercept: bool,
    family: str,
    request: InferenceRequest | None = None,
    **asked: Any,
) -> Estimator:
    """Bind Firth's logistic or Poisson regression of the `response` on the `covariates`."""
    formulas, names = _formulas(cell, response, covariates)
    terms, poisson = Terms(intercept, len(names)), family == "poisson"
    names = ("intercept", *names) if intercept else names
    inner = Estimator(names, partial(glm.firth, terms, poisson), ("se",))
    if is_asked(asked):
        inner = with_tests(family, terms, names, cell, request or InferenceRequest(), asked)
    check = partial(_check_response, poisson)
    return replace(inner, fit=TableFit(formulas, regression_block, inner.fit, check))


def _check_survival_data(has_written_event: bool, columns: ColumnValues) -> dict[str, ndarray]:
    failures = {}
    if has_written_event and columns.event is not None:
        reason = "`event` must be 1 for an event and 0 for a censored time"
        failures[reason] = ~_is_indicator(columns.event)
    if columns.entry is not None:
        is_event = True if columns.event is None else columns.event != 0
        is_early = is_event & (columns.response <= columns.entry)
        failures["an event is not after its `entry`"] = np.asarray(is_early.any(1))
    return failures


def _partial_mle(block: Block, rng: Stream) -> Estimate:
    return survival_data(block).maximum.estimate


def cox(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    event: str | None,
    entry: str | None,
    request: InferenceRequest | None = None,
    **asked: Any,
) -> Estimator:
    """Bind Cox's regression. The statements supply any `event` and `entry` that are not given."""
    formulas, names = _formulas(cell, response, covariates)
    formulas = replace(
        formulas,
        event=_event_formula(cell, formulas.response, event),
        entry=_entry_formula(cell, formulas.response, entry),
    )
    inner = Estimator(names, _partial_mle, ("se",))
    if is_asked(asked):
        inner = with_tests(
            "cox", Terms(False, len(names)), names, cell, request or InferenceRequest(), asked
        )
    check = partial(_check_survival_data, event is not None)
    return replace(inner, fit=TableFit(formulas.bound(cell), survival_block, inner.fit, check))


def _event_formula(cell: Cell, response: Formula, event: str | None) -> Formula | None:
    """Return the event indicator of the times, or None if none is censored. Raises `Invalid`."""
    if event is not None:
        return None if event == EVERY_TIME else _formula(cell, event, "event")
    censored = [each for each in cell.columns if each.is_censored and each.name in response.names]
    if any(each.censored_below for each in censored):
        raise Invalid("cox cannot take times that are censored from below", ("response",))
    if len(censored) == 1 and isinstance(response.tree, Name):
        return Formula(unparse(Name(indicator_name(censored[0].name))))
    is_drawn_here = any(each.name in response.names and each.is_sampled for each in cell.columns)
    if censored or not (is_drawn_here and isinstance(response.tree, Name)):
        raise Invalid(
            "cox needs `event`: a column or a condition that is 1 for an event and 0 for a "
            f"censored time; or `event: {EVERY_TIME}` if none is censored"
        )
    return None


def _entry_formula(cell: Cell, response: Formula, entry: str | None) -> Formula | None:
    """Return the time at which each row comes to be at risk, or None if all are from the start.

    Raises `Invalid` where the times come from truncated draws, and their entry is not known.
    """
    if entry is not None:
        return None if entry == FROM_THE_START else _formula(cell, entry, "entry")
    late = [each for each in cell.columns if each.is_left_truncated and each.name in response.names]
    if not late:
        return None
    if late[0].entry and isinstance(response.tree, Name):
        with suppress(Invalid):  # the limit may name what is not a column, such as a vector
            return _formula(cell, late[0].entry, "entry")
    raise Invalid(
        f"{shown(response.text)} comes from times that are truncated from below, so cox needs "
        "`entry`: a column or a formula for the time at which each row comes to be at risk; or "
        f"`entry: {FROM_THE_START}` to take all as at risk from the start"
    )


FOR_TABLES = {
    "ols": Method(
        "least squares, with t intervals", ols, {**COLUMNS, **CURVE, "se": linear.OLS_SE}
    ),
    "ridge": Method(
        "the least sum of squared residuals + penalty × the sum of squared coefficients",
        ridge,
        {**COLUMNS, **CURVE, "penalty": linear.PENALTY},
    ),
    "firth": MethodOfParams(
        "Firth's penalised likelihood, finite under separation, with Wald intervals",
        firth,
        {
            **COLUMNS,
            "intercept": INTERCEPT,
            "family": Param("the regression", Choice(("logistic", "poisson")), "logistic"),
            **OPTIONS,
        },
    ),
    "cox": MethodOfParams(
        "Cox's partial likelihood with Efron's ties, and Wald intervals for the log hazard ratios",
        cox,
        {
            **COLUMNS,
            "event": Param(
                "what is 1 for an event and 0 for a censored time; by default observed(response)",
                TEXT,
                None,
            ),
            "entry": Param(
                "the time after which a row is at risk; by default the response's lower limit of "
                "truncation",
                TEXT,
                None,
            ),
            **OPTIONS,
        },
    ),
}
