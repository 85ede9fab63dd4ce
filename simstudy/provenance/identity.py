"""This module takes digests that say whether two things would give the same numbers."""

import dataclasses
import platform
from collections.abc import Mapping
from functools import cache
from hashlib import blake2b
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

LIBRARIES = ("simstudy", "numpy", "scipy", "numba", "pandas", "pyarrow", "joblib", "seaborn")


def digest(*values: Any) -> str:
    """Return 16 hexadecimal digits that are the same for equal values, in any process."""
    return blake2b(repr(_canonical(values)).encode(), digest_size=8).hexdigest()


def _canonical(value: Any) -> Any:
    """Convert a value to built-in types whose `repr` is the same for equal values, anywhere."""
    if value is None or isinstance(value, (str, int, bytes)):
        return value
    if type(value) in (tuple, list):  # These are common, and the checks below are slow.
        return [_canonical(each) for each in value]
    if isinstance(value, float | np.number):
        return float(value) + 0.0
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, blake2b(np.ascontiguousarray(value).tobytes()).hexdigest()
    if isinstance(value, Mapping):
        return [(str(key), _canonical(each)) for key, each in value.items()]
    if isinstance(value, list | tuple | np.ndarray):
        return [_canonical(each) for each in value]
    if getattr(value, "identity", None) is not None:
        return _canonical(value.identity)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [_canonical(getattr(value, each.name)) for each in dataclasses.fields(value)]
    if isinstance(value, Path):
        return value.name
    if isinstance(value, FunctionType) and not value.__module__.startswith("simstudy."):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = value.__code__, value.__defaults__, [each for each in held if each is not value]
        return value.__qualname__, _canonical(parts)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _canonical(value.co_consts)
    if isinstance(value, FunctionType | type):
        return value.__qualname__
    import joblib

    return joblib.hash(value)


@cache
def versions() -> dict[str, str]:
    """Return the installed versions of Python and of `LIBRARIES`, by name."""
    from importlib.metadata import version

    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
