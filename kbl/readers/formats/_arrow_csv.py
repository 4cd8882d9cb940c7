"""Parsing of the data rows of a large, rectangular CSV file with Arrow."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kbl.model.columns import Array, Mask
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.readers import grid
from kbl.readers.arrow_buffers import convert_to_floats, encode_dictionary
from kbl.readers.formats._csv_layout import CsvLayout
from kbl.readers.raw import RawColumn, are_integers
from kbl.readers.text import Content
from kbl.readers.type_inference.numbers import is_digit_code, parse_number
from kbl.readers.type_inference.numeric_conversion import FLOAT_DIGITS, find_float_collisions

_QUOTE, _LF, _CR = b'"\n\r'
_SCAN_BLOCK_BYTES = 1 << 19  # fits in the CPU cache
_PARSE_BLOCK_BYTES = 1 << 22  # about 5% faster than Arrow's default of 1 MiB
_MAX_DICTIONARY_FRACTION = 0.5  # of distinct cells; up to here, dictionary encoding while parsing is faster
_NUMBER_SAMPLE_ROWS = 100
_MISSING_NUMBER_PATTERN = r"^(\?|NA|None|null|)$"


def _has_regular_quotes(content: Content, offset: int, delimiter: int) -> bool:
    """Return whether every quoted section from `offset` on starts a cell and is closed."""
    while offset < len(content):
        block = content[offset : offset + _SCAN_BLOCK_BYTES]
        if offset + len(block) == len(content):
            block += b"\n"
        row_bytes = _scan_rows(b"\n" + block, delimiter)
        if not row_bytes:
            return False
        offset += row_bytes
    return True


def _scan_rows(block: bytes, delimiter: int) -> int:
    """Return the size in bytes of the complete rows after the initial LF of `block`, or 0 if a quote is irregular."""
    if _QUOTE not in block:
        return max(block.rfind(_LF), block.rfind(_CR))
    data = np.frombuffer(block, np.uint8)
    is_terminator = data == _LF
    if _CR in block:
        is_terminator |= data == _CR
    is_quote = data == _QUOTE
    is_quoted = _compute_prefix_xor(is_quote)
    # An opening quote starts a cell, or follows a closing quote to form the escape "".
    may_precede_quote = (data == delimiter) | is_terminator | is_quote
    if (is_quote[1:] & is_quoted[1:] & ~may_precede_quote[:-1]).any():
        return 0
    return (is_terminator & ~is_quoted).tobytes().rfind(True)


def _compute_prefix_xor(mask: Mask) -> Mask:
    """Return `np.logical_xor.accumulate(mask)`, computed 64 elements at a time for speed."""
    packed = np.packbits(mask, bitorder="little")
    words = np.frombuffer(packed.tobytes() + bytes(-len(packed) % 8), "<u8").copy()
    for shift in (1, 2, 4, 8, 16, 32):  # doubling gives each bit the parity of the lower bits of its word
        words ^= words << shift
    carries = np.bitwise_xor.accumulate(words >> 63)
    words[1:] ^= -carries[:-1]  # -1 has all bits set
    return np.unpackbits(words.view(np.uint8), count=len(mask), bitorder="little").view(bool)


def _find_data_offset(content: Content, layout: CsvLayout) -> int:
    """Return the offset of the line ending before the first data row, or 0 if that is the first line."""
    first_line_number, _ = layout.sample[0]
    line_endings = islice(re.finditer(rb"\r\n?|\n", content), first_line_number - 1)
    return max((match.start() for match in line_endings), default=0)


def read_columns(content: Content, layout: CsvLayout) -> list[RawColumn] | None:
    """Parse the data rows of UTF-8 `content`. Return None if a row's width or quoting is irregular."""
    dialect = layout.dialect
    width = len(layout.column_names)
    if dialect.skip_initial_space or {len(cells) for _, cells in layout.sample} != {width}:
        return None
    offset = _find_data_offset(content, layout)
    has_quotes = dialect.quote is not None and content.find(b'"') >= 0
    if has_quotes and not _has_regular_quotes(content, offset, ord(dialect.delimiter)):
        return None

    sample_columns = grid.transpose_rows([cells for _, cells in layout.sample], width)
    column_types = {str(index): _choose_string_type(cells) for index, cells in enumerate(sample_columns)}
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[offset:]),
            csv.ReadOptions(column_names=list(column_types), block_size=_PARSE_BLOCK_BYTES),
            csv.ParseOptions(delimiter=dialect.delimiter, quote_char=has_quotes and '"', newlines_in_values=has_quotes),
            csv.ConvertOptions(column_types=column_types, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    convert_column = partial(_convert_column, layout=layout)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(convert_column, layout.column_names, table.columns))


def _choose_string_type(sample_cells: grid.Row) -> Any:
    if len(set(sample_cells)) > _MAX_DICTIONARY_FRACTION * len(sample_cells):
        return pa.string()
    return pa.dictionary(pa.int32(), pa.string())


def _convert_column(name: str, strings: Any, *, layout: CsvLayout) -> RawColumn:
    if strings.type == pa.string() and _starts_with_numbers(strings):
        numbers = _parse_plain_numbers(strings, layout)
        if numbers is not None:
            return RawColumn(name, numbers, load_source_array=lambda: strings, is_parsed_from_text=True)
    return RawColumn(name, *encode_dictionary(strings))


def _starts_with_numbers(strings: Any) -> bool:
    sample = strings[:_NUMBER_SAMPLE_ROWS].to_pylist()
    return all(parse_number(cell.strip(" ?").replace(",", ".")) is not None for cell in sample)


def _parse_plain_numbers(strings: Any, layout: CsvLayout) -> Array | None:
    """Return the numbers if all cells are plain numerals or unknown, or None if the column needs type inference."""
    may_group_with_points = layout.decimal_comma or layout.is_decimal_mark_ambiguous
    if may_group_with_points and pc.any(pc.match_substring(strings, ".")).as_py():
        return None
    if layout.decimal_comma:
        strings = pc.replace_substring(strings, ",", ".")
    numbers = _cast_to_floats(strings)
    if numbers is None:  # normalizing is slow, so it is skipped for a column that does not need it
        strings = pc.replace_substring_regex(pc.ascii_trim_whitespace(strings), _MISSING_NUMBER_PATTERN, "nan")
        numbers = _cast_to_floats(strings)
    if numbers is None or max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= MAX_EXACT_INTEGER:
        return None
    if are_integers(numbers):
        zero_prefixed = strings.filter(pc.starts_with(strings, "0")).unique()
        if any(map(is_digit_code, zero_prefixed.to_pylist())):
            return None
    return None if _has_float_collisions(strings, numbers) else numbers


def _has_float_collisions(strings: Any, numbers: Array) -> bool:
    """Return whether two `strings` denote different numbers, but have the same float in `numbers`."""
    if pc.max(pc.binary_length(strings)).as_py() <= FLOAT_DIGITS:
        return False
    sorted_numbers = np.sort(numbers)
    if not (sorted_numbers[1:] == sorted_numbers[:-1]).any():
        return False
    distinct_strings = strings.unique()
    if len(distinct_strings) == len(np.unique(sorted_numbers)):
        return False
    texts = distinct_strings.to_pylist()
    return bool(find_float_collisions(texts, list(map(float, texts))))


def _cast_to_floats(strings: Any) -> Array | None:
    try:
        return convert_to_floats(strings)
    except pa.ArrowInvalid:
        return None
