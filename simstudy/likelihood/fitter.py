"""This module turns a model's likelihood and an entry's options into a fitter of blocks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import (
    Block,
    DataKind,
    Estimate,
    Likelihood,
    Model,
    Params,
    flatten_params,
    target_names,
)
from simstudy.core.params import Scope
from simstudy.core.table import DataTable, stored_names
from simstudy.distributions.numerical.statistics import row_extremes
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.formula import Formula
from simstudy.formula.translation import single_term
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.densities import density_of
from simstudy.likelihood.effort import Effort
from simstudy.likelihood.maximum import maximum_likelihood
from simstudy.likelihood.objective import Evaluation, Objective
from simstudy.likelihood.observations import Observations, tallied
from simstudy.likelihood.optima import Status
from simstudy.likelihood.problem import SAMPLE_SIZE, Problem
from simstudy.likelihood.result import FitResult
from simstudy.likelihood.space import Space, space_of
from simstudy.likelihood.tables import TableLikelihood

MOST_PARAMS = 60  # the compiled Hessian has k² / 2 entries
TRIAL_SIZE = 1000  # of the data set on which a start's formula is tried, for any index in it
LEAST_TALLIED = 32  # the sample size from which discrete data are counted before they are fitted


def problem_of(
    model: Model,
    params: Params,
    fixed: Mapping[str, Any] | None = None,
    constraints: Sequence[Formula] | None = None,
    log_prior: Formula | None = None,
) -> Problem:
    """Return what an entry with these options maximises for this model.

    `params` give only the shapes. Raises `Invalid`, with the option at fault as the place.
    """
    assert model.likelihood
    space = space_of(model, params, _fixed(model, space_of(model, params), fixed or {}))
    if not space.free:
        raise Invalid("no param is left to estimate", ("fixed",) if fixed else ())
    if refusal := model.likelihood.refusal and model.likelihood.refusal(space.free):
        raise Invalid(f"{model.name} has no likelihood fit of {listed(space.free)}: {refusal}")
    texts = [f"sum({name}) == 1" for name, _ in space.shapes if model.data_kind is DataKind.COUNTS]
    texts += [*model.likelihood.constraints, *(each.text for each in constraints or ())]
    try:
        equations = Constraints.read(space, texts)
    except Invalid as error:
        raise Invalid(str(error), ("constraints",)) from None
    try:
        known = {"n": SAMPLE_SIZE, **space.variables}
        prior = single_term(log_prior.text, known) if log_prior else None
    except Invalid as error:
        raise Invalid(str(error), ("log_prior",)) from None
    return Problem(density_of(model.likelihood, space), equations, prior)


def _fixed(model: Model, space: Space, fixed: Mapping[str, Any]) -> dict[str, float]:
    """Return each fixed entry by name, checked against the param's domain."""
    values, names = flatten_params(fixed), [*space.free, *dict(space.known)]
    for name, value in values.items():
        if name not in names:
            problem = unknown(f"{model.name} param", name, names)
            advice = f"there is no param {shown(name)} here; {model.name_hints.get(name)}"
            raise Invalid(advice if name in model.name_hints else problem, ("fixed",))
        try:
            model.params[name.partition("[")[0]].domain.read(value, name, Scope())
        except Invalid as error:
            raise Invalid(str(error), ("fixed",)) from None
    return values


def observations_of(model: Model, block: Block) -> Observations:
    """Return a block's data as a table, with a column for each number of an observation."""
    assert model.likelihood
    if isinstance(model.likelihood, TableLikelihood):
        return Observations(model.likelihood.table(block))
    if len(model.likelihood.columns) > 1:
        columns: dict[str, ndarray] = {}
        for name, shape in model.likelihood.columns:
            values = np.asarray(block.variables[name], float)
            entries = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
            columns |= dict(zip(target_names(name, shape), entries, strict=True))
        return Observations(columns)
    x = np.asarray(block.data, float)
    if model.data_kind is DataKind.COUNTS:
        return Observations.of(np.broadcast_to(np.arange(x.shape[1], dtype=float), x.shape), x)
    if model.likelihood.discrete and x.shape[1] >= LEAST_TALLIED:
        return tallied(x)
    return Observations.of(x)


