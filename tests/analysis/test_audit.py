"""The findings of audit, and the equivalence and counts of a cleaned rule set."""

import json
import random
from pathlib import Path

import pytest

import kbl
from kbl.analysis.diff import diff

DEFECTIVE_RULES = """
attribute age: integer 0..120
attribute member: boolean
attribute fee: {free, full}
target fee
rules desk for fee {
  [age < 6][member = true] -> free
  [age > 130] -> free
  [age < 18] -> free
  [age < 12] -> full
  [age >= 65][age > 30] -> free
  [member = false] -> full
}
"""


def test_each_kind_of_finding_is_reported(cli):
    Path("desk.kbl").write_text(DEFECTIVE_RULES)
    findings = json.loads(cli("audit", "desk.kbl", "--json").stdout)["findings"]
    assert [(finding["rule"], finding["kind"]) for finding in findings] == [
        (1, "redundant"),
        (2, "dead"),
        (4, "shadowed"),
        (4, "conflict"),
        (5, "needless"),
        (6, "conflict"),
        (None, "gap"),
    ]
    assert findings[-1]["if"] == [{"attribute": "age", ">=": 18, "<": 65}, {"attribute": "member", "in": ["true"]}]


def test_uncovered_intervals_on_both_sides_of_a_rule_are_separate_gaps():
    workbench = kbl.loads("attribute n: number\nattribute c: {p, q}\nrules r for c {\n[1 < n < 2] -> p\n}")
    assert [gap.message for gap in workbench.audit("r").findings] == [
        "no answer for [n <= 1]",
        "no answer for [n >= 2]",
    ]


def test_gap_is_described_by_the_tested_attributes():
    declarations = "attribute a, b, d: boolean\nattribute votes = [a = true] + [b = true] + 2 * [d = true]"
    workbench = kbl.loads(f"{declarations}\nattribute c: {{p, q}}\nrules r for c {{\n[votes > 3] -> p\n}}")
    assert [gap.message for gap in workbench.audit("r").findings] == ["no answer for [0 <= votes <= 3]"]


def test_saved_rule_set_is_smaller_and_identical(cli):
    Path("desk.kbl").write_text(DEFECTIVE_RULES)
    assert cli("audit", "desk.kbl", "--save", "clean.kbl").exit_code == 0
    assert kbl.load("clean.kbl").result("desk").size == 3
    assert json.loads(cli("diff", "desk.kbl", "clean.kbl", "--json").stdout)["identical"]


@pytest.mark.parametrize("budget", ["0.00005", "0.0002", "0.0005"])
def test_rule_set_saved_with_an_exhausted_budget_is_identical(cli, budget):
    Path("desk.kbl").write_text(DEFECTIVE_RULES)
    assert cli("audit", "desk.kbl", "--budget", budget).exit_code == 3
    assert cli("audit", "desk.kbl", "--budget", budget, "--save", "clean.kbl").exit_code == 3
    assert json.loads(cli("diff", "desk.kbl", "clean.kbl", "--json").stdout)["identical"]


def test_save_is_refused_if_equivalence_is_not_proved(cli, monkeypatch):
    monkeypatch.setattr("kbl.analysis.rule_cleaning.diff", lambda *arguments, budget: diff(*arguments, budget=1e-6))
    Path("desk.kbl").write_text(DEFECTIVE_RULES)
    result = cli("audit", "desk.kbl", "--save", "clean.kbl")
    assert result.exit_code == 2
    assert "could not be proved equivalent" in result.stderr
    assert "raise --budget" in result.stderr
    assert not Path("clean.kbl").exists()


def test_cleaning_recounts_rules_or_clears_stale_counts():
    workbench = kbl.load("lenses")
    tree_rules = workbench.learn("id3", simplify=False)
    cleaned = workbench.audit(tree_rules).cleaned
    assert cleaned.size < tree_rules.size
    assert cleaned == cleaned.recount(workbench.knowledge.table)
    cleaned_without_examples = kbl.loads(workbench.text([tree_rules])).audit("id3").cleaned
    for rule, recounted in zip(cleaned_without_examples.rules, cleaned.rules, strict=True):
        assert rule.counts in ({}, recounted.counts)


def test_saved_rules_keep_their_names_and_notes(tmp_path):
    workbench = kbl.loads(
        "attribute x: integer\nattribute c: {p, q}\ntarget c\nrules r for c {\n"
        'high: [x > 5][x > 1] -> p note "p. 41"\nunreached: [x > 9] -> q\nrest: else -> q note "p. 42"\n}\n'
        "examples {\nx, c\n7, p\n0, q\n}"
    )
    workbench.audit("r", save=tmp_path / "clean.kbl")
    cleaned = kbl.load(tmp_path / "clean.kbl").result("r")
    assert cleaned.size == 1
    assert [(rule.name, rule.note) for rule in cleaned.rules_with_default] == [("high", "p. 41"), ("rest", "p. 42")]


def test_densely_overlapping_rules_are_audited_within_a_small_budget():
    rng = random.Random(0)
    tests = [(rng.randrange(3), rng.randrange(10), rng.randrange(1000)) for _ in range(600)]
    rules = "\n".join(
        f"[c{column} = {value}][x{column} > {bound}] -> {rng.choice('ab')}" for column, value, bound in tests
    )
    declarations = "attribute c0, c1, c2: integer\nattribute x0, x1, x2: number\nattribute y: {a, b}\ntarget y"
    audit = kbl.loads(f"{declarations}\nrules dense for y {{\n{rules}\nelse -> a\n}}").audit(budget=1)

    # A case can avoid the other columns' rules, so only a rule with the same value and a lower bound can shadow one.
    expected = [
        index + 1
        for index, (column, value, bound) in enumerate(tests)
        if any(other[:2] == (column, value) and other[2] <= bound for other in tests[:index])
    ]
    assert audit.complete
    assert [finding.rule for finding in audit.findings if finding.kind == "shadowed"] == expected


def test_selector_is_removed_once_an_earlier_rule_is_generalised(tmp_path):
    path = tmp_path / "chain.kbl"
    path.write_text("""
attribute a, b, c, d: {x, y}
attribute label: {p, q, r}
target label
rules chain for label {
  [a is unknown] -> r
  [a = x][b = x] -> p
  [b = x][d = x] -> q
  [a = y][c = x] -> q
  [a = x] -> p
  else -> r
}
""")
    audit = kbl.load(path).audit("chain")
    assert [finding.rule for finding in audit.findings if finding.kind == "needless"] == [2]
    conditions = ["".join(map(str, rule.selectors)) for rule in audit.cleaned.rules]
    assert conditions == ["[a is unknown]", "[a = x]", "[b = x][d = x]", "[c = x]"]
