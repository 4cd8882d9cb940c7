"""The data quality warnings of `check`."""

import pytest

import kbl
from kbl.analysis.data_quality import find_data_problems


def get_warning_messages(header, rows):
    lines = "\n".join(",".join(map(str, row)) for row in rows)
    return [
        problem.message for problem in find_data_problems(kbl.loads(f"examples {{\n{header}\n{lines}\n}}").knowledge)
    ]


@pytest.mark.parametrize("lesson", ["tennis", "lenses", "people", "pneumonia"])
def test_clean_table_has_no_warnings(lesson):
    assert find_data_problems(kbl.load(lesson).knowledge) == []


def test_contradiction_warning_has_counts_and_example_names():
    (message,) = get_warning_messages("a,b,class", ["xup", "yvp", "xuq", "xup", "yuq"])
    assert "3 examples in 1 group" in message
    assert "e1 (p) against e3 (q)" in message


def test_constant_column_is_reported_but_partly_unknown_one_is_not():
    messages = get_warning_messages("a,same,half,class", [("x", 1.5, 2, "p"), ("y", 1.5, "?", "q")])
    assert messages == ["'same' is constant: it is '1.5' in every example"]


def test_target_leakage_is_reported_but_unique_values_are_not():
    rows = [
        (index * 37 % 100 + 0.5, "uv"[index % 2], 10 * (index % 2) + index / 100, "pq"[index % 2])
        for index in range(5, 35)
    ]
    assert [message.split("'")[1] for message in get_warning_messages("noise,code,score,class", rows)] == [
        "code",
        "score",
    ]


def test_counterexample_outside_the_sample_prevents_leakage_warning():
    rows = [(index % 7 + 0.5, "uv"[index % 2], "pq"[index % 2]) for index in range(9001)] + [(99, "u", "q")]
    assert get_warning_messages("n,code,class", rows) == []


def test_continuous_target_is_a_warning():
    (message,) = get_warning_messages("a,price", [("xy"[index % 2], index * 1.37) for index in range(30)])
    assert "continuous" in message
