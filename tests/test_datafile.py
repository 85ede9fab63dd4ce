"""Files as people save them give the clean file's numbers, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.datafile import read_columns, read_sample, read_table
from simstudy.errors import Invalid

CLEAN = {"id": [1, 2, 3], "x": [-1.5, 2345.25, 0.001]}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "id,x\n1,-1.5\n2,2345.25\n3,1e-3",
        "\ufeffid;x\r\n1;-1,5\r\n2;2345,25\r\n3;0,001\r\n",
        "id;x\n1;-1,5\n2;2.345,25\n3;1,0E-03\n",
        "id;x\n1;-1.5\n2;2345.25\n3;0.001\n",
        "id\tx\r1\t−1,5\r2\t2\u202f345,25\r3\t0,001\r",
        'id,x\n1,-1.5\n2,"2,345.25"\n3,.001\n',
        '"","id","x"\n"1",1,"-1,5"\n"2",2,"2345,25"\n"3",3,"0,001"\n',
        "\n\nid, x\n\n1, -1.5\n,\n  \n2, 2345.25 \n3,\u00a00.001\n\n",
        "Values of x by id\nsep=;\nID;X;;\n1;-1,5;;\n2;2345,25\n3;0,001;;\n",
        '"id"  "x"\n1  -1.5\n2  2345.25\n3  0.001\n',
        'note,x,id\n"two\nlines",-1.5,1\n,2345.25,2\nNA,0.001,3\n',
    ],
)
def test_a_file_in_any_common_dress_gives_the_clean_numbers(saved, text):
    found = read_columns(saved(text), ["id", "x"])
    assert {name: values.tolist() for name, values in found.items()} == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\n1,2\n\n2,NA\n", "data.csv:4: x is 'NA'; a value is missing"),
        ("id,x\n1,2\n2,\n", "data.csv:3: x is empty; a value is missing"),
        ('x\n1\n""\n', "data.csv:3: x is empty"),
        ('id,x\n"a\nb",2\n2,<5\n', "data.csv:4: x is '<5'; it must be a number"),
        ("id,x\n1,1_000\n", "x is '1_000'; it must be a number"),
        ("id,x\n1,inf\n", "it must be a finite number"),
        ("id,x\n1,2,5\n2,3,5\n", "data.csv:2: this row has 3 cells, and the column names have 2"),
        ("id,x\n1,2\nSource: us\n", "data.csv:3: this row, which starts 'Source: us', has 1 cell"),
        ("id,x\n1,2\n2,3\nTotal,5\n", "data.csv:4: the last row is marked 'Total'"),
        ('id,x\n1,"1,234"\n2,987\n', "data.csv:2: x is '1,234'; that could be 1234 or"),
        ("id;x\n1;987\n2;1.234\n", "data.csv:3: x is '1.234'; that could be 1234 or"),
        ("id;x\n1;2,5\n2;1.234\n", "data.csv:3: .* this column has a decimal comma, as in '2,5'"),
        ("x\n2.5\n1,5\n", "data.csv:3: .* this column has a decimal point"),
        ('id,x\n1,"2\n2,3\n', "a quotation mark is out of place"),
        ("x,x\n1,2\n", "2 columns are named 'x'"),
        ("id;xs\n1;2\n", "unknown column 'x'; did you mean 'xs'"),
        ("id,x\n", "there are no rows of data"),
        ("", "the file is empty"),
        ("id,x\n1,2\n".encode("utf-16"), "it is not UTF-8 text"),
    ],
)
def test_a_fault_is_named_with_its_line_and_value(saved, text, message):
    with pytest.raises(Invalid, match=message):
        read_columns(saved(text), ["x"])


def test_a_column_beside_it_settles_what_three_digits_after_a_mark_mean(saved):
    found = read_columns(saved("a\tx\n0,5\t1,234\n"), ["a", "x"])
    assert found["x"].tolist() == [1.234]
    with pytest.raises(Invalid, match="that could be 1234 or"):
        read_columns(saved("a\tx\n0,5\t1.234\n"), ["a", "x"])


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_what_pandas_writes_in_either_convention_comes_back_bit_for_bit(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    for options in ({}, {"sep": ";", "decimal": ","}):
        pd.DataFrame({"x": values}).to_csv(path, **options)
        assert read_columns(path, ["x"])["x"].tolist() == values


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_parquet_and_stata_keep_numbers_labels_and_gaps(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "x": [1.5, np.nan, 3.0],
            "rho": np.float32([0.3, 0.1, 0.3]),
            "method": pd.Categorical(["b", "a", "b"]),
        }
    )
    path = tmp_path / f"data.{suffix}"
    frame.to_stata(path) if suffix == "dta" else frame.to_parquet(path)
    table = read_table(path, list(frame))
    np.testing.assert_array_equal(table.numbers("x"), frame.x)
    assert table.labels("rho")[1] == [0.1, 0.3]
    assert table.labels("method")[0].tolist() == [0, 1, 0]
    with pytest.raises(Invalid, match="row 2: x is nan; a value is missing"):
        table.finite("x")


def test_a_file_that_is_absent_damaged_or_of_another_kind_is_named(saved, tmp_path):
    for path, message in [
        (tmp_path / "none.csv", "cannot be read: No such file"),
        (saved("x\n1\n", "a.parquet"), "cannot be read as a .parquet file"),
        (saved("x\n1\n", "a.dta"), "cannot be read as a .dta file"),
        (saved("x\n1\n", "a.xlsx"), "save it as CSV"),
    ]:
        with pytest.raises(Invalid, match=message):
            read_columns(path, ["x"])


def test_labels_that_differ_only_in_case_are_refused(saved):
    with pytest.raises(Invalid, match=r"data.csv:3: m is 'OLS'; an earlier row has 'ols'"):
        read_table(saved("m,x\nols,1\nOLS,2\n"), ["m"]).labels("m")


def test_dropping_missing_values_counts_them_and_spares_no_other_fault(saved):
    values, table = read_sample(saved("x\n1\nNA\n.\n4\n"), "x", True, "")
    assert (values.tolist(), table.dropped, table.lines) == ([1, 4], 2, [2, 5])
    with pytest.raises(Invalid, match=r"data.csv:4: x is 'four'"):
        read_sample(saved("x\n1\nNA\nfour\n"), "x", True, "")
