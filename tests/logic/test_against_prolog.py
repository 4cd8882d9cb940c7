"""Differential tests on seeded random programs: answers against SWI-Prolog, proofs against a brute-force search."""

import itertools
import random
import subprocess
from typing import NamedTuple

import pytest

import kbl
from kbl.language.parser import parse_goal
from kbl.logic.engine.solver import Engine
from kbl.logic.unification import substitute
from kbl.model.terms import Clause, Struct, format_term, get_variables

CONSTANTS = ["0", "1", "2", "3"]
VARIABLES = ["X", "Y", "Z", "W"]
FACT_ARITIES = {"e": 2, "f": 2, "g": 1}
STRATA = [{"p": 2, "q": 1}, {"r": 2, "s": 3}, {"t": 1, "u": 2}]  # each maps its predicates to their arities
DERIVED_ARITIES = {**stratum for stratum in STRATA}
RULES_PER_STRATUM = 4

CANDIDATE_TERM_PROBABILITY = 0.85  # that an argument is one of the given terms, rather than a random constant
BINDING_GOAL_PROBABILITY = 0.4
FILTER_GOAL_PROBABILITY = 0.5


class Literal(NamedTuple):
    text: str
    variables: list[str]


class RandomProgram(NamedTuple):
    clauses: list[str]
    queries: list[str]


def generate_literal(rng, arities, candidate_terms):
    name = rng.choice(list(arities))
    args = [
        rng.choice(candidate_terms if rng.random() < CANDIDATE_TERM_PROBABILITY else CONSTANTS)
        for _ in range(arities[name])
    ]
    return Literal(f"{name}({', '.join(args)})", [arg for arg in args if arg in VARIABLES])


def generate_fact(rng, name, arity):
    return generate_literal(rng, {name: arity}, CONSTANTS).text + "."


def generate_rule(rng, stratum_index, pure_datalog):
    """Return a rule that Prolog can run from left to right: filters follow the goals that bind their variables."""
    stratum = STRATA[stratum_index]
    lower_arities = FACT_ARITIES | {**lower_stratum for lower_stratum in STRATA[:stratum_index]}
    literals = [
        generate_literal(rng, rng.choice([FACT_ARITIES, lower_arities | stratum]), VARIABLES[:3])
        for _ in range(rng.randint(1, 3))
    ]
    body = [literal.text for literal in literals]
    bound_terms = [*literal.variables for literal in literals] or CONSTANTS
    left, right = rng.choice(bound_terms), rng.choice(bound_terms)

    binary_predicate = rng.choice([name for name, arity in stratum.items() if arity == 2])
    binding_goals = [
        f"W is ({left} * 2 + {right} + 1) mod 4",
        f"W is max({left}, {right}) // 2",
        f"(e({left}, W) ; {binary_predicate}(W, {right}), W > 0)",
        f"findall(V, f({left}, V), L), length(L, W)",
        f"member(W, [{left}, 1, {right}])",
        f"between({left}, {right}, W)",
        f"k(W, [{left}]) = k({right}, [_|_])",
    ]
    if not pure_datalog and rng.random() < BINDING_GOAL_PROBABILITY:
        body.append(rng.choice(binding_goals))
        bound_terms = [*bound_terms, "W", "W"]  # twice, so that it is chosen more often

    filter_goals = [
        f"\\+ {generate_literal(rng, lower_arities, [*bound_terms, '_']).text}",
        f"{left} \\= {right}",
        f"{left} =< {right}",
        f"\\+ (e({left}, U), U > {right})",
    ]
    if not pure_datalog and rng.random() < FILTER_GOAL_PROBABILITY:
        body.append(rng.choice(filter_goals))
    return f"{generate_literal(rng, stratum, bound_terms).text} :- {', '.join(body)}."


