"""The rules on imports that the contracts in pyproject.toml cannot state."""

import ast
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import simstudy

PACKAGE = Path(simstudy.__file__).parent
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}
# These parts of the standard library are slow to load, or some systems lack them.
MAY_BE_PUT_OFF = ("importlib.metadata", "multiprocessing", "xml", "fcntl")


def imports_in(node, place="top"):
    """Each imported module, and whether that is at the "top", in a "function" or for "types"."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((each.name, place) for each in child.names)
        elif isinstance(child, ast.ImportFrom):
            for each in child.names:
                whole = f"{child.module}.{each.name}"
                yield whole if whole in FILES or whole in MAY_BE_PUT_OFF else child.module, place
        elif isinstance(child, ast.FunctionDef):
            yield from imports_in(child, "function")
        elif isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING":
            yield from imports_in(child, "types")
        else:
            yield from imports_in(child, place)


@cache
def imports_of(file):
    return set(imports_in(ast.parse(file.read_bytes())))


@cache
def libraries_loaded_by(module):
    if module in FILES:
        at_top = [name for name, place in imports_of(FILES[module]) if place == "top"]
        return frozenset().union(*map(libraries_loaded_by, at_top))
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return frozenset([] if is_standard and not module.startswith(MAY_BE_PUT_OFF) else [module])


def test_no_modules_import_each_other_in_a_cycle():
    graph = {module: {name for name, _ in imports_of(file)} for module, file in FILES.items()}
    assert set(TopologicalSorter(graph).static_order()) >= FILES.keys()


def test_an_import_inside_a_function_puts_off_a_library():
    needless = [
        f"{module} imports {name}"
        for module, file in FILES.items()
        for name, place in imports_of(file)
        if place == "function" and libraries_loaded_by(name) <= libraries_loaded_by(module)
    ]
    assert not needless, "\n".join(sorted(needless))


def test_type_checkers_are_told_of_every_file_of_kernels():
    listed = {name for name, _ in imports_of(PACKAGE / "kernels" / "__init__.pyi")}
    assert listed == {module for module in FILES if module.startswith("simstudy.kernels.")}
