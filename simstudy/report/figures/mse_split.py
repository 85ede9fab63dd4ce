"""This module draws the mean squared error as bars, split into squared bias and variance."""

import numpy as np
from matplotlib.patches import Patch

from simstudy.config.figures import numeric_options
from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats, mark_out_of_range
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.ranges import numbers
from simstudy.report.figures.style import INK, MUTED, CaptionedFigure, Style, plain_text, shade
from simstudy.report.figures.view import StudyView
from simstudy.report.phrases import replications

# A panel has room for so many bars if it is alone, one of two in a row, or one of more.
BARS_ALONE, BARS_OF_TWO, BARS_OF_MORE = 36, 20, 12
MOST_GROUPS = 8
BARS_IN_A_COLUMN = 18  # More bars than this need the width of a page.
GROUP_WIDTH = 0.8  # of the distance between groups
TALLEST_UNRELIABLE = 6  # An unreliable bar runs off the top if it is so many times the median.
VARIANCE_SHADE, BIAS_SHADE = 0.62, -0.3  # paler and darker than the estimator's colour


def mse_split(view: StudyView) -> CaptionedFigure:
    """Draw a group of bars at each x, with a bar for each estimator."""
    grid, theme, x = view.grid, view.theme, view.x
    chosen, across = view.with_value("mse"), [x] if x else []
    dimensions = view.others(x)
    # Where estimators compete, a target with only one would be a row of bars of height 1.
    contested = {
        key for (key,), part in chosen.split(["target"]).items() if part.estimators_per_target > 1
    }
    chosen = chosen.where(lambda point: not (x and contested) or point.of("target") in contested)
    most = chosen.estimators_per_target
    # An option does not change the scale of the problem, as n or a param may.
    is_relative = bool(x) and x not in numeric_options(view.findings.index)
    count = len(chosen.split(dimensions))
    bars = {1: BARS_ALONE, 2: BARS_OF_TWO, 4: BARS_OF_TWO}.get(count, BARS_OF_MORE)
    chosen = chosen.at_most(across, min(max(bars // most, 1), MOST_GROUPS))
    panels = Panels(
        view, chosen, dimensions, wide=most * len(chosen.split(across)) > BARS_IN_A_COLUMN
    )
    layout = panels.layout
    panels.legend(linestyle="")
    for axes, part in panels:
        groups, names = part.split(across), part.levels("estimator")
        width, drawn = GROUP_WIDTH / len(names), []
        for at, group in enumerate(groups.values()):
            values, limits, flagged = numbers([grid.row(point, "mse") for point in group.points])
            unit = min(values[values > 0], default=1.0) if is_relative else 1.0
            for i, point in enumerate(group.points):
                place = at - GROUP_WIDTH / 2 + width * (names.index(point.series.estimator) + 0.5)
                square = min(grid.squared_bias(point), values[i])
                sizes = np.array([values[i], square, *limits[:, i]]) / unit
                drawn.append((names.index(point.series.estimator), place, flagged[i], *sizes))
        estimator_at, places, flagged, totals, squares, *ends = np.array(drawn, float).T
        limits = np.where(flagged, np.nan, ends)
        # Only a bar that cannot be trusted may run off the top, if it would dwarf the others.
        trusted = flagged == 0
        in_view = trusted | (
            totals <= TALLEST_UNRELIABLE * np.median(totals[trusted] if trusted.any() else totals)
        )
        top = np.nanmax([totals[in_view], limits[1, in_view]]) or 1.0
        scales.scale(axes.yaxis, 0, top, most=5)
        axes.set_ylim(0, top * 1.08)
        size = min(1.0, layout.panel_width * width / len(groups) / (0.75 * theme.em))
        for at, name in enumerate(names):
            mark, own = view.styles[name], estimator_at == at
            total, square = np.minimum([totals[own], squares[own]], top * 2)
            for low, high, amount in (
                (square, total, VARIANCE_SHADE),
                (np.zeros_like(square), square, BIAS_SHADE),
            ):
                # All of an estimator's bars are one shape with gaps, which is quicker to draw.
                left, right = places[own] - width * 0.45, places[own] + width * 0.45
                corners = np.stack([left, right, right], 1).ravel()
                drawn_part = np.tile([True, True, False], own.sum())
                style: Style = {
                    "facecolor": shade(mark.colour, amount),
                    "linewidth": 0,
                    "zorder": 2,
                }
                axes.fill_between(corners, low.repeat(3), high.repeat(3), drawn_part, **style)
            axes.plot(places[own], total, linestyle="", zorder=4, **mark.style(theme, size))
            mark_out_of_range(layout, axes, places[own], totals[own], INK, "y")
        axes.vlines(places, *limits.clip(0, top * 2), color=INK, linewidth=0.6, zorder=3)
        axes.set_xlim(-0.55, len(groups) - 0.45)
        labels = [plain_text(level, 12) for key in groups for level in key]
        axes.set_xticks(range(len(labels)), labels)
        axes.grid(axis="y")
    layout.key(Patch(color=shade(MUTED, VARIANCE_SHADE), linewidth=0), "Variance")
    layout.key(Patch(color=shade(MUTED, BIAS_SHADE), linewidth=0), "Bias²")
    add_caveats(layout, view, panels.shown, "mse")
    caption = (
        "Mean squared error as the sum of squared bias (dark) and variance (light), from "
        f"{replications(view.findings)}. Whiskers are 95% Monte Carlo limits."
    )
    if is_relative:
        caption += (
            f" At each {grid.labels.dimension(str(x))}, bars are scaled so that the least is 1."
        )
    label = "MSE / least MSE" if is_relative else "Mean squared error"
    return layout.finish(view.x_label, label, caption)
