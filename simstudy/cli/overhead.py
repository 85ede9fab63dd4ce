"""This module shortens the start and the end of a command, which are most of a small study's time.

What it does affects the whole process, so the API, which runs in the user's process, does without.
None of it changes a result.
"""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from typing import Any

# The libraries' imports make about 500,000 objects, and a large grid millions, none of them
# garbage. The collector runs after this many new ones.
OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

# SciPy imports the first two and numba the third, which takes 0.07 s, and no command uses them.
UNUSED_MODULES = ("numpy.f2py", "numpy.testing", "yaml")


@contextmanager
def reduced() -> Iterator[None]:
    """Set up this process to run one command quickly, and to end after it."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # saves starting threads that would be stopped
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, _LazyFinder())
    try:
        yield
    finally:
        gc.freeze()  # spares a last collection, which would look at every object


class _LazyFinder:
    """This finder puts off running each of `UNUSED_MODULES` until something in it is used."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in UNUSED_MODULES else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec
