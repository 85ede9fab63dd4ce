"""The methods section: aims, data generation, estimands, estimators and measures."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from simstudy.errors import listed
from simstudy.report.grid import Grid
from simstudy.report.markup import shortened
from simstudy.report.phrases import percent, replications, sentences
from simstudy.rounding import plain

MOST_ITEMS = 40

Section = tuple[str, str, list[tuple[str, str]]]
"""A heading, a paragraph, and terms with their descriptions."""


def methods(grid: Grid) -> list[Section]:
    sections = [_aims(grid), _data(grid), _estimands(grid), _estimators(grid), _measures(grid)]
    return [(heading, text, _bounded(items)) for heading, text, items in sections]


def _bounded(items: list[tuple[str, str]]) -> list[tuple[str, str]]:
    more = [("…", f"and {len(items) - MOST_ITEMS:,} more, which summary.csv has")]
    return items[:MOST_ITEMS] + more * (len(items) > MOST_ITEMS)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(map(_text, value[:13]), 12).replace(' and 1 more', ', …')}]"
    return plain(value) if isinstance(value, float) else str(value)


def _values(values: Iterable[Any]) -> str:
    """Each distinct value if they are few, and else how many there are, the first and the last."""
    texts = [shortened(text, 160) for text in dict.fromkeys(map(_text, values))]
    if len(texts) > 12:
        return f"{len(texts):,} values, from {texts[0]} to {texts[-1]}"
    return ", ".join(texts)


def _aims(grid: Grid) -> Section:
    index = grid.findings.index
    estimators, targets = (_counted(len(grid.levels[d]), d) for d in ("estimator", "target"))
    text = f"The study, “{index.title}”, measures the performance of {estimators} on {targets}"
    tested = f", and tests {_counted(len(index.claims), 'claim')}." if index.claims else "."
    return "Aims", text + tested, []


def _data(grid: Grid) -> Section:
    findings, index = grid.findings, grid.findings.index
    scenarios = _counted(len({cell.scenario for cell in index.cells}), "scenario")
    sizes = sorted({cell.n for cell in index.cells if cell.n is not None})
    design = f"{scenarios} in {_counted(len(index.cells), 'cell')}, with {replications(findings)}"
    by_model = defaultdict(list)
    for cell in index.cells:
        by_model[cell.model].append(cell)
    items = []
    for model, cells in by_model.items():
        items += [(f"Model {model}", index.models.get(model, ""))] * bool(model)
        params = [cell.varying | cell.params for cell in cells]
        for name in dict.fromkeys(name for each in params for name in each):
            if values := [each[name] for each in params if each.get(name) is not None]:
                items.append((name, _values(values)))
    items += [("Sample size n", _values(sizes))] * bool(sizes)
    if skip := index.config.get("skip"):
        items.append(("Cells left out", f"those where {skip}"))
    if not any(by_model):
        return "Data generation", f"The estimates were made elsewhere. There are {design}.", items
    goals = listed(f"{mcse:g} for {measure}" for measure, mcse in index.precision.items())
    capped = sum(cell.capped for cell in index.cells)
    text = [
        f"The design has {design}. A cell is one scenario at one sample size.",
        "Each replication draws one data set, and every estimator is applied to the same one.",
        goals and f"A cell stopped once its Monte Carlo standard errors reached {goals}.",
        f"{_counted(capped, 'cell')} reached the most replications allowed first." * bool(capped),
        f"The seed is {index.seed}.",
    ]
    return "Data generation", sentences(text), items


def _estimands(grid: Grid) -> Section:
    truths: dict[str, dict[Any, None]] = {target: {} for target in grid.levels["target"]}
    for point in grid.points:
        series = point.series
        truth = "not known" if math.isnan(series.truth) else series.truth
        truths[series.target]["differs by replication" if series.truth_source else truth] = None
    items = [(target, _values(values)) for target, values in truths.items()]
    return "Estimands", "Each target is listed with its true values.", items


def _estimators(grid: Grid) -> Section:
    index, items = grid.findings.index, []
    targets: dict[str, dict[str, None]] = defaultdict(dict)
    for point in grid.points:
        targets[point.series.estimator][point.series.target] = None
    for name in grid.levels["estimator"]:
        entry = index.estimators.get(name, {})
        label = entry.get("label") or name
        parts = [entry.get("about"), f"estimates {listed(targets[name], 6)}"]
        parts += [f"labelled {label}"] * (label != name)
        items.append((name, "; ".join(filter(None, parts))))
    common, failed = index.failures == "common", bool(np.any(grid.values("failure_rate") > 0))
    used = "the replications in which every fit succeeded" if common else "the fits that succeeded"
    kept = failed and not common
    inference = any(point.series.gives for point in grid.points)
    text = [
        f"Intervals and tests are at the {percent(index.level)} level." * inference,
        f"A fit that failed was counted, not drawn again; measures use {used}.",
        "An infinite estimate is a failure, but counts in medians and the miss rate, and any "
        "interval or p-value of a failed fit counts in coverage and rejection."
        if kept
        else "",
        "Verdicts allow for whatever the failed fits might have given, except where a claim is "
        "given success."
        if failed and index.claims
        else "",
    ]
    return "Estimators", sentences(text), items


def _measures(grid: Grid) -> Section:
    present = set(grid.findings.summary.measure.unique())
    sharpened = any(cell.score_source for cell in grid.findings.index.cells)
    text = [
        "Every measure has a Monte Carlo standard error (mcse), which does not assume normal "
        "estimates, and 95% Monte Carlo limits: from the delta method for smooth measures, "
        "Wilson's interval for rates, and order statistics for quantiles. Limits are extended on "
        "the skewed side of a skewed error, and left blank where they cannot be trusted.",
        "Where a row's note says so, the model's score served as a control variate." * sharpened,
    ]
    items = [(name, each.definition) for name, each in grid.measures.items() if name in present]
    return "Performance measures", sentences(text), items
