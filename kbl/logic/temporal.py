"""Dates, times, timestamps and durations as atoms, and the arithmetic on them."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from kbl.model import literals
from kbl.model.attributes import Kind, format_magnitude, parse_literal
from kbl.model.times import SECONDS_PER_DAY

_DATE_PATTERN = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_SYNTAX_BY_KIND = frozendict(
    {
        Kind.DATE: re.compile(_DATE_PATTERN),
        Kind.TIMESTAMP: re.compile(f"{_DATE_PATTERN}T.+"),
        Kind.TIME: re.compile("[0-9]{1,2}:.+"),
        Kind.DURATION: re.compile("-?[0-9].*[dhms]"),
    }
)

_MIN_DAY = literals.to_epoch_days(date.min)
_END_DAY = literals.to_epoch_days(date.max) + 1
_RANGE_BY_KIND: frozendict[Kind, tuple[float, float]] = frozendict(  # the upper bound is exclusive
    {
        Kind.DATE: (_MIN_DAY, _END_DAY),
        Kind.TIMESTAMP: (_MIN_DAY * SECONDS_PER_DAY, _END_DAY * SECONDS_PER_DAY),
        Kind.TIME: (0, SECONDS_PER_DAY),
    }
)

_SUM_KINDS: dict[tuple[Kind, ...], Kind] = {
    (Kind.DATE, Kind.NUMBER): Kind.DATE,
    (Kind.DATE, Kind.DURATION): Kind.TIMESTAMP,
    (Kind.TIMESTAMP, Kind.DURATION): Kind.TIMESTAMP,
    (Kind.TIME, Kind.DURATION): Kind.TIME,
    (Kind.DURATION, Kind.DURATION): Kind.DURATION,
}
RESULT_KINDS: frozendict[tuple[str, tuple[Kind, ...]], Kind] = frozendict(
    {
        **{(symbol, operands): result for operands, result in _SUM_KINDS.items() for symbol in "+-"},
        **{("+", operands[::-1]): result for operands, result in _SUM_KINDS.items()},
        ("+", (Kind.DATE, Kind.TIME)): Kind.TIMESTAMP,
        ("+", (Kind.TIME, Kind.DATE)): Kind.TIMESTAMP,
        ("-", (Kind.DATE, Kind.DATE)): Kind.NUMBER,
        ("-", (Kind.TIMESTAMP, Kind.TIMESTAMP)): Kind.DURATION,
        ("-", (Kind.TIMESTAMP, Kind.DATE)): Kind.DURATION,
        ("-", (Kind.DATE, Kind.TIMESTAMP)): Kind.DURATION,
        ("-", (Kind.TIME, Kind.TIME)): Kind.DURATION,
        ("*", (Kind.DURATION, Kind.NUMBER)): Kind.DURATION,
        ("*", (Kind.NUMBER, Kind.DURATION)): Kind.DURATION,
        ("/", (Kind.DURATION, Kind.NUMBER)): Kind.DURATION,
        ("/", (Kind.DURATION, Kind.DURATION)): Kind.NUMBER,
        ("-", (Kind.DURATION,)): Kind.DURATION,
        ("abs", (Kind.DURATION,)): Kind.DURATION,
    }
)


class Quantity(NamedTuple):
    """A value in the unit of a column of its kind: days for a date, and seconds for the other temporal kinds."""

    kind: Kind
    magnitude: float

    def to_seconds(self) -> float:
        return self.magnitude * SECONDS_PER_DAY if self.kind is Kind.DATE else self.magnitude


@lru_cache(maxsize=1 << 16)
def parse_temporal_atom(atom: str) -> Quantity | None:
    """Return the date, time, timestamp or duration that `atom` spells, or None."""
    kind = next((kind for kind, syntax in _SYNTAX_BY_KIND.items() if syntax.fullmatch(atom)), None)
    try:
        return None if kind is None else Quantity(kind, parse_literal(atom, kind))
    except ValueError:
        return None


def format_quantity(quantity: Quantity) -> str:
    """Return the canonical atom of a temporal `quantity`, which a cell with that value has."""
    return format_magnitude(quantity.magnitude, quantity.kind)


def get_result_kind(symbol: str, kinds: tuple[Kind, ...]) -> Kind | None:
    """Return the kind of the operator's result on operands of `kinds`, or None if it does not apply to them."""
    if symbol in ("min", "max"):
        return kinds[0] if len(set(kinds)) == 1 else None
    return RESULT_KINDS.get((symbol, kinds))


def compute_quantity(function: Callable[..., float], operands: Sequence[Quantity], kind: Kind) -> Quantity | None:
    """Return `function` of `operands` as a quantity of `kind`, or None if it is undefined or out of range."""
    is_in_seconds = kind in (Kind.TIMESTAMP, Kind.DURATION)
    try:
        magnitude = function(*(operand.to_seconds() if is_in_seconds else operand.magnitude for operand in operands))
    except ZeroDivisionError, OverflowError:
        return None
    low, high = _RANGE_BY_KIND.get(kind, (-math.inf, math.inf))
    if not (low <= magnitude < high and math.isfinite(magnitude)):
        return None
    return Quantity(kind, math.floor(magnitude) if kind is Kind.DATE else magnitude)


def are_comparable(left: Kind, right: Kind) -> bool:
    """Return whether values of the two kinds can be compared. A date compares with a timestamp as its midnight."""
    return left is right or {left, right} == {Kind.DATE, Kind.TIMESTAMP}
