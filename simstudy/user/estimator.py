"""This module makes an `Estimator` of the user's `f(data, **options)`."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.batches import Batches
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method
from simstudy.core.params import FLAG, Custom, Param, Scope, whole
from simstudy.core.streams import Stream
from simstudy.core.table import DataTable
from simstudy.errors import Invalid, listed
from simstudy.provenance.identity import digest
from simstudy.store.index import gives
from simstudy.user.calls import Outcomes, are_immutable, call_rows, trial_rows
from simstudy.user.code import Code
from simstudy.user.functions import Function
from simstudy.user.isolation import Lost
from simstudy.user.returns import NUMBERS, PLAIN, UNNAMED, EstimateBuilder, columns

TRIES = 20  # One of so many trial calls must give an estimate.
MOST_LOST_TRIES = 2  # The trials stop early after so many have hung or crashed.
TRIAL_GRACE_SECONDS = 5  # A trial call may exceed its `timeout` by so much, to import and compile.


def _read_batched(value: Any, name: str, scope: Scope) -> bool | int:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return (whole(2) if is_number else FLAG).read(value, name, scope)


BATCHED = Param(
    "the function takes a batch of data sets, one in each row; a number is the most rows in one",
    Custom(_read_batched, "true, false or a whole number", {"type": ["boolean", "integer"]}),
    False,
)


@dataclass(frozen=True)
class FunctionFit:
    """This fit calls the user's function on each data set, or on a batch of them."""

    function: Function
    options: Mapping[str, Any]
    takes_rng: bool
    batched: bool
    targets: tuple[str, ...] = ()

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        table = EstimateBuilder(self.targets, block.rows)
        if self.batched:
            together = self.call(lambda: [_copied(block.data)], rng)
            if not together.errors:
                table.enter(slice(None), together.returned[0], block.rows)
                for message in together.warnings.values():
                    table.mark(table.warnings, f"{message} (somewhere in its block)", slice(None))
                return table.estimate()
            # One data set that raises must not take its neighbours with it.
            rows = range(block.rows)
            outcomes = self.call(lambda: (_copied(block[i : i + 1].data) for i in rows), rng)
        else:
            outcomes = self.call(partial(data_sets, block), rng)
        if len(self.targets) == 1 and set(map(type, outcomes.returned)) <= PLAIN:
            table.fields["value"][:, 0] = outcomes.returned
        else:
            for row, returned in enumerate(outcomes.returned):
                if row in outcomes.errors:
                    table.mark(table.failures, outcomes.errors[row], row)
                elif self.batched:
                    table.enter(slice(row, row + 1), returned, 1)
                else:
                    table.enter(row, returned, None)
        for row, message in outcomes.warnings.items():
            table.mark(table.warnings, message, row)
        return table.estimate()

    def call(self, items: Callable[[], Iterable[Any]], rng: Stream) -> Outcomes:
        """Call the function on each of `items()`, with its options and any `rng`."""
        plain = are_immutable(self.options.values())

        def bind(function: Callable[..., Any]) -> Callable[[Any], Any]:
            if plain and not self.takes_rng:
                return partial(function, **self.options)

            def call(numbered: tuple[int, Any]) -> Any:
                stream = {"rng": rng.generator(numbered[0])} if self.takes_rng else {}
                options = self.options if plain else copy.deepcopy(self.options)
                return function(numbered[1], **options, **stream)

            return call

        numbered = items if plain and not self.takes_rng else lambda: enumerate(items())
        return call_rows(self.function, bind, numbered, rng)


def _copied(data: Any) -> Any:
    if isinstance(data, DataTable):
        return {name: np.array(column) for name, column in data.columns.items()}
    return data.copy() if isinstance(data, np.ndarray) else copy.deepcopy(data)


