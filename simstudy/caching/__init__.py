"""This package keeps what was computed: in memory with `cached_property`, and on disk in `files`.

All of simstudy uses this `cached_property`, and ruff refuses that of `functools`. In Python 3.11
that one holds a single lock for all instances of a class while it computes, so two threads could
not fit two blocks at once.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property  # noqa: TID251 - type checkers know only this one
else:

    class cached_property:
        """This property is computed when it is first read, and is then kept in the instance.

        Two threads that read it at once may both compute it. Both then get the value that was
        finished first.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.name, self.compute(instance))
