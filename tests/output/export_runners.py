"""Execution of exports on rows, each a dict. Every runner returns (class, rule, confidence) for each row."""

import csv
import datetime
import json
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import duckdb
import psycopg

from kbl.model.attributes import Kind
from kbl.model.protocols import SupportsRegression

SQL_DIALECTS = ("sqlite", "duckdb", "postgres")
SQL_TYPES = {
    str: "text",
    bool: "boolean",
    int: "bigint",
    float: "double precision",
    datetime.date: "date",
    datetime.time: "time",
    datetime.datetime: "timestamp",
}


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
    return path


def predict_with_kbl(workbench, result, on=None):
    predictions = workbench.predict(result, on)
    return list(zip(predictions.classes, predictions.rules, predictions.confidence))


def to_typed_rows(table):
    """Return the rows of `table` as dicts of Python values of each attribute's type."""

    def convert_cells(column):
        kind = column.attribute.kind
        convert = {
            Kind.BOOLEAN: lambda text: text == "true",
            Kind.INTEGER: int,
            Kind.NUMBER: float,
            Kind.DATE: datetime.date.fromisoformat,
        }.get(kind, str)
        return [None if text is None else convert(text) for text in column.format_cells()]

    return [dict(zip(table.columns, row)) for row in zip(*map(convert_cells, table.columns.values()))]


def predict_with_python(workbench, result, rows):
    module = {}
    exec(workbench.export("python", result), module)
    decisions = [module["decide"](row) for row in rows]
    assert [module["predict"](row) for row in rows] == [decision[0] for decision in decisions]
    return decisions


def quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connect(dialect, **options):
    """Yield a connection to an empty database. That of PostgreSQL is a transaction, which is rolled back."""
    if dialect == "postgres":
        database = psycopg.connect(os.environ["KBL_POSTGRES"], client_encoding="utf8", **options)
    elif dialect == "sqlite":
        database = sqlite3.connect(":memory:")
    else:
        database = duckdb.connect(config={"threads": 1})
    with closing(database):
        yield database


def insert_rows(database, dialect, table, rows):
    if dialect == "sqlite":
        database.executemany(f"insert into {table} values ({', '.join('?' * len(rows[0]))})", rows)
    elif dialect == "duckdb":
        unnested = ", ".join(["unnest(?)"] * len(rows[0]))
        database.execute(f"insert into {table} select {unnested}", [list(cells) for cells in zip(*rows)])
    else:
        with database.cursor().copy(f"copy {table} from stdin") as copy:
            for row in rows:
                copy.write_row(row)


def predict_with_sql(dialect, workbench, result, rows, table="examples", **options):
    """Return the added columns of each row, which include the action if there are payoffs."""
    column_types = {name: next((type(row[name]) for row in rows if row[name] is not None), str) for name in rows[0]}
    columns = ", ".join(f"{quote_identifier(name)} {SQL_TYPES[kind]}" for name, kind in column_types.items())
    cells = [[cell.isoformat() if hasattr(cell, "isoformat") else cell for cell in row.values()] for row in rows]
    with connect(dialect, **options) as database:
        database.execute(f"create table {quote_identifier(table)} ({columns})")
        insert_rows(database, dialect, quote_identifier(table), cells)
        stored_rows = database.execute(f"select * from {quote_identifier(table)}").fetchall()
        cursor = database.execute(workbench.export("sql", result, dialect=dialect, table=table))
        names = [column[0] for column in cursor.description]
        actual = cursor.fetchall()
    column_count = len(column_types)
    added_names = ["predicted", "rule"]
    if not isinstance(workbench.result(result), SupportsRegression):
        added_names += ["confidence", *(["action"] if workbench.knowledge.payoffs else [])]
    assert names[:column_count] == list(column_types)
    assert [name.removesuffix("_2") for name in names[column_count:]] == added_names
    assert repr([row[:column_count] for row in actual]) == repr(stored_rows)
    return [row[column_count:] for row in actual]


def query_prolog(swipl, directory, program, *goals):
    """For each `Template-Goal`, its answers as lists of atoms and numbers. Loading must raise no warning."""
    (directory / "export.pl").write_text(program, encoding="utf-8")
    (directory / "ask.pl").write_text(
        ":- module(ask, []).\n:- set_module(base(system)).\n:- encoding(utf8).\n"
        "plain(Term, Plain) :- number(Term) -> Plain = Term ; format(codes(Plain), '~w', [Term]).\n"
        "ask(Template-Goal) :- findall(Row, (user:Goal, maplist(plain, Template, Row)), Rows), writeln(Rows).\n"
        "main :- true" + "".join(f", ask({goal})" for goal in goals) + ".\n",
        encoding="utf-8",
    )
    command = [swipl, "-q", "-f", "none", "-g", "ask:main", "-t", "halt", "ask.pl", "export.pl"]
    process = subprocess.run(command, cwd=directory, capture_output=True, timeout=120, stdin=subprocess.DEVNULL)
    assert (process.returncode, process.stderr) == (0, b""), process.stderr.decode()
    return [
        [
            [cell if isinstance(cell, int | float) else "".join(map(chr, cell)) for cell in row]
            for row in json.loads(line)
        ]
        for line in process.stdout.splitlines()
    ]