def generate_program(seed, pure_datalog=False):
    rng = random.Random(seed)
    facts = [generate_fact(rng, name, arity) for name, arity in FACT_ARITIES.items() for _ in range(2 * arity + 1)]
    base_cases = [generate_fact(rng, name, arity) for name, arity in DERIVED_ARITIES.items()]
    rules = [generate_rule(rng, index, pure_datalog) for index in range(len(STRATA)) for _ in range(RULES_PER_STRATUM)]
    open_queries = [f"{name}({', '.join(VARIABLES[:arity])})" for name, arity in DERIVED_ARITIES.items()]
    random_queries = [generate_literal(rng, DERIVED_ARITIES, ["X", "Y", "2"]).text for _ in range(8)]
    return RandomProgram(list(dict.fromkeys([*facts, *base_cases, *rules])), open_queries + random_queries)


def solve_with_prolog(swipl_path, directory, programs):
    """Return, for each program and each of its queries, the set of the query's proved instances."""
    tabled_predicates = ", ".join(f"{name}/{arity}" for name, arity in DERIVED_ARITIES.items())
    directives = []
    for index, (clauses, queries) in enumerate(programs):
        module = f"m{index}"
        header = [
            f":- module({module}, []).",
            ":- style_check(-singleton), style_check(-discontiguous).",
            f":- table {tabled_predicates}.",
        ]
        (directory / f"{module}.pl").write_text("\n".join([*header, *clauses, ""]))
        directives.append(f":- use_module({module}).")
        for query in queries:
            directives.append(f":- Goal = ({query}), forall({module}:Goal, (write(Goal), write(' '))), nl.")
    (directory / "all.pl").write_text("\n".join([*directives, ":- halt.", ""]))
    command = [swipl_path, "-q", "all.pl"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300, input="")
    assert "ERROR" not in process.stderr, process.stderr
    output_lines = iter(process.stdout.split("\n"))
    return [[set(next(output_lines).split()) for _ in queries] for _, queries in programs]


def format_like_prolog(term):
    return format_term(term).replace(" ", "")


def solve_with_engine(engine, query):
    """Return the set of the query's proved instances, and assert that no answer is repeated."""
    (goal,) = parse_goal(query)
    instances = [format_like_prolog(substitute(goal, answer)) for answer in engine.iter_answers(goal)]
    assert len(instances) == len(set(instances))
    return set(instances)


def shuffle_clauses_and_goals(theory, seed):
    rng = random.Random(seed)
    clauses = rng.sample(theory, len(theory))
    return [Clause(clause.head, tuple(rng.sample(clause.body, len(clause.body)))) for clause in clauses]


def test_answers_match_prolog_in_any_clause_and_goal_order(program, tmp_path):
    programs = [generate_program(seed) for seed in range(80)]
    expected_by_program = solve_with_prolog(program("swipl"), tmp_path, programs)
    assert sum(len(answers) for expected in expected_by_program for answers in expected) > 2000
    top_query_index = len(DERIVED_ARITIES) - 1  # the open query of the last predicate in the top stratum
    for seed, ((clauses, queries), expected) in enumerate(zip(programs, expected_by_program)):
        theory = kbl.loads("\n".join(clauses)).knowledge.theory
        shuffled_engine = Engine(shuffle_clauses_and_goals(theory, seed))
        for engine in (Engine(theory), shuffled_engine):
            assert [solve_with_engine(engine, query) for query in queries] == expected, seed
        proofs = shuffled_engine.find_proofs(parse_goal(queries[top_query_index]))
        assert {format_like_prolog(proof.goal) for _, proof in proofs} == expected[top_query_index], seed


