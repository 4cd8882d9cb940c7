"""Cell formats: how the training cells of an attribute were written, and so how new cells are parsed."""

from dataclasses import dataclass, fields, replace
from typing import Literal

from kbl.model.literals import format_word

type DecimalMark = Literal["point", "comma"]
type DateOrder = Literal["dmy", "mdy"]

PERCENT = "%"
CURRENCY_SYMBOLS = "$€£¥₹₩₽₺₪"


@dataclass(frozen=True, slots=True)
class CellFormat:
    """The parsing options of an attribute. An option is None unless it is declared or the training cells need it."""

    decimal: DecimalMark | None = None  # None parses as "point"
    unit: str | None = None  # PERCENT, with which `7%` is 0.07, or one of CURRENCY_SYMBOLS
    digits: int | None = None  # the width of nominal digit codes; a shorter code is padded with zeros
    order: DateOrder | None = None  # of the day and the month in 03/04/2021
    first_year: int | None = None  # a two-digit year lies in the hundred years that start with this one
    zone: Literal["utc"] | None = None  # the cells have UTC offsets, and the values are in UTC

    def to_dict(self) -> dict[str, str | int]:
        """Return the options that are set."""
        return {option.name: value for option in fields(self) if (value := getattr(self, option.name)) is not None}

    def with_defaults(self, defaults: CellFormat) -> CellFormat:
        """Return this format, with each option that is not set taken from `defaults`."""
        if not self or not defaults:
            return self or defaults
        return replace(defaults, **{name: getattr(self, name) for name in self.to_dict()})

    def __bool__(self) -> bool:
        return self is not DEFAULT_CELL_FORMAT and self != DEFAULT_CELL_FORMAT

    def __str__(self) -> str:
        return "(" + ", ".join(f"{name}: {format_word(str(value))}" for name, value in self.to_dict().items()) + ")"


DEFAULT_CELL_FORMAT = CellFormat()
