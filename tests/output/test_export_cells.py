"""SQL and Python read each cell as `predict` does, and give no answer for one that `predict` rejects."""

import datetime
import decimal
import os

import numpy as np
import psycopg
import pytest
from output.export_runners import connect, predict_with_kbl, predict_with_python, predict_with_sql, write_csv

import kbl
from kbl.model.literals import quote
from kbl.session.new_cases import read_cases
from kbl.support.errors import KblError

NUMBERS = [
    *[
        "7%",
        "1.1 %",
        "-0,5%",
        "(3%)",
        "1e1%",
        "2",
        "0",
        "0%",
        "$2,000",
        "-$5",
        "$-5",
        "($1,200.50)",
        "€5",
        "1.200,50 €",
    ],
    *["2.500", "2,500", "7,50", "2.5", "1,234,567", "1.234.567", "12,34,567", "1 234,5", "1\u202f234", "1'234.5"],
    *[
        "５",
        "−３．５",
        "￥500",
        "0,123",
        "1234,567",
        ".5",
        ",5",
        "5.",
        "+1e-3",
        "1,5e3",
        " 8\u3000",
        "NA",
        "–",
        "?",
        "\\N",
    ],
    *["1,2,3", "1.2.3", "1,,000", "12 kg", "--5", "(5", "$", "5-", "1e", "0x10", "1_000", "inf", "1.234,567.8", "1 2"],
]
DATES = [
    *[
        "2021-03-04",
        "2021/3/5",
        "2021.03.06",
        "20210307",
        "2021年3月8日",
        "Thu, 4 Mar 2021",
        "March 9th, 2021",
        "9Sept2020",
    ],
    *["4.3.2021", "04.03.21", "03/04/2021", "25/03/1955", "03/25/1955", "05/05/2020", "14-Mar-62", "25/03/49", "n/a"],
    *[
        "2020-02-29",
        "1900-02-29",
        "2021-04-31",
        "2021-13-01",
        "0001-01-01",
        "2021-03-04 23:59:59",
        "4 Foo 2021",
        "soon",
    ],
]
TIMESTAMPS = [
    *["2024-03-04T09:15", "2024-03-04 09:15:07.123456", "2024-03-04", "1969-12-31 23:59:59.1", "25/03/2024, 9:15 PM"],
    *[
        "2024-03-04T09:15:00Z",
        "2024-03-04 09:15+01",
        "2024-03-04T00:15-05:30",
        "2024-03-04 09:15 UTC",
        "2024-03-04 25:00",
    ],
]
TIMES = [
    "8:05",
    "08:05:01",
    "23:59:59.25",
    "12:30 AM",
    "12:30pm",
    "9 p.m.",
    "０９：３０",
    "24:00",
    "9",
    "9:5",
    "13:00 pm",
    "-",
]
DURATIONS = [
    *["40d", "1h30m", "-0.5s", "90 min", "2 weeks 3 days", "PT1H30M", "P40DT0.1S", "0", "36:15", "-0:00:01.5", "1 day"],
    *["-1 days +23:00:00", "3 days, 4:05:06", "0.1s", "P1M", "5", "1 fortnight", "1:5", "1.2.3s", "null"],
]
SYMBOLS = [
    *[
        "high",
        "HIGH ",
        "high.",
        "high。",
        "ｈｉｇｈ",
        "hi\u200bgh",
        "New  York",
        "new\tyork",
        "Inc",
        "inc.",
        "Aa",
        "Aa.",
        "aa",
    ],
    *[
        "1",
        "1.00",
        "1.",
        "01",
        "2134",
        "2134.0",
        "002134",
        "1.5",
        "ΟΔΌΣ",
        "οδόσ",
        "Vie\u0323\u0302t",
        "Viê\u0323t",
        "?",
        "？",
    ],
    *["other", "a\\b", "A\\B", "it's", "true", "YES", "t", "нет", "ДА", "否", "NA"],
]


