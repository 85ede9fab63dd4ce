"""Digests of parts of simstudy itself. Two checkouts may differ and have one version number.

Parsing the package takes seconds, so the results are kept in the user's cache folder.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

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
    """Return a digest of all the parsed code of simstudy, so comments and docstrings do not
    count.
    """
    return _remembered(
        digest(str(PACKAGE)),
        sources_digest(),
        lambda: digest([each.digest for file in _sources() for each in _outline(file)]),
    )


@cache
def sources_digest() -> str:
    """Return a digest of the text of all of simstudy's files, which needs no parsing."""
    return sha256(b"\0".join(_sources().values()).replace(b"\r\n", b"\n")).hexdigest()


@cache
def _sources() -> dict[Path, bytes]:
    sources: dict[Path, bytes] = {}
    for folder, subfolders, names in os.walk(PACKAGE):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        files = [Path(folder, name) for name in sorted(names) if name.endswith(".py")]
        sources |= {file: file.read_bytes() for file in files}
    return sources


@cache
def _outline(file: Path) -> list[Statement]:
    if file.parent == Path(__file__).parent:  # the code that takes digests decides no number
        return []
    source = _sources().get(file) or file.read_bytes()
    parser = _sources()[Path(__file__).with_name("outline.py")]
    name = sha256(source + parser).hexdigest()[:32]
    return [Statement(*each) for each in _remembered(name, "", lambda: parse(source))]


def _remembered(name: str, stamp: str, compute: Callable[[], Any]) -> Any:
    """Return the cached value under a name and a stamp, or compute it and try to save it."""
    from platformdirs import user_cache_path

    file = user_cache_path("simstudy") / "code" / f"{name}.{sys.implementation.cache_tag}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(file.read_bytes())[stamp]
    value = compute()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_text(json.dumps({stamp: value}))
        draft.replace(file)
    return value
