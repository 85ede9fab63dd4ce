"""Every entry in every cell, as an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.errors import Invalid
from simstudy.estimators.from_formula import evaluate
from simstudy.model import Block, Estimator, Model
from simstudy.params import Scope
from simstudy.store.index import Series
from simstudy.streams import Stream
from simstudy.study import grids
from simstudy.study.document import Document
from simstudy.study.drawn_truths import check_is_not_told
from simstudy.study.entries import Entry, Recipe, read_entries, recipe
from simstudy.study.scenarios import Scenarios, Setting
from simstudy.study.series import judged


@dataclass(frozen=True)
class Bound:
    """An entry in one cell."""

    entry: Entry
    recipe: Recipe
    estimator: Estimator
    series: list[Series]


def bind_all(scenarios: Scenarios) -> tuple[list[Entry], list[list[Bound]]]:
    """The entries, and for each setting those that could be bound in it."""
    document, settings = scenarios.document, scenarios.settings
    entries = _entries(document, scenarios.config, scenarios)
    # Backwards, so that the user's functions are tried at the largest size, where they fail least.
    bound = [
        _bind(document, each, entries[id(each.cell.model)], scenarios.scope)
        for each in reversed(settings)
    ][::-1]
    _try_formulas(document, settings, bound)
    _try_with_drawn_params(document, settings, bound)
    return [entry for each in entries.values() for entry in each], bound


def _entries(
    document: Document, keys: Mapping[str, Any], scenarios: Scenarios
) -> dict[int, list[Entry]]:
    """By the model's `id`. A model without a valid cell still has its entries' options checked."""
    first = {id(each.cell.model): each.variables for each in reversed(scenarios.settings)}
    entries = {}
    for model in scenarios.models:
        scope = replace(scenarios.scope, variables=first.get(id(model), {"n": 100}))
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


def _bind(document: Document, setting: Setting, entries: list[Entry], scope: Scope) -> list[Bound]:
    bound, scope = [], replace(scope, variables=setting.variables)
    for entry in entries:
        try:
            made = recipe(entry, setting.cell.model, scope, setting.truths)
            estimator = made(setting.cell)
            bound.append(Bound(entry, made, estimator, judged(entry, estimator, setting)))
        except Invalid as error:
            document.report((*entry.place, *grids.placed(error.place, entry.choice)), str(error))
    return bound


def _try_with_drawn_params(
    document: Document, settings: list[Setting], bound: list[list[Bound]]
) -> None:
    """Each built-in estimator is tried once for each model, at the last of its cells."""
    trials = {
        (each.entry.name, id(setting.cell.model)): (each, setting.cell)
        for setting, fits in zip(settings, bound, strict=True)
        for each in fits
        if setting.cell.drawn and not (each.estimator.user_code or setting.cell.model.user_code)
    }
    for each, cell in () if document.problems else trials.values():
        with document.at(*each.entry.place):
            check_is_not_told(each.recipe, each.estimator, cell)


def _try_formulas(document: Document, settings: list[Setting], bound: list[list[Bound]]) -> None:
    """A formula that works in no cell is a mistake in the config, not a finding."""
    errors: dict[str, tuple[Entry, Invalid] | None] = {}
    for setting, fits in sorted(zip(settings, bound, strict=True), key=lambda each: each[0].cell.n):
        cell = setting.cell
        for each in fits:
            formula, key = each.entry.keys["formula"], f"{each.entry.name} {id(cell.model)}"
            if not formula or errors.get(key, True) is None:
                continue
            if cell.model.size(cell.params, cell.n) > 10**7:
                continue
            if cell.model.user_code and not cell.population:
                continue
            block = Block(np.ones((1, cell.n))) if cell.population else cell.draw(Stream(""), 1)
            known = {**cell.variables, **each.recipe.options}
            try:
                evaluate(formula, known, block, len(each.estimator.targets))
                errors[key] = None
            except Invalid as error:
                errors[key] = (each.entry, error)
    for entry, problem in filter(None, errors.values()):
        document.report((*entry.place, "formula"), str(problem))
