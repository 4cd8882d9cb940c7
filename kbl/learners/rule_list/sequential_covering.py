"""The covering loop that gives the search an initial list: grow a batch of stars, select the purest rules, repeat."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import copy_array, rank_scores
from kbl.learners.rule_list.conditions import (
    ConditionTable,
    SearchSpace,
    compute_rule_length,
    filter_examples,
    sum_class_weight,
)
from kbl.learners.rule_list.rule_matrix import (
    LABEL,
    allocate_rules,
    drop_duplicate_rules,
    get_conjunction,
    take_rules,
)
from kbl.learners.rule_list.stars import MIN_SIGNIFICANCE_RATIO, NO_CLASS, Seeds, StarSettings, grow_stars, sample_seeds
from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress
from kbl.support.jit import buffer_kernel, inline_kernel, kernel, popcount

# A batch becomes stale once its rules have removed many examples. Either limit ends the selection from it.
_SEEDS_PER_SELECTED_RULE = 4
_MIN_REMAINING_FRACTION = 0.7
_POOLED_RULES_PER_SEED = 2

_BITS_PER_DEDUCTED_POSITIVE = 20  # the m-estimate's preference for short rules
_EPSILON = 1e-9


class Cover(NamedTuple):
    rules: Array
    default: int
    candidates: list[Array]  # the best of each batch


class _Strategy(NamedTuple):
    settings: StarSettings
    prior_weight: float
    skipped_class: int


class _Candidates(NamedTuple):
    """Candidate rules, and the uncovered examples that each covers."""

    rules: Array
    lengths: Array
    covered_sets: Array
    correct_weights: Array
    error_weights: Array


def build_cover(
    conditions: ConditionTable, settings: StarSettings, prior_weight: float, skipped_class: int | None, random: Random
) -> Cover:
    """Return rules from sequential covering, with the purest first. `skipped_class` gets no rules.

    Purity is the m-estimate with m = `prior_weight`, so a larger value favours rules that cover more.
    """
    bitsets = conditions.bitsets
    extend_cover = bitsets.select_kernel(_extend_cover)
    strategy = _Strategy(settings, float(prior_weight), NO_CLASS if skipped_class is None else skipped_class)
    uncovered = bitsets.all_examples.copy()
    class_weights = bitsets.sum_weights_by_class(uncovered)
    runners_up = allocate_rules(0)
    selections, candidates = [allocate_rules(0)], []
    while np.count_nonzero(class_weights) > 1:
        report_progress("covering the examples", bitsets.total_weight - class_weights.sum(), bitsets.total_weight)
        selected, best_candidates, runners_up = extend_cover(
            conditions.search_space, strategy, uncovered, class_weights, runners_up, random.random()
        )
        if not len(selected):
            break
        selections.append(selected)
        candidates.append(best_candidates)
    return Cover(np.concatenate(selections), int(class_weights.argmax()), candidates)


@kernel
def _extend_cover(
    space: SearchSpace,
    strategy: _Strategy,
    uncovered: Array,
    class_weights: Array,
    runners_up: Array,
    sample_offset: float,
) -> tuple[Array, Array, Array]:
    """Select rules from one batch of stars and `runners_up`, and update `uncovered` and its `class_weights`.

    Return the selected rules, the best candidates before the selection, and the best after it.
    """
    batch_size = strategy.settings.batch_size
    star_rules = _grow_batch(space, strategy, uncovered, class_weights, sample_offset)
    rules = allocate_rules(len(runners_up) + len(star_rules))
    for index, rule in enumerate(rules):
        copy_array(runners_up[index] if index < len(runners_up) else star_rules[index - len(runners_up)], rule)
    rules = drop_duplicate_rules(rules)
    candidates = _evaluate_candidates(space, rules, uncovered)
    scores = np.empty(len(rules))
    _score_candidates(candidates, class_weights, strategy, scores)
    best_candidates = take_rules(rules, rank_scores(scores, -np.inf, _POOLED_RULES_PER_SEED * batch_size))

    min_remaining_weight = _MIN_REMAINING_FRACTION * _sum_array(class_weights)
    selected = allocate_rules(math.ceil(batch_size / _SEEDS_PER_SELECTED_RULE))
    selected_count = 0
    while selected_count < len(selected) and _sum_array(class_weights) > min_remaining_weight:
        best_indices = rank_scores(scores, -np.inf, 1)
        if not len(best_indices):
            break
        copy_array(rules[best_indices[0]], selected[selected_count])
        selected_count += 1
        _remove_covered(space, candidates, best_indices[0], uncovered, class_weights)
        _score_candidates(candidates, class_weights, strategy, scores)
    return selected[:selected_count], best_candidates, take_rules(rules, rank_scores(scores, -np.inf, batch_size))


@kernel
def _grow_batch(
    space: SearchSpace, strategy: _Strategy, uncovered: Array, class_weights: Array, sample_offset: float
) -> Array:
    """Return the stars of a sample of `uncovered`."""
    settings = strategy.settings
    bit_indices = sample_seeds(space, uncovered, strategy.skipped_class, settings.batch_size, sample_offset)
    reaching_sets = np.empty((1, len(uncovered)), np.uint64)
    copy_array(uncovered, reaching_sets[0])

    # Even a pure rule is not significant with fewer positives than this for each bit of its length.
    positives_per_bit = np.empty(len(class_weights))
    total_weight = _sum_array(class_weights)
    for label, class_weight in enumerate(class_weights):
        positives_per_bit[label] = settings.significance_ratio / -math.log2(_clip_fraction(class_weight / total_weight))
    return grow_stars(
        space, Seeds(bit_indices, reaching_sets, uncovered, uncovered), settings.gain_per_bit, positives_per_bit
    )


@kernel
def _evaluate_candidates(space: SearchSpace, rules: Array, uncovered: Array) -> _Candidates:
    rule_count = len(rules)
    covered_sets = np.empty((rule_count, len(uncovered)), np.uint64)
    candidates = _Candidates(rules, np.empty(rule_count), covered_sets, np.empty(rule_count), np.empty(rule_count))
    for index, rule in enumerate(rules):
        conjunction = get_conjunction(rule)
        filter_examples(uncovered, conjunction, space.passing_sets, covered_sets[index])
        candidates.lengths[index] = compute_rule_length(conjunction, space.description_lengths)
        candidates.error_weights[index] = 0
        for label in range(len(space.class_starts) - 1):
            weight = sum_class_weight(space, covered_sets[index], label)
            if label == rule[LABEL]:
                candidates.correct_weights[index] = weight
            else:
                candidates.error_weights[index] += weight
    return candidates


@buffer_kernel
def _remove_covered(
    space: SearchSpace, candidates: _Candidates, selected_index: int, uncovered: Array, class_weights: Array
) -> None:
    """Remove the examples of the candidate `selected_index` from `uncovered`, `class_weights` and all counts."""
    for word_index in range(len(uncovered)):
        removed = candidates.covered_sets[selected_index, word_index] & uncovered[word_index]
        if not removed:
            continue
        uncovered[word_index] ^= removed
        for index in range(len(candidates.rules)):
            weight = space.word_weights[word_index] * popcount(candidates.covered_sets[index, word_index] & removed)
            is_correct = candidates.rules[index, LABEL] == space.word_labels[word_index]
            candidates.correct_weights[index] -= weight if is_correct else 0.0
            candidates.error_weights[index] -= 0.0 if is_correct else weight
    for label in range(len(class_weights)):
        class_weights[label] = sum_class_weight(space, uncovered, label)


@buffer_kernel
def _score_candidates(candidates: _Candidates, class_weights: Array, strategy: _Strategy, scores: Array) -> None:
    """Set `scores` to each rule's length-penalised m-estimate, or to minus infinity if it is not significant."""
    significance_ratio, prior_weight = strategy.settings.significance_ratio, strategy.prior_weight
    total_weight = max(_sum_array(class_weights), _EPSILON)
    for index in range(len(scores)):
        correct, errors = candidates.correct_weights[index], candidates.error_weights[index]
        length = candidates.lengths[index]
        prior = _clip_fraction(class_weights[candidates.rules[index, LABEL]] / total_weight)
        if _compute_saved_bits(correct, errors, prior) <= significance_ratio * length:
            scores[index] = -np.inf
            continue
        smoothed_weight = correct + errors + prior_weight
        m_estimate = (correct - length / _BITS_PER_DEDUCTED_POSITIVE + prior_weight * prior) / smoothed_weight
        # Hoeffding's bound, which corrects for selecting the best of many rules.
        margin = math.sqrt((significance_ratio - MIN_SIGNIFICANCE_RATIO) * length / (4 * smoothed_weight))
        scores[index] = m_estimate - margin


@inline_kernel
def _compute_saved_bits(correct: float, errors: float, prior: float) -> float:
    """Return the bits that a rule saves on the classes of its examples, or 0 if it is no purer than `prior`."""
    precision = _clip_fraction(correct / (correct + errors + _EPSILON))
    if precision <= prior:
        return 0.0
    return correct * math.log2(precision / prior) + errors * math.log2((1 - precision) / (1 - prior))


@inline_kernel
def _clip_fraction(fraction: float) -> float:
    return min(max(fraction, _EPSILON), 1 - _EPSILON)


@inline_kernel
def _sum_array(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
