"""Networks in the verbs, in queries and in the knowledge graph."""

import json
from pathlib import Path

import networkx as nx
import pytest

import kbl

AGES = """
attribute age: integer
attribute ill: boolean
network clinic {
  variable age: <=30, >30 and <=50, >50
    0.5, 0.3, 0.2
  variable ill given age: true, false
    <=30         -> 0.1, 0.9
    >30 and <=50 -> 0.2, 0.8
    >50          -> 0.4, 0.6
}
"""


def test_infer_prints_json(cli):
    answer = json.loads(cli("infer", "lawn", "--variable", "rain", "--evidence", "wet=yes", "--json").stdout)
    assert answer["posterior"] == pytest.approx({"true": 0.7079, "false": 0.2921}, abs=5e-5)
    assert (answer["evidence"], answer["prior"]["true"]) == ({"wet": "true"}, pytest.approx(0.5))


def test_infer_adds_columns_to_a_table_and_reports_a_misspelt_one(cli):
    Path("days.csv").write_text("day,wet,sprinkelr\nMon,true,true\nTue,,false\n")
    result = cli("infer", "lawn", "--variable", "rain", "--on", "days.csv")
    assert result.stdout.splitlines() == [
        "day,wet,sprinkelr,P(rain = true),P(rain = false)",
        "Mon,true,true,0.707928,0.292072",
        "Tue,,false,0.5,0.5",
    ]
    assert "did you mean 'sprinkler'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("infer tennis --variable play", "network"),
        ("infer tennis --with id3 --variable play", "a Bayesian network"),
        ("infer lawn --variable rian", "did you mean 'rain'"),
        ("infer lawn --variable wet --max-factor-size 4", "raise --max-factor-size"),
        ("export tennis --with id3 --to bif", "a Bayesian network"),
        ("export lawn --to sql", "lawn"),
        ("draw tennis --with id3 --evidence wind=weak --output -", "a Bayesian network"),
    ],
)
def test_refusal_names_its_cause(arguments, message, cli):
    result = cli(*arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(("age", "expected"), [(30, 0.1), (31, 0.2), (50, 0.2), (120, 0.4), ('">50"', 0.4)])
def test_number_falls_in_its_interval(age, expected):
    kb = kbl.loads(AGES)
    assert kb.infer("ill", f"age={age}")["true"] == pytest.approx(expected)
    assert [answer["P"] for answer in kb.query(f"posterior(_, ill, true, [age = {age}], P)")] == [
        pytest.approx(expected)
    ]


def test_clause_builds_evidence_from_facts():
    kb = kbl.loads(
        f"{AGES}aged(ann, 20).\naged(bo, 70).\n"
        "risk(X) :- aged(X, A), posterior(clinic, ill, true, [age = A], P), P > 0.3."
    )
    assert [answer["X"] for answer in kb.query("risk(X)")] == ["bo"]


def test_posterior_goal_fails_on_impossible_evidence_and_refuses_unbound_evidence():
    kb = kbl.load("lawn")
    assert not list(kb.query("posterior(lawn, cloudy, S, [wet = true, rain = false, sprinkler = false], P)"))
    with pytest.raises(kbl.KblError, match="evidence of posterior/5 must be bound"):
        list(kb.query("posterior(lawn, cloudy, S, E, P)"))


def test_network_is_a_networkx_graph_in_the_knowledge_graph():
    kb = kbl.load("lawn")
    assert nx.is_d_separator(kb.result("lawn").to_graph(), {"rain"}, {"sprinkler"}, {"cloudy"})
    edge = kb.graph.edges[("variable", "lawn", "rain"), ("variable", "lawn", "wet")]
    assert edge == {"relation": "parent of", "reversible": False}
    assert "parent of" in kb.export("graphml")


def test_draw_shows_posteriors_as_text(cli):
    Path("n.kbl").write_text(AGES)
    dot = cli("draw", "n.kbl", "--evidence", "ill=true", "--output", "-").stdout
    assert f"{0.08 / 0.19:.1%}" in dot
    assert "&gt;30 and &lt;=50" in dot
