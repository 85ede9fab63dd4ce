"""This module makes a `Model` of the user's `simulate(rng, n, **params)`."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypedDict

import numpy as np

from simstudy.core.model import (
    Block,
    Cell,
    DataKind,
    Estimate,
    Estimator,
    Execution,
    Method,
    Model,
    Params,
    Population,
    flatten_params,
    target_names,
)
from simstudy.core.params import ANY, FLAG, Param, Scope, read_all
from simstudy.core.streams import Stream
from simstudy.core.table import Column, stacked_columns
from simstudy.errors import Invalid, SimstudyError
from simstudy.estimators.general import FOR_SINGLE_NUMBERS
from simstudy.estimators.single_numbers import as_single_numbers, is_single_numbers
from simstudy.provenance.identity import digest
from simstudy.user.calls import are_immutable, call_rows, trial_rows
from simstudy.user.code import Code, wrong_signature
from simstudy.user.functions import Function
from simstudy.user.isolation import Lost

KEYS = {
    "use": Param("a Python function, as file.py:name", ANY),
    "batched": Param(
        "it is simulate(rng, rows, n, **params), with a data set in each row", FLAG, False
    ),
}
SEEN = "what the trial saw"  # a key among the params that no function can have as a parameter
ROWS = 64  # in a block; few, because a data set may take long to draw
MOST_WARNINGS = 5  # that one process shows of a model


@dataclass(frozen=True)
class Draw:
    """A data set with its own truth, for a model of yours whose truth differs by replication.

    Parameters
    ----------
    data : object
        The data set, which is what the estimators get.
    truth : dict
        The true value of each target in this replication.

    Examples
    --------
    >>> def random_mean(rng, n):
    ...     mu = rng.normal()
    ...     return simstudy.Draw(rng.normal(mu, 1, n), {"mean": mu})
    >>> config = {"model": random_mean, "sample_sizes": 5, "estimators": ["mean"]}
    >>> simstudy.run(config, replications=100).estimates().truth.nunique()
    100
    """

    data: Any
    truth: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class FunctionSampler:
    """This draws a block by calling the user's function for each row, or once if `batched`."""

    function: Function
    batched: bool
    is_trial: bool = False
    """The data of a trial call belong to no replication."""

    def __call__(self, rng: Stream, rows: int, n: int, params: Params) -> Block:
        own = {name: value for name, value in params.items() if name != SEEN}
        plain = are_immutable(own.values())
        sizes = (rows, n) if self.batched else (n,)

        def bind(function: Callable[..., Any]) -> Callable[[int], Any]:
            # The copy guards against a function that fills and returns the same object each time.
            return lambda row: _kept(
                function(rng.generator(row), *sizes, **(own if plain else copy.deepcopy(own)))
            )

        outcomes = call_rows(self.function, bind, lambda: range(1 if self.batched else rows), rng)
        if outcomes.errors:
            row, reason = next(iter(outcomes.errors.items()))
            replication = "" if self.is_trial else f", replication {rng.position + row}"
            raise SimstudyError(
                f"the model {self.function.text} failed at n={n}{replication}: {reason}"
            )
        for message in set(outcomes.warnings.values()) - _WARNED:
            if len(_WARNED) < MOST_WARNINGS:
                _WARNED.add(message)
                warnings.showwarning(message, UserWarning, self.function.text, 0, line="")
        try:
            return (_from_batch if self.batched else _from_rows)(outcomes.returned, rows)
        except (Invalid, TypeError, ValueError) as error:
            raise SimstudyError(f"{self.function.place()}: {self.function.name}: {error}") from None


_WARNED: set[str] = set()


def _kept(returned: Any) -> Draw:
    drawn = returned if isinstance(returned, Draw) else Draw(returned)
    if isinstance(drawn.data, np.ndarray) and not drawn.truth:
        return Draw(drawn.data.copy())
    return copy.deepcopy(drawn)


def _from_rows(draws: list[Draw], rows: int) -> Block:
    """Return a block of the data sets: one array if they are alike, and else a list."""
    data = [each.data for each in draws]
    if any(each is None for each in data):
        raise Invalid("it returned None, not a data set")
    kinds = {(each.shape, each.dtype) if type(each) is np.ndarray else None for each in data}
    alike = len(kinds) == 1 and None not in kinds and data[0].dtype.kind in "biuf"
    truths = [flatten_params(each.truth) for each in draws]
    names = dict.fromkeys(name for each in truths for name in each)
    columns = {name: np.array([each.get(name, math.nan) for each in truths]) for name in names}
    return Block(np.stack(data) if alike else data, {"truths": columns})


