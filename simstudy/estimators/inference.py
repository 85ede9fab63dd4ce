"""This module gives targets, intervals and tests to every estimator of a model's params.

Such an estimator estimates a function of the params by plugging in. One that maximises a likelihood
also takes `interval`, `test`, `hypothesis` and `alternative`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Cell, Estimator, Method, Model, Theory, flatten_params
from simstudy.core.params import FORMULA, Choice, Param
from simstudy.errors import Invalid, unknown
from simstudy.estimators.inference_checks import HYPOTHESIS, check_inference
from simstudy.estimators.likelihood_fits import LikelihoodFit, likelihood_fit
from simstudy.estimators.plug_in import PlugIn
from simstudy.estimators.plug_in_theory import theory_of_functions
from simstudy.estimators.targets import TargetReader, as_formula
from simstudy.likelihood import theory
from simstudy.likelihood.fitter import problem_of
from simstudy.likelihood.functions import ParamFunction
from simstudy.likelihood.space import Space, space_of

INTERVALS = ("wald", "transformed", "profile")
OPTIONS = {
    "interval": Param(
        "Wald's interval, Wald's on the log or logit scale, or the profile likelihood's",
        Choice(INTERVALS),
        None,
    ),
    "test": Param(
        "the test of each target against `null_value`: Wald, likelihood-ratio or score",
        Choice(("wald", "lr", "score")),
        None,
    ),
    "hypothesis": Param("equations in the params to test at once", FORMULA, None, ndim=1),
    "alternative": Param(
        "the side of the null value on which a test rejects",
        Choice(("two_sided", "less", "greater")),
        "two_sided",
    ),
}
MAXIMISERS = ("mle", "firth")


@dataclass(frozen=True)
class InferenceRequest:
    """A request is what an entry asks of an estimator of the params, beyond its options.

    `definitions` is the config's `truth` as it was written. `null_value` is a number, an array with
    an entry for each target, or a map by target.
    """

    targets: tuple[str, ...] = ()
    definitions: Mapping[str, Any] = field(default_factory=dict)
    null_value: Any = None

    def identity_in(self, model: Model, options: Mapping[str, Any]) -> list[Any]:
        """Return the parts of the request that decide the estimates.

        A choice among the params decides nothing.
        """
        tests_beside_hypothesis = options.get(HYPOTHESIS) and self.null_value is not None
        is_test = bool(options.get("test") or tests_beside_hypothesis)
        picks = all(not as_formula(t) and t.partition("[")[0] in model.params for t in self.targets)
        texts = [*self.targets, *(each.text for each in options.get(HYPOTHESIS) or ())]
        used = {k: v for k, v in self.definitions.items() if any(k in text for text in texts)}
        parts = [] if picks else [self.targets]
        return parts + ([used] if used else []) + ([self.null_value] if is_test else [])


class MethodOfParams(Method):
    """This kind of method may estimate the model's params. Its `bind` also takes a `request`."""


def of_params(method: Method, maximises_likelihood: bool) -> Method:
    """Add targets to a method, and intervals and tests too if it maximises a likelihood."""
    options = dict(method.options)
    if maximises_likelihood:
        options = {**OPTIONS, **options} if "interval" in options else {**options, **OPTIONS}
        if own := method.options.get("interval"):
            assert isinstance(own.domain, Choice)
            words = tuple(dict.fromkeys([*own.domain.words, *INTERVALS]))
            options["interval"] = replace(own, domain=Choice(words))
    bind = partial(_bind, method, maximises_likelihood)
    return MethodOfParams(method.about, bind, options, method.min_n)


def with_inference(model: Model, methods: Mapping[str, Method]) -> dict[str, Method]:
    """Return the methods, with `of_params` applied to the model's own and to `mle`."""
    return {
        name: of_params(method, name in MAXIMISERS and bool({"se", "fixed"} & {*method.options}))
        if name in model.estimators or name == "mle"
        else method
        for name, method in methods.items()
    }


def null_values(given: Any, targets: list[str]) -> dict[str, float]:
    """Return the null value of each target, from the `null_value` of a request.

    A target that it leaves out has 0.
    """
    nulls = dict.fromkeys(targets, 0.0)
    if isinstance(given, Mapping):
        for name, value in flatten_params(given).items():
            named = [t for t in targets if t == name or t.startswith(f"{name}[")]
            if not named:
                raise Invalid(unknown("target of this estimator", name, targets), ("null_value",))
            nulls |= dict.fromkeys([name] if name in targets else named, value)
    elif given is not None:
        if np.size(given) not in (1, len(targets)):
            problem = f"null_value has {np.size(given)} numbers for {len(targets)} targets"
            raise Invalid(problem, ("null_value",))
        nulls |= zip(targets, np.resize(given, len(targets)).tolist(), strict=True)
    return nulls


