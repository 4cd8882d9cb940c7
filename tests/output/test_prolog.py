"""The Prolog export is run in SWI-Prolog, and must answer as kbl does."""

from itertools import permutations

import pytest
from output.export_runners import predict_with_kbl, query_prolog, write_csv
from output.random_knowledge import generate_sample

import kbl
from kbl.model.literals import quote
from kbl.model.terms import parse_constant

SEEDS = range(12)


@pytest.fixture
def run_goals(program, tmp_path):
    return lambda text, *goals: query_prolog(program("swipl"), tmp_path, text, *goals)


@pytest.fixture
def assert_same_answers(run_goals):
    """Return a function that asserts that each goal has the same non-empty answers in kbl and in Prolog."""

    def compare_answers(workbench, goals, *result_names):
        text = workbench.export("prolog", *result_names)
        expected = [list(workbench.query(goal, results=result_names)) for goal in goals]
        assert all(expected), dict(zip(goals, expected))
        actual = run_goals(text, *(f"[{', '.join(answers[0])}]-({goal})" for goal, answers in zip(goals, expected)))
        for goal, prolog_answers, kbl_answers in zip(goals, actual, expected):
            assert normalize_rows(prolog_answers) == normalize_rows(answer.values() for answer in kbl_answers), goal

    def normalize_rows(rows):
        return sorted(str([str(cell) for cell in row]).translate(str.maketrans("", "", " '\"")) for row in rows)

    return compare_answers


@pytest.mark.parametrize("seed", SEEDS)
def test_random_rules_agree(seed, tmp_path, run_goals):
    sample = generate_sample(seed)
    workbench = kbl.loads(sample.text)
    workbench.load(write_csv(tmp_path / "cases.csv", sample.rows))
    [rules] = workbench.get_results()
    [actual] = run_goals(workbench.export("prolog"), "[E, C, N, P]-kbl_decision(_, E, C, N, P)")
    assert actual == [
        [f"e{row}", parse_constant(label), number or "else", "none" if confidence is None else confidence]
        for row, (label, number, confidence) in enumerate(predict_with_kbl(workbench, rules), 1)
        if label is not None
    ]


def test_cells_labels_and_results_can_be_queried(assert_same_answers):
    goals = [
        *["job(E, V)", "job(E, salaried)", "homeowner(E)", "homeowner(E, false)", "burden(E, B)", "cell(E, A, V)"],
        *["example(E)", "labelled(E, C)", "decision(E, C)", "predicted(R, E, C)", "decided_by(R, E, N)"],
        *["mentions(R, N, A)", "secure(E)"],
    ]
    assert_same_answers(kbl.load("loans"), goals, "expert", "c45")


def test_clause_order_and_goal_order_do_not_matter(assert_same_answers):
    workbench = kbl.loads(
        """
        examples {
          name, age, smoker, class
          ann, 70, true, a
          bob, 30, false, b
          cy, ?, ?, b
        }
        key name
        attribute risky: boolean
        edge(a, b). edge(b, c). edge(c, a). edge(c, d). edge(a, b).
        path(X, Z) :- path(X, Y), edge(Y, Z).
        path(X, Y) :- edge(X, Y).
        apart(X, Y) :- X \\= Y, not path(X, Y), edge(_, X), edge(_, Y).
        old(E, A) :- A > 65, age(E, A).
        safe(E) :- not smoker(E).
        risky(E) :- smoker(E) ; age(E, A), A > 50.
        factorial(0, 1).
        factorial(N, F) :- N > 0, M is N - 1, factorial(M, G), F is N * G.
        """
    )
    assert_same_answers(
        workbench, ["path(X, Y)", "apart(X, Y)", "old(E, A)", "safe(E)", "risky(E, V)", "risky(E)", "factorial(20, F)"]
    )


