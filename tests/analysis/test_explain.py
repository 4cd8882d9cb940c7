"""Explanations of cases that are small enough to check by hand."""

import json
from pathlib import Path

import openpyxl
import pytest

import kbl

INSURANCE_SOURCE = """
attribute age: integer 0..120
attribute weight, height: number
attribute city: {ely, ...}
attribute smoker, risky, connected: boolean
attribute bmi = weight / height ** 2
attribute premium: {low, high, refused}
target premium
key name
examples {
name, age, weight, height, city, smoker, premium
ann, 34, 61.5, 1.68, ely, false, low
bob, 71, 90, 1.75, york, true, high
cy, 80, 70, 1.7, york, false, high
}
knows(ann, bob).
risky(E) :- age(E, A), A > 65, not city(E, ely).
risky(E) :- smoker(E).
connected(E) :- knows(E, F), smoker(F).
rules plain for premium {
  [risky = true] -> high (low: 1, high: 3)
  [bmi > 30] -> high
  else -> low
}
rules social for premium {
  [connected = true][age > 30] -> high
  [connected = true][height > 0] -> refused
  else -> low
}
clauses linked { premium(E, high) :- knows(_, E). }
"""


@pytest.fixture(scope="module")
def workbench():
    return kbl.loads(INSURANCE_SOURCE)


def get_edits(explanation):
    return {edit["attribute"]: edit["to"] for edit in explanation.change.to_dict()["edits"]}


def test_explanation_has_rule_counts_examples_and_proofs(workbench):
    explanation = workbench.explain("plain", "bob")
    assert (explanation.label, explanation.rule, explanation.confidence, explanation.similar_examples) == (
        "high",
        1,
        0.75,
        ("cy",),
    )
    assert [str(derivation.proof.goal) for derivation in explanation.derivations] == ["risky(bob)"]


def test_derived_attribute_is_changed_through_its_dependencies(workbench):
    explanation = workbench.explain("plain", "bob")
    assert get_edits(explanation) in ({"age": 65, "smoker": "false"}, {"city": "ely", "smoker": "false"})
    assert explanation.change.is_minimal


def test_a_change_through_a_formula_is_checked_by_computing_it():
    workbench = kbl.loads(INSURANCE_SOURCE.replace("  [risky = true] -> high (low: 1, high: 3)\n", ""))
    changed = {"weight": 61.5, "height": 1.68} | (change := get_edits(workbench.explain("plain", "ann")))
    assert len(change) == 1 and 30 < changed["weight"] / changed["height"] ** 2 < 35


def test_near_misses_name_the_failed_selectors(workbench):
    assert "rule 2 (high) needs [bmi > 30], but bmi = 21.7899..." in str(workbench.explain("plain", "ann"))


def test_facts_about_the_example_still_hold_after_a_change(workbench):
    explanation = workbench.explain("social", "ann", as_class="refused")
    assert (get_edits(explanation), explanation.change.is_real) == ({"age": 30}, True)


def test_change_unreachable_from_recorded_values_is_marked_hypothetical(workbench):
    explanation = workbench.explain("social", "cy", as_class="high")
    assert (get_edits(explanation), explanation.change.is_real, explanation.change.is_minimal) == (
        {"connected": "true"},
        False,
        False,
    )


def test_attributes_may_all_come_from_facts():
    rules = "rules r for c {\n[known = true] -> p\nelse -> q\n}"
    workbench = kbl.loads(
        f"attribute known: boolean\nknown(E) :- knows(_, E).\nknows(e2, e1).\nexamples {{\nc\np\nq\n}}\n{rules}"
    )
    assert get_edits(workbench.explain("r", "e1")) == {"known": "false"}


def test_a_class_that_no_rule_gives_cannot_be_reached(workbench):
    assert workbench.explain("plain", "ann", as_class="refused").notes == ("No change gives refused.",)
    with pytest.raises(kbl.KblError, match="did you mean 'high'"):
        workbench.explain("plain", "ann", as_class="hihg")


def test_a_relational_clause_is_explained_by_its_proof(workbench):
    explanation = workbench.explain("linked", "bob")
    assert (explanation.rule, str(explanation.proof), explanation.change) == (1, "knows(ann, bob)", None)


def test_a_new_row_may_hold_unseen_values_and_fractions(cli):
    rules = "rules r for c {\n[city != ely][n > 5] -> p\nelse -> q\n}"
    Path("r.kbl").write_text(
        f"attribute city: {{ely, ...}}\nattribute n: integer ...\nattribute c: {{p, q}}\n{rules}\n"
    )
    Path("new.csv").write_text("city,n\nely,1\nbath,5.5\n")
    explanation = json.loads(cli("explain", "r.kbl", "--on", "new.csv", "--row", "2", "--json").stdout)
    assert (explanation["class"], explanation["values"], len(explanation["change"]["edits"])) == (
        "p",
        {"city": "bath", "n": 5.5},
        1,
    )
    assert cli("explain", "r.kbl", "--on", "new.csv", "--row", "3").exit_code == 2
    assert cli("explain", "r.kbl").exit_code == 2


@pytest.mark.parametrize("option", ["--on-sheet", "--sheet"])
def test_explain_and_compare_take_cases_from_one_sheet_of_a_workbook(cli, option):
    workbook = openpyxl.Workbook()
    for outlook in ("sunny", "overcast"):
        sheet = workbook.create_sheet(outlook)
        sheet.append(["outlook", "humidity", "wind", "play"])
        sheet.append([outlook, "high", "weak", "yes"])
    workbook.save("days.xlsx")
    arguments = ["explain", "tennis", "--with", "id3", "--on", "days.xlsx", "--row", 1, "--json", option]
    assert [json.loads(cli(*arguments, name).stdout)["class"] for name in ("sunny", "overcast")] == ["no", "yes"]
    arguments = ["compare", "tennis", "--with", "id3", "--on", "days.xlsx", "--json", option]
    assert [json.loads(cli(*arguments, name).stdout)["results"][0]["accuracy"] for name in ("sunny", "overcast")] == [
        0,
        1,
    ]


@pytest.mark.parametrize(("actual_class", "requested_class", "label"), [(1, 0, "0"), (True, False, "false")])
def test_as_class_accepts_the_type_of_the_target_column(actual_class, requested_class, label):
    workbench = kbl.load({"a": [1, 1, 5, 5], "c": [actual_class, actual_class, requested_class, requested_class]})
    assert workbench.explain("id3", 1, as_class=requested_class).change.label == label