def _bind(
    method: Method,
    maximises_likelihood: bool,
    cell: Cell,
    request: InferenceRequest | None = None,
    **options: Any,
) -> Estimator:
    """Bind a method of the params, with the targets, intervals and tests that are asked for.

    Where the method's own estimator already gives them all, it is returned as it is.
    """
    request = request or InferenceRequest()
    asked = {name: options.pop(name) for name in OPTIONS} if maximises_likelihood else {}
    if asked and (own := method.options.get("interval")):
        is_own = asked["interval"] not in INTERVALS[1:]
        options["interval"] = asked["interval"] if is_own else own.default
        asked["interval"] = asked["interval"] if asked["interval"] in INTERVALS else None
        asks_for_wald_alone = asked["interval"] == own.default
    else:
        asks_for_wald_alone = False
    estimator = method(cell, **options)
    if maximises_likelihood and not estimator.likelihood:
        if isinstance(estimator.fit, LikelihoodFit):
            estimator = replace(estimator, likelihood=estimator.fit.itself)
        elif options.get("assume") is None and _has_fitter(cell, estimator):
            estimator = replace(estimator, likelihood=partial(likelihood_fit, cell, options))
    is_of_params = any(name.partition("[")[0] in cell.model.params for name in estimator.targets)
    if not (is_of_params or estimator.likelihood):
        return estimator
    estimator = replace(estimator, fits_true_model=_fits_true_model(cell, options))
    if asked.get("alternative", "two_sided") != "two_sided" and not (
        asked["test"] or asked[HYPOTHESIS]
    ):
        raise Invalid("`alternative` goes with a `test`, such as test: lr", ("alternative",))
    is_plain = not (asked.get("test") or asked.get(HYPOTHESIS))
    is_plain &= asks_for_wald_alone or not asked.get("interval")
    if is_plain and all(_columns_of(target, estimator) for target in request.targets):
        return estimator
    return _with_targets(estimator, cell, request, options, asked)


def _has_fitter(cell: Cell, estimator: Estimator) -> bool:
    """Return whether the general fitter can estimate these params, which whole numbers rule out."""
    if cell.model.likelihood is None:
        return False
    return set(estimator.targets) <= set(space_of(cell.model, cell.params).free)


def _columns_of(target: str, estimator: Estimator) -> list[str]:
    """Return the estimator's own columns that a target names: one, or the entries of a vector."""
    return [name for name in estimator.targets if target in (name, name.partition("[")[0])]


def _fits_true_model(cell: Cell, options: Mapping[str, Any]) -> bool:
    """Return whether the fitted model is the true one, with any fixed params at their truths."""
    if options.get("assume") is not None or options.get("constraints") or not cell.has_truth:
        return False
    truths = cell.truths | {name: v for name, v in cell.params.items() if isinstance(v, int)}
    fixed = flatten_params(options.get("fixed") or {})
    return all(math.isclose(value, truths.get(name, math.nan)) for name, value in fixed.items())


def _with_targets(
    estimator: Estimator,
    cell: Cell,
    request: InferenceRequest,
    options: Mapping[str, Any],
    asked: Mapping[str, Any],
) -> Estimator:
    """Return the estimator with a `PlugIn` as its fit.

    `options` are the method's own, and `asked` those of `OPTIONS`. Raises `Invalid`.
    """
    likelihood: LikelihoodFit | None = estimator.likelihood() if estimator.likelihood else None
    reader = _target_reader(estimator, likelihood, cell, request, options)
    equations, test = asked.get(HYPOTHESIS), asked.get("test")
    wanted = request.targets
    if not (wanted or equations):
        names_nulls = test and isinstance(request.null_value, Mapping)
        wanted = tuple(request.null_value) if names_nulls else estimator.targets
    functions: dict[str, ParamFunction] = {}
    for target in wanted:
        if target == HYPOTHESIS and equations:
            continue
        try:
            for name in _columns_of(target, estimator) or [target]:
                functions |= reader.functions(name)
        except Invalid as error:
            raise Invalid(str(error), ("target",)) from None
    hypothesis = None
    if equations:
        try:
            hypothesis = reader.hypothesis(equations)
        except Invalid as error:
            raise Invalid(str(error), (HYPOTHESIS,)) from None
    # Beside a hypothesis, the other targets are tested only if they have a null value.
    tests_targets = request.null_value is not None if equations else bool(test)
    if tests_targets and not functions:
        raise Invalid(
            "`null_value` is for a `target`, and this entry tests only its `hypothesis`; write the "
            "value in the equation, as in a == 1, or add the `target` to test against it",
            ("null_value",),
        )
    nulls = null_values(request.null_value, list(functions)) if tests_targets else {}
    plug_in = PlugIn(
        *(estimator, likelihood, functions, cell.level, asked.get("interval")),
        *(test or ("lr" if equations else None), nulls, hypothesis),
        asked.get("alternative", "two_sided"),
    )
    check_inference(plug_in)
    truth = np.array(
        [{**cell.truths, **estimator.truths}.get(c, np.nan) for c in estimator.targets]
    )
    return replace(
        estimator,
        targets=(*functions, *([HYPOTHESIS] if hypothesis else [])),
        fit=plug_in,
        gives=plug_in.gives,
        rowwise=estimator.rowwise or (plug_in.needs_restricted_fits and not estimator.batches),
        theory=partial(_theory, plug_in, cell, options, truth),
        truths={**_truths(functions, reader, cell, estimator, truth), **estimator.truths},
        covariance=plug_in.covariance if plug_in.has_covariance and functions else None,
        statistics=(HYPOTHESIS,) if hypothesis else (),
    )


