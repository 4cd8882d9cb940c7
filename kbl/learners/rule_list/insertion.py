"""The move of the local search that adds and reorders rules, and the candidates that correct a list's errors."""

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, fill_array, rank_scores
from kbl.learners.kernels.overlaps import OverlapIndex, add_overlaps, make_overlap_buffers
from kbl.learners.rule_list.conditions import SearchSpace, compute_rule_length, filter_examples, sum_class_weight
from kbl.learners.rule_list.decision_list import DecisionList, ListArrays, assign_label, compute_gain
from kbl.learners.rule_list.revision import TIE_TOLERANCE, has_enough_examples
from kbl.learners.rule_list.rule_matrix import LABEL, drop_duplicate_rules, get_conjunction, take_rules
from kbl.learners.rule_list.stars import NO_CLASS, Seeds, StarSettings, grow_stars, sample_seeds
from kbl.model.columns import Array
from kbl.support.jit import kernel

_MIN_RETAINED_GAIN_FRACTION = 0.5  # below this, earlier insertions have made a candidate redundant


def grow_corrections(
    decision_list: DecisionList, settings: StarSettings, penalty: float, sample_offset: float
) -> Array:
    """Return rules grown from misclassified seeds, each meant to precede the rule that decides its seed."""
    conditions = decision_list.conditions
    grow = conditions.bitsets.select_kernel(_grow_corrections)
    return grow(conditions.search_space, decision_list.arrays, settings, penalty, sample_offset)


def insert_rules(
    decision_list: DecisionList, candidates: list[Array], penalty: float, max_rules: int | None = None
) -> DecisionList:
    """Insert the `candidates` that reduce the loss, the best first, each at its best position.

    The list's own rules are candidates too. They cost nothing, and are moved instead of duplicated.
    """
    conditions = decision_list.conditions
    rules = np.concatenate([decision_list.arrays.rules, *candidates])
    capacity = len(rules) if max_rules is None else min(max_rules - len(decision_list), len(rules))
    insert = conditions.bitsets.select_kernel(_insert_rules)
    return decision_list.with_rules(insert(conditions.search_space, decision_list.arrays, rules, penalty, capacity))


@kernel
def _grow_corrections(
    space: SearchSpace, decision_list: ListArrays, settings: StarSettings, penalty: float, sample_offset: float
) -> Array:
    errors = _find_errors(space, decision_list)
    skipped_class = int(decision_list.rules[-1, LABEL]) if decision_list.has_fixed_default else NO_CLASS
    bit_indices = sample_seeds(space, errors, skipped_class, settings.batch_size, sample_offset)
    positives_per_bit = np.empty(len(space.class_starts) - 1)
    fill_array(positives_per_bit, penalty)  # a rule that corrects fewer examples cannot repay its length
    seeds = Seeds(bit_indices, decision_list.reaching_sets, errors, decision_list.correct_sets[0])
    return grow_stars(space, seeds, settings.gain_per_bit, positives_per_bit)


@kernel
def _find_errors(space: SearchSpace, decision_list: ListArrays) -> Array:
    errors = np.empty(len(space.all_examples), np.uint64)
    for word_index in range(len(errors)):
        errors[word_index] = space.all_examples[word_index] & ~decision_list.correct_sets[0, word_index]
    return errors


@kernel
def _insert_rules(space: SearchSpace, decision_list: ListArrays, rules: Array, penalty: float, capacity: int) -> Array:
    """Return the rules of the new list. `rules` are those of `decision_list`, then the candidates."""
    position_count, word_count = decision_list.reaching_sets.shape
    costs = np.empty(len(rules))
    for index, rule in enumerate(rules):
        length = compute_rule_length(get_conjunction(rule), space.description_lengths)
        costs[index] = TIE_TOLERANCE if index < position_count else penalty * length
    costs[position_count - 1] = np.inf  # the default
    positions, net_gains = _find_best_positions(space, decision_list, rules, costs)

    reaching_sets = np.empty((position_count, word_count), np.uint64)
    for position in range(position_count):
        copy_array(decision_list.reaching_sets[position], reaching_sets[position])
    correct, decided = np.empty(word_count, np.uint64), np.empty(word_count, np.uint64)
    copy_array(decision_list.correct_sets[0], correct)
    inserted_indices = rank_scores(net_gains, 0.0, len(rules))
    inserted_count = 0
    for index in inserted_indices:
        is_new = index >= position_count
        if is_new and capacity <= 0:
            continue
        filter_examples(reaching_sets[positions[index]], get_conjunction(rules[index]), space.passing_sets, decided)
        net_gain = compute_gain(space, decided, rules[index, LABEL], correct) - costs[index]
        if net_gain > _MIN_RETAINED_GAIN_FRACTION * net_gains[index] and has_enough_examples(space, decided):
            inserted_indices[inserted_count] = index
            inserted_count += 1
            capacity -= is_new
            assign_label(space, decided, rules[index, LABEL], correct)
            for position in range(positions[index] + 1, position_count):
                for word_index in range(word_count):
                    reaching_sets[position, word_index] &= ~decided[word_index]
    order = _merge_insertions(position_count, inserted_indices[:inserted_count], positions)
    return drop_duplicate_rules(take_rules(rules, order))


@kernel
def _merge_insertions(position_count: int, inserted_indices: Array, positions: Array) -> Array:
    """Return the rule indices of the new list. At one position, the latest insertion is first and the old rule last."""
    order = np.empty(position_count + len(inserted_indices), np.intp)
    count = 0
    for position in range(position_count):
        for index in inserted_indices[::-1]:
            if positions[index] == position:
                order[count] = index
                count += 1
        order[count] = position
        count += 1
    return order


@kernel
def _find_best_positions(
    space: SearchSpace, decision_list: ListArrays, rules: Array, costs: Array
) -> tuple[Array, Array]:
    """Return, for each of `rules`, the last position at which it gains most, and that gain less its cost."""
    position_count, word_count = decision_list.reaching_sets.shape
    reaching_words = np.empty((word_count, position_count), np.uint64)
    for position in range(position_count):
        for word_index in range(word_count):
            reaching_words[word_index, position] = decision_list.reaching_sets[position, word_index]
    reaching_index = OverlapIndex(reaching_words, space.overlap_index.rows, 0)
    buffers = make_overlap_buffers(reaching_index)
    errors = _find_errors(space, decision_list)
    affected = np.empty(word_count, np.uint64)
    word_gains = np.empty(word_count)
    gains = np.empty(position_count)

    positions, net_gains = np.empty(len(rules), np.intp), np.empty(len(rules))
    fill_array(net_gains, 0.0)
    for index, rule in enumerate(rules):
        filter_examples(errors, get_conjunction(rule), space.passing_sets, affected)
        if sum_class_weight(space, affected, rule[LABEL]) <= costs[index]:
            continue
        for word_index in range(word_count):
            is_rule_class = space.word_labels[word_index] == rule[LABEL]
            affected[word_index] = errors[word_index] if is_rule_class else decision_list.correct_sets[0, word_index]
            word_gains[word_index] = (
                space.word_weights[word_index] if is_rule_class else -space.word_weights[word_index]
            )
        filter_examples(affected, get_conjunction(rule), space.passing_sets, affected)
        fill_array(gains, 0.0)
        add_overlaps(reaching_index, buffers, affected, word_gains, gains)
        for position in range(position_count):
            if gains[position] - costs[index] >= net_gains[index]:
                positions[index], net_gains[index] = position, gains[position] - costs[index]
    return positions, net_gains
