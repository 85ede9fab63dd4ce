"""This module gives readable stand-ins for characters that a console or a spreadsheet lacks."""

import codecs
import unicodedata
from typing import Any

SIGNS = {"−": "-", "–": "-", "—": "-", "±": "+/-", "×": "x", "·": "*", "…": "...", "→": "->"}
"""This maps the typographic signs in simstudy's own sentences to ASCII."""
SIGNS |= {"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∼": "~", "∞": "inf", "√": "sqrt "}
SIGNS |= {"²": "^2", "³": "^3", "‘": "'", "’": "'", "“": '"', "”": '"'}
"""The typographic signs in simstudy's own sentences, as they are typed in ASCII."""

_OTHERS = {"†": "!", "§": "?", "‡": "*", "\u0302": "^", "\u0303": "~", "\u0304": "bar", "⁻": "^-"}
READABLE = "simstudy.readable"
"""This names an error handler for `str.encode` and for text streams."""


def _stand_in(char: str) -> str:
    if found := SIGNS.get(char) or _OTHERS.get(char):
        return found
    base = unicodedata.normalize("NFKD", char)[0]
    if base.isascii():
        return base
    match unicodedata.name(base, "").replace("LAMDA", "LAMBDA").split():
        case ["GREEK", "SMALL", *_, letter]:
            return letter.lower()
        case ["GREEK", "CAPITAL", *_, letter]:
            return letter.capitalize()
    return char.encode("ascii", "backslashreplace").decode()


def _replace(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(map(_stand_in, lacking)), error.end


codecs.register_error(READABLE, _replace)


def printable(text: str, stream: Any) -> str:
    """Return the text with stand-ins for the characters that the stream cannot encode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, READABLE).decode(encoding)
