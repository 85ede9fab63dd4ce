"""This module reads the options with which figures and tables choose the results to show."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from simstudy.config.entries import expand_targets
from simstudy.core.params import TEXT, Choice, Custom, Param, Scope, read_all, refuse, whole
from simstudy.errors import Invalid, Place, unknown
from simstudy.store.index import Index

OnError = Callable[[Invalid], None]
"""A reader passes each fault to such a function, which may raise or let the reader go on."""

SELECTION = {
    "estimators": Param("show only these estimators", TEXT, (), ndim=1),
    "targets": Param("show only these targets", TEXT, (), ndim=1),
    "scenarios": Param("show only these scenarios", TEXT, (), ndim=1),
    "sample_sizes": Param("show only these sample sizes", whole(1), (), ndim=1),
}

SINGULARS = {
    "estimator": "use estimators",
    "target": "use targets",
    "scenario": "use scenarios",
    "n": "use sample_sizes",
}
"""These hints answer the names that people write in place of those in `SELECTION`."""


def _file_name(value: Any, name: str, scope: Scope) -> str:
    text = TEXT.read(value, name, scope)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", text):
        raise refuse(name, value, "a file's name without an ending: letters, digits, _ and -")
    return text


FILE_NAME = Custom(_file_name, "letters, digits, _ and -", {"type": ["string", "number"]})


@dataclass(frozen=True)
class NounChoice(Choice):
    """Messages call this choice by its `noun`, such as "format", and not "formats[0]"."""

    noun: str

    def read(self, value: Any, name: str, scope: Scope) -> str:
        return super().read(value, self.noun, scope)


class MeasureChoice(NounChoice):
    """This choice includes the user's own measures, whose case matters."""

    def read(self, value: Any, name: str, scope: Scope) -> str:
        return value if value in self.words else super().read(value, name, scope)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [super().schema(), {"type": "string"}]}


def reporting_under(place: Place, report: OnError) -> OnError:
    """Return a function that passes faults on to `report`, with `place` in front of theirs."""
    return lambda error: report(error.under(*place))


def read_options(
    declared: Mapping[str, Param], given: Any, kind: str, report: OnError, hints: Mapping[str, str]
) -> dict[str, Any]:
    """Return the valid options among those given, as values that JSON can hold."""
    values = read_all(declared, given, Scope(), kind, report, hints)
    options = {
        name: [*value] if declared[name].ndim else value
        for name, value in values.items()
        if name in given and value is not None
    }
    if "sample_sizes" in options:
        options["sample_sizes"] = [int(size) for size in options["sample_sizes"]]
    return options


def targets_of(index: Index) -> tuple[str, ...]:
    """Return every target of a study, in order of first appearance."""
    return tuple(dict.fromkeys(each.target for cell in index.cells for each in cell.series))


def params_of(index: Index) -> tuple[str, ...]:
    """Return every param of a study, in order of first appearance."""
    return tuple(dict.fromkeys(k for cell in index.cells for k in (*cell.varying, *cell.params)))


def unknown_names(
    options: Mapping[str, Any], key: str, kind: str, known: Iterable[Any]
) -> Iterator[Invalid]:
    """Yield a fault for each entry of the list `options[key]` that is not among the `known`."""
    names = dict.fromkeys(known)
    for at, name in enumerate(options.get(key, ())):
        if name not in names:
            yield Invalid(unknown(kind, name, map(str, names)), (key, at))


def check_selection(options: dict[str, Any], index: Index) -> Iterator[Invalid]:
    """Yield a fault for each name that the study lacks.

    In `options` itself, the name of a vector target is replaced by the names of its entries.
    """
    targets, cells = targets_of(index), index.cells
    if "targets" in options:
        options["targets"] = expand_targets(tuple(options["targets"]), targets)
    yield from unknown_names(options, "estimators", "estimator", index.estimators)
    yield from unknown_names(options, "targets", "target", targets)
    yield from unknown_names(options, "scenarios", "scenario", (cell.scenario for cell in cells))
    yield from unknown_names(options, "sample_sizes", "sample size", (cell.n for cell in cells))


def check_file_names(entries: Mapping[int, Any], what: str, report: OnError) -> None:
    """Report entries with the same `name`. Some systems ignore the case of a file's name."""
    seen = set()
    for at, entry in entries.items():
        if isinstance(entry, Mapping) and (name := entry.get("name")):
            if name.lower() in seen:
                report(Invalid(f"two {what} are named '{name}'; rename one", (at, "name")))
            seen.add(name.lower())
