"""What a run is about: all that the analysis and the report need besides the estimates."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from simstudy.errors import InputError
from simstudy.store.likelihoods import Likelihoods

FORMAT = 2
"""Format 1 lacks some of the fields below, and opens with their defaults."""

KEPT = ("lower", "upper", "p_value")
"""The fields that are kept beside an estimate that is not finite."""
NOT_FINITE = "the estimate is not a finite number"


def gives(fields: Iterable[str]) -> list[str]:
    """What estimates with these fields carry, as `Series.gives` lists it."""
    present = set(fields)
    interval = {"interval"} if present & {"interval", "lower", "upper", "se"} else set()
    return sorted(present & {"se", "p_value"} | interval)


@dataclass
class Series:
    """One estimator's estimates of one target in one cell. NaN marks what is not known."""

    estimator: str
    target: str
    source: str
    """The fingerprint of the fit that made the estimates."""
    column: str
    """The fit's own name for them, which `target:` does not change."""
    truth: float = math.nan
    truth_source: str | None = None
    """Where the truth differs by replication: the source that has it, under the target's name."""
    gives: list[str] = field(default_factory=list)
    """Which of "se", "interval" and "p_value" the estimates carry."""
    reference: str | None = None
    """The estimator that relative measures and contrasts compare with."""
    epsilon: float = math.nan
    null_value: float = 0.0
    bound: float = math.nan
    """The Cramér–Rao bound."""
    exact: dict[str, float] = field(default_factory=dict)
    asymptotic: dict[str, float] = field(default_factory=dict)
    """Theory by measure, as the estimator states it; the analysis derives the rest."""
    remark: str = ""
    """Something to know about these estimates. It is shown with them and changes no verdict."""
    unreliable_reason: str = ""
    """Why these estimates cannot be trusted. It is shown with them, and they decide no claim."""


@dataclass
class CellRecord:
    """One scenario at one sample size. `n` is None for outside estimates that state no size."""

    key: str
    scenario: str
    n: int | None
    replications: int
    series: list[Series]
    model: str = ""
    model_about: str = field(default="", kw_only=True)
    """What the model is, in words. Models that a config writes out share a name, but not this."""
    params: dict[str, Any] = field(default_factory=dict)
    """The params that are numbers, text, or lists of numbers."""
    varying: dict[str, Any] = field(default_factory=dict)
    """The params that differ between cells, as numbers or text, by their column in the summary."""
    score_source: str | None = None
    """The source of the control variates, whose columns are "0", "1", ..."""
    score_count: int = 0
    capped: bool = False
    """Whether it reached the most replications allowed before the precision that was asked for."""
    likelihoods: list[Likelihoods] = field(default_factory=list)
    """What the config's `likelihood` figures show of this cell."""

    @property
    def variables(self) -> dict[str, Any]:
        """Its params and n by name, as claims and measures may use them."""
        given = {**self.varying, **self.params, "n": self.n}
        given = {name: value for name, value in given.items() if value is not None}
        return {k: float(v) if v in ("inf", "-inf") else v for k, v in given.items()}


@dataclass
class Index:
    title: str
    cells: list[CellRecord]
    level: float = 0.95
    seed: int | None = None
    estimators: dict[str, dict[str, Any]] = field(default_factory=dict)
    """In the config's order: each estimator's "label" for figures, and "about" in words.

    One from a config also has its "options", and what decides the line that it joins when an option
    is on the x axis: its "method", and the "stem" of its name and "template" of its label.
    """
    claims: list[dict[str, Any]] = field(default_factory=list)
    """Each has "claim", "when", "within", "given" and "expect", as text or None."""
    measures: dict[str, str] = field(default_factory=dict)
    """The formula of each of the user's own measures."""
    contrasts: list[str] = field(default_factory=list)
    """The measures of which each estimator's difference from its reference is wanted."""
    failures: str = "own"
    """With "common", measures use the replications in which all estimators succeeded."""
    figures: dict[str, Any] = field(default_factory=dict)
    tables: list[Any] = field(default_factory=lambda: ["default"])
    labels: dict[str, str] = field(default_factory=dict)
    """What the outputs call params, targets, options, measures and n."""
    author: str = ""
    notes: str = ""
    precision: dict[str, float] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    """The config with its defaults filled in."""
    config_text: str = ""
    config_folder: str = ""
    """Where the config's paths start, relative to the results folder."""
    versions: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **vars(self)}, default=vars).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "Index":
        fields = json.loads(text)
        if (version := fields.pop("format")) not in range(1, FORMAT + 1):
            raise InputError(f"these results have format {version}; upgrade simstudy to open them")
        cells = [
            CellRecord(**cell | {"series": [Series(**series) for series in cell["series"]]})
            for cell in fields.pop("cells")
        ]
        by_name = fields.pop("models", {})  # format 1 has one description for each model's name
        for cell in cells:
            cell.model_about = by_name.get(cell.model, cell.model_about)
        return cls(cells=cells, **fields)
