"""This module holds the functions that one config names, and tries them before a run."""

import atexit
import importlib
import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from simstudy.core.params import ANY, REQUIRED, Custom, Param, Scope, evaluated
from simstudy.errors import Invalid, SimstudyError
from simstudy.provenance.values import ValueDigests
from simstudy.user import isolation
from simstudy.user.dependencies import digest_of_value
from simstudy.user.functions import CodeSite, Function, interpreter
from simstudy.user.inputs import SCRATCH, Kind, digest_of, package_digest, split
from simstudy.user.isolation import Lost, Process

T = TypeVar("T")

_TRIALS = Process()  # kept between runs, which saves a notebook its start-up
atexit.register(_TRIALS.kill)

_LOADED_PACKAGES: dict[str, str] = {}
"""This has the digest of each package that the user's code has loaded in any worker."""

WHOLE_TOLERANCE = 1e-9  # a formula's value this near a whole number is passed as an int


def is_function(written: Any) -> bool:
    return callable(written) or (
        isinstance(written, str) and (":" in written or written.endswith(".py"))
    )


@dataclass(frozen=True)
class FunctionSignature:
    """This describes the parameters of a user's function.

    `defaults` has every parameter after the positional ones that simstudy fills.
    """

    place: str
    about: str
    positional: tuple[str, ...]
    defaults: Mapping[str, Any]
    takes_any: bool
    filled: tuple[str, ...] = ()
    """These are the function's own names for the positional parameters."""

    def params(self, given: Mapping[str, Any], *filled: str) -> dict[str, Param]:
        """Declare the params that a config may pass. Every value stays as it was written."""
        names = [*self.defaults, *(given if self.takes_any else ())]
        return {
            name: Param(f"a parameter of the function at {self.place}", AS_WRITTEN, default)
            for name in names
            if name not in filled
            and (
                (default := self.defaults.get(name, REQUIRED)) is not NotImplemented
                or name in given
            )
        }


def _as_written(value: Any, name: str, scope: Scope) -> Any:
    """Return a value as it was written, or that of a `{formula: ...}`, as an int if it is whole."""
    if not (isinstance(value, Mapping) and list(value) == ["formula"]):
        return ANY.read(value, name, scope)
    number = evaluated(str(value["formula"]), name, scope)
    is_whole = (
        isinstance(number, float)
        and abs(number) < 2**53
        and abs(number - round(number)) < WHOLE_TOLERANCE
    )
    return round(number) if is_whole and (round(number) or not number) else number


AS_WRITTEN = Custom(_as_written, "anything; {formula: ...} is evaluated")


