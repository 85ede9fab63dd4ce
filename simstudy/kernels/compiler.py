"""This module sets the compile options of every kernel, and caches its machine code."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from simstudy.provenance.own_code import reached_from

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
REORDERED = {"reassoc", "contract", "nsz"}

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, **options: Any) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function on first use, and keep it on disk where that can be written.

    Use as `@kernel`, or with numba's options: `@kernel(fastmath=REORDERED, inline="always")`.
    """
    if function is None:
        return partial(kernel, **options)
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    if stamp := _stamp(function.__module__):
        # numba's cache misses edits to a kernel that is called from another file. With the stamp
        # in the name of its files, machine code is never found for any other source.
        function.__qualname__ += f"_{stamp}"
        with suppress(RuntimeError):  # nowhere to write the cache
            compiled._cache = _ForgivingCache(function)
    return compiled


@cache
def _stamp(module: str) -> str:
    """Return a digest of a file of kernels and all it reaches, or "" if that is not known."""
    code = reached_from([f"{module}.*"])
    return "" if code.was_replaced() else code.digest[:8]


class _ForgivingCache(FunctionCache):
    """This is numba's cache, but a damaged file or a failed write only costs compiling again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load cached machine code without importing numba's compiler.

        numba's own method imports all that compiling needs, which takes a seventh of a small
        study's time. Machine code needs only the runtime that allocates its arrays.
        """
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            self._discard_index()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            # The index is written first, and may now point at the code of another signature.
            self._discard_index()

    def _discard_index(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()
