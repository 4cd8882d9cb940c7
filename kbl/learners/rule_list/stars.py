"""Noise-tolerant stars: for each of a batch of seeds, a chain of increasingly specific rules that cover it.

Each step adds the condition of greatest information gain, as in FOIL, among those that the seed satisfies. The chains
form a tree, so the examples of a rule are counted once for all the seeds that share it.
"""

from typing import Any, NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, decode_index, encode_score, fill_array
from kbl.learners.kernels.example_bitsets import (
    WORD_BITS,
    ExampleBitsets,
    find_lowest_bit,
    make_bit_mask,
    make_word_mask,
)
from kbl.learners.kernels.overlaps import OverlapBuffers, add_overlaps, make_overlap_buffers
from kbl.learners.rule_list.conditions import (
    SearchSpace,
    compute_rule_length,
    fill_test_costs,
    filter_examples,
    get_test_index,
    is_negated,
    make_condition,
)
from kbl.learners.rule_list.rule_matrix import LABEL, add_condition, allocate_rules, clear_rule, get_conjunction
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel, interpret_as, kernel, popcount

MAX_STAR_CONDITIONS = 20
NO_CLASS = -1

# The seeds in a batch: one for every two words, within these bounds, and fewer on very large tables.
_SMALL_TABLE_BATCH_SIZE = 16
_MAX_BATCH_SIZE = 64
_MIN_BATCH_SIZE = 4
_MAX_BATCH_WORDS = 20_000

# The significance ratio grows to 1 with the table, because more examples contain more chance patterns.
MIN_SIGNIFICANCE_RATIO = 0.25
_EXAMPLES_FOR_FULL_SIGNIFICANCE = 80_000
_FULL_GAIN_PER_BIT = 0.4  # at a significance ratio of 1

# A sample of so many positives and negatives is enough to choose a condition. Whole rules are then counted exactly.
_MIN_SAMPLE_SIZE = 10_000

_FINISHED = -1  # the rule index of a seed whose chain has ended
_EPSILON = np.float32(1e-6)

# The layout of a float32, and q such that log2(1 + x) = x + x(1 - x)q(x) within 3e-6 for x from 0 to 1.
_MANTISSA_BITS = 23
_MANTISSA_MASK = 2**_MANTISSA_BITS - 1
_EXPONENT_BIAS = 127
_MANTISSA_UNIT = np.float32(2.0**-_MANTISSA_BITS)
_Q0, _Q1, _Q2, _Q3, _Q4 = np.array([0.44252727, -0.27538621, 0.1811542, -0.09481475, 0.02528551], np.float32)


