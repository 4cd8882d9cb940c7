"""Proofs through the control constructs, and backtracking with its fallback to tabling."""

import pytest

import kbl
from kbl.support.errors import LimitError

THEORY = """
parent(tom, liz). parent(tom, bob). male(bob).
grade(S, G) :- ( S >= 90 -> G = a ; S >= 60 -> G = b ; G = c ).
sons_only(P) :- forall(parent(P, C), male(C)).
eldest(P, C) :- ( parent(P, X) -> C = X ; C = none ).
item(X, [X | _]).
item(X, [_ | T]) :- item(X, T).
row(R) :- length(R, 5), item(a, R), item(b, R), item(a, R).
edge(1, 2). edge(2, 1). edge(2, 3).
path(X, Z) :- path(X, Y), edge(Y, Z).
path(X, Y) :- edge(X, Y).
reached(R) :- length(R, 5), item(a, R), item(N, R), path(1, N).
delayed(R) :- length(R, 5), item(a, R), M is N + 1, item(M, R), edge(1, N).
nat(0).
nat(s(N)) :- nat(N).
"""


@pytest.fixture(scope="module")
def workbench():
    return kbl.loads(THEORY)


@pytest.mark.parametrize(
    ("goal", "expected_lines"),
    [
        ("grade(70, G)", ["grade(70, b)", "  not 70 >= 90", "  70 >= 60", "  b = b"]),
        ("eldest(tom, C)", ["eldest(tom, liz)", "  parent(tom, liz)", "  liz = liz"]),
        ("once(parent(tom, C))", ["once(parent(tom, liz))", "  parent(tom, liz)"]),
        ("once(nat(s(N)))", ["once(nat(s(0)))", "  nat(s(0))", "    nat(0)"]),
        (
            "eldest(tom, bob)",
            [
                "eldest(tom, bob)  (not proved)",
                "  parent(tom, X) -> bob = X ; bob = none  (not proved)",
                "    parent(tom, liz)",
                "    bob = liz  <- fails",
            ],
        ),
        (
            "sons_only(tom)",
            [
                "sons_only(tom)  (not proved)",
                "  forall(parent(tom, C), male(C))  <- fails",
                "    but parent(tom, liz), not male(liz)",
                "      parent(tom, liz)",
                "      not male(liz)",
            ],
        ),
        (
            "aggregate_all(count, male(_), 2)",
            ["aggregate_all(count, male(_), 2)  <- fails", "  but aggregate_all(count, male(_), 1)"],
        ),
    ],
)
def test_proof_shows_the_branch_or_the_counterexample(workbench, goal, expected_lines):
    (proof,) = workbench.why(goal)
    assert str(proof).splitlines() == expected_lines


@pytest.mark.parametrize(
    ("goal", "expected_count"),
    [
        ("row(R)", 5 * 4 + 10 * 3),  # one or two of the five items are a, and another is b
        ("reached(R)", 5 * 4 * 3),  # left recursion, on which backtracking does not end
        ("delayed(R)", 5 * 4),  # a goal that must wait
        ("once(path(1, R))", 1),
    ],
)
def test_partial_terms_have_the_same_answers_in_queries_and_proofs(workbench, goal, expected_count):
    answers = list(workbench.query(goal))
    assert len(answers) == len(workbench.why(goal)) == expected_count


def test_backtracking_counts_a_recursive_call_once_per_answer(workbench):
    # Two solutions of the first call of item(a, R) lead to each row that has two a's.
    assert list(workbench.query("aggregate_all(count, row(_), N)")) == [{"N": 5 * 4 + 2 * 10 * 3}]


@pytest.mark.parametrize(
    "goal", ["once((between(1, inf, N), N < 0))", "( nat(N) -> true )", "aggregate_all(count, nat(_), N)"]
)
def test_endless_search_stops_at_the_step_limit(workbench, goal):
    with pytest.raises(LimitError, match="limit of 50,000 inference steps"):
        list(workbench.query(goal, max_steps=50_000))
