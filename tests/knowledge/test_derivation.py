"""Attributes that clauses derive, and predictions by a `clauses` block."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.knowledge import clause_classifier, derivation
from kbl.model.selectors import format_complex
from kbl.model.terms import Struct, Var
from kbl.support.errors import KblError

E, V = Var("E"), Var("V")
DOMAINS = """
attribute colour: {red, green, ...}
attribute grade: {1 < 2 < 3}
attribute shape: {polygon: {triangle, square}, oval: {circle}}
attribute windy: boolean
attribute x, y: integer
attribute z: number
attribute day: date
attribute ratio = x / y
attribute class: {no, yes}
target class
rate(red, 2). rate(blue, 0). rate(green, 2).
small(N) :- N < 2.
"""
VALUES_BY_COLUMN = {
    "colour": ["red", "green", "blue"],
    "grade": ["1", "2", "3"],
    "shape": ["triangle", "square", "circle"],
    "windy": ["true", "false"],
    "x": ["-1", "0", "1", "2", "3"],
    "y": ["0", "1", "2"],
    "z": ["0.5", "2", "-1.25"],
    "day": ["2021-02-27", "2021-03-01"],
    "class": ["no", "yes"],
}
# Each `#` is replaced by a random number, which makes the variables of a goal fresh.
GOAL_TEMPLATES = [
    "colour(E, red)",
    "colour(E, pink)",
    "colour(E, C#), C# \\= green",
    "colour(E, C#), member(C#, [blue, red])",
    "colour(E, C#), rate(C#, R#), x(E, X#), X# >= R#",
    "grade(E, 2)",
    "grade(E, G#), G# > 1",
    "grade(E, G#), y(E, G#)",
    "shape(E, polygon)",
    "shape(E, S#), S# \\= square, S# \\= polygon",
    "cell(E, shape, S#), S# \\= circle",
    "windy(E)",
    "windy(E, false)",
    "x(E, _)",
    "x(E, 1)",
    "x(E, X#), small(X#)",
    "x(E, X#), y(E, X#)",
    "x(E, X#), X# =\\= 2",
    "x(E, X#), between(0, 2, X#)",
    "x(E, X#), y(E, Y#), X# / Y# < 1",
    "x(E, X#), y(E, Y#), Q# is X# ** Y#, 1 <= Q#",
    "z(E, Z#), x(E, X#), sqrt(Z#) + log(X#) > min(X#, 1)",
    "z(E, Z#), W# is -Z# * 2, W# = -1",
    "ratio(E, R#), R# > 0.5",
    'day(E, D#), D# < "2021-03-01"',
    'day(E, D#), "2021-03-02" - D# =:= 3',
    "example(E)",
]


def make_table_source(row_count, seed=0):
    rng = random.Random(seed)
    lines = [
        ", ".join(rng.choice([*values, *values, "?"]) for values in VALUES_BY_COLUMN.values()) for _ in range(row_count)
    ]
    return "examples {\n" + "\n".join([", ".join(VALUES_BY_COLUMN), *lines]) + "\n}\n"


def make_random_body(rng, goals, depth=3):
    if not depth or rng.random() < 0.3:
        return rng.choice(goals).replace("#", str(rng.randrange(10**9)))
    template = rng.choice(["({}, {})", "({} ; {})", "not ({})"])
    return template.format(make_random_body(rng, goals, depth - 1), make_random_body(rng, goals, depth - 1))


def to_cell_set(solutions):
    return {
        (row, source.attribute.to_json_value(source.data.item(row)) if hasattr(source, "data") else source)
        for rows, source in solutions
        for row in rows.tolist()
    }


@given(
    st.integers(0, 10**9).map(random.Random),
    st.sampled_from(["V = high", "colour(E, V)", "shape(E, V)", "z(E, U), V is U * 3", "day(E, U), V is U + 2"]),
)
def test_vectorised_solutions_and_complexes_agree_with_the_engine(rng, value):
    inner, outer = make_random_body(rng, GOAL_TEMPLATES, 2), make_random_body(rng, [*GOAL_TEMPLATES, *["inner(E)"] * 8])
    clauses = f"inner(E) :- {inner}.\nflag(E) :- {outer}.\nouter(E, V) :- flag(E), {value}.\n"
    kb = kbl.loads(DOMAINS + "attribute flag: boolean\n" + clauses + make_table_source(60)).knowledge
    arguments = kb, [Struct("outer", (E, V))], E, V
    assert to_cell_set(derivation.solve_on_columns(*arguments)) == to_cell_set(derivation.solve_by_engine(*arguments))
    covered = np.zeros(60, bool)
    for selectors, _ in derivation.unfold_attribute(kb, kb.attributes["flag"]):
        covered |= kb.table.covered(selectors)
    assert covered.tolist() == [kb.engine.is_provable(Struct("flag", (name,))) for name in kb.table.row_names]


PEOPLE = """
key name
target class
examples {
  name, age, town, class
  ann, 70, ely, yes
  bob, 30, york, no
  7, ?, ely, no
}
"""


def derive_cells(text):
    kb = kbl.loads(PEOPLE + text).knowledge
    return kb.get_column(kb.attributes["a"]).format_cells().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("attribute a: boolean\na(E) :- age(E, A), A > 65.", ["true", "false", "false"]),
        ("attribute a: boolean\na(E) :- not town(E, york).", ["true", "false", "true"]),
        ("attribute a: boolean\na(ann, false). a(7, true).", ["false", None, "true"]),
        ("attribute a: integer\na(E, N) :- age(E, A), N is A mod 20.", ["10", "10", None]),
        ("attribute a: integer\na(E, N) :- town(E, T), findall(F, town(F, T), L), length(L, N).", ["2", "1", "2"]),
        ("attribute a: {30, 70}\na(E, A) :- age(E, A).", ["70", "30", None]),
        ("attribute a: {ely, ...}\na(E, T) :- town(E, T).", ["ely", "york", "ely"]),
        ("attribute a: {g: {p, q}, r}\na(ann, p). a(bob, r).", ["p", "r", None]),
        ('attribute a: date\na(E, D) :- age(E, A), D is "2020-01-01" + A.', ["2020-03-11", "2020-01-31", None]),
        ("attribute a: boolean\nk(bob, ann). k(ann, 7).\na(7).\na(E) :- k(E, F), a(F).", ["true"] * 3),
    ],
)
def test_clauses_give_an_attribute_its_column(text, expected):
    assert derive_cells(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("attribute a: {p, q}\na(E, p) :- town(E, york).\na(E, q) :- age(E, _).", "bob several values"),
        ("attribute a: number\na(ann, 1). a(ann, 2).", "ann several values: 1 and 2"),
        ("attribute a: integer 0..50\na(E, A) :- age(E, A).", "ann the value 70, which is outside"),
        ("attribute a: integer\na(E, Q) :- age(E, A), Q is A / 7.", "bob the value 4.28"),
        ("attribute a: {ely, yorks}\na(E, T) :- town(E, T).", "did you mean 'yorks'"),
        ("attribute a: number\na(E, T) :- town(E, T).", "outside its domain"),
        ("attribute a: boolean\na(E) :- town(E, T), T > 3.", "not a number"),
        ("attribute a: boolean\na(E) :- a(E, false).", "its own failure"),
        ("attribute a: boolean\na(E) :- predicted(r, E, yes).\nrules r for class {\n[a = true] -> yes\n}", "itself"),
    ],
)
def test_an_invalid_definition_is_an_error_that_names_the_example(text, message):
    with pytest.raises(KblError, match=message):
        derive_cells(text)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x(E, X), X > 3, not shape(E, circle)", "[x > 3][shape = polygon or unknown]"),
        ("not (x(E, X), X > 3)", "[x <= 3 or unknown]"),
        ("colour(E, C), C \\= red", "[colour != red]"),
        ("x(E, X), y(E, Y), X * Y >= 2", '["x * y" >= 2]'),
    ],
)
def test_clauses_unfold_to_the_shortest_selectors_without_a_table(body, expected):
    kb = kbl.loads(f"{DOMAINS}attribute a: boolean\na(E) :- {body}.").knowledge
    assert [format_complex(selectors) for selectors, _ in derivation.unfold_attribute(kb, kb.attributes["a"])] == [
        expected
    ]


def test_clauses_that_read_another_example_do_not_unfold():
    theory = "attribute a: boolean\na(E) :- age(E, A), age(bob, B), A > B."
    kb = kbl.loads(PEOPLE + theory).knowledge
    assert derivation.unfold_attribute(kb, kb.attributes["a"]) is None
    assert derive_cells(theory) == ["true", "false", "false"]


@pytest.mark.parametrize(
    ("clauses", "classes", "rules"),
    [
        ("class(E, yes) :- age(E, A), A > 65.", ["yes", "no", "no"], [1, None, None]),
        ("class(E, no) :- town(E, york).\nclass(E, yes) :- age(E, _).", ["yes", "no", None], [2, 1, None]),
        ("old(E) :- age(E, 70).\nclass(E, no) :- not old(E).", ["yes", "no", "no"], [None, 2, 2]),
    ],
)
def test_a_block_of_clauses_predicts_like_its_rule_set(clauses, classes, rules):
    kb = kbl.loads(PEOPLE + "clauses c {\n" + clauses + "\n}").knowledge
    predictions = kb.predict(kb.get_result("c"))
    assert (predictions.classes.tolist(), predictions.rules.tolist()) == (classes, rules)
    assert kb.predict(clause_classifier.unfold_to_rule_set(kb, kb.get_result("c"))).classes.tolist() == classes


@pytest.mark.parametrize(
    ("theory", "expected"),
    [
        ("vip(ann).\na(E) :- vip(E).", True),
        ("a(E) :- age(E, A), age(bob, B), A > B.", True),
        ("big(ely).\na(E) :- town(E, T), big(T).", False),
        ("a(E) :- age(E, A), 0 is A mod 2.", False),
    ],
)
def test_a_result_needs_names_only_if_its_theory_refers_to_individual_examples(theory, expected):
    results = "rules r for class {\n[a = true] -> yes\n}\nclauses c {\nclass(E, yes) :- a(E).\n}"
    kb = kbl.loads(f"{PEOPLE}attribute a: boolean\n{theory}\n{results}").knowledge
    assert [
        clause_classifier.needs_example_names(kb, kb.attach_dependencies(result)) for result in kb.results.values()
    ] == [expected] * 2
