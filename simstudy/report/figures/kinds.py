"""This module lists the kinds of figure, and chooses those that suit a study."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simstudy.config.figures import GROUPS, figure_entries
from simstudy.report.figures.claimed import stated_density, stated_qq
from simstudy.report.figures.convergence import consistency
from simstudy.report.figures.curves import curves
from simstudy.report.figures.distributions import distributions, qq
from simstudy.report.figures.heatmap import heatmap
from simstudy.report.figures.likelihood import likelihood
from simstudy.report.figures.lollipop import lollipop
from simstudy.report.figures.mse_split import mse_split
from simstudy.report.figures.nested_loop import nested_loop
from simstudy.report.figures.replications import paired, zip_plot
from simstudy.report.figures.standardized import standardized
from simstudy.report.figures.style import CaptionedFigure, styled_quietly
from simstudy.report.figures.view import NothingToDraw, StudyView
from simstudy.report.grid import Selection
from simstudy.report.tables.layout import free_name

MOST_BY_DEFAULT = 6
USUAL = ("bias", "variance", "mse", "coverage")
# This gives the figure that bears on a word in a claim, where that is not the word itself.
EVIDENCE = {"consistent": "consistency", "rate": "consistency", "asymptotically_normal": "qq"}
EVIDENCE |= {"efficient": "efficiency", "rejection": "power", "unbiased": "bias", "same": "paired"}
EVIDENCE |= {"failure_rate": "failures", "miss_rate": "consistency", "mean": "bias"}
OVERVIEWS = {"lollipop": lollipop, "heatmap": heatmap, "nested_loop": nested_loop}
MEASURE_OF_KIND = {"mse_split": "mse", "consistency": "miss_rate", "zip": "coverage"}
MEASURE_OF_KIND |= {"power": "rejection", "failures": "failure_rate"}

NOTABLE_FAILURE_RATE = 0.01  # Above this failure rate, the figure of failures is among the first.
# The consistency figure is drawn by default only if the sizes span this factor.
SPAN_FOR_CONSISTENCY = 100


def measure_figure(
    view: StudyView, measure: str, chosen: Selection | None = None
) -> CaptionedFigure:
    """Draw a measure as curves if there is an x axis, and else as a lollipop plot."""
    draw = curves if view.x else lollipop
    return draw(view, measure, chosen or view.select(measure))


def failures(view: StudyView) -> CaptionedFigure:
    """Draw the failure rates, for one target of each set that fails in the same way."""
    chosen, rates = view.select("failure_rate"), view.grid.values("failure_rate")
    # A fit fails for all its targets at once, so targets with the same rates are drawn once.
    patterns: dict[frozenset, str] = {}
    for (target,), part in chosen.split(["target"]).items():
        pattern = [(p.cell_at, p.series.estimator, rates[p.at]) for p in part.points if rates[p.at]]
        patterns.setdefault(frozenset(pattern), target)
    targets = {target for pattern, target in patterns.items() if pattern}
    if not targets:
        raise NothingToDraw("no fit failed")
    figure = measure_figure(
        view, "failure_rate", chosen.restricted_to(lambda p: p.of("target") in targets)
    )
    if len(targets) < len(chosen.levels("target")):
        figure.caption += " The other targets have the same failures, or none."
    return figure


def measure_of(view: StudyView, kind: str) -> str | None:
    """Return the measure that a kind of figure shows, if it shows one."""
    if kind in OVERVIEWS:
        claimed = [each for each in _claimed(view) if each in view.grid.measures]
        usual = (each for each in (*claimed, "bias", "mean") if _has(view, each))
        return view.options["measure"] or next(usual, "failure_rate")
    return kind if kind in view.grid.measures else MEASURE_OF_KIND.get(kind)


def _overview(kind: str) -> Callable[[StudyView], CaptionedFigure]:
    """Return the function that draws one of the `OVERVIEWS`, for the measure that suits a view."""

    def drawn(view: StudyView) -> CaptionedFigure:
        measure = str(measure_of(view, kind))
        return OVERVIEWS[kind](view, measure, view.select(measure))

    return drawn


def _distributions(view: StudyView) -> CaptionedFigure:
    return standardized(view) if view.options["standardize"] else distributions(view)


DRAW: dict[str, Callable[[StudyView], CaptionedFigure]] = {
    "distributions": _distributions,
    "mse_split": mse_split,
    "consistency": consistency,
    "qq": qq,
    "stated_density": stated_density,
    "stated_qq": stated_qq,
    "zip": zip_plot,
    "power": lambda view: measure_figure(view, "rejection"),
    "paired": paired,
    "failures": failures,
    "likelihood": likelihood,
    **{kind: _overview(kind) for kind in OVERVIEWS},
}


def draw(view: StudyView, kind: str) -> CaptionedFigure:
    """Draw one kind of figure. Raises `NothingToDraw` if the study lacks what it needs."""
    with styled_quietly(view.theme):
        return measure_figure(view, kind) if kind in view.grid.measures else DRAW[kind](view)


def _claimed(view: StudyView) -> list[str]:
    """Return the kinds of figure that bear on the claims, in the claims' order."""
    own, words = view.findings.index.measures, view.findings.index.called_in_claims()
    kinds = dict.fromkeys(word if word in own else EVIDENCE.get(word, word) for word in words)
    return [kind for kind in kinds if kind in DRAW or kind in view.grid.measures]


