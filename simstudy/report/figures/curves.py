"""This module draws a measure against n or a param, with Monte Carlo bands and theory."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy import ndarray

from simstudy.errors import listed
from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats, band_key, draw_ideal, mark_out_of_range
from simstudy.report.figures.claimed import draw_predictions, predictions
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.ranges import axis_label, numbers, value_ranges
from simstudy.report.figures.style import GUIDE_WIDTH, INK, MUTED, CaptionedFigure, Style, shade
from simstudy.report.figures.view import StudyView
from simstudy.report.grid import Point, Selection, SummaryRow
from simstudy.report.phrases import replications, sentences

MOST_MARKED = 16  # A line with more points than this has only about MARKERS_PER_LINE markers.
MARKERS_PER_LINE = 6
MANY_LINES = 6  # More lines than this are drawn thinner, in a wider figure.
BAND_OPACITY = 0.22  # of a lone band; several are fainter, since they overlap


class TheoryStyle(NamedTuple):
    """A kind of theory has its own line. `shade` darkens the estimator's colour for it."""

    label: str
    dashes: tuple[float, tuple[float, float]]
    width: float
    shade: float


THEORY = {
    # Exact theory lies on the estimator's line, and must be dark to show there.
    "exact": TheoryStyle("Exact theory", (0, (3.5, 2)), width=0.8, shade=-0.65),
    "asymptotic": TheoryStyle("Large-sample theory", (0, (1, 1.6)), width=1.1, shade=-0.3),
}


