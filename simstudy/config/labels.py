"""This module reads the labels that tables and figures give params, targets and estimators."""

import re
from collections.abc import Mapping
from typing import Any

from simstudy.analysis.measures import MEASURES
from simstudy.config.entries import Entry
from simstudy.config.selections import OnError, params_of, targets_of
from simstudy.core.params import TEXT, Scope, evaluated
from simstudy.errors import Invalid, as_text, unknown
from simstudy.store.index import Index

MATHS = re.compile(r"(?<!\\)\$(?=\S)([^$]+)(?<=[^\s\\])\$(?!\d)")
"""This pattern finds maths by Pandoc's rule, under which "$5 or $6" is text.

Splitting a label by it puts the maths at the odd positions.
"""

# In maths, braces after a command such as \mathrm hold a word, and never stand for an option.
_PLACEHOLDER = re.compile(r"(\\(?:math|text|operator)[a-z]*\{\w+\})|\{(\w+)\}")


def read_labels(
    written: Mapping[str, Any] | None, index: Index, report: OnError, complete: bool
) -> dict[str, str]:
    """Return the label of each name in `labels`. Names are checked if the index is `complete`."""
    targets = targets_of(index)
    options = [name for each in index.estimators.values() for name in each.get("options", ())]
    vectors = [target.partition("[")[0] for target in targets]
    known = dict.fromkeys(["n", *params_of(index), *targets, *vectors, *options])
    known |= dict.fromkeys([*MEASURES, *index.measures])
    labels = {}
    for name, label in (written or {}).items():
        try:
            labels[str(name)] = TEXT.read(label, f"the label of {name}", Scope())
            if name in index.estimators and name not in known:
                raise Invalid(f"{name} is an estimator; write its `label` in its own entry")
            if complete and name not in known:
                raise Invalid(unknown("param, target or measure", name, known))
        except Invalid as error:
            report(Invalid(str(error), (name,)))
    return labels


def with_options(label: str, options: Mapping[str, Any]) -> str:
    """Return the label with each `{option}` replaced by its value. Maths keeps the braces."""

    def filled(part: str, pattern: str) -> str:
        def value(found: re.Match[str]) -> str:
            return pattern % as_text(options[found[2]]) if found[2] in options else found[0]

        return _PLACEHOLDER.sub(value, part)

    parts = MATHS.split(label)
    return "".join(
        f"${filled(part, '{%s}')}$" if at % 2 else filled(part, "%s")
        for at, part in enumerate(parts)
    )


def mentions(label: str, option: str) -> bool:
    """Return whether the label holds `{option}`."""
    return any(found[2] == option for found in _PLACEHOLDER.finditer(label))


def estimator_record(entry: Entry) -> dict[str, Any]:
    """Return what `Index.estimators` says of an entry, with its description still to come."""
    keys, template = entry.keys, entry.keys["label"] or ""
    method = keys["formula"].text if keys["formula"] else as_text(keys["use"])
    judged_by = [getattr(keys[key], "text", keys[key]) for key in ("truth", "null_value")]
    return {
        "label": _label(entry, template),
        "about": "",
        "options": {name: _number_or_text(value) for name, value in entry.options.items()},
        "template": template,
        "stem": keys["name"] or ("formula" if keys["formula"] else method.rpartition(":")[2]),
        "method": as_text([method, *judged_by]),
    }


def _label(entry: Entry, template: str) -> str:
    """Return an entry's label. In a grid, the values that the label does not show are added."""
    if not template:
        return entry.name
    varied = [
        as_text(value)
        for name, (value, place) in entry.choice.items()
        if place and not mentions(template, name)
    ]
    label = with_options(template, entry.options)
    return f"{label} ({', '.join(varied)})" if varied else label


def _number_or_text(value: Any) -> float | str:
    """Return an option's value as a number if it is a finite one, and otherwise as text."""
    try:
        number = evaluated(value, "", Scope()) if isinstance(value, str) else value
    except Invalid:  # a word, or a formula whose value depends on the cell
        return value
    is_number = isinstance(number, int | float) and not isinstance(number, bool)
    return number if is_number and abs(number) < float("inf") else as_text(value)
