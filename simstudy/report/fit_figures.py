"""This module draws a fit to real data: its likelihood, and the fitted model against the data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy import ndarray

from simstudy.core.model import Block, Cell
from simstudy.core.streams import Stream
from simstudy.core.table import DataTable
from simstudy.estimators.likelihood_fits import likelihood_fit
from simstudy.formula.terms import param
from simstudy.likelihood.densities import log_density
from simstudy.likelihood.functions import SymbolicFunction
from simstudy.likelihood.profile import profile_interval, profile_log_likelihood
from simstudy.likelihood.surface import Surface
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.style import (
    INK,
    LONGEST_LABEL,
    MUTED,
    Theme,
    estimator_style,
    plain_text,
    shade,
    styled_quietly,
)
from simstudy.report.phrases import percent

DEPTH = 5.0  # how far below its maximum the log-likelihood is shown
# If it does not fall so far, it is followed for this many standard errors from the estimate.
FARTHEST = 25
POINTS = 81  # along each profile
PARABOLA_REACH = 3.2  # standard errors, at which the normal approximation has fallen below DEPTH
FENCE = 6  # The histogram leaves out values this many interquartile ranges beyond the quartiles.
MOST_BARS = 60
# The Q-Q plot shows every rank at each end, where a misfit shows first, and some in between.
END_RANKS, SPREAD_RANKS = 40, 200
# Its band comes from as many simulated data sets as hold SIMULATED_VALUES, within these limits.
FEWEST_SETS, MOST_SETS, SIMULATED_VALUES = 40, 1000, 2e7
BLOCK_VALUES = 2**17  # how many values are simulated at once
BAR_COLOUR = "#cfcfcf"
COLOUR = estimator_style(0).colour
PALE = shade(COLOUR, 0.7)


def figures(
    cell: Cell, x: ndarray, column: str, table: pd.DataFrame, options: Mapping[str, Any]
) -> dict[str, Figure]:
    """Return the figures of a fit to one column, by name.

    `cell` has the fitted params, and `options` are those of the `mle` that gave them.
    """
    with styled_quietly(theme := Theme()):
        drawn = {
            "fit": _against_the_data(theme, cell, np.sort(x), plain_text(column, LONGEST_LABEL))
        }
        if any(isinstance(cell.params[name], int) for name in table.param):
            return drawn  # the likelihood of a whole number is no curve
        fit = likelihood_fit(replace(cell, has_truth=False), options)
        if fit.problem.is_slow_to_profile:
            return drawn
        surface = fit.surface(Block(np.array(x, float)[None]))
        is_profile = options.get("interval") == "profile"
        return {"likelihood": _likelihood(theme, cell, surface, table, is_profile), **drawn}


def table_figures(
    cell: Cell, data: DataTable, table: pd.DataFrame, options: Mapping[str, Any]
) -> dict[str, Figure]:
    """Return the figure of each param's profile likelihood, for a fit of statements.

    `cell` has the model that the statements make of the real `data`.
    """
    with styled_quietly(theme := Theme()):
        surface = likelihood_fit(cell, options).surface(Block(data))
        is_profile = options.get("interval") == "profile"
        return {"likelihood": _likelihood(theme, cell, surface, table, is_profile)}


def _profile(surface: Surface, name: str, estimate: float, unit: float) -> tuple[ndarray, ndarray]:
    """Return values of one param, and its profile log-likelihood less the maximum.

    `unit` is about a standard error. Each side ends at `DEPTH`, at the edge of the param's range,
    or far out on a plateau.
    """
    function = SymbolicFunction(surface.problem.density.space, param(name))
    # This is the level of an interval whose ends lie just below the bottom of the panel.
    level = 2 * NormalDist().cdf(math.sqrt(2 * (DEPTH + 0.1))) - 1
    ends = np.ravel(profile_interval(surface, function, level))
    ends = np.where(np.isnan(ends), estimate + 4 * unit * np.array([-1, 1]), ends)
    ends = ends.clip(estimate - FARTHEST * unit, estimate + FARTHEST * unit).clip(*function.range)
    # The points are closest together near the estimate.
    first, last = np.arcsinh((ends - estimate) / unit)
    steps = np.sinh(np.linspace(first, last, POINTS))
    values = np.unique(np.append(estimate + unit * steps, estimate).clip(*ends))
    return values, profile_log_likelihood(surface, [function], values[:, None])


def _likelihood(
    theme: Theme, cell: Cell, surface: Surface, table: pd.DataFrame, is_profile: bool
) -> Figure:
    """Draw a panel with the profile log-likelihood of each param in `table`."""
    spreads = table.se.fillna(table.empirical_se)
    units = spreads.where(spreads > 0, 1 / cell.n)
    layout = FigureLayout(theme, [[]] * len(table), min(len(table), 3))
    cut = -(NormalDist().inv_cdf(0.5 + cell.level / 2) ** 2) / 2
    for axes, each, unit in zip(layout.axes, table.itertuples(), units, strict=True):
        values, drops = _profile(surface, each.param, each.estimate, unit)
        label = "profile likelihood" if len(table) > 1 else "likelihood"
        layout.key(axes.plot(values, drops, color=COLOUR)[0], label)
        # Exact intervals come with a maximum in a corner, where no parabola or cut applies.
        if is_profile and each.se > 0:
            near = np.linspace(-PARABOLA_REACH, PARABOLA_REACH, 101)
            style: dict[str, Any] = {"color": estimator_style(1).colour, "linestyle": "--"}
            curve = axes.plot(each.estimate + each.se * near, -(near**2) / 2, **style)
            layout.key(curve[0], "normal approximation")
        if is_profile:
            line = axes.axhline(cut, color=MUTED, linewidth=0.7, linestyle=":")
            layout.key(line, f"{percent(cell.level)} limit")
        layout.key(axes.plot(each.estimate, 0, "o", color=INK, markersize=3.5)[0], "estimate")
        axes.set_ylim(-DEPTH, 0.3)
        _plain_ticks(axes)
    caption = f"The log-likelihood of the {cell.model.name} model around its maximum."
    if is_profile:
        caption += (
            " The interval is where it lies above the dotted line. The closer it is to the normal "
            "approximation, the better the standard error describes it."
        )
    return layout.finish(list(map(plain_text, table.param)), "Log-likelihood − maximum", caption)


def _against_the_data(theme: Theme, cell: Cell, x: ndarray, column: str) -> Figure:
    """Draw the fitted density over a histogram of the sorted data `x`, beside a Q-Q plot."""
    layout = FigureLayout(theme, [["Distribution"], ["Quantiles"]], 2)
    discrete = bool(cell.model.likelihood and cell.model.likelihood.discrete)
    is_angle = bool(cell.model.likelihood and cell.model.likelihood.circular)
    direction = np.angle(np.exp(1j * x).sum()) if is_angle else 0.0
    if is_angle and x[0] >= 0:
        direction %= 2 * math.pi

    def in_order(values: ndarray) -> ndarray:
        """Sort the values, after wrapping angles to within π of the data's mean direction."""
        if is_angle:
            values = values - 2 * math.pi * np.rint((values - direction) / (2 * math.pi))
        return np.sort(values)

    x = in_order(x)
    _draw_density(layout, layout.axes[0], cell, x, discrete)
    _draw_quantiles(layout, layout.axes[1], cell, x, discrete, in_order)
    for axes in layout.axes:
        _plain_ticks(axes, discrete)
    caption = f"The fitted {cell.model.name} model against the data."
    ys = ["Probability" if discrete else "Density", f"{column}, in order"]
    xs = [column, f"{'Mean' if discrete else 'Median'} of that rank under the fit"]
    return layout.finish(xs, ys, caption)


