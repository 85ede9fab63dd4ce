"""A results folder holds the estimates, their index, the outputs and a record of the last run."""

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
"""A run does not make these outputs again, and so leaves them alone."""


@dataclass
class LastRun:
    """This records what the next command needs to know besides the index.

    Paths are relative to the folder.
    """

    config: str = ""
    """This is the path of the config's file, if it had one."""
    unrepeatable: dict[str, list[list[str]]] = field(default_factory=dict)
    """This holds, by source, the fields and columns that differ with each computation."""
    statements: dict[str, list[str]] = field(default_factory=dict)
    """This holds, by Python file, digests of the statements that the user's functions reached."""
    files: dict[str, str] = field(default_factory=dict)
    """This holds the digest of each file that the user's functions read."""
    audits: dict[str, list[str]] = field(default_factory=dict)
    """This holds, by cell and source, what the audit of the fit found."""


class Folder:
    """A folder is the place of one study's results, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.estimates = path / "estimates"

    def store(self) -> Store:
        """Return the folder's store, by an absolute path in case the working directory changes."""
        return Store(self.estimates.absolute())

    def locked(self) -> AbstractContextManager[None]:
        return lock.locked(self.estimates / LOCK, self.path)

    def relative(self, path: Path) -> str:
        """Return a path as the folder's files record it, so that a project can be moved whole."""
        path, inside = path.resolve(), self.path.resolve()
        return os.path.relpath(path, inside) if path.anchor == inside.anchor else str(path)

    def resolve(self, recorded: str) -> Path:
        """Return the absolute path of one that `relative` gave."""
        return (self.path.resolve() / recorded).resolve()

    def read_index(self) -> Index:
        """Return the stored index. Raises `InputError` if it is absent or cannot be read."""
        try:
            return Index.from_json((self.estimates / INDEX).read_bytes())
        except OSError:
            raise InputError(f"{self.path} holds no results of simstudy") from None
        except (ValueError, KeyError, TypeError):
            raise DamagedIndex(
                f"{self.estimates / INDEX} is damaged; run the config again to rebuild it"
            ) from None

    def last_index(self) -> Index | None:
        """Return the stored index, or None if it is absent or damaged.

        Raises `InputError` if the index has a later format.
        """
        try:
            return self.read_index() if (self.estimates / INDEX).is_file() else None
        except DamagedIndex:
            return None

    def write_index(self, index: Index) -> None:
        write_atomically(self.estimates / INDEX, index.to_json())

    def read_last_run(self) -> LastRun:
        """Return the record of the last run, or a blank one if it is absent or damaged."""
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
        """Write outputs and remove the earlier ones, so that none can pass for a new one."""
        return self._outputs.replace(files, set(self._outputs.names()) - OF_OTHER_COMMANDS)


class DamagedIndex(InputError):
    """This error says that a folder has an index, but that it cannot be read."""
