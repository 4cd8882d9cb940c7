"""The moves of the local search that change or delete rules. Each is evaluated by the loss of the whole list.

`penalty` is the loss per bit of description length. A move that finds no improvement returns the same list object.
"""

from typing import Any

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, decode_index, encode_score, fill_array
from kbl.learners.kernels.overlaps import add_overlaps, make_overlap_buffers
from kbl.learners.rule_list.conditions import (
    SearchSpace,
    compute_rule_length,
    fill_test_costs,
    filter_examples,
    make_condition,
    sum_class_weight,
    sum_weights,
)
from kbl.learners.rule_list.decision_list import DecisionList, ListArrays, compute_gain, find_affected_examples
from kbl.learners.rule_list.rule_matrix import (
    LABEL,
    MAX_CONDITIONS,
    RULE_WIDTH,
    add_condition,
    allocate_rules,
    clear_rule,
    count_conditions,
    get_conjunction,
    remove_condition,
)
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, interpret_as, kernel
from kbl.support.threads import get_chunk_count, map_in_threads

TIE_TOLERANCE = 1e-9
_EXCESS_REMOVAL_DIVISOR = 4  # each pass of `truncate_rules` removes a quarter of the excess, plus one rule
_WORD_TESTS_PER_STEP = 20  # a step of `support.threads` takes as long as this many words and tests of one rule


def revise_rules(decision_list: DecisionList, penalty: float) -> DecisionList:
    """Keep each rule in order, replace it by its best neighbour or delete it, whichever gives the least loss."""
    rule_count = len(decision_list)
    if not rule_count:
        return decision_list
    space = decision_list.conditions.search_space
    find_neighbours = decision_list.conditions.bitsets.select_kernel(_find_best_neighbours)
    neighbours = decision_list.arrays.rules[:-1].copy()  # a rule stays if no neighbour has a finite loss
    step_count = rule_count * space.overlap_index.words.size // _WORD_TESTS_PER_STEP
    chunk_count = min(get_chunk_count(step_count), rule_count)

    def process_chunk(first_position: int) -> None:
        find_neighbours(space, decision_list.arrays, penalty, first_position, chunk_count, neighbours)

    map_in_threads(process_chunk, range(chunk_count), step_count)
    return replace_rules(decision_list, neighbours, penalty, replacement_cost=TIE_TOLERANCE)


def replace_rules(
    decision_list: DecisionList, replacements: Array, penalty: float, *, replacement_cost: float
) -> DecisionList:
    """Keep, replace or delete each rule in order. The sign of `replacement_cost` decides ties."""
    choose_versions = decision_list.conditions.bitsets.select_kernel(_choose_versions)
    space = decision_list.conditions.search_space
    return decision_list.with_rules(
        choose_versions(space, decision_list.arrays, replacements, penalty, replacement_cost)
    )


def truncate_rules(decision_list: DecisionList, penalty: float, max_rules: int | None) -> DecisionList:
    """Remove the least useful rules in passes, revising the rest after each, until at most `max_rules` remain."""
    bitsets = decision_list.conditions.bitsets
    while max_rules is not None and len(decision_list) > max_rules:
        decided_sets = decision_list.find_decided_sets()
        gains = bitsets.sum_weights(decided_sets & bitsets.class_members[decision_list.labels])
        gains -= bitsets.sum_weights(decided_sets & decision_list.arrays.correct_sets[1:])
        removal_count = 1 + (len(decision_list) - max_rules) // _EXCESS_REMOVAL_DIVISOR
        retained_positions = np.sort(np.argsort(gains, kind="stable")[removal_count:])
        decision_list = revise_rules(decision_list.take(retained_positions), penalty)
    return decision_list


@kernel
def _choose_versions(
    space: SearchSpace, decision_list: ListArrays, replacements: Array, penalty: float, replacement_cost: float
) -> Array:
    """Return the rules of the revised list. A rule that has lost all its conditions becomes the default."""
    old_rules = decision_list.rules
    word_count = len(space.all_examples)
    rules = allocate_rules(len(old_rules))
    rule_count = 0
    uncovered = np.empty(word_count, np.uint64)
    copy_array(space.all_examples, uncovered)
    decided_sets = np.empty((2, word_count), np.uint64)  # by version
    for position in range(len(old_rules) - 1):
        best_version, best_net_gain = -1, 0.0
        for version, rule in enumerate((old_rules[position], replacements[position])):
            conjunction = get_conjunction(rule)
            decided = decided_sets[version]
            filter_examples(uncovered, conjunction, space.passing_sets, decided)
            net_gain = compute_gain(space, decided, rule[LABEL], decision_list.correct_sets[position + 1])
            net_gain -= penalty * compute_rule_length(conjunction, space.description_lengths)
            net_gain -= version * replacement_cost
            is_allowed = len(conjunction) > 0 or not decision_list.has_fixed_default
            if is_allowed and net_gain > best_net_gain and has_enough_examples(space, decided):
                best_version, best_net_gain = version, net_gain
                copy_array(rule, rules[rule_count])
        if best_version >= 0:
            if not count_conditions(rules[rule_count]):
                return rules[: rule_count + 1]
            rule_count += 1
            for word_index in range(word_count):
                uncovered[word_index] ^= decided_sets[best_version, word_index]
    clear_rule(rules[rule_count], _choose_default(space, decision_list, uncovered))
    return rules[: rule_count + 1]


