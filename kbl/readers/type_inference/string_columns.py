"""Columns of typed strings, from a frame or a Parquet file, which are read as the same cells in a CSV file are."""

from collections.abc import Container, Set
from dataclasses import replace

from kbl.readers.raw import RawColumn
from kbl.readers.type_inference.numbers import is_numeral

_LITERAL_UNKNOWN = "?"  # a frame has null for unknown, so among words this text is a value


def is_string_column(column: RawColumn) -> bool:
    """Return whether the source gives `column` a string type, and declares no values for it."""
    declared = column.declared_attribute
    return declared is not None and declared.open and not declared.values and declared.position is None


def has_only_numerals(column: RawColumn) -> bool:
    """Return whether every text is a plain numeral. Typed as strings, such cells are codes."""
    return all(is_numeral(text.strip()) for text in column.texts or () if text)


def restrict_literals(column: RawColumn, literal_texts: Container[str] = ()) -> RawColumn:
    """Return `column` with only `literal_texts` still literal, so that other texts are trimmed and case-folded."""
    texts = column.texts or ()
    return _replace_literal_codes(column, {code for code in column.literal_codes if texts[code] in literal_texts})


def prepare_strings(column: RawColumn, known_values: Container[str] = ()) -> RawColumn:
    """Return a string column in which only `?` and `known_values` are literal. Any other column is unchanged."""
    if not (is_string_column(column) and column.literal_codes):
        return column
    texts = column.texts or ()
    codes = {code for code, text in enumerate(texts) if text == _LITERAL_UNKNOWN or text in known_values}
    return _replace_literal_codes(column, codes)


def _replace_literal_codes(column: RawColumn, codes: Set[int]) -> RawColumn:
    is_unchanged = len(codes) == len(column.literal_codes) and all(code in codes for code in column.literal_codes)
    return column if is_unchanged else replace(column, literal_codes=codes)
