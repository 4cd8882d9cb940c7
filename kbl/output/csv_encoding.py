"""CSV output that keeps each cell's original text, except that a formula is escaped."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

lazy import pyarrow as pa

from kbl.output.source_cells import format_source_cell, get_source_array, get_source_cells
from kbl.readers.raw import RawColumn, RawTable, format_cell
from kbl.support.spreadsheet_formulas import escape_formula

_SEPARATORS = ";\t\r\n"  # a spreadsheet may split an unquoted cell at any of these, whatever the delimiter
_NUMBER_TYPES = frozenset({int, float, Decimal})  # their text needs no quotes and is no formula
_BATCH_ROW_COUNT = 50_000


class _CellEncoder:
    """Quotes one cell at a time, so that a column's distinct values are each encoded once."""

    def __init__(self, delimiter: str) -> None:
        # csv.writer quotes a cell that contains any character of the line terminator.
        self._terminator = _SEPARATORS.replace(delimiter, "")
        self._writer = csv.writer(self, delimiter=delimiter, lineterminator=self._terminator)
        self._quoting_writer = csv.writer(self, lineterminator=self._terminator, quoting=csv.QUOTE_ALL)

    def write(self, line: str) -> str:
        """Return `line` without its terminator. `writerow` passes on this return value."""
        return line.removesuffix(self._terminator)

    def encode_value(self, value: Any) -> str:
        """Return a typed cell as a CSV field."""
        text = format_source_cell(value)
        return text if type(value) in _NUMBER_TYPES else self.encode_cell(text)

    def encode_cell(self, text: str) -> str:
        """Return `text` as a CSV field. A leading apostrophe prevents a spreadsheet from evaluating a formula."""
        text = escape_formula(text)
        if text.startswith("'") and text.endswith("'"):  # unquoted, it would be read as Weka's quoting
            return self._quoting_writer.writerow((text,))
        return self._writer.writerow((text,)) if text else ""


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return `header` and `rows` as CSV. None is an empty cell."""
    encoder = _CellEncoder(",")
    lines = (",".join(encoder.encode_cell(format_cell(cell) or "") for cell in row) for row in [header, *rows])
    return "".join(f"{line}\n" for line in lines)


def encode_csv(partitions: Iterable[RawTable], delimiter: str = ",") -> Iterator[bytes]:
    """Yield the UTF-8 chunks of one CSV file that holds all `partitions`."""
    encoder = _CellEncoder(delimiter)
    for index, partition in enumerate(partitions):
        if index == 0:
            yield (delimiter.join(map(encoder.encode_cell, partition.column_names)) + "\n").encode()
        getters = [_make_field_getter(column, encoder) for column in partition.columns]
        for start in range(0, len(partition), _BATCH_ROW_COUNT):
            columns = (get_fields(slice(start, start + _BATCH_ROW_COUNT)) for get_fields in getters)
            yield ("\n".join(map(delimiter.join, zip(*columns))) + "\n").encode()


def _make_field_getter(column: RawColumn, encoder: _CellEncoder) -> Callable[[slice], list[str]]:
    """Return a function from a slice of rows to the encoded fields of `column`."""
    numerals = _get_plain_numerals(column)
    if numerals is not None:
        return lambda rows: [cell or "" for cell in numerals[rows].to_pylist()]
    fields = get_source_cells(column).encode(encoder.encode_value, "")
    return lambda rows: fields[rows].tolist()


def _get_plain_numerals(column: RawColumn) -> Any | None:
    """Return the Arrow strings of a numeric column that needs no quoting, or None."""
    if column.texts is None and column.load_source_array and column.is_parsed_from_text:
        return None if column.decimal_comma else column.load_source_array()
    array = get_source_array(column)
    if array is not None and (pa.types.is_integer(array.type) or array.type in (pa.float32(), pa.float64())):
        return array.cast(pa.string())
    return None
