"""This module refuses, before a run, the intervals and tests that could not be computed."""

import numpy as np

from simstudy.core.params import Number
from simstudy.errors import Invalid, listed
from simstudy.estimators.likelihood_fits import LikelihoodFit
from simstudy.estimators.plug_in import PlugIn
from simstudy.likelihood.constraints import MET_TOLERANCE, Constraints
from simstudy.likelihood.fitter import MOST_PARAMS
from simstudy.likelihood.functions import ParamFunction
from simstudy.likelihood.hypotheses import Hypothesis

HYPOTHESIS = "hypothesis"
"""This is the name of the target of a test of equations. Its value is the statistic."""


def check_inference(plug_in: PlugIn) -> None:
    """Raise `Invalid` for an interval or a test that cannot be computed."""
    option = "interval" if plug_in.interval else "test"
    if not (plug_in.interval or plug_in.test):
        return
    if (likelihood := plug_in.likelihood) is None:
        raise Invalid(f"`{option}` needs a likelihood, and this fit has none", (option,))
    problem = likelihood.problem
    for name, function in plug_in.functions.items():
        if not function.is_smooth and (plug_in.interval != "wald" or plug_in.test):
            raise Invalid(f"{name} moves in steps, so it has no {option} of this kind", (option,))
    if plug_in.needs_restricted_fits:
        option = "interval" if plug_in.interval == "profile" else "test"
        if len(problem.names) > MOST_PARAMS:
            message = f"this {option} refits {len(problem.names)} params"
            raise Invalid(f"{message}; the limit is {MOST_PARAMS}", (option,))
        if problem.working.coordinates.has_other_kinks:
            message = f"this {option} needs restricted fits, which this log-density's kinks prevent"
            raise Invalid(f"{message}; use wald", (option,))
    for name, value in plug_in.nulls.items():
        if not _is_possible(plug_in.functions[name], value, likelihood):
            low, high = plug_in.functions[name].range
            raise Invalid(
                f"the null value of {name} is {value:g}, and {name} lies between {low:g} and "
                f"{high:g}; give a `null_value`, or choose the tested params with `target`",
                ("null_value",),
            )
    if plug_in.hypothesis:
        _check_hypothesis(plug_in, plug_in.hypothesis, likelihood)


def _check_hypothesis(plug_in: PlugIn, hypothesis: Hypothesis, likelihood: LikelihoodFit) -> None:
    """Raise `Invalid` for equations that no params meet, or that leave nothing to test."""
    problem = likelihood.problem
    for function, value in zip(hypothesis.functions, hypothesis.values, strict=True):
        if not (function.is_smooth and _is_possible(function, value, likelihood)):
            names = listed(problem.names[j] for j in function.used)
            if function.position is None and value in function.range:
                raise Invalid(
                    f"this hypothesis puts a function of {names} at an end of its range, where it "
                    "has no test; write the equation in the params themselves",
                    (HYPOTHESIS,),
                )
            raise Invalid(f"no possible value of {names} meets this hypothesis", (HYPOTHESIS,))
    if _is_contradictory(hypothesis, problem.constraints):
        others = " or the model's constraints" if problem.constraints else ""
        advice = "; write a fraction as 1/6, and not as 0.167" if problem.constraints else ""
        message = f"the equations of this hypothesis contradict each other{others}{advice}"
        raise Invalid(message, (HYPOTHESIS,))
    if (count := plug_in.degrees_of_freedom) == 0:
        raise Invalid(
            "the model's constraints leave this hypothesis nothing to test", (HYPOTHESIS,)
        )
    if count > 1 and plug_in.alternative != "two_sided":
        raise Invalid(f"a one-sided test takes one equation, not {count}", ("alternative",))


@np.errstate(all="ignore")
def _is_contradictory(hypothesis: Hypothesis, constraints: Constraints) -> bool:
    """Return whether the linear ones among the equations and the constraints have no solution.

    An equation is taken to be linear if it has the same gradient at two arbitrary points.
    """
    bounds = constraints.space.bounds()
    steps = np.sin(np.outer([1, 2], np.arange(1, bounds.lower.shape[1] + 1))) / 2
    theta = bounds.moved(bounds.inside(np.ones(steps.shape), 1.0), steps)
    found = [each.derivatives(theta, 1) for each in hypothesis.functions]
    misses = np.stack([each[0] for each in found], 1) - hypothesis.values
    gradients = np.stack([each[1] for each in found], 1)
    if constraints:
        given = constraints(theta)
        misses = np.concatenate([misses, given.value], 1)
        gradients = np.concatenate([gradients, given.gradient], 1)
    lengths = np.linalg.norm(gradients[0], axis=1)
    is_linear = (gradients[0] == gradients[1]).all(1) & (lengths > 0)
    is_linear &= np.isfinite(misses[0] + lengths)
    if is_linear.sum() < 2:
        return False
    matrix = gradients[0, is_linear] / lengths[is_linear, None]
    miss = misses[0, is_linear] / lengths[is_linear]
    left = miss - matrix @ np.linalg.lstsq(matrix, miss)[0]
    return bool(np.abs(left).max() > MET_TOLERANCE * max(np.abs(miss).max(), 1))


def _is_possible(function: ParamFunction, value: float, likelihood: LikelihoodFit) -> bool:
    """Return whether a function can take this value.

    A param may be at an end of its range only if its domain is closed there.
    """
    if function.position is not None:
        name = function.space.free[function.position].partition("[")[0]
        declared = likelihood.fitter.model.params.get(name)
        if declared and isinstance(declared.domain, Number):
            return bool(declared.domain.contains(np.array(value)))
    low, high = function.range
    return low < value < high
