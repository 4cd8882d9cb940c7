"""The argument of every export format's `write` function."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kbl.knowledge.base import KnowledgeBase
from kbl.model.protocols import SupportsNumericRules, SupportsProve
from kbl.model.results import Result
from kbl.output.exports._decisions import DecisionList, build_decision_list, build_numeric_decision_list
from kbl.probability.protocols import SupportsInfer
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError
lazy from kbl.knowledge.clause_classifier import to_rule_set, unfold_with_clause_numbers
lazy from kbl.knowledge.predicates import can_predict


@dataclass(frozen=True)
class ExportRequest:
    knowledge: KnowledgeBase
    results: Sequence[Result]
    format: str
    dialect: str
    table: str
    directory: Path = Path()  # of the output file, to which paths in the export are relative

    def require_results(self) -> Sequence[Result]:
        """Return the results to export. Raise `KblError` if there are none."""
        if not self.results:
            raise KblError(
                "there is no result to export", hint=f"name a learner, such as {format_parameter('results', 'aq')}"
            )
        return self.results

    def require_single_result(self) -> Result:
        """Return the only result. Raise `KblError` if there are none or several."""
        first, *other_results = self.require_results()
        if other_results:
            names = ", ".join(result.name for result in self.results)
            raise KblError(
                f"{self.format} holds one result, and there are {names}",
                hint=f"choose one with {format_parameter('results')}",
            )
        return first

    def require_decision_list(self, result: Result) -> DecisionList:
        """Return the rules that predict as `result` does, with their outcomes."""
        if isinstance(result, SupportsProve):
            return self._unfold_clauses(result)
        if isinstance(result, SupportsNumericRules):
            return build_numeric_decision_list(result.to_numeric_rules())
        rule_set = to_rule_set(self.knowledge, result)
        if rule_set is None:
            feature = f"{result.name!r}, whose model type has no rules"
            formats = "bif or json" if isinstance(result, SupportsInfer) else "json"
            raise self.make_unsupported_error(feature, f"export to {formats} instead")
        return build_decision_list(result, rule_set, self.knowledge.payoffs)

    def _unfold_clauses(self, result: Result) -> DecisionList:
        """Return the rules that the clauses of `result` unfold to. Each keeps the number of its clause."""
        kb = self.knowledge
        classifies = can_predict(kb, result)
        assert isinstance(result, SupportsProve)
        unfolded = unfold_with_clause_numbers(kb, result) if classifies else None
        if unfolded is None:
            feature = f"the clauses of {result.name!r}, which do not unfold to rules for the target"
            raise self.make_unsupported_error(feature)
        rule_set, clause_numbers = unfolded
        return build_decision_list(result, rule_set, kb.payoffs, clause_numbers)

    def make_unsupported_error(self, feature: str, hint: str = "export to prolog instead") -> KblError:
        """Return the error for a `feature` that the format cannot express."""
        return KblError(f"{self.format} cannot express {feature}", hint=hint)
