"""This module selects the entries of a vector that meet a condition, as in `y[group == 1]`.

Their number differs by replication, so they would not fill an array of their own. They stay where
they are, and a mask marks them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.errors import Invalid


@dataclass(frozen=True)
class MaskedValues:
    """A selection is the `values` where `kept` is true.

    Both are replications × entries, or have a single row.
    """

    values: ndarray
    kept: ndarray

    @cached_property
    def count(self) -> ndarray:
        """Return the number of kept entries in each replication."""
        return np.count_nonzero(self.kept, axis=1)

    def filled(self, neutral: float) -> ndarray:
        """Return the values, with `neutral` in the place of those that are left out."""
        return np.where(self.kept, self.values, neutral)

    def unless_empty(self, summary: ndarray) -> ndarray:
        """Return a summary of each replication's entries, with NaN where none is kept."""
        return np.where(self.count > 0, summary, np.nan)

    def packed(self) -> ndarray:
        """Return the values, with those that are kept moved to the front in their order."""
        values, kept = np.broadcast_arrays(self.values, self.kept)
        return np.take_along_axis(values, np.argsort(~kept, axis=1, kind="stable"), axis=1)

    def sorted(self) -> "MaskedValues":
        """Return the kept entries in rising order, at the front."""
        values = np.sort(self.filled(np.nan), axis=1)
        return MaskedValues(values, np.arange(values.shape[1]) < self.count[:, None])

    def entry(self, position: ndarray) -> ndarray:
        """Return each replication's kept entry at a whole `position`, or NaN if there is none."""
        position = np.where(position < 0, position + self.count, position)
        exists = (position >= 0) & (position < self.count)
        return np.where(exists, _at(self.packed(), np.where(exists, position, 0)), np.nan)

    def sliced(self, part: slice) -> "MaskedValues":
        """Return a slice of the kept entries, whose ends count only those."""
        if (part.step or 1) < 0:
            raise Invalid("a slice of selected entries cannot run backwards")
        count, rank = self.count[:, None], self.kept.cumsum(axis=1) - 1

        def counted_from_start(end: int) -> ndarray:
            return np.maximum(count + end, 0) if end < 0 else np.full_like(count, end)

        start = counted_from_start(part.start or 0)
        stop = count if part.stop is None else counted_from_start(part.stop)
        within = (start <= rank) & (rank < stop) & ((rank - start) % (part.step or 1) == 0)
        return MaskedValues(self.values, self.kept & within)

    def quantile(self, probability: float) -> ndarray:
        """Return a quantile of the kept entries, interpolated as NumPy's is."""
        values, last = self.sorted().values, np.maximum(self.count - 1, 0)
        position = probability * last
        below, above = (_at(values, end(position).astype(int)) for end in (np.floor, np.ceil))
        between = np.where(below == above, below, below + (above - below) * (position % 1))
        return np.where(np.isnan(_at(values, last)), np.nan, between)


Value = ndarray | MaskedValues
"""Each part of a formula has such a value, with the replications along its first axis."""


def _at(values: ndarray, positions: ndarray) -> ndarray:
    return values[np.arange(len(values)), positions]


def select(vector: Value, condition: Value) -> MaskedValues:
    """Return `vector[condition]`.

    An entry whose condition is undefined is kept, and is undefined too.
    """
    match vector, condition:
        case MaskedValues() as outer, MaskedValues() as further if share_a_mask([outer, further]):
            inner = select(outer.values, further.values)
            return MaskedValues(inner.values, inner.kept & outer.kept)
    values, met = as_array(vector), as_array(condition)
    if values.ndim > 2:
        raise Invalid("a condition selects from one column of a matrix, as in x[y == 1, 0]")
    if values.shape[1:] != met.shape[1:]:
        raise Invalid(
            f"the condition has {met[0].size} entries, and must have one for each of the "
            f"{values[0].size} that it selects from; `a if condition else b` chooses between two"
        )
    if (undefined := np.isnan(met)).any():
        values = np.where(undefined, np.nan, values)
    return MaskedValues(values, met != 0)


def share_a_mask(selections: Sequence[MaskedValues]) -> bool:
    """Return whether the selections all keep the same entries."""
    first, *others = (each.kept for each in selections)
    return all(kept is first or np.array_equal(kept, first) for kept in others)


def as_array(value: Value) -> ndarray:
    """Return a value as an array. A selection must have one length in every replication."""
    if not isinstance(value, MaskedValues):
        return value
    if (value.count != value.count[0]).any():
        raise Invalid(
            "the number of selected entries differs by data set, so they can be combined only with "
            "single numbers and with entries that the same condition selects; summarise them "
            "first, as in mean(y[group == 1])"
        )
    return value.packed()[:, : value.count[0]]


def entry_by_entry(function: Callable[..., ndarray], args: Sequence[Value]) -> Value:
    """Apply an elementwise function of arrays to arguments that may be selections."""
    selections = [arg for arg in args if isinstance(arg, MaskedValues)]
    has_vector = any(isinstance(arg, ndarray) and arg.ndim > 1 for arg in args)
    if not selections or has_vector or not share_a_mask(selections):
        return function(*map(as_array, args))
    values = [arg.values if isinstance(arg, MaskedValues) else arg for arg in args]
    return MaskedValues(function(*values), selections[0].kept)