def data_sets(block: Block) -> Iterable[Any]:
    """Return a copy of each data set, for the function to do with as it likes."""
    if isinstance(block.data, DataTable):
        return block.data.frames()
    if isinstance(block.data, tuple):
        make = getattr(block.data, "_make", tuple)
        return map(make, zip(*(np.array(part, order="C") for part in block.data), strict=True))
    return block.data.copy() if isinstance(block.data, np.ndarray) else map(_copied, block.data)


@dataclass(frozen=True)
class _FailedTrial:
    """This says why a trial call gave no estimate."""

    reason: str
    returned_none: bool = False


def _trial(
    fit: FunctionFit, cell: Cell, attempt: int
) -> tuple[tuple[str, ...], tuple[str, ...]] | _FailedTrial:
    """Call the function once, and return its targets and the fields that come with them."""
    rows = trial_rows(fit.batched, cell.n)
    block = cell.draw(Stream(f"trial {attempt}"), rows)
    items = (lambda: [_copied(block.data)]) if fit.batched else partial(data_sets, block)
    outcomes = fit.call(items, Stream("trial"))
    if outcomes.errors:
        return _FailedTrial(outcomes.errors[0])
    if outcomes.returned[0] is None:
        return _FailedTrial(f"returned None ({fit.function.place()})", returned_none=True)
    try:
        found = columns(outcomes.returned[0], rows if fit.batched else None)
    except Invalid as error:
        raise Invalid(f"{fit.function.place()}: {fit.function.name} {error}") from None
    return tuple(found), tuple(gives(name for each in found.values() for name in each))


def method_of_function(
    code: Code,
    function: Function,
    given: Mapping[str, Any],
    wanted: tuple[str, ...],
    timeout: float | None,
) -> Method:
    """Return the method that applies a user's function.

    `wanted` has the targets of numbers that the function does not name itself.
    """
    signature = code.signature(function, ("data",))
    where = f"{signature.place}: {function.name}"

    def returns(fit: FunctionFit, cell: Cell) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the targets and the fields that the function gives, from a trial call."""
        key = digest(
            cell.model.name, cell.model.execution.identity, cell.params, fit.options, fit.batched
        )
        lost = 0
        for attempt in range(TRIES):
            try:
                call = partial(_trial, fit, cell, attempt)
                outcome = code.trial(
                    (key, attempt), function, call, timeout and timeout + TRIAL_GRACE_SECONDS
                )
            except Lost as error:
                lost, outcome = lost + 1, _FailedTrial(str(error))
            if isinstance(outcome, tuple):
                return outcome
            if lost == MOST_LOST_TRIES:
                break
        assert isinstance(outcome, _FailedTrial)
        if wanted and not outcome.returned_none:  # the run counts the failures
            return wanted, tuple(gives(NUMBERS))
        raise Invalid(f"{where} gave no estimate in {attempt + 1} trial calls: {outcome.reason}")

    def bind(cell: Cell, batched: bool | int, **options: Any) -> Estimator:
        options = {k: v for k, v in options.items() if k in given}
        level = {"level": cell.level} if "level" in signature.defaults else {}
        fit = FunctionFit(function, options | level, "rng" in signature.defaults, bool(batched))
        targets, carried = returns(fit, cell)
        if all(name.partition("[")[0] == UNNAMED for name in targets):
            if not wanted:
                raise Invalid(f"{where} returns unnamed numbers, so its entry needs a `target`")
            if len(wanted) != len(targets):
                raise Invalid(
                    f"{where} returned {len(targets)} numbers for {listed(wanted, 4)}; return one "
                    "for each target, and a standard error as simstudy.Estimate(value, se)"
                )
            targets = wanted
        fit = replace(fit, targets=targets)
        estimator = Estimator(targets, fit, carried, rowwise=not batched, user_code=(function,))
        if not batched:
            return estimator
        most = None if batched is True else batched
        return replace(estimator, batches=Batches(grow=True, most=most))

    return Method(
        signature.about, bind, {"batched": BATCHED, **signature.params(given, "rng", "level")}
    )
