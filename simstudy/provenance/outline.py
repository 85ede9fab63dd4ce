"""The top-level statements of a Python file, with the names that each one defines and uses."""

import ast
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

LONGEST_TEXT = 2000  # a longer string is data, not a file's name or a command
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Statement(NamedTuple):
    """This describes one top-level statement.

    An import of several names counts as one statement for each.
    """

    kind: str
    """This is "definition", "import", "assignment", or "effect" if it may change anything."""
    digest: str
    """This is a digest of the parsed code, so comments, docstrings and layout do not count."""
    first_line: int
    last_line: int
    defines: list[str]
    uses: list[str]
    """These are the global and imported names that it uses, such as `np.linalg.inv`."""
    imports: list[list[str]]
    """Each import in it gives the name that is bound, what that stands for, and what is loaded."""
    texts: list[str]
    """These are its string literals."""
    alters: list[str]
    """Its functions assign to these global names, or set their items or attributes."""


def outline(file: Path) -> list[Statement]:
    """Return the statements of a file as it is now. One that cannot be read has none."""
    try:
        return parse(file.read_bytes())
    except OSError:
        return []


def file_digest(file: Path) -> str:
    """Return a digest of all the parsed code in a file, including what only runs in a script."""
    source = file.read_bytes()
    tree = _syntax_tree(source)
    return _digest(source if tree is None else ast.unparse(tree).encode())


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()


def _syntax_tree(source: bytes) -> ast.Module | None:
    """Return the code without its docstrings, or None if it is not valid Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *DEFINITIONS)):
            node.body = [each for each in node.body if not _is_bare_constant(each)]
            if not node.body and not isinstance(node, ast.Module):
                node.body = [ast.Pass()]
    return tree


def _is_bare_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@lru_cache(maxsize=256)
def parse(source: bytes) -> list[Statement]:
    if (tree := _syntax_tree(source)) is None:
        return [Statement("effect", _digest(source), 1, 1, [], [], [], [], [])]
    return [_statement(each) for node in tree.body for each in _run_on_import(node)]


def _run_on_import(node: ast.stmt) -> list[ast.stmt]:
    """Return the statement without what only a script runs, and with an import split by name."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return node.orelse
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([each]), node) for each in node.names]
    if isinstance(node, ast.ImportFrom):
        return [
            ast.copy_location(ast.ImportFrom(node.module, [each], node.level), node)
            for each in node.names
        ]
    return [node]


def _statement(node: ast.stmt) -> Statement:
    digest = _digest(ast.unparse(node).encode())
    decorators = getattr(node, "decorator_list", [])
    imports = [each for inner in ast.walk(node) for each in _imports(inner)]
    _drop_signature_annotations(node)
    scope = symtable.symtable(ast.unparse(node), "<statement>", "exec")
    defines = [
        each.get_name() for each in scope.get_symbols() if each.is_assigned() or each.is_imported()
    ]
    # A function under `@fit.register` is part of what `fit` does.
    defines += [
        chain.removesuffix(".register")
        for each in decorators
        for chain in _chains(each)
        if chain.endswith(".register")
    ]
    defines += [name for name, _, _ in imports if name == "*"]
    visible = {*_global_names(scope), *(name for name, _, _ in imports)}
    texts = {
        each.value
        for each in ast.walk(node)
        if isinstance(each, ast.Constant) and isinstance(each.value, str)
    }
    uses = {chain for chain in _chains(node) if chain.partition(".")[0] in visible}
    if any(getattr(each, "attr", "") == "__subclasses__" for each in ast.walk(node)):
        uses.add("__subclasses__")  # of whatever object, it leads to classes that are never named
    return Statement(
        _kind(node),
        digest,
        min(each.lineno for each in [node, *decorators]),
        node.end_lineno or node.lineno,
        defines,
        sorted(uses),
        imports,
        sorted(each for each in texts if len(each) <= LONGEST_TEXT),
        sorted(visible.intersection(_altered(node))) if isinstance(node, DEFINITIONS) else [],
    )


def _altered(node: ast.stmt) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Global):
            yield from each.names
        elif isinstance(each, ast.Attribute | ast.Subscript) and isinstance(each.ctx, ast.Store):
            root = each.value
            while isinstance(root, ast.Attribute | ast.Subscript):
                root = root.value
            if isinstance(root, ast.Name):
                yield root.id


def _kind(node: ast.stmt) -> str:
    if isinstance(node, DEFINITIONS):
        return "definition"
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "effect" if getattr(node, "module", "") == "__future__" else "import"
    return "effect" if _has_effect(node) else "assignment"


def _has_effect(node: ast.AST) -> bool:
    """Return whether a statement does more than give names their values, print, or stop the
    import.
    """
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        inside = (each for target in targets for each in ast.walk(target))
        return any(isinstance(each, ast.Attribute | ast.Subscript) for each in inside)
    if isinstance(node, ast.Expr):
        return not (isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "print")
    if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With | ast.For):
        children = ast.iter_child_nodes(node)
        return any(_has_effect(c) for c in children if isinstance(c, ast.stmt | ast.ExceptHandler))
    harmless = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Pass, ast.Assert, ast.Raise)
    return not isinstance(node, harmless)


def _imports(node: ast.AST) -> Iterator[list[str]]:
    if isinstance(node, ast.Import):
        for each in node.names:
            top = each.name.partition(".")[0]
            yield [each.asname or top, each.name if each.asname else top, each.name]
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (f"{node.module}." if node.module else "")
        for each in node.names:
            yield [each.asname or each.name, module + each.name, module + each.name]


def _drop_signature_annotations(node: ast.stmt) -> None:
    """Remove annotations, since a function does not run a class that it only names as a type."""
    for each in ast.walk(node):
        if isinstance(each, ast.arg):
            each.annotation = None
        elif isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
            each.returns = None


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    is_function = isinstance(scope, symtable.Function)
    for each in scope.get_symbols():
        if each.is_global() or not is_function:
            yield each.get_name()
    for child in scope.get_children():
        yield from _global_names(child)


def _chains(node: ast.AST) -> Iterator[str]:
    """Yield each name that is read, with as many attributes as follow it."""
    waiting = [node]
    while waiting:
        each, attributes = waiting.pop(), []
        while isinstance(each, ast.Attribute):
            attributes.append(each.attr)
            each = each.value
        if not isinstance(each, ast.Name):
            waiting += ast.iter_child_nodes(each)
        elif isinstance(each.ctx, ast.Load):
            yield ".".join([each.id, *reversed(attributes)])
