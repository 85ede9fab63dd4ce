"""The bootstrap and the jackknife share this code, which fits an estimator to many resamples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.batches import Batches
from simstudy.core.model import Block, Cell, DataKind, Estimate, Estimator
from simstudy.core.params import Custom, Param, Scope
from simstudy.core.streams import Stream
from simstudy.errors import Invalid
from simstudy.estimators.moments import OfMean, OfMoments
from simstudy.estimators.pieces import full, joined
from simstudy.estimators.resamples import Scheme

CHUNK = 2**18  # numbers of resampled data that exist at once
MOST_VALUES = 2**27  # estimates from the resamples of one data set
NOT_FINITE = "the estimate is not a finite number"

Recipe = Callable[[Cell], Estimator]
Reasons = dict[str, ndarray]
"""This maps each reason to where it holds, as rows × targets."""


def _read_inner(value: Any, name: str, scope: Scope) -> Recipe:
    assert scope.estimator
    return scope.estimator(value)


OF = Param(
    "the estimator to apply to each resample: a name, or an entry such as {formula: max(x)}",
    Custom(_read_inner, "an estimator", {"type": ["string", "object"]}),
)


def bind_inner(of: Recipe, cell: Cell, fewer: int = 0) -> Estimator:
    """Bind the estimator that is resampled, for data sets that have so many `fewer` than n."""
    if cell.model.data_kind is DataKind.OTHER:
        raise Invalid(f"the data of {cell.model.name} are not independent observations to resample")
    try:
        return of(replace(cell, n=max(cell.n - fewer, 1)))
    except Invalid as error:
        raise Invalid(str(error), ("of", *error.place)) from None


def outcome(estimate: Estimate, rows: int, targets: int) -> tuple[ndarray, Reasons]:
    """Return an estimate's values, with NaN for each failure, and the reasons that occur."""
    values = full(np.asarray(estimate.value, float), rows, targets)
    reasons = held(estimate.failures, rows, targets)
    if reasons or not np.isfinite(values).all():
        explained = reduce(np.logical_or, reasons.values(), np.zeros(1, bool))
        reasons |= held({NOT_FINITE: ~(np.isfinite(values) | explained)}, rows, targets)
        values = np.where(reduce(np.logical_or, reasons.values()), np.nan, values)
    return values, reasons


def held(masks: Mapping[str, Any], rows: int, targets: int) -> Reasons:
    """Return the masks that are true somewhere, each as rows × targets."""
    return {
        why: full(mask, rows, targets).astype(bool) for why, mask in masks.items() if np.any(mask)
    }


