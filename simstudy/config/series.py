"""This module finds what each estimate is judged against: its target, its truth and its theory.

A series is one estimator's estimates of one target in one cell.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.config.comparisons import default_epsilon
from simstudy.config.entries import Entry, expand_targets, read_null_value
from simstudy.config.scenarios import Setting, read_truth
from simstudy.core.model import Estimator, Population, flatten_params
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.estimators.inference import bound_of, null_values
from simstudy.estimators.targets import as_formula
from simstudy.formula import CONSTANTS, Formula
from simstudy.store.index import Series, gives

# The theory of these measures holds whatever the estimate is judged against.
FREE_OF_THE_TRUTH = ("mean", "variance", "skewness", "kurtosis", "model_se", "mean_se")
SAME_VALUE = 1e-9  # the relative difference within which two functions agree
SAME_TRUTH = 1e-12  # the relative difference within which two truths are one
NUDGE = 0.01  # how far the params are moved, to tell apart functions that agree only by chance
LARGEST_TRUTH = 1e150  # beyond this, an infinite variance is an overflow and not a heavy tail


def _variables(setting: Setting) -> dict[str, Any]:
    """Return what a truth's formula may name: the params, and the truths that have names."""
    stated = {}
    for name, written in setting.definitions.items():
        with suppress(Invalid):  # which has been reported
            stated[name] = read_truth(written, setting.variables)
    return {**setting.truths, **stated, **setting.variables}


def _judged_against(entry: Entry) -> list[str]:
    """Return the targets that an entry's `target` key names, after any renaming."""
    wanted = entry.keys["target"] or ()
    return list(wanted.values() if isinstance(wanted, Mapping) else wanted)


def with_formula_targets(setting: Setting, entry: Entry) -> Setting:
    """Return the setting with the truth of each target of the entry that is a formula."""
    found: dict[str, float] = {}
    for target in filter(as_formula, _judged_against(entry)):
        if target not in setting.truths:
            with suppress(
                Invalid
            ):  # it may have a truth of another kind, or `series_of` reports it
                found |= flatten_params({target: read_truth(target, _variables(setting))})
    return replace(setting, truths={**setting.truths, **found}) if found else setting


def series_of(entry: Entry, estimator: Estimator, setting: Setting) -> list[Series]:
    """Return a series for each target that the entry is judged on, still without its source.

    A target's truth is the first that exists of: the entry's `truth`, the config's, the estimator's
    own (the pseudo-true value of an assumed model), and the model's. A test statistic has none.
    """
    columns = _columns(entry.keys["target"], estimator, setting.truths)
    pseudo_true = {
        t: estimator.truths[t] for t, own in columns.items() if t == own and t in estimator.truths
    }
    truths = {
        target: truth for target, truth in setting.truths.items() if target not in pseudo_true
    }
    truths |= {target: truth for target, truth in pseudo_true.items() if math.isfinite(truth)}
    truths |= setting.stated
    estimands = [target for target, own in columns.items() if own not in estimator.statistics]
    given = _own_truths(entry.keys["truth"], estimands, setting)
    if given and estimator.fits_true_model and not isinstance(entry.keys["target"], Mapping):
        _refuse_another_function(entry, given, truths, setting)
    truths = {target: each for target, each in (truths | given).items() if target in estimands} | {
        target: each for target, each in truths.items() if target not in columns
    }
    _require_truths(entry, estimands, truths, setting)
    spread = (setting.cell.population or Population()).sd if pseudo_true else math.nan
    variables = {**setting.truths, **setting.variables}
    null_value = read_null_value(entry.keys["null_value"], variables)
    by_own_name = isinstance(null_value, Mapping) and isinstance(entry.keys["target"], Mapping)
    nulls = null_values(null_value, [columns[t] if by_own_name else t for t in estimands])
    has_one_target = len(columns) == 1
    return [
        Series(
            entry.name,
            entry.shared_target if entry.shared_target and has_one_target else target,
            source="",
            column=column,
            truth=truths.get(target, math.nan),
            gives=gives(estimator.gives)
            if target in estimands
            else _fields_of_statistic(estimator),
            epsilon=default_epsilon(abs(truths.get(target, 0)), spread)
            if target in pseudo_true
            else math.nan,
            null_value=nulls.get(column if by_own_name else target, 0.0),
        )
        for target, column in columns.items()
    ]


