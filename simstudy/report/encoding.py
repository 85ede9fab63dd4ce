"""This module gives readable stand-ins for characters that a console or a spreadsheet lacks."""

import codecs
import unicodedata
from typing import Any

SIGNS = {"−": "-", "–": "-", "—": "-", "±": "+/-", "×": "x", "·": "*", "…": "...", "→": "->"}
SIGNS |= {"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∼": "~", "∞": "inf", "√": "sqrt "}
SIGNS |= {"²": "^2", "³": "^3", "‘": "'", "’": "'", "“": '"', "”": '"'}
"""This maps the typographic signs in simstudy's own sentences to ASCII."""

_OTHERS = {"†": "!", "§": "?", "‡": "*", "\u0302": "^", "\u0303": "~", "\u0304": "bar", "⁻": "^-"}
READABLE = "simstudy.readable"
"""This is the name of the error handler that writes stand-ins, for `str.encode` or a stream."""


def _stand_in(char: str) -> str:
    """Return a character in ASCII: as a sign, without its accent, by its Greek name, or escaped."""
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
