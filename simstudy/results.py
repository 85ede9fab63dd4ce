"""What a study found, as DataFrames."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from simstudy.analysis.cells import CellSamples
from simstudy.analysis.findings import Findings
from simstudy.analysis.sample import limits
from simstudy.analysis.series_data import SeriesData
from simstudy.errors import InputError, unknown
from simstudy.report import outputs
from simstudy.report.terminal import overview

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Results:
    findings: Findings
    folder: Path | None = None
    """Where the files are, if any were written."""
    remarks: list[str] = field(default_factory=list)
    """What happened along the way: work that was reused, a figure that could not be drawn."""

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each cell, estimator, target and measure, as in summary.csv."""
        return self.findings.summary

    @property
    def contrasts(self) -> pd.DataFrame:
        """Each estimator minus its reference, for the config's `contrasts`, as in contrasts.csv."""
        return self.findings.contrasts

    @property
    def claims(self) -> pd.DataFrame:
        """A row for each claim, with its verdict, as in claims.csv."""
        return self.findings.claims

    @property
    def claim_cells(self) -> pd.DataFrame:
        """The evidence on each claim in each cell, as in claim_cells.csv."""
        return self.findings.claim_cells

    @property
    def failures(self) -> pd.DataFrame:
        """Failures and warnings, counted by message, as in failures.csv."""
        return self.findings.failures.drop(columns="cell")

    def estimates(
        self,
        estimator: str | None = None,
        target: str | None = None,
        n: int | None = None,
        scenario: str | None = None,
    ) -> pd.DataFrame:
        """A row for each replication of each series that matches; failures have a `reason`."""
        index, frames = self.findings.index, []
        wanted = {"estimator": estimator, "target": target, "n": n, "scenario": scenario}
        for name, value in wanted.items():
            if value is not None and value not in (known := self.summary[name].unique()):
                raise InputError(unknown(name, value, map(str, known)))
        for cell in index.cells:
            if n in (None, cell.n) and scenario in (None, cell.scenario):
                samples = CellSamples(self.findings.store, cell, index.level)
                frames += [
                    _frame(cell.scenario, cell.n, samples[each.estimator, each.target])
                    for each in cell.series
                    if estimator in (None, each.estimator) and target in (None, each.target)
                ]
        if not frames:
            raise InputError("no series matches all of that")
        return pd.concat(frames, ignore_index=True)

    def figures(self, kinds: str | Iterable[str] | None = None) -> dict[str, "Figure"]:
        """matplotlib figures by kind, to go on editing; by default those of the config."""
        return outputs.figures(self.findings, kinds)

    def __repr__(self) -> str:
        return overview(self.findings)


def _frame(scenario: str, n: int | None, data: SeriesData) -> pd.DataFrame:
    series, stored = data.series, data.stored
    lower, upper = limits(
        stored.value, stored.se, stored.lower, stored.upper, stored.df, data.level
    )
    return pd.DataFrame(
        {
            "scenario": scenario,
            "n": n,
            "estimator": series.estimator,
            "target": series.target,
            "replication": np.arange(data.total),
            "truth": series.truth if data.truths is None else data.truths,
            "value": stored.value,
            "se": np.nan if stored.se is None else stored.se,
            "lower": lower,
            "upper": upper,
            "p_value": np.nan if stored.p_value is None else stored.p_value,
            "reason": data.reasons,
            "warning": stored.warning,
        }
    )
