"""Constants in goals: spellings of numbers, unquoted names, groups, unknowns, times and chains of arithmetic."""

import subprocess

import numpy as np
import pytest

import kbl
from kbl.knowledge.derivation import (
    EXAMPLE_VARIABLE,
    VALUE_VARIABLE,
    make_attribute_goal,
    solve_by_engine,
    solve_on_columns,
    unfold_attribute_cases,
)
from kbl.knowledge.solutions import build_column
from kbl.language.parser import parse_goal
from kbl.model.terms import parse_constant
from kbl.support.errors import KblError

VERSIONS = """
attribute ver: {"1.1", "1.10", "1e3", "1000", "2.0"}
attribute hit: boolean
examples {
  ver
  1.1
  1.10
  1e3
  1000
  2.0
}
"""
PATIENTS = """
attribute disease: {fungal: {rust, mould}, viral}
attribute stage: {young, pre-presbyopic}
attribute town: {new-york, ...}
key name
target disease
examples {
  name, stage, town, size, disease
  ann-marie, young, new-york, 1, rust
  bob, pre-presbyopic, rome, 2, mould
  cy, pre-presbyopic, rome, 3, viral
}
rules model for disease {
  [stage = young] -> mould
  else -> viral
}
"""
CUSTOMERS = """
customer(ann, 9, rome). customer(bob, "?", "?"). customer(cy, 3, "?"). customer(di, 12, rome).
city(P, C) :- customer(P, _, C).
"""
SHIFTS = """
attribute start, stop: time
attribute seen: timestamp
attribute rest: duration
target y
examples {
  start, stop, seen, rest, y
  08:05, 17:00, 2024-03-04T09:15, 45m, a
  10:00, 10:30, 2024-03-05T23:10, 2h, a
  ?, 09:00, ?, 10d, a
}
"""


@pytest.fixture
def load_text(tmp_path):
    def load(text):
        (tmp_path / "source.kbl").write_text(text)
        return kbl.load(tmp_path / "source.kbl")

    return load


def find_values(workbench, goal, variable="E"):
    return [answer[variable] for answer in workbench.query(goal)]


def derive_cells(workbench, name):
    """Return the cells of a derived attribute, on which the engine and the operations on columns must agree."""
    kb = workbench.knowledge
    attribute = kb.attributes[name]
    goals = [make_attribute_goal(kb, attribute, EXAMPLE_VARIABLE, VALUE_VARIABLE)]
    value = VALUE_VARIABLE if len(goals[0].args) == 2 else "true"
    by_columns, by_engine = (
        build_column(kb.table, attribute, solve(kb, goals, EXAMPLE_VARIABLE, value)).format_cells().tolist()
        for solve in (solve_on_columns, solve_by_engine)
    )
    assert by_columns == by_engine
    return by_engine


def test_different_texts_give_different_constants():
    texts = ["1", "1.0", "1.00", "1e0", "01", "0", "-0", "0.0", "1.5", "15e-1", "1e+16", "10000000000000000"]
    assert len({parse_constant(text) for text in texts}) == len(texts)


@pytest.mark.parametrize(("row", "value"), list(enumerate(["1.1", "1.10", "1e3", "1000", "2.0"])))
def test_value_that_spells_a_number_matches_itself_alone(load_text, row, value):
    workbench = load_text(VERSIONS + f'hit(E) :- ver(E, "{value}").')
    assert find_values(workbench, f'ver(E, "{value}")') == [f"e{row + 1}"]
    assert derive_cells(workbench, "hit") == ["true" if index == row else None for index in range(5)]


def test_value_that_spells_a_number_has_it_in_arithmetic(load_text):
    workbench = load_text(VERSIONS + "hit(E) :- ver(E, V), V > 1.5.")
    assert derive_cells(workbench, "hit") == [None, None, "true", "true", "true"]


