"""The result of an audit, with its text and JSON forms."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.constraints import ConstraintUse
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.properties import PropertyCheck
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import RuleSet
from kbl.model.selectors import Complex, format_complex
from kbl.model.text_format import DEFAULT_ITEM_LIMIT, format_rule_numbers, join_paragraphs
from kbl.support.diagnostics import format_parameter
from kbl.support.text_layout import format_count

type FindingKind = Literal["dead", "shadowed", "redundant", "needless", "conflict", "gap", "monotonicity", "dependence"]

_NOUN_BY_KIND = frozendict(  # in output order
    dead="dead rule",
    shadowed="shadowed rule",
    redundant="redundant rule",
    needless="needless selector",
    conflict="conflict",
    gap="gap",
)


@dataclass(frozen=True)
class Finding:
    """One defect of a rule set."""

    kind: FindingKind
    rule: int | None  # the 1-based rule number, or None for a gap
    other_rules: RuleMask = field(default=0, repr=False)  # `others` as a bit mask, since there may be thousands
    selectors: Complex = ()  # the needless selector, or the gap
    witness: Witness | None = None  # for a conflict or a gap
    violation: PropertyCheck | None = None  # for monotonicity or dependence
    conclusion_noun: str = field(default="class", repr=False)  # or "formula"

    @classmethod
    def from_violation(cls, check: PropertyCheck) -> Finding:
        """Return the finding for a violated property. Its rule is the earlier of those that decide the two cases."""
        rule_number = min((case.rule_number for case in check.counterexample if case.rule_number), default=None)
        return cls("monotonicity" if check.claim.direction else "dependence", rule_number, violation=check)

    @property
    def others(self) -> tuple[int, ...]:
        """The numbers of the earlier rules that shadow this rule, or that it conflicts with."""
        return tuple(index + 1 for index in iter_set_bits(self.other_rules))

    @property
    def message(self) -> str:
        match self.kind:
            case "dead":
                return f"rule {self.rule} can never hold"
            case "shadowed":
                others = format_rule_numbers(self.others)
                return f"rule {self.rule} is never reached: all its cases are covered by {others}"
            case "redundant":
                return f"rule {self.rule} can go: its cases would get the same {self.conclusion_noun} without it"
            case "needless":
                return f"rule {self.rule} does not need {format_complex(self.selectors)}"
            case "conflict":
                others = format_rule_numbers(self.others)
                return f"rule {self.rule} overlaps {others}, of another {self.conclusion_noun}, so their order matters"
            case "gap":
                return f"no answer for {format_complex(self.selectors) if self.selectors else 'any case'}"
            case "monotonicity" | "dependence":
                assert self.violation is not None
                return self.violation.message

    def to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"kind": self.kind, "rule": self.rule, "message": self.message}
        if self.other_rules:
            entry["others"] = list(self.others)
        if self.kind in ("needless", "gap"):
            entry["if"] = [selector.to_dict() for selector in self.selectors]
        if self.witness is not None:
            entry |= self.witness.to_dict()
        if self.violation is not None:
            entry |= self.violation.to_dict()
        return entry


@dataclass(frozen=True, repr=False)
class Audit:
    """The findings for a rule set, in rule order with the gaps last."""

    rules: RuleSet | NumericRuleSet
    findings: tuple[Finding, ...]
    complete: bool  # false if the budget was exhausted, or a property is undecided
    notes: tuple[str, ...]
    clean_rules: Callable[[], RuleSet | NumericRuleSet] = field(compare=False)  # computes `cleaned`
    constraint_use: ConstraintUse = ConstraintUse()
    properties: tuple[PropertyCheck, ...] = ()  # if there are any, `findings` has only their violations

    @cached_property
    def cleaned(self) -> RuleSet | NumericRuleSet:
        """The rule set without redundant rules and selectors, proved to give the same answer in every case."""
        return self.clean_rules()

    def text(self, item_limit: int | None = DEFAULT_ITEM_LIMIT) -> str:
        """Return a report with at most `item_limit` findings of each kind, or all of them if it is None."""
        if self.properties:
            return self._format_properties()
        findings_by_kind = {
            kind: [finding for finding in self.findings if finding.kind == kind] for kind in _NOUN_BY_KIND
        }
        totals = [
            format_count(len(findings), _NOUN_BY_KIND[kind]) for kind, findings in findings_by_kind.items() if findings
        ]
        summary = ", ".join(totals) or ("no findings" if self.complete else "no findings so far")
        paragraphs = [self._format_heading(summary)]
        for kind, findings in findings_by_kind.items():
            listed = findings[:item_limit]
            lines = [*self._format_finding(finding) for finding in listed]
            if omitted_count := len(findings) - len(listed):
                lines.append(f"{kind}: {omitted_count:,} more ({format_parameter('item_limit')} lists them)")
            paragraphs.append(lines)
        return join_paragraphs(paragraphs)

    def _format_heading(self, summary: str) -> list[str]:
        heading = f"{format_word(self.rules.name)} ({format_count(len(self.rules.rules), 'rule')}): {summary}."
        return [heading, *self.constraint_use.format_notes(), *self.notes]

    def _format_properties(self) -> str:
        verdict_counts = Counter(check.verdict for check in self.properties)
        summary = ", ".join(f"{count} {verdict}" for verdict, count in verdict_counts.items())
        return join_paragraphs([self._format_heading(summary), *(check.format_lines() for check in self.properties)])

    def _format_finding(self, finding: Finding) -> list[str]:
        lines = [f"{finding.kind}: {finding.message}"]
        if finding.rule is not None:
            lines.append(f"    {self.rules.rules[finding.rule - 1]}")
        if finding.witness is not None:
            lines.append(f"    {finding.witness}")
        return lines

    def __repr__(self) -> str:
        return self.text()

    def to_dict(self) -> dict[str, Any]:
        findings = [finding.to_dict() for finding in self.findings]
        return {
            "name": self.rules.name,
            "findings": findings,
            **({"properties": [check.to_dict() for check in self.properties]} if self.properties else {}),
            "complete": self.complete,
            **self.constraint_use.to_dict(),
            "notes": list(self.notes),
        }
