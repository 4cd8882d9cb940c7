"""A decision list during the search: the examples that it classifies correctly, and its loss."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, fill_array
from kbl.learners.kernels.example_bitsets import make_word_mask
from kbl.learners.rule_list.conditions import ConditionTable, SearchSpace, compute_rule_length, filter_examples
from kbl.learners.rule_list.rule_matrix import FIRST_CONDITION, LABEL, RULE_WIDTH, get_conjunction
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel, kernel, popcount

# A rule has several equivalent encodings, so its description length overstates its cost.
_REDUNDANCY_FACTOR = 0.9
# Examples counted as correct in advance. Without them a small, noisy table would get almost no rules.
_PRIOR_CORRECT_COUNT = 400
_EXAMPLES_PER_PRIOR_DECREMENT = 4
SMALL_TABLE_WEIGHT = _PRIOR_CORRECT_COUNT * _EXAMPLES_PER_PRIOR_DECREMENT  # from here on the prior has vanished
# At chance accuracy an error costs at least this many bits divided by the square root of the example count.
_CHANCE_LEVEL_BITS = 5


class ListArrays(NamedTuple):
    """A `DecisionList` in the form that a kernel can take. Each array has a row for each position."""

    rules: Array  # the last is the default, and has no condition
    reaching_sets: Array  # the examples that no earlier rule covers
    correct_sets: Array  # the examples that the rules from this position on classify correctly
    has_fixed_default: bool  # if so, no rule may predict the default class


@dataclass(frozen=True, eq=False, slots=True)
class DecisionList:
    """Ordered rules, of which the first that covers an example decides it, and a default class."""

    conditions: ConditionTable
    arrays: ListArrays
    error_weight: float
    description_length: float  # of all rules, in bits

    @classmethod
    def from_rules(
        cls, conditions: ConditionTable, rules: Array, default: int, *, has_fixed_default: bool = False
    ) -> DecisionList:
        rules = np.concatenate([rules, np.zeros((1, RULE_WIDTH), rules.dtype)])
        rules[-1, LABEL] = default
        return cls._evaluate(conditions, rules, has_fixed_default)

    @classmethod
    def _evaluate(cls, conditions: ConditionTable, rules: Array, has_fixed_default: bool) -> DecisionList:
        evaluate_rules = conditions.bitsets.select_kernel(_evaluate_rules)
        reaching_sets, correct_sets, error_weight, length = evaluate_rules(conditions.search_space, rules)
        return cls(conditions, ListArrays(rules, reaching_sets, correct_sets, has_fixed_default), error_weight, length)

    def with_rules(self, rules: Array) -> DecisionList:
        """Return the list of `rules`, which end with the default. It is this list if they are the same."""
        if rules.tobytes() == self.arrays.rules.tobytes():
            return self
        return self._evaluate(self.conditions, rules, self.arrays.has_fixed_default)

    def take(self, positions: Array | list[int]) -> DecisionList:
        """Return the list of the rules at `positions`, with the same default."""
        return self.with_rules(self.arrays.rules[[*positions, -1]])

    def __len__(self) -> int:
        return len(self.arrays.rules) - 1

    @property
    def labels(self) -> Array:
        return self.arrays.rules[:-1, LABEL]

    @property
    def condition_matrix(self) -> Array:
        return self.arrays.rules[:-1, FIRST_CONDITION:]

    @property
    def default(self) -> int:
        return int(self.arrays.rules[-1, LABEL])

    def find_decided_sets(self) -> Array:
        """Return, for each rule, the examples that it decides."""
        return self.arrays.reaching_sets[:-1] ^ self.arrays.reaching_sets[1:]

    def estimate_penalty(self) -> float:
        """Return the loss per bit of description length: the inverse of the bits needed to correct one error.

        With e errors in n examples of k classes, one more error costs log(n/e - 1) bits to locate and log(k - 1) to
        relabel. So noise raises the penalty, and a nearly exact list may spend more bits on each corrected example.
        Near chance accuracy, the penalty is capped at what chance alone can gain, which grows as the root of n.
        """
        bitsets = self.conditions.bitsets
        error_weight = self.error_weight + 1
        prior_correct = max(0, _PRIOR_CORRECT_COUNT - bitsets.total_weight / _EXAMPLES_PER_PRIOR_DECREMENT)
        correct_weight = max(1, bitsets.total_weight - error_weight + prior_correct)
        bits_per_error = math.log2(correct_weight / error_weight * max(1, bitsets.observed_class_count - 1))
        min_bits_per_error = min(1, _CHANCE_LEVEL_BITS / math.sqrt(bitsets.total_weight))
        return _REDUNDANCY_FACTOR / max(bits_per_error, min_bits_per_error)

    def compute_loss(self, penalty: float) -> float:
        """Return the error weight plus `penalty` for each bit of description length."""
        return self.error_weight + penalty * self.description_length


@buffer_kernel
def find_affected_examples(
    space: SearchSpace, decision_list: ListArrays, position: int, affected: Array, word_gains: Array
) -> None:
    """Set `affected` to the examples for which it matters whether the rule at `position` covers them.

    Set `word_gains` to the gain from covering one of them: its weight if that corrects it, or else minus its weight.
    """
    label = decision_list.rules[position, LABEL]
    reaching, correct_later = decision_list.reaching_sets[position], decision_list.correct_sets[position + 1]
    for word_index in range(len(affected)):
        is_rule_class = space.word_labels[word_index] == label
        affected[word_index] = reaching[word_index] & (correct_later[word_index] ^ make_word_mask(is_rule_class))
        word_gains[word_index] = space.word_weights[word_index] if is_rule_class else -space.word_weights[word_index]


@inline_kernel
def compute_gain(space: SearchSpace, decided: Array, label: int, correct: Array) -> float:
    """Return the error weight that is removed by giving `label` to `decided`, of which `correct` were correct."""
    gain = 0.0
    for word_index in range(len(decided)):
        newly_correct = decided[word_index] & make_word_mask(space.word_labels[word_index] == label)
        difference = popcount(newly_correct) - popcount(decided[word_index] & correct[word_index])
        gain += space.word_weights[word_index] * difference
    return gain


@inline_kernel
def assign_label(space: SearchSpace, decided: Array, label: int, correct: Array) -> None:
    """Update the set `correct` for giving `label` to the examples `decided`."""
    for word_index in range(len(decided)):
        newly_correct = decided[word_index] & make_word_mask(space.word_labels[word_index] == label)
        correct[word_index] = (correct[word_index] & ~decided[word_index]) | newly_correct


@kernel
def _evaluate_rules(space: SearchSpace, rules: Array) -> tuple[Array, Array, float, float]:
    """Return the reaching sets, the correct sets, the error weight and the description length of a list."""
    word_count = len(space.all_examples)
    reaching_sets = np.empty((len(rules), word_count), np.uint64)
    correct_sets = np.empty((len(rules), word_count), np.uint64)
    covered_sets = reaching_sets  # shifted by one position, and replaced in the second pass
    length = 0.0
    fill_array(correct_sets[-1], np.uint64(0))
    assign_label(space, space.all_examples, rules[-1, LABEL], correct_sets[-1])
    for position in range(len(rules) - 2, -1, -1):
        conjunction = get_conjunction(rules[position])
        length += compute_rule_length(conjunction, space.description_lengths)
        filter_examples(space.all_examples, conjunction, space.passing_sets, covered_sets[position + 1])
        copy_array(correct_sets[position + 1], correct_sets[position])
        assign_label(space, covered_sets[position + 1], rules[position, LABEL], correct_sets[position])

    copy_array(space.all_examples, reaching_sets[0])
    for position in range(1, len(rules)):
        for word_index in range(word_count):
            reaching_sets[position, word_index] = (
                reaching_sets[position - 1, word_index] & ~covered_sets[position, word_index]
            )

    error_weight = 0.0
    for word_index in range(word_count):
        errors = space.all_examples[word_index] & ~correct_sets[0, word_index]
        error_weight += space.word_weights[word_index] * popcount(errors)
    return reaching_sets, correct_sets, error_weight, length
