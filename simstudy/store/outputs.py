"""This module writes a results folder's outputs whole, and never over someone's own work."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b
from itertools import count
from pathlib import Path

from simstudy.errors import InputError
from simstudy.store.files import UNFINISHED, failing_clearly, write_atomically


class Outputs:
    """This manages the output files under `folder`.

    The `ledger` file has a digest of each one that was written.
    """

    def __init__(self, folder: Path, ledger: Path) -> None:
        self.folder, self.ledger = folder, ledger

    def names(self) -> list[str]:
        return list(self._read_ledger())

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if one of these names is taken by a file that simstudy never wrote."""
        ledger = self._read_ledger()
        taken = [
            f"{self.folder / name} was not written by simstudy; move it, or choose another --out"
            for name in names
            if name not in ledger and (self.folder / name).exists()
        ]
        if taken:
            raise InputError("\n".join(taken))

    def replace(self, files: Mapping[str, bytes], outdated: Collection[str] = ()) -> list[str]:
        """Write files by their path in the folder, and remove the `outdated` outputs.

        No earlier output is touched until all the new ones are on disk. One that someone has
        changed is set aside; the remarks that are returned say where.
        """
        ledger = self._read_ledger()
        gone = [name for name in outdated if name not in files]
        drafts = {name: self.folder / (name + UNFINISHED) for name in [*files, *gone]}
        try:
            for name, content in files.items():
                with failing_clearly(self.folder / name):
                    drafts[name].parent.mkdir(parents=True, exist_ok=True)
                    drafts[name].write_bytes(content)
            remarks = [self._set_aside(name) for name in drafts if self._is_edited(name, ledger)]
            # After a kill, the old and the new content are both simstudy's own.
            new = {name: _digest(content) for name, content in files.items()}
            self._write_ledger(ledger | {k: f"{v} {ledger.get(k, '')}" for k, v in new.items()})
            for name, draft in drafts.items():
                with failing_clearly(self.folder / name):
                    if name in files:
                        draft.replace(self.folder / name)
                    else:
                        (self.folder / name).unlink(missing_ok=True)
        finally:
            for draft in drafts.values():
                with suppress(OSError):
                    draft.unlink()
        for folder in {(self.folder / name).parent for name in gone} - {self.folder}:
            with suppress(OSError):  # it still holds something
                folder.rmdir()
        self._write_ledger({name: v for name, v in (ledger | new).items() if name not in gone})
        return remarks

    def _is_edited(self, name: str, ledger: Mapping[str, str]) -> bool:
        path = self.folder / name
        if not path.is_file():
            return path.exists()
        with failing_clearly(path):
            return _digest(path.read_bytes()) not in ledger.get(name, "").split()

    def _set_aside(self, name: str) -> str:
        """Rename an output that someone has edited, and return a remark that says so."""
        path = self.folder / name
        endings = (f"-edited-{number}" if number > 1 else "-edited" for number in count(1))
        names = (path.with_stem(path.stem + each) for each in endings)
        free = next(each for each in names if not each.exists())
        with failing_clearly(path):
            path.rename(free)
        return f"{path} was not as simstudy wrote it, so it is kept as {free.name}."

    def _read_ledger(self) -> dict[str, str]:
        """Return the digests by output, without any whose path leads outside the folder."""
        try:
            ledger = dict(json.loads(self.ledger.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        inside = self.folder.resolve()
        return {k: v for k, v in ledger.items() if (inside / k).resolve().is_relative_to(inside)}

    def _write_ledger(self, ledger: Mapping[str, str]) -> None:
        write_atomically(self.ledger, json.dumps(ledger, indent=1).encode())


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()
