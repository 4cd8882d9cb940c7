"""A proof rests on no constraint that the examples refute, and names those that it rests on."""

import pandas as pd
import pytest

import kbl

SOURCE = """
attribute age: integer 0..120
attribute income, debt: integer 0..9
attribute verdict: {ok, refuse}
never [age < 18]
never [age > 110]
never [debt > 8]
rules policy for verdict {
  [age < 18] -> refuse
}
rules strict for verdict {
  [age < 18] -> refuse
  else -> ok
}
rules lax for verdict {
  else -> ok
}
"""


def load_with_age(age):
    workbench = kbl.loads(SOURCE)
    workbench.load(pd.DataFrame({"age": [40, age], "income": [1, 2], "debt": [0, 0], "verdict": ["ok", "ok"]}))
    return workbench


@pytest.mark.parametrize(("right", "obeys"), [("policy", True), ("strict", False)])
def test_diff_names_only_the_constraints_that_its_proof_needs(right, obeys):
    difference = load_with_age(30).diff("lax", right, obeys=obeys)
    assert difference.equivalent is True
    assert difference.to_dict()["constraints"] == ["never [age < 18]"]
    assert "This rests on never [age < 18]." in difference.format_text()


@pytest.mark.parametrize(("right", "obeys"), [("policy", True), ("strict", False)])
def test_diff_does_not_assume_a_refuted_constraint(right, obeys):
    difference = load_with_age(15).diff("lax", right, obeys=obeys)
    assert difference.equivalent is False
    assert difference.regions[0].witness["age"] == 15
    assert difference.to_dict()["constraints"] == []
    assert difference.to_dict()["refuted_constraints"] == ["never [age < 18]"]


def test_audit_calls_a_rule_dead_only_under_an_unrefuted_constraint():
    assumed = load_with_age(30).audit("strict")
    assert [finding.kind for finding in assumed.findings] == ["dead"]
    assert assumed.to_dict()["constraints"] == ["never [age < 18]", "never [age > 110]"]
    assert "This rests on never [age < 18]." in assumed.cleaned.notes
    refuted = load_with_age(15).audit("strict")
    assert not refuted.findings
    assert refuted.cleaned.rule_count == 1


def test_explain_may_propose_a_change_that_a_refuted_constraint_forbids():
    assumed = load_with_age(30).explain("strict", 1)
    assert assumed.change is None
    assert "This rests on never [age < 18]." in repr(assumed)
    assert load_with_age(15).explain("strict", 1).change.label == "refuse"
    cases = pd.DataFrame({"age": [40, 15]})
    assert load_with_age(30).explain("strict", 1, on=cases).to_dict()["refuted_constraints"] == ["never [age < 18]"]


def test_a_saved_model_omits_a_refuted_constraint():
    text = load_with_age(15).text("lax")
    assert "never [age < 18]" not in text
    assert "never [age > 110]" in text


def test_a_saved_constraint_keeps_its_definitions():
    workbench = kbl.loads(f"{SOURCE}attribute poor: boolean\npoor(E) :- income(E, 0).\nnever [poor = true][age > 90]\n")
    assert "poor(E) :- income(E, 0)." in workbench.text("lax")


def test_a_row_of_any_partition_refutes_a_constraint(tmp_path):
    for index, age in enumerate([40, 15]):
        pd.DataFrame({"age": [age], "verdict": ["ok"]}).to_parquet(tmp_path / f"part-{index}.parquet")
    workbench = kbl.load(tmp_path / "part-*.parquet", stream=True)
    workbench.tell("never [age < 18]\nrules lax for verdict {\nelse -> ok\n}")
    assert "never" not in workbench.text("lax")
