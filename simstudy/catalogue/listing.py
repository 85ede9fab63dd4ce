"""The models and estimators in words, for `simstudy list` and for the docs' page."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import starmap

from simstudy import models
from simstudy.catalogue import examples
from simstudy.catalogue.methods import methods_of
from simstudy.core.model import Cell, Method, Model
from simstudy.core.params import REQUIRED, Param, Scope, read_all
from simstudy.errors import InputError, Invalid, as_text, misspelt, unknown
from simstudy.estimators.general import FOR_SINGLE_NUMBERS, RESAMPLING
from simstudy.models.regression.tables import FOR_TABLES

Row = tuple[str, str, str]

WIDTH = 100
OPTION_HEADS = ("option", "meaning", "values")
GENERAL = {
    "Estimators for any model of single numbers": FOR_SINGLE_NUMBERS,
    "Estimators for any table": FOR_TABLES,
    "Estimators around any other": RESAMPLING,
}
SHAPES = {0: "", 1: "a list", 2: "a matrix", 3: "a list of matrices"}


def listing(name: str | None = None) -> str:
    """Describe everything in brief, or one model, estimator or example in full.

    Raises `InputError`.
    """
    if name is None:
        return _overview()
    key, parts = name.strip().lower().removesuffix(".yaml"), []
    if key.startswith("scipy."):
        return _model_text(models.resolve(key, None, Scope()))
    every = [models.find(each) for each in models.names()]
    try:
        parts += [_model_text(models.find(key))]
    except Invalid:
        homes = [(f"{key} of {model.name}", _own(model)) for model in every]
        homes += [(key, methods) for methods in GENERAL.values()]
        parts += [
            _method_text(title, methods[key], 0) for title, methods in homes if key in methods
        ]
    titles = examples.titles()
    if key in titles:
        parts += [f"Example {key}: {titles[key]}\n  `simstudy init {key}` writes it."]
    if not parts:
        methods = [each for model in every for each in methods_of(model)]
        methods += FOR_TABLES
        known = dict.fromkeys([*models.names(), *methods, *titles])
        problem = unknown("model, estimator or example", name, known)
        raise InputError(problem if misspelt(name, known) else f"{problem}. {models.OTHERS}")
    return "\n\n".join(parts)


def _own(model: Model) -> dict[str, Method]:
    general = [method for methods in GENERAL.values() for method in methods.values()]
    available = methods_of(model).items()
    return {name: each for name, each in available if not any(each is one for one in general)}


def _targets(model: Model) -> list[str]:
    """Return the targets of a model's example, with `cov[i,j]` for all the entries of cov."""
    given = read_all(model.params, model.example, Scope({"n": 100}, examples.FOLDER))
    truths = Cell(model, model.prepare(given, 100) if model.prepare else given, 100).truths
    names = [re.sub(r"^.*\[\D.*", "node[state|parent=state]", name) for name in truths]
    names = [re.sub(r"(?<=,)\d+", "j", re.sub(r"\[\d+", "[i", name)) for name in names]
    return sorted(dict.fromkeys(names), key=lambda name: name.partition("[")[0] not in model.params)


def _values(param: Param) -> str:
    """Describe the values that a param may take, and any default."""
    shape = "a list, or a list of lists" if callable(param.ndim) else SHAPES[param.ndim]
    rule = f"{shape}, each entry {param.domain.describe()}" if shape else param.domain.describe()
    if param.default is REQUIRED or param.default is None:
        return rule
    return f"{rule}; default {as_text(param.default)}"


def _rule(param: Param) -> str:
    if param.default is REQUIRED:
        return f"{_values(param)}; required"
    return f"{_values(param)}; optional" if param.default is None else _values(param)


def _columns(rows: Iterable[tuple[str, str]], indent: int, least: int = 0) -> list[str]:
    """Return lines of names, each with text beside it that wraps."""
    pairs = list(rows)
    edge = indent + max([least, *(len(name) for name, _ in pairs)]) + 2
    return [_wrapped(text, (" " * indent + name).ljust(edge), edge) for name, text in pairs]


def _wrapped(text: str, first: str = "", indent: int = 0) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def _declared(params: Mapping[str, Param], indent: int) -> list[str]:
    return _columns(((name, f"{p.about} ({_rule(p)})") for name, p in params.items()), indent)


def _options(method: Method) -> str:
    return f" ({', '.join(method.options)})" if method.options else ""


