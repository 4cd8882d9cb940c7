"""Optimisation of numeric bounds over all training values, where the search itself tries only the initial cuts."""

from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, fill_array
from kbl.learners.kernels.example_bitsets import WORD_BITS, find_lowest_bit, make_bit_mask, pack_masks
from kbl.learners.kernels.midpoints import GAP_TOLERANCE, find_midpoint_rank
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.coded_cells import CodedCells
from kbl.learners.rule_list.conditions import (
    PropertyArrays,
    SearchSpace,
    apply_condition,
    get_test_index,
    is_negated,
    make_condition,
    sort_conditions,
)
from kbl.learners.rule_list.decision_list import DecisionList, ListArrays, find_affected_examples
from kbl.learners.rule_list.revision import TIE_TOLERANCE, replace_rules
from kbl.learners.rule_list.rule_matrix import LABEL, add_condition, allocate_rules, clear_rule, get_conjunction
from kbl.model.columns import UNKNOWN, Array
from kbl.support.jit import buffer_kernel, inline_kernel, interpret_as, kernel, popcount


class _Buffers(NamedTuple):
    decided: Array  # a set of examples
    rank_gains: Array  # by rank; valid only for the ranks in `rank_set`
    rank_set: Array  # a bitset of ranks; empty between bounds
    ranks: Array  # the members of `rank_set` in order


def refine_bounds(candidate_tests: CandidateTests, decision_list: DecisionList, penalty: float) -> DecisionList:
    """Centre each bound in the widest gap that minimises the errors, and keep the rules that are then best."""
    conditions = candidate_tests.conditions
    if not len(decision_list):
        return decision_list
    conditions.reserve(int(np.count_nonzero(decision_list.condition_matrix)))
    refined_rules, conditions.test_count = conditions.bitsets.select_kernel(_refine_rules)(
        conditions.search_space,
        decision_list.arrays,
        candidate_tests.cells,
        conditions.storage,
        conditions.test_count,
    )
    return replace_rules(decision_list, refined_rules, penalty, replacement_cost=-TIE_TOLERANCE)


def refine_conjunction(candidate_tests: CandidateTests, conjunction: Array, sets: Array, word_gains: Array) -> Array:
    """Return the padded `conjunction` with the bounds of most gain.

    It can change the result of the examples in the disjoint `sets`. Covering one gains `word_gains[set, word]`.
    """
    conditions = candidate_tests.conditions
    conditions.reserve(len(conjunction))
    refined = conjunction.astype(np.int32)
    conditions.test_count = conditions.bitsets.select_kernel(_refine_one_conjunction)(
        refined[: np.count_nonzero(refined)],
        np.ascontiguousarray(sets),
        np.ascontiguousarray(word_gains),
        candidate_tests.cells,
        conditions.storage,
        conditions.test_count,
    )
    return sort_conditions(refined[None].astype(np.intp))[0]


@kernel
def _refine_rules(
    space: SearchSpace, decision_list: ListArrays, cells: CodedCells, tests: PropertyArrays, test_count: int
) -> tuple[Array, int]:
    """Return the refined version of each rule, and the new test count."""
    word_count = len(space.all_examples)
    affected_sets, word_gains = np.empty((1, word_count), np.uint64), np.empty((1, word_count))
    buffers = _make_buffers(word_count)
    refined_rules = allocate_rules(len(decision_list.rules) - 1)
    rule = allocate_rules(1)[0]
    for position, refined_rule in enumerate(refined_rules):
        find_affected_examples(space, decision_list, position, affected_sets[0], word_gains[0])
        copy_array(decision_list.rules[position], rule)
        conjunction = get_conjunction(rule)
        test_count = _move_bounds(conjunction, affected_sets, word_gains, cells, tests, test_count, buffers)
        clear_rule(refined_rule, rule[LABEL])
        for condition in conjunction:
            add_condition(refined_rule, condition)
    return refined_rules, test_count


@kernel
def _refine_one_conjunction(
    conjunction: Array, sets: Array, word_gains: Array, cells: CodedCells, tests: PropertyArrays, test_count: int
) -> int:
    return _move_bounds(conjunction, sets, word_gains, cells, tests, test_count, _make_buffers(sets.shape[1]))


@kernel
def _make_buffers(word_count: int) -> _Buffers:
    rank_set = np.empty(word_count, np.uint64)  # there are no more ranks than examples
    fill_array(rank_set, np.uint64(0))
    rank_count = WORD_BITS * word_count
    return _Buffers(np.empty(word_count, np.uint64), np.empty(rank_count), rank_set, np.empty(rank_count, np.int32))


