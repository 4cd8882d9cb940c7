"""The rates and errors of each group of the new rows, and the attributes that act as proxies for the groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kbl.evaluation.validation.error_sums import ErrorSums, ErrorTable
from kbl.evaluation.validation.group_column import MAX_GROUP_COUNT, GroupColumn, GroupKey
from kbl.evaluation.validation.statistics import compute_cramers_v, compute_independence_p_value
from kbl.evaluation.validation.table_summary import Batch
from kbl.evaluation.validation.totals import (
    ContingencyTable,
    Proportion,
    Totals,
    compute_proportion,
    make_label_dimension,
    sum_totals,
)
from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.histograms import Bins, choose_bins
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.protocols import SupportsNumericRules
from kbl.model.rules import Rule, RuleSet, include_operands
from kbl.model.text_format import format_rule_numbers
from kbl.readers.raw import RawTable
from kbl.tasks.significance import SIGNIFICANCE_LEVEL

MIN_PROXY_ASSOCIATION = 0.3  # Cramér's V; a medium effect in the terms of Cohen (1988)

type Confusion = Mapping[tuple[str | None, str | None], Totals]  # by the answer and the true class; either may be None


@dataclass(frozen=True)
class GroupRates:
    """The rates of one group. Each is None if it has no rows to be a fraction of."""

    label: str
    row_count: int
    labelled_count: int
    positive_rate: Proportion | None  # of all rows, those that the rules give the positive class
    base_rate: Proportion | None  # of the labelled rows, those that have it
    error_rate: Proportion | None  # no answer counts as an error
    false_positive_rate: Proportion | None
    false_negative_rate: Proportion | None

    def to_dict(self) -> dict[str, Any]:
        names = ("positive_rate", "base_rate", "error_rate", "false_positive_rate", "false_negative_rate")
        proportions: dict[str, Proportion | None] = {name: getattr(self, name) for name in names}
        return {
            "group": self.label,
            "rows": self.row_count,
            "examples": self.labelled_count,
            "accuracy": self.error_rate and 1 - self.error_rate.rate,
            **{name: proportion and proportion.rate for name, proportion in proportions.items()},
            "intervals": {name: list(proportion.interval) for name, proportion in proportions.items() if proportion},
        }


@dataclass(frozen=True)
class GroupErrors:
    """The errors of a numeric rule set in one group."""

    label: str
    row_count: int
    mean_prediction: float | None  # of all rows with an answer
    errors: ErrorSums

    def to_dict(self) -> dict[str, Any]:
        errors = self.errors
        return {
            "group": self.label,
            "rows": self.row_count,
            "examples": errors.row_count,
            "mean_prediction": self.mean_prediction,
            **{name: getattr(errors, name) for name in ("mean_actual", "bias", "rmse", "mae")},
            "intervals": {"rmse": list(errors.rmse_interval)} if errors.rmse_interval else {},
        }


@dataclass(frozen=True)
class Association:
    """How well an attribute that the rules read tells the groups apart."""

    attribute: str
    strength: float  # Cramér's V
    is_proxy: bool
    rule_numbers: tuple[int, ...]  # of the rules that test it, or a formula of it
    is_in_default: bool = False  # whether the formula of `else` reads it

    @property
    def readers(self) -> str:
        """The rules that read it. It is empty if only clauses do."""
        parts = [format_rule_numbers(self.rule_numbers)] if self.rule_numbers else []
        return ", and ".join([*parts, "else"] if self.is_in_default else parts)

    def to_dict(self) -> dict[str, Any]:
        return {"attribute": self.attribute, "association": self.strength, "rules": list(self.rule_numbers)}


@dataclass(frozen=True)
class Grouping[Group: GroupRates | GroupErrors]:
    column: str
    groups: tuple[Group, ...]
    associations: tuple[Association, ...]  # the strongest first; without `column` itself
    is_read: bool  # whether the rules read `column` itself

    @property
    def proxies(self) -> list[Association]:
        return [association for association in self.associations if association.is_proxy]


class GroupSummary:
    """Sums over the batches of a table for each value of the column `name`."""

    def __init__(self, name: str, rules: RuleSet | NumericRuleSet, bins: Mapping[str, Bins]) -> None:
        self._column = GroupColumn(name)
        self._rules = rules
        self._bins = dict(bins)
        decision_list = rules.to_decision_list() if isinstance(rules, SupportsNumericRules) else rules
        outcome_labels = [*(rule.label for rule in decision_list.rules), decision_list.default]
        self._answers = list(dict.fromkeys(outcome_labels))
        answer_indices = list(map(self._answers.index, outcome_labels))
        self._answer_by_outcome = np.array(answer_indices, np.min_scalar_type(len(self._answers)))
        self._decisions = ContingencyTable()
        self._errors = ErrorTable(MAX_GROUP_COUNT)
        self._predictions = ErrorTable(MAX_GROUP_COUNT)  # against 0, so that their bias is the mean prediction
        self._bin_weights: dict[str, Array] = {}  # for each attribute, by group and bin

    def add(self, raw_table: RawTable, cases: KnowledgeBase, batch: Batch) -> None:
        table = batch.table
        group_indices = self._column.assign_rows(raw_table, cases)
        groups = group_indices, self._column.keys
        answers = self._answer_by_outcome.take(batch.outcome_indices), self._answers
        self._decisions.add([groups, answers, make_label_dimension(batch.labels, len(table))], table.weights)
        if batch.values:
            predicted, actual = batch.values
            self._errors.add(group_indices, predicted, actual, table.weights)
            self._predictions.add(group_indices, predicted, np.zeros(len(table)), table.weights)
        for name in batch.read_names:
            if name not in self._bins:
                self._bins[name] = choose_bins(table[name])
            bin_count = len(self._bins[name].names)
            cells = group_indices * bin_count + self._bins[name].assign_rows(table[name])
            weights = np.bincount(cells, table.weights, MAX_GROUP_COUNT * bin_count).reshape(-1, bin_count)
            self._bin_weights[name] = self._bin_weights.get(name, 0) + weights

    def summarize_classes(self, positive_class: str) -> Grouping[GroupRates]:
        return self._make_grouping(
            _compute_rates(group.label, confusion, self._rules.target, positive_class)
            for group, confusion in self._list_confusions()
        )

    def summarize_errors(self) -> Grouping[GroupErrors]:
        sums = dict(zip(self._column.keys, zip(self._predictions.list_sums(), self._errors.list_sums())))
        return self._make_grouping(
            GroupErrors(group.label, sum_totals(confusion.values()).row_count, sums[group][0].bias, sums[group][1])
            for group, confusion in self._list_confusions()
        )

    def _list_confusions(self) -> list[tuple[GroupKey, Confusion]]:
        confusions: dict[GroupKey, dict[tuple[str | None, str | None], Totals]] = defaultdict(dict)
        for (group, answer, label), totals in self._decisions.cells.items():
            confusions[group][answer, label] = totals
        return [(group, confusions[group]) for group in sorted(confusions)]

    def _make_grouping[Group: GroupRates | GroupErrors](self, groups: Iterable[Group]) -> Grouping[Group]:
        name = self._column.name
        weight_per_example = sum_totals(self._decisions.cells.values()).weight_per_example
        associations = [
            self._measure_association(attribute_name, weights / weight_per_example)
            for attribute_name, weights in self._bin_weights.items()
            if attribute_name != name
        ]
        associations.sort(key=lambda association: -association.strength)
        return Grouping(name, tuple(groups), tuple(associations), is_read=name in self._bin_weights)

    def _measure_association(self, name: str, counts: Array) -> Association:
        strength = compute_cramers_v(counts)
        max_p_value = SIGNIFICANCE_LEVEL / len(self._bin_weights)  # Bonferroni's correction
        is_proxy = strength >= MIN_PROXY_ASSOCIATION and compute_independence_p_value(counts) < max_p_value
        reader_names = {
            attribute.name
            for attribute in self._rules.tested_attributes
            if any(operand.name == name for operand in include_operands([attribute]))
        }
        rules: Sequence[Rule | NumericRule] = self._rules.rules_with_default
        numbers = [
            number
            for number, rule in enumerate(rules, 1)
            if any(attribute.name in reader_names for attribute in _list_rule_attributes(rule))
        ]
        rule_numbers = tuple(number for number in numbers if number <= len(self._rules.rules))
        return Association(name, strength, is_proxy, rule_numbers, is_in_default=len(rule_numbers) < len(numbers))


def _list_rule_attributes(rule: Rule | NumericRule) -> list[Attribute]:
    return [selector.attribute for selector in rule.selectors] if isinstance(rule, Rule) else [*rule.iter_attributes()]


def _compute_rates(group_label: str, confusion: Confusion, target: Attribute, positive_class: str) -> GroupRates:
    def is_positive(label: str | None) -> bool:
        return target.is_within(label, positive_class)

    labelled = [(answer, label, totals) for (answer, label), totals in confusion.items() if label is not None]
    return GroupRates(
        group_label,
        row_count=sum_totals(confusion.values()).row_count,
        labelled_count=sum_totals(totals for _, _, totals in labelled).row_count,
        positive_rate=compute_proportion((is_positive(answer), totals) for (answer, _), totals in confusion.items()),
        base_rate=compute_proportion((is_positive(label), totals) for _, label, totals in labelled),
        error_rate=compute_proportion(
            (not target.is_within(label, answer), totals) for answer, label, totals in labelled
        ),
        false_positive_rate=compute_proportion(
            (is_positive(answer), totals) for answer, label, totals in labelled if not is_positive(label)
        ),
        false_negative_rate=compute_proportion(
            (not is_positive(answer), totals) for answer, label, totals in labelled if is_positive(label)
        ),
    )
