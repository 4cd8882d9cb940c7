"""Typed cells of frames, Parquet, workbooks, ARFF, C5.0 and Orange keep their values."""

import json
import subprocess
import sys
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

import kbl
from kbl.readers.files import read_table
from kbl.readers.table_input import LARGE_FILE_BYTES
from kbl.support.errors import KblError

TEMPORAL_CELLS = {
    "at": [datetime(1969, 12, 31, 23), None, datetime(2021, 3, 4, 9, 15, 30)],
    "clock": [time(9, 30), None, time(23, 10)],
    "wait": [timedelta(days=40), None, timedelta(minutes=90)],
    "y": ["p", "q", "p"],
}
TEMPORAL_COLUMNS = {
    "at": ("timestamp", ["1969-12-31T23:00", None, "2021-03-04T09:15:30"]),
    "clock": ("time", ["09:30", None, "23:10"]),
    "wait": ("duration", ["40d", None, "1h30m"]),
    "y": ("nominal", ["p", "q", "p"]),
}


@pytest.fixture
def load_cells(load_columns):
    """A function that returns the kind and the cells of one series."""
    return lambda cells: load_columns({"a": cells, "y": ["p"] * len(cells)})["a"]


def write_sheet(path, rows, formats=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for reference, number_format in dict(formats).items():
        workbook.active[reference].number_format = number_format
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    "make_frame",
    [
        dict,
        pa.table,
        pl.DataFrame,
        pd.DataFrame,
        lambda cells: pd.DataFrame(cells, dtype=object),
        lambda cells: pd.DataFrame(cells).astype({"at": "datetime64[ns]", "wait": "timedelta64[ns]"}),
        lambda cells: duckdb.from_arrow(pa.table(cells)),
    ],
    ids=["dict", "arrow", "polars", "pandas", "objects", "nanoseconds", "duckdb"],
)
def test_frame_keeps_times_and_durations(load_columns, make_frame):
    assert load_columns(make_frame(TEMPORAL_CELLS)) == TEMPORAL_COLUMNS


def test_parquet_and_workbook_keep_times_and_durations(tmp_path, load_columns):
    parquet.write_table(pa.table(TEMPORAL_CELLS), tmp_path / "t.parquet")
    assert load_columns(tmp_path / "t.parquet") == TEMPORAL_COLUMNS
    rows = [list(TEMPORAL_CELLS), *zip(*TEMPORAL_CELLS.values())]
    assert load_columns(write_sheet(tmp_path / "t.xlsx", rows)) == TEMPORAL_COLUMNS


def test_zoned_timestamps_are_in_utc(load_cells):
    series = pd.Series([datetime(2021, 3, 4, 23, tzinfo=UTC)]).dt.tz_convert("Asia/Tokyo")
    for cells in (series, series.tolist(), pa.array(series)):
        assert load_cells(cells) == ("timestamp", ["2021-03-04T23:00"])


def test_nanosecond_timestamps_that_stay_distinct_are_timestamps(load_cells):
    assert load_cells(np.array([17 * 10**17 + 1, 18 * 10**17 + 2], "datetime64[ns]"))[0] == "timestamp"


