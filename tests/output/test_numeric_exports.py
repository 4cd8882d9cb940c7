"""Every export of a numeric rule set gives each row the value and the rule that `predict` gives it."""

import csv
import datetime
import io
import json
import math
from itertools import cycle

import networkx as nx
import openpyxl
import pytest
from output.export_runners import (
    SQL_DIALECTS,
    predict_with_python,
    predict_with_sql,
    query_prolog,
    to_typed_rows,
    write_csv,
)
from output.random_knowledge import generate_sample

import kbl
from kbl.session.new_cases import read_cases

COSTS = """
attribute km, cost: number
attribute soil: {clay, sand, ...}
target cost
rules costs for cost {
  short: [km < 1] -> 1.25 - 2e-8 * km (examples: 3, rmse: 0.5) note "flat rate"
  else -> 3 + 2 * km + 10 * [soil = clay] (examples: 20, rmse: 1.5)
}
"""
FORMULAS = [
    *["exp(x)", "sin(x) + 3 * cos(pi * x)", "asin(x)", "2 * sqrt(x)", "tanh(exp(x))", "1 / exp(x)", "3e-30 * x ** 3"],
    *(f"1000 * year({day}) + 10 * month({day}) + weekday({day})" for day in ("day + x", "stamp")),
    "1" + "".join(f" {'+-'[index % 2]} {index}.5 * coalesce(x, {index})" for index in range(110)),
    "-2.5",
]
NUMBERS = [0.0, 1.0, -1.0, 0.3, -9.0, 1.5, 800.0, -800.0, 4e6, 1e12, None]
STAMPS = ["1969-12-31T23:59:59", "2000-02-29T00:00", "1900-03-01T12:00", "2100-02-28T23:00", "9999-12-31T00:00"]
MOMENTS = [*map(datetime.datetime.fromisoformat, STAMPS), None]


@pytest.fixture(params=["python", *SQL_DIALECTS, "pmml", "prolog"])
def run_numeric_export(request, tmp_path):
    """A function of a workbench with one result and typed rows, which returns the value and the rule of each row."""

    def run_pmml(workbench, rows):
        columns = request.getfixturevalue("evaluate_pmml")(workbench.export("pmml"), rows)
        return list(zip(*list(columns.values())[:2]))

    def run_prolog(workbench, rows):
        workbench.load(write_csv(tmp_path / "examples.csv", [row | {"filler": 0} for row in rows]))
        goal = "[E, V, N]-kbl_decision(_, E, V, N, _)"
        [answers] = query_prolog(
            request.getfixturevalue("program")("swipl"), tmp_path, workbench.export("prolog"), goal
        )
        decisions = {example: (value, None if rule == "else" else rule) for example, value, rule in answers}
        return [decisions.get(name, (None, None)) for name in workbench.knowledge.table.row_names]

    def run_export(workbench, rows):
        [rules] = workbench.get_results()
        if request.param in SQL_DIALECTS:
            return predict_with_sql(request.param, workbench, rules, rows)
        if request.param == "python":
            return predict_with_python(workbench, rules, rows)
        return {"pmml": run_pmml, "prolog": run_prolog}[request.param](workbench, rows)

    if request.param == "postgres":
        request.getfixturevalue("postgres")
    run_export.name = request.param
    return run_export


def assert_agreement(run_export, workbench, rows, path):
    """Assert that the export agrees with `predict` on `rows`, which are also in the file `path`. Return the values."""
    predictions = workbench.predict(on=path).to_dict()["predictions"]
    values, rules = zip(*run_export(workbench, rows))
    assert list(values) == [entry["value"] and pytest.approx(entry["value"], rel=1e-9, abs=0) for entry in predictions]
    omits_rule = run_export.name == "prolog"  # a goal without a value fails
    assert list(rules) == [None if omits_rule and entry["value"] is None else entry["rule"] for entry in predictions]
    return list(values)


def test_extrapolated_unseen_and_unknown_values(run_numeric_export, tmp_path):
    cells = [(100.0, "sand"), (100.0, "clay"), (100.0, "peat"), (100.0, None), (None, "clay"), (-1e8, "sand")]
    rows = [{"km": km, "soil": soil} for km, soil in cells]
    values = assert_agreement(run_numeric_export, kbl.loads(COSTS), rows, write_csv(tmp_path / "cases.csv", rows))
    assert values == [203, 213, 203, 203, None, 3.25]


