"""The explanation of a prediction, and its text and JSON forms."""

from dataclasses import dataclass, field
from typing import Any

from kbl.analysis.cases.constraints import ConstraintUse
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.counterfactuals import Counterfactual
from kbl.model.literals import format_word
from kbl.model.predictions import Counts, NearMiss, Uncertainty
from kbl.model.proofs import Proof
from kbl.model.selectors import Complex, format_complex
from kbl.model.text_format import format_outcome, format_percent, join_paragraphs
from kbl.support.text_layout import format_count

UNNAMED_CASE = "the case"  # the name of a case that is given without a key


@dataclass(frozen=True)
class Derivation:
    """How a derived attribute got its value."""

    attribute: str
    text: str  # the formula with its operands' values, or the proof
    proof: Proof | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"attribute": self.attribute, "working": self.text, "proof": self.proof and self.proof.to_dict()}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a result gives one case its class, and the minimal change that would alter it."""

    name: str  # of the result
    example: str
    case: Witness  # the example's value of each attribute that the result needs
    target: str
    label: str | None  # None is no answer
    recorded: str | None  # the class that the table gives it
    rule: int | None  # None for `else`, and for no answer
    statement: str | None = None  # the deciding rule or clause, as it is written
    selectors: Complex = ()
    counts: Counts = field(default_factory=dict)
    weighted: bool = False  # whether `counts` are known to be sums of weights
    proof: Proof | None = None  # of a deciding clause
    near_misses: tuple[NearMiss, ...] = ()
    confidence: float | None = None
    similar_examples: tuple[str, ...] = ()  # some other examples that the rule decides
    derivations: tuple[Derivation, ...] = ()
    change: Counterfactual | None = None
    constraint_use: ConstraintUse = ConstraintUse()  # in the search for `change`
    notes: tuple[str, ...] = ()
    is_correct: bool = False  # whether `recorded` is `label`, or a leaf of that group
    rule_name: str | None = None
    rule_note: str | None = None
    uncertainty: Uncertainty | None = None  # if the label depends on attributes that the case lacks

    def __repr__(self) -> str:
        example = self.example if self.example == UNNAMED_CASE else format_word(self.example)
        if self.uncertainty:
            return join_paragraphs(
                [[f"{format_word(self.name)} cannot classify {example}: {self.uncertainty}."], self.notes]
            )
        miss_lines = [
            f"{self._format_missed_rule(miss)} needs {format_complex(miss.failed)}, "
            f"but {self.case.format_tested_values(miss.failed)}"
            for miss in self.near_misses
        ]
        derivation_lines = [line for derivation in self.derivations for line in derivation.text.splitlines()]
        heading = [f"{format_word(self.name)} gives {example} {self._format_answer()}."]
        sections = [
            self._format_reason(),
            self._format_terms(),
            format_section("Nearest rules that fail", miss_lines),
            format_section("Derived", derivation_lines),
        ]
        return join_paragraphs(
            [heading, *sections, self._format_change(), [*self.notes, *self.constraint_use.format_notes()]]
        )

    def _format_answer(self) -> str:
        answer = "no answer" if self.label is None else f"{format_word(self.target)} = {format_word(self.label)}"
        return answer if self.recorded is None else answer + self._format_recorded_class(self.recorded)

    def _format_missed_rule(self, miss: NearMiss) -> str:
        return f"rule {miss.rule} ({format_word(miss.label)})"

    def _format_terms(self) -> list[str]:
        """Return the section on the terms of the conclusion. A class has none."""
        return []

    def _format_recorded_class(self, recorded: str) -> str:
        if recorded == self.label:
            return ", as recorded"
        if self.is_correct:
            return f", which includes the recorded {format_word(recorded)}"
        return f", but {format_word(recorded)} is recorded"

    def _format_reason_title(self) -> str:
        if self.rule is None and self.statement and not self.statement.startswith("else "):
            return "Reason"  # of a model without rules
        return "No rule covers it" if self.rule is None else f"Rule {self.rule} is the first that covers it"

    def _format_reason(self) -> list[str]:
        title = self._format_reason_title()
        lines = self.statement.split("\n") if self.statement else []
        if self.selectors:
            lines.append(f"here {self.case.format_tested_values(self.selectors)}")
        lines += [f"  {line}" for line in str(self.proof or "").splitlines()]
        if self.confidence is not None and self.counts:
            lines.append(f"right on {format_percent(self.confidence)} of its {self._format_training_total()}")
        if self.similar_examples:
            lines.append(f"also decides {', '.join(map(format_word, self.similar_examples))}")
        return format_section(title, lines) or [f"{title}."]

    def _format_training_total(self) -> str:
        total = sum(self.counts.values())
        if self.weighted or any(count % 1 for count in self.counts.values()):
            return f"training weight of {total:,.12g}"
        return format_count(total, "training example")

    def _format_change(self) -> list[str]:
        if not (change := self.change):
            return []
        outcome = format_outcome(change.label, change.rule_number)
        title = f"The least change{'' if change.is_minimal else ' found'} that gives {outcome}"
        hypothetical_title = f"No recorded value was found to bring it about, but this would give {outcome}"
        return format_section(title if change.is_real else hypothetical_title, list(map(str, change.edits)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "example": self.example,
            "target": self.target,
            "class": self.label,
            **(self.uncertainty.to_dict() if self.uncertainty else {}),
            "recorded": self.recorded,
            "rule": self.rule,
            "rule_name": self.rule_name,
            "rule_note": self.rule_note,
            "statement": self.statement,
            "confidence": self.confidence,
            "counts": dict(self.counts),
            "values": dict(self.case),
            "examples": list(self.similar_examples),
            "proof": self.proof and self.proof.to_dict(),
            "misses": [miss.to_dict() for miss in self.near_misses],
            "derived": [derivation.to_dict() for derivation in self.derivations],
            "change": self.change and self.change.to_dict(),
            **self.constraint_use.to_dict(),
            "notes": list(self.notes),
        }


def format_section(title: str, lines: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {line}" for line in lines)] if lines else []
