"""Diff on cases that are small enough to check by hand, and at its limits."""

import itertools
import json
import math
import random
from dataclasses import replace
from pathlib import Path

import pytest

import kbl
from kbl.analysis.cases import universe
from kbl.analysis.diff import diff

TARGET_DECLARATION = "attribute class: {no, yes}\ntarget class\n"


def make_source(declarations, left, right):
    """Return source text with rule sets `left` and `right`, which predict yes on their complexes (one per line)."""

    def format_rule_set(name, complexes):
        rules = "".join(f"{conditions} -> yes\n" for conditions in complexes.splitlines())
        return f"rules {name} for class {{\n{rules}else -> no\n}}\n"

    return f"{TARGET_DECLARATION}{declarations}\n{format_rule_set('left', left)}{format_rule_set('right', right)}"


def diff_complexes(declarations, left, right):
    return kbl.loads(make_source(declarations, left, right)).diff("left", "right")


def make_pigeonhole_source(hole_count):
    """Return two rule sets that are equivalent by the pigeonhole principle, which is hard for the search."""
    names = [f"p{number}" for number in range(hole_count + 1)]
    domain = ", ".join(f"h{hole}" for hole in range(hole_count))
    pairs = itertools.product(itertools.combinations(names, 2), range(hole_count))
    collisions = "\n".join(f"[{a} = h{hole}][{b} = h{hole}]" for (a, b), hole in pairs)
    return make_source(f"attribute {', '.join(names)}: {{{domain}}}", collisions, "[]")


@pytest.mark.parametrize(
    ("declarations", "left", "right", "equivalent"),
    [
        ("attribute n: integer", "[n > 5]", "[n >= 6]", True),
        ("attribute n: number", "[n > 5]", "[n >= 6]", False),
        ("attribute n: number", "[n > 5]", "[n >= 5]", False),
        ("attribute n: integer 0..", "[n != 0]", "[n > 0]", True),
        ("attribute n: integer", "[n != 0]", "[n > 0]", False),
        ("attribute d: date", "[d > 2020-02-29]", "[d >= 2020-03-01]", True),
        ("attribute a, b: boolean\nnever [a = true][b = false]", "[a = true]", "[a = true][b = true]", True),
        ("attribute years: number\nattribute months = years * 12", "[months > 24]", "[years > 2]", True),
        ("attribute d: date\nattribute due = d + 30", "[due <= 2021-01-31]", "[d <= 2021-01-01]", True),
        ("attribute n: integer\nattribute tenth = n * 0.1", "[tenth <= 0.3]", "[n <= 3]", False),  # 0.30000000000000004
        ("attribute a, b: integer 0..9\nattribute c = a * b", "[c = 0]", "[a = 0]\n[b = 0]", True),
    ],
)
def test_domains_and_definitions_decide_what_is_equivalent(declarations, left, right, equivalent):
    difference = diff_complexes(declarations, left, right)
    assert (difference.equivalent, difference.independent) == (equivalent, ())


def test_formulas_that_count_selectors_are_exact():
    names = [f"a{number}" for number in range(16)]
    sums = [f"attribute {value} = " + " + ".join(f"[{name} = {value}]" for name in names) for value in ("y", "n")]
    declarations = "\n".join([f"attribute {', '.join(names)}: {{y, n}}", *sums])
    assert diff_complexes(declarations, "[y > 8]", "[n < 8]").equivalent
    assert diff_complexes(declarations, "[y > 8]", "[n < 7]").disagree == math.comb(16, 9)


def test_counts_range_over_attributes_that_no_rule_tests():
    difference = diff_complexes(
        "attribute a: {x, y, z}\nattribute n: integer 1..1000000\nattribute b: boolean", "[a = x]", ""
    )
    assert (difference.cases, difference.disagree) == (6_000_000, 2_000_000)
    assert dict(difference.regions[0].witness) == {"a": "x", "n": 1, "b": "false"}


def test_difference_on_unseen_value_is_reported_separately():
    difference = diff_complexes("attribute city: {ely, other, ...}", "[city = ely]", "[city != other]")
    assert (difference.equivalent, difference.identical, difference.regions) == (True, False, ())
    assert difference.apart[0].witness["city"] not in ("ely", "other", None)


