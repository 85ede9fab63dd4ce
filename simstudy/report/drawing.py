"""This module draws a study's figures, as files and as objects.

It imports matplotlib, which is slow, so it is itself imported only when figures are wanted.
"""

from collections.abc import Iterator

from simstudy.analysis.findings import Findings
from simstudy.errors import InputError
from simstudy.report.figures.kinds import draw, measure_of, requests
from simstudy.report.figures.style import CaptionedFigure, rendered
from simstudy.report.figures.text import FONT_REMARK, missing_characters
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.page import PageFigure


def drawn_figures(findings: Findings, strict: bool) -> dict[str, CaptionedFigure]:
    """Return the figures by name, leaving out those that cannot be drawn.

    If `strict`, it is an error when the user named such a figure.
    """
    study, figures = StudyView(findings), {}
    for name, options, is_asked_for in requests(study):
        try:
            figures[name] = draw(study.for_figure(options), options["kind"])
        except NothingToDraw as error:
            if is_asked_for and strict:
                raise InputError(f"the {name} figure cannot be drawn: {error}") from None
    return figures


def figure_files(findings: Findings) -> Iterator[PageFigure | str]:
    """Yield each figure with its files, and remarks. No fault in one figure stops the others."""
    try:
        study = StudyView(findings)
        wanted = requests(study)
    except Exception as error:
        yield f"No figure could be drawn: {error!r}"
        return
    for name, options, is_asked_for in wanted:
        try:
            view = study.for_figure(options)
            figure, formats = draw(view, options["kind"]), view.options["formats"]
            contents = rendered(figure, dict.fromkeys(["png", *formats]))
            if missing_characters(figure):
                view.remark(FONT_REMARK)
        except NothingToDraw as error:
            if is_asked_for:
                yield f"The {name} figure was not drawn: {error}."
        except Exception as error:
            yield f"The {name} figure could not be drawn: {error!r}"
        else:
            files = {f"figures/{name}.{ending}": contents[ending] for ending in formats}
            size = figure.get_figwidth(), figure.get_figheight()
            measure = measure_of(view, options["kind"])
            yield PageFigure(name, figure.caption, contents["png"], *size, files, measure)
    yield from study.shared.remarks
