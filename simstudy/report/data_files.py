"""The CSV files and run.json."""

import json

import pandas as pd

from simstudy.analysis.findings import Findings
from simstudy.store.index import FORMAT

NAMES = ("summary.csv", "claims.csv", "claim_cells.csv", "failures.csv", "run.json")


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
        "run.json": json.dumps(run, indent=2, ensure_ascii=False).encode(),
    }
    if index.claims:
        files |= {"claims.csv": csv(findings.claims), "claim_cells.csv": csv(findings.claim_cells)}
    if len(findings.failures):
        files["failures.csv"] = csv(findings.failures.drop(columns="cell"))
    return files


def csv(table: pd.DataFrame) -> bytes:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = {}
    for name in table.select_dtypes(exclude="number"):
        risky = [each for each in table[name].unique() if _is_formula(each)]
        if risky:
            safe[name] = table[name].replace({each: f"'{each}" for each in risky})
    header = [f"'{name}" if _is_formula(name) else name for name in table]
    return table.assign(**safe).to_csv(index=False, header=header, lineterminator="\n").encode()


def _is_formula(text: object) -> bool:
    return isinstance(text, str) and text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
