"""Valid YAML is read as a YAML library reads it."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from simstudy import InputError
from simstudy.config.document import Document, parsed
from simstudy.formula import Formula


def values(text):
    document = parsed(Document("a.yaml", Path(), text=text))
    document.raise_problems()
    return document.values


@pytest.mark.parametrize(
    "text",
    [
        "a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {<<: [*a, *b], z: 5}\n",
        "a: &a {x: 1}\nc:\n  x: 2\n  <<:\n    - *a\n    - {y: 3}\n",
        "title: |\n  one\n  # two\n    # three\n  four\n# a comment\nseed: 1\n",
        "title: >-\n  # one\n  two\n\n  three\nseed: 1\n",
        "a:\n    # a comment\n  b: 1\n",
    ],
)
def test_merges_and_blocks(text):
    assert values(text) == YAML(typ="safe", pure=True).load(text)


def test_a_comment_may_be_indented_with_a_tab():
    assert values("a:\n\t# why\n  b: 1\n  \t# and\n\t\n  c: 2\n") == {"a": {"b": 1, "c": 2}}


def test_a_formula_in_a_block_may_have_comments():
    text = values("f: |\n  # the first term\n  2 * a  # doubled\n  + 1\n  # the end\n")["f"]
    assert Formula(text)({"a": 3}) == 7


def test_a_config_may_be_pasted_with_its_fence():
    assert values("```yaml\nseed: 1\n```\n") == {"seed": 1}


def test_only_maps_are_merged():
    with pytest.raises(InputError, match=r"a.yaml:2: << merges maps"):
        values("a:\n  <<: [1, 2]\n")
