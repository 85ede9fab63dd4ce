"""A built-in distribution lends its sampler, starts and closed form to the same SciPy family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Estimate, Likelihood, Params, Start
from simstudy.core.params import Scope, read_all
from simstudy.distributions._catalogue import find
from simstudy.distributions._distribution import Distribution, MomentEquations
from simstudy.distributions.numerical.statistics import row_extremes, row_moments
from simstudy.distributions.scipy_stats.family import HALF_LINE, SameAs
from simstudy.errors import Invalid
from simstudy.formula import Formula

STEP = 1e-6  # in standard errors or in units of an estimate, for the delta method's derivatives


@dataclass(frozen=True)
class Counterpart:
    """A counterpart is the built-in distribution that stands in for a SciPy family.

    `params` are those of SciPy's params that the model has.
    """

    same_as: SameAs
    params: frozenset[str] = frozenset()

    @property
    def distribution(self) -> Distribution:
        return find(self.same_as.name)

    @property
    def is_one_to_one(self) -> bool:
        """Return whether the model's params and the built-in distribution's match one to one."""
        return bool(self.params) and self.params == self.same_as.scipy_params.keys()

    def member(self, params: Params) -> tuple[Distribution, Params] | None:
        """Return the distribution and its params at loc 0 and scale 1, or None if it has none."""
        ours, scope = self.distribution, Scope({"loc": 0.0, **params})
        try:
            own = read_all(ours.params, self.same_as.params, scope)
            return ours, ours.prepare(own, 1) if ours.prepare else own
        except Invalid:
            return None

    def with_starts(self, likelihood: Likelihood) -> Likelihood:
        """Return SciPy's likelihood, with any of the built-in starts and closed form that apply."""
        ours = self.distribution.likelihood
        if not (ours.start and self.same_as.scipy_params):
            return likelihood
        if self.is_one_to_one:
            closed_form = ours.closed_form and partial(self._closed_form, ours.closed_form)
            likelihood = replace(
                likelihood,
                closed_form=closed_form,
                unimodal=ours.unimodal,
                cox_snell=ours.cox_snell,
            )
            renamed_start = self._start
        elif self.params == {*self.same_as.scipy_params, "loc"} and ours.support == HALF_LINE:
            if ours.discrete:  # its loc is known, and a start cannot see it
                return likelihood
            renamed_start = self._start_after_shift
        else:
            return likelihood
        first, *others = (partial(renamed_start, rule) for rule in (ours.start, *ours.more_starts))
        return replace(likelihood, start=first, more_starts=tuple(others))

    @property
    def moments(self) -> MomentEquations | None:
        if not (self.is_one_to_one and (ours := self.distribution.moments)):
            return None
        return MomentEquations(ours.order, lambda *moments: self._renamed(ours.solve(*moments)))

    def _renamed(self, ours: Mapping[str, ndarray]) -> dict[str, ndarray]:
        return {
            key: Formula(text).batch({}, ours) for key, text in self.same_as.scipy_params.items()
        }

    def _start(self, rule: Start, block: Block) -> dict[str, ndarray]:
        return self._renamed(rule(block))

    def _start_after_shift(self, rule: Start, block: Block) -> dict[str, ndarray]:
        """Return a start for a support that begins at loc, a little below the least observation."""
        least = row_extremes(block)[0]
        loc = least - (row_moments(block)[0] - least) / np.sqrt(block.data.shape[1])
        return self._start(rule, Block(block.data - loc[:, None])) | {"loc": loc}

    def _closed_form(self, closed_form: Callable[[Block], Estimate], block: Block) -> Estimate:
        """Return the MLE of SciPy's params, as that function of the MLE of the catalogue's."""
        found = closed_form(block)
        value, se = (np.reshape(each, (block.rows, -1)).T for each in (found.value, found.se))
        names = self.distribution.params
        ours, errors = dict(zip(names, value, strict=False)), dict(zip(names, se, strict=False))
        theirs = self._renamed(ours)
        their_errors = [
            errors[text] if text in ours else _delta_method(Formula(text), ours, errors)
            for text in self.same_as.scipy_params.values()
        ]
        return Estimate(
            np.column_stack(list(theirs.values())),
            np.column_stack(their_errors),
            failures=found.failures,
            warnings={self._reworded(text): mask for text, mask in found.warnings.items()},
        )

    def _reworded(self, warning: str) -> str:
        for theirs, ours in self.same_as.scipy_params.items():
            warning = warning.replace(f": {ours} →", f": {theirs} →")
        return warning


def _delta_method(
    formula: Formula, values: Mapping[str, ndarray], errors: Mapping[str, ndarray]
) -> ndarray:
    """Return the standard error of a formula in estimates that are uncorrelated."""
    squares = []
    for name in sorted(formula.names):
        step = STEP * np.maximum(errors[name], np.abs(values[name]))
        up, down = (formula.batch({}, {**values, name: values[name] + s}) for s in (step, -step))
        squares.append(((up - down) / (2 * step) * errors[name]) ** 2)
    return np.sqrt(np.sum(squares, axis=0))
