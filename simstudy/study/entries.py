"""The entries under `estimators`: their options, their grids and their names."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simstudy import estimators, limits
from simstudy.errors import Invalid, Place, as_text, shown, unknown
from simstudy.estimators.from_formula import from_formula
from simstudy.model import Cell, Estimator, Method, Model
from simstudy.params import Param, Scope, read_all
from simstudy.study import grids
from simstudy.study.document import Document
from simstudy.study.keys import ENTRY
from simstudy.user.code import is_function


@dataclass(frozen=True)
class Entry:
    """One estimator of a study: `keys` are those in `ENTRY`, and `choice` has its options."""

    name: str
    keys: Mapping[str, Any]
    choice: Mapping[str, grids.Written]
    place: Place = ()

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, (value, _) in self.choice.items()}

    def about(self, method: Method) -> str:
        options = ", ".join(f"{name}: {as_text(value)}" for name, value in self.options.items())
        return f"{method.about} ({options})" if options else method.about


@dataclass(frozen=True)
class Recipe:
    """An entry with its options read. Calling it with a cell gives the `Estimator`."""

    what: Any
    method: Method
    options: Mapping[str, Any]

    @property
    def identity(self) -> Any:
        """All that decides its estimates. An option at its default is as good as absent."""
        declared = self.method.options
        changed = [
            (name, value)
            for name, value in sorted(self.options.items())
            if not (isinstance(value, str | int | float | None) and value == declared[name].default)
        ]
        return self.what, changed

    def __call__(self, cell: Cell) -> Estimator:
        return self.method(cell, **self.options)


def read_entries(document: Document, written: Any, model: Model, scope: Scope) -> list[Entry]:
    """The entries for one model, with each grid of options spread out and every name unique."""
    entries: list[Entry] = []
    if not (written or model.usual):
        document.report((), "the key 'estimators' is missing; this model has no usual ones")
    for position, each in enumerate(written or model.usual):
        place: Place = ("estimators", position) if written else ("model",)
        with document.at(*place):
            entries += _spread(each, model, scope, place)
            if len(entries) > limits.ESTIMATORS:
                raise Invalid(f"this makes over {limits.ESTIMATORS:,} estimators")
    entries = entries[: limits.ESTIMATORS]
    entries = [replace(entry, name=_full_name(entry, entries)) for entry in entries]
    counts = Counter(entry.name for entry in entries)
    for entry in {entry.name: entry for entry in entries if counts[entry.name] > 1}.values():
        message = f"two estimators are named {shown(entry.name)}; remove one, or give it a `name`"
        document.report(entry.place, message)
    return entries


def recipe(entry: Entry, model: Model, scope: Scope, truths: Mapping[str, float]) -> Recipe:
    """Read the entry's options, which may be formulas in `n` and the params."""
    what, method = _method(entry.keys, entry.choice, model, scope, truths)

    def inner(written: Any) -> Recipe:
        given = written if isinstance(written, Mapping) else {"use": written}
        if "formula" in given or is_function(given.get("use")):
            given = {**{key: entry.keys[key] for key in ("target", "truth", "name")}, **given}
        found = _spread(given, model, scope, ())
        if len(found) > 1:
            raise Invalid("an estimator inside another cannot have a grid; write an entry for each")
        return recipe(found[0], model, scope, truths)

    declared = {**ENTRY, **method.options}  # so that a misspelt key gets the nearest of either
    options = read_all(declared, entry.options, replace(scope, estimator=inner), "option")
    return Recipe(what, method, {name: options[name] for name in method.options})


def expand_targets(names: tuple[str, ...], known: Mapping[str, Any] | tuple[str, ...]) -> list[str]:
    """`probs` stands for `probs[0]`, `probs[1]`, ... where those are known."""
    expanded = []
    for name in names:
        name = re.sub(r", +(?=\d)", ",", name)
        entries = [] if name in known else [each for each in known if each.startswith(f"{name}[")]
        expanded += entries or [name]
    return list(dict.fromkeys(expanded))


def _spread(written: Any, model: Model, scope: Scope, place: Place) -> list[Entry]:
    given = written if isinstance(written, Mapping) else {"use": written}
    inner = given["of"] if isinstance(given.get("of"), Mapping) else {}
    judged_by = {key: inner[key] for key in ("target", "truth", "null_value") if key in inner}
    keys = read_all(ENTRY, judged_by | {key: given[key] for key in given if key in ENTRY}, scope)
    options = {key: value for key, value in given.items() if key not in ENTRY}
    if keys["use"] is None and keys["formula"] is None:
        if options:
            raise Invalid(
                f"this entry has no `use` or `formula`, only {', '.join(map(shown, options))}; "
                "write it as {use: trimmed_mean, cut: 0.1}"
            )
        keys["use"] = keys["name"]
    elif keys["use"] is not None and keys["formula"] is not None:
        raise Invalid("an entry has either `use` or `formula`, not both")
    what, method = _method(keys, options, model, scope, {})
    name = keys["name"] or ("formula" if keys["formula"] else getattr(what, "name", what))
    choices = grids.combinations(options, method.options, scope)
    return [Entry(name, keys, choice, place) for choice in choices]


def _method(
    keys: Mapping[str, Any],
    options: Mapping[str, Any],
    model: Model,
    scope: Scope,
    truths: Mapping[str, float],
) -> tuple[Any, Method]:
    """What the entry uses, and that as a method."""
    targets = tuple(expand_targets(keys["target"] or (), truths))
    if not targets and keys["truth"] is not None:
        named = isinstance(keys["truth"], Mapping)
        targets = tuple(keys["truth"]) if named else (keys["name"] or "estimate",)
    if is_function(keys["use"]):
        from simstudy.user.estimator import method

        function = scope.code.function(keys["use"])
        stated = tuple(name for name in truths if name.partition("[")[0] not in model.params)
        targets = targets or (stated if model.user_code and len(stated) == 1 else ())
        return function, method(scope.code, function, options, targets, keys["timeout"])
    if formula := keys["formula"]:
        if not targets:
            message = "a formula needs a `target` to be judged against, such as `target: variance`"
            raise Invalid(message)

        def bind(cell: Cell, **constants: Any) -> Estimator:
            formula.check([*cell.variables, *constants, "x", "y"])
            return from_formula(cell, formula, targets, constants)

        constants = {name: Param("a constant") for name in options if name in formula.names}
        return (formula, targets), Method(formula.text, bind, constants)
    methods = estimators.available(model)
    if (name := str(keys["use"]).strip().lower()) not in methods:
        raise Invalid(unknown(f"{model.name} estimator", keys["use"], methods), ("use",))
    return name, methods[name]


def _full_name(entry: Entry, entries: list[Entry]) -> str:
    """Its name, extended by the options that tell it from the others of that name."""

    def written(each: Entry) -> dict[str, Any]:
        return {**each.options, **({"target": each.keys["target"]} if each.keys["target"] else {})}

    rivals = [each for each in entries if each.name == entry.name and each is not entry]
    if entry.keys["name"]:
        rivals = [each for each in rivals if each.place == entry.place]
    others = [written(each) for each in rivals]
    parts = [entry.name]
    for key, value in written(entry).items():
        if any(as_text(other.get(key)) != as_text(value) for other in others):
            flag = {"true": key, "false": f"no_{key}"}.get(as_text(value), as_text(value))
            flag = re.sub(r"(?<!\w)-(?=[\d.])", "minus", re.sub(r"\b(use|name): ", "", flag))
            parts.append(re.sub(r"(?:[^\w.]|\.(?!\d))+", "_", flag).strip("_"))
    return "_".join(parts)
