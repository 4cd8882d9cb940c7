"""Prediction and explanation for one case, which may lack some attributes."""

from collections.abc import Sequence
from dataclasses import replace

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.analysis.cases.observed_cases import filter_inputs
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.class_names import validate_class
from kbl.analysis.consultation.case_reader import CaseInput, CaseReader
from kbl.analysis.consultation.remaining_cases import RemainingCases, RuleSpace
from kbl.analysis.explain import explain
from kbl.analysis.explanation import Explanation
from kbl.evaluation.numeric_prediction import NumericBatch, NumericPredictor
from kbl.evaluation.prediction import BatchPredictions, Predictor
from kbl.evaluation.reasons import Reason, get_numbered_rules
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import to_rule_set
from kbl.model.literals import format_word
from kbl.model.protocols import SupportsNumericRules, SupportsRegression
from kbl.model.results import Result
from kbl.probability.protocols import SupportsInfer
from kbl.readers.raw import RawTable, make_raw_column
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, Position


class SingleCase:
    """The case that `case_input` describes, for `result` to classify."""

    def __init__(self, kb: KnowledgeBase, result: Result, case_input: CaseInput) -> None:
        self._kb = kb
        self._result = result
        self._reader = CaseReader(kb, result)
        self._case = self._reader.read_case(case_input)
        self._missing_names = [name for name in self._reader.input_names if name not in self._case.columns]

    def to_raw_table(self) -> RawTable:
        """Return the cells as they were written."""
        return RawTable([make_raw_column(name, [cell]) for name, cell in self._case.cells.items()], Position("case"))

    def predict(self, predictor: Predictor | NumericPredictor) -> BatchPredictions | NumericBatch:
        """Classify the case. It gets a class, and a rule, only if every completion of it gets that one."""
        if isinstance(predictor, NumericPredictor):
            self._check_value_is_determined()
            return predictor.predict_batch(self._reader.to_knowledge(self._case))
        if self._missing_names and predictor.match != "strict":
            raise self._make_missing_error(f"{format_parameter('match', predictor.match)} needs every attribute")
        cases = self._reader.to_knowledge(self._case)
        remaining = self._find_remaining_cases()
        for note in self._get_notes(remaining):
            warn(note)
        if remaining is None:
            return predictor.predict_batch(cases)
        if uncertainty := remaining.find_uncertainty():
            warn(f"{format_word(self._result.name)} cannot classify the case: {uncertainty}")
            return predictor.add_partial_case(None, Reason(), uncertainty=uncertainty)
        has_one_rule = len(remaining.deciding_indices) == 1 and remaining.allows_unknown
        predictions = cases.predict(self._result) if has_one_rule else None
        return predictor.add_partial_case(remaining.labels[0], self._find_reason(remaining), predictions)

    def _find_reason(self, remaining: RemainingCases) -> Reason:
        """Return the selectors of a rule that holds for the given values, or else those that they make fail."""
        index = remaining.deciding_indices[-1]
        if selectors := remaining.get_selectors(index):
            return Reason(selectors if index == remaining.live_indices[-1] else ())
        if near_misses := remaining.find_near_misses():
            _, rule_numbers = get_numbered_rules(self._kb, self._result)
            return Reason(near_misses[0].failed, rule_numbers[near_misses[0].rule - 1])
        return Reason()

    def explain(self, as_class: str | None) -> Explanation:
        """Explain the class of the case, or say which of the missing attributes could change it."""
        is_numeric = isinstance(self._result, SupportsRegression)
        if is_numeric:
            self._check_value_is_determined()
        remaining = None if is_numeric else self._find_remaining_cases()
        cases = self._reader.to_knowledge(self._case)
        if remaining and (uncertainty := remaining.find_uncertainty()):
            rules = remaining.rule_space.rules
            validate_class(rules.target, rules, as_class)
            return Explanation(
                name=self._result.name,
                example=cases.table.get_row_name(0),
                case=Witness(self._case.columns, 0),
                target=rules.target.name,
                label=None,
                recorded=None,
                rule=None,
                uncertainty=uncertainty,
                notes=tuple(self._get_notes(remaining)),
            )
        if remaining and not remaining.allows_unknown:
            raise self._make_missing_error("a never statement forbids taking that as unknown")
        explanation = explain(self._kb, self._result, 0, cases, as_class)
        notes = self._reader.get_notes(self._case)
        if self._missing_names:
            names = ", ".join(map(format_word, self._missing_names))
            noun = "answer" if is_numeric else "class"
            notes.append(f"Not given, and taken as unknown above: {names}. No value of those changes the {noun}.")
        return replace(explanation, notes=(*notes, *explanation.notes))

    def _find_remaining_cases(self) -> RemainingCases | None:
        """Return the completions of the case, or None if it lacks nothing."""
        if not self._missing_names:
            return None
        rules = to_rule_set(self._kb, self._result)
        if rules is None:
            raise self._make_missing_error(f"{self._result.name} has no rule set on which to try every value")
        return RemainingCases(RuleSpace(self._kb, rules, DEFAULT_SEARCH_BUDGET), self._reader, self._case)

    def _check_value_is_determined(self) -> None:
        """Raise `KblError` if the case lacks an attribute that chooses its formula, or that the formula reads."""
        if not self._missing_names:
            return
        if not isinstance(self._result, SupportsNumericRules):
            raise self._make_missing_error(f"{self._result.name} has no rule set on which to try every value")
        rules = self._result.to_numeric_rules()
        rule_space = RuleSpace(self._kb, rules.to_decision_list(), DEFAULT_SEARCH_BUDGET)
        remaining = RemainingCases(rule_space, self._reader, self._case)
        uncertainty = remaining.find_uncertainty()
        relevant_names = set(uncertainty.missing_names if uncertainty else ())
        for index, rule in enumerate(rules.rules_with_default):
            if index in remaining.deciding_indices:
                attributes = rule.formula.iter_attributes()
                relevant_names.update(*(filter_inputs(self._kb, item, self._missing_names) for item in attributes))
        if uncertainty or relevant_names:
            names = [name for name in self._missing_names if name in relevant_names]
            raise self._make_missing_error(f"its value may depend on {'those' if len(names) > 1 else 'that'}", names)
        if not remaining.allows_unknown:
            raise self._make_missing_error("a never statement forbids taking that as unknown")

    def _get_notes(self, remaining: RemainingCases | None) -> list[str]:
        return [*self._reader.get_notes(self._case), *(remaining.get_notes() if remaining else ())]

    def _make_missing_error(self, reason: str, names: Sequence[str] = ()) -> KblError:
        message = f"the case lacks {', '.join(names or self._missing_names)}, and {reason}"
        hint = "give every attribute; ? is unknown"
        if isinstance(self._result, SupportsInfer):
            hint += ", or use infer, which takes partial evidence"
        return KblError(message, hint=hint)
