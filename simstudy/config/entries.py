"""This module reads the entries of `estimators`: their options, their grids and their names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from simstudy.catalogue.methods import methods_of
from simstudy.config import grids
from simstudy.config.document import Document
from simstudy.config.keys import ENTRY
from simstudy.config.scenarios import read_truth
from simstudy.core.model import Cell, Estimator, Method, Model
from simstudy.core.params import Param, Scope, is_drawn, read_all
from simstudy.errors import Invalid, Place, as_text, limits, shown, unknown
from simstudy.estimators.from_formula import (
    UNCERTAINTY,
    EarlierEntry,
    Reference,
    data_names,
    extract_references,
    from_formula,
)
from simstudy.estimators.general import FOR_SINGLE_NUMBERS
from simstudy.estimators.inference import InferenceRequest, MethodOfParams
from simstudy.estimators.targets import as_formula
from simstudy.formula import Formula
from simstudy.formula.functions import FUNCTIONS
from simstudy.provenance.identity import digest
from simstudy.user.code import is_function
from simstudy.user.estimator import method_of_function

STATISTIC = "statistic"
"""A formula that is given no target or truth has one target of this name."""


@dataclass(frozen=True)
class Entry:
    """An entry is one estimator of a study, as the config writes it.

    `keys` has a value for each key of `ENTRY`. `choice` has one value of each option, out of any
    grid that was written. `place` is where the entry stands in the config.
    """

    name: str
    keys: Mapping[str, Any]
    choice: Mapping[str, grids.GridValue]
    place: Place = ()
    shared_target: str | None = None
    """Entries whose `truth` is the same formula share a target, which has this name."""

    @property
    def options(self) -> dict[str, Any]:
        return {name: each.value for name, each in self.choice.items()}

    def about(self, method: Method) -> str:
        """Return the method's description, with this entry's options."""
        options = ", ".join(f"{name}: {as_text(value)}" for name, value in self.options.items())
        return f"{method.about} ({options})" if options else method.about


@dataclass(frozen=True)
class Recipe:
    """A recipe is an entry whose options have been read. Given a cell, it makes the `Estimator`.

    `what` identifies the method: a built-in one's name, the user's function, or a formula with the
    entries that it refers to. `request` has the targets and null values of a method that estimates
    any function of the params.
    """

    what: Any
    method: Method
    options: Mapping[str, Any]
    request: InferenceRequest | None = None
    request_identity: tuple[Any, ...] = ()

    @property
    def identity(self) -> Any:
        """Return all that decides the estimates, leaving out the options at their defaults."""
        declared = self.method.options
        changed = [
            (name, value)
            for name, value in sorted(self.options.items())
            if not (isinstance(value, str | int | float | None) and value == declared[name].default)
        ]
        return self.what, changed, *self.request_identity

    def __call__(self, cell: Cell) -> Estimator:
        if self.request is None:
            return self.method(cell, **self.options)
        return self.method(cell, request=self.request, **self.options)


class EarlierRecipe(NamedTuple):
    """A later formula can use an entry's recipe. `columns` has its own name for each target."""

    recipe: Recipe
    columns: Mapping[str, str]


@dataclass(frozen=True)
class Context:
    """A context is what an entry may refer to in a cell.

    `definitions` is the config's `truth` as it was written. `earlier` has the entries before this
    one, by name.
    """

    truths: Mapping[str, float] = field(default_factory=dict)
    definitions: Mapping[str, Any] = field(default_factory=dict)
    earlier: Mapping[str, EarlierRecipe] = field(default_factory=dict)


def read_entries(document: Document, written: Any, model: Model, scope: Scope) -> list[Entry]:
    """Read the entries for one model, with each grid of options expanded and each name unique."""
    entries: list[Entry] = []
    if not (written or model.usual):
        document.report((), "the key 'estimators' is missing; this model has no usual ones")
    for position, each in enumerate(written or model.usual):
        place: Place = ("estimators", position) if written else ("model",)
        with document.at(*place):
            entries += _expand_grid(each, model, scope, place)
            if len(entries) > limits.ESTIMATORS:
                raise Invalid(f"this makes over {limits.ESTIMATORS:,} estimators")
    entries = entries[: limits.ESTIMATORS]
    entries = [replace(entry, name=_full_name(entry, entries)) for entry in entries]
    counts = Counter(entry.name for entry in entries)
    for entry in {entry.name: entry for entry in entries if counts[entry.name] > 1}.values():
        message = f"two estimators are named {shown(entry.name)}; remove one, or give it a `name`"
        document.report(entry.place, message)
    return _sharing_targets(entries)


