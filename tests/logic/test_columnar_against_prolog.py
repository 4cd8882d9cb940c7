"""Seeded random stratified programs with negation, arithmetic and aggregates: both evaluators against SWI-Prolog."""

import json
import random
import subprocess

import pytest

import kbl
from kbl.logic.columnar import batches, constants, interpreter, joins, search, stages, subsumption
from kbl.logic.engine import solver

PROGRAM_COUNT = 15
DOMAIN_SIZE = 6
VARIABLES = ["X", "Y", "Z"]
FACT_ARITIES = {"e": 2, "f": 3, "g": 1}
# In each stratum: the mutually recursive predicates, which Prolog tables, and then one that has duplicate solutions.
STRATA = [({"p": 2, "q": 2}, {"a": 2}), ({"r": 3, "s": 1}, {"b": 2}), ({"t": 2}, {"c": 3})]


def generate_call(rng, arities, terms):
    name = rng.choice(list(arities))
    args = (rng.sample(terms, len(terms)) * arities[name])[: arities[name]]
    if rng.random() < 0.15:  # a constant or a repeated variable, which leaves few answers
        args[0] = rng.choice([args[-1], str(rng.randrange(DOMAIN_SIZE))])
    return f"{name}({', '.join(args)})", [arg for arg in args if arg in VARIABLES]


def generate_aggregate(rng, arities, key):
    """Return a goal that binds A, from solutions that may repeat."""
    name = rng.choice([name for name, arity in arities.items() if arity > 1])
    goal = f"{name}({key}, U{', _' * (arities[name] - 2)})"
    goal = rng.choice([goal, goal, f"({goal}, e(U, _))", f"({goal} ; g(U))", f"({goal}, \\+ g(U), U =< 4)"])
    return rng.choice(
        [
            f"aggregate_all(count, {goal}, A)",
            f"aggregate_all(sum(U * 2 + 1), {goal}, A)",
            f"aggregate_all(max(U), {goal}, A)",
            f"aggregate_all(min(U), {goal}, A)",
            f"aggregate_all(set(U), {goal}, L), length(L, A)",
            f"findall(U, {goal}, L), sum_list(L, A)",
            f"findall(U, {goal}, L), member(A, L)",
        ]
    )


def generate_rule(rng, head_arities, lower_arities, recursive_arities):
    """Return a rule that Prolog can run from left to right."""
    calls = [generate_call(rng, lower_arities, VARIABLES) for _ in range(rng.randint(1, 2))]
    if recursive_arities:
        calls.insert(rng.randrange(len(calls) + 1), generate_call(rng, recursive_arities, VARIABLES))
    body = [text for text, _ in calls]
    bound = [*variables for _, variables in calls] or ["0"]
    left, right = rng.choice(bound), rng.choice(bound)
    binding_goals = [
        f"W is ({left} * 2 - {right} + 1) mod {DOMAIN_SIZE}",
        f"W is abs(({left} - 7) // 2)",
        f"(e({left}, W) ; f({right}, _, W), W > 1)",
        f"between({left}, {right}, W)",
        *(f"{generate_aggregate(rng, lower_arities, left)}, W is A mod {DOMAIN_SIZE}" for _ in range(4)),
    ]
    if rng.random() < 0.5:
        body.append(rng.choice(binding_goals))
        bound += ["W", "W"]
    filter_goals = [
        f"\\+ {generate_call(rng, lower_arities, [*bound, '_'])[0]}",
        f"{left} \\= {right}",
        f"{left} =< {right}",
    ]
    if rng.random() < 0.4:
        body.append(rng.choice(filter_goals))
    return f"{generate_call(rng, head_arities, bound)[0]} :- {', '.join(body)}."


