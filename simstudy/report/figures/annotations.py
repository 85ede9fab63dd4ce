"""This module adds guides, arrowheads and notes to the figures of measures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import CARETDOWN, CARETLEFT, CARETRIGHT, CARETUP
from matplotlib.patches import Patch
from numpy import ndarray

from simstudy.analysis.measured import Flag
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.ranges import ideal
from simstudy.report.figures.style import GUIDE_WIDTH, MARK_SIZE, MUTED, Style
from simstudy.report.figures.view import StudyView
from simstudy.report.grid import Selection, SummaryRow


def add_caveats(layout: FigureLayout, view: StudyView, shown: Selection, measure: str) -> None:
    """Say which estimators have unreliable values, failures or no value."""
    every = view.grid.rows(measure)
    rows = [(point.series.estimator, row) for point in shown.points if (row := every[point.at])]

    def note(test: Callable[[SummaryRow], Any], sentence: str) -> None:
        if names := [name for name, row in rows if test(row)]:
            layout.note(sentence.format(view.grid.estimator_list(names)))

    note(
        lambda row: row.flag == Flag.HEAVY_TAILS,
        "Heavy tails make some values of {} unreliable; no limits are drawn.",
    )
    note(
        lambda row: row.flagged and row.flag != Flag.HEAVY_TAILS,
        "Some values of {} are unreliable, as summary.csv explains; no limits are drawn.",
    )
    note(
        lambda row: np.isfinite(row.value) and np.isnan(row.lower) and not row.flagged,
        "Limits that cannot be trusted are left out for {}.",
    )
    note(lambda row: not np.isfinite(row.value), "In some cells there is no finite value for {}.")
    if measure != "failure_rate":
        common = view.findings.index.failures == "common"
        left_out = "Replications in which any fit failed" if common else "Failed fits of {}"
        note(lambda row: row.failed and np.isfinite(row.value), f"{left_out} are left out.")


def mark_out_of_range(
    layout: FigureLayout, axes: Axes, places: ndarray, values: ndarray, colour: Any, along: str
) -> None:
    """Draw arrowheads at the edge for values that lie beyond the axis `along`, "x" or "y".

    `places` are the values' coordinates on the other axis.
    """
    low, high = getattr(axes, f"get_{along}lim")()
    # No estimator has a caret for its marker.
    heads = (CARETDOWN, CARETUP) if along == "y" else (CARETLEFT, CARETRIGHT)
    for edge, out, head in zip((low, high), (values < low, values > high), heads, strict=True):
        if out.any():
            at_edge = np.full(out.sum(), edge)
            xs, ys = (places[out], at_edge) if along == "y" else (at_edge, places[out])
            style: Style = {"marker": head, "markersize": MARK_SIZE * layout.theme.weight}
            axes.plot(xs, ys, ls="", color=colour, zorder=6, clip_on=False, **style)
            layout.note("Arrowheads at the edge mark values beyond the axis.")


def draw_ideal(
    view: StudyView, layout: FigureLayout, draw: Callable[..., Any], measure: str
) -> None:
    """Draw a line at the measure's ideal value with `draw`, an `axhline` or an `axvline`."""
    value, label = ideal(view, measure)
    if value is not None:
        style: Style = {"color": MUTED, "linewidth": GUIDE_WIDTH * view.theme.weight}
        draw(value, zorder=1.8, **style)
        if label:
            layout.line_key(label, **style)


def band_key(layout: FigureLayout) -> None:
    """Add the band of Monte Carlo limits to the legend."""
    layout.key(Patch(color=MUTED, alpha=0.25, linewidth=0), "95% Monte Carlo limits")
