"""This module draws histograms of the estimates in standard units, under the normal curve."""

import math

import numpy as np
from matplotlib.patches import Patch
from numpy import ndarray

from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats
from simstudy.report.figures.distributions import (
    NOTABLE_SHARE,
    by_series,
    drawn_from,
    quartile_spread,
    with_estimates,
)
from simstudy.report.figures.histograms import histogram
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.style import (
    BAR_SHADE,
    INK,
    MUTED,
    SPIKE_WIDTH,
    CaptionedFigure,
    Style,
    shade,
)
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.grid import Point

MOST_SIZES = 4  # a row of panels
# The density axis ends between these: just above the normal curve, and at three times its height.
LOWEST_TOP, HIGHEST_TOP = 0.42, 1.2
EDGE = 4.0
"""The axis shows this many standard units on each side."""


def standardized(view: StudyView) -> CaptionedFigure:
    """Draw a panel for each estimator and n, so that the approach to normality can be seen."""
    theme, grid = view.theme, view.grid

    def has_no_variance(point: Point) -> bool:
        row = grid.row(point, "variance")
        return row.flagged or math.isinf(row.theory)

    def standard_units(point: Point) -> ndarray:
        """Return the ordered estimates in standard units, or none if they do not vary."""
        ordered = view.sample(point).sorted_x
        if not (ordered.size and np.ptp(ordered)):
            return ordered[:0]
        units = (ordered - np.median(ordered)) / np.ptp(ordered)  # whose squares cannot overflow
        if has_no_variance(point) and (spread := quartile_spread(units)):
            return units / spread
        return (units - units.mean()) / units.std(ddof=1)

    sizes = len(view.options["sample_sizes"]) or MOST_SIZES
    chosen = with_estimates(view).at_most(["n"], sizes)
    chosen = chosen.at_most([*by_series(view, "n"), "n"], 10 * view.options["panels"])
    chosen = chosen.without_blanks(lambda point: standard_units(point).size)
    if not chosen.points:
        raise NothingToDraw("it needs estimates that vary")
    # Whole rows are left out, since the change with n is the point.
    rows = max(view.options["panels"] // len(chosen.levels("n")), 1)
    chosen = chosen.at_most(by_series(view, "n"), rows)
    panels = Panels(view, chosen, [*by_series(view, "n"), "n"], across=4, aspect=0.9)
    layout, outside, tallest = panels.layout, 0.0, LOWEST_TOP
    x = np.linspace(-EDGE, EDGE, 161)
    curve: Style = {"color": INK, "linewidth": 1.0 * theme.weight}
    for axes, part in panels:
        (point,) = part.points
        z, colour = standard_units(point), view.styles[point.series.estimator].colour
        inside = z[np.abs(z) <= EDGE]
        outside = max(outside, 1 - len(inside) / len(z))
        style: Style = {
            "facecolor": shade(colour, BAR_SHADE),
            "edgecolor": colour,
            "linewidth": 0.5,
        }
        if np.ptp(inside) > 1e-9:
            edges, heights = histogram(inside, 2 * EDGE)
            axes.fill(edges.repeat(2), np.pad(heights.repeat(2), 1) / len(z), **style)
            tallest = max(tallest, heights.max() / len(z))
        else:
            axes.vlines(inside[0], 0, 10, color=colour, linewidth=SPIKE_WIDTH * theme.weight)
        axes.plot(x, np.exp(-x * x / 2) / math.sqrt(2 * math.pi), **curve)
        scales.scale(axes.xaxis, -EDGE, EDGE, most=5)
    if tallest > HIGHEST_TOP:
        layout.note("Bars that reach the top of a panel go on beyond it.")
    for at, axes in enumerate(layout.axes):
        scales.scale(axes.yaxis, 0, min(tallest, HIGHEST_TOP), most=4)
        axes.set_ylim(0, None)
        if not layout.starts_row(at):
            axes.yaxis.set_major_formatter("")
    layout.key(Patch(facecolor=shade(MUTED, BAR_SHADE), linewidth=0), "Estimates")
    layout.line_key("Standard normal", **curve)
    if heavy := [p.series.estimator for p in panels.shown.points if has_no_variance(p)]:
        layout.note(
            f"Where heavy tails leave {grid.estimator_list(heavy)} no usable standard deviation, "
            "the median and the interquartile range / 1.349 take the place of the mean and SD."
        )
    if outside >= NOTABLE_SHARE:
        layout.note(f"Up to {outside:.1%} of a panel's estimates lie beyond its axis.")
    add_caveats(layout, view, panels.shown, "median_bias")
    caption = (
        f"Standardised sampling distributions: histograms of the estimates in {drawn_from(view)}, "
        "less their mean and divided by their standard deviation, under the standard normal "
        "density. They show shape alone, and not bias."
    )
    return layout.finish("Standardised estimate", "Density", caption)