def test_period_is_its_start(tmp_path, load_cells):
    periods = pd.Series(["2020-07", None], dtype="period[M]")
    assert load_cells(periods) == ("date", ["2020-07-01", None])
    pd.DataFrame({"a": periods}).to_parquet(tmp_path / "t.parquet")
    script = (
        "import sys; from kbl.readers.files import read_table as read; print(read(sys.argv[1]).columns[0].get_text(0))"
    )
    process = subprocess.run([sys.executable, "-c", script, tmp_path / "t.parquet"], capture_output=True, text=True)
    assert process.stdout == "2020-07-01\n" == read_table(tmp_path / "t.parquet").columns[0].get_text(0) + "\n"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([Decimal(10**19), Decimal(10**19 + 1)]), [str(10**19), str(10**19 + 1)]),
        (pa.array([Decimal("1.5"), None], pa.decimal128(38, 18)), ["1.5", None]),
        (pa.array([-(2**53), -(2**53) - 1]), [str(-(2**53)), str(-(2**53) - 1)]),
        (pl.Series([10**30, 10**30 + 1], dtype=pl.Int128), [str(10**30), str(10**30 + 1)]),
        (pl.Series([1, None], dtype=pl.Int128), ["1", None]),
        (pl.Series(["x", 2], dtype=pl.Object), ["x", "2"]),
        (pa.array([0.1, None], pa.float32()), ["0.1", None]),
        (np.array([0.1], np.float32), ["0.1"]),
        (np.ma.array([1, 999], mask=[0, 1]), ["1", None]),
        (np.ma.array([1.5, 999], mask=[0, 1]), ["1.5", None]),
        (np.ma.array(["x", "z"], mask=[0, 1]), ["x", None]),
        (pa.array([{"k": "é", "n": None}, None]), ['{"k": "é", "n": null}', None]),
        (pd.Series([np.array([1, 2]), ("x",)]), ["[1, 2]", '["x"]']),
    ],
)
def test_typed_cells_keep_their_values(load_cells, cells, expected):
    assert load_cells(cells)[1] == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pl.Series([object()], dtype=pl.Object), "column 'a' holds objects of type object"),
        (np.array([17 * 10**17 + 1, 17 * 10**17 + 2], "datetime64[ns]"), "column 'a'"),
        (np.array([1], "timedelta64[M]"), "column 'a' holds months or years"),
        (np.array(["20000-01-01"], "datetime64[s]"), "column 'a' holds a date outside"),
    ],
)
def test_cells_without_a_value_are_rejected(load_cells, cells, message):
    with pytest.raises(KblError, match=message):
        load_cells(cells)


def test_masked_matrix_and_dask_frame_are_read(load_columns):
    assert load_columns(np.ma.masked_equal([[1.5, 0], [-9, 1]], -9))["x0"][1] == ["1.5", None]
    frame = pd.DataFrame({"kg": [1.5, 2.5], "y": ["p", "q"]})
    assert load_columns(dd.from_pandas(frame, npartitions=2)) == load_columns(frame)


def test_long_integers_in_large_json_lines_stay_distinct(write_file):
    text = '{"n": 1}\n' * (LARGE_FILE_BYTES // 8) + "\n".join(json.dumps({"n": 10**19 + n}) for n in range(2))
    [column] = read_table(write_file(text, "t.jsonl")).columns
    assert [column.get_text(-2), column.get_text(-1)] == [str(10**19), str(10**19 + 1)]


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [("0000", "0042"), ("000\\-00", "000-42"), ('"ID-"000', "ID-042"), ("0.00", "42"), ('00" kg"', "42"), ("0", "42")],
)
def test_workbook_format_that_pads_with_zeros_is_applied(tmp_path, number_format, expected):
    path = write_sheet(tmp_path / "t.xlsx", [["y", "code"], ["p", 42]], {"B2": number_format})
    assert read_table(path).columns[1].get_text(0) == expected


def test_workbook_percent_format_is_the_unit(tmp_path):
    path = write_sheet(tmp_path / "t.xlsx", [["rate", "y"], [0.07, "p"]], {"A2": "0%"})
    assert [column.cell_format.unit for column in read_table(path).columns] == ["%", None]