@dataclass(frozen=True)
class Refits:
    """This fits an estimator to the resamples of a `scheme`. `purpose` sets their streams apart."""

    cell: Cell
    inner: Estimator
    scheme: Scheme
    purpose: int = 0

    def __post_init__(self) -> None:
        if (values := self.scheme.count * len(self.inner.targets)) > MOST_VALUES:
            raise Invalid(
                f"this keeps {values:,} estimates for a data set; the limit is {MOST_VALUES:,}"
            )

    @property
    def is_of_moments(self) -> bool:
        """Return whether the fit needs only two moments, so that resamples are never formed."""
        return isinstance(self.inner.fit, OfMoments)

    @property
    def by_position(self) -> bool:
        """Return whether each resample is drawn and fitted by its own position in the stream.

        Any rows may then be taken together. That costs more for each number, which a `rowwise`
        built-in fit hides.
        """
        model, inner = self.cell.model, self.inner
        is_built_in = not (inner.user_code or model.execution.rowwise)
        return inner.rowwise and is_built_in and model.data_kind is not DataKind.COUNTS

    @property
    def size(self) -> int:
        """Return how many numbers one resample takes in memory."""
        cell = self.cell
        data = 2 if self.is_of_moments else cell.model.execution.size(cell.params, cell.n)
        return max(data, len(self.inner.targets))

    def __call__(self, block: Block, rng: Stream) -> tuple[ndarray, Reasons]:
        """Return the estimates as rows × resamples × targets, and why any of a row's are NaN."""
        rows, targets, count = block.rows, len(self.inner.targets), self.scheme.count
        pieces, reasons = [], Reasons()
        step = count if self.is_of_moments else max(CHUNK // (rows * self.size), 1)
        draws = rng.child(self.purpose)
        for first in range(0, count, step):
            which = range(first, min(first + step, count))
            if isinstance(self.inner.fit, OfMoments):
                moments = self.scheme.moments(block, draws, isinstance(self.inner.fit, OfMean))
                estimate = self.inner.fit.estimate(*moments)
            elif self.by_position:
                own = rng.subdivided(count, first, self.purpose)
                estimate = self.inner.fit(self.scheme.blocks_by_position(block, which, own), own)
            else:
                resamples = self.scheme.blocks(block, which, draws)
                estimate = self.inner.fit(resamples, rng.child(self.purpose, 1 + first))
            found, masks = outcome(estimate, rows * len(which), targets)
            pieces.append(found.reshape(rows, -1, targets))
            for why, mask in masks.items():
                seen = reasons.setdefault(why, np.zeros((rows, targets), bool))
                at = np.flatnonzero(mask)  # `any` is slow along a short axis
                seen[at // (len(which) * targets), at % targets] = True
        if self.by_position:  # their order must not depend on the other rows
            reasons = dict(sorted(reasons.items()))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, 1), reasons


def wrapped(
    inner: Estimator, refits: list[Refits], improve: Callable[[Block, ndarray, Stream], Estimate]
) -> Estimator:
    """Return the estimator that fits `inner`, and passes its values to `improve` with the data.

    It takes as many rows at a time as have resamples that fit in a chunk. Where that is one row,
    which has streams of its own, or where the resamples go by position, any range of rows gives the
    same bits. Where `inner` fails on the data themselves, there is no standard error or interval,
    whatever the resamples give.
    """
    targets, model = len(inner.targets), refits[0].cell.model
    by_position = all(each.by_position for each in refits)
    group = max(min(CHUNK // (each.size * each.scheme.count) for each in refits), 1)
    if not by_position and (inner.rowwise or inner.user_code or model.execution.rowwise):
        group = 1

    def fit_group(block: Block, for_data: Stream, for_resamples: Stream) -> Estimate:
        """Fit the data and their resamples, each with its own stream."""
        plain = inner.fit(block, for_data)
        values, failed = outcome(plain, block.rows, targets)
        given = full(plain.value, block.rows, targets)
        signed = np.where(np.isinf(given), given, values) if failed else values
        better = improve(block, signed, for_resamples)
        spreads = [better.se, better.lower, better.upper]
        if failed:
            spreads = [np.where(np.isnan(values), np.nan, each) for each in spreads]
        return Estimate(
            better.value,
            *spreads,
            failures=_merged(failed, held(better.failures, block.rows, targets)),
            warnings=_merged(
                *(held(each.warnings, block.rows, targets) for each in (better, plain))
            ),
        )

    def fit(block: Block, rng: Stream) -> Estimate:
        pieces = []
        for first in range(0, block.rows, group):
            part = block if block.rows <= group else block[first : first + group]
            if by_position:
                streams = rng.at(first), rng.at(first)
            else:
                streams = rng.child(first, 0), rng.child(first, 1)
            pieces.append((fit_group(part, *streams), part.rows))
        return joined(pieces, targets)

    rowwise = by_position or group == 1
    batches = None if rowwise else Batches(most=group)
    return replace(inner, fit=fit, gives=("se", "interval"), rowwise=rowwise, batches=batches)


def _merged(first: Reasons, second: Reasons) -> Reasons:
    """Return the reasons of both, each wherever either has it."""
    return first | {why: mask | first.get(why, False) for why, mask in second.items()}