def test_a_fraction_is_an_unseen_value_of_an_open_integer():
    for left in "[n > 5]", "[twice > 10]":
        difference = diff_complexes("attribute n: integer ...\nattribute twice = n * 2", left, "[n >= 6]")
        assert (difference.equivalent, difference.identical) == (True, False)
        assert 5 < difference.apart[0].witness["n"] < 6


def test_copies_of_an_open_attribute_are_matched_by_name(tmp_path):
    for name, values in ("old", "ely"), ("new", "york, ely"):
        rules = f"rules {name} for class {{\n[city = ely] -> yes\nelse -> no\n}}"
        (tmp_path / f"{name}.kbl").write_text(f"{TARGET_DECLARATION}attribute city: {{{values}, ...}}\n{rules}\n")
    old = kbl.load(tmp_path / "old.kbl").result("old")
    difference = kbl.load(tmp_path / "new.kbl").diff(old, "new")
    assert (difference.identical, difference.cases) == (True, 2)


BMI_DECLARATIONS = (
    "attribute weight: number 1..300\nattribute height: number 1..2.5\nattribute bmi = weight / height ** 2"
)


def test_a_witness_for_an_independent_attribute_is_computed():
    difference = diff_complexes(BMI_DECLARATIONS, "[bmi > 30]", "[bmi > 31]")
    case = difference.regions[0].witness
    assert (difference.equivalent, difference.independent) == (False, ("bmi",))
    assert 30 < case["weight"] / case["height"] ** 2 == case["bmi"] <= 31
    assert "independent" in str(difference)


def test_infeasible_witness_is_omitted_and_verdict_is_null(cli):
    Path("body.kbl").write_text(make_source(BMI_DECLARATIONS, "[bmi < 20][weight > 100][height < 1.5]", ""))
    invocation = cli("diff", "body.kbl", "--json")
    difference = json.loads(invocation.stdout)
    assert (invocation.exit_code, difference["equivalent"], difference["regions"][0]["witness"]) == (3, None, None)


def test_verdict_is_null_when_budget_is_exhausted(cli):
    Path("few.kbl").write_text(make_pigeonhole_source(4))
    Path("many.kbl").write_text(make_pigeonhole_source(10))
    assert cli("diff", "few.kbl").exit_code == 0
    invocation = cli("diff", "many.kbl", "--budget", "0.2", "--json")
    difference = json.loads(invocation.stdout)
    assert (invocation.exit_code, difference["equivalent"], difference["disagree"], difference["complete"]) == (
        3,
        None,
        None,
        False,
    )


@pytest.mark.parametrize("budget", [1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2])
def test_small_budget_never_gives_wrong_result(budget):
    workbench = kbl.load("lenses")
    left, right = workbench.learn("aq"), workbench.learn("id3")
    full_diff, limited_diff = workbench.diff(left, right), diff(workbench.knowledge, left, right, budget=budget)
    for name in "equivalent", "identical", "cases", "disagree":
        assert getattr(limited_diff, name) in (None, getattr(full_diff, name))
    for name in "regions", "apart":
        limited_pairs, all_pairs = (
            {(region.left_rule, region.right_rule) for region in getattr(difference, name)}
            for difference in (limited_diff, full_diff)
        )
        assert limited_pairs == all_pairs if limited_diff.complete else limited_pairs <= all_pairs


def test_small_edit_to_long_rule_list_completes_within_small_budget():
    rng = random.Random(0)
    rules = [f"[a = {rng.randrange(40)}][b > {rng.randrange(999)}] -> {rng.choice(['yes', 'no'])}" for _ in range(2000)]
    rules[100:200] = rules[:100]
    old, new = ("\n".join([*rules, f"[a = 40] -> {label}"]) for label in ("yes", "no"))
    workbench = kbl.loads(
        f"{TARGET_DECLARATION}attribute a, b: integer\n"
        f"rules old for class {{\n{old}\n}}\nrules new for class {{\n{new}\n}}"
    )
    difference = workbench.diff("old", "new", budget=0.5)
    assert difference.complete and [(region.left_rule, region.right_rule) for region in difference.regions] == [
        (2001, 2001)
    ]


def test_rules_too_large_for_a_space_are_compared_on_the_examples(monkeypatch):
    monkeypatch.setattr(universe, "_MAX_TOTAL_BITS", 10)
    workbench = kbl.load("lenses")
    assert workbench.diff("rote", "id3").equivalent is None
    assert workbench.diff("rote", "c45:max_depth=1").equivalent is False


