"""Reads a whole config, and reports all of its problems together."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.errors import InputError, Invalid, unknown
from simstudy.estimators.from_formula import evaluate
from simstudy.model import Block, Cell, Estimate, Estimator, Model
from simstudy.params import Scope, read_all
from simstudy.store.index import CellRecord, Index, Series
from simstudy.streams import Stream
from simstudy.study import grids
from simstudy.study.claims import read_claims
from simstudy.study.document import Document, read_document
from simstudy.study.entries import Entry, Recipe, read_entries, recipe
from simstudy.study.figures import read_figures
from simstudy.study.identity import code_digest, digest, versions
from simstudy.study.jobs import Job, Source, Study
from simstudy.study.keys import CONFIG, MISTAKEN
from simstudy.study.scenarios import Scenarios, Setting, as_text
from simstudy.study.series import add_theory, judged, natural_scales

Config = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Bound:
    """An entry in one cell."""

    entry: Entry
    recipe: Recipe
    estimator: Estimator
    series: list[Series]


def read_study(config: Config, **overrides: Any) -> Study:
    """Raises `InputError`. `overrides` replace top-level keys, except those that are None."""
    document = read_document(config)
    overrides = {key: value for key, value in overrides.items() if value is not None}
    try:
        read_all(CONFIG, overrides, Scope())
    except Invalid as error:
        raise InputError(str(error)) from None
    keys = read_all(
        CONFIG,
        document.values | overrides,
        Scope(),
        report=lambda error: document.report(error.place, str(error)),
        mistaken=MISTAKEN,
    )
    scenarios = Scenarios(document, keys)
    settings = scenarios.settings
    entries = _entries(document, keys, scenarios)
    bound = [_bind(document, each, entries[id(each.cell.model)]) for each in settings]
    _try_formulas(document, settings, bound)
    names = {entry.name: entry for each in entries.values() for entry in each}
    index = Index(
        title=keys.get("title") or (Path(document.name).stem if document.text else "study"),
        cells=_records(settings, bound, keys),
        level=keys.get("level", 0.95),
        seed=keys.get("seed"),
        models={model.name: model.about for model in scenarios.models},
        estimators={name: {"label": _label(entry), "about": ""} for name, entry in names.items()},
        precision=keys.get("precision") or {},
        config_text=document.text,
    )
    _check_names(document, keys, index)
    jobs = {} if document.problems else _jobs(settings, bound, index, keys)
    index.claims = read_claims(document, keys.get("claims") or (), index)
    index.figures = read_figures(document, keys.get("figures"), index)
    document.raise_problems()
    index.config, index.versions = _as_json(keys), versions()
    return Study(index, jobs, Path(document.name) if document.text else None)


def _entries(
    document: Document, keys: Mapping[str, Any], scenarios: Scenarios
) -> dict[int, list[Entry]]:
    """By the model's `id`. A model without a valid cell still has its entries' options checked."""
    first = {id(each.cell.model): each.variables for each in reversed(scenarios.settings)}
    entries = {}
    for model in scenarios.models:
        scope = Scope(first.get(id(model), {"n": 100}), document.folder)
        entries[id(model)] = read_entries(document, keys.get("estimators"), model, scope)
        if id(model) not in first:
            for entry in entries[id(model)]:
                _check_without_cell(document, entry, model, scope)
    return entries


def _check_without_cell(document: Document, entry: Entry, model: Model, scope: Scope) -> None:
    try:
        if formula := entry.keys["formula"]:
            formula.check([*model.params, *entry.choice, "n", "x", "y"])
        recipe(entry, model, scope, {})
    except Invalid as error:
        if not any(f"unknown name '{name}'" in str(error) for name in model.params):
            document.report((*entry.place, *grids.placed(error.place, entry.choice)), str(error))


def _bind(document: Document, setting: Setting, entries: list[Entry]) -> list[Bound]:
    bound, scope = [], Scope(setting.variables, document.folder)
    for entry in entries:
        try:
            made = recipe(entry, setting.cell.model, scope, setting.truths)
            estimator = made(setting.cell)
            bound.append(Bound(entry, made, estimator, judged(entry, estimator, setting)))
        except Invalid as error:
            document.report((*entry.place, *grids.placed(error.place, entry.choice)), str(error))
    return bound


def _try_formulas(document: Document, settings: list[Setting], bound: list[list[Bound]]) -> None:
    """A formula that works in no cell is a mistake in the config, not a finding."""
    errors: dict[str, tuple[Entry, Invalid] | None] = {}
    for setting, fits in sorted(zip(settings, bound, strict=True), key=lambda each: each[0].cell.n):
        cell = setting.cell
        for each in fits:
            formula, key = each.entry.keys["formula"], f"{each.entry.name} {id(cell.model)}"
            if not formula or errors.get(key, True) is None or cell.model.user_code:
                continue
            if cell.model.size(cell.params, cell.n) > 10**7:
                continue
            block = Block(np.ones((1, cell.n))) if cell.population else cell.draw(Stream(""), 1)
            known = {**cell.params, **each.recipe.options, "n": cell.n}
            try:
                evaluate(formula, known, block, len(each.estimator.targets))
                errors[key] = None
            except Invalid as error:
                errors[key] = (each.entry, error)
    for entry, problem in filter(None, errors.values()):
        document.report((*entry.place, "formula"), str(problem))


def _label(entry: Entry) -> str:
    """A label that a grid shares is extended as the name is."""
    varied = [as_text(value) for value, place in entry.choice.values() if place]
    label = entry.keys["label"]
    return entry.name if not label else f"{label} ({', '.join(varied)})" if varied else label


def _records(
    settings: list[Setting], bound: list[list[Bound]], keys: Mapping[str, Any]
) -> list[CellRecord]:
    params = [_as_json(each.given) for each in settings]
    names = dict.fromkeys(name for each in params for name in each)
    varying = [name for name in names if any(p.get(name) != params[0].get(name) for p in params)]
    scales: dict[str, dict[str, float]] = {}
    records = []
    for setting, fits, given in zip(settings, bound, params, strict=True):
        cell, series = setting.cell, [each for fit in fits for each in fit.series]
        if setting.scenario not in scales:
            scales[setting.scenario] = natural_scales(setting)
        _set_comparisons(series, scales[setting.scenario], keys)
        model = (cell.model.name, cell.model.identity)
        set_params = sorted((k, v) for k, v in setting.given.items() if v is not None)
        records.append(
            CellRecord(
                key=f"n{cell.n}-{digest(keys.get('seed'), model, set_params, cell.n)}",
                scenario=setting.scenario,
                n=cell.n,
                replications=keys.get("replications", 2),
                series=series,
                model=cell.model.name,
                params={name: value for name, value in given.items() if value is not None},
                varying={
                    name: _short(given.get(name), setting.written.get(name)) for name in varying
                },
            )
        )
    return records


def _short(value: Any, written: Any) -> Any:
    """A param as its column in the summary has it."""
    if value is None or isinstance(value, int | float):
        return value
    return as_text(value if written is None else written)


def _set_comparisons(
    series: list[Series], scales: Mapping[str, float], keys: Mapping[str, Any]
) -> None:
    epsilon, wanted = keys.get("epsilon"), keys.get("reference")
    rivals = Counter(each.target for each in series)
    references = {s.target: s.estimator for s in reversed(series) if wanted in (None, s.estimator)}
    for each in series:
        each.reference = references.get(each.target) if rivals[each.target] > 1 else None
        given = epsilon
        if isinstance(epsilon, Mapping):
            given = epsilon.get(each.target, epsilon.get(each.target.partition("[")[0]))
        scale = scales.get(each.target) or (abs(each.truth) if abs(each.truth) > 0 else 1.0)
        each.epsilon = given or float(f"{scale / 10:.2g}")


def _check_names(document: Document, keys: Mapping[str, Any], index: Index) -> None:
    """Keys that name estimators or targets."""
    if (name := keys.get("reference")) and index.estimators and name not in index.estimators:
        document.report(("reference",), unknown("estimator", name, index.estimators))
    if isinstance(epsilon := keys.get("epsilon"), Mapping) and not document.problems:
        targets = {each.target for cell in index.cells for each in cell.series}
        for name in epsilon.keys() - targets - {each.partition("[")[0] for each in targets}:
            document.report(("epsilon", name), unknown("target", name, sorted(targets)))


def _jobs(
    settings: list[Setting], bound: list[list[Bound]], index: Index, keys: Mapping[str, Any]
) -> dict[str, Job]:
    """The work behind each cell. This also completes its record, with sources and theory."""
    jobs: dict[str, Job] = {}
    for setting, fits, record in zip(settings, bound, index.cells, strict=True):
        cell, truths = setting.cell, setting.cell.truths
        common = digest(code_digest(), cell.level, sorted(cell.params.items()))
        bounds = cell.model.bound(cell.params, cell.n) if cell.model.bound else {}
        sources = {s.fingerprint: s for s in jobs[record.key].sources} if record.key in jobs else {}
        for fit in fits:
            what, timeout = digest(fit.recipe.identity), fit.entry.keys["timeout"]
            fingerprint = digest(what, common, timeout)
            source = Source(
                fit.entry.name, fingerprint, f"{record.key} {what}", fit.estimator, timeout
            )
            sources.setdefault(fingerprint, source)
            for series in fit.series:
                series.source = fingerprint
            with np.errstate(all="ignore"):
                add_theory(fit.series, fit.estimator, truths, bounds)
            about = index.estimators[fit.entry.name]
            about["about"] = about["about"] or fit.entry.about(fit.recipe.method)
        if keys["control_variates"] and (scores := _scores(cell)):
            record.score_source, record.score_count = digest("score", common), len(scores.targets)
            sources[record.score_source] = Source("score", record.score_source, "", scores)
        jobs[record.key] = Job(record.key, cell, tuple(sources.values()))
    return jobs


def _scores(cell: Cell) -> Estimator | None:
    """The model's score, which the engine computes and stores as it would an estimate."""
    if (score := cell.model.score) is None:
        return None
    count = score(cell.draw(Stream(""), 1), cell.params).shape[1]
    targets = tuple(map(str, range(count)))
    return (
        Estimator(targets, lambda block, rng: Estimate(score(block, cell.params)))
        if count
        else None
    )


def _as_json(value: Any) -> Any:
    """Plain values as they are, and anything else as text."""
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "text", None) or as_text(value)[:200]
