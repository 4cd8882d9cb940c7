"""The bitset kernels against Python integers, on words that use all 64 bits.

A kernel that mixed signed and unsigned integers would compute in float64, which keeps only 53 bits.
"""

import numpy as np
import pytest
from learners.covering.helpers import make_noisy_frame

import kbl
from kbl.learners.kernels.example_bitsets import WORD_BITS, ExampleBitsets, get_bits, list_bit_indices
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.conditions import ConditionTable, PropertyArrays, make_condition

BOUNDARY_WORDS = [2**64 - 1, 2**63 + 1, 2**63, 2**53 + 1, 2**64 - 2, 1, 2**12 - 1, 2**13 - 1]


@pytest.fixture(params=["plain", "compiled"])
def bitsets(request, monkeypatch):
    monkeypatch.setenv("KBL_KERNELS", request.param)
    return ExampleBitsets(kbl.Task.from_knowledge(kbl.load(make_noisy_frame(3000)).knowledge))


@pytest.fixture
def sets(bitsets):
    """One set for each boundary word, and random ones from dense to sparse."""
    word_count = len(bitsets.word_weights)
    boundary_sets = np.array([[word] * word_count for word in BOUNDARY_WORDS], np.uint64)
    random_sets = np.random.default_rng(0).integers(0, 2**64, (7, word_count), np.uint64)
    return np.vstack([boundary_sets, np.bitwise_and.accumulate(random_sets)])


@pytest.fixture
def conditions(bitsets, sets):
    conditions = ConditionTable(bitsets)
    conditions.add_tests(PropertyArrays(sets, *np.zeros((4, len(sets)))))
    return conditions


def convert_to_ints(sets):
    return [int.from_bytes(words.tobytes(), "little") for words in sets]


@pytest.mark.parametrize("run_length", [1, 6, 1000])
def test_counts_include_all_64_bits_at_the_weight_of_their_word(conditions, sets, run_length):
    word_weights = np.arange(sets.shape[1]) // run_length - 1.5

    def sum_shared_weights(left, right):
        return sum(weight * int(word).bit_count() for weight, word in zip(word_weights, left & right))

    expected = [[sum_shared_weights(left, right) for right in conditions.passing_sets] for left in sets]
    assert conditions.count_passing(sets, word_weights).tolist() == expected


@pytest.mark.parametrize("negated", [False, True])
def test_conditions_filter_all_64_bits(conditions, sets, negated):
    for test_index, passing in enumerate(convert_to_ints(sets), start=1):
        condition_matrix = np.full((len(sets), 1), make_condition(test_index, negated))
        expected = [examples & (~passing if negated else passing) for examples in convert_to_ints(sets)]
        assert convert_to_ints(conditions.filter_in_place(sets.copy(), condition_matrix)) == expected


def test_each_condition_covers_the_examples_that_its_selector_accepts(bitsets):
    candidate_tests = CandidateTests(bitsets, max_selectors=None)
    bit_indices = list_bit_indices(bitsets.all_examples)
    condition_matrix = np.arange(2, 2 * candidate_tests.conditions.test_count)[:, None]
    covered_masks = get_bits(candidate_tests.conditions.find_covered(condition_matrix), bit_indices)
    assert len(covered_masks) > 64
    for conjunction, is_covered in zip(condition_matrix, covered_masks):
        (selector,) = candidate_tests.decode_conjunction(conjunction)
        assert (selector.evaluate(bitsets.get_column(selector.attribute.name))[bit_indices] == is_covered).all()


def test_bit_lookups_reach_all_64_bits(sets):
    bit_indices = np.arange(WORD_BITS * sets.shape[1])
    for words, value, is_set in zip(sets, convert_to_ints(sets), get_bits(sets, bit_indices)):
        expected = [index for index in bit_indices.tolist() if (value >> index) & 1]
        assert list_bit_indices(words).tolist() == np.flatnonzero(is_set).tolist() == expected
