"""The seeded data sets of a case and their reference, computed once and kept on disk."""

import zlib

import numpy as np

from tests.benchmarks.sweep.search import Reference, search
from tests.benchmarks.sweep.surface import Surface


def reference_for(case, n, count, folder, fresh=False):
    """The `Surface` of `count` data sets of size `n`, and its `Reference`.

    A file in `folder` serves if it has that many data sets or more, and the same true params.
    """
    path = folder / f"{case.name}-n{n}.npz"
    if path.exists() and not fresh:
        with np.load(path) as stored:
            if len(stored["data"]) >= count and stored["params"] == repr(case.params):
                reference = Reference(stored["heights"][:count], stored["points"][:count])
                return Surface(case, stored["data"][:count]), reference

    rng = np.random.default_rng([zlib.crc32(case.name.encode()), n])
    data = np.asarray(case.draw((count, n), rng), float)
    surface = Surface(case, data)
    reference = search(surface, rng)
    folder.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, data=data, params=repr(case.params), **reference._asdict())
    partial.replace(path)
    return surface, reference
