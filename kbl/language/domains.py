"""Construction of attributes from written domains, and merging of repeated declarations."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kbl.language.statements import SourceWord
from kbl.model.attributes import BOOLEANS, Attribute, Kind, parse_literal
from kbl.model.cell_formats import CURRENCY_SYMBOLS, PERCENT, CellFormat
from kbl.support.errors import KblError, Position, check_distinct, make_unknown_name_error

type DomainMember = tuple[SourceWord, Sequence[DomainMember] | None]  # a value, or a group with its members

TYPE_NAMES = ("integer", "number", "boolean", "date", "time", "timestamp", "duration")

_LITERAL_DESCRIPTIONS = frozendict(
    {
        Kind.DATE: "a date like 2024-01-31",
        Kind.TIME: "a time like 09:30",
        Kind.TIMESTAMP: "a timestamp like 2024-01-31T09:30",
        Kind.DURATION: "a duration like 40d or 1h30m",
    }
)


@dataclass(frozen=True)
class _FormatOption:
    """The kinds that an option of a cell format applies to, and the syntax of its value."""

    kinds: tuple[Kind, ...]
    pattern: str
    description: str


_NUMBER_KINDS = (Kind.INTEGER, Kind.NUMBER)
_CALENDAR_KINDS = (Kind.DATE, Kind.TIMESTAMP)
_UNITS = PERCENT + CURRENCY_SYMBOLS
_FORMAT_OPTIONS = frozendict(
    decimal=_FormatOption(_NUMBER_KINDS, "point|comma", "point or comma"),
    unit=_FormatOption(_NUMBER_KINDS, f"[{_UNITS}]", f"one of {' '.join(_UNITS)} in quotes"),
    digits=_FormatOption((Kind.NOMINAL, Kind.ORDERED, Kind.HIERARCHY), "[1-9][0-9]?", "an integer from 1 to 99"),
    order=_FormatOption(_CALENDAR_KINDS, "dmy|mdy", "dmy or mdy"),
    first_year=_FormatOption(_CALENDAR_KINDS, "[1-8][0-9]{3}", "a year such as 1950"),
    zone=_FormatOption((Kind.TIMESTAMP,), "utc", "utc"),
)


def make_listed_domain(members: Sequence[DomainMember], is_open: bool) -> Attribute:
    """Return an unnamed attribute with a nominal or hierarchical domain."""
    nodes = list(_iter_preorder(members, None))
    check_distinct(node for node, _ in nodes)
    groups = {parent for _, parent in nodes if parent is not None}
    leaves = tuple(node.text for node, _ in nodes if node.text not in groups)
    if not groups:
        return Attribute("", Kind.NOMINAL, leaves, is_open)
    if is_open:
        raise KblError("a hierarchy cannot be open", nodes[0][0].position, "list every value, or drop the groups")
    return Attribute("", Kind.HIERARCHY, leaves, nodes=tuple((node.text, parent) for node, parent in nodes))


def make_ordered_domain(values: Sequence[SourceWord]) -> Attribute:
    check_distinct(values)
    return Attribute("", Kind.ORDERED, tuple(value.text for value in values))


def make_typed_domain(name: SourceWord, low: SourceWord | None, high: SourceWord | None) -> Attribute:
    if name.text not in TYPE_NAMES:
        raise make_unknown_name_error("type", name.text, TYPE_NAMES, name.position)
    kind = Kind(name.text)
    if kind is Kind.BOOLEAN:
        if bound := low or high:
            raise KblError(f"a boolean cannot have a range, got the bound {bound.text}", bound.position)
        return Attribute("", kind, BOOLEANS)
    minimum, maximum = (None if bound is None else parse_magnitude(bound, kind) for bound in (low, high))
    if minimum is not None and maximum is not None and minimum > maximum:
        raise KblError("the range is empty", name.position, "put the smaller bound first")
    return Attribute("", kind, low=minimum, high=maximum)


def apply_cell_format(domain: Attribute, options: Sequence[tuple[SourceWord, ...]]) -> Attribute:
    """Return `domain` with the cell format that `options`, pairs of a name and a value, declare."""
    check_distinct(name for name, _ in options)
    values: dict[str, Any] = {}
    for name, value in options:
        option = _FORMAT_OPTIONS.get(name.text)
        if option is None:
            raise make_unknown_name_error("format option", name.text, _FORMAT_OPTIONS, name.position)
        if domain.kind not in option.kinds:
            raise KblError(f"{name.text} applies to {' and '.join(option.kinds)}, not to {domain.kind}", name.position)
        if not re.fullmatch(option.pattern, value.text):
            raise KblError(f"{name.text} must be {option.description}, got {value.text!r}", value.position)
        values[name.text] = int(value.text) if value.text.isdecimal() else value.text
    return replace(domain, cell_format=CellFormat(**values))


def parse_magnitude(word: SourceWord, kind: Kind) -> float:
    """Return the value of a literal of the numeric `kind`."""
    try:
        value = parse_literal(word.text, kind)
    except ValueError:
        value = math.nan
    if math.isinf(value):
        raise KblError("the number is too large", word.position, "numbers end at about 1.8e308")
    if math.isnan(value):
        raise KblError(f"{word.text!r} is not {_LITERAL_DESCRIPTIONS.get(kind, 'a number')}", word.position)
    return value


def merge_declarations(first: Attribute, second: Attribute) -> Attribute:
    """Return one attribute for two declarations, which must be equal or have compatible open domains."""
    cell_format = first.cell_format.with_defaults(second.cell_format)
    if cell_format != second.cell_format.with_defaults(first.cell_format):
        message = f"attribute {first.name!r} has the cell format {second.cell_format}, but {first.cell_format}"
        raise make_conflict_error(message, first.position, second.position)
    if first.cell_format != second.cell_format:
        first = replace(first, cell_format=cell_format)
        second = replace(second, cell_format=cell_format)
    if first.open and second.open:
        return replace(first, values=tuple(dict.fromkeys(first.values + second.values)))
    for candidate, other in ((first, second), (second, first)):
        if candidate.may_widen and other.kind in (Kind.INTEGER, Kind.NUMBER) and not other.formula:
            return other
    is_reordered = first.kind is Kind.NOMINAL and set(first.values) == set(second.values)
    if first != (replace(second, values=first.values) if is_reordered else second):
        raise make_conflict_error(f"attribute {first.name!r} is declared differently", first.position, second.position)
    return first


def make_conflict_error(message: str, first_position: Position | None, second_position: Position | None) -> KblError:
    return KblError(f"{message} at {first_position}" if first_position else message, second_position)


def _iter_preorder(members: Sequence[DomainMember], parent: str | None) -> Iterator[tuple[SourceWord, str | None]]:
    """Yield each node of a hierarchy with the name of its parent, in preorder."""
    for node, children in members:
        yield node, parent
        yield from _iter_preorder(children or (), node.text)
