"""This module draws the shape of the estimates: histograms as n grows, and normal Q-Q plots."""

import math
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from numpy import ndarray

from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats
from simstudy.report.figures.histograms import distinct_values, histogram, takes_few_values
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.style import (
    DIAGONAL,
    GUIDE_WIDTH,
    INK,
    MUTED,
    CaptionedFigure,
    Style,
    shade,
)
from simstudy.report.figures.view import DRAWN, StudyView
from simstudy.report.grid import Point, Selection

MOST_RIDGES, MOST_LINES = 7, 4  # sample sizes in a panel of histograms, and of Q-Q lines
NORMAL_IQR = 1.349  # the interquartile range of a standard normal
# An axis leaves out the most extreme estimates, and any that lie FENCE interquartile ranges beyond
# the quartiles. A note says so if that is a NOTABLE_SHARE of them.
TAIL_SHARE, FENCE, NOTABLE_SHARE = 0.002, 2.5, 0.005
RIDGE_HEIGHT = 0.85  # of the distance between rows, so that ridges do not touch
# These heights are in ems. Rows are lower where three or more panels are stacked.
ROW_HEIGHT, STACKED_ROW_HEIGHT, LOWEST_PANEL = 2.6, 1.8, 9
MOST_WIDENING = 12  # how many times its own range an estimator's axis may span, to be shared
QQ_NORMAL_EDGE, QQ_ESTIMATE_EDGE = 3, 4.5  # where a Q-Q plot's axes end, in standard units
DASHES = [(0, (1, 1.2)), (0, (4, 1.2, 1, 1.2)), (0, (4, 1.5)), "solid"]


def drawn_from(view: StudyView, most: int = DRAWN) -> str:
    """Return a phrase such as "the first 10,000 replications", for a caption."""
    done = max(view.findings.done)
    return f"the first {most:,} replications" if done > most else f"all {done:,} replications"


def with_estimates(view: StudyView) -> Selection:
    """Return the series to draw, without those in which every fit failed."""
    failing = view.grid.values("failure_rate")
    return view.select("failure_rate").without_blanks(lambda point: failing[point.at] < 1)


def by_series(view: StudyView, *used: str) -> list[str]:
    """Return the dimensions of a figure that has a panel for each estimator."""
    return [*dict.fromkeys([*view.others(*used), "estimator"])]


def window_of(estimates: list[ndarray], truths: list[float]) -> tuple[float, float]:
    """Return a range that holds the bulk of each set of estimates, and the truths."""
    ends = [truth for truth in truths if math.isfinite(truth)]
    for each in estimates:
        if each.size:
            shares = [TAIL_SHARE, 0.25, 0.75, 1 - TAIL_SHARE]
            least, low, high, most = np.quantile(each, shares, method="nearest")
            fence = FENCE * (high - low) or math.inf
            ends += [max(least, low - fence), min(most, high + fence)]
    return min(ends, default=0.0), max(ends, default=0.0)


def quartile_spread(ordered: ndarray) -> float:
    """Return the interquartile range / 1.349, which for normal values is their SD."""
    return float(np.ptp(np.quantile(ordered, [0.25, 0.75]))) / NORMAL_IQR if ordered.size else 0.0


def _ridge(axes: Axes, ordered: ndarray, base: float, colour: str, weight: float) -> None:
    """Draw the histogram of one row, standing on `base`.

    It lies over the truth's line, which would otherwise hide a spike there.
    """
    low, high = axes.get_xlim()
    inside = ordered[(low <= ordered) & (ordered <= high)]
    if not inside.size:
        return
    if takes_few_values(inside, high - low):
        values, counts = distinct_values(inside, high - low)
        tops = base + RIDGE_HEIGHT * counts / counts.max()
        axes.vlines(values, base, tops, color=colour, linewidth=2.2 * weight, zorder=3)
    else:
        edges, density = histogram(inside, high - low)
        heights = base + RIDGE_HEIGHT * np.pad(density.repeat(2), 1) / density.max()
        style: Style = {"facecolor": (colour, 0.5), "edgecolor": colour, "linewidth": 0.5 * weight}
        axes.fill(edges.clip(inside[0], inside[-1]).repeat(2), heights, zorder=3, **style)


