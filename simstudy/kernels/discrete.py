"""These kernels draw from tables of probabilities, and count what was drawn."""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel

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
def _entries(states: ndarray, nodes: ndarray, steps: ndarray, out: ndarray) -> None:
    """Fill `out` with each observation's place in a table: Σ state·step over the `nodes`."""
    out[:] = 0
    for at in range(nodes.size):
        column, step = states[nodes[at]], steps[at]
        for i in range(out.size):
            out[i] += step * column[i]


@kernel
def draw_node(
    states: ndarray, family: ndarray, steps: ndarray, cumulative: ndarray, u: ndarray
) -> None:
    """Fill in the last node of `family`, given the others; `states` is nodes × observations.

    `cumulative` is the node's table, summed along each row. Counting has no branch to mispredict.
    """
    own, count, flat = states[family[-1]], cumulative.shape[1], cumulative.ravel()
    first = np.empty(u.size, np.uint32)
    _entries(states, family[:-1], steps, first)
    own[:] = 0
    for state in range(count - 1):
        edges = flat[state:]
        for i in range(u.size):
            own[i] += edges[first[i]] <= u[i]


@kernel
def count_node(states: ndarray, family: ndarray, steps: ndarray, counts: ndarray) -> None:
    """Add to `counts`, rows × entries of the table, each row's run of observations."""
    entries = np.empty(states.shape[1], np.uint32)
    _entries(states, family, steps, entries)
    for row, seen in enumerate(entries.reshape(len(counts), -1)):
        own = counts[row]
        if own.size <= FEW_ENTRIES and seen.size >= LONG_RUN:
            for entry in range(own.size):  # comparing is vectorised, and adding 1 is not
                total = np.int32(0)
                for i in range(seen.size):
                    total = np.int32(total + (seen[i] == np.uint32(entry)))
                own[entry] += total
            continue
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
