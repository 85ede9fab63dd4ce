"""The compile options of every kernel."""

import sys
from collections.abc import Callable
from functools import cache, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
REORDERED = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function on first use, and keep it on disk where that can be written.

    Use as `@kernel`, or with numba's options: `@kernel(fastmath=REORDERED, inline="always")`.
    """
    if function is None:
        return partial(kernel, **options)
    # numba's cache misses edits to a kernel that is called from another file; a new name does not.
    function.__qualname__ += _stamp(function.__module__)
    compiler = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return compiler(cache=True)
    except RuntimeError:  # nowhere to write the cache
        return compiler()


@cache
def _stamp(module: str) -> str:
    """A digest of the kernel files that `module` imports, directly or through others."""
    digest = blake2b(digest_size=4)
    for value in list(vars(sys.modules[module]).values()):
        home = getattr(value, "__module__", None) or getattr(value, "__name__", "")
        if home.startswith(f"{__package__}.") and home != module:
            digest.update(Path(str(sys.modules[home].__file__)).read_bytes())
            digest.update(_stamp(home).encode())
    return "_" + digest.hexdigest()
