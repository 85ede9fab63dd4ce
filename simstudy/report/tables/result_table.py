"""This module defines `ResultTable`, which gives a table of results in each format."""

import sys
from dataclasses import dataclass

import pandas as pd

from simstudy.report.data_files import spreadsheet_bytes
from simstudy.report.encoding import printable
from simstudy.report.tables.csv import as_csv, as_frame
from simstudy.report.tables.html import as_html
from simstudy.report.tables.latex import as_latex
from simstudy.report.tables.markdown import as_markdown
from simstudy.report.tables.terminal import as_terminal
from simstudy.report.tables.text_table import TextTable


@dataclass(frozen=True, repr=False)
class ResultTable:
    """A table of measures. It shows itself in a notebook, and prints as plain text.

    Attributes
    ----------
    markdown, latex, csv, html : str
        The table in each format, as the files in `tables/` have it.
    frame : pandas.DataFrame
        The columns of the CSV file, at full precision.
    """

    name: str
    content: TextTable

    @property
    def markdown(self) -> str:
        return as_markdown(self.content)

    @property
    def latex(self) -> str:
        return as_latex(self.content, self.name)

    @property
    def csv(self) -> str:
        return as_csv(self.content)

    @property
    def html(self) -> str:
        return as_html(self.content)

    @property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.content)

    @property
    def paths(self) -> list[str]:
        return [f"tables/{self.name}.{ending}" for ending in ("md", "tex", "csv")]

    def files(self) -> dict[str, bytes]:
        """Return the table's files by their paths in a results folder."""
        contents = self.markdown.encode(), self.latex.encode(), spreadsheet_bytes(self.csv.encode())
        return dict(zip(self.paths, contents, strict=True))

    def __repr__(self) -> str:
        return printable(as_terminal(self.content), sys.stdout)

    def _repr_html_(self) -> str:
        return self.html
