"""This module shortens the start and the end of a command, which are most of a small study's time.

What it does affects the whole process, so the API, which runs in the user's process, does without.
None of it changes a result.
"""

import atexit
import dataclasses
import gc
import marshal
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import CodeType
from typing import Any

from simstudy.caching.files import cache_file, save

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
    ending = _Ending()
    atexit.register(
        ending.leave
    )  # It is registered first, and so runs after all that libraries add.
    try:
        with _dataclass_methods_cached():
            yield
    except SystemExit as stop:
        ending.status = stop.code if isinstance(stop.code, int) else None
        raise
    finally:
        gc.freeze()


class _Ending:
    """This ends the process without freeing each of its objects, which would take 0.05 s."""

    status: int | None = None
    """This is the exit status, or None after an unexpected error, which ends in the usual way."""

    def leave(self) -> None:
        if self.status is not None:
            with suppress(OSError, ValueError, AttributeError):  # The stream is closed or absent.
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(self.status)


class _LazyFinder:
    """This finder puts off running each of `UNUSED_MODULES` until something in it is used."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in UNUSED_MODULES else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


@contextmanager
def _dataclass_methods_cached() -> Iterator[None]:
    """Keep the compiled methods of dataclasses from one command to the next, which saves 0.1 s.

    `dataclasses` writes each method as text and passes it to `exec`, so that it is compiled anew
    with every import. Here that name finds a function that looks the text up first.
    """
    file = cache_file("dataclasses", "marshal")
    compiled: dict[str, CodeType] = {}
    with suppress(OSError, EOFError, ValueError, TypeError):
        compiled.update(marshal.loads(file.read_bytes()))
    count = len(compiled)

    def execute(text: str, *namespaces: Any) -> None:
        if text not in compiled:
            compiled[text] = compile(text, "<string>", "exec")
        exec(compiled[text], *namespaces)

    vars(dataclasses)["exec"] = execute
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]
        if len(compiled) > count:
            save(file, marshal.dumps(compiled))
