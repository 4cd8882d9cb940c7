"""EBG: textbook results, soundness, labelled rows and macros."""

import runpy
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.knowledge.entailment import is_entailed
from kbl.model.results import ClauseSet
from kbl.model.terms import Struct
from kbl.support.errors import LimitError, NotApplicable

BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks"
ANCESTOR_THEORY = """
parent(a, b). parent(b, c). parent(c, d).
ancestor(X, Y) :- parent(X, Y).
ancestor(X, Z) :- ancestor(X, Y), parent(Y, Z).
"""
RISK_KNOWLEDGE_BASE = """
attribute age: integer
attribute shape: {polygon: {triangle, square}, oval: {circle, ellipse}}
attribute smoker, risky: boolean
target risky
risky(E) :- old(E), not shape(E, circle).
risky(E) :- smoker(E), shape(E, polygon).
old(E) :- age(E, A), A > 65.
examples {
  age, shape, smoker, risky
  70, square, false, true
  80, ?, false, true
  30, triangle, true, true
  30, circle, true, true
  90, ellipse, false, false
  20, square, false, false
}
"""


def learn_clause_texts(text, **options):
    return [str(clause) for clause in kbl.loads(text).learn("ebg", **options).clauses]


@pytest.mark.parametrize(
    ("lesson", "options", "expected"),
    [
        ("cup", {}, "cup(X) :- small(X), part(X, handle), part(X, P), concave(P), points_up(P)."),
        ("stacking", {}, "safe_to_stack(X, Y) :- volume(X, V), density(X, D), isa(Y, endtable), V * D < 5."),
        (
            "stacking",
            {"simplify": False},
            "safe_to_stack(X, Y) :- volume(X, V), density(X, D), A is V * D, isa(Y, endtable), A < 5.",
        ),
    ],
)
def test_learned_clause_matches_textbook(lesson, options, expected):
    assert list(map(str, kbl.load(lesson).learn("ebg", **options).clauses)) == [expected]


def test_repeated_theory_variables_propagate_to_the_head():
    theory = """
    kill(A, B) :- hate(A, B), possess(A, C), weapon(C).
    hate(W, W) :- depressed(W).
    possess(U, V) :- buy(U, V).
    weapon(Z) :- gun(Z).
    depressed(john). buy(john, g1). gun(g1).
    positive kill(john, john).
    """
    assert learn_clause_texts(theory) == ["kill(B, B) :- depressed(B), buy(B, C), gun(C)."]


def test_cup_theory_unfolds_into_two_clauses():
    clauses = kbl.load("cup").learn("ebg", unfold=True).clauses
    assert [str(clause.body[0]) for clause in clauses] == ["small(X)", "made_of(X, feathers)"]


def test_unfolding_needs_no_example_and_reports_remaining_recursion():
    result = kbl.loads(ANCESTOR_THEORY).learn("ebg", unfold=True, depth=1)
    assert [len(clause.body) for clause in result.clauses] == [1, 2, 3]
    assert "ancestor/2 is not operational" in result.notes[-1]


def test_recursion_is_unrolled_to_proof_depth_and_covered_examples_are_skipped():
    result = kbl.loads(ANCESTOR_THEORY + "positive ancestor(a, c). positive ancestor(b, d).").learn("ebg")
    assert list(map(str, result.clauses)) == ["ancestor(X, Z) :- parent(X, Y), parent(Y, Z)."]
    assert "skipped 1 already covered" in result.notes[1]


def test_notes_report_false_negatives_and_false_positives():
    examples = "positive ancestor(d, a). negative ancestor(a, b). negative ancestor(c, a)."
    result = kbl.loads(ANCESTOR_THEORY + examples).learn("ebg")
    assert result.notes[-2:] == (
        "the theory cannot prove 1 positive example: ancestor(d, a)",
        "the theory proves 1 negative example: ancestor(a, b)",
    )


