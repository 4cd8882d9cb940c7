"""Parsing of a large JSON Lines file with Arrow, which requires one type for each key."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.readers.arrow import convert_arrow_array
from kbl.readers.raw import RawColumn
from kbl.readers.text import Content

# A member whose value is a fraction of 18 or more significant digits. 17 digits identify every float64.
_LONG_MIXED_NUMBERS = "|".join(rf"[1-9]\d{{{count}}}\.\d{{{17 - count}}}" for count in range(17))
_LONG_FRACTION_PATTERN = rf":\s*-?(0\.0*[1-9]\d{{17}}|{_LONG_MIXED_NUMBERS})"


def read_columns(content: Content, sample: Sequence[dict[str, Any]]) -> list[RawColumn] | None:
    """Parse UTF-8 `content`. Return None if it is malformed, a key has several types, or Arrow would alter a value."""
    # Without an explicit type, Arrow converts strings to timestamps.
    string_fields = {key: pa.string() for row in sample for key, value in row.items() if isinstance(value, str)}
    try:
        parse_options = arrow_json.ParseOptions(explicit_schema=pa.schema(string_fields))
        table = arrow_json.read_json(pa.BufferReader(content), parse_options=parse_options)
    except pa.ArrowException:
        return None
    if not all(map(_is_exact, table.columns)):
        return None
    if any(map(pa.types.is_floating, table.schema.types)) and _has_long_fraction(content):
        return None
    keys = dict.fromkeys([*(key for row in sample for key in row), *table.column_names])
    return [replace(convert_arrow_array(key.strip(), table[key]), declared_attribute=None) for key in keys]


def _has_long_fraction(content: Content) -> bool:
    offsets = pa.py_buffer(np.array([0, len(content)], np.int64))
    array = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(content)])
    return bool(pc.match_substring_regex(array, _LONG_FRACTION_PATTERN)[0].as_py())


def _is_exact(array: Any) -> bool:
    """Return whether `array` holds what the file does. Arrow rounds long integers, and adds null members to objects."""
    if pa.types.is_floating(array.type):
        return all(abs(bound or 0) < MAX_EXACT_INTEGER for bound in pc.min_max(array).as_py().values())
    if pa.types.is_list(array.type):
        return _is_exact(pc.list_flatten(array))
    if pa.types.is_struct(array.type):
        return all(member.null_count == array.null_count and _is_exact(member) for member in array.flatten())
    return not pa.types.is_timestamp(array.type)