def _has(view: StudyView, measure: str) -> bool:
    return bool(view.select(measure, needed=False).with_value(measure).points)


def _differ_only_in_intervals(view: StudyView, everything: Selection) -> bool:
    """Return whether all estimators of each target have the same mean in each cell."""
    means = view.grid.values("mean")
    found = {(p.cell_at, p.series.target, f"{means[p.at]:.9g}") for p in everything.points}
    return len(found) == len({place[:2] for place in found})


def default_kinds(view: StudyView) -> list[str]:
    """Return the kinds of figure to draw if the config names none.

    Bias, variance and MSE come first, then the claims' measures and the user's, and then the rest.
    A study of intervals, of tests or of stated distributions leads with the figures for those.
    """
    everything = view.select("failure_rate", needed=False)
    rates = view.grid.values("failure_rate")[[point.at for point in everything.points]]
    sizes = [point.cell.n for point in everything.points if point.cell.n]
    settings = len(everything.split([d for d in view.grid.factors if d != view.x]))
    has_rivals = len(everything.split(["target", "estimator"])) > len(everything.levels("target"))
    has_truth, claimed = _has(view, "bias"), _claimed(view)
    possible = {
        "failures": bool(np.any(rates > 0)),
        "consistency": has_truth and len(set(sizes)) > 1,
        "mse_split": has_truth and has_rivals,
        "paired": has_rivals,
        "power": _has(view, "rejection"),
        **dict.fromkeys(("distributions", "qq"), _has(view, "mean")),
    }
    wanted = ["bias" if has_truth else "mean", "variance", "mse"]
    if has_rivals and _has(view, "coverage") and _differ_only_in_intervals(view, everything):
        wanted, possible["mse_split"] = ["coverage", "interval_width", "zip", wanted[0]], False
    has_tests = any("p_value" in point.series.gives for point in everything.points)
    if has_tests and (not has_truth or _differ_only_in_intervals(view, everything)):
        wanted.insert(0, "power")
    if any("~" in each["claim"] for each in view.findings.index.claims):
        wanted[:0] = ["stated_density", "stated_qq"]
    if np.any(rates > NOTABLE_FAILURE_RATE):
        wanted.append("failures")
    wanted += [*claimed, *view.findings.index.measures]
    if has_tests:
        wanted.append("power")
    if settings > view.options["panels"]:
        wanted[3:3] = ["heatmap", "nested_loop"]
    later = ["distributions", "failures", "mse_split"]
    if max(sizes, default=0) >= SPAN_FOR_CONSISTENCY * min(sizes, default=1):
        later.append("consistency")
    # Intervals are worth a figure where they are the rule, not where one estimator has them.
    usual = 2 * len(view.select("coverage", needed=False).points) >= len(everything.points)
    later.insert(1 if usual else len(later), "coverage")
    if len(set(sizes)) > 1:
        later.append("qq")
    kinds = [
        kind
        for kind in dict.fromkeys([*wanted, *later])
        if (_has(view, kind) if kind in view.grid.measures else possible.get(kind, True))
    ]
    return kinds[:MOST_BY_DEFAULT]


class FigureRequest(NamedTuple):
    """A request names one figure to draw. `options` are its own, with its `kind` among them."""

    name: str
    options: dict[str, Any]
    is_asked_for: bool
    """Whether the user named the figure.

    One that comes from `default` or `all` is left out without a remark if it cannot be drawn.
    """


def requests(view: StudyView) -> list[FigureRequest]:
    """Return the figures that the view's `kinds` stand for, each with a name of its own."""
    entries = figure_entries(view.options)
    taken = {each["name"].lower() for each in entries if "name" in each}
    unnamed = {each["kind"] for each in entries if "name" not in each}
    found: list[FigureRequest] = []
    for entry in entries:
        if entry["kind"] in GROUPS:
            kinds = default_kinds(view.for_figure(entry))
            for kind in [*kinds, *USUAL, *DRAW] if entry["kind"] == "all" else kinds:
                if kind not in unnamed and kind.lower() not in taken:
                    found.append(
                        FigureRequest(free_name(kind, taken), entry | {"kind": kind}, False)
                    )
        elif entry not in [each.options for each in found]:
            name = entry.get("name") or free_name(entry["kind"], taken)
            found.append(FigureRequest(name, entry, True))
    return found