class Code:
    """This holds the user's functions of one config, and the present digests of their inputs."""

    def __init__(self, folder: Path) -> None:
        search_path = tuple(Path(each).absolute() for each in sys.path)
        folder = Path(os.path.normpath(folder))
        self.site = CodeSite(os.urandom(8).hex(), folder, Path.cwd(), search_path)
        self.digests: dict[str, str] = {}
        """This has the digest of each input, by name, as this run first found it."""
        self.used: set[str] = set()
        """This run's code has used these inputs. An older version used the other `digests`."""
        self.modules: dict[Path, set[str]] = defaultdict(set)
        """This has, by file, the digests of the statements that the functions reach."""
        self.needed_to_load: set[str] = set()
        """This names all that the modules read when imported, whether it matters or not."""
        self.data_files: dict[Path, str] = {}
        """This has the digest of each file that the config names for a built-in model to read."""
        self._values: dict[str, dict[str, str]] = {}
        self._values_again: dict[str, dict[str, str]] = {}
        self._functions: dict[Any, Function] = {}
        self._trials: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the site alone: models and methods hold on to this, and workers need no trials."""
        return Code, (self.site.folder,), {"site": self.site}

    def note_data_file(self, path: Path) -> None:
        if (path := path.absolute()) not in self.data_files:
            self.data_files[path] = digest_of(Kind.FILE, str(path), {})

    def function(self, written: Any) -> Function:
        """Return a reference to a function that is named in text, or is passed as an object."""
        if not self._functions:
            _replace_outdated_processes()
        key = _spelling(written) if isinstance(written, str) else id(written)
        if key not in self._functions:
            self._functions[key] = (
                self._named(key) if isinstance(key, str) else self._given(written)
            )
        return self._functions[key]

    def _label(self, name: str) -> str:
        namesakes = sum(each.name == name for each in self._functions.values())
        return f"{name} #{namesakes + 1}" if namesakes else name

    def _named(self, text: str) -> Function:
        name = text.rpartition(":")[2].rpartition(".")[2]
        return Function(text, name, self._label(name), self.site)

    def _given(self, function: Any) -> Function:
        from simstudy.user.pickling import pickled_function  # cloudpickle takes long to import

        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        name = name.strip("<>")
        try:
            pickled = pickled_function(function)
        except Exception as error:
            raise Invalid(f"{name} cannot be sent to a worker process: {error}") from None
        file = function.__code__.co_filename if inspect.isfunction(function) else ""
        label = self._label(name)
        return Function(label, name, label, self.site, pickled, file)

    def trial(
        self, key: Any, function: Function, call: Callable[[], T], timeout: float | None = None
    ) -> T:
        """Return what `call` returns in another process, where it is made once for each key.

        Raises `Invalid` or `Lost`.
        """
        if (key := (function.text, key)) not in self._trials:
            try:
                self._load(function)  # which does not count against a timeout
                self._trials[key], inputs = _TRIALS.call(
                    _with_inputs, function, call, timeout=timeout
                )
                self._note(inputs)
                self.used.update(inputs)
            except (Invalid, Lost) as error:
                self._trials[key] = error
        if isinstance(outcome := self._trials[key], Invalid | Lost):
            raise outcome
        return outcome

    def _load(self, function: Function) -> None:
        """Load a function in the process of the trials, and note what it depends on."""
        found, inputs = _call_twice_if_lost(_with_inputs, function, function.description)
        self.needed_to_load |= found.read
        if function.label not in self._values:
            _check_constants(function, found.constants)
            self._values[function.label] = found.values
            self._note(found.values | inputs)
            for file, statements in found.modules.items():
                self.modules[file] |= statements

    def _note(self, inputs: Mapping[str, str]) -> None:
        for name, state in inputs.items():
            if name not in self.digests or state == SCRATCH:
                self.digests[name] = state
            if split(name)[0] == Kind.PACKAGE:
                _LOADED_PACKAGES.setdefault(name, state)

    def values(self, function: Function) -> dict[str, str]:
        """Return the digests of the objects that a function reaches. Workers report none."""
        return self._values[function.label]

    def present(self, function: Function, names: Iterable[str]) -> Mapping[str, str]:
        """Return the digests of at least these inputs of a function, as a worker would find them.

        Code and values that the function no longer reaches have none.
        """
        outside = (name for name in names if split(name)[0] not in (Kind.CODE, Kind.VALUE))
        if new := [name for name in outside if name not in self.digests]:
            self._note(self._ask(_digests_now, function, new))
        return self.digests

    def differs_with_each_loading(self, function: Function, name: str) -> bool:
        """Return whether a value differs whenever it is loaded, as the time of day does.

        Such a value says nothing of what has been changed.
        """
        if function.label not in self._values_again:
            again = replace(function, site=replace(self.site, token=os.urandom(8).hex()))
            found, _ = self._ask(_with_inputs, again, again.description)
            self._values_again[function.label] = found.values
        return self._values_again[function.label].get(name) != self.values(function).get(name)

    def _ask(self, question: Callable[..., T], function: Function, *args: Any) -> T:
        try:
            return _call_twice_if_lost(question, function, *args)
        except Lost as error:
            raise SimstudyError(f"loading {function.text} {error}") from None

    def signature(self, function: Function, positional: tuple[str, ...]) -> FunctionSignature:
        try:
            return self.trial(positional, function, lambda: _signature(function, positional))
        except Lost as error:
            raise Invalid(f"loading {function.text} {error}") from None


def _call_twice_if_lost(call: Callable[..., T], *args: Any) -> T:
    """Call in the process of the trials, and again if that was killed while it was idle."""
    with suppress(Lost):
        return _TRIALS.call(call, *args)
    return _TRIALS.call(call, *args)


def _spelling(text: str) -> str:
    home, _, name = text.strip().replace("\\", "/").rpartition(":")
    if not (home and name.strip().replace(".", "_").isidentifier()):
        raise Invalid(f"'{text}' names no function; write it as file.py:function")
    return f"{home.strip()}:{name.strip()}"


def _check_constants(function: Function, in_workers: Mapping[tuple[str, str], str]) -> None:
    """Refuse a function that would see other values in a worker than it does for its caller."""
    for (module, name), state in in_workers.items():
        here = getattr(sys.modules.get(module), "__dict__", {})
        if name in here and digest_of_value(ValueDigests(), here[name]) != state:
            raise Invalid(
                f"{function.name} uses {module}.{name}, which has another value in this Python "
                f"than in a worker that imports {module} afresh; make it an option or a param, "
                f"or set it in the file and call importlib.reload({module})"
            )


def _replace_outdated_processes() -> None:
    """Restart the workers if a package has been upgraded, since they outlive a run."""
    importlib.invalidate_caches()
    if any(package_digest(split(name)[1]) != state for name, state in _LOADED_PACKAGES.items()):
        _LOADED_PACKAGES.clear()
        isolation.replace_workers()


def _with_inputs(function: Function, call: Callable[[], T]) -> tuple[T, dict[str, str]]:
    here = interpreter()
    here.makes_trials = True
    returned = call()
    here.tracker.must_repeat(trial=True)
    return returned, function.inputs()


def _digests_now(function: Function, names: list[str]) -> dict[str, str]:
    _with_inputs(function, function.description)  # loading it may extend the path to packages
    here = interpreter()
    return {name: here.site.digest_now(name, here.tracker.environment) for name in names}


def _signature(function: Function, positional: tuple[str, ...]) -> FunctionSignature:
    """Return a function's parameters. Raises `Invalid` unless it begins with `positional`."""
    with function.loaded() as loaded:
        about = (
            (inspect.getdoc(loaded) or "").partition("\n")[0] if inspect.isfunction(loaded) else ""
        )
        about = ": ".join(filter(None, [f"the Python function {function.text}", about]))
        try:
            signature = inspect.signature(loaded)
        except (TypeError, ValueError):  # written in C
            return FunctionSignature(function.text, about, positional, {}, takes_any=True)
    try:
        filled = signature.bind_partial(*positional).arguments
    except TypeError:
        problem = wrong_signature(function.place(), function, positional, signature.parameters)
        raise Invalid(problem) from None
    if any(
        name in positional and name != ours for name, ours in zip(filled, positional, strict=False)
    ):
        raise Invalid(wrong_signature(function.place(), function, positional, signature.parameters))
    defaults = {
        name: _default_of(each)
        for name, each in signature.parameters.items()
        if name not in filled and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    takes_any = any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values())
    return FunctionSignature(
        function.place(), about, positional, defaults, takes_any, tuple(filled)
    )


def _default_of(parameter: inspect.Parameter) -> Any:
    """Return a parameter's default, or `NotImplemented` for an object that stays in the worker."""
    if parameter.default is parameter.empty:
        return REQUIRED
    is_plain = isinstance(parameter.default, str | int | float | None)
    return parameter.default if is_plain else NotImplemented


def wrong_signature(
    place: str, function: Function, positional: tuple[str, ...], own: Iterable[str]
) -> str:
    """Return the message for a function whose `own` parameters do not begin as they must."""
    parameters = ", ".join(dict.fromkeys([*positional, *own]))
    advice = f"write def {function.name}({parameters})"
    if "rng" in positional:
        advice += ", and draw from the NumPy generator rng, as in rng.normal(0, 1, n)"
    return f"{place}: {function.name} must begin with ({', '.join(positional)}); {advice}"
