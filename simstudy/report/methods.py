"""This module writes the methods section of the report.

Its parts are the aims, the data generation, the estimands, the estimators and the performance
measures.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy.errors import listed
from simstudy.report.descriptions import assignments, distinct_values, in_words, params_of
from simstudy.report.grid import Grid
from simstudy.report.labels import Labels
from simstudy.report.markup import Text
from simstudy.report.phrases import counted, percent, replications, sentences
from simstudy.store.index import CellRecord

MOST_TERMS = 40  # A longer list of definitions would not be read.


class DefinedTerm(NamedTuple):
    """A term is one item of a list of definitions."""

    name: Text
    description: Text


class MethodsSection(NamedTuple):
    """A section has a heading, one paragraph, and a list of definitions below it."""

    heading: str
    paragraph: Text
    terms: Sequence[DefinedTerm] = ()


def methods(grid: Grid, measures: Collection[str]) -> list[MethodsSection]:
    """Return the sections. The last defines the given `measures`, which the report shows."""
    sections = [_aims(grid), _data(grid), _estimands(grid), _estimators(grid)]
    sections.append(_measures(grid, measures))
    return [each._replace(terms=_bounded(each.terms)) for each in sections]


def _term(name: str | Text, description: str | Text) -> DefinedTerm:
    return DefinedTerm(Text.of(name), Text.of(description))


def _bounded(terms: Sequence[DefinedTerm]) -> Sequence[DefinedTerm]:
    """Return the first `MOST_TERMS` terms, and one that counts the rest."""
    if len(terms) <= MOST_TERMS:
        return terms
    more = _term("…", f"and {len(terms) - MOST_TERMS:,} more, which summary.csv has")
    return [*terms[:MOST_TERMS], more]


def _labelled(label: Text, name: str) -> Text:
    """Return a label together with the name that the config and the CSV files use."""
    return label if label.plain == name else Text.of(label, f" ({name})")


def _aims(grid: Grid) -> MethodsSection:
    index = grid.findings.index
    estimators, targets = (counted(len(grid.levels[d]), d) for d in ("estimator", "target"))
    tested = f", and tests {counted(len(index.claims), 'claim')}" if index.claims else ""
    aim = f"”, measures the performance of {estimators} on {targets}{tested}."
    return MethodsSection("Aims", Text.of("The study, “", Text.with_maths(index.title), aim))


def _data(grid: Grid) -> MethodsSection:
    findings, index = grid.findings, grid.findings.index
    scenarios = counted(len({cell.scenario for cell in index.cells}), "scenario")
    design = f"{scenarios} in {counted(len(index.cells), 'cell')}, with {replications(findings)}"
    models = _model_names(index.cells)
    terms = [_term(f"Model {name}", about) for (_, about), name in models.items()]
    arrangement, settings = _design(grid)
    terms += settings
    if skip := index.config.get("skip"):
        terms.append(_term("Cells left out", f"those where {skip}"))
    if not models:
        text = [f"The estimates were made elsewhere. There are {design}.", arrangement]
        return MethodsSection("Data generation", Text.of(sentences(text)), terms)
    text = [
        f"The design has {design}. A cell is one scenario at one sample size.",
        arrangement,
        "Each replication draws one data set, and every estimator is applied to the same one.",
    ]
    if goals := listed(f"{mcse:g} for {measure}" for measure, mcse in index.precision.items()):
        text.append(f"A cell stopped once its Monte Carlo standard errors reached {goals}.")
    if capped := sum(cell.capped for cell in index.cells):
        text.append(f"{counted(capped, 'cell')} reached the most replications allowed first.")
    text.append(f"The seed is {index.seed}.")
    return MethodsSection("Data generation", Text.of(sentences(text)), terms)


def _model(cell: CellRecord) -> tuple[str, str]:
    """Return a cell's model as its name and description, since two models may share a name."""
    return cell.model, cell.model_about


def _model_names(cells: Sequence[CellRecord]) -> dict[tuple[str, str], str]:
    """Return what to call each model. Different models of one name are numbered."""
    kinds: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        if cell.model:
            kinds[cell.model][cell.model_about] = None
    return {
        (name, about): f"{name} {number}" if len(descriptions) > 1 else name
        for name, descriptions in kinds.items()
        for number, about in enumerate(descriptions, 1)
    }


def _settings(cell: CellRecord) -> dict[str, Any]:
    """Return what makes a cell: its params, and its n if it has one."""
    return params_of(cell) if cell.n is None else params_of(cell) | {"n": cell.n}


def _values(cells: Sequence[CellRecord]) -> dict[str, list[Any]]:
    """Return the distinct values of each param and of n, in the order in which they first occur."""
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    for cell in cells:
        for name, value in _settings(cell).items():
            values[name].setdefault(repr(value), value)
    return {name: [*each.values()] for name, each in values.items()}


def _is_crossed(cells: Sequence[CellRecord]) -> bool:
    """Return whether the cells are every combination of their params' values and sizes."""
    values = _values(cells)
    is_uniform = len({(_model(cell), *_settings(cell)) for cell in cells}) == 1
    return is_uniform and math.prod(map(len, values.values())) == len(cells)


