"""The reader for Parquet. Columns are converted in batches, so that the table is never in memory twice."""

import os
from dataclasses import replace
from functools import cache, partial
from itertools import batched
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from kbl.readers.arrow import PERIOD_EXTENSION, convert_arrow_array, convert_periods
from kbl.readers.compression import is_compressed_path
from kbl.readers.hive_partitions import add_partition_columns
from kbl.readers.raw import RawColumn, RawTable, make_source_locator
from kbl.readers.table_input import TableInput
from kbl.support.errors import KblError

_CELLS_PER_BATCH = 4_000_000  # approximate; a longer column is a batch of its own
_UNNAMED_INDEX_PREFIX = "__index_level_"  # written by pandas


def read(table_input: TableInput) -> RawTable:
    try:
        with _open_file(table_input) as stream:
            schema = parquet.read_schema(stream)
            columns = _read_columns(table_input, stream, schema)
    except KblError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise KblError(f"this is not a readable Parquet file: {error}", table_input.get_position()) from error
    pa.default_memory_pool().release_unused()
    table = RawTable(columns, table_input.get_position())
    return add_partition_columns(table, table_input.path, _get_frame_column_names(schema))


def _open_file(table_input: TableInput) -> Any:
    """Return a seekable Arrow stream. A pipe or a compressed file is buffered."""
    if table_input.path.is_file() and not is_compressed_path(table_input.path):
        return pa.OSFile(os.fsencode(table_input.path))
    return pa.BufferReader(table_input.content)


def _read_columns(table_input: TableInput, stream: Any, schema: Any) -> list[RawColumn]:
    string_names = {field.name for field in schema if field.type in (pa.string(), pa.large_string())}
    file = parquet.ParquetFile(stream, read_dictionary=sorted(string_names))
    row_groups = list(table_input.row_groups or range(file.num_row_groups))
    row_count = sum(file.metadata.row_group(index).num_rows for index in row_groups)
    locate_row = make_source_locator(table_input.source_name)

    @cache
    def reload_table() -> Any:
        return parquet.ParquetFile(_open_file(table_input)).read_row_groups(row_groups)

    def reload_array(name: str) -> Any:
        """Return a column with its stored type, for output that passes it through."""
        return reload_table()[name]

    columns = []
    for names in batched(_get_column_names(schema), 1 + _CELLS_PER_BATCH // max(1, row_count), strict=False):
        batch = file.read_row_groups(row_groups, list(names))
        for name, array in zip(batch.column_names, batch.columns):
            metadata = schema.field(name).metadata or {}
            if metadata.get(b"ARROW:extension:name") == PERIOD_EXTENSION.encode():  # unless pandas has registered it
                column = convert_periods(name.strip(), array, metadata[b"ARROW:extension:metadata"])
            else:
                column = convert_arrow_array(name.strip(), array, is_categorical=name not in string_names)
            if len(column.data) != row_count:
                raise ValueError(f"column {name!r} has {len(column.data)} rows, expected {row_count}")
            columns.append(replace(column, load_source_array=partial(reload_array, name), locate_row=locate_row))
    return columns


def _get_frame_column_names(schema: Any) -> list[str]:
    """Return the columns of the pandas frame that was saved, which include those that partition it."""
    metadata = schema.pandas_metadata or {}
    names = (column.get("field_name") for column in metadata.get("columns", ()))
    return [name for name in names if name not in metadata.get("index_columns", ())]


def _get_column_names(schema: Any) -> list[str]:
    """Return the names with a named pandas index first, and without an unnamed one.

    pandas stores the index last, where it would become the default target.
    """
    index_names = (schema.pandas_metadata or {}).get("index_columns", ())
    names = [name for name in schema.names if not name.startswith(_UNNAMED_INDEX_PREFIX)]
    return sorted(names, key=lambda name: name not in index_names)
