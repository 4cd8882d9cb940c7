"""A consultation: a rule set that asks for one attribute at a time, until all remaining cases have one label."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

from kbl.analysis.cases.witnesses import get_json_value
from kbl.analysis.consultation.case_reader import Case, CaseInput, CaseReader
from kbl.analysis.consultation.question_order import QuestionRanker
from kbl.analysis.consultation.remaining_cases import RemainingCases, RuleSpace
from kbl.analysis.consultation.text_format import format_conclusion, format_question_purpose
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import to_rule_set
from kbl.model.literals import format_word
from kbl.model.predictions import format_alternatives
from kbl.model.results import Result
from kbl.readers.case_syntax import parse_case
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError

_STEP_BUDGET = 0.2  # millions of steps for each search, so that a question comes at once


def start_consultation(kb: KnowledgeBase, result: Result, case: CaseInput, costs: CaseInput) -> Consultation:
    """Return the consultation of `result` in which `case` is already given. `costs` are those of asking."""
    rules = to_rule_set(kb, result)
    assert rules is not None
    reader = CaseReader(kb, result)
    ranker = QuestionRanker(RuleSpace(kb, rules, _STEP_BUDGET), _read_costs(reader, costs))
    return Consultation(reader, ranker).add_answers(case)


def _read_costs(reader: CaseReader, costs: CaseInput) -> dict[str, float]:
    numbers = {}
    for name, cost in (parse_case(costs) if isinstance(costs, str) else costs).items():
        reader.get_attribute(name)
        try:
            numbers[name] = float(cost)
        except TypeError, ValueError:
            numbers[name] = math.nan
        if not 0 <= numbers[name] < math.inf:
            raise KblError(f"{format_parameter('costs')} needs a non-negative number for {name!r}, got {cost!r}")
    return numbers


@dataclass(frozen=True, repr=False, eq=False)
class Consultation:
    """One state of a consultation. It is immutable: `answer` and `undo` return another."""

    reader: CaseReader
    ranker: QuestionRanker
    steps: tuple[Case, ...] = ()  # one for each answer

    @cached_property
    def case(self) -> Case:
        return reduce(or_, self.steps, Case())

    @cached_property
    def remaining(self) -> RemainingCases:
        return RemainingCases(self.ranker.rule_space, self.reader, self.case)

    @property
    def answers(self) -> dict[str, Any]:
        """The values so far, by attribute. None is unknown."""
        return {name: get_json_value(column, 0) for name, column in self.case.columns.items()}

    @property
    def label(self) -> str | None:
        """The class or group of all remaining cases. It is None until they agree, and if they get no answer."""
        return self.remaining.labels[0] if self.remaining.is_decided else None

    @property
    def candidates(self) -> list[str]:
        """The classes and groups that can still be concluded."""
        return [label for label in self.remaining.labels if label is not None]

    @cached_property
    def question(self) -> str | None:
        """The attribute to ask for next, or None if the consultation is over."""
        remaining = self.remaining
        if remaining.is_decided:
            return None
        return remaining.filter_relevant(self.ranker.rank_attributes(remaining), limit=1)[0]

    def answer(self, value: Any) -> Consultation:
        """Return the state after answering `question` with `value`. `?` and None are unknown."""
        return self.add_answers({self._require_question(): value})

    def add_answers(self, case: CaseInput) -> Consultation:
        """Return the state after giving the values of `case`, asked for or not. They replace any earlier ones."""
        return replace(self, steps=(*self.steps, *self.reader.read_case(case).split()))

    def undo(self) -> Consultation:
        """Return the state before the last answer."""
        if not self.steps:
            raise KblError("there is no answer to take back")
        return replace(self, steps=self.steps[:-1])

    def why(self) -> str:
        """Return the reason for asking `question`."""
        return format_question_purpose(self.remaining, self._require_question())

    def __repr__(self) -> str:
        if self.question is None:
            return format_conclusion(self.remaining, self.reader.get_notes(self.case))
        rules = self.ranker.rule_space.rules
        return "\n".join(
            [
                f"{format_word(rules.name)} has no conclusion yet: "
                f"{format_word(rules.target.name)} may be {format_alternatives(self.remaining.labels)}.",
                f"The next question is {format_word(self.question)}.",
                *self.remaining.get_notes(),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        remaining = self.remaining
        entry: dict[str, Any] = {"class": self.label, "candidates": self.candidates, "question": self.question}
        return entry | {
            "may_have_no_answer": None in remaining.labels,
            "answers": self.answers,
            "rules": self._list_deciding_rules() if self.label is not None else [],
            "complete": remaining.is_complete,
            "notes": [*self.reader.get_notes(self.case), *remaining.get_notes()],
        }

    def _list_deciding_rules(self) -> list[dict[str, Any]]:
        rule_space = self.remaining.rule_space
        rules = rule_space.rules.rules_with_default
        entries = []
        for index in self.remaining.deciding_indices:
            entries.append({"rule": rule_space.rule_list.get_rule_number(index), **rules[index].to_dict()})
            if action := rule_space.actions[index]:
                entries[-1]["action"] = action
        return entries

    def _require_question(self) -> str:
        if self.question is None:
            raise KblError("the consultation is over, so there is no question")
        return self.question
