"""Conversion of raw cells to the values of an attribute: of examples, and of new cases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import UNKNOWN, Column, get_code_dtype
from kbl.readers.raw import RawColumn
from kbl.readers.type_inference.cell_errors import report_cell_errors
from kbl.readers.type_inference.format_inference import infer_source_formats, merge_source_formats
from kbl.readers.type_inference.nominal_conversion import convert_nominal
from kbl.readers.type_inference.numbers import CellError, is_numeral
from kbl.readers.type_inference.numeric_conversion import convert_numeric
from kbl.support.errors import Problem


def convert_columns(
    attribute: Attribute, raw_columns: Sequence[RawColumn], problems: list[Problem], labels: Column | None = None
) -> Column:
    """Concatenate `raw_columns` and convert them to `attribute`, whose cell format and open domain are completed.

    An invalid cell becomes unknown, and is reported in `problems`. `labels` are the classes of the rows.
    """
    source_formats = infer_source_formats(attribute, raw_columns, problems)
    cell_format = merge_source_formats(attribute.cell_format, source_formats)
    if cell_format != attribute.cell_format:
        attribute = replace(attribute, cell_format=cell_format)
    if attribute.numeric:
        return convert_numeric(attribute, raw_columns, source_formats, problems)
    return convert_nominal(attribute, raw_columns, problems, labels)


def convert_pretyped_column(name: str, raw_column: RawColumn) -> Column | None:
    """Return an undeclared column whose source leaves nothing to infer, convert or report, and None for any other.

    Those are categories that are coded in the order of their domain, and finite numbers that were never text.
    """
    data = raw_column.data
    if domain := raw_column.declared_attribute:
        if domain.name != name or not domain.values or tuple(raw_column.values) != domain.values:
            return None
        return _adopt_codes(domain, raw_column)
    if not raw_column.has_plain_numbers:
        return None
    if raw_column.is_integral:
        return Column(Attribute(name, Kind.INTEGER, may_widen=True), data)
    return None if np.count_nonzero(np.isinf(data)) else Column(Attribute(name, Kind.NUMBER), data)


def convert_cases(attribute: Attribute, raw_column: RawColumn, problems: list[Problem]) -> Column:
    """Convert new cells in the cell format of `attribute`, so that no value depends on the other cells."""
    if attribute.numeric:
        return convert_numeric(attribute, [raw_column], [attribute.cell_format], problems)
    if raw_column.texts is not None and tuple(raw_column.values) == attribute.values:
        return _adopt_codes(attribute, raw_column)
    return convert_nominal(attribute, [_restore_codes(attribute, raw_column, problems)], problems)


def _adopt_codes(attribute: Attribute, raw_column: RawColumn) -> Column:
    """Return the column for a `raw_column` whose texts are the values of `attribute`, in the same order."""
    return Column(attribute, raw_column.data.astype(get_code_dtype(len(attribute.values)), copy=False))


def _restore_codes(attribute: Attribute, raw_column: RawColumn, problems: list[Problem]) -> RawColumn:
    """Return the column as text, with each typed number replaced by the value, such as `007` or `1.10`, that it equals.

    It is an error if a number equals several values, or if a text could be a value without its leading zeros.
    """
    column = raw_column.to_text_column()
    is_typed = raw_column.texts is None and not raw_column.is_parsed_from_text
    if attribute.kind is Kind.BOOLEAN or not (is_typed or any(map(_is_unpadded_integer, column.values))):
        return column
    values_by_number: dict[float, list[str]] = {}
    for value in filter(is_numeral, attribute.values):
        values_by_number.setdefault(float(value), []).append(value)

    texts = list(column.texts or ())
    errors = {}
    for code, text in enumerate(column.values):
        candidates = values_by_number.get(float(text), []) if text and is_numeral(text) else []
        if is_typed and len(candidates) == 1:
            texts[code] = candidates[0]
        elif is_typed and candidates:
            errors[code] = CellError(f"could be {' or '.join(map(repr, candidates))}", "give the column as text")
        elif not attribute.cell_format.digits and _is_unpadded_integer(text) and text not in attribute.codes:
            padded_values = [value for value in candidates if value.isdecimal()]
            if padded_values:
                hint = "restore the zeros, or add it to the domain if it is another value"
                errors[code] = CellError(f"could be {padded_values[0]!r} without its leading zeros", hint)
    report_cell_errors(attribute, column, errors, problems)
    if errors:
        column = replace(column, data=np.where(np.isin(column.data, list(errors)), UNKNOWN, column.data))
    return replace(column, texts=texts) if is_typed else column


def _is_unpadded_integer(text: str | None) -> bool:
    return text is not None and text.isdecimal() and (text == "0" or text[0] != "0")
