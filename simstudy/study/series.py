"""What each estimate is judged against: its target, its truth, and what theory says of it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.model import Estimator, Population, spelled
from simstudy.params import is_drawn
from simstudy.store.index import Series, gives
from simstudy.study.comparisons import a_tenth
from simstudy.study.entries import Entry, expand_targets
from simstudy.study.scenarios import Setting, read_truth

# Measures whose theory holds whatever the estimate is judged against.
FREE_OF_THE_TRUTH = ("mean", "variance", "skewness", "kurtosis", "model_se", "mean_se")


def judged(entry: Entry, estimator: Estimator, setting: Setting) -> list[Series]:
    """A series for each target that the entry is judged on, still without its source."""
    columns = _columns(entry.keys["target"], estimator.targets, setting.truths)
    foreign = {
        t: estimator.truths[t] for t, own in columns.items() if t == own and t in estimator.truths
    }
    truths = {target: truth for target, truth in setting.truths.items() if target not in foreign}
    truths |= {target: truth for target, truth in foreign.items() if math.isfinite(truth)}
    truths |= {**setting.stated, **_own_truths(entry.keys["truth"], list(columns), setting)}
    lacking = [target for target in columns if target not in truths]
    if lacking and entry.keys["target"] and truths:
        raise Invalid(
            f"{unknown('target', lacking[0], truths)} (or give it a `truth`)", ("target",)
        )
    if len(lacking) == len(columns) or (lacking and entry.keys["target"]):
        choices = f", or set `target` to one of {listed(truths, 8)}" * bool(truths)
        raise Invalid(
            f"{entry.name} estimates {listed(lacking, 3)}, which has no true value in "
            f"{setting.scenario}; give a `truth`{choices}",
            ("target",),
        )
    spread = (setting.cell.population or Population()).sd if foreign else math.nan
    nulls = _own_truths(
        entry.keys["null_value"] and entry.keys["null_value"].text, list(columns), setting
    )
    if is_drawn(list(nulls.values())):
        raise Invalid("null_value cannot depend on a param that is drawn", ("null_value",))
    return [
        Series(
            entry.name,
            target,
            source="",
            column=column,
            truth=truths.get(target, math.nan),
            gives=gives(estimator.gives),
            epsilon=a_tenth(abs(truths.get(target, 0)), spread) if target in foreign else math.nan,
            null_value=nulls.get(target, 0.0),
        )
        for target, column in columns.items()
    ]


def _columns(
    wanted: tuple[str, ...] | None, own: tuple[str, ...], truths: Mapping[str, float]
) -> dict[str, str]:
    """The estimator's own name for each target. `target:` picks among them, or renames them."""
    if not wanted:
        return {name: name for name in own}
    picked = expand_targets(wanted, own)
    if set(picked) <= set(own):
        return {name: name for name in picked}
    renamed = expand_targets(wanted, truths)
    if len(renamed) != len(own):
        stranger = next(name for name in picked if name not in own)
        raise Invalid(unknown("target of this estimator", stranger, own), ("target",))
    return dict(zip(renamed, own, strict=True))


def _own_truths(written: Any, targets: list[str], setting: Setting) -> dict[str, float]:
    if written is None:
        return {}
    if isinstance(written, Mapping):
        truths = spelled({k: read_truth(v, setting.variables) for k, v in written.items()})
        for stranger in truths.keys() - targets:
            raise Invalid(unknown("target of this estimator", stranger, targets), ("truth",))
        return truths
    values = np.array(read_truth(written, setting.variables), object).ravel()
    if values.size not in (1, len(targets)):
        raise Invalid(f"{shown(written)} gives {values.size} numbers for {len(targets)} targets")
    return dict(zip(targets, np.resize(values, len(targets)).tolist(), strict=True))


def add_theory(
    series: list[Series],
    estimator: Estimator,
    truths: Mapping[str, float],
    bounds: Mapping[str, float],
) -> None:
    """Theory is stated against the model's own `truths`; a series may be judged against another."""
    theory = estimator.theory()
    position = {name: at for at, name in enumerate(estimator.targets)}

    def entry(values: Any, each: Series) -> float:
        return float(values[position[each.column]] if np.ndim(values) else values)

    for each in series:
        shift = estimator.truths.get(each.column, truths.get(each.column, math.nan)) - each.truth
        for stated, kept in ((theory.exact, each.exact), (theory.asymptotic, each.asymptotic)):
            values = {measure: entry(values, each) for measure, values in stated.items()}
            if shift != 0:
                bias = values.get("bias", math.nan) + shift
                values = {m: values[m] for m in FREE_OF_THE_TRUTH if m in values} | {"bias": bias}
            if abs(each.truth) > 1e150:  # where infinity is an overflow, and no heavy tail
                values = {m: value for m, value in values.items() if math.isfinite(value)}
            kept.update({m: value for m, value in values.items() if not math.isnan(value)})
        if theory.bound is not None:
            each.bound = entry(theory.bound, each)
        elif truths.get(each.target) == each.truth and each.target not in estimator.truths:
            each.bound = float(bounds.get(each.target, math.nan))


def natural_scales(setting: Setting) -> dict[str, float]:
    """The unit of each target: the model's word for it, else the size of the truth, else 1."""
    cell = setting.cell
    scales = {target: abs(truth) for target, truth in setting.truths.items()}
    if population := cell.population:
        density = population.density_at_median
        spread = (
            population.sd if math.isfinite(population.sd) else 1 / (density or math.nan) / math.pi
        )
        scales |= dict.fromkeys(("mean", "median"), spread)
    scales |= cell.model.scales(cell.params) if cell.model.scales else {}
    return {target: float(scale) for target, scale in scales.items() if 0 < scale < math.inf}
