"""A model's likelihood, and an entry's options, as the fit of an estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown, unknown
from simstudy.estimators.moments import row_extremes
from simstudy.formula import Formula
from simstudy.likelihood import information
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.densities import density_of, extended
from simstudy.likelihood.estimates import estimate_of
from simstudy.likelihood.fitter import Fit
from simstudy.likelihood.objective import Objective, Sample
from simstudy.likelihood.problem import Problem
from simstudy.likelihood.space import Space, space_of
from simstudy.model import Block, Estimate, Model, Params, spelled, target_names
from simstudy.params import Scope
from simstudy.streams import Stream

MOST_PARAMS = 60


def problem_of(
    model: Model,
    params: Params,
    fixed: Mapping[str, Any] | None = None,
    constraints: Sequence[Formula] | None = None,
    log_prior: Formula | None = None,
) -> Problem:
    """`params` give only the shapes. Raises `Invalid`, with the option at fault as the place."""
    whole = space_of(model, params)
    space = space_of(model, params, _fixed(model, whole, fixed or {}))
    if not 0 < len(space.free) <= MOST_PARAMS:
        count = f"{len(space.free)} params are left to estimate; it must be 1 to {MOST_PARAMS}"
        raise Invalid(count, ("fixed",) if fixed else ())
    own = [f"sum({name}) == 1" for name, _ in space.shapes if model.layout == "counts"]
    own += extended(model).constraints
    try:
        equations = Constraints(space, (*own, *(each.text for each in constraints or ())))
    except Invalid as error:
        raise Invalid(str(error), ("constraints",)) from None
    problem = Problem(density_of(model, space), equations, log_prior.text if log_prior else None)
    try:
        problem.prior()
    except Invalid as error:
        raise Invalid(str(error), ("log_prior",)) from None
    return problem


def _fixed(model: Model, space: Space, fixed: Mapping[str, Any]) -> dict[str, float]:
    """Each fixed entry by name, checked against the param's domain."""
    values, names = spelled(fixed), [*space.free, *dict(space.known)]
    for name, value in values.items():
        if name not in names:
            problem = unknown(f"{model.name} param", name, names)
            advice = f"there is no param {shown(name)} here; {model.mistaken.get(name)}"
            raise Invalid(advice if name in model.mistaken else problem, ("fixed",))
        try:
            model.params[name.partition("[")[0]].domain.read(value, name, Scope())
        except Invalid as error:
            raise Invalid(str(error), ("fixed",)) from None
    return values


def sample_of(model: Model, block: Block) -> Sample:
    """Discrete data are tallied where that at least halves them."""
    x = np.asarray(block.data, float)
    if model.layout == "counts":
        return Sample(np.broadcast_to(np.arange(x.shape[1], dtype=float), x.shape), x)
    if not (model.likelihood and model.likelihood.discrete):
        return Sample(x)
    ordered = np.sort(x, axis=1)
    places = np.zeros(x.shape, int)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=places[:, 1:])
    if (width := places[:, -1].max() + 1) > x.shape[1] / 2:
        return Sample(x)
    places += width * np.arange(len(x))[:, None]
    values = np.repeat(ordered[:, -1], width)
    values[places] = ordered
    counts = np.bincount(places.ravel(), minlength=values.size).astype(float)
    return Sample(values.reshape(-1, width), counts.reshape(-1, width))


def impossible(model: Model, problem: Problem, block: Block) -> dict[str, ndarray]:
    """The data sets that the model cannot have made, whatever its params."""
    if model.layout == "counts":
        return {}
    x = np.asarray(block.data, float)
    (least, most), space = row_extremes(block), problem.density.space
    ends = problem.density.support(space.box(1).inside(np.full((1, len(space.free)), np.nan), 1))
    low, high = np.where(problem.support_slopes[0].any(0), [-np.inf, np.inf], ends[0])
    found = {
        "an observation is not a finite number": ~np.isfinite(most - least),
        f"an observation lies outside the support of {model.name}": (least < low) | (most > high),
    }
    if problem.density.likelihood.discrete:
        found[f"an observation is not a whole number, as {model.name} needs"] = (x % 1).any(1)
    return found


@dataclass(frozen=True)
class Fitter:
    """The `fit` of an estimator. It holds nothing of the truth.

    `start` has formulas in the data. If not `guided`, the model's own starts are not used.
    """

    model: Model
    problem: Problem
    se: str | None = "model"
    start: Mapping[str, Any] | None = None
    guided: bool = True

    def __post_init__(self) -> None:
        space = self.problem.density.space
        names = [*(name for name, _ in space.shapes), *space.free]
        for stranger in (self.start or {}).keys() - names:
            raise Invalid(unknown("param", stranger, names), ("start",))
        try:
            with np.errstate(all="ignore"):
                self.written(Block(np.full((1, 1000), np.nan)))
        except Invalid as error:
            raise Invalid(str(error), ("start",)) from None

    def __call__(self, block: Block, rng: Stream, likelihood: Objective | None = None) -> Estimate:
        sample = sample_of(self.model, block) if likelihood is None else Sample(block.data)
        fit = Fit(self.problem, sample, self.starts(block), likelihood)
        found = estimate_of(fit, self.se)
        failures = impossible(self.model, self.problem, block)
        if not np.isfinite(fit.peak.value).all() and not self.problem.density.likelihood.discrete:
            ends = self.problem.density.support(fit.peak.theta)
            on_end = (np.transpose(row_extremes(block)) == ends).any(1)
            reason = "an observation is exactly at an end of the support, as rounding can make it"
            failures[reason] = on_end & ~np.isfinite(fit.peak.value)
        return replace(found, failures={**failures, **found.failures})

    def written(self, block: Block) -> dict[str, ndarray]:
        shapes, found = dict(self.problem.density.space.shapes), {}
        for name, formula in (self.start or {}).items():
            value = formula.batch({"n": block.data.shape[1]}, {"x": block.data})
            if value.shape[1:] != shapes.get(name, ()):
                raise Invalid(f"the start of {name} must have as many entries as {name} has")
            found[name] = value
        return found

    def starts(self, block: Block) -> list[ndarray]:
        own, free = extended(self.model), self.problem.density.space.free
        rules = [own.start, *own.more_starts] if own.start and self.guided else []
        written, starts = self.written(block), []
        for each in [rule(block) for rule in rules] or [{}]:
            start = np.full((block.rows, len(free)), np.nan)
            for name, value in {**each, **written}.items():
                columns = np.reshape(value, (len(value), -1)).T
                for target, column in zip(
                    target_names(name, value.shape[1:]), columns, strict=True
                ):
                    if target in free:
                        start[:, free.index(target)] = column
            starts.append(start)
        return starts[:1] if written else starts


def corrected(fitter: Fitter, n: int) -> Callable[[Block, Stream], Estimate]:
    """The MLE less Cox and Snell's bias at the MLE."""
    density, constraints = fitter.problem.density, fitter.problem.constraints

    def fit(block: Block, rng: Stream) -> Estimate:
        found = fitter(block, rng)
        failures = dict(found.failures)
        for reason, mask in found.warnings.items():  # a limit or a bound has no such bias
            failures[reason] = mask | failures.get(reason, False)
        lost = sum(np.reshape(mask, (block.rows, -1)).any(1) for mask in failures.values())
        theta = np.where(np.reshape(lost, (-1, 1)), np.nan, found.value)
        bias = information.estimated_bias(
            density, constraints, theta, sample_of(fitter.model, block)
        )
        failures["the bias cannot be computed at this estimate"] = np.isnan(bias).any(1)
        return Estimate(found.value - bias / n, failures=failures)

    return fit
