"""The seeded data sets of a case and their reference, computed once and kept on disk."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.benchmarks.sweep.search import Reference, search
from tests.benchmarks.sweep.surface import Surface


@dataclass(frozen=True)
class Cache:
    folder: Path
    fresh: bool = False
    """Whether to ignore what is stored."""
    searches: int = 1
    """How many searches, each from other starts, a reference must have had at least."""

    def reference(self, case, n, count):
        """The `Surface` of `count` data sets of size `n`, and its `Reference`.

        Stored data sets serve if they have the same true params. Any that are lacking are added.
        """
        path = self.folder / f"{case.name}-n{n}.npz"
        data, reference, searches = self._stored(path, case, n)
        seed = [zlib.crc32(case.name.encode()), n]
        if (lacking := count - len(data)) > 0:
            rng = np.random.default_rng([*seed, 0, len(data)])
            data = np.vstack([data, case.draw((lacking, n), rng)])
            unsearched = Reference.empty(lacking, len(case.ranges))
            reference = Reference(*map(np.concatenate, zip(reference, unsearched, strict=True)))
            searches = np.append(searches, np.zeros(lacking, int))

        for number in range(searches[:count].min() + 1, self.searches + 1):
            rows = np.flatnonzero(searches[:count] < number)
            so_far = Reference(*(each[rows] for each in reference))
            rng = np.random.default_rng([*seed, number])
            found = search(Surface(case, data[rows]), so_far, rng)
            reference.heights[rows], reference.points[rows], searches[rows] = *found, number
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial.npz")
            arrays = {"data": data, "searches": searches, **reference._asdict()}
            np.savez(partial, params=repr(case.params), **arrays)
            partial.replace(path)
        return Surface(case, data[:count]), Reference(*(each[:count] for each in reference))

    def _stored(self, path, case, n):
        """The stored data sets, their `Reference`, and how many searches each has had."""
        stored = dict(np.load(path)) if path.exists() and not self.fresh else None
        if not stored or stored["params"] != repr(case.params):
            return np.empty((0, n)), Reference.empty(0, len(case.ranges)), np.zeros(0, int)
        searches = stored["searches"] + np.zeros(len(stored["data"]), int)
        return stored["data"], Reference(stored["heights"], stored["points"]), searches
