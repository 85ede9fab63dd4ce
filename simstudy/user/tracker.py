"""This module records what the user's code reads, writes, runs and imports in this process."""

import fnmatch
import os
import re
import sys
import sysconfig
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import wraps
from pathlib import Path
from types import FrameType
from typing import Any

from simstudy.provenance.outline import Statement, outline
from simstudy.user import mentions
from simstudy.user.inputs import SCRATCH, UNSTEADY, Kind, digest_of, files_in, is_users

Input = tuple[Kind, str]
"""An input is a kind and a subject. A path stays relative where the code gave it so."""

Origin = str | tuple[str, int]
"""An origin is what an input is charged to: the called function, or a file and a line in it."""

STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")

# These differ between processes or between shells, and say nothing about a study.
IGNORED_VARIABLES = re.compile(r"_|PWD|OLDPWD|SHLVL|PATH|\w+_(NUM|MAXIMUM)_THREADS")

MOST_SCRATCH_FILES = 1000  # that are remembered after they have been removed


class Route(Enum):
    """A route says what lies on the stack between an event and the user's nearest line."""

    STANDARD_LIBRARY = 1
    LIBRARY = 2
    IMPORT = 3


class Tracker:
    """The tracker charges each input to the user's lines on the stack, while it is `watched`.

    Python's audit events show most of what code does. A library written in C opens files unseen,
    but its Python side first passes the path through `os.fspath`, so that is wrapped too.
    """

    def __init__(self) -> None:
        self.function, self._caller = "", 0
        self._lock = threading.RLock()
        self._frame: FrameType | None = None
        """This is the frame that the event which is being handled came from."""
        self.loaded_packages: dict[str, str] = {}
        """These digests last as long as this process, which cannot load a package twice."""
        self.begin(Path.cwd())
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "exec": self._executed,
            "import": self._imported,
            "sqlite3.connect": self._handed_over,
            "ctypes.dlopen": self._handed_over,
            "subprocess.Popen": lambda program, words, cwd, _: self._ran(words, cwd),
            "os.system": self._ran,
            "os.listdir": lambda folder: self._listed(folder or ".", "*"),
            "os.scandir": self._scanned,
            "os.walk": lambda folder, *_: self._listed(folder, "**/*"),
            "glob.glob/2": lambda pattern, _, root, __: self._listed(root or "", pattern),
            "pathlib.Path.glob": self._listed,
            "pathlib.Path.rglob": lambda folder, pattern: self._listed(folder, f"**/{pattern}"),
            "os.putenv": lambda name, _: self._set_variables.add(os.fsdecode(name)),
            "os.unsetenv": lambda name: self._set_variables.add(os.fsdecode(name)),
            "os.rename": lambda old, new, *_: self._wrote(new),
            "os.mkdir": lambda folder, *_: self._made_folder(folder),
        }
        sys.addaudithook(self._audit)
        if hasattr(os, "register_at_fork"):  # a fork may copy the lock while it is held
            os.register_at_fork(after_in_child=lambda: setattr(self, "function", ""))
        os.fspath = self._wrapped(os.fspath, self._named)
        os.stat = self._wrapped(os.stat, self._looked_for)
        variables: Any = type(os.environ)
        variables.__getitem__ = self._wrapped(variables.__getitem__, self._read_variable)
        variables.__iter__ = self._wrapped(variables.__iter__, self._copied_variables)

    def begin(self, folder: Path) -> None:
        """Forget the last run's code. `folder` is where the new config is."""
        self.folder, self.cwd, self.environment = folder, Path.cwd(), dict(os.environ)
        self.digests: dict[Input, str] = {}
        """Each digest is taken when its input is first seen."""
        self.charges: dict[Origin, set[Input]] = defaultdict(set)
        self.executed: set[Path] = set()
        """These Python files of the user's have been run. `executions` counts their versions."""
        self.executions = 0
        self._outlines: dict[Path, list[Statement]] = {}
        self.scratch: set[str] = set()
        self._states: dict[str, Any] = {}
        self._suspects: set[str] = set()
        self._bystanders = {each.ident for each in threading.enumerate()}
        """The user's code did not start these threads, such as a Dask worker's own."""
        self._set_variables: set[str] = set()
        self._copier: tuple[int, int] | None = None
        self._begin_stretch()

    def restore_environment(self) -> None:
        """Undo what the last run's code did to the environment variables."""
        for name in self._set_variables:
            if name in self.environment:
                os.environ[name] = self.environment[name]
            else:
                os.environ.pop(name, None)

    def _begin_stretch(self) -> None:
        self._since = time.time_ns()
        self._touched: set[str] = set()
        self._absent: set[str] = set()

    @contextmanager
    def watched(self, function: str) -> Iterator[None]:
        """Charge what happens inside to a function; or to nothing, if its name is empty."""
        before, self.function, self._caller = self.function, function, threading.get_ident()
        try:
            yield
        finally:
            self.function = before

    def outline(self, file: Path) -> list[Statement]:
        """Return a file's statements as they were when it was run, or else when first asked for."""
        if file not in self._outlines:
            self._outlines[file] = outline(file)
        return self._outlines[file]

    def full_path(self, subject: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, subject))

    def digest(self, each: Input) -> str:
        """Return an input's digest when it was first seen, or `SCRATCH` if the code writes it."""
        kind, subject = each
        if kind == Kind.PACKAGE:
            if subject not in self.loaded_packages:
                self.loaded_packages[subject] = digest_of(kind, subject, {})
            return self.loaded_packages[subject]
        if kind not in (Kind.VARIABLE, Kind.IMPORT):
            subject = self.full_path(subject)
            if self._is_scratch(kind, subject):
                return SCRATCH
        if each not in self.digests:
            if kind in (Kind.FILE, Kind.NAMED):
                self._states.setdefault(subject, _state(subject))
            self.digests[each] = digest_of(kind, subject, self.environment)
        return self.digests[each]

    def _is_scratch(self, kind: Kind, path: str) -> bool:
        """Return whether the code writes this file, or one in this folder or pattern."""
        if not self.scratch:
            return False
        if path in self.scratch or any(str(each) in self.scratch for each in Path(path).parents):
            return True
        if kind == Kind.LISTING:
            return bool(fnmatch.filter(self.scratch, path.replace("**/", "*")))
        is_folder = isinstance(self._states.get(path), list)
        return is_folder and any(each.startswith(path + os.sep) for each in self.scratch)

    def must_repeat(self, trial: bool = False) -> bool:
        """Look for files that changed since the last look, and return whether to redo the work.

        The function may have written such a file through a library or another program, or someone
        may have edited it. Doing the same work again tells which: only the function's own file
        changes a second time. A `trial` is so short that a change is taken for the function's.
        """
        read = {self.full_path(subject) for kind, subject in self.digests if kind == Kind.FILE}
        changed = set()
        for path in (self._touched | self._states.keys() - read) & self._states.keys():
            if path not in self.scratch and (state := _state(path)) != self._states[path]:
                self._states[path] = state
                changed.add(path)
        self.scratch |= changed if trial else changed & self._suspects
        for path in self._suspects - changed:
            self._mark_edited(path)
        self._suspects = changed - self.scratch
        self._forget_removed_scratch()
        self._begin_stretch()
        return bool(self._suspects)

    def _mark_edited(self, path: str) -> None:
        present = digest_of(Kind.FILE, path, {})
        for (kind, subject), first in self.digests.items():
            is_this_file = kind in (Kind.FILE, Kind.NAMED) and self.full_path(subject) == path
            if is_this_file and first != present:
                self.digests[kind, subject] = UNSTEADY

    def _forget_removed_scratch(self) -> None:
        """Forget deleted scratch files: a function may use a new one in each of a million calls."""
        if len(self.scratch) > MOST_SCRATCH_FILES:
            gone = {path for path in self.scratch if _state(path) is None}
            for inputs in self.charges.values():
                inputs -= {each for each in inputs if self.full_path(each[1]) in gone}
            self.digests = {
                k: v for k, v in self.digests.items() if self.full_path(k[1]) not in gone
            }
            self.scratch -= gone

    def excuse_import(self, module: str) -> None:
        """Stop counting an import as an input. Its failure is counted, and it is tried again."""
        for inputs in self.charges.values():
            inputs.discard((Kind.IMPORT, module.partition(".")[0]))

    # What follows runs inside the user's calls.

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self.function and event in self._handlers:
            self._handle(self._handlers[event], args)

    def _wrapped(self, original: Callable[..., Any], handler: Callable[..., None]) -> Any:
        """Return a function that shows `handler` its arguments, and then calls `original`."""

        @wraps(original)
        def wrapper(*args: Any, **keywords: Any) -> Any:
            if self.function and args:
                self._handle(handler, args)
            return original(*args, **keywords)

        for ability in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if original in ability:
                ability.add(wrapper)
        return wrapper

    def _handle(self, handler: Callable[..., None], args: tuple[Any, ...]) -> None:
        """Pass an event to its handler, unless another's thread or a handler caused it."""
        thread = threading.get_ident()
        if thread in self._bystanders and thread != self._caller:
            return
        with self._lock:
            if self._frame:  # a handler's own doing
                return
            self._frame = sys._getframe(2)
            try:
                handler(*args)
            except (TypeError, ValueError):
                pass  # the code gave something that is no path, and is about to be told so
            finally:
                self._frame = None

    def _is_direct(self) -> bool:
        """Return whether the user's own line caused the event, and no function that it called."""
        return self._frame is not None and _is_users_code(self._frame.f_code.co_filename)

    def _route(self) -> Route:
        """Return what lies between the present event and the user's nearest line."""
        route = Route.STANDARD_LIBRARY
        for frame in _stack(self._frame):
            file = frame.f_code.co_filename
            if _is_users_code(file):
                break
            if file.startswith("<frozen importlib"):
                return Route.IMPORT
            if not file.startswith(STANDARD_LIBRARY) or "site-packages" in file:
                route = Route.LIBRARY
        return route

    def _charge(self, kind: Kind, subject: str) -> None:
        """Charge an input to the lines on the stack.

        What a module reads as it is imported concerns only those who use that statement.
        """
        each = (kind, subject)
        if each not in self.digests and self.digest(each) == SCRATCH and kind != Kind.NAMED:
            return
        for frame in _stack(self._frame):
            if is_users(file := frame.f_code.co_filename):
                self.charges[file, frame.f_lineno].add(each)
                if frame.f_code.co_name == "<module>":
                    return
        self.charges[self.function].add(each)

    def _subject(self, given: Any) -> str | None:
        """Return a path as an input names it, or None if it is not one of the user's."""
        if not isinstance(given, str | bytes | os.PathLike) or not (text := os.fsdecode(given)):
            return None
        path = os.path.abspath(text)  # `..` must go, and links must stay
        if not is_users(path):
            return None
        return os.path.normpath(text) if self.full_path(text) == path else path

    def _read(self, kind: Kind, subject: str) -> None:
        """Note a file as an input, or as scratch if it appeared while the code was running."""
        path = self.full_path(subject)
        if path not in self._touched:
            self._touched.add(path)
            state = None if path in self._states else _state(path)
            is_new = isinstance(state, tuple) and self._since <= state[0] <= time.time_ns()
            if is_new or (state and path in self._absent):
                self.scratch.add(path)
        self._charge(kind, subject)

    def _opened(self, given: Any, mode: Any, flags: int) -> None:
        """Note an opened file as written or as read. Imports are noted elsewhere."""
        if (subject := self._subject(given)) is None:
            return
        only_updates = flags & os.O_RDWR and not flags & (os.O_CREAT | os.O_TRUNC)
        if os.path.isdir(subject):
            return
        if flags & (os.O_WRONLY | os.O_RDWR) and not only_updates:
            self._wrote(subject)
        elif self._route() != Route.IMPORT and not self._is_module(subject):
            self._read(Kind.FILE, subject)

    def _is_module(self, subject: str) -> bool:
        """Return whether a path is a loaded module, whose source tracebacks and compilers read."""
        return subject.endswith(".py") and Path(self.full_path(subject)) in self.executed

    def _wrote(self, given: Any) -> None:
        if subject := self._subject(given):
            self.scratch.add(self.full_path(subject))

    def _made_folder(self, given: Any) -> None:
        if not os.path.exists(given):
            self._wrote(given)

    def _handed_over(self, given: Any) -> None:
        if isinstance(given, str):
            given = given.removeprefix("file:").partition("?")[0]
        self._named(given, Kind.FILE)

    def _named(self, given: Any, kind: Kind | None = None) -> None:
        """Note a path that the code has handed to something which may read it unseen."""
        if (subject := self._subject(given)) is None or self._is_module(subject):
            return
        path = self.full_path(subject)
        if (route := self._route()) == Route.IMPORT:
            return
        if os.path.isfile(path):
            self._read(kind or (Kind.FILE if route == Route.LIBRARY else Kind.NAMED), subject)
        elif not os.path.isdir(path):
            self._absent.add(path)
        elif route == Route.LIBRARY and self._is_data_folder(Path(path)):
            self._read(Kind.NAMED, subject)

    def _is_data_folder(self, folder: Path) -> bool:
        homes = (self.folder, self.cwd)
        holds_more = any(each.is_relative_to(folder) for each in (*homes, *self.executed))
        return not holds_more and any(folder.is_relative_to(each) for each in homes)

    def _looked_for(self, given: Any, *_: Any) -> None:
        if (subject := self._subject(given)) is None or self._is_module(subject):
            return
        if self._route() == Route.STANDARD_LIBRARY and not os.path.isdir(subject):
            self._charge(Kind.EXISTS, subject)

    def _scanned(self, folder: Any) -> None:
        for_iterdir = self._frame is not None and self._frame.f_code.co_name == "iterdir"
        if self._is_direct() or for_iterdir:  # and not on behalf of a pattern
            self._listed(folder or ".", "*")

    def _listed(self, folder: Any, pattern: Any) -> None:
        subject = self._subject(Path(os.fsdecode(folder), os.fsdecode(pattern)))
        if subject and self._route() == Route.STANDARD_LIBRARY:
            self._charge(Kind.LISTING, subject)

    def _executed(self, code: Any) -> None:
        """Note one of the user's Python files as it is run, with its statements at that time."""
        file = getattr(code, "co_filename", "<")
        if is_users(file) and os.path.isfile(file):
            path = Path(self.full_path(file))
            statements = outline(path)
            if path not in self.executed or statements != self._outlines[path]:
                self.executed.add(path)
                self._outlines[path] = statements
                self.executions += 1
            self._read(Kind.FILE, str(path))

    def _imported(self, module: str, *_: Any) -> None:
        if self._is_direct():
            self._charge(Kind.IMPORT, module.partition(".")[0])

    def _ran(self, command: Any, cwd: Any = None) -> None:
        """Note the inputs of a program: what its command names, and what those scripts name."""
        if self._route() == Route.IMPORT:
            return
        words = [command] if isinstance(command, str | bytes | os.PathLike) else list(command)
        start = Path(os.fsdecode(cwd or ".")).absolute()
        texts = [os.fsdecode(each) for each in words]
        self._absent |= {os.path.normpath(start / each) for each in texts}
        files, variables = mentions.in_command(texts, start, self.scratch)
        for file in files:
            self._read(Kind.NAMED, str(file))
        for name in variables:
            self._variable(name)

    def _read_variable(self, _: Any, name: Any) -> None:
        """Note a variable that the user's own code reads. Libraries read dozens, such as HOME."""
        for frame in _stack(self._frame):
            if _is_users_code(frame.f_code.co_filename):
                if (id(frame), frame.f_lasti) != self._copier:
                    self._variable(os.fsdecode(name))
                return
            if frame.f_code.co_name not in ("get", "getenv", "__contains__", "expandvars"):
                return

    def _copied_variables(self, _: Any) -> None:
        """Note a copy such as `dict(os.environ)`, which reads every variable only to pass it on."""
        for frame in _stack(self._frame):
            if _is_users_code(frame.f_code.co_filename):
                self._copier = (id(frame), frame.f_lasti)
                return

    def _variable(self, name: str) -> None:
        if not IGNORED_VARIABLES.fullmatch(name):
            self._charge(Kind.VARIABLE, name)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_users_code(file: str) -> bool:
    """Return whether code from this file is the user's. A notebook's functions have no file."""
    return is_users(file) or (file.startswith("<") and not file.startswith("<frozen "))


def _state(path: str) -> Any:
    """Return a file's time and size, a list of those for a folder, or None if it is absent."""
    with suppress(OSError):
        if os.path.isdir(path):
            return [_state(str(each)) for each in files_in(Path(path))]
        found = os.stat(path)
        return found.st_mtime_ns, found.st_size
    return None