class StarSettings(NamedTuple):
    batch_size: int  # the number of seeds
    significance_ratio: float  # the fraction of its description length that a rule must save
    gain_per_bit: float  # the information gain that a condition needs for each bit of its length

    @classmethod
    def from_bitsets(cls, bitsets: ExampleBitsets) -> StarSettings:
        word_count = len(bitsets.word_weights)
        batch_size = min(max(word_count // 2, _SMALL_TABLE_BATCH_SIZE), _MAX_BATCH_SIZE, _MAX_BATCH_WORDS // word_count)
        ratio = min(max(bitsets.total_weight / _EXAMPLES_FOR_FULL_SIGNIFICANCE, MIN_SIGNIFICANCE_RATIO), 1.0)
        return cls(max(batch_size, _MIN_BATCH_SIZE), ratio, _FULL_GAIN_PER_BIT * ratio)


class Seeds(NamedTuple):
    """The star of a seed sees the examples of the last of the nested `reaching_sets` that contains it.

    Its positives are those of its class that are in `positives`. Its negatives are the others that are in `negatives`.
    """

    bit_indices: Array
    reaching_sets: Array
    positives: Array
    negatives: Array


class _RuleCounts(NamedTuple):
    """The examples of the rule that is being specialised, and the weight of them that passes each test."""

    covered: Array
    positives: Array
    negatives: Array
    positive_weights: Array
    negative_weights: Array
    sample_weights: Array  # working memory, by word
    test_buffers: Array  # working memory: three rows of float32, by test


@kernel
def sample_seeds(space: SearchSpace, examples: Array, skipped_class: int, max_count: int, offset: float) -> Array:
    """Return the bit indices of a systematic sample of `examples`. `offset`, from 0 to 1, selects the sample."""
    counts = np.empty(len(examples), np.intp)  # by word
    total_count = 0
    for word_index, word in enumerate(examples):
        counts[word_index] = 0 if space.word_labels[word_index] == skipped_class else popcount(word)
        total_count += counts[word_index]
    bit_indices = np.empty(min(total_count, max_count), np.intp)
    word_index = preceding_count = 0
    for index in range(len(bit_indices)):
        rank = min(int((index + offset) * (total_count / len(bit_indices))), total_count - 1)
        while preceding_count + counts[word_index] <= rank:
            preceding_count += counts[word_index]
            word_index += 1
        word = examples[word_index]
        for _ in range(rank - preceding_count):
            word &= word - np.uint64(1)
        bit_indices[index] = word_index * WORD_BITS + find_lowest_bit(word)
    return bit_indices


@kernel
def grow_stars(space: SearchSpace, seeds: Seeds, gain_per_bit: float, positives_per_bit: Array) -> Array:
    """Return the rules of all chains, shortest first.

    A condition must gain `gain_per_bit` for each bit of its length. A chain ends if none does, if it covers no
    negative, or if it covers fewer positives than its class's `positives_per_bit` for each bit of its length.
    """
    seed_count, word_count = len(seeds.bit_indices), len(space.all_examples)
    test_count = space.overlap_index.words.shape[1]
    buffers = make_overlap_buffers(space.overlap_index)
    sets, weights = np.empty((3, word_count), np.uint64), np.empty((2, test_count))
    test_buffers = np.empty((3, test_count), np.float32)
    counts = _RuleCounts(sets[0], sets[1], sets[2], weights[0], weights[1], np.empty(word_count), test_buffers)
    costs = np.empty(test_count, np.float32)

    rules = allocate_rules(seed_count * (MAX_STAR_CONDITIONS + 1))
    last_conditions = np.empty(len(rules), np.intp)
    rule_indices = np.empty(seed_count, np.intp)  # by seed: the end of its chain
    positions = np.empty(seed_count, np.intp)  # by seed: its reaching set
    rule_count = root_count = _make_roots(space, seeds, rules, rule_indices, positions)

    parent_index = 0
    while parent_index < rule_count:
        parent = rules[parent_index]
        conjunction = get_conjunction(parent)
        first_child_index = rule_count
        is_counted = False
        for seed in range(seed_count):
            if rule_indices[seed] != parent_index:
                continue
            if not is_counted:
                filter_examples(seeds.reaching_sets[positions[seed]], conjunction, space.passing_sets, counts.covered)
                _count_examples(space, seeds, parent[LABEL], buffers, counts)
                fill_test_costs(space, conjunction, gain_per_bit, costs)
                is_counted = True
            rule_indices[seed] = _FINISHED
            condition = _choose_condition(space, counts, costs, seeds.bit_indices[seed])
            length = compute_rule_length(conjunction, space.description_lengths)
            length += space.description_lengths[get_test_index(condition)]
            min_positives = positives_per_bit[parent[LABEL]] * length
            if not condition or _get_satisfying_weight(counts.positive_weights, condition) <= min_positives:
                continue

            child_index = first_child_index
            while child_index < rule_count and last_conditions[child_index] != condition:
                child_index += 1
            if child_index == rule_count:
                copy_array(parent, rules[child_index])
                add_condition(rules[child_index], condition)
                last_conditions[child_index] = condition
                rule_count += 1
            has_negatives = _get_satisfying_weight(counts.negative_weights, condition) > _EPSILON
            if has_negatives and len(conjunction) + 1 < MAX_STAR_CONDITIONS:
                rule_indices[seed] = child_index
        parent_index += 1
    return rules[root_count:rule_count]


@inline_kernel
def _make_roots(space: SearchSpace, seeds: Seeds, rules: Array, rule_indices: Array, positions: Array) -> int:
    """Start the chains with one empty rule for each distinct class and reaching set, and return their count."""
    root_count = 0
    for seed, bit_index in enumerate(seeds.bit_indices):
        label = space.word_labels[bit_index // WORD_BITS]
        for position in range(len(seeds.reaching_sets)):
            if seeds.reaching_sets[position, bit_index // WORD_BITS] & make_bit_mask(bit_index):
                positions[seed] = position
        rule_indices[seed] = root_count
        for other in range(seed):
            if positions[other] == positions[seed] and rules[rule_indices[other], LABEL] == label:
                rule_indices[seed] = rule_indices[other]
        if rule_indices[seed] == root_count:
            clear_rule(rules[root_count], label)
            root_count += 1
    return root_count


@buffer_kernel
def _count_examples(space: SearchSpace, seeds: Seeds, label: int, buffers: OverlapBuffers, counts: _RuleCounts) -> None:
    """Complete `counts` for a rule of the class `label` that covers the examples `counts.covered`."""
    positives, negatives = counts.positives, counts.negatives
    for word_index, covered in enumerate(counts.covered):
        class_mask = make_word_mask(space.word_labels[word_index] == label)
        positives[word_index] = covered & class_mask & seeds.positives[word_index]
        negatives[word_index] = covered & ~class_mask & seeds.negatives[word_index]
    for examples, totals in ((positives, counts.positive_weights), (negatives, counts.negative_weights)):
        fill_array(totals, 0.0)
        if _reduce_to_sample(space, examples, counts.sample_weights):
            add_overlaps(space.overlap_index, buffers, examples, counts.sample_weights, totals)
        else:
            add_overlaps(space.overlap_index, buffers, examples, space.word_weights, totals)


@inline_kernel
def _reduce_to_sample(space: SearchSpace, examples: Array, sample_weights: Array) -> bool:
    """Return whether `examples` are many, and if so keep only a sample of their words, which has `sample_weights`."""
    if len(examples) * WORD_BITS < 2 * _MIN_SAMPLE_SIZE:
        return False
    example_count = 0
    for word in examples:
        example_count += popcount(word)
    stride = example_count // _MIN_SAMPLE_SIZE
    if stride < 2:
        return False
    labels, weights = space.word_labels, space.word_weights
    copy_array(weights, sample_weights)
    for first in range(0, len(examples) - stride, stride):
        # Words of one class and weight hold examples in random order. The last word of such a run may be partial.
        if labels[first] == labels[first + stride] and weights[first] == weights[first + stride]:
            sample_weights[first] *= stride
            fill_array(examples[first + 1 : first + stride], np.uint64(0))
    return True


@inline_kernel
def _get_satisfying_weight(passing_weights: Array, condition: int) -> float:
    passing_weight = passing_weights[get_test_index(condition)]
    return passing_weights[0] - passing_weight if is_negated(condition) else passing_weight


@inline_kernel
def _choose_condition(space: SearchSpace, counts: _RuleCounts, costs: Array, bit_index: int) -> int:
    """Return the condition of greatest gain less cost that the example `bit_index` satisfies, or 0 if none gains."""
    test_words = space.overlap_index.words[bit_index // WORD_BITS]
    seed_mask = make_bit_mask(bit_index)
    test_index = decode_index(_find_best_gain(counts, costs, test_words, seed_mask))
    return make_condition(test_index, int(not test_words[test_index] & seed_mask))


def _find_best_gain_with_numpy(counts: _RuleCounts, costs: Array, test_words: Array, seed_mask: Any) -> int:
    negated = (test_words & seed_mask) == 0
    positives = np.float32(abs(counts.positive_weights - negated * counts.positive_weights[0]))
    negatives = np.float32(abs(counts.negative_weights - negated * counts.negative_weights[0]))
    net_gains = _compute_gain(positives, negatives, _compute_initial_precision(counts)) - costs
    return int(encode_score(net_gains, np.arange(len(costs))).max(initial=0))


@interpret_as(_find_best_gain_with_numpy)
def _find_best_gain(counts: _RuleCounts, costs: Array, test_words: Array, seed_mask: Any) -> int:
    """Return the greatest gain less cost and its test, as a key of `encode_score`.

    The middle loop has no 64-bit operand, so its vectors hold twice as many tests as those of a single loop would.
    """
    positives, negatives, net_gains = counts.test_buffers[0], counts.test_buffers[1], counts.test_buffers[2]
    total_positives, total_negatives = counts.positive_weights[0], counts.negative_weights[0]
    for test_index in range(len(costs)):
        negated = (test_words[test_index] & seed_mask) == 0
        positives[test_index] = abs(counts.positive_weights[test_index] - (total_positives if negated else 0.0))
        negatives[test_index] = abs(counts.negative_weights[test_index] - (total_negatives if negated else 0.0))
    initial_precision = _compute_initial_precision(counts)
    for test_index in range(len(costs)):
        gain = _compute_gain(positives[test_index], negatives[test_index], initial_precision)
        net_gains[test_index] = gain - costs[test_index]
    best_key = 0
    for test_index in range(len(costs)):
        best_key = max(best_key, encode_score(net_gains[test_index], test_index))
    return best_key


@inline_kernel
def _compute_gain(positives: Any, negatives: Any, initial_log_precision: Any) -> Any:
    """Return FOIL's gain from a condition that leaves `positives` and `negatives`, elementwise."""
    return positives * (_compute_log_precision(positives, negatives) - initial_log_precision)


@inline_kernel
def _compute_initial_precision(counts: _RuleCounts) -> Any:
    return _compute_log_precision(np.float32(counts.positive_weights[0]), np.float32(counts.negative_weights[0]))


@inline_kernel
def _compute_log_precision(positives: Any, negatives: Any) -> Any:
    """Return the binary logarithm of the precision, elementwise. Unlike the library's, this polynomial vectorises."""
    bits = np.float32((positives + _EPSILON) / (positives + negatives + _EPSILON)).view(np.int32)
    exponent = np.float32(np.int32((bits >> _MANTISSA_BITS) - _EXPONENT_BIAS))
    x = np.float32(np.int32(bits & _MANTISSA_MASK)) * _MANTISSA_UNIT
    return exponent + x + (x - x * x) * (_Q0 + x * (_Q1 + x * (_Q2 + x * (_Q3 + x * _Q4))))
