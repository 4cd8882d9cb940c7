"""Seeded random stratified programs with aggregates and control constructs, against SWI-Prolog.

The reference tables only the recursive predicates, which fixes how solutions are counted.
"""

import random
import subprocess

import networkx as nx
import pytest

import kbl
from kbl.language.parser import parse_goal
from kbl.logic.unification import substitute
from kbl.model.terms import format_term

PROGRAM_COUNT = 25
CONSTANTS = ["0", "1", "2", "3"]
FACT_NAMES = ["e", "f"]
STRATA = [["p", "q"], ["r", "s"], ["t", "u"]]  # every predicate has arity 2
DERIVED_NAMES = [*stratum for stratum in STRATA]
RULES_PER_STRATUM = 4
FACTS_PER_PREDICATE = 6  # of 16 possible, so that some are repeated

# Each binds Y from X. `{low}` is a predicate of a lower stratum. `{ordered}` is one that reaches no recursion, since
# SWI-Prolog returns the answers of a table in no fixed order.
BINDING_GOALS = [
    "aggregate_all(count, {low}(X, _), N), Y is N mod 4",
    "aggregate_all(count, ({low}(X, V), {low}(V, _) ; e(_, X)), N), Y is N mod 4",
    "aggregate_all(sum(V * 2 + 1), {low}(V, X), N), Y is N mod 4",
    "aggregate_all(max(V), {low}(X, V), Y)",
    "aggregate_all(min(V), ({low}(V, W), W \\== X), Y)",
    "aggregate_all(count, distinct(V, {low}(V, _)), Y)",
    "findall(V, {low}(X, V), L), msort(L, M), nth0(1, M, Y)",
    "setof(V, W^({low}(V, W), W >= X), L), last(L, Y)",
    "bagof(V, {low}(Y, V), L), length(L, N), N > X mod 2",
    "( {low}(X, 1) -> Y = X ; X > 1 -> f(X, Y) ; Y = 3 )",
    "( {ordered}(X, V), V =\\= 2 -> Y = V ; Y = 0 )",
    "( {ordered}(V, Y), V > X -> true )",
    "once({ordered}(Y, X))",
    "e(X, Y), forall({low}(Y, V), V @>= X)",
    "f(Y, X), \\+ {low}(X, Y)",
    "select(Y, [X, 1, X], R), \\+ memberchk(3, R)",
]


def generate_program(seed):
    """Return the text of a program, and the directive that tables its recursive predicates."""
    rng = random.Random(seed)

    def generate_fact(name):
        return f"{name}({rng.choice(CONSTANTS)}, {rng.choice(CONSTANTS)})."

    clauses = [generate_fact(name) for name in FACT_NAMES for _ in range(FACTS_PER_PREDICATE)]
    call_graph = nx.DiGraph()
    call_graph.add_nodes_from([*FACT_NAMES, *DERIVED_NAMES])
    lower_names, recursive_names = list(FACT_NAMES), set()
    for stratum in STRATA:
        ordered_names = [
            name for name in lower_names if recursive_names.isdisjoint({name, *nx.descendants(call_graph, name)})
        ]
        stratum_clauses = list(map(generate_fact, stratum))
        for _ in range(RULES_PER_STRATUM):
            head, first = rng.choice(stratum), rng.choice([*lower_names, *stratum])
            low, ordered = rng.choice(lower_names), rng.choice(ordered_names)
            goal = rng.choice(BINDING_GOALS).format(low=low, ordered=ordered)
            stratum_clauses.append(f"{head}(Z, Out) :- {first}(Z, X), {goal}, Out = Y.")
            call_graph.add_edges_from((head, callee) for callee in (first, low, ordered))
        clauses += rng.sample(stratum_clauses, len(stratum_clauses))
        lower_names += stratum
        recursive_names = {*cycle for cycle in nx.simple_cycles(call_graph)}
    return "\n".join(clauses), "".join(f":- table {name}/2.\n" for name in sorted(recursive_names))


def solve_with_prolog(swipl_path, directory, texts):
    """Return the set of derived facts of each program."""
    solutions = []
    for text in texts:
        (directory / "program.pl").write_text(f":- style_check(-discontiguous), style_check(-singleton).\n{text}\n")
        goal = f"forall((member(P, [{', '.join(DERIVED_NAMES)}]), G =.. [P, _, _], G), writeln(G))"
        command = [swipl_path, "-q", "-g", goal, "-t", "halt", "program.pl"]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60, input="")
        assert not process.stderr
        solutions.append(set(process.stdout.split()))
    return solutions


@pytest.mark.parametrize("seed", range(PROGRAM_COUNT))
def test_answers_proofs_and_export_match_prolog(seed, program, tmp_path):
    text, table_directives = generate_program(seed)
    (tmp_path / "source.pl").write_text(text)
    workbench = kbl.load(tmp_path / "source.pl")
    engine = workbench.knowledge.engine
    texts = [table_directives + text, workbench.export("prolog")]
    expected, exported = solve_with_prolog(program("swipl"), tmp_path, texts)

    goals = [parse_goal(f"{name}(A, B)")[0] for name in DERIVED_NAMES]
    answers = [substitute(goal, answer) for goal in goals for answer in engine.iter_answers(goal)]
    proved_goals = [proof.goal for goal in goals for _, proof in engine.find_proofs(goal)]
    assert {format_term(answer).replace(" ", "") for answer in answers} == expected
    assert set(proved_goals) == set(answers)
    assert exported == expected
