"""One measure over many cells at once: the lollipop plot, the heat map and the nested-loop plot."""

import math
from collections.abc import Sequence

import numpy as np
import seaborn as sns
from matplotlib.colors import LogNorm, Normalize

from simstudy.report.figures import scales
from simstudy.report.figures.curves import (
    SHARES,
    SPREADS,
    beyond,
    caveats,
    draw_ideal,
    ideal,
    numbers,
    value_range,
)
from simstudy.report.figures.sheet import Sheet
from simstudy.report.figures.style import INK, MUTED, Plate, plain_text
from simstudy.report.figures.view import NothingToDraw, Panels, View, estimator_keys, new_sheet
from simstudy.report.glossary import GLOSSARY, defined, replications
from simstudy.report.grid import Selection

MOST_STICKS, MOST_ROWS, MOST_COLUMNS, MOST_STEPS = 48, 30, 100, 400


def _row_names(view: View, sheet: Sheet, down: Sequence[str], keys: Sequence[tuple]) -> list[str]:
    if [*down] == ["estimator"]:
        return [sheet.fitted(view.labels[name]) for (name,) in keys]
    named = [
        [view.grid.named(*pair).removeprefix("Target: ") for pair in zip(down, key, strict=True)]
        for key in keys
    ]
    return [sheet.fitted(plain_text(", ".join(filter(None, each)), 80)) for each in named]


def _telling(chosen: Selection, dimensions: Sequence[str]) -> list[str]:
    return [each for each in dimensions if len(chosen.levels(each)) > 1]


