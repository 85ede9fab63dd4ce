"""Write the API reference from the docstrings: `python docs/make_api.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import griffe

import simstudy
from simstudy.report.tables.markdown import pipe_table

PAGE = Path(__file__).with_name("api.md")
LINE_LENGTH = 88

TOPICS = {
    "Run a study": ["run", "dry_run", "solve"],
    "Use its results": ["Results", "load", "redraw", "replay", "export"],
    "Work with your own data": ["fit", "estimate", "summarize", "maximize"],
    "Write estimators and models": ["Estimate", "Draw"],
    "Catch errors": ["InputError", "SimstudyError"],
}

INTRODUCTION = """\
# API reference

<!-- Written from the docstrings by: python docs/make_api.py -->

Every example assumes `import simstudy`. The functions print nothing, and a wrong argument raises
`InputError`. [Commands and Python](commands.md) shows which function goes with which command.
"""


def public_objects() -> dict[str, object]:
    """Return each public function, class and method by its name, in the order of the page."""
    found = {}
    for name in (name for names in TOPICS.values() for name in names):
        found[name] = each = getattr(simstudy, name)
        if inspect.isclass(each):
            found |= {
                f"{name}.{member}": method
                for member, method in vars(each).items()
                if inspect.isfunction(method) and not member.startswith("_")
            }
    return found


def signature(name: str, function) -> str:
    """Return a call with its defaults. The types are left to the table of parameters."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    words = str(inspect.Signature(parameters)).split(" ")
    lines = [("" if "." in name else "simstudy.") + name + words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) < LINE_LENGTH:
            lines[-1] += f" {word}"
        else:
            lines.append(f"    {word}")
    return "\n".join(lines)


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def table(heading: str, items) -> str:
    """Return parameters or attributes as a table. Those with one description share a row."""
    names_by_text: dict[tuple[str, str], list[str]] = {}
    for item in items:
        text = one_line(item.annotation or ""), one_line(item.description)
        names_by_text.setdefault(text, []).extend(item.name.split(", "))
    rows = [
        (", ".join(f"`{name}`" for name in names), kind, meaning)
        for (kind, meaning), names in names_by_text.items()
    ]
    return pipe_table((heading, "type", "meaning"), rows)


def paragraphs(docstring: str) -> Iterator[str]:
    """Turn the sections of a NumPy-style docstring into Markdown."""
    for section in griffe.Docstring(docstring).parse("numpy", warnings=False):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters":
                yield table("parameter", section.value)
            case "attributes":
                yield table("attribute", section.value)
            case "returns" | "raises" as verb:
                for item in section.value:
                    kind = item.annotation or item.name
                    yield f"**{verb.title()}** `{kind}`. {one_line(item.description)}"
            case "examples":
                for kind, text in section.value:
                    yield text if kind.value == "text" else f"```pycon\n{text}\n```"
            case other:
                raise ValueError(f"the page has no layout for a section of {other}")


def title(name: str) -> str:
    """Return a heading's text. A class says so, which gives `Estimate` an anchor of its own."""
    return f"class {name}" if inspect.isclass(getattr(simstudy, name, None)) else name


def markdown() -> str:
    contents = []
    for topic, names in TOPICS.items():
        links = [f"[`{name}`](#{title(name).lower().replace(' ', '-')})" for name in names]
        contents.append((topic.lower(), ", ".join(links)))
    parts = [INTRODUCTION.rstrip(), pipe_table(("to", "use"), contents)]
    for name, each in public_objects().items():
        parts.append(f"{'###' if '.' in name else '##'} {title(name)}")
        if inspect.isfunction(each):
            parts.append(f"```py\n{signature(name, each)}\n```")
        parts += paragraphs(inspect.getdoc(each))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(markdown(), encoding="utf-8", newline="\n")
