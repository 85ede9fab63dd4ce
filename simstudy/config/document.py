"""This module reads a config into plain values, and collects its problems with their lines."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from simstudy.config.scipy_objects import with_named_model
from simstudy.errors import InputError, Invalid, Place, limits, shown

MOST_PROBLEMS = 40  # One error lists no more problems than fit on a screen.
MOST_DIGITS = 300  # A longer integer might overflow a float, so it is read as a float at once.
# YAML takes seconds to give up on thousands of open brackets, so they are counted first. The limit
# is loose, because brackets in formulas and comments are counted too.
MOST_OPEN_BRACKETS = 5 * limits.CONFIG_DEPTH


@dataclass
class Document:
    """A document is a config's values, their lines, and the problems found in them so far."""

    name: str
    folder: Path
    values: Any = None
    text: str = ""
    lines: dict[Place, int] = field(default_factory=dict)
    problems: dict[tuple[Place, str], str] = field(default_factory=dict)

    def report(self, place: Place, message: str) -> None:
        """Record a problem at a place.

        Many cells may meet one mistake, each with its own numbers. So of the messages at a place
        that differ only in their numbers, the first is kept.
        """
        self.problems.setdefault((place, re.sub(r"-?\d[\d.e+-]*", "", message)), message)

    def record(self, error: Invalid) -> None:
        """Record an error whose place starts at the top of the config."""
        self.report(error.place, str(error))

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Record an `Invalid` raised inside, and carry on after the block."""
        try:
            yield
        except Invalid as error:
            self.record(error.under(*place))

    def line(self, place: Place) -> int:
        """Return the line of a place, or of the nearest place above it that was written."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def raise_problems(self) -> None:
        """Raise one `InputError` that lists the problems by line, if there are any."""
        messages = []
        for (place, _), message in sorted(self.problems.items(), key=lambda p: self.line(p[0][0])):
            path = "".join(f"[{part!r}]" for part in place)
            where = f"{self.name}:{self.line(place)}" if self.text else f"{self.name}{path}"
            messages.append(f"{where}: {message}")
        if messages := list(dict.fromkeys(messages)):
            if (more := len(messages) - MOST_PROBLEMS) > 0:
                messages[MOST_PROBLEMS:] = [f"{self.name}: and {more} more problems"]
            raise InputError("\n".join(messages))


def read_document(config: str | PathLike[str] | Mapping[str, Any]) -> Document:
    """Read a config from a file or a map.

    Raises `InputError` for a file that is not YAML. Lesser faults are left in `problems`.
    """
    if isinstance(config, Mapping):
        return Document("config", Path.cwd(), _plain(config, 0))
    path = Path(config)
    document = Document(str(path), path.absolute().parent)
    try:
        if path.stat().st_size > limits.CONFIG_BYTES:
            raise InputError(f"{path}: a config may have up to {limits.CONFIG_BYTES // 1024} KB")
        document.text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot read the config: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it with that encoding") from None
    return parsed(document)


def parsed(document: Document) -> Document:
    """Return the document, with its values read from its text."""
    _YamlReader(document).read()
    return document


def _plain(value: Any, depth: int) -> Any:
    """Return a config made in Python, with its tuples, ranges and arrays as lists."""
    if depth > limits.CONFIG_DEPTH:
        raise InputError(f"config: values are nested more than {limits.CONFIG_DEPTH} deep")
    if isinstance(value, Mapping):
        if list(value) == ["value"]:
            return dict(value)
        value = with_named_model(value)
        return {str(key): _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(each, depth + 1) for each in value]
    return value


