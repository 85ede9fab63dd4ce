"""This module names what a user's function depends on, and takes digests of those inputs.

An input is named by its kind and its subject, as in `file data/x.csv` or `variable CUT`. Stored
estimates carry a digest of each, and are reused only while all of them are unchanged.
"""

import glob
import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path

from simstudy.provenance.identity import digest
from simstudy.provenance.outline import file_digest
from simstudy.provenance.own_code import whole_code_digest
from simstudy.provenance.reach import PACKAGE, locate


class Kind(StrEnum):
    """These are the kinds of input that a function can depend on."""

    CODE = "code"
    """The input is the statements that a function reaches in one of the user's modules."""
    VALUE = "value"
    """The input is a global variable that it reaches, as that stands once the module is loaded."""
    FILE = "file"
    NAMED = "named"
    """The input is a file or a folder that the code names, and may read unseen."""
    EXISTS = "exists"
    LISTING = "listing"
    """The input is the names of the files that match a pattern."""
    VARIABLE = "variable"
    PACKAGE = "package"
    IMPORT = "import"
    """The input is whether a module can be found, for code that carries on without it."""


PATH_KINDS = (Kind.FILE, Kind.NAMED, Kind.EXISTS, Kind.LISTING)

AS_AN_OBJECT = "<object>"
"""This stands for the module's name of a function that was passed as an object."""

ABSENT = "absent"
SCRATCH = "scratch"
"""This stands for the digest of a file that the function writes itself, so is no input."""
UNSTEADY = "changed"
"""This stands for the digest of an input that changed while the estimates were being made."""

_NOT_THE_USERS = tuple(
    str(Path(each)) + os.sep
    for each in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *(sysconfig.get_path("scripts"), str(PACKAGE), "/proc", "/sys", "/dev"),
    )
)


@lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    """Return whether a file is the user's own, and not part of Python, a library or the system."""
    path = Path(file).absolute()
    if file.startswith("<") or str(path).startswith(_NOT_THE_USERS) or path.suffix == ".pyc":
        return False
    return not {"site-packages", "dist-packages", "__pycache__"} & set(path.parts)


def split(name: str) -> tuple[str, str]:
    """Return an input's kind and its subject."""
    kind, _, subject = name.partition(" ")
    return kind, subject


def in_words(name: str) -> str:
    """Return what a message calls an input."""
    kind, subject = split(name)
    function, _, part = subject.partition("|")
    is_own_module = part in ("", AS_AN_OBJECT)
    words: dict[str, str] = {
        Kind.CODE: f"the code of {function}" if is_own_module else f"the code in {part}",
        Kind.VALUE: f"the value of {part}",
        Kind.LISTING: f"the list of files {subject.removeprefix('./')}",
        Kind.VARIABLE: f"the environment variable {subject}",
        Kind.PACKAGE: f"the package {subject}",
        Kind.IMPORT: f"the package {subject}",
    }
    return words.get(kind, f"the file {subject.removeprefix('./')}" if kind in PATH_KINDS else name)


def digest_of(kind: str, subject: str, environment: Mapping[str, str]) -> str:
    """Return the digest of an input as it is now. The subject of a file is its full path."""
    if kind == Kind.VARIABLE:
        return digest(environment[subject]) if subject in environment else ABSENT
    if kind == Kind.PACKAGE:
        return package_digest(subject)
    if kind == Kind.IMPORT:
        return "present" if locate(subject) else ABSENT
    if kind == Kind.EXISTS:
        return "present" if os.path.exists(subject) else ABSENT  # noqa: PTH110 - it never raises
    if kind == Kind.LISTING:
        return _listing_digest(Path(subject))
    return _contents_digest(Path(subject))


def _listing_digest(pattern: Path) -> str:
    """Return the digest of the names that match a pattern.

    They count from the pattern's first wildcard on, so that a project can be moved.
    """
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), pattern.parent.parts)))
    matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207
    names = (each.parts[fixed:] for each in matches if each.is_file() or _holds_data(each))
    return digest(sorted("/".join(each) for each in names))


def _holds_data(folder: Path) -> bool:
    """Return whether a folder has a file at any depth, other than those that a run leaves."""
    for place, folders, files in os.walk(folder):
        if Path(place).name in ("__pycache__", "estimates") or "estimates" in folders:
            folders.clear()
        elif files:
            return True
    return False


def _contents_digest(path: Path) -> str:
    """Return a digest of a file or a whole folder. Of a Python file, only the code counts."""
    try:
        if path.is_dir():
            return digest({str(f.relative_to(path)): _contents_digest(f) for f in files_in(path)})
        if not path.is_file():
            return ABSENT
        if path.suffix == ".py":
            return file_digest(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ABSENT


def files_in(folder: Path) -> list[Path]:
    return sorted(f for f in folder.rglob("*") if f.is_file() and "__pycache__" not in f.parts)


def package_digest(name: str) -> str:
    """Return the digest of an installed package, given its import name or its installed name.

    It comes from the installer's record of the Python files, which is the same on every machine.
    """
    from importlib import metadata

    if name == PACKAGE.name:
        return whole_code_digest()
    if found := list(metadata.distributions(name=name)):
        record = [line for each in found for line in (each.read_text("RECORD") or "").splitlines()]
        lines = [each.version for each in found] + sorted(each for each in record if ".py," in each)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
    if (place := locate(name)) is None:
        return ABSENT
    return _contents_digest(place.parent if place.stem == "__init__" else place)


def packages_behind(modules: Iterable[str]) -> set[str]:
    """Return the installed packages that provide some top-level modules, with all they require."""
    wanted = set(modules) - sys.stdlib_module_names
    return {package for name in wanted if locate(name) for package in _packages_behind(name)}


@cache
def _packages_behind(module: str) -> frozenset[str]:
    from importlib import metadata

    if module == PACKAGE.name:
        return frozenset([module])
    waiting, found = [module], set()
    if not any(metadata.distributions(name=module)):
        waiting = list(metadata.packages_distributions().get(module, ()))
    while waiting:
        name = waiting.pop().lower().replace("_", "-")
        for each in metadata.distributions(name=name) if name not in found else ():
            found.add(name)
            required = [line for line in each.requires or () if ";" not in line]
            waiting += [re.split(r"[^\w.-]", line)[0] for line in required]
    return frozenset(found or [module])
