"""These kernels draw from tables of probabilities, and count what was drawn."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.draws import fill_uniform

TILE = 2048  # observations at a time, so that they stay in the fastest cache
FEW_ENTRIES = 8  # up to this many, counting by comparison is the quicker
LONG_RUN = 128  # provided that a data set has at least this many observations


@kernel
def invert(u: ndarray, first: float, cumulative: ndarray, guide: ndarray) -> None:
    """Turn uniform numbers, in place, into `first` + how many `cumulative` chances are ≤ each.

    `guide[j]` is that count for j / guide.size, which leaves less than one step to search.
    """
    for i in range(u.size):
        at = guide[int(u[i] * guide.size)]
        while cumulative[at] <= u[i]:
            at += 1
        u[i] = first + at


@kernel
def tally(x: ndarray, categories: int) -> ndarray:
    """Return how often each row has each whole number below `categories`, and ignore the rest."""
    counts = np.zeros((len(x), categories))
    for row in range(len(x)):
        for i in range(x.shape[1]):
            if 0 <= x[row, i] < categories:
                counts[row, np.uint32(x[row, i])] += 1
    return counts


@kernel
def _entries(states: ndarray, start: int, nodes: ndarray, steps: ndarray, out: ndarray) -> None:
    """Fill `out` with Σ state·step over the `nodes`, a place in a table, from `start` onwards."""
    out.fill(0)
    for at in range(nodes.size):
        column, step = states[nodes[at], start:], np.uint32(steps[at])
        for i in range(out.size):
            out[i] += np.uint32(step * np.uint32(column[i]))


@kernel
def draw_node(
    lanes: ndarray, states: ndarray, family: ndarray, steps: ndarray, cumulative: ndarray
) -> None:
    """Draw the last node of `family`, given the others; `states` is nodes × observations.

    `cumulative` is the node's table, summed along each row. Counting has no branch to mispredict.
    """
    count, flat = cumulative.shape[1], cumulative.ravel()
    u, first = np.empty(TILE), np.empty(TILE, np.uint32)
    for start in range(0, states.shape[1], TILE):
        own = states[family[-1], start : start + TILE]
        fill_uniform(lanes, u[: own.size], 0.0, 1.0)
        _entries(states, start, family[:-1], steps, first[: own.size])
        own.fill(0)
        for state in range(count - 1):
            edges = flat[state:]
            for i in range(own.size):
                own[i] += edges[first[i]] <= u[i]


@kernel
def count_node(states: ndarray, family: ndarray, steps: ndarray, counts: ndarray) -> None:
    """Add to `counts`, rows × entries of the table, each row's run of observations."""
    n = states.shape[1] // len(counts)
    rows_at_once = max(TILE // n, 1)
    entries = np.empty(rows_at_once * n, np.uint32)
    for row in range(len(counts)):
        at = row % rows_at_once
        if at == 0:
            _entries(states, row * n, family, steps, entries[: (len(counts) - row) * n])
        own, seen = counts[row], entries[at * n : (at + 1) * n]
        if own.size <= FEW_ENTRIES and n >= LONG_RUN:
            for entry in range(own.size):  # comparing is vectorised, and adding 1 is not
                total = np.int32(0)
                for i in range(n):
                    total = np.int32(total + (seen[i] == np.uint32(entry)))
                own[entry] += total
        else:
            for entry in seen:
                own[entry] += 1


@kernel
def without_replacement(u: ndarray, size: int) -> None:
    """Turn each row of uniform numbers, in place, into distinct whole numbers below `size`.

    These are the first steps of Fisher and Yates' shuffle. Only the places that it has changed are
    kept, in a hash table, so the time and the memory do not grow with `size`.
    """
    slots = 4
    while slots < 3 * u.shape[1]:
        slots *= 2
    places, holds = np.empty(slots, np.int64), np.empty(slots, np.int64)
    for row in u:
        places[:] = -1
        for i in range(row.size):
            own = _slot(places, i)
            replacement = holds[own] if places[own] == i else i
            chosen = min(i + int(row[i] * (size - i)), size - 1)
            slot = _slot(places, chosen)
            row[i] = holds[slot] if places[slot] == chosen else chosen
            places[slot], holds[slot] = chosen, replacement


@kernel(inline="always")
def _slot(places: ndarray, place: int) -> int:
    """Return where `place` is in the hash table, or else the empty slot in which it belongs."""
    slot = place & (places.size - 1)
    while places[slot] != place and places[slot] >= 0:
        slot = (slot + 1) & (places.size - 1)
    return slot
