"""Exports compute derived attributes as kbl does, and hold no more of the examples than they need."""

import io
import zipfile

import pytest
from output.export_runners import predict_with_kbl, predict_with_python, predict_with_sql, query_prolog, write_csv

import kbl
from kbl.output.exports import list_formats

TERM_COUNT = 1200
CHAIN = "".join(f"attribute g{n + 1} = g{n} + g{n} * 0.05\n" for n in range(60))
LARGE_FORMULAS = {
    "sum": f"attribute f = {' + '.join(['x', 'y'] * (TERM_COUNT // 2))}",
    "difference": f"attribute f = 5000 - {' - '.join(['x'] * TERM_COUNT)}",
    "maximum": f"attribute f = max(y, {', '.join(f'x * {n}' for n in range(TERM_COUNT))})",
    "chain": f"attribute g0 = x\n{CHAIN}attribute f = g60 * 50",
    "clauses": 'attribute f: number\nrate(a, 900). rate("b.c", 0.5).\n'
    "f(E, V) :- kind(E, K), rate(K, R), x(E, X), V is X * R.",
}
TEMPORAL_KNOWLEDGE = """
attribute c: {a, b}
attribute start, end: timestamp
attribute wait = end - start
attribute due = start + wait / 4 + 1h
attribute late: duration
late(E, D) :- wait(E, W), W > "1h", D is W - "30m".
examples {
  start, end, c
  2024-03-04T09:15, 2024-04-20T10:00:00.5, a
  1969-12-31T20:00, 1969-12-31T20:00:01, a
  2024-03-04T09:15, 2024-03-04T11:15, b
  2024-03-04T09:15, 2024-03-03T09:15, b
  ?, 2024-03-04T11:15, b
}
rules r for c {
  [wait > 40d] -> a
  [due = 1969-12-31T21:00:00.25] -> a
  [late = 1h30m] -> b
  [wait = -1d] -> b
}
"""


@pytest.fixture(params=LARGE_FORMULAS)
def workbench(request):
    return kbl.loads(
        'attribute c: {a, b}\nattribute x, y: number\nattribute kind: {a, "b.c", d}\n'
        "examples {\nx, y, kind, c\n1, 0.1, a, a\n4, 2, b.c, b\n4, 2, a, b\n?, 1, d, a\n}\n"
        f"{LARGE_FORMULAS[request.param]}\nrules r for c {{\n[f > 2000] -> a\n[f is known] -> b\n}}"
    )


def to_text_rows(table):
    return [dict(zip(table.columns, row)) for row in zip(*(column.format_cells() for column in table.columns.values()))]


def assert_prolog_agrees(workbench, swipl, directory):
    [actual] = query_prolog(swipl, directory, workbench.export("prolog"), "[E, N]-decided_by(r, E, N)")
    assert actual == [[f"e{row}", rule] for row, rule in enumerate(workbench.predict("r").rules, 1) if rule]


def test_large_formulas_and_computing_clauses_agree(run_export, workbench):
    expected = predict_with_kbl(workbench, "r")
    assert {rule for _, rule, _ in expected} == {1, 2, None}
    assert run_export(workbench, "r", to_text_rows(workbench.knowledge.table)) == expected


def test_large_formulas_and_computing_clauses_agree_in_prolog(workbench, program, tmp_path):
    assert_prolog_agrees(workbench, program("swipl"), tmp_path)


def test_time_arithmetic_agrees(run_export):
    workbench = kbl.loads(TEMPORAL_KNOWLEDGE)
    expected = predict_with_kbl(workbench, "r")
    assert [rule for _, rule, _ in expected] == [1, 2, 3, 4, None]
    assert run_export(workbench, "r", to_text_rows(workbench.knowledge.table)) == expected


def test_time_arithmetic_agrees_in_prolog(program, tmp_path):
    workbench = kbl.loads(TEMPORAL_KNOWLEDGE)
    assert_prolog_agrees(workbench, program("swipl"), tmp_path)
    for name in ("wait", "due", "late"):
        [actual] = query_prolog(program("swipl"), tmp_path, workbench.export("prolog"), f"[E, V]-{name}(E, V)")
        assert sorted(actual) == sorted([*answer.values()] for answer in workbench.query(f"{name}(E, V)"))


@pytest.mark.parametrize("x", [6.0, 0.25, -20.0], ids=["two values", "fraction", "out of range"])
def test_a_row_whose_clauses_kbl_rejects_gets_no_class(dialect, x):
    workbench = kbl.loads(
        "attribute c: {a, b}\nattribute x: number\nattribute f: integer -9..99\n"
        "f(E, V) :- x(E, X), V is X * 2.\nf(E, 20) :- x(E, X), X > 5.\nrules r for c {\n[f > 1] -> a\nelse -> b\n}"
    )
    rows = [{"x": 10.0}, {"x": x}]
    assert predict_with_sql(dialect, workbench, "r", rows) == [("a", 1, None), (None, None, None)]
    with pytest.raises(ValueError, match="the clauses for 'f' give the row"):
        predict_with_python(workbench, "r", rows)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
@pytest.mark.parametrize("formula", ["x * x", "1 / (x * x)", "min(x * x, 1)", "x * x - x * x"])
def test_an_overflow_is_unknown(dialect, formula):
    workbench = kbl.loads(
        f"attribute c: {{a, b}}\nattribute x: number\nattribute f = {formula}\n"
        "rules r for c {\n[f is unknown] -> a\n}"
    )
    assert predict_with_sql(dialect, workbench, "r", [{"x": 1e200}]) == [("a", 1, None)]


@pytest.mark.parametrize("to", [name for name in list_formats() if name not in ("bif", "latex")])  # no rules
def test_untested_values_and_unused_columns_are_not_exported(to, tmp_path):
    rows = [
        {"email": f"user{n}@example.com", "shop": f"shop{n % 3}x", "ok": "yes" if n % 2 else "no"} for n in range(30)
    ]
    workbench = kbl.load(write_csv(tmp_path / "people.csv", rows))
    assert "email" in workbench.knowledge.excluded_columns
    workbench.tell("rules r for ok {\n[shop != shop0x] -> yes\n}")
    text = workbench.export(to, "r")
    if to == "xlsx":
        text = zipfile.ZipFile(io.BytesIO(text)).read("xl/sharedStrings.xml").decode()
    assert "shop0x" in text
    assert "example.com" not in text
    assert ("shop1x" in text) == (to == "prolog")  # only Prolog holds the examples


def test_a_sum_of_a_thousand_columns_agrees(run_export):
    names = [f"x{n}" for n in range(1000)]
    workbench = kbl.loads(
        f"attribute c: {{a, b}}\nattribute {', '.join(names)}: number\nattribute f = {' + '.join(names)}\n"
        "rules r for c {\n[f = 1000] -> a\nelse -> b\n}"
    )
    rows = [dict.fromkeys(names, "1"), dict.fromkeys(names, "2")]
    assert run_export(workbench, "r", rows) == [("a", 1, None), ("b", None, None)]
