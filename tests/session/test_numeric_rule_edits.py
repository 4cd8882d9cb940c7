"""Recounting and editing rules that conclude formulas. The expected errors are worked out by hand."""

from pathlib import Path

import pytest

import kbl

EXAMPLES = "examples {\n  x, y\n  1, 2.5\n  2, 4.5\n  3, 9\n  4, 10\n}\n"
RULES = """\
rules m for y {
  # Small first.
  small: [x <= 2] -> 2 * (x + 0) note "kept"
  [x = 3] -> 7  # constant
  else -> x + [x > 1] (examples: 9, rmse: 9)
}
"""
RECOUNTED = """\
rules m for y {
  # Small first.
  small: [x <= 2] -> 2 * (x + 0) (examples: 2, rmse: 0.5) note "kept"
  [x = 3] -> 7 (examples: 1, rmse: 2)  # constant
  else -> x + [x > 1] (examples: 1, rmse: 5)
}
"""


def list_statistics(rule_set):
    return [(rule.example_count, rule.rmse) for rule in rule_set.rules_with_default]


def test_recount_in_place_changes_only_the_statistics(cli):
    Path("m.kbl").write_text(EXAMPLES + RULES)
    assert cli("repl", "m.kbl", input="recount --in-place\nrecount --in-place\n").exit_code == 0
    assert Path("m.kbl").read_text() == EXAMPLES + RECOUNTED


def test_each_edit_counts_again_and_is_saved_in_place(cli):
    Path("m.kbl").write_text(EXAMPLES + RECOUNTED)
    workbench = kbl.load("m.kbl")
    assert list_statistics(workbench.edit_rule("small", "[x <= 2] -> 2 * x + 0.5")) == [(2, 0), (1, 2), (1, 5)]
    assert list_statistics(workbench.add_rule("[x > 2] -> 10")) == [(2, 0), (1, 2), (1, 0), (None, None)]
    assert list_statistics(workbench.move_rule(3, 2))[1:3] == [(2, 0.7071), (None, None)]
    edited = workbench.retract_rule(3)
    workbench.save_in_place()
    assert kbl.load("m.kbl").result("m") == edited and edited.rules[0].note == "kept"
    assert "# Small first.\n  small:" in Path("m.kbl").read_text()


def test_an_edit_of_a_learned_law_is_recorded_and_survives_saving(cli):
    workbench = kbl.load("planets")
    workbench.learn("law:method=bacon", name="m")
    workbench.edit_rule("else", "else -> distance")
    assert "model: edited" in workbench.text("m")
    assert kbl.loads(workbench.text("m")).result("m") == workbench.result("m")
    assert workbench.get_rule("else").rmse == pytest.approx(53.38, abs=0.01)


def test_a_formula_cannot_enter_rules_that_conclude_classes():
    workbench = kbl.loads("attribute x, y: integer\nrules m for y {\n  [x = 1] -> 2\n}\n")
    with pytest.raises(kbl.KblError, match="whether m concludes classes or formulas"):
        workbench.add_rule("else -> 2 * x")
