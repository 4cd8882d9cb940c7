"""The default AQ: exact if a short exact list exists, and otherwise tolerant of noise."""

import itertools

import numpy as np
import pandas as pd
import pytest
from learners.covering.helpers import (
    make_noisy_frame,
)

import kbl


def compute_accuracy_on(rules, source):
    knowledge = kbl.load(source).knowledge
    return rules.predict(knowledge.table).accuracy(knowledge.labels)


def has_note(rules, prefix):
    return any(note.startswith(prefix) for note in rules.notes)


@pytest.mark.parametrize(("source", "max_size"), [("tennis", 4), ("lenses", 9), ("people", 2), ("pneumonia", 2)])
def test_textbook_tables_get_a_short_exact_cover(source, max_size):
    rules = kbl.load(source).learn("aq")
    assert compute_accuracy_on(rules, source) == 1 and rules.size <= max_size and has_note(rules, "exact")


@pytest.mark.parametrize(("name", "max_rules"), [("mushroom", 4), ("tic-tac-toe", 8)])
def test_public_tables_reach_the_published_rule_counts(data, name, max_rules):
    path = data / "tables" / f"{name}.parquet"
    rules = kbl.load(path).learn("aq")
    assert compute_accuracy_on(rules, path) == 1 and len(rules.rules) <= max_rules and has_note(rules, "exact")


@pytest.mark.parametrize(("problem", "min_accuracy"), [(1, 1), (3, 0.97)])
def test_monks_problems_reach_the_expected_accuracy(data, problem, min_accuracy):
    train, test = (
        pd.read_csv(data / f"theory/monks/monks-{problem}-{part}.csv", dtype="category") for part in ("train", "test")
    )
    assert compute_accuracy_on(kbl.load(train).learn("aq"), test) >= min_accuracy


def test_exclusive_or_is_found_although_no_single_test_has_gain():
    frame = pd.DataFrame(itertools.product("ft", repeat=8), columns=list("abcdefgh"))
    frame["label"] = np.where(frame.c != frame.g, "yes", "no")
    rules = kbl.load(frame).learn("aq")
    assert compute_accuracy_on(rules, frame) == 1 and rules.size <= 4


def test_noise_is_not_learned():
    rules = kbl.load(make_noisy_frame()).learn("aq")
    assert (
        compute_accuracy_on(rules, make_noisy_frame(5000, noise_rate=0, seed=1)) > 0.98
        and rules.size <= 4
        and has_note(rules, "noise-tolerant")
    )


def test_neither_row_order_nor_weights_for_copies_change_the_rules():
    frame = make_noisy_frame(200, noise_rate=0.2).assign(count=np.random.default_rng(1).integers(1, 5, 200))
    copies = frame.loc[frame.index.repeat(frame["count"])].drop(columns="count").sample(frac=1, random_state=0)
    declarations = "attribute colour: {red, green, blue}\nattribute label: {no, yes}\ntarget label\n"
    weighted = kbl.loads(f"{declarations}weights count\nexamples {{\n{frame.to_csv(index=False)}}}").learn("aq")
    assert weighted == kbl.loads(f"{declarations}examples {{\n{copies.to_csv(index=False)}}}").learn("aq")
    assert len(weighted.rules) > 1


def test_simplicity_trades_accuracy_for_size():
    frame = make_noisy_frame(noise_rate=0.2)
    learned = [kbl.load(frame).learn("aq", simplicity=simplicity) for simplicity in (0.2, 1, 8)]
    for larger, smaller in itertools.pairwise(learned):
        assert larger.size > smaller.size and compute_accuracy_on(larger, frame) > compute_accuracy_on(smaller, frame)


def test_a_default_without_rules_has_a_hint():
    rules = kbl.load(make_noisy_frame(3000, noise_rate=0.5)).learn("aq:simplicity=2")
    assert not rules.rules and has_note(rules, "only else") and "balanced=true" in str(rules)


@pytest.mark.parametrize("exact", [False, True])
def test_only_learns_one_class_and_has_no_default_if_several_remain(exact):
    hard = kbl.load("lenses").learn("aq", only="hard", exact=exact)
    no = kbl.load("tennis").learn("aq", only="no", exact=exact)
    assert ({rule.label for rule in hard.rules}, hard.default) == ({"hard"}, None)
    assert sum(rule.counts["hard"] for rule in hard.rules) == 4
    assert ({rule.label for rule in no.rules}, no.default) == ({"no"}, "yes")


def test_short_rules_for_the_majority_class_are_found_in_a_table_of_medium_size():
    frame = pd.DataFrame(np.random.default_rng(3).random((900, 12)).round(4)).add_prefix("x")
    is_high = frame.to_numpy() > 0.5
    frame["label"] = np.where((is_high[:, ::2] & is_high[:, 1::2]).any(axis=1), "yes", "no")
    rules = kbl.load(frame).learn("aq")
    tested_names = {frozenset(selector.attribute.name for selector in rule.selectors) for rule in rules.rules}
    assert tested_names == {frozenset([f"x{index}", f"x{index + 1}"]) for index in range(0, 12, 2)}
    assert compute_accuracy_on(rules, frame) == 1


def test_a_rare_class_that_depends_on_parity_is_found():
    cells = np.random.default_rng(2).integers(0, 2, (900, 20)).astype(bool)
    frame = pd.DataFrame(cells).add_prefix("b")
    frame["label"] = np.where((frame.b0 ^ frame.b1 ^ frame.b2) & frame.b3 & frame.b4, "yes", "no")
    rules = kbl.load(frame).learn("aq")
    assert compute_accuracy_on(rules, frame) == 1
    assert {attribute.name for attribute in rules.tested_attributes} == {"b0", "b1", "b2", "b3", "b4"}


@pytest.mark.parametrize("seed", [0, 5, 7])
def test_an_interval_narrower_than_the_initial_cuts_is_found(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).random((900, 4)).round(4), columns=list("abcd"))
    frame["label"] = np.where(frame.a.between(0.41, 0.43), "yes", "no")
    rules = kbl.load(frame).learn("aq")
    assert compute_accuracy_on(rules, frame) == 1 and [attribute.name for attribute in rules.tested_attributes] == ["a"]


@pytest.mark.parametrize("option", ["max_rules", "max_selectors"])
def test_a_limit_beyond_int64_is_no_limit(option, monkeypatch):
    monkeypatch.setenv("KBL_KERNELS", "compiled")
    workbench = kbl.load("lenses")
    assert workbench.learn("aq", **{option: 10**30}).rules == workbench.learn("aq", **{option: 100}).rules


@pytest.mark.filterwarnings("error")
def test_the_highest_simplicity_gives_no_rules():
    assert not kbl.load(make_noisy_frame()).learn("aq", simplicity=1e308).rules


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("weight", [1e-300, 1e30])
def test_extreme_weights_give_the_exact_rule(weight, balanced):
    frame = pd.DataFrame({"x": np.arange(60) / 8, "label": ["low"] * 20 + ["middle"] * 25 + ["high"] * 15})
    rules = kbl.load(frame.assign(w=weight), target="label", weights="w").learn("aq", balanced=balanced)
    assert compute_accuracy_on(rules, frame) == 1


def test_a_weight_that_would_overflow_is_an_error():
    frame = pd.DataFrame({"x": [1, 2], "label": ["a", "b"], "w": [1, 1e40]})
    with pytest.raises(kbl.KblError, match="in row 2 of column 'w' is not a weight"):
        kbl.load(frame, target="label", weights="w").learn("aq")