def generate_program(seed):
    """Return the text of a program, and queries with their variables."""
    rng = random.Random(seed)
    clauses = [
        f"{name}({', '.join(str(rng.randrange(DOMAIN_SIZE)) for _ in range(arity))})."
        for name, arity in FACT_ARITIES.items()
        for _ in range(4 * arity)
    ]
    arities = dict(FACT_ARITIES)
    for recursive, plain in STRATA:
        for name, arity in recursive.items():
            head = {name: arity}
            clauses += [generate_rule(rng, head, arities, callees) for callees in ({}, head, recursive)]
        arities |= recursive
        clauses += [generate_rule(rng, plain, arities, {}) for _ in range(2)]
        arities |= plain
    derived = {name: arity for name, arity in arities.items() if name not in FACT_ARITIES}
    queries = [(f"{name}({', '.join(VARIABLES[:arity])})", VARIABLES[:arity]) for name, arity in derived.items()]
    for _ in range(4):
        call, variables = generate_call(rng, derived, ["X", "Y", "2"])
        queries.append((call, list(dict.fromkeys(variables))))
        queries.append((f"aggregate_all(count, {call}, N)", ["N"]))
        queries.append((f"e(X, Y), \\+ {call}", ["X", "Y"]))
    return "\n".join(clauses), queries


@pytest.fixture(scope="module")
def solved_programs(program, tmp_path_factory):
    """Each program's text, with each query and the answers of SWI-Prolog as sorted rows."""
    directory = tmp_path_factory.mktemp("prolog")
    programs = [generate_program(seed) for seed in range(PROGRAM_COUNT)]
    tabled = ", ".join(f"{name}/{arity}" for recursive, _ in STRATA for name, arity in recursive.items())
    lines = []
    for index, (text, queries) in enumerate(programs):
        header = f":- module(m{index}, []).\n:- style_check(-singleton).\n:- table {tabled}.\n"
        (directory / f"m{index}.pl").write_text(f"{header}{text}\n")
        lines.append(f":- use_module(m{index}).")
        for query, variables in queries:
            lines.append(f":- findall([{', '.join(variables)}], m{index}:({query}), R), sort(R, S), print(S), nl.")
    (directory / "all.pl").write_text("\n".join([*lines, ":- halt.\n"]))
    process = subprocess.run(
        [program("swipl"), "-q", "all.pl"], cwd=directory, capture_output=True, text=True, input=""
    )
    assert "ERROR" not in process.stderr, process.stderr
    outputs = iter(process.stdout.splitlines())
    return [(text, [(query, json.loads(next(outputs))) for query, _ in queries]) for text, queries in programs]


def forbid_fallback(monkeypatch):
    def fail(self):
        pytest.fail("the query left the columnar evaluator")

    monkeypatch.setattr(batches.UnsupportedPlan, "__init__", fail)


def assert_same_answers(solved_programs):
    answer_count = 0
    for text, solved_queries in solved_programs:
        workbench = kbl.loads(text)
        for query, expected in solved_queries:
            actual = sorted(list(answer.values()) for answer in workbench.query(query))
            assert actual == expected, f"{query}\n{text}"
            answer_count += len(actual)
    assert answer_count > 50 * len(solved_programs)


@pytest.mark.filterwarnings("ignore::kbl.KblWarning")
@pytest.mark.parametrize("evaluator", ["rows", "columns", "columns in small batches", "rows, columns, then rows"])
def test_answers_match_prolog(evaluator, solved_programs, monkeypatch):
    monkeypatch.setattr(solver, "_MIN_COLUMNAR_STEPS_PER_BATCH", 0)
    monkeypatch.setattr(solver, "MIN_COLUMNAR_STEPS", 10**9 if evaluator == "rows" else 0)
    if evaluator.startswith("columns"):
        monkeypatch.setattr(interpreter, "_MIN_MEAN_BATCH_SIZE", 0)
        forbid_fallback(monkeypatch)
    if evaluator == "columns in small batches":
        solved_programs = solved_programs[::3]
        for module in (constants, interpreter, joins, search, stages):
            monkeypatch.setattr(module, "BATCH_SIZE", 8)
        monkeypatch.setattr(subsumption, "_MIN_GENERALIZED_CALLS", 1)
        monkeypatch.setattr(subsumption, "_MIN_CALLS_PER_VALUE", 1)
        monkeypatch.setattr(subsumption, "_MAX_NONLINEAR_CALLS", 5)
    if evaluator == "rows, columns, then rows":
        solved_programs = solved_programs[1::3]
        monkeypatch.setattr(solver, "MIN_COLUMNAR_STEPS", 50)
        monkeypatch.setattr(interpreter, "_BATCH_COUNT_ALLOWANCE", 15)
    assert_same_answers(solved_programs)