@inline_kernel
def has_enough_examples(space: SearchSpace, decided: Array) -> bool:
    return not space.min_examples or sum_weights(decided, space.word_weights, 0, len(decided)) >= space.min_examples


@inline_kernel
def _choose_default(space: SearchSpace, decision_list: ListArrays, uncovered: Array) -> int:
    """Return the majority class of `uncovered`. The current default stays if it is fixed or ties."""
    default = int(decision_list.rules[-1, LABEL])
    if decision_list.has_fixed_default:
        return default
    default_weight = sum_class_weight(space, uncovered, default)
    for label in range(len(space.class_starts) - 1):
        weight = sum_class_weight(space, uncovered, label)
        if weight > default_weight:
            default, default_weight = label, weight
    return default


@kernel
def _find_best_neighbours(
    space: SearchSpace, decision_list: ListArrays, penalty: float, first_position: int, stride: int, neighbours: Array
) -> None:
    """Set every `stride`th of `neighbours` to the rule's best variant that adds, removes or replaces one condition."""
    index = space.overlap_index
    word_count, test_count = index.words.shape
    buffers = make_overlap_buffers(index)
    affected, covered = np.empty(word_count, np.uint64), np.empty(word_count, np.uint64)
    newly_covered = np.empty(word_count, np.uint64)
    word_gains = np.empty(word_count)
    rule_gains, gains = np.empty(test_count), np.empty(test_count)  # by test: from the covered examples that pass it
    costs = np.empty(test_count, np.float32)
    partial_rule = np.empty(RULE_WIDTH, np.int32)

    for position in range(first_position, len(neighbours), stride):
        rule = decision_list.rules[position]
        find_affected_examples(space, decision_list, position, affected, word_gains)
        filter_examples(affected, get_conjunction(rule), space.passing_sets, covered)
        fill_array(rule_gains, 0.0)
        add_overlaps(index, buffers, covered, word_gains, rule_gains)

        best_net_gain = -np.inf
        for removed_index in range(min(count_conditions(rule) + 1, MAX_CONDITIONS)):  # the last removes padding
            copy_array(rule, partial_rule)
            remove_condition(partial_rule, removed_index)
            conjunction = get_conjunction(partial_rule)
            filter_examples(affected, conjunction, space.passing_sets, newly_covered)
            for word_index in range(word_count):
                newly_covered[word_index] ^= covered[word_index]
            copy_array(rule_gains, gains)
            add_overlaps(index, buffers, newly_covered, word_gains, gains)

            fill_test_costs(space, conjunction, penalty, costs)
            test_index = decode_index(_find_best_test(gains, costs))
            negated = test_index > 0 and gains[0] - gains[test_index] > gains[test_index]
            length = compute_rule_length(conjunction, space.description_lengths) + space.description_lengths[test_index]
            net_gain = (gains[0] - gains[test_index] if negated else gains[test_index]) - penalty * length
            if net_gain > best_net_gain:
                best_net_gain = net_gain
                add_condition(partial_rule, make_condition(test_index, int(negated)))
                copy_array(partial_rule, neighbours[position])


def _find_best_test_with_numpy(gains: Array, costs: Array) -> int:
    improvements = _compute_improvement(gains, gains[0]) - costs
    return int(encode_score(improvements, np.arange(len(costs)))[1:].max(initial=0))


@interpret_as(_find_best_test_with_numpy)
def _find_best_test(gains: Array, costs: Array) -> int:
    """Return the test that most improves a rule, less its cost, as a key of `encode_score`."""
    best_key = 0
    for test_index in range(1, len(costs)):
        improvement = _compute_improvement(gains[test_index], gains[0]) - costs[test_index]
        best_key = max(best_key, encode_score(improvement, test_index))
    return best_key


@inline_kernel
def _compute_improvement(passing_gain: Any, total_gain: float) -> Any:
    """Return the gain of the better of a test's two sides, less `total_gain`, elementwise."""
    return abs(passing_gain - total_gain / 2) - total_gain / 2
