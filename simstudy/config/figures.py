"""This module reads the `figures` key: the figures to draw, and their shared and own options."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from simstudy.analysis.measures import MEASURES
from simstudy.config.selections import (
    FILE_NAME,
    SELECTION,
    SINGULARS,
    MeasureChoice,
    NounChoice,
    OnError,
    check_file_names,
    check_selection,
    read_options,
    reporting_under,
    unknown_names,
)
from simstudy.core.params import ANY, FLAG, TEXT, Choice, Custom, Number, Param, Scope, whole
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.store.index import Index

KINDS = (
    "mse_split",
    "distributions",
    "consistency",
    "qq",
    "zip",
    "power",
    "paired",
    "failures",
    "stated_density",
    "stated_qq",
    "likelihood",
    "lollipop",
    "heatmap",
    "nested_loop",
)
"""These are the kinds of figure. The name of any measure is a kind too: that measure against n."""
GROUPS = ("default", "all")
"""Each of these words stands for several figures."""
OF_SINGLE_SERIES = (
    "distributions",
    "consistency",
    "qq",
    "zip",
    "paired",
    "likelihood",
    "stated_density",
    "stated_qq",
)
"""These kinds show more than measures, and so have no `x` to choose and no `average`."""

WIDTHS = {"column": 3.5, "page": 7.0}
"""These are a journal's usual widths, in inches."""
SLIDE = "slide"
INCHES = Number(2.5, 30, (True, True))


def _width(value: Any, name: str, scope: Scope) -> float | str:
    """Read a figure's width as inches, or as `SLIDE`."""
    word = str(value).lower()
    if word == SLIDE:
        return SLIDE
    try:
        return WIDTHS.get(word) or INCHES.read(value, name, scope)
    except Invalid:
        rule = f"column, page, slide, or inches, {INCHES.describe()}"
        raise Invalid(f"{name} is {shown(value)}; it must be {rule}") from None


def _measure(own_measures: Iterable[str]) -> Param:
    """Declare the option `measure`, whose choices include the user's own measures."""
    names = MeasureChoice((*MEASURES, *own_measures), "measure")
    return Param("what lollipop, heatmap and nested_loop show", names, None)


def _kind(own_measures: Iterable[str]) -> Param:
    """Declare the option `kind`, whose choices include the user's own measures."""
    return Param(
        "what to draw, such as bias",
        MeasureChoice((*GROUPS, *KINDS, *MEASURES, *own_measures), "kind"),
    )


OPTIONS = {
    "formats": Param(
        "the files to write", NounChoice(("png", "pdf", "svg"), "format"), ("png", "pdf"), ndim=1
    ),
    "x": Param("what goes on the x axis: n, a param, or an estimator's option", TEXT, None),
    "facets": Param("what goes down the rows of panels, and what across", TEXT, (), ndim=1),
    "measure": _measure(()),
    **SELECTION,
    "average": Param("targets: draw a measure's mean over the targets", Choice(("targets",)), None),
    "standardize": Param("draw distributions in standard units, under a normal curve", FLAG, False),
    "params": Param("the one or two params that likelihood shows", TEXT, (), ndim=1),
    "data_sets": Param("how many data sets likelihood shows at each n", whole(1, 8), None),
    "log": Param("draw the log-likelihood in place of the likelihood", FLAG, False),
    "panels": Param("the most panels in one figure; by default 12", whole(1, 60), None),
    "width": Param(
        "a figure's width: column (3.5 inches), page (7), slide (16:9) or inches",
        Custom(_width, "column, page, slide, or inches", {"type": ["number", "string"]}),
        None,
    ),
    "height": Param("a panel's height in inches", Number(0.8, 12, (True, True)), None),
    "font": Param("the typeface", Choice(("sans", "serif")), "sans"),
    "font_size": Param(
        "the size of labels, in points; by default 8", Number(5, 24, (True, True)), None
    ),
    "dpi": Param("dots per inch in PNG files; by default 300", whole(50, 600), None),
    "notes": Param("say under a figure what it shows, clips or leaves out", FLAG, True),
}
"""These options may be given for all figures, or for one."""

FIGURES = {
    "kinds": Param("the figures to draw; by default up to six that suit the study", ANY, None),
    **OPTIONS,
}
FIGURE = {
    "kind": _kind(()),
    "name": Param("the name of its files; by default its kind", FILE_NAME, None),
    "title": Param("a line above it; may hold $maths$", TEXT, None),
    **OPTIONS,
}

KINDS_OF_OPTION = {
    "standardize": ("distributions",),
    "measure": ("lollipop", "heatmap", "nested_loop"),
    **dict.fromkeys(("params", "data_sets", "log"), ("likelihood",)),
}
"""Each of these options applies only to the kinds listed with it."""

HINTS = {
    **SINGULARS,
    **dict.fromkeys(("size", "figsize"), "use width, and height for each panel"),
    **dict.fromkeys(("row", "rows", "col", "columns"), "use facets: [down the rows, across]"),
    **dict.fromkeys(("types", "plots"), "use kinds"),
    "type": "use kind",
    "labels": "write labels at the top of the config",
}