@pytest.mark.parametrize(
    ("clause", "hint"),
    [
        ("hit(E) :- ver(E, 1.10).", '"1.10"'),
        ("hit(E) :- ver(E, 2).", '"2.0"'),
        ("old(2.0). hit(E) :- ver(E, V), old(V).", '"2.0"'),
    ],
)
def test_number_that_stands_for_another_spelling_is_an_error(load_text, clause, hint):
    with pytest.raises(KblError, match=hint):
        load_text(VERSIONS + clause)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("stage(E, pre-presbyopic)", 'in quotes: "pre-presbyopic"'),
        ("stage(E, S), S = pre-presbyopic", 'in quotes: "pre-presbyopic"'),
        ("stage(E, S), member(S, [young, pre - presbyopic])", 'in quotes: "pre-presbyopic"'),
        ("stage(E, _), not cell(E, stage, pre-presbyopic)", 'in quotes: "pre-presbyopic"'),
        ("town(E, san-marino)", 'in quotes: "san-marino"'),
        ("size(ann-marie, E)", 'in quotes: "ann-marie"'),
        ("stage(E, yung)", "did you mean 'young'"),
        ("labelled(E, fungl)", "did you mean 'fungal'"),
        ("predicted(model, E, non-viral)", "is not a value of disease"),
        ("size(E, 1 + 1)", "is not evaluated"),
        ("size(E, big)", "write a number"),
    ],
)
def test_value_that_cannot_match_is_an_error_in_a_query_and_a_clause(load_text, goal, message):
    with pytest.raises(KblError, match=message):
        list(load_text(PATIENTS).query(goal))
    with pytest.raises(KblError, match=message):
        load_text(PATIENTS + f"found(E) :- {goal}.")


def test_pair_that_spells_no_name_is_a_term(load_text):
    assert find_values(load_text(PATIENTS), "member(E-1, [a-1, b-2])") == ["a"]


def test_labels_and_predictions_include_groups(load_text):
    workbench = load_text(PATIENTS)
    assert find_values(workbench, "labelled(E, fungal)") == find_values(workbench, "disease(E, fungal)") != []
    assert find_values(workbench, "predicted(model, E, fungal)") == ["ann-marie"]
    assert find_values(workbench, "predicted(model, E, C), not labelled(E, C)") == ["ann-marie", "bob"]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("customer(E, A, _), A > 8", ["ann", "di"]),
        ("customer(E, A, _), not A > 8", ["bob", "cy"]),
        ("customer(E, A, _), B is A + 1, B =\\= 4", ["ann", "di"]),
        ("customer(E, A, _), between(1, A, 2)", ["ann", "cy", "di"]),
        ("customer(E, A, _), sum_list([1, A], _)", ["ann", "cy", "di"]),
        ("customer(E, A, _), A \\= 9", ["cy", "di"]),
        ('customer(E, "?", _)', ["bob"]),
        ('city(E, C), C \\= "?"', ["ann", "di"]),
        ("city(E, C), city(F, C), E \\= F", ["ann", "di"]),
        ("city(E, C), city(F, D), C = D, E \\= F", ["ann", "di"]),
        ("city(E, C), not (city(F, C), E \\= F)", ["bob", "cy"]),
        ("(customer(E, 3, _C) ; customer(E, 9, _C))", ["ann", "cy"]),
    ],
)
def test_unknown_in_a_fact_fails_a_comparison(load_text, goal, expected):
    workbench = load_text(CUSTOMERS + f"found(E) :- {goal}.")
    assert sorted(find_values(workbench, goal)) == sorted(find_values(workbench, "found(E)")) == expected


def test_unknown_in_a_fact_gives_an_unknown_cell(load_text):
    table = "attribute visits, double: integer\nexamples {\n  who\n  ann\n  bob\n}\n"
    clauses = "visits(E, V) :- who(E, P), customer(P, V, _).\ndouble(E, D) :- who(E, P), customer(P, V, _), D is V * 2."
    workbench = load_text(table + CUSTOMERS + clauses)
    assert (derive_cells(workbench, "visits"), derive_cells(workbench, "double")) == (["9", None], ["18", None])


