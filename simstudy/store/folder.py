"""A results folder: its estimates, its index, its outputs and what is known of its last run."""

import json
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.errors import InputError
from simstudy.store import lock
from simstudy.store.estimates import Store
from simstudy.store.files import write_atomically
from simstudy.store.index import Index
from simstudy.store.outputs import Outputs

INDEX, LEDGER, LOCK = "simstudy-index.json", "simstudy-outputs.json", "simstudy.lock"
LAST_RUN = "simstudy-last-run.json"

OF_OTHER_COMMANDS = {"solution.csv"}
"""Outputs that a run does not make again, and so leaves alone."""


@dataclass
class LastRun:
    """What the next command needs to know besides the index. Paths are relative to the folder."""

    config: str = ""
    """The config's file, if it had one."""
    unrepeatable: dict[str, list[list[str]]] = field(default_factory=dict)
    """By source, the fields and columns that differ each time that they are computed."""
    statements: dict[str, list[str]] = field(default_factory=dict)
    """By Python file, the digests of the statements that the user's functions reached."""
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each file that they read."""
    audits: dict[str, list[str]] = field(default_factory=dict)
    """By cell and source, what the audit of its fitter found."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.estimates = path / "estimates"

    def store(self) -> Store:
        """Results read from it later, perhaps after the working directory has changed."""
        return Store(self.estimates.absolute())

    def locked(self) -> AbstractContextManager[None]:
        return lock.locked(self.estimates / LOCK, self.path)

    def relative(self, path: Path) -> str:
        """A path as the folder's files record it, so that a project can be moved as a whole."""
        path, inside = path.resolve(), self.path.resolve()
        return os.path.relpath(path, inside) if path.anchor == inside.anchor else str(path)

    def resolve(self, recorded: str) -> Path:
        return (self.path.resolve() / recorded).resolve()

    def read_index(self) -> Index:
        try:
            return Index.from_json((self.estimates / INDEX).read_bytes())
        except OSError:
            raise InputError(f"{self.path} holds no results of simstudy") from None
        except (ValueError, KeyError, TypeError):
            raise DamagedIndex(
                f"{self.estimates / INDEX} is damaged; run the config again to rebuild it"
            ) from None

    def last_index(self) -> Index | None:
        """None if there is none, or it is damaged. One of a later format is refused."""
        try:
            return self.read_index() if (self.estimates / INDEX).is_file() else None
        except DamagedIndex:
            return None

    def write_index(self, index: Index) -> None:
        write_atomically(self.estimates / INDEX, index.to_json())

    def read_last_run(self) -> LastRun:
        try:
            return LastRun(**json.loads((self.estimates / LAST_RUN).read_bytes()))
        except (OSError, ValueError, TypeError):
            return LastRun()

    def write_last_run(self, run: LastRun) -> None:
        write_atomically(self.estimates / LAST_RUN, json.dumps(vars(run)).encode())

    @property
    def _outputs(self) -> Outputs:
        return Outputs(self.path, self.estimates / LEDGER)

    def check_free(self, names: list[str]) -> None:
        """Refuse to go on if writing these would displace a file that simstudy never wrote."""
        self._outputs.check_free(names)

    def publish(self, files: Mapping[str, bytes]) -> list[str]:
        """Write outputs beside the others. Returns remarks on edited files that were set aside."""
        return self._outputs.replace(files)

    def replace_outputs(self, files: Mapping[str, bytes]) -> list[str]:
        """As `publish`, and remove the earlier outputs, so that none can pass for a new one."""
        return self._outputs.replace(files, set(self._outputs.names()) - OF_OTHER_COMMANDS)


class DamagedIndex(InputError):
    pass
