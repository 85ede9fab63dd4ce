"""This module typesets, measures and wraps users' text in a figure. Sizes are in inches."""

import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties

from simstudy.config.labels import MATHS
from simstudy.report.figures.style import FONTS, Theme, plain_text, styled
from simstudy.report.markup import Label, Text, one_line

MEASURING_DPI = 300  # fine enough that rounding to pixels does not matter


def figure_text(text: Text, most: int) -> tuple[str, list[Label]]:
    """Return the text as matplotlib takes it, and any labels in it that had to stay as typed.

    Each plain part is cut to `most` characters.
    """
    pieces, invalid = [], []
    for part in text.parts:
        if isinstance(part, str):
            pieces.append(plain_text(part, most))
        elif (typeset := _typeset(part.source)) is None:
            pieces.append(plain_text(part.source, most))
            invalid.append(part)
        else:
            pieces.append(typeset)
    return "".join(pieces), invalid


@lru_cache(maxsize=1024)
def _typeset(label: str) -> str | None:
    """Return a label with its $maths$, or None if matplotlib cannot set that."""
    parts = MATHS.split(one_line(label))
    text = "".join(f"${part}$" if at % 2 else plain_text(part) for at, part in enumerate(parts))
    # Missing characters are reported when a figure is drawn.
    with styled(Theme()), warnings.catch_warnings(action="ignore"):
        try:
            text_width(Theme(), text)
        except (ValueError, RecursionError):
            return None
    return text


@lru_cache(maxsize=4096)
def text_width(theme: Theme, text: str, small: bool = False) -> float:
    """Return the width of a text's longest line, in the theme's usual or `small` size."""
    if "\n" in text:
        return max(text_width(theme, line, small) for line in text.split("\n"))
    size = theme.small if small else theme.font_size
    font = FontProperties(family=theme.family, size=size, math_fontfamily=FONTS[theme.font][1])
    maths = is_math_text(text)
    line = text if maths else text.replace(r"\$", "$")
    return (
        RendererAgg(1, 1, MEASURING_DPI).get_text_width_height_descent(line, font, maths)[0]
        / MEASURING_DPI
    )


def wrapped(
    theme: Theme, parts: Sequence[str], room: float, small: bool = False, joint: str = ", "
) -> str:
    """Return lines no wider than `room`, broken between parts, else between words, else anywhere.

    A part that is a line break ends a line. Maths stays in one piece.
    """
    lines: list[str] = []
    for before, part in pairwise(["\n", *filter(None, parts)]):
        if part == "\n":
            continue
        characters = re.findall(r"\\\$|.", part)
        if before != "\n" and text_width(theme, lines[-1] + joint + part, small) <= room:
            lines[-1] += joint + part
        elif text_width(theme, part, small) <= room or len(characters) == 1:
            lines.append(part)
        elif len(words := re.findall(r"(?:\\\$|\$[^$]*\$|[^ ])+", part)) > 1:
            lines += wrapped(theme, words, room, small, " ").split("\n")
        elif is_math_text(part):
            lines.append(part)
        else:
            pieces = re.findall(r"[^\W_]+(?:=\w+)?[\W_]?(?<!\\)|\\\$|.", part)
            pieces = pieces if len(pieces) > 1 else characters
            lines += wrapped(theme, pieces, room, small, "").split("\n")
    return "\n".join(lines)
