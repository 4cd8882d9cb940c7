"""The steps of variable elimination and of a rollback, against published figures."""

import pytest

import kbl

# Russell and Norvig, "Artificial Intelligence: A Modern Approach", whose unnormalised answer is 0.00059224, 0.0014919.
ALARM = """attribute burglary, earthquake, alarm, john, mary: boolean
network alarm {
  variable burglary: true, false
    0.001, 0.999
  variable earthquake: true, false
    0.002, 0.998
  variable alarm given burglary, earthquake: true, false
    true, true -> 0.95, 0.05
    true, false -> 0.94, 0.06
    false, true -> 0.29, 0.71
    false, false -> 0.001, 0.999
  variable john given alarm: true, false
    true -> 0.9, 0.1
    false -> 0.05, 0.95
  variable mary given alarm: true, false
    true -> 0.7, 0.3
    false -> 0.01, 0.99
}"""


def get_column(step, title):
    index = [column.title for column in step.table.columns].index(title)
    return [row.cells[index] for row in step.table.rows]


def test_elimination_reaches_the_textbook_products():
    trace = kbl.loads(ALARM).infer("burglary", "john=true,mary=true").trace
    assert {step.data["variable"] for step in trace.find_steps("elimination")} == {"alarm", "earthquake"}
    assert "f4(alarm) = P(john = true | alarm)" in str(trace)
    assert get_column(trace.steps[-1], "product") == pytest.approx([0.00059224, 0.0014919], rel=1e-4)
    assert get_column(trace.steps[-1], "posterior") == pytest.approx([0.284, 0.716], abs=1e-3)


def test_elimination_names_the_irrelevant_tables():
    trace = kbl.loads(ALARM).infer("john", "burglary=true").trace
    assert trace[0] == "tables that cannot change the answer: burglary, mary"


def test_a_product_below_the_range_of_floats_is_scaled():
    names = [f"v{index}" for index in range(400)]
    rows = "".join(f"variable {name} given cause: true, false\ntrue -> 0.1, 0.9\nfalse -> 0.1, 0.9\n" for name in names)
    declaration = f"attribute cause, {', '.join(names)}: boolean"
    workbench = kbl.loads(f"{declaration}\nnetwork wide {{\nvariable cause: true, false\n0.2, 0.8\n{rows}}}")
    trace = workbench.infer("cause", dict.fromkeys(names, "true")).trace
    assert get_column(trace.steps[-1], "product / 1e-401") == pytest.approx([2, 8])
    assert "(351 more factors not shown)" in str(trace)


def test_rollback_shows_bayes_rule_and_ends_at_the_root():
    trace = kbl.load("oil_well").decide().trace
    bayes = trace.find_steps("bayes")[0]
    assert get_column(bayes, "likelihood") == pytest.approx([0.6, 0.3, 0.1])
    assert get_column(bayes, "joint") == pytest.approx([0.3, 0.09, 0.02])
    assert trace.steps[-1].text == "choice survey: take test, worth 22.5"
    assert get_column(trace.steps[-1], "total") == pytest.approx([22.5, 20])
