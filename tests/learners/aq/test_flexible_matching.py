"""Flexible matching against scores computed manually."""

import pytest

import kbl
from kbl.learners.aq.flexible_matching import compute_class_scores, predict_flexibly

TRUNCATED_COVER_SOURCE = """
attribute outlook: {sunny, overcast, rain}
attribute humidity: {high, normal}
attribute wind: {weak, strong}
attribute play: {no, yes}
target play
rules best for play {
  [outlook = sunny][humidity = high] -> no (no: 3)
  [outlook != sunny][wind = weak] -> yes (yes: 5)
  else -> no (no: 2, yes: 4)
}
examples {
  outlook, humidity, wind, play
  sunny, normal, weak, yes
  sunny, high, weak, no
}
"""


def score_first_row(source):
    knowledge = kbl.loads(source).knowledge
    return {
        label: score[0] for label, score in compute_class_scores(knowledge.get_result("best"), knowledge.table).items()
    }


def test_a_failed_selector_scores_its_fraction_of_the_domain():
    assert score_first_row(TRUNCATED_COVER_SOURCE) == pytest.approx({"yes": 5 / 14 * 2 / 3, "no": 3 / 14 / 2})


def test_only_uncovered_cases_are_matched_and_they_get_no_rule_number():
    knowledge = kbl.loads(TRUNCATED_COVER_SOURCE).knowledge
    predictions = predict_flexibly(knowledge.get_result("best"), knowledge.table)
    assert (list(predictions.classes), list(predictions.rules)) == (["yes", "no"], [None, 1])


def test_the_rules_of_a_class_combine_by_probabilistic_sum():
    source = TRUNCATED_COVER_SOURCE.replace("else -> no (no: 2, yes: 4)", "[wind = strong] -> no (no: 2, yes: 4)")
    first, second = 3 / 14 / 2, 2 / 14 / 2
    assert score_first_row(source)["no"] == pytest.approx(first + second - first * second)


@pytest.mark.parametrize(
    ("domain", "selector", "expected"),
    [
        ("number 0..10", "2 < x <= 5", 0.3),
        ("integer 1..10", "2 <= x < 5", 0.3),
        ("integer 1..10", "x <= 4", 0.4),
        ("number", "x <= 4", 0.5),
    ],
)
def test_a_failed_interval_scores_its_fraction_of_the_range(domain, selector, expected):
    source = f"attribute x: {domain}\ntarget c\nrules best for c {{\n[{selector}] -> a\n}}\nexamples {{\nx, c\n9, a\n}}"
    assert score_first_row(source)["a"] == pytest.approx(expected)


def test_a_class_with_only_the_default_is_scored():
    knowledge = kbl.loads(
        TRUNCATED_COVER_SOURCE.replace("[outlook != sunny][wind = weak] -> yes (yes: 5)", "").replace(
            "else -> no", "else -> yes"
        )
    ).knowledge
    assert list(predict_flexibly(knowledge.get_result("best"), knowledge.table).classes) == ["yes", "no"]
