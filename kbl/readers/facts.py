"""Conversion of a table's columns to the arguments of facts."""

from pathlib import Path

import numpy as np

from kbl.model.columns import UNKNOWN
from kbl.model.fact_files import FactFile
from kbl.model.fact_tables import FactColumn, FactTable
from kbl.model.terms import Struct
from kbl.readers.raw import RawColumn, RawTable
from kbl.readers.type_inference.domains import convert_to_inferred_type
from kbl.readers.type_inference.string_columns import has_only_numerals, is_string_column
from kbl.support.errors import Position, Problem


def make_fact_file(
    raw_table: RawTable, predicate: str, path: Path, options: tuple[str, ...], position: Position
) -> FactFile:
    """Return the entry that stands for `facts predicate from path` at `position`."""
    table = parse_fact_table(raw_table, has_header="no header" not in options)
    return FactFile(Struct(predicate, tuple(raw_table.column_names), position), table=table, path=path, options=options)


def parse_fact_table(raw_table: RawTable, has_header: bool = True) -> FactTable:
    """Return the table with its columns typed as those of examples are."""
    column_names = tuple(raw_table.column_names) if has_header else None
    return FactTable(tuple(map(_parse_column, raw_table.columns)), len(raw_table), column_names)


def _parse_column(raw_column: RawColumn) -> FactColumn:
    """Return the constants of a column. Cells of mixed kinds, which a relation may have, are kept as written."""
    problems: list[Problem] = []
    is_code_column = is_string_column(raw_column) and has_only_numerals(raw_column)
    column = None if is_code_column else convert_to_inferred_type(raw_column.name, [raw_column], problems)
    if column is not None and not any(problem.severity == "error" for problem in problems):
        return FactColumn.from_cells(column)
    text_column = raw_column.to_text_column()
    # Texts that differ only in surrounding spaces have one value.
    known_texts = [text for text in dict.fromkeys(text_column.values) if text is not None]
    if len(known_texts) == len(text_column.values):
        return FactColumn.from_texts(text_column.data, known_texts)
    indices: dict[str | None, int] = {text: index for index, text in enumerate(known_texts)}
    indices_by_text = [indices.get(value, UNKNOWN) for value in text_column.values]
    return FactColumn.from_texts(text_column.expand_to_cells(indices_by_text, UNKNOWN, np.int32), known_texts)
