"""The reader for JSON Lines, and for a JSON array of objects. Each object is a row.

Arrow parses large JSON Lines in which each key has one type, and the `json` module any other file.
Arrow supports neither a top-level array nor a key with mixed types.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from typing import Any

from kbl.readers.raw import RawColumn, RawTable, make_source_locator
from kbl.readers.table_input import TableInput
from kbl.readers.typed_cells import convert_objects
from kbl.support.diagnostics import suppress_diagnostics
from kbl.support.errors import KblError, Position
lazy from kbl.readers.formats import _arrow_json

type JsonObject = dict[str, Any]

_SAMPLE_ROWS = 100
_MAX_FLOAT_DIGITS = 17  # significant digits, which identify every float64
_NON_SPACE = re.compile(r"\S")


def read(table_input: TableInput) -> RawTable:
    position = table_input.get_position()
    if _is_array(table_input):
        values = _parse_json(table_input.text, table_input.get_position(1))
        columns = _make_columns([_require_object(value, position) for value in values])
        locate_row = make_source_locator(table_input.source_name)
    else:
        columns = _read_json_lines(table_input)
        locate_row = table_input.make_lazy_locator(_iter_numbered_lines)
    if not columns:
        raise KblError("the file is empty, so there are no examples", position)
    load_rows = cache(partial(_load_exact_rows, table_input.without_content()))

    def load_cells(name: str) -> list[Any]:
        return [row.get(name) for row in load_rows()]

    columns = [
        replace(column, locate_row=locate_row, load_source_cells=partial(load_cells, column.name)) for column in columns
    ]
    return RawTable(columns, position)


def _is_array(table_input: TableInput) -> bool:
    return re.match(rb"\s*\[", table_input.utf8_content) is not None


def _load_exact_rows(table_input: TableInput) -> list[JsonObject]:
    """Return the rows with every digit of their numbers, for output that passes them through."""
    decoder = json.JSONDecoder(parse_float=Decimal)
    with suppress_diagnostics():  # they were reported when the file was first read
        text = table_input.text
    values = []
    end = 0
    while start := _NON_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        values.append(value)
    rows = values[0] if _is_array(table_input) else values
    return [{key.strip(): value for key, value in row.items()} for row in rows]


def _read_json_lines(table_input: TableInput) -> list[RawColumn]:
    if table_input.is_large:
        sample = list(islice(_iter_rows(table_input), _SAMPLE_ROWS))
        if columns := _arrow_json.read_columns(table_input.utf8_content, sample):
            return columns
    return _make_columns(list(_iter_rows(table_input)))


def _iter_numbered_lines(table_input: TableInput) -> Iterator[tuple[int, str]]:
    """Yield (line number, line) for each non-blank line."""
    return ((line_number, line) for line_number, line in enumerate(table_input.iter_lines(), 1) if line.strip())


def _iter_rows(table_input: TableInput) -> Iterator[JsonObject]:
    for line_number, line in _iter_numbered_lines(table_input):
        position = table_input.get_position(line_number)
        yield _require_object(_parse_json(line.rstrip(), position), position)


def _parse_json(text: str, position: Position) -> Any:
    """Parse `text`, which starts at `position`. Duplicate keys and unpaired surrogates are errors."""

    def build_object(members: list[tuple[str, Any]]) -> JsonObject:
        json_object = dict(members)
        if len(json_object) < len(members):
            keys = [key for key, _ in members]
            raise KblError(f"two columns are named {max(keys, key=keys.count)!r}", position, "rename one")
        return json_object

    try:
        value = json.loads(text, object_pairs_hook=build_object, parse_float=_parse_fraction)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False, default=str).encode()  # raises on an unpaired surrogate
    except json.JSONDecodeError as error:
        error_position = replace(position, line=position.line + error.lineno - 1, column=error.colno)
        raise KblError(f"this is not JSON: {error.msg}", error_position, "each line holds one whole object") from error
    except KblError:
        raise
    except (ValueError, RecursionError) as error:
        raise KblError(f"this JSON cannot be read: {error}", position) from error
    return value


def _parse_fraction(numeral: str) -> float | Decimal:
    """Return a float, or a decimal if `numeral` has no exponent and more significant digits than a float holds."""
    if len(numeral) <= _MAX_FLOAT_DIGITS:
        return float(numeral)
    digits = numeral.replace(".", "").strip("-0")
    return Decimal(numeral) if len(digits) > _MAX_FLOAT_DIGITS and digits.isdecimal() else float(numeral)


def _require_object(value: Any, position: Position) -> JsonObject:
    if not isinstance(value, dict):
        raise KblError("a row must be an object", position, 'such as {"outlook": "sunny", "play": "no"}')
    return value


def _make_columns(rows: list[JsonObject]) -> list[RawColumn]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return [convert_objects(key.strip(), [row.get(key) for row in rows]) for key in keys]
