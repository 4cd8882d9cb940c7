"""`aggregate_all`, and the counting of solutions that it shares with `findall`."""

import pytest

import kbl
from kbl.support.errors import KblError

THEORY = """
account(a). account(b). account(c).
pay(a, 1, 10). pay(a, 2, 10). pay(a, 3, 25). pay(b, 4, 0.5). pay(b, 5, "?").
payer(A) :- pay(A, _, _).
edge(1, 2). edge(1, 3). edge(2, 4). edge(3, 4). edge(4, 1).
path(X, Y) :- edge(X, Y).
path(X, Z) :- edge(X, Y), path(Y, Z).
source(X) :- path(X, _).
"""


def find_rows(goal):
    return sorted(tuple(answer.values()) for answer in kbl.loads(THEORY).query(goal))


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [
        ("count", [("a", 3), ("b", 2), ("c", 0)]),
        ("sum(X)", [("a", 45), ("b", 0.5), ("c", 0)]),
        ("sum(2 * X)", [("a", 90), ("b", 1), ("c", 0)]),
        ("max(X)", [("a", 25), ("b", 0.5)]),
        ("min(X)", [("a", 10), ("b", 0.5)]),
        ("mean(X)", [("a", 15), ("b", 0.5)]),
        ("bag(X)", [("a", [10, 10, 25]), ("b", [0.5, "?"]), ("c", [])]),
        ("set(X)", [("a", [10, 25]), ("b", [0.5, "?"]), ("c", [])]),
    ],
)
def test_aggregate_per_group_skips_unknown_values(aggregate, expected):
    assert find_rows(f"aggregate_all({aggregate}, pay(A, _, X), R), account(A)") == expected


@pytest.mark.parametrize(
    ("goal", "expected_count"),
    [
        ("payer(_)", 5),
        ("(payer(A), payer(A))", 13),
        ("(account(_) ; account(_))", 6),
        ("member(_, [x, x])", 2),
        ("path(1, _)", 4),
        ("path(_, _)", 16),
        ("source(1)", 4),
    ],
)
def test_only_recursive_predicates_have_distinct_solutions(goal, expected_count):
    query = f"aggregate_all(count, {goal}, N), findall(x, {goal}, L), length(L, M)"
    assert find_rows(query) == [(expected_count, ["x"] * expected_count, expected_count)]


def test_unknown_aggregate_is_an_error_at_load():
    with pytest.raises(KblError, match=r"median\(X\) is not an aggregate"):
        kbl.loads("p(1). q(M) :- aggregate_all(median(X), p(X), M).")
