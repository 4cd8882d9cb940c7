"""Format-specific behaviour of the readers."""

import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

import kbl
from kbl.readers.facts import parse_fact_table
from kbl.readers.files import read_table
from kbl.readers.frames import read_frame
from kbl.readers.options import NO_HEADER, ReadOptions
from kbl.readers.table_input import LARGE_FILE_BYTES
from kbl.support.errors import KblError

COLUMNS = {
    "a": ["x", None, "y"],
    "n": [1, 2, None],
    "f": [0.5, None, 2.0],
    "b": [True, False, None],
    "d": [date(2021, 3, 4), None, date(1999, 12, 31)],
}
EXPECTED_COLUMNS = {
    "a": ("nominal", ["x", None, "y"]),
    "n": ("integer", ["1", "2", None]),
    "f": ("number", ["0.5", None, "2"]),
    "b": ("boolean", ["true", "false", None]),
    "d": ("date", ["2021-03-04", None, "1999-12-31"]),
}
RECORDS = [dict(zip(COLUMNS, row)) for row in zip(*COLUMNS.values())]


def write_workbook(path, merged_range=None, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
        if merged_range:
            sheet.merge_range(*merged_range)
    return path


@pytest.mark.parametrize(
    "frame",
    [
        COLUMNS,
        RECORDS,
        pa.table(COLUMNS),
        pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, dtype=object),
        pd.DataFrame(COLUMNS).convert_dtypes().astype({"d": "datetime64[ns]"}),
        pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=lambda frame: type(frame).__module__.split(".")[0],
)
def test_all_frame_types_give_the_same_columns(load_columns, frame):
    assert load_columns(frame) == EXPECTED_COLUMNS


def test_object_array_is_typed_per_column(load_columns):
    assert load_columns(pd.DataFrame(COLUMNS).to_numpy()) == {
        f"x{index}": column for index, column in enumerate(EXPECTED_COLUMNS.values())
    }


@pytest.mark.parametrize("frame_type", [dict, pd.DataFrame, pl.DataFrame])
def test_frame_strings_are_read_as_csv_cells_except_numerals_and_question_marks(load_columns, frame_type):
    columns = {"a": ["?", "", " a ", "NA", "Sunny", "sunny"], "digits": list("123456")}
    assert load_columns(frame_type(columns)) == {
        "a": ("nominal", ["?", None, "a", "NA", "Sunny", "Sunny"]),
        "digits": ("nominal", columns["digits"]),
    }


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": pd.Categorical(["y", None], ["z", "y"])}),
        pl.DataFrame({"a": ["y", None]}, {"a": pl.Enum(["z", "y"])}),
    ],
)
def test_categories_form_an_open_domain_in_their_order(frame):
    assert str(kbl.load(frame).knowledge.attributes["a"]) == "attribute a: {z, y, ...}"


def test_float_and_categorical_columns_are_not_copied():
    frame = pd.DataFrame({"x": [0.5, 1.5], "c": pd.Categorical(["a", "b"])})
    table = kbl.load(frame).knowledge.table
    assert np.shares_memory(table["x"].data, frame["x"].to_numpy())
    assert np.shares_memory(table["c"].data, frame["c"].array.codes)


@pytest.mark.parametrize("value", [3, [1, 2], np.zeros((2, 2, 2)), {"a": [1], "b": [1, 2]}, {"a": 1}, [[1], [1, 2]]])
def test_non_tabular_value_is_rejected(value):
    with pytest.raises(KblError):
        read_frame(value)


