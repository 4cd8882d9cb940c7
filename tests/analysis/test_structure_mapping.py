"""Structure mapping, against the textbook's analogies, brute force and renamed copies."""

import itertools
import random

import pytest

import kbl


def map_facts(base, target):
    blocks = (
        f"case {name} {{ {' '.join(f'{fact}.' for fact in facts)} }}" for name, facts in (("a", base), ("b", target))
    )
    return kbl.loads("\n".join(blocks)).map("a", "b")


def format_facts(facts):
    return [f"{name}({first}, {second})" for name, first, second in facts]


def make_graph(rng, prefix, entity_count, fact_count, names):
    pairs = itertools.permutations([f"{prefix}{index}" for index in range(entity_count)], 2)
    return rng.sample([(name, *pair) for pair in pairs for name in names], fact_count)


def test_atom_is_like_the_solar_system():
    document = kbl.load("atom").map("solar", "atom").to_dict()
    assert document["mapping"] == {"sun": "nucleus", "planet": "electron"}
    assert document["candidate_inferences"] == [
        "cause(and(attracts(nucleus, electron), heavier(nucleus, electron)), orbits(electron, nucleus))",
        "orbits(electron, nucleus)",
    ]
    assert document["is_optimal"]


def test_pressure_and_not_diameter_is_like_temperature():
    mapping = kbl.load("heat_flow").map("water", "heat")
    assert mapping.mapping == {"beaker": "coffee", "vial": "ice_cube", "water": "heat", "pipe": "bar"}
    assert mapping.candidate_inferences == [
        "cause(greater(temperature(coffee), temperature(ice_cube)), flow(coffee, ice_cube, heat, bar))"
    ]


def test_deep_structure_outweighs_more_separate_relations():
    base = ["cause(p(a, b), q(b, a))", "r(a, b)", "s(a, b)", "t(a, b)"]
    assert map_facts(base, ["cause(p(x, y), q(y, x))", "r(u, v)", "s(u, v)", "t(u, v)"]).mapping == {"a": "x", "b": "y"}


def test_conjunction_matches_in_any_order_and_unmapped_entity_gets_a_new_name():
    mapping = map_facts(["cause(and(p(a, b), p(c, a)), q(a, d))"], ["and(p(y, new_d), p(z, y))"])
    assert mapping.mapping == {"a": "y", "b": "new_d", "c": "z"}
    assert "q(y, new_d_2)" in mapping.candidate_inferences


def test_attributes_alone_give_no_mapping():
    assert map_facts(["hot(a)"], ["hot(b)"]).mapping == {}


@pytest.mark.parametrize("seed", range(15))
def test_small_mapping_is_the_best_by_brute_force(seed):
    rng = random.Random(seed)
    base, target = make_graph(rng, "a", 5, 10, "pq"), make_graph(rng, "b", 6, 12, "pq")

    def count_matches(counterparts):
        return sum((name, counterparts.get(first), counterparts.get(second)) in target for name, first, second in base)

    assignments = itertools.permutations([f"b{index}" for index in range(6)], 5)
    expected = max(count_matches(dict(zip([f"a{index}" for index in range(5)], items))) for items in assignments)
    mapping = map_facts(format_facts(base), format_facts(target))
    assert mapping.is_optimal and count_matches(mapping.mapping) == expected
    assert len(set(mapping.mapping.values())) == len(mapping.mapping)


@pytest.mark.parametrize(("entity_count", "names"), [(60, "pqrstuvw"), (150, "pqr"), (40, "p")])
def test_renamed_copy_of_200_facts_matches_whole(entity_count, names):
    rng = random.Random(0)
    base = make_graph(rng, "a", entity_count, 200, names)
    renamed = dict(zip((f"a{index}" for index in range(entity_count)), rng.sample(range(entity_count), entity_count)))
    target = rng.sample([(name, f"b{renamed[first]}", f"b{renamed[second]}") for name, first, second in base], 200)
    mapping = map_facts(format_facts(base), format_facts(target))
    assert len(mapping.correspondences) == 200 and mapping.is_optimal


@pytest.mark.parametrize("is_chain", [True, False])
def test_chain_or_tree_of_one_relation_matches_whole(is_chain):
    rng = random.Random(0)
    edges = [(child - 1 if is_chain else rng.randrange(child), child) for child in range(1, 101)]
    renamed = rng.sample(range(101), 101)
    base = [f"p(a{parent}, a{child})" for parent, child in edges]
    target = [f"p(b{renamed[parent]}, b{renamed[child]})" for parent, child in rng.sample(edges, 100)]
    assert len(map_facts(base, target).correspondences) == 100


def test_large_unrelated_cases_say_that_the_mapping_may_not_be_the_best():
    rng = random.Random(1)
    mapping = map_facts(*(format_facts(make_graph(rng, prefix, 30, 80, "pqr")) for prefix in "ab"))
    assert not mapping.is_optimal and "may not be the best" in str(mapping)


def test_cases_are_saved_and_stay_out_of_the_theory(tmp_path):
    workbench = kbl.load("atom")
    workbench.save(tmp_path / "atom.kbl")
    workbench.export("json", output=tmp_path / "atom.json")
    for name in ("atom.kbl", "atom.json"):
        assert kbl.load(tmp_path / name).get_results() == workbench.get_results()
    assert not workbench.knowledge.theory
    with pytest.raises(kbl.KblError, match="only facts without variables"):
        kbl.loads("case c { hot(Sun). }")
