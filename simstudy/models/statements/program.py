"""This module finds which names in statements are columns or params, and what a fit sees.

A fit sees the drawn columns, and the derived ones that are data. A derived column is data unless it
changes smoothly with some param, as a hazard does; then it is only a part of later formulas.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from simstudy.caching import cached_property
from simstudy.core.table import Column, indicator_name, stored_names
from simstudy.distributions.calls import DistributionCall
from simstudy.errors import Invalid, listed
from simstudy.formula import (
    CONSTANTS,
    TESTS,
    Call,
    Name,
    Node,
    NumberLiteral,
    Operation,
    Slice,
    Subscript,
    unparse,
)
from simstudy.formula.checks import check
from simstudy.formula.syntax import is_indicator, walk
from simstudy.models.statements.syntax import (
    Definition,
    DrawStatement,
    StatementText,
    read_statement,
)

POSITION, SIZE = "i", "n"
STEP_FUNCTIONS = ("floor", "ceil", "round", "sign")
OVER_ENTRIES = ("sum", "prod", "mean", "len", "min", "max", "var", "sd")


@dataclass(frozen=True)
class Program:
    """A program is the statements that make a table, or describe the `given` columns of one.

    `texts` are the statements. `constants` are the names, such as `pi`, that are not params here.
    """

    texts: tuple[str, ...]
    given: tuple[Column, ...] | None = None
    constants: frozenset[str] = frozenset(CONSTANTS)

    @property
    def steps(self) -> list[DrawStatement | Definition]:
        """Return the statements, after any definitions that they imply."""
        return self._resolved.steps

    @property
    def params(self) -> list[str]:
        """Return the names of the params, in the order of their first use."""
        return list(self._resolved.params)

    @property
    def draws(self) -> list[DrawStatement]:
        return [step for step in self.steps if isinstance(step, DrawStatement)]

    @property
    def _resolved(self) -> "_Resolver":
        return _resolved(self)

    def definition(self, name: str) -> Definition | None:
        return self._resolved.definitions.get(name)

    def reachable(self, nodes: Iterable[Node], through_data: bool = False) -> Iterator[Node]:
        """Yield every node of these formulas, and of the definitions that they use."""
        return self._resolved.reachable(nodes, through_data)

    def names_in(self, nodes: Iterable[Node], through_data: bool = False) -> set[str]:
        return _names(self.reachable(nodes, through_data))

    def params_in(self, nodes: Iterable[Node]) -> set[str]:
        """Return the params that these formulas change with, while the data stay as they are."""
        return self.names_in(nodes).intersection(self.params)

    @cached_property
    def estimated(self) -> frozenset[str]:
        """Return the params that some density depends on. Limits and whole numbers are known."""
        real: set[str] = set()
        whole: set[str] = set()
        for draw in self.draws:
            for name, node in draw.call.arguments.items():
                domain = draw.call.distribution.params[name].domain
                (whole if getattr(domain, "whole", False) else real).update(self.params_in([node]))
        return frozenset(real - whole)

    @cached_property
    def informative(self) -> list[DrawStatement]:
        """Return the draws whose densities make up the likelihood."""
        return [
            draw
            for draw in self.draws
            if self.params_in(draw.call.arguments.values()) & self.estimated
        ]

    @cached_property
    def mentioned(self) -> set[str]:
        return self.names_in(node for step in self.steps for node in step.nodes)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Return the columns of the table that the statements make."""
        read_by_fits = self.names_in(node for draw in self.informative for node in draw.nodes)
        found = [Column(POSITION)] if POSITION in self.mentioned else []
        entries = {draw.name: entry for draw in self.draws if (entry := self._entry_of(draw))}
        for step in self.steps:
            if isinstance(step, DrawStatement):
                drawn = Column(step.name, step.censored_below, step.censored_above, is_sampled=True)
                entry = entries.get(step.name)
                found.append(replace(drawn, is_left_truncated=bool(entry), entry=entry))
            elif step.name in self._resolved.implied:
                found += [Column(step.name)] if step.name in read_by_fits else []
            elif not self._resolved.dimensions(step.value):
                sources = self.names_in(step.nodes, through_data=True)
                found.append(Column(step.name, is_left_truncated=not sources.isdisjoint(entries)))
        return tuple(found)

    def _entry_of(self, draw: DrawStatement) -> str | None:
        """Return the formula of what a draw is known to exceed, if that differs by row."""
        if draw.truncation.lower is None or not self._resolved.varies(draw.truncation.lower):
            return None
        written = read_statement(draw.source)
        assert isinstance(written, DrawStatement) and written.truncation.lower
        limit = unparse(written.truncation.lower)
        return f"ceil({limit}) - 1" if draw.call.distribution.likelihood.discrete else limit

    @cached_property
    def inputs(self) -> list[str]:
        """Return the given columns that the statements read."""
        drawn = stored_names(Column(d.name, censored_above=d.is_censored) for d in self.draws)
        used = self.mentioned.union(drawn) - self._resolved.definitions.keys()
        return [name for name in stored_names(self.given or ()) if name in used]