def _draw_density(layout: FigureLayout, axes: Axes, cell: Cell, x: ndarray, discrete: bool) -> None:
    """Draw a histogram of the sorted data, under the fitted density or probabilities."""
    first, third = np.quantile(x, [0.25, 0.75])
    reach = FENCE * (third - first) or math.inf
    inside = x[(x >= first - reach) & (x <= third + reach)]
    low, high = inside[0], inside[-1]
    if beyond := len(x) - len(inside):
        layout.note(
            f"The left panel leaves out {beyond:,} of {len(x):,} values, far from the rest."
        )
    # The number of bars grows with the cube root of n, as in the Freedman–Diaconis rule.
    count = int(
        np.clip(
            2 * len(x) ** (1 / 3) * (high - low) / (reach / 3), len(x) ** (1 / 3) + 3, MOST_BARS
        )
    )
    if discrete:
        width = math.ceil((high - low + 1) / MOST_BARS)
        edges = np.arange(low - 0.5, high + width, width)
        grid = np.unique(np.linspace(low, high, 200).round())
    else:
        edges = np.histogram_bin_edges(inside, count)
        grid = np.linspace(edges[0], edges[-1], 400)
    bars = np.histogram(x, edges)[0] / len(x) / np.diff(edges)
    axes.bar(edges[:-1], bars, np.diff(edges), align="edge", color=BAR_COLOUR, linewidth=0.4)
    layout.key(Patch(color=BAR_COLOUR), "data")
    density = np.exp(log_density(cell.model, cell.params, grid))
    dots: dict = {"marker": "o", "markersize": 3} if discrete and len(grid) <= MOST_BARS else {}
    layout.key(axes.plot(grid, density, color=COLOUR, **dots)[0], f"fitted {cell.model.name}")
    axes.set_ylim(0, 1.08 * np.clip(np.nanmax(density), bars.max(), 2 * bars.max()))