def load_rules(domain, selectors):
    rules = "".join(f"[x {selector}] -> yes\n" for selector in selectors)
    return kbl.loads(f"attribute c: {{yes, no}}\nattribute x: {domain}\nrules r for c {{\n{rules}else -> no\n}}")


def assert_same_decisions(run_export, workbench, cells, path):
    """Assert that each of `cells` gets the decision of `predict`, or none if `predict` rejects it."""
    expected, actual = {}, {}
    for cell in cells:
        try:
            [expected[cell]] = predict_with_kbl(workbench, "r", write_csv(path, [{"x": cell, "note": "filled"}]))
        except KblError:
            expected[cell] = (None, None, None)
    if run_export is not predict_with_python:
        assert dict(zip(cells, run_export(workbench, "r", [{"x": cell} for cell in cells]))) == expected
        return
    module = {}
    exec(workbench.export("python", "r"), module)
    for cell in cells:
        try:
            actual[cell] = module["decide"]({"x": cell})
        except ValueError:
            actual[cell] = (None, None, None)
    assert actual == expected


@pytest.mark.parametrize(
    ("domain", "cells"),
    [
        ("number", NUMBERS),
        ('number (unit: "%")', NUMBERS),
        ('number (decimal: comma, unit: "€")', NUMBERS),
        ("date", DATES),
        ("date (order: mdy, first_year: 1950)", DATES),
        ("timestamp", TIMESTAMPS),
        ("timestamp (zone: utc)", TIMESTAMPS),
        ("time", TIMES),
        ("duration", DURATIONS),
    ],
    ids=lambda argument: argument if isinstance(argument, str) else "",
)
def test_numeric_text_has_the_exact_value_that_predict_reads(run_export, domain, cells, tmp_path):
    workbench = load_rules(domain, ["is known"])
    values = set()
    for cell in cells:
        path = write_csv(tmp_path / "cases.csv", [{"x": cell, "note": "filled"}])
        try:
            values.add(read_cases(workbench.knowledge, path, workbench.get_results()).table["x"].format_cell(0))
        except KblError:
            continue
    assert len(values) > 2
    selectors = [f"= {value}" for value in sorted(values - {None})]
    assert_same_decisions(run_export, load_rules(domain, [*selectors, "is known"]), cells, path)


@pytest.mark.parametrize(
    ("values", "rest"),
    [
        (["high", "New York", "Inc.", "Aa", "AA", "Οδός", "Việt", "a\\b", "it's"], ", ...}"),
        (["high", "1", "1.5", "Aa"], "}"),
        (["02134", "00001"], ", ...} (digits: 5)"),
        (["t", "f"], ", ...}"),
    ],
)
def test_symbolic_text_is_the_value_that_predict_reads(run_export, values, rest, tmp_path):
    selectors = [f"= {quote(value)}" for value in values]
    workbench = load_rules("{" + ", ".join(map(quote, values)) + rest, [*selectors, "is unknown"])
    assert_same_decisions(run_export, workbench, SYMBOLS, tmp_path / "cases.csv")


@pytest.mark.parametrize(
    ("domain", "value", "column_type", "stored", "cell"),
    [
        ("{t, f, ...}", "t", "boolean", "true", True),
        ("{oui, non}", "non", "boolean", "false", np.False_),
        ("{1, 2, x, ...}", "1", "decimal(5, 2)", "1", decimal.Decimal("1.00")),
        ("{1.5, x, ...}", "1.5", "decimal(5, 2)", "1.5", decimal.Decimal("1.50")),
        ('{"02134", ...} (digits: 5)', '"02134"', "integer", "2134", 2134),
        ("number", "0.1", "real", "0.1", np.float32(0.1)),
        ("number (decimal: comma)", "2.5", "decimal(6, 3)", "2.5", decimal.Decimal("2.500")),
        ("date (order: dmy)", "2021-03-04", "date", "'2021-03-04'", datetime.date(2021, 3, 4)),
        ("time", "09:30", "time", "'09:30:00'", datetime.time(9, 30)),
        ("timestamp", "2024-03-04T09:15", "timestamp", "'2024-03-04 09:15'", datetime.datetime(2024, 3, 4, 9, 15)),
        (
            "timestamp (zone: utc)",
            "2024-03-04T08:15",
            "timestamptz",
            "'2024-03-04 09:15+01'",
            datetime.datetime.fromisoformat("2024-03-04T09:15+01:00"),
        ),
        ("duration", "40d1h", "interval", "'40 days 1 hour'", datetime.timedelta(days=40, hours=1)),
    ],
)
def test_a_typed_cell_is_its_value(dialect, domain, value, column_type, stored, cell):
    workbench = load_rules(domain, [f"= {value}"])
    assert predict_with_python(workbench, "r", [{"x": cell}]) == [("yes", 1, None)]
    query = workbench.export("sql", "r", dialect=dialect).removesuffix(";\n")
    with connect(dialect) as database:
        database.execute(f"create table examples (x {column_type})")
        database.execute(f"insert into examples values ({stored}), (null)")
        assert database.execute(f"select predicted from ({query}) as q").fetchall() == [("yes",), ("no",)]


