"""This module draws the consistency figure: how the error and the miss rate fall with n."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats, band_key
from simstudy.report.figures.curves import draw_lines, epsilons
from simstudy.report.figures.panels import estimator_keys, new_layout
from simstudy.report.figures.ranges import numbers
from simstudy.report.figures.style import CaptionedFigure
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.grid import Point, Selection, SummaryRow
from simstudy.report.phrases import replications

RATE_WIDTH = 4.6  # ems, for a marker and a rate such as −0.50
RATE_LINE, RATE_HEADING = 1.1, 1.2  # a line's height in ems, and the heading's in lines
TALLEST_STRIP = 0.6  # the share of a panel's height that the rates may take


def consistency(view: StudyView) -> CaptionedFigure:
    """Draw two panels for each target and scenario: a quantile of the error, and the miss rate."""
    grid, table = view.grid, view.findings.convergence
    dimensions = view.others("n")
    chosen = view.with_value("miss_rate").where(lambda point: point.cell.n)
    sizes = {key: len(part.levels("n")) for key, part in chosen.split(dimensions).items()}
    chosen = chosen.where(lambda point: sizes[tuple(map(point.of, dimensions))] > 1)
    if not chosen.points:
        raise NothingToDraw("it needs two or more sample sizes")
    shown = chosen.at_most(dimensions, max(view.options["panels"] // 3, 1))
    table = table[table.cell.isin({point.cell_at for point in shown.points})]
    found = {(row.cell, row.estimator, row.target): row for row in table.itertuples()}

    def record(point: Point) -> object:
        return found.get((point.cell_at, point.series.estimator, point.series.target))

    def error(point: Point) -> SummaryRow:
        q, lower, upper = (getattr(record(point), k, math.nan) for k in ("q", "lower", "upper"))
        return SummaryRow(q, lower=lower, upper=upper)

    groups = shown.split(dimensions)
    titles = [view.heading(dimensions, key) for key in groups]
    # Side by side for one group; else the errors in a row, with the miss rates below them.
    most_columns = view.theme.most_columns
    stacked = 1 < len(groups) <= most_columns
    count = len(groups)
    places = [(at, count + at) if stacked else (2 * at, 2 * at + 1) for at in range(count)]
    every = titles * 2 if stacked else [title for title in titles for _ in range(2)]
    layout = new_layout(
        view,
        shown,
        every,
        count if stacked else min(2, most_columns),
        aspect=0.62 if count < 3 else 0.9,
    )
    estimator_keys(view, layout, shown)
    labels = [""] * len(every)
    for at, (part, (first, second)) in enumerate(zip(groups.values(), places, strict=True)):
        axes, below = layout.axes[first], layout.axes[second]
        values, limits, flagged = numbers([*map(error, part.points)])
        if (positive := values > 0).any():
            ends = scales.robust_range(
                values[positive], limits[:, positive], flagged[positive], None, True
            )
            scales.scale(axes.yaxis, *ends, log=True)
        else:
            scales.scale(axes.yaxis, 0, 1)
        if positive.any() and 0 in values:
            layout.note("An error of 0 lies below a log axis.")
        rates = {p.series.estimator: getattr(record(p), "rate", math.nan) for p in part.points}
        _list_rates(view, axes, part, rates, layout.panel_width, layout.heights[0])
        draw_lines(view, layout, axes, part, "n", error)
        scales.scale(below.yaxis, 0, 1)
        draw_lines(view, layout, below, part, "n", lambda point: grid.row(point, "miss_rate"))
        for each in (axes, below):
            scales.x_axis(each, np.array([point.cell.n for point in part.points], float), True)
        distances = {point.series.epsilon for point in part.points}
        epsilon = scales.number(distances.pop()) if len(distances) == 1 else "ε"
        if at == 0 or not stacked:
            labels[first] = "0.9 quantile of |error|"
        labels[second] = f"P(|error| > {epsilon})"
    band_key(layout)
    add_caveats(layout, view, shown, "miss_rate")
    caption = (
        "Consistency: the 0.9 quantile of the absolute error on log-log axes, and the share of "
        f"estimates further than ε from the truth, from {replications(view.findings)}. Both fall "
        "to 0 for a consistent estimator. A rate, where the sizes span enough to give one, is the "
        "slope between the largest n and the size nearest a tenth of it; −0.5 is the usual 1/√n. "
        + epsilons(shown)
    )
    return layout.finish(view.axis_label("n"), labels, caption)


def _list_rates(
    view: StudyView,
    axes: Axes,
    part: Selection,
    rates: dict[str, float],
    width: float,
    height: float,
) -> None:
    """List each estimator's rate of convergence, in a strip that is cleared below the lines.

    `width` and `height` are the panel's, in inches.
    """
    theme = view.theme
    names = [name for name in part.levels("estimator") if math.isfinite(rates[name])]
    if not names or axes.get_yscale() != "log":
        return
    columns = min(max(int(width / (RATE_WIDTH * theme.em)), 1), len(names))
    strip = min(
        (math.ceil(len(names) / columns) + RATE_HEADING) * RATE_LINE * theme.em / height,
        TALLEST_STRIP,
    )
    low, high = np.log10(axes.get_ylim())
    axes.set_ylim(10 ** max(high - (high - low) / (1 - strip), -scales.LARGEST_POWER), 10**high)
    axes.legend(
        [Line2D([], [], linestyle="", **view.styles[name].style(theme, 0.85)) for name in names],
        [f"{round(rates[name], 2) + 0.0:.2f}".replace("-", "−") for name in names],
        title="Rate",
        alignment="left",
        loc="lower left",
        ncols=columns,
        fontsize=theme.small,
        title_fontsize=theme.small,
        frameon=False,
        handlelength=0.8,
        handletextpad=0.3,
        columnspacing=0.7,
        labelspacing=0.2,
        borderpad=0.1,
        borderaxespad=0.3,
    )
