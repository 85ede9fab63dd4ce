"""This module draws params afresh for each replication, as in `p: {draw: "beta(2, 2)"}`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.config.own_params import names_in
from simstudy.core.model import Block, Model, Params
from simstudy.core.params import FORMULA, Number, Param, Scope, read_all, whole
from simstudy.core.streams import Stream
from simstudy.distributions.calls import DistributionCall, read_call
from simstudy.errors import Invalid, SimstudyError, as_text, limits, shown
from simstudy.formula import Call, Formula, unparse

DRAW = {
    "draw": Param("the distribution of the param, such as beta(2, 2)", FORMULA),
    "size": Param("makes it a vector of so many independent draws", FORMULA, None),
}
SIZE = whole(1, limits.VECTOR_LENGTH)


@dataclass(frozen=True)
class Prior:
    """A prior is the distribution of a drawn param.

    With a `size`, it is that of each entry of a vector.
    """

    call: Call
    size: Formula | None

    @property
    def text(self) -> str:
        """Return the prior in words, as tables show it in place of a value."""
        count = f"{self.size.text} draws" if self.size else "a draw"
        return f"{count} from {unparse(self.call)}"

    @property
    def names(self) -> set[str]:
        """Return the names of the other params that the prior depends on."""
        return names_in(unparse(self.call))

    @property
    def distribution(self) -> DistributionCall:
        return read_call(self.call)

    def quantile(self, probability: float) -> str:
        """Return a formula for a quantile, which is a value that the param may take."""
        one = f"quantile({unparse(self.call)}, {probability})"
        return f"repeat({one}, {self.size.text})" if self.size else one

    def draw(self, rng: Stream, rows: int, fixed: Params, drawn: Mapping[str, ndarray]) -> ndarray:
        """Draw the param for `rows` replications, given the `fixed` and the `drawn` params.

        The result has the shape (rows,), or (rows, size) for a vector. It is NaN where the prior's
        own arguments are out of range.
        """
        call, values = self.distribution, dict[str, Any]()
        for name, node in call.arguments.items():
            formula = Formula(unparse(node))
            value, ndim = formula.batch(fixed, drawn), int(name in call.vectors)
            if formula.names & drawn.keys() or value.ndim > 1 + ndim:
                values[name] = value if value.ndim > 1 + ndim else value[:, None]
            else:
                values[name] = value[0] if ndim else float(value[0])
        size = SIZE.read(self.size.text, "size", Scope(fixed)) if self.size else 1
        params = dict.fromkeys(call.distribution.params) | values
        found = np.where(
            call.allows({name: np.asarray(value) for name, value in values.items()}),
            call.distribution.draw(rng, rows, size, params),
            np.nan,
        )
        return found if self.size else found[:, 0]


Rules = Mapping[str, Prior | Formula]
"""Rules give each param that differs by replication, after the params that it depends on."""


def is_draw(value: Any) -> bool:
    """Return whether a param is written as `{draw: ...}`."""
    return isinstance(value, Mapping) and "draw" in value


def read_rules(values: Params, declared: Mapping[str, Param]) -> Rules:
    """Return the rule of each param that is drawn, or is a formula in some that are.

    Raises `Invalid` for a badly written draw, and for params that depend on each other in a cycle.
    """
    waiting: dict[str, Prior | Formula] = {}
    for name in values.keys() & declared.keys():
        try:
            if is_draw(values[name]):
                waiting[name] = _prior(name, values[name], declared[name].dimensions(values))
            elif isinstance(values[name], list) and any(map(is_draw, values[name])):
                raise Invalid(
                    f"an entry of {name} cannot be a draw; draw a param of your own and name it "
                    f"here, or write {name}: {{draw: ..., size: {len(values[name])}}}"
                )
        except Invalid as error:
            raise error.under(name) from None
    if not waiting:
        return {}
    while more := [
        name
        for name, value in values.items()
        if name in declared and name not in waiting and names_in(value) & waiting.keys()
    ]:
        waiting |= {name: Formula(_formula_of(name, values[name])) for name in more}
    rules: dict[str, Prior | Formula] = {}
    while ready := sorted(k for k, rule in waiting.items() if not rule.names & waiting.keys()):
        rules |= {name: waiting.pop(name) for name in ready}
    if waiting:
        raise Invalid(f"{min(waiting)} depends on itself", (min(waiting),))
    return rules


def _prior(name: str, value: Mapping[str, Any], ndim: int) -> Prior:
    keys = read_all(DRAW, value, Scope())
    if not isinstance(call := keys["draw"].tree, Call):
        raise Invalid(
            f"draw is {shown(keys['draw'].text)}; it must be a distribution, such as "
            '"normal(0, 1)"',
            ("draw",),
        )
    read_call(call)
    if ndim and not keys["size"]:
        raise Invalid(f"{name} is a vector; give its length, as in {{draw: ..., size: 10}}")
    return Prior(call, keys["size"])


def _formula_of(name: str, value: Any) -> str:
    """Return a written param as the text of one formula."""
    if isinstance(value, list):
        return f"[{', '.join(_formula_of(name, each) for each in value)}]"
    if isinstance(value, Mapping) and list(value) != ["formula"]:
        raise Invalid(
            f"{name} cannot depend on a param that is drawn; only numbers, vectors and matrices "
            "can, so write the model as statements",
            (name,),
        )
    return repr(value) if isinstance(value, float) else as_text(value)


def stand_ins(values: Params, rules: Rules, model: Model, probability: float) -> dict[str, Any]:
    """Return the written params, with a quantile of its distribution in place of each draw."""
    found = dict(values)
    for name, rule in rules.items():
        if isinstance(rule, Prior):
            text = rule.quantile(probability)
            found[name] = {"formula": text} if model.execution.user_code else text
    return found


@dataclass(frozen=True)
class ParamDraws:
    """This sampler draws each replication's params and then its data. It is a cell's `drawn`.

    `fixed` has `n` and the params that are not drawn. `typical` has the model's prepared params at
    the median of each draw, and `extremes` those far out in either tail.
    """

    model: Model
    n: int
    rules: Rules
    fixed: Params
    typical: Params
    extremes: tuple[Params, ...]

    def __call__(self, rng: Stream, rows: int) -> Block:
        if self.model.execution.rowwise:  # any range of rows must give the same draws
            each = [self.params(rng.child(row), 1) for row in range(rows)]
            drawn = {name: np.concatenate([one[name] for one in each]) for name in self.rules}
        else:
            drawn = self.params(rng.child(), rows)
        if self.model.sample_each:
            own = {name: drawn[name] for name in drawn.keys() & self.model.params.keys()}
            block = _as_block(self.model.sample_each(rng, rows, self.n, {**self.typical, **own}))
        else:
            block = _joined([self.one_data_set(rng, drawn, row) for row in range(rows)])
        return Block(block.data, {**block.hidden, "params": drawn})

    def params(self, rng: Stream, rows: int) -> dict[str, ndarray]:
        """Return the drawn params of `rows` replications. One outside its domain stops the run."""
        drawn: dict[str, ndarray] = {}
        for name, rule in self.rules.items():
            if isinstance(rule, Prior):
                drawn[name] = rule.draw(rng, rows, self.fixed, drawn)
            else:
                drawn[name] = rule.batch(self.fixed, drawn)
            domain = getattr(self.model.params.get(name), "domain", None)
            domain = domain if isinstance(domain, Number) else Number()
            if (outside := ~domain.contains(drawn[name])).any():
                raise SimstudyError(
                    f"{name} was drawn as {drawn[name][outside][0]:g}; it must be "
                    f"{domain.describe()}, so draw it from a distribution that keeps to that"
                )
        return drawn

    def one_data_set(self, rng: Stream, drawn: Mapping[str, ndarray], row: int) -> Block:
        """Draw the data of one replication, for a model whose sampler takes one set of params."""
        stream = Stream(rng.key, rng.position + row) if self.model.execution.rowwise else rng
        return _as_block(self.model.sample(stream, 1, self.n, self.prepared(drawn, row)))

    def prepared(self, drawn: Mapping[str, ndarray], row: int) -> Params:
        """Return the model's params in one replication, as its sampler and its truths take them."""
        model = self.model
        own = {k: self.typed(k, value[row]) for k, value in drawn.items() if k in model.params}
        # Preparing the user's model means calling it, which is too slow to do for each replication.
        if model.execution.user_code or not model.prepare:
            return {**self.typical, **own}
        try:
            return model.prepare({k: own.get(k, self.fixed.get(k)) for k in model.params}, self.n)
        except Invalid as error:
            raise SimstudyError(f"at the params drawn for one replication, {error}") from None

    def typed(self, name: str, value: ndarray) -> Any:
        """Convert a drawn value to the type that the model's reader would have given."""
        if self.model.execution.user_code:
            return (value.astype(int) if (value % 1 == 0).all() else value).tolist()
        is_whole = getattr(self.model.params[name].domain, "whole", False)
        value = value.astype(int) if is_whole else value
        return value if value.ndim else value.item()


def _as_block(drawn: Any) -> Block:
    return drawn if isinstance(drawn, Block) else Block(drawn)


def _joined(blocks: list[Block]) -> Block:
    """Join blocks of one row into one block."""

    def join(parts: list[Any]) -> Any:
        first = parts[0]
        if isinstance(first, Mapping):
            names = dict.fromkeys(name for part in parts for name in part)
            absent = np.full(1, np.nan)
            return {name: join([part.get(name, absent) for part in parts]) for name in names}
        if isinstance(first, tuple):
            return getattr(first, "_make", tuple)(map(join, map(list, zip(*parts, strict=True))))
        if all(isinstance(part, ndarray) and part.shape == np.shape(first) for part in parts):
            return np.concatenate(parts)
        return [part[0] for part in parts]

    return Block(join([each.data for each in blocks]), join([each.hidden for each in blocks]))
