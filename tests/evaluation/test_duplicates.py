"""Copies of a record share a fold, and rows that are equal by chance do not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.classification.evaluator import ClassificationEvaluator
from kbl.tasks.folds import assign_stratified_folds


def make_noise(column_count, value_count=None, row_count=100, probabilities=None):
    """Return random labels for random numbers or, given `value_count`, for random words."""
    rng = np.random.default_rng(0)
    shape = row_count, column_count
    if value_count is None:
        cells = rng.random(shape).round(4)
    else:
        cells = rng.choice([f"v{index}" for index in range(value_count)], shape, p=probabilities)
    return pd.DataFrame(cells).add_prefix("x").assign(y=rng.choice(["p", "q"], row_count))


def get_fold_indices(frame, **options):
    folds = ClassificationEvaluator(kbl.load(frame, **options).knowledge, EvaluationSettings()).folds
    fold_indices = np.empty(len(frame), int)
    for index, rows in enumerate(folds):
        fold_indices[rows] = index
    return fold_indices


def resample(frame):
    return frame.sample(len(frame), replace=True, random_state=0)


def repeat_and_shuffle(frame):
    return pd.concat([frame] * 3).sample(frac=1, random_state=0)


def overlap(frame):
    return pd.concat([frame[:70], frame[40:]])


def oversample(frame):
    return pd.concat([frame, *[frame[:8]] * 10])


@pytest.mark.parametrize("duplicate", [resample, repeat_and_shuffle, overlap, oversample])
@pytest.mark.parametrize("domain", [(1, None), (4, None), (6, 4), (2, 40)])
def test_copies_of_a_record_share_a_fold(duplicate, domain):
    frame = duplicate(make_noise(*domain).drop_duplicates())
    fold_indices = pd.Series(get_fold_indices(frame.reset_index(drop=True)), frame.index)
    assert fold_indices.groupby(level=0).nunique().max() == 1


@pytest.mark.parametrize("domain", [(3, None), (2, 2), (4, 3)])
def test_table_loaded_twice_has_the_folds_of_the_table(domain):
    frame = make_noise(*domain)
    assert get_fold_indices(pd.concat([frame, frame], ignore_index=True)).tolist() == [*get_fold_indices(frame)] * 2


def test_score_on_duplicated_noise_is_near_chance():
    frame = make_noise(4)
    comparison = kbl.load(frame, frame).compare("cart", "rote")
    assert comparison["cart"].accuracy < 0.65 and comparison["rote"].coverage == 0
    assert "200 examples (100 distinct records" in comparison.method


def test_leave_one_out_leaves_out_all_copies():
    frame = make_noise(3, row_count=15)
    comparison = kbl.load(frame, frame).compare("rote", folds="loo")
    assert (comparison.folds, comparison["rote"].accuracy) == (15, 0)
    assert comparison.method.startswith("leave-one-out")


def test_ignored_record_number_exposes_copies_in_a_small_domain():
    frame = resample(make_noise(5, 2).assign(number=[f"n{index}" for index in range(100)]))
    fold_indices = get_fold_indices(frame.reset_index(drop=True), target="y", ignore="number")
    assert pd.Series(fold_indices, frame.index).groupby(level=0).nunique().max() == 1


def make_design(levels, replicate_count):
    rows = [(*case, "pq"[sum(case) % 2]) for case in product(*map(range, levels))]
    return pd.DataFrame(rows * replicate_count).add_prefix("x")


SMALL_DOMAIN_TABLES = {
    "distinct rows": make_noise(3),
    "two booleans": make_noise(2, 2),
    "half of the domain": make_noise(5, 3),
    "sparse": make_noise(12, 2, 500, [0.93, 0.07]),
    "sorted": make_noise(3, 3, 600).sort_values(["x0", "x1", "x2", "y"], ignore_index=True),
    "one-hot": pd.get_dummies(make_noise(4, 3, 1000), columns=["x0", "x1", "x2", "x3"]).iloc[:, ::-1],
    "redundant": pd.concat([make_noise(3, 4, 400).drop(columns="y").add_prefix("a"), make_noise(3, 4, 400)], axis=1),
    "exclusive or": make_design((2, 2), 25),
    "replicated design": make_design((3, 3, 3), 10),
}


@pytest.mark.parametrize("name", SMALL_DOMAIN_TABLES)
def test_table_without_copies_has_plain_stratified_folds(name):
    frame = SMALL_DOMAIN_TABLES[name]
    expected = assign_stratified_folds(kbl.load(frame).knowledge.labels.data, 10, seed=0)
    assert get_fold_indices(frame).tolist() == expected.tolist()


def test_weights_are_not_called_examples():
    frame = make_noise(2, row_count=20).assign(w=1.25)
    comparison = kbl.load(frame, target="y", weights="w").compare("cart")
    assert "20 examples of total weight 25," in comparison.method
    assert sum(comparison.class_counts.values()) == 20
    assert "cart says, by weight" in comparison.format_text(confusion=True)
