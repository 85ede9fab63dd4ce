"""This module gives every figure one look: the theme, and each estimator's colour and marker."""

import io
import logging
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from simstudy.config.figures import SLIDE
from simstudy.report.markup import shortened

Style = dict[str, Any]
"""A style is keyword arguments for one of matplotlib's drawing functions."""

INK, MUTED, FAINT = "#222222", "#5f5f5f", "#e8e8e8"
DIAGONAL = "#b5b5b5"  # the line that a Q-Q plot is read against
BAR_SHADE = 0.45  # how much paler a histogram's bars are than its outline; see `shade`

# Line widths are in points, at the usual font size. `Theme.weight` scales them to any other.
GUIDE_WIDTH = 0.7  # a line that marks a truth or an ideal value
SPIKE_WIDTH = 2.5  # a line that stands for a histogram's bar at a single value
MARK_SIZE = 6  # an arrowhead or a cross

USUAL_FONT_SIZE = 8.0
SMALL_TEXT = 7 / 8  # of the font size
NARROWEST_PANEL = 14  # ems, with its labels
MOST_COLUMNS = 6  # of panels, where the width is not given
LONGEST_LABEL = 60  # characters of a column's name or a claim's formula
NOTEBOOK_DPI = 110

# seaborn's palette for the colour-blind without its palest colours, then some of Paul Tol's.
# They are written out, like its "ticks" style below, since importing seaborn takes half a second.
COLOURS = ["#0173b2", "#de8f05", "#029e73", "#cc78bc", "#d55e00", "#56b4e9", "#444444", "#ca9161"]
COLOURS += ["#332288", "#882255", "#999933", "#949494"]
MARKERS = "os^DvP<p>h*X"
# Shapes differ in how large they look, so some have their own size, in points.
MARKER_SIZES = {"*": 6.0, "D": 4.6, "s": 5.2, "o": 4.0}
HOLLOW_SIZE, FILLED_SIZE = 6.0, 4.6
# Each typeface has a font for text and a set of fonts for maths.
FONTS = {"sans": ("DejaVu Sans", "dejavusans"), "serif": ("STIXGeneral", "stix")}
# Dates are left out of the files, so that the same figure gives the same bytes.
METADATA = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
SLIDE_FONT_SIZE, SLIDE_DPI = 16.0, 144
SLIDE_SIZE = (40 / 3, 7.5)
"""A 16:9 slide in PowerPoint has this size in inches, which at `SLIDE_DPI` is 1920 × 1080."""

# matplotlib has one set of settings for all threads. Two that changed and restored them at the
# same time would each restore the other's.
_SETTINGS_LOCK = threading.RLock()


