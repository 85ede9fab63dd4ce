"""This module takes digests of live objects, such as a notebook's function and all it uses."""

import copyreg
import dataclasses
import dis
import logging
import random
import sys
from collections.abc import Iterator, Mapping, MappingView
from enum import Enum
from functools import cached_property, partial  # noqa: TID251 - the user's classes have it
from hashlib import blake2b
from itertools import pairwise
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from simstudy.provenance.outline import LONGEST_TEXT
from simstudy.provenance.reach import EVERYTHING, PACKAGE

NUMBERS = (type(None), bool, int, float, complex)

# What Python keeps in a class besides its behaviour.
BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__"}
BOOKKEEPING |= {"__slotnames__", "_abc_impl", "__dataclass_fields__", "__dataclass_params__"}

# Fields of simstudy's own objects that only describe them, or list what could be used with them.
DESCRIPTIVE_FIELDS = {"about", "example", "name_hints", "usual", "estimators"}

# NumPy gives an unseeded generator 128 bits of entropy; a seed that someone typed is far smaller.
LARGEST_SEED = 2**96


class ValueDigests:
    """This computes digests that are the same for equal objects in any process.

    Code that lives in a file is not digested here: its dotted name joins `references`, for
    `Reach` to follow. `texts` gathers the strings that were met. Any of the `places` is cut out
    of a string, so that moving a project changes nothing.
    """

    def __init__(self, places: tuple[str, ...] = ()) -> None:
        self.places = places
        self.references: set[str] = set()
        self.texts: set[str] = set()
        self._known: dict[int, tuple[Any, str, set[str]]] = {}
        """This has, by `id`, each object that was met, its digest, and the references in it."""

    def leave_out(self, value: Any) -> None:
        """Do not look into this object, wherever it is met."""
        self._known[id(value)] = (value, "left out", set())

    def __call__(self, value: Any) -> str:
        if type(value) in NUMBERS:
            return repr(value)
        if isinstance(value, PurePath) or type(value) is str:
            return self._text(str(value))
        if id(value) not in self._known:
            self._learn(value)
        _, state, inside = self._known[id(value)]
        self.references |= inside
        return state

    def _learn(self, value: Any) -> None:
        """Work out an object's digest and the references in it, and remember both."""
        self._known[id(value)] = (value, "itself", set())  # for an object that contains itself
        outside, self.references = self.references, set()
        try:
            parts = "\n".join(self._parts(value)).encode(errors="backslashreplace")
            state = blake2b(parts, digest_size=8).hexdigest()
            self._known[id(value)] = (value, state, self.references)
        finally:
            self.references = outside

    def _text(self, text: str) -> str:
        if len(text) <= LONGEST_TEXT:
            self.texts.add(text)
        for place in self.places:
            text = text.replace(place, "")
        return repr(text)

    def _parts(self, value: Any) -> list[str]:
        """Return texts that together say all that matters of an object."""
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *map(self, value)]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self, value))]
        if kind is dict:
            return ["dict", *(self(each) for pair in value.items() for each in pair)]
        if kind in (bytes, bytearray):
            return [blake2b(value).hexdigest()]
        if kind is np.ndarray:
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), str(value.shape), self(content)]
        if isinstance(value, ModuleType):
            if not _is_imported(value):
                return [self({k: v for k, v in vars(value).items() if not k.startswith("__")})]
            return [self._reference(value.__name__, EVERYTHING)]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, CodeType):
            return self._code(value)
        return [self(kind), self(self._contents(value))]

    def _contents(self, value: Any) -> Any:
        """Return what an instance holds, as simpler objects."""
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, MappingProxyType):
            return dict(value)
        if isinstance(value, MappingView):
            return list(value)  # type: ignore[call-overload]
        if isinstance(value, memoryview):
            return value.tobytes()
        if isinstance(value, cached_property):
            return value.func
        if isinstance(value, np.random.Generator):  # its state moves on with each use
            seed = getattr(value.bit_generator.seed_seq, "entropy", None)
            return None if isinstance(seed, int) and seed >= LARGEST_SEED else seed
        if isinstance(value, np.random.RandomState | random.Random | logging.Logger):
            return None
        if type(value).__module__.startswith(f"{PACKAGE.name}."):
            return self._declared_contents(value)
        attributes = getattr(value, "__dict__", {})
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        if "__wrapped__" in attributes:  # a cached or compiled function, with counters of its own
            return attributes["__wrapped__"], self._contents_of_wrapper(value)
        try:
            registered = copyreg.dispatch_table.get(type(value))  # as a compiled pattern is
            recipe = registered(value) if registered else value.__reduce_ex__(4)
        except Exception:  # an open file, a lock or a connection, whose state cannot be seen
            return None
        if isinstance(recipe, str):
            return self._reference(getattr(value, "__module__", None) or "builtins", recipe)
        return [list(each) if isinstance(each, Iterator) else each for each in recipe]

    def _declared_contents(self, value: Any) -> Any:
        """Return what one of simstudy's own objects was made with, since the rest is caches.

        One that works out its own `identity` is taken at its word, and the code in it is noted.
        """
        if isinstance(value, tuple):
            return tuple(value)
        if isinstance(value, Enum):
            return value.name, value.value
        declared = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        names = [
            each.name for each in declared if each.init and each.name not in DESCRIPTIVE_FIELDS
        ]
        fields = {name: getattr(value, name) for name in names}
        if "identity" in fields or not hasattr(value, "identity"):
            return fields
        self(fields)
        return value.identity

    def _contents_of_wrapper(self, wrapper: Any) -> dict[str, Any]:
        """Return the settings of a wrapper whose class is the user's own."""
        if _has_file(type(wrapper).__module__, type(wrapper)):
            return {}
        return {name: each for name, each in vars(wrapper).items() if name not in BOOKKEEPING}

    def _reference(self, module: str, qualified_name: str) -> str:
        name = qualified_name.partition(".")[0]
        self.references.add(f"{module}.{name if name.isidentifier() else EVERYTHING}")
        return qualified_name if name != EVERYTHING else module

    def _function(self, function: FunctionType) -> list[str]:
        """Return a function's parts: its name if it lives in a file, and else its code."""
        code, module = function.__code__, function.__globals__.get("__name__", "")
        held = [function.__defaults__, function.__kwdefaults__]
        held += [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        in_file = getattr(sys.modules.get(module), "__dict__", None) is function.__globals__
        if in_file and _has_file(module):
            return [self._reference(module, code.co_qualname), self(held)]
        used = dict(self._globals(code, function.__globals__))
        return [self(code), self(held), self(used), self(vars(function))]

    def _globals(self, code: CodeType, namespace: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yield the global variables that some code reads.

        Of a module, only what is taken from it.
        """
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for step, following in pairwise(steps):
            if isinstance(step.argval, CodeType):
                yield from self._globals(step.argval, namespace)
            elif step.opname == "IMPORT_NAME":
                self._reference(step.argval, EVERYTHING)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
                value = namespace[step.argval]
                takes_attribute = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                if isinstance(value, ModuleType) and takes_attribute and _is_imported(value):
                    self._reference(value.__name__, following.argval)
                    value = value.__name__
                yield step.argval, value

    def _code(self, code: CodeType) -> list[str]:
        """Return a code object's instructions, which hold no line numbers and no docstring."""
        steps = [f"{each.opname} {self(each.argval)}" for each in dis.get_instructions(code)]
        arguments = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
        return [*steps, self(arguments), self(code.co_exceptiontable)]

    def _class(self, kind: type) -> list[str]:
        if _has_file(kind.__module__, kind):
            return [self._reference(kind.__module__, kind.__qualname__)]
        own = {name: each for name, each in sorted(vars(kind).items()) if name not in BOOKKEEPING}
        return [kind.__name__, self(kind.__bases__), self(own)]


def _has_file(module: str, kind: type | None = None) -> bool:
    """Return whether another process could import a module, as it cannot a notebook's code."""
    if module == "__main__" or (kind and "<locals>" in kind.__qualname__):
        return False
    loaded = sys.modules.get(module)
    return module in sys.stdlib_module_names or getattr(loaded, "__spec__", None) is not None


def _is_imported(module: ModuleType) -> bool:
    """Return whether a module was imported. One made by hand is pickled with its contents."""
    return module.__name__ in sys.modules


def _is_filled(cell: Any) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return False
    return True