@pytest.mark.parametrize(
    ("theory", "expected"),
    [
        ("p(X) :- q(X). q(X) :- r(X). r(a). operational q/1", ["p(X) :- q(X)."]),
        ("p(X) :- q(X). q(X) :- r(X). q(a). r(b).", ["p(X) :- q(X)."]),
        ("p(X) :- (q(X) ; r(X, Y), Y = b). q(z). r(a, b).", ["p(X) :- r(X, b)."]),
        ("p(X) :- r(X), not q(X, _). q(X, b) :- s(X). s(z). r(a).", ["p(X) :- r(X), not q(X, _)."]),
        ("p(X) :- q(X). q(b). p(a).", ["p(a)."]),
        ("p(X) :- r(X), q(X). q(X) :- r(X). r(a).", ["p(X) :- r(X)."]),
        ("p(X) :- r(X, Y), same(X, Y). same(Z, Z). r(a, a). operational r/2", ["p(Y) :- r(Y, Y)."]),
        ("p(X) :- r(X, c). p(X) :- r(X, _). r(a, c). r(b, d). positive p(b).", ["p(X) :- r(X, _)."]),
        (
            "p(X) :- n(X, N), N > 7. p(X) :- n(X, N), 5 < N. n(a, 9). n(b, 6). positive p(b).",
            ["p(X) :- n(X, N), 5 < N."],
        ),
        (
            "p(X) :- r(X, Y), not q(X, Y). p(X) :- r(X, _), not q(X, _), s(X). r(a, c). q(a, d). s(b). r(b, c).",
            ["p(X) :- r(X, Y), not q(X, Y)."],
        ),
    ],
)
def test_regression_yields_most_general_operational_clause(theory, expected):
    assert learn_clause_texts(f"positive p(a).\n{theory}") == expected


def test_subsumption_does_not_bind_variables_local_to_negation():
    theory = "p(X) :- r(X), not q(X, _). p(X) :- r(X), not q(X, c). r(a). q(a, d)."
    assert len(learn_clause_texts(theory, unfold=True)) == 2


@pytest.mark.parametrize(
    ("value", "arithmetic", "expected"),
    [
        ("3", "A is N + 1, B is A + 1, 2 * B < 20", "N < 8"),
        ("3", "A is 10 - N, A > 2 * 2", "N < 6"),
        ("3", "N > 1, N > 2, N < 9", "N > 2, N < 9"),
        ("3", "A is N / N, A > 0", "N / N > 0"),
        ("3", "A is 1 / N, A > 0, A < 1", "A is 1 / N, A > 0, A < 1"),
        ("3", "A is 1 / N, not A > 1", "A is 1 / N, not A > 1"),
        ("0.5", "A is N + 1, B is A + 1, B < 9", "N + 1 + 1 < 9"),
    ],
)
def test_arithmetic_is_simplified_only_where_exact(value, arithmetic, expected):
    theory = f"p(X) :- n(X, N), {arithmetic}. n(a, {value}). positive p(a)."
    assert learn_clause_texts(theory) == [f"p(X) :- n(X, N), {expected}."]


def generate_expressions(*variables):
    """Return a strategy for arithmetic expressions. Repeated entries are drawn more often."""
    leaves = st.sampled_from([*variables, *variables, "0", "1", "2", "3", "0.1"])
    operators = st.sampled_from(["+", "-", "*", "+", "-", "*", "/", "//"])
    return st.recursive(
        leaves, lambda operands: st.builds("({} {} {})".format, operands, operators, operands), max_leaves=4
    )


COMPARISON_OPERATORS = st.sampled_from(["<", "<=", ">", ">=", "=:=", "=\\="])
NUMBER_DOMAINS = st.sampled_from([["-2", "0", "1", "3", "7"], ["-2", "0", "0.1", "0.3", "1e16"]])


@given(
    numbers=NUMBER_DOMAINS,
    a_expression=generate_expressions("X", "Y"),
    b_expression=generate_expressions("X", "A"),
    b_operator=COMPARISON_OPERATORS,
    b_limit=generate_expressions("Y", "B"),
    a_operator=COMPARISON_OPERATORS,
)
def test_simplification_preserves_answers(numbers, a_expression, b_expression, b_operator, b_limit, a_operator):
    facts = " ".join(f"n({number})." for number in numbers)
    arithmetic = f"A is {a_expression}, B is {b_expression}, B {b_operator} {b_limit}, A {a_operator} 1"
    workbench = kbl.loads(f"{facts} p(X, Y) :- n(X), n(Y), {arithmetic}.")
    clauses = workbench.learn("ebg", unfold=True).clauses
    failing_clause = "p(X, X) :- n(X), 1 < 0."  # defines p/2 even if no clause is learned
    simplified = kbl.loads(f"{facts} {failing_clause} {' '.join(map(str, clauses))}")
    assert sorted(map(repr, simplified.query("p(X, Y)"))) == sorted(map(repr, workbench.query("p(X, Y)")))
    assert all(is_entailed(workbench.knowledge, clause) for clause in clauses)


CONSTANTS = "abc"
FACT_SETS = st.sets(
    st.tuples(st.sampled_from("ef"), st.sampled_from(CONSTANTS), st.sampled_from(CONSTANTS)), min_size=3
)


