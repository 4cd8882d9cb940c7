"""What `ilp` learns. Each target concept is computed in Python, and the learned clauses are run by the engine."""

import random
from itertools import product

import networkx as nx
import pytest

import kbl


def format_facts(name, rows):
    return "".join(f"{name}({', '.join(map(str, row))}).\n" for row in rows)


def format_examples(name, labels):
    return "".join(
        f"{'positive' if label else 'negative'} {name}({', '.join(map(str, row))}).\n" for row, label in labels.items()
    )


def learn_and_check(background, labels, **options):
    """Learn `target` from two thirds of `labels`, and check the clauses on all of them."""
    training = {row: label for index, (row, label) in enumerate(labels.items()) if index % 3}
    kb = kbl.loads(background + format_examples("target", training))
    program = kb.learn("ilp", **options)
    variables = ", ".join(f"X{index}" for index in range(len(next(iter(labels)))))
    kb.tell(format_facts("case", labels))
    proved = set(kb.solve(f"case({variables}), target({variables})").rows)
    assert proved == {row for row, label in labels.items() if label}, program
    return program


def get_clause_texts(program):
    return [str(clause) for clause in program.clauses]


def make_families(count):
    """Return facts and uncle labels of families in which a father has a brother, a sister and a child."""
    background, labels = "", {}
    for n in range(count):
        background += f"brother(u{n}, f{n}). brother(f{n}, u{n}). sister(a{n}, f{n}). parent(f{n}, c{n}).\n"
        labels[f"u{n}", f"c{n}"] = True
        labels |= dict.fromkeys([(f"a{n}", f"c{n}"), (f"f{n}", f"c{n}"), (f"u{n}", f"c{(n + 1) % count}")], False)
    return background, labels


def make_bags(count, is_positive_member):
    """Return facts and labels of bags, each of which is positive if one of its members is."""
    rng = random.Random(0)
    background, labels = "", {}
    for bag in range(count):
        members = [(rng.choice(["red", "blue", "green"]), rng.randrange(10)) for _ in range(rng.randint(1, 4))]
        for index, (colour, size) in enumerate(members):
            member = f"m{bag}_{index}"
            background += f"holds(b{bag}, {member}). colour({member}, {colour}). size({member}, {size}).\n"
        labels[f"b{bag}",] = any(is_positive_member(*member) for member in members)
    return background, labels


UNCLE_CLAUSES = (
    ["target(A, B) :- brother(A, C), parent(C, B)."],
    ["target(A, B) :- parent(C, B), brother(A, C)."],
    ["target(A, B) :- brother(C, A), parent(C, B)."],
    ["target(A, B) :- parent(C, B), brother(C, A)."],
)


def test_multi_instance_concept_needs_both_conditions_in_one_member():
    program = learn_and_check(*make_bags(150, lambda colour, size: colour == "red" and size > 5))
    assert get_clause_texts(program) == ["target(A) :- holds(A, B), colour(B, red), size(B, C), C > 5."]


def test_disjunctive_concept_gets_a_clause_for_each_case():
    bags = make_bags(240, lambda colour, size: (colour == "red" and size <= 2) or (colour == "blue" and size > 7))
    assert len(learn_and_check(*bags).clauses) == 2


def test_recursion_is_learned_from_a_sample_of_a_cyclic_graph():
    graph = nx.gnm_random_graph(40, 50, seed=1, directed=True)
    closure = nx.transitive_closure(graph, reflexive=False)
    pairs = random.Random(0).sample(list(product(graph, repeat=2)), 300)
    assert not nx.is_directed_acyclic_graph(graph)
    background = format_facts("edge", [(f"n{source}", f"n{sink}") for source, sink in graph.edges])
    program = learn_and_check(background, {(f"n{a}", f"n{b}"): closure.has_edge(a, b) for a, b in pairs})
    assert program.size == 3


def test_base_case_may_rest_on_one_example():
    background = format_facts("succ", [(number, number + 1) for number in range(60)]) + "zero(0).\n"
    assert learn_and_check(background, {(number,): number % 2 == 0 for number in range(59, -1, -1)}).size == 4


def test_negated_clause_gains_a_literal_that_lets_queries_list_answers():
    people = [(f"p{number}",) for number in range(30)]
    kb = kbl.loads(
        format_facts("person", people)
        + format_facts("student", people[:18])
        + format_examples("staff", {person: person not in people[:18] for person in people[3:27]})
    )
    assert get_clause_texts(kb.learn()) == ["staff(A) :- person(A), not student(A)."]
    assert set(kb.solve("staff(X)").rows) == set(people[18:])