def _overview() -> str:
    lines = ["Models"]
    for model in map(models.find, models.names()):
        facts = {"params": model.params, "targets": _targets(model), "estimators": _own(model)}
        lines += [_wrapped(model.about, f"  {model.name}: ", 6)]
        rows = [(kind, ", ".join(names)) for kind, names in facts.items() if names]
        lines += _columns(rows, 6, len("estimators"))
    lines += [_wrapped(models.OTHERS, "  ", 2)]
    for title, methods in GENERAL.items():
        rows = [(name, each.about + _options(each)) for name, each in methods.items()]
        lines += ["", f"{title} (and their options)", *_columns(rows, 2)]
    lines += [
        "",
        "Examples, which `simstudy init NAME` writes",
        *_columns(examples.titles().items(), 2),
    ]
    return "\n".join([*lines, "", "`simstudy list NAME` says more of a model or an estimator."])


def _method_text(title: str, method: Method, indent: int) -> str:
    head = _wrapped(method.about, f"{' ' * indent}{title}: ", indent + 4)
    return "\n".join([head, *_declared(method.options, indent + 4)])


def _model_text(model: Model) -> str:
    lines = [_wrapped(model.about, f"{model.name}: ", 2), "", "Params", *_declared(model.params, 2)]
    lines += [_wrapped(as_text(model.example), "  For example, ", 4)]
    lines += ["", "Targets", _wrapped(", ".join(_targets(model)), "  ", 2), "", "Estimators"]
    lines += [_method_text(name, method, 2) for name, method in _own(model).items()]
    others = [name for name in methods_of(model) if name not in _own(model)]
    lines += [_wrapped(", ".join(others), "  Those of many models: ", 4)]
    return "\n".join([*lines, f"  If a config names none: {', '.join(model.usual)}"])


def markdown() -> str:
    """Return the text of docs/catalogue.md."""
    parts = [
        "# Catalogue of models and estimators",
        "<!-- Written by: python -m simstudy.catalogue docs/catalogue.md -->",
        "`simstudy list` prints this catalogue in brief, and `simstudy list NAME` one entry of it. "
        "The entries of a vector or a matrix are counted from 0. A model with the target `median` "
        f"is a model of single numbers. {models.OTHERS}",
        " · ".join(f"[{name}](#{name})" for name in models.names()),
    ]
    every = [models.find(name) for name in models.names()]
    uses = Counter(row for model in every for row in _option_rows(_own(model)))
    common = [row for row, count in uses.items() if count > 3]
    for title, methods in GENERAL.items():
        parts += [f"## {title}", *_method_tables(methods, [])]
    parts += [
        "## Shared options",
        "Many models' estimators take these.",
        _table(OPTION_HEADS, common),
    ]
    for model in every:
        rows = [(f"`{name}`", each.about, _rule(each)) for name, each in model.params.items()]
        parts += [
            f"## {model.name}",
            _plain(f"{model.about[0].upper()}{model.about[1:]}."),
            f"```yaml\nmodel: {model.name}\nparams: {as_text(model.example)}\n```",
            _table(("param", "meaning", "values"), rows),
            f"Targets: {_code(_targets(model))}.",
            f"If a config names no estimators: {_code(model.usual)}.",
            *_method_tables(_own(model), common),
        ]
    return "\n\n".join(parts) + "\n"


def _option_rows(methods: Mapping[str, Method]) -> dict[Row, list[str]]:
    """Return each distinct option, with the estimators that take it."""
    rows: dict[Row, list[str]] = {}
    for name, method in methods.items():
        for option, param in method.options.items():
            rows.setdefault((f"`{option}`", param.about, _values(param)), []).append(name)
    return rows


def _method_tables(methods: Mapping[str, Method], common: list[Row]) -> list[str]:
    """Return tables of the estimators and of their options. The `common` options are links."""

    def mention(option: str, param: Param) -> str:
        linked = (f"`{option}`", param.about, _values(param)) in common
        text = f"[`{option}`](#shared-options)" if linked else f"`{option}`"
        return f"{text} (required)" if param.default is REQUIRED else text

    rows = [
        (f"`{name}`", method.about, ", ".join(starmap(mention, method.options.items())))
        for name, method in methods.items()
    ]
    options = [
        (f"{row[0]} of {_code(owners)}", row[1], row[2])
        for row, owners in _option_rows(methods).items()
        if row not in common
    ]
    tables = {("estimator", "what it is", "options"): rows, OPTION_HEADS: options}
    return [_table(heads, each) for heads, each in tables.items() if each]


def _table(heads: tuple[str, ...], rows: list[Row]) -> str:
    cells = [[_plain(each).replace("|", r"\|") for each in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *cells])


def _plain(text: str) -> str:
    """Escape text so that Markdown leaves it as it is, but for its `code`."""
    return re.sub(r"(`[^`]*`)|([*<$])", lambda found: found[1] or f"\\{found[2]}", text)


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
