"""A measure against n, or against a param, with Monte Carlo bands and theory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy import ndarray

from simstudy.errors import listed
from simstudy.report.figures import scales
from simstudy.report.figures.sheet import Sheet
from simstudy.report.figures.style import INK, MUTED, Plate, Style, shade
from simstudy.report.figures.view import Panels, View
from simstudy.report.glossary import GLOSSARY, defined, percent, replications
from simstudy.report.grid import Point, Row, Selection

SPREADS = {"variance", "empirical_se", "mse", "rmse", "mae", "median_abs_error", "model_se"}
SPREADS |= {"mean_se", "interval_width"}
SHARES = {"coverage", "bias_eliminated_coverage", "rejection", "miss_rate", "failure_rate"}
THEORY = {
    "exact": ("Exact theory", (0, (3.5, 2))),
    "asymptotic": ("Large-sample theory", (0, (1, 1.6))),
}


def ideal(view: View, measure: str) -> tuple[float | None, str]:
    """The value that a measure is read against, and its name in a legend if it needs one."""
    level = view.findings.index.level
    if measure.endswith("coverage"):
        return level, f"Nominal {percent(level)}"
    if measure == "rejection":
        return 1 - level, f"Nominal size {percent(1 - level)}"
    if measure.endswith("efficiency"):
        return 1.0, ""
    return None if measure in SPREADS or measure == "mean" else 0.0, ""


def numbers(rows: list[Row]) -> tuple[ndarray, ndarray, ndarray]:
    """The values, their limits (2 × rows), and whether each has heavy tails."""
    table = np.array([(row.value, row.lower, row.upper) for row in rows], float).T
    table[~np.isfinite(table)] = np.nan
    return table[0], table[1:], np.array([row.heavy for row in rows])


def value_range(
    view: View, measure: str, rows: list[Row], may_log: bool = True
) -> tuple[float, float, bool]:
    """The least and greatest value to show, and whether on a log scale."""
    rows = [row for row in rows if np.isfinite(row.value)]
    values, limits, heavy = numbers(rows)
    if measure in SHARES:
        # A range of at least 0.04 round a nominal level, lest noise look like a fault.
        nominal = (ideal(view, measure)[0] or np.nan) + np.array([-0.02, 0.02])
        ends = np.clip([*values, *limits.ravel(), *nominal], 0, 1)
        return 0.0 if "coverage" not in measure else np.nanmin(ends), np.nanmax(ends), False
    positive = measure in SPREADS or measure.endswith("efficiency")
    log = may_log and positive and scales.wants_log(values, 10 if measure in SPREADS else 30)
    origin = 0.0 if measure in SPREADS else ideal(view, measure)[0]
    low, high = scales.reach(values, limits, heavy, origin, log)
    room = (low / 3, high * 3) if log else (low - (high - low) / 2, high + (high - low) / 2)
    near = [row.theory for row in rows if room[0] < row.theory < room[1]]
    return max(min([low, *near]), 0 if positive else -np.inf), max([high, *near]), log


def caveats(sheet: Sheet, view: View, shown: Selection, measure: str) -> None:
    """Say which estimators have heavy tails, failures or no value."""
    rows = [(point.series.estimator, view.grid.row(point, measure)) for point in shown.points]

    def note(test: Callable[[Row], Any], sentence: str) -> None:
        if names := dict.fromkeys(name for name, row in rows if test(row)):
            sheet.note(sentence.format(listed((name[:48] for name in names), 4)))

    note(
        lambda row: row.heavy,
        "Heavy tails make some values of {} unreliable; those have no limits.",
    )
    note(lambda row: np.isnan(row.value), "In some cells there is no value for {}.")
    if measure != "failure_rate":
        note(lambda row: row.failed and np.isfinite(row.value), "Failed fits of {} are left out.")


def beyond(
    sheet: Sheet, axes: Axes, places: ndarray, values: ndarray, colour: Any, along: str
) -> None:
    """Arrowheads at the edge for values that lie beyond the axis `along`, "x" or "y"."""
    low, high = getattr(axes, f"get_{along}lim")()
    # Matplotlib's carets, which no estimator has for its marker.
    heads = (7, 6) if along == "y" else (4, 5)
    for edge, out, head in zip((low, high), (values < low, values > high), heads, strict=True):
        if out.any():
            xy = places[out], np.full(out.sum(), edge)
            style: Style = {"marker": head, "markersize": 6 * sheet.look.weight, "clip_on": False}
            axes.plot(*xy[:: 1 if along == "y" else -1], ls="", color=colour, zorder=6, **style)
            sheet.note("Arrowheads at the edge mark values beyond the axis.")


def draw_lines(
    view: View, sheet: Sheet, axes: Axes, part: Selection, x: str, row: Callable[[Point], Row]
) -> None:
    """A line for each estimator, on axes whose y limits are set."""
    at, look = view.grid.numbers[x], view.look
    low, high = axes.get_ylim()
    log = axes.get_yscale() == "log"
    bounds = (low / 1e3, high * 1e3) if log else (low - 20 * (high - low), high + 20 * (high - low))
    lines = part.split(["estimator"])
    for order, ((name,), line) in enumerate(lines.items()):
        points = sorted(line.points, key=lambda point: at[point.of(x)])
        xs, rows = np.array([at[point.of(x)] for point in points], float), [*map(row, points)]
        values, limits, heavy = numbers(rows)
        limits = np.where(heavy, np.nan, limits).clip(*bounds)
        mark, dense = view.marks[name], len(xs) > 16
        axes.fill_between(xs, *limits, color=mark.colour, alpha=0.2, linewidth=0)
        banded = np.pad(np.isfinite(limits[0]), 1)
        if (alone := banded[1:-1] & ~banded[:-2] & ~banded[2:]).any():
            axes.vlines(xs[alone], *limits[:, alone], color=mark.colour, alpha=0.4, linewidth=2.5)
        step = len(xs) // 6
        axes.plot(
            xs,
            values.clip(*bounds),
            label=view.labels[name],
            markevery=(order * step // len(lines), step) if dense else None,
            linewidth=(0.9 if dense or len(lines) > 6 else 1.3) * look.weight,
            zorder=3,
            **mark.style(look, 0.8 if len(lines) > 6 or sheet.columns > 3 else 1),
        )
        beyond(sheet, axes, xs, values, mark.colour, "y")
        for kind, (label, dashes) in THEORY.items():
            theory = np.array([r.theory if r.theory_kind == kind else np.nan for r in rows], float)
            if np.isinf(theory).any():
                sheet.note("Theory is not drawn where it is infinite.")
            if (known := np.isfinite(theory)).any():
                style: Style = {"linestyle": dashes, "linewidth": 0.8 * look.weight}
                lone: Style = {"marker": "_", "markersize": 9} if known.sum() == 1 else {}
                theory = np.where(known, theory, np.nan).clip(*bounds)
                axes.plot(xs, theory, color=shade(mark.colour, -0.65), zorder=4, **style, **lone)
                sheet.line_key(label, color=INK, **style)
    scales.x_axis(axes, np.array([at[level] for level in part.levels(x)], float))
    axes.grid(axis="y")


def draw_ideal(view: View, sheet: Sheet, draw: Callable[..., Any], measure: str) -> None:
    """`draw` is an `axhline` or an `axvline`."""
    value, label = ideal(view, measure)
    if value is not None:
        style: Style = {"color": MUTED, "linewidth": 0.7 * view.look.weight}
        draw(value, zorder=1.8, **style)
        if label:
            sheet.line_key(label, **style)


def band_key(sheet: Sheet) -> None:
    sheet.key(Patch(color=MUTED, alpha=0.25, linewidth=0), "95% Monte Carlo limits")


def with_values(view: View, chosen: Selection, dimensions: list[str], known: ndarray) -> Selection:
    """Without the panels in which no point is `known`."""
    live = {tuple(map(point.of, dimensions)) for point in chosen.points if known[point.at]}
    return chosen.where(lambda point: tuple(map(point.of, dimensions)) in live)


def curves(view: View, measure: str, chosen: Selection) -> Plate:
    x, grid = str(view.x), view.grid
    dimensions = view.others(x)
    chosen = chosen.where(lambda point: point.of(x))
    panels = Panels(
        view,
        with_values(view, chosen, dimensions, np.isfinite(grid.values(measure))),
        dimensions,
        wide=chosen.rivals > 6,
    )
    sheet = panels.sheet
    panels.legend()
    for axes, part in panels:
        # Shares have one scale, so that panels can be compared.
        scaled = panels.shown if measure in SHARES else part
        rows = [grid.row(point, measure) for point in scaled.points]
        truths = [point.series.truth for point in part.points if measure == "mean"]
        rows += [Row(truth) for truth in truths]
        scales.scale(axes.yaxis, *value_range(view, measure, rows))
        draw_lines(view, sheet, axes, part, x, lambda point: grid.row(point, measure))
        draw_ideal(view, sheet, axes.axhline, measure)
        if measure == "mean":
            _draw_truths(view, sheet, axes, part, x)
    band_key(sheet)
    caveats(sheet, view, panels.shown, measure)
    theory = [label for label, _ in THEORY.values() if label in sheet.keys]
    caption = (
        f"{defined(measure)} against {'the sample size' if x == 'n' else x}, from "
        f"{replications(view.findings)}. Bands are 95% Monte Carlo limits, and may be narrower "
        "than the lines."
        + " Dashed lines join the values of exact theory." * ("Exact theory" in theory)
        + " Dotted lines join those of large-sample theory." * ("Large-sample theory" in theory)
        + epsilons(panels.shown) * (measure == "miss_rate")
    )
    return sheet.finish(view.x_label, GLOSSARY[measure][0], caption)


def _draw_truths(view: View, sheet: Sheet, axes: Axes, part: Selection, x: str) -> None:
    style: Style = {"color": MUTED, "linewidth": 0.7 * view.look.weight}
    for line in part.split(["estimator"]).values():
        xs, truths = np.array(
            sorted((view.grid.numbers[x][p.of(x)], p.series.truth) for p in line.points)
        ).T
        if np.isfinite(truths).any():
            axes.plot(xs, truths, zorder=1.8, **style)
            sheet.line_key("Truth", **style)


def epsilons(shown: Selection) -> str:
    """A sentence that gives the distance in `miss_rate`."""
    pairs = dict.fromkeys(f"{p.series.epsilon:g} for {p.series.target}" for p in shown.points)
    return f" ε is {listed(pairs, 6)}."
