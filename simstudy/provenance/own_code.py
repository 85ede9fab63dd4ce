"""This module takes digests of parts of simstudy itself, since two checkouts with one version
number may differ.

Parsing the whole package takes about a second, so the results are kept in the user's cache folder.
"""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.caching.files import cache_file, save
from simstudy.provenance.identity import digest
from simstudy.provenance.outline import Statement, parse
from simstudy.provenance.reach import PACKAGE, Reach, is_simstudy

_LOADED_AT = time.time()


class OwnCode(NamedTuple):
    """This is a digest of some of simstudy's parsed code, with the files that the code is in."""

    digest: str
    files: list[str]

    def was_replaced(self) -> bool:
        """Return whether one of the files has changed since this process loaded simstudy.

        The process may then run a mixture of old and new code, which no digest describes.
        """
        try:
            written = [(PACKAGE / each).stat().st_mtime for each in self.files]
        except OSError:
            return True
        return any(_LOADED_AT < each <= time.time() for each in written)


def reached_from(names: Iterable[str]) -> OwnCode:
    """Return the code that some dotted names in simstudy reach."""
    return _reached_from(tuple(sorted(names)))


@cache
def _reached_from(names: tuple[str, ...]) -> OwnCode:
    def follow() -> OwnCode:
        reach = Reach(is_simstudy, _outline).add_dotted(names)
        files = [file.relative_to(PACKAGE) for file, found in reach.reached.items() if found]
        return OwnCode(reach.digest(), list(map(str, files)))

    return OwnCode(*_remembered(digest(str(PACKAGE), names), sources_digest(), follow))


@cache
def whole_code_digest() -> str:
    """Return a digest of all of simstudy's parsed code, without comments and docstrings."""
    return _remembered(
        digest(str(PACKAGE)),
        sources_digest(),
        lambda: digest([each.digest for file in _sources() for each in _outline(Path(file))]),
    )


@cache
def sources_digest() -> str:
    """Return a digest of the text of all of simstudy's files, which needs no parsing."""
    return sha256(b"\0".join(_sources().values()).replace(b"\r\n", b"\n")).hexdigest()


@cache
def _sources() -> dict[str, bytes]:
    """Return the content of each of simstudy's files, read without the delay of pathlib."""
    sources = {}
    for folder, subfolders, names in os.walk(PACKAGE):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for path in (f"{folder}{os.sep}{name}" for name in sorted(names) if name.endswith(".py")):
            with FileIO(path) as file:
                sources[path] = file.read()
    return sources


@cache
def _outline(file: Path) -> list[Statement]:
    if file.parent == Path(__file__).parent:  # the code that takes digests decides no number
        return []
    source = _sources().get(str(file)) or file.read_bytes()
    parser = _sources()[str(Path(__file__).with_name("outline.py"))]
    name = sha256(source + parser).hexdigest()[:32]
    return [Statement(*each) for each in _remembered(name, "", lambda: parse(source))]


def _remembered(name: str, stamp: str, compute: Callable[[], Any]) -> Any:
    """Return the cached value under a name and a stamp, or compute it and try to save it."""
    file = cache_file(name, "json")
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(file.read_bytes())[stamp]
    value = compute()
    save(file, json.dumps({stamp: value}).encode())
    return value
