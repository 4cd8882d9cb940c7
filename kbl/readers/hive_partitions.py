"""The columns that a partitioned dataset stores in the names of its directories, as in `site=north/part-0.parquet`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
lazy from urllib.parse import unquote

import numpy as np

from kbl.model.columns import UNKNOWN
from kbl.readers.raw import RawColumn, RawTable, make_source_locator
from kbl.readers.text import STDIN_PATH

_NULL_VALUES = ("__HIVE_DEFAULT_PARTITION__", "")


def add_partition_columns(table: RawTable, path: Path, column_order: Sequence[str] = ()) -> RawTable:
    """Return `table` with a column for each `name=value` directory directly above `path`.

    The columns are sorted by `column_order`. Any other comes first, so that it does not become the default target.
    """
    directory_names = list(takewhile(lambda name: "=" in name[1:], reversed(path.absolute().parent.parts)))
    if not directory_names or str(path) == STDIN_PATH:
        return table
    assignments = (name.partition("=") for name in reversed(directory_names))
    values = {unquote(name): unquote(value) for name, _, value in assignments}
    new_columns = [_make_column(name, value, table) for name, value in values.items() if name not in table.column_names]
    indices = {name: index for index, name in enumerate(column_order)}
    columns = sorted([*new_columns, *table.columns], key=lambda column: indices.get(column.name, -1))
    return replace(table, columns=columns)


def _make_column(name: str, value: str, table: RawTable) -> RawColumn:
    is_null = value in _NULL_VALUES
    codes = np.full(len(table), UNKNOWN if is_null else 0, np.int8)
    texts = [] if is_null or not len(table) else [value]
    return RawColumn(name, codes, texts, locate_row=make_source_locator(table.position.source))
