"""From `model`, `params`, `sample_sizes` and `scenarios` to cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy import limits, models
from simstudy.errors import Invalid, Place, as_text, shown
from simstudy.formula import Formula
from simstudy.model import Cell, Model, Params, spelled
from simstudy.params import Number, Param, Scope, read_all
from simstudy.study import grids
from simstudy.study.document import Document
from simstudy.study.keys import OVERRIDABLE, SAMPLE_SIZE, SCENARIO
from simstudy.user.code import is_function


@dataclass(frozen=True)
class Setting:
    """A cell with what the config says about it. `given` has its params before `prepare`.

    `truths` are the model's, NaN where they differ by replication, under those that are `stated`.
    """

    scenario: str
    cell: Cell
    given: Params
    written: Mapping[str, Any]
    truths: Mapping[str, float]
    stated: Mapping[str, float]

    @property
    def variables(self) -> dict[str, Any]:
        return {**self.given, "n": self.cell.n}


@dataclass
class Scenarios:
    """Reads them all. `models` lists even those whose params were refused."""

    document: Document
    config: Mapping[str, Any]
    scope: Scope
    has_truth: bool = True

    def __post_init__(self) -> None:
        self.settings: list[Setting] = []
        self.models: list[Model] = []
        self.count = 0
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
        """One entry of `scenarios`, or the top level when there are none."""
        homes = {key: (*place, key) if own.get(key) is not None else (key,) for key in OVERRIDABLE}
        written = {
            key: self.config.get(key) if own.get(key) is None else own[key] for key in OVERRIDABLE
        }
        sizes = self.sizes(written["sample_sizes"], homes["sample_sizes"], place)
        if written["model"] is None:
            self.document.report(place, "the key 'model' is missing; `simstudy list` shows them")
            return
        inherited, overrides = self.config.get("params") or {}, own.get("params") or {}
        scope = replace(self.scope, variables={"n": sizes[0]})
        with self.document.at(*homes["model"]):
            if own.get("model") is not None and own["model"] != self.config.get("model"):
                # Params at the top level are for whichever models have them.
                known = _model(own["model"], {**inherited, **overrides}, scope).params
                inherited = {name: value for name, value in inherited.items() if name in known}
            params = {**inherited, **overrides}
            model = _model(written["model"], params, scope)
            self.models.append(model)
            if "params" in self.config:  # else it was refused
                self.grid(model, params, sizes, own, place)

    def sizes(self, written: Any, home: Place, place: Place) -> list[int]:
        """Those that are valid, or one stand-in, so that the rest can still be checked."""
        sizes = set()
        if written is None:
            self.document.report(place, "the key 'sample_sizes' is missing; try [10, 100, 1000]")
            return [100]
        with self.document.at(*home):
            for size, within in grids.alternatives(written, SAMPLE_SIZE, 0, Scope()):
                with self.document.at(*home, *within):
                    sizes.add(SAMPLE_SIZE.read(size, "a sample size", Scope(), {}))
        return sorted(sizes) or [100]

    def grid(
        self, model: Model, params: Params, sizes: list[int], own: Mapping[str, Any], place: Place
    ) -> None:
        def report(error: Invalid, choice: Mapping[str, grids.Written]) -> None:
            overridden = not error.place or error.place[0] in (own.get("params") or {})
            home = place if overridden or error.place[0] not in params else ()
            self.document.report((*home, "params", *grids.placed(error.place, choice)), str(error))

        try:
            choices = grids.combinations(params, model.params, Scope({"n": sizes[0]}))
            self.count += len(choices) * len(sizes)
            if self.count > limits.CELLS:
                raise Invalid(f"this makes {self.count:,} cells; the limit is {limits.CELLS:,}")
        except Invalid as error:
            return report(error, {})
        axes = [name for name in params if any(c[name] is not choices[0][name] for c in choices)]
        truths = [(place, own.get("truth")), ((), self.config.get("truth"))]
        for choice in choices:
            values = {name: value for name, (value, _) in choice.items()}
            parts = [own["name"]] if own else []
            parts += [f"{name}={_label(values[name], choice[name][1])}" for name in axes]
            for n in sizes:
                errors: list[Invalid] = []
                for cell, given in self.cell(model, values, n, errors):
                    stated = self.stated_truths({**given, "n": n}, truths)
                    known = cell.truths | dict.fromkeys(cell.drawn_truths, np.nan) | stated
                    name = ", ".join(parts) or model.name
                    self.settings.append(Setting(name, cell, given, values, known, stated))
                for each in errors:
                    report(each, choice)
        return None

    def cell(
        self, model: Model, values: Params, n: int, errors: list[Invalid]
    ) -> Iterator[tuple[Cell, Params]]:
        """The cell, unless it is skipped or has `errors`."""
        given = read_params(model, values, replace(self.scope, variables={"n": n}), errors)
        if self.skipped(given, n, checked=not errors):
            errors.clear()
        elif not errors:
            try:
                params = model.prepare(given, n) if model.prepare else given
                cell = Cell(model, params, n, self.config.get("level", 0.95), self.has_truth)
                _check_resolution(cell)
                yield cell, given
            except Invalid as error:
                errors.append(error)

    def skipped(self, given: Params, n: int, checked: bool) -> bool:
        if not (skip := self.config.get("skip")) or not (checked or skip.names <= {*given, "n"}):
            return False
        with self.document.at("skip"):
            met = skip({**given, "n": n})
            if met.ndim or met not in (0, 1):
                raise Invalid(f"skip is {shown(skip.text)}; it must be a condition, such as n < 5")
            return bool(met)
        return False

    def stated_truths(self, variables: Params, layers: list[tuple[Place, Any]]) -> dict[str, float]:
        truths: dict[str, float] = {}
        for place, written in reversed(layers):
            for target, formula in (written or {}).items():
                with self.document.at(*place, "truth", target):
                    truths |= spelled({target: read_truth(formula, variables)})
        return truths


def _model(written: Any, params: Params, scope: Scope) -> Model:
    if is_function(written) or (isinstance(written, Mapping) and "use" in written):
        from simstudy.user.model import model

        return model(scope.code, written, params)
    return models.resolve(written, params, scope)


def read_params(model: Model, values: Params, scope: Scope, errors: list[Invalid]) -> Params:
    """Params may be formulas in each other, so reading is repeated while it gets further."""
    known: dict[str, Any] = {}
    while True:
        errors.clear()
        inner = replace(scope, variables={**known, **scope.variables})
        read = read_all(model.params, values, inner, "param", errors.append, model.mistaken)
        if not errors or len(read) <= len(known):
            return read
        known = read


def read_truth(written: Any, variables: Mapping[str, Any]) -> Any:
    """A number or an array, from a number, a formula or a list of them."""
    value = Formula(written)(variables).tolist() if isinstance(written, str) else written
    ndim = np.array(value, object).ndim
    return Param("a truth", Number(), ndim=ndim).read(value, "the truth", Scope(variables), {})


def _check_resolution(cell: Cell) -> None:
    """Data whose spread is lost in rounding would give clean-looking nonsense."""
    if (population := cell.population) and 0 < population.sd < abs(population.mean) * 1e-13:
        raise Invalid(
            f"the data's sd ({population.sd:g}) is lost in rounding beside their mean "
            f"({population.mean:g}); move the mean towards 0"
        )
    if population and 0 < population.sd < np.inf and not 1e-150 < population.sd < 1e150:
        raise Invalid(
            f"the data's sd is {population.sd:g}; its square cannot be represented, so rescale "
            "it to between 1e-150 and 1e150"
        )


def _label(value: Any, place: Place) -> str:
    """A grid value as a scenario's name shows it; a long one by its place in the list."""
    text = as_text(value)
    return text if len(text) <= 40 or not place else f"#{int(place[0]) + 1}"
