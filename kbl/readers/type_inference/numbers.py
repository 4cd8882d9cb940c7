"""Parsing of numbers with thousands separators, decimal commas, and currency or percent signs."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from kbl.model.cell_formats import CURRENCY_SYMBOLS, PERCENT
from kbl.model.literals import MAX_EXACT_INTEGER

# Case-folded texts that mean "unknown" among numbers, dates and booleans. In a nominal column they are values.
MISSING_VALUE_TEXTS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "none", "null", "nil", "\\n", "-", "--", "–", "—", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # exported spreadsheet errors
)

_NUMERAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_COMMA_NUMERAL = re.compile(r"[-+]?[0-9]++(?:,[0-9]++)?")
_FORMATTED_NUMBER = re.compile(
    rf"(?P<prefix>[-+(]?)(?P<leading_unit>[{CURRENCY_SYMBOLS}]?)\s?"
    r"(?P<digits>[-+]?[0-9.,][0-9.,'’\s]*?(?:[eE][-+]?[0-9]+)?)"
    rf"\s?(?P<trailing_unit>[{CURRENCY_SYMBOLS}%]?)(?P<suffix>\)?)"
)
# Inner groups may have two digits, as in the Indian 12,34,567.
_GROUPED_TEMPLATE = (
    r"[-+]?[1-9][0-9]{{0,2}}(?:[{separator}'’\s][0-9]{{2,3}})*[{separator}'’\s][0-9]{{3}}(?:[{decimal_mark}][0-9]*)?"
)
_GROUPED_NUMBER_BY_DECIMAL_MARK = frozendict(
    {
        ".": re.compile(_GROUPED_TEMPLATE.format(separator=",", decimal_mark=".")),
        ",": re.compile(_GROUPED_TEMPLATE.format(separator=".", decimal_mark=",")),
    }
)
_UNIT_SYMBOL = re.compile(f"[{CURRENCY_SYMBOLS}%]")
_FULL_WIDTH_OFFSET = ord("Ａ") - ord("A")
_TO_ASCII = {code + _FULL_WIDTH_OFFSET: chr(code) for code in range(ord("!"), ord("~") + 1)} | {
    ord(variant): character for variant, character in zip("−￥￡\u00a0\u2009\u202f\u3000", "-¥£    ")
}
_MAX_FORMATTED_LENGTH = 400  # exclusive; bounds regex backtracking
_MAX_EXACT_DIGITS = len(str(MAX_EXACT_INTEGER))


class CellError(ValueError):
    """A cell cannot be parsed. `reason` continues a sentence whose subject is the cell."""

    def __init__(self, reason: str, hint: str = "correct it, or write ? if it is unknown", option: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint
        self.option = option  # an option of the cell format that resolves the error, such as `order: dmy`


@dataclass(frozen=True)
class ParsedColumn:
    """The result of parsing a column's texts as numbers."""

    numbers: list[float | None]  # NaN for an unknown value, None for a text that does not parse
    decimal_mark: str = "."
    is_mark_proven: bool = False  # the other decimal mark fails on more texts
    ambiguous_index: int | None = None  # of the first text whose value depends on an unproven decimal mark

    @property
    def failure_count(self) -> int:
        return self.numbers.count(None)


def convert_to_ascii(text: str) -> str:
    """Return `text` with full-width characters, typographic spaces and the minus sign in their plain forms."""
    return text if text.isascii() else text.translate(_TO_ASCII)


def is_numeral(text: str) -> bool:
    """Return whether `text` is a plain decimal literal, such as `-6.5e3`."""
    return _NUMERAL.fullmatch(text) is not None


def is_digit_code(text: str) -> bool:
    """Return whether `text` is a digit string that a float does not preserve: too long, or with a leading zero."""
    return is_long_integer(text) or (len(text) > 1 and text[0] == "0" and text.isdecimal())


def is_long_integer(text: str) -> bool:
    """Return whether `text` is an integer whose magnitude is above the range in which floats are exact."""
    digits = text.lstrip("-+0")
    if len(digits) < _MAX_EXACT_DIGITS or not digits.isdecimal():
        return False
    return len(digits) > _MAX_EXACT_DIGITS or int(digits) > MAX_EXACT_INTEGER


def parse_number(text: str | None, decimal_mark: str = ".") -> float | None:
    """Parse a number as a spreadsheet does. Return NaN for an unknown value, and None if `text` is not a number.

    >>> parse_number("-6.5e3"), parse_number("($1,200.50)")
    (-6500.0, -1200.5)
    >>> parse_number("1.200,5", decimal_mark=","), parse_number("1.1%"), parse_number("warm")
    (1200.5, 0.011, None)
    """
    if text is None or text.casefold() in MISSING_VALUE_TEXTS:
        return math.nan
    if decimal_mark == "." and _NUMERAL.fullmatch(text):
        return float(text)
    if len(text) >= _MAX_FORMATTED_LENGTH:
        return None
    if decimal_mark == "," and _COMMA_NUMERAL.fullmatch(text):
        return float(text.replace(",", "."))
    match = _FORMATTED_NUMBER.fullmatch(convert_to_ascii(text))
    if not match or (match["prefix"] == "(") != (match["suffix"] == ")"):
        return None

    if match["leading_unit"] and match["trailing_unit"]:
        return None

    digits = match["digits"]
    if _GROUPED_NUMBER_BY_DECIMAL_MARK[decimal_mark].fullmatch(digits):
        digits = re.sub(f"[^-+0-9{decimal_mark}]", "", digits)
    elif decimal_mark == "," and "." in digits:
        return None
    sign = match["prefix"].replace("(", "-")  # accounting notation
    numeral = sign + digits.replace(decimal_mark, ".")
    if not _NUMERAL.fullmatch(numeral):
        return None
    if "%" not in match[0]:
        return float(numeral)
    significand, _, exponent = numeral.lower().partition("e")
    return float(f"{significand}e{int(exponent or 0) - 2}")  # dividing by 100 would round twice


