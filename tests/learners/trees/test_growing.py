"""Invariants of all tree learners, checked against brute force and against the printed rules."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kbl
from kbl.learners.trees import grower, training_set
from kbl.session.new_cases import read_cases
from kbl.support import threads

LEARNERS = [
    "cls",
    "id3",
    "id3:window,unknown=fractional",
    "id3:discretise=none,criterion=ratio,unknown=value",
    "c45",
    "c45:simplify=false",
    "c45:simplify=false,split=values,min_leaf=1,confidence=0.6",
    "c45:simplify=false,prune=reduced-error",
    "cart:folds=3",
    "cart:prune=none,validation=0.3",
    "cart:prune=pessimistic,unknown=fractional",
    "sprint:candidates=4",
]
DOMAINS = """
attribute shape: {polygon: {triangle, square}, oval: {round: {circle, ring}, ellipse}}
attribute size: {tiny < small < large < huge}
attribute day: date
"""


def make_frame(seed, row_count=60, class_count=3, missing_rate=0.1):
    """Return a random table with an attribute of each kind, whose class depends on three of them and on noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=row_count).round(2),
            "n": rng.integers(6, size=row_count),
            "colour": rng.choice(list("abcdefg"), row_count),
            "shape": rng.choice(["triangle", "square", "circle", "ring", "ellipse"], row_count),
            "size": rng.choice(["tiny", "small", "large", "huge"], row_count),
            "day": rng.choice(["2020-01-01", "2020-03-01", "2021-01-01"], row_count),
        }
    )
    noise = rng.random(row_count) < 0.2
    scores = np.sum([frame.x > 0, frame.colour.isin(["a", "d"]), frame["size"].eq("huge"), noise], axis=0)
    labels = [f"k{score % class_count}" for score in scores]
    return frame.mask(rng.random(frame.shape) < missing_rate).assign(label=labels)


def load_frame(frame, **roles):
    workbench = kbl.loads(DOMAINS + "attribute colour: {a, b, c, d, e, f, g, ...}\nattribute label: {k0, k1, k2}")
    workbench.load(frame, target="label", **roles)
    return workbench


def compute_impurity(labels, criterion):
    """Return the Gini impurity or entropy of `labels`, times their number."""
    proportions = np.unique(labels, return_counts=True)[1] / len(labels)
    if criterion == "gini":
        return len(labels) * (1 - (proportions**2).sum())
    return len(labels) * -(proportions * np.log2(proportions)).sum()


@pytest.mark.parametrize("criterion", ["gini", "gain"])
@settings(max_examples=15)
@given(seed=st.integers(0, 999), row_count=st.sampled_from([12, 40, 400]), class_count=st.sampled_from([2, 3]))
def test_selected_split_is_optimal_among_all_thresholds_and_subsets(criterion, seed, row_count, class_count):
    frame = make_frame(seed, row_count, class_count, missing_rate=0)
    labels = frame.label.to_numpy(str)
    colours = sorted(set(frame.colour))
    subsets = [*itertools.combinations(colours, size) for size in range(1, len(colours))]
    candidate_masks = {
        "x": [frame.x <= threshold for threshold in np.unique(frame.x)[:-1]],
        "colour": [frame.colour.isin(subset) for subset in subsets],
    }
    for name, masks in candidate_masks.items():
        expected = min(
            compute_impurity(labels[mask], criterion) + compute_impurity(labels[~mask], criterion) for mask in masks
        )
        workbench = kbl.load(frame[[name, "label"]])
        stump = workbench.learn("cart", criterion=criterion, max_depth=1, prune="none")
        rule_indices = workbench.predict(stump).rule_indices
        actual = sum(compute_impurity(labels[rule_indices == index], criterion) for index in set(rule_indices))
        assert actual == pytest.approx(expected)


@pytest.mark.parametrize("learner", LEARNERS)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), missing_rate=st.sampled_from([0, 0.1, 0.5]))
def test_rules_round_trip_and_their_counts_match_a_recount(learner, seed, missing_rate):
    workbench = load_frame(make_frame(seed, missing_rate=missing_rate))
    learned = workbench.learn(learner)
    examples = workbench.knowledge.table
    assert learned == learned.recount(examples)
    reloaded = kbl.loads(workbench.text([learned])).result(learned.name)
    assert reloaded.format_block() == learned.format_block()
    if learner != "c45" and learned.rules:
        assert (sum(examples.covered(rule.selectors) for rule in learned.rules) == 1).all()
        test_frame = make_frame(seed + 1, missing_rate=0.3).replace({"colour": {"g": "unseen"}})
        test_cases = read_cases(workbench.knowledge, test_frame, [learned]).table
        assert (sum(test_cases.covered(rule.selectors) for rule in learned.rules) <= 1).all()


