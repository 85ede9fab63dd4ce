"""References to the user's functions, and loading them in the process that calls them."""

import importlib
import importlib.util
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from simstudy.errors import Invalid, unknown
from simstudy.user.inputs import PACKAGE, Tracker, is_users, module_inputs


@dataclass(frozen=True)
class Site:
    """Where one run's code lives. `token` is new for each run, so that workers load it afresh.

    On a worker without this disk, `files` is unpacked and the paths under `root` move there.
    """

    token: str
    folder: Path
    cwd: Path
    search_path: tuple[Path, ...]
    root: Path | None = None
    files: Mapping[Path, bytes] = field(default_factory=dict, repr=False)

    def unpacked(self, into: Path) -> "Site":
        def moved(path: Path) -> Path:
            inside = self.root and path.is_relative_to(self.root)
            return (
                into / path.relative_to(str(self.root))
                if inside and is_users(f"{path}/_")
                else path
            )

        for folder in map(moved, (self.folder, self.cwd, *(path.parent for path in self.files))):
            folder.mkdir(parents=True, exist_ok=True)
        for path, content in self.files.items():
            moved(path).write_bytes(content)
        search_path = tuple(map(moved, self.search_path))
        return replace(
            self, folder=moved(self.folder), cwd=moved(self.cwd), search_path=search_path
        )


@dataclass(frozen=True)
class Function:
    """`text` is `file.py:name` or `module:name`; or a mere label, if the function is `pickled`."""

    text: str
    name: str
    site: Site = field(repr=False)
    pickled: bytes | None = field(default=None, repr=False)
    file: str = ""
    """Where a pickled function was written, which pickling forgets."""

    @property
    def identity(self) -> str:
        return self.text

    @property
    def version(self) -> str:
        """Nothing can tell whether an object has changed, so its estimates are never reused."""
        return self.site.token if self.pickled else ""

    @contextmanager
    def loaded(self) -> Iterator[Callable[..., Any]]:
        """The function, while its reads are watched. Raises `Invalid` if it cannot be loaded."""
        with (here := interpreter()).lock:
            here.enter(self.site)
            here.tracker.watching = self.text
            try:
                if self.text not in here.functions:
                    here.functions[self.text] = here.load(self)
                yield here.functions[self.text]
            finally:
                here.tracker.watching = ""

    def inputs(self) -> dict[str, str]:
        """What it has loaded in this process, with paths relative to the config's folder."""
        with self.loaded():
            here = interpreter()
            here.tracker.watching = ""
            found = here.tracker.closure(self.text, here.roots[self.text])
            return {_relative(name, here.site.folder): found[name] for name in sorted(found)}

    def place(self) -> str:
        """`mine.py:12`, where it is defined."""
        with self.loaded() as function:
            code = getattr(inspect.unwrap(function), "__code__", None)
        return f"{Path(code.co_filename).name}:{code.co_firstlineno}" if code else self.text


def _relative(name: str, folder: Path) -> str:
    if name.startswith(PACKAGE) or Path(name).anchor != folder.anchor:
        return name
    return Path(os.path.relpath(name, folder)).as_posix()


class Interpreter:
    """This process's share of the user's code. Global state makes it one thread at a time."""

    def __init__(self) -> None:
        self.lock, self.tracker = threading.RLock(), Tracker()
        self.own_modules, self.own_path = set(sys.modules), list(sys.path)
        self.site = Site("", Path(), Path(), ())
        self.scratch: Any = None
        self.functions: dict[str, Callable[..., Any]] = {}
        self.roots: dict[str, list[str]] = {}
        self.draws_globally: set[str] = set()
        self.errors: dict[str, BaseException] = {}

    def enter(self, site: Site) -> None:
        """Forget the last run's code, which may have been edited since."""
        if site.token == self.site.token:
            return
        for name in sys.modules.keys() - self.own_modules:
            about = getattr(sys.modules[name], "__dict__", {})
            if (file := about.get("__file__") or "").endswith(".py") and is_users(file):
                del sys.modules[name]
        self.functions.clear()
        self.tracker.forget()
        self.site = site
        sys.path[:] = dict.fromkeys(map(str, (site.folder, *site.search_path, *self.own_path)))
        # Bytecode is judged by size and whole seconds, so it can miss a quick edit.
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()
        os.chdir(site.cwd)

    def visit(self, site: Site) -> None:
        """Enter a site whose files have come with it."""
        from tempfile import TemporaryDirectory

        with self.lock:
            if site.token != self.site.token:
                scratch = TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True)
                self.enter(site.unpacked(Path(scratch.name)))
                self.scratch = scratch

    def load(self, function: Function) -> Callable[..., Any]:
        home, _, name = function.text.rpartition(":")
        try:
            if function.pickled:
                import pickle

                found = pickle.loads(function.pickled)
                if inspect.isfunction(found) and function.file:
                    found.__code__ = found.__code__.replace(co_filename=function.file)
                known = is_users(function.file) and Path(function.file).is_file()
                self.roots[function.text] = [function.file] if known else []
                return found
            if home.endswith(".py"):
                path = Path(os.path.abspath(self.site.folder / home))  # noqa: PTH100
                self.roots[function.text], module = [str(path)], _module_in(path)
            else:
                module = importlib.import_module(home)
                self.roots[function.text] = list(module_inputs(home, None))
        except Invalid:
            raise
        except (Exception, SystemExit) as error:
            raise Invalid(f"cannot load {function.text}: {described(error)}") from None
        try:
            found = reduce(getattr, name.split("."), module)
        except AttributeError:
            public = [each for each, value in vars(module).items() if callable(value)]
            raise Invalid(f"in {home}: {unknown('function', name, public)}") from None
        if not callable(found):
            raise Invalid(f"{function.text} is not a function")
        return found


@cache
def interpreter() -> Interpreter:
    return Interpreter()


def _module_in(path: Path) -> Any:
    """Under its own name where that is free, so that a neighbour's import finds the same module."""
    if not path.is_file():
        nearby = [each.name for each in path.parent.glob("*.py")]
        raise Invalid(f"in {path.parent}: {unknown('file', path.name, nearby)}")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    name = path.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        if getattr(sys.modules.get(name), "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def described(error: BaseException) -> str:
    """`ValueError: the message (mine.py:12)`, with the deepest line that is the user's."""
    lines = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        lines, message = [(error.filename, error.lineno or 1)], error.msg
    own = [f" ({Path(file).name}:{line})" for file, line in lines if is_users(file)]
    first = message.strip().partition("\n")[0][:200]
    text = f"{type(error).__name__}{': ' * bool(first)}{first}{''.join(own[-1:])}"
    return text.encode(errors="replace").decode()
