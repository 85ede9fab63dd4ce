"""This module lays out a grid of panels, with a legend and notes, from the size of its text.

matplotlib's own layout engines would draw each figure twice more, which is slow. From the top, a
figure has its title, a heading that its panels share, the legend, any colour bar, the rows of
panels, and the notes.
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

from simstudy.config.figures import WIDTHS
from simstudy.report.figures.style import (
    INK,
    MUTED,
    SLIDE_SIZE,
    SMALL_TEXT,
    CaptionedFigure,
    Theme,
    plain_text,
)
from simstudy.report.figures.text import text_width, wrapped
from simstudy.report.labels import TARGET_PREFIX

# These lengths are in ems, so that they grow with the font.
SPACING, LINE = 1.15, 1.3  # the distance between lines of text, and the room that each is given
MATHS_ROOM = 0.5  # the further height of a line with maths, for its accents and exponents
GUESSED_MARGIN = 5  # beside a panel, before its labels have been measured
RIGHT_MARGIN = 1.3  # of each panel, into which its last tick label may reach
TITLE_GAP, HEADING_GAP, FIGURE_TITLE_GAP = 0.9, 0.4, 0.7  # around those kinds of text
LABEL_GAP, LABEL_OFFSET = 0.5, 0.3  # around an axis label, and between it and the tick labels
TICK_LABEL_GAP = 0.45  # the least space between two tick labels
FOOT_GAP = 0.4  # below the notes
LOWEST_PANEL, LOWEST_CROWDED_PANEL, LOWEST_ON_A_SLIDE = 10, 9, 3
TALLEST_PANEL, TALLEST_WIDE_PANEL = 21, 27
PAGE_HEIGHT, ROW_MARGINS = 68, 4.5  # what a page has for all rows, and what a row's labels take
SLIDE_MARGINS, SLIDE_ROW_MARGINS = 6, 4  # guesses at the same for a slide
BAR_ROOM, BAR_RISE = 4.6, 2.8  # all that a colour bar takes, and how far above the panels it starts
BAR_THICKNESS, LONGEST_BAR = 0.8, 28
HANDLE_WIDTH = 3.7  # of a legend's sample line, with the gaps on its sides

# These are in inches: a tick mark with the gap before its label.
Y_TICK_ROOM, X_TICK_ROOM = 0.07, 0.065

TITLE_SIZE = 1.15  # of the figure's title, relative to the font size
BOLD_WIDTH = 1.15  # Bold text is about this much wider than the plain text that is measured.
ROW_NAME_SHARE = 0.45  # of the figure's width, which the names of a panel's rows may take
SHORTEST_NAME = 8  # characters, below which such a name is not cut
UNBROKEN_EQUALS = "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"


class FigureLayout:
    """A layout holds a figure's panels, with one legend above them and notes below.

    There is a panel for each of the `titles`. A title is a list of parts, which are set on as few
    lines as fit; a part that is a line break ends a line. `heights` has each row's height in
    inches. By default a panel is `aspect` times as high as it is wide. A `wide` figure takes the
    width of a page even with one column. `slots` has each panel's position in the grid, counted
    along the rows; by default they follow one another.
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
        self.width = (
            theme.width or WIDTHS["page" if columns > 1 or wide else "column"] * theme.weight
        )
        self.panel_width = self.width / columns - GUESSED_MARGIN * theme.em
        self.places = [divmod(slot, columns) for slot in slots or range(len(titles))]
        self.rows = self.places[-1][0] + 1
        tallest = TALLEST_WIDE_PANEL if wide and columns == 1 else TALLEST_PANEL
        height = min(max(self.panel_width * aspect, LOWEST_PANEL * theme.em), tallest * theme.em)
        # Where it can, a figure fits a page with its caption.
        height = min(height, (PAGE_HEIGHT / self.rows - ROW_MARGINS) * theme.em)
        height = theme.height or max(height, LOWEST_CROWDED_PANEL * theme.em)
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
        """Add an entry to the legend. Two estimators with the same label each keep their entry."""
        while label in self.keys and self.keys[label].get_label() != handle.get_label():
            label += " "
        self.keys.setdefault(label, handle)

    def line_key(self, label: str, **style: Any) -> None:
        """Add a line of some style to the legend, unless its label is there already."""
        self.keys.setdefault(label, Line2D([], [], **style))

    def note(self, sentence: str) -> None:
        """Add something that a reader must know, for below the figure and for its caption."""
        if sentence and sentence not in self.notes:
            self.notes.append(sentence)

    def colour_bar(self, image: Any, **options: Any) -> Colorbar:
        """Add a horizontal colour bar above the panels, and return it."""
        axes = self.figure.add_axes((0, 0, 1, 1))
        self.bar = Colorbar(axes, image, orientation="horizontal", **options)
        return self.bar

    def fitted(self, label: str, room: float | None = None) -> str:
        """Return a tick label, cut short if it would take too much of the width."""
        room, text = room or self.width * ROW_NAME_SHARE / max(self.columns - 1, 1) ** 0.5, label
        size = len(label)
        while (
            text_width(self.theme, text, True) > room
            and size > SHORTEST_NAME
            and not is_math_text(label)
        ):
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
            self._share_height(SLIDE_SIZE[1] - (SLIDE_MARGINS + SLIDE_ROW_MARGINS * self.rows) * em)
        ys = [
            wrapped(self.theme, [t], self.heights[p[0]] + 2 * em)
            for t, p in zip(ys, places, strict=True)
        ]

        # Across the figure, each column has its labels, a panel of width `room`, and an edge.
        ticks, lefts = self._left_margins(ys)
        edge = RIGHT_MARGIN * em
        room = max((self.width - lefts.sum()) / columns - edge, 2 * em)
        starts = np.cumsum(lefts) + (room + edge) * np.arange(columns)

        # Down the figure, each row has its titles above and its labels below.
        heading, titles = self._titles(room + edge)
        xs = [wrapped(self.theme, [text], room + edge) for text in xs]
        above, below = np.zeros((2, self.rows))
        depths = []
        for at, (row, column) in enumerate(places):
            spare = (lefts[column], edge)
            depths.append(self._fit_x_ticks(self.axes[at], room, spare))
            maths = MATHS_ROOM if is_math_text(titles[at]) else 0.0
            above[row] = max(above[row], (_lines(titles[at]) * LINE + TITLE_GAP + maths) * em)
            # A label above an empty place in the last row needs no room of its own.
            lines = _lines(xs[at]) if row == self.rows - 1 or not isinstance(x, str) else 0
            below[row] = max(below[row], depths[at] + (lines * LINE + LABEL_GAP) * em)
        maths = MATHS_ROOM if is_math_text(heading) else 0.0
        head = (_lines(heading) * LINE + HEADING_GAP + maths) * em if heading else 0.0
        title = wrapped(self.theme, [self.title], (self.width - em) / (BOLD_WIDTH * TITLE_SIZE))
        over = (_lines(title) * LINE * TITLE_SIZE + FIGURE_TITLE_GAP) * em if title else 0.0
        top = over + head + self._legend(over + head) + 0.2 * em
        if self.bar:
            top += BAR_ROOM * em
        foot = self._foot()
        under = (_lines(foot) * LINE * SMALL_TEXT + FOOT_GAP) * em if foot else 0.0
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
            axes.xaxis.set_label_coords(0.5, -(depths[at] + LABEL_OFFSET * em) / tall)
            axes.yaxis.set_label_coords(-(ticks[column] + LABEL_OFFSET * em) / room, 0.5)
        if self.bar:
            across = min(self.width * 0.7, LONGEST_BAR * em)
            place(
                self.bar.ax,
                (self.width - across) / 2,
                top - BAR_RISE * em,
                across,
                BAR_THICKNESS * em,
            )
            self._fit_x_ticks(self.bar.ax, across, (4 * em, 4 * em))
        self._write_texts(title, heading, over, foot)
        figure.caption = " ".join(filter(None, [self.warning, caption, *self.notes]))
        return figure

    def _left_margins(self, ys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the width of each column's tick labels, and of those with the axis labels `ys`."""
        em = self.theme.em
        ticks, lefts = np.zeros((2, self.columns))
        for axes, (_, column) in zip(self.axes, self.places, strict=True):
            widths = [text_width(self.theme, label, True) for _, label in _ticks(axes.yaxis)]
            ticks[column] = max(ticks[column], max(widths, default=0) + Y_TICK_ROOM)
        for text, (_, column) in zip(ys, self.places, strict=True):
            needed = ticks[column] + _lines(text) * LINE * em + LABEL_GAP * em
            lefts[column] = max(lefts[column], needed)
        return ticks, lefts

    def _foot(self) -> str:
        """Return the warning and the notes as wrapped text, in which no "a = b" is broken."""
        notes = [self.warning, *(self.notes if self.theme.notes else ())]
        unbroken = [plain_text(note).replace(" = ", UNBROKEN_EQUALS) for note in notes]
        foot = wrapped(self.theme, unbroken, self.width - self.theme.em, True, " ")
        return foot.replace(UNBROKEN_EQUALS, " = ")

    def _write_texts(self, title: str, heading: str, title_height: float, foot: str) -> None:
        """Write the title at the top, the shared heading below it, and the notes at the bottom."""
        figure, theme = self.figure, self.theme
        em, height = theme.em, figure.get_figheight()
        if title:
            size = TITLE_SIZE * theme.font_size
            style = {"size": size, "weight": "bold", "ha": "center", "va": "top"}
            figure.text(0.5, 1 - 0.5 * em / height, title, style, linespacing=SPACING)
        if heading:
            down = (title_height + HEADING_GAP * em) / height
            figure.suptitle(heading, y=1 - down, size=theme.font_size, linespacing=SPACING)
        if foot:
            corner = (0.5 * em / self.width, FOOT_GAP * em / height)
            colour = INK if self.warning else MUTED
            figure.text(
                *corner, foot, size=theme.small, color=colour, va="bottom", linespacing=SPACING
            )

    def _share_height(self, total: float) -> None:
        """Scale the rows to a total. If that would leave them unreadable, the figure grows."""
        total = max(total, LOWEST_ON_A_SLIDE * self.theme.em * self.rows)
        self.heights = [each * total / sum(self.heights) for each in self.heights]

    def _titles(self, room: float) -> tuple[str, list[str]]:
        """Return a heading with what all the titles share, and the rest of each."""
        theme, first = self.theme, self.titles[0] if len(self.titles) > 1 else []
        shared = [part for part in first if all(part in title for title in self.titles)]
        titles = [[p for p in title if p == "\n" or p not in shared] for title in self.titles]
        targets = [part for title in titles for part in title if part.startswith(TARGET_PREFIX)]
        if any(text_width(theme, part) > room for part in targets):
            titles = [[part.removeprefix(TARGET_PREFIX) for part in title] for title in titles]
        lines = [wrapped(theme, title, room) for title in titles]
        return wrapped(theme, shared, self.width - theme.em), lines

    def _fit_x_ticks(self, axes: Axes, room: float, spare: tuple[float, float]) -> float:
        """Drop the labels of the x axis that would touch, and return the depth that labels take.

        The axis is `room` inches long, and labels may overhang its two ends by `spare`. Evenly
        spaced labels are thinned evenly; of others, those at the ends are kept first.
        """
        ticks, gap = _ticks(axes.xaxis), TICK_LABEL_GAP * self.theme.em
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
        return X_TICK_ROOM + max(_lines(label) for _, label in ticks) * 1.05 * self.theme.em

    def _legend(self, below: float) -> float:
        """Draw the legend, `below` inches from the top, and return its height.

        It has as few rows as fit, and is read along them.
        """
        if not self.keys:
            return 0.0
        em, handles = self.theme.em, [*self.keys.values()]
        labels = [wrapped(self.theme, [label], self.width - 4 * em) for label in self.keys]
        widths = [text_width(self.theme, label) + HANDLE_WIDTH * em for label in labels]
        for rows in range(1, len(labels) + 1):
            count = math.ceil(len(labels) / rows)
            if sum(max(widths[at::count]) for at in range(count)) <= self.width + 0.3 * em:
                break
        # matplotlib fills a legend column by column.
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