def _draw_quantiles(
    layout: FigureLayout,
    axes: Axes,
    cell: Cell,
    x: ndarray,
    discrete: bool,
    in_order: Callable[[ndarray], ndarray],
) -> None:
    """Draw the sorted data against the order statistics of data sets drawn from the fit.

    Simulating them needs no quantile function, which not every model has.
    """
    spread = np.linspace(0, len(x) - 1, SPREAD_RANKS).astype(int)
    ranks = np.unique(np.r_[0:END_RANKS, -END_RANKS:0, spread] % len(x))
    sets = int(np.clip(SIMULATED_VALUES // len(x), FEWEST_SETS, MOST_SETS))
    stream, rows = Stream("quantiles"), max(BLOCK_VALUES // len(x), 1)
    drawn = [
        in_order(cell.draw(stream.seek(at), min(rows, sets - at)).data)[:, ranks]
        for at in range(0, sets, rows)
    ]
    lower, middle, upper = np.quantile(np.vstack(drawn), [0.025, 0.5, 0.975], 0, method="nearest")
    if discrete:  # many ranks share a median, and their ranges would hide each other
        middle = np.vstack(drawn).mean(0)
    band = axes.fill_between(middle, lower, upper, color=PALE, linewidth=0)
    layout.key(band, "95% of samples from the fit, at each rank")
    axes.plot(middle, middle, color=COLOUR, linewidth=0.8)
    axes.plot(middle, x[ranks], "o", color=INK, markersize=2, markeredgewidth=0)
    least, most = min(x[0], middle[0]), max(x[-1], middle[-1])
    margin = (most - least) / 12 or 0.5
    axes.set_ylim(least - margin, most + margin)
    if len(ranks) < len(x):
        layout.note(f"The right panel shows {len(ranks)} ranks, with the {END_RANKS} at each end.")


def _plain_ticks(axes: Any, whole: bool = False) -> None:
    """Label each tick with the number itself, since the layout has no place for an offset."""
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        digits = max(math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))) + 3, 6)
        axis.set_major_formatter(lambda at, _, d=digits: f"{at + 0.0:.{d}g}".replace("-", "−"))
