"""This module draws what the claims state beside what was simulated."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy import ndarray

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.claims import ClaimChecker
from simstudy.analysis.differences import single_measure
from simstudy.analysis.kolmogorov import stated_cdf, stated_quantiles
from simstudy.analysis.statements import DISTRIBUTION, ClaimPart
from simstudy.errors import Invalid
from simstudy.report.figures import scales
from simstudy.report.figures.annotations import mark_out_of_range
from simstudy.report.figures.distributions import (
    NOTABLE_SHARE,
    by_series,
    drawn_from,
    window_of,
    with_estimates,
)
from simstudy.report.figures.histograms import distinct_values, histogram, takes_few_values
from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.panels import Panels
from simstudy.report.figures.ranges import ideal
from simstudy.report.figures.style import (
    BAR_SHADE,
    DIAGONAL,
    GUIDE_WIDTH,
    INK,
    LONGEST_LABEL,
    MARK_SIZE,
    MUTED,
    SPIKE_WIDTH,
    CaptionedFigure,
    Style,
    plain_text,
    shade,
)
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.grid import Point, Selection

MOST_SIZES = 4  # a row of panels
MOST_FORMULAS = 4  # one for each of the MARKERS
MOST_CROSSES = 12  # along one line
TALLEST_DENSITY = 1.5  # relative to the tallest bar, since a pole would flatten everything else
DASHES = ("solid", (0, (4, 1.5)), (0, (1, 1.2)), (0, (4, 1.2, 1, 1.2)))
MARKERS = ("x", "+", "1", "2")
SHARES = np.linspace(0.005, 0.995, 100)  # the probabilities whose quantiles a Q-Q plot shows

SeriesKey = tuple[int, str, str]
Predictions = dict[str, dict[SeriesKey, float]]
"""Predictions hold, for the text of a claim's right side, its value for each series."""


def _key(point: Point) -> SeriesKey:
    return point.cell_at, point.series.estimator, point.series.target


def _questions(view: StudyView) -> Iterator[tuple[ClaimPart, Case, SeriesKey]]:
    """Yield each part of each claim in each cell, with the series that it is about."""
    index = view.findings.index
    for claim in ClaimChecker(index, index.claims).claims:
        for part, case, _ in claim.questions:
            series = next(case.all_series())
            yield part, case, (case.claim_cell.at, series.estimator, series.target)


def predictions(view: StudyView, measure: str) -> Predictions:
    """Return the right sides of the claims `measure(E) == formula`, except the ideal value."""
    found: Predictions = defaultdict(dict)
    if view.options["average"]:  # Claims are about single targets.
        return {}
    for part, case, key in _questions(view):
        if part.kind != "comparison" or part.operator != "==":
            continue
        single, right = single_measure(part.arithmetic), part.arithmetic.sides[1]
        if single and single.measure == measure and len(part.arithmetic.terms) == 1:
            value = float(evaluated([right], [case], np.zeros((1, 1, 1)))[0][0, 0])
            if right.names or value != ideal(view, measure)[0]:
                found[part.texts[1]][key] = value
    return dict(list(found.items())[:MOST_FORMULAS])


