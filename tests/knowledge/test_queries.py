"""Queries over cells, results and the theory, from Python and the command line."""

import json
from itertools import islice
from pathlib import Path

import pytest

import kbl
from kbl.support.errors import KblError

SOURCE = """
attribute shape: {polygon: {triangle, square}, oval: {circle}}
attribute code: {"007", 7}
attribute windy, risky: boolean
attribute joined: date
attribute double = age * 2
key name
target play
examples {
  name, shape, code, windy, joined, age, p-12, play
  ann, square, 007, false, 2021-03-04, 70, t, yes
  2, circle, 7, true, 2021-02-04, 30.5, a, no
  cy, ?, *, n/a, ?, ?, t, ?
}
risky(E) :- not shape(E, polygon).
young(E) :- age(E, A), A < 40.
other(E) :- not young(E).
rules r for play {
  [age > 50][windy = false] -> yes
  else -> no
}
"""


def query_values(goal, extra_source=""):
    return [tuple(answer.values()) for answer in kbl.loads(SOURCE + extra_source).query(goal)]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("shape(ann, S)", [("square",), ("polygon",)]),
        ("shape(E, oval)", [(2,)]),
        ("cell(ann, shape, S)", [("square",)]),
        ("cell(cy, A, V)", [("p-12", "t")]),
        ("cell(E, A, 7)", [(2, "code")]),
        ("code(E, C)", [("ann", "007"), (2, 7)]),
        ("windy(E)", [(2,)]),
        ("windy(ann, false)", [()]),
        ("windy(cy, _)", []),
        ('"p-12"(E, a)', [(2,)]),
        ("double(2, D)", [(61,)]),
        ("example(E), not age(E, _)", [("cy",)]),
        ("risky(E)", [(2,), ("cy",)]),
        ("risky(E, false)", [("ann",)]),
        ("other(E)", [("ann",), ("cy",)]),
        ("joined(ann, A), joined(2, B), A > B, D is A - B", [("2021-03-04", "2021-02-04", 28)]),
        ("labelled(E, C)", [("ann", "yes"), (2, "no")]),
        ("predicted(r, E, no)", [(2,), ("cy",)]),
        ("decided_by(R, E, N)", [("r", "ann", 1)]),
        ("mentions(r, 1, A)", [("age",), ("windy",)]),
        ("findall(A, age(_, A), L), X = f([1], Y)", [([30.5, 70], "f([1], _1)", "_1")]),
    ],
)
def test_cells_and_results_are_facts(goal, expected):
    assert query_values(goal) == expected


def test_clauses_for_the_target_shadow_the_labels():
    theory = "play(E, yes) :- young(E)."
    assert query_values("play(E, C)") == [("ann", "yes"), (2, "no")]
    assert query_values("play(E, C)", theory) == [(2, "yes")]
    assert query_values("labelled(E, yes)", theory) == [("ann",)]


def test_facts_extend_a_column_and_shadow_a_built_in():
    assert query_values("age(E, 70)", "age(dan, 70).") == [("ann",), ("dan",)]
    assert query_values("length(X, Y)", "length(rope, 3).") == [("rope", 3)]
    assert query_values("example(X)", "example(mine).") == [("mine",)]
    assert query_values("risky(E, false)", "example(mine).") == [("ann",)]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("yong(E)", "did you mean 'young'"),
        ("young(E, F)", "takes 1 argument"),
        ("predicted(aq, E, C)", "unknown result"),
    ],
)
def test_an_undefined_predicate_or_result_is_an_error(goal, message):
    with pytest.raises(KblError, match=message):
        kbl.loads(SOURCE).query(goal)


def test_an_infinite_search_yields_answers_lazily():
    workbench = kbl.loads("nat(0).\nnat(N) :- nat(M), N is M + 1.\neven(N) :- 0 is N mod 2.")
    assert list(islice(workbench.query("nat(N), not even(N)"), 3)) == [{"N": 1}, {"N": 3}, {"N": 5}]


def test_the_query_command_prints_answers_proofs_and_failures(cli):
    Path("b.kbl").write_text(SOURCE)

    def run_query(goal, *options):
        return cli("query", "b.kbl", "--goal", goal, *options)

    assert run_query("code(E, C)").stdout == 'E = ann, C = "007"\nE = 2, C = 7\n'
    assert run_query("code(E, C)", "--limit", 1).stdout == 'E = ann, C = "007"\n'
    assert json.loads(run_query("young(2)", "--json").stdout)["answers"] == [{}]
    assert run_query("young(2)", "--why").stdout == "yes\nyoung(2)\n  age(2, 30.5)\n  30.5 < 40\n"
    assert (
        run_query("young(ann)", "--why").stdout == "no\nyoung(ann)  (not proved)\n  age(ann, 70)\n  70 < 40  <- fails\n"
    )
    assert "did you mean 'square'" in run_query("shape(E, sqare)").stderr
    limited_run = run_query("between(1, 1000000, X), X < 0", "--max-steps", 1000)
    assert (limited_run.exit_code, limited_run.stdout) == (2, "")
    assert "limit of 1,000 inference steps" in limited_run.stderr


def test_macros_save_steps_and_never_change_an_answer(cli):
    edges = " ".join(f"edge({source}, {target})." for source in range(40) for target in (source + 1, source + 2))
    theory = "path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), path(Y, Z).\n"
    block = "clauses m {\npath(X, Z) :- edge(X, A), edge(A, B), edge(B, Z).\npath(X, Y) :- edge(Y, X).\n}"
    Path("g.kbl").write_text(f"{edges}\n{theory}{block}")

    def run_query(goal, *options):
        return json.loads(cli("query", "g.kbl", "--goal", goal, "--json", *options).stdout)

    for goal in ["path(0, 6)", "path(0, 30)", "path(1, 0)", "path(38, X)"]:
        assert run_query(goal, "--macros", "m")["answers"] == run_query(goal)["answers"]
    assert 3 * run_query("path(0, 6)", "--macros", "m")["steps"] < run_query("path(0, 6)")["steps"]


def test_an_error_quotes_the_original_goal():
    workbench = kbl.loads("p(1).")
    with pytest.raises(KblError, match=r"L has no value in member\(1, L\)"):
        list(workbench.query("member(1, L)"))
    assert list(workbench.query("between(1, 1, X)")) == [{"X": 1}]
    with pytest.raises(KblError, match=r"between\(1, a, X\)"):
        list(workbench.query("between(1, a, X)"))
