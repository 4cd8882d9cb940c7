"""Closures and grammar bodies in a query."""

import pytest

import kbl

PROGRAM = """
add(X, Y) :- Y is X + 1.
add(N, X, Y) :- Y is X + N.
incremented(Xs, Ys) :- maplist(add, Xs, Ys).
greeting --> [hello], ['Ann'].
"""


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("maplist(add, [1, 2], X)", [2, 3]),
        ("maplist(add(10), [1, 2], X)", [11, 12]),
        ("findall(Y, maplist(add, [1], Y), X)", [[2]]),
        ("foldl(add, [1, 2], 0, X), 'A' \\== b", 3),
        ("phrase((greeting, [bye]), X)", ["hello", "Ann", "bye"]),
        ("aggregate_all(max(V, K), member(K - V, [a - 1, b - 2]), max(_, X))", "b"),
    ],
)
def test_query_takes_closures(tmp_path, goal, expected):
    (path := tmp_path / "closures.pl").write_text(PROGRAM)
    workbench = kbl.load(path)
    theory = workbench.knowledge.theory
    assert list(workbench.query(goal)) == [{"X": expected}]
    assert workbench.why(goal)[0].holds
    assert workbench.knowledge.theory == theory


@pytest.mark.parametrize("goal", ['call("Ann", X)', "call('Ann', X)"])
def test_own_predicate_hides_call(goal):
    assert list(kbl.loads('call("Ann", bob).').query(goal)) == [{"X": "bob"}]