@dataclass(frozen=True)
class Theme:
    """A theme gives the size and the typeface of a figure.

    `width` is the whole figure's and `height` is one panel's, in inches. If None, the layout
    chooses them.
    """

    width: float | None = None
    height: float | None = None
    font: str = "sans"
    font_size: float = USUAL_FONT_SIZE
    dpi: int = 300
    notes: bool = True
    is_slide: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Theme":
        """Return the theme for the options of the `figures` key."""
        given = {name: options[name] for name in ("height", "font", "notes")}
        given |= {name: options[name] for name in ("width", "font_size", "dpi") if options[name]}
        if options["width"] == SLIDE:
            given = (
                {"font_size": SLIDE_FONT_SIZE, "dpi": SLIDE_DPI} | given | {"width": SLIDE_SIZE[0]}
            )
        return cls(**given, is_slide=options["width"] == SLIDE)

    def most_rows(self, on_a_page: int) -> int:
        """Return how many labelled rows fit in a figure, given how many would on a page."""
        return max(on_a_page // 3, 1) if self.is_slide else on_a_page

    @property
    def small(self) -> float:
        """Return the size of tick labels and notes, in points."""
        return self.font_size * SMALL_TEXT

    @property
    def em(self) -> float:
        """Return the font size in inches."""
        return self.font_size / 72

    @property
    def family(self) -> list[str]:
        """Return the fonts, of which later ones fill in the characters that the first lacks."""
        return [*dict.fromkeys([FONTS[self.font][0], "DejaVu Sans", "STIXGeneral"])]

    @property
    def most_columns(self) -> int:
        """Return how many panels fit side by side."""
        return max(int(self.width / (NARROWEST_PANEL * self.em)), 1) if self.width else MOST_COLUMNS

    @property
    def weight(self) -> float:
        """Return the factor by which lines and markers grow with the text."""
        return self.font_size / USUAL_FONT_SIZE


class EstimatorStyle(NamedTuple):
    """An estimator is drawn with the same colour and marker in every figure.

    Every second marker is hollow and larger, so that estimators which agree stay visible.
    """

    colour: str
    marker: str
    hollow: bool

    def style(self, theme: Theme, scale: float = 1.0) -> Style:
        """Return the style of a line with this marker, whose size is multiplied by `scale`."""
        size = MARKER_SIZES.get(self.marker, HOLLOW_SIZE if self.hollow else FILLED_SIZE)
        return {
            "color": self.colour,
            "marker": self.marker,
            "markersize": size * theme.weight * scale,
            "markerfacecolor": "none" if self.hollow else self.colour,
            "markeredgewidth": (0.9 if self.hollow else 0.3) * theme.weight,
        }


def estimator_style(position: int) -> EstimatorStyle:
    at = position % len(COLOURS)
    return EstimatorStyle(COLOURS[at], MARKERS[at], at % 2 == 1)


def shade(colour: str, amount: float) -> tuple[float, float, float]:
    """Return a colour moved towards white by an amount up to 1, or towards black down to −1."""
    red, green, blue = (c + (float(amount > 0) - c) * abs(amount) for c in to_rgb(colour))
    return red, green, blue


@contextmanager
def styled(theme: Theme) -> Iterator[None]:
    """Use the theme in place of the user's own matplotlib settings until the block ends."""
    settings = {
        "axes.axisbelow": True,
        "lines.solid_capstyle": "round",
        "patch.edgecolor": "white",
        "patch.force_edgecolor": True,
        "font.family": theme.family,
        "mathtext.fontset": FONTS[theme.font][1],
        **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), theme.font_size),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), theme.small),
        **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
        **dict.fromkeys(("xtick.labelcolor", "ytick.labelcolor"), INK),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
        **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
        **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 2.0),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
        "grid.color": FAINT,
        "grid.linewidth": 0.5,
        "lines.linewidth": 1.2 * theme.weight,
        "hatch.linewidth": 0.6,
        "text.hinting": "no_hinting",  # so that text is as wide at any resolution
        "pdf.fonttype": 42,  # many journals refuse Type 3 fonts
        "ps.fonttype": 42,  # or the PDF backend embeds a font once for each 256 characters
        "svg.hashsalt": "simstudy",
    }
    with _SETTINGS_LOCK, matplotlib.style.context(["default", settings]):
        yield


@contextmanager
def styled_quietly(theme: Theme) -> Iterator[None]:
    """Use the theme, and silence what NumPy and matplotlib would warn of or log.

    A note or a remark says what a reader needs to know, such as that the fonts lack a character.
    """
    maths_log = logging.getLogger("matplotlib.mathtext")
    with styled(theme), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        was_disabled, maths_log.disabled = maths_log.disabled, True
        try:
            yield
        finally:
            maths_log.disabled = was_disabled


class CaptionedFigure(Figure):
    """A captioned figure is a matplotlib figure with a `caption`.

    It keeps its theme when it is saved, and shows itself in a notebook.
    """

    theme = Theme()
    caption = ""

    def savefig(self, *args: Any, **options: Any) -> None:
        with styled(self.theme):
            options.setdefault("dpi", self.theme.dpi)
            super().savefig(*args, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return rendered(self, ["png"])["png"], {"width": round(NOTEBOOK_DPI * self.get_figwidth())}


def rendered(figure: Figure, formats: Iterable[str]) -> dict[str, bytes]:
    """Return the figure's file in each format, such as "png"."""
    files = {}
    for name in formats:
        with styled_quietly(Theme()):  # A `CaptionedFigure` applies its own theme over this.
            figure.savefig(file := io.BytesIO(), format=name, metadata=METADATA[name])
        files[name] = file.getvalue()
    return files


def plain_text(text: str, most: int = 1000) -> str:
    """Return the text shortened, and escaped so that a dollar sign does not start maths."""
    return shortened(text, most).replace("$", r"\$")
