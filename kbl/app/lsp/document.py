"""Analysis of one document for an editor. Lines and columns are 1-based and count characters."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kbl.analysis.check import check
from kbl.knowledge.base import KnowledgeBase
from kbl.language.statements import Statement, WrittenRules
from kbl.model.literals import QUOTED_TEXT, unquote
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.protocols import SupportsDiff, SupportsNumericRules
from kbl.model.rules import RuleSet
from kbl.model.terms import Clause
from kbl.session.loader import Loader
from kbl.session.sources import SourceReader
from kbl.support.errors import KblError, Position, Problem
from kbl.support.text_layout import format_count
from kbl.workbench.capabilities import describe_model_type

_MAX_HOVER_CLAUSES = 10
_NAME_PATTERNS = (re.compile(rf"{QUOTED_TEXT}|\w[\w.-]*"), re.compile(r"\w+"))  # a hyphen may be a minus


@dataclass(frozen=True)
class DocumentAnalysis:
    text: str
    path: Path

    @cached_property
    def statements(self) -> list[Statement]:
        return SourceReader().parse_text(self.text, self.path)

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        return Loader().load(self.statements)

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        return check(self.knowledge).problems

    def get_line(self, number: int) -> str:
        return "".join(self.text.split("\n")[number - 1 : number])

    def get_text_before(self, line: int, column: int) -> str:
        return "\n".join([*self.text.split("\n")[: line - 1], self.get_line(line)[: column - 1]])

    @property
    def _clauses(self) -> list[Clause]:
        """Those of the theory and those of the results."""
        return [*self.knowledge.theory, *(*result.clauses for result in self.knowledge.results.values())]

    def get_hover_text(self, line: int, column: int) -> str | None:
        """Return the domain, clauses or model type of the name at the cursor, and the coverage of any rule there."""
        kb = self.knowledge
        name = self._find_name_at(line, column)
        lines = [str(attribute) for attribute in kb.attributes.values() if attribute.name == name]
        clauses = [str(clause) for clause in self._clauses if clause.head.name == name]
        lines += clauses[:_MAX_HOVER_CLAUSES]
        if len(clauses) > _MAX_HOVER_CLAUSES:
            lines.append(f"# of {len(clauses):,}")
        if result := kb.results.get(name or ""):
            lines.append(f"# {name} is {describe_model_type(kb, result)}: {result.describe_size()}")
        if coverage := self._describe_coverage(line):
            lines.append(coverage)
        return "\n".join(lines) or None

    def find_definition(self, line: int, column: int) -> Position | None:
        """Return the position that defines the attribute, predicate, result, value or file at the cursor."""
        kb = self.knowledge
        name = self._find_name_at(line, column)
        if name is None:
            return None
        positions = [
            *(attribute.position for attribute in kb.attributes.values() if attribute.name == name),
            *(clause.position for clause in self._clauses if clause.head.name == name),
            *(result.position for result in kb.results.values() if result.name == name),
            *(
                attribute.position
                for attribute in kb.attributes.values()
                if name in attribute.codes or name in attribute.groups
            ),
            Position(str(self.path.parent / name), 1, 1) if (self.path.parent / name).is_file() else None,
        ]
        return next(filter(None, positions), None)

    def _find_name_at(self, line: int, column: int) -> str | None:
        """Return the name at the cursor, preferring one that the knowledge base defines."""
        kb = self.knowledge
        matches = [*pattern.finditer(self.get_line(line)) for pattern in _NAME_PATTERNS]
        names = [unquote(match[0]) for match in matches if match.start() < column <= match.end() + 1]
        defined_names = {*kb.attributes, *kb.results, *(name for name, _ in kb.definitions)}
        return next((name for name in names if name in defined_names), names[0] if names else None)

    def _describe_coverage(self, line: int) -> str | None:
        """Return a comment with the coverage of the rule on `line`, or None if there is no valid rule or no example."""
        kb = self.knowledge
        for statement in self.statements:
            if not (isinstance(statement, WrittenRules) and statement.name.position.source == str(self.path)):
                continue
            result = next(
                (result for result in kb.results.values() if result.position is statement.name.position), None
            )
            rule_indices = [index for index, rule in enumerate(statement.rules) if rule.label.position.line == line]
            if rule_indices and isinstance(result, SupportsDiff | SupportsNumericRules) and len(kb.table):
                rules = result.to_rule_set() if isinstance(result, SupportsDiff) else result.to_numeric_rules()
                try:
                    return _format_rule_coverage(kb, rules, rule_indices[0])
                except KblError, IndexError:  # the rule set has an error, which the diagnostics report
                    return None
        return None


def _format_rule_coverage(kb: KnowledgeBase, rules: RuleSet | NumericRuleSet, index: int) -> str:
    table = kb.get_table_with([*rules.tested_attributes, rules.target])
    counted_rules = rules.recount(table)
    rule = counted_rules.rules_with_default[index]
    covered_count = int(table.covered(rule.selectors).sum())
    decision_list = rules.to_decision_list() if isinstance(rules, SupportsNumericRules) else rules
    decided_count = int((decision_list.find_deciding_rules(table) == index).sum())
    title = f"rule {index + 1}" if index < len(rules.rules) else "else"
    coverage = f"covers {format_count(covered_count, 'example')} and decides {decided_count:,}"
    return f"# {title} {coverage}: -> {rule.format_outcome()}"
