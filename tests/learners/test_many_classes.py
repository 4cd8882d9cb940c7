"""Separable classes are learned however many there are, and however few examples each has."""

import numpy as np
import pandas as pd
import pytest

import kbl


def make_frame(layout, class_count, class_size):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(class_count), class_size)
    jitter = random.uniform(0, 0.8, (2, len(labels)))
    columns = {
        "ranges": {"x": labels + jitter[0]},
        "grid": {"x": labels % 15 + jitter[0], "z": labels // 15 + jitter[1]},
        "values": {"x": [f"v{label}" for label in labels]},
    }[layout]
    return pd.DataFrame(columns | {"y": [f"c{label}" for label in labels]})


@pytest.mark.parametrize("spec", ["aq", "c45"])
@pytest.mark.parametrize(
    ("layout", "class_count", "class_size"),
    [("ranges", 400, 10), ("ranges", 100, 2), ("grid", 150, 10), ("values", 150, 10)],
)
def test_every_separable_class_is_learned(spec, layout, class_count, class_size):
    rules = kbl.load(make_frame(layout, class_count, class_size)).learn(spec)
    total_weight, correct_weight = rules.count_training_examples()
    assert correct_weight == total_weight and rules.rule_count <= class_count


def test_the_limits_on_size_hold_with_many_classes():
    rules = kbl.load(make_frame("grid", 60, 10)).learn("aq:max_rules=5,max_selectors=1")
    assert rules.rule_count <= 5 and all(len(rule.selectors) == 1 for rule in rules.rules)


@pytest.mark.parametrize("spec", ["c45", "c45:prune=none", "id3:simplify=true"])
@pytest.mark.parametrize("rows", [["x,p", "z,q"], ["x,p", "z,q", "w,r"], ["x,p", "z,q", "w,p", "v,q"]])
def test_simplifying_a_noise_free_tree_adds_no_error(spec, rows):
    rules = kbl.loads("\n".join(["examples {", "a,y", *rows, *rows, "}"])).learn(spec)
    assert rules.count_training_examples() == (2 * len(rows), 2 * len(rows))
