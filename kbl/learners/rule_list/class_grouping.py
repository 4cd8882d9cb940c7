"""The order in which a finished decision list is printed."""

import numpy as np

from kbl.learners.kernels.array_loops import fill_array
from kbl.learners.rule_list.conditions import SearchSpace, apply_condition
from kbl.learners.rule_list.decision_list import DecisionList, ListArrays
from kbl.learners.rule_list.revision import TIE_TOLERANCE
from kbl.learners.rule_list.rule_matrix import LABEL, get_conjunction, take_rules
from kbl.model.columns import Array
from kbl.support.jit import kernel

_SORTED = -1  # the in-degree of a rule that is already in the order


def group_rules_by_class(decision_list: DecisionList) -> DecisionList:
    """Make rules of one class adjacent, the most general first, as far as no training example's prediction changes."""
    conditions = decision_list.conditions
    priorities = np.zeros(len(decision_list))
    if not conditions.min_examples:  # a rule that moves down may decide fewer examples
        priorities += conditions.bitsets.sum_weights(conditions.find_covered(decision_list.condition_matrix))
        priorities -= TIE_TOLERANCE * conditions.compute_rule_lengths(decision_list.condition_matrix)
    sort_rules = conditions.bitsets.select_kernel(_sort_topologically)
    return decision_list.with_rules(sort_rules(conditions.search_space, decision_list.arrays, priorities))


@kernel
def _sort_topologically(space: SearchSpace, decision_list: ListArrays, priorities: Array) -> Array:
    """Return the rules in an order that keeps every precedence, and continues with the last class where it can."""
    rules = decision_list.rules
    rule_count = len(rules) - 1
    must_precede = _find_precedences(space, decision_list)
    in_degrees = np.empty(rule_count, np.intp)
    fill_array(in_degrees, 0)
    for earlier in range(rule_count):
        for later in range(earlier + 1, rule_count):
            in_degrees[later] += must_precede[earlier, later]

    order = np.empty(rule_count + 1, np.intp)
    order[rule_count] = rule_count
    label = -1
    for index in range(rule_count):
        chosen = -1
        for position in range(rule_count):
            if in_degrees[position] != 0:
                continue
            if chosen >= 0 and rules[position, LABEL] == rules[chosen, LABEL]:
                is_preferred = priorities[position] > priorities[chosen]
            else:
                is_preferred = chosen < 0 or rules[position, LABEL] == label
            if is_preferred:
                chosen = position
        order[index] = chosen
        label = rules[chosen, LABEL]
        in_degrees[chosen] = _SORTED
        for later in range(chosen + 1, rule_count):
            in_degrees[later] -= must_precede[chosen, later]
    return take_rules(rules, order)


@kernel
def _find_precedences(space: SearchSpace, decision_list: ListArrays) -> Array:
    """Return a matrix whose [i, j], for i < j, tells whether rule j covers an example that rule i decides otherwise."""
    rules, reaching_sets = decision_list.rules, decision_list.reaching_sets
    rule_count, word_count = len(rules) - 1, len(space.all_examples)
    must_precede = np.empty((rule_count, rule_count), np.bool_)
    preempted = np.empty(word_count, np.uint64)  # the examples that the later rule covers and an earlier one decides
    for later in range(rule_count):
        for word_index in range(word_count):
            preempted[word_index] = space.all_examples[word_index] ^ reaching_sets[later, word_index]
        for condition in get_conjunction(rules[later]):
            apply_condition(preempted, condition, space.passing_sets)
        for earlier in range(later):
            shared = np.uint64(0)
            for word_index in range(word_count):
                shared |= preempted[word_index] & (
                    reaching_sets[earlier, word_index] ^ reaching_sets[earlier + 1, word_index]
                )
            must_precede[earlier, later] = shared != 0 and rules[earlier, LABEL] != rules[later, LABEL]
    return must_precede