def _fields_of_statistic(estimator: Estimator) -> list[str]:
    """Return the fields that a test statistic carries.

    If the estimator has other targets too, its standard errors and intervals belong to those.
    """
    return gives(estimator.gives) if estimator.statistics == estimator.targets else ["p_value"]


def _require_truths(
    entry: Entry, targets: list[str], truths: Mapping[str, float], setting: Setting
) -> None:
    """Refuse an entry that names a target without a truth, or that has no target with one."""
    lacking = [target for target in targets if target not in truths]
    if lacking and entry.keys["target"] and as_formula(lacking[0]):
        try:
            read_truth(lacking[0], _variables(setting))
        except Invalid as error:
            raise Invalid(f"{error} (or give this target a `truth`)", ("target",)) from None
    if lacking and entry.keys["target"] and truths:
        raise Invalid(
            f"{unknown('target', lacking[0], truths)} (or give it a `truth`)", ("target",)
        )
    if lacking and (len(lacking) == len(targets) or entry.keys["target"]):
        choices = f", or set `target` to one of {listed(truths, 8)}" if truths else ""
        raise Invalid(
            f"{entry.name} estimates {listed(lacking, 3)}, which has no true value in "
            f"{setting.scenario}; give a `truth`{choices}",
            ("target",),
        )


def _refuse_another_function(
    entry: Entry, given: Mapping[str, float], truths: Mapping[str, float], setting: Setting
) -> None:
    """Refuse to judge an estimate of one function of the params against another function.

    For example, `{use: mle, truth: 1 / rate}` would compare an estimate of the rate with the mean.
    """
    written, params = entry.keys["truth"], setting.cell.model.params
    # Two functions can agree at the true params, as rate and 1 / rate do at 1. So they are
    # also compared nearby, with each param moved by a different amount.
    nearby = {
        name: value * (1 + NUDGE * math.cos(at)) + NUDGE * math.sin(at) ** 2
        for at, (name, value) in enumerate(setting.given.items(), 1)
        if name in params and isinstance(value, float | np.ndarray)
    }
    for target, value in given.items():
        text = (
            written.get(target, written.get(target.partition("[")[0]))
            if isinstance(written, Mapping)
            else written
        )
        if not isinstance(text, str) or Formula(text).names.isdisjoint([*params, *setting.truths]):
            continue
        agrees = math.isclose(value, truths.get(target, math.nan), rel_tol=SAME_VALUE)
        if agrees and target in nearby and Formula(text).names <= {*nearby, *CONSTANTS}:
            agrees = bool(np.isclose(Formula(text)(nearby), nearby[target], SAME_VALUE, 0).all())
        if not agrees and target in truths:
            raise Invalid(
                f"{entry.name} estimates {target}, and this truth is another function of the "
                f'params; to estimate that, write target: "{text}" in place of `truth`',
                ("truth",),
            )


def _columns(wanted: Any, estimator: Estimator, truths: Mapping[str, float]) -> dict[str, str]:
    """Return the estimator's own name for each target.

    `wanted` is the entry's `target` key. A map renames targets. A list picks among them; but if it
    has other names, one for each of the estimator's targets, it renames them in order.
    """
    own = estimator.targets
    if not wanted:
        return {name: name for name in own}
    pairs = wanted.items() if isinstance(wanted, Mapping) else [(name, name) for name in wanted]
    columns: dict[str, str] = {}
    for name, new_name in pairs:
        picked = expand_targets([name], own)
        if not set(picked) <= set(own):
            break
        renamed = picked if name == new_name else expand_targets([new_name], truths)
        if len(renamed) != len(picked):
            problem = f"{name} has {len(picked)} entries and {new_name} has {len(renamed)}"
            raise Invalid(problem, ("target", name))
        if twice := columns.keys() & renamed if isinstance(wanted, Mapping) else None:
            raise Invalid(f"two estimates are both judged as {twice.pop()}", ("target", name))
        columns |= zip(renamed, picked, strict=True)
    else:
        return columns | {name: name for name in estimator.statistics}
    renamed = expand_targets(wanted, truths)
    if isinstance(wanted, Mapping) or len(renamed) != len(own):
        problem = unknown("target of this estimator", name, own)
        if name in truths and not isinstance(wanted, Mapping):
            problem += f'; to judge one against it, write target: {{"{own[-1]}": {name}}}'
        raise Invalid(problem, ("target",))
    return dict(zip(renamed, own, strict=True))


