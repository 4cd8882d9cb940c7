"""The result of a validation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from kbl.evaluation.validation import text_format
from kbl.evaluation.validation.drift import Drift
from kbl.evaluation.validation.error_checks import ErrorCheck
from kbl.evaluation.validation.groups import GroupErrors, Grouping, GroupRates
from kbl.evaluation.validation.rule_checks import RuleCheck
from kbl.evaluation.validation.totals import Proportion, Totals
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import RuleSet
from kbl.model.text_format import format_percent, join_paragraphs
from kbl.support.display import HtmlDisplay
from kbl.support.text_layout import format_count


@dataclass(frozen=True, repr=False, kw_only=True)
class BaseValidation[Rules: RuleSet | NumericRuleSet, Check: RuleCheck | ErrorCheck, Group: GroupRates | GroupErrors](
    HtmlDisplay, ABC
):
    """A rule set on new rows, beside its baseline."""

    _TESTED_METRIC: ClassVar[str]

    result: Rules
    row_count: int
    labelled_count: int
    unanswered_count: int
    is_weighted: bool
    rules: tuple[Check, ...]  # `else` last; empty without labels
    attributes: tuple[Drift, ...]  # the largest drift first
    rule_drift: Drift | None  # of the deciding rule
    class_drift: Drift | None = None  # of the true class
    baseline_description: str
    grouping: Grouping[Group] | None = None

    @abstractmethod
    def _format_score(self) -> str:
        """Return the end of the heading, which has the overall score if there is one."""

    @abstractmethod
    def _format_unanswered(self) -> str: ...

    @abstractmethod
    def _format_rule_table(self, item_limit: int | None) -> list[str]: ...

    @abstractmethod
    def _format_group_table(self, grouping: Grouping[Group], item_limit: int | None) -> list[str]: ...

    @abstractmethod
    def _describe_change(self, check: Check) -> str:
        """Return how a rule has got worse, as the predicate of a sentence."""

    @abstractmethod
    def _get_score_entries(self) -> dict[str, Any]: ...

    @property
    def worse_rules(self) -> list[Check]:
        return [check for check in self.rules if check.is_worse]

    @property
    def tested_rule_count(self) -> int:
        return sum(check.p_value is not None for check in self.rules)

    @property
    def passed(self) -> bool:
        """Whether no rule has got worse by more than chance."""
        return not self.worse_rules

    @property
    def drift(self) -> dict[str, float]:
        """The population stability index of each attribute."""
        return {attribute.name: attribute.psi for attribute in self.attributes}

    @property
    def verdict(self) -> str:
        """One sentence on whether the rules still hold."""
        if not (self.rules or (self.labelled_count and self.unanswered_count)):
            return f"The rows have no labels in a column {format_word(self.result.target.name)}, so no rule was tested."
        if not self.tested_rule_count:
            return f"No rule was tested, because none has both new rows and an earlier {self._TESTED_METRIC}."
        tested_rules = f"{self.tested_rule_count:,} tested"
        if self.passed:
            return f"No rule has got worse by more than chance ({tested_rules})."
        worse_rules = format_count(len(self.worse_rules), "rule has", "rules have")
        return f"{worse_rules} got worse by more than chance ({tested_rules})."

    def format_text(self, item_limit: int | None = text_format.DEFAULT_ROW_LIMIT) -> str:
        """Return the validation as text, with about `item_limit` rows in each table."""
        paragraphs = [
            self._format_heading(),
            self._format_rule_table(item_limit),
            text_format.format_drift_table(
                self.attributes, [self.rule_drift, self.class_drift], self.baseline_description, item_limit
            ),
            text_format.format_unseen_values(self.attributes),
        ]
        if self.grouping:
            paragraphs += [
                self._format_group_table(self.grouping, item_limit),
                text_format.format_proxies(self.grouping),
            ]
        return join_paragraphs([*paragraphs, [self.verdict, *self._format_worse_rules(item_limit)]])

    def _format_heading(self) -> list[str]:
        heading = f"{format_word(self.result.name)} on {format_count(self.row_count, 'new row')}"
        if 0 < self.labelled_count < self.row_count:
            heading += f", {self.labelled_count:,} with a label"
        if self.is_weighted:
            heading += ", weighted"
        heading += self._format_score()
        return [heading, self._format_unanswered()] if self.unanswered_count else [heading]

    def _format_worse_rules(self, item_limit: int | None) -> list[str]:
        lines = []
        for check in text_format.select_checks(self.worse_rules, item_limit):
            name = "else" if check.number is None else f"rule {check.number}"
            statement = check.rule.format_statement(is_default=check.number is None)
            lines += [f"  {name} {self._describe_change(check)}:", f"    {statement}"]
        return lines

    def __repr__(self) -> str:
        return self.format_text()

    def to_dict(self) -> dict[str, Any]:
        document = {
            "name": self.result.name,
            "passed": self.passed,
            "rows": self.row_count,
            "examples": self.labelled_count,
            "unanswered": self.unanswered_count,
            "weighted": self.is_weighted,
            **self._get_score_entries(),
            "rules": [check.to_dict() for check in self.rules],
            "drift": self.drift,
            "unseen": {item.name: dict(item.unseen_values) for item in self.attributes if item.unseen_values},
            "attributes": [attribute.to_dict() for attribute in self.attributes],
            "rule_drift": self.rule_drift and self.rule_drift.to_dict(),
        }
        if self.grouping is None:
            return document
        return document | {
            "group_by": self.grouping.column,
            "group_by_read": self.grouping.is_read,
            "groups": [group.to_dict() for group in self.grouping.groups],
            "proxies": [proxy.to_dict() for proxy in self.grouping.proxies],
            "associations": {item.attribute: item.strength for item in self.grouping.associations},
        }


@dataclass(frozen=True, repr=False, kw_only=True)
class Validation(BaseValidation[RuleSet, RuleCheck, GroupRates]):
    """A rule set that concludes classes, on new rows."""

    accuracy: Proportion | None  # no answer counts as an error
    train_accuracy: float | None
    outcome_counts: tuple[Mapping[str, Totals], ...]  # the labelled rows by class, of each rule and then of all others
    positive_class: str

    _TESTED_METRIC = "precision"

    def _format_score(self) -> str:
        if not self.accuracy:
            return ""
        text = f": accuracy {format_percent(self.accuracy.rate)} ({text_format.format_interval(self.accuracy)})"
        return text if self.train_accuracy is None else f"{text}, and {format_percent(self.train_accuracy)} in training"

    def _format_unanswered(self) -> str:
        return f"No rule decides {format_count(self.unanswered_count, 'row')}, and no answer counts as an error."

    def _format_rule_table(self, item_limit: int | None) -> list[str]:
        return text_format.format_rule_table(self.rules, item_limit)

    def _format_group_table(self, grouping: Grouping[GroupRates], item_limit: int | None) -> list[str]:
        return text_format.format_group_table(grouping, self.positive_class, item_limit)

    def _describe_change(self, check: RuleCheck) -> str:
        earlier = check.train_precision if check.reference_precision is None else check.reference_precision
        return f"fell from {format_percent(earlier)} to {text_format.format_rate(check.precision)}"

    def _get_score_entries(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy and self.accuracy.rate,
            "train_accuracy": self.train_accuracy,
            "class_drift": self.class_drift and self.class_drift.to_dict(),
            **({"positive_class": self.positive_class} if self.grouping else {}),
        }
