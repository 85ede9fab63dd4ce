"""This module lays out a grid of panels, with a legend and notes, from the size of its text.

matplotlib's layout engines would draw each figure twice more.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.colorbar import Colorbar
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from simstudy.report.figures.style import INK, MUTED, SLIDE_SIZE, CaptionedFigure, Theme, plain_text
from simstudy.report.figures.text import text_width, wrapped

SPACING, LINE = 1.15, 1.3  # of lines, and the room that each is given, in units of the font size
TITLE_SIZE = 1.15
UNBROKEN_EQUALS = "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"


class FigureLayout:
    """A layout holds a figure's panels, with one legend above them and notes below.

    Each title is a list of parts, which are set on as few lines as fit; a part that is a line break
    ends a line. `heights` has each row's height in inches. By default a panel is `aspect` times as
    high as it is wide. `slots` has each panel's position in the grid, counted along the rows; by
    default they follow one another.
    """

    def __init__(
        self,
        theme: Theme,
        titles: Sequence[Sequence[str]],
        columns: int,
        aspect: float = 0.72,
        heights: Sequence[float] = (),
        wide: bool = False,
        slots: Sequence[int] = (),
    ) -> None:
        self.theme, self.titles, self.columns = theme, [[*each] for each in titles], columns
        self.width = theme.width or (7.0 if columns > 1 or wide else 3.5) * theme.weight
        self.panel_width = self.width / columns - 5 * theme.em
        self.places = [divmod(slot, columns) for slot in slots or range(len(titles))]
        self.rows = self.places[-1][0] + 1
        height = min(
            max(self.panel_width * aspect, 10 * theme.em),
            (27 if wide and columns == 1 else 21) * theme.em,
        )
        # Where it can, a figure fits a page with its caption.
        height = theme.height or max(min(height, (68 / self.rows - 4.5) * theme.em), 9 * theme.em)
        self.heights = [*heights] or [height] * self.rows
        self.figure = CaptionedFigure((self.width, self.width), dpi=100)
        self.figure.theme = theme
        self.axes: list[Axes] = [self.figure.add_axes((0, 0, 1, 1)) for _ in titles]
        self.keys: dict[str, Any] = {}
        self.notes: list[str] = []
        self.warning = self.title = ""
        self.bar: Colorbar | None = None

    def starts_row(self, panel: int) -> bool:
        return panel == 0 or self.places[panel - 1][0] < self.places[panel][0]

    def key(self, handle: Any, label: str) -> None:
        """Add to the legend."""
        while label in self.keys and self.keys[label].get_label() != handle.get_label():
            label += " "
        self.keys.setdefault(label, handle)

    def line_key(self, label: str, **style: Any) -> None:
        self.keys.setdefault(label, Line2D([], [], **style))

    def note(self, sentence: str) -> None:
        """Add something that a reader must know, for below the figure and for its caption."""
        if sentence and sentence not in self.notes:
            self.notes.append(sentence)

    def colour_bar(self, image: Any, **options: Any) -> Colorbar:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self.bar = Colorbar(axes, image, orientation="horizontal", **options)
        return self.bar

    def fitted(self, label: str, room: float | None = None) -> str:
        """Return a tick label, cut short if it would take too much of the width."""
        room, text = room or self.width * 0.45 / max(self.columns - 1, 1) ** 0.5, label
        size = len(label)
        while text_width(self.theme, text, True) > room and size > 8 and not is_math_text(label):
            size -= max(size // 10, 1)
            text = plain_text(label.replace(r"\$", "$"), size)
        return text

    def finish(
        self, x: str | Sequence[str], y: str | Sequence[str], caption: str
    ) -> CaptionedFigure:
        """Place everything, and return the figure with its caption.

        An axis label is one text for the outer panels, or a list with one for each panel.
        """
        em, columns, figure = self.theme.em, self.columns, self.figure
        places, every = self.places, range(len(self.places))
        lowest = {column: at for at, (_, column) in enumerate(places)}.values()
        xs = [x if at in lowest else "" for at in every] if isinstance(x, str) else x
        ys = [y if self.starts_row(at) else "" for at in every] if isinstance(y, str) else y
        if self.theme.is_slide:  # a first guess, for the length of the labels at the side
            self._share_height(SLIDE_SIZE[1] - (6 + 4 * self.rows) * em)
        ys = [
            wrapped(self.theme, [t], self.heights[p[0]] + 2 * em)
            for t, p in zip(ys, places, strict=True)
        ]
        ticks, lefts = np.zeros((2, columns))
        for axes, (_, column) in zip(self.axes, places, strict=True):
            widths = [text_width(self.theme, label, True) for _, label in _ticks(axes.yaxis)]
            ticks[column] = max(ticks[column], max(widths, default=0) + 0.07)
        for text, (_, column) in zip(ys, places, strict=True):
            lefts[column] = max(lefts[column], ticks[column] + _lines(text) * LINE * em + 0.5 * em)
        edge = 1.3 * em
        room = max((self.width - lefts.sum()) / columns - edge, 2 * em)
        starts = np.cumsum(lefts) + (room + edge) * np.arange(columns)
        heading, titles = self._titles(room + edge)
        xs = [wrapped(self.theme, [text], room + edge) for text in xs]
        above, below = np.zeros((2, self.rows))
        depths = []
        for at, (row, column) in enumerate(places):
            spare = (lefts[column], edge)
            depths.append(self._fit_x_ticks(self.axes[at], room, spare))
            maths = 0.5 * is_math_text(titles[at])
            above[row] = max(above[row], (_lines(titles[at]) * LINE + 0.9 + maths) * em)
            # A label above an empty place in the last row needs no room of its own.
            lines = _lines(xs[at]) * (row == self.rows - 1 or not isinstance(x, str))
            below[row] = max(below[row], depths[at] + (lines * LINE + 0.5) * em)
        head = (_lines(heading) * LINE + 0.4 + 0.5 * is_math_text(heading)) * em * bool(heading)
        title = wrapped(self.theme, [self.title], (self.width - em) / (1.15 * TITLE_SIZE))
        over = (_lines(title) * LINE * TITLE_SIZE + 0.7) * em if title else 0.0
        top = over + head + self._legend(over + head) + 0.2 * em + (4.6 * em if self.bar else 0)
        notes = [self.warning, *(self.notes if self.theme.notes else ())]
        unbroken = [plain_text(note).replace(" = ", UNBROKEN_EQUALS) for note in notes]
        foot = wrapped(self.theme, unbroken, self.width - em, True, " ")
        foot = foot.replace(UNBROKEN_EQUALS, " = ")
        under = (_lines(foot) * LINE * 7 / 8 + 0.4) * em if foot else 0.0
        margins = top + above.sum() + below.sum() + under
        if self.theme.is_slide:
            self._share_height(SLIDE_SIZE[1] - margins)
        tops = top + np.cumsum(above + self.heights + below) - below - self.heights
        height = round(margins + sum(self.heights), 9)
        figure.set_size_inches(self.width, height)

        def place(axes: Axes, left: float, down: float, across: float, tall: float) -> None:
            box = (
                left / self.width,
                1 - (down + tall) / height,
                across / self.width,
                tall / height,
            )
            axes.set_position(box)

        for at, (axes, (row, column)) in enumerate(zip(self.axes, places, strict=True)):
            tall = self.heights[row]
            place(axes, starts[column], tops[row], room, tall)
            axes.set_title(titles[at], y=1, pad=0.55 * self.theme.font_size, linespacing=SPACING)
            axes.set_xlabel(xs[at], linespacing=SPACING)
            axes.set_ylabel(ys[at], linespacing=SPACING)
            axes.xaxis.set_label_coords(0.5, -(depths[at] + 0.3 * em) / tall)
            axes.yaxis.set_label_coords(-(ticks[column] + 0.3 * em) / room, 0.5)
        if self.bar:
            across = min(self.width * 0.7, 28 * em)
            place(self.bar.ax, (self.width - across) / 2, top - 2.8 * em, across, 0.8 * em)
            self._fit_x_ticks(self.bar.ax, across, (4 * em, 4 * em))
        if title:
            size = TITLE_SIZE * self.theme.font_size
            style = {"size": size, "weight": "bold", "ha": "center", "va": "top"}
            figure.text(0.5, 1 - 0.5 * em / height, title, style, linespacing=SPACING)
        if heading:
            down = (over + 0.4 * em) / height
            figure.suptitle(heading, y=1 - down, size=self.theme.font_size, linespacing=SPACING)
        if foot:
            corner = (0.5 * em / self.width, 0.4 * em / height)
            colour = INK if self.warning else MUTED
            figure.text(
                *corner, foot, size=self.theme.small, color=colour, va="bottom", linespacing=SPACING
            )
        figure.caption = " ".join(filter(None, [self.warning, caption, *self.notes]))
        return figure

    def _share_height(self, total: float) -> None:
        """Scale the rows to a total. If that would leave them unreadable, the figure grows."""
        total = max(total, 3 * self.theme.em * self.rows)
        self.heights = [each * total / sum(self.heights) for each in self.heights]

    def _titles(self, room: float) -> tuple[str, list[str]]:
        """Return a heading with what all the titles share, and the rest of each."""
        theme, first = self.theme, self.titles[0] if len(self.titles) > 1 else []
        shared = [part for part in first if all(part in title for title in self.titles)]
        titles = [[p for p in title if p == "\n" or p not in shared] for title in self.titles]
        targets = [part for title in titles for part in title if part.startswith("Target: ")]
        if any(text_width(theme, part) > room for part in targets):
            titles = [[part.removeprefix("Target: ") for part in title] for title in titles]
        lines = [wrapped(theme, title, room) for title in titles]
        return wrapped(theme, shared, self.width - theme.em), lines

    def _fit_x_ticks(self, axes: Axes, room: float, spare: tuple[float, float]) -> float:
        """Drop labels that would touch, the ends last. Returns the depth of those that stay."""
        ticks, gap = _ticks(axes.xaxis), 0.45 * self.theme.em
        if not ticks:
            return 0.0
        forward = axes.xaxis.get_transform().transform
        low, high = forward(np.array(axes.get_xlim()))
        centres = (forward(np.array([at for at, _ in ticks])) - low) / (high - low) * room
        halves = np.array([text_width(self.theme, label, True) / 2 for _, label in ticks])
        fits = (centres - halves > -spare[0]) & (centres + halves < room + spare[1])
        clash = np.abs(centres[:, None] - centres) < halves[:, None] + halves + gap
        np.fill_diagonal(clash, False)
        order = [0, len(ticks) - 1, *range(1, len(ticks) - 1)]
        if len(ticks) > 2 and np.ptp(np.diff(centres)) < 1e-6:
            stride = (
                max(np.flatnonzero(row[at:]).max(initial=0) for at, row in enumerate(clash)) + 1
            )
            zero = next((at for at, (value, _) in enumerate(ticks) if value == 0), 0)
            order = [*range(zero % stride, len(ticks), stride)]
        kept: list[int] = []
        for at in dict.fromkeys(order):
            if fits[at] and not clash[at, kept].any():
                kept.append(at)
        if len(kept) < len(ticks):
            kept.sort()
            axes.set_xticks([ticks[at][0] for at in kept], [ticks[at][1] for at in kept])
        return 0.065 + max(_lines(label) for _, label in ticks) * 1.05 * self.theme.em

    def _legend(self, below: float) -> float:
        """Draw the legend in as few rows as fit, to be read along them. Returns its height."""
        if not self.keys:
            return 0.0
        em, handles = self.theme.em, [*self.keys.values()]
        labels = [wrapped(self.theme, [label], self.width - 4 * em) for label in self.keys]
        widths = [text_width(self.theme, label) + 3.7 * em for label in labels]
        for rows in range(1, len(labels) + 1):
            count = math.ceil(len(labels) / rows)
            if sum(max(widths[at::count]) for at in range(count)) <= self.width + 0.3 * em:
                break
        order = [at for first in range(count) for at in range(first, len(labels), count)]
        legend = self.figure.legend(
            [handles[at] for at in order],
            [labels[at] for at in order],
            loc="upper center",
            bbox_to_anchor=(0.5, 1),
            bbox_transform=offset_copy(self.figure.transFigure, self.figure, y=-below),
            ncols=count,
            frameon=False,
            handlelength=2.0,
            handletextpad=0.5,
            columnspacing=1.2,
            labelspacing=0.35,
            borderpad=0.0,
            borderaxespad=0.4,
        )
        return legend.get_window_extent().height / self.figure.dpi + 0.6 * em


def _ticks(axis: Any) -> list[tuple[float, str]]:
    """Return the labelled ticks within an axis's limits."""
    low, high = sorted(axis.get_view_interval())
    values = axis.get_majorticklocs()
    pairs = zip(values, axis.get_major_formatter().format_ticks(values), strict=True)
    return [(at, label) for at, label in pairs if label and low <= at <= high]


def _lines(text: str) -> int:
    return text.count("\n") + 1 if text else 0
