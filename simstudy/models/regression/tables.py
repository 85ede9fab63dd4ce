"""`ols`, `ridge`, `firth` and `cox` on the columns of a table.

Each entry's `response` and `covariates` are turned into the data of a built-in regression, and go
to the same code. A coefficient has its covariate's name.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import (
    Block,
    Cell,
    Estimate,
    Estimator,
    Method,
    Params,
    shared,
    target_names,
)
from simstudy.core.params import FLAG, TEXT, Choice, Param, whole
from simstudy.core.streams import Stream
from simstudy.core.table import DataTable, indicator_name, stored_names
from simstudy.errors import Invalid, SimstudyError, shown
from simstudy.estimators.inference import OPTIONS, InferenceRequest, MethodOfParams
from simstudy.formula import Formula, Name, NumberLiteral, Operation, unparse
from simstudy.models.regression import glm, linear
from simstudy.models.regression.cox import survival_data
from simstudy.models.regression.design import Terms
from simstudy.models.regression.table_inference import is_asked, with_tests

NOT_FINITE = "a value in the data is missing or infinite"
MOST_DEGREE = 50
EVERY_TIME = "1"  # as `event`, where no time is censored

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


@dataclass(frozen=True)
class RegressionColumns:
    """These are the formulas of a regression's columns.

    `known` has the constants that they may name.
    """

    response: Formula
    covariates: tuple[Formula, ...]
    event: Formula | None = None
    known: Params = field(default_factory=dict, compare=False)


@shared
def columns_of(block: Block, variables: RegressionColumns) -> tuple[list[ndarray], ndarray]:
    """Return the response, covariates and any event indicator, and the data sets not finite.

    Each is rows × n, or has one row if it is the same in all. Zeros replace what is not finite.
    """
    formulas = [variables.response, *variables.covariates, *filter(None, [variables.event])]
    try:
        data = {
            name: np.asarray(column, float)
            for name, column in block.variables.items()
            if any(name in each.names for each in formulas)
        }
        fixed = {name: column[:1] for name, column in data.items() if column.strides[0] == 0}
        columns = [each.batch(variables.known, data | fixed) for each in formulas]
    except ValueError:
        raise SimstudyError("a regression needs tables that all have one length") from None
    if len({column.shape[1:] for column in columns}) > 1 or columns[0].ndim != 2:
        raise SimstudyError("a response or a covariate must have one number for each row")
    unusable = reduce(np.logical_or, (~np.isfinite(column.sum(1)) for column in columns))
    if unusable.any():
        columns = [np.where(np.isfinite(column), column, 0.0) for column in columns]
    return columns, np.broadcast_to(unusable, block.rows)


@shared
def regression_block(block: Block, variables: RegressionColumns) -> Block:
    """Return the data as a built-in regression has them: x is rows × n × covariates, and y rows ×
    n.
    """
    (y, *covariates), _ = columns_of(block, variables)
    return _as_block(block.rows, covariates, y=y)


@shared
def survival_block(block: Block, variables: RegressionColumns) -> Block:
    """Return the data as `survival_data` takes them."""
    (time, *rest), _ = columns_of(block, variables)
    observed = rest.pop() if variables.event else np.ones((1, time.shape[1]))
    return _as_block(block.rows, rest, y=observed, time=time)


def _as_block(rows: int, covariates: list[ndarray], **others: ndarray) -> Block:
    shape = rows, others["y"].shape[1]
    if len(covariates) > 1:
        x = np.stack(np.broadcast_arrays(*covariates), 1).mT
    else:
        x = covariates[0][..., None] if covariates else np.empty((1, 1, 0))
    columns = {name: np.broadcast_to(each, shape) for name, each in others.items()}
    return Block(DataTable({"x": np.broadcast_to(x, (*shape, len(covariates))), **columns}))


Check = Callable[[list[ndarray]], dict[str, ndarray]]
"""A check maps the `columns_of` a block to the reasons why data sets cannot be fitted."""


@dataclass(frozen=True)
class TableFit:
    """This fit applies a built-in regression's `fit` to what `arrange` makes of a table."""

    variables: RegressionColumns
    arrange: Callable[[Block, RegressionColumns], Block]
    fit: Callable[[Block, Stream], Estimate]
    check: Check | None = None

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        columns, unusable = columns_of(block, self.variables)
        found = self.fit(self.arrange(block, self.variables), rng)
        failures = {NOT_FINITE: unusable, **(self.check(columns) if self.check else {})}
        if not (refused := reduce(np.logical_or, failures.values())).any():
            return found
        blanked: dict[str, Any] = {
            name: np.where(refused[:, None], np.nan, numbers)
            for name in ("value", "lower", "upper", "p_value")
            if (numbers := getattr(found, name)) is not None
        }
        return replace(found, **blanked, failures={**failures, **found.failures})


