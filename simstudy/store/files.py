"""Writing a file so that it is either whole or absent."""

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
        raise SimstudyError(
            f"cannot write {path}: {error.strerror}. The work so far is kept; "
            "the same command goes on from there."
        ) from None


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    draft = path.with_name(path.name + UNFINISHED)
    with failing_clearly(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
