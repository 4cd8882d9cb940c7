"""A stored case beside a new one: what matches, and what differs."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from kbl.model.literals import format_word
from kbl.model.text_format import format_percent

_MAX_LISTED_COUNT = 5  # attributes on one line
_LONG_FRACTION = re.compile(r"^(-?\d+\.0*\d{4})\d{4,}$")  # as a formula gives


class Difference(NamedTuple):
    attribute: str
    value: str | None  # of the new case; None is unknown
    stored_value: str | None
    distance: float


@dataclass(frozen=True)
class SimilarCase:
    answer: str
    distance: float
    vote_share: float
    matches: dict[str, str | None] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)  # the largest first

    def add_cell(self, name: str, value: str | None, stored_value: str | None, distance: float) -> None:
        if value == stored_value:
            self.matches[name] = value
        else:
            self.differences.append(Difference(name, value, stored_value, distance))
            self.differences.sort(key=lambda difference: -difference.distance)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"differences": [difference._asdict() for difference in self.differences]}

    def format_comparison(self) -> list[str]:
        matches = [f"{format_word(name)} = {_format_value(value)}" for name, value in self.matches.items()]
        differences = [
            f"{format_word(name)} = {_format_value(stored_value)} against {_format_value(value)} here ({distance:.2f})"
            for name, value, stored_value, distance in self.differences
        ]
        return [
            f"{heading}: {_join_items(items)}"
            for heading, items in (("same", matches), ("differs", differences))
            if items
        ]


def format_similar_cases(target_name: str, cases: Sequence[SimilarCase]) -> list[str]:
    lines = []
    for case in cases:
        answer = f"{format_word(target_name)} = {format_word(case.answer)}"
        share = format_percent(case.vote_share)
        lines.append(f"a case with {answer} is at distance {case.distance:.2f}, and has {share} of the vote")
        lines += (f"  {line}" for line in case.format_comparison())
    return lines


def _format_value(value: str | None) -> str:
    return "?" if value is None else _LONG_FRACTION.sub(r"\1...", format_word(value))


def _join_items(items: Sequence[str]) -> str:
    remainder = f", and {len(items) - _MAX_LISTED_COUNT:,} more" if len(items) > _MAX_LISTED_COUNT else ""
    return ", ".join(items[:_MAX_LISTED_COUNT]) + remainder
