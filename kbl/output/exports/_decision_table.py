"""A result as a decision table: a row for each rule, and a column for each attribute."""

from dataclasses import dataclass
from typing import Literal

from kbl.model.attributes import Kind
from kbl.model.fact_files import count_facts
from kbl.model.literals import format_word
from kbl.model.results import Result
from kbl.model.selectors import Complex
from kbl.output.display_text import escape_control_characters, format_branch_label, unescape_names
from kbl.output.exports._decisions import DecisionList
from kbl.output.exports._request import ExportRequest
from kbl.support.text_layout import format_count

type Cell = str | float | None
type ColumnRole = Literal["label", "condition", "conclusion", "count", "fraction", "error", "note"]


@dataclass(frozen=True)
class TableColumn:
    heading: str
    role: ColumnRole
    cells: list[Cell]  # one for each rule; None is empty


@dataclass(frozen=True)
class DecisionTable:
    name: str
    title: str
    instructions: str
    columns: list[TableColumn]
    definitions: list[str]  # of the derived attributes, in the language


def build_decision_tables(request: ExportRequest) -> list[DecisionTable]:
    """Return a table for each result. No text in it has a control character."""
    return [_build_table(request, result) for result in request.require_results()]


def _build_table(request: ExportRequest, result: Result) -> DecisionTable:
    decisions = request.require_decision_list(result)
    rule_set = decisions.rule_set
    instructions = "The first row whose conditions all hold decides. An empty cell holds for any value."
    instructions += " An unknown value fails a condition, unless that mentions it."
    if not decisions.is_total:
        instructions += " If no row holds, there is no answer."
    if decisions.is_numeric:
        instructions += " In a formula, a condition in brackets is 1 or 0. An undefined formula gives no answer."
    columns = [
        TableColumn(escape_control_characters(column.heading), column.role, list(map(_escape_cell, column.cells)))
        for column in _list_columns(decisions)
    ]
    name = escape_control_characters(result.name)
    title = f"Rules {name} for {escape_control_characters(rule_set.target.name)}"
    return DecisionTable(name, title, instructions, columns, _list_definitions(request, decisions))


def _list_columns(decisions: DecisionList) -> list[TableColumn]:
    outcomes = [outcome for outcome in decisions.outcomes if outcome.rule]
    rules = [outcome.rule for outcome in outcomes if outcome.rule]
    conditions = [_format_conditions_by_attribute(rule.selectors) for rule in rules]
    tested_names = dict.fromkeys(name for texts in conditions for name in texts)
    columns = [
        TableColumn("rule", "label", [outcome.number or "else" for outcome in outcomes]),
        TableColumn("name", "label", [rule.name for rule in rules]),
        *(TableColumn(name, "condition", [texts.get(name) for texts in conditions]) for name in tested_names),
        TableColumn(f"→ {decisions.rule_set.target.name}", "conclusion", [outcome.conclusion for outcome in outcomes]),
        TableColumn("→ action", "conclusion", [outcome.action for outcome in outcomes]),
        TableColumn("examples", "count", [outcome.example_weight or None for outcome in outcomes]),
        TableColumn("confidence", "fraction", [outcome.confidence for outcome in outcomes]),
        TableColumn("RMSE", "error", [outcome.rmse for outcome in outcomes]),
        TableColumn("note", "note", [rule.note for rule in rules]),
    ]
    return [columns[0], *(column for column in columns[1:] if any(cell is not None for cell in column.cells))]


def _format_conditions_by_attribute(selectors: Complex) -> dict[str, str]:
    labels: dict[str, list[str]] = {}
    for selector in selectors:
        labels.setdefault(selector.attribute.name, []).append(format_branch_label(selector))
    return {name: "; and ".join(texts) for name, texts in labels.items()}


def _list_definitions(request: ExportRequest, decisions: DecisionList) -> list[str]:
    """Return the formulas, orders, hierarchies and clauses that the rules depend on. Facts are only counted."""
    rule_set = request.knowledge.attach_dependencies(decisions.rule_set)
    lines = [
        f"{format_word(attribute.name)} = {attribute.formula}"
        if attribute.formula
        else f"{format_word(attribute.name)}: {attribute.format_domain()}"
        for attribute in rule_set.attributes
        if attribute.formula or attribute.kind in (Kind.ORDERED, Kind.HIERARCHY)
    ]
    lines += [str(clause) for clause in rule_set.theory if clause.body]
    if fact_count := count_facts(rule_set.theory):
        lines.append(f"and {format_count(fact_count, 'fact')} of the knowledge base")
    return [escape_control_characters(unescape_names(line)) for line in lines]


def _escape_cell(cell: Cell) -> Cell:
    return escape_control_characters(cell) if isinstance(cell, str) else cell
