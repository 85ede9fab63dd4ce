"""Which edits change the digest of a statement, and which names it is seen to use."""

import itertools

import pytest

from simstudy.provenance.outline import parse


def digests(code):
    return [each.digest for each in parse(code.encode())]


def test_comments_docstrings_and_layout_change_no_digest():
    plain = "def f(x):\n    return [x, 'a', 16]\n"
    dressed = (
        '"Module."\r\n# A remark.\r\ndef f( x ):\r\n  "Doc."\r\n  return [(x),\r\n "a", 0x10,]'
    )
    assert digests(plain) == digests(dressed)


def test_code_that_differs_has_different_digests():
    values = ["1", "1.0", "True", "'1'", "b'1'", "None", "'None'", "(1,)", "[1]", "[[1], 2]"]
    values += ["[[1, 2]]", "[1, [2]]", "a - b", "b - a", "a + b", "a[1:]", "a[:1]", "a[::1]"]
    values += [
        "{**a, b: c}",
        "{a: b, **c}",
        "f(a)",
        "f(*a)",
        "f(**a)",
        "f(a=a)",
        "f'{a}'",
        "f'{a!r}'",
    ]
    functions = ["(a, b=1)", "(a, *, b=1)", "(a, /, b=1)", "(*, a=1, b)", "(*, a, b=1)", "(a: T)"]
    functions += ["(a: U)", "(a) -> T", "(a)"]
    blocks = ["if a:\n  b()\n  c()", "if a:\n  b()\nelse:\n  c()", "if a:\n  pass\nelse:\n  b()"]
    sources = [f"x = {each}" for each in values] + [f"def f{each}: return" for each in functions]
    found = [tuple(digests(each)) for each in sources + blocks]
    assert all(one != other for one, other in itertools.combinations(found, 2))


def test_a_function_uses_global_names_but_not_its_locals_or_its_annotations():
    code = b"def f(x: T, y=DEFAULT) -> U:\n  z = x.real\n  TABLE[0] = np.linalg.inv(z).T\n"
    (statement,) = parse(code)
    assert statement.uses == ["DEFAULT", "TABLE", "np.linalg.inv"]
    assert (statement.defines, statement.alters) == (["f"], ["TABLE"])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a = 'ééé'; b = a".encode(), [("a", ""), ("b", "a")]),
        ("# coding: latin-1\na = 'ééé';b=a".encode("latin-1"), [("a", ""), ("b", "a")]),
        (b"\xef\xbb\xbfa = 1\r\x0cb = \\\r a  # c\r", [("a", ""), ("b", "a")]),
        (b"@(\n  d)\ndef f():\n  return '\\d', g", [("f", "d g")]),
        (
            b"if __name__ == '__main__':\n  m()\nelse:\n  if a:\n    b = 1\n  else:\n    b = c",
            [("b", "a c")],
        ),
    ],
)
def test_each_statement_has_its_own_names_however_the_lines_are_shared(source, expected):
    assert [(" ".join(each.defines), " ".join(each.uses)) for each in parse(source)] == expected