def find_unit(text: str) -> str | None:
    """Return the percent sign or currency symbol in `text`, or None."""
    match = _UNIT_SYMBOL.search(convert_to_ascii(text))
    return match[0] if match else None


def find_all_units(texts: Iterable[str]) -> set[str]:
    concatenation = convert_to_ascii("".join(texts))
    return {symbol for symbol in PERCENT + CURRENCY_SYMBOLS if symbol in concatenation}


def read_number(text: str, decimal: str | None = None, unit: str | None = None) -> float:
    """Return the number in a cell of a column with these format options, or NaN for an unknown value.

    The other decimal mark applies only to a text that is not a number with the column's mark.

    >>> read_number("2.500", "comma"), read_number("2.5", "comma"), read_number("7%", unit="%")
    (2500.0, 2.5, 0.07)
    """
    decimal_mark, other_mark = (",", ".") if decimal == "comma" else (".", ",")
    number = parse_number(text, decimal_mark)
    if number is None:
        number = parse_number(text, other_mark)
    if number is None:
        raise CellError("is not a number")
    if number and not math.isnan(number):  # zero is equal in every unit
        check_unit(find_unit(text), unit)
    return number


def check_unit(cell_unit: str | None, unit: str | None) -> None:
    """Raise `CellError` unless a number in `cell_unit` fits a column in `unit`. A currency may be omitted."""
    if cell_unit == unit:
        return
    if unit == PERCENT:
        raise CellError("has no % sign, but the column holds percentages", "write 7% for 0.07")
    if cell_unit == PERCENT:
        hint = "write it as the column's other numbers are written; if all are fractions, so that 7% is 0.07"
        raise CellError("is a percentage, but the column holds no percentages", hint, 'unit: "%"')
    if cell_unit and unit:
        hint = "convert the amounts to one currency, or move the currency to a column of its own"
        raise CellError(f"is in {cell_unit}, but the column is in {unit}", hint)


def parse_numbers(texts: list[str | None], decimal_comma: bool = False) -> ParsedColumn:
    """Parse `texts` with the decimal mark that fails on fewer of them. `decimal_comma` breaks a tie."""
    if not decimal_comma and "," not in "".join(filter(None, texts)):
        return _check_decimal_point(texts, _parse_with_point(texts))
    # One text that fails with the other mark proves a mark with which all parse, so try the likelier mark first.
    likely_mark, other_mark = (",", ".") if decimal_comma else (".", ",")
    numbers = [parse_number(text, likely_mark) for text in texts]
    if None not in numbers and any(parse_number(text, other_mark) is None for text in texts):
        return ParsedColumn(numbers, likely_mark, is_mark_proven=True)
    other_numbers = [parse_number(text, other_mark) for text in texts]
    with_point, with_comma = (other_numbers, numbers) if decimal_comma else (numbers, other_numbers)
    if with_point.count(None) < with_comma.count(None):
        return ParsedColumn(with_point, ".", is_mark_proven=True)
    if with_comma.count(None) < with_point.count(None):
        return ParsedColumn(with_comma, ",", is_mark_proven=True)
    ambiguous_index = next((index for index, text in enumerate(texts) if has_ambiguous_mark(text)), None)
    if decimal_comma:
        return ParsedColumn(with_comma, ",", ambiguous_index=ambiguous_index)
    return ParsedColumn(with_point, ".", ambiguous_index=ambiguous_index)


def _parse_with_point(texts: list[str | None]) -> list[float | None]:
    """Return `parse_number` of each text. Plain numerals, the usual case, take a third of its time."""
    if all(map(_NUMERAL.fullmatch, filter(None, texts))):
        return [float(text) if text else math.nan for text in texts]
    return list(map(parse_number, texts))


def _check_decimal_point(texts: list[str | None], numbers: list[float | None]) -> ParsedColumn:
    """Return the result for `texts` without commas. The first unambiguous point proves the mark."""
    ambiguous_index = None
    for index, text in enumerate(texts):
        if text and "." in text and numbers[index] is not None:
            if parse_number(text, decimal_mark=",") is None:
                return ParsedColumn(numbers, is_mark_proven=True)
            if ambiguous_index is None and has_ambiguous_mark(text):
                ambiguous_index = index
    return ParsedColumn(numbers, ambiguous_index=ambiguous_index)


def has_ambiguous_mark(text: str | None) -> bool:
    """Return whether `text` is a different number with each decimal mark, as `1,250` and `1.200` are."""
    if text is None or not ("," in text or "." in text):
        return False
    with_point = parse_number(text)
    with_comma = parse_number(text, decimal_mark=",")
    return with_point is not None and with_comma is not None and abs(with_point - with_comma) > 0


def has_decimal_commas(cells: Iterable[str], *, accept_ambiguous: bool) -> bool:
    """Return whether a cell is a number with a decimal comma. `1,234` counts only with `accept_ambiguous`."""
    candidates = (cell.strip() for cell in cells if "," in cell)
    return any(
        parse_number(cell, decimal_mark=",") is not None and (accept_ambiguous or parse_number(cell) is None)
        for cell in candidates
    )