def test_threshold_is_a_short_number_in_the_gap_between_the_classes():
    rng = random.Random(0)
    masses = {f"x{n}": round(rng.uniform(0, 7.2) if n % 5 else rng.uniform(7.6, 9), 3) for n in range(300)}
    program = learn_and_check(format_facts("mass", masses.items()), {(x,): mass > 7.4 for x, mass in masses.items()})
    assert get_clause_texts(program) == ["target(A) :- mass(A, B), B > 7.4."]


def test_dates_are_compared_with_each_other_and_unknown_cells_satisfy_nothing():
    rng = random.Random(0)
    days = {f"o{n}": (rng.randint(10, 28), rng.choice([*range(10, 29), None, None])) for n in range(120)}
    rows = [(order, f'"2024-03-{due}"', f'"2024-03-{paid}"' if paid else '"?"') for order, (due, paid) in days.items()]
    labels = {(order,): paid is not None and paid > due for order, (due, paid) in days.items()}
    assert learn_and_check(format_facts("invoice", rows), labels).size == 2


def test_order_of_integer_identifiers_is_not_used():
    background = format_facts("colour", [(n, ["red", "blue"][n % 2]) for n in range(80)])
    program = kbl.loads(background + format_examples("target", {(n,): n < 40 for n in range(80)})).learn(effort=0.1)
    assert get_clause_texts(program) == ["target(_) :- false."]
    assert "No clause explains" in str(program)


def test_noisy_labels_give_the_true_clause_and_are_named():
    background, labels = make_bags(200, lambda colour, size: colour == "red")
    flipped = list(labels)[::25]
    noisy_labels = labels | {row: not labels[row] for row in flipped}
    program = kbl.loads(background + format_examples("target", noisy_labels)).learn(effort=0.1)
    assert get_clause_texts(program) == ["target(A) :- holds(A, B), colour(B, red)."]
    assert {row for row in labels if f"target({row[0]})" in str(program)} == set(flipped)


@pytest.mark.parametrize("true_negative_count", [0, 12, 60])
def test_one_mislabelled_negative_is_an_exception_even_if_a_literal_would_exclude_it(true_negative_count):
    background, labels = make_families(21)
    negatives = [row for row, label in labels.items() if not label][:true_negative_count]
    labels = {row: True for row, label in labels.items() if label} | dict.fromkeys([("u0", "c0"), *negatives], False)
    program = kbl.loads(f"{background}bald(u0).\n{format_examples('target', labels)}").learn(effort=0.2)
    assert get_clause_texts(program) in UNCLE_CLAUSES
    assert "Negative, but proved: target(u0, c0)" in program.notes


def test_positives_alone_state_the_closed_world_assumption():
    background, labels = make_families(5)
    kb = kbl.loads(background + format_examples("target", {row: True for row, label in labels.items() if label}))
    program = kb.learn()
    assert get_clause_texts(program) in UNCLE_CLAUSES
    assert any(note.startswith("Closed world") for note in program.notes)
    with pytest.raises(kbl.NotApplicable, match="no negative example"):
        kb.learn(closed_world=False)


def test_positives_with_no_pattern_are_not_memorised():
    people = [f"p{number}" for number in range(6)]
    kb = kbl.loads(format_facts("knows", product(people, repeat=2)) + "positive likes(p0, p1). positive likes(p3, p2).")
    program = kb.learn(effort=0.1)
    assert "it proves 2 of 2" not in str(program) or "proves 0 of the" not in str(program)
    assert not any(clause.head.ground for clause in program.clauses)


def test_predicates_that_need_bound_arguments_serve_as_background():
    background = "next(X, Y) :- Y is X + 1.\nodd(X) :- X mod 2 =:= 1.\n"
    labels = {(x, y): y == x + 1 and x % 2 == 1 for x in range(30) for y in (x - 1, x, x + 1, x + 2)}
    assert learn_and_check(background, labels).size == 2


def test_recursion_over_lists_is_learned_from_clauses_for_head_and_tail():
    rng = random.Random(0)
    lists = {tuple(rng.sample("abcdefgh", rng.randint(1, 6))) for _ in range(120)}
    labels = {
        (f"[{', '.join(items)}]", item): item in items for items in sorted(lists) for item in rng.choice("abcdefgh")
    }
    kb = kbl.loads("head([H | _], H).\ntail([_ | T], T).\n" + format_examples("has", labels))
    assert kb.learn().size == 3
    assert kb.solve("has([p, q, r, s, t, u, v, w, x], x)").rows
    assert not kb.solve("has([p, q], x)").rows


