"""This module defines a checked study, in the form that the engine runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from simstudy.core.model import Cell, Estimator
from simstudy.store.index import Index
from simstudy.user.code import Code
from simstudy.user.functions import Function


@dataclass(frozen=True)
class Source:
    """A source is an estimator bound to a cell, as the engine runs it and the store keeps it.

    Its `fingerprint` is a digest of what the config says of it. A run that has a results folder
    extends that with the version of the code that it chose. `stream` is the key of the estimator's
    own random numbers.
    """

    name: str
    fingerprint: str
    stream: str
    estimator: Estimator
    timeout: float | None = None
    is_users_function: bool = False
    """Whether it is the user's function alone, with no built-in estimator around it."""


@dataclass(frozen=True)
class Job:
    """A job is a cell and all that is computed on its data.

    `key` names its data's stream and its folder.
    """

    key: str
    cell: Cell
    sources: tuple[Source, ...]
    recipes: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The `Recipe` of each source that has one, by fingerprint. Workers are not sent these."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"recipes": {}}

    def user_code(self, source: Source) -> tuple[Function, ...]:
        """Return the user's functions that a source's estimates depend on."""
        return (*self.cell.model.execution.user_code, *source.estimator.user_code)


@dataclass(frozen=True)
class Study:
    """A study is a checked config. `jobs` has the work behind each cell of `index`, by key."""

    index: Index
    jobs: Mapping[str, Job]
    code: Code
    name: str
    """What a message calls the config, such as its file's name."""
