"""Parquet output. Each column gets one type that holds the cells of all partitions exactly."""

import io
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import parquet

from kbl.output.source_cells import (
    MAX_NUMERAL_INTEGER,
    SourceCells,
    convert_arrow_cells,
    format_source_cell,
    get_source_array,
    get_source_cells,
    has_source_types,
    is_declared_text,
    parse_lossless_numeral,
)
from kbl.readers.raw import RawColumn, RawTable

_MAX_SPOOL_MEMORY_BYTES = 1 << 27  # more is kept in an anonymous temporary file
_INTEGER_PATTERN = rf"^(0|-?[1-9][0-9]{{0,{len(str(MAX_NUMERAL_INTEGER)) - 1}}})$"
_NUMERAL_PATTERN = r"^-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?$"
_INT64_RANGE = range(-(2**63), 2**63)


@dataclass(frozen=True)
class _SpooledArray:
    """One column of one partition, which is kept until the types of all partitions are known."""

    spool: IO[bytes]
    offset: int
    data_type: Any
    is_untyped: bool  # it holds the texts of a format that does not distinguish numbers from text
    may_be_numeric: bool
    is_empty: bool  # all cells are null

    def load(self) -> Any:
        self.spool.seek(self.offset)
        return pickle.load(self.spool)

    def load_as(self, data_type: Any) -> Any:
        array = self.load()
        if array.type == data_type:
            return array
        if self.is_empty:
            return pa.chunked_array([pa.nulls(len(array), data_type)])
        texts = array if array.type == pa.string() else _to_text_array(convert_arrow_cells(array))
        return texts.cast(data_type)


def encode_parquet(partitions: Iterable[RawTable]) -> Iterator[bytes]:
    """Yield the chunks of a Parquet file that holds all `partitions`."""
    with tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES) as spool:
        arrays_by_name: dict[str, list[_SpooledArray]] = {}
        for partition in partitions:
            for column in partition.columns:
                arrays_by_name.setdefault(column.name, []).append(_spool_column(column, spool))
        schema = pa.schema({name: _choose_type(arrays) for name, arrays in arrays_by_name.items()})

        buffer = io.BytesIO()
        with parquet.ParquetWriter(buffer, schema) as writer:
            for partition_arrays in zip(*arrays_by_name.values()):
                columns = [array.load_as(data_type) for array, data_type in zip(partition_arrays, schema.types)]
                writer.write_table(pa.table(columns, schema=schema))
                yield buffer.getvalue()
                buffer.seek(0)  # the writer tracks the file offset itself
                buffer.truncate()
        yield buffer.getvalue()


def _spool_column(column: RawColumn, spool: IO[bytes]) -> _SpooledArray:
    array = _to_arrow_array(column)
    offset = spool.tell()
    pickle.dump(array, spool)
    is_untyped = not (has_source_types(column) or is_declared_text(column))
    if is_untyped:  # beside decimal commas, a point separates thousands
        may_be_numeric = not (column.decimal_comma and pc.any(pc.match_substring(array, ".")).as_py())
    else:
        may_be_numeric = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    return _SpooledArray(spool, offset, array.type, is_untyped, may_be_numeric, array.null_count == len(array))


def _to_arrow_array(column: RawColumn) -> Any:
    """Return the chunked array of `column`: strings, unless its source has one type for it."""
    if (array := get_source_array(column)) is not None:
        return array
    if column.load_source_cells:
        return _convert_python_cells(get_source_cells(column))
    if column.texts is None and column.load_source_array:  # the numerals of a large file, which need no Python objects
        texts = column.load_source_array()
        return pc.if_else(pc.equal(texts, ""), None, texts)
    return _to_text_array(get_source_cells(column))


def _to_text_array(cells: SourceCells) -> Any:
    texts = pa.array([None if value is None else format_source_cell(value) for value in cells.values], pa.string())
    return pa.chunked_array([texts]).take(pa.array(cells.codes, mask=cells.codes < 0))


def _convert_python_cells(cells: SourceCells) -> Any:
    """Return `cells`, whose values are one for each row, in a type that holds them all exactly, or else as text."""
    values = [value for value in cells.values if value is not None]
    value_types = set(map(type, values))
    if value_types == {int} and all(value in _INT64_RANGE for value in values):
        return pa.chunked_array([pa.array(cells.values, pa.int64())])
    if value_types and value_types <= {int, float, Decimal} and all(map(_fits_float, values)):
        return pa.chunked_array([pa.array(cells.encode(float, None).tolist(), pa.float64())])
    if value_types in ({bool}, {bytes}, {date}, {timedelta}):
        return pa.chunked_array([pa.array(cells.values)])
    if value_types in ({time}, {datetime}, {date, datetime}) and not any(
        getattr(item, "tzinfo", None) for item in values
    ):
        return pa.chunked_array([pa.array(cells.encode(_widen_date, None).tolist())])
    return _to_text_array(cells)


def _fits_float(number: float | Decimal) -> bool:
    return isinstance(number, float) or Decimal(repr(float(Decimal(number)))) == number


def _widen_date(value: date | time) -> date | time:
    """Return a date as its midnight. A workbook's reader gives a timestamp at midnight as a date."""
    return datetime.combine(value, time()) if type(value) is date else value


def _choose_type(arrays: Sequence[_SpooledArray]) -> Any:
    """Return the type that all partitions share, or else a numeric type that loses nothing, or else string."""
    filled_arrays = [array for array in arrays if not array.is_empty]
    if not filled_arrays:
        return arrays[0].data_type
    first_type = filled_arrays[0].data_type
    if all(array.data_type == first_type and not array.is_untyped for array in filled_arrays):
        return first_type
    if not all(array.may_be_numeric for array in filled_arrays):
        return pa.string()
    chunks = [*array.load_as(pa.string()).chunks for array in filled_arrays]
    return _infer_lossless_type(pa.chunked_array(chunks, pa.string()))


def _infer_lossless_type(texts: Any) -> Any:
    """Return a numeric type if each of `texts` is a lossless numeral and no two are one number, and else string."""
    is_integer = pc.match_substring_regex(texts, _INTEGER_PATTERN)
    if pc.all(is_integer).as_py():
        return pa.int64()
    if not pc.all(pc.match_substring_regex(texts, _NUMERAL_PATTERN)).as_py():
        return pa.string()
    numbers = texts.cast(pa.float64())
    # Python is slower, so it checks only the texts that Arrow would spell differently, such as `1.0`.
    respelt_texts = texts.filter(pc.not_equal(numbers.cast(pa.string()), texts)).unique().to_pylist()
    if any(parse_lossless_numeral(text) is None for text in respelt_texts):
        return pa.string()
    if respelt_texts and pc.count_distinct(numbers) != pc.count_distinct(texts):
        return pa.string()
    return pa.float64()
