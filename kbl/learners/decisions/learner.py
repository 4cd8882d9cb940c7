"""The options and steps of the learners that can learn for a decision instead of for accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from kbl.learners.base import Task
from kbl.learners.decisions.objective import Measure, Objective, count_class_weights, find_applicable_payoffs
from kbl.learners.decisions.operating_targets import OperatingTargets
from kbl.learners.decisions.rare_classes import describe_missed_classes
from kbl.learners.inductive import Inductive
from kbl.learners.options import option
from kbl.learners.preprocessing import missing_values, target
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.rules import RuleSet
from kbl.model.selectors import Complex
from kbl.support.errors import KblError, make_unknown_name_error
lazy from kbl.learners.decisions.monotonicity import drop_dependent_attributes, parse_directions
lazy from kbl.learners.decisions.reductions import NEGATIVE_CODE, binarise_labels, sort_leaves_by_risk, weigh_by_cost
lazy from kbl.learners.decisions.risk_tiers import learn_risk_tiers, prefer_accurate_rules
lazy from kbl.learners.decisions.rule_support import drop_unsupported_rules
lazy from kbl.learners.decisions.tier_fitting import TierOptions

CONSTRAINT_OPTIONS = (
    "min_recall",
    "min_precision",
    "max_positive_rate",
    "monotonic_increasing",
    "monotonic_decreasing",
)
OBJECTIVE_OPTIONS = ("balanced", "only", "payoffs", "min_rule_examples", *CONSTRAINT_OPTIONS)


@dataclass(frozen=True, kw_only=True)
class DecisionLearner(Inductive):
    """A learner that reduces its objective to one of three tasks: plain, weighted by cost, or one class in tiers."""

    suggested_name: ClassVar[str]  # the learner to suggest for a rare class

    only: str = option("", "learn rules for this class or group of classes alone")
    payoffs: bool = option(True, "learn for the declared payoffs, unless balanced is set")
    min_recall: float | None = option(None, "catch this share of new cases of the class in only", least=0, most=1)
    min_precision: float | None = option(None, "this share of the flagged new cases must have it", least=0, most=1)
    max_positive_rate: float | None = option(None, "flag at most this share of new cases", least=0, most=1)
    min_rule_examples: int | None = option(None, "the fewest examples that a rule may decide", least=1)
    monotonic_increasing: str = option("", "the class in only never gets less likely as these rise: debt+age")
    monotonic_decreasing: str = option("", "the class in only never gets more likely as these rise")

    @property
    def operating_targets(self) -> OperatingTargets:
        return OperatingTargets(
            min_recall=self.min_recall, min_precision=self.min_precision, max_positive_rate=self.max_positive_rate
        )

    @property
    def constraint_options(self) -> list[str]:
        """The names of the options that are set and that only tiers can satisfy."""
        return [name for name in CONSTRAINT_OPTIONS if getattr(self, name) not in (None, "")]

    def learn(self, task: Task) -> RuleSet:
        rules = self.learn_for_objective(task)
        if self.only or self.constraint_options:
            return rules
        note = describe_missed_classes(rules, self.suggested_name)
        if note and self.resolve_objective(task).measure == "accuracy":
            return replace(rules, notes=(*rules.notes, note))
        return rules

    def learn_for_objective(self, task: Task) -> RuleSet:
        symbolic_task = target.ensure_symbolic_target(task)
        objective = self.resolve_objective(symbolic_task)
        if self.uses_tiers(objective):
            rules = self.learn_tiers(self.add_theory_features(symbolic_task), objective)
        elif objective.measure == "accuracy":
            rules = self.learn_for_accuracy(symbolic_task)
        else:
            rules = self._learn_with_costs(self.add_theory_features(symbolic_task), objective)
        return self.enforce_min_rule_examples(rules, symbolic_task, objective).with_target(task.labels.attribute)

    def resolve_objective(self, task: Task) -> Objective:
        """Return the objective that the options and the declared payoffs imply."""
        task = target.ensure_symbolic_target(task)
        class_weights = count_class_weights(task)
        payoffs = find_applicable_payoffs(task, class_weights) if self.payoffs and not self.balanced else None
        measure: Measure = "payoff" if payoffs else "accuracy"
        if np.count_nonzero(class_weights) > 1 and (self.balanced or (self.operating_targets and not payoffs)):
            measure = "balanced accuracy"
        positive_label = self._find_positive_label(task.labels.attribute, class_weights)
        objective = Objective(measure, task.labels.attribute, class_weights, payoffs, positive_label)
        if payoffs and self.only and not objective.has_break_even_point:  # the payoffs have no bearing on this class
            return replace(self, payoffs=False).resolve_objective(task)
        return objective

    def _find_positive_label(self, attribute: Attribute, class_weights: Array) -> str | None:
        """Return `only`, or else the rarer of two classes."""
        if self.only:
            if self.only not in attribute.codes and self.only not in attribute.groups:
                raise make_unknown_name_error("class", self.only, [*attribute.codes, *attribute.groups])
            return self.only
        codes = np.flatnonzero(class_weights)[::-1]  # of two equally frequent classes, the later is the positive one
        if len(codes) == 2:
            return attribute.values[codes[class_weights[codes].argmin()]]
        if len(codes) > 2 and self.constraint_options:
            rarest_label = attribute.values[codes[class_weights[codes].argmin()]]
            message = f"{self.constraint_options[0]} applies to one class, and there are {len(codes)}"
            raise KblError(message, hint=f"name it, as in only={rarest_label}")
        return None

    def uses_tiers(self, objective: Objective) -> bool:
        """Return whether to learn tiers of falling risk for the positive class."""
        return bool(self.constraint_options or self.only)

    def learn_for_accuracy(self, task: Task) -> RuleSet:
        return Inductive.learn(self, task)

    def _learn_with_costs(self, task: Task, objective: Objective) -> RuleSet:
        prepared = self.prepare(task, partial(weigh_by_cost, objective=objective))
        learner = replace(self, min_rule_examples=None)  # the weights are no longer numbers of examples
        learned = target.make_default_only_rules(prepared.task, self.grows_tree) or learner.induce(prepared.task)
        rules = prepared.restore_rules(replace(learned, target=objective.target))
        if objective.positive_label and self.has_disjoint_rules:
            rules = sort_leaves_by_risk(rules, objective)
        return replace(rules, notes=(f"learned for {objective.measure}", *rules.notes))

    @property
    def has_disjoint_rules(self) -> bool:
        return False

    def learn_tiers(self, task: Task, objective: Objective, initial_rules: Sequence[Complex] = ()) -> RuleSet:
        """Return rules for `objective.positive_label`. With several other classes, the result has no `else`."""
        directions = parse_directions(task, self.monotonic_increasing, self.monotonic_decreasing)
        prepared = self.prepare(task, partial(binarise_labels, objective=objective))
        prepared = prepared.apply_step(drop_dependent_attributes, directions).apply_step(
            missing_values.expand_wildcards
        )
        learned = target.make_default_only_rules(prepared.task, with_tree=False)
        if learned is None:
            options = TierOptions(
                payoffs=objective.binary_payoffs,
                min_risk=objective.break_even_risk,
                directions=directions,
                min_examples=self.min_rule_examples or 1,
                initial_rules=initial_rules,
            )
            learned = self.induce_tiers(prepared.task, objective, options)

        negative_label = prepared.task.labels.attribute.values[NEGATIVE_CODE]
        if learned.default == negative_label and len(objective.negative_labels) > 1:
            learned = replace(learned, default=None)
        return prepared.restore_rules(replace(learned, target=objective.target))

    def induce_tiers(self, task: Task, objective: Objective, options: TierOptions) -> RuleSet:
        """Return tiers for a task with two classes. A subclass adds its own limits and tests to `options`."""
        tiers = learn_risk_tiers(task, objective, options, self.operating_targets)
        if self.constraint_options or options.initial_rules:
            return tiers
        return prefer_accurate_rules(tiers, task, options.min_risk, self.induce_positive_rules)

    def induce_positive_rules(self, task: Task) -> RuleSet:
        """Return the most accurate rules for a task with two classes, preferably all for the second class."""
        return self.induce(task)

    def enforce_min_rule_examples(self, rules: RuleSet, task: Task, objective: Objective) -> RuleSet:
        """Return `rules` without those that decide too few examples. `else` is chosen anew for what they leave."""
        if not self.min_rule_examples:
            return rules
        supported = drop_unsupported_rules(rules, self.add_theory_features(task), self.min_rule_examples)
        if supported is rules:
            return rules
        if supported.default_counts and not self.uses_tiers(objective) and not self.only:
            supported = replace(supported, default=objective.choose_label(supported.default_counts))
        return replace(supported, tree=None) if self.has_disjoint_rules else supported
