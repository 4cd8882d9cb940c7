"""Derived attributes whose clauses use if-then-else, type tests and the library."""

import pytest

import kbl
from kbl.knowledge.translation import translate_to_conditions
from kbl.model.terms import Struct, Var

TABLE = """
attribute a: {yes, no}
target c
examples {
  age, job, c
  70, clerk, x
  20, nurse, y
  ?, clerk, y
}
grade(clerk, yes). grade(clerk, no). grade(nurse, no).
"""


@pytest.mark.parametrize(
    ("body", "expected", "is_translated"),
    [
        ("( age(E, A), A > 50 -> V = yes ; V = no )", ["yes", "no", "no"], True),
        ("age(E, A), ( A > 50 -> V = yes ; A > 30 -> V = no )", ["yes", None, None], True),
        ("job(E, J), ( J == clerk -> V = yes ; V = no )", ["yes", "no", "yes"], True),
        ("age(E, A), A \\== 20, V = yes", ["yes", None, None], True),
        ("age(E, A), forall(member(L, [10, 30]), A > L), V = yes", ["yes", None, None], True),
        ("age(E, A), integer(A), V = yes", ["yes", "yes", None], False),
        ("job(E, J), J @< m, V = yes", ["yes", None, "yes"], False),
        ("job(E, J), ( grade(J, V) -> true )", ["yes", "no", "yes"], False),
        ("job(E, J), once(grade(J, V))", ["yes", "no", "yes"], False),
        ("job(E, J), memberchk(J-V, [clerk-no, clerk-yes])", ["no", None, "no"], False),
        ("job(E, J), distinct(V, (grade(J, V), V = yes))", ["yes", None, "yes"], False),
    ],
)
def test_column_agrees_with_query(body, expected, is_translated):
    workbench = kbl.loads(f"{TABLE}a(E, V) :- {body}.")
    kb = workbench.knowledge
    values_by_example = {answer["E"]: answer["V"] for answer in workbench.query("a(E, V)")}
    column = kb.get_column(kb.attributes["a"])
    assert [values_by_example.get(name) for name in ("e1", "e2", "e3")] == expected
    assert [column.attribute.values[code] if code >= 0 else None for code in column.data] == expected
    example, value = Var("E"), Var("V")
    assert (translate_to_conditions(kb, [Struct("a", (example, value))], example, value) is not None) == is_translated
