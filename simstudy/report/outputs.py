"""The tables, figures and page of a study. Only figures import matplotlib."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from simstudy.analysis.findings import Findings
from simstudy.errors import InputError, Invalid
from simstudy.report.grid import Grid
from simstudy.report.tables import tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simstudy.report.page import PageFigure

Output = dict[str, bytes] | str


def outputs(findings: Findings, figures: bool) -> Iterator[Output]:
    """Batches of files by their path in the results folder, and remarks on any that failed."""
    grid = Grid(findings)
    yield tables(grid)
    if not figures:
        return
    from simstudy.report.page import page

    page_figures: list[PageFigure] = []
    remarks = []
    for each in _figure_files(findings, page_figures):
        remarks += [each] if isinstance(each, str) else []
        yield each
    yield {"report.html": page(grid, page_figures, remarks).encode(errors="replace")}


def _figure_files(findings: Findings, page_figures: list["PageFigure"]) -> Iterator[Output]:
    """Each figure that is drawn joins `page_figures`. No fault in one stops the others."""
    from simstudy.report.page import PageFigure

    try:
        from simstudy.report.figures.kinds import draw, resolved, themed_drawing
        from simstudy.report.figures.style import rendered
        from simstudy.report.figures.view import NothingToDraw, StudyView

        view = StudyView(findings)
        kinds, formats = resolved(view, view.options["kinds"]), view.options["formats"]
    except Exception as error:
        yield f"No figure could be drawn: {error!r}"
        return
    for kind, by_name in kinds.items():
        try:
            figure = draw(view, kind)
            with themed_drawing(view):
                files = rendered(figure, dict.fromkeys(["png", *formats]))
        except NothingToDraw as error:
            if by_name:
                yield f"The {kind} figure was not drawn: {error}."
        except Exception as error:
            yield f"The {kind} figure could not be drawn: {error!r}"
        else:
            size = figure.get_figwidth(), figure.get_figheight()
            page_figures.append(PageFigure(kind, figure.caption, files["png"], *size))
            yield {f"figures/{kind}.{name}": files[name] for name in formats}
    yield from view.remarks


def figures(findings: Findings, kinds: str | Iterable[str] | None = None) -> dict[str, "Figure"]:
    """By kind; by default those that the config asks for. Each has a `caption`."""
    from simstudy.params import Scope
    from simstudy.report.figures.kinds import draw, resolved
    from simstudy.report.figures.view import NothingToDraw, StudyView
    from simstudy.study.figures import figure_options

    view, drawn = StudyView(findings), {}
    wanted = (
        view.options["kinds"] if kinds is None else [kinds] if isinstance(kinds, str) else kinds
    )
    try:
        domain = figure_options(findings.index)["kinds"].domain
        wanted = [domain.read(each, "kind", Scope()) for each in wanted]
    except Invalid as error:
        raise InputError(str(error)) from None
    for kind, by_name in resolved(view, wanted).items():
        try:
            drawn[kind] = draw(view, kind)
        except NothingToDraw as error:
            if by_name and kinds is not None:
                raise InputError(f"the {kind} figure cannot be drawn: {error}") from None
    return {**drawn}
