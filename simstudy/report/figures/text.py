"""This module typesets, measures and wraps users' text in a figure. Sizes are in inches."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text as DrawnText

from simstudy.config.labels import MATHS
from simstudy.report.figures.style import FONTS, Theme, plain_text, styled_quietly
from simstudy.report.markup import Label, Text, one_line

MEASURING_DPI = 300  # fine enough that rounding to pixels does not matter
FONT_REMARK = "The figures' fonts lack some characters, which appear as boxes."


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
    with styled_quietly(Theme()):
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


def missing_characters(figure: Figure) -> set[str]:
    """Return the characters in a rendered figure that none of their text's fonts has."""
    missing = set()
    for text in _texts_in(figure):
        if not (lacking := {char for char in text.get_text() if not char.isascii()}):
            continue
        font = text.get_fontproperties().copy()
        for family in text.get_fontfamily():
            font.set_family(family)
            lacking -= _characters_of(findfont(font))
        missing |= lacking
    return missing


def _texts_in(figure: Figure) -> Iterator[DrawnText]:
    """Yield a rendered figure's texts. `findobj` would locate every tick again, which is slow."""
    yield from figure.texts
    for legend in figure.legends:
        yield from legend.get_texts()
    for axes in figure.axes:
        yield from (axes.title, *axes.texts)
        for axis in (axes.xaxis, axes.yaxis):
            yield from (axis.label, *(tick.label1 for tick in axis.majorTicks))


@cache
def _characters_of(font_file: str) -> frozenset[str]:
    return frozenset(map(chr, get_font(font_file).get_charmap()))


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
