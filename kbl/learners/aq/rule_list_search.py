"""The default, noise-tolerant AQ: a search for the decision list of least errors plus penalised description length.

It builds several initial lists, improves each by local search and keeps the best. A short exact list is preferred.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kbl.learners.aq.lef import Lef
from kbl.learners.aq.star import StarLimits, generate_star
from kbl.learners.base import Task
from kbl.learners.covering.bitsets import Bitset
from kbl.learners.covering.covering_loop import build_cover
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.covering.trimming import trim_complex
from kbl.learners.decisions.rare_classes import NO_SIGNIFICANT_RULE_NOTE
from kbl.learners.kernels.example_bitsets import DistinctExamples, ExampleBitsets
from kbl.learners.rule_list.bound_refinement import refine_bounds
from kbl.learners.rule_list.bound_tightening import tighten_bounds
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.class_grouping import group_rules_by_class
from kbl.learners.rule_list.decision_list import DecisionList
from kbl.learners.rule_list.domains import MAX_INITIAL_CUTS
from kbl.learners.rule_list.local_search import MIN_PENALTY, LocalSearch
from kbl.learners.rule_list.revision import truncate_rules
from kbl.learners.rule_list.rule_matrix import allocate_rules, make_rule_matrix
from kbl.learners.rule_list.stars import StarSettings
from kbl.learners.rule_list.trace_tables import tabulate_rules
from kbl.model.columns import Array, Column
from kbl.model.rules import Rule, RuleSet
from kbl.model.traces import Step, Trace
from kbl.support.text_layout import format_count
lazy from kbl.learners.aq.tree_cover import build_tree_list


@dataclass(frozen=True, kw_only=True)
class RuleListOptions:
    """The options of `aq` that apply to the noise-tolerant mode."""

    only_class: int | None
    max_rules: int | None
    star_limits: StarLimits
    simplicity: float
    min_examples: float  # the least weight that a rule may decide
    prefers_exact: bool  # whether a short exact list wins over the list of least loss


class _Start(NamedTuple):
    """The way in which one initial list is built."""

    prior_weight: int  # m of the m-estimate; a larger value favours rules that cover more
    skipped_class_rank: int | None  # the class that gets no rules; 0 is the most frequent


_GENERAL_RULES = _Start(prior_weight=16, skipped_class_rank=0)
_MAJORITY_RULES = _Start(prior_weight=8, skipped_class_rank=1)  # for a concept that the most frequent class has
_PURE_RULES = _Start(prior_weight=2, skipped_class_rank=None)  # for a concept that needs many rules

_SMALL_TABLE_STARTS = [_PURE_RULES, _Start(8, 0), _MAJORITY_RULES, _Start(16, None), _Start(1, 0), _Start(1, 1)]

# Further starts matter most with few examples. A large table gets only `_PURE_RULES`. A table of medium size gets
# `_GENERAL_RULES`, and the other two depending on its size, its classes and its first list.
_MAX_SMALL_TABLE_EXAMPLES = 750
_MIN_LARGE_TABLE_WORDS = 75_000  # tests × words
_MAX_CHEAP_START_WORDS = 1_000  # tests × words; a start then takes about a millisecond
_MAX_RULES_TO_TIGHTEN = 8  # a longer list's impure rules are mostly noise
_MIN_SECOND_CLASS_FRACTION = 0.25
_MIN_RULES_OF_LONG_LIST = 15
_MIN_MAJORITY_FRACTION = 2 / 3
_MAX_MEAN_CONDITIONS = 4  # per rule
_MAX_MAJORITY_LOSS_RATIO = 0.7  # a smaller difference between initial lists may reverse in the local search

_MAX_TREE_LIST_STEPS = 20_000_000_000  # rules × tests × words; the list from a larger tree is not improved

# An exact list is short if its size is at most the first limit, or exceeds the best list's by at most the second.
_SHORT_LIST_SIZE = 12
_MAX_EXTRA_SIZE = 4
# The limits on the attempts to find an exact list.
_MAX_ERRORS_TO_ELIMINATE = 12
_MAX_TEXTBOOK_STARS = 12
_MAX_TEXTBOOK_CELLS = 2_000
_MAX_TEXTBOOK_CELLS_WITHOUT_RULES = 40_000  # if the greedy search finds no rule, as for parity
_MIN_PARITY_ERROR_RATE = 0.2  # a concept such as parity has no class much rarer than the others

_TRACE_INTRODUCTION = (
    "the default aq searches for a short rule list; aq:exact=true shows the textbook's seeds and stars"
)


def learn_rule_list(task: Task, options: RuleListOptions) -> RuleSet:
    """Return the best decision list found. The first note says whether it makes training errors."""
    target = task.labels.attribute
    labels = task.labels.data
    other_classes = [] if options.only_class is None else np.unique(labels[labels != options.only_class]).tolist()
    fixed_default = None
    if other_classes:  # one against the rest: all other classes are merged into the first of them
        fixed_default = other_classes[0]
        binary_labels = Column(target, np.where(labels == options.only_class, labels, fixed_default))
        task = replace(task, examples=task.examples.with_columns([binary_labels]))

    search = _RuleListSearch(task, options, fixed_default)
    best_list = search.find_best_list()
    default = None if len(other_classes) > 1 else target.values[best_list.default]
    notes = tuple(_generate_notes(best_list, options.max_rules))
    return RuleSet(target, search.decode_rules(best_list), default, notes=notes, trace=Trace(search.trace_steps))


def _generate_notes(decision_list: DecisionList, max_rules: int | None) -> Iterator[str]:
    if decision_list.error_weight:
        yield "noise-tolerant: some training examples are left unexplained; exact=true is the textbook's full cover"
    else:
        yield "exact: a short cover makes no training error"
    if max_rules == 0:
        yield "only else was learned: max_rules leaves room for no rule"
    elif not len(decision_list):
        yield NO_SIGNIFICANT_RULE_NOTE


class _RuleListSearch:
    """The state of one search. If `fixed_default` is a class, all rules predict the other class."""

    def __init__(self, task: Task, options: RuleListOptions, fixed_default: int | None) -> None:
        self.task = task
        self.options = options
        self.fixed_default = fixed_default
        self.bitsets = ExampleBitsets(task, DistinctExamples.from_task(task, hashes_ranks=True))
        self.example_count = int(np.count_nonzero(self.bitsets.row_indices >= 0))  # of distinct examples
        self.class_weights = self.bitsets.sum_weights_by_class(self.bitsets.all_examples)
        self.classes_by_weight: list[int] = np.argsort(-self.class_weights, kind="stable").tolist()
        self.candidate_tests = CandidateTests(self.bitsets, options.star_limits.max_selectors, options.min_examples)
        self.conditions = self.candidate_tests.conditions
        self.local_search = LocalSearch(
            candidate_tests=self.candidate_tests,
            star_settings=StarSettings.from_bitsets(self.bitsets),
            simplicity=options.simplicity,
            max_rules=options.max_rules,
        )
        self.trace_steps: list[Step] = []

    def find_best_list(self) -> DecisionList:
        improved_lists = self._build_star_lists()
        improved_lists += self._build_tree_lists(improved_lists)
        penalty = sum(map(self.local_search.estimate_penalty, improved_lists)) / len(improved_lists)
        best_list = min(improved_lists, key=lambda decision_list: decision_list.compute_loss(penalty))
        self._record_covers(improved_lists, best_list, penalty)

        if best_list.error_weight and self.options.prefers_exact:
            exact_list = min(self._generate_short_exact_lists(best_list), key=self._compute_size, default=None)
            if exact_list is not None:
                best_list = exact_list
                penalty = MIN_PENALTY
                self._record_list("a short exact cover, which is preferred", best_list)
        return group_rules_by_class(refine_bounds(self.candidate_tests, best_list, penalty))

    def decode_rules(self, decision_list: DecisionList) -> tuple[Rule, ...]:
        class_names = self.task.labels.attribute.values
        return tuple(
            Rule(self.candidate_tests.decode_conjunction(conjunction), class_names[label])
            for label, conjunction in zip(decision_list.labels, decision_list.condition_matrix)
        )

    def _build_star_lists(self) -> list[DecisionList]:
        """Return an improved list from each start that the table needs."""
        improve_list = self.local_search.improve_list
        is_small = self.example_count <= _MAX_SMALL_TABLE_EXAMPLES
        is_medium = not is_small and self.conditions.passing_sets.size < _MIN_LARGE_TABLE_WORDS
        if is_medium:
            initial_lists = self._build_medium_table_lists()
        else:
            initial_lists = [*map(self._build_initial_list, _SMALL_TABLE_STARTS if is_small else [_PURE_RULES])]
        if self.options.max_rules is not None:  # growing an empty list can beat truncating a long one
            initial_lists += [self._make_list(allocate_rules(0), default) for default in self.classes_by_weight[:2]]
        star_lists = [*map(improve_list, initial_lists)]
        if is_medium and len(star_lists[0]) >= _MIN_RULES_OF_LONG_LIST:
            star_lists.append(improve_list(self._build_initial_list(_PURE_RULES)))
        return star_lists

    def _build_medium_table_lists(self) -> list[DecisionList]:
        """Return the initial list of general rules, or that of rules for the majority class, or both."""
        general_list = self._build_initial_list(_GENERAL_RULES)
        if len(general_list) <= _MAX_RULES_TO_TIGHTEN:
            general_list = tighten_bounds(self.candidate_tests, general_list)
        first_fraction, second_fraction = self.class_weights[self.classes_by_weight[:2]] / self.bitsets.total_weight
        is_cheap = self.conditions.passing_sets.size <= _MAX_CHEAP_START_WORDS
        if is_cheap or second_fraction >= _MIN_SECOND_CLASS_FRACTION:
            return [general_list, self._build_initial_list(_MAJORITY_RULES)]

        # The complement of a few short rules for the majority class needs long rules.
        condition_count = np.count_nonzero(general_list.condition_matrix)
        if first_fraction >= _MIN_MAJORITY_FRACTION and condition_count > _MAX_MEAN_CONDITIONS * len(general_list):
            majority_list = self._build_initial_list(_MAJORITY_RULES)
            penalty = self.local_search.estimate_penalty(general_list)
            if majority_list.compute_loss(penalty) <= _MAX_MAJORITY_LOSS_RATIO * general_list.compute_loss(penalty):
                return [majority_list]
        return [general_list]

    def _build_initial_list(self, start: _Start) -> DecisionList:
        skipped_class = self.fixed_default
        if skipped_class is None and start.skipped_class_rank is not None:
            skipped_class = self.classes_by_weight[start.skipped_class_rank]
        cover = self.local_search.build_cover(start.prior_weight, skipped_class)
        return self._make_list(cover.rules, cover.default)

    def _build_tree_lists(self, star_lists: Sequence[DecisionList]) -> list[DecisionList]:
        """Return the improved list of a tree's leaves, if there are more classes than the stars' cuts can delimit.

        Improving it is costly, so it is discarded unless it is exact or already beats `star_lists`.
        """
        class_count = self.bitsets.observed_class_count
        if class_count <= MAX_INITIAL_CUTS or not all(star_list.error_weight for star_list in star_lists):
            return []
        tree_list = build_tree_list(replace(self.task, trace=False), self.candidate_tests)
        if tree_list is None:
            return []
        penalty = self.local_search.estimate_penalty(tree_list)
        star_loss = min(star_list.compute_loss(penalty) for star_list in star_lists)
        if tree_list.error_weight and tree_list.compute_loss(penalty) >= star_loss:
            return []
        is_too_large = len(tree_list) * self.conditions.passing_sets.size > _MAX_TREE_LIST_STEPS
        if is_too_large and self.options.max_rules is None:
            return [tree_list]
        return [self.local_search.improve_list(truncate_rules(tree_list, penalty, self.options.max_rules))]

    def _make_list(self, rules: Array, default: int) -> DecisionList:
        if self.fixed_default is None:
            return DecisionList.from_rules(self.conditions, rules, default)
        return DecisionList.from_rules(self.conditions, rules, self.fixed_default, has_fixed_default=True)

    def _generate_short_exact_lists(self, best_list: DecisionList) -> Iterator[DecisionList]:
        """Yield the short, error-free lists that local search reaches from `best_list` and from the textbook cover."""
        initial_lists = []
        if best_list.error_weight <= _MAX_ERRORS_TO_ELIMINATE:
            initial_lists.append(best_list)
        cell_count = self.example_count * len(self.task.attributes)
        has_no_gain = (
            not len(best_list) and best_list.error_weight >= _MIN_PARITY_ERROR_RATE * self.bitsets.total_weight
        )
        if cell_count <= (_MAX_TEXTBOOK_CELLS_WITHOUT_RULES if has_no_gain else _MAX_TEXTBOOK_CELLS):
            textbook_list = self._build_textbook_list()
            if not textbook_list.error_weight:
                initial_lists.append(textbook_list)

        if not initial_lists:
            return
        simplicity = max(1, self.options.simplicity)
        max_size = max(_SHORT_LIST_SIZE / simplicity, self._compute_size(best_list) + _MAX_EXTRA_SIZE / simplicity)
        for initial_list in initial_lists:
            improved_list = self.local_search.improve_list(initial_list, fixed_penalty=MIN_PENALTY)
            if not improved_list.error_weight and self._compute_size(improved_list) <= max_size:
                yield improved_list

    def _build_textbook_list(self) -> DecisionList:
        """Return an ordered cover from at most `_MAX_TEXTBOOK_STARS` stars. It is incomplete if more are needed.

        The examples are taken in bit order, so the result does not depend on the row order.
        """
        distinct_examples = self.task.examples.take(self.bitsets.row_indices[self.bitsets.row_indices >= 0])
        space = ExampleSpace(replace(self.task, examples=replace(distinct_examples, weights=None)))
        default = space.find_majority_class(space.all_examples) if self.fixed_default is None else self.fixed_default
        star_count = 0

        def find_complex(positives: Bitset, negatives: Bitset, seed: int, uncovered: Bitset) -> EncodedComplex | None:
            nonlocal star_count
            if star_count == _MAX_TEXTBOOK_STARS:
                return None
            star_count += 1
            ranker = Lef().make_ranker(space, positives, uncovered)
            star = generate_star(space, seed, negatives, ranker, self.options.star_limits)
            return trim_complex(space, star.complexes[0], positives) if star.complexes else None

        covers = [allocate_rules(0)]
        negatives = space.all_examples
        for label, positives in enumerate(space.class_members):
            if label != default:
                negatives &= ~positives
                cover = build_cover(space, positives, partial(find_complex, positives, negatives))
                condition_matrix = self.candidate_tests.encode_complexes(space, list(cover))
                covers.append(make_rule_matrix(np.full(len(condition_matrix), label), condition_matrix))
        return self._make_list(np.concatenate(covers), default)

    def _compute_size(self, decision_list: DecisionList) -> int:
        """Return the list's size with numeric bounds counted twice, because a threshold overfits easily."""
        selectors = (*rule.selectors for rule in self.decode_rules(decision_list))
        return sum(2 * selector.size if selector.attribute.numeric else selector.size for selector in selectors)

    def _record_covers(self, improved_lists: Sequence[DecisionList], best_list: DecisionList, penalty: float) -> None:
        if not self.task.trace:
            return
        self.trace_steps.append(Step("introduction", _TRACE_INTRODUCTION))
        distinct_lists = {other.arrays.rules.tobytes(): other for other in improved_lists}
        distinct_lists[best_list.arrays.rules.tobytes()] = best_list
        for number, decision_list in enumerate(distinct_lists.values(), start=1):
            title = f"cover {number}, improved: loss {decision_list.compute_loss(penalty):.1f}"
            self._record_list(f"{title}, the best" if decision_list is best_list else title, decision_list)

    def _record_list(self, title: str, decision_list: DecisionList) -> None:
        if not self.task.trace:
            return
        errors = format_count(round(decision_list.error_weight, 2), "error")
        text = f"{title} ({errors}, {decision_list.description_length:.0f} bits)"
        data = {"stage": title, "errors": decision_list.error_weight, "bits": decision_list.description_length}
        rules = [*self.decode_rules(decision_list), Rule((), self.task.labels.attribute.values[decision_list.default])]
        self.trace_steps.append(Step("rule_list", text, data, table=tabulate_rules(rules)))