def test_minus_before_a_power_is_read_as_in_prolog(load_text, program):
    expressions = ["-2 ** 2", "- 2 ** 2", "-(2) ** 2", "-(2 ** 2)", "-(1 + 2) ** 2", "-((1 + 2) ** 2)", "-Y ** 2"]
    expressions += ["1 -2 ** 2", "3 * -2 ** 2", "-1.5 ** 2", "-abs(2) ** 2", "-(2 ** 2) ** 2", "-2 ** (2 ** 2)"]
    goals = [f"Y = 3, X is {expression}" for expression in expressions]
    script = ", ".join(f"forall(({goal}), writeln(X))" for goal in goals)
    completed = subprocess.run([program("swipl"), "-q", "-g", script, "-t", "halt"], capture_output=True, text=True)
    workbench = load_text("p(1).")
    assert [find_values(workbench, goal, "X")[0] for goal in goals] == list(map(float, completed.stdout.split()))
    for goal in map(parse_goal, goals):
        assert parse_goal(", ".join(map(str, goal))) == goal


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("duration", "start(E, A), stop(E, B), V is B - A", ["8h55m", "30m", None]),
        ("number", 'rest(E, R), V is R / "1h"', ["0.75", "2", "240"]),
        ("timestamp", "seen(E, S), rest(E, R), V is S + R", ["2024-03-04T10:00", "2024-03-06T01:10", None]),
        ("time", 'start(E, V), V < "9:30"', ["08:05", None, None]),
        ("time", "start(E, A), stop(E, V), A < V", ["17:00", "10:30", None]),
        ("duration", 'rest(E, V), V > "90m"', [None, "2h", "10d"]),
        ("duration", 'seen(E, S), S >= 2024-03-05, V = "60m"', [None, "1h", None]),
        ("duration", "start(E, 8:05), rest(E, R), V is R + 1h30m", ["2h15m", None, None]),
        ("integer", 'start(E, "10:00"), V = 1', [None, "1", None]),
    ],
)
def test_times_compare_and_subtract(load_text, kind, body, expected):
    assert derive_cells(load_text(f"{SHIFTS}attribute v: {kind}\nv(E, V) :- {body}."), "v") == expected


def test_durations_are_summed(load_text):
    assert find_values(load_text(SHIFTS), "findall(R, rest(_, R), L), sum_list(L, E)") == ["10d2h45m"]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("start(E, S), S > 9", "compares a time with a number"),
        ("start(E, S), rest(E, R), S > R", "compares a time with a duration"),
        ("start(E, S), T is S + 1", "undefined for a time and a number"),
        ('start(E, "8:05")', 'write "08:05"'),
    ],
)
def test_mixed_kinds_are_an_error(load_text, goal, message):
    with pytest.raises(KblError, match=message):
        list(load_text(SHIFTS).query(goal))


def test_clause_with_arithmetic_unfolds_to_formula_values(load_text):
    table = "attribute x, lv: number\nexamples {\n  kind, x\n  a, 2\n  b, 4\n}\n"
    kb = load_text(
        table + "rate(a, 2). rate(b, 0.5).\nlv(E, V) :- kind(E, K), rate(K, R), x(E, X), V is X * R."
    ).knowledge
    cases = unfold_attribute_cases(kb, kb.attributes["lv"])
    assert [(str(selectors[0]), str(value.formula)) for selectors, value in cases] == [
        ("[kind = a]", "x * 2"),
        ("[kind = b]", "x * 0.5"),
    ]


def test_chain_of_formulas_is_evaluated_once_for_each(load_text):
    formulas = "".join(f"attribute f{index + 1} = f{index} + f{index} * 0.05\n" for index in range(60))
    kb = load_text("attribute f0: number\nexamples {\n  f0\n  1\n}\n" + formulas).knowledge
    assert np.allclose(kb.table.get_column(kb.attributes["f60"]).data, 1.05**60)


def test_chain_of_assignments_is_translated(load_text):
    steps = ", ".join(f"X{index + 1} is X{index} + X{index} * 0.05" for index in range(60))
    workbench = load_text(f"attribute x, v: number\nexamples {{\n  x\n  1\n}}\nv(E, X60) :- x(E, X0), {steps}.")
    assert float(derive_cells(workbench, "v")[0]) == pytest.approx(1.05**60)
