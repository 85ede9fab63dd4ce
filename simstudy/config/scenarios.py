"""This module makes a study's cells from `model`, `params`, `sample_sizes` and `scenarios`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simstudy import models
from simstudy.caching import cached_property
from simstudy.config import grids
from simstudy.config.document import Document
from simstudy.config.drawn_params import ParamDraws, Rules, read_rules, stand_ins
from simstudy.config.drawn_truths import truths_when_drawn
from simstudy.config.keys import CONFIG, OVERRIDABLE, SAMPLE_SIZE, SCENARIO
from simstudy.config.own_params import OWN, named_outside_params, names_in, needed_by, own_names
from simstudy.core.model import Cell, DataKind, Model, Params, flatten_params
from simstudy.core.params import Drawn, Number, Param, Scope, drawn_entries, is_drawn, read_all
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, Place, as_text, limits, shown
from simstudy.formula import Formula
from simstudy.user.code import is_function
from simstudy.user.model import model_of_function

TRIAL_ROWS = 2**15  # an argument that is out of range more rarely than this stops the run instead
# Drawn params must be valid at these quantiles. A rarer draw that is not stops the run.
EXTREME_QUANTILES = (1e-9, 1 - 1e-9)
SAME_VALUE = 1e-9  # the relative difference within which a param equals a truth
LEAST_RELATIVE_SD = 1e-13  # a smaller share of the mean is lost in rounding
LEAST_SD, LARGEST_SD = 1e-150, 1e150  # beyond these, a variance underflows or overflows
LONGEST_LABEL = 40  # characters of a param's value that a scenario's name may hold
STAND_IN_SIZE = 100  # where no sample size is valid, the rest of a config is checked at this one


@dataclass(frozen=True)
class Setting:
    """A setting is a cell with what the config says about it."""

    scenario: str
    cell: Cell
    given: Params
    """The params before the model's `prepare`. One that is drawn is given as its rule's text."""
    written: Mapping[str, Any]
    """The params as the config writes them, with one value from each grid."""
    truths: Mapping[str, float]
    """The truth of each target: the stated one, else the model's. One that varies is a `Drawn`."""
    stated: Mapping[str, float]
    """The values of the truths that the config states."""
    definitions: Mapping[str, Any] = field(default_factory=dict)
    """The stated truths, as they were written."""

    @property
    def variables(self) -> dict[str, Any]:
        """Return what a formula in the config may name."""
        cell = self.cell
        drawn = cell.drawn.rules if isinstance(cell.drawn, ParamDraws) else ()
        entries = {name: drawn_entries(name, np.shape(cell.variables[name])) for name in drawn}
        return {**self.given, **entries, "n": cell.n}


