"""This module decides which panels a figure has, and where each stands."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.style import MOST_COLUMNS
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.grid import Selection
from simstudy.report.markup import Text

LEAST_FILLED = 0.6
"""Missing cells are left as gaps only if panels fill this share of the grid's places."""
USUAL_SIDE = 4  # A grid seldom has more rows or columns of panels than this.
ROWS_ON_A_SLIDE = 2
LONGEST_TITLE, LONGEST_ROW_NAME = 200, 80  # in characters


class Panels:
    """A figure has a panel for each combination of some dimensions, as far as there is room.

    Iterating gives each panel's axes with its points. `most` limits the number of panels, `across`
    is the number that a row would ideally have, and `sizing` goes to `FigureLayout`.
    """

    def __init__(
        self,
        view: StudyView,
        chosen: Selection,
        dimensions: Sequence[str],
        most: int | None = None,
        across: int = 3,
        **sizing: Any,
    ) -> None:
        self.view, most = view, most or int(view.options["panels"])
        if "estimator" in dimensions and len(chosen.split(dimensions)) > most:
            # Comparing the estimators is the point, so the other dimensions are thinned first.
            rest = [each for each in dimensions if each != "estimator"]
            tries = (chosen.at_most(rest, count) for count in range(most, 1, -1))
            fitting = (each for each in tries if len(each.split(dimensions)) <= most)
            chosen = next(fitting, None) or chosen.at_most(rest, 1)
        self.shown = chosen.at_most(dimensions, most)
        groups = self.shown.split(dimensions)
        if not groups:
            raise NothingToDraw("no series has what it needs")
        self.parts = [*groups.values()]
        titles = [view.heading(dimensions, key) for key in groups]
        columns, slots = _crossed(view, self.shown, dimensions, [*groups])
        columns = columns or _columns(view, [*groups], across)
        self.layout = new_layout(view, self.shown, titles, columns, slots=slots, **sizing)

    def __iter__(self) -> Iterator[tuple[Axes, Selection]]:
        return zip(self.layout.axes, self.parts, strict=True)

    def legend(self, **style: Any) -> None:
        estimator_keys(self.view, self.layout, self.shown, **style)


def new_layout(
    view: StudyView, shown: Selection, titles: Sequence[Sequence[str]], columns: int, **sizing: Any
) -> FigureLayout:
    """Return a layout with the figure's title, and notes on what it shows and leaves out."""
    layout = FigureLayout(view.theme, titles, columns, **sizing)
    layout.warning = view.findings.partial
    layout.title = view.text(Text.with_maths(view.options.get("title", "")), LONGEST_TITLE)
    for sentence in (*view.setting(shown), *view.grid.remarks, shown.left_out):
        layout.note(sentence)
    return layout


def estimator_keys(view: StudyView, layout: FigureLayout, shown: Selection, **style: Any) -> None:
    """Add each estimator to the legend."""
    for name in shown.levels("estimator"):
        handle = Line2D([], [], label=f"={name}", **view.styles[name].style(view.theme) | style)
        layout.key(handle, view.labels[name])


def _crossed(
    view: StudyView, shown: Selection, dimensions: Sequence[str], keys: Sequence[tuple[str, ...]]
) -> tuple[int, list[int]]:
    """Return the number of columns and each panel's slot, where the last dimension runs across.

    That is done for two facets, and for a grid of factors that lacks some cells. In any other case
    the number of columns is 0.
    """
    varying = shown.varying(dimensions)
    if len(varying) < 2:
        return 0, []
    last = dimensions.index(varying[-1])
    levels = shown.levels(varying[-1])
    rows = [*dict.fromkeys(key[:last] for key in keys)]
    filled = len(keys) / (len(rows) * len(levels))
    is_asked_for = len(view.facets) == 2 and varying[-1] == view.facets[-1]
    has_gaps = LEAST_FILLED <= filled < 1 and varying[-1] in view.grid.factors
    most_rows = ROWS_ON_A_SLIDE if view.theme.is_slide else USUAL_SIDE
    is_compact = len(levels) <= USUAL_SIDE and len(rows) <= most_rows
    if len(levels) > view.theme.most_columns or not (is_asked_for or (has_gaps and is_compact)):
        return 0, []
    slots = [rows.index(key[:last]) * len(levels) + levels.index(key[last]) for key in keys]
    return len(levels), slots


def _columns(view: StudyView, keys: Sequence[tuple[str, ...]], across: int) -> int:
    """Return the number of columns of panels.

    Panels that share their first levels make a row, if that fits. Otherwise the rows are made as
    even as they can be.
    """
    count, fit, is_slide = len(keys), view.theme.most_columns, view.theme.is_slide
    runs = [{*Counter(key[:at] for key in keys).values()} for at in range(len(keys[0]) + 1)]
    even = [min(run) for run in runs if len(run) == 1]
    are_narrow = across >= USUAL_SIDE
    widest = min(fit, MOST_COLUMNS if are_narrow else USUAL_SIDE)
    most_rows = count if view.facets else USUAL_SIDE
    if is_slide:
        most_rows = ROWS_ON_A_SLIDE
    if rows := [size for size in even if 1 < size <= widest and 1 < count / size <= most_rows]:
        return max(rows)
    if are_narrow and count <= min(USUAL_SIDE + 1, fit):
        return count
    # Three columns suit up to 6 panels, and 9. Other counts take fewer rows in four.
    if count > 9 or count in (7, 8) or view.facets or is_slide:
        across = max(across, USUAL_SIDE)
    return math.ceil(count / math.ceil(count / min(across, fit)))


def row_names(
    view: StudyView, layout: FigureLayout, down: Sequence[str], keys: Sequence[tuple[str, ...]]
) -> list[str]:
    """Return the tick label of each row of a panel, whose rows are the levels `keys` of `down`."""
    if [*down] == ["estimator"]:
        return [layout.fitted(view.labels[name]) for (name,) in keys]
    names = (Text.joined(", ", map(view.grid.labels.heading, down, key)) for key in keys)
    return [layout.fitted(view.text(name, LONGEST_ROW_NAME)) for name in names]