def _sharing_targets(entries: list[Entry]) -> list[Entry]:
    """Give one target to all entries whose `truth` or `target` is the same formula.

    Formulas are compared after parsing, so their spacing does not matter. The target is named by
    the first spelling.
    """

    def tree_of(text: Any) -> Any:
        try:
            return Formula(text).tree if isinstance(text, str) else None
        except Invalid:
            return None

    spellings: dict[Any, str] = {}
    for entry in entries:
        for text in filter(as_formula, entry.keys["target"] or ()):
            spellings.setdefault(tree_of(text), text)
    trees = [None if each.keys["target"] else tree_of(each.keys["truth"]) for each in entries]
    for entry, tree in zip(entries, trees, strict=True):
        if tree and len({e.place for e, t in zip(entries, trees, strict=True) if t == tree}) > 1:
            spellings.setdefault(tree, entry.keys["truth"])
    shared = []
    for entry, tree in zip(entries, trees, strict=True):
        keys = dict(entry.keys)
        if isinstance(keys["target"], tuple):
            keys["target"] = tuple(
                spellings[tree_of(t)] if as_formula(t) else t for t in keys["target"]
            )
        shared.append(replace(entry, keys=keys, shared_target=spellings.get(tree)))
    return shared


def read_null_value(written: Any, variables: Mapping[str, Any]) -> Any:
    """Read a `null_value` as a number, an array, or a map of those by target."""

    def read(each: Any) -> Any:
        try:
            value = read_truth(each, variables, "null_value")
        except Invalid as error:
            raise Invalid(str(error), ("null_value",)) from None
        if is_drawn(value):
            raise Invalid("null_value cannot depend on a param that is drawn", ("null_value",))
        return value

    if isinstance(written, Mapping):
        return {str(name): read(each) for name, each in written.items()}
    return None if written is None else read(written)


def read_recipe(entry: Entry, model: Model, scope: Scope, context: Context) -> Recipe:
    """Return an entry's recipe. Its options may be formulas in `n` and the params."""
    what, method = _method(entry.keys, entry.options, model, scope, context)

    def read_inner(written: Any) -> Recipe:
        """Read an estimator that is an option of this one, as the bootstrap's `of` is."""
        given = written if isinstance(written, Mapping) else {"use": written}
        if "formula" in given or is_function(given.get("use")):
            given = {**{key: entry.keys[key] for key in ("target", "truth", "name")}, **given}
        elif entry.keys["target"]:
            given = {"target": entry.keys["target"], **given}
        found = _expand_grid(given, model, scope, ())
        if len(found) > 1:
            raise Invalid("an estimator inside another cannot have a grid; write an entry for each")
        return read_recipe(found[0], model, scope, context)

    declared = {**ENTRY, **method.options}  # so that a misspelt key gets the nearest of either
    options = read_all(declared, entry.options, replace(scope, estimator=read_inner), "option")
    options = {name: options[name] for name in method.options}
    if not isinstance(method, MethodOfParams):
        return Recipe(what, method, options)
    null_value = read_null_value(entry.keys["null_value"], {**context.truths, **scope.variables})
    request = InferenceRequest(
        tuple(map(_without_index_spaces, entry.keys["target"] or ())),
        context.definitions,
        null_value,
    )
    return Recipe(what, method, options, request, tuple(request.identity_in(model, options)))


def _without_index_spaces(target: str) -> str:
    """Return a target's name without spaces in its index, so that `cov[0, 1]` is `cov[0,1]`."""
    return target if as_formula(target) else re.sub(r", +(?=\d)", ",", target)


def expand_targets(names: Iterable[str], known: Mapping[str, Any] | tuple[str, ...]) -> list[str]:
    """Replace each name such as `probs` by `probs[0]`, `probs[1]`, ... where those are known."""
    expanded = []
    for name in map(_without_index_spaces, names):
        entries = [] if name in known else [each for each in known if each.startswith(f"{name}[")]
        expanded += entries or [name]
    return list(dict.fromkeys(expanded))


def _expand_grid(written: Any, model: Model, scope: Scope, place: Place) -> list[Entry]:
    """Return an entry for each combination of the options in one item of `estimators`."""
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
    what, method = _method(keys, options, model, scope, Context())
    name = keys["name"] or ("formula" if keys["formula"] else getattr(what, "name", what))
    choices = grids.combinations(options, method.options, scope)
    return [Entry(name, keys, choice, place) for choice in choices]


