"""The policies for examples that differ only in class."""

import pytest
from learners.covering.helpers import load_table


@pytest.mark.parametrize(
    ("policy", "expected_classes"), [("keep", "a"), ("majority", "a"), ("positive", "ab"), ("negative", "")]
)
def test_contradictions_are_resolved_and_reported(policy, expected_classes):
    workbench = load_table(["{p, q, r}"], ["p, a", "p, a", "p, b", "q, a", "r, b"])
    rules = workbench.learn("aq", exact=True, contradictions=policy)
    table = workbench.knowledge.table
    assert "".join(rule.label for rule in rules.rules if table.covered(rule.selectors)[0]) == expected_classes
    assert "3 examples" in " ".join(rules.notes)
