"""Files as people save them give the clean file's numbers, or an error that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.datafiles import bulk, delimited, read_columns, read_sample, read_table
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
        '"id" "x"\n"a" 1 -1.5\n"b" 2 2345.25\n"c" 3 0.001\n',
        '"id","x"\n"1",1,-1.5\n"5",2,2345.25\n"3",3,0.001\n',
        '"id";"x"\n"1";1;-1,5\n"2";2;2345,25\n"3";3;0,001\n',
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
        ("id;xs\n1;2\n", "unknown column 'x'; .*xs"),
        ("id,x\n", "there are no rows of data"),
        ("x\n1,15\n2,23\n3,7\n", "data.csv:2: '1,15' could be one number, or a row number"),
        ("x\n2,15\n5,23\n6,7\n", "or a row number and a value"),
        ("x\n1 150\n2 230\n", "or a row number and a value"),
        ("x\ty\n1\t5\t6\n2\t7\t8\n", "write with row.names = FALSE"),
        ('"x","y"\n"1","5","6"\n', "this row has 3 cells"),
        ("12\n1\n2\n", "data.csv:1: there is no header"),
        ("1,ols,0.5\n2,ols,0.7\n", "data.csv:1: there is no header"),
        ("x\n1\nx\n2\n", "data.csv:3: this row repeats the column names"),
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
        (saved("x\n1\n", "a.xlsx"), "cannot be read as a .xlsx file"),
        (saved("x\n1\n", "a.rds"), "cannot be read as a .rds file"),
        (saved("x\n1\n", "a.csv.gz"), "cannot be read: Not a gzipped file"),
        (saved(gzip.compress(b"x\n1\n")[:-9], "b.csv.gz"), "the compressed file is damaged"),
        (saved("x\n1\n", "a.RData"), "saveRDS"),
    ]:
        with pytest.raises(Invalid, match=message):
            read_columns(path, ["x"])


def test_labels_that_differ_only_in_case_are_refused(saved):
    with pytest.raises(Invalid, match=r"data.csv:3: m is 'OLS'; an earlier row has 'ols'"):
        read_table(saved("m,x\nols,1\nOLS,2\n"), ["m"]).labels("m")


def test_dropping_missing_values_counts_them_and_spares_no_other_fault(saved):
    values, table = read_sample(saved("x\n1\nNA\n.\n4\n"), "x", True, "")
    assert (values.tolist(), table.dropped) == ([1, 4], 2)
    assert table.place(1).endswith("data.csv:5")
    with pytest.raises(Invalid, match=r"data.csv:4: x is 'four'"):
        read_sample(saved("x\n1\nNA\nfour\n"), "x", True, "")


def test_one_column_is_told_from_one_with_row_names(saved):
    assert read_columns(saved('"x"\n"1" 15\n"2" 23\n'), ["x"])["x"].tolist() == [15, 23]
    assert read_columns(saved('"x"\n"1",15\n"2",23\n'), ["x"])["x"].tolist() == [15, 23]
    assert read_columns(saved("x\n3,5\n1,25\n3,75\n"), ["x"])["x"].tolist() == [3.5, 1.25, 3.75]


def test_a_value_is_never_taken_for_the_name_of_its_column(saved):
    for text, name in ("12\n1\n2\n", "12"), ("12\n1\n2\n", "1"), ("H\nT\nH\n", "H"):
        with pytest.raises(Invalid, match="no header"):
            read_table(saved(text), [name])
    for text in '"1"\n7\n8\n', ",1\n0,7\n1,8\n", "0,1\n5,7\n6,8\n", "id,1\n5,7\n6,8\n":
        assert read_columns(saved(text), ["1"])["1"].tolist() == [7, 8]


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_where_the_blocks_of_a_long_file_end_changes_nothing(saved, monkeypatch, rows):
    monkeypatch.setattr(delimited, "BLOCK_ROWS", rows)
    text = "g\tx\ty\n01\t1,234\t1,234\n01\t7\t2\n\n1\tNA\t3\nA\t0,5\t1,234.5\n"
    table = read_table(saved(text), ["g", "x", "y"])
    assert table.labels("g")[1] == ["01", "1", "A"]
    np.testing.assert_array_equal(table.numbers("x"), [1.234, 7, np.nan, 0.5])
    assert table.numbers("y").tolist() == [1234, 2, 3, 1234.5]
    with pytest.raises(Invalid, match=r"data.csv:5: .* has a decimal point"):
        read_columns(saved("id\tx\n1\t0.5\n2\t1\n3\t2\n4\t0,5\n"), ["x"])
    with pytest.raises(Invalid, match=r"data.csv:2: .* has a decimal comma"):
        read_columns(saved("id\tx\n1\t1.234\n2\t1\n3\t2\n4\t0,5\n"), ["x"])


@pytest.mark.parametrize("characters", [1, 2**19])
@pytest.mark.parametrize(
    "rows",
    [
        'a,1.5,7\n"b,c",NA,8\n a ,-inf,9\n',
        "a,1.5,7\nb,,8\n,,\n\na,.,1e3",
        "a;1,5;7\nb;1,234;8\n",
        "a;1.234;7\nb;2;8\n",
        'a,"1,234",7\nb,2,8\n',
        'a,"1,234.5",7\nb,−2,n/a\n',
        'a,1.5,7\nb,"2,5",8\n',
        "a,1.5,7\nb,2\n",
        'a,1.5,7\n"b,2,8\nc,3,9\n',
        '"a\nb",1.5,7\nc, "2",8\n',
        "a,0x10,7\nb,1_0,8\n",
        "a,1,7\nTotal,1,7\n",
    ],
)
def test_a_long_file_is_read_as_a_short_one_is(saved, monkeypatch, rows, characters):
    def outcome():
        try:
            table = read_table(path, ["g", "x", "y"], as_text=["g"])
            return repr([table.labels("g"), table.numbers("x"), table.numbers("y")])
        except Invalid as error:
            return str(error)

    path = saved(("g;x;y\n" if ";" in rows else "g,x,y\n") + rows)
    short = outcome()
    monkeypatch.setattr(delimited, "LONG_FILE", 12)
    monkeypatch.setattr(bulk, "BLOCK_CHARACTERS", characters)
    assert outcome() == short


def test_compressed_text_is_read_as_the_text_is(saved):
    path = saved(gzip.compress(b"id;x\r\n1;-1,5\r\n2;2345,25\r\n3;0,001\r\n"), "data.csv.gz")
    assert {k: v.tolist() for k, v in read_columns(path, ["id", "x"]).items()} == CLEAN


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [["Values"], [], [None, "id", "x"], [None, 1, -1.5], [], [None, 2, "2345.25"]]
    path = workbook(tmp_path / "a.xlsx", notes=[["By us"]], data=[*rows, [None, 3, 0.001]])
    assert {k: v.tolist() for k, v in read_columns(path, ["id", "x"]).items()} == CLEAN


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"a": [["x"], [1], ["#DIV/0!"]]}, "a.xlsx:3: x is '#DIV/0!'"),
        ({"a": [["id", "x"], [1, pd.Timestamp("2024-03-01").date()]]}, "x is '2024-03-01"),
        ({"a": [["id", "x"], [1, 2], ["Total", 2]]}, "the last row is marked 'Total'"),
        ({"a": [["x"], [1]], "b": [["x"], [2]]}, "the sheets 'a', 'b' each have x"),
        ({"a": [[5], [1]]}, "there is no header"),
        ({}, "the file is empty"),
    ],
)
def test_a_fault_in_a_workbook_is_named(tmp_path, sheets, message):
    with pytest.raises(Invalid, match=message):
        read_columns(workbook(tmp_path / "a.xlsx", **sheets), ["x"])


def test_what_r_saves_keeps_numbers_factors_and_gaps():
    """The files were written by from_r/write.R."""
    folder = Path(__file__).parent / "from_r"
    for name in "frame.rds", "tibble.rds", "table.txt":
        table = read_table(folder / name, ["x", "count", "size", "method", "ok"])
        np.testing.assert_array_equal(table.numbers("x"), [1.5, np.nan, -np.inf])
        np.testing.assert_array_equal(table.numbers("count"), [3, 4, np.nan])
        assert table.numbers("size").tolist() == [100, 50, 100]
        assert table.labels("method")[1] == ["ridge", "Cramér"]
        assert table.flags("ok").tolist() == [True, False, False]
    assert read_columns(folder / "matrix.rds", ["b"])["b"].tolist() == [3, 4]
    assert read_columns(folder / "vector.rds", ["x"])["x"].tolist() == [0.5, 2]


def test_statas_value_labels_name_groups_and_leave_numbers_alone(tmp_path):
    frame = pd.DataFrame({name: [0, 1, 5, 0] for name in ("visits", "some", "same", "size")})
    labels = {
        "visits": {0: "None", 5: "5+"},
        "some": {0: "None"},
        "same": {0: "low", 1: "low", 5: "high"},
        "size": {0: "50", 1: "100", 5: "200"},
    }
    frame.to_stata(tmp_path / "a.dta", value_labels=labels)
    table = read_table(tmp_path / "a.dta", list(frame))
    for name in "visits", "some", "same":
        assert table.finite(name).tolist() == [0, 1, 5, 0]
    assert table.finite("size").tolist() == [50, 100, 200, 50]
    assert table.labels("visits")[1] == ["None", "1", "5+"]
    assert table.labels("same")[1] == [0, 1, 5]
