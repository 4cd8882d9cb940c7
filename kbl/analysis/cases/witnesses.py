"""A witness: a concrete case that demonstrates a claim."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kbl.model.columns import Column
from kbl.model.literals import format_word
from kbl.model.rules import include_operands
from kbl.model.selectors import Complex

type JsonValue = str | float | None

_LONG_FRACTION = re.compile(r"(\.0*\d{4})\d{4,}$")  # group 1 has the first four significant decimals


def get_json_value(column: Column, row: int) -> JsonValue:
    """Return a cell as a JSON value: a number, a string, or None for unknown."""
    text = column.format_cell(row)
    return column.attribute.to_json_value(float(column.data[row])) if text and column.attribute.numeric else text


def format_value(column: Column, row: int) -> str:
    """Return a cell as display text. A formula's long fraction is truncated, since rounding could cross a bound."""
    text = column.format_cell(row)
    if text is None:
        return "?"
    if not column.attribute.numeric:
        return format_word(text)
    return _LONG_FRACTION.sub(r"\1...", text) if column.attribute.formula else text


@dataclass(frozen=True, repr=False, eq=False)
class Witness(Mapping[str, JsonValue]):
    """One row of `columns`, as a mapping from attribute name to value."""

    columns: Mapping[str, Column]
    row: int
    is_real: bool = True  # false if a derived value is only assumed: no observed values were found that produce it
    example_name: str | None = None  # the example's name, if the case is one of the examples
    relevant_complexes: tuple[Complex, ...] = ()  # `str` shows only the attributes that these depend on

    def __getitem__(self, name: str) -> JsonValue:
        return get_json_value(self.columns[name], self.row)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return repr(dict(self))

    def format_assignment(self, name: str) -> str:
        """Return the text `name = value`."""
        return f"{format_word(name)} = {format_value(self.columns[name], self.row)}"

    def format_tested_values(self, selectors: Complex) -> str:
        """Return the text `name = value` for each attribute that `selectors` test, separated by commas."""
        return ", ".join(dict.fromkeys(self.format_assignment(selector.attribute.name) for selector in selectors))

    def __str__(self) -> str:
        tested_attributes = (selector.attribute for selectors in self.relevant_complexes for selector in selectors)
        relevant_names = {attribute.name for attribute in include_operands(tested_attributes)}
        values = ", ".join(self.format_assignment(name) for name in self.columns if name in relevant_names)
        if self.example_name is not None:
            prefix = f"for instance {format_word(self.example_name)}"
            return f"{prefix}: {values}" if values else prefix
        return (
            f"for instance {values or 'any case'}" if self.is_real else f"perhaps no real case; it would need {values}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON keys that the witness adds to its claim."""
        if self.is_real:
            return {"witness": dict(self), "example": self.example_name}
        return {"witness": None, "supposed": dict(self)}


class PredictedCase(NamedTuple):
    """A case with the class or value that a result gives it, and the number of the deciding rule."""

    case: Witness
    answer: str | float | None  # None or NaN is no answer
    rule_number: int | None
