"""This module reads the keys that decide how the results look, and that change no estimate."""

from collections.abc import Mapping
from typing import Any

from simstudy.config.document import Document
from simstudy.config.figures import read_figures
from simstudy.config.labels import read_labels
from simstudy.config.selections import reporting_under
from simstudy.config.tables import read_tables
from simstudy.store.index import Index

OUTPUT_KEYS = ("labels", "tables", "figures", "author", "notes")


def read_outputs(document: Document, keys: Mapping[str, Any], index: Index) -> None:
    """Check the `OUTPUT_KEYS`, and record them in the index.

    Where the document already has problems, `index` may lack cells, and only wording is checked.
    """
    report = document.record
    complete = not document.problems
    index.labels = read_labels(
        keys.get("labels"), index, reporting_under(("labels",), report), complete
    )
    index.tables = read_tables(
        keys.get("tables"), index, reporting_under(("tables",), report), complete
    )
    index.figures = read_figures(
        keys.get("figures"), index, reporting_under(("figures",), report), complete
    )
    index.author = ", ".join(keys.get("author") or ())
    index.notes = "\n\n".join(keys.get("notes") or ())