_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
_FLOAT = re.compile(rf"[-+]?(?:{_DIGITS}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS: dict[str, bool | float | None] = {"true": True, "false": False}
_WORDS |= {"null": None, "~": None, "": None, ".inf": np.inf, "+.inf": np.inf, "-.inf": -np.inf}
_CURLY = re.compile("[“”„](.*)[“”]|[‘’](.*)[‘’]")


class _YamlReader:
    """This reader builds values from YAML's nodes, which still know their line and spelling."""

    def __init__(self, document: Document) -> None:
        self.document, self.count = document, 0

    def read(self) -> None:
        document = self.document
        # Spaces that a web page or an editor put in, and that YAML does not take for spaces.
        text = re.sub("[\u00a0\u2009\u202f]", " ", document.text)
        text = re.sub(r"(?m)(?<=\S)[ \t]+", lambda run: run[0].replace("\t", " "), text)
        text = re.sub(r"(?m)^```\w*$", "", text)  # the fence around a config in a README or a chat
        # The spaces before a # stay, since in a block of text that line is no comment.
        text = re.sub(r"(?m)^( *)\t[ \t]*(?=#)|^[ \t]+$", r"\1", text)
        if tab := re.search(r"(?m)^ *\t", text):
            self.stop(text.count("\n", 0, tab.start()) + 1, "indent with spaces, not with a tab")
        depth = 0
        for bracket in re.finditer(r"[][{}]", text):
            depth = depth + 1 if bracket[0] in "[{" else max(depth - 1, 0)
            if depth > MOST_OPEN_BRACKETS:
                self.too_deep(text.count("\n", 0, bracket.start()) + 1)
        try:
            root = YAML(typ="safe", pure=True).compose(text)
        except MarkedYAMLError as error:
            self.stop(*_explained(error, text.split("\n")))
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            self.stop(1, f"this is not YAML: {str(error).splitlines()[0]}")
        except RecursionError:
            self.too_deep(1)
        if not isinstance(root, MappingNode):
            self.stop(1, "a config is lines of `key: value`; `simstudy init` writes one")
        document.values = self.value(root, ())

    def stop(self, line: int, message: str) -> NoReturn:
        raise InputError(f"{self.document.name}:{line}: {message}")

    def too_deep(self, line: int) -> NoReturn:
        self.stop(line, f"values are nested more than {limits.CONFIG_DEPTH} deep")

    def value(self, node: Node, place: Place) -> Any:
        """Return the value of any node, and note its line."""
        line, self.count = node.start_mark.line + 1, self.count + 1
        self.document.lines.setdefault(place, line)
        if len(place) > limits.CONFIG_DEPTH:
            self.too_deep(line)
        if self.count > limits.CONFIG_VALUES:
            self.stop(line, f"aliases expand to more than {limits.CONFIG_VALUES:,} values")
        if isinstance(node, ScalarNode):
            return _scalar(node)
        if isinstance(node, MappingNode):
            return self.mapping(node, place)
        if getattr(node, "flow_style", False):
            self.check_commas(node.value, place)
        return [self.value(each, (*place, position)) for position, each in enumerate(node.value)]

    def mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        """Return the value of a map, and report keys that are repeated or that a comma cut off."""
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, ScalarNode):
                self.stop(line, "a key must be a plain word")
            key = _unquoted(key_node.value)
            if key in values:
                first = self.document.lines[(*place, key)]
                self.document.lines[(*place, f"{key} {line}")] = line
                message = f"'{key}' is given twice, here and on line {first}; keep one"
                self.document.report((*place, f"{key} {line}"), message)
                continue
            self.document.lines[(*place, key)] = line
            value = self.value(value_node, (*place, key))
            if key == "<<":
                # Of the maps in a list, the earlier ones win.
                for each in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(each, dict):
                        self.stop(line, "<< merges maps, as in `<<: *a` or `<<: [*a, *b]`")
                    merged |= each
            elif value is None and node.flow_style and values and not re.fullmatch(r"\D\w*", key):
                message = f"a comma inside {{ }} cuts off {shown(key)}; write numbers as 1000 or "
                self.document.report(place, message + "0.5, and put a formula in quotes")
            else:
                values[key] = value
        return merged | values

    def check_commas(self, items: list[Node], place: Place) -> None:
        """Report commas that split a number or a formula in a list in brackets.

        To YAML, `[100, 1,000]` is three numbers and `[0,5, 1,5]` is four.
        """
        pairs = [
            (a.value, b.value, b.start_mark.index - a.end_mark.index == 1)
            for a, b in pairwise(items)
            if isinstance(a, ScalarNode) and isinstance(b, ScalarNode)
        ]
        spaced = any(not tight for _, _, tight in pairs)
        for left, right, tight in pairs:
            if not (tight and _INTEGER.fullmatch(left) and right.isdigit()):
                continue
            thousands = len(right) == 3 and len(left) <= 3
            decimal = "sample_sizes" not in place
            if re.match(r"0\d", right) or (spaced and (thousands or decimal)):
                meant = f"{left}{right}" if thousands and left != "0" else f"{left}.{right}"
                self.document.report(
                    place,
                    f"the comma in {left},{right} makes it two numbers; write {meant}, "
                    "or put a space after the comma",
                )
        for item in items[:-1]:
            plain = isinstance(item, ScalarNode) and not item.style
            if plain and item.value.count("(") > item.value.count(")"):
                message = f"a comma inside [ ] cuts {shown(item.value)} short; put it in quotes"
                self.stop(item.start_mark.line + 1, message)


def _unquoted(text: str) -> str:
    """Remove the curly quotes that a word processor puts in place of straight ones."""
    curly = _CURLY.fullmatch(text)
    return text if curly is None else curly[1] or curly[2] or ""


def _scalar(node: ScalarNode) -> Any:
    """Convert a scalar by YAML 1.2's core types, without dates: `no` is text, `1e5` a number."""
    if node.style:
        return node.value
    text = node.value.replace("−", "-")
    if _INTEGER.fullmatch(text) and len(text) < MOST_DIGITS:
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), _unquoted(node.value))


def _explained(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """Return the line of a syntax error, and a message that says what to try."""
    mark = error.problem_mark or error.context_mark
    number, context = min(mark.line, len(lines) - 1), error.context or ""
    advice = "check the indentation, and put text that holds `: ` or brackets in quotes"
    # The library says what it was reading only in these words. They choose nothing but the advice.
    if "flow" in context or "quoted" in context or "simple key" in context:
        number = (error.context_mark or mark).line
        advice = "close every bracket and quote, put a space after a key's colon, and put a "
        advice += "formula inside { } or [ ] in quotes"
    if re.search("[“”‘’]", lines[number]):
        advice = 'use straight quotes ("), not curly ones'
    return number + 1, f"cannot read {shown(lines[number].strip())} ({error.problem}); {advice}"
