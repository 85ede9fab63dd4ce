"""The entries under `claims`, checked against the estimators and cells that they name."""

from collections.abc import Sequence
from typing import Any

from simstudy.store.index import Index
from simstudy.study.document import Document


def read_claims(document: Document, written: Sequence[Any], index: Index) -> list[dict[str, Any]]:
    """Where the document already has problems, `index` may lack cells, series and theory."""
    if written:
        document.report(("claims",), "claims are not supported")
    return []
