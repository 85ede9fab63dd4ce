"""A checked study, as the engine takes it."""

from collections.abc import Mapping
from dataclasses import dataclass

from simstudy.model import Cell, Estimator
from simstudy.store.index import Index
from simstudy.user.code import Code
from simstudy.user.functions import Function


@dataclass(frozen=True)
class Source:
    """An estimator bound to a cell. Stored estimates are reused if they have its `fingerprint`."""

    name: str
    fingerprint: str
    stream: str
    estimator: Estimator
    timeout: float | None = None


@dataclass(frozen=True)
class Job:
    """A cell and all that is computed on its data. `key` names its data's stream and its folder."""

    key: str
    cell: Cell
    sources: tuple[Source, ...]

    def user_code(self, source: Source) -> tuple[Function, ...]:
        """The user's functions that a source's estimates depend on."""
        return (*self.cell.model.user_code, *source.estimator.user_code)


@dataclass(frozen=True)
class Study:
    """`jobs` has the work behind each cell of `index`, by key."""

    index: Index
    jobs: Mapping[str, Job]
    code: Code
