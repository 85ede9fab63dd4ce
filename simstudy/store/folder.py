"""A results folder: one run at a time, and no harm to files that simstudy did not write."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from filelock import FileLock, Timeout

from simstudy.errors import InputError, SimstudyError
from simstudy.store.estimates import Store
from simstudy.store.files import UNFINISHED, write_atomically
from simstudy.store.index import Index

INDEX, LEDGER, LOCK = "simstudy-index.json", "simstudy-outputs.json", "simstudy.lock"


class Folder:
    """The ledger has a digest of each output that was written. Only those are ever replaced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.estimates = path / "estimates"

    def store(self) -> Store:
        return Store(self.estimates)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process ends, however it ends."""
        lock = FileLock(self.estimates / LOCK, timeout=0)
        try:
            self.estimates.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            message = f"another run is using {self.path}; wait for it, or choose another --out"
            raise SimstudyError(message) from None
        except OSError as error:
            message = f"cannot write to {self.path}: {error.strerror}; choose another --out"
            raise InputError(message) from None
        try:
            yield
        finally:
            lock.release()

    def read_index(self) -> Index:
        try:
            return Index.from_json((self.estimates / INDEX).read_bytes())
        except OSError:
            raise InputError(f"{self.path} holds no results of simstudy") from None
        except (ValueError, KeyError, TypeError):
            message = f"{self.estimates / INDEX} is damaged; run the config again to rebuild it"
            raise InputError(message) from None

    def write_index(self, index: Index) -> None:
        write_atomically(self.estimates / INDEX, index.to_json())

    def outputs(self) -> list[str]:
        return list(self._ledger())

    def check_free(self, names: list[str]) -> None:
        """Refuse to go on if writing these would overwrite someone else's work."""
        ledger = self._ledger()
        fault = {True: "was changed since simstudy wrote it", False: "was not written by simstudy"}
        taken = [
            f"{self.path / name} {fault[name in ledger]}; move it, or choose another --out"
            for name in names
            if (self.path / name).exists() and not self._ours(name, ledger)
        ]
        if taken:
            raise InputError("\n".join(taken))

    def clear_outputs(self) -> None:
        """Remove earlier outputs, so that none can pass for a result of what comes next."""
        ledger = self._ledger()
        self.check_free(list(ledger))
        for name in ledger:
            (self.path / name).unlink(missing_ok=True)
            (self.path / (name + UNFINISHED)).unlink(missing_ok=True)
            if Path(name).parent.name:
                with suppress(OSError):
                    (self.path / name).parent.rmdir()
        (self.estimates / LEDGER).unlink(missing_ok=True)

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Write outputs by their path in the folder. The ledger goes first, in case of a kill."""
        ledger = self._ledger()
        free = {
            name: content
            for name, content in files.items()
            if not (self.path / name).exists() or self._ours(name, ledger)
        }
        for name in free:
            (self.path / name).unlink(missing_ok=True)
        ledger |= {name: _digest(content) for name, content in free.items()}
        write_atomically(self.estimates / LEDGER, json.dumps(ledger, indent=1).encode())
        for name, content in free.items():
            write_atomically(self.path / name, content)
        self.check_free([name for name in files if name not in free])

    def _ours(self, name: str, ledger: Mapping[str, str]) -> bool:
        path = self.path / name
        return name in ledger and path.is_file() and _digest(path.read_bytes()) == ledger[name]

    def _ledger(self) -> dict[str, str]:
        try:
            ledger = dict(json.loads((self.estimates / LEDGER).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}
        inside = self.path.resolve()
        return {k: v for k, v in ledger.items() if (inside / k).resolve().is_relative_to(inside)}


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()
