"""C4.5rules (Quinlan 1993, ch. 5, as in Release 8): from the paths of a tree to a short rule list.

Differences from the original:

- The paths come from the pruned tree.
- An unknown value satisfies a condition if it took that branch.
- The rules of a class are selected by hill climbing from the empty set and from the full set.
- The rules are ordered by error rate if that makes fewer errors than ordering them by class.
- A rule that changes no training prediction is kept only if it covers many examples.
- A class keeps a rule that covers exactly its examples, and a noise-free tree gives a list without errors.
- The list is replaced by that of `list_selection`, which follows C5.0, if that one takes fewer bits.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.class_statistics import compute_entropy, count_leaf_errors
from kbl.learners.kernels.example_bitsets import ExampleBitsets
from kbl.learners.preprocessing.pipeline import get_example_weights
from kbl.learners.trees.features import Feature
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.kernels.arrays import EPSILON, LEAF
from kbl.learners.trees.rules.c45_rules_kernels import prune_rule_list, select_rule_subset
from kbl.learners.trees.rules.generalisation import CandidateRules, build_candidates, generalise_paths
from kbl.learners.trees.rules.list_selection import ListSearch, RuleList, compute_bits_per_error, select_default_class
from kbl.learners.trees.rules.trace import SimplificationTrace
from kbl.model.columns import MARKS, Array
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import Among, Complex, Selector
from kbl.support.diagnostics import report_progress
from kbl.support.jit import select_kernel
from kbl.support.threads import map_in_threads

_MIN_REDUNDANT_COVERAGE = 0.1  # the fraction of the examples for which a rule that changes no prediction is kept
_MAX_EXAMPLES = 2_000_000  # a larger table is sampled
_STEPS_PER_COVERAGE_WORD = 20  # about the number of hill-climbing sweeps
_MIN_EXACT_WEIGHT = 2  # of each leaf of a noise-free tree


def build_simplified_rules(tree: FittedTree, task: Task, confidence: float) -> RuleSet:
    """Return a short rule list for `tree`, whose root must have a test."""
    bitsets = ExampleBitsets(_sample_examples(task))
    step_count = _estimate_step_count(tree, bitsets)
    trace = SimplificationTrace(bitsets, confidence)
    leaf_counts = _get_leaf_counts(tree)

    paths = generalise_paths(tree, bitsets, confidence, step_count, allows_errors=True)
    candidates = build_candidates(paths, bitsets)
    trace.record_generalisation(paths, candidates)
    del paths  # frees a bitset for each selector

    rule_bits = compute_rule_bits(candidates.conditions, tree.features, task)
    class_rule_sets = _select_class_rules(candidates, rule_bits, bitsets, step_count)
    trace.record_class_selection(candidates, rule_bits, _group_by_class(candidates), class_rule_sets)
    rule_list = _build_rule_list(candidates, class_rule_sets, bitsets, step_count)
    trace.record_list("first list, of those rules", candidates, rule_list, class_rule_sets)

    bits_per_error = compute_bits_per_error(count_leaf_errors(leaf_counts).sum() / leaf_counts.sum(), bitsets)
    search = ListSearch(candidates, rule_bits, bitsets, bits_per_error, step_count)
    rule_list = _improve_rule_list(rule_list, search, trace)

    if rule_list.error_weight > EPSILON * bitsets.total_weight and _is_noise_free(leaf_counts):
        paths = generalise_paths(tree, bitsets, confidence, step_count, allows_errors=False)
        candidates = build_candidates(paths, bitsets)
        rule_list = _build_rule_list(candidates, _group_by_class(candidates), bitsets, step_count)
        trace.record_list("the tree shows no noise, so take rules that gain no error instead", candidates, rule_list)

    target = task.labels.attribute
    rules = (
        Rule(candidates.conditions[rule], target.values[candidates.labels[rule]]) for rule in rule_list.order.tolist()
    )
    return RuleSet(target, tuple(rules), target.values[rule_list.default_label], trace=trace.build_trace())


def _improve_rule_list(rule_list: RuleList, search: ListSearch, trace: SimplificationTrace) -> RuleList:
    """Return the list that `search` finds if it is shorter than `rule_list`, and otherwise `rule_list`.

    `rule_list` is measured without the rules that the search would remove from it, such as those that only describe
    the default class. So it is replaced only by a list that differs in substance.
    """
    report_progress("selecting the rules of all classes together")
    alternative = search.find_shortest_list(rule_list)
    length = search.compute_length(search.hill_climb(rule_list.order, rule_list.default_label))
    alternative_length = search.compute_length(alternative)
    is_shorter = alternative_length < length - EPSILON
    trace.record_list("second list, from the rules of all nodes and classes together", search.candidates, alternative)
    trace.record_choice(length, alternative_length, takes_second=is_shorter)
    return alternative if is_shorter else rule_list


def _estimate_step_count(tree: FittedTree, bitsets: ExampleBitsets) -> float:
    """Return the size of the job. Each class has its own words, so many classes cost more than their rows suggest."""
    leaf_count = np.count_nonzero(tree.nodes.feature == LEAF)
    return max(tree.step_count, _STEPS_PER_COVERAGE_WORD * int(leaf_count) * len(bitsets.all_examples))


def _get_leaf_counts(tree: FittedTree) -> Array:
    """Return the class counts of each nonempty leaf."""
    counts = tree.nodes.class_counts[tree.list_leaves()]
    return counts[counts.any(axis=1)]


def _is_noise_free(leaf_counts: Array) -> bool:
    """Return whether a tree makes no error and has no leaf for a single example, as a tree that fits noise has."""
    is_pure = np.count_nonzero(leaf_counts, axis=1) == 1
    return bool(is_pure.all() and leaf_counts.sum(axis=1).min() >= _MIN_EXACT_WEIGHT - EPSILON)


def _sample_examples(task: Task) -> Task:
    """Return `task`, or a reweighted systematic sample of each class if it is large. Rare classes are kept whole."""
    if len(task.examples) <= _MAX_EXAMPLES:
        return task
    labels = task.labels.data
    class_rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    strides = [math.ceil(len(rows) * len(class_rows) / _MAX_EXAMPLES) for rows in class_rows]
    sampled_rows = [rows[::stride] for rows, stride in zip(class_rows, strides)]
    sample = task.examples.take(np.concatenate(sampled_rows))
    row_strides = np.repeat(strides, [len(rows) for rows in sampled_rows])
    weights = row_strides / row_strides.mean() * get_example_weights(replace(task, examples=sample))
    return replace(task, examples=replace(sample, weights=weights))


def compute_rule_bits(rule_conditions: Sequence[Complex], features: Sequence[Feature], task: Task) -> Array:
    """Return the bits that encode the attributes and values of each rule, less a credit for their arbitrary order."""
    value_bits = {
        feature.attribute.name: 1 + math.log2(max(feature.value_count, 1)) / 2  # the comparison and the threshold
        for feature in features
        if feature.attribute.numeric
    }
    for attribute in task.attributes:
        if not attribute.numeric:
            nonnegative_codes = task.examples[attribute.name].data + np.intp(len(MARKS))
            value_counts = np.bincount(nonnegative_codes, task.examples.weights)[len(MARKS) :]
            value_bits[attribute.name] = float(compute_entropy(value_counts))
    attribute_bits = float(compute_entropy(np.array(list(value_bits.values()))))

    @cache
    def measure_selector(selector: Selector) -> tuple[int, float]:
        """Return the number of tests in `selector`, and their bits."""
        attribute, size = selector.attribute, _count_encoded_values(selector)
        test_count = size if attribute.numeric else 1
        return test_count, test_count * attribute_bits + size * value_bits[attribute.name]

    def compute_bits(conditions: Complex) -> float:
        test_counts, bits = zip(*map(measure_selector, conditions))
        return float(sum(bits)) - math.lgamma(max(sum(test_counts), 1)) / math.log(2)

    return np.array([compute_bits(conditions) for conditions in rule_conditions])


def _count_encoded_values(selector: Selector) -> int:
    """Return the number of values or bounds that identify `selector`. A subset is encoded by its smaller side."""
    attribute = selector.attribute
    if isinstance(selector, Among) and attribute.open:
        return max(1, min(selector.size, len(attribute.values) - len(selector.values)))
    return selector.size


def _group_by_class(candidates: CandidateRules) -> list[Array]:
    """Return the indices of the rules from leaves, for each class that has any."""
    rules = np.flatnonzero(candidates.is_from_leaf)
    labels = candidates.labels[rules]
    return [rules[labels == label] for label in np.unique(labels)]


def _select_class_rules(
    candidates: CandidateRules, rule_bits: Array, bitsets: ExampleBitsets, step_count: float
) -> list[Array]:
    """Return the indices of the rules with the least description length, for each class that keeps any."""
    kernel = select_kernel(select_rule_subset, step_count)
    words = bitsets.word_index

    def select_rules(rules: Array) -> Array:
        label = int(candidates.labels[rules[0]])
        selected = rules[kernel(words, candidates.coverage[rules], rule_bits[rules], label)]
        if len(selected):
            return selected
        # Listing the examples of a tiny class can take fewer bits than a rule that covers exactly that class.
        return rules[(candidates.coverage[rules] == bitsets.class_members[label]).all(axis=1)][:1]

    report_progress(f"selecting among {len(rule_bits):,} rules")
    rule_sets = map_in_threads(
        select_rules, _group_by_class(candidates), _STEPS_PER_COVERAGE_WORD * candidates.coverage.size
    )
    return [rules for rules in rule_sets if len(rules)]


def _order_by_class(class_rule_sets: list[Array], candidates: CandidateRules, bitsets: ExampleBitsets) -> Array:
    """Return the rules class by class, each time taking the class with the fewest false positives still uncovered."""
    coverages = [np.bitwise_or.reduce(candidates.coverage[rules]) for rules in class_rule_sets]
    false_positives = np.array(
        [
            coverage & ~bitsets.class_members[candidates.labels[rules[0]]]
            for coverage, rules in zip(coverages, class_rule_sets)
        ]
    )
    order: list[int] = []
    uncovered = bitsets.all_examples
    remaining = list(range(len(class_rule_sets)))
    while remaining:
        best = remaining.pop(int(bitsets.sum_weights(false_positives[remaining] & uncovered).argmin()))
        order += class_rule_sets[best].tolist()
        uncovered = uncovered & ~coverages[best]
    return np.array(order, np.int64)


def _build_rule_list(
    candidates: CandidateRules, class_rule_sets: list[Array], bitsets: ExampleBitsets, step_count: float
) -> RuleList:
    """Prune the rules in class order and in order of error rate, and return the list with fewer errors."""
    class_order = _order_by_class(class_rule_sets, candidates, bitsets)
    error_rate_order = np.sort(class_order)
    default_label = select_default_class(candidates.coverage[class_order], bitsets)
    kernel = select_kernel(prune_rule_list, step_count)
    min_redundant_weight = _MIN_REDUNDANT_COVERAGE * bitsets.total_weight
    pruned_lists = (
        kernel(bitsets.word_index, candidates.coverage, candidates.labels, order, default_label, min_redundant_weight)
        for order in (class_order, error_rate_order)
    )
    order, error_weight = min(pruned_lists, key=lambda pruned: pruned[1])
    return RuleList(order, default_label, error_weight)
