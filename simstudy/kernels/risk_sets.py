"""These kernels find who is at risk of each event in survival data, and take sums over those sets.

Observations are arranged from the latest time to the earliest, and the events are numbered in that
order. Each observation is then at risk of a run of consecutive events. Without late entry every run
reaches the last event, and the sums are running totals. With it they go through a disjoint sparse
table, because subtracting those who have not yet entered would cancel the digits of the rest.

Ties follow Efron's rule: the k-th of m tied events, counted from 0, has k/m of those m taken out of
its risk set.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import bits_of
from simstudy.kernels.steps import as_rising_integer

POSITION_BITS = 10  # of a sort key of 32 bits; more would leave too few to tell the times apart
TIME_BITS = 31 - POSITION_BITS


class RiskSets(NamedTuple):
    """These are the risk sets of some data sets, each of which has a row in every array."""

    order: ndarray
    """This lists the observations from the latest to the earliest. A place is an index here."""
    first: ndarray
    """For each place, this is the first event that it is at risk of: the number of later ones."""
    stop: ndarray
    """For each place, this is the number of events after its entry. It is empty without entry."""
    events: ndarray
    """This has the place of each event."""
    counts: ndarray
    """This is the number of events."""
    has_ties: ndarray


@kernel
def sort_keys(times: ndarray) -> ndarray:
    """Return integers that fall as the times rise, with each time's position in the last bits.

    Sorting them carries the positions along, in a fifth of the time of `argsort`. Times that are
    very close may be left out of order, which `arrange` mends.
    """
    rows, n = times.shape
    keys = np.empty((rows, n), np.uint32)
    for row in range(rows):
        earliest = latest = as_rising_integer(times[row, 0])
        for i in range(n):
            rank = as_rising_integer(times[row, i])
            earliest, latest = min(earliest, rank), max(latest, rank)
        span, dropped = np.uint64(latest - earliest), np.uint64(0)
        while (span >> dropped) >> np.uint64(TIME_BITS):
            dropped += np.uint64(1)
        for i in range(n):
            gap = np.uint64(latest - as_rising_integer(times[row, i])) >> dropped
            keys[row, i] = (gap << np.uint64(POSITION_BITS)) | np.uint64(i)
    return keys


@kernel(_nrt=False)
def _sort_by_insertion(times: ndarray, order: ndarray) -> None:
    """Put `order` from the latest time to the earliest. This is quick if it is nearly so."""
    for k in range(1, len(order)):
        while k > 0 and times[order[k - 1]] < times[order[k]]:
            order[k - 1], order[k] = order[k], order[k - 1]
            k -= 1


@kernel(_nrt=False)
def _number_events(times: ndarray, observed: ndarray, sets: RiskSets, row: int) -> bool:
    """Fill in a row's `first`, `events` and `counts`, and return whether its order is right."""
    order, first, events = sets.order[row], sets.first[row], sets.events[row]
    count = later = np.uint64(0)
    previous, is_sorted = np.inf, True
    for k in range(len(order)):
        time = times[order[k]]
        is_sorted &= not time > previous
        later = later if time == previous else count
        first[k], events[count] = later, k
        count += np.uint64(observed[order[k]] != 0)
        previous = time
    sets.counts[row] = count
    return is_sorted


@kernel(_nrt=False)
def _events_after(entry: float, event_times: ndarray) -> int:
    """Return how many of the falling `event_times` are after `entry`, by bisection."""
    count, left = 0, len(event_times)
    while left > 0:
        half = (left + 1) // 2
        count += half * (event_times[np.uint64(count + half - 1)] > entry)  # without a branch
        left -= half
    return count


@kernel
def arrange(times: ndarray, observed: ndarray, entries: ndarray, order: ndarray) -> RiskSets:
    """Return the risk sets, given an `order` from the latest time that is right or nearly so.

    An observation is at risk after its entry, up to and including its own time. All the arrays are
    rows × n, but `entries` is rows × 0 if everyone is at risk from the start.
    """
    rows, n = times.shape
    sets = RiskSets(
        order,
        np.empty((rows, n), np.uint32),
        np.empty(entries.shape, np.uint32),
        np.empty((rows, n), np.uint32),
        np.empty(rows, np.int64),
        np.empty(rows, np.bool_),
    )
    event_times = np.empty(n)
    for row in range(rows):
        own_times, own_order = times[row], order[row]
        while not _number_events(own_times, observed[row], sets, row):
            _sort_by_insertion(own_times, own_order)
        first, events, tied = sets.first[row], sets.events[row, : sets.counts[row]], 0
        for e in range(len(events)):
            tied += first[events[e]] != e
        sets.has_ties[row] = tied > 0
        if entries.size:
            for e in range(len(events)):
                event_times[e] = own_times[own_order[events[e]]]
            for k in range(n):
                entry = entries[row, own_order[k]]
                sets.stop[row, k] = _events_after(entry, event_times[: len(events)])
    return sets


@kernel(_nrt=False)
def _end_of_ties(first: ndarray, events: ndarray, start: int) -> int:
    """Return the number of the event after those that share the time of event `start`."""
    end = start + 1
    while end < len(events) and first[events[end]] == start:
        end += 1
    return end


@kernel(forceinline=True)
def _level(first: int | np.int64, last: int | np.int64) -> int:
    """Return the row of the table in which a run of events is split: the highest bit that differs.

    Row r is cut into stretches of 2ʳ events. The run is then the end of an even stretch, from
    `first`, and the beginning of the next, up to `last`. A single event is a stretch of row 0.
    """
    return (bits_of(float((first ^ last) | 1)) >> 52) - 1023


