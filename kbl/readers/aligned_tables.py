"""Alignment of the column names of several raw tables with each other and with the declarations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kbl.model.columns import UNKNOWN
from kbl.readers.raw import RawColumn, RawTable
from kbl.readers.type_inference.value_matching import match_names


@dataclass(frozen=True)
class AlignedTable:
    """A raw table whose columns are keyed by their names in the knowledge base."""

    raw_table: RawTable
    columns: Mapping[str, RawColumn]

    def get_column(self, name: str) -> RawColumn:
        """Return the column, or a column of unknown cells if the table has none of that name."""
        return self.columns.get(name) or RawColumn(name, np.full(len(self.raw_table), UNKNOWN, np.int8), ())


def align_tables(raw_tables: Iterable[RawTable], known_names: Iterable[str]) -> list[AlignedTable]:
    """Match each table's column names, ignoring case, to `known_names` and to those of the preceding tables."""
    candidate_names = list(known_names)
    tables = []
    for raw_table in raw_tables:
        names = match_names(raw_table.column_names, candidate_names)
        tables.append(AlignedTable(raw_table, dict(zip(names, raw_table.columns))))
        candidate_names += names
    return tables


def get_column_names(tables: Sequence[AlignedTable]) -> list[str]:
    """Return the distinct column names in order of first appearance."""
    return list(dict.fromkeys(name for table in tables for name in table.columns))
