"""This module keeps files in the user's cache folder, which only save time and may be removed."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def cache_file(name: str, suffix: str) -> Path:
    """Return the path of a cached file that is derived from code, for this version of Python."""
    from platformdirs import user_cache_path

    return user_cache_path("simstudy") / "code" / f"{name}.{sys.implementation.cache_tag}.{suffix}"


def save(file: Path, content: bytes) -> None:
    """Write a cached file, if that is possible. Other processes see all of it or none."""
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_bytes(content)
        draft.replace(file)
