"""This module makes the CSV files and run.json."""

import codecs
import io
import json

import pandas as pd
import pyarrow as pa
from pyarrow.csv import write_csv

from simstudy.analysis.findings import Findings
from simstudy.datafiles.exports import protected
from simstudy.report.encoding import SIGNS
from simstudy.store.index import FORMAT

NAMES = (
    "summary.csv",
    "contrasts.csv",
    "claims.csv",
    "claim_cells.csv",
    "failures.csv",
    "run.json",
)
SENTENCES = ("finding", "note", "message")
"""These columns hold simstudy's own words. Their signs are written in ASCII, for any program."""
_IN_ASCII = str.maketrans(SIGNS)


def data_files(findings: Findings) -> dict[str, bytes]:
    """Return the contents of the CSV files and of run.json, by file name."""
    index = findings.index
    run = {
        "format": FORMAT,
        "title": index.title,
        "complete": not findings.partial,
        "config": index.config,
        "versions": index.versions,
    }
    files = {name: csv(table) for name, table in data_frames(findings).items()}
    return files | {
        "run.json": json.dumps(run, indent=2, ensure_ascii=False).encode(errors="replace")
    }


def data_frames(findings: Findings) -> dict[str, pd.DataFrame]:
    """Return the contents of each CSV file that the study has, by the file's name."""
    frames = {"summary.csv": findings.summary}
    if findings.index.contrasts:
        frames["contrasts.csv"] = findings.contrasts
    if findings.index.claims:
        frames |= {"claims.csv": findings.claims, "claim_cells.csv": findings.claim_cells}
    if len(findings.failures):
        frames["failures.csv"] = findings.failures.drop(columns="cell")
    return frames


def csv(table: pd.DataFrame) -> bytes:
    """Return a CSV file at full precision. Arrow writes numbers ten times as fast as pandas."""
    sink = io.BytesIO()
    write_csv(pa.table({spreadsheet_text(name): _column(table[name]) for name in table}), sink)
    return spreadsheet_bytes(sink.getvalue())


def spreadsheet_bytes(content: bytes) -> bytes:
    """Mark a file as UTF-8 if it goes beyond ASCII, or Excel would read it in a local code page."""
    return content if content.isascii() else codecs.BOM_UTF8 + content


def spreadsheet_text(value: object) -> str:
    """Return a value as text, after an apostrophe if a spreadsheet would run it as a formula."""
    text = str(value).encode(errors="replace").decode()
    return protected(text) if isinstance(value, str) else text


def _column(values: pd.Series) -> pa.Array:
    """Return a column for Arrow to write. Each distinct text is escaped only once."""
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(values)
    if values.name in SENTENCES:
        distinct = [str(each).translate(_IN_ASCII) for each in distinct]
    texts = pa.array([spreadsheet_text(each) or None for each in distinct], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))
