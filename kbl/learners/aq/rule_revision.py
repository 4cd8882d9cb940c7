"""Revision of an initial rule set against the examples (`repair`).

After AQ11 (Michalski and Larson, 1978), adapted to an ordered list: a rule is evaluated only on the examples that it
decides. If AQ itself treats some examples as noise, a change must remove enough errors to justify its size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from kbl.knowledge.conditions import conjoin_selectors
from kbl.learners.aq.initial_rules import count_classes, find_majority_class
from kbl.learners.aq.revision_notes import RevisedRule, describe_changes
from kbl.learners.base import Task
from kbl.learners.decisions.objective import Objective
from kbl.learners.decisions.reductions import weigh_classes
from kbl.learners.preprocessing import sample_weights, target
from kbl.learners.preprocessing.pipeline import get_example_weights, select_rows
from kbl.model.columns import Mask
from kbl.model.literals import format_word
from kbl.model.rules import Rule, RuleSet, make_names_unique
from kbl.model.selectors import Complex
from kbl.model.traces import Step, Trace, get_steps
from kbl.support.text_layout import format_count

_NOISY_SIMPLICITY_FACTOR = 2  # a small subset of a noisy table is otherwise too easily fitted exactly


@dataclass(frozen=True, kw_only=True)
class RepairOptions:
    """The options of `aq` that apply to a repair."""

    max_rules: int | None
    max_selectors: int | None
    simplicity: float
    objective: Objective
    only: str  # if set, no rule is added for another class
    exact: bool


class SubtaskLearner(Protocol):
    """Runs AQ with three of its options overridden. An empty `only` means all classes."""

    def __call__(self, task: Task, *, only: str, max_selectors: int | None, simplicity: float) -> RuleSet: ...


def repair_rules(initial: RuleSet, task: Task, options: RepairOptions, learn_rules: SubtaskLearner) -> RuleSet:
    """Specialise the rules that make errors and cover the remaining examples. The notes list each change."""
    weighted_task = sample_weights.rescale_weights(target.ensure_symbolic_target(task)).task
    if options.objective.measure != "accuracy":
        weighted_task = weigh_classes(weighted_task, options.objective)

    reviser = _RuleReviser(weighted_task, options, learn_rules)
    for number, rule in enumerate(initial.rules, start=1):
        reviser.revise_rule(number, rule)
    default = reviser.choose_default(initial.default)
    reviser.cover_remaining(default)
    while options.max_rules is not None and len(reviser.revised_rules) > options.max_rules:
        reviser.remove_weakest_rule(default)

    rules = make_names_unique(rule for _, rule in reviser.revised_rules)
    repaired = RuleSet(task.labels.attribute, rules, default, trace=Trace(reviser.trace_steps))
    if default == initial.default:
        repaired = repaired.with_default_rule(initial.default_rule)
    errors_before = _describe_errors(initial, task)
    errors_after = _describe_errors(repaired, task)
    notes = (
        f"repair of {initial.name}, which missed {errors_before} and now misses {errors_after}:",
        *describe_changes(initial, reviser.revised_rules, default),
    )
    return replace(repaired, notes=notes).recount(task.examples)


class _RuleReviser:
    """Builds the repaired list from first rule to last."""

    def __init__(self, task: Task, options: RepairOptions, learn_rules: SubtaskLearner) -> None:
        self.task = task
        self.options = options
        self.learn_rules = learn_rules
        self.is_noisy = self._detect_noise()
        self.revised_rules: list[RevisedRule] = []
        self.trace_steps: list[Step] = []
        self.is_uncovered = np.ones(len(task.examples), bool)

    def revise_rule(self, number: int, rule: Rule) -> None:
        """Append `rule` or its specialisations, or drop it if it is mostly wrong and cannot be specialised."""
        rule = self._shorten_rule(rule)
        decided_task = select_rows(self.task, self.is_uncovered & self.task.examples.covered(rule.selectors))
        class_weights = count_classes(decided_task)
        correct_weight = sum(class_weights.get(label, 0) for label in rule.classes)
        error_weight = sum(class_weights.values()) - correct_weight

        replacements = [rule] if correct_weight >= error_weight else []
        if correct_weight and error_weight:
            specialisations = self._specialise_rule(number, rule, decided_task)
            previous_score = _compute_net_correct(decided_task, replacements)
            gain = _compute_net_correct(decided_task, specialisations) - previous_score
            added_size = sum(specialisation.size for specialisation in specialisations) - rule.size
            if specialisations and self._is_significant(gain, added_size):
                replacements = specialisations
        for replacement in replacements:
            self._append_rule(number, replacement)

    def choose_default(self, initial_default: str | None) -> str | None:
        """Return `initial_default` with `only` or if an uncovered example has that class, else their majority."""
        uncovered_task = self._select_uncovered()
        if self.options.only or _has_examples(uncovered_task, initial_default):
            return initial_default
        return find_majority_class(uncovered_task) or initial_default

    def cover_remaining(self, default: str | None) -> None:
        """Append rules for the uncovered examples that `default` misclassifies, the rarest class first."""
        class_weights = count_classes(self._select_uncovered())
        for label in [self.options.only] if self.options.only else sorted(class_weights, key=class_weights.__getitem__):
            uncovered_task = self._select_uncovered()
            if self.task.labels.attribute.is_within(label, default) or not _has_examples(uncovered_task, label):
                continue
            title = f"covering the rest of {format_word(label)}"
            for selectors in self._learn_cover(uncovered_task, label, self.options.max_selectors, trace_title=title):
                rule = Rule(selectors, label)
                if self._is_significant(_compute_net_correct(self._select_uncovered(), [rule]), rule.size):
                    self._append_rule(None, rule)

    def remove_weakest_rule(self, default: str | None) -> None:
        """Remove the rule whose removal adds the least error weight. Ties remove the later rule."""
        rules = [rule for _, rule in self.revised_rules]
        attribute = self.task.labels.attribute
        labels = [*(rule.label for rule in rules), default]
        is_correct = np.array([[attribute.is_within(leaf, label) for leaf in attribute.values] for label in labels])

        # For each example, the first and second rule that cover it. The index len(rules) is the default.
        first_match = np.full(len(self.task.examples), len(rules))
        second_match = first_match
        for index in reversed(range(len(rules))):
            is_covered = self.task.examples.covered(rules[index].selectors)
            second_match = np.where(is_covered, first_match, second_match)
            first_match = np.where(is_covered, index, first_match)

        weights = get_example_weights(self.task)
        correct_with_rule = weights * is_correct[first_match, self.task.labels.data]
        correct_without_rule = weights * is_correct[second_match, self.task.labels.data]
        losses = np.bincount(first_match, correct_with_rule - correct_without_rule, len(labels))[:-1]
        del self.revised_rules[np.flatnonzero(losses == losses.min())[-1]]

    def _detect_noise(self) -> bool:
        """Return whether the noise-tolerant AQ makes training errors on the task."""
        options = self.options
        if options.exact:
            return False
        baseline = self.learn_rules(
            self.task, only="", max_selectors=options.max_selectors, simplicity=options.simplicity
        )
        return bool(get_example_weights(self.task)[_find_errors(baseline, self.task)].any())

    def _is_significant(self, gain: float, added_size: int) -> bool:
        """Return whether `gain` justifies `added_size`. In noisy data, a few selectors can isolate any few examples."""
        return not self.is_noisy or gain > self.options.simplicity * (max(0, added_size) + 1)

    def _select_uncovered(self) -> Task:
        return select_rows(self.task, self.is_uncovered)

    def _append_rule(self, source_number: int | None, rule: Rule) -> None:
        self.revised_rules.append(RevisedRule(source_number, rule))
        self.is_uncovered &= ~self.task.examples.covered(rule.selectors)

    def _specialise_rule(self, number: int, rule: Rule, decided_task: Task) -> list[Rule]:
        """Return `rule` conjoined with each complex that separates its correct predictions from its errors."""
        max_selectors = self.options.max_selectors
        max_added = None if max_selectors is None else max_selectors - len(rule.selectors)
        if max_added == 0:
            return []
        cover = self._learn_cover(decided_task, rule.label, max_added, trace_title=f"narrowing rule {number}")
        conjunctions = (conjoin_selectors(rule.selectors + selectors) for selectors in cover)
        return [replace(rule, selectors=selectors, counts={}) for selectors in conjunctions if selectors]

    def _learn_cover(self, task: Task, label: str, max_selectors: int | None, *, trace_title: str) -> list[Complex]:
        simplicity = self.options.simplicity
        if self.is_noisy:
            simplicity *= _NOISY_SIMPLICITY_FACTOR
        learned = self.learn_rules(task, only=label, max_selectors=max_selectors, simplicity=simplicity)
        if task.trace:
            self.trace_steps.append(Step("repair", f"{trace_title}:", children=get_steps(learned.trace)))
        return [rule.selectors for rule in learned.rules if rule.label == label]

    def _shorten_rule(self, rule: Rule) -> Rule:
        """Return `rule` within `max_selectors`, by repeatedly removing the selector that excludes fewest negatives."""
        is_negative = self.is_uncovered & ~np.isin(self.task.labels.format_cells(), rule.classes)
        negative_weights = np.where(is_negative, get_example_weights(self.task), 0.0)
        max_selectors = self.options.max_selectors
        selectors = rule.selectors
        while max_selectors is not None and len(selectors) > max_selectors:
            subsets = (selectors[:index] + selectors[index + 1 :] for index in range(len(selectors)))
            selectors = min(subsets, key=lambda subset: negative_weights[self.task.examples.covered(subset)].sum())
        return replace(rule, selectors=selectors, counts={})


def _has_examples(task: Task, label: str | None) -> bool:
    """Return whether some example has the class `label`, or a class in that group."""
    return any(task.labels.attribute.is_within(leaf, label) for leaf in count_classes(task))


def _compute_net_correct(task: Task, rules: Sequence[Rule]) -> float:
    """Return the weight that `rules` classify correctly minus the weight that they misclassify."""
    predictions = RuleSet(task.labels.attribute, tuple(rules)).predict(task.examples)
    scores = 2 * predictions.get_correct_mask(task.labels) - predictions.answered  # 1 correct, -1 wrong, 0 uncovered
    return float(get_example_weights(task) @ scores)


def _describe_errors(rule_set: RuleSet, task: Task) -> str:
    """Return the number of examples that `rule_set` misclassifies, and their total weight if they are weighted."""
    is_wrong = _find_errors(rule_set, task)
    examples = format_count(int(is_wrong.sum()), "example")
    weights = task.examples.weights
    return examples if weights is None else f"{examples} of total weight {weights[is_wrong].sum():,.12g}"


def _find_errors(rule_set: RuleSet, task: Task) -> Mask:
    return ~rule_set.predict(task.examples).get_correct_mask(task.labels)
