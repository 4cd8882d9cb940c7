"""Selection of the rules of all classes together, by the description length of the whole list.

As in C5.0, the candidates come from every node of the tree, and one code serves all classes. C5.0 lets its rules vote.
Here they are in ascending order of estimated error rate, so the most reliable rule that covers a case decides it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.class_statistics import compute_weighted_entropy
from kbl.learners.kernels.example_bitsets import WORD_BITS, ExampleBitsets, list_bit_indices, pack_masks
from kbl.learners.trees.kernels.arrays import EPSILON
from kbl.learners.trees.rules.c45_rules_kernels import THEORY_WEIGHT, toggle_list_rules
from kbl.learners.trees.rules.generalisation import CandidateRules
from kbl.model.columns import Array, Mask
from kbl.support.jit import select_kernel

_LIST_THEORY_WEIGHT = 0.23  # C5.0's weight for the bits of the rules in a set
_MAX_ERROR_RATE = 0.45  # as in C5.0, so that an error always takes more bits than a correct answer
_BATCH_SIZE = 64  # rules whose coverage is copied at once


class RuleList(NamedTuple):
    order: Array  # indices of candidate rules
    default_label: int
    error_weight: float


def compute_bits_per_error(error_rate: float, bitsets: ExampleBitsets) -> float:
    """Return the extra bits that flag an example as an error and name its class, in a code for `error_rate`."""
    other_class_count = _count_classes(bitsets) - 1
    errors = error_rate * bitsets.total_weight
    laplace_rate = (errors + other_class_count) / (bitsets.total_weight + other_class_count + 2)
    rate = min(laplace_rate, _MAX_ERROR_RATE)
    return math.log2((1 - rate) / rate * other_class_count)


def _count_classes(bitsets: ExampleBitsets) -> int:
    """Return the number of classes that have examples, and at least two."""
    return max(len(np.unique(bitsets.word_labels)), 2)


def select_default_class(coverage: Array, bitsets: ExampleBitsets) -> int:
    """Return the class with the most uncovered weight. A tie goes to the class with the most weight in all."""
    class_totals = bitsets.sum_weights_by_class(bitsets.all_examples)
    uncovered_counts = bitsets.sum_weights_by_class(bitsets.all_examples & ~np.bitwise_or.reduce(coverage))
    return max(range(len(class_totals)), key=lambda label: (uncovered_counts[label], class_totals[label]))


@dataclass(frozen=True, eq=False)
class ListSearch:
    """A local search for the list of `candidates` with the least description length."""

    candidates: CandidateRules
    rule_bits: Array  # by candidate
    bitsets: ExampleBitsets
    bits_per_error: float
    step_count: float  # the size of the job, for `select_kernel`

    def compute_length(self, rule_list: RuleList) -> float:
        """Return the weighted bits of the rules, less a credit for their implied order, plus the bits of the errors."""
        order_bits = math.lgamma(len(rule_list.order) + 1) / math.log(2)
        theory_bits = self.rule_bits[rule_list.order].sum() - order_bits
        return float(_LIST_THEORY_WEIGHT * theory_bits + self.bits_per_error * rule_list.error_weight)

    def find_shortest_list(self, initial: RuleList) -> RuleList:
        """Climb from all informative rules and from those of `initial`, and insert exceptions in the shorter result."""
        informative_rules = self._find_informative_rules()
        rules = np.union1d(informative_rules, initial.order)
        majority_label = int(self.bitsets.sum_weights_by_class(self.bitsets.all_examples).argmax())
        from_all = self.hill_climb(informative_rules, majority_label)
        from_initial = self.hill_climb(rules, initial.default_label, np.isin(rules, initial.order))
        return self._insert_exceptions(min(from_all, from_initial, key=self.compute_length), rules)

    def hill_climb(self, order: Array, default_label: int, is_selected: Mask | None = None) -> RuleList:
        """Add and remove rules of `order`, and change the default, while that saves bits. All start as selected."""
        is_selected = np.ones(len(order), bool) if is_selected is None else is_selected.copy()
        kernel = select_kernel(toggle_list_rules, self.step_count)
        coverage, labels = self.candidates.coverage, self.candidates.labels
        errors_per_bit = _LIST_THEORY_WEIGHT / self.bits_per_error
        words = self.bitsets.word_index
        while True:
            errors = kernel(words, coverage, labels, self.rule_bits, order, default_label, errors_per_bit, is_selected)
            best_label = select_default_class(coverage[order[is_selected]], self.bitsets)
            if best_label == default_label:
                return RuleList(order[is_selected], default_label, errors)
            default_label = best_label

    def _find_informative_rules(self) -> Array:
        """Return the rules that save more bits on the membership of their class than their conditions take.

        A rule answers one yes-or-no question, of the log2(class count) that identify a class. So it needs to save only
        that share of its weighted bits.
        """
        bitsets, candidates = self.bitsets, self.candidates
        class_weights = bitsets.sum_weights_by_class(bitsets.all_examples)[candidates.labels]
        totals = np.column_stack([class_weights, bitsets.total_weight - class_weights])
        covered = np.empty_like(totals)  # by rule: the weight of its class, and of the others
        for start in range(0, len(covered), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            coverage, class_members = candidates.coverage[batch], bitsets.class_members[candidates.labels[batch]]
            covered[batch, 0] = bitsets.sum_weights(coverage & class_members)
            covered[batch, 1] = bitsets.sum_weights(coverage & ~class_members)
        remainders = compute_weighted_entropy(covered) + compute_weighted_entropy((totals - covered).clip(0))
        saved_bits = compute_weighted_entropy(totals) - remainders
        required_bits = THEORY_WEIGHT * self.rule_bits / math.log2(_count_classes(bitsets))
        return np.flatnonzero(saved_bits >= required_bits - EPSILON)

    def _insert_exceptions(self, rule_list: RuleList, rules: Array) -> RuleList:
        """Insert each of `rules` at its best position, if it saves more bits than the rule and its position take.

        This restores a rule for a rare class that a larger, more reliable rule would otherwise precede.
        """
        bitsets, candidates = self.bitsets, self.candidates
        order: list[int] = rule_list.order.tolist()
        labels, weights = bitsets.word_labels.repeat(WORD_BITS), bitsets.word_weights.repeat(WORD_BITS)
        deciding_positions = np.full(len(labels), len(order))  # by example
        for position, rule in reversed(list(enumerate(order))):
            deciding_positions[list_bit_indices(candidates.coverage[rule])] = position
        deciding_labels = np.append(candidates.labels[order], rule_list.default_label)[deciding_positions]
        correct = pack_masks(deciding_labels == labels)

        for rule in np.setdiff1d(rules, order).tolist():
            coverage, label = candidates.coverage[rule], candidates.labels[rule]
            position_bits = math.log2(len(order) + 1)
            added_bits = _LIST_THEORY_WEIGHT * (self.rule_bits[rule] - position_bits) + position_bits
            # The rule would correct the errors on its own class, and misclassify the other classes.
            corrected = coverage & bitsets.class_members[label] & ~correct
            if self.bits_per_error * bitsets.sum_weights(corrected) <= added_bits:
                continue
            changed = list_bit_indices(coverage & (correct ^ bitsets.class_members[label]))
            changes = np.where(labels[changed] == label, weights[changed], -weights[changed])
            gains_from_end = np.bincount(deciding_positions[changed], changes, len(order) + 1)[::-1].cumsum()
            if self.bits_per_error * gains_from_end.max() > added_bits + EPSILON:
                position = len(order) - int(np.argmax(gains_from_end >= gains_from_end.max() - EPSILON))
                is_later = deciding_positions >= position
                decided = coverage & pack_masks(is_later)
                deciding_positions += is_later
                deciding_positions[list_bit_indices(decided)] = position
                correct = (correct & ~decided) | (decided & bitsets.class_members[label])
                order.insert(position, rule)
        if len(order) == len(rule_list.order):
            return rule_list
        return self.hill_climb(np.array(order), rule_list.default_label)
