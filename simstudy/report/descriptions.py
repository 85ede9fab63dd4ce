"""This module puts params and scenarios in words, for captions and the methods section."""

from collections.abc import Iterable, Mapping
from typing import Any

from simstudy.analysis.rounding import plain
from simstudy.errors import as_text, listed
from simstudy.report.labels import Labels
from simstudy.report.markup import Text
from simstudy.store.index import CellRecord

MOST_LISTED = 12
"""A longer list of values is described by its length and its ends."""
_AS_PROSE = str.maketrans("{}", "()")  # some nested params are stored as the text of their map


def in_words(value: Any) -> str:
    """Return a param's value as a sentence would give it, whatever is nested in it."""
    if isinstance(value, Mapping):
        parts = (f"{name}: {in_words(each)}" for name, each in value.items() if each != [])
        return f"({'; '.join(parts)})"
    if isinstance(value, list):
        if len(value) <= MOST_LISTED:
            return f"[{', '.join(map(in_words, value))}]"
        return f"[{len(value):,} entries, from {in_words(value[0])} to {in_words(value[-1])}]"
    return plain(value) if isinstance(value, float) else as_text(value).translate(_AS_PROSE)


def distinct_values(values: Iterable[Any]) -> str:
    """Return each distinct value if they are few, and else their number, the first and the last."""
    texts = [*dict.fromkeys(map(in_words, values))]
    if len(texts) > MOST_LISTED:
        return f"{len(texts):,} values, from {texts[0]} to {texts[-1]}"
    return listed(texts)


def params_of(cell: CellRecord) -> dict[str, Any]:
    """Return the params that a cell has. Estimates made elsewhere have only varying ones."""
    return {k: v for k, v in (cell.varying | cell.params).items() if v is not None}


def assignments(labels: Labels, values: Mapping[str, Any]) -> list[Text]:
    """Return a phrase such as "sigma = 2" for each value."""
    return [Text.of(labels.quantity(name), f" = {in_words(each)}") for name, each in values.items()]
