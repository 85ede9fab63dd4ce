"""This module describes the models, the estimators and the examples, for `simstudy list`."""

import re
import textwrap
from collections.abc import Iterable, Mapping

from simstudy import models
from simstudy.catalogue import examples
from simstudy.catalogue.methods import FOR_TABLES, methods_of
from simstudy.core.model import Cell, Method, Model
from simstudy.core.params import REQUIRED, Param, Scope, read_all
from simstudy.errors import InputError, Invalid, as_text, misspelt, unknown
from simstudy.estimators.general import FOR_SINGLE_NUMBERS, RESAMPLING

WIDTH = 100
EXAMPLE_SIZE = 100  # Params may depend on n, so a model's example is read at this one.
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
        homes = [(f"{key} of {model.name}", own_methods(model)) for model in every]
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


def own_methods(model: Model) -> dict[str, Method]:
    """Return a model's estimators, without the `GENERAL` ones that many models share."""
    general = [method for methods in GENERAL.values() for method in methods.values()]
    available = methods_of(model).items()
    return {name: each for name, each in available if not any(each is one for one in general)}


def targets_of(model: Model) -> list[str]:
    """Return the targets of a model's example, with `cov[i,j]` for all the entries of cov."""
    given = read_all(model.params, model.example, Scope({"n": EXAMPLE_SIZE}, examples.FOLDER))
    params = model.prepare(given, EXAMPLE_SIZE) if model.prepare else given
    truths = Cell(model, params, EXAMPLE_SIZE).truths
    # An index that is not a number names a state of a network.
    names = [re.sub(r"^.*\[\D.*", "node[state|parent=state]", name) for name in truths]
    names = [re.sub(r"(?<=,)\d+", "j", re.sub(r"\[\d+", "[i", name)) for name in names]
    return sorted(dict.fromkeys(names), key=lambda name: name.partition("[")[0] not in model.params)


def allowed_values(param: Param) -> str:
    """Describe the values that a param may take, and any default."""
    shape = "a list, or a list of lists" if callable(param.ndim) else SHAPES[param.ndim]
    rule = f"{shape}, each entry {param.domain.describe()}" if shape else param.domain.describe()
    if param.default is REQUIRED or param.default is None:
        return rule
    return f"{rule}; default {as_text(param.default)}"


def rule_of(param: Param) -> str:
    """Describe the values that a param may take, and whether it is required or optional."""
    if param.default is REQUIRED:
        return f"{allowed_values(param)}; required"
    return f"{allowed_values(param)}; optional" if param.default is None else allowed_values(param)


def _definitions(rows: Iterable[tuple[str, str]], indent: int, least: int = 0) -> list[str]:
    """Return a line for each name and its text, which wraps beside it.

    The texts start in one column, which leaves at least `least` characters for the names.
    """
    pairs = list(rows)
    edge = indent + max([least, *(len(name) for name, _ in pairs)]) + 2
    return [_wrapped(text, (" " * indent + name).ljust(edge), edge) for name, text in pairs]


def _wrapped(text: str, first: str = "", indent: int = 0) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def _declared(params: Mapping[str, Param], indent: int) -> list[str]:
    """Return a line for each param or option, with its meaning and its rule."""
    return _definitions(((name, f"{p.about} ({rule_of(p)})") for name, p in params.items()), indent)


def _options(method: Method) -> str:
    return f" ({', '.join(method.options)})" if method.options else ""


def _overview() -> str:
    """Return what `simstudy list` prints when it is given no name."""
    lines = ["Models"]
    for model in map(models.find, models.names()):
        facts = {
            "params": model.params,
            "targets": targets_of(model),
            "estimators": own_methods(model),
        }
        lines += [_wrapped(model.about, f"  {model.name}: ", 6)]
        rows = [(kind, ", ".join(names)) for kind, names in facts.items() if names]
        lines += _definitions(rows, 6, len("estimators"))
    lines += [_wrapped(models.OTHERS, "  ", 2)]
    for title, methods in GENERAL.items():
        rows = [(name, each.about + _options(each)) for name, each in methods.items()]
        lines += ["", f"{title} (and their options)", *_definitions(rows, 2)]
    lines += [
        "",
        "Examples, which `simstudy init NAME` writes",
        *_definitions(examples.titles().items(), 2),
    ]
    return "\n".join([*lines, "", "`simstudy list NAME` says more of a model or an estimator."])


def _method_text(title: str, method: Method, indent: int) -> str:
    head = _wrapped(method.about, f"{' ' * indent}{title}: ", indent + 4)
    return "\n".join([head, *_declared(method.options, indent + 4)])


def _model_text(model: Model) -> str:
    lines = [_wrapped(model.about, f"{model.name}: ", 2), "", "Params", *_declared(model.params, 2)]
    lines += [_wrapped(as_text(model.example), "  For example, ", 4)]
    lines += ["", "Targets", _wrapped(", ".join(targets_of(model)), "  ", 2), "", "Estimators"]
    lines += [_method_text(name, method, 2) for name, method in own_methods(model).items()]
    others = [name for name in methods_of(model) if name not in own_methods(model)]
    lines += [_wrapped(", ".join(others), "  Those of many models: ", 4)]
    return "\n".join([*lines, f"  If a config names none: {', '.join(model.usual)}"])