@dataclass
class ScenarioReader:
    """This reader turns a config's scenarios into `settings`, as soon as it is made.

    Problems go to the `document`. `models` lists every model that was read, even one whose params
    were refused.
    """

    document: Document
    config: Mapping[str, Any]
    scope: Scope
    has_truth: bool = True

    def __post_init__(self) -> None:
        self.settings: list[Setting] = []
        self.models: list[Model] = []
        self.cell_count = 0
        self.places: dict[int, Place] = {}  # where each model is written, by its `id`
        names = set()
        for position, written in enumerate(self.config.get("scenarios") or ()):
            with self.document.at("scenarios", position):
                own = read_all(SCENARIO, written, Scope())
                if own["name"] in names:
                    raise Invalid(f"two scenarios are named {shown(own['name'])}", ("name",))
                names.add(own["name"])
                self.read(own, ("scenarios", position))
        if not self.config.get("scenarios"):
            self.read({}, ())
        if not self.settings and not self.document.problems:
            self.document.report(("skip",), "skip leaves out every cell")

    def read(self, own: Mapping[str, Any], place: Place) -> None:
        """Read one entry of `scenarios`, or the top level when there are none."""
        places = {key: (*place, key) if own.get(key) is not None else (key,) for key in OVERRIDABLE}
        written = {
            key: self.config.get(key) if own.get(key) is None else own[key] for key in OVERRIDABLE
        }
        sizes = self.sizes(written["sample_sizes"], places["sample_sizes"], place)
        if written["model"] is None:
            self.document.report(place, "the key 'model' is missing; `simstudy list` shows them")
            return
        inherited, overrides = self.config.get("params") or {}, own.get("params") or {}
        scope = replace(self.scope, variables={"n": sizes[0]})
        with self.document.at(*places["model"]):
            if own.get("model") is not None and own["model"] != self.config.get("model"):
                inherited = self.inherited(own["model"], overrides, scope)
            params = {**inherited, **overrides}
            model = _model(written["model"], params, scope)
            self.models.append(model)
            self.places[id(model)] = places["model"]
            if "params" in self.config:  # else it was refused
                self.add_grid(model, params, sizes, own, place)

    @cached_property
    def named_elsewhere(self) -> set[str]:
        """Return the names that formulas outside `params` use."""
        return named_outside_params(self.config)

    def inherited(self, written: Any, overrides: Params, scope: Scope) -> dict[str, Any]:
        """Return the params at the top level that a scenario with a model of its own takes.

        They are those that its model has, those that their formulas need, and the user's own.
        """
        top = self.config.get("params") or {}
        params = {**top, **overrides}
        declared = _model(written, params, scope).params
        own = (self.named_elsewhere & top.keys()) - declared.keys()
        for each in (self.config, *self.config["scenarios"]) if own else ():
            if isinstance(each, Mapping) and each.get("model") is not None:
                with suppress(Invalid):  # it is reported with that scenario
                    own -= _model(each["model"], top, scope).params.keys()
        kept = needed_by({*declared, *overrides, *own}, params)
        return {name: value for name, value in top.items() if name in kept}

    def try_draws(self) -> None:
        """Draw some tables in each cell, to report a distribution's argument that leaves its range.

        An argument that depends on other columns may be out of range in some rows only.
        """
        if not self.has_truth:
            return
        for cell in (each.cell for each in self.settings):
            if cell.model.data_kind is DataKind.TABLE and not self.document.problems:
                with self.document.at(*self.places[id(cell.model)]):
                    cell.draw(Stream("trial"), math.ceil(TRIAL_ROWS / cell.n))

    def sizes(self, written: Any, home: Place, place: Place) -> list[int]:
        """Return the valid sample sizes, or one stand-in so that the rest can still be checked."""
        sizes = set()
        if written is None:
            self.document.report(place, "the key 'sample_sizes' is missing; try [10, 100, 1000]")
            return [STAND_IN_SIZE]
        with self.document.at(*home):
            for size, within in grids.alternatives(written, SAMPLE_SIZE, 0, Scope()):
                with self.document.at(*home, *within):
                    sizes.add(SAMPLE_SIZE.read(size, "a sample size", Scope(), {}))
        return sorted(sizes) or [STAND_IN_SIZE]

    def add_grid(
        self, model: Model, params: Params, sizes: list[int], own: Mapping[str, Any], place: Place
    ) -> None:
        """Add a setting for each combination of one scenario's params and sample sizes.

        `own` has the scenario's own keys, and `place` leads to them.
        """

        def report(error: Invalid, choice: Mapping[str, grids.GridValue]) -> None:
            overridden = not error.place or error.place[0] in (own.get("params") or {})
            home = place if overridden or error.place[0] not in params else ()
            self.document.report(
                (*home, "params", *grids.place_in_grid(error.place, choice)), str(error)
            )

        # A param at the top level may be there for the formulas of another scenario alone.
        elsewhere = self.named_elsewhere | names_in(
            [each.get("params") for each in self.config["scenarios"] if isinstance(each, Mapping)]
            if own
            else []
        )
        declared = {**model.params, **dict.fromkeys(own_names(model, params, elsewhere), OWN)}
        try:
            choices = grids.combinations(params, declared, Scope({"n": sizes[0]}))
            self.cell_count += len(choices) * len(sizes)
            if self.cell_count > limits.CELLS:
                raise Invalid(
                    f"this makes {self.cell_count:,} cells; the limit is {limits.CELLS:,}"
                )
        except Invalid as error:
            report(error, {})
            return
        axes = [name for name in params if any(c[name] is not choices[0][name] for c in choices)]
        truths = [(place, own.get("truth")), ((), self.config.get("truth"))]
        definitions = {**(self.config.get("truth") or {}), **(own.get("truth") or {})}
        for choice in choices:
            values = {name: each.value for name, each in choice.items()}
            parts = [own["name"]] if own else []
            parts += [f"{name}={_label(choice[name])}" for name in axes]
            for n in sizes:
                errors: list[Invalid] = []
                if found := self.read_cell(model, declared, values, n, errors):
                    cell, given = found
                    bare = Setting(", ".join(parts) or model.name, cell, given, values, {}, {})
                    stated = self.stated_truths(bare.variables, truths)
                    known = _truths(cell, bare.variables) | stated
                    self.settings.append(
                        replace(bare, truths=known, stated=stated, definitions=definitions)
                    )
                for each in errors:
                    report(each, choice)

    def read_cell(
        self,
        model: Model,
        declared: Mapping[str, Param],
        values: Params,
        n: int,
        errors: list[Invalid],
    ) -> tuple[Cell, Params] | None:
        """Return the cell and its `given` params, or None if it is skipped or has problems.

        The problems are added to `errors`.
        """
        scope = replace(self.scope, variables={"n": n})
        try:
            rules = read_rules(values, declared)
            typical = read_params(
                model, declared, stand_ins(values, rules, model, 0.5), scope, errors
            )
            given = {**typical, **{name: rule.text for name, rule in rules.items()}}
            if self.is_skipped(given, n, all_valid=not errors):
                errors.clear()
            elif not errors:
                own = {name: typical[name] for name in declared if name not in model.params}
                level = self.config.get("level", CONFIG["level"].default)
                cell = Cell(model, _prepared(model, typical, n), n, level, self.has_truth, own)
                _check_resolution(cell)
                _check_own_names(cell)
                if rules:
                    fixed = {name: value for name, value in typical.items() if name not in rules}
                    extremes = _extremes(cell, declared, values, rules, scope)
                    drawn = ParamDraws(model, n, rules, fixed | {"n": n}, cell.params, extremes)
                    cell = replace(cell, has_truth=False, drawn=drawn)
                return cell, given
        except Invalid as error:
            errors.append(error)
        return None

    def is_skipped(self, given: Params, n: int, all_valid: bool) -> bool:
        """Return whether a cell meets the `skip` condition.

        A cell with invalid params can be skipped too, if the condition names only valid ones.
        """
        if not (skip := self.config.get("skip")) or not (all_valid or skip.names <= {*given, "n"}):
            return False
        with self.document.at("skip"):
            met = skip({**given, "n": n})
            if met.ndim or met not in (0, 1):
                raise Invalid(f"skip is {shown(skip.text)}; it must be a condition, such as n < 5")
            return bool(met)
        return False

    def stated_truths(self, variables: Params, layers: list[tuple[Place, Any]]) -> dict[str, float]:
        """Return the values of the stated truths. Of the `layers` of them, the first wins."""
        truths: dict[str, float] = {}
        for place, written in reversed(layers):
            for target, formula in (written or {}).items():
                with self.document.at(*place, "truth", target):
                    truths |= flatten_params({target: read_truth(formula, variables)})
        return truths


