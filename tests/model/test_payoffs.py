"""Decision analysis on the textbook's choice between a large plant and a small one."""

import pytest

import kbl
from kbl.model.payoffs import Payoffs

PLANT = Payoffs(("large", "small"), ("good", "poor"), ((200, -40), (80, 20)))
MARKETS = """
attribute survey: {up, down}
attribute market: {good, poor}
target market
weights n
examples {
  survey, n, market
  up, 7, good
  up, 3, poor
  down, 1, good
  down, 9, poor
}
rules counted for market {
  [survey = up] -> good (good: 7, poor: 3)
  else -> poor (good: 1, poor: 9)
}
rules bare for market {
  [survey = up] -> good
}
"""


def test_expected_payoffs_and_the_value_of_information():
    counts = {"good": 7, "poor": 3}
    assert PLANT.compute_expected_payoffs(counts) == {"large": 128, "small": 62}
    assert PLANT.compute_information_value(counts) == 18


@pytest.mark.parametrize(
    ("counts", "action"),
    [({"good": 4, "poor": 6}, "large"), ({"good": 1, "poor": 2}, "large"), ({"good": 1, "poor": 3}, "small")],
)
def test_the_action_follows_the_payoffs_and_not_the_majority(counts, action):
    assert PLANT.choose_action(counts) == action


def test_no_examples_or_a_class_without_payoffs_give_no_action():
    assert [PLANT.choose_action({}), PLANT.choose_action({"fair": 1})] == [None, None]


def test_the_decision_table_has_a_line_for_each_rule_and_else():
    lines = PLANT.format_decision_table(kbl.loads(MARKETS).knowledge.get_result("counted"))
    assert [line.split() for line in lines[2:]] == [
        ["1", "0.7", "0.3", "128", "62", "18", "large"],
        ["else", "0.1", "0.9", "-16", "26", "12", "small"],
    ]


@pytest.mark.parametrize(("name", "mean"), [("counted", (128 + 26) / 2), ("bare", 128 / 2)])
def test_mean_payoff_is_weighted_and_no_answer_earns_nothing(name, mean):
    kb = kbl.loads(MARKETS).knowledge
    rules = kb.get_result(name)
    assert PLANT.compute_mean_payoff(rules, kb.predict(rules), kb.labels, kb.table.weights) == pytest.approx(mean)


def test_an_else_without_counts_uses_the_counts_of_all_rules():
    kb = kbl.loads(MARKETS.replace("else -> poor (good: 1, poor: 9)", "else -> poor")).knowledge
    rules = kb.get_result("counted")
    assert PLANT.choose_actions(rules, kb.predict(rules)) == ("large", "large")
