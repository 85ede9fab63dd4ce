"""A measure against n, or against a param, with Monte Carlo bands and theory."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from numpy import ndarray

from simstudy.errors import listed
from simstudy.report.figures import scales
from simstudy.report.figures.annotations import band_key, beyond, caveats, draw_ideal
from simstudy.report.figures.ranges import axis_label, numbers, value_ranges
from simstudy.report.figures.sheet import Sheet
from simstudy.report.figures.style import INK, MUTED, Plate, Style, shade
from simstudy.report.figures.view import Panels, View
from simstudy.report.glossary import replications
from simstudy.report.grid import Point, Row, Selection

THEORY = {
    "exact": ("Exact theory", (0, (3.5, 2)), 0.8),
    "asymptotic": ("Large-sample theory", (0, (1, 1.6)), 1.1),
}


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
        values, limits, untrusted = numbers(rows)
        limits = np.where(untrusted, np.nan, limits).clip(*bounds)
        mark, dense = view.marks[name], len(xs) > 16
        axes.fill_between(
            xs, *limits, color=mark.colour, alpha=0.22 / len(lines) ** 0.5, linewidth=0
        )
        banded = np.pad(np.isfinite(limits[0]), 1)
        if (alone := banded[1:-1] & ~banded[:-2] & ~banded[2:]).any():
            axes.vlines(xs[alone], *limits[:, alone], color=mark.colour, alpha=0.4, linewidth=2.5)
        step = len(xs) // 6
        style: Style = mark.style(look, 0.8 if len(lines) > 6 or sheet.columns > 3 else 1) | {
            "markevery": (order * step // len(lines), step) if dense else None,
            "linewidth": (0.9 if dense or len(lines) > 6 else 1.3) * look.weight,
            "zorder": 3,
        }
        if untrusted.any():
            axes.plot(xs, values.clip(*bounds), alpha=0.45, **style)
        axes.plot(
            xs, np.where(untrusted, np.nan, values).clip(*bounds), label=view.labels[name], **style
        )
        beyond(sheet, axes, xs, values, mark.colour, "y")
        for kind, (label, dashes, width) in THEORY.items():
            theory = np.array([r.theory if r.theory_kind == kind else np.nan for r in rows], float)
            if np.isinf(theory).any():
                sheet.note("Theory is not drawn where it is infinite.")
            if (known := np.isfinite(theory)).any():
                style = {"linestyle": dashes, "linewidth": width * look.weight}
                lone: Style = {"marker": "_", "markersize": 9} if known.sum() == 1 else {}
                theory = np.where(known, theory, np.nan).clip(*bounds)
                # Exact theory lies on the line, and must be dark to show there.
                colour = shade(mark.colour, -0.65 if kind == "exact" else -0.3)
                axes.plot(xs, theory, color=colour, zorder=4, **style, **lone)
                sheet.line_key(label, color=INK, **style)
    scales.x_axis(axes, np.array([at[level] for level in part.levels(x)], float))
    axes.grid(axis="y")


def with_values(view: View, chosen: Selection, dimensions: list[str], known: ndarray) -> Selection:
    """Without the panels in which no point is `known`."""
    live = {tuple(map(point.of, dimensions)) for point in chosen.points if known[point.at]}
    return chosen.filled(lambda point: tuple(map(point.of, dimensions)) in live)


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
    if "estimator" not in dimensions:
        panels.legend()
    ranges = value_ranges(view, measure, panels.parts)
    for (axes, part), limits in zip(panels, ranges, strict=True):
        scales.scale(axes.yaxis, *limits)
        draw_lines(view, sheet, axes, part, x, lambda point: grid.row(point, measure))
        draw_ideal(view, sheet, axes.axhline, measure)
        if measure == "mean":
            _draw_truths(view, sheet, axes, part, x)
    band_key(sheet)
    caveats(sheet, view, panels.shown, measure)
    if measure not in ("failure_rate", "mean") and "estimator" not in dimensions:
        _note_twins(sheet, panels.shown, grid.values(measure))
    theory = [label for label, *_ in THEORY.values() if label in sheet.keys]
    caption = (
        f"{view.defined(measure)} against {'the sample size' if x == 'n' else x}, from "
        f"{replications(view.findings)}. Bands are 95% Monte Carlo limits, and may be narrower "
        "than the lines."
        + " Unreliable values are faded."
        * any(grid.row(p, measure).untrusted for p in panels.shown.points)
        + " Dashed lines join the values of exact theory." * ("Exact theory" in theory)
        + " Dotted lines join those of large-sample theory." * ("Large-sample theory" in theory)
        + epsilons(panels.shown) * (measure == "miss_rate")
    )
    return sheet.finish(view.x_label, axis_label(view, measure, ranges), caption)


def _note_twins(sheet: Sheet, shown: Selection, values: ndarray) -> None:
    """Name the estimators whose lines lie on one another everywhere."""
    twins = defaultdict(list)
    for (name,), line in shown.split(["estimator"]).items():
        course = [(p.cell_at, p.series.target, f"{values[p.at]:.4g}") for p in line.points]
        twins[frozenset(course)].append(name[:48])
    for names in twins.values():
        if len(names) > 1:
            sheet.note(f"The lines of {listed(names, 6)} coincide.")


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