def _model(written: Any, params: Params, scope: Scope) -> Model:
    if is_function(written) or (isinstance(written, Mapping) and "use" in written):
        return model_of_function(scope.code, written, params)
    return models.resolve(written, params, scope)


def _prepared(model: Model, given: Params, n: int) -> Params:
    """Return the model's own params, in the form that its sampler takes."""
    params = {name: given[name] for name in model.params}
    return model.prepare(params, n) if model.prepare else params


def _extremes(
    cell: Cell, declared: Mapping[str, Param], values: Params, rules: Rules, scope: Scope
) -> tuple[Params, ...]:
    """Return the model's params when the draws fall far out.

    Raises `Invalid` if they are not valid.
    """
    if cell.model.execution.user_code:
        return ()
    found = []
    for probability in EXTREME_QUANTILES:
        errors: list[Invalid] = []
        written = stand_ins(values, rules, cell.model, probability)
        given = read_params(cell.model, declared, written, scope, errors)
        try:
            if errors:
                raise errors[0]
            found.append(_prepared(cell.model, given, cell.n))
        except Invalid as error:
            raise Invalid(f"in some draws {error}", error.place) from None
    return tuple(found)


def _truths(cell: Cell, variables: Params) -> dict[str, float]:
    """Return the model's truths, and the user's own params, which are targets too."""
    own = flatten_params({name: variables[name] for name in cell.own_params})
    of_model = truths_when_drawn(cell, variables) if cell.drawn else cell.truths
    return own | of_model | {name: Drawn(f"`{name}`") for name in cell.drawn_truths}


