"""This module refers to the user's functions, and loads them in the process that calls them."""

import importlib
import importlib.util
import inspect
import os
import pickle
import random
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from simstudy.errors import Invalid, unknown
from simstudy.provenance.values import ValueDigests
from simstudy.user.dependencies import Dependencies, GlobalVariables, digest_of_value
from simstudy.user.inputs import AS_AN_OBJECT, PATH_KINDS, Kind, digest_of, is_users, split
from simstudy.user.tracker import Input, Tracker

LONGEST_MESSAGE = 200  # in characters


@dataclass(frozen=True)
class CodeSite:
    """This says where one run's code lives.

    `token` is new for each run, so that workers load it afresh.

    On a worker without this disk, `files` is unpacked and the paths under `root` move there.
    """

    token: str
    folder: Path
    cwd: Path
    search_path: tuple[Path, ...]
    root: Path | None = None
    files: Mapping[Path, bytes] = field(default_factory=dict, repr=False)
    moved_to: Path | None = None
    """This is where `root` has been unpacked."""

    def unpacked(self, into: Path) -> "CodeSite":
        """Write the files into a folder, and return the site as it stands there."""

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
        folder, cwd = moved(self.folder), moved(self.cwd)
        return replace(self, folder=folder, cwd=cwd, search_path=search_path, moved_to=into)

    def name_of(self, each: Input) -> str:
        """Return an input's name, which stays the same when the project is moved to another place.

        A path is relative to the config's folder, or starts with `./` if the code gave it
        relative to the working directory.
        """
        kind, subject = each
        if kind not in PATH_KINDS:
            return f"{kind} {subject}"
        path, folder = Path(subject), self.folder
        if not path.is_absolute():
            return f"{kind} ./{path.as_posix()}"
        if self.root and self.moved_to and not path.is_relative_to(self.moved_to):
            folder = self.root / folder.relative_to(self.moved_to)  # a file on a shared disk
        relative = os.path.relpath(path, folder) if path.anchor == folder.anchor else path
        return f"{kind} {Path(relative).as_posix()}"

    def path_of(self, subject: str) -> Path:
        """Return the file that the subject of an input's name stands for."""
        start = self.cwd if subject.startswith("./") else self.folder
        return Path(os.path.normpath(start / subject))

    def digest_now(self, name: str, environment: Mapping[str, str]) -> str:
        """Return the present digest of an input other than code and values."""
        kind, subject = split(name)
        subject = str(self.path_of(subject)) if kind in PATH_KINDS else subject
        return digest_of(kind, subject, environment)


@dataclass(frozen=True)
class Function:
    """This refers to a user's function, without loading it.

    `text` is `file.py:name` or `module:name`; or the `label`, if the function is `pickled`.
    """

    text: str
    name: str
    label: str
    """This is its name, with a number if the study has an earlier function of that name."""
    site: CodeSite = field(repr=False)
    pickled: bytes | None = field(default=None, repr=False)
    file: str = ""
    """This is where a pickled function was written, which pickling forgets."""

    @property
    def identity(self) -> str:
        """Return the key of the function's random streams. Renaming its file changes no number."""
        return self.label

    @contextmanager
    def loaded(self) -> Iterator[Callable[..., Any]]:
        """Give the function itself, and watch what it reads.

        Raises `Invalid` if it cannot be loaded.
        """
        with (here := interpreter()).lock:
            here.enter(self.site)
            if self.label not in here.functions:
                here.load(self)
            with here.tracker.watched(self.label):
                yield here.functions[self.label]

    def inputs(self) -> dict[str, str]:
        """Return, by name, the digest of all that it has been seen to depend on in this process."""
        with self.loaded(), (here := interpreter()).tracker.watched(""):
            found = here.dependencies[self.label].inputs()
            return {here.site.name_of(each): state for each, state in found.items()}

    def description(self) -> "Description":
        """Return what loading the function shows. Only the process of the trial calls can do so."""
        with self.loaded():
            here = interpreter()
        values = {here.site.name_of(k): v for k, v in here.values[self.label].items()}
        reach = here.dependencies[self.label].reach
        modules: dict[Path, set[str]] = {file: set() for file in reach.reached}
        for file, statement in reach.statements():
            modules[file].add(statement.digest)
        read = set(map(here.site.name_of, here.tracker.digests))
        return Description(values, modules, read, here.constants[self.label])

    def place(self) -> str:
        """Return where the function is defined, as in `mine.py:12`."""
        with self.loaded() as function:
            code = getattr(inspect.unwrap(function), "__code__", None)
        return f"{Path(code.co_filename).name}:{code.co_firstlineno}" if code else self.text


class Description(NamedTuple):
    """A description is what loading a function shows of it."""

    values: dict[str, str]
    """These are the digests of the function's inputs that are objects in memory."""
    modules: dict[Path, set[str]]
    """This has, by file, the digests of the statements that the function reaches."""
    read: set[str]
    """This names all that has been read so far, even by statements that it does not reach."""
    constants: dict[tuple[str, str], str]
    """For a function passed as an object, this has the digests of its modules' constants."""