def _design(grid: Grid) -> tuple[str, list[DefinedTerm]]:
    """Return a sentence on how the cells are arranged, and terms that give their settings."""
    labels, cells = grid.labels, grid.findings.index.cells
    values = _values(cells)

    def listing(names: Collection[str]) -> list[DefinedTerm]:
        return [
            _term(
                labels.axis(k) if k == "n" else _labelled(labels.quantity(k), k),
                distinct_values(values[k]),
            )
            for k in names
        ]

    named: dict[str, dict[int, CellRecord]] = defaultdict(dict)
    for point in grid.points:
        named[point.of("scenario")][point.cell_at] = point.cell
    if len(named) == 1 and _is_crossed(cells):
        is_grid = sum(len(each) > 1 for each in values.values()) > 1
        sentence = "The cells are every combination of the values below." if is_grid else ""
        return sentence, listing(values)
    # A named scenario whose cells are crossed is one term. Any other has one for each grid value.
    groups: dict[str, list[CellRecord]] = defaultdict(list)
    for name, own in named.items():
        is_whole = _is_crossed([*own.values()])
        for cell in own.values():
            groups[name if is_whole else cell.scenario].append(cell)
    common = [k for k, v in values.items() if len(v) == 1 and all(k in _settings(c) for c in cells)]
    # A few terms are kept free for the models and for `skip`.
    if len(groups) + len(common) > MOST_TERMS - 4 and len(named) == 1:
        return "The cells have only some combinations of the values below.", listing(values)
    models = _model_names(cells)
    terms = listing(common)
    for name, group in groups.items():
        description = _scenario(labels, group, common)
        model = f"model {models[_model(group[0])]}" if len(models) > 1 else ""
        title = Text.of("Scenario ", labels.scenario(name))
        terms.append(_term(title, Text.joined("; ", [model, *description])))
    return "Each scenario is listed with what sets it apart.", terms


def _scenario(labels: Labels, cells: list[CellRecord], common: list[str]) -> list[Text]:
    """Return a phrase for each setting that is not `common` to all scenarios."""
    values = {name: each for name, each in _values(cells).items() if name not in common}
    several = [name for name, each in values.items() if len(each) > 1]
    phrases = assignments(labels, {k: each[0] for k, each in values.items() if k not in several})
    phrases += [Text.of(labels.quantity(k), f" = {distinct_values(values[k])}") for k in several]
    if len(several) > 1:
        phrases.append(
            Text.of("in every combination" if _is_crossed(cells) else "varying together")
        )
    return phrases


def _estimands(grid: Grid) -> MethodsSection:
    truths: dict[str, dict[str, None]] = {target: {} for target in grid.levels["target"]}
    for point in grid.points:
        series = point.series
        truth = "not known" if math.isnan(series.truth) else in_words(series.truth)
        truths[series.target]["differs by replication" if series.truth_source else truth] = None
    terms = [
        _term(_labelled(grid.labels.quantity(target), target), distinct_values(values))
        for target, values in truths.items()
    ]
    return MethodsSection(
        "Estimands", Text.of("Each target is listed with its true values."), terms
    )


def estimator_terms(grid: Grid) -> list[DefinedTerm]:
    """Return each estimator's label and name, with what it is and what it estimates."""
    targets: dict[str, dict[str, None]] = defaultdict(dict)
    for point in grid.points:
        targets[point.series.estimator][point.series.target] = None
    terms = []
    for name in grid.levels["estimator"]:
        about = grid.findings.index.estimators.get(name, {}).get("about", "")
        own = listed((grid.labels.quantity(target).plain for target in targets[name]), 6)
        description = Text.joined("; ", [about, f"estimates {own}"])
        terms.append(DefinedTerm(_labelled(grid.labels.estimator(name), name), description))
    return terms


def _estimators(grid: Grid) -> MethodsSection:
    index, text = grid.findings.index, []
    common, failed = index.failures == "common", bool(np.any(grid.values("failure_rate") > 0))
    if any(point.series.gives for point in grid.points):
        text.append(f"Intervals and tests are at the {percent(index.level)} level.")
    used = "the replications in which every fit succeeded" if common else "the fits that succeeded"
    text.append(f"A fit that failed was counted, not drawn again; measures use {used}.")
    if failed and not common:
        text.append(
            "An infinite estimate is a failure, but counts in medians and the miss rate, and any "
            "interval or p-value of a failed fit counts in coverage and rejection."
        )
    if failed and index.claims:
        text.append(
            "Verdicts allow for whatever the failed fits might have given, except where a claim is "
            "given success."
        )
    return MethodsSection("Estimators", Text.of(sentences(text)), estimator_terms(grid))


def _measures(grid: Grid, shown: Collection[str]) -> MethodsSection:
    text = [
        "Every measure has a Monte Carlo standard error (mcse), which does not assume normal "
        "estimates, and 95% Monte Carlo limits: from the delta method for smooth measures, "
        "Wilson's interval for rates, and order statistics for quantiles. Limits are extended on "
        "the skewed side of a skewed error, and left blank where they cannot be trusted."
    ]
    if any(cell.score_source for cell in grid.findings.index.cells):
        text.append("Where a row's note says so, the model's score served as a control variate.")
    terms = []
    for name, measure in grid.measures.items():
        if name in shown:
            label = grid.labels.measure(name)
            title = label if label.plain.lower() == name.lower() else _labelled(label, name)
            terms.append(_term(title, measure.definition))
    return MethodsSection("Performance measures", Text.of(sentences(text)), terms)
