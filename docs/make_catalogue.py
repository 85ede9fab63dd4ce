"""Write the catalogue of models and estimators: `python docs/make_catalogue.py`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from simstudy import models
from simstudy.catalogue.listing import GENERAL, allowed_values, own_methods, rule_of, targets_of
from simstudy.core.model import Method
from simstudy.core.params import REQUIRED, Param
from simstudy.errors import as_text
from simstudy.report.tables.markdown import pipe_table

PAGE = Path(__file__).with_name("catalogue.md")
MOST_REPEATS = 3  # An option that more models have is described once, under "Shared options".


class OptionRow(NamedTuple):
    """A row describes one option. The fields are the headings of its table."""

    option: str
    meaning: str
    values: str

    @classmethod
    def of(cls, name: str, param: Param) -> "OptionRow":
        return cls(f"`{name}`", param.about, allowed_values(param))


def markdown() -> str:
    """Return the text of docs/catalogue.md."""
    parts = [
        "# Catalogue of models and estimators",
        "<!-- Written by: python docs/make_catalogue.py -->",
        "`simstudy list` prints this catalogue in brief, and `simstudy list NAME` one entry of it. "
        "The entries of a vector or a matrix are counted from 0. A model with the target `median` "
        f"is a model of single numbers. {models.OTHERS}",
        " · ".join(f"[{name}](#{name})" for name in models.names()),
    ]
    every = [models.find(name) for name in models.names()]
    uses = Counter(row for model in every for row in _option_rows(own_methods(model)))
    common = [row for row, count in uses.items() if count > MOST_REPEATS]
    for title, methods in GENERAL.items():
        parts += [f"## {title}", *_method_tables(methods, [])]
    parts += [
        "## Shared options",
        "Many models' estimators take these.",
        _table(OptionRow._fields, common),
    ]
    for model in every:
        rows = [(f"`{name}`", each.about, rule_of(each)) for name, each in model.params.items()]
        parts += [
            f"## {model.name}",
            _plain(f"{model.about[0].upper()}{model.about[1:]}."),
            f"```yaml\nmodel: {model.name}\nparams: {as_text(model.example)}\n```",
            _table(("param", "meaning", "values"), rows),
            f"Targets: {_code(targets_of(model))}.",
            f"If a config names no estimators: {_code(model.usual)}.",
            *_method_tables(own_methods(model), common),
        ]
    return "\n\n".join(parts) + "\n"


def _option_rows(methods: Mapping[str, Method]) -> dict[OptionRow, list[str]]:
    """Return each distinct option, with the estimators that take it."""
    rows: dict[OptionRow, list[str]] = {}
    for name, method in methods.items():
        for option, param in method.options.items():
            rows.setdefault(OptionRow.of(option, param), []).append(name)
    return rows


def _method_tables(methods: Mapping[str, Method], common: list[OptionRow]) -> list[str]:
    """Return tables of the estimators and of their options. The `common` options are links."""

    def mention(option: str, param: Param) -> str:
        linked = OptionRow.of(option, param) in common
        text = f"[`{option}`](#shared-options)" if linked else f"`{option}`"
        return f"{text} (required)" if param.default is REQUIRED else text

    rows = [
        (f"`{name}`", method.about, ", ".join(starmap(mention, method.options.items())))
        for name, method in methods.items()
    ]
    options = [
        row._replace(option=f"{row.option} of {_code(owners)}")
        for row, owners in _option_rows(methods).items()
        if row not in common
    ]
    tables = {("estimator", "what it is", "options"): rows, OptionRow._fields: options}
    return [_table(heads, each) for heads, each in tables.items() if each]


def _table(heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return pipe_table(heads, [[_plain(each).replace("|", r"\|") for each in row] for row in rows])


def _plain(text: str) -> str:
    """Escape text so that Markdown leaves it as it is, but for its `code`."""
    return re.sub(r"(`[^`]*`)|([*<$])", lambda found: found[1] or f"\\{found[2]}", text)


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(markdown(), encoding="utf-8", newline="\n")
