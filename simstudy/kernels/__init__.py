"""This package has serial numba loops that release the GIL. `kernels.NAME` imports one's file.

Importing numba takes longer than checking a config, so nothing outside imports these files
directly. `__init__.pyi` lists them, so that calls of kernels are type-checked.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