def test_parquet_types_are_preserved(tmp_path, load_columns):
    extra_columns = {
        "zip": ["10001", " 10001", None],
        "big": [2**53 + 1, 2**53, None],
        "price": [Decimal("0.10"), None, Decimal(3)],
        "at": pa.array([datetime(1969, 12, 31, 23), None, datetime(2021, 3, 4, 1)]),
    }
    parquet.write_table(pa.table(COLUMNS | extra_columns), tmp_path / "t.parquet", row_group_size=2)
    assert load_columns(tmp_path / "t.parquet", target="a") == EXPECTED_COLUMNS | {
        "zip": ("nominal", ["10001", "10001", None]),
        "big": ("nominal", ["9007199254740993", "9007199254740992", None]),
        "price": ("number", ["0.1", None, "3"]),
        "at": ("timestamp", ["1969-12-31T23:00", None, "2021-03-04T01:00"]),
    }


@pytest.mark.parametrize("repeat_count", [1, LARGE_FILE_BYTES // 100], ids=["small", "large"])
def test_json_lines_and_json_array_give_the_same_columns(write_file, load_columns, repeat_count):
    rows = [
        json.dumps({key: value for key, value in row.items() if value is not None}, default=str)
        for row in RECORDS * repeat_count
    ]
    expected = {name: (kind, values * repeat_count) for name, (kind, values) in EXPECTED_COLUMNS.items()}
    assert (
        load_columns(write_file("\n\n".join(rows), "t.jsonl"))
        == load_columns(write_file(f"[{','.join(rows)}]", "t.json"))
        == expected
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{,}", "2: error: this is not JSON"),
        ("[1]", " error: a row must be an object"),
        ('{"a": 1, "a": 2}', " error: two columns"),
    ],
)
@pytest.mark.parametrize("row_count", [1, LARGE_FILE_BYTES // 8], ids=["small", "large"])
def test_json_error_reports_its_cause(write_file, line, message, row_count):
    with pytest.raises(KblError, match=f"jsonl:{row_count + 1}:{message}"):
        read_table(write_file('{"a": 1}\n' * row_count + line, "t.jsonl"))


@pytest.mark.parametrize(
    "last_row",
    [{"n": 2.5, "late/é": "x", "nested": {"list": [1, None]}}, {"n": "many"}, {"n": True}, {"nested": [1, "x"]}],
)
def test_large_json_lines_file_may_end_with_new_keys_and_types(write_file, last_row):
    rows = [{"n": 1}] * (LARGE_FILE_BYTES // 8) + [last_row]
    path = write_file("\n".join(map(json.dumps, rows)), "t.jsonl")
    table = read_table(path)
    assert (len(table), set(table.column_names)) == (len(rows), {"n", *last_row})


def test_sheet_titles_and_empty_rows_are_skipped(tmp_path, load_columns):
    rows = [["Survey"], [], ["", *COLUMNS], *(["", *row.values()] for row in RECORDS)]
    assert load_columns(write_workbook(tmp_path / "t.xlsx", Empty=[], Data=rows)) == EXPECTED_COLUMNS


def test_vertically_merged_cell_is_copied_to_its_rows(tmp_path, load_columns):
    path = write_workbook(tmp_path / "t.xlsx", (1, 0, 2, 0, "north"), Data=[["region", "c"], ["", "a"], ["", "b"]])
    assert load_columns(path)["region"][1] == ["north", "north"]


def test_several_non_empty_sheets_require_the_sheet_parameter(tmp_path, load_columns):
    path = write_workbook(tmp_path / "t.xlsx", Q1=[["a"], ["x"]], Q2=[["a"], ["y"]])
    assert load_columns(path, sheet="q2")["a"][1] == ["y"]
    with pytest.raises(KblError, match=r"'Q1', 'Q2'.*sheet="):
        kbl.load(path)
    with pytest.raises(KblError, match="unknown sheet 'Q3'"):
        kbl.load(path, sheet="Q3")


def test_arff_supports_sparse_rows_weights_dates_and_quotes(write_file, load_columns):
    text = r"""% a comment
        @RELATION r
        @attribute 'a b' {'it\'s', '?', '5%'} % another
        @attribute n numeric
        @attribute d date "dd/MM/yyyy 'at' HH:mm"
        @attribute c{no,yes}
        @data
        '?', ?, '01/02/2024 at 10:30', yes, {2.5}
        '5%' 1.5 ? no % spaces separate too
        {1 3, 3 yes}
    """
    path = write_file(text, "t.arff")
    assert load_columns(path) == {
        "a b": ("nominal", ["?", "5%", "it's"]),
        "n": ("number", [None, "1.5", "3"]),
        "d": ("timestamp", ["2024-02-01T10:30", None, "1970-01-01T00:00"]),
        "c": ("nominal", ["yes", "no", "yes"]),
    }
    assert kbl.load(path).knowledge.table.weights.tolist() == [2.5, 1, 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("@attribute b relational\n@data", "arff:3: error: attribute 'b' has the type 'relational'"),
        ("@data\n{1 x}", "arff:4: error: expected a column from 0 to 0"),
        ("@data\nx\nz", "arff:5: error: 'z' in row 2 of column 'a' is not in its domain"),
        ("", "no @data line"),
    ],
)
def test_arff_error_reports_its_line(write_file, body, message):
    with pytest.raises(KblError, match=message):
        kbl.load(write_file("@relation r\n@attribute a {x, y}\n" + body, "t.arff"))


def test_either_file_of_a_c45_pair_loads_both(write_file, load_columns):
    names_path = write_file(
        "good,\n bad. | classes\nid: ignore. size: [ordered] s, l.\nitem: a\\, b, c.\nx: continuous", "t.names"
    )
    data_path = write_file("| note\n1, s, a\\, b, 007, good.\n2, l, c, ?, bad | last\n", "t.data")
    assert load_columns(names_path) == load_columns(data_path)
    assert load_columns(data_path) == {
        "size": ("ordered", ["s", "l"]),
        "item": ("nominal", ["a, b", "c"]),
        "x": ("number", ["7", None]),
        "class": ("nominal", ["good", "bad"]),
    }


def test_c45_data_file_requires_a_names_file(write_file):
    with pytest.raises(KblError, match=r"needs t\.names"):
        kbl.load(write_file("1,a\n", "t.data"))


@pytest.mark.parametrize(
    "header", ["c\tn\tname\tw\tjunk\nd\td\ts\tc\t\nclass\t\tmeta\tw\ti\n", "cD#c\tD#n\tmS#name\twC#w\ti#junk\n"]
)
def test_orange_header_declares_kinds_and_roles(write_file, header):
    knowledge = kbl.load(write_file(header + "yes\t1\tann\t2\t!\n\t\t\t\t\nno\t2\tbob\t3\t!\n", "t.tab")).knowledge
    assert (knowledge.roles.target, knowledge.roles.ignored, knowledge.table.weights.tolist()) == (
        "c",
        ("junk",),
        [2, 3],
    )
    assert list(map(str, knowledge.feature_attributes)) == ["attribute n: {1, 2, ...}"]


@pytest.mark.parametrize(
    "text", ["a,c\n1,x\n", '{"a": 1, "c": "x"}\n', "% r\n@relation r\n@attribute a real\n@attribute c {x}\n@data\n1,x"]
)
def test_text_format_of_standard_input_is_detected(cli, text):
    summary = json.loads(cli("check", "-", "--json", input=text).stdout)
    assert (summary["examples"], summary["target"]) == (1, "c")


def test_facts_keep_codes_as_text_and_parse_numerals(write_file):
    path = write_file("ann;007;1,5\n Bob ;7;\n")
    assert list(parse_fact_table(read_table(path, ReadOptions(header_row=NO_HEADER)))) == [
        ("ann", "007", 1.5),
        ("Bob", 7, "?"),
    ]


def test_pandas_index_in_parquet_is_never_the_last_column(tmp_path):
    frame = pd.DataFrame({"name": ["a", "b"], "x": [1, 2], "class": ["p", "q"]}, index=[7, 3]).iloc[[0, 1, 0]]
    path = tmp_path / "table.parquet"
    frame.set_index("name", append=True).to_parquet(path)
    assert read_table(path).column_names == ["name", "x", "class"]