def lollipop(view: View, measure: str, chosen: Selection) -> Plate:
    grid, look = view.grid, view.look
    known = np.isfinite(grid.values(measure))
    chosen = chosen.where(lambda point: known[point.at])
    down = _telling(chosen, [each for each in grid.factors if each not in view.facets])
    if not down:
        down = ["target" if len(chosen.levels("target")) > 6 else "estimator"]
    dimensions = view.others(*down)
    rivals = chosen.rivals
    grouped = down != ["estimator"]
    tall = len(chosen.split(dimensions)) <= 3
    chosen = chosen.thinned(
        down, max(MOST_STICKS // (1 if tall else 2) // (rivals if grouped else 1), 2)
    )
    panels = Panels(view, chosen, dimensions, min(view.options["panels"], 6), wide=len(down) > 1)
    sheet = panels.sheet
    every = [*panels.shown.split(down)]
    pitch = max(rivals * 0.75 + 0.6, 1.4) if grouped else 1.6
    count = len(every) if grouped else rivals
    sheet.heights = [look.height or max(count * pitch, 6) * look.em] * sheet.rows
    if grouped:
        panels.legend(linestyle="")
    for at, (axes, part) in enumerate(panels):
        keys, names = every if grouped else [*part.split(down)], part.levels("estimator")
        scaled = panels.shown if measure in SHARES else part
        low, high, log = value_range(view, measure, [grid.row(p, measure) for p in scaled.points])
        scales.scale(axes.xaxis, low, high, log, most=5)
        left, right = axes.get_xlim()
        origin = left if log else ideal(view, measure)[0] or 0.0
        for (name,), line in part.split(["estimator"]).items():
            shift = (names.index(name) - (len(names) - 1) / 2) * 0.75 / pitch if grouped else 0
            ys = np.array([keys.index(tuple(map(p.of, down))) + shift for p in line.points])
            rows, mark = [grid.row(point, measure) for point in line.points], view.marks[name]
            values, limits, heavy = numbers(rows)
            limits = np.where(heavy, np.nan, limits).clip(left, right)
            axes.hlines(ys, origin, values.clip(left, right), color=mark.colour, linewidth=0.7)
            axes.hlines(ys, *limits, color=mark.colour, alpha=0.3, linewidth=4.5 * look.weight)
            axes.plot(values, ys, ls="", label=view.labels[name], **mark.style(look, 0.9))
            beyond(sheet, axes, ys, values, mark.colour, "x")
            exact = np.array([r.theory if r.theory_kind == "exact" else np.nan for r in rows])
            if np.isfinite(exact).any():
                style = {"marker": "|", "markersize": 7 * look.weight, "color": INK, "ls": ""}
                axes.plot(exact, ys, markeredgewidth=0.8, **style)
                sheet.line_key("Exact theory", **style)
        draw_ideal(view, sheet, axes.axvline, measure)
        labels = _row_names(view, sheet, down, keys)
        axes.set_yticks(
            range(len(keys)), [""] * len(keys) if grouped and at % sheet.columns else labels
        )
        axes.set_ylim(len(keys) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        for row in range(1, len(keys) * (grouped and rivals > 1), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    sheet.line_key(
        "95% Monte Carlo limits", color=MUTED, alpha=0.3, linewidth=4.5, solid_capstyle="butt"
    )
    caveats(sheet, view, panels.shown, measure)
    caption = (
        f"{defined(measure)}, from {replications(view.findings)}. Shaded bars are 95% Monte Carlo "
        "limits, and may be narrower than the markers."
    )
    return sheet.finish(GLOSSARY[measure][0], "", caption)


def _entry(value: float, mcse: float, digits: int) -> str:
    """With no digit beyond the first of the mcse."""
    places = -math.floor(math.log10(mcse)) if 0 < mcse < math.inf else 400
    return scales.number(round(float(value), places), digits)


def heatmap(view: View, measure: str, chosen: Selection) -> Plate:
    grid, look = view.grid, view.look
    known = np.isfinite(grid.values(measure))
    chosen = chosen.where(lambda point: known[point.at])
    across = view.x or "estimator"
    down = _telling(chosen, [d for d in grid.factors if d != across and d not in view.facets])
    down = down or ["estimator" if view.x and len(chosen.levels("target")) <= 6 else "target"]
    dimensions = view.others(across, *down)
    if "estimator" not in (across, *down, *dimensions):
        dimensions.append("estimator")
    if "target" in dimensions and measure not in SHARES and len(down + dimensions) > 2:
        chosen = chosen.thinned(["target"], 4)
    crowded = len(chosen.split(dimensions)) > 4
    chosen = chosen.thinned(down, MOST_ROWS // (2 if crowded else 1)).thinned(
        [across], MOST_COLUMNS
    )
    panels = Panels(view, chosen, dimensions, across=4 if len(down) < 2 else 3, wide=len(down) > 1)
    sheet, keys, columns = panels.sheet, [*panels.shown.split(down)], panels.shown.levels(across)
    sheet.heights = [
        look.height or max(len(keys) * 1.15, min(len(keys) * 2.2, 12)) * look.em
    ] * sheet.rows
    rows = [grid.row(point, measure) for point in panels.shown.points]
    values, _, heavy = numbers(rows)
    log = measure in SPREADS and scales.wants_log(values, 30)
    centre = (
        None if measure in ("rejection", "miss_rate", "failure_rate") else ideal(view, measure)[0]
    )
    low, high = scales.reach(values, np.array([values, values]), heavy, centre, log)
    if centre is not None:
        half = max(centre - low, high - centre) or 1.0
        low, high = centre - half, centre + half
    norm = LogNorm(low, high) if log else Normalize(low, high if high > low else low + 1)
    colours = sns.color_palette("rocket_r" if centre is None else "vlag", as_cmap=True)
    for at, (axes, part) in enumerate(panels):
        keys = [*part.split(down)] if down == ["estimator"] else keys
        table, errors = np.full((2, len(keys), len(columns)), np.nan)
        for point in part.points:
            place = keys.index(tuple(map(point.of, down))), columns.index(point.of(across))
            table[place], errors[place] = grid.row(point, measure)[:2]
        image = axes.pcolormesh(table, cmap=colours, norm=norm, linewidth=0.2, edgecolors="face")
        wide = sheet.panel_width * (0.6 if len(down) > 1 else 0.85) / len(columns)
        if wide > 3.6 * look.em and table.size <= 120:
            for row, column in np.argwhere(np.isfinite(table)):
                dark = sns.utils.relative_luminance(colours(norm(table[row, column]))) < 0.3
                text = _entry(
                    table[row, column], errors[row, column], 3 if measure in SHARES else 2
                )
                style = {"size": look.small * 0.9, "color": "white" if dark else INK}
                axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", **style)
        labels = (
            _row_names(view, sheet, down, keys) if at % sheet.columns == 0 else [""] * len(keys)
        )
        axes.set_yticks(np.arange(len(keys)) + 0.5, labels)
        heads = [plain_text(each, 12) for each in columns]
        if across == "estimator":
            heads = [sheet.wrapped([view.labels[name]], wide * 0.8, True) for name in columns]
        step = len(columns) // 13 + 1
        axes.set_xticks(np.arange(len(columns))[::step] + 0.5, heads[::step])
        axes.set_ylim(len(keys), 0)
        axes.set_facecolor("#c8c8c8")
        axes.tick_params(length=0)
        sns.despine(ax=axes, left=True, bottom=True)
        if np.isnan(table).any():
            sheet.note("Grey cells have no value.")
    if values.min() < norm.vmin * (
        1 - 1e-9 * np.sign(norm.vmin)
    ) or values.max() > high + 1e-9 * abs(high):
        sheet.note("Values beyond the colour scale take the colour of its end.")
    bar = sheet.colour_bar(image)
    scales.ticks(bar.ax.xaxis, log)
    bar.ax.set_xlim(
        max(norm.vmin, 0) if measure in SHARES else norm.vmin,
        min(norm.vmax, 1) if measure in SHARES else norm.vmax,
    )
    bar.ax.set_title(GLOSSARY[measure][0], y=1, pad=4)
    bar.outline.set_visible(False)
    caveats(sheet, view, panels.shown, measure)
    caption = (
        f"{defined(measure)} in each cell, from {replications(view.findings)}. The largest Monte "
        f"Carlo standard error is {scales.number(np.nanmax([0, *(row.mcse for row in rows)]), 2)}."
    )
    return sheet.finish(view.x_label if view.x else "", "", caption)


def nested_loop(view: View, measure: str, chosen: Selection) -> Plate:
    grid, look = view.grid, view.look
    known = np.isfinite(grid.values(measure))
    chosen = chosen.where(lambda point: known[point.at])
    if not (factors := _telling(chosen, grid.factors)):
        raise NothingToDraw("it needs two or more cells")
    # The factor with most levels goes innermost, where its levels need no labels.
    factors.sort(key=lambda each: len(chosen.levels(each)))
    shown = chosen.thinned(["target"], min(view.options["panels"], 3)).thinned(factors, MOST_STEPS)
    cells, parts = [*shown.split(factors)], shown.split(["target"])
    titles = [view.heading(["target"], key) for key in parts] + [[]]
    heights = [look.height or 14 * look.em] * len(parts) + [3.2 * len(factors) * look.em]
    sheet = new_sheet(view, titles, 1, heights=heights, wide=True)
    estimator_keys(view, sheet, shown)
    places, edges = (
        {key: at for at, key in enumerate(cells)},
        np.arange(len(cells) + 1).repeat(2)[1:-1],
    )
    for axes, part in zip(sheet.axes, parts.values(), strict=False):
        scales.scale(
            axes.yaxis, *value_range(view, measure, [grid.row(p, measure) for p in part.points])
        )
        lines = part.split(["estimator"])
        for order, ((name,), line) in enumerate(lines.items()):
            values, mark = np.full(len(cells), np.nan), view.marks[name]
            for point in line.points:
                values[places[tuple(map(point.of, factors))]] = grid.row(point, measure).value
            axes.plot(
                edges, values.repeat(2), color=mark.colour, linewidth=0.8, label=view.labels[name]
            )
            step = max(len(cells) // 13, 1)
            some = np.arange(order * step // len(lines), len(cells), step)
            axes.plot(some + 0.5, values[some], linestyle="", **mark.style(look, 0.8))
            beyond(sheet, axes, np.arange(len(cells)) + 0.5, values, mark.colour, "y")
        draw_ideal(view, sheet, axes.axhline, measure)
        axes.grid(axis="y")
    ladders = sheet.axes[-1]
    for at, factor in enumerate(factors):
        levels = shown.levels(factor)
        steps = np.array([levels.index(key[at]) for key in cells]) / max(len(levels) - 1, 1)
        ladders.plot(edges, (steps * 0.4 - at - 0.92).repeat(2), color=MUTED, linewidth=0.7)
        names = [each or "none" for each in levels]
        names = names if len(names) <= 10 else [*names[:3], "…", names[-1]]
        text = sheet.fitted(plain_text(f"{factor}: {', '.join(names)}", 160), sheet.width * 0.8)
        ladders.text(0, -at - 0.42, text, size=look.small, va="bottom")
    ladders.set(ylim=(-len(factors), 0), yticks=[])
    sns.despine(ax=ladders, left=True, bottom=True)
    for axes in sheet.axes:
        axes.set(xlim=(0, len(cells)), xticks=[])
    sheet.note(shown.left_out)
    caveats(sheet, view, shown, measure)
    caption = (
        f"Nested-loop plot. {defined(measure)} in {len(cells):,} cells side by side, from "
        f"{replications(view.findings)}. The steps below give each cell's level of each factor, "
        "rising in the order listed."
    )
    return sheet.finish("", [GLOSSARY[measure][0]] * len(parts) + [""], caption)