def distributions(view: StudyView) -> CaptionedFigure:
    """Draw a ridge plot: a row with a histogram for each n, or for each estimator."""
    theme, chosen = view.theme, with_estimates(view)
    down = "n" if len(chosen.levels("n")) > 1 and "n" not in view.facets else "estimator"
    if down == "n":
        chosen, dimensions = chosen.at_most(["n"], MOST_RIDGES), by_series(view, "n")
    else:
        dimensions = view.others("estimator")
    levels = chosen.levels(down)
    panels = Panels(view, chosen, dimensions, across=4 if down == "n" else 2)
    layout, outside = panels.layout, 0.0
    row_height = ROW_HEIGHT if layout.rows < 3 else STACKED_ROW_HEIGHT
    height = theme.height or max(len(levels) * row_height, LOWEST_PANEL) * theme.em
    layout.heights = [height] * layout.rows

    def window(points: list[Point]) -> tuple[float, float]:
        samples = [*map(view.sample, points)]
        return window_of([each.sorted_x for each in samples], [each.truth for each in samples])

    # Estimators of one target share an axis, unless it would leave one of them a sliver.
    common = [each for each in dimensions if each != "estimator"]
    windows = [window(part.points) for part in panels.parts]
    families = [tuple(map(part.points[0].of, common)) for part in panels.parts]
    for at, (axes, part) in enumerate(panels):
        related = [w for w, f in zip(windows, families, strict=True) if f == families[at]]
        own = np.ptp(windows[at]) or min(filter(None, map(np.ptp, related)), default=math.inf)
        related = [each for each in related if np.ptp([*each, *windows[at]]) <= MOST_WIDENING * own]
        scales.scale(axes.xaxis, np.min(related), np.max(related), most=5)
        rows = levels if down == "n" else part.levels(down)
        low, high = axes.get_xlim()
        marks = []
        for point in part.points:
            sample, base = view.sample(point), len(rows) - 1 - rows.index(point.of(down))
            _ridge(
                axes,
                sample.sorted_x,
                base,
                view.styles[point.series.estimator].colour,
                theme.weight,
            )
            if sample.count:
                outside = max(outside, float(np.mean((sample.x < low) | (sample.x > high))))
            centre = view.grid.row(point, "bias" if point.series.truth_source else "mean")
            marks.append((base, sample.truth, math.nan if centre.flagged else centre.value))
        bases, truths, means = np.array(marks, float).T
        truth: Style = {"color": INK, "linewidth": GUIDE_WIDTH * theme.weight}
        mean: Style = {"color": INK, "marker": "o", "markersize": 3 * theme.weight, "linestyle": ""}
        mean |= {"markerfacecolor": "white", "markeredgewidth": 0.7}
        if np.isfinite(truths).any():
            axes.vlines(truths, bases, bases + 1, zorder=2, **truth)
            layout.line_key(
                "Truth", marker="|", markersize=theme.font_size, linestyle="", color=INK
            )
        if np.isfinite(means).any():
            axes.plot(means, bases, zorder=5, **mean)
            layout.line_key("Mean estimate", **mean)
        names = rows if down == "n" else [layout.fitted(view.labels[name]) for name in rows]
        if not layout.starts_row(at) and (down == "n" or panels.parts[at - 1].levels(down) == rows):
            names = [""] * len(rows)
        axes.set_yticks(range(len(rows)), names[::-1], verticalalignment="bottom")
        axes.set_ylim(-0.2, len(rows))
        axes.tick_params(axis="y", length=0)
        axes.spines.left.set_visible(False)
        axes.grid(axis="y")
    if outside >= NOTABLE_SHARE:
        layout.note(f"Up to {outside:.1%} of a row's estimates lie beyond its axis.")
    add_caveats(layout, view, panels.shown, "median_bias")
    errors = [bool(part.points[0].series.truth_source) for part in panels.parts]
    labels = ["Estimate − truth" if each else "Estimate" for each in errors]
    caption = (
        f"Sampling distributions: histograms of the estimates in {drawn_from(view)}, each scaled "
        "to the same height. Spikes show estimates that take few values."
    )
    if 0 < outside < NOTABLE_SHARE:
        caption += " Under 0.5% of any row lies beyond its axis."
    x = labels if len(set(labels)) > 1 else labels[0]
    return layout.finish(x, view.axis_label("n") if down == "n" else "", caption)


def qq(view: StudyView) -> CaptionedFigure:
    """Draw a normal Q-Q plot for each estimator, with a line for each of a few sample sizes."""

    def spread(point: Point) -> float:
        return quartile_spread(view.sample(point).sorted_x)

    theme, chosen = view.theme, with_estimates(view).at_most(["n"], MOST_LINES)
    dimensions = by_series(view, *chosen.varying(["n"]))
    panels = Panels(view, chosen, dimensions, across=4, aspect=1.0)
    layout, sizes = panels.layout, panels.shown.levels("n")
    # A larger n has a darker line.
    amounts = np.linspace(-0.35, 0.4, len(sizes))[::-1] if len(sizes) > 1 else [0.0]
    styles = dict(zip(sizes, zip(amounts, DASHES[-len(sizes) :], strict=True), strict=True))
    for size, (amount, dashes) in styles.items():
        if size and len(sizes) > 1:
            layout.line_key(
                view.text(view.grid.labels.heading("n", size)),
                color=shade(MUTED, amount),
                linestyle=dashes,
            )
    normal = np.linspace(-QQ_NORMAL_EDGE, QQ_NORMAL_EDGE, 121)
    shares = np.array([*map(NormalDist().cdf, normal)])
    guide: Style = {"color": DIAGONAL, "linewidth": GUIDE_WIDTH * theme.weight}
    for axes, part in panels:
        scales.scale(axes.xaxis, -QQ_NORMAL_EDGE, QQ_NORMAL_EDGE, most=4)
        scales.scale(axes.yaxis, -QQ_ESTIMATE_EDGE, QQ_ESTIMATE_EDGE, most=6)
        axes.plot([-4, 4], [-4, 4], **guide)
        for point in part.points:
            if not spread(point):
                layout.note(
                    "Estimates whose quartiles are equal cannot be scaled, and are left out."
                )
                continue
            sample, (amount, dashes) = view.sample(point), styles[point.of("n")]
            within = np.abs(shares - 0.5) <= 0.5 - 0.5 / sample.count
            scaled = (np.quantile(sample.sorted_x, shares[within]) - sample.centre) / spread(point)
            colour = shade(view.styles[point.series.estimator].colour, amount)
            axes.plot(normal[within], scaled.clip(-99, 99), color=colour, linestyle=dashes)
            if np.abs(scaled).max() > axes.get_ylim()[1]:
                layout.note("Lines that leave a panel go on beyond it.")
        if len(axes.lines) == 1:
            axes.text(0, 3, "Equal quartiles", ha="center", size=theme.small, color=MUTED)
    layout.line_key("Normal", **guide)
    add_caveats(layout, view, panels.shown, "median_bias")
    caption = (
        f"Normal Q-Q plots of the estimates in {drawn_from(view)}, centred on their median and "
        "scaled by their interquartile range / 1.349. Normal estimates follow the diagonal."
    )
    return layout.finish("Normal quantile", "Standardised estimate", caption)
