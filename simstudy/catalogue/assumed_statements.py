"""This module fits assumed statements to another model's columns, as `assume: [...]` asks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Cell, Estimator, Theory, flatten_params
from simstudy.core.streams import Stream
from simstudy.core.table import Column
from simstudy.errors import Invalid
from simstudy.estimators.likelihood_fits import LikelihoodFit, fitter_of, standard_errors_of
from simstudy.likelihood.audit import AuditedFitter, SearchAudit
from simstudy.likelihood.effort import BROAD, QUICK, THOROUGH
from simstudy.likelihood.search import Search
from simstudy.models import statements
from simstudy.models.statements.given import model_for, stand_ins, written_shapes


@dataclass(frozen=True)
class AssumedFitter(AuditedFitter):
    """This fitter is audited against its fit of one very long table.

    An audit usually starts a search from the true params, but assumed statements may have none.
    `truth` has the true params of the same names, and NaN for the others.
    """

    @cached_property
    @np.errstate(all="ignore")
    def findings(self) -> SearchAudit:
        """Return how widely a fit must search to find the highest peak."""
        if not self.cell.has_truth:
            return SearchAudit(THOROUGH)
        limit = self.limit()
        if limit is None:
            return SearchAudit(BROAD)
        return AuditedFitter(self.fitter, self.cell, limit).findings

    def limit(self) -> ndarray | None:
        """Return the fit of the long table, at the peak that lies uphill of the true params.

        It approximates the pseudo-true params. It is None if that fit fails.
        """
        assert self.truth is not None
        start, own = self.truth, self.fitter.starts(self.cell.draw(Stream("audit"), 1))
        if own:
            start = np.where(np.isnan(start), own[0], start)
        search = Search(self.fitter.problem, self.pooled_rows)
        best = search.run(QUICK, [start])
        if not np.isfinite(best.value[0]):
            return None
        return search.working.coordinates.to_model(best.params)


def under_statements(cell: Cell, written: Any, options: Mapping[str, Any]) -> Estimator:
    """Return the MLE of assumed statements in one cell.

    Each param is judged against the true one of its name. `options` are those of `mle`.
    """
    columns = cell.columns or ((Column("x"),) if cell.population else ())
    if not columns:
        problem = f"statements describe the columns of a table, and {cell.model.name} makes none"
        raise Invalid(problem, ("assume",))
    true_params = {k: v for k, v in cell.variables.items() if isinstance(v, int | float | ndarray)}
    values = true_params | written_shapes(options["start"]) | (options["fixed"] or {})
    try:
        assumed = statements.read(written, values, columns)
        if not assumed.program.estimated:
            raise Invalid("these statements have no param to estimate: every name is a column")
        model, params = model_for(assumed, stand_ins(assumed, values), cell.n)
    except Invalid as error:
        raise error.under("assume") from None
    assumed_cell = Cell(model, params, cell.n, cell.level, has_truth=False)
    fitter = fitter_of(assumed_cell, options)
    names, by_name = fitter.problem.names, flatten_params(true_params)
    audited = AssumedFitter(fitter, cell, np.array([[by_name.get(k, math.nan) for k in names]]))
    errors, is_sandwich = standard_errors_of(fitter, options["se"]), options["se"] == "sandwich"
    fit = LikelihoodFit(audited, errors, is_sandwich=is_sandwich, cell=assumed_cell)
    estimator = Estimator(names, fit, ("se",), lambda: Theory(bound=math.nan), audit=audited.audit)
    # The true model's ranges need not be those of these params. The fitter has its own warnings.
    return replace(estimator, rowwise=True, ranges={}, likelihood=fit.itself)