@buffer_kernel
def _move_bounds(
    conjunction: Array,
    sets: Array,
    word_gains: Array,
    cells: CodedCells,
    tests: PropertyArrays,
    test_count: int,
    buffers: _Buffers,
) -> int:
    """Optimise the bounds of `conjunction` one at a time, in place. Register new tests, and return the test count."""
    for index in range(len(conjunction)):
        test_index = get_test_index(conjunction[index])
        if not tests.cuts[test_index]:
            continue
        attribute_index = tests.attribute_indices[test_index]
        values = cells.numbers[cells.number_starts[attribute_index] : cells.number_starts[attribute_index + 1]]
        if len(values) <= 2:
            continue
        # The bound decides the examples that have a value and satisfy the rule's other conditions.
        for set_index in range(len(sets)):
            copy_array(sets[set_index], buffers.decided)
            for other_index, condition in enumerate(conjunction):
                if other_index != index:
                    apply_condition(buffers.decided, condition, tests.passing_sets)
            _add_rank_gains(cells.codes[attribute_index], word_gains[set_index], buffers)
        negated = is_negated(conjunction[index])
        cut = _find_best_cut(values, buffers, -1.0 if negated else 1.0)
        if cut:
            new_index = _find_or_add_test(tests, test_count, test_index, cut, cells.codes[attribute_index])
            test_count = max(test_count, new_index + 1)
            conjunction[index] = make_condition(new_index, int(negated))
    return test_count


@inline_kernel
def _add_rank_gains(ranks: Array, word_gains: Array, buffers: _Buffers) -> None:
    """Add the gain of each example in `buffers.decided` to that of its rank, unless its value is unknown."""
    for word_index, word in enumerate(buffers.decided):
        while word:
            rank = ranks[word_index * WORD_BITS + find_lowest_bit(word)]
            word &= word - np.uint64(1)
            if rank >= 0:
                rank_word, rank_mask = rank // WORD_BITS, make_bit_mask(rank)
                previous_gain = buffers.rank_gains[rank] if buffers.rank_set[rank_word] & rank_mask else 0.0
                buffers.rank_gains[rank] = previous_gain + word_gains[word_index]
                buffers.rank_set[rank_word] |= rank_mask


@inline_kernel
def _find_best_cut(values: Array, buffers: _Buffers, sign: float) -> int:
    """Return how many of `values` should pass, or 0 if fewer than two have a gain. `sign` multiplies the gains."""
    ranks = buffers.ranks
    rank_count = 0
    for word_index in range(len(values) // WORD_BITS + (len(values) % WORD_BITS > 0)):
        word = buffers.rank_set[word_index]
        buffers.rank_set[word_index] = 0
        for _ in range(popcount(word)):
            ranks[rank_count] = word_index * WORD_BITS + find_lowest_bit(word)
            rank_count += 1
            word &= word - np.uint64(1)
    if rank_count < 2:
        return 0

    # Gap i lies between ranks[i] and ranks[i + 1]. Among the gaps of greatest gain, the first of the widest wins.
    gain, best_gain = 0.0, -np.inf
    best_gap, best_width = 0, 0.0
    for gap in range(rank_count - 1):
        gain += sign * buffers.rank_gains[ranks[gap]]
        if gain >= best_gain - TIE_TOLERANCE:
            width = values[ranks[gap + 1]] / 2 - values[ranks[gap]] / 2  # halved first to avoid overflow
            if gain > best_gain + TIE_TOLERANCE or width * (1 - GAP_TOLERANCE) > best_width:
                best_gain, best_gap, best_width = gain, gap, width
    return find_midpoint_rank(values, int(ranks[best_gap]), int(ranks[best_gap + 1])) + 1


@inline_kernel
def _find_or_add_test(tests: PropertyArrays, test_count: int, template_index: int, cut: int, ranks: Array) -> int:
    """Return the index of the test `template_index` with its cut replaced by `cut`. It is `test_count` if new."""
    attribute_index, accepts_unknown = tests.attribute_indices[template_index], tests.accepts_unknown[template_index]
    for index in range(test_count):
        has_same_cut = tests.cuts[index] == cut and tests.attribute_indices[index] == attribute_index
        if has_same_cut and tests.accepts_unknown[index] == accepts_unknown:
            return index
    tests.description_lengths[test_count] = tests.description_lengths[template_index]
    tests.attribute_indices[test_count] = attribute_index
    tests.cuts[test_count] = cut
    tests.accepts_unknown[test_count] = accepts_unknown
    _pack_range(ranks, UNKNOWN if accepts_unknown else 0, cut, tests.passing_sets[test_count])
    return test_count


def _pack_range_with_numpy(ranks: Array, start: int, stop: int, examples: Array) -> None:
    examples[:] = pack_masks((start <= ranks) & (ranks < stop))


@interpret_as(_pack_range_with_numpy)
def _pack_range(ranks: Array, start: int, stop: int, examples: Array) -> None:
    """Set `examples` to those whose rank is at least `start` and less than `stop`."""
    for word_index in range(len(examples)):
        word = np.uint64(0)
        for bit, rank in enumerate(ranks[word_index * WORD_BITS : (word_index + 1) * WORD_BITS]):
            word |= np.uint64((start <= rank) & (rank < stop)) << np.uint64(bit)
        examples[word_index] = word
