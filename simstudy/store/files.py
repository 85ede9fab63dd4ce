"""This module writes a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simstudy.errors import SimstudyError

UNFINISHED = ".simstudy-unfinished"


@contextmanager
def failing_clearly(path: Path) -> Iterator[None]:
    """Turn a fault of the disk into a message about this file."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise SimstudyError(
            f"cannot write {path}: {cause}. The work so far is kept; "
            "the same command goes on from there."
        ) from None


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, to write under and then to rename.

    A draft that fails is removed.
    """
    draft = path.with_name(path.name + UNFINISHED)
    with failing_clearly(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        except BaseException:
            draft.unlink(missing_ok=True)
            raise


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with drafted(path) as draft:
        draft.write_bytes(content)
        draft.replace(path)
