"""What the bootstrap and the jackknife share: fitting another estimator to many resamples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid
from simstudy.estimators.moments import OfMean, OfMoments
from simstudy.estimators.resamples import Scheme
from simstudy.model import Block, Cell, Estimate, Estimator
from simstudy.params import Custom, Param, Scope
from simstudy.streams import Stream

CHUNK = 2**18  # numbers of resampled data that exist at once
MOST_VALUES = 2**27  # estimates from the resamples of one data set
NOT_FINITE = "the estimate is not a finite number"

Recipe = Callable[[Cell], Estimator]
Reasons = dict[str, ndarray]
"""Where each reason holds, as rows × targets."""


def _read_inner(value: Any, name: str, scope: Scope) -> Recipe:
    assert scope.estimator
    return scope.estimator(value)


OF = Param(
    "the estimator to apply to each resample: a name, or an entry such as {formula: max(x)}",
    Custom(_read_inner, "an estimator", {"type": ["string", "object"]}),
)


def bind_inner(of: Recipe, cell: Cell, fewer: int = 0) -> Estimator:
    if cell.model.layout == "other":
        raise Invalid(f"the data of {cell.model.name} are not independent observations to resample")
    try:
        return of(replace(cell, n=max(cell.n - fewer, 1)))
    except Invalid as error:
        raise Invalid(str(error), ("of", *error.place)) from None


def full(numbers: Any, rows: int, targets: int) -> ndarray:
    """A field or a mask of an `Estimate`, as rows × targets."""
    return np.broadcast_to(np.transpose(numbers), (targets, rows)).T


def outcome(estimate: Estimate, rows: int, targets: int) -> tuple[ndarray, Reasons]:
    """The values, with NaN for each failure, and the reasons that hold somewhere."""
    values = full(np.asarray(estimate.value, float), rows, targets)
    reasons = held(estimate.failures, rows, targets)
    if reasons or not np.isfinite(values).all():
        explained = reduce(np.logical_or, reasons.values(), np.zeros(1, bool))
        reasons |= held({NOT_FINITE: ~(np.isfinite(values) | explained)}, rows, targets)
        values = np.where(reduce(np.logical_or, reasons.values()), np.nan, values)
    return values, reasons


def held(masks: Mapping[str, Any], rows: int, targets: int) -> Reasons:
    return {
        why: full(mask, rows, targets).astype(bool) for why, mask in masks.items() if np.any(mask)
    }


@dataclass(frozen=True)
class Refits:
    """An estimator, and the resamples that it is fitted to. `purpose` sets their streams apart."""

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
    def fused(self) -> bool:
        return isinstance(self.inner.fit, OfMoments)

    @property
    def size(self) -> int:
        """The numbers that one resample takes."""
        data = 2 if self.fused else self.cell.model.size(self.cell.params, self.cell.n)
        return max(data, len(self.inner.targets))

    def __call__(self, block: Block, rng: Stream) -> tuple[ndarray, Reasons]:
        """The estimates as rows × targets × resamples, and why any of a row's are NaN."""
        rows, targets, count = block.rows, len(self.inner.targets), self.scheme.count
        values, reasons = np.empty((rows, targets, count)), Reasons()
        step = count if self.fused else max(CHUNK // (rows * self.size), 1)
        draws = rng.child(self.purpose)
        for first in range(0, count, step):
            which = range(first, min(first + step, count))
            if isinstance(self.inner.fit, OfMoments):
                x = np.ascontiguousarray(block.data, float)
                moments = self.scheme.moments(x, draws, isinstance(self.inner.fit, OfMean))
                estimate = self.inner.fit.estimate(*moments)
            else:
                resamples = self.scheme.blocks(block, which, draws)
                estimate = self.inner.fit(resamples, rng.child(self.purpose, 1 + first))
            found, masks = outcome(estimate, rows * len(which), targets)
            values[..., first : which.stop] = found.reshape(rows, -1, targets).swapaxes(1, 2)
            for why, mask in masks.items():
                seen = reasons.setdefault(why, np.zeros((rows, targets), bool))
                seen |= mask.reshape(rows, -1, targets).any(1)
        return values, reasons


def wrapped(
    inner: Estimator, refits: list[Refits], improve: Callable[[Block, ndarray, Stream], Estimate]
) -> Estimator:
    """The estimator that fits `inner`, and passes its values to `improve` with the data.

    It takes as many rows at a time as have resamples that fit in a chunk. Where that is one row,
    which has streams of its own, any range of rows gives the same bits. Where `inner` fails on the
    data themselves, there is no standard error or interval, whatever the resamples give.
    """
    targets, model = len(inner.targets), refits[0].cell.model
    group = min(CHUNK // (each.size * each.scheme.count) for each in refits)
    rowwise = group < 2 or inner.rowwise or model.rowwise or bool(inner.user_code)
    group = 1 if rowwise else group

    def fit(block: Block, rng: Stream) -> Estimate:
        shape = (block.rows, targets)
        fields = {name: np.empty(shape) for name in ("value", "se", "lower", "upper")}
        failures, warnings = Reasons(), Reasons()
        for first in range(0, block.rows, group):
            at = slice(first, first + group)
            rows = (part := block[at]).rows
            plain = inner.fit(part, rng.child(first, 0))
            values, failed = outcome(plain, rows, targets)
            unfitted, given = np.isnan(values), full(plain.value, rows, targets)
            better = improve(part, np.where(np.isinf(given), given, values), rng.child(first, 1))
            for name, field in fields.items():
                field[at] = getattr(better, name)
                if name != "value":
                    field[at][unfitted] = np.nan
            for kept, masks in (
                (failures, failed),
                (failures, better.failures),
                (warnings, better.warnings),
                (warnings, plain.warnings),
            ):
                for why, mask in held(masks, rows, targets).items():
                    kept.setdefault(why, np.zeros(shape, bool))[at] |= mask
        return Estimate(**fields, failures=failures, warnings=warnings)

    return replace(
        inner,
        fit=fit,
        gives=("se", "interval"),
        likelihood=None,
        covariance=None,
        rowwise=rowwise,
        stride=group,
    )