@st.composite
def generate_theories(draw):
    """Draw recursive clauses for p and q over the facts e and f. The clauses for p may negate q."""

    def draw_clause(head_name, callable_names, negatable_names):
        terms = st.sampled_from(["X", "Y", "X", "Y", "a"])
        predicates = st.sampled_from(callable_names)
        calls = st.builds("{}({}, {})".format, predicates, terms, terms)
        conditions = st.one_of(
            st.builds("not {}({}, {})".format, st.sampled_from(negatable_names), terms, st.sampled_from("XY_")),
            st.builds("{} {} {}".format, terms, st.sampled_from(["=", "\\="]), terms),
            st.builds("({} ; {})".format, calls, calls),
            calls,
        )
        binding_template = draw(st.sampled_from(["{0}(X, Y)", "{0}(X, Z), {1}(Z, Y)"]))
        binding_goals = binding_template.format(draw(predicates), draw(predicates))
        body = [binding_goals, *draw(st.lists(conditions, max_size=2))]
        return f"{head_name}({draw(terms)}, {draw(terms)}) :- {', '.join(body)}."

    p_clauses = [draw_clause("p", callable_names="efqp", negatable_names="efq") for _ in range(3)]
    q_clauses = [draw_clause("q", callable_names="efq", negatable_names="ef") for _ in range(2)]
    return "\n".join(p_clauses + q_clauses)


def format_facts(facts):
    """Return the facts' source text, after two facts that keep e and f defined."""
    return "e(z, z). f(z, z). " + " ".join("{}({}, {}).".format(*fact) for fact in sorted(facts))


@given(generate_theories(), FACT_SETS, FACT_SETS, st.booleans())
def test_theory_entails_every_learned_clause(theory, training_facts, unseen_facts, unfold):
    goals = [Struct("p", args) for args in product(CONSTANTS, repeat=2)]
    workbench = kbl.loads("\n".join([theory, format_facts(training_facts), *(f"positive {goal}." for goal in goals)]))
    clauses = workbench.learn("ebg", unfold=unfold).clauses
    renamed_clauses = [str(clause).replace("p(", "learned(", 1) for clause in clauses]
    for facts, expect_complete in ((training_facts, True), (unseen_facts, unfold)):
        source = "\n".join([theory, format_facts(facts), "learned(none, none).", *renamed_clauses])
        engine = kbl.loads(source).knowledge.engine
        for goal in goals:
            holds_by_clauses = engine.is_provable(Struct("learned", goal.args))
            holds_by_theory = engine.is_provable(goal)
            if expect_complete:
                assert holds_by_clauses == holds_by_theory
            else:
                assert holds_by_theory or not holds_by_clauses
            assert engine.is_provable(goal, clauses) == holds_by_theory


def test_target_clauses_are_converted_to_rules_with_counts():
    rules = kbl.loads(RISK_KNOWLEDGE_BASE).learn("ebg")
    assert rules.format_block().splitlines()[1:-1] == [
        "  [age > 65][shape != circle or unknown] -> true (false: 1, true: 2)",
        "  [smoker = true][shape = polygon] -> true (true: 1)",
        "  else -> false (false: 1, true: 1)",
    ]
    assert rules.notes[-2:] == (
        "the theory cannot prove 1 positive example: e4",
        "the theory proves 1 negative example: e5",
    )
    assert [str(proof.goal) for proof in rules.proofs] == ["risky(e1)", "risky(e3)"]


def test_unproved_rows_have_no_prediction_if_theory_defines_both_classes():
    theory = "c(E, yes) :- a(E, x). c(E, no) :- a(E, z).\nexamples {\na, c\nx, yes\ny, no\n}"
    workbench = kbl.loads(theory)
    assert list(workbench.predict("ebg").classes) == ["yes", None]


def test_trace_aligns_proof_with_its_generalisation():
    trace = kbl.load("cup").learn("ebg", trace=True).trace
    assert ["part(o,", "bowl)", "part(X,", "P)", "kept"] in [line.split() for line in trace]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("examples {\na, c\nx, yes\n}", "no theory defines the target c"),
        ("p(a). positive p(a).", "no theory defines p/1"),
        (ANCESTOR_THEORY, "unfold=true"),
    ],
)
def test_not_applicable_error_states_the_reason(text, reason):
    with pytest.raises(NotApplicable, match=reason):
        learn_clause_texts(text)


def test_oversized_proof_raises_limit_error():
    with pytest.raises(LimitError, match="1,000 goals"):
        learn_clause_texts("n(N) :- N <= 0. n(N) :- N > 0, M is N - 1, n(M), n(M). positive n(60).")


