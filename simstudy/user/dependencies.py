"""This module gathers a loaded function's inputs: the code it reaches, and what that has read."""

import datetime
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from simstudy.provenance.identity import digest
from simstudy.provenance.outline import Statement
from simstudy.provenance.reach import EVERYTHING, Reach, locate
from simstudy.provenance.values import ValueDigests
from simstudy.user import mentions
from simstudy.user.generators import Generator, generators_in
from simstudy.user.inputs import ABSENT, SCRATCH, Kind, is_users, packages_behind
from simstudy.user.tracker import IGNORED_VARIABLES, Input, Tracker

# The user's code may take these from simstudy without depending on how simstudy computes.
PLAIN_NAMES = re.compile(r"simstudy(\.\w+)*?\.(Estimate|Draw|InputError|SimstudyError)(\..*)?")
# Code that uses one of these may find any definition in any module while it runs.
DYNAMIC_IMPORTS = ("import_module", "__import__", "sys.modules", "__subclasses__")
MOST_SCRATCH_NAMES = 100  # that are stored with the estimates


class Dependencies:
    """These are the inputs of a function, as far as this process has seen them.

    The function is given by its file and its name there, or by the dotted `references` and the
    `texts` that it holds; it is then also given as the object `passed`, if it came as one. `label`
    stands for it in the names of inputs.
    """

    def __init__(
        self,
        tracker: Tracker,
        label: str,
        home: tuple[Path, str] | None,
        references: Iterable[str] = (),
        texts: Iterable[str] = (),
        passed: Any = None,
    ) -> None:
        self.tracker, self.label, self.home = tracker, label, home
        self.references, self.texts = sorted(references), set(texts)
        # Every process must reach the same modules, whatever its calls have added to the path.
        self._locate = cache(locate)
        self._follow_code()
        self._named_at_first = self._named_files()
        self._passed_generators = generators_in(passed)
        self._generators: dict[str, Generator] = {}
        self._generators_at = -1
        """This is the tracker's count of executions when generators were last looked for."""

    def _follow_code(self) -> None:
        """Find the statements that the function reaches, among the files as they were run."""
        self._executions = self.tracker.executions
        self.reach = Reach(is_users, self.tracker.outline, self._locate)
        self.reach.add_dotted(self.references)
        if self.home:
            self.reach.add_name(*self.home)
        uses = {name for _, each in self.reach.statements() for name in each.uses}
        self._imports_dynamically = any(word in name for name in uses for word in DYNAMIC_IMPORTS)
        if self._imports_dynamically:
            for module in list(self.reach.reached):
                self.reach.add_name(module, EVERYTHING)
        self._code = code_digests(self.reach, self.label, self.home[0] if self.home else None)
        self._reads_environment = any("environ" in name or "getenv" in name for name in uses)

    def inputs(self) -> dict[Input, str]:
        """Return the digest of each input.

        That of a file which the code only names may be `SCRATCH`.
        """
        if self._executions != self.tracker.executions:
            self._follow_code()
        seen = self._charged(self.reach) | self.tracker.charges[self.label]
        scripts = self._scripts(seen)
        seen |= self._charged(scripts) | {(Kind.FILE, str(each)) for each in scripts.reached}
        seen |= {(Kind.FILE, str(each)) for each in self.reach.compiled}
        seen |= {(Kind.PACKAGE, each) for each in packages_used(scripts)}
        seen |= {(Kind.VARIABLE, each) for each in self._named_variables()}
        for file in self._named_files():
            seen.add((Kind.NAMED, str(file)))
            if file not in self._named_at_first:
                self.tracker.scratch.add(str(file))
        modules = {str(each) for each in self.reach.reached}
        found, room = dict(self._code), MOST_SCRATCH_NAMES
        for each in sorted(seen):
            kind, subject = each
            if self.tracker.full_path(subject) in modules:
                continue
            state = self.tracker.digest(each)
            if state == SCRATCH:
                if kind != Kind.NAMED or not room or not Path(subject).exists():
                    continue
                room -= 1
            if kind != Kind.IMPORT or state == ABSENT:
                found[each] = state
        return found

    def _charged(self, reach: Reach) -> set[Input]:
        """Return the inputs that were read by a line of the reached statements."""
        lines = defaultdict(list)
        for module, each in reach.statements():
            lines[module].append(range(each.first_line, each.last_line + 1))
        found: set[Input] = set()
        for origin, inputs in self.tracker.charges.items():
            if isinstance(origin, tuple):
                reached = lines[Path(self.tracker.full_path(origin[0]))]
                found |= inputs if any(origin[1] in each for each in reached) else set()
        return found

    def _scripts(self, seen: set[Input]) -> Reach:
        """Return the Python files that the code found only as it ran. Each counts as a whole."""
        scripts = Reach(is_users, self.tracker.outline).add_dotted(self.reach.outside)
        for file in self.tracker.executed:
            ran = self._imports_dynamically or (Kind.FILE, str(file)) in seen
            if ran and file not in self.reach.reached:
                scripts.add_name(file, EVERYTHING)
        return scripts

    def _literals(self) -> Iterator[tuple[str, Path]]:
        yield from ((text, self.tracker.folder) for text in self.texts)
        for module, each in self.reach.statements():
            yield from ((text, module.parent) for text in each.texts)

    def _named_files(self) -> set[Path]:
        homes = self.tracker.folder, self.tracker.cwd
        return {
            file
            for text, beside in self._literals()
            for file in mentions.files_in_text(text, list({beside, *homes}))
        }

    def _named_variables(self) -> set[str]:
        """Return the variables that the code may take from an unwatched copy of the environment."""
        names = {text for text, _ in self._literals()} if self._reads_environment else set()
        likely = filter(re.compile(r"[A-Z][A-Z0-9_]+").fullmatch, names)
        return {name for name in likely if not IGNORED_VARIABLES.fullmatch(name)}

    def _globals(self) -> Iterator[tuple[Path, Statement, str, dict[str, Any]]]:
        """Yield the file, statement, name and namespace of each reached name of a loaded module."""
        namespaces = dict(_namespaces(self.tracker))
        for module, statement in self.reach.statements():
            for name in statement.defines if statement.kind != "import" else ():
                if name in namespaces.get(module, ()):
                    yield module, statement, name, namespaces[module]

    def generators(self) -> dict[str, Generator]:
        """Return the function's random generators, by names that are the same in any process."""
        if self._generators_at != self.tracker.executions:
            self._generators_at, holders = self.tracker.executions, {"": self._passed_generators}
            with self.tracker.watched(""):
                for module, _, name, namespace in self._globals():
                    place = "" if self.home and module == self.home[0] else namespace["__name__"]
                    holders[f"{place}.{name}"] = generators_in(namespace[name])
            self._generators = {
                f"{name} {at}": each
                for name in sorted(holders)
                for at, each in enumerate(holders[name])
            }
        return self._generators

    def constants(self) -> dict[tuple[str, str], str]:
        """Return, by module and name, the digests of the reached variables that a literal has set.

        Counters and caches are left out, since any call of the function may change them.
        """
        altered = {name for _, each in self.reach.statements() for name in each.alters}
        found = {}
        for _, statement, name, namespace in self._globals():
            value = namespace[name]
            is_literal = all(each.endswith(".array") for each in statement.uses)
            if isinstance(value, list | dict | set):
                is_state = name in altered or not value
            else:
                is_state = name in altered and not (isinstance(value, str | int | float) and value)
            if statement.kind == "assignment" and is_literal and not is_state:
                found[namespace["__name__"], name] = digest_of_value(ValueDigests(), value)
        return found

    def values(self, variables: "GlobalVariables") -> dict[Input, str]:
        """Return the digests of the global variables that the function reaches."""
        found = defaultdict(list)
        for module, statement in self.reach.statements():
            for name in statement.defines if statement.kind in ("assignment", "effect") else ():
                if state := variables.digest(module, name):
                    found[Kind.VALUE, f"{self.label}|{name}"].append(state)
        return {each: digest(sorted(set(states))) for each, states in found.items()}