def _target_reader(
    estimator: Estimator,
    likelihood: LikelihoodFit | None,
    cell: Cell,
    request: InferenceRequest,
    options: Mapping[str, Any],
) -> TargetReader:
    """Return the reader of targets in the params that the estimator estimates."""
    names = estimator.targets
    if likelihood:
        fitted = likelihood.cell or cell
        fitted = replace(fitted, own_params=cell.own_params)
        return TargetReader(fitted, names, likelihood.problem.density.space, request.definitions)
    ends = [(estimator.ranges or {}).get(name, (-math.inf, math.inf)) for name in names]
    lower, upper = zip(*ends, strict=True)
    known = tuple(flatten_params(options.get("fixed") or {}).items())
    return TargetReader(cell, names, Space((), names, lower, upper, known), request.definitions)


def _truths(
    functions: Mapping[str, ParamFunction],
    reader: TargetReader,
    cell: Cell,
    estimator: Estimator,
    truth: ndarray,
) -> dict[str, float]:
    """Return the value at the params' truths of each function that the cell has no truth of.

    Under an assumed model those are the pseudo-true params. A target that the true model has too,
    such as the mean, is left to be judged against that.
    """
    found = {}
    for name, function in functions.items():
        if name in cell.truths or name in estimator.targets:
            continue
        if estimator.fits_true_model or reader.names_only(name, estimator.truths):
            with np.errstate(all="ignore"):
                found[name] = float(function(truth[None])[0])
    return {name: value for name, value in found.items() if math.isfinite(value)}


def _theory(plug_in: PlugIn, cell: Cell, options: Mapping[str, Any], truth: ndarray) -> Theory:
    """Return the theory of each target, from that of the params at their `truth`."""
    estimator, likelihood = plug_in.estimator, plug_in.likelihood
    own = limits = estimator.theory()
    is_true_model = options.get("assume") is None
    if own.bound is None:
        limits = replace(own, bound=[cell.bounds.get(name, np.nan) for name in estimator.targets])
    if (
        own.covariance is None
        and is_true_model
        and (general := _of_the_mle(cell, estimator, options))
    ):
        stated = general.asymptotic if likelihood else own.asymptotic
        limits = Theory({}, stated, general.bound, general.covariance)
    functions: list[ParamFunction | None] = [
        # The estimate of an assumed model's mean is not judged against that mean.
        function if is_true_model or name not in cell.truths or name in estimator.targets else None
        for name, function in plug_in.functions.items()
    ]
    functions += [None] if plug_in.hypothesis else []
    keeps_intervals = plug_in.keeps_intervals and not plug_in.test
    found = theory_of_functions(functions, truth, own, limits, keeps_intervals)
    if likelihood and estimator.fits_true_model:
        coverage = np.where(found.bound > 0, cell.level, np.nan)
        found = replace(found, asymptotic={"coverage": coverage, **found.asymptotic})
    return found


def _of_the_mle(cell: Cell, estimator: Estimator, options: Mapping[str, Any]) -> Theory | None:
    """Return the large-sample theory of the MLE of the same params, if it has any."""
    if cell.model.likelihood is None:
        return None
    try:
        problem = problem_of(
            cell.model, cell.params, options.get("fixed"), options.get("constraints")
        )
    except Invalid:
        return None
    found = theory.theory(cell, problem) if problem.names == estimator.targets else Theory()
    return None if found.covariance is None else found


def bound_of(cell: Cell, target: str, definitions: Mapping[str, Any]) -> dict[str, float]:
    """Return the Cramér–Rao bound of each entry of a function of the params, where there is one."""
    if not (cell.has_truth and (mle := cell.model.estimators.get("mle"))):
        return {}
    try:
        estimator = of_params(mle, False)(cell, request=InferenceRequest((target,), definitions))
    except Invalid:
        return {}
    if not isinstance(estimator.fit, PlugIn):
        return {}
    return dict(zip(estimator.targets, estimator.theory().bound.tolist(), strict=True))
