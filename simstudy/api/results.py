"""This module gives a study's results as DataFrames."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simstudy.analysis.findings import Findings
from simstudy.api import saving
from simstudy.api.arguments import checked
from simstudy.api.estimate_rows import estimate_rows
from simstudy.datafiles.exports import SETTINGS
from simstudy.errors import InputError, unknown
from simstudy.report import outputs
from simstudy.report.tables.result_table import ResultTable
from simstudy.report.terminal import overview
from simstudy.store.folder import Folder
from simstudy.store.index import CellRecord, Series

if TYPE_CHECKING:
    from simstudy.report.outputs import Figure


@dataclass(frozen=True, repr=False)
class Results:
    """The results of a study, as `run`, `load`, `redraw` and `summarize` return them.

    Printing them gives the terminal's table, and a notebook shows them as HTML.

    Attributes
    ----------
    summary, contrasts, claims, claim_cells, failures : DataFrame
        The contents of the CSV files of those names.
    findings : Findings
        The analysis behind them.
    folder : Path or None
        Where the files are, if any were written.
    remarks : list of str
        What happened along the way: work that was reused, a figure that could not be drawn.

    Examples
    --------
    >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [5, 11]}
    >>> results = simstudy.run(config, replications=100)
    >>> results.summary.query("measure == 'bias'").theory.round(6).tolist()
    [0.5, 0.2]
    """

    findings: Findings
    folder: Path | None = None
    remarks: list[str] = field(default_factory=list)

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

    @checked
    def estimates(
        self,
        estimator: str | None = None,
        target: str | None = None,
        n: int | None = None,
        scenario: str | None = None,
    ) -> pd.DataFrame:
        """Return the estimates, with a row for each replication, estimator and target.

        Parameters
        ----------
        estimator, target, scenario : str, optional
            Keep only the rows that have this name.
        n : int, optional
            Keep only the rows of this sample size.

        Returns
        -------
        DataFrame
            Its columns are `scenario`, each param that varies, `n`, `estimator`, `target`,
            `replication`, `truth`, `value`, `se`, `lower`, `upper`, `p_value`, `df`, the `reason`
            of a failure, and any `warning`. A param with one of those names is `param_NAME`.

        Examples
        --------
        >>> config = {"model": "exponential", "params": {"rate": [1, 2]}, "sample_sizes": 5}
        >>> simstudy.run(config, replications=100).estimates().groupby("rate").size().tolist()
        [100, 100]
        """
        wanted = {"estimator": estimator, "target": target, "n": n, "scenario": scenario}
        for name, value in wanted.items():
            if value is not None and value not in (known := list(self.summary[name].unique())):
                raise InputError(unknown(name, value, map(str, known)))

        def matches(cell: CellRecord, series: Series) -> bool:
            own = series.estimator, series.target, cell.n, cell.scenario
            return all(a in (None, b) for a, b in zip(wanted.values(), own, strict=True))

        batches = estimate_rows(self.findings.index, self.findings.store, matches)
        if not (frames := [each.drop(columns=list(SETTINGS)) for each in batches]):
            raise InputError("no stored estimates match all of that")
        return pd.concat(frames, ignore_index=True)

    @checked
    def figures(self, kinds: Any = None, **options: Any) -> dict[str, "Figure"]:
        """Draw matplotlib figures, to show or to go on editing. Each has a `caption`.

        Parameters
        ----------
        kinds : str, dict or list, optional
            As in the config's `figures`: a kind, a map with `kind` and its own options, or a list
            of those. By default, the config's figures.
        **options
            Options of the `figures` key, such as `x`, `estimators` or `width`. They take the place
            of the config's.

        Returns
        -------
        dict
            The figures by name, which is a figure's kind unless it was given one.

        Examples
        --------
        >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [5, 20]}
        >>> figures = simstudy.run(config, replications=100).figures("bias", width="page")
        >>> float(figures["bias"].get_figwidth())
        7.0
        """
        return outputs.figures(self.findings, kinds, **options)

    @checked
    def table(self, name: str | None = None, **options: Any) -> ResultTable:
        """Lay out measures as a table for a paper.

        Parameters
        ----------
        name : str, optional
            One of the config's `tables`, or a measure. By default it has the usual measures.
        **options
            Options of an entry of `tables`: `rows`, `columns`, `measures`, `digits`, `mcse`,
            `caption`, `estimators`, `targets`, `scenarios` and `sample_sizes`.

        Returns
        -------
        ResultTable
            It shows in a notebook, and has `markdown`, `latex`, `csv`, `html` and `frame`.

        Examples
        --------
        >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [5, 20]}
        >>> results = simstudy.run(config, replications=100)
        >>> table = results.table(rows="measure", columns="n", measures=["bias"], mcse=False)
        >>> list(table.frame.columns)
        ['Measure', 'n = 5', 'n = 20']
        """
        return outputs.table(self.findings, name, **options)

    @checked
    def save(self, out: str | os.PathLike[str], *, figures: bool = True) -> "Results":
        """Write the estimates, tables, figures and report into a folder that `load` can open.

        Parameters
        ----------
        out : path
            The results folder. What an earlier `save` put there is replaced.
        figures : bool
            Whether to write figures and the report.

        Returns
        -------
        Results
            The saved copy. Its `remarks` name any figure that could not be drawn.

        Examples
        --------
        >>> config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": 5}
        >>> saved = simstudy.run(config, replications=100).save("results", figures=False)
        >>> (saved.folder / "summary.csv").exists()
        True
        """
        source = None if self.folder is None else Folder(self.folder)
        findings, remarks = saving.save(self.findings, source, Folder(Path(out)), figures)
        return Results(findings, Path(out), remarks)

    def __repr__(self) -> str:
        return overview(self.findings)

    def _repr_html_(self) -> str:
        return outputs.html(self.findings)
