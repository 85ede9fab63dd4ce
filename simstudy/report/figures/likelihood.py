"""This module draws the likelihood of a few data sets: curves for one param, contours for two."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from simstudy.errors import listed
from simstudy.report.figures import scales
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.style import COLOURS, GUIDE_WIDTH, INK, MUTED, CaptionedFigure, Style
from simstudy.report.figures.view import LONGEST_AXIS_LABEL, NothingToDraw, StudyView
from simstudy.report.grid import Point
from simstudy.report.phrases import counted, percent
from simstudy.store.likelihoods import LikelihoodGrid, Likelihoods, data_sets_shown

# An axis reaches beyond the peaks by REACH times this quantile of the likelihoods' widths. The
# widest are those of the least n, and one of them may be far wider than the rest.
WIDTH_QUANTILE, REACH = 0.85, 1.2
LOG_DEPTH = 6.0
"""A log-likelihood is drawn down to this far below its maximum."""
IN_VIEW = 3.2
"""The axes hold the params at which a log-likelihood is within this of its maximum."""
MOST_SHRINKING = 4.0
"""Contours get axes of their own if the shared ones would be this many times too long."""


def likelihood(view: StudyView) -> CaptionedFigure:
    """Draw the likelihoods that the run stored, with a panel for each cell."""
    wanted = [*view.options["params"]]

    def stored(point: Point) -> Likelihoods | None:
        return next((each for each in point.cell.likelihoods if each["asked"] == wanted), None)

    everything = view.select("failure_rate", needed=False)
    firsts = {point.cell_at: point.at for point in reversed(everything.points)}
    chosen = everything.restricted_to(lambda point: firsts[point.cell_at] == point.at).where(stored)
    if not chosen.points:
        raise NothingToDraw(
            "its curves are computed by a run whose config asks for them, of a model that has a "
            "likelihood; add it to `figures`, and run the config again"
        )
    dimensions = [d for d in view.others("n") if d in view.grid.factors]
    panels = Panels(view, chosen, [*dimensions, "n"], across=4, aspect=1.0)
    layout, labels = panels.layout, view.grid.labels
    found = [each for part in panels.parts if (each := stored(part.points[0]))]
    counts = [data_sets_shown(view.options, len(each["params"])) for each in found]
    grids = [each["grids"][:count] for each, count in zip(found, counts, strict=True)]
    scenarios = [part.points[0].cell.scenario for part in panels.parts]
    xs, ys = [], []
    for at, (axes, own) in enumerate(zip(layout.axes, found, strict=True)):
        # The panels of a scenario share their axes, so that the narrowing can be seen.
        related = [s for i, each in enumerate(grids) if scenarios[i] == scenarios[at] for s in each]
        sides = [*enumerate(own["truth"])]
        windows, close = (
            np.array([_window(each, *side) for side in sides]) for each in (related, grids[at])
        )
        if (
            len(sides) == 2
            and (np.ptp(windows, axis=1) > MOST_SHRINKING * np.ptp(close, axis=1)).any()
        ):
            windows = close
            layout.note("Where the contours would be too small to see, a panel is magnified.")
        for axis, (low, high) in zip((axes.xaxis, axes.yaxis), windows, strict=False):
            scales.scale(axis, low, high, most=4)
        names = [view.text(labels.quantity(name), LONGEST_AXIS_LABEL) for name in own["params"]]
        if len(names) == 1:
            _draw_curves(view, layout, axes, grids[at], own["truth"])
            names.append(
                "Log-likelihood − its maximum" if view.options["log"] else "Relative likelihood"
            )
        else:
            _draw_contours(view, layout, axes, grids[at], own["truth"])
        xs.append(names[0])
        ys.append(names[1] if layout.starts_row(at) else "")
    if any(each["maximum"] is None for own in grids for each in own):
        layout.note("A likelihood without a maximum is drawn against its supremum.")
    if any(np.isnan(each["heights"]).any() for own in grids for each in own):
        layout.note("A gap marks params at which the likelihood could not be maximised.")
    if others := dict.fromkeys(name for each in found for name in each["profiled"]):
        over = listed((labels.quantity(name).plain for name in others), 4)
        layout.note(f"At each point, the likelihood is maximised over {over}.")
    caption = (
        f"The likelihood of the first {counted(max(map(len, grids)), 'data set')} of each "
        "cell, each in its own colour and relative to its maximum."
    )
    if any(len(each["params"]) == 2 for each in found):
        caption += (
            f" The contours are the 50% and {percent(view.findings.index.level)} likelihood "
            "regions, by the χ² approximation that holds in regular models once n is large."
        )
    return layout.finish(xs if len({*xs}) > 1 else xs[0], ys, caption)


def _window(grids: Sequence[LikelihoodGrid], side: int, truth: float) -> tuple[float, float]:
    """Return a range of one param that holds the truth and each peak, short of any long tail."""
    lows, highs, peaks = [], [], [truth]
    for each in [grid for grid in grids if grid["maximum"]] or grids:
        heights = np.array(each["heights"])
        along = heights if heights.ndim == 1 else np.fmax.reduce(heights, 1 - side)
        values = np.array(each["axes"][side])
        near = values[along > np.nanmax(along) - IN_VIEW]
        lows.append(near.min())
        highs.append(near.max())
        peaks += each["maximum"][side : side + 1] if each["maximum"] else []
    reach = REACH * np.quantile(np.subtract(highs, lows), WIDTH_QUANTILE)
    return max(min(*lows, truth), min(peaks) - reach), min(max(*highs, truth), max(peaks) + reach)


def _maximum_style(view: StudyView) -> Style:
    return {"marker": "o", "markersize": 3.6 * view.theme.weight, "linestyle": "", "zorder": 4}


def _draw_curves(
    view: StudyView,
    layout: FigureLayout,
    axes: Axes,
    grids: list[LikelihoodGrid],
    truth: list[float],
) -> None:
    is_log, weight = view.options["log"], view.theme.weight
    low, high = (-LOG_DEPTH, 0) if is_log else (0, 1)
    scales.scale(axes.yaxis, low, high, most=4)
    axes.set_ylim(-LOG_DEPTH if is_log else 0, None)
    for grid, colour in zip(grids, COLOURS, strict=False):
        heights = np.array(grid["heights"])
        axes.plot(
            grid["axes"][0],
            heights if is_log else np.exp(heights),
            color=colour,
            linewidth=weight,
        )
        if grid["maximum"]:
            axes.plot(grid["maximum"], [0 if is_log else 1], color=colour, **_maximum_style(view))
    line: Style = {"color": INK, "linewidth": GUIDE_WIDTH * weight, "linestyle": (0, (4, 2))}
    axes.axvline(truth[0], zorder=1.5, **line)
    layout.line_key("One data set", color=MUTED, linewidth=weight)
    layout.line_key("Its maximum", color=MUTED, **_maximum_style(view))
    layout.line_key("Truth", **line)


def _draw_contours(
    view: StudyView,
    layout: FigureLayout,
    axes: Axes,
    grids: list[LikelihoodGrid],
    truth: list[float],
) -> None:
    # With two params, twice the fall in the log-likelihood is χ² on 2 degrees of freedom.
    weight, shares = view.theme.weight, sorted({0.5, view.findings.index.level}, reverse=True)
    levels, widths = [math.log(1 - share) for share in shares], [0.6 * weight, 1.2 * weight]
    for grid, colour in zip(grids, COLOURS, strict=False):
        heights = np.transpose(grid["heights"])
        axes.contour(
            *grid["axes"], heights, levels, colors=colour, linewidths=widths, linestyles="solid"
        )
        if grid["maximum"]:
            axes.plot(*grid["maximum"], color=colour, **_maximum_style(view))
    cross: Style = {"marker": "+", "markersize": view.theme.font_size, "color": INK, "ls": ""}
    axes.plot(*truth, zorder=5, markeredgewidth=weight, **cross)
    for share, width in zip(shares, widths, strict=False):
        layout.line_key(f"{percent(share)} region", color=MUTED, linewidth=width)
    layout.line_key("Maximum", color=MUTED, **_maximum_style(view))
    layout.line_key("Truth", markeredgewidth=weight, **cross)
