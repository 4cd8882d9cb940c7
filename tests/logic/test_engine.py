"""The engine: scaling, resource limits, arithmetic, goal ordering, static checks and failure analysis."""

import pickle
from itertools import islice, permutations

import pytest

import kbl
from kbl.language.parser import parse_goal
from kbl.logic.engine.solver import Engine
from kbl.logic.proofs.failure_analysis import find_closest_proof
from kbl.logic.transforms.unfolding import unfold
from kbl.logic.unification import match_pattern, resolve, restore_variable_names, unify
from kbl.model.terms import Clause, Struct, Var, make_list
from kbl.support.errors import KblError, LimitError

THEORY = """
edge(a, b). edge(b, c). edge(c, a).
left(X, Y) :- edge(X, Y).
left(X, Z) :- left(X, Y), edge(Y, Z).
right(X, Y) :- edge(X, Y).
right(X, Z) :- edge(X, Y), right(Y, Z).
len([], 0).
len([_|T], N) :- len(T, M), N is M + 1.
nat(0).
nat(N) :- nat(M), N is M + 1.
peano(z).
peano(s(X)) :- peano(X).
wrap(X) :- wrap(f(X)).
double(X) :- double(f(X, X)).
square(2).
square(Y) :- square(X), Y is X * X.
big(X) :- X > 3.
"""
CHAIN_LENGTH = 10_000


@pytest.fixture(scope="module")
def engine():
    return kbl.loads(THEORY).knowledge.engine


@pytest.fixture(scope="module")
def chain_engine(engine):
    clauses = [*definition for definition in engine.definitions.values()]
    edges = [Clause(Struct("edge", (node, node + 1))) for node in range(CHAIN_LENGTH)]
    return Engine(clauses + edges)


def solve_query(engine, query, max_steps=None):
    return [*batch for batch in engine.iter_answer_batches(parse_goal(query), max_steps=max_steps)]


@pytest.mark.parametrize("goal", ["left(0, Y)", "right(0, Y)", f"left(X, {CHAIN_LENGTH})"])
def test_step_count_is_linear_in_chain_length(chain_engine, goal):
    initial_steps = chain_engine.step_count
    assert len(solve_query(chain_engine, goal)) == CHAIN_LENGTH
    assert chain_engine.step_count - initial_steps < 12 * CHAIN_LENGTH


def test_deep_proof_is_built_and_formatted(chain_engine):
    lines = str(chain_engine.prove(parse_goal(f"right(0, {CHAIN_LENGTH})"))).splitlines()
    assert len(lines) == 2 * CHAIN_LENGTH
    assert lines[-1].strip() == f"[{CHAIN_LENGTH}] edge({CHAIN_LENGTH - 1}, {CHAIN_LENGTH})"


def test_long_lists_and_deep_terms_do_not_overflow_the_stack(engine):
    items = make_list(range(20_000))
    assert items == make_list(range(20_000)) != make_list(range(20_001))
    assert list(engine.iter_answers(Struct("len", (items, Var("N"))))) == [{Var("N"): 20_000}]
    *_, answer = islice(engine.iter_answers(parse_goal("peano(X)")), 5001)
    assert str(answer[Var("X")]) == "s(" * 5000 + "z" + ")" * 5000


def test_rules_are_indexed_by_their_first_argument():
    rule_count = 2000
    rules = [Clause(Struct("p", (index + 1,)), (Struct("p", (index,)),)) for index in range(rule_count)]
    engine = Engine([*rules, Clause(Struct("p", (0,)))])
    assert engine.is_provable(Struct("p", (rule_count,)))
    assert engine.step_count < 10 * rule_count


def test_user_predicate_is_not_mode_checked_as_the_builtin_it_shadows():
    workbench = kbl.loads("member(ann, chess).\nclubbable(P) :- member(P, Club), Club \\= golf.")
    assert list(workbench.query("clubbable(P)")) == [{"P": "ann"}]


def test_equation_binds_variables_when_neither_side_is_ground():
    assert list(kbl.loads("p(X) :- f(W, [X]) = f(X, [_|_]), W > 0.").query("p(1)")) == [{}]


def test_guarded_recursion_terminates_in_every_goal_order():
    for body in permutations(["N > 0", "M is N - 1", "fact(M, G)", "F is N * G"]):
        workbench = kbl.loads(f"fact(0, 1).\nfact(N, F) :- {', '.join(body)}.")
        assert list(workbench.query("fact(5, F)")) == [{"F": 120}], body


def test_many_strata_do_not_overflow_the_stack():
    rules = [Clause(Struct(f"p{index + 1}"), (Struct("not", (Struct(f"p{index}"),)),)) for index in range(2001)]
    engine = Engine([Clause(Struct("p0")), *rules])
    assert engine.is_provable(Struct("p2000")) is True
    assert engine.is_provable(Struct("p2001")) is False


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("nat(-1)", "inference steps"),
        ("not nat(-1)", "inference steps"),
        ("findall(N, nat(N), L)", "inference steps"),
        ("len(L, N)", "inference steps"),
        ("wrap(X)", "inference steps"),
        ("wrap(a)", "levels of nesting"),
        ("double(a)", "symbols"),
        ("square(3)", "size of numbers"),
        ("X is 9 ** 9 ** 9", "size of numbers"),
        ("X is 1e308 * 10", "size of numbers"),
        ("length(L, 1000000000)", "at most"),
    ],
)
def test_nonterminating_query_raises_limit_error_and_leaves_engine_usable(engine, goal, message):
    with pytest.raises(LimitError, match=message):
        solve_query(engine, goal, max_steps=1_000_000)
    assert solve_query(engine, "nat(3)") == [()]


