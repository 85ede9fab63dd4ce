"""The keys that decide what the results look like, and change no estimate."""

from collections.abc import Mapping
from typing import Any

from simstudy.config.document import Document
from simstudy.config.figures import read_figures
from simstudy.config.labels import read_labels
from simstudy.config.selections import below
from simstudy.config.tables import read_tables
from simstudy.errors import Invalid
from simstudy.store.index import Index

OUTPUT_KEYS = ("labels", "tables", "figures", "author", "notes")


def read_outputs(document: Document, keys: Mapping[str, Any], index: Index) -> None:
    """Check the `OUTPUT_KEYS`, and record them in the index.

    Where the document already has problems, `index` may lack cells, and only wording is checked.
    """

    def report(error: Invalid) -> None:
        document.report(error.place, str(error))

    complete = not document.problems
    index.labels = read_labels(keys.get("labels"), index, below(("labels",), report), complete)
    index.tables = read_tables(keys.get("tables"), index, below(("tables",), report), complete)
    index.figures = read_figures(keys.get("figures"), index, below(("figures",), report), complete)
    index.author = ", ".join(keys.get("author") or ())
    index.notes = "\n\n".join(keys.get("notes") or ())
