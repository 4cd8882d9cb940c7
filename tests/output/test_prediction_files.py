"""Cells that `predict` only passes through come out as they went in."""

import csv
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from kbl.readers.table_input import LARGE_FILE_BYTES
from kbl.support.spreadsheet_formulas import escape_formula, unescape_formula

RULES = "attribute n: number\nattribute c: {no, yes}\nrules r for c {\n  [n > 5] -> yes\n  else -> no\n}\n"
SUFFIXES = ["csv", "tsv", "jsonl", "parquet", "xlsx"]
TEXT_COLUMNS = {
    "code": ["12E3", "12000", "1e5"],
    "version": ["1.10", "1.1", "2"],
    "whole": ["1.0", "1", "2"],
    "account": ["12345678901234567890", "9007199254740993", "1"],
    "zip": ["02134", "-0", "+1"],
    "note": [" a ", "two\nlines", "-ve (weak)"],
    "marks": ["?", "NA", "'quoted'"],
}


def write_table(path, columns):
    rows = list(zip(*columns.values()))
    if path.suffix == ".parquet":
        parquet.write_table(pa.table(columns), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(columns, row))) + "\n" for row in rows))
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in [list(columns), *rows]:
            workbook.active.append(row)
        workbook.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([list(columns), *rows])
    return path


def read_table(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pydict()
    if path.suffix == ".jsonl":
        objects = [json.loads(line) for line in path.read_text().splitlines()]
        return {key: [row[key] for row in objects] for key in objects[0]}
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path).active.values
    else:
        with path.open(newline="") as file:
            rows = list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    return {name: cells for name, *cells in zip(*rows)}


@pytest.fixture
def predict(cli, tmp_path):
    """A function that predicts on `cases` and returns the columns of the output, whose format is `suffix`."""
    (tmp_path / "r.kbl").write_text(RULES)

    def run_predict(cases, suffix):
        result = cli("predict", "r.kbl", "--on", cases, "--output", f"out.{suffix}")
        assert result.exit_code == 0, result.stderr
        return read_table(tmp_path / f"out.{suffix}")

    return run_predict


@pytest.mark.parametrize("output_suffix", SUFFIXES)
@pytest.mark.parametrize("input_suffix", SUFFIXES)
def test_text_is_unchanged(predict, tmp_path, input_suffix, output_suffix):
    cases = write_table(tmp_path / f"in.{input_suffix}", {"n": [1, 7, 3], **TEXT_COLUMNS})
    columns = predict(cases, output_suffix)
    assert {name: columns[name] for name in TEXT_COLUMNS} == TEXT_COLUMNS


@pytest.mark.parametrize("output_suffix", SUFFIXES)
@pytest.mark.parametrize("input_suffix", SUFFIXES)
def test_blank_row_is_kept(predict, tmp_path, input_suffix, output_suffix):
    cases = write_table(tmp_path / f"in.{input_suffix}", {"n": [7, None, 8], "note": ["a", None, "b"]})
    assert predict(cases, output_suffix)["predicted"] == ["yes", "no", "yes"]