class GlobalVariables:
    """These are the global variables of the user's modules, before any function was called.

    They show what the code cannot: a number from a server, or a function added to a registry.
    """

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self._modules: dict[Path, dict[str, tuple[str, set[str]]]] = {}

    def record_new_modules(self) -> None:
        for path, namespace in _namespaces(self.tracker):
            if path not in self._modules:
                self._modules[path] = self._record(path, namespace)

    def _record(self, file: Path, namespace: dict[str, Any]) -> dict[str, tuple[str, set[str]]]:
        """Return the digest of each variable of a module, with the dotted names in its value."""
        statements = self.tracker.outline(file)
        assigned = [each for each in statements if each.kind in ("assignment", "effect")]
        places = tuple(map(str, (file, self.tracker.folder, self.tracker.cwd)))
        recorded = {}
        for name in {name for each in assigned for name in each.defines} & namespace.keys():
            # These are mostly names for logs and scratch files, made from the time or the host.
            if not isinstance(namespace[name], str | os.PathLike | datetime.date):
                digests = ValueDigests(places)
                recorded[name] = (digest_of_value(digests, namespace[name]), digests.references)
        return recorded

    def digest(self, module: Path, name: str) -> str | None:
        if name not in self._modules.get(module, {}):
            return None
        state, references = self._modules[module][name]
        return digest(state, Reach(is_users, self.tracker.outline).add_dotted(references).digest())


def _namespaces(tracker: Tracker) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the file and the global variables of each user's module that this run has loaded."""
    for module in list(sys.modules.values()):
        namespace = getattr(module, "__dict__", {})
        file = namespace.get("__file__")
        if isinstance(file, str) and is_users(file):
            path = Path(tracker.full_path(file))
            if path in tracker.executed:
                yield path, namespace


def digest_of_value(digests: Callable[[Any], str], value: Any) -> str:
    """Return an object's digest. One that is nested too deeply to digest equals no other."""
    try:
        return digest(digests(value))
    except RecursionError:
        return os.urandom(8).hex()


def code_digests(reach: Reach, label: str, home: Path | None) -> dict[Input, str]:
    """Return a digest for each module, so that a message can name the one that changed.

    The function's own module goes under no name, since renaming its file changes no number.
    """
    by_name = defaultdict(list)
    for module in reach.reached:
        name = (
            module.name if module.name != "__init__.py" else f"{module.parent.name}/{module.name}"
        )
        by_name["" if module == home else name].append(reach.module_digest(module))
    # A newly imported module has no stored digest to differ from, and yet its effects count.
    by_name[""] += [each.digest for _, each in reach.statements() if each.kind == "effect"]
    return {(Kind.CODE, f"{label}|{name}"): digest(sorted(each)) for name, each in by_name.items()}


def packages_used(reach: Reach) -> set[str]:
    names = (each for each in reach.outside if not PLAIN_NAMES.fullmatch(each))
    return packages_behind(each.partition(".")[0] for each in names)
