"""The functions that one config names, and the trial calls that check them before a run."""

import atexit
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from simstudy.errors import Invalid
from simstudy.isolation import Lost, Process
from simstudy.params import ANY, REQUIRED, Custom, Param, Scope, evaluated
from simstudy.user.functions import Function, Site

T = TypeVar("T")

_TRIALS = Process()  # kept between runs, which saves a notebook its start-up
atexit.register(_TRIALS.kill)


def is_function(written: Any) -> bool:
    return callable(written) or (
        isinstance(written, str) and (":" in written or written.endswith(".py"))
    )


@dataclass(frozen=True)
class Signature:
    """`defaults` has every parameter after the positional ones that simstudy fills."""

    place: str
    about: str
    positional: tuple[str, ...]
    defaults: Mapping[str, Any]
    takes_any: bool

    def params(self, given: Mapping[str, Any], *filled: str) -> dict[str, Param]:
        """Declarations of what a config may pass: every value stays as it was written."""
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
    if not (isinstance(value, Mapping) and list(value) == ["formula"]):
        return ANY.read(value, name, scope)
    number = evaluated(str(value["formula"]), name, scope)
    is_whole = (
        isinstance(number, float) and abs(number) < 2**53 and abs(number - round(number)) < 1e-9
    )
    return round(number) if is_whole and (round(number) or not number) else number


AS_WRITTEN = Custom(_as_written, "anything; {formula: ...} is evaluated")


class Code:
    """`inputs` gathers what the trials loaded: all that a worker elsewhere has to be sent."""

    def __init__(self, folder: Path) -> None:
        search_path = tuple(Path(each).absolute() for each in sys.path)
        self.site = Site(os.urandom(8).hex(), folder, Path.cwd(), search_path)
        self.inputs: set[str] = set()
        self._functions: dict[Any, Function] = {}
        self._trials: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Models and methods hold on to this, and workers have no use for the trials."""
        return {"site": self.site, "inputs": set(), "_functions": {}, "_trials": {}}

    def function(self, written: Any) -> Function:
        key = written if isinstance(written, str) else id(written)
        if key not in self._functions:
            self._functions[key] = (
                self._named(written) if isinstance(written, str) else self._given(written)
            )
        return self._functions[key]

    def _named(self, text: str) -> Function:
        home, _, name = text.strip().replace("\\", "/").rpartition(":")
        if not (home and name.strip().replace(".", "_").isidentifier()):
            raise Invalid(f"'{text}' names no function; write it as file.py:function")
        return Function(
            f"{home.strip()}:{name.strip()}", name.strip().rpartition(".")[2], self.site
        )

    def _given(self, function: Any) -> Function:
        import cloudpickle

        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        name = name.strip("<>")
        namesakes = sum(each.name == name for each in self._functions.values())
        try:
            return Function(
                name + f" #{namesakes + 1}" * bool(namesakes),
                name,
                self.site,
                cloudpickle.dumps(function),
                function.__code__.co_filename if inspect.isfunction(function) else "",
            )
        except Exception as error:
            raise Invalid(f"{name} cannot be sent to a worker process: {error}") from None

    def trial(
        self, key: Any, function: Function, call: Callable[[], T], timeout: float | None = None
    ) -> T:
        """What `call` returns in another process, once for each key. Raises `Invalid` or `Lost`."""
        if (key := (function.text, key)) not in self._trials:
            try:
                _TRIALS.call(
                    _with_inputs, function, int
                )  # loading does not count against a timeout
                self._trials[key], inputs = _TRIALS.call(
                    _with_inputs, function, call, timeout=timeout
                )
                self.inputs.update(inputs)
            except (Invalid, Lost) as error:
                self._trials[key] = error
        if isinstance(outcome := self._trials[key], Invalid | Lost):
            raise outcome
        return outcome

    def signature(self, function: Function, positional: tuple[str, ...]) -> Signature:
        try:
            return self.trial(positional, function, lambda: _signature(function, positional))
        except Lost as error:
            raise Invalid(f"loading {function.text} {error}") from None


def _with_inputs(function: Function, call: Callable[[], T]) -> tuple[T, list[str]]:
    return call(), list(function.inputs())


def _signature(function: Function, positional: tuple[str, ...]) -> Signature:
    with function.loaded() as loaded:
        about = (
            (inspect.getdoc(loaded) or "").partition("\n")[0] if inspect.isfunction(loaded) else ""
        )
        about = f"the Python function {function.text}" + f": {about}" * bool(about)
        try:
            signature = inspect.signature(loaded)
        except (TypeError, ValueError):  # written in C
            return Signature(function.text, about, positional, {}, takes_any=True)
    try:
        filled = signature.bind_partial(*positional).arguments
    except TypeError:
        raise Invalid(
            f"{function.place()}: {function.name}{signature} must begin with "
            f"({', '.join(positional)})"
        ) from None
    named = [name for name in filled if name in positional]
    if len(named) == len(positional) and tuple(named) != positional:
        raise Invalid(
            f"{function.place()}: {function.name} must take ({', '.join(positional)}) in that order"
        )
    defaults = {
        name: REQUIRED
        if each.default is each.empty
        else each.default
        if isinstance(each.default, str | int | float | None)
        else NotImplemented
        for name, each in signature.parameters.items()
        if name not in filled and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    takes_any = any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values())
    return Signature(function.place(), about, positional, defaults, takes_any)
