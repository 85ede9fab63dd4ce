"""This module finds the statements that some definitions depend on, without running any code."""

import importlib.util
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from simstudy.provenance.identity import digest
from simstudy.provenance.outline import Statement, outline

PACKAGE = Path(__file__).parents[1]
"""This is the folder of simstudy's own code."""

TOP_MODULE = PACKAGE / "__init__.py"

EVERYTHING = "*"
"""In place of a name, this stands for all that a module defines."""

# Code that uses one of these finds names while it runs, so it may reach anything in its module.
LOOKUPS = {"globals", "eval", "exec", "sys.modules", "sys.modules.get"}


class Reach:
    """A reach is a growing set of top-level statements, closed under the names that they use.

    A module is the path of its file, or of its folder if it has no `__init__.py`. Imports are
    followed into the files for which `follows` is true; `outside` gathers the dotted names that
    lead elsewhere. Statements with effects count in every module that is imported.
    """

    def __init__(
        self,
        follows: Callable[[str], bool],
        read: Callable[[Path], list[Statement]] = outline,
        find: Callable[[str], Path | None] | None = None,
    ) -> None:
        self.follows, self.read, self.find = follows, read, find or locate
        self.outlines: dict[Path, list[Statement]] = {}
        self.reached: dict[Path, set[int]] = {}
        self.outside: set[str] = set()
        self.compiled: set[Path] = set()
        """These followed files are extension modules, which have no code to parse."""
        self._asked: set[tuple[object, ...]] = set()
        self._waiting: list[tuple[Path, int]] = []
        self._submodules: dict[tuple[Path, str], Path | None] = {}

    def add_name(self, module: Path, name: str) -> "Reach":
        """Reach a name, or a dotted chain of attributes, in a file."""
        self._find_name(module, name)
        return self._complete()

    def add_dotted(self, names: Iterable[str]) -> "Reach":
        """Reach names such as `package.module.function`."""
        for each in names:
            self._find_dotted(Path(), each)
        return self._complete()

    def statements(self) -> Iterator[tuple[Path, Statement]]:
        for module, positions in self.reached.items():
            for at in sorted(positions):
                yield module, self.outlines[module][at]

    def module_digest(self, module: Path) -> str:
        """Return the digest of a module's reached statements.

        The order of functions and imports counts only where two have the same name.
        """
        statements = [self.outlines[module][at] for at in sorted(self.reached[module])]
        counts = Counter(name for each in statements for name in each.defines)
        movable: list[str] = []
        ordered: list[str] = []
        for each in statements:
            unique = all(counts[name] == 1 for name in each.defines)
            is_movable = unique and each.kind in ("definition", "import")
            (movable if is_movable else ordered).append(each.digest)
        return digest(" ".join(sorted(movable)), " ".join(ordered))

    def digest(self) -> str:
        """Return the digest of all the reached code, wherever its files are."""
        return digest(sorted(self.module_digest(m) for m, found in self.reached.items() if found))

    def _complete(self) -> "Reach":
        while self._waiting:
            module, at = self._waiting.pop()
            self._follow_uses(module, self.outlines[module][at])
        return self

    def _follow_uses(self, module: Path, statement: Statement) -> None:
        """Reach all that a statement imports or names."""
        for _, _, loaded in statement.imports:
            self._find_dotted(module, loaded, only_load=True)
        for chain in statement.uses:
            self._through_imports(module, statement, chain)
            self._find_name(module, chain, attribute=False)
            if chain in LOOKUPS:
                self._find_name(module, EVERYTHING)
            if chain.endswith("import_module") and is_simstudy(module):
                self._find_catalogue(module)

    def _find_catalogue(self, module: Path) -> None:
        """Reach all that an import by a computed name can load.

        Simstudy makes such imports only from the importer's own package and the folders in it.
        """
        folder = module.parent
        for each in sorted([*folder.glob("*.py"), *folder.glob("*/*.py")]):
            self._find_name(each, EVERYTHING)

    def _load(self, module: Path) -> list[Statement]:
        """Return a module's statements. The first time, reach what importing it would change."""
        if module not in self.outlines:
            self.outlines[module] = statements = [] if module.is_dir() else self.read(module)
            self.reached[module] = set()
            for at, each in enumerate(statements):
                if each.kind == "effect":
                    self._mark(module, at)
                # Simstudy's modules change nothing outside themselves when they are imported.
                elif each.kind != "definition" and not is_simstudy(module):
                    for _, _, loaded in each.imports:
                        self._find_dotted(module, loaded, only_load=True)
        return self.outlines[module]

    def _mark(self, module: Path, at: int) -> None:
        if at not in self.reached[module]:
            self.reached[module].add(at)
            self._waiting.append((module, at))

    def _asked_before(self, *question: object) -> bool:
        known = question in self._asked
        self._asked.add(question)
        return known

    def _find_name(self, module: Path, chain: str, attribute: bool = True) -> None:
        """Reach the statements that define or alter a name.

        `attribute` is whether the name is taken from outside the module, not used within it.
        """
        if self._asked_before("name", module, chain, attribute):
            return
        name, statements = chain.partition(".")[0], self._load(module)
        for at, each in enumerate(statements):
            if name == EVERYTHING:
                self._mark(module, at)
                for bound, _, _ in each.imports if each.kind == "import" else ():
                    if _folder_of(module) or not is_simstudy(module):
                        self._through_imports(module, each, bound)
            elif name in each.defines or EVERYTHING in each.defines:
                self._mark(module, at)
                self._through_imports(module, each, chain)
            elif name in each.alters:
                self._mark(module, at)
                self._mark_callers(module, each)
        if attribute and not any(name in each.defines for each in statements):
            self._find_name(module, "__getattr__", attribute=False)

    def _mark_callers(self, module: Path, definition: Statement) -> None:
        """Reach the statements that use a definition while the module is being imported."""
        for at, each in enumerate(self.outlines[module]):
            used = {chain.partition(".")[0] for chain in each.uses}
            if each.kind == "assignment" and used.intersection(definition.defines):
                self._mark(module, at)

    def _through_imports(self, module: Path, statement: Statement, chain: str) -> None:
        name, dot, rest = chain.partition(".")
        for bound, target, _ in statement.imports:
            if bound == name:
                self._find_dotted(module, target + dot + rest)
            elif bound == EVERYTHING:
                self._find_dotted(module, target.removesuffix(EVERYTHING) + chain)

    def _find_dotted(self, importer: Path, dotted: str, only_load: bool = False) -> None:
        """Reach a dotted name, module by module. With `only_load`, just import those modules."""
        if self._asked_before("dotted", dotted.startswith(".") and importer, dotted, only_load):
            return
        names = dotted.lstrip(".").split(".")
        if level := len(dotted) - len(dotted.lstrip(".")):
            module = _as_module(importer.parents[min(level, len(importer.parents)) - 1])
        elif (module := self._top_module(names.pop(0))) is None:
            if not only_load:
                self.outside.add(dotted)
            return
        while module:
            self._load(module)
            inner = self._submodule(module, names[0]) if names else None
            # A package may give a function the name of one of its modules.
            shadowed = names and any(names[0] in each.defines for each in self.outlines[module])
            if not only_load and (inner is None or shadowed):
                self._find_name(module, ".".join(names) or EVERYTHING)
                if not names:
                    self._find_loaded_submodules(module)
            module, names = inner, names[1:]

    def _find_loaded_submodules(self, package: Path) -> None:
        """Reach all the modules of a package that is handed around as a whole."""
        if folder := _folder_of(package):
            for each in sorted(folder.glob("*.py")):
                self._find_name(each, EVERYTHING)

    def _submodule(self, package: Path, name: str) -> Path | None:
        """Return the module `package.name`, or None if there is none with code to parse."""
        if (package, name) not in self._submodules:
            self._submodules[package, name] = self._look_for_submodule(package, name)
        return self._submodules[package, name]

    def _look_for_submodule(self, package: Path, name: str) -> Path | None:
        if (folder := _folder_of(package)) is None or not name.isidentifier():
            return None
        if (folder / name / "__init__.py").is_file() or not (folder / f"{name}.py").is_file():
            if not is_simstudy(package):
                self.compiled.update(folder.glob(f"{name}.*.so"), folder.glob(f"{name}.*.pyd"))
            return _as_module(folder / name)
        return folder / f"{name}.py"

    def _top_module(self, name: str) -> Path | None:
        """Return the module that `import name` loads, or None if it is not to be followed."""
        if name == PACKAGE.name:
            return TOP_MODULE if self.follows(str(TOP_MODULE)) else None
        if self.follows is is_simstudy or not (place := self.find(name)):
            return None
        if not self.follows(str(place / "_" if place.is_dir() else place)):
            return None
        if place.is_file() and place.suffix != ".py":
            self.compiled.add(place)
            return None
        return place


@cache
def is_simstudy(file: str | Path) -> bool:
    return Path(file).is_relative_to(PACKAGE)


def locate(name: str) -> Path | None:
    """Return the file or folder that `import name` would load, or None if there is none."""
    if name in sys.builtin_module_names or not name.isidentifier():
        return None
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    files = (Path(os.path.normpath(each)) for each in places if each)
    return next((each for each in files if each.is_absolute()), None)


def _as_module(folder: Path) -> Path | None:
    if (folder / "__init__.py").is_file():
        return folder / "__init__.py"
    return folder if folder.is_dir() else None


def _folder_of(module: Path) -> Path | None:
    """Return the folder of a package's modules, or None for a module that is no package."""
    if module.name == "__init__.py":
        return module.parent
    return None if module.suffix == ".py" else module