def _from_batch(draws: list[Draw], rows: int) -> Block:
    """Return the block that one batched call drew. Raises `Invalid` if it has other rows."""
    data = draws[0].data
    columns: dict[str, np.ndarray] = {}
    parts = data if isinstance(data, tuple) else [data]
    if not all(isinstance(each, np.ndarray | list) and len(each) == rows for each in parts):
        raise Invalid(f"it must return an array, a list or a tuple of arrays, with {rows} rows")
    for name, truth in draws[0].truth.items():
        if np.shape(truth)[:1] != (rows,):
            raise Invalid(f"the truth '{name}' needs one row for each of the {rows} data sets")
        flat = np.asarray(truth, float).reshape(rows, -1).T
        columns |= dict(zip(target_names(name, np.shape(truth)[1:]), flat, strict=True))
    return Block(data, {"truths": columns})


class _Seen(TypedDict):
    """This is what a trial call shows of a model's data, and of the truths that come with them.

    It is a plain dict, since a class of ours among the params would tie their digest to our code.
    """

    are_single_numbers: bool
    truths: tuple[str, ...]
    columns: tuple[str, ...]


def _trial(sample: FunctionSampler, n: int, params: Params) -> _Seen:
    """Call the model once, to see what it returns. Raises `Invalid` if it fails."""
    rows = trial_rows(sample.batched, n)
    try:
        block = replace(sample, is_trial=True)(Stream("trial"), rows, n, params)
    except SimstudyError as error:
        raise Invalid(str(error)) from None
    columns = stacked_columns(block.data) if isinstance(block.data, list) else {}
    return _Seen(
        are_single_numbers=is_single_numbers(block, n),
        truths=tuple(block.hidden["truths"]),
        columns=tuple(columns),
    )


def _checked(method: Method, cell: Cell, **options: Any) -> Estimator:
    """Bind an estimator of single numbers, on data that nothing promises to be such."""
    if not cell.population:
        raise Invalid(
            f"this estimator needs an array of n numbers, which {cell.model.name} does not return"
        )
    estimator = method.bind(cell, **options)

    def fit(block: Block, rng: Stream) -> Estimate:
        block, failures = as_single_numbers(block, cell.n)
        found = estimator.fit(block, rng)
        return replace(found, failures={**failures, **found.failures})

    return replace(estimator, fit=fit, rowwise=estimator.rowwise or cell.model.execution.rowwise)


def _numeric(params: Params) -> dict[str, float]:
    def is_numbers(value: Any) -> bool:
        entries = (
            np.array(value, object).ravel() if isinstance(value, list | np.ndarray) else [value]
        )
        return all(isinstance(each, int | float) and not isinstance(each, bool) for each in entries)

    return flatten_params({name: value for name, value in params.items() if is_numbers(value)})


def model_of_function(code: Code, written: Any, given: Mapping[str, Any]) -> Model:
    """Return the model that a config's `model` key names. `given` has its written params."""
    keys = read_all(KEYS, written if isinstance(written, Mapping) else {"use": written}, Scope())
    function, batched = code.function(keys["use"]), keys["batched"]
    signature = code.signature(function, ("rng", "rows", "n") if batched else ("rng", "n"))
    if given.keys() & {*signature.filled} - {*signature.positional}:  # a param in the place of rng
        own = (*signature.filled, *signature.defaults)
        raise Invalid(wrong_signature(signature.place, function, signature.positional, own))
    sample = FunctionSampler(function, batched)

    def prepare(params: Params, n: int) -> Params:
        try:
            seen = code.trial(digest(params, batched), function, partial(_trial, sample, n, params))
        except Lost as error:
            raise Invalid(f"{signature.place}: the model {function.name} {error}") from None
        return {**params, SEEN: seen}

    return Model(
        name=function.text,
        about=signature.about,
        params=signature.params(given),
        sample=sample,
        data_kind=DataKind.OBSERVATIONS,
        estimators={
            name: replace(each, bind=partial(_checked, each))
            for name, each in FOR_SINGLE_NUMBERS.items()
        },
        usual=(),
        population=lambda params: Population() if params[SEEN]["are_single_numbers"] else None,
        truths=_numeric,
        drawn_truths=lambda params: params[SEEN]["truths"],
        seen_columns=lambda params: tuple(map(Column, params[SEEN]["columns"])),
        prepare=prepare,
        execution=Execution(
            size=lambda params, n: n if batched else max(n, 2**18 // ROWS),
            identity=batched,
            rowwise=not batched,
            user_code=(function,),
        ),
    )
