"""This module lists the top-level statements of a file, with the names each defines and uses."""

import ast
import symtable
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

LONGEST_TEXT = 2000  # a longer string is data, not a file's name or a command
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
HAVE_DOCSTRINGS = (ast.Module, *DEFINITIONS)

NodeClass = TypeVar("NodeClass", bound=ast.AST)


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
    return _digest(source) if tree is None else _Nodes(tree).digest()


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()


def _syntax_tree(source: bytes) -> ast.Module | None:
    """Return the parsed code, or None if it is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


class _Nodes:
    """This has the nodes under a root, by their class, from a single walk of the tree.

    Docstrings are left out. So are the annotations of signatures, since a function does not run a
    class that it only names as a type; but those still count in the `digest`.
    """

    def __init__(self, root: ast.AST) -> None:
        self._by_class: dict[type, list[Any]] = defaultdict(list)
        self._words: list[str] = []
        """These spell out the tree. Empty fields are absent, as a newer Python may add some."""
        write, waiting = self._words.append, list[Any]([root])
        for node in waiting:
            if not isinstance(node, ast.AST):  # a name after `global`, or the None for a `**`
                write(repr(node))
                continue
            kind = type(node)
            write(kind.__name__)
            self._by_class[kind].append(node)
            for field in kind._fields:
                value = getattr(node, field, None)
                if value is None:
                    continue
                if isinstance(value, list):
                    if field == "body" and kind in HAVE_DOCSTRINGS:
                        value = [each for each in value if not _is_filler(each)]
                    if value:
                        write(f".{field} has {len(value)}")
                        waiting += value
                elif not isinstance(value, ast.AST):
                    write(f".{field} is {value!r}")
                elif field == "returns" or (kind is ast.arg and field == "annotation"):
                    write(f".{field}")
                    self._words += _Nodes(value)._words
                else:
                    write(f".{field}")
                    waiting.append(value)

    def of(self, *classes: type[NodeClass]) -> list[NodeClass]:
        return [node for each in classes for node in self._by_class.get(each, ())]

    def digest(self) -> str:
        return _digest("\n".join(self._words).encode())


def _is_filler(node: ast.stmt) -> bool:
    """Return whether a statement is a docstring, or anything else that does nothing."""
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_constant or isinstance(node, ast.Pass)


@lru_cache(maxsize=256)
def parse(source: bytes) -> list[Statement]:
    """Return the statements of some code. Code that is not valid Python is a single effect."""
    if (tree := _syntax_tree(source)) is None:
        return [Statement("effect", _digest(source), 1, 1, [], [], [], [], [])]
    lines = decode_source(source).split("\n")
    run = [each for node in tree.body for each in _run_on_import(node)]
    return [_statement(each, lines) for each in run if not _is_filler(each)]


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


def _statement(node: ast.stmt, lines: list[str]) -> Statement:
    """Describe one statement. `lines` are those of its whole file."""
    nodes, decorators = _Nodes(node), getattr(node, "decorator_list", [])
    first_line = min(each.lineno for each in [node, *decorators])
    last_line = node.end_lineno or node.lineno
    imports = [each for inner in nodes.of(ast.Import, ast.ImportFrom) for each in _imports(inner)]
    imported = [name for name, _, _ in imports]
    if isinstance(node, ast.Import | ast.ImportFrom):
        defines, visible = imported, set()
    else:
        scope = _scope(node, lines[first_line - 1 : last_line])
        symbols = scope.get_symbols()
        defines = [each.get_name() for each in symbols if each.is_assigned() or each.is_imported()]
        defines += [name for name in imported if name == "*"]
        visible = {*_global_names(scope), *imported}
    # A function under `@fit.register` is part of what `fit` does.
    defines += [
        chain.removesuffix(".register")
        for each in decorators
        for chain in _chains(_Nodes(each))
        if chain.endswith(".register")
    ]
    texts = {each.value for each in nodes.of(ast.Constant) if isinstance(each.value, str)}
    uses = {chain for chain in _chains(nodes) if chain.partition(".")[0] in visible}
    if any(each.attr == "__subclasses__" for each in nodes.of(ast.Attribute)):
        uses.add("__subclasses__")  # of whatever object, it leads to classes that are never named
    return Statement(
        _kind(node),
        nodes.digest(),
        first_line,
        last_line,
        defines,
        sorted(uses),
        imports,
        sorted(each for each in texts if len(each) <= LONGEST_TEXT),
        sorted(visible.intersection(_altered(nodes))) if isinstance(node, DEFINITIONS) else [],
    )


def _scope(node: ast.stmt, lines: list[str]) -> symtable.SymbolTable:
    """Return Python's table of the names in a statement, which stands on these `lines`.

    The table is made from text. Writing the statement out again is slow, so that is done only if
    its lines may hold more than it, or less.
    """
    rest = lines[-1].encode()[node.end_col_offset :].strip()
    is_alone = node.col_offset == 0 and (not rest or rest.startswith(b"#"))
    is_whole = lines[0].startswith("@") or not getattr(node, "decorator_list", None)
    text = "\n".join(lines) if is_alone and is_whole else ast.unparse(node)
    with warnings.catch_warnings(action="ignore"):
        return symtable.symtable(text, "<statement>", "exec")


def _altered(nodes: _Nodes) -> Iterator[str]:
    """Yield the names that are declared global, or whose items or attributes are set."""
    for declaration in nodes.of(ast.Global):
        yield from declaration.names
    parts: list[ast.Attribute | ast.Subscript] = [
        *nodes.of(ast.Attribute),
        *nodes.of(ast.Subscript),
    ]
    for each in parts:
        if isinstance(each.ctx, ast.Store):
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
    """Return whether a statement does more than assign to names, print or stop the import."""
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
    """Yield for each imported name what `Statement.imports` holds."""
    if isinstance(node, ast.Import):
        for each in node.names:
            top = each.name.partition(".")[0]
            yield [each.asname or top, each.name if each.asname else top, each.name]
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (f"{node.module}." if node.module else "")
        for each in node.names:
            yield [each.asname or each.name, module + each.name, module + each.name]


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    is_function = isinstance(scope, symtable.Function)
    for each in scope.get_symbols():
        if each.is_global() or not is_function:
            yield each.get_name()
    for child in scope.get_children():
        yield from _global_names(child)


def _chains(nodes: _Nodes) -> Iterator[str]:
    """Yield each name that is read, with as many attributes as follow it, as in `np.linalg.inv`."""
    attribute_of = {each.value: each for each in nodes.of(ast.Attribute)}
    for name in nodes.of(ast.Name):
        if isinstance(name.ctx, ast.Load):
            chain, attribute = name.id, attribute_of.get(name)
            while attribute:
                chain, attribute = f"{chain}.{attribute.attr}", attribute_of.get(attribute)
            yield chain
