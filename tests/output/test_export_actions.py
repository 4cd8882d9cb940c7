"""Every export carries the action and the rule number that `predict` reports."""

import csv
import io
import json

import networkx as nx
import pytest
from output.export_runners import predict_with_kbl, predict_with_sql, query_prolog, to_typed_rows

import kbl
from kbl.support.errors import KblError

KNOWLEDGE = """
examples {
  x, colour, market
  1, red, good
  2, blue, good
  3, green, poor
  9, green, poor
}
payoffs {
  action, good, poor
  "it's {large}", 200, -40
  small, 80, 20.5
}
rules counted for market {
  [x < 2] -> poor (good: 4, poor: 6)
  [x < 3] -> poor
  [x < 4] -> poor (good: 1, poor: 9)
  else -> good (good: 3)
}
rules partial for market {
  [x < 2] -> good
}
clauses policy {
  market(E, good) :- colour(E, red) ; x(E, X), X > 5.
  market(E, poor) :- colour(E, blue).
}
"""
RESULT_NAMES = ["counted", "partial", "policy"]


@pytest.fixture
def workbench():
    return kbl.loads(KNOWLEDGE)


@pytest.mark.parametrize("name", RESULT_NAMES)
def test_sql_adds_the_action(workbench, dialect, name):
    decisions = predict_with_kbl(workbench, name)
    expected = [(*decision, action) for decision, action in zip(decisions, workbench.predict(name).actions)]
    assert predict_with_sql(dialect, workbench, name, to_typed_rows(workbench.knowledge.table)) == expected


@pytest.mark.parametrize("name", RESULT_NAMES)
def test_python_chooses_the_action(workbench, name):
    module = {}
    exec(workbench.export("python", name), module)
    rows = to_typed_rows(workbench.knowledge.table)
    assert [module["choose_action"](row) for row in rows] == list(workbench.predict(name).actions)
    assert [module["decide"](row) for row in rows] == predict_with_kbl(workbench, name)


@pytest.mark.parametrize("name", RESULT_NAMES)
def test_prolog_chooses_the_action(workbench, name, program, tmp_path):
    text = workbench.export("prolog", name)
    [actual] = query_prolog(program("swipl"), tmp_path, text, f"[E, A]-kbl_action({name}, E, A)")
    assert actual == [[f"e{row}", action] for row, action in enumerate(workbench.predict(name).actions, 1) if action]


def test_csv_and_graphml_list_the_action_of_each_rule(workbench):
    expected = list(workbench.predict("counted").actions)  # each example is decided by another rule
    assert [row["action"] for row in csv.DictReader(io.StringIO(workbench.export("csv", "counted")))] == expected
    nodes = [properties for _, properties in nx.parse_graphml(workbench.export("graphml", "counted")).nodes(data=True)]
    assert [node["action"] for node in nodes if node["kind"] == "rule"] == expected[:-1]
    assert [node["default_action"] for node in nodes if node["kind"] == "result"] == expected[-1:]


def test_csv_numbers_unfolded_rules_by_their_clause(workbench):
    assert [row["rule"] for row in csv.DictReader(io.StringIO(workbench.export("csv", "policy")))] == ["1", "1", "2"]


def test_json_lists_the_actions_and_reads_back_with_its_payoffs(workbench, tmp_path):
    workbench.export("json", "counted", "partial", output=tmp_path / "rules.json")
    counted, _ = json.loads((tmp_path / "rules.json").read_text("utf-8"))["results"]
    assert [*counted["actions"], counted["default_action"]] == list(workbench.predict("counted").actions)
    assert kbl.load(tmp_path / "rules.json").knowledge.payoffs == workbench.knowledge.payoffs


@pytest.mark.parametrize("payoffs", [{}, [], {"a": {"good": "1"}}, {"a": {"good": 1}, "b": {}}, {"a": {"good": 1e999}}])
def test_invalid_payoffs_in_json_are_reported(workbench, payoffs, tmp_path):
    document = json.loads(workbench.export("json", "counted")) | {"payoffs": payoffs}
    (tmp_path / "rules.json").write_text(json.dumps(document), "utf-8")
    with pytest.raises(KblError):
        kbl.load(tmp_path / "rules.json")