def test_formula_without_a_stored_value_is_rejected(tmp_path, load_columns):
    rows = [["a", "b", "y"], [1, "=A2*2", "p"]]
    with pytest.raises(KblError, match="xlsx:2: error: the formula in cell B2 has no stored value"):
        kbl.load(write_sheet(tmp_path / "t.xlsx", rows))

    def write_formula(stored_value):
        with xlsxwriter.Workbook(tmp_path / "u.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_column(0, 0, ["a", 1])
            sheet.write(0, 1, "b")
            sheet.write_formula(1, 1, "=A2*2", value=stored_value)
        return tmp_path / "u.xlsx"

    assert load_columns(write_formula(2))["b"][1] == ["2"]
    with pytest.raises(KblError, match="cell B2"):
        kbl.load(write_formula(0))


@pytest.mark.parametrize(
    "data",
    [
        " x,1,p\ny,0.5,q",
        "\nx 1 p\ny\t5E-1 q",
        "\nx,,1,,p\ny, 5e-1 q,",
        "\n{1 1}\n{0 y 1 0.5 2 q}",
        "\nx,1,p%c\ny,50%,q",
    ],
)
def test_arff_rows_are_split_as_weka_does(write_file, data):
    header = "@relation r\n@attribute a {x y}\n@attribute n integer\n@attribute c {p\nq}\n@data"
    path = write_file(header + data.replace("x,1,p%", "x,100%,p%"), "t.arff")
    table = kbl.load(path).knowledge.table
    assert [table[name].format_cells().tolist() for name in "ac"] == [["x", "y"], ["p", "q"]]
    assert table["n"].data.tolist() == [1, 0.5]


def test_arff_percent_sign_at_the_end_of_a_row_is_no_comment(write_file):
    path = write_file("@relation r\n@attribute n real\n@data\n7%\n8% % note\n", "t.arff")
    assert read_table(path).columns[0].values == ["7%", "8%"]


@pytest.mark.parametrize(
    ("date_format", "cell", "expected"),
    [
        ("HH:mm", "09:30", ("time", ["09:30"])),
        ("", "2021-03-04T09:30:00", ("timestamp", ["2021-03-04T09:30"])),
        ("'dd/MM/yyyy h a'", "'04/03/2021 9 PM'", ("timestamp", ["2021-03-04T21:00"])),
        ("'yyyy-MM-dd HH:mmZ'", "'2021-03-04 09:30+0100'", ("timestamp", ["2021-03-04T08:30"])),
        ("yyyy-MM", "2021-03", ("date", ["2021-03-01"])),
    ],
)
def test_arff_date_keeps_its_time(write_file, load_columns, date_format, cell, expected):
    text = f"@relation r\n@attribute d date {date_format}\n@attribute c {{p}}\n@data\n{cell},p\n"
    assert load_columns(write_file(text, "t.arff"))["d"] == expected


@pytest.mark.parametrize("selection", ["attributes excluded: id, z.", "attributes included: item, n, at."])
def test_c50_extensions_are_read(write_file, load_columns, selection):
    names = "c.\nid: continuous.\nitem: big  box, tin.\nn: continuous.\nat: time.\nz: a, b.\ncase weight: continuous.\n"
    write_file(f"{names}c: p, q.\n{selection}\n", "t.names")
    path = write_file("1,big box,N/A,09:30:00,a,2,p\n2,N/A,3,?,b,4,q\n3,big   box,4,?,a,N/A,p\n", "t.data")
    knowledge = kbl.load(path).knowledge
    assert (list(knowledge.attributes), knowledge.table.weights.tolist()) == (["item", "n", "at", "c"], [2, 4, 3])
    assert knowledge.table["item"].data.tolist() == [0, -3, 0]
    assert knowledge.table["n"].marks.tolist() == [-3, 0, 0]
    assert load_columns(path)["at"] == ("time", ["09:30", None, None])


@pytest.mark.parametrize("suffix", [".tab", ".csv", ".xlsx"])
@pytest.mark.parametrize(
    "header",
    [
        [["y", "n", "a"], ["categorical", "numeric", "x z"], ["class", "", ""]],
        [["y", "n", "a"], ["d", "n", "x z"], ["c", "", ""]],
        [["y", "n", "a"], ["text", "continuous", "x z"], ["", "", ""]],
        [["cD#y", "C#n", "D#a"]],
    ],
)
def test_orange_header_is_read_in_every_format(tmp_path, load_columns, suffix, header):
    rows = [*header, ["p", 1, "x"], ["q", 2, "NA"]]
    path = tmp_path / f"t{suffix}"
    if suffix == ".xlsx":
        write_sheet(path, rows)
    else:
        path.write_text("".join(("," if suffix == ".csv" else "\t").join(map(str, row)) + "\n" for row in rows))
    expected = {"y": ("nominal", ["p", "q"]), "n": ("number", ["1", "2"]), "a": ("nominal", ["x", None])}
    assert load_columns(path) == expected


@pytest.mark.parametrize(
    "text", ["a,b\nc,d\nm,c\nc,s\n", "name,kind\na b,text\nc d,numeric\ne f,time\n", "C#x,y\nu,p\nv,q\n"]
)
def test_ordinary_csv_has_no_orange_header(write_file, text):
    table = read_table(write_file(text))
    assert (len(table), table.column_names) == (text.count("\n") - 1, text.split("\n")[0].split(","))


def test_orange_file_may_be_comma_separated(write_file):
    knowledge = kbl.load(write_file("y,n\nd,c\nclass,\np,1\nq,2\n", "t.tab")).knowledge
    assert (knowledge.roles.target, len(knowledge.table)) == ("y", 2)
