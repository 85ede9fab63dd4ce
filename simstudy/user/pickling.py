"""This module pickles a function that was passed as an object, for a worker process."""

import functools
import io
from collections.abc import Callable
from typing import Any

import cloudpickle

_CACHED_FUNCTION = type(functools.cache(print))


def pickled_function(function: Callable[..., Any]) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(function)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """This pickles a notebook's cached function by value, since a worker cannot import it."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is _CACHED_FUNCTION and (
            value.__module__ == "__main__" or "<locals>" in getattr(value, "__qualname__", "")
        ):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**options)(function)