def test_arithmetic_dates_and_lists_have_kbl_semantics(assert_same_answers):
    workbench = kbl.loads(
        """
        n(4.0). n(0). n(-7). n(2.5).
        day("2020-02-28"). day("1969-12-31").
        inverse(X, Y) :- n(X), Y is 10 / X.
        mixed(X, Y) :- n(X), (Y is X // 2 ; Y is X mod 2 ; Y is max(X, 1, -X) ** 2 ; Y is sqrt(X) ; Y is 1 - -X).
        later(D, L) :- day(D), L is D + 2, L > "1970-01-01".
        gap(G) :- day(A), day(B), A < B, G is B - A.
        score(ann, 3). score(bob, 3). score(cy, 1.5). score(di, 0.5).
        all(L, N, S, M) :- findall(X, score(_, X), L), length(L, N), sum_list(L, S), min_list(L, M).
        kept(L) :- findall(X, (member(X, [c, a, b, a]), X \\= b), L).
        once_each(L) :- findall(X, (n(X) ; n(X)), L).
        last(D) :- findall(X, day(X), L), max_list(L, D).
        square(甲X, _乙) :- between(1, 3, _丙), _乙 is _丙 * _丙.
        """
    )
    goals = ["inverse(X, Y)", "mixed(X, Y)", "later(D, L)", "gap(G)", "all(L, N, S, M)", "kept(L)", "once_each(L)"]
    assert_same_answers(workbench, [*goals, "last(D)", "square(X, Y)"])


def test_learned_clauses_predict(assert_same_answers):
    workbench = kbl.load("loans")
    workbench.tell("clauses policy {\n decision(A, approve) :- affordable(A), not homeowner(A).\n}")
    assert_same_answers(workbench, ["predicted(policy, E, C)", "decided_by(policy, E, N)"], "policy")


def test_saved_clauses_run_without_the_theory_that_they_came_from(run_goals):
    workbench = kbl.loads("light(mug).\nclauses ebg {\n cup(X) :- light(X).\n}")
    assert run_goals(workbench.export("prolog"), "[X]-cup(X)", "[X]-kbl_learned(ebg, cup(X))") == [[["mug"]], [["mug"]]]


def test_a_new_case_can_be_asserted(run_goals):
    facts = ["example(new)", "job(new, permanent)", "history(new, good)", "income(new, 50000)", "debt(new, 100)"]
    goal = ", ".join([*(f"assertz({fact})" for fact in facts), "predicted(expert, new, C)", "decision(new, D)"])
    assert run_goals(kbl.load("loans").export("prolog"), f"[C, D]-({goal})") == [[["approve", "approve"]]]


def test_a_predicate_may_have_any_name_that_prolog_uses(run_goals):
    [defined_predicates] = run_goals(
        "", "[N, A]-(member(M, [system, user]), predicate_property(M:H, defined), functor(H, N, A), A < 4)"
    )
    operators = {",", ";", "not", "=", "\\=", "is", "<", ">", ">=", "=:=", "=\\=", "=<", "\\+", "[|]", "findall"}
    operators |= {"->", "^"}
    signatures = {
        (name, arity) for name, arity in defined_predicates if not name.startswith("$") and name not in operators
    }
    signatures |= {(":-", 1), (":-", 2), ("-->", 2), (":", 2), ("?-", 1), ("=>", 2), ("kbl_rule", 5), ("$tabled", 2)}
    goals = [quote(name) + (f"({', '.join('a' * arity)})" if arity else "") for name, arity in sorted(signatures)]
    theory = "".join(f"{goal}.\nholds({number}) :- {goal}.\n" for number, goal in enumerate(goals))
    [actual] = run_goals(kbl.loads(theory).export("prolog"), "[N]-holds(N)")
    assert len(actual) == len(goals) > 500


def test_values_that_are_spellings_of_one_number_stay_distinct(run_goals):
    workbench = kbl.loads(
        """
        attribute ver: {"1.1", "1.10"}
        attribute c: {"1e3", "1000", "1.0"}
        examples {
          ver, size, c
          1.1, 1e16, 1000
          1.10, 1e-7, 1e3
        }
        rules r for c {
          [ver = "1.10"][size = 1e-7] -> "1e3"
          [size = 1e16] -> "1.0"
        }
        doubled(E, D) :- ver(E, V), D is V * 2.
        """
    )
    goals = ["[E, C]-predicted(r, E, C)", "[E]-ver(E, '1.10')", "[C]-labelled(_, C)", "[D]-doubled(e2, D)"]
    expected = [[["e1", "1.0"], ["e2", "1e3"]], [["e2"]], [[1000], ["1e3"]], [[2.2]]]
    assert run_goals(workbench.export("prolog"), *goals) == expected