def test_endless_recursion_is_dropped_and_never_counts_as_rejecting_a_negative():
    # Counting upwards reaches 20 from every positive, and never ends from a negative.
    background = "next(X, Y) :- Y is X + 1.\ntop(20).\n"
    kb = kbl.loads(background + format_examples("low", {(number,): number <= 20 for number in range(40)}))
    program = kb.learn(thresholds="none", effort=0.2)
    claimed_count = int(program.notes[1].split("it proves ")[1].split()[0])
    proved = [number for number in range(40) if kb.solve(f"low({number})", max_steps=100_000).rows]
    assert len([number for number in proved if number <= 20]) == claimed_count
    assert get_clause_texts(kb.learn()) == ["low(A) :- A <= 20."]


def test_predicate_with_endless_answers_is_called_with_bound_arguments():
    background = "natural(z).\nnatural(s(X)) :- natural(X).\n"
    terms = {("s(" * depth + base + ")" * depth,): base == "z" for depth in range(6) for base in "zy"}
    kb = kbl.loads(background + format_examples("target", terms))
    assert get_clause_texts(kb.learn()) == ["target(A) :- natural(A)."]


def test_rare_case_outside_the_sample_of_a_large_task_is_learned():
    labels = {(f"x{n}",): n < 4000 for n in range(4600)}
    background = format_facts("common", list(labels)[3:4000]) + format_facts("rare", list(labels)[:3])
    program = kbl.loads(background + format_examples("target", labels)).learn()
    assert sorted(get_clause_texts(program)) == ["target(A) :- common(A).", "target(A) :- rare(A)."]


def test_recursive_clause_may_have_a_condition():
    graph = nx.gnm_random_graph(60, 90, seed=5, directed=True)
    red_nodes = set(random.Random(0).sample(list(graph), 36))
    pairs = random.Random(0).sample(sorted(nx.transitive_closure(graph, reflexive=None).edges), 300)
    labels = {(f"n{a}", f"n{b}"): nx.has_path(graph.subgraph({a, b, *red_nodes}), a, b) for a, b in pairs}
    background = format_facts("edge", [(f"n{source}", f"n{sink}") for source, sink in graph.edges])
    assert learn_and_check(background + format_facts("red", [(f"n{node}",) for node in red_nodes]), labels).size == 4


def test_two_recursive_clauses_are_learned_from_distant_examples():
    rng = random.Random(0)
    parents = {
        name: [
            (f"p{level - 1}_{2 * rng.randrange(15) + sex}", f"p{level}_{n}") for level in range(1, 7) for n in range(30)
        ]
        for sex, name in enumerate(["father", "mother"])
    }
    closure = nx.transitive_closure_dag(nx.DiGraph([*parents["father"], *parents["mother"]]))
    pairs = rng.sample(list(product(closure, repeat=2)), 150) + rng.sample(sorted(closure.edges), 150)
    background = "".join(format_facts(name, rows) for name, rows in parents.items())
    assert learn_and_check(background, {pair: closure.has_edge(*pair) for pair in pairs}).size == 6


def test_member_is_learned_from_lists_of_which_none_is_the_tail_of_another():
    lists = ["ab", "cda", "bec", "dbea", "ecbd"]
    labels = {(item, f"[{', '.join(items)}]"): item in items for items in lists for item in "abcde"}
    kb = kbl.loads("head([H | _], H).\ntail([_ | T], T).\n" + format_examples("has", labels))
    kb.learn()
    assert kb.solve("has(x, [p, q, r, s, t, u, v, w, x])").rows
    assert not kb.solve("has(x, [p, q])").rows


def test_base_clause_binds_a_head_variable_that_no_negative_example_constrains():
    lists = [[8], [3], [6, 0], [5, 8], [3, 8, 6], [1, 5, 7], [4, 0, 3, 8], [8, 6, 4, 0], [3, 7, 8, 4, 1]]
    labels = {(str(items), item): item == items[-1] for items in lists for item in items}
    kb = kbl.loads("head([H | _], H).\ntail([_ | T], T).\nempty([]).\n" + format_examples("final", labels))
    kb.learn()
    assert list(kb.solve("final([2, 9, 4, 4, 7, 5], X)").rows) == [(5,)]


def test_program_with_a_clause_for_each_positive_example_says_so():
    labels = {(number,): number % 3 == 0 for number in range(15)}
    program = kbl.loads("next(X, Y) :- Y is X + 1.\n" + format_examples("p", labels)).learn("ilp", recursion=False)
    assert any("may only list them" in note for note in program.notes)