LIST_THEORY = """
app([], L, L).
app([H|T], L, [H|R]) :- app(T, L, R).
sel(X, [X|T], T).
sel(X, [H|T], [H|R]) :- sel(X, T, R).
perm([], []).
perm(L, [H|T]) :- sel(H, L, R), perm(R, T).
safe([]).
safe([Q|Qs]) :- no_attack(Q, Qs, 1), safe(Qs).
no_attack(_, [], _).
no_attack(Q, [R|Rs], D) :- abs(Q - R) =\\= D, E is D + 1, no_attack(Q, Rs, E).
queens(N, Qs) :- findall(I, between(1, N, I), Is), perm(Is, Qs), safe(Qs).
flat(leaf(X), [X|T], T).
flat(node(A, B), L, T) :- flat(A, L, M), flat(B, M, T).
plus(z, N, N).
plus(s(M), N, s(K)) :- plus(M, N, K).
right(A, B, [A, B|_]).
right(A, B, [_|T]) :- right(A, B, T).
street(S) :- length(S, 3), right(h(red, _), h(_, cat), S), right(h(_, dog), h(red, _), S),
    member(h(blue, dog), S), member(h(green, _), S), member(h(_, fish), S).
same(X, X).
twice(X, Y) :- same(X, Z), same(Z, Y), member(Y, [1, 2]).
gcd(A, 0, A).
gcd(A, B, G) :- B > 0, C is A mod B, gcd(B, C, G).
sums(S, A, B) :- findall(Y, (member(X, [3, -1, 3]), Y is X // 2), L), sum_list(L, S), min_list(L, A), max_list(L, B).
p(0, 0). q(0). r(0, 0). s(0, 0, 0). t(0). u(0, 0).
"""


def test_lists_and_nonground_answers_match_prolog(program, tmp_path):
    queries = [
        "app(X, Y, [1, 2, 3])",
        "app([1], [2], Z)",
        "queens(6, Q)",
        "plus(X, Y, s(s(z)))",
        "street(S)",
        "flat(node(node(leaf(1), leaf(2)), leaf(3)), L, [])",
        "twice(X, Y)",
        "gcd(84, 36, G)",
        "sums(S, A, B)",
    ]
    (expected,) = solve_with_prolog(program("swipl"), tmp_path, [([LIST_THEORY], queries)])
    engine = kbl.loads(LIST_THEORY).knowledge.engine
    assert all(expected)
    assert [solve_with_engine(engine, query) for query in queries] == expected


class ProofTree(NamedTuple):
    clause_index: int
    goal: Struct
    children: tuple[ProofTree, ...]


def get_tie_break_key(tree):
    return tree.clause_index, [get_tie_break_key(child) for child in tree.children]


def iter_ground_instances(theory):
    """Yield (clause index, head, body) for every assignment of constants to each clause's variables."""
    for clause_index, clause in enumerate(theory):
        variables = get_variables(*clause.body)
        for values in itertools.product(map(int, CONSTANTS), repeat=len(variables)):
            bindings = dict(zip(variables, values))
            yield clause_index, substitute(clause.head, bindings), [substitute(goal, bindings) for goal in clause.body]


def find_minimal_proofs(theory):
    """Return each provable goal's minimum-height proof by naive bottom-up evaluation, one height per iteration."""
    instances = list(iter_ground_instances(theory))
    proofs = {}
    while True:
        new_proofs = [
            ProofTree(clause_index, head, tuple(proofs[goal] for goal in body))
            for clause_index, head, body in instances
            if head not in proofs and all(goal in proofs for goal in body)
        ]
        if not new_proofs:
            return proofs
        for tree in sorted(new_proofs, key=get_tie_break_key):
            proofs.setdefault(tree.goal, tree)


@pytest.mark.parametrize("seed", range(25))
def test_proof_has_minimum_height_with_ties_broken_by_clause_then_fact_order(seed):
    theory = kbl.loads("\n".join(generate_program(seed, pure_datalog=True).clauses)).knowledge.theory
    engine = Engine(theory)

    def convert_to_tree(proof):
        return ProofTree(theory.index(proof.clause), proof.goal, tuple(map(convert_to_tree, proof.children)))

    for goal, expected in find_minimal_proofs(theory).items():
        assert convert_to_tree(engine.prove(goal)) == expected
