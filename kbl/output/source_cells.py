"""The cells of a raw column as its source holds them, for output that passes them through unchanged."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from kbl.model.columns import MARKS, Array
from kbl.model.times import format_duration
from kbl.readers.raw import RawColumn, format_cell
lazy from kbl.readers.arrow_buffers import encode_dictionary

MAX_NUMERAL_INTEGER = 10**15 - 1  # a spreadsheet shows 15 digits, and a longer integer is usually an identifier

_PLAIN_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,15})(?P<float_part>(?:\.[0-9]+)?(?:e[-+][0-9]{1,3})?)")
_MAX_POSITIONAL_EXPONENT = 100  # beyond it, a decimal is written in scientific notation
_NANOSECOND_DIGITS = 9


@dataclass(frozen=True)
class SourceCells:
    """Dictionary-encoded cells. A negative code and the value None are both null."""

    codes: Array
    values: Sequence[Any]

    def encode(self, encode_value: Callable[[Any], Any], null: Any) -> Array:
        """Return `encode_value` of each cell, or `null`. It is called once for each of `values`."""
        encoded_values = [null if value is None else encode_value(value) for value in self.values]
        return np.fromiter([*encoded_values, *[null] * len(MARKS)], object)[self.codes]


def get_source_array(column: RawColumn) -> Any | None:
    """Return the Arrow array of a column whose source has Arrow types, or None."""
    if column.load_source_array is None or column.is_parsed_from_text or column.load_source_cells:
        return None
    array = column.load_source_array()
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def has_source_types(column: RawColumn) -> bool:
    """Return whether the source distinguishes numbers from text, as a workbook does and CSV does not."""
    return bool(column.load_source_cells or (column.load_source_array and not column.is_parsed_from_text))


def is_declared_text(column: RawColumn) -> bool:
    return column.declared_attribute is not None and not column.declared_attribute.numeric


def get_source_cells(column: RawColumn) -> SourceCells:
    """Return the Python values of a source that has types, and the verbatim texts of any other."""
    if column.load_source_cells:
        cells = column.load_source_cells()
        if any(issubclass(cell_type, np.number | np.bool_) for cell_type in set(map(type, cells))):
            cells = [cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in cells]
        return SourceCells(np.arange(len(cells)), cells)
    if (array := get_source_array(column)) is not None:
        return convert_arrow_cells(array)
    column = column.to_text_column()
    texts = column.texts or ()
    if column.declared_attribute:  # a format with declarations, such as ARFF, writes null as `?`
        return SourceCells(column.data, [None if value is None else text for text, value in zip(texts, column.values)])
    return SourceCells(column.data, [text or None for text in texts])


def parse_numeral_cells(column: RawColumn, cells: SourceCells) -> SourceCells | None:
    """Return the untyped `cells` of `column` as numbers, or None unless all of them would be spelt the same again."""
    if has_source_types(column) or is_declared_text(column):
        return None
    numbers = []
    for text in cells.values:
        number = None if text is None else parse_lossless_numeral(text)
        if text is not None and (number is None or (column.decimal_comma and isinstance(number, float))):
            return None
        numbers.append(number)
    if len(set(numbers)) < len(set(cells.values)):  # such as `1` and `1.0`
        return None
    return replace(cells, values=numbers)


def parse_lossless_numeral(text: str) -> float | None:
    """Return the int or float whose `repr` has the digits of `text`, or None.

    >>> [parse_lossless_numeral(text) for text in ("12", "1.5", "1.10", "12E3", "007")]
    [12, 1.5, None, None, None]
    """
    match = _PLAIN_NUMERAL.fullmatch(text)
    if match is None:
        return None
    number = float(text) if match["float_part"] else int(text)
    if isinstance(number, int) and abs(number) > MAX_NUMERAL_INTEGER:
        return None
    if repr(number) == text:
        return number
    # Programs differ in where they start to use an exponent, as in `0.00001` and `1e-05`.
    return number if Decimal(repr(number)).as_tuple() == Decimal(text).as_tuple() else None


def convert_arrow_cells(array: Any) -> SourceCells:
    """Return the Python values of a chunked array."""
    if pa.types.is_dictionary(array.type) and "string" not in str(array.type.value_type):
        array = array.cast(array.type.value_type)
    if pa.types.is_floating(array.type) and array.type != pa.float64():  # a direct cast turns 0.1 into 0.10000000149
        array = array.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if getattr(array.type, "unit", None) == "ns":
        return _convert_nanosecond_cells(array)
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return SourceCells(np.arange(len(array)), array.to_pylist())
    return SourceCells(*encode_dictionary(array))


def _convert_nanosecond_cells(array: Any) -> SourceCells:
    """Return Python values, which hold microseconds, or texts if a cell is more precise than that."""
    if pa.types.is_timestamp(array.type):
        microsecond_type = pa.timestamp("us", array.type.tz)
    else:
        microsecond_type = pa.duration("us") if pa.types.is_duration(array.type) else pa.time64("us")
    truncated_array = array.cast(microsecond_type, safe=False)
    if pc.all(pc.equal(truncated_array.cast(array.type), array), min_count=0).as_py():
        return SourceCells(*encode_dictionary(truncated_array))
    if not pa.types.is_duration(array.type):
        return SourceCells(*encode_dictionary(array.cast(pa.string())))
    codes, counts = encode_dictionary(array.cast(pa.int64()))
    return SourceCells(codes, [f"{Decimal(count).scaleb(-_NANOSECOND_DIGITS):f}s" for count in counts])


def format_source_cell(value: Any) -> str:
    r"""Return a value that is not null as text. Distinct values of one type have distinct texts.

    >>> print(*map(format_source_cell, [Decimal("1.10"), 2.0, datetime(2024, 3, 4), {"a": [None]}, b"\xff"]))
    1.10 2 2024-03-04 00:00:00 {"a": [null]} \xff
    """
    match value:
        case str():
            return value
        case float():
            return repr(float(value)).removesuffix(".0")
        case Decimal():
            text = str(value)
            return f"{value:f}" if "E" in text and abs(value.adjusted()) <= _MAX_POSITIONAL_EXPONENT else text
        case int() if not isinstance(value, bool):
            return str(value)
        case datetime():
            return value.isoformat(" ")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return format_duration(value.total_seconds())
        case bytes():
            return value.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
        case dict() | list() | tuple():
            return format_json_value(value)
    return format_cell(value) or ""


def format_json_value(value: Any) -> str:
    """Return `value` as JSON. A decimal keeps all its digits, and a value that JSON has no type for is a string."""
    match value:
        case str():
            return json.encoder.encode_basestring(value)
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int():
            return str(int(value))
        case float() if math.isfinite(value):
            return repr(float(value))
        case Decimal() if value.is_finite():
            return format_source_cell(value)
        case dict():
            members = (f"{format_json_value(str(key))}: {format_json_value(item)}" for key, item in value.items())
            return f"{{{', '.join(members)}}}"
        case list() | tuple():
            return f"[{', '.join(map(format_json_value, value))}]"
    return json.encoder.encode_basestring(format_source_cell(value))
