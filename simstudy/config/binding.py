"""Every entry in every cell, as an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.config import grids
from simstudy.config.document import Document
from simstudy.config.drawn_truths import check_is_not_told
from simstudy.config.entries import Context, Entry, Recipe, read_entries, recipe
from simstudy.config.scenarios import Scenarios, Setting
from simstudy.config.series import add_bounds_of_functions, judged, with_formula_targets
from simstudy.core.model import Block, Estimator, Model
from simstudy.core.params import Scope
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, undefined_name_behind
from simstudy.estimators.from_formula import FormulaFit, data_names, extract_references
from simstudy.store.index import Series

LARGEST_TRIAL = 10**7  # numbers in a data set; a larger one would make checking a config slow


@dataclass(frozen=True)
class BoundEntry:
    """This is an entry that has been bound to one cell."""

    entry: Entry
    recipe: Recipe
    estimator: Estimator
    series: list[Series]


def bind_all(scenarios: Scenarios) -> tuple[list[Entry], list[list[BoundEntry]]]:
    """Return the entries, and for each setting those that could be bound in it."""
    document, settings = scenarios.document, scenarios.settings
    entries = _entries(document, scenarios.config, scenarios)
    # Backwards, so that the user's functions are tried at the largest size, where they fail least.
    bound = [
        _bind(document, each, entries[id(each.cell.model)], scenarios.scope)
        for each in reversed(settings)
    ][::-1]
    _try_formulas(document, settings, bound)
    if not document.problems:
        for setting, fits in zip(settings, bound, strict=True):
            add_bounds_of_functions([(each.entry, each.series) for each in fits], setting)
    _try_with_drawn_params(document, settings, bound)
    return [entry for each in entries.values() for entry in each], bound


def _entries(
    document: Document, keys: Mapping[str, Any], scenarios: Scenarios
) -> dict[int, list[Entry]]:
    """Return each model's entries, by the model's `id`.

    A model without a valid cell still has its entries' options checked.
    """
    first = {id(each.cell.model): each.variables for each in reversed(scenarios.settings)}
    entries = {}
    for model in scenarios.models:
        scope = replace(scenarios.scope, variables=first.get(id(model), {"n": 100}))
        entries[id(model)] = read_entries(document, keys.get("estimators"), model, scope)
        if id(model) not in first:
            for entry in entries[id(model)]:
                _check_without_cell(document, entry, entries[id(model)], model, scope)
    return entries


def _check_without_cell(
    document: Document, entry: Entry, entries: list[Entry], model: Model, scope: Scope
) -> None:
    try:
        if (formula := entry.keys["formula"]) and not model.execution.user_code:
            formula, references = extract_references(formula.text, {each.name for each in entries})
            own = document.values.get("params")
            names = [*model.params, *(own if isinstance(own, Mapping) else ()), *entry.choice]
            formula.check([*names, *references, "n", "level", *data_names(model.columns)])
        recipe(entry, model, scope, Context())
    except Invalid as error:
        if undefined_name_behind(error) not in model.params:  # without a cell, those have no value
            document.report((*entry.place, *grids.placed(error.place, entry.choice)), str(error))


def _bind(
    document: Document, setting: Setting, entries: list[Entry], scope: Scope
) -> list[BoundEntry]:
    bound, scope = [], replace(scope, variables=setting.variables)
    earlier: dict[str, tuple[Recipe, Mapping[str, str]]] = {}
    for entry in entries:
        try:
            own = with_formula_targets(setting, entry)
            context = Context(own.truths, setting.definitions, earlier)
            made = recipe(entry, setting.cell.model, scope, context)
            estimator = made(setting.cell)
            bound.append(BoundEntry(entry, made, estimator, judged(entry, estimator, own)))
            earlier[entry.name] = made, {each.target: each.column for each in bound[-1].series}
        except Invalid as error:
            document.report((*entry.place, *grids.placed(error.place, entry.choice)), str(error))
    return bound


def _try_with_drawn_params(
    document: Document, settings: list[Setting], bound: list[list[BoundEntry]]
) -> None:
    """Try each built-in estimator once for each model, at the last of its cells."""
    trials = {
        (each.entry.name, id(setting.cell.model)): (each, setting.cell)
        for setting, fits in zip(settings, bound, strict=True)
        for each in fits
        if setting.cell.drawn
        and not (each.estimator.user_code or setting.cell.model.execution.user_code)
    }
    for each, cell in () if document.problems else trials.values():
        with document.at(*each.entry.place):
            check_is_not_told(each.recipe, each.estimator, cell)


def _try_formulas(
    document: Document, settings: list[Setting], bound: list[list[BoundEntry]]
) -> None:
    """Report each formula that works in no cell, which is a mistake and not a finding."""
    errors: dict[str, tuple[Entry, Invalid] | None] = {}
    for setting, fits in sorted(zip(settings, bound, strict=True), key=lambda each: each[0].cell.n):
        cell = setting.cell
        for each in fits:
            fit, key = each.estimator.fit, f"{each.entry.name} {id(cell.model)}"
            if not isinstance(fit, FormulaFit) or errors.get(key, True) is None:
                continue
            if cell.model.execution.size(cell.params, cell.n) > LARGEST_TRIAL:
                continue
            if cell.model.execution.user_code and not cell.population:
                continue
            block = Block(np.ones((1, cell.n))) if cell.population else cell.draw(Stream(""), 1)
            try:
                fit.try_on(block)
                errors[key] = None
            except Invalid as error:
                errors[key] = (each.entry, error)
    for entry, problem in filter(None, errors.values()):
        document.report((*entry.place, *problem.place), str(problem))
