"""This module turns the maths in a label into Unicode or MathML, and checks it for LaTeX."""

import html
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_GREEK_NAMES = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
_GREEK_NAMES += "sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi "
_GREEK_NAMES += "Omega"
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))
_SIGNS = {"±": "pm", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx"}
_SIGNS |= {"∞": "infty", "→": "to", "√": "surd", "†": "dagger", "‡": "ddagger", "µ": "mu"}
COMMANDS = _GREEK | _SIGNS
"""This gives the LaTeX command of each character that needs maths mode."""

_SYMBOLS = [*COMMANDS.values(), "varepsilon", "vartheta", "varphi", "ell", "le"]
_SYMBOLS += ["ge", "sim", "star", "ast", "mid", "prime"]
_NOT_IN_SCRIPTS = ("[", r"\,", r"\;", "\\ ", r"\%", r"\sum", r"\log", r"\exp", r"\min", r"\max")
_SEQUENCE = r"(?:[abc](?:\^[ac](?:_[ac])?|_[ac](?:\^[ac])?)?)*"
# Each rule shortens well-formed maths: "a" may stand anywhere. Without braces around them, "c" may
# be a script but not a command's argument, and "b" may be neither.
_RULES = [
    (rf"\{{{_SEQUENCE}\}}", "a"),
    (r"\\(?:mathrm|mathbf|mathit|mathsf|mathcal) a|\\frac aa", "c"),
    (r"\\(?:hat|widehat|bar|overline|tilde|widetilde|check|dot|vec|sqrt) a", "b"),
]

# Other attributes, such as the href of \href, could make a label do more than show itself.
_KEPT_ATTRIBUTES = ("mathvariant", "accent", "stretchy")
_RAISED = str.maketrans("0123456789+−-n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻ⁿ")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_COMBINING = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0304", "˙": "\u0307"}
_SPACED = {*"=<>≤≥≠≈∼→"}


class MathNode(NamedTuple):
    """A node is one element of MathML."""

    tag: str
    attributes: dict[str, str]
    text: str
    children: list["MathNode"]


@lru_cache(maxsize=4096)
def is_portable(maths: str) -> bool:
    """Return whether maths is well formed, and uses only commands that need no LaTeX package.

    Each token is replaced by a letter for its class, and `_RULES` then shorten the result for as
    long as they can. Well-formed maths ends as a `_SEQUENCE`.
    """

    def shape(token: str) -> str:
        if token in _NOT_IN_SCRIPTS:
            return "b"
        if token[1:] in _SYMBOLS or re.fullmatch(r"[A-Za-z0-9+\-=<>()\],./*!:;]", token):
            return "a"
        return f"{token} " if token[0] == "\\" else token

    text, before = "".join(map(shape, re.findall(r"\\[A-Za-z]+|\\.|\S", maths))), None
    while text != before:
        before = text
        for pattern, result in _RULES:
            text = re.sub(pattern, result, text)
    return re.fullmatch(_SEQUENCE, text) is not None


@lru_cache(maxsize=4096)
def parsed(maths: str) -> MathNode | None:
    """Return the tree of some LaTeX maths, or None if it is malformed or has an unknown command."""
    from xml.etree.ElementTree import Element

    from latex2mathml.converter import convert_to_element  # it reads a long table of symbols

    def node(element: Element) -> MathNode:
        text = html.unescape(element.text or "")
        if text.startswith("\\"):
            raise ValueError(f"unknown command {text}")
        attributes = {k: v for k, v in element.attrib.items() if k in _KEPT_ATTRIBUTES}
        if element.tag == "mspace":
            attributes = {"width": "0.2em"}
        return MathNode(element.tag, attributes, text, [*map(node, element)])

    try:
        tree = node(convert_to_element(maths))
        as_unicode(tree)
    except Exception:  # latex2mathml's errors have no class in common
        return None
    return tree


def as_mathml(node: MathNode) -> str:
    attributes = "".join(f' {k}="{html.escape(v)}"' for k, v in node.attributes.items())
    inside = html.escape(node.text) + "".join(map(as_mathml, node.children))
    return f"<{node.tag}{attributes}>{inside}</{node.tag}>"


def as_unicode(node: MathNode) -> str:
    """Return the maths as one line of plain text, such as σ̂² or 1/(N−1)."""
    parts = [*map(as_unicode, node.children)]
    match node.tag:
        case "msup":
            return parts[0] + _script(parts[1], _RAISED, "^")
        case "msub":
            return parts[0] + _script(parts[1], _LOWERED, "_")
        case "msubsup":
            return parts[0] + _script(parts[2], _RAISED, "^") + _script(parts[1], _LOWERED, "_")
        case "mfrac":
            return f"{_grouped(parts[0])}/{_grouped(parts[1])}"
        case "msqrt":
            return f"√{_grouped(''.join(parts))}"
        case "mover":
            return parts[0] + _COMBINING.get(node.children[1].text, parts[1])
        case "mspace":
            return " "
    if node.text in _SPACED:
        return f" {node.text} "
    if node.tag != "mtext" and len(node.text) > 1 and node.text.isalpha():  # a function, as log
        return f"{node.text} "
    return unicodedata.normalize("NFKC", node.text) + "".join(parts)


def _grouped(text: str) -> str:
    """Put brackets around text that is more than one word or number."""
    return text if re.fullmatch(r"[\w.\u0300-\u036f]+|.", text) else f"({text})"


def _script(text: str, small: dict[int, int], sign: str) -> str:
    """Return a subscript or a superscript in `small` characters, or else after its `sign`."""
    if all(ord(char) in small for char in text):
        return text.translate(small)
    return text if text in ("′", "*", "∗") else sign + _grouped(text)
