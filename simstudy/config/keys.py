"""This module declares a config's keys. The declarations check it, and make its JSON Schema."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simstudy.core.params import (
    ANY,
    FLAG,
    FORMULA,
    POSITIVE,
    TEXT,
    Choice,
    Custom,
    Number,
    Param,
    Scope,
    read_all,
    refuse,
    whole,
)
from simstudy.errors import limits


def _mapping(value: Any, name: str, scope: Scope) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise refuse(name, value, "a map, such as {mu: 0, sigma: 1}, with a space after each colon")
    return value


def _positive_by_name(value: Any, name: str, scope: Scope) -> dict[str, float]:
    given = _mapping(value, name, scope)
    return read_all(dict.fromkeys(given, Param(name, POSITIVE)), given, scope)


def _epsilon(value: Any, name: str, scope: Scope) -> Any:
    reader = _positive_by_name if isinstance(value, Mapping) else POSITIVE.read
    return reader(value, name, scope)


def _targets(value: Any, name: str, scope: Scope) -> tuple[str, ...] | dict[str, str] | None:
    if isinstance(value, Mapping):
        return {TEXT.read(k, name, scope): TEXT.read(v, name, scope) for k, v in value.items()}
    return None if value == [] else Param(name, TEXT, ndim=1).read(value, name, scope, {})


MAP = Custom(_mapping, "a map", {"type": "object"})
SAMPLE_SIZE = Param("the number of observations in a data set", whole(1, limits.SAMPLE_SIZE))

OVERRIDABLE = {
    "model": Param("what generates the data: a name, a density or a Python function", ANY, None),
    "params": Param("the model's true params; a list of values is a grid", MAP, None),
    "sample_sizes": Param("the sample sizes: a number, a list or a range", ANY, None),
    "truth": Param("a formula for the truth of each target; overrides the model's", MAP, None),
}
"""A scenario may give its own value of each of these keys."""

SCENARIO = {"name": Param("the scenario's name in tables and figures", TEXT), **OVERRIDABLE}

CONFIG = {
    "title": Param("the question that the study asks", TEXT, None),
    **OVERRIDABLE,
    "scenarios": Param("named variations that a grid cannot express", ANY, None, ndim=1),
    "replications": Param("data sets drawn in each cell", whole(2, limits.REPLICATIONS), 10_000),
    "seed": Param("decides every random draw", whole(0), 0),
    "estimators": Param("what to apply to each data set", ANY, None, ndim=1),
    "claims": Param("statements to put to the test", ANY, None, ndim=1),
    "level": Param("the level of the estimators' intervals and tests", Number(0, 1), 0.95),
    "skip": Param("a condition; cells that meet it are left out", FORMULA, None),
    "reference": Param(
        "the estimator that relative measures and contrasts compare with", TEXT, None
    ),
    "measures": Param("your own measures, as in {too_low: mean(upper < truth)}", MAP, None),
    "contrasts": Param("measures to give as differences from the reference", TEXT, None, ndim=1),
    "failures": Param(
        "whether measures use each estimator's own successes, or those common to all",
        Choice(("own", "common")),
        "own",
    ),
    "epsilon": Param(
        "the distance in miss_rate: one number, or one for each target",
        Custom(_epsilon, "a number above 0, or a map of them", {"type": ["number", "object"]}),
        None,
    ),
    "precision": Param(
        "the mcse at which a cell may stop, by measure",
        replace(MAP, reader=_positive_by_name),
        None,
    ),
    "control_variates": Param("sharpen mean, bias and relative_bias with the score", FLAG, False),
    "figures": Param("which figures to draw, and how", ANY, None),
    "tables": Param("which tables to write, and their layouts", ANY, None),
    "labels": Param("what outputs call params, targets and n; may hold $maths$", MAP, None),
    "author": Param("who made the study, for the report", TEXT, None, ndim=1),
    "notes": Param("your own paragraphs for the report; may hold $maths$", TEXT, None, ndim=1),
}

NAME_HINTS = {
    **dict.fromkeys(("n", "N", "sizes", "samples"), "use sample_sizes"),
    **dict.fromkeys(
        ("reps", "replicates", "nsim", "n_sims", "trials", "runs", "iterations"), "use replications"
    ),
    **dict.fromkeys(("distribution", "dist"), "use model"),
    **dict.fromkeys(("true_params", "parameters"), "use params"),
    "given": "write it in a claim, as in {claim: unbiased(mle), given: success}",
    "alpha": "use level, which is 1 - alpha",
}
"""These hints answer the names that people write in place of a config's keys."""

ENTRY = {
    "name": Param("the estimator's name in claims and tables", TEXT, None),
    "use": Param("a built-in estimator, or a Python function as file.py:name", ANY, None),
    "formula": Param("the estimate as a formula in the sample x", FORMULA, None),
    "label": Param("its name in the outputs; may hold $maths$ and {option}", TEXT, None),
    "target": Param(
        "what is estimated: names, formulas in the params, or a map that renames",
        Custom(_targets, "a name, a list or a map", {"type": ["string", "array", "object"]}),
        None,
    ),
    "truth": Param("this entry's own truth: a formula, or one for each target", ANY, None),
    "null_value": Param("the value that is tested: a formula, or one for each target", ANY, None),
    "timeout": Param("seconds after which a fit counts as failed", POSITIVE, None),
}
"""Any entry of `estimators` may have these keys. Its other keys are options of its method."""
