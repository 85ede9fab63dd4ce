"""This module draws a nested-loop plot: every cell side by side, above a key to its factors."""

import numpy as np

from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats, draw_ideal, mark_out_of_range
from simstudy.report.figures.panels import estimator_keys, new_layout
from simstudy.report.figures.ranges import axis_label, value_ranges
from simstudy.report.figures.style import MUTED, CaptionedFigure
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.grid import Selection
from simstudy.report.markup import Text
from simstudy.report.phrases import replications

MOST_STEPS = 400  # cells across a page, beyond which a step is too short to see
MOST_TARGETS = 3
PANEL_HEIGHT, FACTOR_HEIGHT = 14, 3.2  # in ems: of a target's panel, and of a factor in the key
MARKERS_PER_LINE = 13
MOST_LEVELS_NAMED = 10
# In the key each factor has a band of height 1. These are measured down from its top.
NAME_DEPTH, STEPS_DEPTH, STEPS_HEIGHT = 0.42, 0.92, 0.4


def nested_loop(view: StudyView, measure: str, chosen: Selection) -> CaptionedFigure:
    """Draw a measure as steps across the cells, with a panel for each of a few targets."""
    grid, theme = view.grid, view.theme
    chosen = chosen.with_value(measure)
    if not (factors := chosen.varying(grid.factors)):
        raise NothingToDraw("it needs two or more cells")
    # The factor with most levels goes innermost, where its levels need no labels.
    factors.sort(key=lambda each: len(chosen.levels(each)))
    shown = chosen.at_most(["target"], min(view.options["panels"], MOST_TARGETS)).at_most(
        factors, MOST_STEPS
    )
    cells, parts = [*shown.split(factors)], shown.split(["target"])
    titles = [view.heading(["target"], key) for key in parts] + [[]]
    heights = [theme.height or PANEL_HEIGHT * theme.em] * len(parts) + [
        FACTOR_HEIGHT * len(factors) * theme.em
    ]
    layout = new_layout(view, shown, titles, 1, heights=heights, wide=True)
    estimator_keys(view, layout, shown)
    places = {key: at for at, key in enumerate(cells)}
    edges = np.arange(len(cells) + 1).repeat(2)[1:-1]
    ranges = value_ranges(view, measure, [*parts.values()])
    for axes, part, limits in zip(layout.axes, parts.values(), ranges, strict=False):
        scales.scale(axes.yaxis, *limits)
        lines = part.split(["estimator"])
        for order, ((name,), line) in enumerate(lines.items()):
            values, mark = np.full(len(cells), np.nan), view.styles[name]
            for point in line.points:
                values[places[tuple(map(point.of, factors))]] = grid.row(point, measure).value
            axes.plot(
                edges, values.repeat(2), color=mark.colour, linewidth=0.8, label=view.labels[name]
            )
            step = max(len(cells) // MARKERS_PER_LINE, 1)
            some = np.arange(order * step // len(lines), len(cells), step)
            axes.plot(some + 0.5, values[some], linestyle="", **mark.style(theme, 0.8))
            mark_out_of_range(layout, axes, np.arange(len(cells)) + 0.5, values, mark.colour, "y")
        draw_ideal(view, layout, axes.axhline, measure)
        axes.grid(axis="y")
    key_axes = layout.axes[-1]
    for at, factor in enumerate(factors):
        levels = shown.levels(factor)
        steps = np.array([levels.index(key[at]) for key in cells]) / max(len(levels) - 1, 1)
        key_axes.plot(
            edges, (steps * STEPS_HEIGHT - at - STEPS_DEPTH).repeat(2), color=MUTED, linewidth=0.7
        )
        names = [each or "none" for each in levels]
        names = names if len(names) <= MOST_LEVELS_NAMED else [*names[:3], "…", names[-1]]
        key = Text.of(grid.labels.dimension(factor), f": {', '.join(names)}")
        text = layout.fitted(view.text(key, 160), layout.width * 0.8)
        key_axes.text(0, -at - NAME_DEPTH, text, size=theme.small, va="bottom")
    key_axes.set(ylim=(-len(factors), 0), yticks=[])
    key_axes.spines[:].set_visible(False)
    for axes in layout.axes:
        axes.set(xlim=(0, len(cells)), xticks=[])
    add_caveats(layout, view, shown, measure)
    caption = (
        f"Nested-loop plot. {view.defined(measure)} in {len(cells):,} cells side by side, from "
        f"{replications(view.findings)}. The steps below give each cell's level of each factor, "
        "rising in the order listed."
    )
    return layout.finish("", [axis_label(view, measure, ranges)] * len(parts) + [""], caption)
