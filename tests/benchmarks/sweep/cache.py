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

        A stored one serves if it has that many data sets or more, and the same true params.
        """
        path = self.folder / f"{case.name}-n{n}.npz"
        stored = dict(np.load(path)) if path.exists() and not self.fresh else None
        seed = [zlib.crc32(case.name.encode()), n]
        if stored and len(stored["data"]) >= count and stored["params"] == repr(case.params):
            data, done = stored["data"], int(stored["searches"])
            reference = Reference(stored["heights"], stored["points"])
        else:
            data, done = case.draw((count, n), np.random.default_rng(seed)).astype(float), 0
            reference = Reference.empty(count, len(case.ranges))

        for number in range(done + 1, self.searches + 1):
            rng = np.random.default_rng([*seed, number])
            reference = search(Surface(case, data), reference, rng)
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial.npz")
            np.savez(
                partial, data=data, params=repr(case.params), searches=number, **reference._asdict()
            )
            partial.replace(path)
        return Surface(case, data[:count]), Reference(*(each[:count] for each in reference))