def test_seven_clauses_classify_every_student(data):
    workbench = runpy.run_path(BENCHMARK_DIRECTORY / "theories.py")["load_student_loans"](data / "theory")
    clauses = workbench.learn("ebg")
    assert isinstance(clauses, ClauseSet) and len(clauses.clauses) == 7
    assert workbench.predict(clauses).accuracy(workbench.knowledge.labels) == 1
    id3_error_mask = ~workbench.predict(workbench.learn("id3")).get_correct_mask(workbench.knowledge.labels)
    disagreements = [answer["S"] for answer in workbench.query("predicted(ebg, S, A), predicted(id3, S, B), A \\= B")]
    assert sorted(disagreements) == sorted(workbench.knowledge.table.take(id3_error_mask).row_names) != []


def test_macros_reduce_steps_tenfold_on_unseen_goals():
    _, steps_without_macros, steps_with_macros = runpy.run_path(BENCHMARK_DIRECTORY / "search.py")[
        "measure_macro_steps"
    ]()
    assert steps_without_macros >= 10 * steps_with_macros


def test_macro_with_negative_utility_is_rejected():
    workbench = kbl.load("routes")
    all_clauses = workbench.learn("ebg").clauses
    kept = workbench.learn("ebg", macros=True).clauses
    [rejected] = set(all_clauses) - set(kept)
    kb = workbench.knowledge

    def count_steps(macros):
        initial_steps = kb.engine.step_count
        assert [kb.engine.is_provable(goal, macros) for goal in kb.positives + kb.negatives].count(True) == len(
            kb.positives
        )
        return kb.engine.step_count - initial_steps

    assert count_steps(kept) < count_steps([*kept, rejected]) < count_steps(())
    assert all(is_entailed(kb, clause) for clause in all_clauses)


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("p(X) :- n(X, N), N < 4.", True),
        ("p(X) :- n(X, N), N < 3, r(X).", True),
        ("p(X) :- n(X, N), N <= 4.", False),
        ("p(X) :- n(_, N), r(X), N < 4.", False),
        ("p(X) :- r(X).", False),
    ],
)
def test_macro_is_used_only_if_entailed(macro, expected):
    theory = "p(X) :- n(X, N), M is N + 1, M < 5. n(a, 4). n(b, 0). r(a)."
    workbench = kbl.loads(f"{theory}\nclauses old {{\n{macro}\n}}")
    assert is_entailed(workbench.knowledge, workbench.result("old").clauses[0]) == expected
    assert not list(workbench.query("p(a)", macros=["old"]))


def test_aq_repairs_ebg_rules_against_the_examples():
    text = "c(E, yes) :- a(E, x).\nexamples {\na, b, c\n" + "x, u, yes\nx, v, no\ny, u, no\nz, v, yes\n" * 10 + "}"
    workbench = kbl.loads(text)
    accuracies = [
        workbench.predict(spec).accuracy(workbench.knowledge.labels) for spec in ("ebg", "fixed=aq:repair=ebg")
    ]
    assert accuracies == [0.5, 1]


@pytest.mark.parametrize(
    "recursion",
    [
        "edge(X, Y), path(Y, Z)",
        "path(X, Y), edge(Y, Z)",
        "path(X, Y), path(Y, Z)",
        "path(f(X, X), Z) ; edge(X, Y), path(Y, Z)",
    ],
)
def test_entailment_check_terminates_for_every_recursion_pattern(recursion):
    macros = "path(X, Y) :- edge(Y, X). path(A, E) :- edge(A, B), edge(B, C), edge(C, D), edge(D, E)."
    workbench = kbl.loads(
        f"edge(0, 1). path(X, Y) :- edge(X, Y). path(X, Z) :- {recursion}.\nclauses m {{\n{macros}\n}}"
    )
    assert [is_entailed(workbench.knowledge, clause) for clause in workbench.result("m").clauses] == [False, True]


@pytest.mark.parametrize("unfold", [False, True])
@pytest.mark.parametrize(
    ("kind", "goal", "arity", "selector"),
    [("boolean", "old(E)", 1, "true"), ("{very, not}", "old(E, very)", 2, "very")],
)
def test_rules_test_operational_attribute_and_predict_without_the_theory(unfold, kind, goal, arity, selector, tmp_path):
    rows = "age, retired\n70, yes\n30, no\n80, yes\n"
    theory = f"attribute old: {kind}\n{goal} :- age(E, A), A > 65.\nretired(E, yes) :- {goal}.\noperational old/{arity}"
    workbench = kbl.loads(f"examples {{\n{rows}}}\n{theory}")
    rules = workbench.learn("ebg", unfold=unfold)
    assert [str(rule) for rule in rules.rules] == [f"[old = {selector}] -> yes (yes: 2)"]
    cases_path = tmp_path / "cases.csv"
    cases_path.write_text(rows)
    assert kbl.loads(workbench.text(rules)).predict("ebg", on=cases_path).accuracy(workbench.knowledge.labels) == 1