def read_params(
    model: Model, declared: Mapping[str, Param], values: Params, scope: Scope, errors: list[Invalid]
) -> Params:
    """Return the params that could be read, and leave the problems of the others in `errors`.

    Params may be formulas in each other, so they are read again until a pass reads no new one.
    """
    known: dict[str, Any] = {}
    name_hints = {"n": "the sample size goes in sample_sizes", **model.name_hints}
    while True:
        errors.clear()
        inner = replace(scope, variables={**known, **scope.variables})
        read = read_all(declared, values, inner, "param", errors.append, name_hints)
        if not errors or len(read) <= len(known):
            return read
        known = read


def read_truth(written: Any, variables: Mapping[str, Any], name: str = "the truth") -> Any:
    """Read a truth as a number or an array, from a number, a formula or a list of them.

    Where it differs by replication, it is a `Drawn` or a list of them.
    """
    if any(is_drawn(variables.get(each)) for each in names_in(written)):
        if isinstance(written, list):
            return [read_truth(each, variables) for each in written]
        return drawn_entries(str(written), Formula(str(written))(variables).shape)
    value = Formula(written)(variables).tolist() if isinstance(written, str) else written
    ndim = np.array(value, object).ndim
    return Param("a truth", Number(), ndim=ndim).read(value, name, Scope(variables), {})


def _check_own_names(cell: Cell) -> None:
    """Refuse a param of the user's own that has a target's name and another value."""
    truths = cell.truths if cell.own_params else {}
    for name, value in flatten_params(cell.own_params).items():
        if name in truths and not np.isclose(value, truths[name], SAME_VALUE, 0):
            raise Invalid(
                f"{name} is {shown(value)} here, but it is also a target of {cell.model.name}, "
                f"whose truth is {truths[name]:g}; give your param another name",
                (name.partition("[")[0],),
            )


def _check_resolution(cell: Cell) -> None:
    """Refuse data whose spread is lost in rounding, which would give clean-looking nonsense."""
    if not (population := cell.population):
        return
    if 0 < population.sd < abs(population.mean) * LEAST_RELATIVE_SD:
        raise Invalid(
            f"the data's sd ({population.sd:g}) is lost in rounding beside their mean "
            f"({population.mean:g}); move the mean towards 0"
        )
    if 0 < population.sd < np.inf and not LEAST_SD < population.sd < LARGEST_SD:
        raise Invalid(
            f"the data's sd is {population.sd:g}; its square cannot be represented, so rescale "
            "it to between 1e-150 and 1e150"
        )


def _label(chosen: grids.GridValue) -> str:
    """Return a grid value as a scenario's name shows it: a long one by its place in the list."""
    text, place = as_text(chosen.value), chosen.place
    return text if len(text) <= LONGEST_LABEL or not place else f"#{int(place[0]) + 1}"
