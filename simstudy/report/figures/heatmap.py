"""This module draws a heat map, which shows one measure as a colour for each cell."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from numpy import ndarray

from simstudy.analysis.measures import Measure
from simstudy.report.figures import scales
from simstudy.report.figures.annotations import add_caveats
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.panels import Panels, row_names
from simstudy.report.figures.ranges import (
    LOG_RATIO,
    ideal,
    is_coverage,
    is_spread,
    numbers,
    ordinary,
)
from simstudy.report.figures.style import INK, CaptionedFigure, Style, plain_text
from simstudy.report.figures.text import wrapped
from simstudy.report.figures.view import StudyView
from simstudy.report.grid import Selection, SummaryRow
from simstudy.report.phrases import replications

MOST_ROWS, MOST_COLUMNS = 44, 100  # as many as can be told apart on a page
COLUMNS_PER_STEP = 13  # With this many columns every second is labelled, and so on.
LONGEST_HEADING = 12  # characters
# A row's height in ems is between these. A panel with few rows grows to about USUAL_HEIGHT.
LOWEST_ROW, TALLEST_ROW, USUAL_HEIGHT = 1.15, 2.2, 12
NARROWEST_PRINTED, MOST_PRINTED = 3.6, 120  # a cell's ems, and a panel's cells, for printed values
NOISE_REACH = 8  # The scale spans at least so many mcse on each side, so that noise stays pale.
# On a colour with less luminance than this, white text reads better than black.
DARK_LUMINANCE = 0.22


@dataclass(frozen=True)
class ColourScale:
    """A colour scale runs from `low` to `high`.

    It diverges from `centre`, if the measure can err on both sides of an ideal value.
    """

    measure: Measure
    low: float
    high: float
    centre: float | None
    log: bool

    @property
    def mapping(self) -> Any:
        import seaborn as sns  # it brings in scipy.stats, which most reports can do without

        palette = sns.color_palette("rocket_r" if self.centre is None else "vlag", as_cmap=True)
        return ScalarMappable((LogNorm if self.log else Normalize)(self.low, self.high), palette)


def _colour_scale(
    view: StudyView, measure: str, shown: Selection, rows: list[SummaryRow]
) -> ColourScale:
    values, _, flagged = numbers(rows)
    record = view.grid.measures[measure]
    log = is_spread(record) and scales.wants_log(values, LOG_RATIO)
    centre = None if record.is_rate and not is_coverage(view, measure) else ideal(view, measure)[0]
    usual = ordinary(measure, shown)
    low, high = scales.robust_range(values, np.array([values, values]), flagged, centre, log, usual)
    if centre is not None:
        noise = float(np.median([row.mcse if row.mcse > 0 else 0 for row in rows]))
        half = max(centre - low, high - centre, NOISE_REACH * noise) or 1.0
        low, high = centre - half, centre + half
    return ColourScale(record, low, high if high > low else low + (abs(low) or 1), centre, log)


def _paint(
    layout: FigureLayout,
    axes: Axes,
    table: ndarray,
    errors: ndarray,
    colours: ColourScale,
    roomy: bool,
) -> None:
    """Colour the cells of one panel.

    Where there is room, each value is printed, with no digit beyond the first of its mcse.
    """
    from seaborn.utils import relative_luminance  # put off, as in `ColourScale.mapping`

    mapping, centre, theme = colours.mapping, colours.centre, layout.theme
    axes.pcolormesh(table, cmap=mapping.cmap, norm=mapping.norm, linewidth=0.2, edgecolors="face")
    if roomy:
        for row, column in np.argwhere(np.isfinite(table)):
            value, mcse = float(table[row, column]), errors[row, column]
            shown = value
            if 0 < mcse < math.inf:
                shown = round(value, -math.floor(math.log10(mcse)))
            text = scales.number(shown, 3 if colours.measure.is_rate else 2)
            dark = relative_luminance(mapping.cmap(mapping.norm(value))) < DARK_LUMINANCE
            style: Style = {"size": theme.small * 0.9, "color": "white" if dark else INK}
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", **style)
    elif centre is not None and (below := np.argwhere(table < (colours.low + 3 * centre) / 4)).size:
        # In greyscale, the two sides of the scale look alike.
        axes.plot(*(below.T[::-1] + 0.5), ".", color=INK, markersize=1.2 * theme.weight)
        layout.note(f"Dots mark cells well below {scales.number(centre)}.")
    if np.isnan(table).any():
        layout.note("Grey cells have no value.")
    if (np.abs(mapping.norm(table[np.isfinite(table)]) - 0.5) > 0.501).any():
        layout.note("Values beyond the colour scale take the colour of its end.")
    axes.set(ylim=(len(table), 0), facecolor="#c8c8c8")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _colour_bar(layout: FigureLayout, colours: ColourScale, title: str) -> None:
    bar = layout.colour_bar(colours.mapping)
    scales.ticks(bar.ax.xaxis, colours.log)
    if colours.measure.is_rate:
        bar.ax.set_xlim(max(colours.low, 0), min(colours.high, 1))
    bar.ax.set_title(title, y=1, pad=4)
    bar.outline.set_visible(False)


def heatmap(view: StudyView, measure: str, chosen: Selection) -> CaptionedFigure:
    """Draw a measure with the view's x across each panel, and the other factors down it."""
    grid, theme, chosen = view.grid, view.theme, chosen.with_value(measure)
    across = view.x or "estimator"
    down = chosen.varying(d for d in grid.factors if d != across and d not in view.facets)
    down = down or ["estimator" if view.x and len(chosen.levels("target")) <= 6 else "target"]
    dimensions = view.others(across, *down)
    if "estimator" not in (across, *down, *dimensions):
        dimensions.append("estimator")
    most_rows = theme.most_rows(MOST_ROWS) // (2 if len(chosen.split(dimensions)) > 4 else 1)
    chosen = chosen.at_most(down, most_rows).at_most([across], MOST_COLUMNS)
    panels = Panels(view, chosen, dimensions, across=4 if len(down) < 2 else 3, wide=len(down) > 1)
    layout, keys, columns = panels.layout, [*panels.shown.split(down)], panels.shown.levels(across)
    height = max(len(keys) * LOWEST_ROW, min(len(keys) * TALLEST_ROW, USUAL_HEIGHT)) * theme.em
    layout.heights = [theme.height or height] * layout.rows
    # This guesses a cell's width. The names of the rows take more if they hold several factors.
    width = layout.panel_width * (0.6 if len(down) > 1 else 0.85) / len(columns)
    heads = [plain_text(each, LONGEST_HEADING) for each in columns]
    if across == "estimator":
        heads = [wrapped(theme, [view.labels[name]], width * 0.8, True) for name in columns]
    rows = [grid.row(point, measure) for point in panels.shown.points]
    colours, step = (
        _colour_scale(view, measure, panels.shown, rows),
        len(columns) // COLUMNS_PER_STEP + 1,
    )
    own_rows = down == ["estimator"] and any([*part.split(down)] != keys for part in panels.parts)
    for at, (axes, part) in enumerate(panels):
        keys = [*part.split(down)] if own_rows else keys
        table, errors = np.full((2, len(keys), len(columns)), np.nan)
        for point in part.points:
            place = keys.index(tuple(map(point.of, down))), columns.index(point.of(across))
            row = grid.row(point, measure)
            table[place], errors[place] = row.value, row.mcse
        roomy = width > NARROWEST_PRINTED * theme.em and table.size <= MOST_PRINTED
        _paint(layout, axes, table, errors, colours, roomy)
        labelled = own_rows or layout.starts_row(at)
        names = row_names(view, layout, down, keys) if labelled else [""] * len(keys)
        axes.set_yticks(np.arange(len(keys)) + 0.5, names)
        axes.set_xticks(np.arange(len(columns))[::step] + 0.5, heads[::step])
    _colour_bar(layout, colours, view.text(grid.labels.measure(measure)))
    add_caveats(layout, view, panels.shown, measure)
    worst = scales.number(np.nanmax([0, *(row.mcse for row in rows)]), 2)
    caption = (
        f"{view.defined(measure)}, from {replications(view.findings)}. The largest Monte Carlo "
        f"standard error is {worst}."
    )
    return layout.finish(view.x_label, "", caption)
