"""This module binds each entry of `estimators` to each cell, and tries the result on a few data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.config import grids
from simstudy.config.document import Document
from simstudy.config.drawn_truths import refuse_known_drawn_params
from simstudy.config.entries import Context, EarlierRecipe, Entry, Recipe, read_entries, read_recipe
from simstudy.config.scenarios import STAND_IN_SIZE, ScenarioReader, Setting
from simstudy.config.series import add_bounds_of_functions, series_of, with_formula_targets
from simstudy.core.model import Block, Estimator, Model
from simstudy.core.params import Scope
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, undefined_name_behind
from simstudy.estimators.from_formula import FormulaFit, data_names, extract_references
from simstudy.store.index import Series

LARGEST_TRIAL = 10**7  # numbers in a data set; a larger one would make checking a config slow


@dataclass(frozen=True)
class BoundEntry:
    """A bound entry is an entry's estimator in one cell, with a series for each of its targets."""

    entry: Entry
    recipe: Recipe
    estimator: Estimator
    series: list[Series]


def bind_all(scenarios: ScenarioReader) -> tuple[list[Entry], list[list[BoundEntry]]]:
    """Return the entries of all models, and for each setting those that could be bound in it.

    An entry that cannot be bound is reported to the document.
    """
    document, settings = scenarios.document, scenarios.settings
    entries = _entries_by_model(document, scenarios.config, scenarios)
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


def _entries_by_model(
    document: Document, keys: Mapping[str, Any], scenarios: ScenarioReader
) -> dict[int, list[Entry]]:
    """Return each model's entries, by the model's `id`.

    A model without a valid cell still has its entries' options checked.
    """
    first = {id(each.cell.model): each.variables for each in reversed(scenarios.settings)}
    entries = {}
    for model in scenarios.models:
        scope = replace(scenarios.scope, variables=first.get(id(model), {"n": STAND_IN_SIZE}))
        entries[id(model)] = read_entries(document, keys.get("estimators"), model, scope)
        if id(model) not in first:
            for entry in entries[id(model)]:
                _check_without_cell(document, entry, entries[id(model)], model, scope)
    return entries


def _check_without_cell(
    document: Document, entry: Entry, entries: list[Entry], model: Model, scope: Scope
) -> None:
    """Report what is wrong with an entry whose model has no valid cell to bind it to."""
    try:
        if (formula := entry.keys["formula"]) and not model.execution.user_code:
            formula, references = extract_references(formula.text, {each.name for each in entries})
            own = document.values.get("params")
            names = [*model.params, *(own if isinstance(own, Mapping) else ()), *entry.choice]
            formula.check([*names, *references, "n", "level", *data_names(model.columns)])
        read_recipe(entry, model, scope, Context())
    except Invalid as error:
        if undefined_name_behind(error) not in model.params:  # without a cell, those have no value
            document.report(
                (*entry.place, *grids.place_in_grid(error.place, entry.choice)), str(error)
            )


def _bind(
    document: Document, setting: Setting, entries: list[Entry], scope: Scope
) -> list[BoundEntry]:
    """Bind the entries to one setting's cell, in order, so that each can refer to earlier ones."""
    bound, scope = [], replace(scope, variables=setting.variables)
    earlier: dict[str, EarlierRecipe] = {}
    for entry in entries:
        try:
            own = with_formula_targets(setting, entry)
            context = Context(own.truths, setting.definitions, earlier)
            recipe = read_recipe(entry, setting.cell.model, scope, context)
            estimator = recipe(setting.cell)
            bound.append(BoundEntry(entry, recipe, estimator, series_of(entry, estimator, own)))
            columns = {each.target: each.column for each in bound[-1].series}
            earlier[entry.name] = EarlierRecipe(recipe, columns)
        except Invalid as error:
            document.report(
                (*entry.place, *grids.place_in_grid(error.place, entry.choice)), str(error)
            )
    return bound


def _try_with_drawn_params(
    document: Document, settings: list[Setting], bound: list[list[BoundEntry]]
) -> None:
    """Report each built-in estimator that takes a drawn param as known.

    Each is tried once for each model, in the last of the model's cells.
    """
    trials = {
        (each.entry.name, id(setting.cell.model)): (each, setting.cell)
        for setting, fits in zip(settings, bound, strict=True)
        for each in fits
        if setting.cell.drawn
        and not (each.estimator.user_code or setting.cell.model.execution.user_code)
    }
    for each, cell in trials.values():
        with document.at(*each.entry.place):
            refuse_known_drawn_params(each.recipe, each.estimator, cell)


def _try_formulas(
    document: Document, settings: list[Setting], bound: list[list[BoundEntry]]
) -> None:
    """Report each formula that fails in every cell.

    A formula that fails only at some sample sizes is left to run, and its failures are counted.
    """
    working: set[tuple[str, int]] = set()
    errors: dict[tuple[str, int], Invalid] = {}
    for setting, fits in sorted(zip(settings, bound, strict=True), key=lambda each: each[0].cell.n):
        cell = setting.cell
        for each in fits:
            fit, key = each.estimator.fit, (each.entry.name, id(cell.model))
            if not isinstance(fit, FormulaFit) or key in working:
                continue
            if cell.model.execution.size(cell.params, cell.n) > LARGEST_TRIAL:
                continue
            if cell.model.execution.user_code and not cell.population:
                continue
            block = Block(np.ones((1, cell.n))) if cell.population else cell.draw(Stream(""), 1)
            try:
                fit.try_on(block)
                working.add(key)
            except Invalid as error:
                errors[key] = error.under(*each.entry.place)
    for key, problem in errors.items():
        if key not in working:
            document.record(problem)
