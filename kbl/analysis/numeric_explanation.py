"""The explanation of a predicted value, and its text and JSON forms."""

from dataclasses import dataclass
from typing import Any

from kbl.analysis.explanation import Explanation, format_section
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRule
from kbl.model.predictions import NearMiss
from kbl.model.rounded_numbers import format_rounded
from kbl.model.text_format import NO_ANSWER
from kbl.support.text_layout import align_columns

_DIGITS = 6
_CLASS_KEYS = ("class", "confidence", "counts", "proof", "change")  # of the JSON of an explanation


@dataclass(frozen=True)
class Contribution:
    """One term of the deciding formula, or the change that a limit around it makes."""

    term: str  # with its sign
    value: float | None  # with its sign; None if it is unknown or undefined
    attribute_names: tuple[str, ...]


@dataclass(frozen=True, repr=False, kw_only=True)
class NumericExplanation(Explanation):
    """Why a numeric rule set gives one case its value: the deciding rule, and the terms that add up to the value."""

    value: float | None  # None is no answer
    recorded_value: float | None
    deciding_rule: NumericRule | None
    is_single_formula: bool  # the rule set has only `else`
    terms: tuple[Contribution, ...]

    def _format_answer(self) -> str:
        value, recorded = (format_rounded(number, _DIGITS) for number in (self.value, self.recorded_value))
        answer = NO_ANSWER if self.value is None else f"{format_word(self.target)} = {value}"
        if self.recorded_value is None:
            return answer
        return f"{answer}, as recorded" if value == recorded else f"{answer}, and {recorded} is recorded"

    def _format_reason_title(self) -> str:
        return "One formula covers every case" if self.is_single_formula else super()._format_reason_title()

    def _format_missed_rule(self, miss: NearMiss) -> str:
        return f"rule {miss.rule}"

    def _format_terms(self) -> list[str]:
        if not any(term.attribute_names for term in self.terms):
            return []
        rows = [
            [
                "undefined" if term.value is None else format_rounded(term.value, _DIGITS),
                term.term if term.term.startswith(("+ ", "- ")) else f"  {term.term}",
                ", ".join(map(self.case.format_assignment, term.attribute_names)),
            ]
            for term in self.terms
        ]
        return format_section("Contribution of each term", align_columns(rows, "><<"))

    def to_dict(self) -> dict[str, Any]:
        rule = self.deciding_rule
        entries = {key: value for key, value in super().to_dict().items() if key not in _CLASS_KEYS}
        return entries | {
            "value": self.value,
            "recorded": self.recorded_value,
            "formula": rule and str(rule.formula),
            "rmse": rule and rule.rmse,
            "terms": [{"term": term.term, "value": term.value} for term in self.terms],
            "misses": [{"rule": miss.rule, "failed": miss.to_dict()["failed"]} for miss in self.near_misses],
        }