def _method(
    keys: Mapping[str, Any],
    options: Mapping[str, Any],
    model: Model,
    scope: Scope,
    context: Context,
) -> tuple[Any, Method]:
    """Return what identifies an entry's method, as `Recipe.what` holds it, and the method."""
    truths = context.truths
    targets = tuple(expand_targets(keys["target"] or (), truths))
    if not targets and keys["truth"] is not None:
        named = isinstance(keys["truth"], Mapping)
        targets = tuple(keys["truth"]) if named else (keys["name"] or "estimate",)
    if is_function(keys["use"]):
        function = scope.code.function(keys["use"])
        stated = tuple(name for name in truths if name.partition("[")[0] not in model.params)
        targets = targets or (stated if model.execution.user_code and len(stated) == 1 else ())
        return function, method_of_function(scope.code, function, options, targets, keys["timeout"])
    if formula := keys["formula"]:
        return _formula_method(formula, targets, options, model, scope, context)
    methods = methods_of(model)
    if (name := str(keys["use"]).strip().lower()) not in methods:
        problem = unknown(f"{model.name} estimator", keys["use"], methods)
        if name in FOR_SINGLE_NUMBERS and model.columns:
            function, column = name if name in FUNCTIONS else "mean", model.columns[-1].name
            problem = (
                f"{name} needs single numbers, and these data are a table; name the column in a "
                f"formula, as in {{name: {function}, formula: {function}({column})}}"
            )
        raise Invalid(problem, ("use",))
    return name, methods[name]


def _formula_method(
    formula: Formula,
    targets: tuple[str, ...],
    options: Mapping[str, Any],
    model: Model,
    scope: Scope,
    context: Context,
) -> tuple[Any, Method]:
    """Return the identity and the method of an entry that is a formula.

    An option that the formulas name is a constant. A name stands for an earlier entry only if it is
    not a constant, a param or a column of the data.
    """
    uncertainty = [name for name in UNCERTAINTY if name in options and name not in formula.names]
    texts = [formula.text]
    for name in uncertainty:
        texts += map(str, options[name] if isinstance(options[name], list) else [options[name]])
    words = {word for text in texts for word in re.findall(r"\w+", text)} | formula.names
    constants = {n: Param("a constant") for n in options if n in words and n not in uncertainty}
    entries = context.earlier.keys() - {*constants, *scope.variables, *data_names(model.columns)}
    used = {each.entry for text in texts for each in extract_references(text, entries)[1].values()}
    earlier = {name: context.earlier[name] for name in sorted(used)}
    what: tuple[Any, ...] = (formula, targets or (STATISTIC,))
    what += tuple((name, recipe.identity, columns) for name, (recipe, columns) in earlier.items())
    declared = constants | {name: p for name, p in UNCERTAINTY.items() if name not in formula.names}
    bind = partial(_bind_formula, formula, targets, tuple(constants), earlier)
    return what, Method(formula.text, bind, declared)


def _bind_formula(
    formula: Formula,
    targets: tuple[str, ...],
    constants: tuple[str, ...],
    earlier: Mapping[str, EarlierRecipe],
    cell: Cell,
    **options: Any,
) -> Estimator:
    """Return a formula's estimator in one cell, and bind the entries that it refers to."""
    given = {
        name: options[name] for name in UNCERTAINTY if name not in constants and options.get(name)
    }
    formulas, references = {}, dict[str, Reference]()
    for name, each in {"value": formula, **given}.items():
        formulas[name], found = extract_references(each.text, set(earlier))
        references |= found
    sources = {
        name: EarlierEntry(recipe(cell), columns, digest(recipe.identity))
        for name, (recipe, columns) in earlier.items()
    }
    values = {name: options[name] for name in constants}
    return from_formula(
        formulas, references, sources, targets or (STATISTIC,), not targets, cell, values
    )


def _full_name(entry: Entry, entries: list[Entry]) -> str:
    """Return an entry's name, extended by the options in which it differs from its namesakes.

    For example, a grid of `cut: [0.1, 0.2]` gives `trimmed_mean_0.1` and `trimmed_mean_0.2`.
    """

    def written(each: Entry) -> dict[str, Any]:
        return {**each.options, **({"target": each.keys["target"]} if each.keys["target"] else {})}

    namesakes = [each for each in entries if each.name == entry.name and each is not entry]
    if entry.keys["name"]:
        namesakes = [each for each in namesakes if each.place == entry.place]
    others = [written(each) for each in namesakes]
    parts = [entry.name]
    for key, value in written(entry).items():
        if any(as_text(other.get(key)) != as_text(value) for other in others):
            suffix = {"true": key, "false": f"no_{key}"}.get(as_text(value), as_text(value))
            suffix = re.sub(r"(?<!\w)-(?=[\d.])", "minus", re.sub(r"\b(use|name): ", "", suffix))
            parts.append(re.sub(r"(?:[^\w.]|\.(?!\d))+", "_", suffix).strip("_"))
    return "_".join(parts)
