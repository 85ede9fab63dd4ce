"""This module draws single replications: intervals in a zip plot, and estimates in pairs."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from simstudy.analysis.intervals import limits
from simstudy.analysis.rounding import rounded
from simstudy.report.figures import scales
from simstudy.report.figures.distributions import by_series, drawn_from, window_of
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.style import INK, MUTED, CaptionedFigure, Style, shade
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.phrases import percent
from simstudy.store.spans import Span

INTERVALS, PAIRS = 500, 1000  # More replications than these would merge into a blot.
MOST_SIZES = 3
COVER_SHADE, MISS_SHADE = 0.45, -0.6  # paler and darker than the estimator's colour
LEAST_VISIBLE = 300  # Each end of an interval is extended by one such part of the axis.
MOST_WIDENING = 5  # how many times its own range an axis may span, to equal the other axis
FEW_VALUES = 60  # Estimates with no more distinct values than this get larger dots.


def zip_plot(view: StudyView) -> CaptionedFigure:
    """Draw each replication's interval around the truth, with those that miss it at the top."""
    theme, level = view.theme, view.findings.index.level
    means = view.grid.values("mean")
    chosen = (
        view.with_value("coverage")
        .without_blanks(lambda point: np.isfinite(means[point.at]))
        .at_most(["n"], MOST_SIZES)
    )
    panels = Panels(view, chosen, [*by_series(view, "n"), "n"], across=4, aspect=1.0)
    layout = panels.layout
    guide: Style = {"color": INK, "linewidth": 0.6 * theme.weight}
    for at, (axes, part) in enumerate(panels):
        (point,) = part.points
        sample = view.sample(point)
        fields = {name: sample.whole(name) for name in ("se", "lower", "upper", "df")}
        ends = np.broadcast_arrays(*limits(sample.value, **fields, level=level), sample.value)
        table = np.array(ends) - (sample.truth + sample.whole("truth"))
        lower, upper, error = table[:, ~np.isnan(table).any(0)][:, :INTERVALS]
        misses = (lower > 0) | (upper < 0)
        if (empty := lower > upper).any():
            lower, upper = np.where(empty, error, lower), np.where(empty, error, upper)
            layout.note("An empty interval is drawn as a point at its estimate.")
        # This is the truth's distance from the estimate, as a share of the way to that end of
        # the interval. Above 1, the interval misses.
        nearness_to_miss = np.nan_to_num(
            np.abs(error) / np.where(error > 0, error - lower, upper - error)
        )
        order = np.lexsort((nearness_to_miss, misses))
        heights = np.argsort(order) + 0.5
        low, high = window_of([each[np.isfinite(each)] for each in (lower, upper)], [0.0])
        scales.scale(axes.xaxis, low, high, most=5)
        low, high = axes.get_xlim()
        if (lower < low).any() or (upper > high).any():
            layout.note("Intervals that reach the edge of a panel go on beyond it.")
        colour, thin = view.styles[point.series.estimator].colour, (high - low) / LEAST_VISIBLE
        for which, amount in ((~misses, COVER_SHADE), (misses, MISS_SHADE)):
            starts, stops = (
                (lower[which] - thin).clip(low, high),
                (upper[which] + thin).clip(low, high),
            )
            shares = heights[which] / max(len(order), 1)
            axes.hlines(shares, starts, stops, color=shade(colour, amount), linewidth=0.45)
        axes.axvline(0, **guide)
        axes.axhline(level, linestyle=(0, (4, 2)), **guide)
        axes.set_ylim(-0.03, 1.01)
        axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        row = view.grid.row(point, "coverage")
        if view.grid.row(point, "failure_rate").failed > row.failed:
            layout.note("Intervals without a finite estimate are not drawn, but count in coverage.")
        layout.titles[at].append(f"coverage {rounded(row.value, row.mcse)[0]}")
    layout.line_key("Misses the truth", color=shade(MUTED, MISS_SHADE))
    layout.line_key("Covers it", color=shade(MUTED, COVER_SHADE))
    layout.line_key(f"Nominal {percent(level)}", linestyle=(0, (4, 2)), **guide)
    caption = (
        f"Zip plot: the {percent(level)} intervals of {drawn_from(view, INTERVALS)} that gave one, "
        "ranked by how nearly they miss the truth. With the right coverage, the misses begin at "
        "the dashed line. The coverage above a panel is from all replications."
    )
    return layout.finish("Interval − truth", "Rank", caption)