@pytest.mark.parametrize(
    ("body", "expected"), [("else -> 2.5", 2.5), ("else -> 2 * sqrt(pi)", 6), ("[pi < 0] -> pi()", None)]
)
def test_rule_set_without_rules_or_without_else(run_numeric_export, body, expected, tmp_path):
    workbench = kbl.loads(f"attribute pi, t: number\ntarget t\nrules law for t {{\n{body}\n}}")
    rows = [{"pi": 9.0}, {"pi": -9.0}]
    values = assert_agreement(run_numeric_export, workbench, rows, write_csv(tmp_path / "cases.csv", rows))
    assert values == [expected, {2.5: 2.5, 6: None, None: math.pi}[expected]]


def test_functions_are_undefined_where_predict_finds_them_undefined(run_numeric_export, tmp_path):
    rules = "".join(f"[choice = {index}] -> {formula}\n" for index, formula in enumerate(FORMULAS))
    workbench = kbl.loads(
        "attribute x, y, choice: number\nattribute day: date\nattribute stamp: timestamp\ntarget y\n"
        f"rules r for y {{\n{rules}}}"
    )
    rows = [
        {"choice": float(index), "x": number, "day": moment and moment.date(), "stamp": moment}
        for index in range(len(FORMULAS))
        for number, moment in zip(NUMBERS * 2, cycle(MOMENTS))
    ]
    assert_agreement(run_numeric_export, workbench, rows, write_csv(tmp_path / "cases.csv", rows))


@pytest.mark.parametrize("seed", range(4))
def test_random_rules_agree(run_numeric_export, seed, tmp_path):
    sample = generate_sample(seed, is_numeric=True)
    workbench = kbl.loads(sample.text)
    path = write_csv(tmp_path / "cases.csv", sample.rows)
    rows = to_typed_rows(read_cases(workbench.knowledge, path, workbench.get_results()).table)
    assert any(assert_agreement(run_numeric_export, workbench, rows, path))


def test_json_loads_as_the_same_rules(tmp_path):
    workbench = kbl.loads(COSTS)
    workbench.export("json", output=tmp_path / "costs.json")
    assert json.loads((tmp_path / "costs.json").read_text())["default"] == "3 + 2 * km + 10 * [soil = clay]"
    assert str(kbl.load(tmp_path / "costs.json").result("costs")) == str(workbench.result("costs"))


def test_tables_have_each_formula_with_its_statistics():
    workbench = kbl.loads(COSTS)
    first, default = csv.DictReader(io.StringIO(workbench.export("csv")))
    assert (first["if"], first["then"], first["examples"], first["rmse"]) == (
        "[km < 1]",
        "1.25 - 2e-08 * km",
        "3",
        "0.5",
    )
    assert (default["rule"], default["size"]) == ("else", "3")
    assert "confidence" not in first

    sheet = openpyxl.load_workbook(io.BytesIO(workbench.export("xlsx"))).active
    assert list(sheet.iter_rows(min_row=4, values_only=True)) == [
        ("rule", "name", "km", "→ cost", "examples", "RMSE", "note"),
        (1, "short", "< 1", "1.25 - 2e-08 * km", 3, 0.5, "flat rate"),
        ("else", None, None, "3 + 2 * km + 10 * [soil = clay]", 20, 1.5, None),
    ]
    last_cells = [cell.strip() for cell in workbench.export("markdown").splitlines()[-1].split("|")]
    assert last_cells[4:7] == [r"3 + 2 \* km + 10 \* \[soil = clay\]", "20", "1.5"]


def test_graphml_has_each_formula():
    nodes = [data for _, data in nx.parse_graphml(kbl.loads(COSTS).export("graphml")).nodes(data=True)]
    assert [data["default"] for data in nodes if data["kind"] == "result"] == ["3 + 2 * km + 10 * [soil = clay]"]
    assert [(data["formula"], data["rmse"]) for data in nodes if data["kind"] == "rule"] == [("1.25 - 2e-08 * km", 0.5)]


def test_picture_has_a_line_for_each_term(tmp_path):
    kbl.loads(COSTS).draw(tmp_path / "costs.dot", "costs")
    text = (tmp_path / "costs.dot").read_text()
    assert all(
        f">{line}<" in text for line in ["km &lt; 1", "+ 2 × km", "+ 10 × [soil = clay]", "examples: 20, RMSE: 1.5"]
    )


def test_latex_has_the_equation_of_a_law_and_refuses_several_rules():
    workbench = kbl.loads(
        "attribute x, y: number\ntarget y\n"
        "rules square for y { else -> 3 * x ** 2 }\nrules steps for y {\n[x < 0] -> 0\nelse -> x\n}"
    )
    assert workbench.export("latex", "square") == "y = 3 x^{2}\n"
    with pytest.raises(kbl.KblError, match="latex cannot express 'steps', which is not one formula"):
        workbench.export("latex", "steps")
