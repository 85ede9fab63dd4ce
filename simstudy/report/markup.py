"""This module escapes text for each output: the terminal, LaTeX, Markdown and HTML.

What a user writes is shown as it was typed. Only a `Label` may hold $maths$, which is typeset.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from simstudy.caching import cached_property
from simstudy.config.labels import MATHS
from simstudy.report import maths

_LATEX = {char: f"\\{char}" for char in "#$%&_{}"}
_LATEX |= {char: f"$\\{name}$" for char, name in maths.COMMANDS.items()}
_LATEX |= {char: f"${char}$" for char in "<>|"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"−": "$-$", "²": "$^2$", "³": "$^3$", "`": r"\`{}", '"': r"\texttt{\char34}"}
_LATEX |= {"§": r"\S{}"}


class Label(NamedTuple):
    """A label is a user's text that may hold $maths$.

    An output that cannot set it shows the `fallback`.
    """

    source: str
    fallback: str

    def written(self, escape: Callable[[str], str], typeset: Callable[[str], str | None]) -> str:
        """Return the label in one output's form. `typeset` gives None for maths it cannot set."""
        parts = MATHS.split(one_line(self.source))
        pieces = [typeset(part) if at % 2 else escape(part) for at, part in enumerate(parts)]
        return escape(self.fallback) if None in pieces else "".join(filter(None, pieces))


@dataclass(frozen=True)
class Text:
    """A text is a line of plain strings and labels, which each output writes in its own way."""

    parts: tuple[str | Label, ...] = ()

    @classmethod
    def of(cls, *parts: "str | Label | Text") -> "Text":
        """Return the parts as one text. Strings are taken as plain text."""
        flat = (each.parts if isinstance(each, Text) else (each,) for each in parts)
        return cls(tuple(part for each in flat for part in each if part))

    @classmethod
    def with_maths(cls, source: str, fallback: str | None = None) -> "Text":
        """Return a text that may hold $maths$.

        Maths that cannot be set is shown as the `fallback`, or else as it was typed.
        """
        return cls.of(Label(source, fallback or source) if MATHS.search(source) else source)

    @classmethod
    def joined(cls, joint: str, items: Iterable["str | Text"]) -> "Text":
        """Join the items that are not empty."""
        return cls.of(*[part for item in items if item for part in (joint, item)][1:])

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __str__(self) -> str:
        return self.plain

    def written(self, escape: Callable[[str], str], typeset: Callable[[str], str | None]) -> str:
        """Return the text in one output's form, given that output's way with text and maths."""
        return "".join(
            part.written(escape, typeset) if isinstance(part, Label) else escape(part)
            for part in self.parts
        )

    @cached_property
    def plain(self) -> str:
        def typeset(source: str) -> str | None:
            tree = maths.parsed(source)
            return tree and one_line(maths.as_unicode(tree)).strip()

        return self.written(one_line, typeset)

    @cached_property
    def latex(self) -> str:
        return self.written(latex, lambda each: f"${each}$" if maths.is_portable(each) else None)

    @cached_property
    def markdown(self) -> str:
        def typeset(source: str) -> str | None:
            safe = source.replace("<", r"\lt ").replace(">", r"\gt ").strip()
            return f"${safe}$" if maths.is_portable(source) else None

        return self.written(markdown, typeset)

    def __html__(self) -> str:
        """Return the text as HTML; Jinja calls this in place of escaping it."""

        def typeset(source: str) -> str | None:
            tree = maths.parsed(source)
            return tree and maths.as_mathml(tree)

        return self.written(lambda text: html.escape(one_line(text)), typeset)


def one_line(text: str) -> str:
    """Return the text without line breaks, or characters that control or reorder the rest."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+", " ", text)


def shortened(text: str, most: int) -> str:
    """Cut a long text in its middle, because names often differ only at their ends."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[1 - most // 3 :]}"


def latex(text: str) -> str:
    """Escape text for pdflatex without packages. A character that it lacks is given by its code."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))


def _latex_character(char: str) -> str:
    if char in _LATEX or char.isascii() or char in "ßæøœłÆØŒŁ–—‘’“”…°":
        return _LATEX.get(char, char)
    accented = "[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]"
    if char < "\u0180" and re.fullmatch(accented, unicodedata.normalize("NFD", char)):
        return char
    return f"{{[}}U+{ord(char):04X}{{]}}"


def markdown(text: str) -> str:
    """Escape text for Markdown. An underscore inside a word is harmless, so var_mle stays."""
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