def row_lookup(node: Node) -> tuple[str, tuple[int, ...]] | None:
    """For `se[i]` or `design[i, 2]`, return the param's name and the indices that follow `i`."""
    match node:
        case Subscript((Name(name), Name("i"), *rest)):
            entries = [each.value for each in rest if isinstance(each, NumberLiteral)]
            if len(entries) == len(rest) and all(each % 1 == 0 for each in entries):
                return name, tuple(map(int, entries))
    return None


def is_step(node: Node) -> bool:
    """Return whether the node is a comparison or a rounding, and so has no slope in a param."""
    if isinstance(node, Operation):
        return node.operator in TESTS
    return isinstance(node, Call) and node.function in STEP_FUNCTIONS


def _children(node: Node) -> list[Node]:
    if isinstance(node, Slice):
        return [part for part in node.parts if part is not None]
    return [] if isinstance(node, Name | NumberLiteral) else list(node.args)


def _names(nodes: Iterable[Node]) -> set[str]:
    return {node.name for node in nodes if isinstance(node, Name)}


@lru_cache(maxsize=256)
def _resolved(program: Program) -> "_Resolver":
    statements = [read_statement(StatementText(*each)) for each in enumerate(program.texts)]
    resolver = _Resolver(program, statements)
    for statement in statements:
        resolver.add(statement)
    if not any(isinstance(each, DrawStatement) for each in statements):
        raise Invalid("no statement draws a column, as y ~ normal(mu, sigma) does")
    return resolver


