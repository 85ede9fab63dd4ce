"""The index describes a run: it has all that analysis and report need besides the estimates."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from simstudy.errors import InputError
from simstudy.store.likelihoods import Likelihoods

FORMAT = 2
"""Format 1 lacks some of the fields below, and opens with their defaults."""

KEPT = ("lower", "upper", "p_value")
"""These fields are kept beside an estimate that is not finite."""
NOT_FINITE = "the estimate is not a finite number"


def gives(fields: Iterable[str]) -> list[str]:
    """Return what estimates with these fields carry, as `Series.gives` lists it."""
    present = set(fields)
    interval = {"interval"} if present & {"interval", "lower", "upper", "se"} else set()
    return sorted(present & {"se", "p_value"} | interval)


@dataclass
class Series:
    """A series describes one estimator's estimates of one target in one cell. NaN means unknown."""

    estimator: str
    target: str
    source: str
    """This is the fingerprint of the fit that made the estimates."""
    column: str
    """This is the fit's own name for the estimates, which `target:` does not change."""
    truth: float = math.nan
    truth_source: str | None = None
    """If the truth differs by replication, this source has it under the target's name."""
    gives: list[str] = field(default_factory=list)
    """This lists which of "se", "interval" and "p_value" the estimates carry."""
    reference: str | None = None
    """This names the estimator that relative measures and contrasts compare with."""
    epsilon: float = math.nan
    null_value: float = 0.0
    bound: float = math.nan
    """This is the Cramér–Rao bound."""
    exact: dict[str, float] = field(default_factory=dict)
    asymptotic: dict[str, float] = field(default_factory=dict)
    """This holds asymptotic values by measure, as stated; the analysis derives the rest."""
    remark: str = ""
    """A remark is shown with the estimates, and changes no verdict."""
    unreliable_reason: str = ""
    """This says why the estimates cannot be trusted. They then decide no claim."""


@dataclass
class CellRecord:
    """This record describes a cell, which is one scenario at one sample size.

    `n` is None for outside estimates that state no size.
    """

    key: str
    scenario: str
    n: int | None
    replications: int
    series: list[Series]
    model: str = ""
    model_about: str = field(default="", kw_only=True)
    """This describes the model in words, and tells apart the models that a config writes out."""
    params: dict[str, Any] = field(default_factory=dict)
    """These are the params that are numbers, text, or lists of numbers."""
    varying: dict[str, Any] = field(default_factory=dict)
    """This holds the params that differ between cells, by their column in the summary."""
    score_source: str | None = None
    """This is the source of the control variates, whose columns are "0", "1", ..."""
    score_count: int = 0
    capped: bool = False
    """This is True if the most replications allowed did not give the precision asked for."""
    likelihoods: list[Likelihoods] = field(default_factory=list)
    """This holds what the config's `likelihood` figures show of this cell."""

    @property
    def variables(self) -> dict[str, Any]:
        """Return the cell's params and n by name, as claims and measures may use them."""
        given = {**self.varying, **self.params, "n": self.n}
        given = {name: value for name, value in given.items() if value is not None}
        return {k: float(v) if v in ("inf", "-inf") else v for k, v in given.items()}


@dataclass
class Index:
    """An index has a study's cells, and the options that its analysis and report follow."""

    title: str
    cells: list[CellRecord]
    level: float = 0.95
    seed: int | None = None
    estimators: dict[str, dict[str, Any]] = field(default_factory=dict)
    """This holds each estimator's "label" for figures and its "about", in the config's order.

    One from a config also has its "options", and what decides the line that it joins when an option
    is on the x axis: its "method", and the "stem" of its name and "template" of its label.
    """
    claims: list[dict[str, Any]] = field(default_factory=list)
    """Each claim has "claim", "when", "within", "given" and "expect", as text or None."""
    measures: dict[str, str] = field(default_factory=dict)
    """This holds the formula of each of the user's own measures."""
    contrasts: list[str] = field(default_factory=list)
    """For these measures, each estimator's difference from its reference is wanted."""
    failures: str = "own"
    """With "common", measures use the replications in which all estimators succeeded."""
    figures: dict[str, Any] = field(default_factory=dict)
    tables: list[Any] = field(default_factory=lambda: ["default"])
    labels: dict[str, str] = field(default_factory=dict)
    """The labels are what the outputs call params, targets, options, measures and n."""
    author: str = ""
    notes: str = ""
    precision: dict[str, float] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    """This is the config with its defaults filled in."""
    config_text: str = ""
    config_folder: str = ""
    """The config's paths start from this folder, which is relative to the results folder."""
    versions: dict[str, str] = field(default_factory=dict)

    def called_in_claims(self) -> list[str]:
        """Return the names that the claims call, such as "bias" in `bias(mle) == 0`, in order."""
        return [word for each in self.claims for word in re.findall(r"(\w+)\s*\(", each["claim"])]

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **vars(self)}, default=vars).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "Index":
        """Read an index of any format up to this one. Raises `InputError` for a later format."""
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
