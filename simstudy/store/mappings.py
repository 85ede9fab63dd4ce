"""This module maps stored files into memory, and lets a pass reuse the mappings."""

import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

KEPT_MAPPED = 3
"""A pass keeps this many files mapped: enough for a series, its reference and its truths."""


def _map_anew(path: Path) -> mmap.mmap:
    with path.open("rb", buffering=0) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


_map: ContextVar[Callable[[Path], mmap.mmap]] = ContextVar("map", default=_map_anew)


def mapped(path: Path) -> mmap.mmap:
    """Return a file's bytes, which stay mapped into memory while anything refers to them."""
    return _map.get()(path)


@contextmanager
def keeping_files_mapped() -> Iterator[None]:
    """Keep the last few files that this thread has read mapped, since a pass reads on in them."""
    before = _map.set(lru_cache(KEPT_MAPPED)(_map_anew))
    try:
        yield
    finally:
        _map.reset(before)