class Interpreter:
    """This holds the user's code as it is loaded in this process.

    It has global state, so only one thread may use it at a time.
    """

    def __init__(self) -> None:
        self.lock, self.tracker = threading.RLock(), Tracker()
        self.own_modules, self.own_path = set(sys.modules), list(sys.path)
        self.site = CodeSite("", Path(), Path(), ())
        self.scratch: Any = None
        self.functions: dict[str, Callable[..., Any]] = {}
        self.dependencies: dict[str, Dependencies] = {}
        self.makes_trials = False
        self.variables = GlobalVariables(self.tracker)
        self.values: dict[str, dict[Input, str]] = {}
        self.constants: dict[str, dict[tuple[str, str], str]] = {}
        self.draws_globally: set[str] = set()
        self.errors: dict[str, BaseException] = {}

    def enter(self, site: CodeSite) -> None:
        """Forget the last run's code, which may have been edited since."""
        if site.token == self.site.token:
            return
        forgotten: set[str] = set()
        for name in sorted(sys.modules.keys() - self.own_modules):
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
            # A folder with no __init__.py has no file, and cannot outlive the package it is in.
            is_orphan = not file and name.rpartition(".")[0] in forgotten
            if is_orphan or (file.endswith(".py") and is_users(file)):
                forgotten.add(name)
                del sys.modules[name]
        self.functions.clear()
        self.draws_globally.clear()
        self.tracker.restore_environment()
        self.site = site
        sys.path[:] = dict.fromkeys(map(str, (site.folder, *site.search_path, *self.own_path)))
        # Bytecode is judged by size and whole seconds, so it can miss a quick edit.
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()
        os.chdir(site.cwd)
        self.tracker.begin(site.folder)
        self.variables = GlobalVariables(self.tracker)

    def visit(self, site: CodeSite) -> None:
        """Enter a site whose files have come with it."""
        with self.lock:
            if site.token != self.site.token:
                scratch = TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True)
                self.enter(site.unpacked(Path(scratch.name)))
                self.scratch = scratch

    def load(self, function: Function) -> None:
        """Import a function and start to follow its dependencies. Raises `Invalid`."""
        try:
            with self.tracker.watched(function.label):
                found, module = self._find(function)
        except Invalid:
            raise
        except (Exception, SystemExit) as error:
            raise Invalid(f"cannot load {function.text}: {described(error)}") from None
        values: dict[Input, str] = {}
        if module is None:
            digests = ValueDigests((str(self.site.folder),))
            values[Kind.CODE, f"{function.label}|{AS_AN_OBJECT}"] = digest_of_value(digests, found)
            own = Dependencies(
                self.tracker, function.label, None, digests.references, digests.texts, found
            )
        else:
            name, file = function.text.rpartition(":")[2], getattr(module, "__file__", None) or "<"
            if file.endswith(".py") and is_users(file):
                home = Path(self.tracker.full_path(file)), name
                own = Dependencies(self.tracker, function.label, home)
            else:
                own = Dependencies(
                    self.tracker, function.label, None, [f"{module.__name__}.{name}"]
                )
        if self.makes_trials:
            self.variables.record_new_modules()
            self.values[function.label] = values | own.values(self.variables)
            self.constants[function.label] = own.constants() if function.pickled else {}
        self.functions[function.label], self.dependencies[function.label] = found, own

    def _find(self, function: Function) -> tuple[Callable[..., Any], ModuleType | None]:
        """Return the function, and the module that it was named in."""
        # What a module draws as it is imported must be the same in every worker.
        np.random.seed(0)
        random.seed(0)
        if function.pickled:
            found = pickle.loads(function.pickled)
            if inspect.isfunction(found) and function.file:
                found.__code__ = found.__code__.replace(co_filename=function.file)
            return found, None
        home, _, name = function.text.rpartition(":")
        if home.endswith(".py"):
            module = _module_in(self.site.path_of(home.removeprefix("./")))
        else:
            module = importlib.import_module(home)
        try:
            found = reduce(getattr, name.split("."), module)
        except AttributeError:
            public = [each for each, value in vars(module).items() if callable(value)]
            raise Invalid(f"in {home}: {unknown('function', name, public)}") from None
        if not callable(found):
            raise Invalid(f"{function.text} is not a function")
        return found, module


@cache
def interpreter() -> Interpreter:
    return Interpreter()


def _module_in(path: Path) -> Any:
    """Import a file, under its own name if that is free, so that other imports find it too."""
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
    """Return `ValueError: the message (mine.py:12)`, with the deepest line that is the user's."""
    lines = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        lines, message = [(error.filename, error.lineno or 1)], error.msg
    own = [f" ({Path(file).name}:{line})" for file, line in lines if is_users(file)]
    first = message.strip().partition("\n")[0][:LONGEST_MESSAGE]
    text = f"{type(error).__name__}: {first}" if first else type(error).__name__
    text += own[-1] if own else ""
    return text.encode(errors="replace").decode()
