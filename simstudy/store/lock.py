"""This module lets only one run at a time use a results folder."""

import errno
import json
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from simstudy.errors import InputError, SimstudyError

# What network and cluster file systems answer if they cannot lock files.
CANNOT_LOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)


@contextmanager
def locked(file: Path, folder: Path) -> Iterator[None]:
    """Hold a lock that ends with this process, however that ends. Messages name `folder`."""
    with ExitStack() as stack:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_system_lock(file) if _can_lock(file) else _claim(file, folder))
        except TimeoutError:
            message = f"another run is using {folder}; wait for it, or choose another --out"
            raise SimstudyError(message) from None
        except OSError as error:
            message = f"cannot write to {folder}: {error.strerror}; choose another --out"
            raise InputError(message) from None
        yield


def _system_lock(file: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(file, timeout=0)


def _can_lock(file: Path) -> bool:
    """Return whether the file system that holds `file` can lock files.

    The lock's own file is not used for asking, lest another run take the question for a run.
    """
    if os.name != "posix":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=file.parent) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno not in CANNOT_LOCK
    return True


@contextmanager
def _claim(lock: Path, folder: Path) -> Iterator[None]:
    """Hold a folder by a file that names this process, where files cannot be locked.

    A file that names a process which has ended is taken over.
    """
    file = lock.with_suffix(".claim")
    with suppress(FileNotFoundError):
        if _has_ended(file, folder):
            file.unlink()
    try:
        with file.open("x") as opened:
            json.dump([socket.gethostname(), os.getpid()], opened)
    except FileExistsError:
        raise TimeoutError from None
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def _has_ended(claim: Path, folder: Path) -> bool:
    try:
        host, process = json.loads(claim.read_bytes())
    except (ValueError, TypeError):
        host, process = "an unknown machine", 0
    if host != socket.gethostname():
        raise SimstudyError(
            f"a run on {host} is using {folder}, or was killed there. This file system cannot "
            f"lock files, so simstudy cannot tell which; if that run has ended, remove {claim}"
        )
    return not psutil.pid_exists(process)
