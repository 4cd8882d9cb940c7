"""CSV export: one row for each rule."""

from collections.abc import Iterator

from kbl.model.rules import Rule, round_count
from kbl.model.selectors import format_complex
from kbl.output.csv_encoding import format_csv
from kbl.output.exports._decisions import DecisionList
from kbl.output.exports._request import ExportRequest


def write(request: ExportRequest) -> str:
    decision_lists = list(map(request.require_decision_list, request.require_results()))
    header = ["result", "rule", "if", "then", "examples"]
    if not all(decisions.is_numeric for decisions in decision_lists):
        header += ["correct", "confidence"]
    if any(decisions.is_numeric for decisions in decision_lists):
        header.append("rmse")
    header.append("size")
    if request.knowledge.payoffs:
        header.append("action")
    if any(decisions.annotated_outcomes for decisions in decision_lists):
        header += ["name", "note"]
    rows = (*_iter_rule_rows(decisions) for decisions in decision_lists)
    return format_csv(header, ([row[name] for name in header] for row in rows))


def _iter_rule_rows(decisions: DecisionList) -> Iterator[dict[str, object]]:
    for outcome in decisions.outcomes:
        if rule := outcome.rule:
            yield {
                "result": decisions.rule_set.name,
                "rule": outcome.number or "else",
                "if": format_complex(rule.selectors),
                "then": outcome.conclusion,
                "examples": outcome.example_weight,
                "correct": round_count(rule.correct_weight) if isinstance(rule, Rule) else None,
                "confidence": outcome.confidence,
                "rmse": outcome.rmse,
                "size": rule.size,
                "action": outcome.action,
                "name": rule.name,
                "note": rule.note,
            }
