"""A checked study, as the engine takes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from simstudy.model import Cell, Estimator
from simstudy.store.index import Index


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


@dataclass(frozen=True)
class Study:
    """`jobs` has the work behind each cell of `index`, by key."""

    index: Index
    jobs: Mapping[str, Job]
    path: Path | None = None
