"""The properties that `audit` proves, and the verdict on one with its text and JSON forms."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from kbl.analysis.cases.witnesses import PredictedCase
from kbl.model.literals import format_word
from kbl.model.rounded_numbers import format_distinct, to_optional
from kbl.model.text_format import NO_ANSWER, format_outcome
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError

type PropertyKind = Literal["monotonic_increasing", "monotonic_decreasing", "independent_of"]
type Verdict = Literal["proved", "violated", "undecided"]
type Names = str | Iterable[str]


@dataclass(frozen=True)
class Property:
    """A claim about all pairs of cases that differ only in `attribute`."""

    kind: PropertyKind
    attribute: str
    label: str | None = None  # the monotone class; None for the value of a numeric target

    @property
    def direction(self) -> int:
        """1 if the class or value must not fall as the attribute rises, -1 if it must not rise, 0 if neither."""
        return {"monotonic_increasing": 1, "monotonic_decreasing": -1}.get(self.kind, 0)

    def format_claim(self, frequency: str) -> str:
        """Return the claim or its negation, where `frequency` is an adverb such as "never"."""
        name = format_word(self.attribute)
        if not self.direction:
            return f"{name} {frequency} changes the answer"
        if self.label is None:
            return f"raising {name} {frequency} {'lowers' if self.direction > 0 else 'raises'} the value"
        effect = "takes a case out of" if self.kind == "monotonic_increasing" else "brings a case into"
        return f"raising {name} {frequency} {effect} {format_word(self.label)}"


@dataclass(frozen=True)
class PropertyCheck:
    """The verdict on `claim`. It is proved unless there is a `counterexample` or an `undecided_reason`."""

    claim: Property
    counterexample: tuple[PredictedCase, ...] = ()  # two cases; for monotonicity, the first has the lower value
    relevant_names: frozenset[str] = frozenset()  # the attributes of the counterexample that the text shows
    undecided_reason: str | None = None  # why the claim is undecided

    @property
    def verdict(self) -> Verdict:
        if self.counterexample:
            return "violated"
        return "proved" if self.undecided_reason is None else "undecided"

    @property
    def message(self) -> str:
        if self.undecided_reason is not None:
            return f"whether {self.claim.format_claim('ever')}"
        return self.claim.format_claim("sometimes" if self.counterexample else "never")

    def format_lines(self) -> list[str]:
        details = [self.undecided_reason] if self.undecided_reason else self._format_counterexample()
        return [f"{self.verdict}: {self.message}", *(f"    {line}" for line in details)]

    def _format_counterexample(self) -> list[str]:
        if not self.counterexample:
            return []
        first_case, second_case = (predicted.case for predicted in self.counterexample)
        names = [name for name in first_case if name in self.relevant_names]
        varying_names = [name for name in names if first_case[name] != second_case[name]]
        lines = [
            f"{', '.join(map(predicted.case.format_assignment, varying_names))} gives {outcome}"
            for predicted, outcome in zip(self.counterexample, self._format_outcomes())
        ]
        if shared_values := [first_case.format_assignment(name) for name in names if name not in varying_names]:
            lines.append(f"both with {', '.join(shared_values)}")
        return lines

    def _get_values(self) -> list[float | None] | None:
        """Return the values of the counterexample, or None if its answers are classes."""
        values = [to_optional(answer) for _, answer, _ in self.counterexample if isinstance(answer, float)]
        return values or None

    def _format_outcomes(self) -> list[str]:
        if (values := self._get_values()) is None:
            return [
                format_outcome(None if answer is None else str(answer), number)
                for _, answer, number in self.counterexample
            ]
        return [
            NO_ANSWER if value is None else f"{text}, by {f'rule {case.rule_number}' if case.rule_number else 'else'}"
            for case, value, text in zip(self.counterexample, values, format_distinct(*values))
        ]

    def to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "property": self.claim.kind,
            "attribute": self.claim.attribute,
            "class": self.claim.label,
            "verdict": self.verdict,
        }
        if self.undecided_reason is not None:
            entry["reason"] = self.undecided_reason
        if self.counterexample:
            cases, answers, rule_numbers = zip(*self.counterexample)
            answer_entry = {"values": values} if (values := self._get_values()) else {"classes": list(answers)}
            entry |= {"witnesses": list(map(dict, cases)), **answer_entry, "rules": list(rule_numbers)}
        return entry


def make_properties(
    monotonic_increasing: Names, monotonic_decreasing: Names, independent_of: Names, as_class: str | None
) -> list[Property]:
    """Return the distinct properties that the parameters of `audit` name."""
    monotonic = [
        *_make_properties_of_kind("monotonic_increasing", monotonic_increasing, as_class),
        *_make_properties_of_kind("monotonic_decreasing", monotonic_decreasing, as_class),
    ]
    if as_class is not None and not monotonic:
        parameters = f"{format_parameter('monotonic_increasing')} or {format_parameter('monotonic_decreasing')}"
        raise KblError(f"{format_parameter('as_class')} needs {parameters}")
    return [*monotonic, *_make_properties_of_kind("independent_of", independent_of, None)]


def _make_properties_of_kind(kind: PropertyKind, names: Names, label: str | None) -> list[Property]:
    return [Property(kind, name, label) for name in dict.fromkeys([names] if isinstance(names, str) else names)]
