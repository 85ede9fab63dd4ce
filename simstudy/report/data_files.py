"""The CSV files and run.json."""

import io
import json

import pandas as pd
import pyarrow as pa
from pyarrow.csv import write_csv

from simstudy.analysis.findings import Findings
from simstudy.store.index import FORMAT

NAMES = (
    "summary.csv",
    "contrasts.csv",
    "claims.csv",
    "claim_cells.csv",
    "failures.csv",
    "run.json",
)


def data_files(findings: Findings) -> dict[str, bytes]:
    index = findings.index
    run = {
        "format": FORMAT,
        "title": index.title,
        "complete": not findings.partial,
        "config": index.config,
        "versions": index.versions,
    }
    files = {
        "summary.csv": csv(findings.summary),
        "run.json": json.dumps(run, indent=2, ensure_ascii=False).encode(errors="replace"),
    }
    if index.contrasts:
        files["contrasts.csv"] = csv(findings.contrasts)
    if index.claims:
        files |= {"claims.csv": csv(findings.claims), "claim_cells.csv": csv(findings.claim_cells)}
    if len(findings.failures):
        files["failures.csv"] = csv(findings.failures.drop(columns="cell"))
    return files


def csv(table: pd.DataFrame) -> bytes:
    """Numbers at full precision. Arrow writes them ten times as fast as pandas does."""
    sink = io.BytesIO()
    write_csv(pa.table({_text(name): _column(table[name]) for name in table}), sink)
    return sink.getvalue()


def _column(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(values)
    texts = pa.array([_text(each) or None for each in distinct], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _text(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    runs = isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return ("'" * runs + str(value)).encode(errors="replace").decode()