@dataclass(frozen=True)
class Fitter:
    """A fitter turns a block of a model's data sets into their maximum-likelihood fits.

    It knows nothing of the true params.

    `start` has formulas in the data. If not `guided`, the model's own starts are not used. A
    `closed_form` solves this very problem, and takes the place of the search.
    """

    model: Model
    problem: Problem
    start: Mapping[str, Formula] | None = None
    guided: bool = True
    closed_form: Callable[[Block], Estimate] | None = None

    def __post_init__(self) -> None:
        """Check the number of params, and try the user's starts. Raises `Invalid`."""
        space = self.problem.density.space
        if len(space.free) > MOST_PARAMS and not self.closed_form:
            count = len(space.free)
            raise Invalid(
                f"{count} params are left to estimate; the fitter's limit is {MOST_PARAMS}"
            )
        names = [*(name for name, _ in space.shapes), *space.free]
        if unknown_names := sorted((self.start or {}).keys() - names):
            raise Invalid(unknown("param", unknown_names[0], names), ("start",))
        data: Any = np.full((1, TRIAL_SIZE), np.nan)
        if self.model.data_kind is DataKind.TABLE:
            data = DataTable(dict.fromkeys(stored_names(self.model.columns), data))
        try:
            with np.errstate(all="ignore"):
                self.written_start(Block(data))
        except Invalid as error:
            raise Invalid(str(error), ("start",)) from None

    @property
    def likelihood(self) -> Likelihood:
        return self.problem.density.likelihood

    @property
    def searches(self) -> bool:
        """Return whether its estimates come from a search, which may be slow."""
        return self.closed_form is None

    def __call__(
        self, block: Block, effort: Effort, stand_in: Objective | None = None
    ) -> FitResult:
        """Fit every data set of the block.

        A `stand_in`, such as a simulated log-likelihood, replaces the density's own.
        """
        if self.closed_form:
            return self.result_of(self.closed_form(block), block)
        observations = (
            Observations.of(block.data) if stand_in else observations_of(self.model, block)
        )
        found = maximum_likelihood(
            self.problem, observations, effort, self.starts(block), stand_in, bool(self.start)
        )
        if not (failures := self.impossible(block, found.status == Status.NO_START)):
            return found
        found.status[np.any(list(failures.values()), 0)] = Status.UNDEFINED
        return replace(found, failures={**found.failures, **failures})

    def result_of(self, found: Estimate, block: Block) -> FitResult:
        """Return the estimates of a closed form as a `FitResult`."""

        # The result is kept in the block's cache. If it held the block itself, neither would be
        # freed before the next collection of cycles, gigabytes later.
        uncached = Block(block.data, block.hidden)

        def evaluate(theta: ndarray) -> Evaluation:
            objective = self.problem.density.objective(observations_of(self.model, uncached))
            return objective(theta, np.arange(uncached.rows), 2)

        names, bounds = self.problem.names, self.problem.density.space.bounds()
        return FitResult.from_closed_form(names, bounds, found, block.rows, evaluate)

    def impossible(self, block: Block, unfitted: ndarray | bool = False) -> dict[str, ndarray]:
        """Return the data sets that the model cannot have made, whatever its params, by the reason.

        A data set that touches an end of the support counts if it is also `unfitted`.
        """
        if isinstance(self.likelihood, TableLikelihood):
            return self.likelihood.impossible(block)
        if self.model.data_kind is DataKind.COUNTS or len(self.likelihood.columns) > 1:
            return {}
        density, (least, largest) = self.problem.density, row_extremes(block)
        ends = density.fixed_support
        is_fixed = [end.params.isdisjoint(self.problem.names) for end in density.ends]
        low, high = np.where(
            is_fixed if not self.likelihood.circular else False, ends, [-np.inf, np.inf]
        )
        name = self.model.name
        found = {
            "an observation is not a finite number": ~np.isfinite(largest - least),
            f"an observation lies outside the support of {name}": (least < low) | (largest > high),
        }
        if self.likelihood.discrete:
            x = np.asarray(block.data, float)
            found[f"an observation is not a whole number, as {name} needs"] = (
                x != np.floor(x)
            ).any(1)
        else:
            reason = "an observation is exactly at an end of the support, as rounding can make it"
            found[reason] = ((least == low) | (largest == high)) & unfitted
        return {reason: mask for reason, mask in found.items() if mask.any()}

    def written_start(self, block: Block) -> dict[str, ndarray]:
        """Evaluate the user's `start` formulas on each data set."""
        shapes, found = dict(self.problem.density.space.shapes), {}
        for name, formula in (self.start or {}).items():
            data = block.variables
            value = formula.batch({"n": next(iter(data.values())).shape[1]}, data)
            if value.shape[1:] != shapes.get(name, ()):
                raise Invalid(f"the start of {name} must have as many entries as {name} has")
            found[name] = value
        return found

    def starts(self, block: Block) -> list[ndarray]:
        """Return the user's start over each of the model's own, with NaN for what neither gives."""
        own, names, written = self.likelihood, self.problem.names, self.written_start(block)
        rules = [own.start, *own.more_starts] if own.start and self.guided else []
        proposals = [{**rule(block), **written} for rule in rules[: 1 if written else None]]
        starts = []
        for proposal in proposals or ([written] if written else []):
            start = np.full((block.rows, len(names)), np.nan)
            for name, value in proposal.items():
                entries = np.reshape(value, (len(value), -1)).T
                for target, entry in zip(target_names(name, value.shape[1:]), entries, strict=True):
                    if target in names:
                        start[:, names.index(target)] = entry
            starts.append(start)
        return starts
