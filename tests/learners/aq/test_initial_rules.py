"""Resolving an initial rule set by name, and keeping it as a prefix."""

import pytest
from learners.covering.helpers import compute_accuracy, format_rules, load_tennis_with_advice

import kbl
from kbl.support.errors import KblError


@pytest.mark.parametrize("exact", [True, False])
def test_kept_rules_come_first_unchanged_even_if_they_misclassify(exact):
    workbench = load_tennis_with_advice("[outlook = sunny] -> no", "else -> no")
    rules = workbench.learn("aq", keep="advice", exact=exact)
    assert (format_rules(rules)[0], rules.rules[0].counts) == ("[outlook = sunny] -> no", {"no": 3, "yes": 2})
    assert compute_accuracy(workbench, rules) == 12 / 14


def test_kept_rules_count_towards_max_rules():
    workbench = load_tennis_with_advice("[outlook = overcast] -> yes", "[humidity = normal] -> yes")
    assert [len(workbench.learn("aq", keep="advice", exact=True, max_rules=limit).rules) for limit in (2, 3)] == [2, 3]
    with pytest.raises(KblError, match="max_rules"):
        workbench.learn("aq", keep="advice", max_rules=1)


def test_kept_rules_may_cover_every_example():
    rules = load_tennis_with_advice("[humidity = high] -> no", "[humidity = normal] -> yes").learn("aq", keep="advice")
    assert (len(rules.rules), rules.default) == (2, "yes")


def test_a_learner_name_is_accepted_as_the_initial_rule_set():
    workbench = kbl.load("tennis")
    workbench.tell("play(D, yes) :- outlook(D, overcast).\nplay(D, yes) :- humidity(D, normal).")
    rules = workbench.learn("aq", repair="ebg", exact=True)
    assert "[outlook = overcast] -> yes" in format_rules(rules)
    assert compute_accuracy(workbench, rules) == 1


def test_the_initial_rule_set_must_exist_and_predict_the_target():
    workbench = load_tennis_with_advice("[outlook = sunny] -> no")
    workbench.tell("rules other for wind {\n[outlook = rain] -> strong\n}")
    with pytest.raises(KblError, match="did you mean 'advice'"):
        workbench.learn("aq", keep="advise")
    with pytest.raises(KblError, match="not a rule set for play"):
        workbench.learn("aq", repair="other")


@pytest.mark.parametrize("option", ["keep=advice", "repair=advice", "construct=true"])
def test_theory_features_are_available_with_keep_repair_and_construct(option):
    workbench = load_tennis_with_advice("[outlook = overcast] -> yes")
    workbench.tell("foul(D) :- outlook(D, sunny), humidity(D, high).\nfoul(D) :- outlook(D, rain), wind(D, strong).")
    rules = workbench.learn(f"aq:{option},theory=true,exact=true")
    assert any(attribute.name.startswith("foul") for attribute in rules.tested_attributes)
    assert compute_accuracy(workbench, rules) == 1


def test_a_seed_covered_by_a_kept_rule_is_rejected():
    workbench = load_tennis_with_advice("[outlook = sunny] -> no")
    with pytest.raises(KblError, match="advice decides"):
        workbench.learn("aq", keep="advice", first=workbench.knowledge.table.get_row_name(0))


@pytest.mark.parametrize("option_name", ["keep", "repair"])
def test_clauses_for_the_target_are_equivalent_to_their_rules(option_name):
    workbench = load_tennis_with_advice("[outlook = sunny] -> no", "else -> yes")
    workbench.tell("clauses stated { play(E, no) :- outlook(E, sunny). }")
    assert format_rules(workbench.learn(f"aq:{option_name}=stated")) == format_rules(
        workbench.learn(f"aq:{option_name}=advice")
    )