@pytest.mark.parametrize("learner", LEARNERS)
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_integer_weights_equal_shuffled_copies(learner, seed):
    frame = make_frame(seed, 40)
    weights = np.random.default_rng(seed).integers(1, 4, 40)
    copies = frame.loc[frame.index.repeat(weights)].sample(frac=1, random_state=seed)
    weighted = load_frame(frame.assign(w=weights), weights="w").learn(learner)
    assert weighted.format_block() == load_frame(copies).learn(learner).format_block()


@pytest.mark.parametrize("learner", ["c45", "cart:folds=2", "sprint"])
def test_rules_do_not_depend_on_compilation_or_thread_count(learner, monkeypatch):
    workbench = load_frame(make_frame(0, 400))
    outputs = set()
    monkeypatch.setattr(threads, "_MIN_PARALLEL_STEPS", 50)
    for kernels, thread_count in [("plain", 1), ("compiled", 1), ("compiled", 5)]:
        monkeypatch.setenv("KBL_KERNELS", kernels)
        monkeypatch.setattr(grower, "_MIN_THREADED_STEPS", 10**9 if thread_count == 1 else 2000)
        monkeypatch.setattr(threads, "get_thread_count", lambda thread_count=thread_count: thread_count)
        outputs.add(workbench.learn(learner).format_block())
    assert len(outputs) == 1


@pytest.mark.parametrize("learner", ["id3", "c45:simplify=false", "cart:prune=none"])
def test_growth_resumes_after_its_arrays_are_enlarged(learner, monkeypatch):
    workbench = load_frame(make_frame(0, 100))
    expected = workbench.learn(learner).format_block()
    monkeypatch.setattr(grower, "_INITIAL_NODE_CAPACITY", 1)
    assert workbench.learn(learner).format_block() == expected


def test_unknown_values_take_one_branch_once_their_fragments_do_not_fit(monkeypatch):
    workbench = load_frame(make_frame(0, 100, missing_rate=0.4))
    with_fragments = workbench.learn("c45:simplify=false,unknown=fractional,prune=none")
    monkeypatch.setattr(training_set, "_MAX_FRAGMENTS_PER_EXAMPLE", 1)
    monkeypatch.setattr(training_set, "_EXTRA_FRAGMENTS", 60)
    learned = workbench.learn("c45:simplify=false,unknown=fractional,prune=none")
    assert learned.rules != with_fragments.rules
    assert learned == learned.recount(workbench.knowledge.table)


def test_few_errors_are_not_separated_by_a_test_that_saves_fewer_bits_than_select_it():
    # Each attribute is true for one of the two errors and for 100 of the others, which saves about one bit.
    rng = np.random.default_rng(0)
    columns = {f"a{index}": np.r_[True, False, rng.permutation(800) < 100] for index in range(16)}
    workbench = kbl.load(pd.DataFrame(columns).assign(label=["rare"] * 2 + ["common"] * 800))

    def count_grown_tests(learner):
        return str(workbench.learn(learner, trace=True).trace).count("test a")

    assert count_grown_tests("c45:simplify=false") == 0
    assert count_grown_tests("c45:simplify=false,prune=none") > 0


@pytest.mark.parametrize("learner", ["id3", "c45", "cart"])
def test_hierarchy_is_split_at_its_most_informative_level(learner):
    frame = make_frame(1, missing_rate=0)
    frame["label"] = np.where(frame["shape"].isin(["triangle", "square"]), "k0", "k1")
    tree = load_frame(frame).learn(learner).tree
    assert [line.split(" ->")[0] for line in str(tree).splitlines()] == ["[shape = polygon]", "[shape = oval]"]


def test_unseen_value_takes_the_heavier_subset():
    workbench = kbl.load(pd.DataFrame({"city": list("aabbccccdddd"), "label": list("nnnnyyyyyyyy")}))
    assert workbench.predict("cart:prune=none", pd.DataFrame({"city": ["z"]})).rules[0] == 2


