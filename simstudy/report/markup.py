"""Users' text, made to stay text in LaTeX and Markdown. Only a label may hold $maths$."""

import re
import unicodedata

MATHS = re.compile(r"(?<!\\)\$(?=\S)([^$]+)(?<=[^\s\\])\$(?!\d)")
"""As in Pandoc, so that "$5 or $6" is text. Splitting puts the maths at the odd positions."""

_GREEK_NAMES = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
_GREEK_NAMES += "sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi "
_GREEK_NAMES += "Omega"
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))
_SIGNS = {"±": "pm", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx"}
_SIGNS |= {"∞": "infty", "→": "to", "√": "surd", "†": "dagger", "‡": "ddagger", "µ": "mu"}

_LATEX = {char: f"\\{char}" for char in "#$%&_{}"}
_LATEX |= {char: f"$\\{name}$" for char, name in (_GREEK | _SIGNS).items()}
_LATEX |= {char: f"${char}$" for char in "<>|"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"−": "$-$", "²": "$^2$", "³": "$^3$", "`": r"\`{}", '"': r"\texttt{\char34}"}

_SYMBOLS = [*_GREEK.values(), *_SIGNS.values(), "varepsilon", "vartheta", "varphi", "ell", "le"]
_SYMBOLS += ["ge", "sim", "star", "ast", "mid", "prime"]
_NOT_IN_SCRIPTS = ("[", r"\,", r"\;", "\\ ", r"\%", r"\sum", r"\log", r"\exp", r"\min", r"\max")
_SEQUENCE = r"(?:[ab](?:\^a(?:_a)?|_a(?:\^a)?)?)*"
# Each rule shortens well-formed maths: "a" may stand anywhere, and "b" anywhere but in a script.
_RULES = [
    (rf"\{{{_SEQUENCE}\}}", "a"),
    (r"\\(?:mathrm|mathbf|mathit|mathsf|mathcal) a|\\frac aa", "a"),
    (r"\\(?:hat|widehat|bar|overline|tilde|widetilde|check|dot|vec|sqrt) a", "b"),
]


def one_line(text: str) -> str:
    """Without line breaks, or characters that control or reorder the text around them."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+", " ", text)


def shortened(text: str, most: int) -> str:
    """Cut in the middle, because names often differ only at their ends."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[1 - most // 3 :]}"


def portable(maths: str) -> bool:
    """Whether it is well formed, and uses only a few commands that need no LaTeX package."""

    def shape(token: str) -> str:
        if token in _NOT_IN_SCRIPTS:
            return "b"
        if token[1:] in _SYMBOLS or re.fullmatch(r"[A-Za-z0-9+\-=<>()\],./*!:;]", token):
            return "a"
        return token + " " * (token[0] == "\\")

    text, before = "".join(map(shape, re.findall(r"\\[A-Za-z]+|\\.|\S", maths))), None
    while text != before:
        before = text
        for pattern, result in _RULES:
            text = re.sub(pattern, result, text)
    return re.fullmatch(_SEQUENCE, text) is not None


def label_parts(label: str, name: str) -> list[str]:
    """Text and maths by turns. The estimator's name stands in for maths that is not portable."""
    parts = MATHS.split(one_line(label))
    if len(parts) == 1:
        return [shortened(label, 60)]
    return parts if all(map(portable, parts[1::2])) else [shortened(name, 60)]


def latex(text: str) -> str:
    """For pdflatex without packages. A character that it lacks is given by its code."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))


def _latex_character(char: str) -> str:
    if char in _LATEX or char.isascii() or char in "ßæøœłÆØŒŁ–—‘’“”…°":
        return _LATEX.get(char, char)
    accented = "[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]"
    if char < "\u0180" and re.fullmatch(accented, unicodedata.normalize("NFD", char)):
        return char
    return f"{{[}}U+{ord(char):04X}{{]}}"


def markdown(text: str) -> str:
    """An underscore inside a word is harmless, so var_mle stays readable."""
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