def draw_lines(
    view: StudyView,
    layout: FigureLayout,
    axes: Axes,
    part: Selection,
    x: str,
    row: Callable[[Point], SummaryRow],
) -> None:
    """Draw a line for each estimator, with its band and its theory.

    `row` gives a point's value, limits and theory. The limits of the y axis must be set already.
    """
    at, theme = view.grid.numbers[x], view.theme
    bounds = scales.drawable(*axes.get_ylim(), axes.get_yscale() == "log")
    lines = part.split(["estimator"])
    for order, ((name,), line) in enumerate(lines.items()):
        points = sorted(line.points, key=lambda point: at[point.of(x)])
        xs, rows = np.array([at[point.of(x)] for point in points], float), [*map(row, points)]
        values, limits, flagged = numbers(rows)
        limits = np.where(flagged, np.nan, limits).clip(*bounds)
        mark, dense = view.styles[name], len(xs) > MOST_MARKED
        axes.fill_between(
            xs, *limits, color=mark.colour, alpha=BAND_OPACITY / len(lines) ** 0.5, linewidth=0
        )
        # A band needs two points, so limits between two gaps are drawn as a bar.
        banded = np.pad(np.isfinite(limits[0]), 1)
        if (alone := banded[1:-1] & ~banded[:-2] & ~banded[2:]).any():
            axes.vlines(xs[alone], *limits[:, alone], color=mark.colour, alpha=0.4, linewidth=2.5)
        step = len(xs) // MARKERS_PER_LINE
        style: Style = mark.style(
            theme, 0.8 if len(lines) > MANY_LINES or layout.columns > 3 else 1
        ) | {
            "markevery": (order * step // len(lines), step) if dense else None,
            "linewidth": (0.9 if dense or len(lines) > MANY_LINES else 1.3) * theme.weight,
            "zorder": 3,
        }
        if flagged.any():
            axes.plot(xs, values.clip(*bounds), alpha=0.45, **style)
        axes.plot(
            xs, np.where(flagged, np.nan, values).clip(*bounds), label=view.labels[name], **style
        )
        mark_out_of_range(layout, axes, xs, values, mark.colour, "y")
        _draw_theory(layout, axes, xs, rows, mark.colour, bounds)
    scales.x_axis(axes, np.array([at[level] for level in part.levels(x)], float))
    axes.grid(axis="y")


def _draw_theory(
    layout: FigureLayout,
    axes: Axes,
    xs: ndarray,
    rows: list[SummaryRow],
    colour: str,
    bounds: tuple[float, float],
) -> None:
    """Draw one estimator's theory, clipped to `bounds`. A single value is drawn as a dash."""
    for kind, line in THEORY.items():
        theory = np.array([r.theory if r.theory_kind == kind else np.nan for r in rows], float)
        if np.isinf(theory).any():
            layout.note("Theory is not drawn where it is infinite.")
        if (known := np.isfinite(theory)).any():
            style: Style = {"linestyle": line.dashes, "linewidth": line.width * layout.theme.weight}
            lone: Style = {"marker": "_", "markersize": 9} if known.sum() == 1 else {}
            theory = np.where(known, theory, np.nan).clip(*bounds)
            axes.plot(xs, theory, color=shade(colour, line.shade), zorder=4, **style, **lone)
            layout.line_key(line.label, color=INK, **style)


def _without_empty_panels(chosen: Selection, dimensions: list[str], known: ndarray) -> Selection:
    """Return the selection without the panels in which no point is `known`."""
    live = {tuple(map(point.of, dimensions)) for point in chosen.points if known[point.at]}
    return chosen.without_blanks(lambda point: tuple(map(point.of, dimensions)) in live)


def curves(view: StudyView, measure: str, chosen: Selection) -> CaptionedFigure:
    """Draw a measure against the view's x, with a panel for each target and scenario."""
    x, grid = str(view.x), view.grid
    dimensions = view.others(x)
    chosen = chosen.where(lambda point: point.of(x))
    panels = Panels(
        view,
        _without_empty_panels(chosen, dimensions, np.isfinite(grid.values(measure))),
        dimensions,
        wide=chosen.estimators_per_target > MANY_LINES,
    )
    layout = panels.layout
    if "estimator" not in dimensions:
        panels.legend()
    ranges, stated = value_ranges(view, measure, panels.parts), predictions(view, measure)
    for (axes, part), limits in zip(panels, ranges, strict=True):
        scales.scale(axes.yaxis, *limits)
        draw_lines(view, layout, axes, part, x, lambda point: grid.row(point, measure))
        draw_predictions(view, layout, axes, part, x, stated)
        draw_ideal(view, layout, axes.axhline, measure)
        if measure == "mean":
            _draw_truths(view, layout, axes, part, x)
    band_key(layout)
    add_caveats(layout, view, panels.shown, measure)
    if measure not in ("failure_rate", "mean") and "estimator" not in dimensions:
        _note_coinciding_lines(layout, panels.shown, grid.values(measure))
    against = grid.labels.dimension(x).plain
    caption = [
        f"{view.defined(measure)} against {'the sample size' if against == 'n' else against}, from "
        f"{replications(view.findings)}. Bands are 95% Monte Carlo limits, and may be narrower "
        "than the lines."
    ]
    if any(grid.row(point, measure).flagged for point in panels.shown.points):
        caption.append("Unreliable values are faded.")
    if THEORY["exact"].label in layout.keys:
        caption.append("Dashed lines join the values of exact theory.")
    if THEORY["asymptotic"].label in layout.keys:
        caption.append("Dotted lines join the values of large-sample theory.")
    if measure == "miss_rate":
        caption.append(epsilons(panels.shown))
    return layout.finish(view.x_label, axis_label(view, measure, ranges), sentences(caption))


def _note_coinciding_lines(layout: FigureLayout, shown: Selection, values: ndarray) -> None:
    """Name the estimators whose lines lie on one another everywhere."""
    twins = defaultdict(list)
    for (name,), line in shown.split(["estimator"]).items():
        course = [(p.cell_at, p.series.target, f"{values[p.at]:.4g}") for p in line.points]
        twins[frozenset(course)].append(name)
    for names in twins.values():
        if len(names) > 1:
            layout.note(f"The lines of {shown.grid.estimator_list(names, 6)} coincide.")


def _draw_truths(
    view: StudyView, layout: FigureLayout, axes: Axes, part: Selection, x: str
) -> None:
    """Draw the truth that each estimator's mean is read against."""
    style: Style = {"color": MUTED, "linewidth": GUIDE_WIDTH * view.theme.weight}
    for line in part.split(["estimator"]).values():
        xs, truths = np.array(
            sorted((view.grid.numbers[x][p.of(x)], p.series.truth) for p in line.points)
        ).T
        if np.isfinite(truths).any():
            axes.plot(xs, truths, zorder=1.8, **style)
            layout.line_key("Truth", **style)


def epsilons(shown: Selection) -> str:
    """Return a sentence that gives the distance in `miss_rate`."""
    label = shown.grid.labels.quantity
    pairs = dict.fromkeys(
        f"{p.series.epsilon:g} for {label(p.series.target)}" for p in shown.points
    )
    return f"ε is {listed(pairs, 6)}."