def draw_predictions(
    view: StudyView, layout: FigureLayout, axes: Axes, part: Selection, x: str, stated: Predictions
) -> None:
    """Draw each prediction as a thin line with crosses, on axes of a measure against `x`."""
    low, high = axes.get_ylim()
    for marker, (text, values) in zip(MARKERS, stated.items(), strict=False):
        style: Style = _style(view, marker) | {"linewidth": 0.6 * view.theme.weight}
        for line in part.split(["estimator"]).values():
            at = view.grid.numbers[x]
            pairs = sorted((at[p.of(x)], values[_key(p)]) for p in line.points if _key(p) in values)
            if pairs:
                xs, ys = np.array(pairs, float).T
                seen = ys.clip(*scales.drawable(low, high))
                # The line goes under the estimator's own, whose colour it would hide.
                line_only: Style = style | {"marker": ""}
                markers_only: Style = style | {"linestyle": ""}
                axes.plot(xs, seen, zorder=2.5, **line_only)
                axes.plot(xs, seen, zorder=5, markevery=len(xs) // MOST_CROSSES + 1, **markers_only)
                mark_out_of_range(layout, axes, xs, ys, INK, "y")
                layout.line_key(_label(text), **style)


def mark_predictions(
    view: StudyView,
    layout: FigureLayout,
    axes: Axes,
    points: list[Point],
    ys: ndarray,
    stated: Predictions,
) -> None:
    """Draw each prediction as crosses, on axes with a measure along x and `points` at `ys`."""
    for marker, (text, values) in zip(MARKERS, stated.items(), strict=False):
        xs = np.array([values.get(_key(point), np.nan) for point in points])
        if np.isfinite(xs).any():
            style: Style = _style(view, marker) | {"linestyle": ""}
            axes.plot(xs, ys, zorder=5, **style)
            mark_out_of_range(layout, axes, ys, xs, INK, "x")
            layout.line_key(_label(text), **style)


def _style(view: StudyView, marker: str) -> Style:
    size = MARK_SIZE * view.theme.weight
    return {"color": INK, "marker": marker, "markersize": size, "markeredgewidth": 0.7}


def _label(text: str) -> str:
    return plain_text(f"Claim: {text}", LONGEST_LABEL)


class _StatedDistributions:
    """This layout has a panel for each series whose distribution a claim states with `~`."""

    def __init__(self, view: StudyView, aspect: float) -> None:
        self.view = view
        self.stated: dict[SeriesKey, list[tuple[ClaimPart, Case]]] = defaultdict(list)
        for part, case, key in _questions(view):
            if part.kind == DISTRIBUTION and _is_defined(part, case):
                self.stated[key].append((part, case))
        if not self.stated:
            raise NothingToDraw("no claim states a distribution, as Q ~ chi2(n - 1) does")
        chosen = with_estimates(view).restricted_to(lambda point: _key(point) in self.stated)
        chosen = chosen.without_blanks(lambda point: view.sample(point).count)
        chosen = chosen.at_most(["n"], len(view.options["sample_sizes"]) or MOST_SIZES)
        self.panels = Panels(view, chosen, [*by_series(view, "n"), "n"], across=4, aspect=aspect)
        self.layout = self.panels.layout
        texts = (part.texts[1] for each in self.stated.values() for part, _ in each)
        self.order = {text: at for at, text in enumerate(dict.fromkeys(texts))}

    def __iter__(self) -> Iterator[tuple[Axes, ndarray, str, list[tuple[ClaimPart, Case, Style]]]]:
        """Yield each panel with its ordered estimates, their colour, and what is stated of them."""
        for axes, selection in self.panels:
            (point,) = selection.points
            curves = []
            for part, case in self.stated[_key(point)]:
                dashes = DASHES[self.order[part.texts[1]] % len(DASHES)]
                curves.append(
                    (part, case, {"linestyle": dashes, "linewidth": self.view.theme.weight})
                )
            colour = self.view.styles[point.series.estimator].colour
            yield axes, np.sort(self.view.sample(point).value), colour, curves


def _is_defined(part: ClaimPart, case: Case) -> bool:
    """Return whether the stated distribution exists in this cell, which chi2(0) does not."""
    try:
        return bool(np.isfinite(stated_quantiles(part, case, np.array([0.5]))).all())
    except Invalid:
        return False


def stated_density(view: StudyView) -> CaptionedFigure:
    """Draw a histogram of each series, under the density that a claim states for it."""
    figure = _StatedDistributions(view, aspect=0.85)
    layout, outside, kinds = figure.layout, 0.0, []
    for axes, x, colour, curves in figure:
        middles = [q for p, c, _ in curves for q in stated_quantiles(p, c, np.array([0.1, 0.9]))]
        low, high = window_of([x], middles)
        inside, span = x[(low <= x) & (x <= high)], high - low or 1.0
        outside = max(outside, 1 - len(inside) / len(x))
        quantiles = np.array([stated_quantiles(part, case, SHARES) for part, case, _ in curves])
        is_whole = bool((quantiles % 1 == 0).all())
        has_spikes = is_whole and takes_few_values(inside, span)
        kinds.append("Probability" if has_spikes else "Density")
        if has_spikes:
            values, counts = distinct_values(inside, span)
            heights, edges = counts / len(x), np.arange(np.floor(low) - 0.5, high + 1)
            axes.vlines(values, 0, heights, color=colour, linewidth=SPIKE_WIDTH * view.theme.weight)
        elif np.ptp(inside) == 0:
            heights, edges = np.zeros(1), np.linspace(low, low + span, 200)
            axes.axvline(inside[0], color=colour, linewidth=SPIKE_WIDTH * view.theme.weight)
        else:
            edges, heights = histogram(inside, span)
            heights = heights / len(x)
            bars: Style = {
                "facecolor": shade(colour, BAR_SHADE),
                "edgecolor": colour,
                "linewidth": 0.5,
            }
            axes.fill(edges.repeat(2), np.pad(heights.repeat(2), 1), **bars)
            edges = edges if is_whole else np.linspace(low, high, 300)
        tallest = heights.max()
        for part, case, style in curves:
            density = np.diff(stated_cdf(part, case, edges)) / np.diff(edges)
            style |= {"marker": "o", "markersize": 2.5} if has_spikes else {}
            axes.plot(edges[1:] / 2 + edges[:-1] / 2, density, color=INK, zorder=4, **style)
            layout.line_key(plain_text(part.texts[1], LONGEST_LABEL), color=INK, **style)
            tallest = max(tallest, min(density.max(), TALLEST_DENSITY * heights.max() or np.inf))
        scales.scale(axes.xaxis, low, high, most=5)
        scales.scale(axes.yaxis, 0, tallest, most=4)
        axes.set_ylim(0, None)
    layout.key(Patch(facecolor=shade(MUTED, BAR_SHADE), linewidth=0), "Simulated")
    if outside >= NOTABLE_SHARE:
        layout.note(f"Up to {outside:.1%} of a panel's values lie beyond its axis.")
    caption = (
        f"Histograms of the values in {drawn_from(view)}, under the distribution that a claim "
        "states for them."
    )
    return layout.finish("Value", kinds if len(set(kinds)) > 1 else kinds[0], caption)


def stated_qq(view: StudyView) -> CaptionedFigure:
    """Draw a Q-Q plot of each series against the distribution that a claim states for it."""
    figure = _StatedDistributions(view, aspect=1.0)
    layout = figure.layout
    guide: Style = {"color": DIAGONAL, "linewidth": GUIDE_WIDTH * view.theme.weight}
    for axes, x, colour, curves in figure:
        # Few replications have no quantiles far out in the tails.
        shares = SHARES[np.abs(SHARES - 0.5) <= 0.5 - 0.5 / (len(x) + 1)]
        simulated = np.quantile(x, shares, method="inverted_cdf")
        ends = [simulated[0], simulated[-1]]
        for part, case, style in curves:
            stated = stated_quantiles(part, case, shares)
            style["linewidth"] = 1.4 * view.theme.weight
            axes.plot(stated, simulated, color=colour, **style)
            layout.line_key(plain_text(part.texts[1], LONGEST_LABEL), color=MUTED, **style)
            ends += [stated[0], stated[-1]]
        for axis in (axes.xaxis, axes.yaxis):
            scales.scale(axis, min(ends), max(ends), most=5)
        axes.plot(axes.get_xlim(), axes.get_xlim(), zorder=1, **guide)
    layout.line_key("Equal", **guide)
    caption = (
        f"Q-Q plots of the values in {drawn_from(view)} against the distribution that a claim "
        "states, from the 0.5% to the 99.5% quantile. Where the claim holds, the line follows the "
        "diagonal."
    )
    return layout.finish("Stated quantile", "Simulated quantile", caption)