@pytest.mark.parametrize("learner", ["id3", "c45:simplify=false", "cart"])
@pytest.mark.parametrize("mark", ["n/a", "?"])
def test_informative_missing_values_get_their_own_branch(learner, mark):
    rows = [f"{n}.5, no" for n in range(12)] + [f"{mark}, yes"] * 12
    learned = kbl.loads("examples {\nx, label\n" + "\n".join(rows) + "\n}").learn(learner)
    assert "[x is unknown] -> yes (yes: 12)" in map(str, learned.rules)


def test_max_depth_and_min_leaf_are_respected():
    workbench = load_frame(make_frame(2, 300, missing_rate=0))
    assert not workbench.learn("cart", max_depth=0).rules
    assert len(workbench.learn("cart", max_depth=2, prune="none").rules) == 4
    assert min(sum(rule.counts.values()) for rule in workbench.learn("cart", min_leaf=25, prune="none").rules) >= 25


@pytest.mark.parametrize(
    "option", ["prune=reduced-error", "prune=pessimistic", "prune=cost-complexity", "validation=0.3"]
)
def test_pruning_and_early_stopping_remove_noise_and_keep_the_concept(option):
    rng = np.random.default_rng(0)
    x, noise = rng.random((2, 300))
    workbench = kbl.load(pd.DataFrame({"x": x, "noise": noise, "label": (x > 0.5) ^ (rng.random(300) < 0.05)}))
    unpruned = workbench.learn("cart:prune=none")
    pruned = workbench.learn(f"cart:prune=none,{option}")
    assert len(pruned.rules) < len(unpruned.rules) / 3
    assert list(workbench.predict(pruned, pd.DataFrame({"x": [0.3, 0.7], "noise": 0.5})).classes) == ["false", "true"]


def test_tree_depth_may_exceed_the_recursion_limit():
    workbench = kbl.load(pd.DataFrame({"x": np.arange(1100) / 2, "label": ["a", "b"] * 550}))
    learned = workbench.learn("cart:prune=none")
    assert len(learned.rules) == 1100 and len(str(learned.tree).splitlines()) == 2198


def test_pickled_rule_set_keeps_its_tree():
    learned = load_frame(make_frame(3)).learn("id3")
    assert str(pickle.loads(pickle.dumps(learned)).tree) == str(learned.tree)


@pytest.mark.parametrize("learner", ["c45", "c45:simplify=false", "sprint"])
@pytest.mark.parametrize("seed", range(2))
def test_xor_of_two_thresholds_is_learned_despite_a_noise_attribute(learner, seed):
    rng = np.random.default_rng(seed)
    noise, x, y = rng.integers(20, size=(3, 2400))
    frame = pd.DataFrame({"name": noise.astype(str), "x": x, "y": y, "label": (x < 10) ^ (y < 10)})
    workbench = kbl.load(frame)
    learned = workbench.learn(learner)
    assert workbench.predict(learned).accuracy(workbench.knowledge.labels) == 1 and len(learned.rules) <= 8


@pytest.mark.parametrize("learner", ["c45", "cart:folds=3"])
def test_high_cardinality_noise_attribute_is_not_selected(learner):
    rng = np.random.default_rng(0)
    x = rng.random(400)
    name = rng.integers(100, size=400).astype(str)
    frame = pd.DataFrame({"name": name, "x": x, "label": (x > 0.5) ^ (rng.random(400) < 0.3)})
    assert kbl.load(frame).learn(learner).tree.graph.nodes[0]["test"] == "x"


@pytest.mark.parametrize("learner", ["aq", "id3", "c45", "c45:simplify=false", "cart:folds=3", "sprint"])
def test_normalised_weights_give_the_unweighted_rules(learner):
    unweighted = load_frame(make_frame(4, 64)).learn(learner)
    normalised = load_frame(make_frame(4, 64).assign(w=1 / 64), weights="w").learn(learner)
    assert unweighted.rules
    assert [rule.selectors for rule in normalised.rules] == [rule.selectors for rule in unweighted.rules]
    assert sum(sum(rule.counts.values()) for rule in (*normalised.rules, normalised.default_rule)) == pytest.approx(1)