def test_obeys_counts_unknown_values(cli):
    policy = "rules policy for class {\n[age < 18 or unknown] -> no\n}\n"
    Path("ages.kbl").write_text(make_source("attribute age: integer", "[age > 20]", "[age > 20 or unknown]") + policy)
    assert cli("diff", "ages.kbl", "--with", "left", "--obeys", "policy").exit_code == 0
    invocation = cli("diff", "ages.kbl", "--with", "right", "--obeys", "policy", "--json")
    assert (invocation.exit_code, json.loads(invocation.stdout)["regions"][0]["witness"]) == (1, {"age": None})


FRIENDS_SOURCE = """
key name
examples {
name, rich, class
ann, true, yes
bob, false, yes
}
knows(bob, ann).
clauses plain { class(E, yes) :- rich(E). }
clauses linked { class(E, yes) :- knows(E, F), rich(F). }
clauses known { class(E, yes) :- knows(_, E). }
"""


def test_clauses_are_compared_exactly_if_they_unfold_and_else_on_the_examples():
    workbench = kbl.loads(make_source(FRIENDS_SOURCE, "[rich = true]", ""))
    assert workbench.diff("left", "plain").identical
    assert workbench.diff("left", "known").equivalent is None
    difference = workbench.diff("left", "linked")
    assert (difference.equivalent, {region.witness.example_name for region in difference.regions}) == (
        False,
        {"ann", "bob"},
    )


def test_example_with_unknown_value_violates_policy():
    declarations = "attribute known: boolean\nknown(E) :- knows(_, E).\n" + FRIENDS_SOURCE.replace(
        "ann, true", "ann, ?"
    )
    difference = kbl.loads(make_source(declarations, "[known = true]", "")).diff("left", "right", obeys=True)
    assert (difference.obeys, difference.regions[0].witness.example_name) == (False, "ann")


def test_clauses_for_a_relation_are_compared_on_its_examples():
    workbench = kbl.loads("""
        parent(a, b). parent(b, c).
        above(X, Y) :- parent(X, Y).
        above(X, Z) :- parent(X, Y), above(Y, Z).
        positive above(a, b). positive above(a, c). negative above(c, a).
        clauses near { above(X, Y) :- parent(X, Y). }
        clauses far { above(X, Y) :- parent(X, Y). above(X, Z) :- two(X, Z). two(X, Z) :- parent(X, Y), parent(Y, Z). }
    """)
    (region,) = workbench.diff("near", "far").regions
    assert (region.witness.example_name, region.right_rule, region.get_correct_weight(region.right)) == (
        "above(a, c)",
        2,
        1,
    )


def test_rule_sets_with_different_targets_are_rejected():
    workbench = kbl.load("lenses")
    rules = workbench.learn("aq")
    with pytest.raises(kbl.KblError, match="predicts age"):
        workbench.diff(rules, replace(rules, name="other", target=workbench.knowledge.attributes["age"]))


@pytest.mark.parametrize("table", ["iris", "heart-c", "tic-tac-toe"])
def test_regions_contain_every_example_with_different_predictions(data, table):
    workbench = kbl.load(data / "tables" / f"{table}.parquet")
    difference = workbench.diff("aq", "c45")
    disagreement_count = (workbench.predict("aq").classes != workbench.predict("c45").classes).sum()
    assert difference.complete and all(region.witness.is_real for region in difference.regions)
    assert sum(region.examples for region in difference.regions + difference.apart) == disagreement_count


def test_weights_are_not_reported_as_numbers_of_examples():
    workbench = kbl.loads(
        "weights w\nexamples {\nx, w, y\n1, 2.5, a\n2, 3, b\n}\n"
        "rules one for y {\nelse -> a (a: 2.5, b: 3)\n}\nrules two for y {\n[x = 2] -> b\nelse -> a\n}\n"
    )
    difference = workbench.diff("one", "two")
    assert (difference.examples, difference.weight, difference.regions[0].examples) == (2, 5.5, 1)
    assert "1 of 2 examples, which is 3 of a total weight of 5.5" in difference.format_text()
    assert "training weight of 5.5" in repr(workbench.explain("one", 1))
