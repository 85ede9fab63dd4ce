"""This module has `estimate`, which applies a built-in estimator to one's own data."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy import models
from simstudy.analysis.intervals import limits
from simstudy.api.fit_input import FULL_TURN, NOT_RADIANS
from simstudy.api.fit_params import never_estimated
from simstudy.api.table_input import DescribedTable, read_described, require_params_identified
from simstudy.catalogue.methods import FOR_TABLES
from simstudy.config.jobs import Source
from simstudy.config.reader import read_study
from simstudy.config.scipy_objects import with_named_model
from simstudy.core.model import Block, Cell, DataKind, Estimate, Estimator, Execution, Model
from simstudy.core.params import Scope
from simstudy.core.streams import Stream
from simstudy.core.table import Column, DataTable, numeric_columns
from simstudy.distributions.numerical.member import known_support
from simstudy.engine.buffer import EstimateBuffer
from simstudy.errors import InputError, Invalid, SimstudyError, listed
from simstudy.estimators.general import RESAMPLING
from simstudy.estimators.likelihood import MLE
from simstudy.likelihood.fitter import MOST_PARAMS
from simstudy.store.arrays import MESSAGES
from simstudy.store.index import KEPT

DEFAULT_MODEL = "normal"
OF_TABLES = (*FOR_TABLES, *RESAMPLING)


class Estimates(dict[str, Estimate]):
    """These are the estimates of one fit, by target."""

    @property
    def log_likelihood(self) -> float | None:
        """Return the log-likelihood at the estimates, for a fit that maximises one."""
        return next(iter(self.values())).log_likelihood

    @property
    def covariance(self) -> np.ndarray | None:
        """Return the covariance of the estimates, in the targets' order, if it is known."""
        return next(iter(self.values())).covariance