def _own_truths(written: Any, targets: list[str], setting: Setting) -> dict[str, float]:
    """Return the truths that an entry's `truth` key gives. A single one serves all `targets`."""
    if written is None or not targets:
        return {}
    variables = _variables(setting)
    if isinstance(written, Mapping):
        truths = flatten_params({k: read_truth(v, variables) for k, v in written.items()})
        if extra := sorted(truths.keys() - targets):
            raise Invalid(unknown("target of this estimator", extra[0], targets), ("truth",))
        return truths
    values = list(flatten_params({"truth": read_truth(written, variables)}).values())
    if len(values) not in (1, len(targets)):
        raise Invalid(f"{shown(written)} gives {len(values)} numbers for {len(targets)} targets")
    return dict(zip(targets, values * (len(targets) // len(values)), strict=True))


def add_bounds_of_functions(fits: list[tuple[Entry, list[Series]]], setting: Setting) -> None:
    """Set the Cramér–Rao bound of the targets that are formulas, whatever estimates them."""
    cell, known = setting.cell, dict[str, dict[str, float]]()

    def bounds(target: str) -> dict[str, float]:
        if target not in known:
            known[target] = bound_of(cell, target, setting.definitions)
        return known[target]

    for entry, series in fits:
        if entry.keys["truth"] is not None:
            if isinstance(text := entry.keys["truth"], str) and len(series) == 1:
                series[0].bound = bounds(text).get(text, math.nan)
            continue
        for target in _judged_against(entry):
            if as_formula(target) or (target in setting.definitions and target not in cell.truths):
                for each in series:
                    each.bound = bounds(target).get(each.target, each.bound)


def add_theory(
    series: list[Series],
    estimator: Estimator,
    truths: Mapping[str, float],
    bounds: Mapping[str, float],
) -> None:
    """Add an estimator's theory and its Cramér–Rao bound to its series.

    Theory is stated against the model's own `truths`. For a series that is judged against another
    truth, the bias is shifted by the difference, and only the measures that are `FREE_OF_THE_TRUTH`
    are kept beside it.
    """
    theory = estimator.theory()
    position = {name: at for at, name in enumerate(estimator.targets)}

    def entry(values: Any, each: Series) -> float:
        # Adding 0 turns −0.0, which the CSV files would print with its sign, into 0.0.
        return float(values[position[each.column]] if np.ndim(values) else values) + 0.0

    for each in series:
        shift = estimator.truths.get(each.column, truths.get(each.column, math.nan)) - each.truth
        shift = 0 if abs(shift) <= SAME_TRUTH * abs(each.truth) else shift
        for stated, kept in ((theory.exact, each.exact), (theory.asymptotic, each.asymptotic)):
            values = {measure: entry(values, each) for measure, values in stated.items()}
            if shift != 0:
                bias = values.get("bias", math.nan) + shift
                values = {m: values[m] for m in FREE_OF_THE_TRUTH if m in values} | {"bias": bias}
            if abs(each.truth) > LARGEST_TRUTH:
                values = {m: value for m, value in values.items() if math.isfinite(value)}
            kept.update({m: value for m, value in values.items() if not math.isnan(value)})
        if theory.bound is not None:
            each.bound = entry(theory.bound, each)
        elif truths.get(each.target) == each.truth and each.target not in estimator.truths:
            each.bound = float(bounds.get(each.target, math.nan))


def natural_scales(setting: Setting) -> dict[str, float]:
    """Return the scale of each target that has one, from which its default epsilon is set.

    It is the scale that the model declares; else the data's spread, for a mean or a median; else
    the size of the truth.
    """
    cell = setting.cell
    scales = {target: abs(truth) for target, truth in setting.truths.items()}
    if population := cell.population:
        density = population.density_at_median
        # Without a finite sd, the spread is the scale of a Cauchy with this density at its median.
        spread = (
            population.sd if math.isfinite(population.sd) else 1 / (density or math.nan) / math.pi
        )
        scales |= dict.fromkeys(("mean", "median"), spread)
    scales |= cell.model.scales(cell.params) if cell.model.scales else {}
    return {target: float(scale) for target, scale in scales.items() if 0 < scale < math.inf}