def read_figures(written: Any, index: Index, report: OnError, complete: bool) -> dict[str, Any]:
    """Return the options that were given. In `kinds`, a figure is its kind or a map of options.

    If `written` is a word, a list or one figure's map, it is taken as `kinds`. Names are checked
    against the study only if its index is `complete`.
    """
    if written is None:
        return {}
    if isinstance(written, bool) or written == []:
        advice = "give a list of kinds or a map of options; --no-figures draws none"
        report(Invalid(f"figures is {shown(written)}; {advice}"))
        return {}
    if not isinstance(written, Mapping) or "kind" in written:
        return {"kinds": read_kinds(written, {}, index, report, complete)}
    declared = FIGURES | {"measure": _measure(index.measures)}
    shared = read_options(declared, written, "figure option", report, HINTS)
    for error in _check(shared, {}, index) if complete else ():
        report(error)
    if "kinds" in shared:
        report_in_kinds = reporting_under(("kinds",), report)
        shared["kinds"] = read_kinds(shared["kinds"], shared, index, report_in_kinds, complete)
    return shared


def read_kinds(
    written: Any, shared: Mapping[str, Any], index: Index, report: OnError, complete: bool
) -> list[Any]:
    """Return one figure or a list of them as a list. `shared` has the options of all figures."""
    declared = FIGURE | {"kind": _kind(index.measures), "measure": _measure(index.measures)}
    is_list = isinstance(written, list | tuple)
    figures = {}
    for at, each in enumerate(written if is_list else [written]):
        report_here = reporting_under((at,) if is_list else (), report)
        given = each if isinstance(each, Mapping) else {"kind": each}
        figure = read_options(declared, given, "figure option", report_here, HINTS)
        if "kind" not in figure:
            continue
        for error in _misplaced(figure):
            report_here(error)
        for error in _check(figure, shared, index) if complete else ():
            report_here(error)
        figures[at] = figure if len(figure) > 1 else figure["kind"]
    check_file_names(figures, "figures", report)
    return [*figures.values()]


def _misplaced(figure: Mapping[str, Any]) -> Iterator[Invalid]:
    """Yield a fault for each of a figure's own options that would have no effect on it."""
    kind = figure["kind"]
    if kind in GROUPS:
        for name in figure.keys() & {"name", "title"}:
            yield Invalid(f"{kind} stands for several figures, so it can have no {name}", (name,))
        return
    for name, kinds in KINDS_OF_OPTION.items():
        if figure.get(name) and kind not in kinds:
            yield Invalid(f"{name} is an option of {listed(kinds)}, and not of {kind}", (name,))
    if kind in OF_SINGLE_SERIES:
        if figure.get("average"):
            yield Invalid(f"{kind} cannot be averaged; a measure such as mse can", ("average",))
        if figure.get("x", "n") != "n":
            yield Invalid(f"{kind} always follows n, so it takes no x", ("x",))


def _check(options: dict[str, Any], shared: Mapping[str, Any], index: Index) -> Iterator[Invalid]:
    """Yield a fault for each option that does not fit the study, such as a name that it lacks."""
    yield from check_selection(options, index)
    varying = dict.fromkeys(name for cell in index.cells for name in cell.varying)
    dimensions = ("target", "estimator", "scenario", "n", *varying)
    yield from unknown_names(options, "facets", "facet", dimensions)
    if len(options.get("facets", ())) > 2:
        yield Invalid("facets takes at most two names: down the rows, and across", ("facets",))
    if len(options.get("params", ())) > 2:
        yield Invalid("params takes one name for curves, or two for contours", ("params",))
    params = dict.fromkeys(name for cell in index.cells for name in cell.params)
    for at, name in enumerate(options.get("params", ())):
        if name.partition("[")[0] not in params:
            yield Invalid(unknown("param", name, params), ("params", at))
    axes = ["n", *numeric_params(index), *numeric_options(index)]
    both = {**shared, **options}
    if "x" in options and options["x"] not in axes:
        rule = f"n, or a number that differs between scenarios or estimators: {listed(axes)}"
        yield Invalid(f"x is {shown(options['x'])}; it must be {rule}", ("x",))
    elif options.keys() & {"x", "facets"} and both.get("x") in both.get("facets", ()):
        yield Invalid(f"{both['x']} is on the x axis, so it cannot be a facet too", ("facets",))


def numeric_params(index: Index) -> list[str]:
    """Return the params that differ between scenarios, and are numbers wherever they occur."""
    cells = index.cells
    return [
        name
        for name in dict.fromkeys(name for cell in cells for name in cell.varying)
        if all(isinstance(cell.varying.get(name), int | float | None) for cell in cells)
    ]


def numeric_options(index: Index) -> list[str]:
    """Return the estimators' options that have several numeric values, and no param's name."""
    values: dict[str, set[float]] = {}
    for estimator in index.estimators.values():
        for name, value in estimator.get("options", {}).items():
            if not isinstance(value, str):
                values.setdefault(name, set()).add(value)
    taken = {"n", "scenario", "estimator", "target"}
    taken |= {name for cell in index.cells for name in cell.varying}
    return [name for name, each in values.items() if len(each) > 1 and name not in taken]


def figure_entries(figures: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each entry of `kinds` as a map, from what `read_figures` gave."""
    kinds = figures.get("kinds", ["default"])
    return [{"kind": each} if isinstance(each, str) else dict(each) for each in kinds]
