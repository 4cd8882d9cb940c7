"""Plain and compiled kernels must agree. numba unifies uint64 with int64 to float64, which drops bits."""

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.learners.base import Task
from kbl.learners.kernels.example_bitsets import ExampleBitsets, WordIndex
from kbl.learners.trees.candidate_thresholds import assign_bins
from kbl.learners.trees.kernels.arrays import NUMERIC_THRESHOLD, CodeMatrix, Level
from kbl.learners.trees.kernels.class_counts import allocate_workspace, list_level_counts
from kbl.learners.trees.pruning.error_estimates import get_confidence_level
from kbl.learners.trees.rules.c45_rules_kernels import drop_conditions, prune_rule_list, select_rule_subset
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column
from kbl.support.jit import select_kernel

FULL_WORD = np.uint64(2**64 - 1)


@pytest.fixture
def run_in_both_modes(monkeypatch):
    """Return a function that calls its argument with plain and with compiled kernels, and returns both results."""

    def run(function):
        results = []
        for mode in ("plain", "compiled"):
            monkeypatch.setenv("KBL_KERNELS", mode)
            results.append(function())
        return results

    return run


def make_frame(row_count=500):
    """Return noisy examples with missing values. Column `x` has too many distinct values for uint8 codes."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=row_count).round(4),
            "n": rng.integers(6, size=row_count),
            "colour": rng.choice(list("abcdef"), row_count),
        }
    )
    scores = np.sum([frame.x > 0, frame.n > 3, frame.colour.isin(["a", "d"]), rng.random(row_count) < 0.15], axis=0)
    return frame.mask(rng.random(frame.shape) < 0.05).assign(label=[f"k{score % 3}" for score in scores])


@pytest.mark.parametrize("learner", ["cls", "id3", "c45", "cart:folds=2", "sprint"])
def test_learner_gives_the_same_rules_and_trace_in_both_modes(learner, run_in_both_modes):
    workbench = kbl.load(make_frame())
    assert FULL_WORD in ExampleBitsets(Task.from_knowledge(workbench.knowledge)).all_examples
    plain, compiled = run_in_both_modes(lambda: workbench.learn(learner, trace=True))
    assert len(plain.rules) > 3
    assert (compiled.format_block(), compiled.trace) == (plain.format_block(), plain.trace)


def test_partitioned_sprint_gives_the_same_rules_in_both_modes(tmp_path, run_in_both_modes):
    make_frame().to_parquet(tmp_path / "examples.parquet")
    workbench = kbl.load(tmp_path / "examples.parquet", stream=True)
    plain, compiled = run_in_both_modes(lambda: workbench.learn("sprint"))
    assert len(plain.rules) > 3
    assert compiled.format_block() == plain.format_block()


@pytest.mark.parametrize("seed", range(5))
def test_bitset_kernels_keep_all_64_bits(seed, run_in_both_modes):
    rng = np.random.default_rng(seed)
    word_count, rule_count = 12, 9
    words = WordIndex(np.full(word_count, FULL_WORD), np.arange(word_count) % 2, np.ones(word_count))
    labels = np.arange(rule_count) % 2
    # A rule covers half of its own class and an eighth of the other. float64 cannot hold both end bits of a word.
    random_words = rng.integers(2**64, size=(3, rule_count, word_count), dtype=np.uint64)
    coverage = np.where(labels[:, None] == words.labels, random_words[0], np.bitwise_and.reduce(random_words))
    coverage |= np.uint64(2**63 + 1)
    initial_paths = rng.integers(rule_count, size=(rule_count, 3))

    def run_kernels():
        paths, error_rates = initial_paths.copy(), np.empty(rule_count)
        select_kernel(drop_conditions, 0)(words, coverage, paths, labels, get_confidence_level(0.25), True, error_rates)
        is_selected = select_kernel(select_rule_subset, 0)(words, coverage, np.ones(rule_count), 0)
        order, errors = select_kernel(prune_rule_list, 0)(words, coverage, labels, np.arange(rule_count), 0, 50.0)
        assert is_selected.any() and len(order)
        return paths.tolist(), error_rates.round(12).tolist(), is_selected.tolist(), order.tolist(), errors

    plain, compiled = run_in_both_modes(run_kernels)
    assert compiled == plain


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("code_count", "row_count"),
    [(3, 200), (40, 200), (200, 200), (5000, 200), (5000, 8), (200_000, 200)],
    ids=["lanes", "dense", "narrow bitmap", "wide bitmap", "insertion sort", "radix sort"],
)
def test_count_table_has_one_entry_for_each_code_and_class(code_count, row_count, is_weighted, run_in_both_modes):
    rng = np.random.default_rng(code_count)
    class_count = 3
    cells = rng.choice(rng.integers(code_count, size=row_count // 2), (1, row_count))
    codes = CodeMatrix(
        narrow=cells.astype(np.uint8),
        wide=cells.astype(np.uint32),
        storage_indices=np.array([0 if code_count < 256 else ~0]),
        code_counts=np.array([code_count]),
        split_kinds=np.array([NUMERIC_THRESHOLD]),
    )
    labels = rng.integers(class_count, size=row_count).astype(np.uint16)
    weights = rng.integers(1, 9, row_count) / 4 if is_weighted else np.empty(0)
    level = Level(np.arange(row_count, dtype=np.uint32), labels, weights, np.array([0, row_count]), 1)
    workspace = allocate_workspace(codes, row_count, class_count)  # shared, since a table must leave it reusable
    expected = np.bincount(cells[0] * class_count + labels, weights if is_weighted else None)

    def list_entries():
        keys, counts = np.empty(row_count, np.int64), np.empty(row_count)
        length = select_kernel(list_level_counts, 0)(codes, level, workspace, keys, counts)
        return keys[:length], counts[:length]

    for keys, counts in run_in_both_modes(list_entries):
        assert (np.diff(keys // class_count) >= 0).all()
        assert sorted(keys) == np.flatnonzero(expected).tolist()
        assert (counts == expected[keys]).all()


def test_binning_kernel_matches_searchsorted(run_in_both_modes):
    numbers = np.random.default_rng(0).normal(size=50_001).round(1)
    numbers[::7] = np.nan
    thresholds = np.array([-1.0, 0.0, 0.25, 2.0])
    expected = np.where(np.isnan(numbers), -1, np.searchsorted(thresholds, numbers))
    for actual in run_in_both_modes(lambda: assign_bins(Column(Attribute("x", Kind.NUMBER), numbers), thresholds)):
        assert (actual == expected).all()