class _Resolver:
    """The resolver goes through the statements in order, and finds what each name stands for."""

    def __init__(self, program: Program, statements: list[DrawStatement | Definition]) -> None:
        self.program = program
        self.given = {column.name: column for column in program.given or ()}
        self.pending = {each.name for each in statements}
        self.random = set(stored_names(self.given.values())) - self.pending - {POSITION}
        """The columns so far that are drawn or given, with their indicators."""
        self.steps: list[DrawStatement | Definition] = []
        self.definitions: dict[str, Definition] = {}
        self.defined_dimensions: dict[str, int] = {}
        self.implied: set[str] = set()
        self.params: dict[str, None] = {}

    def add(self, statement: DrawStatement | Definition) -> None:
        """Take in the next statement. Raises `Invalid`."""
        name, source = statement.name, statement.source
        if name in (POSITION, SIZE):
            meaning = "the sample size" if name == SIZE else "the position of the row"
            raise source.fault(f"{name} is {meaning}; give this column another name")
        if name not in self.pending:
            raise source.fault(f"an earlier statement defines {name}; give this one another name")
        for node in statement.nodes:
            self.note_names(node, statement)
        self.pending.remove(name)
        if isinstance(statement, DrawStatement):
            self.add_draw(statement)
        elif self.is_data(statement.value):
            value = statement.value
            value = value if row_lookup(value) else self.hoisted(value, source, lookups_only=True)
            self.define(Definition(name, source, value, is_data=True))
        else:
            self.define(replace(statement, value=self.hoisted(statement.value, source)))

    def define(self, definition: Definition) -> None:
        self.steps.append(definition)
        self.defined_dimensions[definition.name] = self.dimensions(definition.value)
        self.definitions[definition.name] = definition

    def note_names(self, formula: Node, statement: DrawStatement | Definition) -> None:
        """Check a formula, and take its names that stand for nothing else as params."""
        known = [POSITION, SIZE, *self.program.constants, *self.random, *self.definitions]
        for node in walk(formula):
            if node == Name(SIZE) and SIZE in self.given:
                raise statement.source.fault("n is the sample size, so rename the data's column n")
            if not isinstance(node, Name) or node.name in known or is_indicator(node):
                continue
            if node.name == statement.name:
                raise statement.source.fault(self.advice_on_own_name(statement))
            if node.name in self.pending:
                raise statement.source.fault(
                    f"{node.name} is used before it is defined; move its statement above this one"
                )
            self.params[node.name] = None
        try:
            check(formula, [*known, *self.params])
        except Invalid as error:
            raise statement.source.fault(str(error)) from None
        for node in walk(formula):
            match node:
                case Call(function, (Name(name),)) if function in OVER_ENTRIES and (
                    self.varies(Name(name)) and not self.dimensions(Name(name))
                ):
                    raise statement.source.fault(
                        f"{name} is its value in one row, and rows are independent, so there is no "
                        f"{function}({name}) here"
                    )

    def advice_on_own_name(self, statement: DrawStatement | Definition) -> str:
        problem = f"{statement.name} is used before it is defined"
        if isinstance(statement, DrawStatement) and statement.is_censored and self.given:
            return f"{problem}; to say which rows are not censored, write observed=status"
        return f"{problem}; rows are independent, so a formula can use earlier columns only"

    def add_draw(self, draw: DrawStatement) -> None:
        """Take in a draw, after definitions for those parts of its formulas that are data."""
        if "replace" in draw.call.arguments:
            raise draw.source.fault("the rows of a table are independent, so leave out replace")
        if self.program.given is not None:
            self.require_given(draw)
        elif draw.indicator is not None or (draw.is_censored and not draw.censoring.nodes):
            raise draw.source.fault(
                "to draw a censored column, give its limit with lower= or upper=; observed= is for "
                "data that are given"
            )
        arguments = {k: self.hoisted(v, draw.source) for k, v in draw.call.arguments.items()}
        draw = replace(draw, call=DistributionCall(draw.call.distribution, arguments))
        for kind in ("truncation", "censoring"):
            limits = getattr(draw, kind)
            ends = {k: v and self.hoisted(v, draw.source) for k, v in vars(limits).items()}
            draw = replace(draw, **{kind: replace(limits, **ends)})
        self.random.add(draw.name)
        if draw.is_censored and self.program.given is not None:
            self.add_censored_given(draw)
        else:
            self.steps.append(draw)
        if draw.is_censored:
            self.random.add(indicator_name(draw.name))

    def require_given(self, draw: DrawStatement) -> None:
        if draw.name not in self.given:
            raise draw.source.fault(
                f"{draw.name} is not a column of the data, which have {listed(self.given)}. A "
                "hidden variable would have to be integrated out of the likelihood, which simstudy "
                "does not do; write the distribution of the columns that are seen"
            )

    def add_censored_given(self, draw: DrawStatement) -> None:
        """Add a given column that is censored.

        Its indicator comes from `observed=`, else from the data, else from the limits.
        """
        column, limits, indicator = self.given[draw.name], draw.censoring, draw.indicator
        if indicator is not None:
            self.note_names(indicator, draw)
        elif column.is_censored:
            sides = column.censored_below, column.censored_above
            if all(sides) and len(limits.nodes) < 2:
                raise draw.source.fault(f"{draw.name} is censored on both sides; give both limits")
            if limits.nodes and not (draw.censored_below if sides[0] else draw.censored_above):
                side = "lower" if sides[0] else "upper"
                raise draw.source.fault(f"the data have {draw.name} censored at its {side} limit")
            draw = replace(draw, censored_below=sides[0], censored_above=sides[1])
        elif not limits.nodes:
            raise draw.source.fault(
                f"say where {draw.name} is censored, with lower= or upper=, or name the column "
                "that is 1 where it is not, as in observed=status"
            )
        else:
            above = Operation(">", (Name(draw.name), limits.lower or NumberLiteral(-float("inf"))))
            below = Operation("<", (Name(draw.name), limits.upper or NumberLiteral(float("inf"))))
            indicator = Operation("and", (above, below))
        self.steps.append(draw)
        if indicator is not None:
            self.define(Definition(indicator_name(draw.name), draw.source, indicator, is_data=True))

    def reachable(
        self,
        nodes: Iterable[Node],
        through_data: bool,
        enters: Callable[[Node], bool] = lambda _: True,
    ) -> Iterator[Node]:
        """Yield the nodes in the order of the text, going below only those that it `enters`."""
        waiting, seen = list(nodes)[::-1], set()
        while waiting:
            yield (node := waiting.pop())
            if enters(node):
                waiting += _children(node)[::-1]
            if isinstance(node, Name) and node.name not in seen:
                seen.add(node.name)
                definition = self.definitions.get(node.name)
                if definition and (through_data or not definition.is_data):
                    waiting.append(definition.value)

    def varies(self, node: Node) -> bool:
        """Return whether it differs between rows."""
        return not _names(self.reachable([node], True)).isdisjoint({POSITION, *self.random})

    def is_lookup(self, node: Node) -> bool:
        found = row_lookup(node)
        return found is not None and found[0] in self.params

    def is_data(self, node: Node) -> bool:
        """Return whether a formula is a number for each row that no param changes smoothly."""

        def is_smooth(each: Node) -> bool:
            return not (is_step(each) or self.is_lookup(each))

        reached = list(self.reachable([node], False, is_smooth))
        if self.dimensions(node) or not _names(reached).isdisjoint(self.params):
            return False
        return self.varies(node) or any(map(is_step, reached))

    def is_design(self, node: Node) -> bool:
        """Return whether the node is a step function that must be a column of its own.

        A fit would otherwise take its params for unknown, or might round a quotient in it
        differently.
        """
        if not is_step(node) or self.dimensions(node) or not self.varies(node):
            return False
        reached = list(self.reachable([node], False))
        if not _names(reached).isdisjoint(self.params):
            return _names(self.reachable([node], True)).isdisjoint(self.random)
        return any(isinstance(each, Operation) and each.operator == "/" for each in reached)

    def hoisted(self, node: Node, source: StatementText, lookups_only: bool = False) -> Node:
        """Return the formula, with a name in place of each part that is data, such as `se[i]`."""
        if self.is_lookup(node) or (not lookups_only and self.is_design(node)):
            if (name := unparse(node)) not in self.definitions:
                value = node if self.is_lookup(node) else self.hoisted(node, source, True)
                self.define(Definition(name, source, value, is_data=True))
                self.implied.add(name)
            return Name(name)
        if isinstance(node, Name | NumberLiteral | Slice):
            return node
        return replace(node, args=tuple(self.hoisted(a, source, lookups_only) for a in node.args))

    def dimensions(self, node: Node) -> int:
        """Return the dimensions of a formula's value in one row, counting a param as a number."""
        match node:
            case Name(name) if name in self.definitions:
                return self.defined_dimensions[name]
            case Subscript((array, *subscripts)):
                slices = sum(isinstance(each, Slice) for each in subscripts)
                return max(self.dimensions(array) - len(subscripts), 0) + slices
            case Call(function, (_,)) if function in OVER_ENTRIES:
                return 0
            case Call("concat" | "repeat"):
                return 1
        below = max(map(self.dimensions, _children(node)), default=0)
        return below + 1 if isinstance(node, Call) and node.function == "list" else below
