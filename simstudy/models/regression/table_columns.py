"""This module turns the columns of a table into the data of a built-in regression."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Block, Cell, Estimate, Params, shared
from simstudy.core.streams import Stream
from simstudy.core.table import DataTable
from simstudy.errors import SimstudyError
from simstudy.formula import Formula, Name

NOT_FINITE = "a value in the data is missing or infinite"


@dataclass(frozen=True)
class ColumnFormulas:
    """These are the formulas of a regression's columns. Only Cox's has `event` and `entry`."""

    response: Formula
    covariates: tuple[Formula, ...]
    event: Formula | None = None
    entry: Formula | None = None
    known: Params = field(default_factory=dict, compare=False)
    """These are the constants that the formulas name."""

    @property
    def formulas(self) -> list[Formula]:
        return [self.response, *self.covariates, *filter(None, [self.event, self.entry])]

    @cached_property
    def names(self) -> set[str]:
        return {name for each in self.formulas for name in each.names}

    def bound(self, cell: Cell) -> "ColumnFormulas":
        """Return the formulas with the values of the cell's constants that they name."""
        return replace(self, known={k: v for k, v in cell.variables.items() if k in self.names})


class ColumnValues(NamedTuple):
    """These are the values of some `ColumnFormulas` in a block.

    Each is rows × n, or has one row if it is the same in all. Zeros replace what is not finite, and
    `unusable` marks the data sets in which they do.
    """

    response: ndarray
    covariates: list[ndarray]
    event: ndarray | None
    entry: ndarray | None
    unusable: ndarray


@shared
def columns_of(block: Block, formulas: ColumnFormulas) -> ColumnValues:
    """Evaluate the formulas on a block. Raises `SimstudyError` if the results make no table."""
    try:
        data = {k: np.asarray(v, float) for k, v in block.variables.items() if k in formulas.names}
        data |= {name: column[:1] for name, column in data.items() if column.strides[0] == 0}
        columns = {each: _evaluated(each, formulas.known, data) for each in formulas.formulas}
    except ValueError:
        raise SimstudyError("a regression needs tables that all have one length") from None
    shapes = {column.shape[1:] for column in columns.values()}
    if len(shapes) > 1 or len(shapes.pop()) != 1:
        raise SimstudyError("a response or a covariate must have one number for each row")
    unusable = np.zeros(block.rows, bool)
    for formula, column in columns.items():
        if (is_unusable := ~np.isfinite(np.einsum("ij->i", column))).any():
            unusable |= is_unusable
            columns[formula] = np.where(np.isfinite(column), column, 0.0)
    return ColumnValues(
        columns[formulas.response],
        [columns[each] for each in formulas.covariates],
        columns[formulas.event] if formulas.event else None,
        columns[formulas.entry] if formulas.entry else None,
        unusable,
    )


def _evaluated(formula: Formula, known: Params, data: dict[str, ndarray]) -> ndarray:
    tree = formula.tree
    if isinstance(tree, Name) and tree.name in data:
        return data[tree.name]
    return formula.batch(known, data)


@shared
def regression_block(block: Block, formulas: ColumnFormulas) -> Block:
    """Return the data as a built-in regression has them: x is rows × n × k, and y is rows × n."""
    columns = columns_of(block, formulas)
    return _as_block(block.rows, columns.covariates, y=columns.response)


@shared
def survival_block(block: Block, formulas: ColumnFormulas) -> Block:
    """Return the data as `cox.survival_data` takes them."""
    columns = columns_of(block, formulas)
    observed = np.ones((1, columns.response.shape[1])) if columns.event is None else columns.event
    late = {} if columns.entry is None else {"entry": columns.entry}
    return _as_block(block.rows, columns.covariates, y=observed, time=columns.response, **late)


def _as_block(rows: int, covariates: list[ndarray], **others: ndarray) -> Block:
    shape = rows, others["y"].shape[1]
    if len(covariates) > 1:
        x = np.stack(np.broadcast_arrays(*covariates), 1).mT
    else:
        x = covariates[0][..., None] if covariates else np.empty((1, 1, 0))
    columns = {name: np.broadcast_to(each, shape) for name, each in others.items()}
    return Block(DataTable({"x": np.broadcast_to(x, (*shape, len(covariates))), **columns}))


@dataclass(frozen=True)
class TableFit:
    """This fit applies a built-in regression's `fit` to what `arrange` makes of a table.

    `check` gives the data sets that cannot be fitted, by the reason.
    """

    formulas: ColumnFormulas
    arrange: Callable[[Block, ColumnFormulas], Block]
    fit: Callable[[Block, Stream], Estimate]
    check: Callable[[ColumnValues], dict[str, ndarray]] | None = None

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        columns = columns_of(block, self.formulas)
        found = self.fit(self.arrange(block, self.formulas), rng)
        failures = {NOT_FINITE: columns.unusable, **(self.check(columns) if self.check else {})}
        if not (refused := reduce(np.logical_or, failures.values())).any():
            return found
        blanked: dict[str, Any] = {
            name: np.where(refused[:, None], np.nan, numbers)
            for name in ("value", "lower", "upper", "p_value")
            if (numbers := getattr(found, name)) is not None
        }
        return replace(found, **blanked, failures={**failures, **found.failures})
