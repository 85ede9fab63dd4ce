"""The `figures` key."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from simstudy.analysis.measures import MEASURES
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.params import FLAG, TEXT, Choice, Custom, Number, Param, Scope, read_all, whole
from simstudy.store.index import Index
from simstudy.study.document import Document
from simstudy.study.entries import expand_targets

KINDS = (
    *("mse_split", "distributions", "consistency", "qq", "zip", "power", "paired", "failures"),
    *("lollipop", "heatmap", "nested_loop"),
)
"""Each measure is a kind too: that measure against n."""

WIDTHS = {"column": 3.5, "page": 7.0}
INCHES = Number(2.5, 30, (True, True))


def _width(value: Any, name: str, scope: Scope) -> float:
    try:
        return WIDTHS.get(str(value).lower()) or INCHES.read(value, name, scope)
    except Invalid:
        rule = f"column, page, or inches, {INCHES.describe()}"
        raise Invalid(f"{name} is {shown(value)}; it must be {rule}") from None


class _Names(Choice):
    """A choice that includes the user's own measures, whose case matters."""

    def read(self, value: Any, name: str, scope: Scope) -> str:
        return value if value in self.words else super().read(value, name, scope)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [super().schema(), {"type": "string"}]}


def _kinds(own_measures: Iterable[str]) -> Param:
    return Param(
        "the figures to draw; by default up to six that suit the study",
        _Names(("default", "all", *KINDS, *MEASURES, *own_measures)),
        ("default",),
        ndim=1,
    )


def _measure(own_measures: Iterable[str]) -> Param:
    names = _Names((*MEASURES, *own_measures))
    return Param("what lollipop, heatmap and nested_loop show", names, None)


def figure_options(index: Index) -> dict[str, Param]:
    """`FIGURES`, in a study that may have measures of its own."""
    return FIGURES | {"kinds": _kinds(index.measures), "measure": _measure(index.measures)}


FIGURES = {
    "kinds": _kinds(()),
    "formats": Param("the files to write", Choice(("png", "pdf", "svg")), ("png", "pdf"), ndim=1),
    "x": Param("what goes on the x axis: n, or a param that varies", TEXT, None),
    "facets": Param("what goes down the rows of panels, and what across", TEXT, (), ndim=1),
    "measure": _measure(()),
    "estimators": Param("draw only these estimators", TEXT, (), ndim=1),
    "targets": Param("draw only these targets", TEXT, (), ndim=1),
    "scenarios": Param("draw only these scenarios", TEXT, (), ndim=1),
    "sample_sizes": Param("draw only these sample sizes", whole(1), (), ndim=1),
    "panels": Param("the most panels in one figure", whole(1, 60), 12),
    "width": Param(
        "a figure's width: column (3.5 inches), page (7) or inches",
        Custom(_width, "column, page, or a number of inches", {"type": ["number", "string"]}),
        None,
    ),
    "height": Param("a panel's height in inches", Number(0.8, 12, (True, True)), None),
    "font": Param("the typeface", Choice(("sans", "serif")), "sans"),
    "font_size": Param("the size of labels, in points", Number(5, 24, (True, True)), 8.0),
    "dpi": Param("dots per inch in PNG files", whole(50, 600), 300),
    "notes": Param("say under a figure what it clips or leaves out", FLAG, True),
}

MISTAKEN = {
    **dict.fromkeys(("size", "figsize"), "use width, and height for each panel"),
    **dict.fromkeys(("row", "rows", "col", "columns"), "use facets: [down the rows, across]"),
    **dict.fromkeys(("type", "types", "plots"), "use kinds"),
}


def read_figures(document: Document, written: Any, index: Index) -> dict[str, Any]:
    """The options that were given. A list or a word in place of the map stands for `kinds`."""
    if written is None:
        return {}
    if isinstance(written, bool) or written == []:
        advice = "give a list of kinds or a map of options; --no-figures draws none"
        document.report(("figures",), f"figures is {shown(written)}; {advice}")
        return {}
    short = not isinstance(written, Mapping)
    given = {"kinds": written} if short else written

    def report(error: Invalid) -> None:
        message = re.sub(r"^unknown (\w+)s\[\d+\]", r"unknown \1", str(error))
        document.report(("figures", *error.place[short:]), message)

    sound = not document.problems
    values = read_all(figure_options(index), given, Scope(), "figure option", report, MISTAKEN)
    options = {
        name: [*value] if FIGURES[name].ndim else value
        for name, value in values.items()
        if name in given and value is not None
    }
    if "sample_sizes" in options:
        options["sample_sizes"] = [int(size) for size in options["sample_sizes"]]
    if sound:
        for error in _strangers(options, index):
            report(error)
    return options


def _strangers(options: dict[str, Any], index: Index) -> Iterable[Invalid]:
    """Names that the study does not have. `coefs` among the targets is spread over its entries."""
    cells = index.cells
    targets = tuple(dict.fromkeys(each.target for cell in cells for each in cell.series))
    varying = dict.fromkeys(name for cell in cells for name in cell.varying)
    if "targets" in options:
        options["targets"] = expand_targets(tuple(options["targets"]), targets)
    known: dict[str, tuple[str, Iterable[Any]]] = {
        "estimators": ("estimator", index.estimators),
        "targets": ("target", targets),
        "scenarios": ("scenario", dict.fromkeys(cell.scenario for cell in cells)),
        "sample_sizes": ("sample size", dict.fromkeys(cell.n for cell in cells)),
        "facets": ("facet", ("target", "estimator", "scenario", "n", *varying)),
    }
    for key, (kind, names) in known.items():
        for at, name in enumerate(options.get(key, ())):
            if name not in names:
                yield Invalid(unknown(kind, name, map(str, names)), (key, at))
    if len(facets := options.get("facets", ())) > 2:
        yield Invalid("facets takes at most two names: down the rows, and across", ("facets",))
    numeric = [
        name
        for name in varying
        if all(isinstance(cell.varying.get(name), int | float | None) for cell in cells)
    ]
    if (x := options.get("x")) and x not in ("n", *numeric):
        rule = f"n or a number that differs between scenarios: {listed(['n', *numeric])}"
        yield Invalid(f"x is {shown(x)}; it must be {rule}", ("x",))
    elif x in facets:
        yield Invalid(f"{x} is on the x axis, so it cannot be a facet too", ("facets",))