def paired(view: StudyView) -> CaptionedFigure:
    """Draw each estimator's estimates against its reference's, on the same data sets."""
    import seaborn as sns  # it brings in scipy.stats, which most reports can do without

    theme, grid = view.theme, view.grid
    usable = view.with_value("variance")
    by_name = {(p.cell_at, p.series.estimator, p.series.target): p for p in usable.points}
    rivals = {}
    for (cell, name, target), point in by_name.items():
        candidates = [point.series.reference or "", *view.styles]
        rival = next(p for each in candidates if (p := by_name.get((cell, each, target))))
        if rival.series.estimator != name:
            rivals[point.at] = rival
    if not rivals:
        raise NothingToDraw("it needs two estimators of one target")
    chosen = usable.restricted_to(lambda point: point.at in rivals).at_most(["n"], MOST_SIZES)
    panels = Panels(view, chosen, [*by_series(view, "n"), "n"], across=4, aspect=1.0)
    layout, xs, ys, outside = panels.layout, [], [], 0.0
    guide: Style = {"color": "#999999", "linewidth": 0.6 * theme.weight, "zorder": 0.5}
    for at, (axes, part) in enumerate(panels):
        (point,) = part.points
        rival, mark = rivals[point.at], view.styles[point.series.estimator]
        first = Span(0, PAIRS)
        both = np.array([view.sample(each).stored.field("value", first) for each in (rival, point)])
        both = both[:, np.isfinite(both).all(0)]
        truths = [rival.series.truth, point.series.truth]
        windows = [window_of([each], [truth]) for each, truth in zip(both, truths, strict=True)]
        if np.ptp(windows) <= MOST_WIDENING * np.ptp(windows, axis=1).min():
            windows = [(np.min(windows), np.max(windows))] * 2
        for axis, window in zip((axes.xaxis, axes.yaxis), windows, strict=True):
            scales.scale(axis, *window, most=5)
        low, high = np.array([axes.get_xlim(), axes.get_ylim()]).T[:, :, None]
        seen = ((low <= both) & (both <= high)).all(0)
        outside = max(outside, (~seen).sum() / max(len(seen), 1))
        style: Style = {
            "s": (4 if len(np.unique(both[0])) > FEW_VALUES else 10) * theme.weight**2,
            "linewidth": 0,
            "alpha": 0.5,
            "color": mark.colour,
        }
        sns.scatterplot(x=both[0, seen], y=both[1, seen], ax=axes, legend=False, **style)
        axes.plot(*[[low.max(), high.min()]] * 2, **guide)
        cross: Style = {"marker": "+", "markersize": theme.font_size, "color": INK, "linestyle": ""}
        if np.isfinite(truths).all():
            axes.plot(*truths, **cross)
            layout.line_key("Truth", **cross)
        del layout.titles[at][:2]  # the estimator and its line break, since the y axis names it
        xs.append(view.labels[rival.series.estimator])
        ys.append(view.labels[point.series.estimator])
    layout.line_key("Equal estimates", **guide)
    if outside:
        layout.note(f"Up to {outside:.1%} of a panel's points lie beyond its axes.")
    if any(grid.row(p, "variance").failed for q in panels.shown.points for p in (q, rivals[q.at])):
        layout.note("Replications in which either fit failed are left out.")
    caption = (
        "Paired estimates: each point is one data set, given to two estimators, from "
        f"{drawn_from(view, PAIRS)}. Points on the diagonal are data sets on which they agree."
    )
    return layout.finish(xs, ys, caption)
