"""Rules as the rows of a matrix: a class, then distinct conditions in ascending order, then padding."""

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, fill_array
from kbl.learners.rule_list.conditions import TRUE_CONDITION, count_used_columns
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, kernel

LABEL = 0  # the column of the class
FIRST_CONDITION = 1  # the column at which the conjunction starts
MAX_CONDITIONS = 31
RULE_WIDTH = FIRST_CONDITION + MAX_CONDITIONS

# A polynomial hash modulo 2**31, whose products fit in an int64.
_HASH_MULTIPLIER = 1_000_003
_HASH_MASK = 2**31 - 1
_EMPTY_SLOT = -1


def make_rule_matrix(labels: Array | list[int], condition_matrix: Array) -> Array:
    """Return a rule for each of `labels` whose row of the canonical `condition_matrix` has at most `MAX_CONDITIONS`."""
    rules = np.zeros((len(labels), RULE_WIDTH), np.int32)
    rules[:, LABEL] = labels
    column_count = min(count_used_columns(condition_matrix), MAX_CONDITIONS)
    rules[:, FIRST_CONDITION : FIRST_CONDITION + column_count] = condition_matrix[:, :column_count]
    return rules[~condition_matrix[:, MAX_CONDITIONS:].any(axis=1)]


@kernel
def allocate_rules(rule_count: int) -> Array:
    return np.empty((rule_count, RULE_WIDTH), np.int32)


@inline_kernel
def count_conditions(rule: Array) -> int:
    count = 0
    while count < MAX_CONDITIONS and rule[FIRST_CONDITION + count] != TRUE_CONDITION:
        count += 1
    return count


@kernel
def get_conjunction(rule: Array) -> Array:
    """Return a view of the conditions of `rule`, without padding."""
    return rule[FIRST_CONDITION : FIRST_CONDITION + count_conditions(rule)]


@inline_kernel
def clear_rule(rule: Array, label: int) -> None:
    for column in range(RULE_WIDTH):
        rule[column] = TRUE_CONDITION
    rule[LABEL] = label


@inline_kernel
def add_condition(rule: Array, condition: int) -> None:
    """Add `condition` to `rule`, which must have a free column, unless it is there or always holds."""
    if condition == TRUE_CONDITION:
        return
    column = FIRST_CONDITION + count_conditions(rule)
    for other_column in range(FIRST_CONDITION, column):
        if rule[other_column] == condition:
            return
    while column > FIRST_CONDITION and rule[column - 1] > condition:
        rule[column] = rule[column - 1]
        column -= 1
    rule[column] = condition


@inline_kernel
def remove_condition(rule: Array, index: int) -> None:
    """Remove the condition at `index` of the conjunction of `rule`."""
    for column in range(FIRST_CONDITION + index, RULE_WIDTH - 1):
        rule[column] = rule[column + 1]
    rule[RULE_WIDTH - 1] = TRUE_CONDITION


@kernel
def take_rules(rules: Array, indices: Array) -> Array:
    taken = allocate_rules(len(indices))
    for offset in range(len(indices)):
        copy_array(rules[indices[offset]], taken[offset])
    return taken


@kernel
def drop_duplicate_rules(rules: Array) -> Array:
    """Return the first occurrence of each of `rules`, in the same order."""
    distinct_rules = allocate_rules(len(rules))
    distinct_count = 0
    hash_table = np.empty(2 * len(rules) + 1, np.intp)  # open addressing; each slot is an index into `distinct_rules`
    fill_array(hash_table, _EMPTY_SLOT)
    for rule in rules:
        slot = _hash_rule(rule) % len(hash_table)
        while hash_table[slot] != _EMPTY_SLOT and not _are_rules_equal(rule, distinct_rules[hash_table[slot]]):
            slot = (slot + 1) % len(hash_table)
        if hash_table[slot] == _EMPTY_SLOT:
            hash_table[slot] = distinct_count
            copy_array(rule, distinct_rules[distinct_count])
            distinct_count += 1
    return distinct_rules[:distinct_count]


@inline_kernel
def _hash_rule(rule: Array) -> int:
    digest = 0
    for column in range(FIRST_CONDITION + count_conditions(rule)):
        digest = ((digest + int(rule[column])) * _HASH_MULTIPLIER) & _HASH_MASK
    return digest


@inline_kernel
def _are_rules_equal(first: Array, second: Array) -> bool:
    column = 0
    while column < RULE_WIDTH and first[column] == second[column]:
        column += 1
    return column == RULE_WIDTH
