"""Rules on names and decisions that a search of the source can check."""

import re
from collections import defaultdict
from pathlib import Path

import simstudy
from simstudy import models

PACKAGE, TESTS = Path(simstudy.__file__).parent, Path(__file__).parent


def matches(pattern, folder=PACKAGE):
    """Each match at the start of a line, after any indentation, with its file."""
    return [
        (file.relative_to(folder).as_posix(), found)
        for file in sorted(folder.rglob("*.py"))
        for found in re.findall(rf"(?m)^ *{pattern}", file.read_text("utf-8"))
    ]


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for file, name in matches(r"class _?(\w+)[(:]"):
        files[name].append(file)
    assert "Model" in files
    assert {name: each for name, each in files.items() if len(each) > 1} == {}


def test_no_code_compares_a_model_with_the_name_of_a_built_in_one():
    names = "|".join(models.names())
    assert matches(rf'(\S.*\bmodel(?:\.name)? (?:==|!=|in|not in) \(?"(?:{names})".*)') == []


def test_no_code_branches_on_the_message_of_an_error_or_a_warning():
    assert matches(r"((?:if|elif|while) .*\bstr\((?:error|\w+\.message)\).*)") == []


def test_no_unit_test_imports_a_benchmark():
    importers = matches(r"((?:from|import) .*\bbenchmarks\b.*)", TESTS)
    assert [each for each in importers if not each[0].startswith("benchmarks/")] == []