@kernel
def table_for(sets: RiskSets) -> ndarray:
    """Return the scratch space that the sums over these risk sets need."""
    n = sets.order.shape[1]
    return np.empty((_level(0, n) + 1 if sets.stop.size else 1, n + 1))


@kernel(_nrt=False)
def _accumulate(values: ndarray, level: int, towards_split: bool, out: ndarray) -> None:
    """Fill `out` with running totals within each stretch of a level.

    A run is split between an even stretch and the next. The totals run towards that place from both
    sides, or else away from it.
    """
    for begin in range(0, len(values), 1 << level):
        stretch, total = values[begin : begin + (1 << level)], 0.0
        is_forward = ((begin >> level) % 2 == 0) == towards_split
        for step in range(len(stretch)):
            at = np.uint64(step if is_forward else len(stretch) - 1 - step)
            total += stretch[at]
            out[np.uint64(begin) + at] = total


@kernel(_nrt=False)
def _add_to_runs(
    first: ndarray, stop: ndarray, values: ndarray, table: ndarray, out: ndarray
) -> None:
    """Fill `out` with each event's sum of the values whose run, `first` to `stop`, includes it."""
    count = len(out)
    levels = _level(0, count - 1) + 1
    for level in range(levels):
        table[level, :count].fill(0.0)
    for k in range(len(first)):
        begin, last = np.int64(first[k]), np.int64(stop[k]) - 1
        if begin <= last:
            level = _level(begin, last)
            table[level, begin] += values[k]
            table[level, last] += values[k] if last > begin else 0.0
    out.fill(0.0)
    for level in range(levels):
        totals = table[level, :count]
        _accumulate(totals, level, True, totals)
        for e in range(count):
            out[e] += totals[e]


@kernel(_nrt=False)
def _sum_over_runs(
    first: ndarray, stop: ndarray, values: ndarray, table: ndarray, out: ndarray
) -> None:
    """Fill `out` with the sum of the events' `values` over each run, from `first` to `stop`."""
    for level in range(_level(0, len(values) - 1) + 1):
        _accumulate(values, level, False, table[level])
    for k in range(len(first)):
        out[k] = 0.0
        begin, last = np.int64(first[k]), np.int64(stop[k]) - 1
        if begin <= last:
            level = _level(begin, last)
            out[k] = table[level, begin] + (table[level, last] if last > begin else 0.0)


@kernel(_nrt=False)
def sum_at_risk(sets: RiskSets, row: int, values: ndarray, out: ndarray, table: ndarray) -> None:
    """Fill `out` with the sum of the `values`, which are by place, over each event's risk set.

    `out` has room for n + 1 numbers, and `table` comes from `table_for`. There must be an event.
    """
    first, count = sets.first[row], sets.counts[row]
    if sets.stop.size:
        _add_to_runs(first, sets.stop[row], values, table, out[:count])
    else:
        total = 0.0
        for k in range(len(first)):
            total += values[k]
            out[first[k]] = total
    events, start = sets.events[row, :count], 0
    while sets.has_ties[row] and start < count:
        end, of_ties = _end_of_ties(first, events, start), 0.0
        for e in range(start, end):
            of_ties += values[events[e]]
        for e in range(start + 1, end):
            out[e] = out[start] - of_ties * (e - start) / (end - start)
        start = end


@kernel(_nrt=False)
def sum_over_events(
    sets: RiskSets, row: int, values: ndarray, out: ndarray, table: ndarray
) -> None:
    """Fill `out`, by place, with the sum of the `values` of the events that each is at risk of.

    This is the transpose of `sum_at_risk`.
    """
    first, count = sets.first[row], sets.counts[row]
    if sets.stop.size:
        _sum_over_runs(first, sets.stop[row], values[:count], table, out)
    else:
        table[0, count] = total = 0.0
        for e in range(count - 1, -1, -1):
            total += values[e]
            table[0, e] = total
        for k in range(len(first)):
            out[k] = table[0, first[k]]
    events, start = sets.events[row, :count], 0
    while sets.has_ties[row] and start < count:
        end, taken_out = _end_of_ties(first, events, start), 0.0
        for e in range(start + 1, end):
            taken_out += values[e] * (e - start) / (end - start)
        for e in range(start, end):
            out[events[e]] -= taken_out
        start = end


@kernel
def comparisons(sets: RiskSets, row: int) -> list[tuple[np.int64, np.int64, bool]]:
    """Return pairs of an observation and an event that it is at risk of, and whether they tie.

    Both are given by their positions in the data. Pairs that follow from others are left out: if a
    is at risk of b's event, and b of c's, then a need not be compared with c. Without late entry
    that leaves one pair for each observation. Two tie if both are events at one time.
    """
    order, first, stop = sets.order[row], sets.first[row], sets.stop[row]
    count, seen, pairs = sets.counts[row], 0, []
    for k in range(len(order)):
        is_event = seen < count and sets.events[row, seen] == k
        seen += is_event
        e = seen if is_event else np.int64(first[k])
        while e < (stop[k] if stop.size else count):
            place = sets.events[row, e]
            is_tie = is_event and first[place] == first[k]
            pairs.append((np.int64(order[k]), np.int64(order[place]), is_tie))
            e = max(np.int64(stop[place]), e + 1) if stop.size else count
    return pairs
