"""The model type of `case` blocks."""

from dataclasses import dataclass
from typing import Any

from kbl.model.literals import format_word
from kbl.model.results import Result
from kbl.model.terms import Clause, Struct
from kbl.support.text_layout import format_count


@dataclass(frozen=True, repr=False)
class Situation(Result):
    """The facts of one situation, for `map`. They are not part of the theory."""

    facts: tuple[Struct, ...]

    @property
    def size(self) -> int:
        return len(self.facts)

    def describe_size(self) -> str:
        return format_count(self.size, "fact")

    def _format_body(self) -> list[str]:
        return [str(Clause(fact)) for fact in self.facts]

    def format_block(self) -> str:
        return "\n".join([f"case {format_word(self.name)} {{", *(f"  {line}" for line in self._format_body()), "}"])

    def _get_model_entries(self) -> dict[str, Any]:
        return {"block": "case", "body": self._format_body()}