def test_step_limit_hint_names_python_parameters(engine):
    with pytest.raises(LimitError, match="max_steps=") as error:
        solve_query(engine, "nat(-1)", max_steps=1_000)
    assert "--" not in str(error.value)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("7 / 2", 3.5),
        ("-7 // 2", -3),
        ("-7 mod 2", 1),
        ("2 ** 100", 2**100),
        ("2 ** -1", 0.5),
        ("max(1, 2.0, -3) + abs(-1)", 3),
        ('"2020-02-28" + 2', "2020-03-01"),
        ("1 / 0", None),
        ("log(0)", None),
        ("(-8) ** 0.5", None),
    ],
)
def test_arithmetic_returns_value_or_fails_if_undefined(engine, expression, expected):
    assert solve_query(engine, f"X is {expression}") == ([] if expected is None else [(expected,)])


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("big(X)", "X has no value in X > 3"),
        ("big(a)", "not a number"),
        ("X \\= a, X = Y", "no value"),
        ("member(X, L)", "L has no value"),
        ("sum_list(a, S)", "not a list"),
        ('X = "2020-01-01", X > 3', "a date with a number"),
        ("missing(a)", "unknown predicate"),
    ],
)
def test_unbound_or_ill_typed_goal_raises_error(engine, goal, message):
    with pytest.raises(KblError, match=message):
        solve_query(engine, goal)


def test_call_is_delayed_until_its_inputs_are_bound(engine):
    assert solve_query(engine, "big(Y), Y is X + 1, member(X, [1, 3])") == [(4, 3)]


def test_step_count_is_independent_of_earlier_queries(engine):
    step_counts = []
    for goal in ["left(a, a)", "left(X, Y)", "left(a, a)"]:
        initial_steps = engine.step_count
        solve_query(engine, goal)
        step_counts.append(engine.step_count - initial_steps)
    assert step_counts[0] == step_counts[2] > 0


def test_failure_analysis_selects_clause_with_fewest_failed_conditions():
    engine = kbl.loads("""
        cup(X) :- glass(X), light(X), clear(X).
        cup(X) :- light(X), part(X, P), colour(P, red), not broken(X).
        light(o). part(o, p). colour(p, blue). glass(g). clear(g). broken(g).
    """).knowledge.engine
    assert str(find_closest_proof(engine, parse_goal("cup(o)"))).splitlines() == [
        "cup(o)  (not proved)",
        "  light(o)",
        "  part(o, p)",
        "  colour(p, red)  <- fails",
        "    but colour(p, blue)",
        "  not broken(o)",
    ]


def test_failure_analysis_terminates_on_cyclic_data(engine):
    for goal in ["left(a, z)", "right(a, z)"]:
        assert "z)  <- fails" in str(find_closest_proof(engine, parse_goal(goal)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("likes(ann, tea).\np(X) :- like(X, _).", "2:9: error: unknown predicate like/2; did you mean 'likes'"),
        ("q(a, b).\np(X) :- q(X).", "2:9: error: q takes 2 arguments, not 1"),
        ("p(X) :- X > Y + Y.", "1:13: error: Y has no value"),
        ("p(X) :- X > sqr(2).", "did you mean 'sqrt'"),
        ("attribute sky: {sunny, rain}\np(E) :- sky(E, Sunny).", "2:16: error: Sunny starts with a capital"),
        ("parent(ann, bob).\nparent(Ann, cy).", "did you mean ann"),
        ("p(X) :- q(X), not r(X).\nr(X) :- p(X).\nq(a).", "recursion through not or findall: p/1 -> r/1 -> p/1"),
        ("p(L) :- findall(X, p(X), L).", "recursion through not or findall"),
    ],
)
def test_static_errors_are_reported_with_their_position(text, message):
    with pytest.raises(KblError) as error:
        kbl.loads(text)
    assert message in str(error.value)


def test_singleton_variable_that_matches_no_atom_is_a_warning():
    (problem,) = kbl.loads("parent(Ann, bob).").knowledge.problems
    assert problem.severity == "warning"
    assert 'write ann or "Ann"' in problem.hint


def test_unification_applies_occurs_check():
    x, y = Var("X"), Var("Y")
    assert unify(Struct("f", (x, x)), Struct("f", (y, Struct("g", (y,))))) is None


def test_resolve_follows_chained_bindings():
    x, y = Var("X"), Var("Y")
    assert resolve(x, unify(Struct("f", (x, y)), Struct("f", (y, 1)))) == 1


def test_matching_binds_only_pattern_variables():
    x, y = Var("X"), Var("Y")
    assert match_pattern(Struct("f", (x,)), Struct("f", (y,))) == {x: y}
    assert match_pattern(Struct("f", (1,)), Struct("f", (y,))) is None


def test_struct_round_trips_through_pickle():
    term = Struct("f", (Var("X"),))
    assert pickle.loads(pickle.dumps(term)) == term


def test_unfolding_unrolls_recursion_to_depth_and_keeps_the_last_call(engine):
    (goal,) = parse_goal("right(X, Y)")
    clauses = unfold(goal, engine.definitions, is_operational=lambda signature: signature == ("edge", 2), depth=1)
    assert [str(restore_variable_names(clause)) for clause in clauses] == [
        "right(X, Y) :- edge(X, Y).",
        "right(X, Y) :- edge(X, Y2), edge(Y2, Y).",
        "right(X, Y) :- edge(X, Y2), edge(Y2, Y3), right(Y3, Y).",
    ]
