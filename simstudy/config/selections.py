"""Figures and tables share these options, which choose the results that they show."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from simstudy.config.entries import expand_targets
from simstudy.core.params import TEXT, Choice, Custom, Param, Scope, read_all, refuse, whole
from simstudy.errors import Invalid, Place, unknown
from simstudy.store.index import Index

Report = Callable[[Invalid], None]
"""Such a function takes each fault that a reader finds. It may raise, or let the reader go on."""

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
"""This gives advice for the names that people write in place of those in `SELECTION`."""


def _file_name(value: Any, name: str, scope: Scope) -> str:
    text = TEXT.read(value, name, scope)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", text):
        raise refuse(name, value, "a file's name without an ending: letters, digits, _ and -")
    return text


FILE_NAME = Custom(_file_name, "letters, digits, _ and -", {"type": ["string", "number"]})


class Names(Choice):
    """This choice includes the user's own measures, whose case matters."""

    def read(self, value: Any, name: str, scope: Scope) -> str:
        return value if value in self.words else super().read(value, name, scope)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [super().schema(), {"type": "string"}]}


def below(place: Place, report: Report) -> Report:
    """Return a `Report` for the value at `place`, which passes its faults on to `report`."""

    def placed(error: Invalid) -> None:
        report(Invalid(str(error), (*place, *error.place)))

    return placed


def read_options(
    declared: Mapping[str, Param], given: Any, kind: str, report: Report, hints: Mapping[str, str]
) -> dict[str, Any]:
    """Return the valid options among those given, as values that JSON can hold."""

    def in_the_singular(error: Invalid) -> None:
        report(Invalid(re.sub(r"^unknown (\w+)s\[\d+\]", r"unknown \1", str(error)), error.place))

    values = read_all(declared, given, Scope(), kind, in_the_singular, hints)
    options = {
        name: [*value] if declared[name].ndim else value
        for name, value in values.items()
        if name in given and value is not None
    }
    if "sample_sizes" in options:
        options["sample_sizes"] = [int(size) for size in options["sample_sizes"]]
    return options


def targets_of(index: Index) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.target for cell in index.cells for each in cell.series))


def params_of(index: Index) -> tuple[str, ...]:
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
    """Yield a fault for each name that the study lacks. A vector target is spread in place."""
    targets, cells = targets_of(index), index.cells
    if "targets" in options:
        options["targets"] = expand_targets(tuple(options["targets"]), targets)
    yield from unknown_names(options, "estimators", "estimator", index.estimators)
    yield from unknown_names(options, "targets", "target", targets)
    yield from unknown_names(options, "scenarios", "scenario", (cell.scenario for cell in cells))
    yield from unknown_names(options, "sample_sizes", "sample size", (cell.n for cell in cells))


def check_file_names(entries: Mapping[int, Any], what: str, report: Report) -> None:
    """Report entries with the same `name`. Some systems ignore the case of a file's name."""
    seen = set()
    for at, entry in entries.items():
        if isinstance(entry, Mapping) and (name := entry.get("name")):
            if name.lower() in seen:
                report(Invalid(f"two {what} are named '{name}'; rename one", (at, "name")))
            seen.add(name.lower())