@pytest.mark.parametrize("output_suffix", ["jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("input_suffix", ["jsonl", "parquet", "xlsx"])
def test_types_are_unchanged(predict, tmp_path, input_suffix, output_suffix):
    expected = {"n": [1, 7], "digits": ["1", "2"], "flag": [True, False], "price": [1.5, None]}
    columns = predict(write_table(tmp_path / f"in.{input_suffix}", expected), output_suffix)
    assert repr({name: columns[name] for name in expected}) == repr(expected)


@pytest.mark.parametrize("output_suffix", ["jsonl", "parquet", "xlsx"])
def test_lossless_numerals_become_numbers(predict, tmp_path, output_suffix):
    expected = {"n": [1, -7], "ratio": [0.1 + 0.2, 0.3], "size": [2.0, 1e-05]}
    columns = predict(write_table(tmp_path / "in.csv", expected), output_suffix)
    assert {name: columns[name] for name in expected} == expected


@pytest.mark.parametrize("output_suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("input_suffix", ["csv", "jsonl"])
def test_text_of_a_large_file_is_unchanged(predict, tmp_path, input_suffix, output_suffix):
    versions = [f"{index}.10" for index in range(LARGE_FILE_BYTES // 8)]
    cases = write_table(tmp_path / f"in.{input_suffix}", {"n": range(len(versions)), "version": versions})
    assert predict(cases, output_suffix)["version"] == versions


@pytest.mark.parametrize(
    ("array", "expected_text", "expected_workbook_cell"),
    [
        (pa.array([datetime(2024, 3, 4, 9, 15)]), "2024-03-04 09:15:00", datetime(2024, 3, 4, 9, 15)),
        (pa.array([datetime(2024, 3, 4, 9, tzinfo=UTC)]), "2024-03-04 09:00:00+00:00", "2024-03-04 09:00:00+00:00"),
        (pa.array([1], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001", "1970-01-01 00:00:00.000000001"),
        (pa.array([date(1850, 1, 2)]), "1850-01-02", "1850-01-02"),
        (pa.array([time(9, 30)]), "09:30:00", time(9, 30)),
        (pa.array([timedelta(days=2, hours=1)]), "2d1h", timedelta(days=2, hours=1)),
        (pa.array([Decimal("12345678901234567890.10")]), "12345678901234567890.10", "12345678901234567890.10"),
        (pa.array([Decimal("1.10")]), "1.10", 1.1),
        (pa.array([2**53 + 1]), "9007199254740993", "9007199254740993"),
        (pa.array([0.1], pa.float32()), "0.1", 0.1),
        (pa.array([b"\xff"]), "\\xff", "\\xff"),
        (pa.array([{"a": [1, None]}]), '{"a": [1, null]}', '{"a": [1, null]}'),
    ],
)
def test_parquet_value_is_written_in_full(predict, tmp_path, array, expected_text, expected_workbook_cell):
    cases = write_table(tmp_path / "in.parquet", {"n": [1], "value": array})
    assert predict(cases, "csv")["value"] == [expected_text]
    assert predict(cases, "xlsx")["value"] == [expected_workbook_cell]


def test_json_number_keeps_all_its_digits(predict, tmp_path):
    line = '{"n": 1, "amount": 0.12345678901234567890, "id": 12345678901234567890'
    (tmp_path / "in.jsonl").write_text(line + "}\n")
    predict("in.jsonl", "jsonl")
    assert (tmp_path / "out.jsonl").read_text().startswith(line)
    assert predict("in.jsonl", "parquet")["amount"] == ["0.12345678901234567890"]


def test_parquet_type_fits_every_partition(predict, tmp_path):
    write_table(tmp_path / "p1.csv", {"n": [1], "code": ["7"], "late": [None]})
    write_table(tmp_path / "p2.csv", {"n": [1.5], "code": ["007"], "late": [3]})
    columns = predict("p*.csv", "parquet")
    assert (columns["n"], columns["code"], columns["late"]) == ([1, 1.5], ["7", "007"], [None, 3])


@pytest.mark.parametrize(
    "text", ["=1+1", "\t=A1", "＝1+1", "+A1", "-2+3", "@SUM(A1)", "-LOG10 (A1)", "+cmd|' /C x'!A0"]
)
def test_formula_is_escaped(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-ve (weak)", "+ve/-ve", "-10 to -5", "+1 (555) 123-4567", "-$1,200.50", "@ann", "="])
def test_text_that_cannot_run_is_not_escaped(text):
    assert escape_formula(text) == text


@given(st.text("'=+-@1A( )", max_size=8))
def test_escaping_is_reversible(text):
    assert unescape_formula(escape_formula(text)) == text


def test_escaped_output_is_read_back_as_it_was(predict, tmp_path):
    notes = ["=1+1", "'=1+1", "-ve (weak)", "'tis"]
    predict(write_table(tmp_path / "in.parquet", {"n": [1, 2, 3, 4], "=note": notes}), "csv")
    assert predict("out.csv", "jsonl")["=note"] == notes


def test_error_cell_of_a_workbook_is_unknown_and_is_kept(predict, tmp_path):
    columns = predict(write_table(tmp_path / "in.xlsx", {"n": [7, "#N/A"], "ratio": ["#DIV/0!", 1]}), "csv")
    assert (columns["n"], columns["ratio"], columns["predicted"]) == (["7", "#N/A"], ["#DIV/0!", "1"], ["yes", "no"])
