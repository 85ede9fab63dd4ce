"""What the user's code loads: its own files, data files and installed packages.

Stored estimates carry a digest of each, and are reused only while all are unchanged.
"""

import ast
import hashlib
import os
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import FrameType
from typing import Any

PACKAGE = "package "
"""What starts the name of an input that is an installed package; the others are paths."""

_NOT_THE_USERS = tuple(
    str(Path(each)) + os.sep
    for each in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *(sysconfig.get_path("scripts"), "/proc", "/sys", "/dev"),
    )
)
_SIMSTUDY = Path(__file__).parents[1]


@cache
def is_users(file: str) -> bool:
    path = Path(file).absolute()
    if file.startswith("<") or str(path).startswith(_NOT_THE_USERS) or path.suffix == ".pyc":
        return False
    return not path.is_relative_to(_SIMSTUDY) and "site-packages" not in path.parts


def digest_of(name: str, folder: Path) -> str:
    """The present digest of an input; paths are relative to `folder`."""
    if name.startswith(PACKAGE):
        return _package_digest(name.removeprefix(PACKAGE))
    try:
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return "absent"


def _package_digest(name: str) -> str:
    """From the installer's record of its Python files, which is the same on every machine."""
    from importlib import metadata

    found = list(metadata.distributions(name=name)) or [
        metadata.distribution(each) for each in metadata.packages_distributions().get(name, ())
    ]
    record = [line for each in found for line in (each.read_text("RECORD") or "").splitlines()]
    lines = [each.version for each in found] + sorted(each for each in record if ".py," in each)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


class Tracker:
    """Watches this process through Python's audit events, and charges each file that is read or
    executed to the user's files on the stack. A digest is taken when the file is first seen."""

    def __init__(self) -> None:
        self.watching = ""  # the function that is running, which is charged if no file can be
        self.forget()
        sys.addaudithook(self._audit)

    def forget(self) -> None:
        self.digests: dict[str, str] = {}
        self.loads: dict[str, set[str]] = defaultdict(set)
        self.written: set[str] = set()
        self.parsed: set[str] = set()

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if not self.watching or event not in ("open", "exec"):
            return
        function, self.watching = self.watching, ""
        try:
            file = getattr(args[0], "co_filename", None) if event == "exec" else args[0]
            if isinstance(file, str | os.PathLike) and is_users(file := os.fspath(file)):
                path = os.path.abspath(file)  # noqa: PTH100 - `..` must go, and links must stay
                if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
                    self.written.add(path)
                elif not Path(path).is_dir():
                    self._charge(path, function, data=event == "open")
        finally:
            self.watching = function

    def _charge(self, path: str, function: str, data: bool) -> None:
        frame: FrameType | None = sys._getframe(1)
        readers: list[str] = []
        while frame:
            name = frame.f_code.co_filename
            if is_users(name):
                readers.append(name)
            elif data and not readers and name.startswith("<frozen importlib"):
                return  # a library reading its own settings as it is imported
            frame = frame.f_back
        self.note(path)
        for reader in readers or [function]:
            self.loads[reader].add(path)

    def note(self, name: str) -> None:
        if name not in self.digests:
            self.digests[name] = digest_of(name, Path())

    def closure(self, function: str, roots: list[str]) -> dict[str, str]:
        """The digests of some inputs, and of all that those import and read."""
        found: dict[str, str] = {}
        waiting = [*roots, *self.loads[function]]
        while waiting:
            if (name := waiting.pop()) in found or name in self.written:
                continue
            self.note(name)
            found[name] = self.digests[name]
            if name.endswith(".py") and name not in self.parsed:
                # A module that another file imported first raises no event of its own.
                self.parsed.add(name)
                self.loads[name].update(_imports(Path(name)))
            waiting += self.loads[name]
        return found


def _imports(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for each in node.names:
                yield from module_inputs(each.name, None)
        elif isinstance(node, ast.ImportFrom):
            within = [str(file.parents[node.level - 1])] if node.level else None
            for each in node.names:
                yield from module_inputs(f"{node.module or ''}.{each.name}".lstrip("."), within)


def module_inputs(dotted: str, within: list[str] | None) -> Iterator[str]:
    """The user's files along a dotted name, or the installed package that it belongs to."""
    parts = dotted.split(".")
    if within is None and parts[0] in {*sys.stdlib_module_names, "simstudy"}:
        return
    for part in parts:
        loaded = getattr(sys.modules.get(part), "__spec__", None) if within is None else None
        if (spec := loaded or PathFinder.find_spec(part, within)) is None:
            return
        if spec.origin and not is_users(spec.origin):
            yield PACKAGE + parts[0]
            return
        yield from filter(None, [spec.origin])
        within = list(spec.submodule_search_locations or ())