@pytest.mark.parametrize("name", ["Age", "age", "AGE"])
@pytest.mark.parametrize("column", ["Age", '"Age"', '"aGE "'])
def test_postgres_finds_a_column_in_any_case(postgres, name, column):
    workbench = kbl.loads(
        f'attribute c: {{a, b}}\nattribute {name}: number (decimal: comma, unit: "$")\nattribute Smoker: {{t, f}}\n'
        f"rules r for c {{\n[{name} = 2000.125][Smoker = t] -> a\nelse -> b\n}}"
    )
    with connect("postgres") as database:
        database.execute(f'create table examples ({column} numeric, "SMOKER" boolean, t text, value text)')
        database.execute("insert into examples values (2000.125, true), (2000.125, null), (null, true)")
        rows = database.execute(workbench.export("sql", "r", dialect="postgres")).fetchall()
    assert [row[-3] for row in rows] == ["a", "b", "b"]


def test_postgres_reads_money_and_dates_under_any_session_settings(postgres):
    workbench = kbl.loads(
        'attribute c: {"a\\\\", b}\nattribute price: number\nattribute at: timestamp\nattribute day: date\n'
        'rules r for c {\n[price = -2000.5][at = 2024-03-04T09:15][day = 2024-03-04] -> "a\\\\"\nelse -> b\n}'
    )
    with connect("postgres") as database:
        database.execute("set datestyle = 'SQL, MDY'; set standard_conforming_strings = off")
        database.execute("create table examples (price money, at timestamp, day date)")
        database.execute("insert into examples values (-2000.5, '2024-03-04 09:15', '2024-03-04')")
        query = workbench.export("sql", "r", dialect="postgres").removesuffix(";\n")
        assert database.execute(f"select predicted from ({query}) as q").fetchall() == [("a\\",)]


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252", "SQL_ASCII"])
def test_postgres_runs_in_a_database_of_any_encoding(postgres, encoding):
    workbench = kbl.loads(
        "attribute c: {a, b}\nattribute x: {crème, 北京, ...}\nattribute n: number\nattribute ok: boolean\n"
        "rules r for c {\n[x in {crème, 北京}][n = 2000][ok = true] -> a\nelse -> b\n}"
    )
    rows = [{"x": cell, "n": "£2\xa0000", "ok": "SÍ"} for cell in ("\xa0CRÈME", "creme")]
    name = f"kbl_{encoding.lower()}_{os.getpid()}"
    with psycopg.connect(postgres, autocommit=True) as server:
        server.execute(f"create database {name} template template0 encoding '{encoding}' locale 'C'")
        try:
            actual = predict_with_sql("postgres", workbench, "r", rows, dbname=name)
        finally:
            server.execute(f"drop database {name} with (force)")
    assert actual == [("a", 1, None), ("b", None, None)]


def test_an_untested_dialect_refuses_cells_that_it_would_misread():
    with pytest.raises(KblError, match="SQL for mysql reads only plain numbers"):
        load_rules("number (decimal: comma)", ["> 1"]).export("sql", dialect="mysql")