def estimate(
    estimator: str,
    data: Any,
    *,
    model: str | list[str] | Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    level: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Estimate | dict[str, Estimate]:
    """Apply a built-in estimator to your own data.

    Parameters
    ----------
    estimator : str
        Its name in the catalogue.
    data : array, tuple or DataFrame
        Regression data are `(x, y)`. `ols`, `ridge`, `firth` and `cox` also take a DataFrame, with
        the options `response` and `covariates`.
    model : str, list, dict or SciPy distribution, optional
        The model whose estimator it is, as a config has it. Statements describe the columns of a
        DataFrame or a file, and take their known params from `params`. A regression on a DataFrame
        needs no model, and for other data it is `normal` by default.
    params : dict, optional
        No estimator looks at their values, but their sizes say how many categories, covariates or
        components to fit.
    level : float
        The level of the intervals.
    seed : int
        Decides the estimator's own random draws, as in a bootstrap.
    **options
        The estimator's options.

    Returns
    -------
    Estimate or dict
        One for each target if there are several, so your own estimator can return it as it is.
        Where only some targets fail, those are NaN. Both have `log_likelihood` and `covariance`,
        which are None for an estimator that lacks them.

    Raises
    ------
    InputError
        For bad input.
    SimstudyError
        If the fit fails, and leaves no interval or test either.

    Examples
    --------
    >>> simstudy.estimate("mle", [1, 2, 5], model="exponential").value
    0.375
    """
    # An estimator of tables needs no model, so the default one gives way to the columns.
    if model is None and estimator in OF_TABLES and (columns := numeric_columns(data)):
        return _unwrapped(of_columns({"use": estimator, **options}, columns, level, seed))
    if model is None:
        model = DEFAULT_MODEL
    if models.are_statements(model):
        try:
            known = {**(params or {}), **read_fixed(options.get("fixed"))}
            described = read_described(data, model, known)
        except Invalid as error:
            raise InputError(str(error)) from None
        return _unwrapped(of_described({"use": estimator, **options}, described, level, seed))
    named = with_named_model({"model": model, "params": params})
    model, params = named["model"], named["params"]
    try:
        parts = [np.array(part, float)[None] for part in (data if _is_pair(data) else [data])]
        found = models.resolve(model, params or {}, Scope())
    except Invalid as error:
        raise InputError(str(error)) from None
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be arrays of numbers: {error}") from None
    if not all(part.ndim > 1 and part.size and np.isfinite(part).all() for part in parts):
        raise InputError("the data must be finite numbers, at least one; remove any missing values")
    n = round(parts[0].sum()) if found.data_kind is DataKind.COUNTS else parts[0].shape[1]
    config = {"model": model, "params": params or found.example, "sample_sizes": n, "level": level}
    entry = {"use": estimator, **options}
    return _unwrapped(_by_name(entry, config, lambda cell: _block(cell, parts), seed))


def _unwrapped(estimates: dict[str, Estimate]) -> Estimate | dict[str, Estimate]:
    return estimates if len(estimates) > 1 else estimates.popitem()[1]


def _by_name(
    entry: Mapping[str, Any],
    config: Mapping[str, Any],
    block_for: Callable[[Cell], Block],
    seed: int,
) -> dict[str, Estimate]:
    """Bind an entry in a config's one cell, and return its estimates of a block, by target."""
    study = read_study({**config, "estimators": [{"truth": 0, **entry}]}, has_truth=False)
    (job,) = study.jobs.values()
    source = job.sources[0]
    with np.errstate(all="ignore"):
        block = block_for(job.cell)
        fitted = source.estimator.fit(block, Stream(f"seed {seed}"))
        estimates = _by_target(source, fitted, job.cell.level)
        whole = _of_whole_fit(source.estimator, block)
    return Estimates({target: replace(one, **whole) for target, one in estimates.items()})


def _of_whole_fit(estimator: Estimator, block: Block) -> dict[str, Any]:
    """Return the log-likelihood and the covariance, as far as the estimator has them."""
    found: dict[str, Any] = {}
    try:
        likelihood = estimator.likelihood() if estimator.likelihood else None
    except Invalid:  # a tuned kernel can fit more params than the general fitter
        likelihood = None
    if likelihood and len(likelihood.problem.names) <= MOST_PARAMS:
        found["log_likelihood"] = likelihood.log_likelihood(block).item()
        if not estimator.statistics:
            found["covariance"] = likelihood.covariance(block)[0]
    if estimator.covariance:
        found["covariance"] = estimator.covariance(block)[0]
    return found


def read_fixed(fixed: Any) -> dict[str, Any]:
    """Return the option `fixed`, with its values as numbers or arrays."""
    return MLE["fixed"].read(fixed, "fixed", Scope(), {}) if fixed else {}


def of_described(
    entry: Mapping[str, Any], described: DescribedTable, level: float, seed: int
) -> dict[str, Estimate]:
    """Apply an estimator of the statements' params to the columns that they describe."""
    model, params = described.model, described.written_params
    config = {"model": model, "params": params, "sample_sizes": described.n, "level": level}
    if entry["use"] == "mle" and not entry.get("constraints"):
        require_params_identified(described, read_fixed(entry.get("fixed")))
    return _by_name(entry, config, lambda cell: Block(described.data), seed)


def of_columns(
    entry: Mapping[str, Any], columns: Mapping[str, np.ndarray], level: float, seed: int
) -> dict[str, Estimate]:
    """Apply an estimator that needs no model to the numeric columns of a DataFrame or a dict."""
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InputError(
            f"the columns must have one length, not {listed(map(str, sorted(lengths)))}"
        )
    table = DataTable({name: np.array(values[None]) for name, values in columns.items()})
    model = Model(
        "this table",
        "real data",
        {},
        lambda *_: table,
        execution=Execution(size=lambda params, n: n * len(columns)),
        data_kind=DataKind.TABLE,
        columns=tuple(map(Column, columns)),
    )
    config = {"model": model, "sample_sizes": lengths.pop(), "level": level}
    return _by_name(entry, config, lambda cell: Block(table), seed)


def _is_pair(data: Any) -> bool:
    return isinstance(data, tuple) and len(data) > 0 and np.ndim(data[0]) > 0


def _block(cell: Cell, parts: list[np.ndarray]) -> Block:
    """Return the data in the form in which the model draws its own."""
    drawn = cell.draw(Stream(""), 1).data
    own = list(drawn) if isinstance(drawn, tuple) else [drawn]
    shapes = [" and ".join(str(part.shape[1:]) for part in each) for each in (own, parts)]
    if shapes[0] != shapes[1]:
        raise InputError(
            f"{cell.model.name} takes data of shape {shapes[0]}, not {shapes[1]}; "
            "give `params` whose sizes match the data"
        )
    typed = [part.astype(like.dtype) for part, like in zip(parts, own, strict=True)]
    if any((a != b).any() for a, b in zip(typed, parts, strict=True)):
        raise InputError(f"{cell.model.name} takes whole numbers")
    likelihood = cell.model.likelihood if cell.population else None
    if likelihood and likelihood.circular and (beyond := np.abs(parts[0]) > FULL_TURN).any():
        raise InputError(f"the data have the value {parts[0][beyond][0]:g}; {NOT_RADIANS}")
    if likelihood and not likelihood.circular:
        known = {name: cell.params[name] for name in never_estimated(cell.model)}
        low, high = known_support(likelihood, known)
        wrong = (parts[0] < low) | (parts[0] > high) | (likelihood.discrete & (parts[0] % 1 != 0))
        if wrong.any():
            raise InputError(f"{cell.model.name} cannot give the value {parts[0][wrong][0]:g}")
    return Block(type(drawn)(*typed) if isinstance(drawn, tuple) else typed[0])


def _by_target(source: Source, fitted: Estimate, level: float) -> dict[str, Estimate]:
    """Split one data set's estimate by target, as a run would store it.

    Raises `SimstudyError` if every target failed, and left no interval or test either.
    """
    buffer = EstimateBuffer(source, 1)
    buffer.enter(fitted, slice(0, 1))
    fields: dict[str, dict[str, Any]] = {}
    for (_, name, target), array in (buffer.part(0, 1).arrays or {}).items():
        fields.setdefault(target, dict(buffer.about))[name] = np.asarray(array).item()
    is_blank = np.isnan([each.get(name, np.nan) for each in fields.values() for name in KEPT]).all()
    if is_blank and all(reasons := [each.get("reason") for each in fields.values()]):
        raise SimstudyError(f"{source.name} failed: {reasons[0]}")
    estimates = {}
    for target, own in fields.items():
        failures, warnings = ({own.pop(key): True} if key in own else {} for key in MESSAGES)
        one = Estimate(**own, failures=failures, warnings=warnings)
        if one.se is not None:
            lower, upper = limits(one.value, one.se, one.lower, one.upper, one.df, level)
            one = replace(one, lower=float(lower), upper=float(upper))
        estimates[target] = one
    return estimates
