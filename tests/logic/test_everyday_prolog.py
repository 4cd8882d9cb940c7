"""Idioms of ordinary Prolog programs, through the engine and through the export."""

import subprocess

import pytest

import kbl

PROGRAM = r"""
color(red). color(green).
age(tom, 70). age(pam, 68). age(jim, 1).
pair([_, _]).
a --> [a].
b --> [b].
coloring(L) :- L = [A, B], dif(A, B), maplist(color, L).
negated(L) :- pair(L), L = [A, B], \+ A = B, maplist(color, L).
phrases(X-Y) :- phrase((a, b), X), phrase((b, a), Y).
oldest(R) :- aggregate_all(max(A + 1, P), age(P, A), R).
youngest(P) :- aggregate_all(min(A, Name), age(Name, A), min(_, P)).
nobody(R) :- aggregate_all(max(A, P), (age(P, A), A > 99), R).
replaced(L) :- select(b, [a, b, b], x, L).
sets(L) :- member(L, [[a], [a, a], [c]]), subset(L, [a, b]), is_set(L).
lengths(L) :- same_length([1, 2], L), L = [x|T], T = [y].
joined(A-B) :- atomic_list_concat([a, 1], '_', A), atomic_list_concat([x, y], B).
parts(L) :- atomic_list_concat(L, '/', 'a/b').
"""
EXPECTED_ANSWERS = {
    "coloring": ["[green,red]", "[red,green]"],
    "negated": ["[green,red]", "[red,green]"],
    "phrases": ["[a,b]-[b,a]"],
    "oldest": ["max(71,tom)"],
    "youngest": ["jim"],
    "nobody": [],
    "replaced": ["[a,b,x]", "[a,x,b]"],
    "sets": ["[a]"],
    "lengths": ["[x,y]"],
    "joined": ["a_1-xy"],
    "parts": ["[a,b]"],
}
TEMPORAL_RESULTS = {
    '"2024-03-04" + "1h30m"': "2024-03-04T01:30",
    '"2024-03-04" - "1h"': "2024-03-03T23:00",
    '"09:30" + "2024-03-04"': "2024-03-04T09:30",
    '"2024-03-04T09:15" - "2024-03-04"': "9h15m",
    '"2024-03-05" - "2024-03-04T09:15"': "14h45m",
    '"2024-03-04" + 2': "2024-03-06",
}


@pytest.fixture
def workbench(tmp_path):
    (path := tmp_path / "everyday.pl").write_text(PROGRAM)
    return kbl.load(path)


@pytest.fixture
def query_export(program, tmp_path):
    """A function that returns the sorted values of X in each goal, from SWI-Prolog on the export of a workbench."""

    def run_goals(workbench, goals):
        (path := tmp_path / "export.pl").write_text(workbench.export("prolog"))
        script = ", ".join(f"forall({goal}, (write(X), write(' '))), nl" for goal in goals)
        command = [program("swipl"), "-q", "-g", script, "-t", "halt", path]
        process = subprocess.run(command, capture_output=True, text=True, input="", check=True)
        return [sorted(line.split()) for line in process.stdout.splitlines()]

    return run_goals


def get_values(workbench, goal):
    return sorted(str(row[0]).replace(" ", "") for row in workbench.solve(goal).rows)


@pytest.mark.parametrize("name", EXPECTED_ANSWERS)
def test_idiom_has_its_answers_and_proofs(workbench, name):
    assert get_values(workbench, f"{name}(X)") == EXPECTED_ANSWERS[name]
    assert sum(proof.holds for proof in workbench.why(f"{name}(X)")) == len(EXPECTED_ANSWERS[name])


def test_export_has_the_same_answers(workbench, query_export):
    actual = query_export(workbench, [f"{name}(X)" for name in EXPECTED_ANSWERS])
    assert dict(zip(EXPECTED_ANSWERS, actual)) == EXPECTED_ANSWERS


def test_export_scales_a_date_that_meets_seconds(query_export):
    workbench = kbl.loads("".join(f"t({index}, X) :- X is {text}.\n" for index, text in enumerate(TEMPORAL_RESULTS)))
    goals = [f"t({index}, X)" for index in range(len(TEMPORAL_RESULTS))]
    expected = [[result] for result in TEMPORAL_RESULTS.values()]
    assert [get_values(workbench, goal) for goal in goals] == expected
    assert query_export(workbench, goals) == expected
