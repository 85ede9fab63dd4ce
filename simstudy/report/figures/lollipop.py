"""This module draws a lollipop plot, with a stick from the ideal value to each estimator's."""

import numpy as np

from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats, draw_ideal, mark_out_of_range
from simstudy.report.figures.claimed import mark_predictions, predictions
from simstudy.report.figures.panels import Panels, row_names
from simstudy.report.figures.ranges import axis_label, ideal, numbers, value_ranges
from simstudy.report.figures.style import INK, MUTED, CaptionedFigure, Style
from simstudy.report.figures.view import StudyView
from simstudy.report.grid import Selection
from simstudy.report.phrases import replications

MOST_STICKS = 48  # down a page
MOST_PANELS = 6
# These heights are in ems. A row has room for each of its sticks and a gap.
STICK_HEIGHT, ROW_GAP, LOWEST_ROW, LONE_STICK_ROW = 0.75, 0.6, 1.4, 2.0
USUAL_HEIGHT, LOWEST_PANEL = 11, 6  # A few rows are spread over the usual height.
LIMITS_WIDTH = 4.5  # of the bar of Monte Carlo limits, in points
STRIPE = "#f4f4f4"  # behind every second row


def lollipop(view: StudyView, measure: str, chosen: Selection) -> CaptionedFigure:
    """Draw a measure along x, with a row for each cell and in it a stick for each estimator.

    If only the estimator varies, each estimator has a row.
    """
    grid, theme = view.grid, view.theme
    chosen = chosen.with_value(measure)
    down = chosen.varying([each for each in grid.factors if each not in view.facets])
    if len(chosen.levels("target")) > max(len(chosen.split(down)), 6):
        down = ["target"]
    down = down or ["estimator"]
    dimensions = view.others(*down)
    rivals = chosen.estimators_per_target
    grouped = down != ["estimator"]
    tall = len(chosen.split(dimensions)) <= 3
    chosen = chosen.at_most(
        down,
        max(theme.most_rows(MOST_STICKS) // (1 if tall else 2) // (rivals if grouped else 1), 2),
    )
    panels = Panels(
        view, chosen, dimensions, min(view.options["panels"], MOST_PANELS), wide=len(down) > 1
    )
    layout = panels.layout
    every = [*panels.shown.split(down)]
    if grouped:
        row_height = max(rivals * STICK_HEIGHT + ROW_GAP, LOWEST_ROW, USUAL_HEIGHT / len(every))
        height = len(every) * row_height
    else:
        height = rivals * LONE_STICK_ROW
    layout.heights = [theme.height or max(height, LOWEST_PANEL) * theme.em] * layout.rows
    if grouped:
        panels.legend(linestyle="")
    ranges, stated = value_ranges(view, measure, panels.parts), predictions(view, measure)
    for at, (axes, part) in enumerate(panels):
        keys, names = every if grouped else [*part.split(down)], part.levels("estimator")
        scales.scale(axes.xaxis, *ranges[at], most=5)
        left, right = axes.get_xlim()
        origin = left if ranges[at].log else ideal(view, measure)[0] or 0.0
        for (name,), line in part.split(["estimator"]).items():
            # The sticks of a row are spread around its middle.
            shift = (
                (names.index(name) - (len(names) - 1) / 2) * 0.8 / (rivals + 0.3) if grouped else 0
            )
            ys = np.array([keys.index(tuple(map(p.of, down))) + shift for p in line.points])
            rows, mark = [grid.row(point, measure) for point in line.points], view.styles[name]
            values, limits, flagged = numbers(rows)
            limits = np.where(flagged, np.nan, limits).clip(left, right)
            axes.hlines(ys, origin, values.clip(left, right), color=mark.colour, linewidth=0.7)
            axes.hlines(
                ys, *limits, color=mark.colour, alpha=0.3, linewidth=LIMITS_WIDTH * theme.weight
            )
            axes.plot(values, ys, ls="", label=view.labels[name], **mark.style(theme, 0.9))
            mark_out_of_range(layout, axes, ys, values, mark.colour, "x")
            mark_predictions(view, layout, axes, line.points, ys, stated)
            exact = np.array([r.theory if r.theory_kind == "exact" else np.nan for r in rows])
            if np.isfinite(exact).any():
                style: Style = {
                    "marker": "|",
                    "markersize": 9 * theme.weight,
                    "color": INK,
                    "ls": "",
                }
                axes.plot(exact, ys, markeredgewidth=0.6, zorder=1.9, **style)
                layout.line_key("Exact theory", **style)
        draw_ideal(view, layout, axes.axvline, measure)
        labels = row_names(view, layout, down, keys)
        axes.set_yticks(
            range(len(keys)), [""] * len(keys) if grouped and not layout.starts_row(at) else labels
        )
        axes.set_ylim(len(keys) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        if grouped and rivals > 1:
            for row in range(1, len(keys), 2):
                axes.axhspan(row - 0.5, row + 0.5, color=STRIPE, linewidth=0, zorder=0)
    layout.line_key(
        "95% Monte Carlo limits",
        color=MUTED,
        alpha=0.3,
        linewidth=LIMITS_WIDTH,
        solid_capstyle="butt",
    )
    add_caveats(layout, view, panels.shown, measure)
    caption = (
        f"{view.defined(measure)}, from {replications(view.findings)}. Shaded bars are 95% "
        "Monte Carlo limits, and may be narrower than the markers."
    )
    return layout.finish(axis_label(view, measure, ranges), "", caption)