def _formula(cell: Cell, text: str, option: str) -> Formula:
    """Return the formula of a column, whose name need not be a word. Raises `Invalid`."""
    columns = stored_names(cell.columns)
    try:
        formula = Formula(unparse(Name(text)) if text in columns else text)
        formula.check([*columns, *cell.variables])
        if not formula.names & {*columns}:
            raise Invalid(f"{shown(text)} names no column; choose from {', '.join(columns)}")
        if formula.batch(cell.variables, dict.fromkeys(columns, np.ones((1, cell.n)))).shape[
            1:
        ] != (cell.n,):
            raise Invalid(f"{shown(text)} must give one number for each row")
    except Invalid as error:
        raise Invalid(str(error), (option,)) from None
    return formula


def _variables(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    degree: int = 1,
    event: str | None = None,
) -> tuple[RegressionColumns, tuple[str, ...]]:
    """Return the variables, and the name of each covariate's coefficient."""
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
    formulas = _formula(cell, response, "response"), tuple(terms.values())
    indicator = _formula(cell, event, "event") if event else None
    named = {name for each in (formulas[0], *formulas[1], indicator) if each for name in each.names}
    known = {name: value for name, value in cell.variables.items() if name in named}
    return RegressionColumns(*formulas, indicator, known), tuple(terms)


def _linear(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    intercept: bool,
    degree: int,
    at: ndarray | None,
) -> tuple[RegressionColumns, Terms, tuple[str, ...]]:
    """Return the variables, the terms and the targets of a least-squares fit."""
    variables, names = _variables(cell, response, covariates, degree)
    if not (names or intercept):
        raise Invalid("degree 0 without an intercept leaves nothing to fit", ("degree",))
    if at is None:
        return (
            variables,
            Terms(intercept, len(names)),
            ("intercept", *names) if intercept else names,
        )
    points = at.reshape(len(at), -1)
    if points.shape[1] != len(covariates):
        raise Invalid(f"each row of `at` needs {len(covariates)} numbers, one a covariate", ("at",))
    powers = (points[..., None] ** np.arange(1, degree + 1)).reshape(len(at), len(names))
    rows = np.hstack([np.ones((len(at), int(intercept))), powers])
    terms = Terms(intercept, len(names), points=tuple(map(tuple, rows.tolist())))
    return variables, terms, target_names("fitted", [len(at)])


def ols(cell: Cell, se: str, **options: Any) -> Estimator:
    variables, terms, targets = _linear(cell, **options)
    fit = TableFit(variables, regression_block, partial(linear.ols, terms, se))
    return Estimator(targets, fit, ("se",))


def ridge(cell: Cell, penalty: float, **options: Any) -> Estimator:
    variables, terms, targets = _linear(cell, **options)
    fit = TableFit(variables, regression_block, partial(linear.ridge, terms, penalty))
    return Estimator(targets, fit)


def _is_indicator(column: ndarray) -> ndarray:
    return ((column == 0) | (column == 1)).all(1)


def _check_response(poisson: bool, columns: list[ndarray]) -> dict[str, ndarray]:
    y = columns[0]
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
    variables, names = _variables(cell, response, covariates)
    terms, poisson = Terms(intercept, len(names)), family == "poisson"
    names = ("intercept", *names) if intercept else names
    inner = Estimator(names, partial(glm.firth, terms, poisson), ("se",))
    if is_asked(asked):
        inner = with_tests(family, terms, names, cell, request or InferenceRequest(), asked)
    check = partial(_check_response, poisson)
    return replace(inner, fit=TableFit(variables, regression_block, inner.fit, check))


def _check_events(columns: list[ndarray]) -> dict[str, ndarray]:
    return {"`event` must be 1 for an event and 0 for a censored time": ~_is_indicator(columns[-1])}


def _partial_mle(block: Block, rng: Stream) -> Estimate:
    return survival_data(block).maximum[1]


def cox(
    cell: Cell,
    response: str,
    covariates: tuple[str, ...],
    event: str | None,
    request: InferenceRequest | None = None,
    **asked: Any,
) -> Estimator:
    given = None if event == EVERY_TIME else event
    variables, names = _variables(cell, response, covariates, event=given)
    if event is None:
        variables = replace(variables, event=_censoring_of(cell, variables.response))
    inner = Estimator(names, _partial_mle, ("se",))
    if is_asked(asked):
        inner = with_tests(
            "cox", Terms(False, len(names)), names, cell, request or InferenceRequest(), asked
        )
    check = _check_events if given else None
    return replace(inner, fit=TableFit(variables, survival_block, inner.fit, check))


def _censoring_of(cell: Cell, response: Formula) -> Formula | None:
    """Return the event indicator of the times, where the entry gives no `event`.

    Raises `Invalid`.
    """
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
            **OPTIONS,
        },
    ),
}
