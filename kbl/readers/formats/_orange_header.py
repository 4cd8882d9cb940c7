"""Orange's declarations of types and roles: header rows of types and flags, or names such as `cD#play`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import UNKNOWN
from kbl.readers.raw import RawColumn, RawTable, make_open_domain
from kbl.readers.type_inference.numbers import is_numeral
from kbl.support.errors import Position

_TYPES = frozendict(
    dict.fromkeys(("continuous", "c", "numeric", "n"), "continuous")
    | dict.fromkeys(("discrete", "d", "categorical"), "discrete")
    | dict.fromkeys(("string", "s", "text"), "string")
    | dict.fromkeys(("time", "t"), "time")
)
_FLAGS = frozendict((alias, name) for name in ("class", "meta", "ignore", "weight") for alias in (name, name[0]))
_PREFIXED_NAME = re.compile(r"(?=[^#])(?P<flag>[cmiw]?)(?P<type>[CDST]?)(?P<late_flag>[cmiw]?)#(?P<name>.+)")
_WORD = re.compile(r"(?:\\.|\S)+")  # a backslash escapes a space
_UNKNOWN_TEXTS = frozenset({"~", ".", "NA", "nan"})
_HEADER_ROW_COUNT = 2  # below the names


def is_type_cell(cell: str) -> bool:
    """Return whether `cell` is empty, a space-separated list of values, or a type name."""
    return not cell or " " in cell or cell.lower() in _TYPES


def is_flag_cell(cell: str) -> bool:
    return all(word in _FLAGS or "=" in word for word in _WORD.findall(cell.lower()))


def apply_embedded_header(table: RawTable) -> RawTable:
    """Return a CSV file's or a sheet's `table` with its Orange header applied, if it unmistakably has one."""
    prefixes = [name.partition("#")[0] for name in table.column_names if _PREFIXED_NAME.fullmatch(name)]
    if len("".join(prefixes)) > 1 or "c" in prefixes:  # a lone `C#` or `S#` may be part of an ordinary name
        return apply_name_prefixes(table)
    if len(table) <= _HEADER_ROW_COUNT or not all(is_type_cell(column.get_text(0) or "") for column in table.columns):
        return table
    types, flags = ([column.get_text(row) or "" for column in table.columns] for row in range(_HEADER_ROW_COUNT))
    has_flag_row = all(map(is_flag_cell, flags))
    if not _are_declarations(table, types, flags if has_flag_row else None):
        return table
    data_rows = np.arange(1 + has_flag_row, len(table))
    names = table.column_names
    table = replace(table, columns=[column.take(data_rows) for column in table.columns])
    return apply_declarations(table, dict(zip(names, types)), dict(zip(names, flags if has_flag_row else ())))


def _are_declarations(table: RawTable, types: Sequence[str], flags: Sequence[str] | None) -> bool:
    """Return whether the first rows are types and flags, and not examples. `flags` is None if that row is not flags."""
    typed_columns = [(column, cell.lower()) for column, cell in zip(table.columns, types) if cell.lower() in _TYPES]
    if any(np.count_nonzero(column.data[_HEADER_ROW_COUNT:] == column.data[0]) for column, _ in typed_columns):
        return False
    has_type_above_numbers = any(
        _TYPES[cell] == "continuous" and is_numeral(column.get_text(-1) or "") for column, cell in typed_columns
    )
    has_type_word = any(len(cell) > 1 for _, cell in typed_columns)
    if flags is None:  # a blank row of flags has been skipped, which leaves a gap in the line numbers
        locate_row = table.columns[0].locate_row
        return (has_type_above_numbers or has_type_word) and locate_row(1).line > locate_row(0).line + 1
    has_flag_word = any(len(word) > 1 and word in _FLAGS for cell in flags for word in cell.lower().split())
    return has_type_above_numbers or has_type_word or (has_flag_word and (bool(typed_columns) or "" in flags))


def apply_name_prefixes(table: RawTable) -> RawTable:
    """Return `table` with the prefix of each name such as `cD#play` converted to a role and a domain."""
    matches = {name: match for name in table.column_names if (match := _PREFIXED_NAME.fullmatch(name))}
    if not matches:
        return table
    columns = [
        replace(column, name=matches[column.name]["name"]) if column.name in matches else column
        for column in table.columns
    ]
    types = {match["name"]: match["type"] for match in matches.values()}
    flags = {match["name"]: match["flag"] or match["late_flag"] for match in matches.values()}
    return apply_declarations(replace(table, columns=columns), types, flags)


def apply_declarations(table: RawTable, types: dict[str, str], flags: dict[str, str]) -> RawTable:
    """Return `table` with the domains and roles of `types` and `flags`, which are keyed by column name."""

    def find_flagged_names(flag: str) -> list[str]:
        return [name for name in table.column_names if flag in map(_FLAGS.get, flags.get(name, "").lower().split())]

    meta_names = find_flagged_names("meta")
    columns = []
    for column in table.columns:
        type_cell = types.get(column.name, "")
        attribute = _parse_domain(column.name, type_cell, table.position)
        is_nominal = attribute is not None and not attribute.numeric and _TYPES.get(type_cell.lower()) != "string"
        unknown_texts = _UNKNOWN_TEXTS - set(attribute.values) if attribute and is_nominal else {"~"}
        declared_column = replace(column, declared_attribute=attribute, is_meta=column.name in meta_names)
        columns.append(_mark_unknown(declared_column, unknown_texts))
    roles = Roles(
        target=next(iter(find_flagged_names("class")), None),
        weights=next(iter(find_flagged_names("weight")), None),
        ignored=tuple(find_flagged_names("ignore")),
    )
    return replace(table, columns=columns, roles=roles)


def _mark_unknown(column: RawColumn, unknown_texts: Collection[str]) -> RawColumn:
    is_unknown = [value in unknown_texts for value in column.values]
    if not any(is_unknown):
        return column
    codes = np.where(column.expand_to_cells(is_unknown, False, bool), UNKNOWN, column.data)
    return replace(column, data=codes).take(np.arange(len(codes)))  # `take` drops the unused texts


def _parse_domain(name: str, type_cell: str, position: Position) -> Attribute | None:
    """Return the attribute that `type_cell` declares, or None if it is to be inferred."""
    match _TYPES.get(type_cell.lower(), type_cell.lower()):
        case "" | "time":
            return None
        case "continuous":
            return Attribute(name, Kind.NUMBER, position=position)
        case "discrete" | "string":
            return replace(make_open_domain(name), position=position)
    values = (re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(type_cell))
    return replace(make_open_domain(name, values), open=False, position=position)
