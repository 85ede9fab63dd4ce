"""This module makes new data sets from a block's own: drawn with replacement, or less one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, DataKind
from simstudy.core.streams import Stream
from simstudy.distributions.categorical import MOST_ROLLS_PER_CATEGORY
from simstudy.distributions.numerical.statistics import row_moments
from simstudy.errors import InputError


class Scheme(Protocol):
    """A scheme is a way to make `count` data sets from each row of a block.

    Results have rows · count rows.
    """

    @property
    def count(self) -> int: ...

    def blocks(self, block: Block, which: range, rng: Stream) -> Block:
        """Return, for each row, the data sets that `which` numbers."""

    def blocks_by_position(self, block: Block, which: range, rng: Stream) -> Block:
        """Return what `blocks` does, with a position of its own in `rng` for each data set."""

    def moments(self, block: Block, rng: Stream, means_only: bool) -> tuple[ndarray, ndarray]:
        """Return the `row_moments` of all the data sets, for data that are single numbers.

        With `means_only`, one NaN stands for all the sums of squares.
        """


@dataclass(frozen=True)
class WithReplacement:
    """This scheme draws n observations with replacement, as the bootstrap does."""

    cell: Cell
    count: int

    def blocks(self, block: Block, which: range, rng: Stream) -> Block:
        """Return the resamples. Small counts are resampled one observation at a time."""
        n = self.cell.n
        categories = block.data.shape[1] if self.cell.model.data_kind is DataKind.COUNTS else 0
        if categories and n > MOST_ROLLS_PER_CATEGORY * categories:
            counts = rng.multinomial(n, block.data[:, None] / n, (block.rows, len(which)))
            return Block(counts.reshape(-1, categories).astype(float))
        places = kernels.resamples.positions(kernels.draws.lanes(rng), block.rows, len(which), n)
        if not categories:
            return gathered(block, places, n)
        labels = np.tile(np.arange(float(categories)), block.rows)
        observations = labels.repeat(block.data.ravel().astype(np.intp))
        return Block(kernels.discrete.tally(observations.take(places), categories))

    def blocks_by_position(self, block: Block, which: range, rng: Stream) -> Block:
        n = self.cell.n
        uniforms = rng.uniforms(block.rows * len(which), n, "resamples")
        places = np.multiply(uniforms, n, out=uniforms).astype(np.intp)
        places.reshape(block.rows, -1)[:] += n * np.arange(block.rows)[:, None]
        return gathered(block, places, n)

    def moments(self, block: Block, rng: Stream, means_only: bool) -> tuple[ndarray, ndarray]:
        state, x = kernels.draws.lanes(rng), np.ascontiguousarray(block.data, float)
        if means_only:
            return kernels.resamples.bootstrap_means(state, x, self.count), np.array(np.nan)
        return kernels.resamples.bootstrap_moments(state, x, self.count)


@dataclass(frozen=True)
class LeaveOneOut:
    """This scheme leaves out each observation in turn, as the jackknife does.

    Counts of k categories have only k such data sets, each standing for as many as its count.
    """

    cell: Cell

    @property
    def count(self) -> int:
        cell = self.cell
        return (
            cell.model.execution.size(cell.params, cell.n)
            if cell.model.data_kind is DataKind.COUNTS
            else cell.n
        )

    def weights(self, block: Block) -> ndarray:
        """Return how many observations each data set stands for, as rows × count.

        Where all have the same weights, there is one row.
        """
        if self.cell.model.data_kind is DataKind.COUNTS:
            return np.array(block.data, float, order="C")
        return np.ones((1, self.count))

    def blocks(self, block: Block, which: range, rng: Stream) -> Block:
        n, left_out = self.cell.n, np.array(which)
        if self.cell.model.data_kind is DataKind.COUNTS:
            # An empty category has weight 0; the fullest stands in, to keep the data valid.
            left_out = np.where(block.data[:, left_out], left_out, block.data.argmax(1)[:, None])
            counts = block.data.repeat(len(which), axis=0)
            counts.ravel()[np.arange(0, counts.size, counts.shape[1]) + left_out.ravel()] -= 1
            return Block(counts)
        kept = np.arange(n - 1) + (np.arange(n - 1) >= left_out[:, None])
        places = n * np.arange(block.rows)[:, None] + kept.ravel()
        return gathered(block, places.reshape(-1, n - 1), n)

    def blocks_by_position(self, block: Block, which: range, rng: Stream) -> Block:
        return self.blocks(block, which, rng)

    def moments(self, block: Block, rng: Stream, means_only: bool) -> tuple[ndarray, ndarray]:
        x = np.ascontiguousarray(block.data, float)
        means, squares = kernels.resamples.jackknife_moments(x, *row_moments(block))
        return means, np.array(np.nan) if means_only else squares


def gathered(block: Block, places: ndarray, n: int) -> Block:
    """Return a data set for each row of `places`, which count through all the block's observations.

    What does not have an entry for each observation, such as a truth, is repeated.
    """
    if not _has_rows(block.data, n, axis=1):
        raise InputError(
            f"bootstrap and jackknife need data with a row for each of the {n} observations: an "
            "array, a list or a DataFrame, or a tuple or dict of them; the model gave other data"
        )
    return Block(_taken(block.data, places, n), _taken(block.hidden, places, n))


def _taken(part: Any, places: ndarray, n: int) -> Any:
    """Return the observations at these `places` from one part of a block, of whatever type."""
    if isinstance(part, Mapping | tuple):
        return _rebuilt(part, lambda each: _taken(each, places, n))
    if isinstance(part, list):
        return [_picked(part[own[0] // n], own % n, n) for own in places]
    if part.shape[1:2] != (n,):
        return part.repeat(len(places) // len(part), axis=0)
    return part.reshape(-1, *part.shape[2:]).take(places, axis=0, mode="clip")


def _has_rows(data: Any, n: int, axis: int) -> bool:
    """Return whether some part has n entries along `axis`, and the rest are single values."""
    if isinstance(data, Mapping | tuple):
        parts = list(data.values()) if isinstance(data, Mapping) else data
        sized = [each for each in parts if not np.isscalar(each) and _shape(each)[axis:] != ()]
        return bool(sized) and all(_has_rows(each, n, axis) for each in sized)
    if axis and isinstance(data, list):
        return all(_has_rows(each, n, 0) for each in data)
    return _shape(data)[axis : axis + 1] == (n,)


def _shape(data: Any) -> tuple[int, ...]:
    return (
        (len(data), -1) if isinstance(data, list | tuple | Mapping) else getattr(data, "shape", ())
    )


def _picked(data: Any, places: ndarray, n: int) -> Any:
    """Return some observations of one data set, as the user's own model made it."""
    if isinstance(data, Mapping | tuple):
        return _rebuilt(data, lambda part: _picked(part, places, n))
    if _shape(data)[:1] != (n,):
        return data
    if isinstance(data, list):
        return [data[at] for at in places]
    return data.iloc[places].reset_index(drop=True) if hasattr(data, "iloc") else data[places]


def _rebuilt(parts: Mapping[Any, Any] | tuple[Any, ...], change: Callable[[Any], Any]) -> Any:
    """Return a dict or a tuple of the same kind, with `change` applied to each of its parts."""
    if isinstance(parts, Mapping):
        return {name: change(each) for name, each in parts.items()}
    return getattr(parts, "_make", tuple)(map(change, parts))