def test_groups_of_the_target_hold_for_labels_and_predictions(assert_same_answers):
    workbench = kbl.loads(
        "attribute c: {fungal: {rust, blight}, healthy}\nexamples {\nx, c\n1, rust\n2, healthy\n}\n"
        "rules r for c {\n[x < 2] -> blight\nelse -> healthy\n}"
    )
    assert_same_answers(workbench, ["labelled(E, C)", "predicted(r, E, C)", "cell(E, c, C)", "c(E, C)"], "r")


def test_arithmetic_on_an_unknown_fact_fails(assert_same_answers):
    workbench = kbl.loads(
        """
        n(a, "?"). n(b, 2).
        p(K, 1) :- n(K, X), X > 1.
        p(K, 2) :- n(K, X), between(1, X, 1).
        p(K, 3) :- n(K, X), between(1, 3, X).
        p(K, 4) :- n(K, X), min_list([X], _).
        p(K, 5) :- n(K, X), length(_, X).
        p(K, Y) :- n(K, X), Y is -X ** 2 - 2 ** 2 + -2 ** 2.
        """
    )
    assert_same_answers(workbench, ["p(K, N)"])


@pytest.mark.parametrize(
    "fact",
    ["price(new, '$2,000')", "price(new, -1)", "day(new, '03/04/2021')", "job(new, 'Clerk')", "zip(new, 2134)"],
)
def test_an_asserted_cell_in_another_spelling_is_an_error(run_goals, fact):
    workbench = kbl.loads(
        "attribute price: number 0..\nattribute day: date\nattribute job: {clerk, ...}\nattribute c: {a, b}\n"
        'attribute zip: {"02134", ...} (digits: 5)\n'
        'rules r for c {\n[price > 5][day > 2021-01-01][job = clerk][zip = "02134"] -> a\nelse -> b\n}'
    )
    decision = "catch(predicted(r, new, C), error(domain_error(C, _), _), true)"
    goal = f"[C]-(assertz(example(new)), assertz({fact}), {decision})"
    assert run_goals(workbench.export("prolog"), goal) == [[[fact.partition("(")[0]]]]


def test_goals_wait_for_variables_that_only_some_calls_or_branches_bind(assert_same_answers):
    workbench = kbl.loads(
        """
        person(ann). person(bob). parent(ann, cy). parent(ann, di). a(1). a(-1). b(5). b(7).
        kids(P, N) :- findall(C, parent(P, C), L), length(L, N), person(P).
        branch(N) :- a(X), (b(Z) ; X > 0), N is Z + 1, b(Z).
        either(N) :- a(X), (b(Z) ; X > 0), N is Z + 1, (X < 0 ; b(Z)).
        same(X, X).
        aliased(N) :- same(X, Y), N is Y + 1, b(X).
        equated(N) :- X = Y, N is Y + 1, not a(Y), b(X).
        hole(N) :- member(X, [Y, 2]), N is X * 2, b(Y).
        append([], L, L).
        append([H|T], L, [H|R]) :- append(T, L, R).
        doubled(N, M) :- length(K, N), append(K, K, L), length(L, M).
        down(0).
        down(N) :- M is N - 1, down(M), N > 0.
        ordered(L) :- findall(Y, (same(K, [3, 1, 2]), member(X, K), Y is X * 2), L).
        """
    )
    goals = ["kids(P, N)", "kids(P, 2)", "kids(ann, N)", "branch(N)", "either(N)", "aliased(N)", "equated(N)"]
    assert_same_answers(workbench, [*goals, "hole(N)", "doubled(2, M)", "b(X), down(X)", "ordered(L)"])


def test_every_order_of_a_body_gives_the_same_answers(assert_same_answers):
    body = ["a(X)", "(b(Z) ; X > 0)", "findall(Y, (b(Y), Y > Z), L)", "length(L, N)", "b(Z)"]
    bodies = [", ".join(goals) for goals in permutations(body)]
    theory = "".join(f"p({number}, X, N) :- {goals}.\n" for number, goals in enumerate(bodies))
    assert_same_answers(kbl.loads(f"a(1). a(-1). b(5). b(7).\n{theory}"), ["p(K, X, N)", "p(K, 1, N)"])
