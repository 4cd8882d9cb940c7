"""The rote learner, checked against a dictionary of label counts."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.support.errors import NotApplicable

HEADER = "attribute a: {x, y, z}\nattribute n: number\nattribute c: {p, q}\ntarget c\n"
CASE_STRATEGY = st.tuples(st.sampled_from(["x", "y", "z", "?"]), st.sampled_from(["0", "0.1", "-2.5", "?"]))


def load_rows(rows):
    return kbl.loads(HEADER + "examples {\na, n, c\n" + "\n".join(map(", ".join, rows)) + "\n}")


@given(st.lists(st.tuples(CASE_STRATEGY, st.sampled_from("pq")), min_size=1), st.lists(CASE_STRATEGY, min_size=1))
def test_predicts_exactly_the_training_cases(examples, test_cases):
    label_counts = {}
    for case, label in examples:
        label_counts.setdefault(case, Counter())[label] += 1
    rules = load_rows([(*case, label) for case, label in examples]).learn("rote")
    predicted = load_rows([(*case, "p") for case in test_cases]).knowledge.predict(rules).classes
    expected = [max("pq", key=label_counts[case].__getitem__) if case in label_counts else None for case in test_cases]
    assert list(predicted) == expected
    assert [dict(rule.counts) for rule in rules.rules] == list(label_counts.values())


def test_numeric_labels_round_trip_through_saved_rules():
    workbench = kbl.load("repairs")
    rules = workbench.learn("rote")
    assert str(rules.rules[1]) == "[make = audi][part = headlight] -> 525.5 (525.5: 1)"
    assert kbl.loads(workbench.text([rules])).result("rote").rules == rules.rules


def test_cases_stay_distinct_with_many_columns():
    # With 70 binary columns, a row's combined key does not fit in 64 bits.
    names = [f"a{index}" for index in range(70)]
    rows = [["x"] * 70 + ["p"], ["y"] + ["x"] * 69 + ["q"], ["y"] * 70 + ["r"]]
    workbench = kbl.loads("examples {\n" + "\n".join(map(",".join, [[*names, "c"], *rows])) + "\n}")
    assert [rule.label for rule in workbench.learn("rote").rules] == ["p", "q", "r"]


def test_table_without_input_attributes_is_rejected():
    with pytest.raises(NotApplicable, match="tells the cases apart"):
        kbl.loads("examples {\nc\np\nq\n}").learn("rote")
