"""The `figures` key."""

from typing import Any

from simstudy.store.index import Index
from simstudy.study.document import Document


def read_figures(document: Document, written: Any, index: Index) -> dict[str, Any]:
    if written is not None:
        document.report(("figures",), "figure options are not supported")
    return {}
